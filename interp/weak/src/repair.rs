//! The fewest and weakest fences that remove an outcome.
//!
//! Each execution that survives some fences shows a set of places of which one must have a fence.
//! The smallest choice that meets all those sets is tried next, until nothing survives.

use crate::WeakError;
use crate::event::Barrier;
use crate::execution::ExtraFence;
use crate::search::{Question, Search};
use crate::traces::Trace;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::Continue;

const MOST_FENCES: usize = 16;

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

/// `question` must break off at an allowed execution that has the outcome. The answer is checked by
/// a whole search with its fences in place.
pub(crate) fn suggest(
    search: &Search,
    question: &mut dyn Question,
) -> Result<Option<Vec<Suggestion>>, WeakError> {
    let mut culprits = Vec::new();
    let _ = search.combinations(&mut |traces| {
        if search.complete(traces, &[], question)?.is_break() {
            culprits.push(traces.to_vec());
        }
        Ok(Continue(()))
    })?;
    let places = accesses(search, &culprits);
    let mut repair = Repair { search, question, culprits };
    let Some(chosen) = repair.fewest_places(&places.keys().copied().collect_vec())? else {
        return Ok(None);
    };
    let mut fences = full_fences(&chosen);
    for index in 0..fences.len() {
        for (weaker, _) in Barrier::all() {
            fences[index].1 = weaker;
            if !repair.some_culprit_survives(&fences)? {
                break;
            }
        }
    }
    let describe = |&(pc, barrier): &ExtraFence| Suggestion {
        fence: barrier.instruction(),
        pc,
        place: search.scenario.place(pc),
        access: places[&pc].iter().join(" or "),
        barrier,
    };
    let is_verified = search.ask(&fences, repair.question)?.is_continue();
    Ok(is_verified.then(|| fences.iter().map(describe).collect()))
}

/// What happens at each instruction before which a fence might help.
fn accesses(search: &Search, culprits: &[Vec<&Trace>]) -> BTreeMap<u64, BTreeSet<String>> {
    let mut places = BTreeMap::<u64, BTreeSet<String>>::new();
    for trace in culprits.iter().flatten().unique_by(|&&trace| std::ptr::from_ref(trace)) {
        let accesses = trace.events().iter().filter_map(|event| Some((event, event.location?)));
        for (event, location) in accesses.skip(1) {
            let kind = match (event.read, event.written) {
                (Some(_), Some(_)) => "update of",
                (Some(_), None) => "load of",
                _ => "store to",
            };
            let name = search.scenario.name(location.address);
            places.entry(event.pc).or_default().insert(format!("the {kind} {name}"));
        }
    }
    places
}

fn full_fences(places: &[u64]) -> Vec<ExtraFence> {
    places.iter().map(|&pc| (pc, Barrier::FULL)).collect()
}

struct Repair<'a> {
    search: &'a Search<'a>,
    question: &'a mut dyn Question,
    /// The combinations of traces that have the outcome when there is no extra fence.
    culprits: Vec<Vec<&'a Trace>>,
}

impl Repair<'_> {
    fn survives(&mut self, culprit: usize, fences: &[ExtraFence]) -> Result<bool, WeakError> {
        Ok(self.search.complete(&self.culprits[culprit], fences, self.question)?.is_break())
    }

    /// Moves the survivor to the front, as it is likely to survive the next try too.
    fn some_culprit_survives(&mut self, fences: &[ExtraFence]) -> Result<bool, WeakError> {
        for culprit in 0..self.culprits.len() {
            if self.survives(culprit, fences)? {
                self.culprits[..=culprit].rotate_right(1);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn fewest_places(&mut self, places: &[u64]) -> Result<Option<Vec<u64>>, WeakError> {
        let (mut needs, mut chosen) = (Vec::new(), Vec::new());
        while self.some_culprit_survives(&full_fences(&chosen))? {
            let (mut useless, mut need) = (chosen.clone(), Vec::new());
            for &place in places.iter().filter(|place| !chosen.contains(place)) {
                useless.push(place);
                if !self.survives(0, &full_fences(&useless))? {
                    need.extend(useless.pop());
                }
            }
            if need.is_empty() {
                return Ok(None);
            }
            needs.push(need);
            let mut size = chosen.len();
            chosen.clear();
            while !self.meet(&needs, size, &mut chosen)? {
                size += 1;
                if size > MOST_FENCES {
                    let what = "the number of fences needed";
                    return Err(WeakError::TooLarge { what, limit: MOST_FENCES });
                }
            }
        }
        chosen.sort_unstable();
        Ok(Some(chosen))
    }

    /// Extends `chosen`, to at most `size` places, until it has one of each need.
    fn meet(
        &self,
        needs: &[Vec<u64>],
        size: usize,
        chosen: &mut Vec<u64>,
    ) -> Result<bool, WeakError> {
        self.search.control.check()?;
        let unmet = needs.iter().filter(|need| !need.iter().any(|place| chosen.contains(place)));
        let Some(need) = unmet.min_by_key(|need| need.len()) else { return Ok(true) };
        if chosen.len() < size {
            for &place in need {
                chosen.push(place);
                if self.meet(needs, size, chosen)? {
                    return Ok(true);
                }
                chosen.pop();
            }
        }
        Ok(false)
    }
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
