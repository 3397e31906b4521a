//! Where the guest's registers are.
//!
//! The busiest are pinned to host registers, and the rest live in the frame. A few more host
//! registers hold what a block has lately written to the frame and will read again, which spares it
//! the wait for memory. They are only copies, so no way out of the block has to mind them.

use super::assembler::{Reg, Rm, in_frame};
use super::block::Emitter;
use super::thunks::PINS;

const SPARES: usize = 2;
pub const MOST_PINNED: usize = PINS.len() - SPARES;

/// The cell that each spare register holds, and which of them was last given a value.
#[derive(Default)]
pub struct Spares([Option<usize>; SPARES], usize);

impl Emitter<'_> {
    pub fn home(&self, cell: usize) -> Rm {
        self.pins.get(cell).copied().flatten().map_or(in_frame(cell), Rm::Reg)
    }

    /// The quickest place to read a cell from.
    pub fn source_of(&self, cell: usize) -> Rm {
        let spare = self.spares.0.iter().position(|&it| it == Some(cell));
        spare.map_or_else(|| self.home(cell), |spare| PINS[MOST_PINNED + spare].into())
    }

    /// The register in which a cell's next value should be made, if it is worth one.
    pub fn destination(&self, cell: usize) -> Option<Reg> {
        let is_wanted = |cell: usize| cell < 64 && self.read_later >> cell & 1 == 1;
        match self.source_of(cell) {
            Rm::Reg(reg) => Some(reg),
            _ if is_wanted(cell) => {
                let idle = self.spares.0.iter().position(|it| !it.is_some_and(is_wanted));
                Some(PINS[MOST_PINNED + idle.unwrap_or((self.spares.1 + 1) % SPARES)])
            }
            _ => None,
        }
    }

    /// Gives a cell the value in its [destination](Self::destination), or in a scratch register.
    pub fn write(&mut self, cell: usize, value: Reg) {
        self.forget(cell);
        self.hot.store(self.home(cell), value);
        if let Some(spare) = PINS[MOST_PINNED..].iter().position(|&it| it == value) {
            (self.spares.0[spare], self.spares.1) = (Some(cell), spare);
        }
    }

    /// The cell is about to be written at its home.
    pub fn forget(&mut self, cell: usize) {
        self.copies.forget(self.home(cell));
        self.forget_spare(cell);
    }

    pub fn forget_spare(&mut self, cell: usize) {
        self.spares.0.iter_mut().for_each(|it| _ = it.take_if(|it| *it == cell));
    }
}
