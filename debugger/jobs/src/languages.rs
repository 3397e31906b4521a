//! Runs and checks of programs in the languages above TRIL, where those need machine code.

use crate::interpret::interpret_call;
use crate::outcome::{GAVE_UP, SIGNALLED, SIGSEGV};
use crate::{FailingRun, RunOutcome, RunStratum};
use strata_base::{Control, Interruption, Source, Verdict};
use strata_history::launch;
use strata_languages::l1::{self, Build, L1, Logged, Observed, Run, Validation};
use strata_languages::rubevm::{self, Disagreement, NARROW_BITS, Outcome, RubeVm};
use strata_machine::{Halt, Journal, Memory, Stop, Tick, Triggers};
use strata_platform::CallLayout;
use strata_program::{Argument, Type, format_scalar};
use strata_protocol::Error;
use strata_subject::{OpenOptions, Subject};

/// Runs an L1 program. `log` hears the reference interpreter, which is the source stratum.
pub fn run_l1(
    subject: &Subject,
    l1: &L1,
    stratum: RunStratum,
    control: &Control,
    log: &mut dyn FnMut(Logged),
) -> Result<Result<Observed, Interruption>, Error> {
    let arguments = subject.arguments()?;
    let observed = |call: &CallLayout, memory: &Memory| {
        Observed::in_buffers(&l1.program, &l1.l0, |parameter| {
            let buffer = call.buffers.iter().filter(|buffer| buffer.parameter == parameter);
            let addresses =
                buffer.flat_map(|buffer| (buffer.address..buffer.address + buffer.size).step_by(8));
            addresses
                .map(|address| memory.peek_value(address, 8).expect("a buffer is mapped"))
                .collect()
        })
    };
    let failure = match stratum {
        RunStratum::Source => {
            return Ok(l1::interpret(&l1.program, &l1.run.clone()?, control, log));
        }
        RunStratum::Tril => match interpret_call(subject, control)? {
            (outcome, call, memory) if outcome.status == 0 => {
                return Ok(Ok(observed(&call, &memory)));
            }
            (outcome, ..) => outcome.messages.join("\n"),
        },
        RunStratum::Machine => {
            let mut launched = launch(subject, arguments, None)?;
            *launched.machine.journal_mut() = Journal::forgetful();
            match (launched.machine.run_to(Tick::MAX, &Triggers::default(), control), launched.call)
            {
                (Stop::Halted(Halt::Returned), Some(call)) => {
                    return Ok(Ok(observed(&call, launched.machine.memory())));
                }
                (Stop::Halted(halt), _) => halt.to_string(),
                _ => "the run was cut short".to_owned(),
            }
        }
    };
    control.check().map_or_else(|why| Ok(Err(why)), |()| Err(Error::refused(failure)))
}

/// Checks an L1 program against its code, after replacing the instructions that `patches` name.
pub fn validate_l1(
    options: &OpenOptions,
    patches: &[String],
    control: &Control,
) -> Result<(Validation, Option<FailingRun>), Error> {
    let subject = Subject::of_source(&Source::read(&options.file)?, patches, options)?;
    let (l1, compiled) =
        subject.written_in::<L1>().zip(subject.tril.clone()).expect("the file's ending is L1's");
    let build = Build {
        program: &l1.program,
        limit: l1.limit,
        l0: &l1.l0,
        compiled: &compiled,
        model: &subject.model,
    };
    let given = options.language.inputs.is_some().then(|| l1.run.clone()).transpose()?;
    let validation = l1::validate(
        &build,
        given.or_else(|| {
            Some(Run::made_up(&l1.program, options.language.steps?.min(l1::MOST_STEPS), &[]))
        }),
        control,
    )?;
    let failing = validation.verdict.counterexample().map(|difference| {
        let arguments = difference.run.arguments(&l1.program, &l1.l0);
        FailingRun { subject: subject.clone(), arguments, tick: Tick(0), node: None }
    });
    Ok((validation, failing))
}

/// How two RubeVM functions were shown to agree.
pub enum Agreement {
    OnBytecode(rubevm::Proof),
    /// By the prover, on the machine code of both.
    ByInvariant,
}

/// Compares `main` with `harness`. Loops that are too long to unroll are left to the prover.
pub fn equiv_rubevm(
    program: &rubevm::Program,
    options: &OpenOptions,
    control: &Control,
) -> Result<Verdict<Agreement, Disagreement>, Error> {
    let is_wide = program.bits > NARROW_BITS;
    let share = control.remaining().filter(|_| is_wide).map(|left| control.with_timeout(left / 2));
    let verdict = rubevm::equiv(program, share.as_ref().unwrap_or(control))?;
    if is_wide && matches!(verdict, Verdict::Unknown(_)) {
        let side = |name: &str| OpenOptions { function: Some(name.to_owned()), ..options.clone() };
        let finding = crate::checks::equiv(&["harness", "main"].map(side), None, false, control)?;
        if finding.verdict.is_safe() {
            return Ok(Verdict::Safe(Agreement::ByInvariant));
        }
    }
    Ok(verdict.map(Agreement::OnBytecode, |found| found))
}

/// Runs a RubeVM function in its reference interpreter, which also sees that a run never ends.
pub(crate) fn interpret_rubevm(
    subject: &Subject,
    rubevm: &RubeVm,
    control: &Control,
) -> Result<RunOutcome, Error> {
    let mut inputs = [0; 3];
    for (input, argument) in inputs.iter_mut().zip(subject.arguments()?) {
        let Argument::Scalar { bits, .. } = argument else {
            return Err(Error::refused("an input is an integer"));
        };
        *input = bits;
    }
    let function = rubevm.program.function(&rubevm.function)?;
    let (status, why) =
        match rubevm::run(&rubevm.program, function, [inputs, [0; 3]], u64::MAX, control) {
            Some(Outcome::Returns(value)) => {
                return Ok(RunOutcome {
                    result: vec![format_scalar(&Type::unsigned(64), value)],
                    ..RunOutcome::default()
                });
            }
            Some(fault @ Outcome::Faults(_)) => {
                (SIGNALLED + SIGSEGV, format!("`{}` {fault}", function.name))
            }
            Some(Outcome::Diverges) => {
                (GAVE_UP, format!("`{}` never ends: its state repeats", function.name))
            }
            None => (GAVE_UP, "the time limit was reached, so the outcome is UNKNOWN".to_owned()),
        };
    Ok(RunOutcome { status, messages: vec![why], ..RunOutcome::default() })
}
