//! Typed values, and where they live.

use crate::{Moment, Scope};
use strata_program::{Location, Member, Type, Variable};
use strata_term::{MAX_WIDTH, Term};

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: Type,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Computed(Term),
    /// The value is the low part of `bits`.
    Register {
        name: String,
        bits: Term,
    },
    /// The address has `xlen` bits.
    Memory {
        address: Term,
        at: Moment,
    },
    /// Bytes that were optimised out are missing.
    Bytes(Vec<Option<u8>>),
    /// The bytes of a buffer of symbols.
    Terms(Vec<Term>),
    OptimisedOut,
}

pub(crate) const OPTIMISED_OUT: &str = "the value was optimised out";

impl Value {
    /// The value is the low part of `bits`.
    pub fn new(ty: Type, bits: Term) -> Self {
        Self { ty, place: Place::Computed(bits) }
    }

    pub fn register(name: impl Into<String>, ty: Type, bits: Term) -> Self {
        Self { ty, place: Place::Register { name: name.into(), bits } }
    }

    pub fn in_memory(ty: Type, address: u64, xlen: u32) -> Self {
        Self {
            ty,
            place: Place::Memory { address: Term::word(address).truncate(xlen), at: Moment::Now },
        }
    }

    /// A variable that debug information describes.
    pub fn of_variable(variable: &Variable, scope: &mut dyn Scope) -> Result<Self, String> {
        let ty = variable.ty.clone();
        Ok(match &variable.location {
            Location::Memory(address) => Self::in_memory(ty, *address, scope.xlen()),
            Location::Register(number) => {
                let name =
                    if *number < 32 { format!("x{number}") } else { format!("f{}", number - 32) };
                Self {
                    ty,
                    place: scope
                        .register(&name, Moment::Now)?
                        .map_or(Place::OptimisedOut, |register| register.place),
                }
            }
            Location::Bytes(bytes) => Self { ty, place: Place::Bytes(bytes.clone()) },
            Location::OptimisedOut => Self { ty, place: Place::OptimisedOut },
        })
    }

    /// The bits of a value of at most 16 bytes, as wide as its type.
    pub fn bits(&self, scope: &mut dyn Scope) -> Result<Term, String> {
        let width = self.ty.bits();
        if !(1..=MAX_WIDTH).contains(&width) {
            return Err(format!("a value of type {} is not a number", self.ty));
        }
        let size = self.ty.size() as u32;
        let whole = match &self.place {
            Place::Computed(bits) | Place::Register { bits, .. } => *bits,
            Place::Memory { address, at } => {
                let step =
                    [8, 4, 2, 1].into_iter().find(|&step| size.is_multiple_of(step)).unwrap_or(1);
                let mut part =
                    |offset: u32| scope.load(address.add(address.like(offset.into())), step, *at);
                (step..size)
                    .step_by(step as usize)
                    .try_fold(part(0)?, |low, offset| Ok::<_, String>(part(offset)?.concat(low)))?
            }
            Place::Bytes(bytes) => {
                let byte = |index: usize| Some(Term::constant(8, (*bytes.get(index)?)?.into()));
                Term::from_bytes(
                    &(0..size as usize)
                        .map(byte)
                        .collect::<Option<Vec<_>>>()
                        .ok_or(OPTIMISED_OUT)?,
                )
            }
            Place::Terms(bytes) => {
                Term::from_bytes(bytes.get(..size as usize).ok_or(OPTIMISED_OUT)?)
            }
            Place::OptimisedOut => return Err(OPTIMISED_OUT.to_owned()),
        };
        Ok(whole.resize(width, self.ty.integer().is_some_and(|(_, signed)| signed)))
    }

    /// The value of type `ty` that starts `offset` bytes into this one.
    pub fn part(&self, offset: u64, ty: Type) -> Self {
        let end = offset.saturating_add(ty.size());
        let place = match &self.place {
            Place::Memory { address, at } => {
                Place::Memory { address: address.add(address.like(offset.into())), at: *at }
            }
            Place::Computed(bits) | Place::Register { bits, .. }
                if offset < end && end <= u64::from(bits.width() / 8) =>
            {
                Place::Computed(bits.extract(end as u32 * 8 - 1, offset as u32 * 8))
            }
            Place::Bytes(bytes) => bytes
                .get(offset as usize..end as usize)
                .map_or(Place::OptimisedOut, |bytes| Place::Bytes(bytes.to_vec())),
            Place::Terms(bytes) => bytes
                .get(offset as usize..end as usize)
                .map_or(Place::OptimisedOut, |bytes| Place::Terms(bytes.to_vec())),
            _ => Place::OptimisedOut,
        };
        Self { ty, place }
    }

    pub(crate) fn member(&self, member: &Member, scope: &mut dyn Scope) -> Result<Self, String> {
        let Some(field) = member.bit_field else {
            return Ok(self.part(member.offset, member.ty.clone()));
        };
        let covering = self
            .part(member.offset, Type::unsigned((field.shift + field.width).next_multiple_of(8)))
            .bits(scope)?;
        let (bits, signed) = member.ty.integer().unwrap_or((64, false));
        Ok(Self::new(
            member.ty.clone(),
            covering.extract(field.shift + field.width - 1, field.shift).resize(bits, signed),
        ))
    }
}
