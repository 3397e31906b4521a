//! The fewest and weakest fences that remove an outcome.

use crate::WeakError;
use crate::event::Barrier;
use crate::execution::ExtraFence;
use crate::search::Search;
use itertools::Itertools;
use std::collections::BTreeSet;

const MOST_FENCES: usize = 6;

#[derive(Clone, Debug)]
pub struct Suggestion {
    /// Such as `fence w,w`.
    pub fence: String,
    /// The instruction that it goes before.
    pub pc: u64,
    pub place: String,
}

/// Tries sets of places in order of size, and then weakens each fence as far as it can go. Every
/// answer has been checked by `is_reachable`, which is a whole search with those fences in place.
pub(crate) fn suggest(
    search: &Search,
    mut is_reachable: impl FnMut(&[ExtraFence]) -> Result<bool, WeakError>,
) -> Result<Option<Vec<Suggestion>>, WeakError> {
    let later_accesses =
        search.traces.iter().flatten().flat_map(|trace| {
            trace.events().iter().filter(|event| event.location.is_some()).skip(1)
        });
    let places: BTreeSet<u64> = later_accesses.map(|event| event.pc).collect();
    let everywhere: Vec<ExtraFence> = places.into_iter().map(|pc| (pc, Barrier::FULL)).collect();
    if is_reachable(&everywhere)? {
        return Ok(None);
    }
    for mut fences in
        (1..=MOST_FENCES).flat_map(|count| everywhere.iter().copied().combinations(count))
    {
        if is_reachable(&fences)? {
            continue;
        }
        for index in 0..fences.len() {
            for (weaker, _) in Barrier::all() {
                fences[index].1 = weaker;
                if !is_reachable(&fences)? {
                    break;
                }
            }
        }
        let describe = |(pc, barrier): ExtraFence| Suggestion {
            fence: barrier.instruction(),
            pc,
            place: search.scenario.place(pc),
        };
        return Ok(Some(fences.into_iter().map(describe).collect()));
    }
    Err(WeakError::TooLarge { what: "the number of fences needed", limit: MOST_FENCES })
}

/// What to tell the user about a repair.
pub(crate) fn lines(repair: &Result<Option<Vec<Suggestion>>, WeakError>) -> Vec<String> {
    match repair {
        Ok(Some(fences)) => {
            let each = fences
                .iter()
                .map(|Suggestion { fence, place, .. }| format!("  {fence} before {place}"));
            ["the fewest fences that remove this outcome, verified by searching again with them:"
                .to_owned()]
            .into_iter()
            .chain(each)
            .collect()
        }
        Ok(None) => vec!["no fence removes this outcome".into()],
        Err(error) => vec![format!("no repair was found: {error}")],
    }
}
