//! The process in which a function is called, and where its parts lie.

use crate::LaunchError;
use crate::image::overlaps;
use std::collections::BTreeMap;
use std::ops::Range;
use strata_machine::PAGE_SIZE;
use strata_program::{Outside, Program, Segment};

const MIB: u64 = 1 << 20;
pub(super) const STACK_BYTES: u64 = 8 * MIB;
/// The zeros below `tp`, where a C library keeps its description of the thread.
pub(super) const THREAD_CONTROL_BYTES: u64 = PAGE_SIZE;
pub(super) const MAX_THREAD_BYTES: u64 = 64 * MIB;
/// The size of the range that holds all of [`Areas`] but the buffers.
const AREA_BYTES: u64 = 128 * MIB;

#[derive(Clone, Debug)]
pub(crate) struct MappedFile {
    /// What its regions of memory are called.
    pub name: String,
    pub segments: Vec<Segment>,
}

/// All that is the same for every call in one program. The fields are as in [`super::CallLayout`].
#[derive(Clone, Debug)]
pub(crate) struct ProcessImage {
    pub files: Vec<MappedFile>,
    pub outside: Vec<Outside>,
    pub settled: Vec<Range<u64>>,
    pub thread_pointer: u64,
    pub thread_variables: Range<u64>,
    pub heap_start: u64,
    /// The arguments and the auxiliary vector, if the C library has pointers to them.
    pub stack: Option<Segment>,
    /// Where the functions that files take from one another are. An IFUNC has its chooser's address.
    pub imports: BTreeMap<String, u64>,
    /// For each IFUNC's chooser, the function that it chose.
    pub chosen: BTreeMap<u64, u64>,
    pub skipped: Vec<String>,
}

/// Where Linux would have them, unless the program is there.
pub(super) struct Areas {
    /// For the functions that find thread storage.
    pub thread_code: u64,
    pub thread_pointer: u64,
    pub outside_variables: Range<u64>,
    pub return_address: u64,
    pub outside_functions: u64,
    pub stack: Range<u64>,
    pub buffers: Range<u64>,
}

impl Areas {
    pub fn of(program: &Program) -> Result<Self, LaunchError> {
        let (ends, buffer_starts, buffer_bytes): ([u64; 2], [u64; 3], u64) = match program.xlen {
            32 => ([0x7000_0000, 0xf000_0000], [0x4000_0000, 0x3000_0000, 0xc000_0000], 256 * MIB),
            _ => ([0x40_0000_0000, 0x20_0000_0000], [1 << 40, 2 << 40, 3 << 40], 1 << 40),
        };
        let is_free = |range: &Range<u64>| !overlaps(&program.segments, range);
        let area = ends.into_iter().map(|end| end - AREA_BYTES..end).find(is_free);
        let buffers =
            buffer_starts.into_iter().map(|start| start..start + buffer_bytes).find(is_free);
        let (area, buffers) = area
            .zip(buffers)
            .ok_or_else(|| LaunchError::NoRoom { file: program.name.clone(), what: "a stack" })?;
        let stack = area.end - PAGE_SIZE - STACK_BYTES..area.end - PAGE_SIZE;
        let (thread_pointer, return_address) = (area.start + MIB, stack.start - 16 * MIB);
        let outside_variables = thread_pointer + MAX_THREAD_BYTES + MIB;
        Ok(Self {
            thread_code: area.start,
            thread_pointer,
            outside_variables: outside_variables..outside_variables + 32 * MIB,
            return_address,
            outside_functions: return_address + MIB,
            stack,
            buffers,
        })
    }
}
