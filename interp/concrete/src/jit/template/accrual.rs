//! Finds out whether float operations may leave out a flag that is set already.

use super::{Accrual, Traits};
use strata_isa::trace::Effects;
use strata_term::{Op, Term, TermMap, post_order};

pub fn accrual(effects: &Effects, traits: &Traits, guard: Term) -> Accrual {
    let is_flags = |part: &Term| matches!(part.op(), Op::FloatFlags(_));
    let cell = traits.float_flags.map(|cell| Term::word(cell.into()));
    let Some(write) = effects.writes.iter().position(|write| Some(write.0) == cell) else {
        return Accrual::Unknown;
    };
    let (mut joined, mut conditions, mut open) =
        (Vec::new(), Vec::new(), vec![effects.writes[write].1]);
    let mut seen = strata_term::TermSet::default();
    while let Some(part) = open.pop() {
        match (part.op(), part.args()) {
            _ if !seen.insert(part) => {}
            (Op::Or, both) => open.extend(both),
            (Op::Select, &[condition, a, b]) => {
                conditions.push(condition);
                open.extend([a, b]);
            }
            _ => joined.push(part),
        }
    }
    let old = traits.float_flags.map(|cell| Term::register(cell, effects.writes[write].1.width()));
    let others = effects.writes.iter().filter(|other| Some(other.0) != cell).map(|other| other.1);
    let rest = joined.iter().copied().filter(|part| !is_flags(part));
    let elsewhere = effects.terms_but_writes().chain(others).chain(conditions.iter().copied());
    let elsewhere = post_order(elsewhere.chain(rest.clone()));
    if elsewhere.iter().any(is_flags)
        || !old.is_some_and(|old| keeps(effects.writes[write].1, old, &mut TermMap::default()))
    {
        return Accrual::Unknown;
    }
    let floats =
        post_order(effects.terms()).into_iter().filter(|it| matches!(it.op(), Op::Float(_)));
    let is_joined =
        |float: Term| joined.iter().any(|flags| is_flags(flags) && flags.args() == float.args());
    let can_fail = guard != Term::TRUE || !effects.accesses.is_empty();
    if conditions.is_empty() && rest.count() == 1 && !can_fail && floats.into_iter().all(is_joined)
    {
        Accrual::Plain { write }
    } else {
        Accrual::Sticky
    }
}

/// Whether every bit that is set in `old` is set in `new`.
fn keeps(new: Term, old: Term, known: &mut TermMap<bool>) -> bool {
    let result = known.get(&new).copied().unwrap_or_else(|| match (new.op(), new.args()) {
        (Op::Or, &[a, b]) => keeps(b, old, known) || keeps(a, old, known),
        (Op::Select, &[_, a, b]) => keeps(b, old, known) && keeps(a, old, known),
        _ => new == old,
    });
    known.insert(new, result);
    result
}
