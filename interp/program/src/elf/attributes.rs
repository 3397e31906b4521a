//! The `.riscv.attributes` section.

use gimli::{EndianSlice, LittleEndian, Reader};

const TAG_RISCV_ARCH: u64 = 5;

/// The ISA string among the attributes of the whole file.
pub(super) fn architecture(section: &[u8]) -> Option<String> {
    // A version letter and a length, the vendor, then the file tag and its length.
    let attributes =
        section.strip_prefix(b"A")?.get(4..)?.strip_prefix(b"riscv\0\x01")?.get(4..)?;
    let mut input = EndianSlice::new(attributes, LittleEndian);
    loop {
        match input.read_uleb128().ok()? {
            TAG_RISCV_ARCH => {
                return Some(
                    input.read_null_terminated_slice().ok()?.to_string_lossy().into_owned(),
                );
            }
            // Odd tags hold strings, and even tags hold numbers.
            tag if tag % 2 == 1 => _ = input.read_null_terminated_slice().ok()?,
            _ => input.skip_leb128().ok()?,
        }
    }
}
