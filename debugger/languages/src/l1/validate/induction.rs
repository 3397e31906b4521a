//! The proof that the code does what the L1 says, for all inputs and any number of steps.
//!
//! The invariant at `loop_check`: each field's slot holds the field, the counter holds the number of
//! finished steps and is at most the limit, and the streams have moved on by as many words as those
//! steps took and gave. A queue's words may hold anything, so it is as good as empty. What else the
//! code relies on, such as its pointers and the caller's registers, is found by assuming that all
//! stays as the entry left it, and dropping what one step changes.

use super::build::Build;
use super::walk::{Area, Arrival, Cell, Holdings, Lost, Walker};
use crate::l1::interpreter::Interpreter;
use crate::l1::l0::{COUNTER, WORD};
use crate::l1::run::Run;
use crate::l1::to_tril::field_offsets;
use itertools::Itertools;
use std::collections::BTreeMap;
use strata_algebraic::simulation::{Agreement, Simulation, Step};
use strata_smt::{Certificate, Solver};
use strata_term::Term;
use strata_tril::Register;

/// How many steps from the start the solver looks for inputs that show a difference.
const EARLY_STEPS: u64 = 8;

/// Something that could not be shown, and the step and inputs at which it may fail.
#[derive(Default)]
pub(super) struct Doubt {
    pub what: String,
    pub step: u64,
    pub inputs: Vec<u64>,
}

impl From<Lost> for Doubt {
    fn from(why: Lost) -> Self {
        Self { what: why.to_string(), ..Self::default() }
    }
}

struct Induction<'a> {
    build: &'a Build<'a>,
    walker: Walker<'a>,
    /// The state in which the function is called.
    called: Holdings,
    limit: Term,
    /// Each is known by what it says.
    claims: Vec<Step<String, ()>>,
}

fn finished_steps() -> Term {
    Term::symbol("finished steps", 64)
}

/// The names of the registers that the caller relies on.
fn kept_registers(build: &Build) -> impl Iterator<Item = &'static str> {
    let kept = Register::all().filter(|own| *own != Register::ZERO && own.survives_calls());
    kept.map(Register::name).filter(|name| build.model.slot(name).is_some())
}

fn word_of(area: Area, index: usize) -> Cell {
    Cell::Word(area, index as i64 * WORD as i64)
}

pub(super) fn prove(build: &Build, solver: &mut Solver) -> Result<Certificate, Doubt> {
    let mut induction = Induction::new(build)?;
    let entered = induction.establish()?;
    induction.preserve(entered)?;
    let claims = Simulation { steps: std::mem::take(&mut induction.claims) };
    if let Some(doubt) = claims.doubts(solver, 1).pop() {
        let (what, agreement) = doubt.about;
        let state = doubt.state.and_then(|_| solver.solve(&[agreement.is_broken()]));
        return Err(match state {
            Ok(state) => {
                let value = |term| state.as_ref().map_or(0, |state| state.value(term) as u64);
                let inputs = induction.inputs(0).into_iter().map(value).collect();
                let what = format!("it cannot be shown that {what}");
                Doubt { what, step: value(finished_steps()), inputs }
            }
            Err(why) => {
                Doubt { what: format!("it was not shown that {what}: {why}"), ..Doubt::default() }
            }
        });
    }
    let title =
        format!("The machine code of {} does what its L1 says", build.program.source.name());
    Ok(claims.certificate(&title, String::clone, solver))
}

/// Inputs on which the first steps may differ.
pub(super) fn early_difference(build: &Build, solver: &mut Solver) -> Option<Run> {
    let mut induction = Induction::new(build).ok()?;
    let (mut state, mut interpreter) =
        (induction.establish().ok()?, Interpreter::new(build.program));
    let mut inputs = Vec::new();
    for step in 0..build.limit.unwrap_or(u64::MAX).min(EARLY_STEPS) {
        let taken = induction.inputs(step);
        inputs.extend(&taken);
        let outputs = interpreter.step(&taken, &mut |_| {});
        let arrivals = induction.walk_a_step(state, &taken).ok()?;
        let mut rounds =
            arrivals.into_iter().filter(|arrival| arrival.left_for.is_none()).collect_vec();
        for round in &rounds {
            induction.claims.clear();
            induction.require_results(&round.state, "", &interpreter.fields, &outputs);
            let agreements = induction.claims.iter().flat_map(|claim| &claim.agreements);
            let differs = Term::any(agreements.map(Agreement::is_broken));
            if let Some(found) = solver.solve(&[round.state.path, differs]).ok()? {
                let inputs = inputs.iter().map(|&input| found.value(input) as u64).collect();
                return Some(Run { steps: step + 1, inputs });
            }
        }
        state = rounds.pop()?.state;
        for value in state.values.values_mut() {
            if let Some(area) = [Area::Input, Area::Output]
                .into_iter()
                .find(|&area| *value == induction.moved_on(area))
            {
                *value = area.base();
            }
        }
        state.values.retain(|place, _| !matches!(place, Cell::Word(Area::Output, _)));
    }
    None
}

impl<'a> Induction<'a> {
    fn new(build: &'a Build) -> Result<Self, Lost> {
        let (walker, mut called) = (Walker::new(build)?, Holdings::new(BTreeMap::new()));
        for name in kept_registers(build) {
            called.values.insert(walker.register(name), Term::symbol(name, 64));
        }
        let steps = Term::symbol("steps", 64);
        let passed = [
            ("ra", Term::symbol("ra", 64).and(Term::word(!3))),
            ("sp", Area::Stack.base()),
            ("a0", Area::Memory.base()),
            ("a1", Area::Input.base()),
            ("a2", Area::Output.base()),
            ("a3", steps),
        ];
        called.values.extend(passed.map(|(name, value)| (walker.register(name), value)));
        let limit = build.limit.map_or(steps, Term::word);
        Ok(Self { build, walker, called, limit, claims: Vec::new() })
    }

    fn inputs(&self, step: u64) -> Vec<Term> {
        let input = |index| Term::symbol(&format!("input {step}.{index}"), 64);
        (0..self.build.program.inputs_per_step()).map(input).collect()
    }

    /// Where a stream stands after one step.
    fn moved_on(&self, stream: Area) -> Term {
        let program = self.build.program;
        let words = if stream == Area::Input {
            program.inputs_per_step()
        } else {
            program.outputs_per_step()
        };
        stream.base().add(Term::word(words as u64 * WORD))
    }

    fn counter(&self) -> Cell {
        Cell::Word(Area::Memory, self.build.l0.offset_of(COUNTER) as i64)
    }

    fn field_places(&self) -> Vec<Cell> {
        let offsets = field_offsets(self.build.program, self.build.l0);
        offsets.map(|offset| Cell::Word(Area::Memory, offset as i64)).collect()
    }

    fn require(&mut self, state: &Holdings, what: String, code: Term, l1: Term) {
        // Off the state's path, nothing is claimed.
        let agreement = Agreement { label: (), code: state.path.select(code, l1), source: l1 };
        self.claims.push(Step { place: what, agreements: vec![agreement] });
    }

    fn require_at(&mut self, state: &Holdings, what: String, place: Cell, l1: Term) {
        let held = state.values.get(&place).copied();
        self.require(state, what, held.unwrap_or_else(|| strata_symbolic::arbitrary(64)), l1);
    }

    fn require_results(&mut self, state: &Holdings, part: &str, fields: &[Term], outputs: &[Term]) {
        let names = self.build.program.field_names();
        for ((name, place), &value) in names.iter().zip(self.field_places()).zip(fields) {
            self.require_at(state, format!("{part} leaves {name} right"), place, value);
        }
        for (index, &value) in outputs.iter().enumerate() {
            let what = format!("{part} gives the right output {}", index + 1);
            self.require_at(state, what, word_of(Area::Output, index), value);
        }
        self.require(state, format!("nothing traps in {part}"), state.guard, Term::TRUE);
    }

    /// Outside a step the streams may have no word at all.
    fn require_idle_streams(&mut self, state: &Holdings, part: &str) {
        let is_stream = |place: &Cell| matches!(place, Cell::Word(Area::Input | Area::Output, _));
        let touches = Term::bool(state.values.keys().any(is_stream));
        self.require(state, format!("{part} leaves the streams alone"), touches, Term::FALSE);
    }

    /// Gives the state in which the loop is first reached.
    fn establish(&mut self) -> Result<Holdings, Lost> {
        let start = self.build.compiled.routines[0].code.start;
        let Ok([Arrival { state, left_for: None }]) =
            <[_; 1]>::try_from(self.walker.walk(start, self.called.clone())?)
        else {
            return Err(Lost::Detour);
        };
        self.require_results(
            &state,
            "the entry",
            &Interpreter::new(self.build.program).fields,
            &[],
        );
        self.require_at(&state, "the count starts at 0".to_owned(), self.counter(), Term::word(0));
        self.require_idle_streams(&state, "the entry");
        Ok(state)
    }

    fn walk_a_step(&self, mut state: Holdings, inputs: &[Term]) -> Result<Vec<Arrival>, Lost> {
        state.values.extend(
            inputs.iter().enumerate().map(|(index, &input)| (word_of(Area::Input, index), input)),
        );
        self.walker.walk(self.walker.loop_check, state)
    }

    /// What a place that held `before` must hold after a step, if the invariant speaks of it.
    fn after_a_step(&self, before: Term) -> Term {
        let stream = [Area::Input, Area::Output].into_iter().find(|area| area.base() == before);
        stream.map_or(before, |stream| self.moved_on(stream))
    }

    fn preserve(&mut self, entered: Holdings) -> Result<(), Lost> {
        let names = self.build.program.field_names();
        let fields =
            names.iter().map(|name| Term::symbol(&format!("field {name}"), 64)).collect_vec();
        let (count, inputs, mut kept) = (finished_steps(), self.inputs(0), entered.values);
        // A stream's base moves on with each step, so nothing else may be stated in terms of it.
        let is_stale = |value: Term| {
            let mentions = |base: Term| value != base && value.leaves().contains(&base.leaves()[0]);
            mentions(Area::Input.base()) || mentions(Area::Output.base())
        };
        kept.retain(|place, value| {
            !matches!(place, Cell::Word(Area::Memory, _)) && !is_stale(*value)
        });
        let (assumed, arrivals) = loop {
            let mut assumed =
                Holdings { path: count.ule(self.limit), ..Holdings::new(kept.clone()) };
            assumed.values.extend(self.field_places().into_iter().zip(fields.iter().copied()));
            assumed.values.insert(self.counter(), count);
            let (arrivals, size) = (self.walk_a_step(assumed.clone(), &inputs)?, kept.len());
            for round in arrivals.iter().filter(|arrival| arrival.left_for.is_none()) {
                kept.retain(|place, before| {
                    round.state.values[place] == self.after_a_step(*before)
                });
            }
            if kept.len() == size {
                break (assumed, arrivals);
            }
        };
        let mut interpreter = Interpreter::new(self.build.program);
        interpreter.fields.clone_from(&fields);
        let (outputs, more) = (interpreter.step(&inputs, &mut |_| {}), count.ult(self.limit));
        for Arrival { state, .. } in arrivals.iter().filter(|arrival| arrival.left_for.is_none()) {
            self.require(state, "a step runs only below the limit".to_owned(), more, Term::TRUE);
            self.require_at(
                state,
                "a step counts itself".to_owned(),
                self.counter(),
                count.add(Term::word(1)),
            );
            self.require_results(state, "a step", &interpreter.fields, &outputs);
        }
        for Arrival { state, left_for } in &arrivals {
            if left_for.is_some() {
                self.require(
                    state,
                    "the loop is left only at the limit".to_owned(),
                    more,
                    Term::FALSE,
                );
            }
        }
        self.leave(assumed, &fields)
    }

    /// Walks again with no inputs at hand, so that any use of a stream shows.
    fn leave(&mut self, assumed: Holdings, fields: &[Term]) -> Result<(), Lost> {
        for Arrival { state, left_for } in self.walker.walk(self.walker.loop_check, assumed)? {
            let Some(to) = left_for else { continue };
            let caller = self.called.values[&self.walker.register("ra")];
            self.require(&state, "the exit returns to the caller".to_owned(), to, caller);
            self.require_results(&state, "the exit", fields, &[]);
            self.require_idle_streams(&state, "the exit");
            let is_kept = |name| {
                let place = self.walker.register(name);
                state
                    .values
                    .get(&place)
                    .map_or(Term::FALSE, |now| now.equal(self.called.values[&place]))
            };
            let are_kept = Term::all(kept_registers(self.build).map(is_kept));
            self.require(
                &state,
                "the caller's registers are kept".to_owned(),
                are_kept,
                Term::TRUE,
            );
        }
        Ok(())
    }
}
