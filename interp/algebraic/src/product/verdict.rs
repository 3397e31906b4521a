//! The answer to a comparison, and what a proof of one assumes.

use super::pair::Pair;
use super::replay::Difference;
use super::sides::Sides;
use itertools::Itertools;
use std::collections::BTreeSet;

pub type Verdict = strata_base::Verdict<Equivalence, Box<Difference>>;

pub struct Report {
    pub verdict: Verdict,
    /// If the verdict is unknown, what to try.
    pub hint: Option<String>,
}

impl From<Verdict> for Report {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, hint: None }
    }
}

pub struct Equivalence {
    pub method: String,
    pub assumptions: Vec<String>,
    /// The start and end of each part of each side's image on which the proof rests.
    pub(super) footprint: [BTreeSet<(u64, u64)>; 2],
}

impl Equivalence {
    pub(super) fn new(method: impl Into<String>, pair: &Pair, sides: &Sides) -> Self {
        let footprint = sides.lifted.each_ref().map(|own| own.findings.footprint.clone());
        Self { method: method.into(), assumptions: assumptions(pair, sides), footprint }
    }

    /// Takes in what another part of the proof rests on.
    pub(super) fn join(&mut self, other: Self) {
        self.assumptions = self.assumptions.drain(..).chain(other.assumptions).unique().collect();
        self.footprint.iter_mut().zip(other.footprint).for_each(|(own, other)| own.extend(other));
    }
}

fn assumptions(pair: &Pair, sides: &Sides) -> Vec<String> {
    let model = pair.model();
    let findings = || sides.lifted.iter().map(|own| &own.findings);
    let mut all = pair.comparison.requires.iter().map(ToString::to_string).collect_vec();
    all.extend(pair.assumptions.iter().cloned());
    let outside = findings().flat_map(|own| &own.outside_calls).unique();
    all.extend(outside.map(|name| {
        format!("`{name}`, which is not defined here, keeps to the psABI, leaves the rounding mode alone, and is the same for both")
    }));
    if findings().any(|own| !own.addresses.is_empty()) {
        all.push("no other pointer that they are given reaches their own stack, code or data, and memory that can be read can be written".to_owned());
    }
    if sides.reads_words {
        all.push("an aligned word can be loaded if any of its bytes can".to_owned());
    }
    if findings().any(|own| own.has_pointers_to_data) {
        all.push(
            "functions of one name are the same, and a constant with no name is a text".to_owned(),
        );
    }
    all.extend(pair.images.iter().flat_map(|image| &image.layout.skipped).unique().cloned());
    let globals = if pair.comparison.initial_memory {
        "its globals as its file has them"
    } else {
        "the same in its globals"
    };
    all.extend([
        format!("each is entered as the psABI says, with floats rounding to nearest and {globals}"),
        "the stack is large enough and apart from other memory".to_owned(),
        "no caller reads the floating-point exception flags".to_owned(),
        format!(
            "instructions do what the model {} {} says, in user mode",
            model.name(),
            model.version()
        ),
    ]);
    all
}
