//! The values of expressions and variables.

use crate::look::Look;
use crate::scope::FrameScope;
use std::ops::Range;
use strata_base::Control;
use strata_program::{Function, Type};
use strata_property::{Expression, Moment, Place, Radix, Scope, Tree, Value};
use strata_protocol::Error;
use strata_protocol::command::Format;
use strata_protocol::values::{Shown, Variable};

/// How many ticks back a variable that is optimised out is looked for: by `print`, and for each of
/// many in a listing.
const REACH: u64 = 1 << 28;
const LISTING_REACH: u64 = 1 << 22;
/// How many values are read for each child that is asked for.
const CHILD_BUDGET: usize = 64;

fn radix(format: Format) -> Radix {
    match format {
        Format::Natural | Format::String => Radix::Natural,
        Format::Raw => Radix::Raw,
        Format::Hex => Radix::Hex,
        Format::PaddedHex => Radix::PaddedHex,
        Format::Signed => Radix::Signed,
        Format::Unsigned => Radix::Unsigned,
        Format::Octal => Radix::Octal,
        Format::Binary => Radix::Binary,
        Format::Char => Radix::Character,
        Format::Address | Format::Instruction => Radix::Address,
        Format::Float => Radix::Float,
    }
}

/// Fails if nothing of the value can be read.
pub(super) fn read(value: &Value, format: Format, scope: &mut FrameScope) -> Result<Tree, Error> {
    let tree = scope.tree(value, radix(format));
    tree.failure().map(Error::refused).map_or(Ok(tree), Err)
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

    pub(crate) fn read(&mut self, value: &Value, format: Format) -> Result<Tree, Error> {
        read(value, format, &mut self.scope())
    }

    /// The present value of an expression.
    pub(crate) fn shown(&mut self, format: Format, text: &str) -> Result<Shown, Error> {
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
            return Ok(self.instruction_text(instruction).into());
        }
        let value = self.evaluate(text)?;
        Ok(self.read(&value, format)?.into())
    }

    /// The same, but a variable that is optimised out has the value that it last had.
    pub(crate) fn recovered(
        &mut self,
        format: Format,
        text: &str,
        control: &Control,
    ) -> Result<Shown, Error> {
        let Ok(expression) = Expression::parse("expression", text.trim()) else {
            return self.shown(format, text);
        };
        // Of a variable that is partly there, that part may be all that is wanted.
        let present = self.shown(format, text);
        if present.as_ref().is_ok_and(|it| it.tree().is_none_or(|tree| tree.gaps() == 0)) {
            return present;
        }
        let (mut names, mut ticks) = (Vec::new(), Vec::new());
        for name in expression.names() {
            if let Ok(Some(now)) = self.scope().variable(name, Moment::Now)
                && let Some((value, tick)) = self.recover(name, &now, REACH, control)?
            {
                names.push((name.to_owned(), value));
                ticks.push(tick);
            }
        }
        if names.is_empty() {
            return present;
        }
        let scope = &mut self.scope().with_names(&names);
        let tree = read(&expression.evaluate(scope)?, format, scope)?;
        Ok(Tree { as_of: ticks.into_iter().min(), ..tree }.into())
    }

    pub(crate) fn children(
        &mut self,
        value: &Value,
        wanted: Range<u64>,
        format: Format,
    ) -> Vec<Variable> {
        let children =
            self.scope().reader(radix(format)).with_budget(CHILD_BUDGET).children(value, wanted);
        children.into_iter().map(Variable::from).collect()
    }

    /// An expression with the members that can follow it; none if it means nothing.
    pub(crate) fn members_of(&mut self, text: &str) -> (String, Vec<String>) {
        let names = self.evaluate(text).map(|value| value.member_names(&mut self.scope()));
        (text.to_owned(), names.unwrap_or_default())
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
            let value = scope.value_of(&variable);
            Variable::new(variable.name, scope.tree(&value, Radix::Natural))
        };
        variables.map(row).collect()
    }

    /// The same, but one that is optimised out has the value that it last had.
    pub(crate) fn recovered_variables(
        &mut self,
        wanted: fn(&strata_program::Variable) -> bool,
        control: &Control,
    ) -> Result<Vec<Variable>, Error> {
        let (mut variables, mut seen) = (self.variables(wanted), std::collections::HashSet::new());
        // A name means the innermost variable that has it, and that comes first.
        for Variable { name, value } in
            variables.iter_mut().filter(|it| seen.insert(it.name.clone()))
        {
            if let Some(now) = value.tree()
                && let Some((last, tick)) =
                    self.recover(name, &now.value, LISTING_REACH, control)?
            {
                *value =
                    Tree { as_of: Some(tick), ..self.scope().tree(&last, Radix::Natural) }.into();
            }
        }
        Ok(variables)
    }
}

/// What a function that has just returned gave, if its type is known. `buffer` is what it was given in
/// `a0`, without which a large result cannot be found.
pub(crate) fn function_result(
    function: &Function,
    buffer: Option<u64>,
    scope: &mut FrameScope,
) -> Option<Tree> {
    let (ty, program) = (function.signature.result.clone(), scope.program()?);
    (function.signature.declared && ty.size() > 0).then_some(())?;
    let is_float = matches!(ty, Type::Float { bits } if bits <= program.float_abi.bits());
    // What fits one register may be symbolic.
    let value = if is_float || ty.is_scalar() && ty.bits() <= program.xlen {
        let register = scope.register(if is_float { "fa0" } else { "a0" }, Moment::Now).ok()??;
        Value { ty, ..register }
    } else {
        scope.result(&ty, buffer)?
    };
    read(&value, Format::Natural, scope).ok()
}
