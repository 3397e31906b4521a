//! Checks one candidate for all inputs, with `equiv` or `prove`, and learns from its counterexample.

use super::example::{Example, Lesson};
use super::{Sketch, Wanted};
use crate::check::refusal;
use crate::{Comparison, Compiled, Input, Register, Side, Type, validate};
use strata_algebraic::{Request, State, Task};
use strata_base::{Control, Diagnostic, Verdict};
use strata_isa::{Model, Slot};
use strata_program::Argument;
use strata_property::Goal;
use strata_smt::{GaveUp, Solver};
use strata_symbolic::{Unreadable, arbitrary, buffer_contents};
use strata_term::{Op, Term};

pub(super) enum Judged {
    /// With what the proof assumes.
    Right(Vec<String>),
    Wrong(Input, Result<Lesson, GaveUp>),
    /// With the reasons.
    Unknown(Vec<String>),
}

pub(super) fn judge(
    sketch: &Sketch,
    candidate: Compiled,
    solver: &mut Solver,
    control: &Control,
) -> Result<Judged, Diagnostic> {
    let judged = match &sketch.wanted {
        Wanted::Like(reference) => compare(sketch, candidate, reference, solver, control),
        Wanted::Ensures(goal) => prove(sketch, &candidate, goal, solver, control),
    };
    // Running out of time while a call is set up is no mistake of the user's.
    match (judged, control.check()) {
        (Err(_), Err(why)) => Ok(Judged::Unknown(vec![why.to_string()])),
        (judged, _) => judged,
    }
}

/// The machine's state after the sketch has returned, as far as TRIL says what it is.
struct Returned<'a> {
    model: &'a Model,
    result: Option<(Term, Type)>,
    memory: Term,
}

impl State for Returned<'_> {
    fn slot(&mut self, slot: Slot) -> Term {
        match self.result {
            Some((value, ty)) if self.model.slot(Register::result(ty).name()) == Some(slot) => {
                ty.in_register(value)
            }
            _ => arbitrary(self.model.slot_info(slot).width),
        }
    }

    fn inspect(&mut self, address: Term, size: u32) -> Result<Term, Unreadable> {
        Ok(self.memory.read(address, size))
    }
}

impl<'a> Returned<'a> {
    fn new(sketch: &'a Sketch, result: Option<Term>, memory: Term) -> Self {
        Self {
            model: &sketch.model,
            result: result.zip(sketch.unit[sketch.unit.entry()].result),
            memory,
        }
    }
}

fn compare(
    sketch: &Sketch,
    candidate: Compiled,
    reference: &Side,
    solver: &mut Solver,
    control: &Control,
) -> Result<Judged, Diagnostic> {
    let sides = [Side::of_tril(candidate), reference.clone()];
    let (model, requires, sysroot) =
        (sketch.model.clone(), sketch.requires.clone(), sketch.sysroot.clone());
    let comparison = Comparison { sides, model, requires, sysroot, initial_memory: false };
    let (pair, report) = comparison.decide(control)?;
    let found = match report.verdict {
        Verdict::Safe(proof) => return Ok(Judged::Right(proof.assumptions)),
        Verdict::Unknown(open) => return Ok(Judged::Unknown(open.reasons)),
        Verdict::Unsafe(found) => found,
    };
    let input = Input::from(&*found);
    let (Some((wanted, changed)), Some(shape)) = (&found.right_returns, &comparison.sides[0].tril)
    else {
        return Ok(Judged::Wrong(input, Ok(Lesson { right: Term::FALSE, open: Term::TRUE })));
    };
    let arguments =
        pair.arguments(0).into_iter().map(|value| found.solution.evaluate(value)).collect();
    let example = Example::new(&input, arguments, pair.window.clone());
    let lesson = example.lesson((&sketch.unit, shape, pair.layout(0)), solver, |result, memory| {
        let mut state = Returned::new(sketch, result, memory);
        let named =
            |name: &str| sketch.model.slot(name).map_or(Term::word(0), |slot| state.slot(slot));
        let same_result = pair.result(0, named).zip(*wanted).map(|(own, wanted)| own.equal(wanted));
        let same_byte = |(&address, old): (&u64, &u8)| {
            let wanted = *changed.get(&address).unwrap_or(old);
            memory.read_byte(Term::word(address)).equal(Term::constant(8, wanted.into()))
        };
        Term::all(same_result.into_iter().chain(example.memory.iter().map(same_byte)))
    });
    Ok(Judged::Wrong(input, lesson))
}

fn prove(
    sketch: &Sketch,
    candidate: &Compiled,
    goal: &Goal,
    solver: &mut Solver,
    control: &Control,
) -> Result<Judged, Diagnostic> {
    let (program, function) =
        (candidate.program().into(), candidate.declaration(candidate.unit.entry()));
    let request = Request {
        requires: sketch.requires.clone(),
        timeout: control.remaining().unwrap_or(strata_algebraic::DEFAULT_TIMEOUT),
        wants_suggestion: false,
        ..Request::new(program, sketch.model.clone(), function, goal.clone())
    };
    let verdict = strata_algebraic::prove(&request, control).map_err(refusal)?.verdict;
    let found = match (verdict, validate::prove(candidate, &sketch.model, control)) {
        (Verdict::Unknown(open), _) => return Ok(Judged::Unknown(open.reasons)),
        (_, Err(why)) => return Ok(Judged::Unknown(vec![why.to_string()])),
        (Verdict::Safe(proof), _) => return Ok(Judged::Right(proof.assumptions)),
        (Verdict::Unsafe(found), _) => found,
    };
    let task =
        Task::new(&Request { fixed_addresses: true, ..request }, control).map_err(refusal)?;
    let input = Input { names: found.names, arguments: found.arguments, ..Input::default() };
    let value = |(own, argument): (&strata_algebraic::Input, &Argument)| match argument {
        Argument::Scalar { bits, .. } => own.value.like((*bits).into()),
        Argument::Buffer { .. } => own.value,
    };
    let arguments: Vec<Term> = task.inputs.iter().zip(&input.arguments).map(value).collect();
    let given = |part: Term| {
        task.inputs.iter().position(|own| own.value == part).map(|index| arguments[index])
    };
    let old_byte = |part: Term| {
        let (Op::Read, &[contents, at]) = (part.op(), part.args()) else { return None };
        let index = (0..arguments.len()).find(|&index| buffer_contents(index) == contents)?;
        let Argument::Buffer { bytes, .. } = &input.arguments[index] else { return None };
        bytes.get(at.as_u64()? as usize).map(|&byte| Term::constant(8, byte.into()))
    };
    let example = Example::new(&input, arguments.clone(), 0..0);
    let lesson =
        example.lesson((&sketch.unit, candidate, &task.layout), solver, |result, memory| {
            // `prove` has read the same property, so it has no mistake; and true only says less.
            let holds = task
                .postcondition(&mut Returned::new(sketch, result, memory))
                .unwrap_or(Term::TRUE);
            holds.substitute(given).substitute(old_byte)
        });
    Ok(Judged::Wrong(input, lesson))
}
