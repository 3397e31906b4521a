//! Finds functions, variables and types by name.

use super::index::{CODE_TAGS, TYPE_TAGS, VARIABLE_TAGS};
use super::{DebugInfo, Entry};
use crate::symbols::demangle;
use crate::{Language, QualifiedName, Spelling, Type};
use gimli::DwTag;
use std::sync::Arc;

/// How deep namespaces and classes may nest.
const MAX_SCOPES: usize = 32;

impl DebugInfo {
    /// The entries of a unit whose own name, without scopes or template arguments, is `word`.
    pub(super) fn named_in<'a>(
        self: &'a Arc<Self>,
        unit: usize,
        word: &'a str,
        tags: &'a [DwTag],
    ) -> impl Iterator<Item = Entry> + 'a {
        let wanted = QualifiedName::parse(word);
        let is_meant = move |entry: &Entry| {
            tags.contains(&entry.tag())
                && entry.name().is_some_and(|name| {
                    name == word || wanted.matches(&QualifiedName::parse(&name))
                })
        };
        let candidates = self.names(unit).candidates(word);
        candidates.filter_map(move |offset| self.entry(unit, offset)).filter(is_meant)
    }

    /// Indexes only as many units as the caller consumes.
    pub(super) fn named<'a>(
        self: &'a Arc<Self>,
        word: &'a str,
        tags: &'a [DwTag],
    ) -> impl Iterator<Item = Entry> + 'a {
        (0..self.units().all.len()).flat_map(move |unit| self.named_in(unit, word, tags))
    }

    /// What `name` means outside any function. Failing that, it is the only thing in any namespace
    /// with that name, since `using` may have brought it out.
    fn find(
        self: &Arc<Self>,
        name: &str,
        tags: &[DwTag],
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Option<Entry> {
        let wanted = QualifiedName::parse(name);
        let mut inner: Vec<(String, Entry)> = Vec::new();
        for entry in self.named(wanted.last(), tags).filter(is_wanted) {
            let Some(text) = entry.qualified_name() else { continue };
            let full = QualifiedName::parse(&text);
            if wanted.depth_from(&QualifiedName::default(), &full).is_some() {
                return Some(entry);
            }
            if wanted.matches(&full)
                && inner.len() < 2
                && inner.iter().all(|(other, _)| *other != text)
            {
                inner.push((text, entry));
            }
        }
        inner.pop().filter(|_| inner.is_empty()).map(|(_, entry)| entry)
    }

    /// Where each copy of each function that `name` can mean is entered, inlined ones included.
    pub fn entries_of(self: &Arc<Self>, name: &str) -> Vec<u64> {
        let wanted = QualifiedName::parse(name);
        let copies = self.named(wanted.last(), &CODE_TAGS);
        copies
            .filter_map(|copy| copy.entry_pc().filter(|_| copy.is_function_named(&wanted)))
            .collect()
    }

    pub fn marked_main(self: &Arc<Self>) -> Option<u64> {
        self.named("main", &CODE_TAGS)
            .filter(|it| it.has(gimli::DW_AT_main_subprogram))
            .find_map(|it| it.entry_pc())
    }

    /// The address and entry of a variable. `linked` is the address of the symbol with its name, which
    /// picks one among static variables and places one that is only declared.
    pub fn global(self: &Arc<Self>, name: &str, linked: Option<u64>) -> Option<(u64, Entry)> {
        let is_placed = |entry: &Entry| {
            entry
                .static_address()
                .is_some_and(|address| linked.is_none_or(|linked| linked == address))
        };
        match self
            .find(name, &VARIABLE_TAGS, is_placed)
            .or_else(|| self.static_locals(name).find(is_placed))
        {
            Some(entry) => Some((entry.static_address()?, entry)),
            None => Some((linked?, self.find(name, &VARIABLE_TAGS, Entry::is_declaration)?)),
        }
    }

    /// The variables that `FUNCTION::NAME` can mean.
    fn static_locals<'a>(self: &'a Arc<Self>, name: &'a str) -> impl Iterator<Item = Entry> + 'a {
        name.rsplit_once("::").into_iter().flat_map(move |(function, name)| {
            let wanted = QualifiedName::parse(function);
            let copies = self
                .named(wanted.last(), &CODE_TAGS[..1])
                .filter(move |it| it.is_function_named(&wanted));
            copies
                .flat_map(|it| it.declared_variables())
                .filter(move |it| it.name().as_deref() == Some(name))
        })
    }

    pub fn variable(self: &Arc<Self>, name: &str) -> Option<Entry> {
        self.find(name, &VARIABLE_TAGS, |_| true)
    }

    /// A variable that has a value and no address, as most `constexpr` ones do.
    pub fn constant(self: &Arc<Self>, name: &str) -> Option<Entry> {
        self.find(name, &VARIABLE_TAGS, Entry::is_constant)
    }

    pub fn named_type(self: &Arc<Self>, name: &str) -> Option<(Type, Spelling)> {
        let (tags, name) = tags_of(name);
        self.find(name, tags, |_| true).map(|entry| (entry.as_type(), entry.as_spelling()))
    }

    pub fn enumerator(self: &Arc<Self>, name: &str) -> Option<(Type, u64)> {
        self.find(name, &[gimli::DW_TAG_enumerator], |_| true)?.as_enumerator()
    }
}

/// The entries that a type's name can have, and the name without `struct` and the like.
fn tags_of(name: &str) -> (&'static [DwTag], &str) {
    match name.split_once(' ') {
        Some(("struct" | "class", tag)) => {
            (&[gimli::DW_TAG_structure_type, gimli::DW_TAG_class_type], tag)
        }
        Some(("union", tag)) => (&[gimli::DW_TAG_union_type], tag),
        Some(("enum", tag)) => (&[gimli::DW_TAG_enumeration_type], tag),
        _ => (&TYPE_TAGS, name),
    }
}

impl Entry {
    /// With the namespaces and classes that it is declared in.
    pub(super) fn qualified_name(&self) -> Option<String> {
        let mut name = self.name()?;
        if self.language() == Language::C {
            return Some(name);
        }
        let parent = |entry: &Entry| entry.lineage().last()?.parent();
        let scopes = std::iter::successors(parent(self), parent).take(MAX_SCOPES);
        for scope in scopes.take_while(|scope| scope.tag() != gimli::DW_TAG_subprogram) {
            let is_scoped = scope.attribute(gimli::DW_AT_enum_class).is_some();
            match (scope.tag(), scope.name()) {
                (gimli::DW_TAG_enumeration_type, _) if !is_scoped => {}
                (gimli::DW_TAG_namespace, None) => name.insert_str(0, "(anonymous namespace)::"),
                (_, Some(outer)) => name.insert_str(0, &format!("{outer}::")),
                (_, None) => {}
            }
        }
        Some(name)
    }

    fn demangled_name(&self) -> Option<String> {
        let mangled =
            self.linkage_name().filter(|name| name.starts_with("_Z") || name.starts_with("_R"))?;
        Some(demangle(&mangled).into_owned()).filter(|name| *name != mangled)
    }

    /// A function's name in a backtrace.
    pub fn function_name(&self) -> Option<String> {
        let demangled =
            self.demangled_name().map(|name| QualifiedName::parse(&name).text().to_owned());
        demangled.or_else(|| self.qualified_name())
    }

    /// The demangled name has the parameters, and the declared one a Rust function's type arguments.
    pub(super) fn function_names(&self) -> impl Iterator<Item = String> {
        self.qualified_name()
            .into_iter()
            .chain(std::iter::once_with(|| self.demangled_name()).flatten())
    }

    fn is_function_named(&self, wanted: &QualifiedName) -> bool {
        self.function_names().any(|name| wanted.matches(&QualifiedName::parse(&name)))
    }

    /// What `name` means in this function, among the entries of its unit, which hide those of others.
    fn visible(
        &self,
        name: &str,
        tags: &[DwTag],
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Option<Entry> {
        let (wanted, place) =
            (QualifiedName::parse(name), self.qualified_name().unwrap_or_default());
        let (place, function) = (QualifiedName::parse(&place), self.origin_id());
        let depth = |entry: &Entry| match entry
            .parent()
            .filter(|it| it.tag() == gimli::DW_TAG_subprogram)
        {
            Some(owner) => (owner.origin_id() == function).then_some(usize::MAX),
            None => wanted.depth_from(&place, &QualifiedName::parse(&entry.qualified_name()?)),
        };
        // With link-time optimisation, a function's code and its declarations are in different units.
        let declared_in = self.lineage().last()?.unit;
        let units =
            [self.unit].into_iter().chain(Some(declared_in).filter(|&unit| unit != self.unit));
        let found =
            units.flat_map(|unit| self.info.named_in(unit, wanted.last(), tags)).filter(is_wanted);
        let ranked =
            found.filter_map(|entry| Some(((depth(&entry)?, !entry.is_declaration()), entry)));
        ranked.min_by_key(|(rank, _)| std::cmp::Reverse(*rank)).map(|(_, entry)| entry)
    }

    /// The variable outside any function that `name` means in this function, if it has a value.
    pub fn visible_variable(&self, name: &str) -> Option<Entry> {
        let has_value = |entry: &Entry| entry.static_address().is_some() || entry.is_constant();
        let is_in_cpp = |entry: &Entry| entry.is_declaration() && entry.language() == Language::Cpp;
        let entry =
            self.visible(name, &VARIABLE_TAGS, |entry| has_value(entry) || is_in_cpp(entry))?;
        if has_value(&entry) {
            return Some(entry);
        }
        // Another unit defines it. With no definition it still hides what lies further out.
        let full = entry.qualified_name().filter(|full| full.contains("::"))?;
        Some(self.info.find(&format!("::{full}"), &VARIABLE_TAGS, has_value).unwrap_or(entry))
    }

    pub fn visible_type(&self, name: &str) -> Option<(Type, Spelling)> {
        let (tags, name) = tags_of(name);
        self.visible(name, tags, |_| true).map(|entry| (entry.as_type(), entry.as_spelling()))
    }

    pub fn visible_enumerator(&self, name: &str) -> Option<(Type, u64)> {
        self.visible(name, &[gimli::DW_TAG_enumerator], |_| true)?.as_enumerator()
    }

    fn as_enumerator(&self) -> Option<(Type, u64)> {
        let ty = self.parent()?.as_type();
        let bits = crate::low_bits(self.number(gimli::DW_AT_const_value)?, ty.bits());
        Some((ty, bits))
    }

    /// The entry that defines a type which this one may only declare.
    pub(super) fn definition(&self) -> Option<Entry> {
        if !self.is_declaration() {
            return Some(self.clone());
        }
        let (name, full) = (self.name()?, self.qualified_name());
        let tags =
            tags_of(if self.tag() == gimli::DW_TAG_union_type { "union " } else { "struct " }).0;
        let tags = if self.tag() == gimli::DW_TAG_enumeration_type { &[self.tag()] } else { tags };
        let is_same =
            |entry: &Entry| entry.name().as_ref() == Some(&name) && entry.qualified_name() == full;
        let word = QualifiedName::parse(&name).last();
        self.info.named_in(self.unit, word, tags).chain(self.info.named(word, tags)).find(is_same)
    }
}
