//! Finds functions, variables and types by name.

use super::{DebugInfo, Entry, RangeMap};
use crate::Type;
use gimli::{DwTag, UnitOffset};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The index of one unit.
pub(super) struct Names {
    entries: FxHashMap<String, Vec<(DwTag, UnitOffset)>>,
    pub functions: RangeMap<UnitOffset>,
}

const TYPE_TAGS: [DwTag; 6] = [
    gimli::DW_TAG_typedef,
    gimli::DW_TAG_base_type,
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_union_type,
    gimli::DW_TAG_enumeration_type,
];
const CODE_TAGS: [DwTag; 2] = [gimli::DW_TAG_subprogram, gimli::DW_TAG_inlined_subroutine];

impl DebugInfo {
    pub(super) fn names(self: &Arc<Self>, unit: usize) -> &Names {
        self.units()[unit].names.get_or_init(|| {
            let (mut entries, mut functions) = (FxHashMap::<String, Vec<_>>::default(), Vec::new());
            for (entry, key) in self.indexed_entries(unit) {
                if entry.tag() == gimli::DW_TAG_subprogram {
                    functions.extend(entry.code_ranges().into_iter().map(|range| (range, key.1)));
                }
                if let Some(name) = entry.name() {
                    entries.entry(name).or_default().push(key);
                }
            }
            Names { entries, functions: RangeMap::new(functions) }
        })
    }

    /// The entries worth indexing, each with the tag and offset to file it under. An enumerator is
    /// filed under the offset of its type. The attributes of all other entries are skipped unread.
    fn indexed_entries(self: &Arc<Self>, unit: usize) -> Vec<(Entry, (DwTag, UnitOffset))> {
        let mut found = Vec::new();
        let Ok(mut raw) = self.units()[unit].parsed.entries_raw(None) else { return found };
        let mut parents: Vec<(DwTag, UnitOffset)> = Vec::new();
        while !raw.is_empty() {
            let offset = raw.next_offset();
            let Ok(abbreviation) = raw.read_abbreviation() else { break };
            let Some(abbreviation) = abbreviation else {
                parents.pop();
                continue;
            };
            if raw.skip_attributes(abbreviation.attributes()).is_err() {
                break;
            }
            let (tag, (parent_tag, parent)) = (
                abbreviation.tag(),
                parents.last().copied().unwrap_or((gimli::DW_TAG_null, offset)),
            );
            let is_local =
                CODE_TAGS.contains(&parent_tag) || parent_tag == gimli::DW_TAG_lexical_block;
            let filed_under = match tag {
                gimli::DW_TAG_enumerator => Some(parent),
                gimli::DW_TAG_variable => (!is_local).then_some(offset),
                _ => (TYPE_TAGS.contains(&tag) || CODE_TAGS.contains(&tag)).then_some(offset),
            };
            found.extend(
                filed_under.and_then(|filed| Some((self.entry(unit, offset)?, (tag, filed)))),
            );
            if abbreviation.has_children() {
                parents.push((tag, offset));
            }
        }
        found
    }

    pub(super) fn named_in<'a>(
        self: &'a Arc<Self>,
        unit: usize,
        name: &'a str,
        tags: &'a [DwTag],
    ) -> impl Iterator<Item = Entry> + 'a {
        let filed = self.names(unit).entries.get(name).into_iter().flatten();
        filed
            .filter(|(tag, _)| tags.contains(tag))
            .filter_map(move |&(_, offset)| self.entry(unit, offset))
    }

    /// Indexes only as many units as the caller consumes.
    pub(super) fn named<'a>(
        self: &'a Arc<Self>,
        name: &'a str,
        tags: &'a [DwTag],
    ) -> impl Iterator<Item = Entry> + 'a {
        (0..self.units().len()).flat_map(move |unit| self.named_in(unit, name, tags))
    }

    /// Every copy of a function, inlined or not.
    pub(super) fn copies_of<'a>(
        self: &'a Arc<Self>,
        name: &'a str,
    ) -> impl Iterator<Item = Entry> + 'a {
        self.named(name, &CODE_TAGS)
    }

    /// The address and type of a variable. `linked` is the address of the symbol with its name, which
    /// picks one among static variables and places one that is only declared.
    pub fn global(self: &Arc<Self>, name: &str, linked: Option<u64>) -> Option<(u64, Type)> {
        let mut declared = None;
        for entry in self.named(name, &[gimli::DW_TAG_variable]) {
            match entry.static_address() {
                Some(address) if linked.is_none_or(|linked| linked == address) => {
                    return Some((address, entry.declared_type()));
                }
                None if entry.is_declaration() => declared = Some(entry),
                _ => {}
            }
        }
        Some((linked?, declared?.declared_type()))
    }

    pub fn variable_type(self: &Arc<Self>, name: &str) -> Option<Type> {
        self.named(name, &[gimli::DW_TAG_variable]).next().map(|entry| entry.declared_type())
    }

    pub fn named_type(self: &Arc<Self>, name: &str) -> Option<Type> {
        let (tags, name): (&[DwTag], _) = match name.split_once(' ') {
            Some(("struct" | "class", tag)) => {
                (&[gimli::DW_TAG_structure_type, gimli::DW_TAG_class_type], tag)
            }
            Some(("union", tag)) => (&[gimli::DW_TAG_union_type], tag),
            Some(("enum", tag)) => (&[gimli::DW_TAG_enumeration_type], tag),
            _ => (&TYPE_TAGS, name),
        };
        self.named(name, tags).find(|entry| !entry.is_declaration()).map(|entry| entry.as_type())
    }

    pub fn enumerator(self: &Arc<Self>, name: &str) -> Option<(Type, u64)> {
        let ty = self.named(name, &[gimli::DW_TAG_enumerator]).next()?.as_type();
        let Type::Enum(enumeration) = &ty else { return None };
        let bits = enumeration.enumerators.iter().find(|(own, _)| own == name)?.1;
        Some((ty, bits))
    }
}
