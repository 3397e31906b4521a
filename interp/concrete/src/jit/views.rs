//! What the fast tiers know of the guest in one context: one privilege, page table, rounding mode
//! and so on. Which registers make up a context is whatever the model was seen to consult.
//!
//! A guest that takes traps goes back and forth between a few contexts, so each keeps its view.

use super::blocks::BlockId;
use super::frame::Frame;
use super::template::Template;
use crate::state::State;
use crate::tripwires::Watched;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use strata_isa::{AccessKind, Context, Slot};
use strata_machine::spare_host_bytes;

/// Fewer where the host is short of address space.
fn most_parked() -> usize {
    (spare_host_bytes() / 8 / Frame::BYTES).clamp(1, 15) as usize
}

/// Names a view between two changes to its code or to the triggers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

pub struct View {
    /// All that the rest depends on. It grows as the model consults more registers.
    pub context: Context,
    pub stamp: Stamp,
    pub frame: Frame,
    pub templates: FxHashMap<u32, Arc<Template>>,
    /// What each instruction adds to each counter. One that differs is left to the evaluator, so
    /// the counters can be brought up to date from the number of ticks alone.
    pub pace: Option<Vec<(Slot, u64)>>,
    /// From a virtual page to the physical one.
    pub probes: FxHashMap<(u64, AccessKind), Option<u64>>,
    /// Whether any of those answers depends on memory.
    pub walked: bool,
    /// Where the watched bytes are, once that has been asked.
    pub watched: Option<Vec<Watched>>,
    /// The blocks that are known to be what memory holds.
    pub blocks: FxHashMap<u64, BlockId>,
}

impl View {
    fn on(frame: Frame) -> Self {
        let (context, templates, pace, probes, walked, watched, blocks) = Default::default();
        let stamp = Stamp::unique();
        Self { context, stamp, frame, templates, pace, probes, walked, watched, blocks }
    }

    /// Compiled code must be chosen again before it runs.
    pub fn unlink(&mut self) {
        self.stamp = Stamp::unique();
        self.frame.unlink_all();
    }

    /// Every instruction and page table must be read again before it is used.
    pub fn forget_memory(&mut self) {
        if std::mem::take(&mut self.walked) {
            self.probes.clear();
        }
        self.watched = None;
        self.blocks.clear();
        self.frame.evict_all();
        self.unlink();
    }
}

pub struct Views {
    pub present: View,
    /// The one that was last used comes last.
    parked: Vec<View>,
}

impl Views {
    pub fn new(spread: bool) -> Self {
        Self { present: View::on(Frame::new(spread)), parked: Vec::new() }
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut View> {
        std::iter::once(&mut self.present).chain(&mut self.parked)
    }

    /// Makes the present view one whose context the hart is in.
    pub fn follow(&mut self, state: &State) {
        let holds = |view: &View| state.model.is_in(&state.machine.hart, &view.context);
        if holds(&self.present) {
            return;
        }
        let fitting = self.parked.iter().enumerate().filter(|(_, view)| holds(view));
        let next = match fitting.max_by_key(|(_, view)| view.blocks.len()) {
            Some((place, _)) => self.parked.remove(place),
            None if self.parked.len() < most_parked() => {
                View::on(Frame::new(self.present.frame.is_spread()))
            }
            None => {
                let mut oldest = self.parked.remove(0);
                oldest.forget_memory();
                View::on(oldest.frame)
            }
        };
        self.parked.push(std::mem::replace(&mut self.present, next));
    }
}
