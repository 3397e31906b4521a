//! One debugging information entry, with the means to reach its relatives.

use super::{DebugInfo, Reader, text_of};
use crate::Language;
use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag};
use std::ops::Range;
use std::sync::Arc;

/// How many origins and specifications are followed. Real files need three.
pub(super) const MAX_ORIGINS: usize = 8;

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
        self.info.units().all[self.unit].parsed().expect("the entry was read from this unit")
    }

    /// The file that it is in.
    pub(super) fn dwarf(&self) -> &gimli::Dwarf<Reader> {
        &self.info.units().all[self.unit].file
    }

    pub(super) fn root(&self) -> Option<Entry> {
        self.info.entry(self.unit, self.parsed_unit().header.root_offset())
    }

    /// The namespace, type or function that it is declared in.
    pub(super) fn parent(&self) -> Option<Entry> {
        Some(
            self.info
                .entry(self.unit, self.info.outline(self.unit).parent(self.raw.offset())?)?
                .in_type_unit(),
        )
    }

    /// A unit that `dwz` made names no language, and C++'s rules do for C as well.
    pub(super) fn language(&self) -> Language {
        use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
        *self.info.units().all[self.unit].language.get_or_init(|| {
            match self.root().and_then(|root| root.attribute(gimli::DW_AT_language)) {
                Some(AttributeValue::Language(gimli::DW_LANG_Rust)) => Language::Rust,
                Some(AttributeValue::Language(
                    DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17,
                )) => Language::C,
                _ => Language::Cpp,
            }
        })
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
            self.dwarf().attr_address(self.parsed_unit(), self.attribute(name)?).ok()??;
        Some(linked.wrapping_add(self.info.bias))
    }

    pub(super) fn reference(&self, name: DwAt) -> Option<Entry> {
        self.referred(name).map(Entry::in_type_unit)
    }

    fn referred(&self, name: DwAt) -> Option<Entry> {
        let units = self.info.units();
        let (unit, offset) = match self.attribute(name)? {
            AttributeValue::UnitRef(offset) => (self.unit, offset),
            AttributeValue::DebugInfoRef(offset) => {
                units.holding(units.all[self.unit].siblings.clone(), offset)?
            }
            AttributeValue::DebugInfoRefSup(offset) => {
                units.holding(units.shared.clone(), offset)?
            }
            AttributeValue::DebugTypesRef(signature) => *units.by_signature.get(&signature)?,
            _ => return None,
        };
        self.info.entry(unit, offset)
    }

    /// The type that this entry stands in for, or else the entry itself.
    fn in_type_unit(self) -> Entry {
        self.referred(gimli::DW_AT_signature).unwrap_or(self)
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
                &entry.dwarf().attr_string(entry.parsed_unit(), entry.attribute(name)?).ok()?,
            ))
        })
    }

    pub fn name(&self) -> Option<String> {
        self.string(gimli::DW_AT_name)
    }

    pub fn linkage_name(&self) -> Option<String> {
        self.string(gimli::DW_AT_linkage_name)
            .or_else(|| self.string(gimli::DW_AT_MIPS_linkage_name))
    }

    pub(super) fn byte_size(&self) -> u64 {
        self.number(gimli::DW_AT_byte_size).unwrap_or(0)
    }

    /// Whether this entry, or one that it completes, has the attribute.
    pub fn has(&self, name: DwAt) -> bool {
        self.lineage().any(|entry| entry.raw.has_attr(name))
    }

    pub(super) fn is_constant(&self) -> bool {
        self.has(gimli::DW_AT_const_value)
    }

    pub(super) fn is_declaration(&self) -> bool {
        self.raw.has_attr(gimli::DW_AT_declaration)
    }

    pub(super) fn code_ranges(&self) -> Vec<Range<u64>> {
        if !self.has_lost_extent() {
            return self.info.code_ranges(self.dwarf().die_ranges(self.parsed_unit(), &self.raw));
        }
        let start = self
            .address(gimli::DW_AT_low_pc)
            .filter(|_| self.tag() != gimli::DW_TAG_inlined_subroutine);
        start.and_then(|start| Some(start..self.info.end_of_function(start)?)).into_iter().collect()
    }

    /// On RISC-V only the linker knows how long code is, and it never sees a `.dwo` file. So GCC 12
    /// leaves every length there as 0. Such a function or block is taken to reach to the function's end.
    pub fn has_lost_extent(&self) -> bool {
        self.info.units().all[self.unit].skeleton.is_some()
            && self.number(gimli::DW_AT_high_pc) == Some(0)
    }

    /// Where a function or an inlined call is entered.
    pub fn entry_pc(&self) -> Option<u64> {
        let first = self.code_ranges().first()?.start;
        Some(self.address(gimli::DW_AT_entry_pc).unwrap_or(first))
    }

    /// LLVM does not say where an entry's descendants end, so they must all be read to find its
    /// children. In optimised code a function has thousands, so the answer is kept.
    pub(super) fn children(&self) -> Vec<Entry> {
        use gimli::{DW_TAG_inlined_subroutine, DW_TAG_lexical_block, DW_TAG_subprogram};
        if ![DW_TAG_subprogram, DW_TAG_inlined_subroutine, DW_TAG_lexical_block]
            .contains(&self.tag())
        {
            return self.read_children();
        }
        let find = || self.read_children().iter().map(|child| child.raw.offset()).collect();
        let offsets = self.info.children.get(self.id(), find);
        offsets.iter().filter_map(|&offset| self.info.entry(self.unit, offset)).collect()
    }

    fn read_children(&self) -> Vec<Entry> {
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
