//! Commands that move, and the reply that says where they ended.

use super::{Kept, Lent, Session};
use crate::look::Look;
use crate::scope::Unwound;
use crate::stops::signal_named;
use crate::strata::{Stack, Stratum, Trees};
use crate::travel::{Calls, Cut, Moved, Travel};
use strata_base::Control;
use strata_history::Change;
use strata_protocol::{Direction, Error, Mode, Motion, Position, Reply, Stop, StopReason};
use strata_subject::languages::outcome;

impl Session {
    /// Makes a move and says where it ended. Every command that moves goes through here.
    pub(super) fn journey(
        &mut self,
        control: &Control,
        go: impl FnOnce(&mut Stack, &mut Travel) -> Moved,
    ) -> Result<Reply, Error> {
        self.journey_with(control, |strata, _, travel| go(strata, travel))
    }

    /// The same, for a move that needs what earlier commands have left.
    pub(super) fn journey_with(
        &mut self,
        control: &Control,
        go: impl FnOnce(&mut Stack, &mut Kept, &mut Travel) -> Moved,
    ) -> Result<Reply, Error> {
        let (before, began) = (self.modes.active().hart().clone(), self.modes.active().tick());
        self.prepare_target();
        self.modes.concrete.concrete().platform().withhold_signals(self.stops.signals.withheld());
        self.settle();
        let (strata, kept, mut travel) = self.travel_as_they_are(control);
        let mut moved = go(strata, kept, &mut travel);
        let outcome = loop {
            match moved {
                Ok(()) => break Ok(StopReason::Arrived),
                Err(Cut::Stopped(reason)) => break Ok(reason),
                Err(Cut::Failed(error)) => break Err(error),
                Err(Cut::NewCall { arguments, rest }) => {
                    self.call_again(arguments)?;
                    moved = rest(&mut self.travel(control).1);
                }
            }
        };
        self.code.seen_frames.clear();
        self.travel_as_they_are(control).2.learn_of_new_code();
        let remark = self.target_remark();
        self.cursor.notes.extend(remark);
        // A move that is refused leaves the selected frame and the marks of change as they were.
        if outcome.is_ok() || self.modes.active().tick() != began {
            self.cursor.moved_from(before);
        }
        let look = &mut self.lend_as_they_are().look;
        let reason = match outcome? {
            StopReason::Arrived if look.has_returned() => look.returned(),
            reason => reason,
        };
        self.stop(reason)
    }

    /// `signal` and `queue-signal`.
    pub(super) fn give_signal(
        &mut self,
        signal: &str,
        resumes: bool,
        control: &Control,
    ) -> Result<Reply, Error> {
        let number = if signal == "0" { 0 } else { signal_named(signal)? };
        let remark = self.look().make_change(Change::Signal(number))?;
        self.stops.signals.announced = Some(self.modes.active().tick());
        if !resumes {
            return Ok(Reply::message(remark.unwrap_or_default()));
        }
        self.cursor.notes.extend(remark);
        self.journey(control, |strata, travel| {
            make(Motion::Continue, Direction::Forward, 1, strata, travel)
        })
    }

    /// Where the session stands.
    pub fn position(&mut self) -> Position {
        let Lent { mut look, strata, .. } = self.lend();
        position(strata, &mut look)
    }

    pub(super) fn arrived(&mut self) -> Result<Reply, Error> {
        self.stop(StopReason::Arrived)
    }

    /// The reply of a command that moves.
    pub(super) fn stop(&mut self, mut reason: StopReason) -> Result<Reply, Error> {
        if let (StopReason::Returned { result }, Some(language), Some(call)) =
            (&mut reason, &self.subject.language, &self.call)
            && let Some(outcome) =
                outcome(&**language, call, &mut Unwound::new(&self.code, self.modes.active()))
        {
            *result = outcome;
        }
        let Lent { mut look, strata, kept, .. } = self.lend();
        let position = position(strata, &mut look);
        let text = strata.present(&mut look).next_text(&mut look)?;
        let mut notes = std::mem::take(&mut look.cursor.notes);
        notes.extend(look.modes.witness.as_ref().and_then(|witness| witness.remark()));
        let values = kept.displays.values(&mut look);
        let displayed = notes.len()..notes.len() + values.len();
        notes.extend(values.into_iter().map(|shown| format!("{} = {}", shown.name, shown.value)));
        notes.extend(self.modes.concrete.departure().map(|tick| {
            format!("warning: the replay departs from the recording, at or before tick {tick}")
        }));
        let mut stop = Stop { position, reason, text, notes, displayed };
        if let Some(symbolic) = &mut self.modes.symbolic {
            symbolic.tell_of_forks(&mut stop);
        }
        self.cursor.reason = stop.reason.clone();
        Ok(stop.into())
    }
}

fn position(strata: &mut Stack, look: &mut Look) -> Position {
    let (pc, mode) = (look.pc(), look.modes.current());
    let place = look.current_place(pc);
    let machine = look.modes.active().machine();
    let (moment, hart) = (machine.moment(), machine.current_hart());
    let has_threads =
        mode == Mode::Concrete && look.modes.witness.is_none() && look.modes.concrete.has_threads();
    let (stratum, each) = strata.each(look);
    let mut position = Position {
        thread: has_threads.then_some(hart.0 + 1),
        branch: if mode == Mode::Remote { 0 } else { look.modes.concrete.present_branch().0 },
        segment: moment.segment.0,
        tick: moment.tick.0,
        hart: hart.0,
        pc,
        stratum,
        mode,
        function: look.inlined_function(pc).or_else(|| look.code.describe(pc)),
        file: place.as_ref().map(|place| place.file_name().to_owned()),
        line: place.map(|place| place.line),
        ..Position::default()
    };
    for (stratum, is_present) in each {
        stratum.add_to_position(&mut position, is_present, look);
    }
    position
}

/// Makes `count` moves of one kind.
pub(super) fn make(
    motion: Motion,
    direction: Direction,
    count: u64,
    strata: &mut Stack,
    travel: &mut Travel,
) -> Moved {
    // Fixed now, so that a count does not change its unit on passing through code with no source.
    let stratum = strata.present(&mut travel.look());
    match motion {
        Motion::Step => stratum.steps(count, Calls::Enter, direction, travel),
        Motion::Next => stratum.steps(count, Calls::Pass, direction, travel),
        Motion::Finish => travel.repeat(count, |travel| stratum.finish(direction, travel)),
        Motion::Continue => stratum.resume_to_hit(count, direction, travel),
        Motion::StepInstruction => travel.step_instructions(direction, count),
        Motion::NextInstruction => travel.repeat(count, |travel| travel.step_over(direction)),
        Motion::StepNode => step_nodes(count, direction, strata, travel),
    }
}

fn step_nodes(count: u64, direction: Direction, strata: &mut Stack, travel: &mut Travel) -> Moved {
    let not_tril = || Error::refused("only TRIL has nodes; `step` and `stepi` work everywhere");
    let trees = strata.find::<Trees>().ok_or_else(not_tril)?;
    if trees.exists(&mut travel.look()) {
        let name = trees.name();
        strata.choose(name, &mut travel.look())?;
    }
    let trees = strata.find::<Trees>().ok_or_else(not_tril)?;
    travel.repeat(count, |travel| trees.step_node(direction, travel))
}

/// `until` alone: `next`, again and again while a loop takes the pc back to earlier code.
pub(super) fn leave_loop(strata: &mut Stack, travel: &mut Travel) -> Moved {
    let call = |look: &mut Look| {
        let function = look.code.symbol_at(look.pc()).map(|(symbol, _)| symbol.address);
        (function, look.frames_at_pc().last().and_then(|frame| frame.cfa))
    };
    let (began, first_call) = (travel.look().pc(), call(&mut travel.look()));
    loop {
        make(Motion::Next, Direction::Forward, 1, strata, travel)?;
        let look = &mut travel.look();
        let is_inside_instruction = strata.present(look).interior(look)?.is_some();
        if call(look) != first_call || look.pc() > began || is_inside_instruction {
            return Ok(());
        }
        if travel.control.is_cancelled() {
            return Err(Cut::Stopped(StopReason::Interrupted));
        }
    }
}
