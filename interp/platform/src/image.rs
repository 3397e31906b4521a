//! Puts segments into memory, and finds the files that are mapped there.

use std::collections::BTreeMap;
use std::ops::Range;
use strata_machine::{Memory, MemoryError, PAGE_SIZE, Permissions, Region};
use strata_program::Segment;

/// The name of the program's own regions. Those of other files are their absolute paths on the host.
pub(crate) const PROGRAM: &str = "[program]";

pub(crate) fn page_floor(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

/// Saturates at the last page.
pub(crate) fn page_ceiling(address: u64) -> u64 {
    page_floor(address.saturating_add(PAGE_SIZE - 1))
}

/// From the first address of any segment to the last.
pub(crate) fn extent(segments: &[Segment]) -> Range<u64> {
    segments.iter().map(|segment| segment.address).min().unwrap_or(0)
        ..segments.iter().map(Segment::end).max().unwrap_or(0)
}

pub(crate) fn overlaps(segments: &[Segment], range: &Range<u64>) -> bool {
    segments.iter().any(|segment| segment.address < range.end && range.start < segment.end())
}

/// Maps whole pages, as Linux does. A page that two segments share allows what either does.
pub(crate) fn map_segments(
    memory: &mut Memory,
    segments: &[Segment],
    name: &str,
) -> Result<(), MemoryError> {
    for segment in segments.iter().filter(|segment| segment.size > 0) {
        let own = Permissions {
            read: segment.readable || segment.writable,
            write: segment.writable,
            execute: segment.executable,
        };
        let (first, last) = (page_floor(segment.address), page_floor(segment.end() - 1));
        let shared = [first, last]
            .map(|page| (page, memory.region_at(page).map(|region| region.permissions)));
        memory.map(Region::ram(first, (last - first).saturating_add(PAGE_SIZE), own, name));
        for (page, other) in shared.into_iter().filter_map(|(page, other)| Some((page, other?))) {
            memory.protect(
                page,
                PAGE_SIZE,
                Permissions {
                    read: own.read || other.read,
                    write: own.write || other.write,
                    execute: own.execute || other.execute,
                },
            )?;
        }
    }
    segments.iter().try_for_each(|segment| memory.poke(segment.address, &segment.data))
}

/// The shared libraries that are mapped, the loader among them: each one's path on the host, and its bias.
pub fn images(memory: &Memory) -> Vec<(String, u64)> {
    let mut files = BTreeMap::<&str, (u64, bool)>::new();
    for region in memory.regions().filter(|region| region.name.starts_with('/')) {
        files.entry(&region.name).or_insert((region.start, false)).1 |= region.permissions.execute;
    }
    files
        .into_iter()
        .filter(|(_, (_, has_code))| *has_code)
        .map(|(path, (bias, _))| (path.to_owned(), bias))
        .collect()
}
