//! Trace equivalence and bounded exploration: one run in the interpreter and on the machine.

use super::build::Build;
use crate::l1::interpreter::{Logged, interpret};
use crate::l1::l0::{COUNTER, WORD};
use crate::l1::run::{Observed, Run};
use crate::l1::to_tril::MEMORY_PARAMETER;
use crate::native::NativeCall;
use rustc_hash::FxHashSet;
use strata_base::{Control, Diagnostic};
use strata_machine::{Halt, Stop};
use strata_tril::INSTRUCTION_BYTES;

/// A run in which the code does not do what the L1 says.
#[derive(Clone, Debug)]
pub struct Difference {
    pub run: Run,
    pub what: String,
}

#[derive(Default)]
pub(super) struct Traced {
    /// Zero if time ran out first.
    pub steps: u64,
    pub states: usize,
    pub difference: Option<Difference>,
}

pub(super) fn compare(build: &Build, run: &Run, control: &Control) -> Result<Traced, Diagnostic> {
    let first = interpret(build.program, &Run::default(), control, &mut |_| {});
    let mut states: FxHashSet<Vec<u64>> = first.into_iter().map(|start| start.fields).collect();
    let wanted = interpret(build.program, run, control, &mut |logged| {
        if let Logged::Finished(fields) = logged {
            states.insert(fields.iter().filter_map(|field| field.as_u64()).collect());
        }
    });
    let mut call =
        NativeCall::start(build.compiled, build.model, run.arguments(build.program, build.l0))?;
    let failure = run_code(build, run.steps, &mut call, control);
    let (Ok(wanted), Ok(())) = (wanted, control.check()) else { return Ok(Traced::default()) };
    let got = Observed::in_buffers(build.program, build.l0, |parameter| call.words(parameter));
    let what = failure.or_else(|| first_difference(build, &wanted, &got));
    let difference = what.map(|what| Difference { run: run.clone(), what });
    Ok(Traced { steps: run.steps, states: states.len(), difference })
}

/// Runs to the end, or, if the code has a later limit of its own, until it has counted `steps`.
fn run_code(build: &Build, steps: u64, call: &mut NativeCall, control: &Control) -> Option<String> {
    let code = &build.compiled.routines[0].code;
    let budget =
        steps.saturating_add(2).saturating_mul((code.end - code.start) / INSTRUCTION_BYTES);
    let counter = (build.l0.offset_of(COUNTER) / WORD) as usize;
    let is_cut = build.limit.is_some_and(|limit| steps < limit);
    while call.instructions() < budget {
        // A step takes more than one instruction, so this cannot overshoot.
        let left = steps.saturating_sub(call.words(MEMORY_PARAMETER)[counter]);
        match call.run(if is_cut { left } else { budget }, control) {
            Stop::Limit if is_cut && left == 0 => return None,
            Stop::Limit => {}
            Stop::Halted(Halt::Returned) if !is_cut => return None,
            Stop::Halted(halt) => return Some(format!("the code stops too soon: {halt}")),
            _ => break,
        }
    }
    Some(format!("the code is still running after {budget} instructions"))
}

fn first_difference(build: &Build, wanted: &Observed, got: &Observed) -> Option<String> {
    let unequal = |wanted: &[u64], got: &[u64]| {
        let index = wanted.iter().zip(got).position(|(wanted, got)| wanted != got)?;
        Some((index, format!("is {} in L1, but {} in the code", wanted[index], got[index])))
    };
    let each = build.program.outputs_per_step();
    let output = unequal(&wanted.outputs, &got.outputs).map(|(index, values)| {
        format!("output {}, of step {}, {values}", index + 1, index / each + 1)
    });
    let field = unequal(&wanted.fields, &got.fields)
        .map(|(index, values)| format!("{} {values}", build.program.field_names()[index]));
    output.into_iter().chain(field).reduce(|output, field| format!("{output}; at the end, {field}"))
}
