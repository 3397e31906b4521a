//! Generated code that a program describes through GDB's JIT interface: a list of ELF files in its memory.

use std::collections::HashMap;
use std::sync::Arc;
use strata_machine::Memory;
use strata_program::Program;

const DESCRIPTOR: &str = "__jit_debug_descriptor";
/// The list is the program's own, and may be damaged.
const MOST_FILES: usize = 1 << 16;
const LARGEST_FILE: u64 = 1 << 28;
/// How much of each end of a file tells it from an earlier one in the same place.
const SAMPLE_BYTES: u64 = 256;

/// The files that have been read, by address, size and sample; `None` for one that is of no use.
#[derive(Default)]
pub(crate) struct Registered(HashMap<(u64, u64, Vec<u8>), Option<Arc<Program>>>);

fn read(memory: &Memory, address: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    memory.peek(address, &mut bytes).ok().map(|()| bytes)
}

/// The address and size of each file in the list.
fn entries(memory: &Memory, descriptor: u64, word: u32) -> impl Iterator<Item = (u64, u64)> {
    let field = move |base: u64, offset: u32, size| {
        memory.peek_value(base.wrapping_add(offset.into()), size).ok()
    };
    let first = field(descriptor, 8 + word, word).filter(|&entry| entry != 0);
    let entries =
        std::iter::successors(first, move |&entry| field(entry, 0, word).filter(|&next| next != 0));
    let file = move |entry| {
        field(entry, 2 * word, word).zip(field(entry, (3 * word).next_multiple_of(8), 8))
    };
    entries.take(MOST_FILES).filter_map(file).filter(|(_, size)| *size <= LARGEST_FILE)
}

impl Registered {
    /// The files that are registered now, by the program or by one of its libraries.
    pub fn images(&mut self, loaded: &[Arc<Program>], memory: &Memory) -> Vec<Arc<Program>> {
        let (mut known, mut images) = (std::mem::take(&mut self.0), Vec::new());
        for owner in loaded {
            let descriptor = owner.symbols.address_of(DESCRIPTOR).into_iter();
            for (address, size) in descriptor.flat_map(|it| entries(memory, it, owner.xlen / 8)) {
                let part = size.min(SAMPLE_BYTES);
                let ends =
                    [0, size - part].map(|offset| read(memory, address.wrapping_add(offset), part));
                let key = (address, size, ends.into_iter().flatten().flatten().collect());
                if self.0.contains_key(&key) {
                    break;
                }
                let image = known.remove(&key).unwrap_or_else(|| {
                    let name = format!("generated code, described at {address:#x}");
                    // An object file's addresses would be strata's choice, and not the program's.
                    let program = Program::from_elf_at(&name, read(memory, address, size)?, 0).ok();
                    program.filter(|it| !it.is_object).map(Arc::new)
                });
                images.extend(image.clone());
                self.0.insert(key, image);
            }
        }
        images
    }
}
