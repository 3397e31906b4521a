//! What GDB asks about a Linux process, read from its memory.

use crate::scope::word;
use strata_gdb::server::Process;
use strata_history::Execution;
use strata_isa::Environment;
use strata_subject::CodeMap;

const LONGEST_VECTOR: usize = 64;

/// The machine must be at its first instruction, where the stack holds the count of arguments, then
/// the arguments and the environment, each ended by zero, and then the auxiliary vector.
pub(super) fn at_start(
    code: &CodeMap,
    execution: &mut dyn Execution,
    is_call: bool,
) -> Option<Process> {
    (code.model.environment() == Environment::User).then_some(())?;
    let stack = code.registers.stack_pointer(execution.machine())?;
    let mut words =
        (1..).map_while(|index| word(code, execution, stack, index).filter(|_| !is_call));
    (0..2).for_each(|_| _ = words.find(|&word| word == 0));
    let mut auxiliary_vector = Vec::new();
    for (key, value) in std::iter::from_fn(|| words.next().zip(words.next())).take(LONGEST_VECTOR) {
        for word in [key, value] {
            auxiliary_vector.extend(&word.to_le_bytes()[..code.program().xlen as usize / 8]);
        }
        if key == 0 {
            break;
        }
    }
    let path = std::path::absolute(&code.program().name).ok()?;
    Some(Process { executable: path.display().to_string(), auxiliary_vector })
}
