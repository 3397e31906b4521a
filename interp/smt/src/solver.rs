//! Asking whether conditions can hold together.

use crate::climb::climb;
use crate::ground::{ground, has_quantifier};
use crate::integer;
use crate::worker::{Reply, Theory, Worker};
use crate::{Answer, GaveUp, Solution};
use rustc_hash::FxHashMap;
use std::sync::Once;
use std::time::{Duration, Instant};
use strata_base::Control;
use strata_term::{Op, Term, post_order};

const MOST_MEGABYTES: u32 = 4000;
/// How many values of a quantifier are stated, in one attempt after another.
const SPELT_OUT: [u64; 4] = [0, 3, 12, 64];
const FIRST_TURN: Duration = Duration::from_millis(200);
const REMEMBERED_ANSWERS: usize = 1 << 14;
/// Past this much that is not linear, the integer encoding is not worth a turn.
const TOO_AWKWARD: u32 = 40;
/// While it takes in a larger question, the incremental solver does not look at its clock.
const LARGEST_INCREMENTAL: usize = 800;

pub fn version() -> String {
    format!("Z3 {}", z3::full_version().trim_start_matches("Z3 "))
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Climbing,
    Z3(Theory),
}

/// The methods that may be tried.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Means {
    All,
    Quick,
    Bits,
}

/// Gives the encodings turns of growing length. Z3 is not started until a question needs it.
pub struct Solver {
    control: Control,
    deadline: Option<Instant>,
    query_limit: Duration,
    worker: Option<Worker>,
    /// Where a local search starts: the latest solution, or a near miss since.
    foothold: Solution,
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
            worker: None,
            foothold: Solution::default(),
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

    /// Fails once the work is cancelled or past a deadline.
    pub fn time_left(&self) -> Result<Duration, GaveUp> {
        self.control.check()?;
        let own = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let left = own.into_iter().chain(self.control.remaining()).min().unwrap_or(Duration::MAX);
        if left.is_zero() { Err(GaveUp::Timeout) } else { Ok(left) }
    }

    /// Conditions that the last question also began with cost less, so put the lasting ones first.
    pub fn check(&mut self, conditions: &[Term]) -> Answer {
        self.answer(conditions, Means::All)
    }

    /// Like [`Self::check`], but gives up where only the slow methods would be left.
    pub fn check_quickly(&mut self, conditions: &[Term]) -> Answer {
        self.answer(conditions, Means::Quick)
    }

    pub(crate) fn answer(&mut self, conditions: &[Term], means: Means) -> Answer {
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
        if has_quantifier(&conditions) {
            return self.answer_quantified(&conditions, means);
        }
        let answer = self.take_turns(&conditions, means).unwrap_or_else(Answer::Unknown);
        if let (Answer::Unsat, Some(refuted)) = (&answer, &mut self.refuted) {
            refuted.push(conditions.clone());
        }
        match &answer {
            Answer::Sat(solution) => self.foothold.clone_from(solution),
            Answer::Unknown(GaveUp::Timeout) if means != Means::Quick => self.timeouts += 1,
            _ => {}
        }
        if self.answers.len() == REMEMBERED_ANSWERS {
            self.answers.clear();
        }
        if !matches!(answer, Answer::Unknown(_)) {
            self.answers.insert(conditions, answer.clone());
        }
        answer
    }

    /// Past a few well-chosen instances, it looks among short ranges, which can be spelt out.
    fn answer_quantified(&mut self, conditions: &[Term], means: Means) -> Answer {
        let is_true = |found: &Solution| found.holds(Term::all(conditions.iter().copied()));
        for first in SPELT_OUT {
            let mut question = ground(conditions, first);
            match self.answer(&question.conditions, means) {
                Answer::Sat(found) if !is_true(&found) => {}
                answer => return answer,
            }
            question.conditions.push(question.is_small);
            match self.answer(&question.conditions, means) {
                Answer::Sat(found) if !is_true(&found) => {}
                Answer::Unsat => {}
                answer => return answer,
            }
        }
        Answer::Unknown(GaveUp::Incomplete("a quantifier ranges over too much".to_owned()))
    }

    /// Whether the quick methods show, from a few instances of each quantifier, that there is no solution.
    pub fn refutes_quickly(&mut self, conditions: &[Term]) -> bool {
        let answer = self.check_quickly(&ground(conditions, 0).conditions);
        // No slower method follows, so the caller must learn that it is worth asking again.
        if matches!(answer, Answer::Unknown(GaveUp::Timeout)) {
            self.timeouts += 1;
        }
        matches!(answer, Answer::Unsat)
    }

    pub fn solve(&mut self, conditions: &[Term]) -> Result<Option<Solution>, GaveUp> {
        match self.check(conditions) {
            Answer::Sat(solution) => Ok(Some(solution)),
            Answer::Unsat => Ok(None),
            Answer::Unknown(reason) => Err(reason),
        }
    }

    fn take_turns(&mut self, conditions: &[Term], means: Means) -> Result<Answer, GaveUp> {
        limit_memory();
        let parts = post_order(conditions.iter().copied());
        let mut methods = methods_for(&parts);
        methods.retain(|method| match means {
            Means::All => true,
            Means::Quick => matches!(method, Method::Z3(Theory::Linear) | Method::Climbing),
            Means::Bits => matches!(method, Method::Z3(Theory::IncrementalBits | Theory::Bits)),
        });
        let is_quick = means == Means::Quick;
        let (started, mut turn) = (Instant::now(), FIRST_TURN);
        while !methods.is_empty() {
            let method = methods.remove(0);
            let left = self.time_left()?.min(self.query_limit.saturating_sub(started.elapsed()));
            if left.is_zero() {
                return Err(GaveUp::Timeout);
            }
            let limit = if methods.is_empty() && !is_quick { left } else { left.min(turn) };
            match self.ask(method, conditions, limit) {
                Answer::Unknown(GaveUp::Timeout)
                    if is_quick || method == Method::Z3(Theory::IncrementalBits) => {}
                Answer::Unknown(GaveUp::Timeout) => methods.push(method),
                Answer::Unknown(reason) if method == Method::Z3(Theory::Bits) => {
                    return Err(reason);
                }
                Answer::Unknown(_) => continue,
                decided => return Ok(decided),
            }
            turn = turn.saturating_mul(2);
        }
        Err(GaveUp::Timeout)
    }

    fn ask(&mut self, method: Method, conditions: &[Term], limit: Duration) -> Answer {
        let Method::Z3(theory) = method else {
            let not_found = || Answer::Unknown(GaveUp::Incomplete("no guess fits".to_owned()));
            return climb(&self.foothold, conditions).map_or_else(not_found, Answer::Sat);
        };
        self.worker.take_if(|worker| worker.is_lost());
        let worker = self.worker.get_or_insert_with(Worker::hire);
        match worker.ask(theory, conditions, limit, &self.control) {
            Ok(Reply { answer, near_miss }) => {
                self.foothold = near_miss.unwrap_or_else(|| std::mem::take(&mut self.foothold));
                answer
            }
            Err(reason) => {
                self.worker = None;
                Answer::Unknown(reason)
            }
        }
    }
}

/// The methods that suit a question with these parts, cheapest first.
fn methods_for(parts: &[Term]) -> Vec<Method> {
    let has = |kind: fn(Term) -> bool| parts.iter().copied().any(kind);
    let has_floats = has(|part| matches!(part.op(), Op::Float(_)));
    let awkwardness: u32 = parts.iter().map(|&part| integer::awkwardness(part)).sum();
    let is_arithmetic = !has_floats && awkwardness <= TOO_AWKWARD;
    let methods = [
        (Method::Z3(Theory::Linear), is_arithmetic),
        (Method::Climbing, !has(|part| part.is_memory() || matches!(part.op(), Op::Apply(_)))),
        (Method::Z3(Theory::Nonlinear), is_arithmetic && has(integer::is_nonlinear)),
        (Method::Z3(Theory::IncrementalBits), !has_floats && parts.len() <= LARGEST_INCREMENTAL),
        (Method::Z3(Theory::Bits), true),
    ];
    methods.into_iter().filter_map(|(method, suits)| suits.then_some(method)).collect()
}

/// Z3 counts memory for the whole process, so this holds for every solver.
fn limit_memory() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        z3::set_global_param("sat.max_memory", &MOST_MEGABYTES.to_string());
        // Every Z3 has this parameter, which counts bytes in 32 bits.
        z3::set_global_param("memory_high_watermark", &(MOST_MEGABYTES << 20).to_string());
    });
}
