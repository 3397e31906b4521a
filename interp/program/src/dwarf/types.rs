//! Turns type entries into [`Type`]s.

use super::{DebugInfo, Entry};
use crate::{
    Enumeration, Language, Layout, Parameter, Record, RecordKind, Signature, Type, low_bits,
};
use gimli::AttributeValue;
use std::sync::Arc;

/// How deep pointers, arrays and typedefs may nest. Deeper types are taken as `void`.
pub(super) const MAX_DEPTH: u32 = 48;

/// Gives a bound that is not a constant, as in a variable-length array.
pub(super) type Bounds<'a> = &'a mut dyn FnMut(&Entry, gimli::DwAt) -> Option<u64>;

impl DebugInfo {
    /// The signature of the function that is entered at `address`. `name` tells apart functions that
    /// the compiler merged.
    pub fn signature(self: &Arc<Self>, address: u64, name: &str) -> Option<Signature> {
        let mut signature = self.prototype(address, name)?;
        let types = signature.parameters.iter_mut().map(|parameter| &mut parameter.ty);
        types.chain([&mut signature.result]).for_each(|ty| *ty = as_passed(ty.clone()));
        Some(signature)
    }

    /// The same, as the source has it.
    pub fn prototype(self: &Arc<Self>, address: u64, name: &str) -> Option<Signature> {
        // A copy that was specialised, such as `f.constprop.0`, no longer takes what `f` declares.
        if name.contains('.') {
            return None;
        }
        let unit = self.unit_at(address)?;
        let here =
            self.function_at(address).filter(|function| function.entry_pc() == Some(address));
        let is_merged = |function: &Entry| {
            function.name().as_deref() == Some(name) && function.code_ranges().is_empty()
        };
        let function = match here {
            Some(function) if function.name().as_deref() == Some(name) => function,
            other => {
                self.named_in(unit, name, &[gimli::DW_TAG_subprogram]).find(is_merged).or(other)?
            }
        };
        // An assembler describes a function's extent and nothing else.
        let root = function.root()?;
        if root.attribute(gimli::DW_AT_language)
            == Some(AttributeValue::Language(gimli::DW_LANG_Mips_Assembler))
        {
            return None;
        }
        // So does `-g1`, which describes no type at all.
        if !root.children().iter().any(|child| child.tag() == gimli::DW_TAG_base_type)
            && function.attribute(gimli::DW_AT_prototyped).is_none()
        {
            return None;
        }
        let parameter = |(index, entry): (usize, Entry)| Parameter {
            name: entry.name().unwrap_or_else(|| format!("a{index}")),
            ty: entry.declared_type(),
        };
        let declaration =
            function.reference(gimli::DW_AT_abstract_origin).unwrap_or_else(|| function.clone());
        let parameters = declaration
            .children_tagged(gimli::DW_TAG_formal_parameter)
            .enumerate()
            .map(parameter)
            .collect();
        Some(Signature { parameters, result: function.declared_type(), declared: true })
    }
}

/// A caller passes a reference as a pointer.
fn as_passed(ty: Type) -> Type {
    if let Type::Reference { to, bits } = ty { Type::Pointer { to, bits } } else { ty }
}

impl Entry {
    /// The type of a variable or member, or the result of a function.
    pub(crate) fn declared_type(&self) -> Type {
        self.inner_type(0, &mut |_, _| None)
    }

    pub(super) fn as_type(&self) -> Type {
        self.convert(0, &mut |_, _| None)
    }

    pub(super) fn inner_type(&self, depth: u32, bounds: Bounds) -> Type {
        let inner = self.inherited_reference(gimli::DW_AT_type).filter(|_| depth < MAX_DEPTH);
        inner.map_or(Type::Void, |inner| inner.convert(depth + 1, bounds))
    }

    fn convert(&self, depth: u32, bounds: Bounds) -> Type {
        let xlen = self.info.xlen;
        match self.tag() {
            gimli::DW_TAG_base_type => self.base_type(),
            gimli::DW_TAG_pointer_type => Type::pointer(self.inner_type(depth, bounds), xlen),
            gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                Type::Reference { to: Arc::new(self.inner_type(depth, bounds)), bits: xlen }
            }
            gimli::DW_TAG_unspecified_type
                if self.language() == Language::Cpp
                    && self.name().is_some_and(|name| name.contains("nullptr")) =>
            {
                Type::pointer(Type::Void, xlen)
            }
            // In the Itanium ABI, a function and an adjustment of `this`; or an offset.
            gimli::DW_TAG_ptr_to_member_type => match self.inner_type(depth, bounds) {
                Type::Function => Type::array(Type::pointer(Type::Function, xlen), Some(2)),
                _ => Type::signed(xlen),
            },
            gimli::DW_TAG_array_type => {
                let element = self.inner_type(depth, bounds);
                self.dimensions(bounds).into_iter().rev().fold(element, Type::array)
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => {
                self.record(RecordKind::Struct)
            }
            gimli::DW_TAG_union_type => self.record(RecordKind::Union),
            gimli::DW_TAG_enumeration_type => {
                self.definition().as_ref().unwrap_or(self).enumeration(depth)
            }
            gimli::DW_TAG_subroutine_type => Type::Function,
            // `int8_t` and `uint8_t` are characters to C, and numbers to the people who use them.
            gimli::DW_TAG_typedef => match self.inner_type(depth, bounds) {
                Type::Char { signed } if self.name().is_some_and(|name| name.contains('8')) => {
                    Type::Int { bits: 8, signed }
                }
                other => other,
            },
            _ => self.inner_type(depth, bounds),
        }
    }

    fn base_type(&self) -> Type {
        let size = self.byte_size();
        let Some(AttributeValue::Encoding(encoding)) = self.attribute(gimli::DW_AT_encoding) else {
            return Type::Void;
        };
        let bits = size.min(64) as u32 * 8;
        match (encoding, size) {
            (gimli::DW_ATE_boolean, 1) => Type::Bool,
            (gimli::DW_ATE_signed_char, 1) => Type::Char { signed: true },
            (gimli::DW_ATE_unsigned_char, 1) => Type::Char { signed: false },
            (gimli::DW_ATE_float, 2 | 4 | 8 | 16) => Type::Float { bits },
            (gimli::DW_ATE_complex_float, 8 | 16 | 32) => {
                Type::array(Type::Float { bits: bits / 2 }, Some(2))
            }
            (_, 1 | 2 | 4 | 8 | 16) => Type::Int { bits, signed: encoding == gimli::DW_ATE_signed },
            // Rust's `()` and `!`.
            (_, 0) => {
                let empty = || Some(Layout::default());
                Type::Record(Arc::new(Record::new(
                    RecordKind::Struct,
                    self.name(),
                    self.language(),
                    empty,
                )))
            }
            _ => Type::array(Type::unsigned(8), Some(size)),
        }
    }

    /// The length of each dimension of an array, outermost first.
    pub(super) fn dimensions(&self, bounds: Bounds) -> Vec<Option<u64>> {
        let length = |dimension: Entry| {
            let mut bound = |name| dimension.number(name).or_else(|| bounds(&dimension, name));
            bound(gimli::DW_AT_count).or_else(|| {
                Some(low_bits(bound(gimli::DW_AT_upper_bound)?.wrapping_add(1), self.info.xlen))
            })
        };
        self.children_tagged(gimli::DW_TAG_subrange_type).take(16).map(length).collect()
    }

    fn enumeration(&self, depth: u32) -> Type {
        let underlying = self.inner_type(depth, &mut |_, _| None).integer();
        let bits = match self.byte_size() {
            size @ (1 | 2 | 4 | 8) => size as u32 * 8,
            16 => {
                return Type::Int {
                    bits: 128,
                    signed: underlying.is_some_and(|(_, signed)| signed),
                };
            }
            _ => underlying.map_or(32, |(bits, _)| bits.min(64)),
        };
        let is_unsigned = self.attribute(gimli::DW_AT_encoding)
            == Some(AttributeValue::Encoding(gimli::DW_ATE_unsigned));
        let signed = underlying.map_or(!is_unsigned, |(_, signed)| signed);
        let name = self.qualified_name();
        // A scoped enumerator means little without its type.
        let is_scoped = self.attribute(gimli::DW_AT_enum_class).is_some();
        let scope = self.name().filter(|_| is_scoped).map(|name| name + "::").unwrap_or_default();
        let enumerator = |entry: Entry| {
            Some((
                format!("{scope}{}", entry.name()?),
                low_bits(entry.number(gimli::DW_AT_const_value)?, bits),
            ))
        };
        let enumerators =
            self.children_tagged(gimli::DW_TAG_enumerator).filter_map(enumerator).collect();
        Type::Enum(Arc::new(Enumeration { name, bits, signed, enumerators }))
    }
}
