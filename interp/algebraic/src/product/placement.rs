//! Where accesses go, once the sizes of the buffers are known.
//!
//! A solver is slow to look through a long series of stores. But buffers do not overlap, so in unrolled
//! code it is mostly plain from the addresses which store a load reads.

use super::normal::Normaliser;
use super::pair::MARGIN;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use strata_term::{Op, Term, TermMap, TermSet};

/// An address in a buffer, or so near it that it has not wrapped round.
#[derive(Clone)]
struct Place {
    buffer: usize,
    offset: Term,
    /// What the offset can be, as a signed number.
    range: RangeInclusive<i128>,
}

pub struct Placement {
    pub normaliser: Normaliser,
    xlen: u32,
    /// The start of each, and how many bytes it is sure to have.
    buffers: Vec<(Term, i128)>,
    places: TermMap<Option<Place>>,
    /// By memory and address.
    bytes: FxHashMap<(Term, Term), Term>,
}

impl Placement {
    pub fn new(xlen: u32) -> Self {
        let (buffers, places, bytes) = Default::default();
        Self { normaliser: Normaliser::for_unrolled(), xlen, buffers, places, bytes }
    }

    /// Takes the starts and sizes of buffers that are apart, and a [`MARGIN`] from both ends of memory.
    pub fn set_buffers(&mut self, buffers: impl Iterator<Item = (Term, Term)>) {
        let normal = |(start, size): (Term, Term)| {
            (self.normaliser.of(start.truncate(self.xlen)), size.minimum() as i128)
        };
        self.buffers = buffers.map(normal).collect();
        (self.places, self.bytes) = Default::default();
    }

    fn place(&mut self, address: Term) -> Option<Place> {
        let Self { normaliser, xlen, buffers, places, .. } = self;
        let find = || {
            (address.width() >= *xlen && address.maximum() >> *xlen == 0).then_some(())?;
            buffers.iter().enumerate().find_map(|(buffer, &(start, size))| {
                let offset = normaliser.of(address.truncate(*xlen).sub(start));
                let (range, margin) = (normaliser.range(offset)?, i128::from(MARGIN));
                let is_near = -margin < *range.start() && *range.end() < size + margin;
                is_near.then_some(Place { buffer, offset, range })
            })
        };
        places.entry(address).or_insert_with(find).clone()
    }

    fn is_inside(&self, Place { buffer, range, .. }: &Place) -> bool {
        *range.start() >= 0 && *range.end() < self.buffers[*buffer].1
    }

    pub fn is_in_buffer(&mut self, address: Term) -> bool {
        self.place(address).is_some_and(|place| self.is_inside(&place))
    }

    /// The normal form of a term. Two addresses in one buffer compare as their offsets do.
    pub fn simplify(&mut self, term: Term) -> Term {
        let term = self.normaliser.of(term);
        match (term.op(), term.args()) {
            (Op::Not, &[inner]) if term.width() == 1 => self.simplify(inner).not(),
            (Op::ULess, &[a, b]) => match (self.place(a), self.place(b)) {
                (Some(a), Some(b)) if a.buffer == b.buffer => a.offset.slt(b.offset),
                _ => term,
            },
            _ => term,
        }
    }

    /// When two addresses are the same, if that can be said without the pointers.
    fn are_same(&mut self, a: Term, b: Term) -> Option<Term> {
        if a.base_and_offset().0 == b.base_and_offset().0 {
            return Some(Term::bool(a == b));
        }
        let (a, b) = (self.place(a)?, self.place(b)?);
        if a.buffer != b.buffer {
            (self.is_inside(&a) && self.is_inside(&b)).then_some(Term::FALSE)
        } else if a.range.end() < b.range.start() || b.range.end() < a.range.start() {
            Some(Term::FALSE)
        } else {
            Some(a.offset.equal(b.offset))
        }
    }

    pub fn read(&mut self, memory: Term, address: Term, size: u32) -> Term {
        let byte = |at| self.byte(memory, address.add(Term::word(at)));
        Term::from_bytes(&(0..size.into()).map(byte).collect::<Vec<_>>())
    }

    fn byte(&mut self, whole: Term, address: Term) -> Term {
        if let Some(&known) = self.bytes.get(&(whole, address)) {
            return known;
        }
        let mut memory = whole;
        let byte = loop {
            match (memory.op(), memory.args()) {
                (Op::Write, &[earlier, at, byte]) => match self.are_same(at, address) {
                    Some(Term::FALSE) => memory = earlier,
                    Some(Term::TRUE) => break byte,
                    Some(same) => break same.select(byte, self.byte(earlier, address)),
                    None => break memory.read_byte(address),
                },
                (Op::Select, &[choice, yes, no]) => {
                    break choice.select(self.byte(yes, address), self.byte(no, address));
                }
                _ => break memory.read_byte(address),
            }
        };
        self.bytes.insert((whole, address), byte);
        byte
    }

    /// Pairs of bytes, such that two memories are equal if each pair is. `None` unless both come from one.
    pub fn written_bytes(&mut self, memories: [Term; 2]) -> Option<Vec<[Term; 2]>> {
        let (mut open, mut seen) = (memories.to_vec(), TermSet::default());
        let (mut origin, mut addresses) = (None, Vec::new());
        while let Some(memory) = open.pop() {
            match (memory.op(), memory.args()) {
                _ if !seen.insert(memory) => {}
                (Op::Write, &[earlier, at, _]) => {
                    open.push(earlier);
                    addresses.extend(self.values_of(at).into_iter().filter(|&at| seen.insert(at)));
                }
                (Op::Select, &[_, yes, no]) => open.extend([yes, no]),
                _ => origin.replace(memory).is_none().then_some(())?,
            }
        }
        let pair = |at| {
            memories.map(|memory| {
                let byte = self.byte(memory, at);
                let byte = self.normaliser.of(byte);
                self.normaliser.narrowed(byte)
            })
        };
        Some(addresses.into_iter().map(pair).collect())
    }

    /// Addresses of which this is one: those at known offsets, if it keeps to a short stretch of a buffer.
    fn values_of(&mut self, address: Term) -> Vec<Term> {
        let place =
            self.place(address).filter(|own| !own.offset.is_constant() && self.is_inside(own));
        let Some(Place { buffer, range, .. }) =
            place.filter(|own| *own.range.end() < MARGIN.into())
        else {
            return vec![address];
        };
        let start = self.buffers[buffer].0;
        range.map(|offset| start.add(start.like(offset as u128)).zero_extend(64)).collect()
    }
}
