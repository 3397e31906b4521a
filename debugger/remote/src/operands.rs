//! What an instruction names, going by the model's disassembly.
//!
//! A faulty model may leave out a write altogether, so what it does is not the only guide to where
//! the target is looked at.

use crate::register::Register;
use strata_isa::{Model, Slot};

#[derive(Clone, Copy, Default)]
pub(crate) struct Operands {
    pub csr: Option<Register>,
    /// The first operand, which is the destination unless the instruction stores it.
    pub float: Option<Register>,
    pub place: Option<Place>,
}

/// `OFFSET(BASE)`, or an atomic instruction's `(BASE)`.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub base: Slot,
    pub offset: Option<i64>,
}

impl Operands {
    pub fn read(model: &Model, text: &str) -> Self {
        let names = text.split([' ', '\t', ',']).filter(|name| !name.is_empty()).skip(1);
        let first = names.clone().next().and_then(|name| model.slot(name));
        let csr = names.clone().find_map(|name| model.csr(name));
        Self {
            csr: csr.map(|csr| Register::Csr(csr.number)),
            float: first
                .and_then(|slot| Register::of_slot(model, slot))
                .filter(|register| matches!(register, Register::Float(_))),
            place: names.last().and_then(|name| Place::read(model, name)),
        }
    }
}

impl Place {
    fn read(model: &Model, text: &str) -> Option<Self> {
        let (offset, base) = text.strip_suffix(')')?.split_once('(')?;
        let offset = match offset.split_once("0x") {
            Some((sign, digits)) => i64::from_str_radix(&[sign, digits].concat(), 16),
            None => offset.parse(),
        };
        Some(Self { base: model.slot(base)?, offset: offset.ok() })
    }

    /// Whether the target may store there, given that the model has not.
    pub fn may_be_stored_to(self, model_loads: bool, model_jumps: bool) -> bool {
        !model_jumps && (!model_loads || self.offset.is_none())
    }
}
