//! What GDB asks about a Linux process, read from its memory.

use strata_gdb::server::Process;
use strata_history::Execution;
use strata_isa::Environment;
use strata_subject::CodeMap;

/// `tp`, by its DWARF number.
const THREAD_POINTER: u16 = 4;
const LONGEST_VECTOR: usize = 64;

fn word(code: &CodeMap, execution: &mut dyn Execution, base: u64, index: i64) -> Option<u64> {
    let size = code.program().xlen / 8;
    execution.machine().load(base.wrapping_add_signed(index * i64::from(size)), size).ok()?.known()
}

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

/// The running thread's storage for the file that has this entry in the dynamic loader's list.
pub(super) fn thread_storage(
    code: &CodeMap,
    execution: &mut dyn Execution,
    link_map: u64,
) -> Option<u64> {
    let pointer = execution.hart().get(code.registers.by_dwarf_number(THREAD_POINTER)?);
    // The program's own comes first.
    if link_map == 0 || word(code, execution, link_map, 0)? == code.program().bias {
        return Some(pointer).filter(|&pointer| pointer != 0);
    }
    // The C library tells debuggers where that entry has its number: after a size and a count.
    let mut symbols = code.images().iter().map(|image| &image.symbols);
    let field = symbols.find_map(|it| it.address_of("_thread_db_link_map_l_tls_modid"))?;
    let offset = execution.machine().load(field.wrapping_add(8), 4).ok()?.known()?;
    let number = word(code, execution, link_map.wrapping_add(offset), 0)?;
    // The table of each file's storage has entries of two words, and its length before them.
    let table = word(code, execution, pointer, -2)?;
    (1..=word(code, execution, table, -2)?.min(u32::MAX.into())).contains(&number).then_some(())?;
    // Until the thread first uses it, its address is zero or all ones.
    word(code, execution, table, 2 * number as i64)
        .filter(|&address| address != 0 && address & 1 == 0)
}
