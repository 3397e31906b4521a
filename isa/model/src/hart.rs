//! The registers of one hart.

use crate::value::{Value, low_mask};
use std::sync::Arc;
use strata_sail::ir::{GlobalId, Primitive};
use strata_term::{Op, Term};

/// A dynamic register: one that ordinary instructions change, and that summaries leave unknown.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Slot(pub u16);

impl Slot {
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotKind {
    Pc,
    /// With its number.
    Integer(u8),
    Float(u8),
    /// 64 bits of a vector register, from bit `64 * part`.
    Vector {
        register: u8,
        part: u8,
    },
    Counter,
    /// The float flags, the reservation and the like.
    Other,
}

impl SlotKind {
    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vector { .. })
    }
}

#[derive(Clone, Debug)]
pub struct SlotInfo {
    pub slot: Slot,
    /// Such as `a0`.
    pub name: String,
    /// Such as `x10`.
    pub alias: Option<String>,
    pub kind: SlotKind,
    pub width: u32,
    /// `None` for a register that is hard-wired to zero.
    pub(crate) home: Option<Home>,
    /// The lowest of its bits there. It is 0 but for a part of a vector register.
    pub(crate) low: u32,
    /// What stands for it in a summary.
    pub leaf: Term,
}

/// A Sail register, or an element of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Home {
    pub register: GlobalId,
    pub element: Option<u32>,
}

/// Where a model keeps things, shared by all its harts.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub slots: Vec<SlotInfo>,
    /// The place of each register among a hart's values, by [`GlobalId`].
    pub positions: Vec<u32>,
    pub scratch: Vec<GlobalId>,
    /// The number of slots before the first of a vector register.
    pub scalars: usize,
    /// The register whose elements are the vector slots, in a model that has one.
    pub vector_file: Option<GlobalId>,
}

/// Which slots of a hart have been set since its cells were last made equal to it.
#[derive(Debug, Default)]
pub(crate) struct Edits {
    /// Names that moment. It is 0 if anything else may have changed.
    pub stamp: u64,
    pub slots: u128,
}

/// No cells were ever made equal to a copy.
impl Clone for Edits {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Harts are equal when all but their scratch registers are.
#[derive(Clone, Debug)]
pub struct Hart {
    pub(crate) layout: Arc<Layout>,
    pub(crate) values: Vec<Value>,
    pub(crate) edits: Edits,
}

impl PartialEq for Hart {
    fn eq(&self, other: &Self) -> bool {
        let is_scratch =
            |at| self.layout.scratch.iter().any(|&register| self.position(register) == at);
        self.values
            .iter()
            .zip(&other.values)
            .enumerate()
            .all(|(at, (a, b))| a == b || is_scratch(at))
    }
}

impl Hart {
    #[inline]
    pub(crate) fn position(&self, register: GlobalId) -> usize {
        self.layout.positions[register.index()] as usize
    }

    /// Any Sail register, whole.
    #[inline]
    pub fn register(&self, register: GlobalId) -> &Value {
        &self.values[self.position(register)]
    }

    #[inline]
    pub fn register_mut(&mut self, register: GlobalId) -> &mut Value {
        let position = self.position(register);
        self.edits.stamp = 0;
        &mut self.values[position]
    }

    #[inline]
    pub(crate) fn at(&self, home: Home) -> Option<&Value> {
        let whole = self.register(home.register);
        home.element.map_or(Some(whole), |element| whole.parts()?.get(element as usize))
    }

    #[inline]
    pub(crate) fn at_mut(&mut self, home: Home) -> Option<&mut Value> {
        match (self.register_mut(home.register), home.element) {
            (whole, None) => Some(whole),
            (Value::Vector(elements), Some(element)) => {
                Arc::make_mut(elements).get_mut(element as usize)
            }
            _ => None,
        }
    }

    /// The slot's value, which must be known; a symbolic one reads as 0.
    #[inline]
    pub fn get(&self, slot: Slot) -> u64 {
        let info = &self.layout.slots[slot.index()];
        match info.home.and_then(|home| self.at(home)) {
            Some(Value::Bits { value, .. }) => value & low_mask(info.width),
            _ => self.term(slot).as_u64().unwrap_or(0),
        }
    }

    /// Keeps as many low bits as the slot has.
    #[inline]
    pub fn set(&mut self, slot: Slot, new: u64) {
        let SlotInfo { home, width, .. } = self.layout.slots[slot.index()];
        let Edits { stamp, slots } = self.edits;
        match home.and_then(|home| self.at_mut(home)) {
            Some(Value::Bits { value, .. }) => {
                *value = *value & !low_mask(width) | new & low_mask(width)
            }
            _ => self.set_term(slot, Term::constant(width, new.into())),
        }
        if let Some(bit) = 1u128.checked_shl(slot.0.into()) {
            self.edits = Edits { stamp, slots: slots | bit };
        }
    }

    pub fn term(&self, slot: Slot) -> Term {
        let info = &self.layout.slots[slot.index()];
        let bits = match info.home.and_then(|home| self.at(home)) {
            Some(Value::WideBits { value, .. }) => {
                value.iter_u64_digits().nth(info.low as usize / 64).map(Term::word)
            }
            whole => whole
                .and_then(Value::as_term)
                .map(|whole| whole.extract(info.low + info.width - 1, info.low)),
        };
        bits.unwrap_or(Term::zero(info.width))
    }

    /// The term must be as wide as the slot. A Sail register that is wider than any term takes only
    /// constants, and ignores the rest.
    pub fn set_term(&mut self, slot: Slot, term: Term) {
        let SlotInfo { home, width, low, .. } = self.layout.slots[slot.index()];
        assert_eq!(term.width(), width, "{term} does not fit its register");
        let Some(value) = home.and_then(|home| self.at_mut(home)) else { return };
        if value.width().is_some_and(|whole| whole > 64) {
            let [high, low] = [low + width - 1, low].map(|bit| Value::Int(bit.into()));
            let arguments = [&*value, &high, &low, &Value::from_term(term)];
            if let Ok(updated) = crate::primitive::apply(Primitive::UpdateSlice, &arguments) {
                *value = updated;
            }
            return;
        }
        *value = match value.as_term() {
            _ if value.is_bool() => Value::from_condition(term),
            Some(old) if old.width() > width => {
                Value::from_term(old.extract(old.width() - 1, width).concat(term))
            }
            _ => Value::from_term(term),
        };
    }

    /// A term of a summary, with this hart's values for the registers.
    pub fn evaluate(&self, term: Term) -> Term {
        term.substitute(|part| match part.op() {
            Op::Register(slot) => Some(self.term(Slot(slot))),
            _ => None,
        })
    }

    /// Rewrites every symbolic part of every register, as when symbols are given values.
    pub fn map_terms(&mut self, mut rewrite: impl FnMut(Term) -> Term) {
        self.edits.stamp = 0;
        for value in &mut self.values {
            *value = map_terms(value, &mut rewrite);
        }
    }
}

fn map_terms(value: &Value, rewrite: &mut dyn FnMut(Term) -> Term) -> Value {
    match value {
        Value::SymbolicBits(term) => Value::from_term(rewrite(*term)),
        Value::SymbolicBool(term) => Value::from_condition(rewrite(*term)),
        Value::SymbolicInt(number) => number.with_term(rewrite(number.term())),
        Value::Union(tag, payload) => Value::Union(*tag, Arc::new(map_terms(payload, rewrite))),
        _ if let Some(parts) = value.parts() => {
            value.with_parts(parts.iter().map(|part| map_terms(part, rewrite)).collect())
        }
        _ => value.clone(),
    }
}
