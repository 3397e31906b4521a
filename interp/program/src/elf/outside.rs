//! Functions and variables that a file uses, and that nothing at hand defines.

use std::ops::Range;

const FUNCTION_BYTES: u64 = 16;
const MOST_VARIABLE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutsideKind {
    Function,
    /// Or a function that is never called by name: an object file does not say which.
    Variable,
}

/// The addresses that stand for one. Nothing is mapped there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outside {
    pub name: String,
    pub kind: OutsideKind,
    pub address: u64,
    /// The room that it has. Its true size is not known.
    pub size: u64,
}

impl Outside {
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }

    /// Places functions side by side.
    pub fn functions(names: &[&str], start: u64) -> Vec<Self> {
        Self::spaced(names, OutsideKind::Function, start, FUNCTION_BYTES, FUNCTION_BYTES)
    }

    /// Shares `room` among variables, with as much between two as each has.
    pub fn variables(names: &[&str], room: Range<u64>) -> Vec<Self> {
        let share = (room.end - room.start) / (2 * names.len() as u64).max(1);
        let size = 1 << share.clamp(1, MOST_VARIABLE_BYTES).ilog2();
        Self::spaced(names, OutsideKind::Variable, room.start, 2 * size, size)
    }

    fn spaced(names: &[&str], kind: OutsideKind, start: u64, step: u64, size: u64) -> Vec<Self> {
        let place = |(name, index): (&&str, u64)| Self {
            name: (*name).to_owned(),
            kind,
            address: start + index * step,
            size,
        };
        names.iter().zip(0..).map(place).collect()
    }
}
