//! Registers by the names and numbers that people and DWARF use, and as rows to show.

use crate::command::Info;
use crate::modes::Execution;
use crate::view::{RegisterGroup, RegisterRow, Variable};
use crate::{Error, Reply, Session};
use std::sync::Arc;
use strata_isa::{Csr, Environment, Hart, Model, Slot, SlotInfo, SlotKind};
use strata_program::{Type, format_scalar};
use strata_property::Value;
use strata_term::Term;

pub(crate) const RETURN_ADDRESS: u16 = 1;
pub(crate) const STACK_POINTER: u16 = 2;
pub(crate) const FIRST_FLOAT: u16 = 32;
/// The control registers that a process has any use for.
const USER_CSRS: [&str; 4] = ["fcsr", "frm", "fflags", "instret"];

#[derive(Clone)]
pub(crate) struct Registers {
    model: Arc<Model>,
    by_dwarf_number: [Option<Slot>; 64],
}

#[derive(Clone, Copy)]
pub(crate) enum Register<'a> {
    Slot(&'a SlotInfo),
    Csr(&'a Csr),
}

/// The pc and the integer registers.
pub(crate) fn general(model: &Model) -> impl Iterator<Item = Slot> {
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

    pub fn stack_pointer(&self, execution: &mut dyn Execution) -> Option<u64> {
        execution.machine().register(self.by_dwarf_number(STACK_POINTER)?).ok()?.known()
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

    fn group(&self, group: RegisterGroup) -> Vec<Register<'_>> {
        let slots = self.model.slots().iter().map(Register::Slot);
        let is_process = self.model.environment() == Environment::User;
        match group {
            RegisterGroup::Control if is_process => {
                USER_CSRS.iter().filter_map(|name| self.named(name)).collect()
            }
            RegisterGroup::Control => self.model.csrs().iter().map(Register::Csr).collect(),
            _ => slots.filter(|register| register.group() == group).collect(),
        }
    }

    pub fn names(&self) -> Arc<[String]> {
        let slots = self
            .model
            .slots()
            .iter()
            .flat_map(|info| [Some(&info.name), info.alias.as_ref()])
            .flatten();
        slots
            .cloned()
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

    fn group(self) -> RegisterGroup {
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
pub(crate) fn hex(bits: Term) -> String {
    bits.as_constant().map_or_else(|| bits.to_string(), |known| format!("{known:#x}"))
}

fn fields(register: Register, bits: Term) -> Vec<Variable> {
    let Register::Csr(csr) = register else { return Vec::new() };
    let present = csr.fields.iter().filter(|(_, high, low)| low <= high && *high < bits.width());
    present
        .map(|(name, high, low)| Variable {
            name: name.clone(),
            value: bits
                .extract(*high, *low)
                .as_u64()
                .map_or("?".to_owned(), |field| field.to_string()),
        })
        .collect()
}

impl Session {
    /// The hart as the user sees it: inside an instruction, with what Sail has written so far.
    pub(crate) fn visible_hart(&mut self) -> Result<Hart, Error> {
        Ok(if self.cursor.substep > 0 {
            self.inside()?.hart.clone()
        } else {
            self.modes.active().hart().clone()
        })
    }

    fn register_row(&mut self, register: Register, hart: &Hart) -> Option<RegisterRow> {
        let registers = &self.atlas.registers;
        let own = registers.read(register, hart).ok()?;
        let observed = match register {
            Register::Csr(csr) if self.cursor.substep == 0 => {
                self.modes.active().observed_csr(csr.number)
            }
            _ => None,
        };
        let bits = observed.map_or(own, |bits| own.like(bits.into()));
        let fields = fields(register, bits);
        let detail = match (register.group(), bits.as_u64()) {
            (_, None) => String::new(),
            (RegisterGroup::Control, _) => {
                let set = fields.iter().filter(|field| field.value != "0");
                set.map(|field| format!("{}={}", field.name, field.value))
                    .collect::<Vec<_>>()
                    .join(" ")
            }
            (RegisterGroup::Float, Some(known)) => {
                format_scalar(&registers.value(register, bits).ty, known)
            }
            (RegisterGroup::Integer, Some(known)) => match (
                self.atlas.describe(known).filter(|_| known != 0),
                registers.value(register, bits).ty,
            ) {
                (Some(name), _) => format!("<{name}>"),
                (None, Type::Pointer { .. }) => String::new(),
                (None, ty) => format_scalar(&ty, known),
            },
        };
        let changed = self.cursor.previous.as_ref().is_some_and(|before| {
            before != hart && registers.read(register, before).ok() != Some(own)
        });
        Some(RegisterRow {
            name: register.name().to_owned(),
            group: register.group(),
            value: hex(bits),
            detail,
            fields,
            changed,
        })
    }

    pub(crate) fn register_rows(
        &mut self,
        groups: &[RegisterGroup],
    ) -> Result<Vec<RegisterRow>, Error> {
        let (hart, known) = (self.visible_hart()?, self.atlas.registers.clone());
        let registers = groups.iter().flat_map(|&group| known.group(group));
        Ok(registers.filter_map(|register| self.register_row(register, &hart)).collect())
    }

    pub(crate) fn info_registers(&mut self, topic: &Info) -> Result<Reply, Error> {
        use RegisterGroup::{Control, Float, Integer};
        let Info::Registers(names) = topic else {
            return Ok(Reply::Registers {
                registers: self.register_rows(&[Integer, Float, Control])?,
            });
        };
        let mut registers =
            if names.is_empty() { self.register_rows(&[Integer])? } else { Vec::new() };
        for name in names {
            registers.extend(match name.as_str() {
                "general" => self.register_rows(&[Integer])?,
                "float" => self.register_rows(&[Float])?,
                "csr" => self.register_rows(&[Control])?,
                "all" => self.register_rows(&[Integer, Float, Control])?,
                _ => {
                    let (hart, known) = (self.visible_hart()?, self.atlas.registers.clone());
                    let missing = || {
                        Error::not_found("register", name, known.names().iter().map(String::as_str))
                    };
                    Vec::from_iter(self.register_row(known.named(name).ok_or_else(missing)?, &hart))
                }
            });
        }
        Ok(Reply::Registers { registers })
    }
}
