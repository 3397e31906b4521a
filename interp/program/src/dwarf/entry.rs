//! One debugging information entry, with the means to reach its relatives.

use super::{DebugInfo, Reader, text_of};
use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag};
use std::ops::Range;
use std::sync::Arc;

/// How many origins and specifications are followed. Real files need three.
const MAX_ORIGINS: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(super) info: Arc<DebugInfo>,
    pub(super) unit: usize,
    raw: DebuggingInformationEntry<Reader>,
}

impl Entry {
    pub(super) fn new(
        info: Arc<DebugInfo>,
        unit: usize,
        raw: DebuggingInformationEntry<Reader>,
    ) -> Self {
        Self { info, unit, raw }
    }

    pub fn tag(&self) -> DwTag {
        self.raw.tag()
    }

    /// Differs between any two entries of a file.
    pub fn id(&self) -> (usize, usize) {
        (self.unit, self.raw.offset().0)
    }

    pub(super) fn parsed_unit(&self) -> &gimli::Unit<Reader> {
        &self.info.units()[self.unit].parsed
    }

    pub(super) fn attribute(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.raw.attr_value(name)
    }

    pub(super) fn number(&self, name: DwAt) -> Option<u64> {
        match self.attribute(name)? {
            AttributeValue::FileIndex(index) => Some(index),
            AttributeValue::Sdata(value) => Some(value as u64),
            other => other.udata_value(),
        }
    }

    pub(super) fn address(&self, name: DwAt) -> Option<u64> {
        let linked =
            self.info.dwarf().attr_address(self.parsed_unit(), self.attribute(name)?).ok()??;
        Some(linked.wrapping_add(self.info.bias))
    }

    pub(super) fn reference(&self, name: DwAt) -> Option<Entry> {
        match self.attribute(name)? {
            AttributeValue::UnitRef(offset) => self.info.entry(self.unit, offset),
            AttributeValue::DebugInfoRef(offset) => {
                let units = self.info.units();
                let unit = units
                    .partition_point(|unit| unit.parsed.header.offset().0 <= offset.0)
                    .checked_sub(1)?;
                self.info.entry(unit, offset.to_unit_offset(&units[unit].parsed.header)?)
            }
            _ => None,
        }
    }

    /// This entry, then the abstract instance or declaration that it completes, and so on.
    pub(super) fn lineage(&self) -> impl Iterator<Item = Entry> {
        let origin = |entry: &Entry| {
            entry
                .reference(gimli::DW_AT_abstract_origin)
                .or_else(|| entry.reference(gimli::DW_AT_specification))
        };
        std::iter::successors(Some(self.clone()), origin).take(MAX_ORIGINS)
    }

    pub(super) fn inherited_reference(&self, name: DwAt) -> Option<Entry> {
        self.lineage().find_map(|entry| entry.reference(name))
    }

    fn string(&self, name: DwAt) -> Option<String> {
        self.lineage().find_map(|entry| {
            Some(text_of(
                &self.info.dwarf().attr_string(entry.parsed_unit(), entry.attribute(name)?).ok()?,
            ))
        })
    }

    pub fn name(&self) -> Option<String> {
        self.string(gimli::DW_AT_name)
    }

    pub fn linkage_name(&self) -> Option<String> {
        self.string(gimli::DW_AT_linkage_name)
    }

    pub(super) fn is_declaration(&self) -> bool {
        self.raw.has_attr(gimli::DW_AT_declaration)
    }

    pub(super) fn code_ranges(&self) -> Vec<Range<u64>> {
        self.info.code_ranges(self.info.dwarf().die_ranges(self.parsed_unit(), &self.raw))
    }

    /// Where a function or an inlined call is entered.
    pub(super) fn entry_pc(&self) -> Option<u64> {
        let first = self.code_ranges().first()?.start;
        Some(self.address(gimli::DW_AT_entry_pc).unwrap_or(first))
    }

    pub(super) fn children(&self) -> Vec<Entry> {
        let mut found = Vec::new();
        let Ok(mut tree) = self.parsed_unit().entries_tree(Some(self.raw.offset())) else {
            return found;
        };
        let Ok(root) = tree.root() else { return found };
        let mut children = root.children();
        while let Ok(Some(child)) = children.next() {
            found.push(Entry::new(self.info.clone(), self.unit, child.entry().clone()));
        }
        found
    }

    pub(super) fn children_tagged(&self, tag: DwTag) -> impl Iterator<Item = Entry> + use<> {
        self.children().into_iter().filter(move |child| child.tag() == tag)
    }
}
