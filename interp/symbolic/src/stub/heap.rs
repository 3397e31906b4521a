//! `malloc`, `calloc` and `free`. Each block is an area of its own, so an access outside a block,
//! or to one that has been freed, traps.

use super::string::{self, Routine};
use super::{Call, Ghost, Step};
use crate::Unknown;
use strata_isa::abi;
use strata_program::Type;
use strata_term::Term;

const DECIDE: u64 = 0;
const REFUSE: u64 = 1;
const GIVE: u64 = 2;
const CLEAR: u64 = 3;
pub const STEPS: u64 = CLEAR + string::STEPS;

impl Call<'_> {
    pub(super) fn allocate(&mut self, is_cleared: bool) -> Step {
        let xlen = self.model.xlen();
        match self.step {
            CLEAR.. => return self.string(Routine::Fill, CLEAR),
            REFUSE => {
                self.on.note_result(self.name, &Type::unsigned(xlen), Term::zero(xlen));
                self.set("a0", Term::zero(xlen));
                return self.back();
            }
            _ => {}
        }
        let given = self.on.ghost(Ghost::Blocks);
        let Some(block) = given.as_u64().and_then(|given| self.stubs.blocks.get(given as usize))
        else {
            let most = self.stubs.blocks.len();
            return Step::Unsupported(format!("it may allocate more than {most} blocks"));
        };
        let count = self.get("a0").zero_extend(64);
        let each = if is_cleared { self.get("a1").zero_extend(64) } else { Term::word(1) };
        let size = count.mul(each);
        if self.step == DECIDE {
            let fits =
                Term::all([count, each, size].map(|bytes| bytes.ult(Term::word(block.capacity))));
            let is_refused =
                if self.stubs.has_room { Term::FALSE } else { self.new_values()("_fails", 1) };
            return Step::Goes(fits.and(is_refused.not()).select(self.at(GIVE), self.at(REFUSE)));
        }
        self.on.set_ghost(Ghost::Blocks, given.add(Term::word(1)));
        self.on.set_ghost(Ghost::Size(block.start), size);
        self.set("a0", block.address().truncate(xlen));
        if !is_cleared {
            return self.back();
        }
        self.set("a1", Term::zero(xlen));
        self.set("a2", size.truncate(xlen));
        Step::Goes(self.at(CLEAR))
    }

    pub(super) fn free(&mut self) -> Step {
        if self.step > 0 {
            return Step::Fails("it frees what is not a block in use".to_owned());
        }
        let Some(given) = self.on.ghost(Ghost::Blocks).as_u64() else {
            return Step::Unsupported("a recursive function frees memory".to_owned());
        };
        let pointer = self.get("a0").zero_extend(64);
        let mut areas: Vec<&Unknown> =
            self.stubs.blocks[..given as usize].iter().chain(&self.stubs.buffers).collect();
        // A pointer that was made from one block need not be compared with the others.
        let leaves = pointer.leaves();
        let is_source =
            |area: &&Unknown| area.shift.leaves().iter().any(|leaf| leaves.contains(leaf));
        if areas.iter().any(is_source) {
            areas.retain(is_source);
        }
        let mut is_valid = pointer.nonzero().not();
        for area in areas {
            let (size, freed) = (Ghost::Size(area.start), Ghost::Freed(area.start));
            let (old_size, was_freed) = (self.on.ghost(size), self.on.ghost(freed));
            let is_it = pointer.equal(area.address()).and(was_freed.nonzero().not());
            self.on.set_ghost(size, is_it.select(Term::word(0), old_size));
            self.on.set_ghost(freed, is_it.select(Term::word(1), was_freed));
            is_valid = is_valid.or(is_it);
        }
        Step::Goes(is_valid.select(self.get(abi::name::RA), self.at(1)))
    }
}
