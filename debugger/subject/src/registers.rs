//! Registers by the names and numbers that people and DWARF use.

use std::sync::Arc;
use strata_isa::{Csr, Environment, Hart, Model, Slot, SlotInfo, SlotKind};
use strata_machine::Machine;
use strata_program::Type;
use strata_property::Value;
use strata_protocol::Error;
use strata_protocol::view::RegisterGroup;
use strata_term::Term;

pub const RETURN_ADDRESS: u16 = strata_isa::abi::RA as u16;
pub const STACK_POINTER: u16 = strata_isa::abi::SP as u16;
pub const FIRST_FLOAT: u16 = 32;
/// The control registers that a process has any use for.
const USER_CSRS: [&str; 4] = ["fcsr", "frm", "fflags", "instret"];
const VECTOR_CSRS: [&str; 4] = ["vtype", "vl", "vstart", "vcsr"];

#[derive(Clone)]
pub struct Registers {
    model: Arc<Model>,
    by_dwarf_number: [Option<Slot>; 64],
}

#[derive(Clone, Copy)]
pub enum Register<'a> {
    Slot(&'a SlotInfo),
    Csr(&'a Csr),
}

/// The pc and the integer registers.
pub fn general(model: &Model) -> impl Iterator<Item = Slot> {
    model
        .slots()
        .iter()
        .filter(|info| matches!(info.kind, SlotKind::Pc | SlotKind::Integer(_)))
        .map(|info| info.slot)
}

impl Registers {
    pub fn of(model: &Arc<Model>) -> Self {
        let mut registers = Self { model: model.clone(), by_dwarf_number: [None; 64] };
        for info in model.slots() {
            if let Some(number) = registers.dwarf_number(info.slot) {
                registers.by_dwarf_number[usize::from(number)] = Some(info.slot);
            }
        }
        registers
    }

    pub fn named(&self, name: &str) -> Option<Register<'_>> {
        let slot = self
            .model
            .slot(name)
            .or_else(|| name.eq_ignore_ascii_case("fp").then(|| self.model.slot("s0"))?);
        slot.map(|slot| Register::Slot(self.model.slot_info(slot)))
            .or_else(|| self.model.csr(name).map(Register::Csr))
    }

    /// Reads `v8`, or `v8_f32` and the like, which also give the type of the lanes.
    pub fn vector_named(&self, name: &str) -> Option<(u8, Option<Type>)> {
        let name = name.to_ascii_lowercase();
        let (number, lanes) =
            name.strip_prefix('v').map(|it| it.split_once('_').unwrap_or((it, "")))?;
        let number =
            number.parse().ok().filter(|&it| !self.model.vector_register(it).is_empty())?;
        let Some((kind, bits)) = lanes.split_at_checked(1) else { return Some((number, None)) };
        let ty = match (kind, bits.parse().ok()?) {
            ("i", bits @ (8 | 16 | 32 | 64)) => Type::signed(bits),
            ("u", bits @ (8 | 16 | 32 | 64)) => Type::unsigned(bits),
            ("f", bits @ (32 | 64)) => Type::Float { bits },
            _ => return None,
        };
        Some((number, Some(ty)))
    }

    /// Signed integers as wide as the present elements, or of 64 bits while there is no vector type.
    pub fn lane_type(&self, hart: &Hart) -> Type {
        Type::signed(self.model.vector_setting(hart).map_or(64, |setting| setting.width))
    }

    pub fn by_dwarf_number(&self, number: u16) -> Option<Slot> {
        *self.by_dwarf_number.get(usize::from(number))?
    }

    pub fn dwarf_number(&self, slot: Slot) -> Option<u16> {
        match self.model.slot_info(slot).kind {
            _ if !self.model.is_riscv() => None,
            SlotKind::Integer(number @ ..32) => Some(number.into()),
            SlotKind::Float(number @ ..32) => Some(FIRST_FLOAT + u16::from(number)),
            _ => None,
        }
    }

    pub fn stack_pointer(&self, machine: &mut dyn Machine) -> Option<u64> {
        machine.register(self.by_dwarf_number(STACK_POINTER)?).ok()?.known()
    }

    pub fn read(&self, register: Register, hart: &Hart) -> Result<Term, Error> {
        match register {
            Register::Slot(info) => Ok(hart.term(info.slot)),
            Register::Csr(csr) => Ok(self
                .model
                .read_csr(hart, csr.number)
                .map_err(Error::part)?
                .truncate(self.model.xlen())),
        }
    }

    /// A register in an expression. As in GDB, those that hold addresses are pointers, to bytes.
    pub fn value(&self, register: Register, bits: Term) -> Value {
        const POINTERS: [&str; 5] = ["pc", "ra", "sp", "gp", "tp"];
        let width = bits.width().next_power_of_two().max(8);
        let ty = match register {
            Register::Slot(SlotInfo { kind: SlotKind::Float(_), .. }) => {
                Type::Float { bits: width }
            }
            Register::Slot(info) if self.model.is_riscv() && POINTERS.contains(&&*info.name) => {
                Type::pointer(Type::Void, width)
            }
            Register::Slot(SlotInfo { kind: SlotKind::Integer(_), .. })
                if width == bits.width() =>
            {
                Type::signed(width)
            }
            _ => Type::unsigned(width),
        };
        let is_boxed =
            matches!(ty, Type::Float { bits: 64 }) && bits.as_u64().is_some_and(is_boxed_single);
        Value::register(
            register.name(),
            if is_boxed { Type::Float { bits: 32 } } else { ty },
            bits.zero_extend(width),
        )
    }

    pub fn group(&self, group: RegisterGroup) -> Vec<Register<'_>> {
        let slots = self.model.scalar_slots().iter().map(Register::Slot);
        let is_process = self.model.environment() == Environment::User;
        match group {
            RegisterGroup::Control if is_process => {
                USER_CSRS.iter().filter_map(|name| self.named(name)).collect()
            }
            RegisterGroup::Vector => VECTOR_CSRS.iter().filter_map(|it| self.named(it)).collect(),
            RegisterGroup::Control => self.model.csrs().iter().map(Register::Csr).collect(),
            _ => slots.filter(|register| register.group() == group).collect(),
        }
    }

    pub fn names(&self) -> Arc<[String]> {
        let slots = self
            .model
            .scalar_slots()
            .iter()
            .flat_map(|info| [Some(&info.name), info.alias.as_ref()])
            .flatten();
        let vectors = (0..32).filter(|_| self.model.vlen().is_some());
        slots
            .cloned()
            .chain(vectors.map(|number| format!("v{number}")))
            .chain(self.group(RegisterGroup::Vector).iter().map(|it| it.name().to_owned()))
            .chain(
                self.group(RegisterGroup::Control)
                    .iter()
                    .map(|register| register.name().to_owned()),
            )
            .collect()
    }
}

/// Whether a 64-bit float register holds a single, as the manual's NaN boxing says.
fn is_boxed_single(bits: u64) -> bool {
    bits >> 32 == u64::from(u32::MAX)
}

impl<'a> Register<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Slot(info) => &info.name,
            Self::Csr(csr) => &csr.name,
        }
    }

    pub fn slot(self) -> Option<Slot> {
        if let Self::Slot(info) = self { Some(info.slot) } else { None }
    }

    pub fn group(self) -> RegisterGroup {
        match self {
            Self::Slot(SlotInfo { kind: SlotKind::Pc | SlotKind::Integer(_), .. }) => {
                RegisterGroup::Integer
            }
            Self::Slot(SlotInfo { kind: SlotKind::Float(_), .. }) => RegisterGroup::Float,
            _ => RegisterGroup::Control,
        }
    }
}

/// Hex, or a term.
pub fn hex(bits: Term) -> String {
    bits.as_constant().map_or_else(|| bits.to_string(), |known| format!("{known:#x}"))
}
