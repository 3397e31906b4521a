//! Where a thread keeps the variables of a library, as glibc's dynamic loader records it.

use strata_history::Execution;
use strata_subject::CodeMap;

/// `tp`, by its DWARF number.
const THREAD_POINTER: u16 = 4;
/// A list that is damaged can go round.
const MOST_LIBRARIES: usize = 4096;

/// The word that is `index` words from `base`.
pub(crate) fn word(
    code: &CodeMap,
    execution: &mut dyn Execution,
    base: u64,
    index: i64,
) -> Option<u64> {
    let size = code.program().xlen / 8;
    execution.machine().load(base.wrapping_add_signed(index * i64::from(size)), size).ok()?.known()
}

/// The shown thread's storage for the library that is loaded with this bias.
pub(super) fn storage_of_library(
    code: &CodeMap,
    execution: &mut dyn Execution,
    bias: u64,
) -> Option<u64> {
    // The loader's list begins at the second word. An entry has its bias first, and the next entry fourth.
    let list = code.images().iter().find_map(|image| image.symbols.address_of("_r_debug"))?;
    let mut entry = word(code, execution, list, 1)?;
    for _ in 0..MOST_LIBRARIES {
        if word(code, execution, entry, 0)? == bias {
            return storage_of_entry(code, execution, entry);
        }
        entry = word(code, execution, entry, 3)?;
    }
    None
}

/// The shown thread's storage for the file that has this entry in the dynamic loader's list.
pub(crate) fn storage_of_entry(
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
