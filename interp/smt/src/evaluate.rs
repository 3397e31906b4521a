//! Evaluating the same terms for many values of their symbols.

use std::sync::Arc;
use strata_term::{Forall, Op, Term, TermMap, post_order};

/// A quantifier is judged by its first values alone. That can make a false solution, which costs a
/// guess or a replay, but never a false proof.
const MOST_TRIED: u64 = 300;

/// The value of a term.
#[derive(Clone)]
pub enum Datum {
    /// A constant.
    Bits(Term),
    /// A memory symbol, and what has been written over it.
    Memory(Term, Writes),
}

impl Datum {
    /// The constant, or for a memory its symbol.
    pub fn term(&self) -> Term {
        let (Self::Bits(term) | Self::Memory(term, _)) = self;
        *term
    }

    pub fn holds(&self) -> bool {
        self.term() == Term::TRUE
    }

    /// Zero, or a memory that nothing has written.
    pub fn blank(symbol: Term) -> Self {
        match symbol.width() {
            0 => Self::Memory(symbol, Writes::default()),
            width => Self::Bits(Term::zero(width)),
        }
    }
}

/// A persistent map from addresses to bytes: a digital search tree on the address's low bits.
#[derive(Clone, Default)]
pub struct Writes(Option<Arc<(u64, u8, [Writes; 2])>>);

impl Writes {
    fn get(&self, address: u64, route: u64) -> Option<u8> {
        let (here, byte, below) = self.0.as_deref()?;
        if *here == address {
            Some(*byte)
        } else {
            below[route as usize & 1].get(address, route >> 1)
        }
    }

    fn with(&self, address: u64, byte: u8, route: u64) -> Self {
        let mut node = self.0.as_deref().cloned().unwrap_or((address, byte, Default::default()));
        if node.0 == address {
            node.1 = byte;
        } else {
            let side = &mut node.2[route as usize & 1];
            *side = side.with(address, byte, route >> 1);
        }
        Self(Some(Arc::new(node)))
    }
}

/// Gives values to what terms leave open.
pub trait Valuation {
    /// A symbol, or an uninterpreted function on these arguments.
    fn open(&mut self, term: Term, arguments: &[Term]) -> Datum;

    /// The byte at `address` of the memory symbol `base`.
    fn byte(&mut self, base: Term, address: u64) -> u8;
}

/// A valuation inside a quantifier.
struct Bound<'a> {
    variable: Term,
    value: Term,
    outer: &'a mut dyn Valuation,
}

impl Valuation for Bound<'_> {
    fn open(&mut self, term: Term, arguments: &[Term]) -> Datum {
        if term == self.variable {
            Datum::Bits(self.value)
        } else {
            self.outer.open(term, arguments)
        }
    }

    fn byte(&mut self, base: Term, address: u64) -> u8 {
        self.outer.byte(base, address)
    }
}

/// Terms laid out in the order of evaluation.
#[derive(Clone, Default)]
pub struct Tape {
    /// Each part, and where the indices of its arguments start in `operands`.
    steps: Vec<(Term, usize)>,
    operands: Vec<usize>,
    roots: Vec<usize>,
    /// The body of each quantifier.
    bodies: TermMap<Tape>,
}

impl Tape {
    pub fn new(roots: &[Term]) -> Self {
        let mut tape = Self::default();
        let mut index = TermMap::default();
        for part in post_order(roots.iter().copied()) {
            tape.bodies.extend(Forall::of(part).map(|forall| (part, Tape::new(&[forall.body]))));
            index.insert(part, tape.steps.len());
            tape.steps.push((part, tape.operands.len()));
            tape.operands.extend(part.args().iter().map(|arg| index[arg]));
        }
        tape.roots = roots.iter().map(|root| index[root]).collect();
        tape
    }

    /// The number of operations in one run.
    pub fn cost(&self) -> usize {
        self.steps.len()
    }

    /// The value of each root.
    pub fn run(&self, valuation: &mut dyn Valuation) -> Vec<Datum> {
        let mut data: Vec<Datum> = Vec::with_capacity(self.steps.len());
        let mut args = Vec::new();
        for &(term, first) in &self.steps {
            let operands = &self.operands[first..first + term.args().len()];
            args.clear();
            args.extend(operands.iter().map(|&operand| data[operand].term()));
            let number = |index: usize| args[index].as_u64().unwrap_or_default();
            let datum = match (term.op(), operands.first().map(|&operand| &data[operand])) {
                (Op::Constant(_), _) => Datum::Bits(term),
                (Op::Apply(_), _) if let Some(body) = self.bodies.get(&term) => {
                    let holds_at = |offset: u64| {
                        let value = Term::word(number(1).wrapping_add(offset));
                        let mut inner = Bound { variable: term.args()[0], value, outer: valuation };
                        body.run(&mut inner)[0].holds()
                    };
                    Datum::Bits(Term::bool((0..number(2).min(MOST_TRIED)).all(holds_at)))
                }
                (Op::Apply(_), _) | (_, None) => valuation.open(term, &args),
                (Op::Select, Some(choice)) => {
                    data[operands[if choice.holds() { 1 } else { 2 }]].clone()
                }
                (Op::Read, Some(Datum::Memory(base, writes))) => {
                    let written = writes.get(number(1), number(1));
                    let byte = written.unwrap_or_else(|| valuation.byte(*base, number(1)));
                    Datum::Bits(Term::constant(8, byte.into()))
                }
                (Op::Write, Some(Datum::Memory(base, writes))) => {
                    Datum::Memory(*base, writes.with(number(1), number(2) as u8, number(1)))
                }
                (_, Some(Datum::Memory(..))) => valuation.open(term, &[]),
                (op, _) => Datum::Bits(Term::build(op, term.width(), &args)),
            };
            data.push(datum);
        }
        self.roots.iter().map(|&root| data[root].clone()).collect()
    }
}
