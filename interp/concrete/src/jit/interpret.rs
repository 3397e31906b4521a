//! Runs one instruction from its template. This serves whatever compiled code declines, and is
//! where watches are hit.

use super::frame::Hit;
use super::memory::{Mmu, Reach};
use super::template::{Class, Node, Place, Template};
use smallvec::SmallVec;
use strata_machine::{Memory, PAGE_SIZE, Stop, Use, WatchKind};

/// Why a template was not run.
pub enum Refusal {
    /// Its access is to a device, at this physical address.
    Device(u64),
    Linked(u64),
    Evaluator,
}

/// A part of an access that lies in one page.
struct Piece {
    hit: Hit,
    size: u8,
    /// Where in the access it starts, in bits.
    shift: u32,
    /// Its physical address, if it is watched or relied on.
    special: Option<u64>,
}

pub struct Interpreter<'a> {
    pub mmu: &'a mut Mmu,
    pub memory: &'a mut Memory,
    /// The template's fixed nodes are there already.
    pub values: &'a mut [u64],
    /// What a device has answered to the template's one access, which is then not made.
    pub answer: Option<u64>,
    /// The watch that has been hit, and its place among the watched parts.
    pub hit: Option<(usize, Stop)>,
}

impl Interpreter<'_> {
    fn value(&self, id: super::template::Id) -> u64 {
        self.values[id.index()]
    }

    /// Gives every node its value, and makes the stores: all of them or none. The writes to the hart
    /// are left to the caller.
    #[inline]
    pub fn run(&mut self, template: &Template, pc: u64) -> Result<(), Refusal> {
        for (index, &node) in template.nodes.iter().enumerate().skip(template.fixed) {
            self.values[index] = match node {
                Node::Pc => pc,
                Node::Cell(number) => self.mmu.cells()[self.value(number) as usize],
                Node::Load(place) => self.load(place)?,
                Node::Physical(address) => {
                    self.physical(self.value(address)).ok_or(Refusal::Evaluator)?
                }
                Node::Float(_) => self.float(node).1,
                Node::Flags(float) => self.float(template.node(float)).0.into(),
                _ => node.computed(|id| Some(self.value(id))).unwrap_or_default(),
            };
        }
        if self.value(template.guard) == 0 {
            return Err(Refusal::Evaluator);
        }
        if template.stores.is_empty() || self.answer.is_some() {
            Ok(())
        } else {
            self.store(template)
        }
    }

    /// Of an address where an atomic access of any size would be to plain memory.
    fn physical(&mut self, address: u64) -> Option<u64> {
        let reach = self.mmu.reach(self.memory, address & !7, 8, Class::Atomic);
        matches!(reach, Reach::Plain(_) | Reach::Special(..)).then_some(())?;
        self.mmu.translate_class(self.memory, address, Class::Atomic)
    }

    fn float(&self, node: Node) -> (u8, u64) {
        let Node::Float(call) = node else { unreachable!("only a float operation has flags") };
        call.operation
            .apply(self.value(call.rounding) as u8, &call.operands.map(|it| self.value(it)))
    }

    /// An access across two pages is made a byte at a time, where the model does the same.
    fn pieces(&mut self, place: Place) -> Result<SmallVec<[Piece; 1]>, Refusal> {
        let address = self.value(place.address);
        let crosses = address % PAGE_SIZE + u64::from(place.size) > PAGE_SIZE;
        let size = if crosses && self.mmu.traits.allows_misaligned { 1 } else { place.size };
        let count = if self.value(place.condition) == 1 { place.size / size } else { 0 };
        let piece = |byte: u8| {
            let (at, shift) =
                (address.checked_add(byte.into()).ok_or(Refusal::Evaluator)?, 8 * u32::from(byte));
            match self.mmu.reach(self.memory, at, size.into(), place.class) {
                Reach::Plain(hit) => Ok(Piece { hit, size, shift, special: None }),
                Reach::Special(hit, physical) => {
                    Ok(Piece { hit, size, shift, special: Some(physical) })
                }
                Reach::Device(physical) if !crosses => Err(Refusal::Device(physical)),
                Reach::Linked(physical) if !crosses => Err(Refusal::Linked(physical)),
                _ => Err(Refusal::Evaluator),
            }
        };
        (0..count).map(piece).collect()
    }

    fn load(&mut self, place: Place) -> Result<u64, Refusal> {
        if let Some(answer) = self.answer {
            return Ok(answer);
        }
        // Reaching one page can move another, though never what it holds.
        let (evictions, mut pieces) = match (self.mmu.evictions, self.pieces(place)) {
            (_, Err(Refusal::Linked(physical))) => {
                return self
                    .memory
                    .load_linked(physical, place.size.into())
                    .ok_or(Refusal::Evaluator);
            }
            (evictions, pieces) => (evictions, pieces?),
        };
        if pieces.len() > 1 && self.mmu.evictions != evictions {
            pieces = self.pieces(place)?;
        }
        let mut whole = 0;
        for Piece { hit, size, shift, special } in pieces {
            special.inspect(|&physical| self.note_access(physical, size, hit.read(), None));
            whole |= hit.read() << shift;
        }
        Ok(whole)
    }

    fn store(&mut self, template: &Template) -> Result<(), Refusal> {
        const TRIES: usize = 3;
        for _ in 0..TRIES {
            let (evictions, mut all) = (self.mmu.evictions, SmallVec::<[(Piece, u64); 1]>::new());
            for &(place, value) in &template.stores {
                let value = self.value(value);
                match self.pieces(place) {
                    Err(Refusal::Linked(physical)) if template.stores.len() == 1 => {
                        return self
                            .memory
                            .store_linked(physical, place.size.into(), value)
                            .ok_or(Refusal::Evaluator);
                    }
                    pieces => all.extend(pieces?.into_iter().map(|piece| (piece, value))),
                }
            }
            // Reaching one page can move another, or make it rely on what it holds.
            if all.len() > 1 && self.mmu.evictions != evictions {
                continue;
            }
            for (Piece { hit, size, shift, special }, value) in &all {
                special.inspect(|&physical| {
                    self.note_access(physical, *size, hit.read(), Some(value >> shift))
                });
                hit.write(value >> shift);
            }
            for (Piece { size, special, .. }, _) in all {
                special.inspect(|&physical| {
                    self.mmu.note_write(&(physical..=physical + u64::from(size - 1)))
                });
            }
            return Ok(());
        }
        Err(Refusal::Evaluator)
    }

    /// Of several hits in one tick, the one that comes first among the triggers is reported.
    fn note_access(&mut self, physical: u64, size: u8, old: u64, stored: Option<u64>) {
        let access = if stored.is_some() { Use::Write } else { Use::Read };
        let changed = (old ^ stored.unwrap_or(old)).to_le_bytes();
        let found = self.mmu.watched().iter().enumerate().find_map(|(rank, part)| {
            let kind = part.physical.kind;
            let counts = |&byte: &u64| {
                part.physical.overlap(byte, 1).is_some()
                    && (kind != WatchKind::Change || changed[(byte - physical) as usize] != 0)
            };
            let first = (physical..=physical + u64::from(size - 1)).find(counts)?;
            kind.concerns(access).then(|| (rank, part.hit_at(first - part.physical.address)))
        });
        self.hit = self.hit.take().into_iter().chain(found).min_by_key(|hit| hit.0);
    }
}
