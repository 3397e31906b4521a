//! Looking at the present moment, and changing it.

mod examine;
pub(crate) mod frames;
mod list;
pub(crate) mod registers;
mod scope;

pub(crate) use examine::Examined;
pub(crate) use scope::Present;

use crate::command::{Format, Info};
use crate::modes::Change;
use crate::view::Variable;
use crate::{Error, Reply, Report, Session, Stratum};
use registers::Register;
use strata_program::{Function, Member, SymbolKind, Type};
use strata_property::{Expression, Moment, Place, Radix, Scope, Value};
use strata_term::Term;

/// The most names that `info functions` or `info variables` lists.
const MOST_SYMBOLS: usize = 5000;

/// An expression that is shown at every stop.
pub(crate) struct Display {
    id: u32,
    format: Format,
    text: String,
}

fn radix(format: Format) -> Radix {
    match format {
        Format::Natural | Format::String => Radix::Natural,
        Format::Hex | Format::PaddedHex => Radix::Hex,
        Format::Signed => Radix::Signed,
        Format::Unsigned => Radix::Unsigned,
        Format::Octal => Radix::Octal,
        Format::Binary => Radix::Binary,
        Format::Char => Radix::Character,
        Format::Address | Format::Instruction => Radix::Address,
        Format::Float => Radix::Float,
    }
}

fn show(value: &Value, format: Format, scope: &mut Present) -> Result<String, Error> {
    if format == Format::PaddedHex
        && let Some(bits) = value.bits(scope).ok().and_then(Term::as_constant)
    {
        return Ok(format!("0x{bits:00$x}", value.ty.bits() as usize / 4));
    }
    value.format(scope, radix(format)).map_err(Error::refused)
}

impl Session {
    /// What names mean in the selected frame.
    pub(crate) fn scope(&mut self) -> Result<Present<'_>, Error> {
        let is_inside = self.stratum() == Stratum::Sail || self.cursor.substep > 0;
        if is_inside {
            self.inside()?;
        }
        let inside = self.cursor.inside.as_ref().filter(|_| is_inside).map(|(_, inside)| inside);
        Ok(Present::new(&self.atlas, self.modes.active()).in_frame(self.cursor.level(), inside))
    }

    pub(crate) fn evaluate(&mut self, text: &str) -> Result<Value, Error> {
        Ok(Expression::parse("expression", text.trim())?.evaluate(&mut self.scope()?)?)
    }

    /// The value of an expression that is a known integer or address, extended by its type.
    pub fn integer(&mut self, text: &str) -> Result<i64, Error> {
        let value = Expression::parse("expression", text.trim())?.integer(&mut self.scope()?)?;
        let symbolic =
            || Error::refused(format!("{value} is symbolic; `concretize` picks a value"));
        value.as_u64().map(|bits| bits as i64).ok_or_else(symbolic)
    }

    /// The address that an expression stands for. An array or a function stands for its own.
    pub(crate) fn address_of(&mut self, text: &str) -> Result<u64, Error> {
        let value = self.evaluate(text)?;
        let address = match value.place {
            Place::Memory { address, .. } if !value.ty.is_scalar() => address,
            _ => Expression::parse("expression", text.trim())?.integer(&mut self.scope()?)?,
        };
        let known = address
            .as_u64()
            .map(|address| strata_program::low_bits(address, self.atlas.program().xlen));
        known.ok_or_else(|| {
            Error::refused(format!("the address {address} is symbolic; `concretize` picks one"))
        })
    }

    fn formatted(&mut self, format: Format, text: &str) -> Result<String, Error> {
        if self.stratum() == Stratum::Sail && format == Format::Natural {
            let local = self.inside()?.locals.iter().find(|local| local.name == text);
            if let Some(local) = local {
                return Ok(local.value.clone());
            }
        }
        if format == Format::Instruction {
            let address = self.address_of(text)?;
            let instruction = self
                .instruction_at(address)
                .ok_or_else(|| Error::refused(format!("there is no code at {address:#x}")))?;
            return Ok(self.instruction_text(instruction));
        }
        let value = self.evaluate(text)?;
        show(&value, format, &mut self.scope()?)
    }

    pub(crate) fn print(&mut self, format: Format, text: &str) -> Result<Reply, Error> {
        let value = self.formatted(format, text)?;
        let address = value.strip_prefix("0x").filter(|_| format == Format::Natural);
        let symbol = address
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .filter(|&address| address != 0 && self.stratum() != Stratum::Sail)
            .and_then(|address| self.atlas.describe(address));
        Ok(Reply::Value { expression: text.to_owned(), value, symbol })
    }

    /// A record that the type is, or points to, is shown with its members.
    pub(crate) fn describe_type(&mut self, text: &str) -> Result<Report, Error> {
        let named = self.atlas.program().named_type(text);
        let ty = self.evaluate(text).map(|value| value.ty).or_else(|error| named.ok_or(error))?;
        let report = Report::titled(format!("type = {ty}"));
        if let Type::Enum(enumeration) = &ty {
            let row = |(name, bits): &(String, u64)| {
                let signed = strata_program::sign_extend(*bits, enumeration.bits).to_string();
                [name.clone(), if enumeration.signed { signed } else { bits.to_string() }]
            };
            return Ok(report.table(["Name", "Value"], enumeration.enumerators.iter().map(row)));
        }
        let Type::Record(record) = ty.pointee().unwrap_or(&ty) else { return Ok(report) };
        let row = |member: &Member| {
            let width =
                member.bit_field.map(|field| format!(":{}", field.width)).unwrap_or_default();
            [
                member.offset.to_string(),
                format!("{}{width}", member.ty),
                member.name.clone().unwrap_or_default(),
            ]
        };
        Ok(report.table(["Offset", "Type", "Member"], record.members().iter().map(row)))
    }

    pub(crate) fn add_display(&mut self, format: Format, text: &str) -> Result<Reply, Error> {
        let reply = self.print(format, text)?;
        let id = self.displays.last().map_or(1, |last| last.id + 1);
        self.displays.push(Display { id, format, text: text.to_owned() });
        Ok(reply)
    }

    pub(crate) fn remove_displays(&mut self, ids: &[u32]) -> Result<Reply, Error> {
        if let Some(id) =
            ids.iter().find(|id| self.displays.iter().all(|display| display.id != **id))
        {
            return Err(Error::not_found("display", id, []));
        }
        self.displays.retain(|display| !ids.is_empty() && !ids.contains(&display.id));
        Ok(Reply::message(format!("{} still displayed", self.displays.len())))
    }

    pub(crate) fn displayed(&mut self) -> Vec<Variable> {
        let wanted: Vec<_> =
            self.displays.iter().map(|display| (display.format, display.text.clone())).collect();
        let cause =
            |error: Error| format!("<{}>", error.to_string().lines().next().unwrap_or_default());
        wanted
            .into_iter()
            .map(|(format, name)| Variable {
                value: self.formatted(format, &name).unwrap_or_else(cause),
                name,
            })
            .collect()
    }

    /// The selected frame's variables that are `wanted`.
    pub(crate) fn variables(
        &mut self,
        wanted: fn(&strata_program::Variable) -> bool,
    ) -> Vec<Variable> {
        let scope =
            &mut Present::new(&self.atlas, self.modes.active()).in_frame(self.cursor.level(), None);
        let variables = scope.variables().into_iter().filter(wanted);
        let row = |variable: strata_program::Variable| {
            let value = Value::of_variable(&variable, scope)
                .and_then(|value| value.format(scope, Radix::Natural));
            Variable {
                name: variable.name,
                value: value.unwrap_or_else(|cause| format!("<{cause}>")),
            }
        };
        variables.map(row).collect()
    }

    /// What a function that has just returned gave, if its type is known and fits a register.
    pub(crate) fn result_of(&mut self, function: &Function) -> Option<String> {
        let (ty, program) = (function.signature.result.clone(), self.atlas.program());
        let is_float = matches!(ty, Type::Float { bits } if bits <= program.float_abi.bits());
        if !function.signature.declared
            || !ty.is_scalar()
            || (!is_float && ty.bits() > program.xlen)
        {
            return None;
        }
        let scope = &mut Present::new(&self.atlas, self.modes.active());
        let register = scope.register(if is_float { "fa0" } else { "a0" }, Moment::Now).ok()??;
        Value { ty, ..register }.format(scope, Radix::Natural).ok()
    }

    pub(crate) fn assign(&mut self, place: &str, text: &str) -> Result<Reply, Error> {
        let target = self.evaluate(place)?;
        let new =
            Expression::parse("expression", text)?.assigned(&target.ty, &mut self.scope()?)?;
        let remark = self.make_change(self.change_of(place, &target, new)?)?;
        let value = self.formatted(Format::Natural, place).unwrap_or_else(|_| text.to_owned());
        Ok(Reply::message(format!(
            "{place} = {value}{}",
            remark.map(|remark| format!("\n{remark}")).unwrap_or_default()
        )))
    }

    /// The change that gives `target`, which the user called `place`, a new value.
    pub(crate) fn change_of(
        &self,
        place: &str,
        target: &Value,
        new: Term,
    ) -> Result<Change, Error> {
        let refuse = |why: &str| Error::refused(format!("cannot change `{place}`: {why}"));
        Ok(match &target.place {
            Place::Memory { address, .. } if new.width() <= 64 => Change::Memory(
                address.as_u64().ok_or_else(|| refuse("its address is symbolic"))?,
                new.into(),
            ),
            Place::Register { .. } if self.cursor.frame > 0 => {
                return Err(refuse("select frame 0 to change a register"));
            }
            Place::Register { name, .. } => match self.atlas.registers.named(name) {
                Some(Register::Slot(info)) if info.leaf.is_constant() => {
                    return Err(refuse("it is hard-wired"));
                }
                Some(Register::Slot(info)) => {
                    Change::Register(info.slot, widened(new, &target.ty, info.width).into())
                }
                Some(Register::Csr(csr)) => Change::Csr(
                    csr.number,
                    new.as_u64().ok_or_else(|| refuse("a control register takes known bits"))?,
                ),
                None => return Err(Error::not_found("register", name, [])),
            },
            Place::OptimisedOut => return Err(refuse("it is optimised out here")),
            _ => return Err(refuse("it is not a register, or memory of up to 8 bytes")),
        })
    }

    pub(crate) fn make_change(&mut self, change: Change) -> Result<Option<String>, Error> {
        let before = self.modes.active().hart().clone();
        let remark = self.modes.active().change(change)?;
        let stays = before.get(self.atlas.model.pc()) == self.modes.active().pc();
        let unentered = if stays { self.cursor.unentered } else { 0 };
        self.cursor.leave_instruction();
        (self.cursor.unentered, self.cursor.previous) = (unentered, Some(before));
        Ok(remark)
    }

    pub(crate) fn info(&mut self, topic: &Info) -> Result<Reply, Error> {
        let listed = |rows: Vec<Variable>, none: &str| match rows.is_empty() {
            true => Report::titled(none),
            false => Report::default()
                .lines(rows.iter().map(|row| format!("{} = {}", row.name, row.value))),
        };
        let report = match topic {
            Info::Registers(_) | Info::AllRegisters => return self.info_registers(topic),
            Info::Breakpoints => self.stops.list(),
            Info::Bookmarks => self.modes.concrete.list_bookmarks(),
            Info::Branches => self.modes.concrete.list_branches(),
            Info::Checkpoints => self.modes.concrete.describe_checkpoints(),
            Info::Locals | Info::Args if self.stratum() == Stratum::Sail => {
                listed(self.inside()?.locals.clone(), "no Sail variables are in scope")
            }

            Info::Locals => listed(
                self.variables(|variable| !variable.is_parameter),
                "no locals are known here",
            ),
            Info::Args => listed(
                self.variables(|variable| variable.is_parameter),
                "no parameters are known here",
            ),
            Info::Display => {
                let shown = self.displayed().into_iter().zip(&self.displays);
                listed(
                    shown
                        .map(|(row, display)| Variable {
                            name: format!("{}: {}", display.id, row.name),
                            ..row
                        })
                        .collect(),
                    "nothing is displayed",
                )
            }
            Info::Line(location) => self.describe_line(location)?,
            Info::Functions(part) => self.symbols(part, SymbolKind::Function),
            Info::Variables(part) => self.symbols(part, SymbolKind::Object),
            Info::Source => {
                Report::titled(&*self.focus().1.map_or_else(|| self.first_place(), Ok)?.file)
            }
            Info::Libraries => match &self.atlas.images[1..] {
                [] => Report::titled("no shared libraries are loaded"),
                libraries => Report::default().lines(libraries.iter().map(|it| it.name.clone())),
            },
            Info::Symbol(text) => {
                let address = self.address_of(text)?;
                Report::titled(
                    self.atlas
                        .describe(address)
                        .unwrap_or_else(|| format!("no symbol covers {address:#x}")),
                )
            }
            Info::Model => Report::titled(self.model_name())
                .lines(self.recorded_on.iter().map(|model| format!("recorded on {model}"))),
        };
        Ok(report.into())
    }

    fn symbols(&self, part: &str, kind: SymbolKind) -> Report {
        let symbols = self
            .atlas
            .program()
            .symbols
            .iter()
            .chain(self.atlas.generated.iter().flat_map(|symbols| symbols.iter()));
        let mut matching =
            symbols.filter(|symbol| symbol.kind == kind && symbol.display_name().contains(part));
        let rows = matching
            .by_ref()
            .take(MOST_SYMBOLS)
            .map(|symbol| [format!("{:#x}", symbol.address), symbol.display_name().into_owned()]);
        let report = Report::default().table(["Address", "Name"], rows);
        report.lines(matching.next().map(|_| "more follow; add a part of the name to list fewer"))
    }
}

/// A value as the psABI keeps it in a wider register: a float boxed, and 32 bits sign-extended.
fn widened(bits: Term, ty: &Type, width: u32) -> Term {
    match ty.integer() {
        None if bits.width() < width => Term::ones(width - bits.width()).concat(bits),
        integer => bits.resize(width, integer.is_some_and(|(bits, signed)| signed || bits == 32)),
    }
}
