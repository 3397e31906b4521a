//! Float operations on bit patterns, in SMT-LIB's theory of floats.

use crate::script::{Script, literal};
use strata_float::{Comparison, Format, Integer, Operation, Rounding};
use strata_term::{Term, mask};

/// `args` are bit-vector expressions: the rounding mode, then the operands.
pub fn encode(script: &mut Script, term: Term, operation: Operation, args: &[String]) -> String {
    let mode = rounding(operation, term.args()[0], &args[0]);
    let operand = |format, index: usize| format!("({} {})", to_fp(format), args[index]);
    let rounded = |operator: &str, format, count| {
        let operands: Vec<_> = (1..=count).map(|index| operand(format, index)).collect();
        (format, format!("({operator} {mode} {})", operands.join(" ")))
    };
    let (format, result) = match operation {
        Operation::Add(format) => rounded("fp.add", format, 2),
        Operation::Sub(format) => rounded("fp.sub", format, 2),
        Operation::Mul(format) => rounded("fp.mul", format, 2),
        Operation::Div(format) => rounded("fp.div", format, 2),
        Operation::MulAdd(format) => rounded("fp.fma", format, 3),
        Operation::Sqrt(format) => rounded("fp.sqrt", format, 1),
        Operation::RoundToInt(format) => rounded("fp.roundToIntegral", format, 1),
        Operation::Convert { from, to } => (to, rounded(&to_fp(to), from, 1).1),
        Operation::FromInteger { from, to } => {
            let unsigned = if is_signed(from) { "to_fp" } else { "to_fp_unsigned" };
            (to, format!("({} {mode} {})", to_fp(to).replace("to_fp", unsigned), args[1]))
        }
        Operation::ToInteger { from, to } => return to_integer(&operand(from, 1), &mode, to),
        Operation::Compare { format, comparison, .. } => {
            let operator = match comparison {
                Comparison::Equal => "fp.eq",
                Comparison::Less => "fp.lt",
                Comparison::LessOrEqual => "fp.leq",
            };
            return format!(
                "(ite ({operator} {} {}) #b1 #b0)",
                operand(format, 1),
                operand(format, 2)
            );
        }
    };
    // The standard has no function from a float to its bits, because NaN has many.
    let bits = script.declare(term, &format!("(_ BitVec {})", format.width()));
    let nan = mask(format.exponent_bits() + 1) << (format.fraction_bits() - 1);
    let (nan, read) = (literal(format.width(), nan), to_fp(format));
    let fact = format!("(ite (fp.isNaN {result}) (= {bits} {nan}) (= ({read} {bits}) {result}))");
    script.add_fact(term, fact);
    let odd = u64::from(Rounding::Odd.bits());
    match operation {
        Operation::Convert { from, to } if term.args()[0].as_u64().is_none_or(|it| it == odd) => {
            let converted = |mode| format!("({} {mode} {})", to_fp(to), operand(from, 1));
            let is_exact = format!("(= {} {})", converted("RTN"), converted("RTP"));
            let marks = format!("(and (= {} (_ bv{odd} 3)) (not {is_exact}))", args[0]);
            format!("(ite {marks} (bvor {bits} {}) {bits})", literal(to.width(), 1))
        }
        _ => bits,
    }
}

fn to_fp(format: Format) -> String {
    format!("(_ to_fp {} {})", format.exponent_bits(), format.fraction_bits() + 1)
}

fn is_signed(integer: Integer) -> bool {
    matches!(integer, Integer::I32 | Integer::I64)
}

/// To round to odd is to round toward zero, and then mark the result if it is inexact.
fn rounding(operation: Operation, mode: Term, bits: &str) -> String {
    const MODES: [&str; 7] = ["RNE", "RTZ", "RTN", "RTP", "RNA", "RNE", "RTZ"];
    let modes = if matches!(operation, Operation::Convert { .. }) { &MODES } else { &MODES[..5] };
    let choose = |rest, (code, name)| format!("(ite (= {bits} (_ bv{code} 3)) {name} {rest})");
    match mode.as_u64() {
        Some(code) => (*modes.get(code as usize).unwrap_or(&MODES[0])).to_owned(),
        None => modes.iter().enumerate().skip(1).fold(MODES[0].to_owned(), choose),
    }
}

/// Saturates, comparing as doubles, which hold every operand and both limits exactly.
fn to_integer(operand: &str, mode: &str, to: Integer) -> String {
    let width = to.width();
    let (operator, least, greatest) = match is_signed(to) {
        true => ("fp.to_sbv", 1 << (width - 1), mask(width - 1)),
        false => ("fp.to_ubv", 0, mask(width)),
    };
    let double = |value: f64| format!("((_ to_fp 11 53) {})", literal(64, value.to_bits().into()));
    let (floor, ceiling) = (double(-(least as f64)), double((greatest + 1) as f64));
    let whole = format!("((_ to_fp 11 53) RNE (fp.roundToIntegral {mode} {operand}))");
    let (least, greatest) = (literal(width, least), literal(width, greatest));
    format!(
        "(let ((whole {whole})) (ite (fp.lt whole {ceiling}) \
         (ite (fp.leq whole {floor}) {least} ((_ {operator} {width}) RTZ whole)) {greatest}))"
    )
}
