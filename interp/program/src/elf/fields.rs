//! The fields that relocations fill, as in the psABI's chapter "Relocations".

use super::stubs::THREAD_OFFSET_BIAS;
use crate::bytes::little_endian;
use crate::{low_bits, sign_extend};
use goblin::elf::reloc::*;
use rustc_hash::FxHashMap;

/// Where the bits of a value go: its lowest bit, the number of bits, and their place in the field.
type Scatter = [(u32, u32, u32)];
const I_TYPE: &Scatter = &[(0, 12, 20)];
const S_TYPE: &Scatter = &[(0, 5, 7), (5, 7, 25)];
const U_TYPE: &Scatter = &[(12, 20, 12)];
const B_TYPE: &Scatter = &[(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)];
const J_TYPE: &Scatter = &[(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)];
const CB_TYPE: &Scatter = &[(5, 1, 2), (1, 2, 3), (6, 2, 5), (3, 2, 10), (8, 1, 12)];
const CJ_TYPE: &Scatter =
    &[(5, 1, 2), (1, 3, 3), (7, 1, 6), (6, 1, 7), (10, 1, 8), (8, 2, 9), (4, 1, 11), (11, 1, 12)];

/// Whether the low part of a pc-relative pair may name this relocation's instruction.
pub(super) fn is_high_part(kind: u32) -> bool {
    matches!(
        kind,
        R_RISCV_PCREL_HI20 | R_RISCV_GOT_HI20 | R_RISCV_TLS_GOT_HI20 | R_RISCV_TLS_GD_HI20
    )
}

pub(super) fn is_jump(kind: u32) -> bool {
    matches!(
        kind,
        R_RISCV_CALL
            | R_RISCV_CALL_PLT
            | R_RISCV_PLT32
            | R_RISCV_JAL
            | R_RISCV_BRANCH
            | R_RISCV_RVC_JUMP
            | R_RISCV_RVC_BRANCH
    )
}

/// `None` if the kind is unknown, or the value does not fit. `high_parts` has the distance that
/// each high part spans, by its place.
pub(super) fn apply(
    kind: u32,
    field: &mut [u8],
    target: u64,
    place: u64,
    high_parts: &FxHashMap<u64, u64>,
) -> Option<()> {
    let distance = target.wrapping_sub(place);
    let within = |bits| (sign_extend(distance, bits) as u64 == distance).then_some(distance);
    let rounded = |value: u64| value.wrapping_add(0x800);
    match kind {
        R_RISCV_NONE | R_RISCV_RELAX | R_RISCV_ALIGN | R_RISCV_TPREL_ADD => Some(()),
        R_RISCV_BRANCH => scatter(field, B_TYPE, within(13)?),
        R_RISCV_JAL => scatter(field, J_TYPE, within(21)?),
        R_RISCV_RVC_BRANCH => scatter(field, CB_TYPE, within(9)?),
        R_RISCV_RVC_JUMP => scatter(field, CJ_TYPE, within(12)?),
        R_RISCV_CALL | R_RISCV_CALL_PLT => scatter(field, U_TYPE, rounded(distance)).and(scatter(
            field.get_mut(4..)?,
            I_TYPE,
            distance,
        )),
        _ if is_high_part(kind) => scatter(field, U_TYPE, rounded(distance)),
        R_RISCV_PCREL_LO12_I => scatter(field, I_TYPE, *high_parts.get(&target)?),
        R_RISCV_PCREL_LO12_S => scatter(field, S_TYPE, *high_parts.get(&target)?),
        R_RISCV_HI20 | R_RISCV_TPREL_HI20 => scatter(field, U_TYPE, rounded(target)),
        R_RISCV_LO12_I | R_RISCV_TPREL_LO12_I => scatter(field, I_TYPE, target),
        R_RISCV_LO12_S | R_RISCV_TPREL_LO12_S => scatter(field, S_TYPE, target),
        R_RISCV_32_PCREL | R_RISCV_PLT32 => update(field, 32, |_| distance),
        R_RISCV_32 | R_RISCV_SET32 => update(field, 32, |_| target),
        R_RISCV_64 => update(field, 64, |_| target),
        R_RISCV_TLS_DTPREL32 => update(field, 32, |_| target.wrapping_sub(THREAD_OFFSET_BIAS)),
        R_RISCV_TLS_DTPREL64 => update(field, 64, |_| target.wrapping_sub(THREAD_OFFSET_BIAS)),
        R_RISCV_SET6 => update(field, 6, |_| target),
        R_RISCV_SET8 => update(field, 8, |_| target),
        R_RISCV_SET16 => update(field, 16, |_| target),
        R_RISCV_ADD8..=R_RISCV_ADD64 => {
            update(field, 8 << (kind - R_RISCV_ADD8), |old| old.wrapping_add(target))
        }
        R_RISCV_SUB8..=R_RISCV_SUB64 => {
            update(field, 8 << (kind - R_RISCV_SUB8), |old| old.wrapping_sub(target))
        }
        R_RISCV_SUB6 => update(field, 6, |old| old.wrapping_sub(target)),
        R_RISCV_SET_ULEB128 => update_leb128(field, |_| target),
        R_RISCV_SUB_ULEB128 => update_leb128(field, |old| old.wrapping_sub(target)),
        _ => None,
    }
}

fn scatter(field: &mut [u8], layout: &Scatter, value: u64) -> Option<()> {
    let insert = |word: u64, &(from, count, to): &(u32, u32, u32)| {
        word & !(low_bits(u64::MAX, count) << to) | low_bits(value >> from, count) << to
    };
    update(field, layout.iter().map(|&(_, count, to)| to + count).max()?, |old| {
        layout.iter().fold(old, insert)
    })
}

fn update(field: &mut [u8], bits: u32, change: impl FnOnce(u64) -> u64) -> Option<()> {
    let bytes = field.get_mut(..bits.div_ceil(8) as usize)?;
    let old = little_endian(bytes);
    let new = old ^ low_bits(old ^ change(old), bits);
    bytes.copy_from_slice(&new.to_le_bytes()[..bytes.len()]);
    Some(())
}

/// The number keeps its length in bytes.
fn update_leb128(field: &mut [u8], change: impl FnOnce(u64) -> u64) -> Option<()> {
    let length = field.iter().take(9).position(|byte| byte & 0x80 == 0)? + 1;
    let new = change(
        field[..length].iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)),
    );
    for (index, byte) in field[..length].iter_mut().enumerate() {
        *byte = *byte & 0x80 | (new >> (7 * index)) as u8 & 0x7f;
    }
    Some(())
}
