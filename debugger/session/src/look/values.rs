//! The values of expressions and variables.

use crate::look::Look;
use crate::scope::FrameScope;
use strata_program::{Function, Member, Type};
use strata_property::{Expression, Moment, Place, Radix, Scope, Value};
use strata_protocol::command::Format;
use strata_protocol::view::Variable;
use strata_protocol::{Error, Reply, Report};
use strata_term::Term;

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

pub(super) fn show(value: &Value, format: Format, scope: &mut FrameScope) -> Result<String, Error> {
    if format == Format::PaddedHex
        && let Some(bits) = value.bits(scope).ok().and_then(Term::as_constant)
    {
        return Ok(format!("0x{bits:00$x}", value.ty.bits() as usize / 4));
    }
    value.format(scope, radix(format)).map_err(Error::refused)
}

impl Look<'_> {
    /// What names mean in the selected frame.
    pub(crate) fn scope(&mut self) -> FrameScope<'_> {
        let scope = FrameScope::new(self.code, self.modes.active());
        scope.in_frame(self.cursor.level()).with_overlays(&self.cursor.overlays)
    }

    pub(crate) fn evaluate(&mut self, text: &str) -> Result<Value, Error> {
        Ok(Expression::parse("expression", text.trim())?.evaluate(&mut self.scope())?)
    }

    /// The value of an expression that is a known integer or address, extended by its type.
    pub fn integer(&mut self, text: &str) -> Result<i64, Error> {
        let value = Expression::parse("expression", text.trim())?.integer(&mut self.scope())?;
        let symbolic =
            || Error::refused(format!("{value} is symbolic; `concretize` picks a value"));
        value.as_u64().map(|bits| bits as i64).ok_or_else(symbolic)
    }

    /// The address that an expression stands for. An array or a function stands for its own.
    pub(crate) fn address_of(&mut self, text: &str) -> Result<u64, Error> {
        let value = self.evaluate(text)?;
        let address = match value.place {
            Place::Memory { address, .. } if !value.ty.is_scalar() => address,
            _ => Expression::parse("expression", text.trim())?.integer(&mut self.scope())?,
        };
        let known = address
            .as_u64()
            .map(|address| strata_program::low_bits(address, self.code.program().xlen));
        known.ok_or_else(|| {
            Error::refused(format!("the address {address} is symbolic; `concretize` picks one"))
        })
    }

    pub(super) fn formatted(&mut self, format: Format, text: &str) -> Result<String, Error> {
        let mut inner = self.cursor.overlays.iter().flat_map(|overlay| overlay.locals());
        if format == Format::Natural
            && let Some(local) = inner.find(|local| local.name == text)
        {
            return Ok(local.value.clone());
        }
        if format == Format::Instruction {
            let address = self.address_of(text)?;
            let instruction = self
                .instruction_at(address)
                .ok_or_else(|| Error::refused(format!("there is no code at {address:#x}")))?;
            return Ok(self.instruction_text(instruction));
        }
        let value = self.evaluate(text)?;
        show(&value, format, &mut self.scope())
    }

    pub(crate) fn print(&mut self, format: Format, text: &str) -> Result<Reply, Error> {
        let value = self.formatted(format, text)?;
        let address = value.strip_prefix("0x").filter(|_| format == Format::Natural);
        let symbol = address
            .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            .filter(|&address| address != 0 && self.inner_hart().is_none())
            .and_then(|address| self.code.describe(address));
        Ok(Reply::Value { expression: text.to_owned(), value, symbol })
    }

    /// A record that the type is, or points to, is shown with its members.
    pub(crate) fn describe_type(&mut self, text: &str) -> Result<Report, Error> {
        let named = self.code.program().named_type(text);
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

    /// The selected frame's variables that are `wanted`.
    pub(crate) fn variables(
        &mut self,
        wanted: fn(&strata_program::Variable) -> bool,
    ) -> Vec<Variable> {
        let scope =
            &mut FrameScope::new(self.code, self.modes.active()).in_frame(self.cursor.level());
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
        let (ty, program) = (function.signature.result.clone(), self.code.program());
        let is_float = matches!(ty, Type::Float { bits } if bits <= program.float_abi.bits());
        if !function.signature.declared
            || !ty.is_scalar()
            || (!is_float && ty.bits() > program.xlen)
        {
            return None;
        }
        let scope = &mut FrameScope::new(self.code, self.modes.active());
        let register = scope.register(if is_float { "fa0" } else { "a0" }, Moment::Now).ok()??;
        Value { ty, ..register }.format(scope, Radix::Natural).ok()
    }
}
