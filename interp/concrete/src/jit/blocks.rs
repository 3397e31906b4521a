//! Straight runs of summarised instructions, and the profile that the interpreter keeps of them.
//!
//! A block is good for one epoch. A new epoch begins whenever code, its translation or the context
//! may have changed; each block is then read again before it next runs, and kept if it is the same.
//! So a snapshot, a trap or a change of page tables costs no compiled code that is still right.

use super::template::Template;
use super::{Jit, Roles};
use crate::state::State;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::{Duration, Instant};
use strata_isa::{Slot, Summary};

const MOST_INSTRUCTIONS: usize = 64;
/// The profile of an indirect jump forgets its rarest target beyond this many.
const MOST_TARGETS: usize = 32;

pub struct Instruction {
    pub pc: u64,
    pub template: Arc<Template>,
}

pub struct Code {
    pub pc: u64,
    /// Never empty. Only the last can go anywhere but on.
    pub instructions: Vec<Instruction>,
}

pub struct Block {
    pub code: Arc<Code>,
    epoch: u64,
    pub has_breakpoint: bool,
    /// Interpreted runs: in all, and since a region was last compiled from here.
    pub runs: u64,
    pub heat: u32,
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

struct Lowered {
    /// Kept so that its address, which is the key, is not reused.
    _summary: Arc<Summary>,
    template: Option<Arc<Template>>,
}

#[derive(Default)]
pub struct Templates {
    by_summary: FxHashMap<usize, Lowered>,
    /// In the present context.
    by_word: FxHashMap<u32, Arc<Template>>,
    /// What each instruction adds to each counter. One that differs is left to the evaluator, so
    /// the counters can be brought up to date from the number of ticks alone.
    pub pace: Option<Vec<(Slot, u64)>>,
    pub time: Duration,
}

impl Templates {
    pub fn count(&self) -> usize {
        self.by_summary.len()
    }

    pub fn change_context(&mut self) {
        self.by_word.clear();
        self.pace = None;
    }

    fn of_word(&mut self, state: &State, roles: &Roles, word: u32) -> Option<Arc<Template>> {
        if let Some(template) = self.by_word.get(&word) {
            return Some(template.clone());
        }
        let started = Instant::now();
        let template = self.summarise(state, roles, word);
        self.time += started.elapsed();
        self.by_word.insert(word, template.clone()?);
        template
    }

    fn summarise(&mut self, state: &State, roles: &Roles, word: u32) -> Option<Arc<Template>> {
        let summary = state.model.summarise(&state.hart, word).ok()?;
        if *self.pace.get_or_insert_with(|| summary.counters.clone()) != summary.counters {
            return None;
        }
        let lowered = self.by_summary.entry(Arc::as_ptr(&summary).addr()).or_insert_with(|| {
            let template = Template::of_summary(&summary, roles).map(Arc::new);
            Lowered { _summary: summary, template }
        });
        lowered.template.clone()
    }
}

impl Jit {
    /// The instruction at `pc`, and the address after it.
    fn decode(&mut self, state: &State, pc: u64) -> Option<(Arc<Template>, u64)> {
        let mut bytes = [0; 4];
        let (mmu, frame) = (&mut self.mmu, &mut self.frame);
        // The last instruction in memory may be shorter than the two bytes that give its length.
        let mut fetch = |bytes: &mut [u8]| mmu.fetch(state, frame, pc, bytes);
        fetch(&mut bytes[..2]).or_else(|| fetch(&mut bytes[..1]))?;
        let length = state.model.instruction_length(u32::from_le_bytes(bytes) as u16).ok()?;
        let last = pc.checked_add(u64::from(length) - 1)?;
        // A debugger can leave the pc where no jump could, which only the model's own fetch judges.
        let is_aligned = pc.is_multiple_of(length.into()) || pc.is_multiple_of(self.alignment);
        if last > u64::MAX >> (64 - state.model.xlen()) || !is_aligned {
            return None;
        }
        let mut bytes = [0; 4];
        fetch(&mut bytes[..length.into()])?;
        let template = self.templates.of_word(state, &self.roles, u32::from_le_bytes(bytes))?;
        Some((template, last.wrapping_add(1)))
    }

    fn read_code(&mut self, state: &State, start: u64) -> Option<Code> {
        let (mut instructions, mut pc) = (Vec::new(), start);
        while instructions.len() < MOST_INSTRUCTIONS
            && let Some((template, after)) = self.decode(state, pc)
        {
            let goes_on = template.targets(pc).eq([Some(after)]);
            instructions.push(Instruction { pc, template });
            if !goes_on {
                break;
            }
            pc = after;
        }
        (!instructions.is_empty()).then_some(Code { pc: start, instructions })
    }

    fn still_stands(&mut self, state: &State, code: &Code) -> bool {
        code.instructions.iter().all(|Instruction { pc, template }| {
            self.decode(state, *pc).is_some_and(|(now, _)| Arc::ptr_eq(&now, template))
        })
    }

    /// The block at `pc` as it is in this epoch. `None` if its first instruction is the evaluator's.
    pub fn block(&mut self, state: &State, pc: u64) -> Option<&mut Block> {
        let known = self.blocks.get(&pc);
        if known.is_some_and(|block| block.epoch == self.epoch) {
            return self.blocks.get_mut(&pc);
        }
        let old = known.map(|block| block.code.clone());
        if !old.is_some_and(|code| self.still_stands(state, &code)) {
            let code = Arc::new(self.read_code(state, pc)?);
            let last = code.instructions.last()?;
            let mut successors: SmallVec<_> =
                last.template.targets(last.pc).flatten().map(|pc| (pc, 0)).collect();
            successors.dedup();
            let block =
                Block { code, epoch: 0, has_breakpoint: false, runs: 0, heat: 0, successors };
            self.blocks.insert(pc, block);
        }
        let block = self.blocks.get_mut(&pc)?;
        let mut instructions = block.code.instructions.iter();
        block.has_breakpoint = instructions.any(|it| self.breakpoints.contains_key(&it.pc));
        block.epoch = self.epoch;
        Some(block)
    }
}
