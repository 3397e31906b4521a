//! What differs between model and target after one instruction, and which Sail line said so.

use crate::predict::{Effects, Forbidden, Predictor};
use crate::register::Register;
use crate::{Difference, Divergence, Follower, Interval};
use std::ops::Range;
use strata_base::Span;
use strata_isa::ir::GlobalId;
use strata_isa::{Evaluation, Model, Progress};

/// A difference, before it is put into words.
#[derive(Clone, Debug)]
pub(crate) enum Mismatch {
    Register { register: Register, model: u64, target: u64 },
    Memory { address: u64, model: Vec<u8>, target: Vec<u8> },
    Trap { model: String, target: String },
}

/// Little-endian.
fn number(bytes: &[u8]) -> String {
    bytes.iter().rev().fold("0x".into(), |text, byte| format!("{text}{byte:02x}"))
}

impl Mismatch {
    pub fn describe(&self, model: &Model) -> Difference {
        let (subject, ours, theirs) = match self {
            Self::Register { register, model: ours, target } => (
                register.name(model).unwrap_or_default().into(),
                format!("{ours:#x}"),
                format!("{target:#x}"),
            ),
            Self::Memory { address, model, target } => {
                (format!("memory at {address:#x}"), number(model), number(target))
            }
            Self::Trap { model, target } => ("trap".into(), model.clone(), target.clone()),
        };
        Difference { subject, model: ours, target: theirs, sail: None }
    }

    /// Whether it concerns what happened between two states of one prediction.
    fn arises(&self, model: &Model, earlier: &Effects, later: &Effects) -> bool {
        let is_written = |wanted: Register, &(register, element): &(GlobalId, Option<u32>)| {
            let name = Some(&*model.program().globals[register.index()].name);
            match model.slot_at(register, element) {
                _ if wanted == Register::Pc => name == model.binding().state.next_pc.as_deref(),
                Some(slot) => Register::of_slot(model, slot) == Some(wanted),
                None => name == wanted.name(model),
            }
        };
        match self {
            Self::Register { register, .. } => later.written[earlier.written.len()..]
                .iter()
                .any(|place| is_written(*register, place)),
            Self::Memory { address, .. } => {
                later.stores[earlier.stores.len()..].iter().any(|store| store.0 == *address)
            }
            Self::Trap { .. } => later.trap != earlier.trap,
        }
    }
}

impl Follower {
    /// The machine must be before the instruction.
    pub(crate) fn divergence(
        &self,
        word: u32,
        forbidden: Forbidden,
        mismatches: &[Mismatch],
    ) -> Divergence {
        let model = &self.model;
        let line = |span: Span| {
            let (source, line) =
                (model.sources().get(span.file), model.sources().position(span).line);
            (
                format!("{}:{line}", source.name()),
                source.line(line).unwrap_or_default().trim().to_owned(),
            )
        };
        let describe = |mismatch: &Mismatch| Difference {
            sail: self.blame(forbidden, mismatch).map(line),
            ..mismatch.describe(model)
        };
        let instruction = model.disassemble(word).unwrap_or_else(|_| format!("{word:#010x}"));
        Divergence {
            tick: self.tick(),
            pc: self.machine.pc(),
            instruction,
            differences: mismatches.iter().map(describe).collect(),
            is_with_recording: false,
        }
    }

    pub(crate) fn interval(
        &self,
        ticks: Range<u64>,
        mismatches: &[Mismatch],
        reason: &str,
    ) -> Interval {
        let differences =
            mismatches.iter().map(|mismatch| mismatch.describe(&self.model)).collect();
        Interval { ticks, differences, reason: reason.into() }
    }

    /// Steps through the instruction again. The place in its own clause is preferred to the helper
    /// that does the write; if nothing is written, the clause itself is to blame.
    fn blame(&self, forbidden: Forbidden, mismatch: &Mismatch) -> Option<Span> {
        let model = &self.model;
        let mut host = Predictor {
            model,
            memory: self.machine.memory(),
            board: &self.board,
            forbidden,
            effects: Effects::default(),
        };
        let (mut hart, mut evaluation) =
            (self.machine.hart().clone(), Evaluation::new(model).ok()?);
        let (mut blamed, mut last_in_clause) = (None, None);
        let line = |span: Span| (span.file, model.sources().position(span).line);
        let mut on_previous_line = None;
        loop {
            let in_clause = evaluation
                .frames()
                .find(|frame| frame.function == model.binding().execute)
                .map(|frame| frame.span);
            let place = in_clause.or_else(|| {
                evaluation
                    .frames()
                    .map(|frame| frame.span)
                    .find(|span| !model.is_plumbing(span.file))
            });
            if in_clause.is_some_and(|span| last_in_clause.map(line) != Some(line(span))) {
                on_previous_line = last_in_clause;
            }
            last_in_clause = in_clause.or(last_in_clause);
            let earlier = host.effects.clone();
            let progress = evaluation.step(&mut hart, &mut host).ok()?;
            if mismatch.arises(model, &earlier, &host.effects) {
                // A write that comes back up from a later line, as from a `match`, got its value there.
                let is_below = |value: &Span| {
                    in_clause.is_some_and(|it| it.file == value.file && line(it).1 < line(*value).1)
                };
                blamed = on_previous_line.filter(is_below).or(place);
            }
            if progress != Progress::Running {
                return blamed.or(last_in_clause);
            }
        }
    }
}
