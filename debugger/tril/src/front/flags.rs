//! The bits of a node's `flags`, as OMR numbers them. What a bit means depends on the opcode.

use crate::opcode::{Binary, Opcode, Operation};
use crate::types::Type;

/// The bits that change what an opcode computes, each with the opcode that then computes it.
const MEANINGS: [(&str, u64, &str); 3] = [
    ("arraycmp", 14, "arraycmp_sign"),
    ("fbits2i", 15, "fbits2i_normal"),
    ("dbits2l", 15, "dbits2l_normal"),
];

/// What a node with this opcode and this flag computes, if that is known.
pub(super) fn with_flag(opcode: &'static Opcode, bit: u64) -> Option<&'static Opcode> {
    let meaning = MEANINGS.iter().find(|&&(plain, own, flagged)| {
        own == bit && [plain, flagged].contains(&opcode.name.as_str())
    });
    match meaning {
        Some(&(.., flagged)) => Opcode::named(flagged),
        None => is_hint(opcode, bit).then_some(opcode),
    }
}

/// Whether the bit only tells OMR's optimiser a fact about the value, or is its bookkeeping.
fn is_hint(opcode: &Opcode, bit: u64) -> bool {
    use Operation::{Binary as Arithmetic, Offset, Shift, Unary};
    let is_integer = !opcode.ty.is_float();
    match bit {
        // Zero, not zero, bookkeeping, not negative and not positive.
        1..=9 => true,
        // It cannot overflow.
        12 => {
            is_integer && matches!(opcode.operation, Arithmetic(_) | Shift(_) | Unary(_) | Offset)
        }
        // The high word is zero.
        14 => opcode.result() == Some(Type::Int64),
        // An internal pointer, a division that needs no check, and a count that needs no mask.
        15 => {
            let divides =
                matches!(opcode.operation, Arithmetic(Binary::Divide(_) | Binary::Remainder(_)));
            is_integer && (divides || matches!(opcode.operation, Offset | Shift(_)))
        }
        _ => false,
    }
}
