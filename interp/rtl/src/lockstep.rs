//! What a core's retirement means for a model that runs beside it.

use crate::forms::Decoder;
use crate::ports::Report;
use crate::referee::Referee;
use crate::{Design, Effects, History, LONGEST_SILENCE, Mismatch};
use std::sync::Arc;
use strata_base::Diagnostic;
use strata_isa::{Model, NoSummary, Slot};

pub enum Judgement {
    Agrees,
    /// They agree on a trap, after which the core does no more.
    Halts,
    /// They differ on what is not judged, so the model is to take these registers and bytes.
    Adopt {
        what: String,
        registers: Vec<(Slot, u64)>,
        bytes: Vec<(u64, u8)>,
    },
    Differs(Vec<Mismatch>),
}

pub struct Lockstep {
    design: Arc<Design>,
    model: Arc<Model>,
    slots: Vec<Slot>,
    halts_at_traps: bool,
}

impl Lockstep {
    /// Refuses a model that does not fit the design.
    pub fn new(design: &Arc<Design>, model: &Arc<Model>) -> Result<Self, Diagnostic> {
        let (slots, halts_at_traps) =
            (design.slots(model)?, crate::check::halts_at_traps(design, model));
        Ok(Self { design: design.clone(), model: model.clone(), slots, halts_at_traps })
    }

    /// How many idle cycles mean a hang.
    pub fn patience(&self) -> u64 {
        self.design.binding.patience.map_or(LONGEST_SILENCE, |it| it.get().into())
    }

    /// The core is in the cycle that retires the instruction, or has run out of patience. If it
    /// `is_trusted`, whatever it reports is adopted.
    pub fn judge(&self, history: &mut History, effects: &Effects, is_trusted: bool) -> Judgement {
        if !history.state().retires {
            let has_no_other_way = self.halts_at_traps && self.design.ports.report.trap().is_none();
            if has_no_other_way && effects.trap.is_some() {
                return Judgement::Halts;
            }
            let silence = Mismatch::new(
                "retirement",
                format!("none in {} cycles", history.state().idle),
                self.design
                    .binding
                    .patience
                    .map_or("at once".into(), |it| format!("within {it}, the binding's patience")),
            );
            return Judgement::Differs(vec![silence.in_signal(self.design.retire_signal())]);
        }
        let referee = Referee { design: &self.design, model: &self.model, slots: &self.slots };
        let report = history.core_mut().report();
        let mut mismatches = referee.compare(effects, &report);
        let traps = report.trap().is_some_and(|trap| trap != 0);
        if traps && effects.trap.is_none() && mismatches.is_empty() {
            let refusal =
                Mismatch::new("a misaligned access", "traps, as RISC-V allows", "is made");
            mismatches.push(refusal.in_signal("rvfi_trap"));
        }
        if mismatches.is_empty() {
            return if traps && self.halts_at_traps { Judgement::Halts } else { Judgement::Agrees };
        }
        // A skipped instruction is still held to the state that those before it left.
        let has_right_start =
            !matches!(&report, Report::Rvfi(rvfi) if !referee.inputs(effects, rvfi).is_empty());
        match self
            .excuse(effects)
            .filter(|_| has_right_start)
            .or(is_trusted.then(|| "an instruction that is not judged".into()))
        {
            Some(_) if traps && self.halts_at_traps => Judgement::Halts,
            Some(what) => self.adoption(what, &referee, effects, &report),
            None => Judgement::Differs(mismatches),
        }
    }

    fn excuse(&self, effects: &Effects) -> Option<String> {
        let mnemonic =
            Decoder::new(&self.model).and_then(|decoder| decoder.mnemonic(effects.word)).ok()?;
        if self.design.binding.skip.contains(&mnemonic) {
            return Some(format!("{mnemonic}, which the binding skips"));
        }
        let counts = matches!(
            self.model.summarise(&effects.before, effects.word),
            Err(NoSummary::UsesCounter)
        );
        counts.then(|| "the value of a counter".into())
    }

    fn adoption(
        &self,
        what: String,
        referee: &Referee,
        effects: &Effects,
        report: &Report<u64>,
    ) -> Judgement {
        let rvfi = match report {
            Report::Rvfi(rvfi) => rvfi,
            Report::State { registers, .. } => {
                let registers =
                    self.slots.iter().zip(registers).map(|(&slot, it)| (slot, it.1)).collect();
                return Judgement::Adopt { what, registers, bytes: Vec::new() };
            }
        };
        let undone = effects
            .written
            .iter()
            .filter(|&&slot| (0..32).any(|number| referee.integer(number) == Some(slot)));
        let mut registers: Vec<_> = undone.map(|&slot| (slot, effects.before.get(slot))).collect();
        registers.extend(
            referee
                .integer(rvfi.result.0)
                .filter(|_| rvfi.trap == 0)
                .map(|slot| (slot, rvfi.result.1)),
        );
        registers.push((self.model.pc(), rvfi.next_pc));
        let lanes = (0..8).filter(|lane| rvfi.trap == 0 && rvfi.write_mask >> lane & 1 == 1);
        let bytes = lanes
            .map(|lane| (rvfi.address.wrapping_add(lane), (rvfi.stored >> (8 * lane)) as u8))
            .collect();
        Judgement::Adopt { what, registers, bytes }
    }
}
