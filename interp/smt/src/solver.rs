//! Asking whether conditions can hold together.

use crate::Solution;
use crate::backend::Backend;
use crate::bitvector::{BitVectors, needs_another_theory};
use crate::integer::{self, Integers};
use crate::script::Encoding;
use rustc_hash::FxHashMap;
use std::sync::Once;
use std::time::{Duration, Instant};
use strata_base::{Control, Interruption};
use strata_term::{Op, Term, post_order};

const DEFAULT_MEGABYTES: u32 = 4096;
const FIRST_TURN: Duration = Duration::from_millis(200);
const REMEMBERED_ANSWERS: usize = 1 << 14;
/// Past this much that is not linear, the integer encoding is not worth a turn.
const TOO_AWKWARD: u32 = 24;

#[derive(Clone, Debug)]
pub enum Answer {
    Sat(Solution),
    Unsat,
    Unknown(GaveUp),
}

/// A solver that gives up has proved nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GaveUp {
    #[error("the time limit was reached")]
    Timeout,
    #[error("interrupted")]
    Cancelled,
    #[error("the memory limit was reached")]
    Memory,
    #[error("the solver cannot decide this: {0}")]
    Incomplete(String),
}

impl From<Interruption> for GaveUp {
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Cancelled => Self::Cancelled,
            Interruption::TimedOut => Self::Timeout,
        }
    }
}

pub fn version() -> String {
    format!("Z3 {}", z3::full_version().trim_start_matches("Z3 "))
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Integers,
    IncrementalBits,
    Bits,
}

/// Gives the encodings turns of growing length. Z3 is not started until a question needs it.
pub struct Solver {
    control: Control,
    deadline: Option<Instant>,
    query_limit: Duration,
    integers: Option<Backend<Integers>>,
    bits: Option<Backend<BitVectors>>,
    answers: FxHashMap<Vec<Term>, Answer>,
    refuted: Option<Vec<Vec<Term>>>,
    timeouts: u64,
}

impl Solver {
    pub fn new(control: &Control) -> Self {
        Self {
            control: control.clone(),
            deadline: None,
            query_limit: Duration::MAX,
            integers: None,
            bits: None,
            answers: FxHashMap::default(),
            refuted: None,
            timeouts: 0,
        }
    }

    pub fn control(&self) -> &Control {
        &self.control
    }

    pub fn set_control(&mut self, control: &Control) {
        self.control = control.clone();
    }

    /// From now on, remembers each question that has no solution.
    pub fn keep_refuted(&mut self) {
        self.refuted = Some(Vec::new());
    }

    pub fn refuted(&self) -> &[Vec<Term>] {
        self.refuted.as_deref().unwrap_or_default()
    }

    /// How many questions have run out of time.
    pub fn timeouts(&self) -> u64 {
        self.timeouts
    }

    /// A deadline besides the control's own.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
    }

    pub fn set_query_limit(&mut self, limit: Duration) {
        self.query_limit = limit;
    }

    /// Z3 counts memory for the whole process, so this holds for every solver.
    pub fn set_memory_limit(&mut self, megabytes: u32) {
        limit_memory_by_default();
        limit_memory(megabytes);
    }

    /// Fails once the work is cancelled or past a deadline.
    pub fn time_left(&self) -> Result<Duration, GaveUp> {
        self.control.check()?;
        let own = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let left = own.into_iter().chain(self.control.remaining()).min().unwrap_or(Duration::MAX);
        if left.is_zero() { Err(GaveUp::Timeout) } else { Ok(left) }
    }

    /// Conditions that the last question also began with cost less, so put the lasting ones first.
    pub fn check(&mut self, conditions: &[Term]) -> Answer {
        if conditions.contains(&Term::FALSE) {
            return Answer::Unsat;
        }
        let conditions: Vec<Term> =
            conditions.iter().copied().filter(|&c| c != Term::TRUE).collect();
        if conditions.is_empty() {
            return Answer::Sat(Solution::default());
        }
        if let Some(answer) = self.answers.get(&conditions) {
            return answer.clone();
        }
        let answer = self.take_turns(&conditions).unwrap_or_else(Answer::Unknown);
        if let (Answer::Unsat, Some(refuted)) = (&answer, &mut self.refuted) {
            refuted.push(conditions.clone());
        }
        self.timeouts += u64::from(matches!(answer, Answer::Unknown(GaveUp::Timeout)));
        if self.answers.len() == REMEMBERED_ANSWERS {
            self.answers.clear();
        }
        if !matches!(answer, Answer::Unknown(_)) {
            self.answers.insert(conditions, answer.clone());
        }
        answer
    }

    pub fn solve(&mut self, conditions: &[Term]) -> Result<Option<Solution>, GaveUp> {
        match self.check(conditions) {
            Answer::Sat(solution) => Ok(Some(solution)),
            Answer::Unsat => Ok(None),
            Answer::Unknown(reason) => Err(reason),
        }
    }

    fn take_turns(&mut self, conditions: &[Term]) -> Result<Answer, GaveUp> {
        limit_memory_by_default();
        let parts = post_order(conditions.iter().copied());
        let mut methods = match parts.iter().map(|&part| integer::awkwardness(part)).sum() {
            ..=TOO_AWKWARD => vec![Method::Integers, Method::IncrementalBits, Method::Bits],
            _ => vec![Method::IncrementalBits, Method::Bits],
        };
        if parts.iter().any(|part| matches!(part.op(), Op::Float(_))) {
            methods = vec![Method::Bits];
        }
        let (started, mut turn) = (Instant::now(), FIRST_TURN);
        loop {
            let method = methods.remove(0);
            let left = self.time_left()?.min(self.query_limit.saturating_sub(started.elapsed()));
            if left.is_zero() {
                return Err(GaveUp::Timeout);
            }
            let limit = if methods.is_empty() { left } else { left.min(turn) };
            match self.ask(method, conditions, limit, &parts) {
                Answer::Unknown(GaveUp::Timeout) if method == Method::IncrementalBits => {}
                Answer::Unknown(GaveUp::Timeout) => methods.push(method),
                Answer::Unknown(reason) if method == Method::Bits => return Err(reason),
                Answer::Unknown(_) => continue,
                decided => return Ok(decided),
            }
            turn = turn.saturating_mul(2);
        }
    }

    fn ask(
        &mut self,
        method: Method,
        conditions: &[Term],
        limit: Duration,
        parts: &[Term],
    ) -> Answer {
        fn reusing<E: Encoding>(
            kept: &mut Option<Backend<E>>,
            ask: impl FnOnce(&mut Backend<E>) -> Answer,
        ) -> Answer {
            let answer = ask(kept.get_or_insert_with(|| Backend::new(z3::Solver::new(), true)));
            if matches!(answer, Answer::Unknown(_)) {
                *kept = None;
            }
            answer
        }
        let control = &self.control;
        match method {
            Method::Integers => {
                reusing(&mut self.integers, |z3| z3.check(conditions, limit, control))
            }
            Method::IncrementalBits => {
                reusing(&mut self.bits, |z3| z3.check(conditions, limit, control))
            }
            Method::Bits => {
                let pure = !parts.iter().copied().any(needs_another_theory);
                let solver = pure.then(|| z3::Solver::new_for_logic("QF_BV")).flatten();
                Backend::<BitVectors>::new(solver.unwrap_or_default(), false)
                    .check(conditions, limit, control)
            }
        }
    }
}

fn limit_memory_by_default() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| limit_memory(DEFAULT_MEGABYTES));
}

fn limit_memory(megabytes: u32) {
    for parameter in ["memory_high_watermark_mb", "sat.max_memory"] {
        z3::set_global_param(parameter, &megabytes.to_string());
    }
}
