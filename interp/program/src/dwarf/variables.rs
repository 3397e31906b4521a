//! Parameters and local variables, and where they are at one moment.

use super::expression::bits_of;
use super::{Context, Entry, Reader};
use crate::bytes::little_endian;
use crate::{Spelling, Target, Type};
use gimli::{AttributeValue, Piece};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub spelling: Option<Spelling>,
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
    /// A pointer that was optimised out, to so many bytes into a value that is known.
    Synthetic(Box<Location>, u64),
    /// The same as `Bytes`, but at some offsets are such pointers.
    Pieces(Vec<Option<u8>>, Vec<(u64, Location)>),
    OptimisedOut,
}

/// The largest variable that is put together from pieces.
const MAX_PIECED_BYTES: u64 = 1 << 16;

impl Entry {
    /// The parameters and variables declared directly in this scope, in their order in the source.
    pub fn declared_variables(&self) -> Vec<Entry> {
        let origin =
            |entry: &Entry| entry.reference(gimli::DW_AT_abstract_origin).map(|origin| origin.id());
        let mut variables: Vec<Entry> = self.own_variables();
        // An optimised copy leaves out static variables and those that vanished, and reorders the rest.
        let present: rustc_hash::FxHashSet<_> = variables.iter().filter_map(origin).collect();
        let declared = self
            .reference(gimli::DW_AT_abstract_origin)
            .map_or_else(Vec::new, |scope| scope.own_variables());
        variables.extend(declared.into_iter().filter(|entry| !present.contains(&entry.id())));
        variables.sort_by_cached_key(|entry| origin(entry).unwrap_or(entry.id()));
        variables
    }

    /// The same for a variable and for each optimised copy of it.
    pub fn origin_id(&self) -> (usize, usize) {
        self.reference(gimli::DW_AT_abstract_origin).map_or(self.id(), |origin| origin.id())
    }

    fn own_variables(&self) -> Vec<Entry> {
        let unpacked = self.children().into_iter().flat_map(|child| match child.tag() {
            gimli::DW_TAG_GNU_formal_parameter_pack => child.children(),
            _ => vec![child],
        });
        let is_variable = |entry: &Entry| {
            matches!(entry.tag(), gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable)
                && !entry.is_declaration()
        };
        unpacked.filter(is_variable).collect()
    }

    /// The code in which a variable that moves about has a place.
    pub fn lifetime(&self) -> Vec<Range<u64>> {
        let list = self.attribute(gimli::DW_AT_location).map(|value| self.location_list(value));
        list.into_iter().flatten().map(|(range, _)| range).collect()
    }

    pub fn variable_at(&self, ty: Type, location: Location) -> Option<Variable> {
        let is_parameter = self.tag() == gimli::DW_TAG_formal_parameter;
        Some(Variable {
            name: self.name()?,
            ty,
            spelling: Some(self.declared_spelling()),
            is_parameter,
            location,
        })
    }

    /// The value of a constant of `size` bytes.
    pub fn constant_location(&self, size: u64) -> Option<Location> {
        let bytes = self
            .lineage()
            .find_map(|it| constant_bytes(&it, it.attribute(gimli::DW_AT_const_value)?))?;
        let mut bytes: Vec<_> = bytes.into_iter().map(Some).collect();
        bytes.resize(size.min(MAX_PIECED_BYTES) as usize, None);
        Some(Location::Bytes(bytes))
    }
}

impl Context<'_> {
    /// Its type has the present bounds of any variable-length array in it.
    pub fn variable(&self, entry: &Entry, target: &mut dyn Target) -> Option<Variable> {
        let ty = entry.inner_type(0, &mut |dimension, name| self.bound(dimension, name, target));
        let location = self.location(entry, ty.size(), target).unwrap_or(Location::OptimisedOut);
        entry.variable_at(ty, location)
    }

    /// A bound is an expression, or a hidden variable.
    fn bound(&self, dimension: &Entry, name: gimli::DwAt, target: &mut dyn Target) -> Option<u64> {
        let Some(holder) = dimension.reference(name) else {
            return self.number(dimension, name, target);
        };
        let size = holder.declared_type().size().clamp(1, 8) as usize;
        let mut bytes = vec![0; size];
        match self.location(&holder, size as u64, target)? {
            Location::Memory(address) => target.read(address, &mut bytes).then_some(())?,
            Location::Register(number) => {
                bytes.copy_from_slice(&self.frame().register(number)?.to_le_bytes()[..size])
            }
            Location::Bytes(known) => bytes = known.into_iter().collect::<Option<_>>()?,
            Location::Synthetic(..) | Location::Pieces(..) | Location::OptimisedOut => return None,
        }
        Some(little_endian(&bytes))
    }

    fn location(&self, entry: &Entry, size: u64, target: &mut dyn Target) -> Option<Location> {
        let Some(holder) = entry.lineage().find(|it| it.attribute(gimli::DW_AT_location).is_some())
        else {
            return entry.constant_location(size);
        };
        let pieces = self.evaluate(&holder, gimli::DW_AT_location, target)?;
        if let [Piece { size_in_bits: None, location, .. }] = &pieces[..] {
            match *location {
                gimli::Location::Address { address } => return Some(Location::Memory(address)),
                gimli::Location::Register { register } if self.frame().is_running => {
                    return Some(Location::Register(register.0));
                }
                _ => {}
            }
        }
        let (mut bytes, mut pointers) = (Vec::new(), Vec::new());
        // Pieces that are not whole bytes are not followed.
        for piece in
            pieces.iter().take_while(|piece| piece.size_in_bits.is_none_or(|bits| bits % 8 == 0))
        {
            if let gimli::Location::ImplicitPointer { value, byte_offset } = piece.location {
                let object = self.implied_object(&holder, value, target);
                let object = Box::new(object.unwrap_or(Location::OptimisedOut));
                let pointer = Location::Synthetic(object, byte_offset as u64);
                if piece.size_in_bits.is_none() {
                    return Some(pointer);
                }
                pointers.push((bytes.len() as u64, pointer));
            }
            let length = piece.size_in_bits.map_or(size, |bits| bits / 8);
            let length = length.min(MAX_PIECED_BYTES - bytes.len() as u64) as usize;
            let known = self.piece_bytes(piece, length, target).unwrap_or_default();
            bytes.extend((0..length).map(|index| known.get(index).copied()));
        }
        bytes.resize(size.min(MAX_PIECED_BYTES) as usize, None);
        if !pointers.is_empty() {
            return Some(Location::Pieces(bytes, pointers));
        }
        bytes.iter().any(Option::is_some).then_some(Location::Bytes(bytes))
    }

    /// Where the variable or literal is that a pointer with no value points into.
    fn implied_object(
        &self,
        pointer: &Entry,
        object: gimli::DebugInfoOffset,
        target: &mut dyn Target,
    ) -> Option<Location> {
        let units = pointer.info.units();
        let (unit, offset) = units.holding(units.all[pointer.unit].siblings.clone(), object)?;
        let object = pointer.info.entry(unit, offset)?;
        let size = Some(object.declared_type().size()).filter(|&size| size > 0);
        self.deeper()?.location(&object, size.unwrap_or(MAX_PIECED_BYTES), target)
    }

    fn piece_bytes(
        &self,
        piece: &Piece<Reader>,
        length: usize,
        target: &mut dyn Target,
    ) -> Option<Vec<u8>> {
        let mut bytes = match &piece.location {
            gimli::Location::Register { register } => {
                self.frame().register(register.0)?.to_le_bytes().to_vec()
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
                [entry.dwarf().attr_string(entry.parsed_unit(), other).ok()?.bytes(), &[0]]
                    .concat(),
            ),
        },
    }
}
