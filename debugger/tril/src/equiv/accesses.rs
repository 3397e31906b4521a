//! Matching the two sides' accesses, so that where one would fault, so would the other.

use super::segments::Segment;
use crate::check::walk::Access;
use strata_term::Term;

const MOST_FORESEEN: usize = 4;

/// When one of `made`, each under its condition, shows that `access` cannot fault.
pub(super) fn is_covered(access: Access, made: impl Iterator<Item = (Term, Access)>) -> Term {
    let covers = |(when, wider): (Term, Access)| {
        let is_as_strong = wider.stored.is_some() || access.stored.is_none();
        let room = wider.bytes.checked_sub(access.bytes).filter(|_| is_as_strong)?;
        Some(when.and(access.address.sub(wider.address).ule(Term::word(room.into()))))
    };
    Term::any(made.filter_map(covers))
}

/// A load that one side makes after a cut. The other may have made it before the cut, as optimised
/// code for `while (*p)` does, and the invariant can say so through these two symbols.
pub(super) struct Foreseen {
    pub load: Access,
    /// What memory holds there at the cut.
    pub value: Term,
    /// Whether the load is known not to fault.
    pub is_safe: Term,
}

pub(super) fn foresee(cut: usize, segments: &[Segment]) -> Vec<Foreseen> {
    let mut loads = Vec::new();
    for &(when, access) in segments.iter().flat_map(|segment| &segment.accesses) {
        let is_plain = !access.address.leaves().iter().any(|leaf| leaf.is_memory());
        if when == Term::TRUE && access.stored.is_none() && is_plain && !loads.contains(&access) {
            loads.push(access);
        }
    }
    let name = |(index, load): (usize, Access)| Foreseen {
        load,
        value: Term::symbol(&format!("$loaded {cut}.{index}"), 8 * load.bytes),
        is_safe: Term::symbol(&format!("$safe {cut}.{index}"), 1),
    };
    loads.into_iter().take(MOST_FORESEEN).enumerate().map(name).collect()
}
