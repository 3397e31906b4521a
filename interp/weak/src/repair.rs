//! The fewest and weakest fences that remove an outcome.

use crate::WeakError;
use crate::event::Barrier;
use crate::execution::ExtraFence;
use crate::search::Search;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

const MOST_FENCES: usize = 6;

#[derive(Clone, Debug)]
pub struct Suggestion {
    /// Such as `fence w,w`.
    pub fence: String,
    /// The instruction that it goes before.
    pub pc: u64,
    pub place: String,
    /// What that instruction does, such as `the store to lock`.
    pub access: String,
    barrier: Barrier,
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
    let mut places = BTreeMap::<u64, BTreeSet<String>>::new();
    for event in later_accesses {
        let kind = match (event.read, event.written) {
            (Some(_), Some(_)) => "update of",
            (Some(_), None) => "load of",
            _ => "store to",
        };
        let names = event.location.map(|location| search.scenario.name(location.address));
        places.entry(event.pc).or_default().extend(names.map(|name| format!("the {kind} {name}")));
    }
    let everywhere: Vec<ExtraFence> = places.keys().map(|&pc| (pc, Barrier::FULL)).collect();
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
            access: places[&pc].iter().join(" or "),
            barrier,
        };
        return Ok(Some(fences.into_iter().map(describe).collect()));
    }
    Err(WeakError::TooLarge { what: "the number of fences needed", limit: MOST_FENCES })
}

/// The fences of a repair, to search with.
pub(crate) fn fences(suggestions: &[Suggestion]) -> Vec<ExtraFence> {
    suggestions.iter().map(|suggestion| (suggestion.pc, suggestion.barrier)).collect()
}

/// What to tell the user about a repair.
pub(crate) fn lines(repair: &Result<Option<Vec<Suggestion>>, WeakError>) -> Vec<String> {
    match repair {
        Ok(Some(fences)) => {
            // Copies of an inlined function need one fence in the source, so they share a line.
            let key = |one: &Suggestion| format!("{} before {}", one.fence, one.access);
            let each = fences.iter().map(key).unique().map(|what| {
                let copies = fences.iter().filter(|other| key(other) == what);
                format!("  {what}, at {}", copies.map(|copy| &copy.place).join(" and "))
            });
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
