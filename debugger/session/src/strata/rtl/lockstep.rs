//! Lockstep with a core: each retirement is compared with a rehearsal of the model's instruction.

use super::Rtl;
use crate::travel::{Cut, Moved, Travel};
use strata_history::Change;
use strata_machine::{Tick, Value};
use strata_protocol::view::DifferenceView;
use strata_protocol::{Adopted, Agreement, Difference, Error, Lockstep, Position, StopReason};
use strata_rtl::{Counterexample, Effects, Judgement, Mismatch};

/// How many ticks of one kind of adoption are kept.
const MOST_TICKS: usize = 1000;

impl Rtl {
    /// Runs on from the present tick, and stops in the cycle that differs. Whatever the core does
    /// before the tick `trusted` is adopted. The position is left for the caller to fill in.
    pub fn run_in_lockstep(
        &mut self,
        steps: Option<u64>,
        trusted: Tick,
        travel: &mut Travel,
    ) -> (Lockstep, StopReason) {
        let (instruction, until, reason, differences, adopted) = Default::default();
        let (position, outcome) = (Position::default(), Agreement::Agreed);
        let mut report = Lockstep {
            position,
            outcome,
            agreed: 0,
            reason,
            instruction,
            until,
            differences,
            adopted,
        };
        let mut ended = Ok(true);
        while matches!(ended, Ok(true)) && Some(report.agreed) != steps {
            travel.control.report("instructions in lockstep", report.agreed, steps);
            ended = self.compare_one(&mut report, trusted, travel);
        }
        let stop = match ended {
            Ok(_) => StopReason::Arrived,
            Err(Cut::Stopped(stop)) => stop,
            Err(Cut::Failed(error)) => StopReason::Stuck { description: error.to_string() },
            Err(Cut::NewCall { .. }) => unreachable!("a core runs a whole program, and no call"),
        };
        match &stop {
            StopReason::Arrived => {}
            StopReason::Interrupted => {
                (report.outcome, report.reason) = (Agreement::Interrupted, Some(stop.to_string()))
            }
            StopReason::Stuck { .. } => {
                (report.outcome, report.reason) = (Agreement::Failed, Some(stop.to_string()))
            }
            _ => report.reason = Some(format!("the program ends: {stop}")),
        }
        (report, stop)
    }

    /// Whether there may be more to compare.
    fn compare_one(
        &mut self,
        report: &mut Lockstep,
        trusted: Tick,
        travel: &mut Travel,
    ) -> Moved<bool> {
        let (model, control, patience) =
            (travel.code.model.clone(), travel.control, self.lockstep.patience());
        let tick = travel.modes.active().tick();
        let interrupted = |_| Cut::Stopped(StopReason::Interrupted);
        control.check().map_err(interrupted)?;
        if self.history.state().retired > tick.0 {
            self.history.rewind(|state| state.retired < tick.0);
        }
        let is_due = |state: &strata_rtl::CoreState| {
            if state.retires { state.retired == tick.0 } else { state.idle >= patience }
        };
        self.run_until(&mut travel.look(), control, |core| is_due(core.state()))
            .map_err(interrupted)?;
        *self.is_placed.at(travel.cursor) = true;

        let mut effects = None;
        travel
            .modes
            .active()
            .rehearse(&mut |hart, host| effects = Effects::of(&model, hart, host).ok())?;
        // What stops a rehearsal stops the run too, which then says why.
        let judgement = effects
            .as_ref()
            .map(|effects| self.lockstep.judge(&mut self.history, effects, tick < trusted));
        match judgement {
            Some(Judgement::Differs(mismatches)) => {
                report.outcome = Agreement::Diverged;
                self.note_difference(mismatches, report, travel);
                return Ok(false);
            }
            Some(Judgement::Halts) => {
                report.agreed += 1;
                report.reason = Some("the instruction traps, and the core halts".into());
                return Ok(false);
            }
            _ => {}
        }
        let stepped = travel.seek(tick.next());
        if matches!(stepped, Ok(()) | Err(Cut::Stopped(StopReason::Exited { .. }))) {
            report.agreed += 1;
        }
        stepped?;
        if let Some(Judgement::Adopt { what, registers, bytes }) = judgement {
            let registers = registers.into_iter().map(|(slot, bits)| {
                Change::Register(slot, Value::Known { bits, width: model.slot_info(slot).width })
            });
            let bytes = bytes.into_iter().map(|(address, byte)| {
                Change::Memory(address, Value::Known { bits: byte.into(), width: 8 })
            });
            for change in registers.chain(bytes) {
                travel.modes.active().change(change)?;
            }
            note_adoption(&mut report.adopted, what, tick);
        }
        Ok(true)
    }

    fn note_difference(
        &mut self,
        mismatches: Vec<Mismatch>,
        report: &mut Lockstep,
        travel: &mut Travel,
    ) {
        let (instruction, tick) =
            (travel.look().next_instruction_text(), travel.modes.active().tick().0);
        let rows =
            mismatches.iter().map(|it| [it.subject.clone(), it.core.clone(), it.model.clone()]);
        let difference = |[subject, target, model]: [String; 3]| Difference {
            subject,
            target,
            model,
            sail: None,
        };
        report.differences = rows.clone().map(difference).collect();
        let advice = mismatches
            .iter()
            .find_map(|it| it.signal.as_ref())
            .map(|signal| format!("; in the debugger, `origin $rtl.{signal}` follows it back"));
        report.reason = Some(format!(
            "the core shows it in cycle {}{}",
            self.cycle(),
            advice.unwrap_or_default()
        ));
        let place = format!("{:#x}:  {instruction}", travel.modes.active().pc());
        self.difference =
            Some(DifferenceView { tick, instruction: place, rows: rows.collect(), sail: None });
        report.instruction = Some(instruction);
        self.wrong = Some((self.cycle(), mismatches));
    }

    /// Gives the model the counterexample's registers and memory, and goes to the cycle that is wrong.
    pub fn replay(&mut self, run: &Counterexample, travel: &mut Travel) -> Moved {
        let model = travel.code.model.clone();
        let registers = run.registers.iter().map(|&(slot, bits)| {
            Change::Register(slot, Value::Known { bits, width: model.slot_info(slot).width })
        });
        let bytes = run.seed.image.iter().map(|(&address, &byte)| {
            Change::Memory(address, Value::Known { bits: byte.into(), width: 8 })
        });
        for change in registers.chain(bytes) {
            travel.modes.active().change(change)?;
        }
        let (mut report, _) = self.run_in_lockstep(Some(run.instruction - 1), Tick::MAX, travel);
        if let (Agreement::Failed, Some(reason)) = (report.outcome, &report.reason) {
            return Err(Error::refused(format!(
                "the model cannot follow the counterexample: {reason}"
            ))
            .into());
        }
        self.go_to_cycle(run.cycle, travel)?;
        self.note_difference(run.mismatches.clone(), &mut report, travel);
        travel.cursor.notes.extend(report.reason);
        Ok(())
    }
}

fn note_adoption(all: &mut Vec<Adopted>, what: String, tick: Tick) {
    match all.iter_mut().find(|known| known.what == what) {
        Some(known) => {
            known.count += 1;
            known.ticks.extend((known.ticks.len() < MOST_TICKS).then_some(tick.0));
        }
        None => all.push(Adopted { what, count: 1, ticks: vec![tick.0] }),
    }
}
