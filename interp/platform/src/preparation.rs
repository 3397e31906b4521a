//! Changes to a machine that has just been launched, as a counterexample may need them.

use strata_isa::{Hart, Slot};
use strata_machine::{Memory, Permissions, Region};

#[derive(Clone, Debug)]
pub enum Preparation {
    Unmap {
        start: u64,
        size: u64,
    },
    /// New memory, all zeros.
    Map {
        start: u64,
        size: u64,
        name: String,
    },
    Clear {
        start: u64,
        size: u64,
    },
    Write {
        start: u64,
        bytes: Vec<u8>,
    },
    Register(Slot, u64),
}

impl Preparation {
    /// `None` if it cannot be made, as when the place for new memory is taken.
    pub fn apply(&self, hart: &mut Hart, memory: &mut Memory) -> Option<()> {
        match self {
            Self::Unmap { size: 0, .. } | Self::Map { size: 0, .. } => {}
            Self::Unmap { start, size } => memory.unmap(*start, *size),
            Self::Map { start, size, name } => {
                (start.checked_add(*size).is_some() && memory.is_free(*start, *size))
                    .then_some(())?;
                memory.map(Region::ram(*start, *size, Permissions::RW, &**name));
            }
            Self::Clear { start, size } => memory.discard(*start, *size),
            Self::Write { start, bytes } => memory.poke(*start, bytes).ok()?,
            Self::Register(slot, value) => hart.set(*slot, *value),
        }
        Some(())
    }
}
