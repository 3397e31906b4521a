//! Fills a function's holes, by counterexample-guided synthesis.
//!
//! Each round takes values that are right on every input seen so far. `judge` proves them right on
//! all inputs, or finds another input, from which `example` makes a condition on the holes. When no
//! values meet all those conditions, there is no solution.

mod example;
mod judge;

use crate::{Finding, Hole, Input, Operand, Operation, Side, Unit, compile};
use example::Lesson;
use judge::{Judged, judge};
use std::path::PathBuf;
use std::sync::Arc;
use strata_base::{Control, Diagnostic, Undecided, Verdict, counted};
use strata_isa::Model;
use strata_program::Argument;
use strata_property::{Expression, Goal};
use strata_smt::{GaveUp, Solution, Solver};
use strata_term::Term;

/// Values of at most so many bits are tried before wider ones.
const SMALL_BITS: [u32; 3] = [8, 17, 33];

pub enum Wanted {
    Like(Side),
    Ensures(Goal),
}

pub struct Sketch {
    pub unit: Unit,
    pub wanted: Wanted,
    pub requires: Option<Expression>,
    pub model: Arc<Model>,
    /// The model that encodes instructions, as for [`compile`].
    pub assembler: Arc<Model>,
    pub sysroot: Option<PathBuf>,
}

pub struct Round<'a> {
    /// From 1.
    pub number: usize,
    pub holes: &'a Input,
    /// `None` if the values were not refuted.
    pub counterexample: Option<&'a Input>,
}

pub struct Synthesis {
    pub finding: Finding,
    /// The file's text with the solution in place of the holes.
    pub text: Option<String>,
}

/// A hole that is only ever a shift's count need not be greater than the mask leaves it.
fn useful_range(unit: &Unit, hole: &Hole) -> Term {
    let mut limit = 0;
    for function in unit.functions() {
        for node in &function.nodes {
            for (position, &child) in node.children.iter().enumerate() {
                match &function[child].operand {
                    Operand::Hole(name) if *name != hole.name => {}
                    Operand::Hole(_)
                        if position == 1 && matches!(node.operation(), Operation::Shift(_)) =>
                    {
                        limit = node.opcode.ty.widened().bits().max(limit)
                    }
                    Operand::Hole(_) => return Term::TRUE,
                    _ => {}
                }
            }
        }
    }
    hole.symbol().ult(hole.symbol().like(limit.into()))
}

/// What is known about the holes.
struct Knowledge<'a> {
    holes: &'a [Hole],
    /// These hold for some solution, if there is any.
    limits: Vec<Term>,
    lessons: Vec<Lesson>,
    /// The widths in [`SMALL_BITS`] that may still hold a solution.
    widths: &'a [u32],
}

impl Knowledge<'_> {
    /// `None` if there are no values left. Those that are known to be right so far come first.
    fn candidate(&mut self, solver: &mut Solver) -> Result<Option<Solution>, GaveUp> {
        let with = |part: fn(&Lesson) -> Term| {
            self.limits.iter().copied().chain(self.lessons.iter().map(part)).collect::<Vec<_>>()
        };
        let (right, possible) =
            (with(|lesson| lesson.right), with(|lesson| lesson.right.or(lesson.open)));
        while let Some((&bits, wider)) = self.widths.split_first() {
            let wide = self
                .holes
                .iter()
                .filter(|hole| !hole.ty.is_float() && hole.ty.bits() > bits)
                .map(Hole::symbol);
            let small = Term::all(
                wide.map(|hole| hole.equal(hole.truncate(bits).sign_extend(hole.width()))),
            );
            match solver.solve(&[&[small], &right[..]].concat())? {
                None => self.widths = wider,
                found => return Ok(found),
            }
        }
        solver.solve(&right)?.map_or_else(|| solver.solve(&possible), |found| Ok(Some(found)))
    }
}

/// `show` sees each round as it ends.
pub fn synthesise(
    sketch: &Sketch,
    control: &Control,
    mut show: impl FnMut(Round),
) -> Result<Synthesis, Diagnostic> {
    let (unit, holes) = (&sketch.unit, sketch.unit.holes());
    if holes.is_empty() {
        let error = Diagnostic::unplaced(format!("{} has no hole", unit.name()));
        return Err(error.with_help(
            "write a constant as `lconst ?h1`; `strata equiv` compares finished functions",
        ));
    }
    unit.require_callees()?;
    let limits = holes.iter().map(|hole| useful_range(unit, hole)).collect();
    let mut knowledge = Knowledge { holes, limits, lessons: Vec::new(), widths: &SMALL_BITS };
    let (mut solver, mut finding, mut text) =
        (Solver::new(control), Finding::new(Verdict::Unknown(Undecided::default())), None);
    let reasons = loop {
        let number = knowledge.lessons.len() + 1;
        let candidate = match control
            .check()
            .map_err(GaveUp::from)
            .and_then(|()| knowledge.candidate(&mut solver))
        {
            Ok(Some(candidate)) => candidate,
            Ok(None) => {
                (finding.verdict, finding.headline) = (Verdict::Unsafe(()), Some("NO SOLUTION"));
                finding.say(
                    "proof",
                    format!("no values are right on the {} above", counted(number - 1, "input")),
                );
                break Vec::new();
            }
            Err(why) => break vec![why.to_string()],
        };
        let values: Vec<u64> =
            holes.iter().map(|hole| candidate.value(hole.symbol()) as u64).collect();
        let scalar = |(hole, &bits): (&Hole, &u64)| Argument::Scalar { ty: hole.ty.as_c(), bits };
        let names = holes.iter().map(|hole| hole.name.clone()).collect();
        let tried = Input {
            names,
            arguments: holes.iter().zip(&values).map(scalar).collect(),
            ..Input::default()
        };
        let judged =
            judge(sketch, compile(unit.filled(&values), &sketch.assembler)?, &mut solver, control)?;
        let counterexample = if let Judged::Wrong(input, _) = &judged { Some(input) } else { None };
        show(Round { number, holes: &tried, counterexample });
        match judged {
            Judged::Wrong(_, Ok(lesson)) => {
                knowledge.lessons.push(lesson);
                let differs =
                    |hole: &Hole| hole.symbol().not_equal(candidate.evaluate(hole.symbol()));
                knowledge.limits.push(Term::any(holes.iter().map(differs)));
            }
            Judged::Wrong(_, Err(why)) => break vec![why.to_string()],
            Judged::Unknown(reasons) => {
                finding
                    .say("established", "the last round's values were neither proved nor refuted");
                break reasons;
            }
            Judged::Right(assumptions) => {
                (finding.verdict, finding.headline, finding.solution) =
                    (Verdict::Safe(()), Some("SOLVED"), Some(tried));
                finding.say("proof", "these values are right for all inputs");
                finding.list("assumes", assumptions);
                text = Some(unit.text_with(&values));
                break Vec::new();
            }
        }
    };
    finding.list("reason", reasons);
    Ok(Synthesis { finding, text })
}
