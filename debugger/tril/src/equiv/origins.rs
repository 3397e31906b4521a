//! Which memory an address is in, judged by what it was computed from.
//!
//! The two sides have different frames and different data, perhaps at equal addresses. So `table[end -
//! start]` must not pass for an access through `end`, though it is a sum that has that pointer in it.

use super::pair::Pair;
use strata_symbolic::Unknown;
use strata_term::{Op, Term, TermMap, TermSet, post_order};

/// A larger constant in a sum may be the distance from a pointer to a program's data.
const LARGEST_OFFSET: u128 = 1 << 16;
/// A loop may keep its pointer this far before the start of a buffer.
pub(super) const LEAD: u64 = 64;

/// A sum has the greater origin of its parts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Number,
    /// A pointer parameter, plus or minus numbers.
    Shared,
    /// It may be made from an address in one side's own frame or data.
    Private,
}

pub(super) struct Origins<'a> {
    pair: &'a Pair<'a>,
    buffers: Vec<Unknown>,
    /// Any other symbol is a number.
    symbols: TermMap<Origin>,
}

impl<'a> Origins<'a> {
    /// `pointers` are guesses. `arrivals` are the variables of the cuts, with each value that they get.
    pub fn new(
        pair: &'a Pair<'a>,
        stack_pointer: Term,
        pointers: TermSet,
        arrivals: &[(Term, Term)],
    ) -> Self {
        let symbols = pointers.into_iter().map(|pointer| (pointer, Origin::Shared));
        let symbols = symbols.chain([(stack_pointer, Origin::Private)]).collect();
        let mut origins = Self { pair, buffers: pair.areas().split_off(1), symbols };
        let mut is_stable = false;
        while !std::mem::replace(&mut is_stable, true) {
            for &(variable, value) in arrivals {
                let (guessed, found) = (origins.of(variable), origins.of(value));
                if guessed != Origin::Private && (found == Origin::Private || found < guessed) {
                    origins.symbols.insert(variable, Origin::Private);
                    is_stable = false;
                }
            }
        }
        origins
    }

    fn of_constant(&self, constant: Term) -> Origin {
        let at = constant.as_u64().unwrap_or_default();
        let is_small =
            constant.as_signed().is_some_and(|value| value.unsigned_abs() < LARGEST_OFFSET);
        if self.buffers.iter().any(|buffer| buffer.contains(at.wrapping_add(LEAD))) {
            Origin::Shared
        } else if is_small && !self.pair.own_memory().any(|own| own.contains(&at)) {
            Origin::Number
        } else {
            Origin::Private
        }
    }

    pub fn of(&self, value: Term) -> Origin {
        let mut known = TermMap::<Origin>::default();
        for part in post_order([value]) {
            let private_or = |parts: &[Term], otherwise| {
                if parts.iter().any(|part| known[part] == Origin::Private) {
                    Origin::Private
                } else {
                    otherwise
                }
            };
            let origin = match (part.op(), part.args()) {
                (Op::Constant(_), _) => self.of_constant(part),
                (Op::Symbol(_), _) => self.symbols.get(&part).copied().unwrap_or(Origin::Number),
                (Op::Read | Op::Equal | Op::ULess | Op::SLess, _) => Origin::Number,
                (Op::Add | Op::ZeroExtend, parts) => {
                    parts.iter().map(|part| known[part]).fold(Origin::Number, Origin::max)
                }
                (Op::Sub, parts @ [base, _]) => private_or(parts, known[base]),
                (Op::Select, &[_, a, b]) => private_or(&[a, b], known[&a].min(known[&b])),
                // A mask or a factor is no address.
                (_, parts) => {
                    let unknown: Vec<_> =
                        parts.iter().copied().filter(|part| !part.is_constant()).collect();
                    private_or(&unknown, Origin::Number)
                }
            };
            known.insert(part, origin);
        }
        known[&value]
    }
}
