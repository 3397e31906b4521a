//! The two tables that one pass over a unit's entries makes: of its names, and of its scopes.
//!
//! A search by name passes over every unit of a program, so a name takes eight bytes and no text.

use super::units::{Dwarf, Parsed};
use super::{DebugInfo, RangeMap, Reader};
use crate::QualifiedName;
use gimli::{Abbreviation, AttributeValue, DwTag, EntriesRaw, UnitOffset};
use std::hash::BuildHasher;
use std::sync::Arc;

pub(super) const TYPE_TAGS: [DwTag; 6] = [
    gimli::DW_TAG_typedef,
    gimli::DW_TAG_base_type,
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_union_type,
    gimli::DW_TAG_enumeration_type,
];
pub(super) const CODE_TAGS: [DwTag; 2] =
    [gimli::DW_TAG_subprogram, gimli::DW_TAG_inlined_subroutine];
/// Before DWARF 5, a static member is a member that is only declared.
pub(super) const VARIABLE_TAGS: [DwTag; 2] = [gimli::DW_TAG_variable, gimli::DW_TAG_member];

/// The hash of each name without its template arguments, and the offset of its entry. Sorted.
pub(super) struct NameIndex(Box<[(u32, u32)]>);

pub(super) struct Outline {
    pub functions: RangeMap<UnitOffset>,
    /// The namespaces, types and functions that have children, in order.
    scopes: Vec<Scope>,
}

struct Scope {
    start: usize,
    end: usize,
    parent: Option<usize>,
}

impl NameIndex {
    /// The entries that may have a name whose last word is `word`.
    pub fn candidates(&self, word: &str) -> impl Iterator<Item = UnitOffset> + use<'_> {
        let key = key(word.as_bytes());
        let from = self.0[self.0.partition_point(|&(own, _)| own < key)..].iter();
        from.take_while(move |(own, _)| *own == key).map(|&(_, offset)| UnitOffset(offset as usize))
    }
}

/// All operators share a key, since their signs can look like template arguments.
fn key(name: &[u8]) -> u32 {
    let end = name.iter().position(|byte| matches!(byte, b'<' | b'\0')).unwrap_or(name.len());
    let word = if name.starts_with(b"operator") { b"operator" } else { &name[..end] };
    rustc_hash::FxBuildHasher.hash_one(word) as u32
}

impl Outline {
    /// The namespace, type or function that an entry is declared in.
    pub fn parent(&self, UnitOffset(offset): UnitOffset) -> Option<UnitOffset> {
        let nearest = self.scopes.partition_point(|scope| scope.start < offset).checked_sub(1);
        std::iter::successors(nearest, |&index| self.scopes[index].parent)
            .map(|index| &self.scopes[index])
            .find(|scope| offset < scope.end)
            .map(|scope| UnitOffset(scope.start))
    }
}

/// How an entry comes by its name.
enum Naming {
    Own(u32),
    /// From the declaration or abstract instance that it completes.
    Borrowed(usize),
    /// The same, from another unit.
    Foreign,
}

fn has(abbreviation: &Abbreviation, name: gimli::DwAt) -> bool {
    abbreviation.attributes().iter().any(|attribute| attribute.name() == name)
}

/// Reads all of an entry's attributes, and decodes only the one that names it.
fn naming(
    raw: &mut EntriesRaw<Reader>,
    abbreviation: &Abbreviation,
    file: &Dwarf,
    unit: &Parsed,
) -> gimli::Result<Option<Naming>> {
    let attributes = abbreviation.attributes();
    let position = |name| attributes.iter().position(|attribute| attribute.name() == name);
    let naming = position(gimli::DW_AT_name)
        .or_else(|| position(gimli::DW_AT_abstract_origin))
        .or_else(|| position(gimli::DW_AT_specification));
    let Some(at) = naming else { return raw.skip_attributes(attributes).map(|()| None) };
    raw.skip_attributes(&attributes[..at])?;
    let value = raw.read_attribute(attributes[at])?.raw_value();
    raw.skip_attributes(&attributes[at + 1..])?;
    Ok(match value {
        AttributeValue::UnitRef(offset) => Some(Naming::Borrowed(offset.0)),
        AttributeValue::DebugInfoRef(_) | AttributeValue::DebugInfoRefSup(_) => {
            Some(Naming::Foreign)
        }
        // A template's name can be thousands of bytes long, and only its start matters.
        AttributeValue::DebugStrRef(offset) => gimli::Section::reader(&file.debug_str)
            .bytes()
            .get(offset.0..)
            .map(|name| Naming::Own(key(name))),
        name => file.attr_string(unit, name).ok().map(|name| Naming::Own(key(name.bytes()))),
    })
}

/// The entries that have names, in order, each with whether a search should find it. Declarations of
/// functions and types only lend their names.
fn named_entries(
    file: &Dwarf,
    unit: &Parsed,
    found: &mut Vec<(usize, Naming, bool)>,
) -> gimli::Result<()> {
    let (mut raw, mut parents) = (unit.entries_raw(None)?, Vec::new());
    while !raw.is_empty() {
        let offset = raw.next_offset().0;
        let Some(abbreviation) = raw.read_abbreviation()? else {
            parents.pop();
            continue;
        };
        let tag = abbreviation.tag();
        let is_declaration = || has(abbreviation, gimli::DW_AT_declaration);
        let is_local =
            |parent: &DwTag| CODE_TAGS.contains(parent) || *parent == gimli::DW_TAG_lexical_block;
        let is_sought = match tag {
            gimli::DW_TAG_enumerator => Some(true),
            gimli::DW_TAG_variable => (!parents.last().is_some_and(is_local)).then_some(true),
            gimli::DW_TAG_member => is_declaration().then_some(true),
            // A prototype says what a call of an outside function passes.
            gimli::DW_TAG_subprogram if has(abbreviation, gimli::DW_AT_prototyped) => Some(true),
            _ => (TYPE_TAGS.contains(&tag) || CODE_TAGS.contains(&tag)).then(|| !is_declaration()),
        };
        match is_sought {
            Some(is_sought) => {
                found.extend(
                    naming(&mut raw, abbreviation, file, unit)?.map(|it| (offset, it, is_sought)),
                );
            }
            None => raw.skip_attributes(abbreviation.attributes())?,
        }
        if abbreviation.has_children() {
            parents.push(tag);
        }
    }
    Ok(())
}

impl DebugInfo {
    pub(super) fn names(self: &Arc<Self>, index: usize) -> &NameIndex {
        let unit = &self.units().all[index];
        unit.names.get_or_init(|| {
            let mut named = Vec::new();
            // What comes before any damage is kept.
            unit.glance(|parsed| named_entries(&unit.file, parsed, &mut named));
            let key_of = |mut position: usize| {
                for _ in 0..super::entry::MAX_ORIGINS {
                    match named[position] {
                        (_, Naming::Own(key), _) => return Some(key),
                        (_, Naming::Borrowed(origin), _) => {
                            position = named.binary_search_by_key(&origin, |it| it.0).ok()?;
                        }
                        (offset, Naming::Foreign, _) => {
                            let name = self.entry(index, UnitOffset(offset))?.name()?;
                            return Some(key(QualifiedName::parse(&name).last().as_bytes()));
                        }
                    }
                }
                None
            };
            let sought = (0..named.len()).filter(|&position| named[position].2);
            let mut keys: Box<[_]> = sought
                .filter_map(|position| {
                    Some((key_of(position)?, named[position].0.try_into().ok()?))
                })
                .collect();
            keys.sort_unstable();
            NameIndex(keys)
        })
    }

    pub(super) fn outline(self: &Arc<Self>, index: usize) -> &Outline {
        let unit = &self.units().all[index];
        unit.outline.get_or_init(|| {
            let (mut scopes, mut functions) = (Vec::new(), Vec::new());
            _ = unit.parsed().map(|parsed| find_scopes(parsed, &mut scopes, &mut functions));
            let code = functions.into_iter().flat_map(|offset| {
                let ranges = self.entry(index, offset).map(|function| function.code_ranges());
                ranges.into_iter().flatten().map(move |range| (range, offset))
            });
            Outline { functions: RangeMap::new(code.collect()), scopes }
        })
    }
}

fn find_scopes(
    unit: &Parsed,
    scopes: &mut Vec<Scope>,
    functions: &mut Vec<UnitOffset>,
) -> gimli::Result<()> {
    let mut raw = unit.entries_raw(None)?;
    // For each entry that is open, the innermost scope and whether the entry is that scope.
    let mut open: Vec<(Option<usize>, bool)> = Vec::new();
    while !raw.is_empty() {
        let offset = raw.next_offset();
        let Some(abbreviation) = raw.read_abbreviation()? else {
            if let Some((Some(closed), true)) = open.pop() {
                scopes[closed].end = offset.0;
            }
            continue;
        };
        raw.skip_attributes(abbreviation.attributes())?;
        let tag = abbreviation.tag();
        let is_function = tag == gimli::DW_TAG_subprogram;
        if is_function
            && (has(abbreviation, gimli::DW_AT_low_pc) || has(abbreviation, gimli::DW_AT_ranges))
        {
            functions.push(offset);
        }
        let parent = open.last().and_then(|(scope, _)| *scope);
        if !abbreviation.has_children() {
            continue;
        }
        if is_function || tag == gimli::DW_TAG_namespace || TYPE_TAGS.contains(&tag) {
            open.push((Some(scopes.len()), true));
            scopes.push(Scope { start: offset.0, end: usize::MAX, parent });
        } else {
            open.push((parent, false));
        }
    }
    Ok(())
}
