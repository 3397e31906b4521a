//! Running TRIL's trees in the interpreter.

use crate::RunOutcome;
use crate::outcome::{GAVE_UP, SIGNALLED, SIGSEGV};
use strata_base::Control;
use strata_history::launch;
use strata_machine::Memory;
use strata_platform::CallLayout;
use strata_program::{format_buffer, format_scalar};
use strata_protocol::Error;
use strata_subject::Subject;
use strata_tril::{Event, Interpreter};

const NODES_BETWEEN_CHECKS: u64 = 1 << 14;

/// Runs the subject's function in the interpreter, on the memory that its code would start with.
/// Also gives the call, and the memory as it was left.
pub fn interpret_call(
    subject: &Subject,
    control: &Control,
) -> Result<(RunOutcome, CallLayout, Memory), Error> {
    let only_tril = || {
        Error::refused(format!(
            "{} is not TRIL, so it runs only as machine code",
            subject.program.name
        ))
    };
    let compiled = subject.tril.as_ref().ok_or_else(only_tril)?;
    let launched = launch(subject, subject.arguments()?, None)?;
    let (call, mut memory) =
        (launched.call.ok_or_else(only_tril)?, launched.beginning.machine.memory);
    let (stack, unit) = (call.stack.start..call.stack_pointer, &compiled.unit);
    let mut interpreter = Interpreter::new(unit, &compiled.addresses, stack);
    interpreter.enter(unit.entry(), &call.arguments, &mut memory).map_err(Error::part)?;
    let mut outcome = RunOutcome::default();
    let (status, why) = loop {
        outcome.instructions += 1;
        match interpreter.step(&mut memory) {
            Ok(Event::Finished(result)) => {
                let bits = result.and_then(|result| result.as_u64()).unwrap_or_default();
                outcome.result.push(format_scalar(&call.signature.result, bits));
                for buffer in &call.buffers {
                    let mut bytes = vec![0; buffer.size as usize];
                    memory.peek(buffer.address, &mut bytes).map_err(Error::part)?;
                    outcome.result.push(format_buffer(&buffer.element, &bytes));
                }
                return Ok((outcome, call, memory));
            }
            Ok(_)
                if outcome.instructions.is_multiple_of(NODES_BETWEEN_CHECKS)
                    && control.check().is_err() =>
            {
                break (
                    GAVE_UP,
                    "the time limit was reached, so the outcome is UNKNOWN".to_owned(),
                );
            }
            Ok(_) => {}
            Err(fault) => break (SIGNALLED + SIGSEGV, fault.to_string()),
        }
    };
    let function = &unit[interpreter.top().function];
    let node = interpreter.top().next_node();
    let place = node.map(|node| {
        format!(
            " at {} ({}:{})",
            function.describe(node),
            function.source.name(),
            function[node].line
        )
    });
    let message = format!("stopped in {}{}: {why}", function.name, place.unwrap_or_default());
    Ok((RunOutcome { status, messages: vec![message], ..outcome }, call, memory))
}
