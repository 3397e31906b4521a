//! What a comparison found.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use strata_base::Verdict;

/// How many seeded cases an instruction gets if it cannot be proved.
pub(crate) const CASES: usize = 300;
/// Each of 22 types twice masked and twice not, and some with no type.
pub(crate) const VECTOR_CASES: usize = 92;
const DECODING: &str = "decoding";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The name and version of the other model.
    pub other: String,
    pub comparisons: Vec<Comparison>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub isa: String,
    pub decoding: Outcome,
    pub instructions: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub subject: String,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Proved,
    Tested,
    #[serde(rename = "tested")]
    TestedOnVectors,
    Differs(Difference),
    Unknown(String),
}

/// A counterexample.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub word: String,
    pub assembly: String,
    pub inputs: Vec<(String, String)>,
    /// What differs, its value in the built-in model, and its value in the other.
    pub outputs: Vec<(String, String, String)>,
}

impl Difference {
    pub(crate) fn at(side: &crate::Side, word: u32) -> Self {
        let digits = 2 * usize::from(side.model.instruction_length(word as u16).unwrap_or(4));
        let assembly = side.model.disassemble(word).unwrap_or_default();
        Self {
            word: format!("0x{word:0digits$x}"),
            assembly,
            inputs: Vec::new(),
            outputs: Vec::new(),
        }
    }
}

impl Outcome {
    fn reason(&self) -> Option<&str> {
        if let Self::Unknown(reason) = self { Some(reason) } else { None }
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Proved | Self::Tested | Self::TestedOnVectors => Verdict::Safe(()),
            Self::Unknown(reason) => Verdict::unknown(reason),
            Self::Differs(_) => Verdict::Unsafe(()),
        }
    }
}

impl Comparison {
    fn outcomes(&self) -> impl Iterator<Item = (&str, &Outcome)> {
        let instructions =
            self.instructions.iter().map(|finding| (&*finding.subject, &finding.outcome));
        [(DECODING, &self.decoding)].into_iter().chain(instructions)
    }

    fn list(
        &self,
        out: &mut fmt::Formatter<'_>,
        title: &str,
        wanted: impl Fn(&Outcome) -> bool,
    ) -> fmt::Result {
        const NAMES_IN_A_LINE: usize = 10;
        let is_listed = |(subject, outcome): &(&str, &Outcome)| {
            wanted(outcome) && (*subject != DECODING || !outcome.verdict().is_safe())
        };
        let names: Vec<_> = self.outcomes().filter(is_listed).map(|found| found.0).collect();
        if !names.is_empty() {
            writeln!(out, "  {title} ({}):", names.len())?;
        }
        names.chunks(NAMES_IN_A_LINE).try_for_each(|line| writeln!(out, "    {}", line.join(" ")))
    }
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        let outcomes = self.comparisons.iter().flat_map(Comparison::outcomes);
        let worst = outcomes.map(|(_, outcome)| outcome.verdict()).max_by_key(Verdict::severity);
        worst.unwrap_or_else(|| Verdict::unknown("nothing was compared"))
    }

    /// The verdict as JSON has it. Some instructions are only tested, so it is never `SAFE`.
    pub fn word(&self) -> &'static str {
        match self.verdict() {
            Verdict::Safe(()) => "same",
            Verdict::Unsafe(()) => "different",
            Verdict::Unknown(_) => "unknown",
        }
    }

    fn exception(
        &self,
        out: &mut fmt::Formatter<'_>,
        subject: &str,
        outcome: &Outcome,
    ) -> fmt::Result {
        match outcome {
            Outcome::Proved | Outcome::Tested | Outcome::TestedOnVectors | Outcome::Unknown(_) => {
                Ok(())
            }
            Outcome::Differs(difference) => {
                writeln!(
                    out,
                    "  {subject} differs at {}  {}",
                    difference.word, difference.assembly
                )?;
                difference
                    .inputs
                    .iter()
                    .try_for_each(|(name, value)| writeln!(out, "    {name} = {value}"))?;
                difference.outputs.iter().try_for_each(|(name, ours, theirs)| {
                    writeln!(
                        out,
                        "    {name}: {ours} in the built-in model, {theirs} in {}",
                        self.other
                    )
                })
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict() {
            Verdict::Safe(()) => "no difference",
            Verdict::Unknown(_) => "UNKNOWN: no difference yet",
            Verdict::Unsafe(()) => "DIFFERENT: a difference",
        };
        writeln!(out, "{verdict} found between the built-in model and {}", self.other)?;
        for comparison in &self.comparisons {
            writeln!(out, "\n{}", comparison.isa)?;
            comparison
                .outcomes()
                .try_for_each(|(subject, outcome)| self.exception(out, subject, outcome))?;
            let reasons = comparison.outcomes().filter_map(|(_, outcome)| outcome.reason());
            for reason in reasons.collect::<BTreeSet<_>>() {
                let title = format!("undecided, as {reason}");
                comparison.list(out, &title, |outcome| outcome.reason() == Some(reason))?;
            }
            if matches!(comparison.decoding, Outcome::Proved) {
                writeln!(out, "  proved to decode the same words")?;
            }
            comparison.list(out, "proved for all operand values and immediates", |o| {
                matches!(o, Outcome::Proved)
            })?;
            let tested = format!("only tested, on {CASES} seeded cases each");
            comparison.list(out, &tested, |outcome| matches!(outcome, Outcome::Tested))?;
            let tested = format!(
                "only tested, on {VECTOR_CASES} seeded cases each, over every width and grouping, masked and not"
            );
            comparison.list(out, &tested, |it| matches!(it, Outcome::TestedOnVectors))?;
        }
        write!(
            out,
            "\nThe proofs assume user mode, an aligned pc, aligned atomic accesses, and memory that allows\n\
             each access. They try every register in every field, and every way for fields to coincide.\n\
             Not compared: an access that runs past the last address, paging, PMP, trap entry, the acquire\n\
             and release bits of an access, and the device bits of a fence. Which vector words are legal is\n\
             only tested."
        )
    }
}
