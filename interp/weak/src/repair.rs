//! The fewest and weakest fences that remove an outcome.
//!
//! Each execution that survives some fences shows a set of places of which one must have a fence.
//! The smallest choice that meets all those sets is tried next, until nothing survives.

use crate::WeakError;
use crate::cat::Judgement;
use crate::event::Barrier;
use crate::execution::{Events, ExtraFence, Graph};
use crate::question::{Outcome, Question};
use crate::relation::{Relation, Set};
use crate::search::Search;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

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

/// `question` must consider just the executions that have the outcome. The answer is checked by a
/// whole search with its fences in place.
pub(crate) fn suggest(
    search: &mut Search,
    question: &mut dyn Question,
) -> Result<Option<Vec<Suggestion>>, WeakError> {
    let mut repair = Repair { search, question, culprits: Vec::new() };
    let Some(chosen) = repair.fewest_places()? else { return Ok(None) };
    let mut fences = full_fences(&chosen);
    for index in 0..fences.len() {
        for (weaker, _) in Barrier::all() {
            fences[index].1 = weaker;
            if !repair.some_culprit_survives(&fences)? {
                break;
            }
        }
    }
    let places = accesses(repair.search, &repair.culprits);
    let describe = |&(pc, barrier): &ExtraFence| Suggestion {
        fence: barrier.instruction(),
        pc,
        place: search.scenario.place(pc),
        access: places[&pc].iter().join(" or "),
        barrier,
    };
    Ok(Some(fences.iter().map(describe).collect()))
}

/// What happens at each instruction before which a fence might help.
fn accesses(search: &Search, culprits: &[Culprit]) -> BTreeMap<u64, BTreeSet<String>> {
    let mut places = BTreeMap::<u64, BTreeSet<String>>::new();
    for own in culprits.iter().flat_map(|it| it.events.0.chunk_by(|a, b| a.hart == b.hart)) {
        let accesses = own.iter().filter_map(|event| Some((event, event.whole?)));
        let accesses = accesses.dedup_by(|a, b| a.0.instruction == b.0.instruction);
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

/// An execution that has the outcome, without any extra fence.
struct Culprit {
    events: Events,
    reads_from: Relation,
    coherence: Option<Relation>,
    final_writes: Set,
}

/// Stops at the first allowed execution that another question considers.
struct Catch<'a> {
    question: &'a mut dyn Question,
    found: Option<Culprit>,
}

impl Question for Catch<'_> {
    fn observes(&self, address: u64) -> bool {
        self.question.observes(address)
    }

    fn considers(&mut self, outcome: &Outcome) -> Result<bool, WeakError> {
        self.question.considers(outcome)
    }

    fn judged(&mut self, _: &Outcome, graph: &Graph, judgement: Judgement) -> ControlFlow<()> {
        if judgement.failed.is_some() {
            return Continue(());
        }
        self.found = Some(Culprit {
            events: Events(graph.events.0.iter().filter(|it| !it.is_extra).cloned().collect()),
            reads_from: Relation::clone(&graph.reads_from),
            coherence: graph.coherence.as_deref().cloned(),
            final_writes: graph.final_writes,
        });
        Break(())
    }
}

struct Repair<'a, 's> {
    search: &'a mut Search<'s>,
    question: &'a mut dyn Question,
    culprits: Vec<Culprit>,
}

impl Repair<'_, '_> {
    fn survives(&self, culprit: usize, fences: &[ExtraFence]) -> Result<bool, WeakError> {
        let Culprit { events, reads_from, coherence, final_writes } = &self.culprits[culprit];
        let events = events.clone().with_fences(fences)?;
        let resized = |relation: &Relation| Rc::new(relation.renumbered(events.0.len(), |it| it));
        let mut graph = Graph::new(&events);
        graph.reads_from = resized(reads_from);
        graph.coherence = coherence.as_ref().map(resized);
        graph.final_writes = *final_writes;
        let allowed = &mut |it: Judgement| Ok(it.failed.map_or(Break(()), |_| Continue(())));
        Ok(self.search.cat.judge(&graph, self.search.control, allowed)?.is_break())
    }

    /// Searches for a new one if none that is known survives. The survivor goes to the front.
    fn some_culprit_survives(&mut self, fences: &[ExtraFence]) -> Result<bool, WeakError> {
        for culprit in 0..self.culprits.len() {
            if self.survives(culprit, fences)? {
                self.culprits[..=culprit].rotate_right(1);
                return Ok(true);
            }
        }
        let mut catch = Catch { question: self.question, found: None };
        let coverage = self.search.ask(fences, &mut catch)?;
        self.culprits.splice(0..0, catch.found);
        Ok(coverage.was_stopped)
    }

    fn fewest_places(&mut self) -> Result<Option<Vec<u64>>, WeakError> {
        let (mut needs, mut chosen) = (Vec::new(), Vec::new());
        while self.some_culprit_survives(&full_fences(&chosen))? {
            let places = accesses(self.search, &self.culprits[..1]).into_keys().collect_vec();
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
