//! DWARF 2 to 5, read lazily: opening a file reads none of it, and each unit's lines and names are
//! read when a question first needs them.

mod call_frames;
mod call_sites;
pub mod declarations;
mod entry;
mod expression;
mod index;
mod lines;
mod names;
mod records;
mod scopes;
mod spellings;
mod types;
mod units;
mod variables;
mod vtables;

pub(crate) use entry::Entry;
pub(crate) use expression::{COLUMNS, Context, FrameState};
pub use lines::{Line, LineRow};
pub use scopes::InlinedCall;
pub(crate) use units::Outside;
pub use variables::{Location, Variable};

use crate::sections::{self, Section};
use rustc_hash::FxHashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub(crate) type Reader = gimli::EndianArcSlice<gimli::LittleEndian>;

/// A unit, and an offset in it. An [`Entry`] cannot be kept here, since it holds on to its file.
type EntryId = (usize, usize);

pub(crate) struct DebugInfo {
    sections: Vec<Section>,
    text: Vec<Range<u64>>,
    bias: u64,
    xlen: u32,
    outside: Outside,
    own_file: OnceLock<Arc<units::Dwarf>>,
    units: OnceLock<units::Units>,
    unit_ranges: OnceLock<RangeMap<usize>>,
    call_frames: OnceLock<call_frames::CallFrames>,
    inlined_calls: Memo<u64, Vec<InlinedCall>>,
    /// For an address, the entries of the function and of each scope in it that hold the address.
    scopes: Memo<u64, Arc<[EntryId]>>,
    /// Those of the functions and scopes that have been looked into.
    children: Memo<EntryId, Arc<[gimli::UnitOffset]>>,
    /// By its address, the type that each vtable of Rust's belongs to; none if several share it.
    vtables: OnceLock<FxHashMap<u64, Option<EntryId>>>,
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
            outside: Outside::default(),
            own_file: OnceLock::new(),
            units: OnceLock::new(),
            unit_ranges: OnceLock::new(),
            call_frames: OnceLock::new(),
            inlined_calls: Memo::default(),
            scopes: Memo::default(),
            children: Memo::default(),
            vtables: OnceLock::new(),
        }
    }

    /// False for the addresses that a linker gives to code that it has discarded.
    pub fn is_text(&self, address: u64) -> bool {
        self.text.iter().any(|range| range.contains(&address))
    }

    pub fn with(self, outside: Outside) -> Self {
        Self { outside, ..self }
    }

    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// A section's address and bytes.
    fn section(&self, name: &str) -> (u64, Reader) {
        let found = self.sections.iter().find(|section| section.name == name);
        (
            found.map_or(0, |section| section.address),
            sections::contents(&self.sections, name, self.xlen).reader(),
        )
    }

    /// Where linked code is at run time, unless the linker discarded it.
    fn placed(&self, linked: gimli::Range) -> Option<Range<u64>> {
        Some(linked.begin.wrapping_add(self.bias)..linked.end.wrapping_add(self.bias))
            .filter(|range| !range.is_empty() && self.is_text(range.start))
    }

    fn code_ranges(&self, ranges: gimli::Result<gimli::RangeIter<Reader>>) -> Vec<Range<u64>> {
        let mut ranges = ranges.unwrap_or_default();
        until_error(|| ranges.next()).filter_map(|range| self.placed(range)).collect()
    }

    fn entry(self: &Arc<Self>, unit: usize, offset: gimli::UnitOffset) -> Option<Entry> {
        Some(Entry::new(self.clone(), unit, self.units().all[unit].parsed()?.entry(offset).ok()?))
    }

    fn entry_of(self: &Arc<Self>, (unit, offset): EntryId) -> Option<Entry> {
        self.entry(unit, gimli::UnitOffset(offset))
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

/// Answers that are slow to find.
struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + std::hash::Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, find: impl FnOnce() -> V) -> V {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = known().get(&key).cloned();
        kept.unwrap_or_else(|| {
            let found = find();
            known().insert(key, found.clone());
            found
        })
    }
}

/// Values for address ranges that do not overlap.
struct RangeMap<T>(Vec<(Range<u64>, T)>);

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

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
