//! Paths on a hart that has page tables. Their memory is physical, and the model does each walk.

use crate::Path;
use strata_isa::{Environment, Model};
use strata_machine::{MachineError, PAGE_SIZE, Translator};
use strata_term::Term;

impl Path {
    /// A page-table entry that is symbolic counts as the witness has it.
    fn with_translator<T>(&self, model: &Model, work: impl FnOnce(Translator) -> T) -> T {
        let read = &|at, size| Some(self.witness.value(self.memory.load(at, size).ok()?) as u64);
        work(Translator { model, hart: &self.hart, memory: self.memory.base(), read })
    }

    /// Called when a register that is no slot may have changed. A function on its own has no paging.
    pub(crate) fn note_paging(&mut self, model: &Model) {
        let may_page = self.system.is_some() && model.environment() == Environment::Bare;
        self.is_paged = may_page && self.with_translator(model, |it| it.is_paged());
    }

    pub fn is_paged(&self) -> bool {
        self.is_paged
    }

    /// Where a debugger finds an address.
    pub(crate) fn physical(&self, model: &Model, address: u64) -> Result<u64, MachineError> {
        let physical = self.with_translator(model, |it| it.physical(address));
        physical.ok_or(MachineError::Untranslated { address })
    }

    /// The physical address and size of each part of up to eight bytes, which may lie on two pages.
    fn parts(
        &self,
        model: &Model,
        address: u64,
        size: u32,
    ) -> Result<Vec<(u64, u32)>, MachineError> {
        let first = u64::from(size).min(PAGE_SIZE - address % PAGE_SIZE) as u32;
        let start = self.physical(model, address)?;
        if first == size {
            return Ok(vec![(start, size)]);
        }
        let rest = self.physical(model, address.wrapping_add(first.into()))?;
        let is_contiguous = rest == start.wrapping_add(first.into());
        Ok(if is_contiguous {
            vec![(start, size)]
        } else {
            vec![(start, first), (rest, size - first)]
        })
    }

    pub(crate) fn load_virtual(
        &self,
        model: &Model,
        address: u64,
        size: u32,
    ) -> Result<Term, MachineError> {
        let parts = self.parts(model, address, size)?;
        let low = self.memory.load(parts[0].0, parts[0].1)?;
        parts[1..]
            .iter()
            .try_fold(low, |low, &(at, size)| Ok(self.memory.load(at, size)?.concat(low)))
    }

    /// The stores to physical memory that a store at a virtual address comes to.
    pub(crate) fn place_virtual(
        &self,
        model: &Model,
        address: u64,
        value: Term,
    ) -> Result<Vec<(u64, Term)>, MachineError> {
        let mut low = 0;
        let part = |(at, size): (u64, u32)| {
            low += 8 * size;
            (at, value.extract(low - 1, low - 8 * size))
        };
        Ok(self.parts(model, address, value.width() / 8)?.into_iter().map(part).collect())
    }
}
