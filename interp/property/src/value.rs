//! Typed values, and where they live.

use crate::{Missing, Moment, Problem, Scope};
use std::sync::Arc;
use strata_program::{Location, Spelling, Type, Variable};
use strata_term::{MAX_WIDTH, Term};

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: Type,
    pub place: Place,
    /// The type as the source writes it, where that is known.
    pub spelling: Option<Spelling>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Computed(Term),
    /// The value is the low part of `bits`.
    Register {
        name: String,
        bits: Term,
    },
    /// From `offset` bytes into a vector register, whose parts have 64 bits each.
    Vector {
        register: u8,
        parts: Arc<[Term]>,
        offset: u64,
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
    /// What memory held when the value was kept.
    Copied {
        address: u64,
        bytes: Arc<[u8]>,
    },
    /// A pointer that was optimised out, with the place of its object.
    Synthetic(Box<Place>),
    /// The same as `Bytes`, but at some offsets are such pointers.
    Pieces(Vec<Option<u8>>, Vec<(u64, Place)>),
    OptimisedOut,
    /// With the cause.
    Unreadable(String),
}

impl From<Missing> for Place {
    fn from(missing: Missing) -> Self {
        match missing {
            Missing::OptimisedOut | Missing::Synthetic => Self::OptimisedOut,
            other => Self::Unreadable(Problem::from(other).to_string()),
        }
    }
}

/// The largest value that is copied when it is kept.
const MOST_COPIED: u64 = 1 << 16;

impl Place {
    fn of(location: &Location, scope: &mut dyn Scope) -> Result<Self, Problem> {
        Ok(match location {
            Location::Memory(address) => Value::in_memory(Type::Void, *address, scope.xlen()).place,
            Location::Register(number) => {
                let name =
                    if *number < 32 { format!("x{number}") } else { format!("f{}", number - 32) };
                scope
                    .register(&name, Moment::Now)?
                    .map_or(Self::OptimisedOut, |register| register.place)
            }
            Location::Bytes(bytes) => Self::Bytes(bytes.clone()),
            Location::Synthetic(object, offset) => {
                Self::Synthetic(Box::new(Self::of(object, scope)?.after(*offset)))
            }
            Location::Pieces(bytes, pointers) => {
                let place =
                    |(offset, pointer): &(u64, Location)| Ok((*offset, Self::of(pointer, scope)?));
                Self::Pieces(
                    bytes.clone(),
                    pointers.iter().map(place).collect::<Result<_, Problem>>()?,
                )
            }
            Location::OptimisedOut => Self::OptimisedOut,
        })
    }

    /// What is left of this place, so many bytes into it.
    fn after(&self, offset: u64) -> Self {
        let (from, beyond) =
            (offset as usize, || Self::Unreadable("it lies outside the value".to_owned()));
        match self {
            Self::Memory { address, at } => {
                Self::Memory { address: address.add(address.like(offset.into())), at: *at }
            }
            Self::Computed(bits) | Self::Register { bits, .. }
                if offset < u64::from(bits.width() / 8) =>
            {
                Self::Computed(bits.extract(bits.width() - 1, offset as u32 * 8))
            }
            Self::Vector { register, parts, offset: own } => {
                let (register, parts) = (*register, parts.clone());
                Self::Vector { register, parts, offset: own.saturating_add(offset) }
            }
            Self::Bytes(bytes) => {
                bytes.get(from..).map_or(Self::OptimisedOut, |rest| Self::Bytes(rest.to_vec()))
            }
            Self::Terms(bytes) => {
                bytes.get(from..).map_or_else(beyond, |rest| Self::Terms(rest.to_vec()))
            }
            Self::Copied { address, bytes } => bytes.get(from..).map_or_else(beyond, |rest| {
                Self::Copied { address: address.wrapping_add(offset), bytes: rest.into() }
            }),
            Self::Pieces(bytes, pointers) => {
                let moved =
                    |(at, pointer): &(u64, Self)| Some((at.checked_sub(offset)?, pointer.clone()));
                let rest = bytes.get(from..).unwrap_or_default();
                Self::Pieces(rest.to_vec(), pointers.iter().filter_map(moved).collect())
            }
            Self::Synthetic(_) if offset == 0 => self.clone(),
            Self::Unreadable(_) => self.clone(),
            _ => Self::OptimisedOut,
        }
    }
}

impl Value {
    pub fn at(ty: Type, place: Place) -> Self {
        Self { ty, place, spelling: None }
    }

    /// The value is the low part of `bits`.
    pub fn new(ty: Type, bits: Term) -> Self {
        Self::at(ty, Place::Computed(bits))
    }

    pub fn register(name: impl Into<String>, ty: Type, bits: Term) -> Self {
        Self::at(ty, Place::Register { name: name.into(), bits })
    }

    pub fn in_memory(ty: Type, address: u64, xlen: u32) -> Self {
        Self::at(ty, Place::Memory { address: Term::word(address).truncate(xlen), at: Moment::Now })
    }

    pub fn spelt(self, spelling: Option<Spelling>) -> Self {
        Self { spelling, ..self }
    }

    /// As the source writes it, if that is known.
    pub fn type_name(&self) -> String {
        self.spelling.as_ref().map_or_else(|| self.ty.to_string(), Spelling::to_string)
    }

    /// A variable that debug information describes.
    pub fn of_variable(variable: &Variable, scope: &mut dyn Scope) -> Result<Self, Problem> {
        let place = Place::of(&variable.location, scope)?;
        Ok(Self { ty: variable.ty.clone(), place, spelling: variable.spelling.clone() })
    }

    /// Where it is in memory, or was.
    pub fn address(&self) -> Option<Term> {
        match self.place {
            Place::Memory { address, .. } => Some(address),
            Place::Copied { address, .. } => Some(Term::word(address)),
            _ => None,
        }
    }

    /// `&self`.
    pub(crate) fn pointer(&self, xlen: u32) -> Option<Self> {
        let pointer = Self::new(Type::pointer(self.ty.clone(), xlen), self.address()?);
        Some(pointer.spelt(self.spelling.clone().map(Spelling::pointer)))
    }

    /// The value as it is now, whatever the program does later.
    pub fn kept(&self, scope: &mut dyn Scope) -> Self {
        let place = match &self.place {
            Place::Register { bits, .. } => Place::Computed(*bits),
            Place::Vector { parts, offset, .. } => Place::Terms(
                parts.iter().flat_map(|part| part.to_bytes()).skip(*offset as usize).collect(),
            ),
            Place::Memory { address, .. } if self.ty.size() > 0 => self
                .copy(address.as_u64(), scope)
                .or_else(|missing| self.read(scope).map(Place::Computed).map_err(|_| missing))
                .unwrap_or_else(Place::from),
            other => other.clone(),
        };
        Self { place, ..self.clone() }
    }

    fn copy(&self, address: Option<u64>, scope: &mut dyn Scope) -> Result<Place, Missing> {
        let (address, size) = (address.ok_or("its address was symbolic")?, self.ty.size());
        (size <= MOST_COPIED).then_some(()).ok_or("it is over 64 KiB, so it was not kept")?;
        let mut bytes = Vec::new();
        for offset in (0..size).step_by(8) {
            let length = (size - offset).min(8) as usize;
            let word = self.part(offset, Type::unsigned(8 * length as u32)).known(scope)?;
            bytes.extend(&word.to_le_bytes()[..length]);
        }
        Ok(Place::Copied { address, bytes: bytes.into() })
    }

    /// The bits of a value of at most 16 bytes, as wide as its type.
    pub fn bits(&self, scope: &mut dyn Scope) -> Result<Term, Problem> {
        Ok(self.read(scope)?)
    }

    /// The bits of a value of at most 8 bytes that is not symbolic.
    pub(crate) fn known(&self, scope: &mut dyn Scope) -> Result<u64, Missing> {
        self.constant(scope)?.try_into().map_err(|_| "it is wider than 64 bits".into())
    }

    pub(crate) fn constant(&self, scope: &mut dyn Scope) -> Result<u128, Missing> {
        self.read(scope)?.as_constant().ok_or_else(|| {
            scope.needs_known_values();
            "it is symbolic".into()
        })
    }

    pub(crate) fn read(&self, scope: &mut dyn Scope) -> Result<Term, Missing> {
        let width = self.ty.bits();
        if !(1..=MAX_WIDTH).contains(&width) {
            return Err(Missing::Unreadable(format!(
                "a value of type {} is not a number",
                self.ty
            )));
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
                    .try_fold(part(0)?, |low, offset| Ok::<_, Problem>(part(offset)?.concat(low)))?
            }
            Place::Bytes(bytes) | Place::Pieces(bytes, _) => {
                let byte = |index: usize| Some(Term::constant(8, (*bytes.get(index)?)?.into()));
                Term::from_bytes(
                    &(0..size as usize)
                        .map(byte)
                        .collect::<Option<Vec<_>>>()
                        .ok_or(Missing::OptimisedOut)?,
                )
            }
            Place::Vector { parts, offset, .. } => {
                let bytes = parts.iter().flat_map(|part| part.to_bytes());
                let bytes = Vec::from_iter(bytes.skip(*offset as usize).take(size as usize));
                let is_whole = bytes.len() == size as usize;
                is_whole.then(|| Term::from_bytes(&bytes)).ok_or("it lies outside the register")?
            }
            Place::Terms(bytes) => {
                Term::from_bytes(bytes.get(..size as usize).ok_or(Missing::OptimisedOut)?)
            }
            Place::OptimisedOut => return Err(Missing::OptimisedOut),
            Place::Synthetic(_) => return Err(Missing::Synthetic),
            Place::Unreadable(cause) => return Err(Missing::Unreadable(cause.clone())),
            Place::Copied { bytes, .. } => {
                let bytes = bytes.get(..size as usize).ok_or("it lies outside the value")?;
                Term::from_bytes(
                    &bytes.iter().map(|&byte| Term::constant(8, byte.into())).collect::<Vec<_>>(),
                )
            }
        };
        Ok(whole.resize(width, self.ty.integer().is_some_and(|(_, signed)| signed)))
    }

    /// The value of type `ty` that starts `offset` bytes into this one.
    pub fn part(&self, offset: u64, ty: Type) -> Self {
        let size = ty.size() as usize;
        let place = match self.place.after(offset) {
            Place::Computed(bits) if ty.size() > u64::from(bits.width() / 8) => Place::OptimisedOut,
            Place::Computed(bits) if size > 0 => Place::Computed(bits.truncate(size as u32 * 8)),
            Place::Bytes(bytes) => Place::Bytes(bytes[..size.min(bytes.len())].to_vec()),
            Place::Pieces(_, ref pointers)
                if ty.is_scalar()
                    && let Some((0, pointer)) = pointers.first() =>
            {
                pointer.clone()
            }
            place => place,
        };
        Self::at(ty, place)
    }

    /// The first element, if this is an array.
    pub(crate) fn first_element(&self) -> Option<Self> {
        let Type::Array { element, .. } = &self.ty else { return None };
        let spelling = self.spelling.as_ref().and_then(Spelling::element);
        Some(Self { ty: Type::clone(element), place: self.place.after(0), spelling })
    }

    /// The element that lies `index` places after this one.
    pub(crate) fn later(&self, index: u64) -> Self {
        self.part(index.wrapping_mul(self.ty.size()), self.ty.clone()).spelt(self.spelling.clone())
    }
}
