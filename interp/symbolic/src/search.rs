//! Exploring every path from a state, merging those that meet.
//!
//! Paths that have gone round loops least run first, so every run is reached in the end. Among
//! those the earliest in the code runs first, which makes the arms of a branch wait at their join.

use crate::{End, Explorer, Path};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::time::Instant;
use strata_smt::GaveUp;
use strata_term::Term;

const MOST_TERM_BYTES: usize = 2 << 30;
const MOST_WAITING: usize = 1 << 16;
const DEEPEST_CALL: usize = 1 << 14;
const STEPS_BETWEEN_CHECKS: u64 = 256;

pub(crate) fn check_memory() -> Result<(), GaveUp> {
    if Term::allocated_bytes() > MOST_TERM_BYTES { Err(GaveUp::Memory) } else { Ok(()) }
}

pub enum Progress {
    Ended(Path, End),
    /// A path has come to the address given to [`Search::stop_at`].
    Arrived(Path),
    Paused,
    /// Every path has been reported.
    Exhausted,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    /// Backward jumps and recursive calls so far.
    laps: u64,
    /// The last byte of each call in progress, outermost first, then the pc.
    place: Vec<u64>,
}

impl Turn {
    fn follow(&mut self, link: Option<u64>, pc: u64) {
        let from = self.place.pop().unwrap_or_default();
        if let Some(site) = link.map(|link| link.wrapping_sub(1)) {
            self.laps += u64::from(self.place.contains(&site));
            self.place.push(site);
        } else if self.place.pop_if(|site| site.wrapping_add(1) == pc).is_none() && pc <= from {
            self.laps += 1;
        }
        self.place.push(pc);
    }
}

pub struct Search {
    waiting: BTreeMap<Turn, Vec<Path>>,
    visited: FxHashSet<u64>,
    goals: Vec<u64>,
    steps: u64,
}

impl Search {
    pub fn new(path: Path) -> Self {
        let waiting = [(Turn { laps: 0, place: vec![path.pc()] }, vec![path])].into();
        Self { waiting, visited: FxHashSet::default(), goals: Vec::new(), steps: 0 }
    }

    pub fn stop_at(self, goals: &[u64]) -> Self {
        Self { goals: goals.to_vec(), ..self }
    }

    /// The addresses of the instructions that some path has run.
    pub fn visited(&self) -> &FxHashSet<u64> {
        &self.visited
    }

    /// Every run of at most this many instructions has been reported.
    pub fn bound(&self) -> u64 {
        self.waiting
            .values()
            .flatten()
            .map(|path| path.steps.saturating_sub(1))
            .min()
            .unwrap_or(u64::MAX)
    }

    /// After an error the search can go on, and will ask the same question again.
    pub fn next(&mut self, explorer: &mut Explorer, until: Instant) -> Result<Progress, GaveUp> {
        while let Some((mut turn, mut path)) = self.take() {
            loop {
                let forked = match self.advance(explorer, &mut turn, &mut path) {
                    Ok((Some(end), _)) => return Ok(Progress::Ended(path, end)),
                    Ok(_) if self.goals.contains(&path.pc()) => return Ok(Progress::Arrived(path)),
                    Ok((None, forked)) => forked,
                    Err(reason) => {
                        self.waiting.entry(turn).or_default().push(path);
                        return Err(reason);
                    }
                };
                let pauses = (forked || self.steps.is_multiple_of(16)) && Instant::now() >= until;
                let yields = |first: &Turn| *first <= turn;
                if pauses || self.waiting.keys().next().is_some_and(yields) {
                    self.put(explorer, turn, path);
                    if pauses {
                        return Ok(Progress::Paused);
                    }
                    break;
                }
            }
        }
        Ok(Progress::Exhausted)
    }

    /// Gives the path's end, if it has come to one, and whether it forked.
    fn advance(
        &mut self,
        explorer: &mut Explorer,
        turn: &mut Turn,
        path: &mut Path,
    ) -> Result<(Option<End>, bool), GaveUp> {
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_BETWEEN_CHECKS) {
            explorer.solver.time_left()?;
            explorer.solver.control().report("exploring paths", self.steps, None);
            check_memory()?;
            if self.waiting.len() > MOST_WAITING {
                return Err(GaveUp::Memory);
            }
        }
        if turn.place.len() > DEEPEST_CALL {
            return Ok((
                Some(End::Unsupported(format!("calls nest more than {DEEPEST_CALL} deep"))),
                false,
            ));
        }
        let pc = path.pc();
        let stepped = explorer.advance(path)?;
        let forked = !stepped.others.is_empty();
        if forked {
            self.waiting.entry(turn.clone()).or_default().extend(stepped.others);
        }
        if stepped.end.is_none() {
            self.visited.insert(pc);
            turn.follow(stepped.link, path.pc());
        }
        Ok((stepped.end, forked))
    }

    fn take(&mut self) -> Option<(Turn, Path)> {
        let mut first = self.waiting.first_entry()?;
        let path = first.get_mut().pop()?;
        Some((
            if first.get().is_empty() { first.remove_entry().0 } else { first.key().clone() },
            path,
        ))
    }

    fn put(&mut self, explorer: &Explorer, turn: Turn, path: Path) {
        let met = self.waiting.entry(turn).or_default();
        // A path that was split off at this instruction would only be split off again.
        for other in met.iter_mut().filter(|other| other.splits == 0) {
            if let Some(merged) = other.merged(&path, explorer.model()) {
                *other = merged;
                return;
            }
        }
        met.push(path);
    }
}
