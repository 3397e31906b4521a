//! Turns type entries into [`Spelling`]s.

use super::Entry;
use super::types::MAX_DEPTH;
use crate::{Language, Spelling};
use std::sync::Arc;

/// What a function type's parameter adds to the depth. Damaged ones could branch without end.
const PARAMETER_DEPTH: u32 = 16;

impl Entry {
    /// The spelling of [`Entry::declared_type`].
    pub(crate) fn declared_spelling(&self) -> Spelling {
        self.inner_spelling(0)
    }

    /// The spelling of a type, or of a function's type.
    pub(crate) fn as_spelling(&self) -> Spelling {
        self.spell(0)
    }

    fn inner_spelling(&self, depth: u32) -> Spelling {
        match self.inherited_reference(gimli::DW_AT_type) {
            Some(inner) if depth < MAX_DEPTH => inner.spell(depth + 1),
            Some(_) => Spelling::Name("...".into()),
            None => Spelling::Name("void".into()),
        }
    }

    fn spell(&self, depth: u32) -> Spelling {
        let inner = || Arc::new(self.inner_spelling(depth));
        let tagged = |keyword: &str| {
            Spelling::Name(match (self.qualified_name(), self.language()) {
                (Some(name), Language::Cpp | Language::Rust) => name.into(),
                (name, _) => format!("{keyword} {}", name.as_deref().unwrap_or("{...}")).into(),
            })
        };
        match self.tag() {
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => tagged("struct"),
            gimli::DW_TAG_union_type => tagged("union"),
            gimli::DW_TAG_enumeration_type => tagged("enum"),
            gimli::DW_TAG_typedef => {
                Spelling::Alias(self.qualified_name().unwrap_or_default().into(), inner())
            }
            gimli::DW_TAG_const_type => Spelling::Qualified("const", inner()),
            gimli::DW_TAG_volatile_type => Spelling::Qualified("volatile", inner()),
            gimli::DW_TAG_restrict_type => Spelling::Qualified("restrict", inner()),
            gimli::DW_TAG_atomic_type => Spelling::Qualified("_Atomic", inner()),
            gimli::DW_TAG_reference_type => Spelling::Pointer("&", inner()),
            gimli::DW_TAG_rvalue_reference_type => Spelling::Pointer("&&", inner()),
            gimli::DW_TAG_ptr_to_member_type => Spelling::Pointer("::*", inner()),
            gimli::DW_TAG_pointer_type => match (self.name(), Spelling::Pointer("*", inner())) {
                (Some(name), pointer) => Spelling::Alias(name.into(), Arc::new(pointer)),
                (None, pointer) => pointer,
            },
            gimli::DW_TAG_array_type => {
                let counts = self.dimensions(&mut |_, _| None).into_iter().rev();
                counts.fold(self.inner_spelling(depth), |element, count| {
                    let in_rust = format!("[{element}; {}]", count.unwrap_or(0));
                    let array = Spelling::Array(count, Arc::new(element));
                    match self.language() {
                        Language::Rust => Spelling::Alias(in_rust.into(), Arc::new(array)),
                        _ => array,
                    }
                })
            }
            gimli::DW_TAG_subroutine_type | gimli::DW_TAG_subprogram => {
                let parameter = |child: Entry| match child.tag() {
                    gimli::DW_TAG_formal_parameter => {
                        Some(child.inner_spelling(depth + PARAMETER_DEPTH))
                    }
                    gimli::DW_TAG_unspecified_parameters => Some(Spelling::Name("...".into())),
                    _ => None,
                };
                Spelling::Function(
                    inner(),
                    self.children().into_iter().filter_map(parameter).take(32).collect(),
                )
            }
            _ => Spelling::Name(as_people_write(self.name().as_deref().unwrap_or("?")).into()),
        }
    }
}

/// GCC's names for C's integers are longer than anyone writes them.
fn as_people_write(name: &str) -> &str {
    match name {
        "short int" => "short",
        "long int" => "long",
        "long long int" => "long long",
        "short unsigned int" => "unsigned short",
        "long unsigned int" => "unsigned long",
        "long long unsigned int" => "unsigned long long",
        other => other,
    }
}
