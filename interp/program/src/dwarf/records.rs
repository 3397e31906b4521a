//! Turns the entries of structs, classes, unions and Rust enums into [`Record`]s.

use super::{Entry, until_error};
use crate::{BitField, Layout, Member, MemberKind, Record, RecordKind, Type, Variants};
use gimli::{AttributeValue, Operation};
use std::sync::Arc;

enum Offset {
    Fixed(u64),
    /// It is kept this many bytes below the object's vtable.
    InVtable(u64),
}

impl Entry {
    pub(super) fn record(&self, kind: RecordKind) -> Type {
        let entry = self.clone();
        let layout = move || entry.definition().map(|definition| definition.layout());
        Type::Record(Arc::new(Record::new(kind, self.qualified_name(), self.language(), layout)))
    }

    fn layout(&self) -> Layout {
        let alignment = self.number(gimli::DW_AT_alignment).unwrap_or(0);
        let mut layout = Layout { size: self.byte_size(), alignment, ..Layout::default() };
        let argument = |entry: Entry| (entry.declared_type(), entry.declared_spelling());
        for child in self.children() {
            match child.tag() {
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance if !child.is_declaration() => {
                    layout.members.push(child.member());
                }
                gimli::DW_TAG_variant_part => layout.variants = Some(child.variants()),
                gimli::DW_TAG_template_type_parameter => layout.arguments.push(argument(child)),
                gimli::DW_TAG_GNU_template_parameter_pack => layout.arguments.extend(
                    child.children_tagged(gimli::DW_TAG_template_type_parameter).map(argument),
                ),
                gimli::DW_TAG_subprogram => layout.has_own_copying |= child.copies_or_ends(self),
                _ => {}
            }
        }
        // Clang says so outright.
        if let Some(AttributeValue::CallingConvention(how)) =
            self.attribute(gimli::DW_AT_calling_convention)
        {
            layout.has_own_copying = how == gimli::DW_CC_pass_by_reference;
        }
        layout
    }

    /// Whether this is a destructor or a copy or move constructor that the programmer has written.
    fn copies_or_ends(&self, class: &Entry) -> bool {
        let is_defaulted =
            self.number(gimli::DW_AT_defaulted) == Some(gimli::DW_DEFAULTED_in_class.0.into());
        let is_absent =
            [gimli::DW_AT_artificial, gimli::DW_AT_deleted].map(|it| self.attribute(it));
        if is_defaulted || is_absent.iter().any(Option::is_some) {
            return false;
        }
        let (name, class_name) =
            (self.name().unwrap_or_default(), class.name().unwrap_or_default());
        let takes_own_class = |parameter: &Entry| {
            matches!(parameter.declared_type(), Type::Reference { to, .. }
                if to.record().is_some_and(|record| record.name == class.qualified_name()))
        };
        let copies = || {
            let parameters = Vec::from_iter(self.children_tagged(gimli::DW_TAG_formal_parameter));
            matches!(&parameters[..], [_this, other] if takes_own_class(other))
        };
        name.starts_with('~') || class_name.split('<').next() == Some(&name) && copies()
    }

    fn variants(&self) -> Variants {
        let tag = self.reference(gimli::DW_AT_discr).map(|tag| tag.member());
        let width = tag.as_ref().map_or(128, |tag| tag.ty.bits().clamp(1, 128));
        let case = |variant: Entry| {
            let bits = match variant.attribute(gimli::DW_AT_discr_value) {
                Some(AttributeValue::Block(block)) => {
                    Some(u128::from_le_bytes(block.bytes().try_into().ok()?))
                }
                Some(AttributeValue::Sdata(value)) => Some(value as u128),
                Some(other) => Some(other.udata_value()?.into()),
                None => None,
            };
            let member = variant.children_tagged(gimli::DW_TAG_member).next()?.member();
            Some((bits.map(|bits| bits & u128::MAX >> (128 - width)), member))
        };
        // With one case missing, its tag would be taken for the variant that has none.
        let cases: Option<_> = self.children_tagged(gimli::DW_TAG_variant).map(case).collect();
        Variants { tag, cases: cases.unwrap_or_default() }
    }

    fn member(&self) -> Member {
        let (name, ty) = (self.name(), self.declared_type());
        let is_vtable = name.as_ref().is_some_and(|name| name.starts_with("_vptr"))
            && self.attribute(gimli::DW_AT_artificial).is_some();
        let (kind, offset) = match self.member_offset() {
            Some(Offset::Fixed(offset)) if self.tag() == gimli::DW_TAG_inheritance => {
                (MemberKind::Base, offset)
            }
            Some(Offset::Fixed(offset)) if is_vtable => (MemberKind::VtablePointer, offset),
            Some(Offset::Fixed(offset)) => (MemberKind::Field, offset),
            Some(Offset::InVtable(slot)) => (MemberKind::VirtualBase { slot }, 0),
            None => (MemberKind::Unplaced, 0),
        };
        let spelling = Some(self.declared_spelling());
        let member = Member { name, ty, spelling, kind, offset, bit_field: None };
        let Some(width) = self.number(gimli::DW_AT_bit_size) else { return member };
        match self.first_bit(&member, width) {
            Some(first) => {
                let bit_field = Some(BitField { shift: (first % 8) as u32, width: width as u32 });
                Member { offset: first / 8, bit_field, ..member }
            }
            None => Member { kind: MemberKind::Unplaced, ..member },
        }
    }

    /// Where a bit-field starts, counted from the start of its record.
    fn first_bit(&self, member: &Member, width: u64) -> Option<u64> {
        (1..=u64::from(member.ty.integer()?.0.min(120))).contains(&width).then_some(())?;
        // Before DWARF 5, the count is from the most significant bit of a storage unit.
        let from_top = |above: u64| {
            let unit = self.number(gimli::DW_AT_byte_size).unwrap_or(member.ty.size());
            member.offset.wrapping_add(unit).wrapping_mul(8).wrapping_sub(above).wrapping_sub(width)
        };
        self.number(gimli::DW_AT_data_bit_offset)
            .or_else(|| self.number(gimli::DW_AT_bit_offset).map(from_top))
    }

    /// An expression gets the object's address, and gives the member's. Compilers write two: a sum
    /// in DWARF 2, and the Itanium ABI's look-up of a virtual base.
    fn member_offset(&self) -> Option<Offset> {
        use Operation::{Deref, Minus, Pick, Plus, PlusConstant, UnsignedConstant};
        let Some(location) = self.attribute(gimli::DW_AT_data_member_location) else {
            let bits = self.number(gimli::DW_AT_data_bit_offset);
            return Some(Offset::Fixed(bits.unwrap_or(0) / 8));
        };
        let Some(expression) = location.exprloc_value() else {
            return self.number(gimli::DW_AT_data_member_location).map(Offset::Fixed);
        };
        let mut operations = expression.operations(self.parsed_unit().encoding());
        match until_error(|| operations.next()).collect::<Vec<_>>()[..] {
            [PlusConstant { value }] | [UnsignedConstant { value }, Plus] => {
                Some(Offset::Fixed(value))
            }
            [
                Pick { index: 0 },
                Deref { .. },
                UnsignedConstant { value },
                Minus,
                Deref { .. },
                Plus,
            ] => Some(Offset::InVtable(value)),
            _ => None,
        }
    }
}
