//! Bit-vectors as integers, with wrap-around spelt out.
//!
//! A chain of 64-bit inequalities costs a bit-blaster seconds and linear arithmetic a millisecond.
//! Each term becomes an integer congruent to it, and is brought into range only where it is
//! compared. What is not linear becomes an unknown, so the encoding allows more than the terms do:
//! "unsatisfiable" carries over, and a solution has to be checked.

use crate::script::{Encoding, Script};
use rustc_hash::FxHashMap;
use strata_term::{Op, Term, TermMap, mask};
use z3::ast::{Bool, Int};

const WIDEST: u32 = 64;

/// An integer expression, with its least and greatest values if they fit.
#[derive(Clone)]
struct Number {
    text: String,
    range: Option<(i128, i128)>,
}

fn numeral(value: i128) -> String {
    if value < 0 { format!("(- {})", value.unsigned_abs()) } else { value.to_string() }
}

impl Number {
    fn within(text: String, least: i128, greatest: i128) -> Self {
        Self { text, range: Some((least, greatest)) }
    }

    fn constant(value: i128) -> Self {
        Self::within(numeral(value), value, value)
    }

    fn plus(&self, other: &Self) -> Self {
        let ranges = self.range.zip(other.range);
        let range = ranges.and_then(|(a, b)| a.0.checked_add(b.0).zip(a.1.checked_add(b.1)));
        Self { text: format!("(+ {} {})", self.text, other.text), range }
    }

    fn times(&self, factor: i128) -> Self {
        let ends = self.range.and_then(|(a, b)| a.checked_mul(factor).zip(b.checked_mul(factor)));
        let range = ends.map(|(a, b)| (a.min(b), a.max(b)));
        Self { text: format!("(* {} {})", numeral(factor), self.text), range }
    }

    /// Rounds down; `by` is positive, here and in `modulo`.
    fn over(&self, by: i128) -> Self {
        let range = self.range.map(|(a, b)| (a.div_euclid(by), b.div_euclid(by)));
        Self { text: format!("(div {} {by})", self.text), range }
    }

    fn modulo(&self, by: i128) -> Self {
        Self::within(format!("(mod {} {by})", self.text), 0, by - 1)
    }

    fn choose(condition: &str, a: &Self, b: &Self) -> Self {
        let range = a.range.zip(b.range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        Self { text: format!("(ite {condition} {} {})", a.text, b.text), range }
    }

    /// The congruent number in `least..least + size`.
    fn wrapped(&self, least: i128, size: i128) -> Self {
        let (x, greatest) = (&self.text, least + size - 1);
        let text = match self.range {
            Some((a, b)) if least <= a && b <= greatest => return self.clone(),
            Some((a, b)) if least - 2 * size <= a && b <= greatest + 2 * size => {
                let mut text = x.clone();
                for shift in [0, size] {
                    let (low, high, by) = (least - shift, greatest + shift, shift + size);
                    if a < low {
                        text = format!("(ite (< {x} {}) (+ {x} {by}) {text})", numeral(low));
                    }
                    if b > high {
                        text = format!("(ite (> {x} {high}) (- {x} {by}) {text})");
                    }
                }
                text
            }
            _ => format!("(+ (mod (- {x} {0}) {size}) {0})", numeral(least)),
        };
        Self::within(text, least, greatest)
    }
}

#[derive(Default)]
pub struct Integers {
    script: Script,
    truths: TermMap<String>,
    congruent: TermMap<Number>,
    /// By term and signedness.
    values: FxHashMap<(Term, bool), Number>,
}

/// How far a term is from linear arithmetic: 0 if it is exact and needs no division.
pub fn awkwardness(term: Term) -> u32 {
    let by_constant = term.args().get(1).is_some_and(|arg| arg.is_constant());
    match term.op() {
        Op::Not | Op::And | Op::Or | Op::Xor if term.width() == 1 => 0,
        Op::Mul | Op::Shl if by_constant => 0,
        Op::LShr | Op::AShr | Op::UDiv | Op::URem | Op::SDiv | Op::SRem | Op::And
            if by_constant =>
        {
            1
        }
        Op::Extract { low: 1.. } => 1,
        Op::Constant(_) | Op::Symbol(_) | Op::Register(_) | Op::Loaded(_) | Op::Read => 0,
        Op::Not | Op::Negate | Op::Add | Op::Sub | Op::Equal | Op::ULess | Op::SLess => 0,
        Op::Select | Op::Extract { .. } | Op::ZeroExtend | Op::SignExtend | Op::Concat => 0,
        _ => 4,
    }
}

/// Whether questions about the term can be settled in linear arithmetic.
pub fn is_linear(term: Term) -> bool {
    strata_term::post_order([term]).into_iter().all(|part| awkwardness(part) <= 1)
}

fn fits(term: Term) -> bool {
    (1..=WIDEST).contains(&term.width())
}

impl Integers {
    fn named(&mut self, number: Number) -> Number {
        match number.text.starts_with('(') {
            true => Number { text: self.script.define("Int", &number.text), ..number },
            false => number,
        }
    }

    fn exact(&mut self, term: Term, signed: bool) -> Number {
        if let (Some(as_signed), Some(value)) = (term.as_signed(), term.as_constant()) {
            return Number::constant(if signed { as_signed } else { value as i128 });
        }
        if !self.values.contains_key(&(term, signed)) {
            let size = 1 << term.width();
            let wrapped = self.congruent[&term].wrapped(if signed { -size / 2 } else { 0 }, size);
            let value = self.named(wrapped);
            self.values.insert((term, signed), value);
        }
        self.values[&(term, signed)].clone()
    }

    fn formula(&mut self, term: Term) -> Option<String> {
        let args = term.args();
        let on_truths = args.iter().all(|arg| arg.width() == 1);
        let (operator, signed) = match term.op() {
            Op::Not => ("not", None),
            Op::And => ("and", None),
            Op::Or => ("or", None),
            Op::Xor => ("xor", None),
            Op::Select => ("ite", None),
            Op::Equal if on_truths => ("=", None),
            Op::Equal => ("=", Some(true)),
            Op::SLess => ("<", Some(true)),
            Op::ULess => ("<", Some(false)),
            _ => return Some(format!("(= {} 1)", self.linear(term)?.modulo(2).text)),
        };
        let operand = |&arg: &Term| match signed {
            Some(signed) => self.exact(arg, signed).text,
            None => self.truths[&arg].clone(),
        };
        Some(format!("({operator} {})", args.iter().map(operand).collect::<Vec<_>>().join(" ")))
    }

    fn linear(&mut self, term: Term) -> Option<Number> {
        let (args, width) = (term.args(), term.width());
        let first = *args.first()?;
        let [a, b, c] = [0, 1, 2].map(|i| args.get(i).map(|arg| self.congruent[arg].clone()));
        let (a, constant) = (a?, args.get(1).and_then(|arg| arg.as_signed()));
        let power = constant.filter(|by| (0..width.into()).contains(by)).map(|by| 1 << by);
        let divisor = constant.filter(|&by| by > 0);
        Some(match term.op() {
            Op::Add => a.plus(&b?),
            Op::Sub => a.plus(&b?.times(-1)),
            Op::Negate => a.times(-1),
            Op::Not => a.times(-1).plus(&Number::constant(-1)),
            Op::Mul => a.times(constant?),
            Op::Shl => a.times(power?),
            Op::LShr if power? == 1 << (width - 1) => {
                let negative = format!("(< {} 0)", self.exact(first, true).text);
                Number::choose(&negative, &Number::constant(1), &Number::constant(0))
            }
            Op::LShr => self.exact(first, false).over(power?),
            Op::AShr => self.exact(first, true).over(power?),
            Op::UDiv => self.exact(first, false).over(divisor?),
            Op::URem => self.exact(first, false).modulo(divisor?),
            Op::SDiv => self.quotient(first, divisor?),
            Op::SRem => a.plus(&self.quotient(first, divisor?).times(-divisor?)),
            Op::And => field(&a, args[1].as_constant()?, width)?,
            Op::Or => a.plus(&b?).plus(&field(&a, args[1].as_constant()?, width)?.times(-1)),
            Op::Select => Number::choose(&self.truths[&first], &b?, &c?),
            Op::Extract { low: 0 } => a,
            Op::Extract { low } => a.over(1 << low),
            Op::ZeroExtend => self.exact(first, false),
            Op::SignExtend => self.exact(first, true),
            Op::Concat => a.times(1 << args[1].width()).plus(&self.exact(args[1], false)),
            _ => return None,
        })
    }

    /// Rounds towards zero.
    fn quotient(&mut self, term: Term, by: i128) -> Number {
        let x = self.exact(term, true);
        Number::choose(&format!("(< {} 0)", x.text), &x.times(-1).over(by).times(-1), &x.over(by))
    }

    fn unknown(&mut self, term: Term) -> Number {
        let half = 1 << (term.width() - 1);
        let (least, greatest) = match term.is_nonnegative() || term.op() == Op::Read {
            true => (0, term.maximum() as i128),
            false => (-half, half - 1),
        };
        let name = self.script.declare(term, "Int");
        let number = Number::within(name.clone(), least, greatest);
        let value = number.wrapped(0, 2 * half).text;
        let mut operand = |index: usize| self.exact(term.args()[index], false).text;
        let bounds = match term.op() {
            Op::And => format!(" (<= {value} {}) (<= {value} {})", operand(0), operand(1)),
            Op::LShr => format!(" (<= {value} {})", operand(0)),
            Op::URem => {
                format!(" (<= {value} {}) (or (= {1} 0) (< {value} {1}))", operand(0), operand(1))
            }
            _ => String::new(),
        };
        let least = numeral(least);
        self.script.add_fact(term, format!("(<= {least} {name}) (<= {name} {greatest}){bounds}"));
        number
    }
}

/// `number & bits`, if the bits are next to each other.
fn field(number: &Number, bits: u128, width: u32) -> Option<Number> {
    let low = bits.trailing_zeros().min(width);
    let end = low + bits.count_ones();
    if bits != mask(end) - mask(low) {
        return None;
    }
    let kept = if end == width { number.clone() } else { number.modulo(1 << end) };
    Some(if low == 0 { kept } else { kept.over(1 << low).times(1 << low) })
}

impl Encoding for Integers {
    fn script(&mut self) -> &mut Script {
        &mut self.script
    }

    fn introduce(&mut self, term: Term) {
        if !fits(term) || self.congruent.contains_key(&term) {
            return;
        }
        let understood = term.args().iter().all(|&arg| fits(arg));
        let number = if term.width() == 1 {
            let truth = match term.as_bool() {
                Some(known) => known.to_string(),
                None => match understood.then(|| self.formula(term)).flatten() {
                    Some(formula) => self.script.define("Bool", &formula),
                    None => self.script.declare(term, "Bool"),
                },
            };
            let number = Number::choose(&truth, &Number::constant(1), &Number::constant(0));
            self.truths.insert(term, truth);
            number
        } else if let Some(value) = term.as_signed() {
            Number::constant(value)
        } else {
            match understood.then(|| self.linear(term)).flatten() {
                Some(number) => self.named(number),
                None => self.unknown(term),
            }
        };
        self.congruent.insert(term, number);
    }

    fn truth(&self, term: Term) -> String {
        self.truths[&term].clone()
    }

    fn value(&self, model: &z3::Model, term: Term, _: &[Term]) -> Option<u128> {
        if let Some(name) = self.truths.get(&term) {
            return model.eval(&Bool::new_const(&**name), true)?.as_bool().map(u128::from);
        }
        let number = Int::new_const(&*self.congruent.get(&term)?.text);
        model.eval(&number, true)?.as_i64().map(|value| value as u128)
    }

    fn byte(&self, model: &z3::Model, read: Term, _: Term, _: u64) -> Option<u128> {
        self.value(model, read, &[])
    }
}
