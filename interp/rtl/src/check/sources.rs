//! Which word a tree of multiplexers passes on, and when.

use std::rc::Rc;
use strata_term::{Op, Term, TermMap};

/// A word that is not chosen among others, and the condition under which it is the one. Of a term's
/// sources exactly one condition holds.
pub type Source = (Term, Term);

/// A constant mask with more runs of equal bits than this is not taken for wiring.
const MOST_RUNS: usize = 4;

#[derive(Default)]
pub struct Sources(TermMap<Rc<[Source]>>);

impl Sources {
    pub fn of(&mut self, term: Term) -> Rc<[Source]> {
        if let Some(known) = self.0.get(&term) {
            return known.clone();
        }
        let found: Rc<[Source]> = crate::deeply(|| self.find(term)).into();
        self.0.insert(term, found.clone());
        found
    }

    fn find(&mut self, term: Term) -> Vec<Source> {
        let itself = vec![(term, Term::TRUE)];
        match (term.op(), term.args()) {
            _ if term.width() == 1 || term.is_constant() => itself,
            _ if let Some(bit) = repeated_bit(term) => {
                choice(bit, &[(term.like(0).not(), Term::TRUE)], &[(term.like(0), Term::TRUE)])
            }
            (Op::ZeroExtend, &[bit]) if bit.width() == 1 => {
                choice(bit, &[(term.like(1), Term::TRUE)], &[(term.like(0), Term::TRUE)])
            }
            (Op::Select, &[condition, a, b]) => choice(condition, &self.of(a), &self.of(b)),
            (Op::Extract { .. } | Op::ZeroExtend | Op::SignExtend | Op::Not, &[inner]) => {
                let mut all = Vec::new();
                for &(word, when) in self.of(inner).iter() {
                    if word == inner {
                        return itself;
                    }
                    for &(part, also) in self.of(term.with_args(&[word])).iter() {
                        add(&mut all, part, when.and(also));
                    }
                }
                all
            }
            (Op::And | Op::Or, &[word, mask]) if mask.is_constant() => {
                masked(term.op(), word, mask).map_or(itself, |wired| self.of(wired).to_vec())
            }
            // Multiplexers are also written with masks, as Yosys does for a memory's write port.
            (Op::And | Op::Or, &[a, b]) => {
                let zero = term.like(0);
                let [neutral, deciding] =
                    if term.op() == Op::And { [zero.not(), zero] } else { [zero, zero.not()] };
                let mut all = itself;
                for (mask, other) in [(a, b), (b, a)] {
                    all = choice(self.gives(mask, neutral), &self.of(other), &all);
                    all = choice(self.gives(mask, deciding), &[(deciding, Term::TRUE)], &all);
                }
                all
            }
            _ => itself,
        }
    }

    fn gives(&mut self, term: Term, word: Term) -> Term {
        condition_of(&self.of(term), word)
    }
}

fn condition_of(sources: &[Source], word: Term) -> Term {
    sources.iter().find(|it| it.0 == word).map_or(Term::FALSE, |it| it.1)
}

fn add(all: &mut Vec<Source>, word: Term, when: Term) {
    match all.iter_mut().find(|it| it.0 == word) {
        Some(same) => same.1 = same.1.or(when),
        None => all.extend((when != Term::FALSE).then_some((word, when))),
    }
}

fn choice(condition: Term, a: &[Source], b: &[Source]) -> Vec<Source> {
    let only_in_b = b.iter().filter(|it| a.iter().all(|other| other.0 != it.0));
    let when = |word| condition.select(condition_of(a, word), condition_of(b, word));
    a.iter()
        .chain(only_in_b)
        .map(|it| (it.0, when(it.0)))
        .filter(|it| it.1 != Term::FALSE)
        .collect()
}

/// The bit of which a word is nothing but copies.
fn repeated_bit(term: Term) -> Option<Term> {
    match (term.op(), term.args()) {
        _ if term.width() == 1 => Some(term),
        (Op::SignExtend, &[inner]) => repeated_bit(inner),
        (Op::Concat, &[high, low]) => {
            repeated_bit(high).filter(|&bit| repeated_bit(low) == Some(bit))
        }
        _ => None,
    }
}

/// `word & mask` or `word | mask`, as pieces of the word and of the mask side by side.
fn masked(op: Op, word: Term, mask: Term) -> Option<Term> {
    let (value, bits) = (mask.as_constant()?, Vec::from_iter((0..mask.width()).rev()));
    let runs: Vec<_> = bits.chunk_by(|a, b| value >> a & 1 == value >> b & 1).collect();
    let piece = |run: &&[u32]| {
        let passes = (value >> run[0] & 1 == 1) == (op == Op::And);
        if passes { word } else { mask }.extract(run[0], run[run.len() - 1])
    };
    runs.iter().map(piece).reduce(Term::concat).filter(|_| runs.len() <= MOST_RUNS)
}
