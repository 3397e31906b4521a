//! The layout of an address space, and the stack that a program starts with.

use super::kernel::pack;
use super::tables::{Image, System};
use libc::{AT_BASE, AT_CLKTCK, AT_EGID, AT_ENTRY, AT_EUID, AT_EXECFN, AT_FLAGS, AT_GID, AT_HWCAP};
use libc::{
    AT_MINSIGSTKSZ, AT_NULL, AT_PAGESZ, AT_PHDR, AT_PHENT, AT_PHNUM, AT_RANDOM, AT_SECURE, AT_UID,
};
use strata_isa::{Hart, Model};
use strata_machine::PAGE_SIZE;
use strata_machine::wire::{Bytes, Contents, Effect, Mapping};

pub(super) const STACK_BYTES: u64 = 8 << 20;
pub(super) const MOST_ARGUMENT_BYTES: usize = 2 << 20;
/// The room for the loader, at the top of the mappings.
const LOADER_BYTES: u64 = 16 << 20;
/// The code that a handler returns to, which makes the `rt_sigreturn` call. These bytes are part of
/// Linux's ABI: unwinders recognise a signal frame by them.
const TRAMPOLINE: [u8; 8] = [0x93, 0x08, 0xb0, 0x08, 0x73, 0x00, 0x00, 0x00];
/// The seed of the C library's stack guard. It is fixed, so that two runs of a program that asks
/// nothing of the host pass through the same states.
const START_UP_RANDOM: [u8; 16] =
    *b"\x5c\xe1\x07\x9a\x3d\xb4\x62\xf8\x11\xc7\x8e\x2b\xd9\x46\xa3\x70";

/// The end of user addresses, as under Sv32 and Sv39.
pub(super) fn address_limit(xlen: u32) -> u64 {
    if xlen == 32 { 1 << 31 } else { 1 << 38 }
}

/// Mappings grow down from here, well below the stack.
pub(super) fn mapping_top(xlen: u32) -> u64 {
    address_limit(xlen) - (128 << 20)
}

pub(super) fn loader_address(xlen: u32) -> u64 {
    mapping_top(xlen) - LOADER_BYTES
}

pub(crate) fn trampoline_address(xlen: u32) -> u64 {
    address_limit(xlen) - PAGE_SIZE
}

fn mapped(start: u64, size: u64, rights: u8, name: &str) -> Effect {
    Effect::Map(Mapping { start, size, rights, contents: Contents::Zeros, name: name.to_owned() })
}

pub(super) fn trampoline(xlen: u32) -> [Effect; 2] {
    let address = trampoline_address(xlen);
    [
        mapped(address, PAGE_SIZE, 5, "[sigreturn]"),
        Effect::Write { address, bytes: Bytes(TRAMPOLINE.into()) },
    ]
}

/// `AT_HWCAP`: the letters of `misa` that a user program can use.
pub(super) fn capabilities(model: &Model, hart: &Hart) -> u64 {
    const MISA: u16 = 0x301;
    let letters = b"imafdcv".iter().fold(0, |letters, letter| letters | 1 << (letter - b'a'));
    model.read_csr(hart, MISA).ok().and_then(|misa| misa.as_u64()).unwrap_or(0) & letters
}

/// What a program is told of itself.
pub(super) struct Loaded {
    pub entry: u64,
    pub loader_bias: u64,
    /// The address, size and count of its program headers.
    pub headers: [u64; 3],
    pub has_executable_stack: bool,
}

pub(super) struct FirstStack {
    /// They map and fill the stack and the trampoline.
    pub effects: Vec<Effect>,
    /// All but its executable and its heap.
    pub image: Image,
}

impl FirstStack {
    /// The lists, of arguments and of variables, take at most [`MOST_ARGUMENT_BYTES`].
    pub fn new(
        model: &Model,
        hart: &Hart,
        system: &System,
        loaded: &Loaded,
        name: &[u8],
        lists: [&[&[u8]]; 2],
    ) -> Self {
        let (top, word) = (trampoline_address(model.xlen()), u64::from(model.xlen() / 8));
        let is_first_argument = lists[0].first() == Some(&name);
        let texts =
            || lists.into_iter().flatten().copied().chain((!is_first_argument).then_some(name));
        let text_bytes: usize = texts().map(|text| text.len() + 1).sum();
        let random = (top - word - (text_bytes + START_UP_RANDOM.len()) as u64) & !15;
        let (mut block, mut addresses) = (START_UP_RANDOM.to_vec(), Vec::new());
        for text in texts() {
            addresses.push(random + block.len() as u64);
            block.extend(text.iter().chain(&[0]));
        }
        addresses.push(random + block.len() as u64);
        let (arguments, variables) = (lists[0].len(), lists[0].len() + lists[1].len());
        let (user, group) = (system.user.into(), system.group.into());
        let auxiliary = [
            [AT_PHDR, loaded.headers[0]],
            [AT_PHENT, loaded.headers[1]],
            [AT_PHNUM, loaded.headers[2]],
            [AT_PAGESZ, PAGE_SIZE],
            [AT_BASE, loaded.loader_bias],
            [AT_FLAGS, 0],
            [AT_ENTRY, loaded.entry],
            [AT_UID, user],
            [AT_EUID, user],
            [AT_GID, group],
            [AT_EGID, group],
            [AT_HWCAP, capabilities(model, hart)],
            [AT_MINSIGSTKSZ, super::signals::largest_frame(model)],
            [AT_CLKTCK, 100],
            [AT_SECURE, 0],
            [AT_RANDOM, random],
            [AT_EXECFN, addresses[if is_first_argument { 0 } else { variables }]],
            [AT_NULL, 0],
        ];
        let packed = |words: &[u64]| pack(words.iter().map(|&value| (value, word)));
        let (argv, envp) = (&addresses[..arguments], &addresses[arguments..variables]);
        let words =
            [&[arguments as u64], argv, &[0], envp, &[0], auxiliary.as_flattened()].concat();
        let pointer = (random - words.len() as u64 * word) & !15;
        let mut effects = trampoline(model.xlen()).to_vec();
        effects.extend([
            mapped(
                top - STACK_BYTES,
                STACK_BYTES,
                if loaded.has_executable_stack { 7 } else { 3 },
                "[stack]",
            ),
            Effect::Write { address: random, bytes: Bytes(block) },
            Effect::Write { address: pointer, bytes: Bytes(packed(&words)) },
        ]);
        let image = Image {
            arguments: (addresses[0], addresses[arguments]),
            environment: (addresses[arguments], addresses[variables]),
            auxiliary: Bytes(packed(auxiliary.as_flattened())),
            stack_start: pointer,
            ..Image::default()
        };
        Self { effects, image }
    }
}
