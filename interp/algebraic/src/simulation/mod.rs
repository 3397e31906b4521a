//! Whether code simulates the source that it was compiled from.
//!
//! A compiler knows which values of the two belong together, so nothing has to be inferred. It states
//! the steps in which both run, and the prover shows that each one keeps them in agreement.
//! [`Code::follow`] runs the machine's side of a step.

mod code;

pub use code::{Code, Exit, Lost};

use crate::obligation::{Arithmetic, Gap, settle};
use strata_smt::{Answer, Certificate, Solver, opaque};
use strata_term::{Op, Substitution, Term, TermMap, post_order};

/// Something that the code has, which must be what the source has.
pub struct Agreement<Label> {
    pub label: Label,
    pub code: Term,
    pub source: Term,
}

/// A little of the source with its code, from any state in which the two agree.
pub struct Step<Place, Label> {
    pub place: Place,
    pub agreements: Vec<Agreement<Label>>,
}

/// An agreement that was not shown to hold, with its step.
pub type Doubt<'a, Place, Label> = Gap<(&'a Place, &'a Agreement<Label>)>;

pub struct Simulation<Place, Label> {
    pub steps: Vec<Step<Place, Label>>,
}

impl<Label> Agreement<Label> {
    pub fn is_broken(&self) -> Term {
        self.code.not_equal(self.source)
    }
}

impl<Place, Label> Step<Place, Label> {
    /// Each term of the code is given a name, so that both sides reach the checker even where
    /// strata's own simplifier has made them one.
    fn obligation(&self) -> Vec<Term> {
        let name = |(index, agreement): (usize, &Agreement<Label>)| {
            let name = Term::symbol(&format!("code {index}"), agreement.code.width());
            (name.equal(agreement.code), name.not_equal(agreement.source))
        };
        let (named, differ): (Vec<_>, Vec<_>) =
            self.agreements.iter().enumerate().map(name).unzip();
        vec![Term::all(named), Term::any(differ)]
    }
}

impl<Place, Label> Simulation<Place, Label> {
    /// The first `most` agreements that cannot be shown. If there is none, the simulation is proved.
    pub fn doubts(&self, solver: &mut Solver, most: usize) -> Vec<Doubt<'_, Place, Label>> {
        let all =
            self.steps.iter().flat_map(|step| step.agreements.iter().map(|own| (&step.place, own)));
        all.filter(|(_, agreement)| agreement.code != agreement.source)
            .filter_map(|about| {
                settle(about, vec![renamed(about.1.is_broken())], Arithmetic::OpaqueFirst, solver)
            })
            .take(most)
            .collect()
    }

    /// Where it does not matter what a quotient or a float operation gives, it is left unknown.
    pub fn certificate(
        &self,
        title: &str,
        describe: impl Fn(&Place) -> String,
        solver: &mut Solver,
    ) -> Certificate {
        let mut certificate = Certificate::new(title);
        for step in &self.steps {
            let exact = step.obligation();
            let vague = opaque(&exact);
            let suffices = vague != exact && matches!(solver.check(&vague), Answer::Unsat);
            certificate.add(&describe(&step.place), if suffices { &vague } else { &exact });
        }
        certificate
    }
}

/// The same question with its symbols numbered, so that the solver meets each rule only once.
fn renamed(question: Term) -> Term {
    let symbols =
        post_order([question]).into_iter().filter(|part| matches!(part.op(), Op::Symbol(_)));
    let number = |(index, symbol): (usize, Term)| {
        (symbol, Term::symbol(&format!("v{index}"), symbol.width()))
    };
    let names: TermMap<Term> = symbols.enumerate().map(number).collect();
    Substitution::new(|part| names.get(&part).copied()).apply(question)
}
