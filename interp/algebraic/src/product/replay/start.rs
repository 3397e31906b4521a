//! What both sides start with in one replay, besides their own files.

use crate::product::globals::{Global, is_first_call};
use crate::product::image::{Contents, Object, contents_of};
use crate::product::pair::{Input, Pair, heap};
use itertools::Itertools;
use std::collections::BTreeMap;
use strata_machine::{Memory, Permissions, Region};
use strata_program::{Argument, Type, format_buffer};
use strata_smt::Solution;
use strata_term::{Op, Term, post_order};

/// The largest buffer that a counterexample may have.
const LARGEST_BUFFER: u128 = 1 << 24;

#[derive(Clone)]
pub struct Start {
    /// Each buffer's address and contents.
    pub buffers: Vec<(u64, Vec<u8>)>,
    /// The other bytes behind pointers, where they are not zero.
    pub memory: BTreeMap<u64, u8>,
    /// The bytes of globals that are not as the files have them, by offset.
    pub globals: Vec<(Object, BTreeMap<u64, u8>)>,
}

type Simplification = Box<dyn Fn(&mut Start)>;

impl Start {
    /// `None` if the solution cannot be made into memory that is the same for both sides.
    pub fn new(pair: &Pair, globals: &[Global], solution: &Solution) -> Option<Self> {
        let buffer = |buffer: &crate::product::pair::Buffer| {
            let (start, size) = (solution.value(buffer.start) as u64, solution.value(buffer.size));
            let byte = |at| solution.get_byte(heap(), start.wrapping_add(at)).unwrap_or_default();
            (size <= LARGEST_BUFFER).then(|| (start, (0..size as u64).map(byte).collect_vec()))
        };
        let buffers: Vec<_> = pair.buffers.iter().map(buffer).collect::<Option<_>>()?;
        let is_loose = |&(at, byte): &(u64, u8)| {
            let is_in_buffer =
                buffers.iter().any(|own| at.wrapping_sub(own.0) < own.1.len() as u64);
            byte != 0 && pair.window.contains(&at) && !is_in_buffer
        };
        let memory = solution.bytes_of(heap()).into_iter().filter(is_loose).collect();
        let objects = globals.iter().map(|global| &global.object).chain(&pair.required_objects);
        let given =
            |object: &Object| Some((object.clone(), given_bytes(pair, globals, object, solution)?));
        let start = Self {
            buffers,
            memory,
            globals: objects.unique_by(|own| &own.name).filter_map(given).collect(),
        };
        (!start.has_own_address(pair)).then_some(start)
    }

    /// A word that is an address of one program would mean something else to the other.
    fn has_own_address(&self, pair: &Pair) -> bool {
        let size = u64::from(pair.model().xlen() / 8);
        let has_one = |bytes: &BTreeMap<u64, u8>| {
            let word = |first: u64| {
                (0..size).rev().fold(0, |word, at| {
                    word << 8 | u64::from(bytes.get(&(first + at)).copied().unwrap_or(0))
                })
            };
            let mut words = bytes.keys().map(|at| at / size * size).dedup().map(word);
            words.any(|word| pair.images[0].pointee(word) != pair.images[1].pointee(word))
        };
        has_one(&self.memory) || self.globals.iter().any(|(_, bytes)| has_one(bytes))
    }

    /// The same start, each time with one part less that the precondition does not speak of.
    pub fn simplifications(&self, pair: &Pair) -> Vec<Simplification> {
        let is_free = |name: &String| pair.required_objects.iter().all(|own| own.name != *name);
        let drop_global = |name: String| {
            Box::new(move |start: &mut Self| start.globals.retain(|own| own.0.name != name))
                as Box<dyn Fn(&mut Self)>
        };
        let mut all = self
            .globals
            .iter()
            .map(|own| own.0.name.clone())
            .filter(is_free)
            .map(drop_global)
            .collect_vec();
        if !self.memory.is_empty() && !pair.requires.leaves().contains(&heap()) {
            all.push(Box::new(|start| start.memory.clear()));
        }
        all
    }

    pub fn set_up(
        &self,
        pair: &Pair,
        side: usize,
        has_whole_words: bool,
        memory: &mut Memory,
    ) -> Option<()> {
        let (image, window) = (&pair.images[side], &pair.window);
        memory.map(Region::ram(window.start, window.end - window.start, Permissions::RW, "[heap]"));
        for outside in &image.layout.outside {
            memory.map(Region::ram(outside.address, outside.size, Permissions::RW, "[outside]"));
        }
        let unit = if has_whole_words { u64::from(pair.model().xlen() / 8) } else { 1 };
        let buffers = self.buffers.iter().filter(|buffer| !buffer.1.is_empty());
        for (start, bytes) in buffers.clone() {
            let (first, end) =
                (start / unit * unit, (start + bytes.len() as u64).next_multiple_of(unit));
            memory.map(Region::ram(first, end - first, Permissions::RW, "[buffer]"));
        }
        buffers.into_iter().try_for_each(|(start, bytes)| memory.poke(*start, bytes).ok())?;
        for (object, bytes) in &self.globals {
            let Some(own) =
                image.counterpart(object).filter(|own| own.contents != Contents::Constant)
            else {
                continue;
            };
            for (offset, &byte) in bytes.range(..own.bytes.end - own.bytes.start) {
                memory.poke(own.bytes.start + offset, &[byte]).ok()?;
            }
        }
        self.memory.iter().try_for_each(|(&address, &byte)| memory.poke(address, &[byte]).ok())
    }

    pub fn argument(&self, pair: &Pair, input: &Input, solution: &Solution) -> Argument {
        let bits = solution.value(input.value) as u64;
        let Some((_, bytes)) =
            pair.buffer_of(input).and_then(|_| self.buffers.iter().find(|own| own.0 == bits))
        else {
            return Argument::Scalar { ty: input.ty.clone(), bits };
        };
        let divides = |ty: &&Type| {
            matches!(ty, Type::Int { .. } | Type::Float { .. })
                && (bytes.len() as u64).is_multiple_of(ty.size())
        };
        let element = input.ty.pointee().filter(divides).cloned().unwrap_or(Type::unsigned(8));
        Argument::Buffer { element, bytes: bytes.clone() }
    }

    /// What the arguments do not say, as names and values.
    pub fn circumstances(&self, pair: &Pair) -> Vec<(String, String)> {
        let mut lines = Vec::new();
        for (buffer, (start, bytes)) in pair.buffers.iter().zip(&self.buffers) {
            let owner = pair
                .inputs
                .iter()
                .position(|own| pair.buffer_of(own).is_some_and(|own| own.start == buffer.start));
            match owner {
                Some(index) if pair.images[0].layout.buffer_address(index) == *start => {}
                Some(index) => lines.push((
                    format!("the address of {}", pair.inputs[index].name),
                    format!("{start:#x}"),
                )),
                None => lines.push((
                    format!("memory at {start:#x}"),
                    format_buffer(&Type::unsigned(8), bytes),
                )),
            }
        }
        for (object, bytes) in &self.globals {
            for run in bytes.iter().collect_vec().chunk_by(|a, b| a.0 + 1 == *b.0) {
                let (offset, held) = (*run[0].0, run.iter().map(|own| *own.1).collect_vec());
                let name = if offset == 0 {
                    object.name.clone()
                } else {
                    format!("{} from byte {offset}", object.name)
                };
                let value = match held.len() {
                    1 | 2 | 4 | 8 => format!(
                        "{:#x}",
                        held.iter().rev().fold(0u64, |word, &byte| word << 8 | u64::from(byte))
                    ),
                    _ => format_buffer(&Type::unsigned(8), &held),
                };
                lines.push((name, value));
            }
        }
        lines
    }
}

/// `None` leaves the object as the files have it, which is a start like any other.
fn given_bytes(
    pair: &Pair,
    globals: &[Global],
    object: &Object,
    solution: &Solution,
) -> Option<BTreeMap<u64, u8>> {
    let contents = contents_of(&object.name);
    let required = post_order([pair.requires])
        .into_iter()
        .filter(|part| part.op() == Op::Read && part.args()[0] == contents);
    let mut bytes: BTreeMap<u64, u8> = required
        .map(|read| (solution.value(read.args()[1]) as u64, solution.value(read) as u8))
        .collect();
    let is_shared = pair.images.iter().all(|image| {
        image.counterpart(object).is_some_and(|own| own.contents != Contents::Constant)
    });
    let is_given = pair.comparison.initial_memory && object.contents != Contents::Foreign;
    for global in
        globals.iter().filter(|own| own.object.name == object.name && is_shared && !is_given)
    {
        let symbol = global.symbol();
        if global.initial(pair, 0) != symbol && solution.holds(is_first_call()) {
            continue;
        }
        match (global.bytes.clone(), solution.get(symbol).and_then(Term::as_u64)) {
            (Some(cell), value) => {
                bytes.extend(value.iter().flat_map(|value| cell.clone().zip(value.to_le_bytes())))
            }
            (None, _) => bytes.extend(solution.bytes_of(contents)),
        }
    }
    (!bytes.is_empty()).then_some(bytes)
}
