//! Registers as rows to show.

use crate::look::Look;
use strata_isa::Hart;
use strata_program::{Type, format_scalar};
use strata_protocol::command::Info;
use strata_protocol::view::{RegisterGroup, RegisterRow, Variable};
use strata_protocol::{Error, Reply};
use strata_subject::{Register, hex};
use strata_term::Term;

/// A CSR's fields, each with its number unless that is symbolic.
fn fields(register: Register, bits: Term) -> Vec<(String, Option<u64>)> {
    let Register::Csr(csr) = register else { return Vec::new() };
    let present = csr.fields.iter().filter(|(_, high, low)| low <= high && *high < bits.width());
    present.map(|(name, high, low)| (name.clone(), bits.extract(*high, *low).as_u64())).collect()
}

fn field_variable((name, number): (String, Option<u64>)) -> Variable {
    Variable { name, value: number.map_or("?".to_owned(), |number| number.to_string()).into() }
}

impl Look<'_> {
    /// The hart as the user sees it: inside an instruction, with what Sail has written so far.
    pub(crate) fn visible_hart(&mut self) -> Hart {
        self.inner_hart().cloned().unwrap_or_else(|| self.modes.active().hart().clone())
    }

    fn register_row(&mut self, register: Register, hart: &Hart) -> Option<RegisterRow> {
        let registers = &self.code.registers;
        let own = registers.read(register, hart).ok()?;
        let observed = match register {
            Register::Csr(csr) if self.inner_hart().is_none() => {
                self.modes.active().observed_csr(csr.number)
            }
            _ => None,
        };
        let bits = observed.map_or(own, |bits| own.like(bits.into()));
        let fields = fields(register, bits);
        let mut decimal = None;
        let detail = match (register.group(), bits.as_u64()) {
            (_, None) => String::new(),
            _ if register.name() == "vtype"
                && let Some(setting) = self.code.model.vector_setting(hart) =>
            {
                setting.to_string()
            }
            (RegisterGroup::Control | RegisterGroup::Vector, _) => {
                let set = fields
                    .iter()
                    .filter_map(|(name, number)| Some((name, number.filter(|&it| it != 0)?)));
                set.map(|(name, number)| format!("{name}={number}")).collect::<Vec<_>>().join(" ")
            }
            (RegisterGroup::Float, Some(known)) => {
                format_scalar(&registers.value(register, bits).ty, known)
            }
            (RegisterGroup::Integer, Some(known)) => match (
                self.code.describe(known).filter(|_| known != 0),
                registers.value(register, bits).ty,
            ) {
                (Some(name), _) => format!("<{name}>"),
                (None, Type::Pointer { .. }) => String::new(),
                (None, ty) => {
                    decimal = Some(strata_program::sign_extend(known, ty.bits()) as i64);
                    format_scalar(&ty, known)
                }
            },
        };
        let changed = self.cursor.previous.as_ref().is_some_and(|before| {
            before != hart && registers.read(register, before).ok() != Some(own)
        });
        Some(RegisterRow {
            name: register.name().to_owned(),
            group: register.group(),
            value: hex(bits),
            bits: bits.as_u64(),
            decimal,
            detail,
            fields: fields.into_iter().map(field_variable).collect(),
            lanes: Vec::new(),
            changed,
        })
    }

    pub(crate) fn register_rows(&mut self, groups: &[RegisterGroup]) -> Vec<RegisterRow> {
        let (hart, known) = (self.visible_hart(), self.code.registers.clone());
        let mut rows = Vec::new();
        for &group in groups {
            rows.extend(
                known.group(group).into_iter().filter_map(|it| self.register_row(it, &hart)),
            );
            if group == RegisterGroup::Vector {
                rows.extend(self.vector_rows(0..32));
            }
        }
        rows
    }

    /// Those of every group, but for vectors that have not been used.
    pub(crate) fn all_register_rows(&mut self) -> Vec<RegisterRow> {
        use RegisterGroup::{Control, Float, Integer, Vector};
        let hart = self.visible_hart();
        if !self.code.model.has_used_vectors(&hart) {
            return self.register_rows(&[Integer, Float, Control]);
        }
        let mut rows = self.register_rows(&[Integer, Vector, Float, Control]);
        let mut seen = std::collections::BTreeSet::new();
        rows.retain(|row| seen.insert(row.name.clone()));
        rows
    }

    pub(crate) fn info_registers(&mut self, topic: &Info) -> Result<Reply, Error> {
        use RegisterGroup::{Control, Float, Integer, Vector};
        let Info::Registers(names) = topic else {
            return Ok(Reply::Registers { registers: self.all_register_rows() });
        };
        let mut registers =
            if names.is_empty() { self.register_rows(&[Integer]) } else { Vec::new() };
        for name in names {
            registers.extend(match name.as_str() {
                "general" => self.register_rows(&[Integer]),
                "float" => self.register_rows(&[Float]),
                "csr" => self.register_rows(&[Control]),
                "vector" => self.register_rows(&[Vector]),
                "all" => self.all_register_rows(),
                _ if let Some((number, None)) = self.code.registers.vector_named(name) => {
                    self.vector_rows(number..number + 1)
                }
                _ => {
                    let (hart, known) = (self.visible_hart(), self.code.registers.clone());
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
