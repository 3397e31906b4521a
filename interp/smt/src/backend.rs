//! One Z3 solver with one encoding. It keeps what successive questions start with.

use crate::script::Encoding;
use crate::{Answer, Datum, GaveUp, Solution, Tape, Valuation, solution};
use std::sync::LazyLock;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use strata_base::Control;
use strata_term::Term;
use z3::SatResult;

/// A question that may take longer than this gets a thread that watches for cancellation.
const UNWATCHED: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_millis(20);

/// An old Z3, such as Debian 12's 4.8.12, reads each piece of text on its own.
static REMEMBERS_DEFINITIONS: LazyLock<bool> = LazyLock::new(|| {
    let solver = z3::Solver::new();
    solver.from_string("(declare-const remembered Bool)");
    solver.from_string("(assert remembered)");
    !solver.get_assertions().is_empty()
});

pub struct Backend<E> {
    solver: z3::Solver,
    encoding: E,
    asserted: Vec<Term>,
    /// All that has been defined so far, for a Z3 that must be told again with each assertion.
    definitions: Option<String>,
    /// Z3 simplifies much harder when it is asked only once.
    incremental: bool,
    /// The last answer's values, if they solve the encoding and not the question.
    pub near_miss: Option<Solution>,
}

impl<E: Encoding> Backend<E> {
    pub fn new(solver: z3::Solver, incremental: bool) -> Self {
        let definitions = (!*REMEMBERS_DEFINITIONS).then(String::new);
        Self {
            solver,
            encoding: E::default(),
            asserted: Vec::new(),
            definitions,
            incremental,
            near_miss: None,
        }
    }

    /// After `Unknown` with no near miss, the backend must not be asked again.
    pub fn check(&mut self, conditions: &[Term], limit: Duration, control: &Control) -> Answer {
        self.near_miss = None;
        self.assert(conditions);
        // The bindings drop Z3's errors, so this is how to tell that it holds just the question.
        if self.solver.get_assertions().len() != conditions.len() {
            return Answer::Unknown(GaveUp::Incomplete("Z3 did not accept the formula".to_owned()));
        }
        let mut params = z3::Params::new();
        params.set_u32("timeout", limit.as_millis().clamp(1, u32::MAX.into()) as u32);
        params.set_bool("ctrl_c", false);
        self.solver.set_params(&params);
        match if limit > UNWATCHED { self.watched(control) } else { self.solver.check() } {
            SatResult::Unsat => Answer::Unsat,
            SatResult::Sat => self.solution(conditions),
            SatResult::Unknown => Answer::Unknown(self.reason()),
        }
    }

    fn assert(&mut self, conditions: &[Term]) {
        let kept = self.asserted.iter().zip(conditions).take_while(|(a, b)| a == b).count();
        if kept < self.asserted.len() {
            self.solver.pop((self.asserted.len() - kept) as u32);
            self.asserted.truncate(kept);
        }
        for &condition in &conditions[kept..] {
            if self.incremental {
                self.solver.push();
            }
            self.encoding.assert(condition);
            let mut text = std::mem::take(&mut self.encoding.script().text);
            if let Some(definitions) = &mut self.definitions {
                text.insert_str(0, definitions);
                *definitions = text[..text.rfind("(assert ").unwrap_or(0)].to_owned();
            }
            self.solver.from_string(text);
            self.asserted.push(condition);
        }
    }

    fn watched(&self, control: &Control) -> SatResult {
        let handle = &self.solver.get_context().handle();
        let (running, finished) = channel::<()>();
        let result = std::thread::scope(|scope| {
            scope.spawn(move || {
                while finished.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    if control.is_cancelled() {
                        handle.interrupt();
                    }
                }
            });
            let result = self.solver.check();
            drop(running);
            result
        });
        if control.is_cancelled() {
            // An interrupt stays in force for the whole context until another check starts.
            z3::Solver::new().check();
            return SatResult::Unknown;
        }
        result
    }

    fn reason(&self) -> GaveUp {
        let reason = self.solver.get_reason_unknown().unwrap_or_default();
        if reason.contains("mem") {
            GaveUp::Memory
        } else if reason.contains("incomplete") {
            GaveUp::Incomplete(reason)
        } else {
            GaveUp::Timeout
        }
    }

    fn solution(&mut self, conditions: &[Term]) -> Answer {
        let Some(model) = self.solver.get_model() else { return Answer::Unknown(GaveUp::Timeout) };
        let mut reader = Reader { encoding: &self.encoding, model, solution: Solution::default() };
        if Tape::new(conditions).run(&mut reader).iter().all(Datum::holds) {
            Answer::Sat(reader.solution)
        } else {
            self.near_miss = Some(reader.solution);
            let reason = "its only solution rests on something that it does not model";
            Answer::Unknown(GaveUp::Incomplete(reason.to_owned()))
        }
    }
}

/// Copies from Z3's model the values that an evaluation asks for.
struct Reader<'a, E> {
    encoding: &'a E,
    model: z3::Model,
    solution: Solution,
}

impl<E: Encoding> Valuation for Reader<'_, E> {
    fn open(&mut self, term: Term, arguments: &[Term]) -> Datum {
        let key = solution::key(term, arguments);
        if !term.is_memory() && self.solution.get(key).is_none() {
            let value = self.encoding.value(&self.model, term, arguments).unwrap_or_default();
            self.solution.set(key, term.like(value));
        }
        (&self.solution).open(term, arguments)
    }

    fn byte(&mut self, base: Term, address: u64) -> u8 {
        self.solution.get_byte(base, address).unwrap_or_else(|| {
            let byte = self.encoding.byte(&self.model, base, address).unwrap_or_default();
            self.solution.set_byte(base, address, byte as u8);
            byte as u8
        })
    }
}
