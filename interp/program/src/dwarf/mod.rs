//! DWARF 4 and 5, read lazily: opening a file reads none of it, and each unit's lines and names are
//! read when a question first needs them.

mod call_frames;
mod call_sites;
mod entry;
mod expression;
mod lines;
mod names;
mod scopes;
mod types;
mod variables;

pub(crate) use entry::Entry;
pub(crate) use expression::Context;
pub use lines::{Line, LineRow};
pub use scopes::InlinedCall;
pub use variables::{Location, Variable};

use crate::Bytes;
use crate::elf::Section;
use rustc_hash::FxHashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) type Reader = gimli::EndianArcSlice<gimli::LittleEndian>;

pub(crate) struct DebugInfo {
    sections: Vec<Section>,
    text: Vec<Range<u64>>,
    bias: u64,
    xlen: u32,
    dwarf: OnceLock<gimli::Dwarf<Reader>>,
    /// In the order of `.debug_info`.
    units: OnceLock<Vec<Unit>>,
    unit_ranges: OnceLock<RangeMap<usize>>,
    call_frames: OnceLock<call_frames::CallFrames>,
    inlined_calls: Mutex<FxHashMap<u64, Vec<InlinedCall>>>,
}

struct Unit {
    parsed: gimli::Unit<Reader>,
    lines: OnceLock<lines::LineTable>,
    names: OnceLock<names::Names>,
}

impl DebugInfo {
    pub fn new(sections: Vec<Section>, bias: u64, xlen: u32) -> Self {
        let span = |section: &Section| {
            let start = section.address.wrapping_add(bias);
            start..start.saturating_add(section.data.len() as u64)
        };
        let text = sections.iter().filter(|section| section.is_text).map(span).collect();
        Self {
            sections,
            text,
            bias,
            xlen,
            dwarf: OnceLock::new(),
            units: OnceLock::new(),
            unit_ranges: OnceLock::new(),
            call_frames: OnceLock::new(),
            inlined_calls: Mutex::default(),
        }
    }

    /// False for the addresses that a linker gives to code that it has discarded.
    pub fn is_text(&self, address: u64) -> bool {
        self.text.iter().any(|range| range.contains(&address))
    }

    fn section(&self, name: &str) -> (u64, Reader) {
        let found = self.sections.iter().find(|section| section.name == name);
        let (address, data) = found
            .and_then(|section| Some((section.address, section.contents(self.xlen)?)))
            .unwrap_or((0, Bytes::default()));
        (address, data.reader())
    }

    fn dwarf(&self) -> &gimli::Dwarf<Reader> {
        self.dwarf.get_or_init(|| {
            let Ok(dwarf) = gimli::Dwarf::load(|id| {
                Ok::<_, std::convert::Infallible>(self.section(id.name()).1)
            });
            dwarf
        })
    }

    fn units(&self) -> &[Unit] {
        self.units.get_or_init(|| {
            let mut headers = self.dwarf().units();
            let parsed =
                until_error(|| headers.next()).filter_map(|header| self.dwarf().unit(header).ok());
            parsed
                .map(|parsed| Unit { parsed, lines: OnceLock::new(), names: OnceLock::new() })
                .collect()
        })
    }

    fn unit_at(&self, pc: u64) -> Option<usize> {
        let ranges = self.unit_ranges.get_or_init(|| {
            let of_unit = |(index, unit): (usize, &Unit)| {
                self.code_ranges(self.dwarf().unit_ranges(&unit.parsed))
                    .into_iter()
                    .map(move |range| (range, index))
            };
            RangeMap::new(self.units().iter().enumerate().flat_map(of_unit).collect())
        });
        ranges.get(pc).copied()
    }

    fn code_ranges(&self, ranges: gimli::Result<gimli::RangeIter<Reader>>) -> Vec<Range<u64>> {
        let mut ranges = ranges.unwrap_or_default();
        let moved = until_error(|| ranges.next())
            .map(|range| range.begin.wrapping_add(self.bias)..range.end.wrapping_add(self.bias));
        moved.filter(|range| !range.is_empty() && self.is_text(range.start)).collect()
    }

    fn entry(self: &Arc<Self>, unit: usize, offset: gimli::UnitOffset) -> Option<Entry> {
        Some(Entry::new(self.clone(), unit, self.units()[unit].parsed.entry(offset).ok()?))
    }
}

impl fmt::Debug for DebugInfo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("DebugInfo")
    }
}

/// The items of one of gimli's iterators, up to the first damage.
fn until_error<T>(mut next: impl FnMut() -> gimli::Result<Option<T>>) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || next().ok().flatten()).fuse()
}

fn text_of(reader: &Reader) -> String {
    String::from_utf8_lossy(reader.bytes()).into_owned()
}

/// Values for address ranges that do not overlap.
struct RangeMap<T>(Vec<(Range<u64>, T)>);

impl<T> RangeMap<T> {
    fn new(mut entries: Vec<(Range<u64>, T)>) -> Self {
        entries.sort_by_key(|(range, _)| (range.start, range.end));
        Self(entries)
    }

    fn get(&self, address: u64) -> Option<&T> {
        let (range, value) =
            self.0[..self.0.partition_point(|(range, _)| range.start <= address)].last()?;
        range.contains(&address).then_some(value)
    }
}
