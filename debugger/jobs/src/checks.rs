//! Validation, equivalence and synthesis: loading what they work on, and opening a failing run.

use crate::FailingRun;
use std::sync::Arc;
use strata_base::Control;
use strata_isa::Model;
use strata_property::{Expression, parse_goal};
use strata_protocol::Error;
use strata_subject::tril::{compile_unit, models};
use strata_subject::{OpenOptions, PlatformKind, Subject, read_tril};
use strata_tril::{Comparison, Divergence, Finding, Round, Side, Sketch, Synthesis, Wanted};

/// What [`validate`] found.
pub struct Validation {
    /// The verdict and the four reports.
    pub finding: Finding,
    divergence: Option<Divergence>,
    subject: Subject,
}

/// Checks a TRIL file against its code, after replacing the instructions that `patches` name.
pub fn validate(
    options: &OpenOptions,
    patches: &[String],
    wants_certificate: bool,
    control: &Control,
) -> Result<Validation, Error> {
    let (compiled, model) = compile_unit(read_tril(options)?, patches, options)?;
    let unit = &compiled.unit;
    let is_entry =
        |&id: &_| options.function.as_ref().map_or(unit.is_own(id), |_| id == unit.entry());
    let entries: Vec<_> = unit.function_ids().filter(is_entry).collect();
    let strata_tril::Validation { finding, divergence } =
        strata_tril::validate(&compiled, &entries, &model, wants_certificate, control)?;
    Ok(Validation { finding, divergence, subject: Subject::of_compiled(compiled, model, options) })
}

impl Validation {
    /// The run that stands before the first node whose value differs, if there is one.
    pub fn failing_run(&self) -> Result<Option<FailingRun>, Error> {
        let Some((found, compiled)) = self.divergence.as_ref().zip(self.subject.tril.as_ref())
        else {
            return Ok(None);
        };
        compiled.unit.require_callees()?;
        if !found.input.memory.is_empty() {
            return Err(Error::refused(
                "this run cannot be opened, because it needs memory outside the buffers of its arguments",
            ));
        }
        let function = compiled.declaration(found.entry);
        let input = &found.input;
        let run = FailingRun::new(&self.subject, function, input.arguments.clone(), input.args());
        Ok(Some(FailingRun { tick: found.tick, node: found.node, ..run }))
    }
}

/// Loads one side of a comparison, as a user-mode function.
fn side(options: &OpenOptions) -> Result<(Side, Arc<Model>), Error> {
    let subject =
        Subject::load(&OpenOptions { platform: Some(PlatformKind::Linux), ..options.clone() })?;
    let file = options.file.display();
    let unnamed = || {
        Error::refused(format!("{file} is an ELF file, so name a function in it: {file}:FUNCTION"))
    };
    let function = subject.function.ok_or_else(unnamed)?;
    let name =
        options.function.as_ref().map_or(file.to_string(), |function| format!("{file}:{function}"));
    Ok((Side { name, program: subject.program, function, tril: subject.tril }, subject.model))
}

fn precondition(requires: Option<&str>) -> Result<Option<Expression>, Error> {
    Ok(requires.map(|text| Expression::parse("the precondition", text)).transpose()?)
}

/// Decides whether two functions, each in TRIL or in an ELF file, do the same.
pub fn equiv(
    [left, right]: &[OpenOptions; 2],
    requires: Option<&str>,
    initial_memory: bool,
    control: &Control,
) -> Result<Finding, Error> {
    let ((first, model), (second, _)) = (side(left)?, side(right)?);
    let comparison = Comparison {
        sides: [first, second],
        model,
        requires: precondition(requires)?,
        sysroot: left.sysroot.clone(),
        initial_memory,
    };
    Ok(strata_tril::equiv(&comparison, control)?)
}

/// What a function with holes is to become.
pub enum Aim<'a> {
    /// Equal to this function.
    Like(&'a OpenOptions),
    /// Such that this formula or phrase holds.
    Ensures(&'a str),
}

/// Finds values for the holes of a TRIL file. `show` sees each round as it ends.
pub fn synth(
    options: &OpenOptions,
    aim: Aim,
    requires: Option<&str>,
    control: &Control,
    show: impl FnMut(Round),
) -> Result<Synthesis, Error> {
    let (unit, [model, assembler]) = (read_tril(options)?, models(options)?);
    let wanted = match aim {
        Aim::Like(reference) => Wanted::Like(side(reference)?.0),
        Aim::Ensures(text) => Wanted::Ensures(parse_goal("the property", text)?),
    };
    let sketch = Sketch {
        unit,
        wanted,
        requires: precondition(requires)?,
        model,
        assembler,
        sysroot: options.sysroot.clone(),
    };
    Ok(strata_tril::synthesise(&sketch, control, show)?)
}
