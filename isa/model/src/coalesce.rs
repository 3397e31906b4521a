//! Joins the accesses that a vector instruction makes to neighbouring elements.

use crate::{Access, AccessKind, Model, Value};
use strata_term::{Op, Substitution, Term};

/// Leaves as few accesses as can be, each of 1, 2, 4 or 8 bytes. They are no longer aligned as their
/// elements were, so a model that traps on that keeps its own. `others` are the terms, besides the
/// accesses' own, that may use what is loaded.
pub(crate) fn coalesce<'a>(
    model: &Model,
    accesses: &mut Vec<Access>,
    others: impl Iterator<Item = &'a mut Term>,
) {
    if accesses.len() < 2
        || !matches!(model.call("strata_allows_misaligned", &[]), Ok(Value::Bool(true)))
    {
        return;
    }
    // For each access as it was, the bits of the joined one that stand for it.
    let (mut joined, mut loaded) = (Vec::new(), Vec::new());
    let mut rest = &accesses[..];
    while !rest.is_empty() {
        let run;
        (run, rest) = rest.split_at(joinable(rest, model.xlen()));
        let size = run.iter().map(|access| access.size).sum();
        let (whole, mut low) = (Term::loaded(joined.len() as u16, 8 * size), 0);
        for access in run {
            loaded.push(whole.extract(low + 8 * access.size - 1, low));
            low += 8 * access.size;
        }
        let value = run.iter().filter_map(|it| it.value).reduce(|low, high| high.concat(low));
        joined.push(Access { size, value, ..run[0] });
    }
    if joined.len() == accesses.len() {
        return;
    }
    let mut renumbering = Substitution::new(|part: Term| match part.op() {
        Op::Loaded(access) => Some(loaded[usize::from(access)]),
        _ => None,
    });
    let in_accesses = joined
        .iter_mut()
        .flat_map(|it| [&mut it.address, &mut it.condition].into_iter().chain(&mut it.value));
    in_accesses.for_each(|term| *term = renumbering.apply(*term));
    others.for_each(|term| *term = renumbering.apply(*term));
    *accesses = joined;
}

/// How many of the first accesses make one.
fn joinable(accesses: &[Access], xlen: u32) -> usize {
    let first = &accesses[0];
    let (start, mut size, mut count) = (first.address.truncate(xlen), 0, 1);
    for (number, access) in (1..).zip(accesses) {
        let follows = matches!(access.kind, AccessKind::Load | AccessKind::Store)
            && (access.kind, access.condition) == (first.kind, first.condition)
            && access.address.truncate(xlen) == start.add(start.like(size.into()));
        size += access.size;
        if !follows || size > 8 {
            break;
        }
        if size.is_power_of_two() {
            count = number;
        }
    }
    count
}
