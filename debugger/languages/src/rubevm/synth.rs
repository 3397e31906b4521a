//! Counterexample-guided synthesis of the holes of `main`.

use super::decide::{compare, constants, outcome, solve_for, symbols};
use super::interpreter::Outcome;
use super::pass::{Call, Ends};
use super::symbolic::SymbolicRun;
use super::syntax::{HOLES, Program, Triple};
use strata_base::{Control, Verdict};
use strata_smt::{GaveUp, Solver};
use strata_term::Term;

/// How far `main` is unrolled on an example, with its holes unknown.
const ROUNDS_FOR_AN_EXAMPLE: u64 = 32;
const TERMS_FOR_AN_EXAMPLE: usize = 2_000;
/// How many choices may be neither proved nor refuted before the search is given up.
const MOST_UNDECIDED: usize = 4;

/// One choice of holes, and what became of it.
pub struct Round {
    pub number: usize,
    pub holes: Triple,
    /// Its counterexample is an input.
    pub verdict: Verdict<(), Triple>,
}

/// Safe with the holes, or unsafe if none will do.
pub type Synthesis = Verdict<Triple>;

/// `show` sees each round as it ends.
pub fn synthesise(program: &Program, control: &Control, show: &mut dyn FnMut(Round)) -> Synthesis {
    let mut search =
        Search { program, solver: Solver::new(control), sure: Vec::new(), possible: Vec::new() };
    search.run(show).unwrap_or_else(Verdict::unknown)
}

struct Search<'a> {
    program: &'a Program,
    solver: Solver,
    /// Under these, `main` is known to agree on the examples.
    sure: Vec<Term>,
    /// Every solution that has not been tried meets these.
    possible: Vec<Term>,
}

impl Search<'_> {
    fn run(&mut self, show: &mut dyn FnMut(Round)) -> Result<Synthesis, GaveUp> {
        let (program, mut undecided) = (self.program, Vec::new());
        let first = outcome(program, program.sides()[0], [[0; 3]; 2], &mut self.solver)?;
        self.add_example([0; 3], first)?;
        let mut number = 0;
        while undecided.len() < MOST_UNDECIDED
            && let Some(holes) = self.choose()?
        {
            number += 1;
            let verdict = compare(program, holes, &mut self.solver);
            show(Round { number, holes, verdict: verdict.clone().map(drop, |found| found.inputs) });
            match verdict {
                Verdict::Safe(_) => return Ok(Verdict::Safe(holes)),
                Verdict::Unsafe(found) => self.add_example(found.inputs, found.harness)?,
                Verdict::Unknown(why) => undecided.push(why),
            }
            self.rule_out(holes);
        }
        Ok(undecided.pop().map_or(Verdict::Unsafe(()), Verdict::Unknown))
    }

    fn choose(&mut self) -> Result<Option<Triple>, GaveUp> {
        self.solver.time_left()?;
        let holes = symbols(self.program, HOLES);
        match solve_for(holes, &self.sure, &mut self.solver)? {
            None => solve_for(holes, &self.possible, &mut self.solver),
            found => Ok(found),
        }
    }

    fn rule_out(&mut self, values: Triple) {
        let (holes, values) = (symbols(self.program, HOLES), constants(self.program, values));
        let differs = |(hole, _)| Term::not_equal(holes[hole], values[hole]);
        let is_another = Term::any(self.program.sides()[1].holes().map(differs));
        self.sure.push(is_another);
        self.possible.push(is_another);
    }

    fn add_example(&mut self, inputs: Triple, wanted: Outcome) -> Result<(), GaveUp> {
        let program = self.program;
        let call = Call {
            function: program.sides()[1],
            inputs: constants(program, inputs),
            holes: symbols(program, HOLES),
        };
        let mut main = SymbolicRun::new(call);
        while !main.is_over()
            && main.rounds < ROUNDS_FOR_AN_EXAMPLE
            && main.size() < TERMS_FOR_AN_EXAMPLE
        {
            main.deepen(&mut self.solver)?;
        }
        let none = Ends::none(program.bits);
        let agrees = main.ends.agree(&match wanted {
            Outcome::Returns(value) => {
                Ends { returns: Term::TRUE, result: none.result.like(value.into()), ..none }
            }
            Outcome::Faults(_) => Ends { faults: Term::TRUE, ..none },
            Outcome::Diverges => Ends { diverges: Term::TRUE, ..none },
        });
        self.sure.push(agrees);
        self.possible.push(if main.is_over() { agrees } else { agrees.or(main.ends.any().not()) });
        Ok(())
    }
}
