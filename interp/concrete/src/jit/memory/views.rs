//! What is known of the guest in one state of its control registers: one privilege, page table and
//! so on. Which bits make up that state is whatever the traces that were used there assume.
//!
//! A guest that takes traps goes back and forth between a few states, so each keeps its view.

use crate::jit::frame::Frame;
use crate::jit::premises::{PaceId, PremiseId, Premises};
use crate::tripwires::Watched;
use rustc_hash::FxHashMap;
use strata_isa::AccessKind;
use strata_isa::trace::Assumption;
use strata_machine::spare_host_bytes;

/// A set of views is one word.
pub const MOST_VIEWS: usize = 64;

pub struct View {
    /// All that the rest depends on. It grows as more is relied on.
    pub assumptions: Vec<Assumption>,
    /// Whether each premise is known to be among them.
    premises: Vec<bool>,
    pub pace: Option<PaceId>,
    pub frame: Frame,
    /// From a virtual page to the physical one, unless the model refuses it.
    pub pages: FxHashMap<(u64, AccessKind), Option<u64>>,
    /// Where the watched bytes are, once that has been asked.
    pub watched: Option<Vec<Watched>>,
    /// When it was last entered.
    turn: u64,
}

impl View {
    fn new() -> Self {
        let (assumptions, premises, pace, pages, watched, turn) = Default::default();
        Self { assumptions, premises, pace, frame: Frame::new(), pages, watched, turn }
    }

    /// Whether code with this premise can run here. If so, it can for as long as the view lasts.
    #[inline]
    pub fn admits(&mut self, id: PremiseId, premises: &Premises) -> bool {
        let index = id.0 as usize;
        if self.premises.get(index) == Some(&true) {
            return true;
        }
        let premise = &premises[id];
        let holds = Assumption::all_hold(&premise.assumptions, self.frame.hart())
            && *self.pace.get_or_insert(premise.pace) == premise.pace;
        if holds {
            premise.assumptions.iter().for_each(|it| it.add_to(&mut self.assumptions));
            self.premises.resize(self.premises.len().max(index + 1), false);
            self.premises[index] = true;
        }
        holds
    }

    /// Every translation must be asked for again before it is used.
    pub fn forget_pages(&mut self) {
        self.pages.clear();
        self.watched = None;
        self.frame.evict_all();
        self.frame.doubt_all_units();
    }

    fn empty(&mut self) {
        self.forget_pages();
        self.assumptions.clear();
        self.premises.clear();
        self.pace = None;
    }
}

pub struct Views {
    pub all: Vec<View>,
    pub present: usize,
    /// The view that was left for the present one, which is the likeliest to come next.
    previous: usize,
    turns: u64,
}

impl Views {
    pub fn new() -> Self {
        Self { all: vec![View::new()], present: 0, previous: 0, turns: 0 }
    }

    /// Makes the present view one whose assumptions hold, and moves the hart's `count` cells there.
    #[inline]
    pub fn follow(&mut self, count: usize) {
        let view = &self.all[self.present];
        if !Assumption::all_hold(&view.assumptions, view.frame.hart()) {
            self.switch(count);
        }
    }

    fn switch(&mut self, count: usize) {
        let cells = self.all[self.present].frame.hart();
        let holds = |&place: &usize| Assumption::all_hold(&self.all[place].assumptions, cells);
        let fitting = Some(self.previous).filter(holds).or_else(|| (0..self.all.len()).find(holds));
        let next = fitting.unwrap_or_else(|| {
            // It is tied to the bits that set it apart, or the hart could change them back and stay in it.
            let assumptions = self.all[self.present].assumptions.iter();
            let cells = self.all[self.present].frame.hart();
            let apart = |it: &Assumption| {
                Assumption::present(
                    it.cell,
                    cells[usize::from(it.cell)] & it.mask ^ it.value,
                    cells,
                )
            };
            let apart = assumptions.map(apart).filter(|it| it.mask != 0).collect();
            let place = self.make_room();
            self.all[place].assumptions = apart;
            place
        });
        self.turns += 1;
        self.all[next].turn = self.turns;
        self.previous = std::mem::replace(&mut self.present, next);
        if let Ok([from, to]) = self.all.get_disjoint_mut([self.previous, next]) {
            to.frame.hart_mut()[..count].copy_from_slice(&from.frame.hart()[..count]);
        }
    }

    /// There are fewer views where the host is short of address space.
    fn make_room(&mut self) -> usize {
        let most = (spare_host_bytes() / 4 / Frame::BYTES).clamp(2, MOST_VIEWS as u64 / 2);
        if self.all.len() < most as usize {
            self.all.push(View::new());
            return self.all.len() - 1;
        }
        let oldest = (0..self.all.len()).min_by_key(|&place| self.all[place].turn).unwrap_or(0);
        self.all[oldest].empty();
        oldest
    }
}
