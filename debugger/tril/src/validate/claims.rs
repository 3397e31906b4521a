//! What must be true for code to simulate its TRIL, and deciding whether it is.

use crate::{BlockId, FunctionId, NodeId, Unit};
use strata_smt::{Answer, Certificate, GaveUp, Solver, opaque};
use strata_term::{Op, Substitution, Term, TermMap, post_order};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aspect {
    /// What a node computes, or which way it branches.
    Value,
    /// That a part of the TRIL has its counterpart, or that the frame is in order.
    Structure,
}

/// Something that the code has, which must be what the TRIL has.
pub(super) struct Pair {
    pub aspect: Aspect,
    /// Such as `a0 holds the result`. Empty if the two terms are one.
    pub what: String,
    pub code: Term,
    pub tril: Term,
}

/// The pairs of one node, of the prologue, or of the end of a block.
pub(super) struct Claim {
    pub function: FunctionId,
    pub block: BlockId,
    pub node: Option<NodeId>,
    pub pairs: Vec<Pair>,
    /// The symbols that stand for the values of the node's operands.
    pub operands: Vec<(Term, NodeId)>,
}

/// A pair that was not shown to be equal.
pub(super) struct Doubt<'a> {
    pub claim: &'a Claim,
    pub pair: &'a Pair,
    /// `None` if there is a state in which they differ, though no run need reach it.
    pub gave_up: Option<GaveUp>,
}

impl Pair {
    pub fn broken(&self) -> Term {
        self.code.not_equal(self.tril)
    }
}

impl Claim {
    pub fn place(&self, unit: &Unit) -> String {
        let function = &unit[self.function];
        let part = self.node.map_or_else(
            || format!("block {}", function[self.block].name),
            |node| function.describe(node),
        );
        let line = self.node.map_or(function[self.block].line, |node| function[node].line);
        format!("{part} ({}:{line})", function.source.name())
    }

    /// Each term of the code is given a name, so that both sides reach the checker even where
    /// strata's own simplifier has made them one.
    fn obligation(&self) -> Vec<Term> {
        let name = |(index, pair): (usize, &Pair)| {
            let name = Term::symbol(&format!("code {index}"), pair.code.width());
            (name.equal(pair.code), name.not_equal(pair.tril))
        };
        let (named, differ): (Vec<_>, Vec<_>) = self.pairs.iter().enumerate().map(name).unzip();
        vec![Term::all(named), Term::any(differ)]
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

/// The first `most` pairs that cannot be shown to be equal.
pub(super) fn doubts<'a>(claims: &'a [Claim], solver: &mut Solver, most: usize) -> Vec<Doubt<'a>> {
    let pairs = claims.iter().flat_map(|claim| claim.pairs.iter().map(move |pair| (claim, pair)));
    let doubt = |(claim, pair): (&'a Claim, &'a Pair)| {
        let gave_up = solver.solve_abstractly(&[renamed(pair.broken())]).transpose()?.err();
        Some(Doubt { claim, pair, gave_up })
    };
    pairs.filter(|(_, pair)| pair.code != pair.tril).filter_map(doubt).take(most).collect()
}

/// Where it does not matter what a quotient or a float operation gives, it is left unknown.
pub(super) fn certify(claims: &[Claim], unit: &Unit, solver: &mut Solver) -> Certificate {
    let mut certificate =
        Certificate::new(&format!("The code of {} simulates its TRIL", unit.name()));
    for claim in claims {
        let exact = claim.obligation();
        let vague = opaque(&exact);
        let suffices = vague != exact && matches!(solver.check(&vague), Answer::Unsat);
        certificate.add(&claim.place(unit), if suffices { &vague } else { &exact });
    }
    certificate
}
