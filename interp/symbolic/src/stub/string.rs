//! The `mem*` and `str*` functions, as the plain loops over bytes that the C standard describes.

use super::{Call, Step};
use strata_term::Term;

const BEGIN: u64 = 0;
const ROUND: u64 = 1;
const FINISH: u64 = 2;
pub const STEPS: u64 = 3;
/// The caller does not expect this register to survive.
const INDEX: &str = "t0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    Fill,
    Copy,
    Move,
    CopyString,
    Length { is_bounded: bool },
    Compare { is_bounded: bool, is_string: bool },
    Find { is_string: bool },
}

impl Routine {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "memset" => Self::Fill,
            "memcpy" => Self::Copy,
            "memmove" => Self::Move,
            "strcpy" => Self::CopyString,
            "strlen" => Self::Length { is_bounded: false },
            "strnlen" => Self::Length { is_bounded: true },
            "memcmp" | "bcmp" => Self::Compare { is_bounded: true, is_string: false },
            "strcmp" => Self::Compare { is_bounded: false, is_string: true },
            "strncmp" => Self::Compare { is_bounded: true, is_string: true },
            "memchr" => Self::Find { is_string: false },
            "strchr" => Self::Find { is_string: true },
            _ => return None,
        })
    }

    /// The argument that limits how many bytes it looks at.
    fn limit(self) -> Option<&'static str> {
        match self {
            Self::Length { is_bounded: true } => Some("a1"),
            Self::Fill | Self::Copy | Self::Move => Some("a2"),
            Self::Compare { is_bounded: true, .. } | Self::Find { is_string: false } => Some("a2"),
            _ => None,
        }
    }
}

impl Call<'_> {
    /// Its steps are numbered from `first`.
    pub(super) fn string(&mut self, routine: Routine, first: u64) -> Step {
        let (round, finish) = (self.at(first + ROUND), self.at(first + FINISH));
        if self.step == first + BEGIN {
            self.set(INDEX, round.like(0));
            return Step::Goes(round);
        }
        // A round always counts on, so that the index is the same on both ways out of it.
        let index = self.get(INDEX).sub(round.like((self.step == first + FINISH).into()));
        let is_inside =
            routine.limit().map_or(Term::TRUE, |limit| index.not_equal(self.get(limit)));
        // Whole words make an eighth of the rounds, and invariants that speak of whole elements.
        if self.step == first + ROUND
            && routine == Routine::Fill
            && self.get("a2").and(index.like(7)).is_zero()
        {
            let word = Term::from_bytes(&[self.get("a1").truncate(8); 8]);
            self.put(index, word, is_inside);
            self.set(INDEX, index.add(index.like(8)));
            return Step::Goes(is_inside.select(round, finish));
        } else if self.step == first + ROUND {
            let goes_on = is_inside.and(self.visit(routine, index, is_inside));
            self.set(INDEX, index.add(index.like(1)));
            return Step::Goes(goes_on.select(round, finish));
        }
        let result = self.result(routine, index, is_inside);
        self.set("a0", result);
        self.back()
    }

    fn byte(&mut self, pointer: &str, index: Term, when: Term) -> Term {
        let address = self.get(pointer).add(index).zero_extend(64);
        if when == Term::FALSE { Term::zero(8) } else { self.on.load(address, 1, when) }
    }

    fn put(&mut self, index: Term, value: Term, when: Term) {
        let address = self.get("a0").add(index).zero_extend(64);
        if when != Term::FALSE {
            self.on.store(address, value, when);
        }
    }

    /// Deals with one byte, and gives whether to go on to the next.
    fn visit(&mut self, routine: Routine, index: Term, when: Term) -> Term {
        match routine {
            Routine::Fill => {
                let byte = self.get("a1").truncate(8);
                self.put(index, byte, when);
                Term::TRUE
            }
            Routine::Copy | Routine::Move | Routine::CopyString => {
                let from_end = self.get("a2").sub(index).sub(index.like(1));
                let would_overwrite = self.get("a0").sub(self.get("a1")).ult(self.get("a2"));
                let at = if routine == Routine::Move {
                    would_overwrite.select(from_end, index)
                } else {
                    index
                };
                let byte = self.byte("a1", at, when);
                self.put(at, byte, when);
                byte.nonzero().or(Term::bool(routine != Routine::CopyString))
            }
            Routine::Length { .. } => self.byte("a0", index, when).nonzero(),
            Routine::Compare { is_string, .. } => {
                let (left, right) = (self.byte("a0", index, when), self.byte("a1", index, when));
                left.equal(right).and(left.nonzero().or(Term::bool(!is_string)))
            }
            Routine::Find { is_string } => {
                let byte = self.byte("a0", index, when);
                byte.not_equal(self.get("a1").truncate(8))
                    .and(byte.nonzero().or(Term::bool(!is_string)))
            }
        }
    }

    /// What it returns, having stopped at `index`.
    fn result(&mut self, routine: Routine, index: Term, is_inside: Term) -> Term {
        match routine {
            Routine::Fill | Routine::Copy | Routine::Move | Routine::CopyString => self.get("a0"),
            Routine::Length { .. } => index,
            Routine::Compare { .. } => {
                let [left, right] = ["a0", "a1"]
                    .map(|side| self.byte(side, index, is_inside).zero_extend(index.width()));
                is_inside.select(left.sub(right), index.like(0))
            }
            Routine::Find { .. } => {
                let is_found = self.byte("a0", index, is_inside).equal(self.get("a1").truncate(8));
                is_inside.and(is_found).select(self.get("a0").add(index), index.like(0))
            }
        }
    }
}
