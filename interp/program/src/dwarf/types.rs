//! Turns type entries into [`Type`]s.

use super::{DebugInfo, Entry};
use crate::{
    BitField, Enumeration, Member, Parameter, Record, RecordKind, Signature, Type, low_bits,
};
use gimli::AttributeValue;
use std::sync::Arc;

/// How deep pointers, arrays and typedefs may nest. Deeper types are taken as `void`.
const MAX_DEPTH: u32 = 48;

impl DebugInfo {
    /// The signature of the function that is entered at `address`. `name` tells apart functions that
    /// the compiler merged.
    pub fn signature(self: &Arc<Self>, address: u64, name: &str) -> Option<Signature> {
        // A copy that was specialised, such as `f.constprop.0`, no longer takes what `f` declares.
        if name.contains('.') {
            return None;
        }
        let unit = self.unit_at(address)?;
        let here =
            self.function_at(address).filter(|function| function.entry_pc() == Some(address));
        let is_merged =
            |function: &Entry| !function.is_declaration() && function.code_ranges().is_empty();
        let function = match here {
            Some(function) if function.name().as_deref() == Some(name) => function,
            other => {
                self.named_in(unit, name, &[gimli::DW_TAG_subprogram]).find(is_merged).or(other)?
            }
        };
        // An assembler describes a function's extent and nothing else.
        let root = self.entry(unit, function.parsed_unit().header.root_offset())?;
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

impl Entry {
    /// The type of a variable or member, or the result of a function.
    pub(crate) fn declared_type(&self) -> Type {
        self.inner_type(0)
    }

    pub(super) fn as_type(&self) -> Type {
        self.convert(0)
    }

    fn inner_type(&self, depth: u32) -> Type {
        let inner = self.inherited_reference(gimli::DW_AT_type).filter(|_| depth < MAX_DEPTH);
        inner.map_or(Type::Void, |inner| inner.convert(depth + 1))
    }

    fn byte_size(&self) -> u64 {
        self.number(gimli::DW_AT_byte_size).unwrap_or(0)
    }

    fn convert(&self, depth: u32) -> Type {
        match self.tag() {
            gimli::DW_TAG_base_type => self.base_type(),
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => {
                Type::pointer(self.inner_type(depth), self.info.xlen)
            }
            gimli::DW_TAG_array_type => self.array(self.inner_type(depth), &mut |_, _| None),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => {
                self.record(RecordKind::Struct)
            }
            gimli::DW_TAG_union_type => self.record(RecordKind::Union),
            gimli::DW_TAG_enumeration_type => self.enumeration(depth),
            gimli::DW_TAG_subroutine_type => Type::Function,
            // `int8_t` and `uint8_t` are characters to C, and numbers to the people who use them.
            gimli::DW_TAG_typedef => match self.inner_type(depth) {
                Type::Char { signed } if self.name().is_some_and(|name| name.contains('8')) => {
                    Type::Int { bits: 8, signed }
                }
                other => other,
            },
            _ => self.inner_type(depth),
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
            _ => Type::array(Type::unsigned(8), Some(size)),
        }
    }

    /// `dynamic` gives a bound that is not a constant, as in a variable-length array.
    pub(super) fn array(
        &self,
        element: Type,
        dynamic: &mut dyn FnMut(&Entry, gimli::DwAt) -> Option<u64>,
    ) -> Type {
        let dimensions: Vec<Entry> =
            self.children_tagged(gimli::DW_TAG_subrange_type).take(8).collect();
        dimensions.iter().rev().fold(element, |element, dimension| {
            let mut bound = |name| dimension.number(name).or_else(|| dynamic(dimension, name));
            Type::array(
                element,
                bound(gimli::DW_AT_count)
                    .or_else(|| Some(bound(gimli::DW_AT_upper_bound)?.wrapping_add(1))),
            )
        })
    }

    fn record(&self, kind: RecordKind) -> Type {
        // A unit that only declares a struct leaves its definition to another.
        let name = self.name();
        let elsewhere = name.as_ref().filter(|_| self.is_declaration());
        let definition = elsewhere
            .and_then(|name| {
                self.info.named(name, &[self.tag()]).find(|entry| !entry.is_declaration())
            })
            .unwrap_or_else(|| self.clone());
        let size = definition.byte_size();
        Type::Record(Arc::new(Record::new(kind, name, size, move || {
            definition.children().iter().filter_map(Entry::member).collect()
        })))
    }

    fn member(&self) -> Option<Member> {
        if !matches!(self.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
            || self.is_declaration()
        {
            return None;
        }
        let (name, ty) = (self.name(), self.declared_type());
        let offset = self.number(gimli::DW_AT_data_member_location).unwrap_or(0);
        let Some(width) = self.number(gimli::DW_AT_bit_size) else {
            return Some(Member { name, ty, offset, bit_field: None });
        };
        // DWARF 4 counts from the most significant bit of a storage unit; DWARF 5 from the record's start.
        let from_top = |above: u64| {
            offset
                .wrapping_add(self.number(gimli::DW_AT_byte_size).unwrap_or(ty.size()))
                .wrapping_mul(8)
                .wrapping_sub(above)
                .wrapping_sub(width)
        };
        let first = self
            .number(gimli::DW_AT_data_bit_offset)
            .or_else(|| self.number(gimli::DW_AT_bit_offset).map(from_top))?;
        let bit_field = BitField { shift: (first % 8) as u32, width: width as u32 };
        (1..=u64::from(ty.integer()?.0.min(64))).contains(&width).then_some(Member {
            name,
            ty,
            offset: first / 8,
            bit_field: Some(bit_field),
        })
    }

    fn enumeration(&self, depth: u32) -> Type {
        let bits =
            if matches!(self.byte_size(), 1 | 2 | 8) { self.byte_size() as u32 * 8 } else { 32 };
        let signed = self.inner_type(depth).integer().is_none_or(|(_, signed)| signed);
        let enumerator = |entry: Entry| {
            Some((entry.name()?, low_bits(entry.number(gimli::DW_AT_const_value)?, bits)))
        };
        let enumerators =
            self.children_tagged(gimli::DW_TAG_enumerator).filter_map(enumerator).collect();
        Type::Enum(Arc::new(Enumeration { name: self.name(), bits, signed, enumerators }))
    }
}
