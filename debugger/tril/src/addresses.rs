//! The addresses that a TRIL program can see: those of functions, and of symbols that `loadaddr`
//! names. The language leaves them open, so the interpreter takes the ones that the compiler chose.

use crate::ir::{FunctionId, SymbolId};
use std::collections::BTreeMap;
use std::ops::Range;

/// A symbol whose address is taken has this many bytes, whatever its type.
pub(crate) const EXPOSED_BYTES: u64 = 8;

#[derive(Clone, Debug, Default)]
pub struct Addresses {
    /// A callee that the unit does not define has an address with nothing behind it. Statics are here too.
    pub(crate) functions: BTreeMap<String, u64>,
    /// By [`FunctionId`].
    pub(crate) frames: Vec<VisibleFrame>,
}

#[derive(Clone, Debug)]
pub(crate) struct VisibleFrame {
    pub size: u64,
    /// Offsets from the stack pointer.
    pub exposed: BTreeMap<SymbolId, u64>,
}

impl Addresses {
    pub fn of_function(&self, name: &str) -> Option<u64> {
        self.functions.get(name).copied()
    }

    pub(crate) fn find_function(&self, mut is_wanted: impl FnMut(u64) -> bool) -> Option<&String> {
        self.functions.iter().find(|(_, address)| is_wanted(**address)).map(|(name, _)| name)
    }

    pub(crate) fn frame_size(&self, function: FunctionId) -> u64 {
        self.frames[function.index()].size
    }

    pub(crate) fn offset_of(&self, function: FunctionId, symbol: SymbolId) -> Option<u64> {
        self.frames[function.index()].exposed.get(&symbol).copied()
    }

    /// Whether these bytes of a frame lie within one symbol whose address is taken.
    pub(crate) fn is_exposed(&self, function: FunctionId, bytes: Range<u64>) -> bool {
        let mut starts = self.frames[function.index()].exposed.values();
        starts.any(|&start| start <= bytes.start && bytes.end <= start + EXPOSED_BYTES)
    }
}
