//! Reads a summary in terms of the registers that an RVFI report names.
//!
//! With its fields unknown, an instruction reads a register as a choice among all of them, and may
//! write each one. A solver would try every case. Here such a choice becomes a register's number.

use crate::sat::unroll::is_possible;
use strata_isa::{Model, Slot, SlotKind, Summary};
use strata_term::{Op, Term, TermMap, TermSet};

const NUMBER_WIDTH: u32 = 5;

pub struct Operands<'a> {
    model: &'a Model,
    /// Number and value.
    reported: [(Term, Term); 2],
    /// What stands for the summary's other leaves.
    pub leaves: TermMap<Term>,
    numbers: TermMap<Option<Term>>,
    /// The number of the register that was met first.
    first_read: Option<Term>,
    /// Whether the instruction needs a register that the report does not name.
    pub is_unreported: Term,
    /// A register that it reads, and for which RVFI has no place.
    pub foreign: Option<Slot>,
}

impl<'a> Operands<'a> {
    pub fn new(model: &'a Model, reported: [(Term, Term); 2], leaves: TermMap<Term>) -> Self {
        Self {
            model,
            reported,
            leaves,
            numbers: TermMap::default(),
            first_read: None,
            is_unreported: Term::FALSE,
            foreign: None,
        }
    }

    /// One of the summary's terms, over the report's signals.
    pub fn rewrite(&mut self, term: Term) -> Term {
        if let Some(&known) = self.leaves.get(&term).or(term.is_constant().then_some(&term)) {
            return known;
        }
        let new = match (self.number(term), term.op()) {
            (Some(number), _) => {
                let number = self.rewrite(as_field(number));
                // Where both operands name it, either will do. The one that the core used is the easier to follow.
                let is_second = *self.first_read.get_or_insert(number) != number;
                let [likely, other] =
                    [is_second, !is_second].map(|it| self.reported[usize::from(it)]);
                let [first, second] = [likely, other].map(|operand| operand.0.equal(number));
                self.is_unreported =
                    self.is_unreported.or(number.nonzero().and(first.or(second).not()));
                number.nonzero().select(first.select(likely.1, other.1), term.like(0))
            }
            (None, Op::Register(slot)) => {
                self.foreign = Some(Slot(slot));
                term
            }
            _ => term.with_args(
                &term
                    .args()
                    .iter()
                    .map(|&arg| crate::deeply(|| self.rewrite(arg)))
                    .collect::<Vec<_>>(),
            ),
        };
        self.leaves.insert(term, new);
        new
    }

    /// The number of the integer register whose value a term is, if it always is one. Zero is x0's.
    fn number(&mut self, term: Term) -> Option<Term> {
        if let Some(&known) = self.numbers.get(&term) {
            return known;
        }
        let number = match (term.op(), term.args()) {
            _ if term.width() != self.model.xlen() => None,
            (Op::Constant(0), _) => Some(Term::zero(NUMBER_WIDTH)),
            (Op::Register(slot), _) => integer_number(self.model, Slot(slot)),
            (Op::Select, &[condition, a, b]) => {
                crate::deeply(|| Some(condition.select(self.number(a)?, self.number(b)?)))
            }
            _ => None,
        };
        self.numbers.insert(term, number);
        number
    }
}

/// The same number, with each bit as a bit of the instruction wherever it is provably just that.
fn as_field(number: Term) -> Term {
    let [word] = number.leaves()[..] else { return number };
    let value_at = |value: u128| {
        number.substitute(|part| (part == word).then(|| word.like(value))).as_u64().unwrap_or(0)
    };
    let (base, flipped): (_, Vec<_>) =
        (value_at(0), (0..word.width()).map(|bit| value_at(1 << bit)).collect());
    let bit = |at: u32| match flipped.iter().position(|value| (value ^ base) >> at & 1 == 1) {
        Some(source) => word.bit(source as u32),
        None => Term::bool(base >> at & 1 == 1),
    };
    let guess = (0..NUMBER_WIDTH).rev().map(bit).reduce(Term::concat).expect("a number has bits");
    if is_possible(guess.not_equal(number)) { number } else { guess }
}

fn integer_number(model: &Model, slot: Slot) -> Option<Term> {
    let SlotKind::Integer(number) = model.slot_info(slot).kind else { return None };
    Some(Term::constant(NUMBER_WIDTH, number.into()))
}

/// One value that an instruction may write: when it does, and to which register.
pub struct Assignment {
    pub condition: Term,
    pub number: Term,
    pub value: Term,
}

/// Fails with a register that is written, and for which RVFI has no place.
pub fn assignments(model: &Model, summary: &Summary) -> Result<Vec<Assignment>, Slot> {
    let mut all: Vec<Assignment> = Vec::new();
    for &(slot, new) in &summary.writes {
        let (number, old) = (integer_number(model, slot).ok_or(slot)?, model.slot_info(slot).leaf);
        let mut keeping = TermSet::default();
        let mut open = vec![(Term::TRUE, new)];
        while let Some((condition, value)) = open.pop() {
            match value.args() {
                _ if value == old => {}
                // What is written can itself be a choice among registers, this one among them.
                &[test, a, b]
                    if may_keep(value, old, &mut keeping) && !is_shared(summary, slot, value) =>
                {
                    open.extend([(condition.and(test), a), (condition.and(test.not()), b)]);
                }
                _ => match all.iter_mut().find(|it| it.value == value) {
                    Some(same) => {
                        same.number = condition.select(number, same.number);
                        same.condition = same.condition.or(condition);
                    }
                    None => all.push(Assignment { condition, number, value }),
                },
            }
        }
    }
    for Assignment { condition, number, .. } in &mut all {
        *number = as_field(condition.select(*number, number.like(0)));
        *condition = number.nonzero();
    }
    Ok(all)
}

/// Whether a choice has the old value as one of its outcomes.
fn may_keep(value: Term, old: Term, hopeless: &mut TermSet) -> bool {
    let is_choice = value.op() == Op::Select && !hopeless.contains(&value);
    let keeps = value == old
        || is_choice && value.args()[1..].iter().any(|&arm| may_keep(arm, old, hopeless));
    hopeless.extend((!keeps).then_some(value));
    keeps
}

/// Whether another register may be given this same value.
fn is_shared(summary: &Summary, slot: Slot, value: Term) -> bool {
    let other = summary.writes.iter().find(|write| write.0 != slot);
    other.is_some_and(|other| may_keep(other.1, value, &mut TermSet::default()))
}
