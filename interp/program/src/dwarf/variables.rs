//! Parameters and local variables, and where they are at one moment.

use super::expression::bits_of;
use super::{Context, Entry, Reader};
use crate::bytes::little_endian;
use crate::{Target, Type};
use gimli::{AttributeValue, Piece};

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub is_parameter: bool,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Memory(u64),
    /// A register of the running frame, by DWARF number.
    Register(u16),
    /// A value with no single home. The bytes that were optimised out are missing.
    Bytes(Vec<Option<u8>>),
    OptimisedOut,
}

/// The largest variable that is put together from pieces.
const MAX_PIECED_BYTES: u64 = 1 << 16;

impl Entry {
    /// The parameters and variables declared directly in this scope, in their order in the source.
    pub fn declared_variables(&self) -> Vec<Entry> {
        let is_variable = |entry: &Entry| {
            matches!(entry.tag(), gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable)
                && !entry.is_declaration()
        };
        let origin =
            |entry: &Entry| entry.reference(gimli::DW_AT_abstract_origin).map(|origin| origin.id());
        let mut variables: Vec<Entry> = self.children().into_iter().filter(is_variable).collect();
        // An optimised copy leaves out static variables and those that vanished, and reorders the rest.
        let present: rustc_hash::FxHashSet<_> = variables.iter().filter_map(origin).collect();
        let declared = self
            .reference(gimli::DW_AT_abstract_origin)
            .map_or_else(Vec::new, |scope| scope.children());
        variables.extend(
            declared
                .into_iter()
                .filter(|entry| is_variable(entry) && !present.contains(&entry.id())),
        );
        variables.sort_by_cached_key(|entry| origin(entry).unwrap_or(entry.id()));
        variables
    }

    /// The same for a variable and for each optimised copy of it.
    pub fn origin_id(&self) -> (usize, usize) {
        self.reference(gimli::DW_AT_abstract_origin).map_or(self.id(), |origin| origin.id())
    }

    /// A variable outside any function in this entry's unit, which hides those of other units.
    pub fn unit_variable(&self, name: &str) -> Option<Entry> {
        let has_value = |entry: &Entry| {
            entry.static_address().is_some() || entry.attribute(gimli::DW_AT_const_value).is_some()
        };
        self.info.named_in(self.unit, name, &[gimli::DW_TAG_variable]).find(has_value)
    }
}

impl Context<'_> {
    pub fn variable(&self, entry: &Entry, target: &mut dyn Target) -> Option<Variable> {
        let ty = self.sized_type(entry, target);
        let location = self.location(entry, ty.size(), target).unwrap_or(Location::OptimisedOut);
        Some(Variable {
            name: entry.name()?,
            ty,
            is_parameter: entry.tag() == gimli::DW_TAG_formal_parameter,
            location,
        })
    }

    /// The declared type, with the present bounds if it is a variable-length array.
    fn sized_type(&self, entry: &Entry, target: &mut dyn Target) -> Type {
        let Some(array) = entry
            .inherited_reference(gimli::DW_AT_type)
            .filter(|ty| ty.tag() == gimli::DW_TAG_array_type)
        else {
            return entry.declared_type();
        };
        array.array(array.declared_type(), &mut |dimension, name| match dimension.reference(name) {
            Some(holder) => {
                let pieces = self.evaluate(&holder, gimli::DW_AT_location, target)?;
                let bytes =
                    self.piece_bytes(pieces.first()?, entry.info.xlen as usize / 8, target)?;
                Some(little_endian(&bytes))
            }
            None => self.number(dimension, name, target),
        })
    }

    fn location(&self, entry: &Entry, size: u64, target: &mut dyn Target) -> Option<Location> {
        let holder = entry.lineage().find(|entry| {
            entry
                .attribute(gimli::DW_AT_location)
                .or(entry.attribute(gimli::DW_AT_const_value))
                .is_some()
        })?;
        let mut bytes = Vec::new();
        if let Some(constant) = holder.attribute(gimli::DW_AT_const_value) {
            bytes.extend(constant_bytes(&holder, constant)?.into_iter().map(Some));
        } else {
            let pieces = self.evaluate(&holder, gimli::DW_AT_location, target)?;
            match pieces[..] {
                [
                    Piece {
                        size_in_bits: None,
                        location: gimli::Location::Address { address },
                        ..
                    },
                ] => return Some(Location::Memory(address)),
                [
                    Piece {
                        size_in_bits: None,
                        location: gimli::Location::Register { register },
                        ..
                    },
                ] if self.activation().is_running => {
                    return Some(Location::Register(register.0));
                }
                _ => {}
            }
            // Pieces that are not whole bytes are not followed.
            for piece in pieces
                .iter()
                .take_while(|piece| piece.size_in_bits.is_none_or(|bits| bits % 8 == 0))
            {
                let length = piece
                    .size_in_bits
                    .map_or(size, |bits| bits / 8)
                    .min(MAX_PIECED_BYTES - bytes.len() as u64)
                    as usize;
                let known = self.piece_bytes(piece, length, target).unwrap_or_default();
                bytes.extend((0..length).map(|index| known.get(index).copied()));
            }
        }
        bytes.resize(size.min(MAX_PIECED_BYTES) as usize, None);
        bytes.iter().any(Option::is_some).then_some(Location::Bytes(bytes))
    }

    fn piece_bytes(
        &self,
        piece: &Piece<Reader>,
        length: usize,
        target: &mut dyn Target,
    ) -> Option<Vec<u8>> {
        let mut bytes = match &piece.location {
            gimli::Location::Register { register } => {
                self.activation().register(register.0)?.to_le_bytes().to_vec()
            }
            gimli::Location::Value { value } => bits_of(*value).to_le_bytes().to_vec(),
            gimli::Location::Bytes { value } => value.bytes().to_vec(),
            gimli::Location::Address { address } => {
                let mut bytes = vec![0; length];
                target.read(*address, &mut bytes).then_some(bytes)?
            }
            gimli::Location::Empty | gimli::Location::ImplicitPointer { .. } => return None,
        };
        bytes.truncate(length);
        piece.bit_offset.is_none_or(|offset| offset == 0).then_some(bytes)
    }
}

fn constant_bytes(entry: &Entry, constant: AttributeValue<Reader>) -> Option<Vec<u8>> {
    match constant {
        AttributeValue::Block(block) => Some(block.bytes().to_vec()),
        AttributeValue::Sdata(value) => Some(i128::from(value).to_le_bytes().to_vec()),
        other => match other.udata_value() {
            Some(value) => Some(u128::from(value).to_le_bytes().to_vec()),
            None => Some(
                [entry.info.dwarf().attr_string(entry.parsed_unit(), other).ok()?.bytes(), &[0]]
                    .concat(),
            ),
        },
    }
}
