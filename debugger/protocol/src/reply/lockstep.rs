//! How a lockstep run ended, as text and as JSON.

use crate::view::DifferenceView;
use crate::{Position, Report};
use serde::Serialize;
use std::fmt;

/// How many ticks of one kind of adoption the text names.
const TICKS_SHOWN: usize = 4;

/// The result of running target and model together.
#[derive(Clone, Debug, Serialize)]
pub struct Lockstep {
    /// Where the session now stands: after a divergence, before the instruction.
    #[serde(flatten)]
    pub position: Position,
    /// Whether the two sides agreed.
    pub outcome: Agreement,
    /// For how many instructions they did.
    pub agreed: u64,
    /// Why the run ended, or why a difference could not be narrowed down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The instruction on which they differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<String>,
    /// The end of the stride in which they differ, if the instruction is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
    /// What differs.
    pub differences: Vec<Difference>,
    /// What was taken from the target.
    pub adopted: Vec<Adopted>,
}

/// The verdict of a lockstep run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Agreement {
    /// To the end of the program, of the recording, or of the steps asked for.
    Agreed,
    /// They differ.
    Diverged,
    /// They agreed until the user or a time limit ended the run.
    Interrupted,
    /// They agreed until the link or the model failed.
    Failed,
}

/// One value on which target and model differ.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// A register, `trap`, or memory at an address.
    pub subject: String,
    /// The target's value.
    pub target: String,
    /// The model's.
    pub model: String,
    /// `file:line: text` of the Sail that produced the model's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sail: Option<String>,
}

/// One kind of thing that the architecture leaves open.
#[derive(Clone, Debug, Serialize)]
pub struct Adopted {
    /// Such as `system call`.
    pub what: String,
    /// How often it was taken from the target.
    pub count: u64,
    /// When, up to the first thousand times.
    pub ticks: Vec<u64>,
}

impl Lockstep {
    fn rows(&self) -> impl Iterator<Item = [String; 3]> {
        self.differences.iter().map(|it| [it.subject.clone(), it.target.clone(), it.model.clone()])
    }

    fn place(&self) -> String {
        let symbol = self.position.function.as_ref().map(|name| format!(" <{name}>"));
        let instruction = self.instruction.as_ref().map(|text| format!(":  {text}"));
        format!(
            "{:#x}{}{}",
            self.position.pc,
            symbol.unwrap_or_default(),
            instruction.unwrap_or_default()
        )
    }

    /// The difference as the screen shows it.
    pub fn view(&self) -> Option<DifferenceView> {
        (self.outcome == Agreement::Diverged).then(|| DifferenceView {
            tick: self.position.tick,
            instruction: self.place(),
            rows: self.rows().collect(),
            sail: self.differences.iter().find_map(|difference| difference.sail.clone()),
        })
    }
}

impl fmt::Display for Adopted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ticks: Vec<_> = self.ticks.iter().take(TICKS_SHOWN).map(u64::to_string).collect();
        let (plural, more) = (
            if self.count == 1 { "" } else { "s" },
            if self.count > TICKS_SHOWN as u64 { ", ..." } else { "" },
        );
        write!(
            f,
            "adopted {} x {}, at tick{plural} {}{more}",
            self.count,
            self.what,
            ticks.join(", ")
        )
    }
}

impl fmt::Display for Lockstep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tick, adopted) = (self.position.tick, self.adopted.iter().map(Adopted::to_string));
        if self.outcome != Agreement::Diverged {
            let verdict = format!("agreed for {} instructions", self.agreed);
            return Report::default().lines(adopted).lines(&self.reason).line(verdict).fmt(f);
        }
        let thread = self.position.thread.map(|it| format!(", in thread {it}")).unwrap_or_default();
        let mut report = match self.until {
            Some(until) => {
                Report::titled(format!("diverged between ticks {tick} and {until}{thread}"))
            }
            None => Report::titled(format!("diverged at tick {tick}{thread}")).line(self.place()),
        };
        if !self.differences.is_empty() {
            report = report.table(["", "target", "model"], self.rows());
        }
        let mut blamed: Vec<_> = self.differences.iter().flat_map(|it| &it.sail).collect();
        blamed.dedup();
        report.lines(blamed).lines(&self.reason).lines(adopted).fmt(f)
    }
}
