//! Terms as a person would write them, in the notation of the property language.

use crate::{Op, Term, TermMap, TermSet, post_order, to_signed};
use std::{collections::VecDeque, fmt};

/// Parts beyond this many, counted from the root, print as an ellipsis.
const PARTS_SHOWN: usize = 400;
/// A shared part is named when its text is longer than this.
const REPEATED_LENGTH: usize = 16;

/// C's precedence, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Conditional,
    Or,
    And,
    Bitwise,
    Comparison,
    Shift,
    Sum,
    Product,
    Prefix,
    Atom,
}

type Text = (String, Level);

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.to_text(|_| None))
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{self} : bv{}", self.width())
    }
}

impl Term {
    /// Prints with the caller's own names for some parts, such as a summary's registers.
    /// Shared parts are named after `where`.
    pub fn to_text(self, name: impl Fn(Term) -> Option<String>) -> String {
        let shown = nearest_parts(self, &name);
        let mut uses = TermMap::<usize>::default();
        for &arg in shown.iter().flat_map(|part| part.args()) {
            *uses.entry(arg).or_default() += 1;
        }
        let mut printer = Printer {
            name: &name,
            shown,
            uses,
            texts: TermMap::default(),
            definitions: Vec::new(),
        };
        let text = printer.text(self).0;
        if printer.definitions.is_empty() {
            text
        } else {
            format!("{text} where {}", printer.definitions.join(", "))
        }
    }

    /// The number of distinct parts.
    pub fn size(self) -> usize {
        post_order([self]).len()
    }
}

fn nearest_parts(root: Term, name: &dyn Fn(Term) -> Option<String>) -> TermSet {
    let (mut shown, mut queue) = (TermSet::default(), VecDeque::from([root]));
    while shown.len() < PARTS_SHOWN
        && let Some(part) = queue.pop_front()
    {
        if !part.args().is_empty() && name(part).is_none() && shown.insert(part) {
            queue.extend(part.args());
        }
    }
    shown
}

struct Printer<'a> {
    name: &'a dyn Fn(Term) -> Option<String>,
    shown: TermSet,
    uses: TermMap<usize>,
    texts: TermMap<Text>,
    definitions: Vec<String>,
}

impl Printer<'_> {
    fn text(&mut self, term: Term) -> Text {
        if let Some(text) =
            self.texts.get(&term).cloned().or_else(|| Some(((self.name)(term)?, Level::Atom)))
        {
            return text;
        }
        if !term.args().is_empty() && !self.shown.contains(&term) {
            return ("…".into(), Level::Atom);
        }
        let mut text = self.spell(term);
        if !term.args().is_empty()
            && self.uses.get(&term) > Some(&1)
            && text.0.len() > REPEATED_LENGTH
        {
            let name = format!("_{}", self.definitions.len() + 1);
            self.definitions.push(format!("{name} = {}", text.0));
            text = (name, Level::Atom);
        }
        self.texts.insert(term, text.clone());
        text
    }

    /// Bracketed unless it binds at least as tightly as `level`.
    fn operand(&mut self, term: Term, level: Level) -> String {
        let (text, own) = self.text(term);
        if own < level { format!("({text})") } else { text }
    }

    fn infix(&mut self, a: Term, sign: &str, b: Term, level: Level) -> Text {
        // Few people remember how bitwise operators and shifts rank, so their operands get brackets.
        let (left, right) = match level {
            Level::Or | Level::And => (level, level),
            Level::Comparison => (Level::Shift, Level::Shift),
            Level::Sum => (level, Level::Product),
            Level::Product => (level, Level::Prefix),
            _ => (Level::Prefix, Level::Prefix),
        };
        (format!("{} {sign} {}", self.operand(a, left), self.operand(b, right)), level)
    }

    fn prefix(&mut self, sign: &str, a: Term) -> Text {
        let level = if sign.starts_with('(') { Level::Prefix } else { Level::Atom };
        (format!("{sign}{}", self.operand(a, level)), Level::Prefix)
    }

    fn call(&mut self, function: &str, args: &[Term]) -> Text {
        let args: Vec<_> = args.iter().map(|&arg| self.text(arg).0).collect();
        (format!("{function}({})", args.join(", ")), Level::Atom)
    }

    fn comparison(&mut self, term: Term, negated: bool) -> Text {
        let (a, b) = (term.args()[0], term.args()[1]);
        let swapped = a.is_constant();
        let sign = match (term.op(), negated, swapped) {
            (Op::Equal, false, _) => "==",
            (Op::Equal, true, _) => "!=",
            (_, false, false) => "<",
            (_, false, true) => ">",
            (_, true, false) => ">=",
            (_, true, true) => "<=",
        };
        let sign = if term.op() == Op::ULess { format!("{sign}u") } else { sign.into() };
        let (a, b) = if swapped { (b, a) } else { (a, b) };
        self.infix(a, &sign, b, Level::Comparison)
    }

    fn spell(&mut self, term: Term) -> Text {
        let is_comparison = |term: Term| matches!(term.op(), Op::Equal | Op::ULess | Op::SLess);
        let (width, args) = (term.width(), term.args());
        match (term.op(), args) {
            (Op::Constant(value), _) => constant(width, value),
            (Op::Symbol(name), _) => (name.into(), Level::Atom),
            (Op::Register(slot), _) => (format!("register{slot}"), Level::Atom),
            (Op::Loaded(access), _) => (format!("loaded{access}"), Level::Atom),
            _ if is_comparison(term) => self.comparison(term, false),
            (Op::Not, &[a]) if is_comparison(a) => self.comparison(a, true),
            (Op::Not, &[a]) => self.prefix(if width == 1 { "!" } else { "~" }, a),
            (Op::Negate, &[a]) => self.prefix("-", a),
            (Op::Add, &[a, b]) if b.as_signed().is_some_and(|k| k < 0) && b.neg() != b => {
                self.infix(a, "-", b.neg(), Level::Sum)
            }
            (Op::And, &[a, b]) if width == 1 => self.infix(a, "&&", b, Level::And),
            (Op::Or, &[a, b]) if width == 1 => self.infix(a, "||", b, Level::Or),
            (Op::Concat, &[top, low]) if let Some(whole) = with_low_bits_cleared(top, low) => {
                self.infix(whole, "&", whole.like(u128::MAX << low.width()), Level::Bitwise)
            }
            (op, &[a, b]) if let Some((sign, level)) = operator(op) => {
                self.infix(a, sign, b, level)
            }
            (Op::Select, &[c, a, b]) => {
                let (c, a) = (self.operand(c, Level::Or), self.operand(a, Level::Or));
                (format!("{c} ? {a} : {}", self.text(b).0), Level::Conditional)
            }
            (Op::ZeroExtend, &[a]) if a.width() == 1 => self.text(a),
            (Op::ZeroExtend | Op::SignExtend, &[a]) => {
                let cast = format!(
                    "({}{})",
                    if term.op() == Op::SignExtend { 'i' } else { 'u' },
                    a.width()
                );
                self.prefix(&cast, if a.op() == (Op::Extract { low: 0 }) { a.args()[0] } else { a })
            }
            (Op::Extract { low }, &[a]) => {
                let bits =
                    if width == 1 { low.to_string() } else { format!("{}:{low}", low + width - 1) };
                (format!("{}[{bits}]", self.operand(a, Level::Atom)), Level::Atom)
            }
            (Op::Read, &[memory, address]) => (
                format!("{}[{}]", self.operand(memory, Level::Atom), self.text(address).0),
                Level::Atom,
            ),
            (Op::Float(operation), _) => self.call(&operation.name(), &args[1..]),
            (Op::FloatFlags(operation), _) => {
                self.call(&format!("{}_flags", operation.name()), &args[1..])
            }
            (op, _) => self.call(function(op), args),
        }
    }
}

/// The `x` of `x[63:k] @ 0`.
fn with_low_bits_cleared(top: Term, low: Term) -> Option<Term> {
    let is_top = top.op() == Op::Extract { low: low.width() } && low.as_constant() == Some(0);
    top.args().first().copied().filter(|whole| is_top && whole.width() == top.width() + low.width())
}

fn operator(op: Op) -> Option<(&'static str, Level)> {
    Some(match op {
        Op::Add => ("+", Level::Sum),
        Op::Sub => ("-", Level::Sum),
        Op::Mul => ("*", Level::Product),
        Op::SDiv => ("/", Level::Product),
        Op::UDiv => ("/u", Level::Product),
        Op::SRem => ("%", Level::Product),
        Op::URem => ("%u", Level::Product),
        Op::And => ("&", Level::Bitwise),
        Op::Or => ("|", Level::Bitwise),
        Op::Xor => ("^", Level::Bitwise),
        Op::Concat => ("@", Level::Bitwise),
        Op::Shl => ("<<", Level::Shift),
        Op::AShr => (">>", Level::Shift),
        Op::LShr => (">>u", Level::Shift),
        _ => return None,
    })
}

fn function(op: Op) -> &'static str {
    match op {
        Op::MulHighSigned => "mulh",
        Op::MulHighUnsigned => "mulhu",
        Op::LeadingZeros => "clz",
        Op::TrailingZeros => "ctz",
        Op::CountOnes => "popcount",
        Op::Write => "write",
        // What follows `@` only keeps the name distinct.
        Op::Apply(name) => name.split('@').next().unwrap_or(name),
        _ => unreachable!("{op:?} has a notation of its own"),
    }
}

fn constant(width: u32, value: u128) -> Text {
    let signed = to_signed(width, value);
    let text = match (width, signed) {
        (1, _) => (value == 1).to_string(),
        (64, _) if signed == i64::MIN.into() => "MININT".into(),
        (64, _) if signed == i64::MAX.into() => "MAXINT".into(),
        (..16, _) => value.to_string(),
        (_, -9999..=9999) => signed.to_string(),
        (_, -0xffff_ffff..0) if width > 32 => format!("-{:#x}", -signed),
        _ => format!("{value:#x}"),
    };
    let level = if text.starts_with('-') { Level::Prefix } else { Level::Atom };
    (text, level)
}
