//! The few instructions that a linker or a loader adds to a program.

/// The function that finds a library's thread-local variable.
pub const THREAD_ADDRESS_FUNCTION: &str = "__tls_get_addr";
/// The psABI's `TLS_DTV_OFFSET`: an offset into a block of thread storage is stored less this.
pub const THREAD_OFFSET_BIAS: u64 = 0x800;

fn code(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// `lw` or `ld`: the word with this index at `base`.
fn load(destination: u32, base: u32, index: u32, xlen: u32) -> u32 {
    (index * xlen / 8) << 20 | base << 15 | (xlen / 8).ilog2() << 12 | destination << 7 | 0x03
}

const T0: u32 = 5;
const T1: u32 = 6;
const A0: u32 = 10;

/// `__tls_get_addr`, for blocks that are named by their offset from `tp` plus the bias.
pub fn thread_address_code(xlen: u32) -> Vec<u8> {
    code(&[
        load(T0, A0, 0, xlen),
        load(A0, A0, 1, xlen),
        0x0055_0533, // add a0, a0, t0
        0x0045_0533, // add a0, a0, tp
        0x0000_8067, // ret
    ])
}

/// The function of a TLS descriptor whose argument is an offset from `tp`.
pub fn thread_descriptor_code(xlen: u32) -> Vec<u8> {
    code(&[load(A0, A0, 1, xlen), 0x0002_8067 /* jr t0 */])
}

/// Jumps to the address that is stored `distance` bytes after its own start.
pub(super) fn jump_through(distance: u64, xlen: u32) -> Vec<u8> {
    let distance = distance as u32;
    code(&[
        distance.wrapping_add(0x800) & !0xfff | 0x0317, // auipc t1
        distance << 20 | load(T1, T1, 0, xlen),
        0x0003_0067, // jr t1
    ])
}

/// As many `nop`s as fit, and then a `c.nop`.
pub(super) fn fill_with_nops(padding: &mut [u8]) {
    for slot in padding.chunks_mut(4) {
        let nop: [u8; 4] = if slot.len() == 4 { [0x13, 0, 0, 0] } else { [0x01, 0, 0, 0] };
        slot.copy_from_slice(&nop[..slot.len()]);
    }
}
