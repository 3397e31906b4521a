//! Which of a target's addresses are safe to read.

use crate::{TargetError, description::parse_xml};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeKind {
    Ram,
    Rom,
    /// Written through erase and program requests, in blocks of this size.
    Flash {
        block: u64,
    },
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub kind: RangeKind,
    pub start: u64,
    pub size: u64,
}

impl Range {
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size
    }
}

fn number(text: &str) -> Option<u64> {
    text.trim()
        .strip_prefix("0x")
        .map_or(text.trim().parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

/// Reads GDB's memory-map XML.
///
/// OpenOCD calls everything between its flash banks RAM, and probe-rs may call everything RAM.
/// Such a range says nothing about devices, so one of a gigabyte or more is left out.
pub(crate) fn from_xml(text: &str) -> Result<Vec<Range>, TargetError> {
    let range = |node: roxmltree::Node| {
        let block = node
            .children()
            .find(|child| child.attribute("name") == Some("blocksize"))
            .and_then(|child| number(child.text()?));
        let kind = match node.attribute("type")? {
            "ram" => RangeKind::Ram,
            "flash" => RangeKind::Flash { block: block.filter(|&block| block > 0)? },
            _ => RangeKind::Rom,
        };
        Some(Range {
            kind,
            start: number(node.attribute("start")?)?,
            size: number(node.attribute("length")?)?,
        })
    };
    let document = parse_xml("memory map", text)?;
    let ranges = document
        .descendants()
        .filter(|node| node.has_tag_name("memory"))
        .map(range)
        .collect::<Option<Vec<_>>>();
    let incomplete = || TargetError::Document {
        document: "memory map".into(),
        cause: "a range lacks its type, start, length or block size".into(),
    };
    let has_flash =
        ranges.iter().flatten().any(|range| matches!(range.kind, RangeKind::Flash { .. }));
    let is_filler = |range: &Range| {
        range.kind == RangeKind::Ram && (range.size >= 1 << 30 || (has_flash && range.start == 0))
    };
    Ok(ranges
        .ok_or_else(incomplete)?
        .into_iter()
        .filter(|range| range.size > 0 && !is_filler(range))
        .collect())
}

/// Reads the view of address space "memory" in the output of QEMU's `info mtree -f`.
pub(crate) fn from_qemu_tree(text: &str) -> Vec<Range> {
    let range = |line: &str| {
        let (bounds, rest) = line.trim().split_once(" (prio ")?;
        let (start, last) = bounds.split_once('-')?;
        let (start, last) =
            (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(last, 16).ok()?);
        let kind = match rest.split_once(", ")?.1.split_once(')')?.0 {
            "ram" => RangeKind::Ram,
            "rom" | "romd" => RangeKind::Rom,
            _ => RangeKind::Device,
        };
        Some(Range { kind, start, size: last.checked_sub(start)?.checked_add(1)? })
    };
    let view = text.split("FlatView").find(|view| view.contains("AS \"memory\""));
    view.into_iter().flat_map(str::lines).filter_map(range).collect()
}
