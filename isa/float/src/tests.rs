//! Values against `rustc_apfloat` and the host; the flags on which they differ, by example.

use rustc_apfloat::{Float, Round, Status, StatusAnd, ieee};

use crate::flags::{DIVIDE_BY_ZERO, INEXACT, INVALID, OVERFLOW, UNDERFLOW};
use crate::{Format, Operation};

const ROUNDS: [Round; 5] = [
    Round::NearestTiesToEven,
    Round::TowardZero,
    Round::TowardNegative,
    Round::TowardPositive,
    Round::NearestTiesToAway,
];

fn edgy(random: &mut fastrand::Rng, format: Format) -> u64 {
    let top = (1 << format.exponent_bits()) - 1;
    let exponents = [0, 1, top / 2, top / 2 + 1, top - 1, top, random.u64(..=top)];
    let ones = (1 << format.fraction_bits()) - 1;
    let fractions = [0, 1, ones, ones >> random.u32(..8), random.u64(..=ones)];
    format.sign(random.bool())
        | exponents[random.usize(..7)] << format.fraction_bits()
        | fractions[random.usize(..5)]
}

fn agrees_with_apfloat<F: Float>(format: Format) {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30_000 {
        let operands = [(); 3].map(|()| edgy(&mut random, format));
        if operands.iter().any(|&bits| format.is_nan(bits)) {
            continue;
        }
        let [a, b, c] = operands.map(|bits| F::from_bits(bits.into()));
        let mode = random.u8(..5);
        let round = ROUNDS[usize::from(mode)];
        for (operation, StatusAnd { status, value }) in [
            (Operation::Add(format), a.add_r(b, round)),
            (Operation::Sub(format), a.sub_r(b, round)),
            (Operation::Mul(format), a.mul_r(b, round)),
            (Operation::Div(format), a.div_r(b, round)),
            (Operation::MulAdd(format), a.mul_add_r(b, c, round)),
        ] {
            let bits = if value.is_nan() { format.canonical_nan() } else { value.to_bits() as u64 };
            let raised = (u8::from(status.contains(Status::INEXACT)) * INEXACT)
                | (u8::from(status.contains(Status::INVALID_OP)) * INVALID)
                | (u8::from(status.contains(Status::DIV_BY_ZERO)) * DIVIDE_BY_ZERO);
            let (flags, result) = operation.apply(mode, &operands);
            assert_eq!(
                (flags & !(OVERFLOW | UNDERFLOW), result),
                (raised, bits),
                "{operation:?} {round:?} {operands:x?}"
            );
        }
    }
}

#[test]
fn arithmetic_agrees_with_apfloat_in_every_rounding_mode() {
    agrees_with_apfloat::<ieee::Half>(Format::Half);
    agrees_with_apfloat::<ieee::Single>(Format::Single);
    agrees_with_apfloat::<ieee::Double>(Format::Double);
}

fn apply(name: &str, mode: u8, operands: &[u64]) -> (u8, u64) {
    let operation = Operation::from_extern_name(&format!("riscv_{name}"));
    operation.expect(name).apply(mode, operands)
}

#[test]
fn roots_and_conversions_agree_with_the_host() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let bits = edgy(&mut random, Format::Double);
        let x = f64::from_bits(bits);
        if x.is_nan() {
            continue;
        }
        let integer = random.i64(..) >> random.u32(..64);
        assert_eq!(apply("f64Sqrt", 0, &[x.abs().to_bits()]).1, x.abs().sqrt().to_bits());
        assert_eq!(apply("f64ToF32", 0, &[bits]).1, u64::from((x as f32).to_bits()));
        assert_eq!(apply("f64ToI64", 2, &[bits]).1, x.floor() as i64 as u64);
        assert_eq!(apply("f64ToUi32", 4, &[bits]).1, u64::from(x.round() as u32));
        assert_eq!(apply("f64roundToInt", 3, &[bits, 1]).1, x.ceil().to_bits());
        assert_eq!(apply("i64ToF64", 0, &[integer as u64]).1, (integer as f64).to_bits());
    }
}

#[test]
fn overflow_is_raised_even_when_the_result_stays_finite() {
    let greatest = 0x7f7f_ffff;
    assert_eq!(apply("f32Add", 1, &[greatest, greatest]), (OVERFLOW | INEXACT, greatest));
    assert_eq!(apply("f32Add", 1, &[greatest, 1]), (INEXACT, greatest));
}

#[test]
fn tininess_is_detected_after_rounding() {
    let least_normal = 0x0080_0000;
    assert_eq!(apply("f64ToF32", 0, &[0x380f_ffff_f000_0000]), (INEXACT, least_normal));
    assert_eq!(apply("f64ToF32", 0, &[0x380f_ffff_e000_0000]), (UNDERFLOW | INEXACT, least_normal));
}

#[test]
fn nans_are_canonical_and_signal_as_the_manual_says() {
    let (quiet, signalling, infinity) = (0xffc0_0001, 0x7f80_0001, 0x7f80_0000);
    assert_eq!(apply("f32Add", 0, &[quiet, 0]), (0, 0x7fc0_0000));
    assert_eq!(apply("f32MulAdd", 0, &[infinity, 0, quiet]), (INVALID, 0x7fc0_0000));
    assert_eq!(apply("f32ToBF16", 0, &[signalling]), (INVALID, 0x7fc0));
    assert_eq!(apply("f32ToI32", 0, &[quiet]), (INVALID, 0x7fff_ffff));
    assert_eq!(apply("f32Lt", 0, &[quiet, 0]), (INVALID, 0));
    assert_eq!(apply("f32Lt_quiet", 0, &[quiet, 0]), (0, 0));
    assert_eq!(apply("f32Eq", 0, &[signalling, 0]), (INVALID, 0));
}

#[test]
fn other_externs_are_not_float_operations() {
    for name in ["riscv_f64Pow", "riscv_f6", "riscv_i32ToI64", "f64Add", "riscv_"] {
        assert_eq!(Operation::from_extern_name(name), None);
    }
}

#[test]
fn rounding_to_odd_marks_lost_bits_and_never_gives_infinity() {
    let narrow = Operation::Convert { from: Format::Double, to: Format::Single };
    let odd = |value: f64| narrow.apply(crate::Rounding::Odd.bits(), &[value.to_bits()]);
    assert_eq!(odd(1.0), (0, 0x3f80_0000));
    assert_eq!(odd(1.0 + 2f64.powi(-40)), (INEXACT, 0x3f80_0001));
    assert_eq!(odd(-1.0 - 3.0 * 2f64.powi(-24)), (INEXACT, 0xbf80_0001));
    assert_eq!(odd(1e300), (OVERFLOW | INEXACT, 0x7f7f_ffff));
    assert_eq!(odd(1e-300), (UNDERFLOW | INEXACT, 1));
}
