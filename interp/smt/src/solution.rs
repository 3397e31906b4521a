//! Values for symbols, kept apart from the solver that found them.

use crate::{Datum, Tape, Valuation};
use rustc_hash::FxHashMap;
use strata_term::{Op, Term, TermMap};

/// What it does not mention is zero.
#[derive(Clone, Debug, Default)]
pub struct Solution {
    /// Keyed by a symbol, or by a function applied to constants.
    values: TermMap<Term>,
    bytes: FxHashMap<(Term, u64), u8>,
}

pub(crate) fn key(term: Term, arguments: &[Term]) -> Term {
    if matches!(term.op(), Op::Apply(_)) { term.with_args(arguments) } else { term }
}

impl Solution {
    pub fn value(&self, term: Term) -> u128 {
        self.evaluate(term).as_constant().unwrap_or_default()
    }

    /// The value as a constant of the same width.
    pub fn evaluate(&self, term: Term) -> Term {
        if term.is_constant() { term } else { Tape::new(&[term]).run(&mut &*self)[0].term() }
    }

    pub fn holds(&self, condition: Term) -> bool {
        self.evaluate(condition) == Term::TRUE
    }

    pub fn get(&self, symbol: Term) -> Option<Term> {
        self.values.get(&symbol).copied()
    }

    pub fn set(&mut self, symbol: Term, value: Term) {
        self.values.insert(symbol, value);
    }

    pub fn get_byte(&self, memory: Term, address: u64) -> Option<u8> {
        self.bytes.get(&(memory, address)).copied()
    }

    pub fn set_byte(&mut self, memory: Term, address: u64, byte: u8) {
        self.bytes.insert((memory, address), byte);
    }

    /// The bytes of a memory symbol that this mentions, by address.
    pub fn bytes_of(&self, memory: Term) -> Vec<(u64, u8)> {
        let own = self.bytes.iter().filter(|((of, _), _)| *of == memory);
        let mut bytes: Vec<_> = own.map(|(&(_, address), &byte)| (address, byte)).collect();
        bytes.sort_unstable();
        bytes
    }

    /// Takes over everything that `newer` mentions.
    pub fn update(&mut self, newer: &Solution) {
        self.values.extend(&newer.values);
        self.bytes.extend(&newer.bytes);
    }
}

impl Valuation for &Solution {
    fn open(&mut self, term: Term, arguments: &[Term]) -> Datum {
        let key = key(term, arguments);
        self.get(key).map_or_else(|| Datum::blank(key), Datum::Bits)
    }

    fn byte(&mut self, base: Term, address: u64) -> u8 {
        self.get_byte(base, address).unwrap_or_default()
    }
}
