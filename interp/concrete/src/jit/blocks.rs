//! Straight runs of summarised instructions, and the profile that the interpreter keeps of them.
//!
//! A view forgets the blocks of a page whose code may have changed, and all its blocks if a
//! translation may have. Each is then read again before it next runs, and is the same block as before
//! if it holds the same instructions. So no change costs compiled code that is still right.

use super::Jit;
use super::regions::Region;
use super::relied_on::Reader;
use super::routine::Routine;
use super::template::Template;
use super::views::Stamp;
use crate::state::State;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

const MOST_INSTRUCTIONS: usize = 64;
const LONGEST_INSTRUCTION: usize = 4;
/// The profile of an indirect jump forgets its rarest target beyond this many.
const MOST_TARGETS: usize = 32;
/// Processes may have different code at one address.
const MOST_PER_ADDRESS: usize = 8;

pub struct Instruction {
    pub pc: u64,
    pub template: Arc<Template>,
}

impl PartialEq for Instruction {
    fn eq(&self, other: &Self) -> bool {
        self.pc == other.pc && Arc::ptr_eq(&self.template, &other.template)
    }
}

pub struct Code {
    pub pc: u64,
    /// Never empty. Only the last can go anywhere but on.
    pub instructions: Vec<Instruction>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BlockId(u32);

pub struct Block {
    pub id: BlockId,
    pub code: Arc<Code>,
    pub routine: Routine,
    /// When the next two were found out.
    pub stamp: Option<Stamp>,
    pub has_breakpoint: bool,
    /// Whether the first region can be used.
    pub is_compiled: bool,
    /// Those that start here. They differ in their checks, or in the code that they go on to.
    pub regions: Vec<Region>,
    /// Where each region that it has been put in starts.
    pub heads: SmallVec<[BlockId; 2]>,
    /// Interpreted runs: in all, and since it was last put in a region.
    pub runs: u64,
    pub heat: u32,
    /// Whether it is in a region that is being compiled.
    pub is_pending: bool,
    /// Slices of fuel that ran out in its regions.
    pub samples: u64,
    /// With how often each was taken.
    pub successors: SmallVec<[(u64, u64); 2]>,
}

impl Block {
    pub fn note_successor(&mut self, pc: u64) {
        if let Some(known) = self.successors.iter_mut().find(|known| known.0 == pc) {
            known.1 += 1;
        } else if self.successors.len() < MOST_TARGETS {
            self.successors.push((pc, 1));
        } else if let Some(rarest) = self.successors.iter_mut().min_by_key(|known| known.1) {
            *rarest = (pc, 1);
        }
    }
}

#[derive(Default)]
pub struct Blocks {
    all: Vec<Block>,
    /// The latest first.
    by_address: FxHashMap<u64, SmallVec<[BlockId; 2]>>,
    pub instructions: usize,
}

impl std::ops::Index<BlockId> for Blocks {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.all[id.0 as usize]
    }
}

impl std::ops::IndexMut<BlockId> for Blocks {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.all[id.0 as usize]
    }
}

impl Blocks {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// The block that holds this code, which is made if there is none.
    pub fn holding(&mut self, code: Code) -> BlockId {
        let known = self.by_address.entry(code.pc).or_default();
        let same = |id: &&BlockId| self.all[id.0 as usize].code.instructions == code.instructions;
        if let Some(&id) = known.iter().find(same) {
            return id;
        }
        let id = BlockId(self.all.len() as u32);
        known.truncate(MOST_PER_ADDRESS - 1);
        known.insert(0, id);
        let last = code.instructions.last().into_iter();
        let targets = last.flat_map(|it| it.template.targets(it.pc)).flatten();
        let mut successors: SmallVec<_> = targets.map(|pc| (pc, 0)).collect();
        successors.dedup();
        self.instructions += code.instructions.len();
        self.all.push(Block {
            id,
            routine: Routine::new(&code.instructions),
            code: Arc::new(code),
            stamp: None,
            has_breakpoint: false,
            is_compiled: false,
            regions: Vec::new(),
            heads: SmallVec::new(),
            runs: 0,
            heat: 0,
            is_pending: false,
            samples: 0,
            successors,
        });
        id
    }
}

impl Jit {
    /// The instruction that these bytes begin with, and its length.
    fn decode(&mut self, state: &State, pc: u64, bytes: &[u8]) -> Option<(Arc<Template>, usize)> {
        let little_endian = |word, &byte: &u8| word << 8 | u64::from(byte);
        let load =
            |size: u32| Some(bytes.get(..size as usize)?.iter().rev().fold(0, little_endian));
        let fetched = state.model.fetch(load)?;
        let length = usize::from(fetched.length);
        // A debugger can leave the pc where no jump could, which only the model's own fetch judges.
        let is_aligned = pc.is_multiple_of(self.roles.alignment);
        let last = pc.checked_add(length as u64 - 1)?;
        if !is_aligned || last > u64::MAX >> (64 - state.model.xlen()) {
            return None;
        }
        let view = &mut self.mmu.views.present;
        Some((self.templates.of_word(state, view, &self.roles, fetched.word)?, length))
    }

    /// The bytes come from two pages only where the first ends too soon.
    fn read_code(&mut self, state: &State, start: u64) -> Option<Code> {
        let mut bytes = [0; MOST_INSTRUCTIONS * LONGEST_INSTRUCTION];
        let first = self.mmu.read_code(state, start, &mut bytes)?;
        let (mut second, mut instructions, mut used) = (None, Vec::new(), 0);
        while instructions.len() < MOST_INSTRUCTIONS {
            let pc = start.wrapping_add(used as u64);
            if second.is_none() && used + LONGEST_INSTRUCTION > first.1 {
                let rest = start.wrapping_add(first.1 as u64);
                second = self.mmu.read_code(state, rest, &mut bytes[first.1..]).or(Some((0, 0)));
            }
            let available = first.1 + second.map_or(0, |(_, length)| length);
            let Some((template, length)) = self.decode(state, pc, &bytes[used..available]) else {
                break;
            };
            used += length;
            let goes_on = template.targets(pc).eq([pc.checked_add(length as u64)]);
            instructions.push(Instruction { pc, template });
            if !goes_on {
                break;
            }
        }
        instructions.first()?;
        let (head, tail) = bytes[..used].split_at(used.min(first.1));
        self.mmu.rely_on(first.0, head, Reader::Block(start));
        if let Some((physical, _)) = second.filter(|_| !tail.is_empty()) {
            self.mmu.rely_on(physical, tail, Reader::Block(start));
        }
        Some(Code { pc: start, instructions })
    }

    /// The block that is at `pc` now. `None` if its first instruction is the evaluator's.
    pub fn block(&mut self, state: &State, pc: u64) -> Option<BlockId> {
        let known = self.mmu.views.present.blocks.get(&pc).copied();
        known.or_else(|| self.read_block(state, pc))
    }

    /// The same for an instruction that is about to run, which is the evaluator's while it is cold.
    #[inline]
    pub fn block_to_run(&mut self, state: &State, pc: u64) -> Option<BlockId> {
        let known = self.mmu.views.present.blocks.get(&pc).copied();
        known.or_else(|| {
            let is_left =
                state.is_known_call(pc) || self.hot > 1 && self.cold.leaves(pc, &self.templates);
            if is_left { None } else { self.read_block(state, pc) }
        })
    }

    #[cold]
    fn read_block(&mut self, state: &State, pc: u64) -> Option<BlockId> {
        let code = self.read_code(state, pc)?;
        let id = self.blocks.holding(code);
        self.mmu.views.present.blocks.insert(pc, id);
        Some(id)
    }
}
