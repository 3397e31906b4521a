//! Bit-vectors as integers, with wrap-around spelt out.
//!
//! A chain of 64-bit inequalities costs a bit-blaster seconds and linear arithmetic a millisecond.
//! Each term becomes an integer congruent to it, and is brought into range only where it is
//! compared. What arithmetic cannot say becomes an unknown, so the encoding allows more than the
//! terms do: "unsatisfiable" carries over, and a solution has to be checked.

mod loads;
mod number;

use crate::script::{Encoding, Script};
use number::{Number, numeral};
use rustc_hash::FxHashMap;
use strata_term::{Op, Term, TermMap, mask};
use z3::ast::{Bool, Int};

const WIDEST: u32 = 64;

const MOST_FACTORS: usize = 6;

/// Products and quotients of two variables are unknowns, unless it is `NONLINEAR`.
#[derive(Default)]
pub struct Integers<const NONLINEAR: bool> {
    /// By memory and size.
    functions: FxHashMap<(Term, u32), String>,
    /// By memory, address and size.
    loads: FxHashMap<(Term, String, u32), String>,
    /// The distinct factors of the products so far.
    factors: Vec<String>,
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
        Op::MulHighSigned | Op::MulHighUnsigned if by_constant => 1,
        Op::LShr | Op::AShr | Op::UDiv | Op::URem | Op::SDiv | Op::SRem | Op::And
            if by_constant =>
        {
            1
        }
        Op::Extract { low: 1.. } => 1,
        Op::Constant(_) | Op::Symbol(_) | Op::Register(_) | Op::Loaded(_) => 0,
        Op::Read | Op::Write => 0,
        Op::Not | Op::Negate | Op::Add | Op::Sub | Op::Equal | Op::ULess | Op::SLess => 0,
        Op::Select | Op::Extract { .. } | Op::ZeroExtend | Op::SignExtend | Op::Concat => 0,
        _ => 2,
    }
}

/// Whether questions about the term can be settled in linear arithmetic.
pub fn is_linear(term: Term) -> bool {
    strata_term::post_order([term]).into_iter().all(|part| awkwardness(part) <= 1)
}

/// Whether this part is one that only the nonlinear encoding has.
pub fn is_nonlinear(part: Term) -> bool {
    let is_product = matches!(part.op(), Op::Mul | Op::MulHighSigned | Op::MulHighUnsigned);
    let is_quotient = matches!(part.op(), Op::UDiv | Op::URem | Op::SDiv | Op::SRem);
    (is_product || is_quotient) && !part.args()[1].is_constant()
}

fn fits(term: Term) -> bool {
    (1..=WIDEST).contains(&term.width())
}

impl<const NONLINEAR: bool> Integers<NONLINEAR> {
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
            Op::Equal if NONLINEAR && args.iter().any(|&arg| self.wraps_often(arg)) => {
                let [a, b] = [0, 1].map(|index| &self.congruent[&args[index]].text);
                return Some(format!("(= (mod (- {a} {b}) {}) 0)", 1u128 << args[0].width()));
            }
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
            _ if is_nonlinear(term) && !NONLINEAR => return None,
            Op::Mul if constant.is_none() => self.product(term, &a, &b?),
            Op::MulHighSigned | Op::MulHighUnsigned => {
                let [x, y] = [0, 1].map(|i| self.exact(args[i], term.op() == Op::MulHighSigned));
                let size = 1 << width;
                let high = x.product(&y).over(size);
                Number { range: high.range.or(Some((0, size - 1))), ..high }
            }
            _ if is_nonlinear(term) => self.division(term),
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

    fn wraps_often(&self, term: Term) -> bool {
        let span = self.congruent[&term].range.map(|(least, greatest)| greatest.abs_diff(least));
        span.is_none_or(|span| span >> term.width() > 4)
    }

    /// Z3 is slow to see that equal factors make equal products, as when a counter has reached its
    /// limit, so it is told.
    fn product(&mut self, term: Term, a: &Number, b: &Number) -> Number {
        let (product, factors) = (a.product(b), [&a.text, &b.text]);
        let mut lemmas = String::new();
        for (own, other) in
            factors.iter().flat_map(|&own| self.factors.iter().map(move |f| (own, f)))
        {
            for offset in (-1..=1).filter(|_| !factors.contains(&other)) {
                let equal = format!("(+ {other} {})", numeral(offset));
                let [x, y] = factors.map(|factor| if factor == own { &equal } else { factor });
                lemmas += &format!(" (=> (= {own} {equal}) (= {} (* {x} {y})))", product.text);
            }
        }
        self.script.add_fact(term, lemmas);
        for factor in factors {
            if !self.factors.contains(factor) && self.factors.len() < MOST_FACTORS {
                self.factors.push(factor.clone());
            }
        }
        product
    }

    /// A quotient or remainder by a variable.
    fn division(&mut self, term: Term) -> Number {
        let signed = matches!(term.op(), Op::SDiv | Op::SRem);
        let [a, b] = [0, 1].map(|index| self.exact(term.args()[index], signed).text);
        let size = 1 << term.width();
        let (operator, by_zero) = match term.op() {
            Op::UDiv | Op::SDiv => ("div", format!("(ite (< {a} 0) 1 (- 1))")),
            _ => ("mod", a.clone()),
        };
        // SMT-LIB's remainder is never negative, which is C's rounding for a dividend that is not.
        let exact = format!("(ite (< {a} 0) (- ({operator} (- {a}) {b})) ({operator} {a} {b}))");
        let text = format!("(ite (= {b} 0) {by_zero} {exact})");
        Number::within(
            text,
            if signed { -size / 2 } else { -1 },
            if signed { size / 2 } else { size - 1 },
        )
    }

    /// What is linear about an operation that is not. `value` is its result, read as unsigned.
    fn bounds(&mut self, term: Term, value: &str, signed_value: &str) -> String {
        let &[first, second] = term.args() else { return String::new() };
        if !fits(first) || !fits(second) {
            return String::new();
        }
        let signed = matches!(term.op(), Op::SDiv | Op::SRem | Op::AShr);
        let [a, b] = [first, second].map(|operand| self.exact(operand, signed).text);
        let v = if signed { signed_value } else { value };
        match term.op() {
            Op::And => format!("(<= {v} {a}) (<= {v} {b})"),
            Op::Or => format!("(<= {a} {v}) (<= {b} {v}) (<= {v} (+ {a} {b}))"),
            Op::Xor => format!("(<= {v} (+ {a} {b})) (= (= {v} 0) (= {a} {b}))"),
            Op::LShr => format!("(<= {v} {a})"),
            Op::AShr => format!("(ite (< {a} 0) (<= {a} {v} (- 1)) (<= 0 {v} {a}))"),
            Op::UDiv => format!("(or (= {b} 0) (<= {v} {a}))"),
            Op::SDiv => format!("(or (< {a} 0) (<= {b} 0) (<= 0 {v} {a}))"),
            Op::URem => format!("(<= {v} {a}) (or (= {b} 0) (< {v} {b}))"),
            Op::SRem => format!(
                "(ite (< {a} 0) (<= {a} {v} 0) (<= 0 {v} {a})) (or (= {b} 0) (< (abs {v}) (abs {b})))"
            ),
            _ => String::new(),
        }
    }

    fn unknown(&mut self, term: Term) -> Number {
        let half = 1 << (term.width() - 1);
        let (least, greatest) = match term.is_nonnegative() {
            true => (0, term.maximum() as i128),
            false => (-half, half - 1),
        };
        let name = self.script.declare(term, "Int");
        let number = Number::within(name.clone(), least, greatest);
        let value = number.wrapped(0, 2 * half).text;
        let bounds = self.bounds(term, &value, &name);
        let least = numeral(least);
        self.script.add_fact(term, format!("(<= {least} {name}) (<= {name} {greatest}) {bounds}"));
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

impl<const NONLINEAR: bool> Encoding for Integers<NONLINEAR> {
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
        } else if let Some(load) = self.whole_load(term) {
            load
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

    fn byte(&self, model: &z3::Model, base: Term, address: u64) -> Option<u128> {
        self.modelled_byte(model, base, address)
    }
}
