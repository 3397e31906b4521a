//! GDB's requests to run, as the commands that any client sends.

use super::registers::Home;
use super::{Served, agent};
use crate::stops::mask_of;
use strata_base::Control;
use strata_gdb::server::{Debuggee, Interests, Resume, Stopped};
use strata_gdb::{Point, PointKind, signal};
use strata_history::{Change, Execution};
use strata_machine::{Breakpoint, Stop, Triggers, Watch, WatchKind};
use strata_protocol::command::{Destination, Stopping};
use strata_protocol::{Command, Direction, Error, Motion, Reply, StopReason};
use strata_subject::RETURN_ADDRESS;
use strata_term::Term;

/// What GDB is told when the machine cannot go on for a reason that is no signal.
pub(super) const SIGSTOP: u8 = 17;
pub(super) const STUCK: Stopped = Stopped::Signal(SIGSTOP);
const TRAPPED: Stopped = Stopped::Signal(5);
/// `a0`, by its DWARF number.
const RESULT: u16 = 10;

const WATCH_KINDS: [(PointKind, WatchKind); 3] = [
    (PointKind::Write, WatchKind::Change),
    (PointKind::Read, WatchKind::Read),
    (PointKind::Access, WatchKind::Access),
];

impl Served<'_> {
    /// Also gives a line for GDB's user, if there is something to say.
    pub(super) fn travel(
        &mut self,
        how: Resume,
        interests: &Interests,
        control: &Control,
    ) -> Result<(Stopped, Option<String>), Error> {
        let is_calling = self.end_detour(interests)?;
        let was_at_exit = std::mem::take(&mut self.is_at_exit);
        let now = self.session.position().tick;
        // The signal that it stopped with is due already, and is taken away if GDB keeps it back.
        let due = self.due_signal.take_if(|_| !is_calling);
        if !how.backwards && !is_calling && self.process.is_some() && how.signal != due {
            let signal = how.signal.map_or(0, signal::to_linux).to_string();
            self.session.execute(&Command::Signal { signal, resumes: false }, control)?;
        }
        let request = Command::Stopping(Stopping::Request(self.triggers(interests)));
        self.session.execute(&request, control)?;
        let motion = if how.single_step { Motion::StepInstruction } else { Motion::Continue };
        let direction = if how.backwards { Direction::Backward } else { Direction::Forward };
        let stop = loop {
            how.thread.into_iter().for_each(|thread| self.show_thread(thread));
            let reply = self.session.execute(&Command::moving(motion, direction), control)?;
            let Reply::Moved(stop) = reply else { return Ok((TRAPPED, None)) };
            // Other threads must run as they did, but GDB need not hear of them.
            let (actor, threads) =
                (self.session.modes.concrete.last_actor().hart.0 + 1, self.threads());
            let is_heard = |thread: u32| {
                let alone = how.thread.filter(|own| how.is_alone && threads.contains(own));
                threads.contains(&thread) && alone.is_none_or(|own| own == thread)
            };
            match (&stop.reason, stop.position.thread) {
                (StopReason::Requested { stop: Stop::Watch { .. } }, Some(_)) if !how.backwards => {
                    if is_heard(actor) {
                        break stop;
                    }
                }
                (StopReason::Requested { .. }, Some(thread)) if !is_heard(thread) => {}
                _ => break stop,
            }
        };
        let (arrived, said) = (stop.position.tick, Some(stop.reason.to_string()));
        let result = self.general_register(RESULT);
        self.detour.iter_mut().for_each(|detour| detour.stopped_at(stop.position.pc, result));
        let outcome = match stop.reason {
            StopReason::Arrived => (Stopped::Step, None),
            // GDB expects a watchpoint to stop short of the access, and then steps over it itself.
            StopReason::Requested { stop: Stop::Watch { watch, .. } } => {
                let short = if how.backwards { arrived + 1 } else { arrived - 1 };
                self.session
                    .execute(&Command::Goto(Destination::Tick(short)), &Control::default())?;
                let kind = WATCH_KINDS.into_iter().find(|pair| pair.1 == watch.kind);
                let kind = kind.map_or(PointKind::Write, |pair| pair.0);
                (Stopped::Watch(Point { kind, address: watch.address, length: watch.length }), None)
            }
            StopReason::Requested { stop: Stop::SystemCall { number } } => {
                (Stopped::SystemCall(number), None)
            }
            StopReason::Requested { stop: Stop::Signal { number, .. } } => {
                (self.signalled(number.into()), None)
            }
            StopReason::Requested { .. } => (Stopped::Breakpoint, None),
            StopReason::Signal { signal, .. } if how.signal.is_some() && arrived == now => {
                (Stopped::Killed(signal::from_linux(signal)), None)
            }
            StopReason::Signal { signal, .. } => (self.signalled(signal), None),
            StopReason::Exited { status } if how.single_step || (was_at_exit && arrived == now) => {
                (Stopped::Exited(status as u8), None)
            }
            // GDB forgets a program once it is told of its end, and then could not go back.
            StopReason::Exited { status } => {
                self.is_at_exit = true;
                let how = if status == 0 {
                    "normally".to_owned()
                } else {
                    format!("with code 0{status:o}")
                };
                let line = format!(
                    "The program has exited {how}. Go back from here, or continue to let it go."
                );
                (Stopped::EndOfHistory, Some(line))
            }
            StopReason::StartOfHistory => (Stopped::StartOfHistory, None),
            StopReason::EndOfHistory => (Stopped::EndOfHistory, None),
            StopReason::Returned { .. } => (Stopped::EndOfHistory, said),
            StopReason::Interrupted => (Stopped::Interrupted, None),
            StopReason::Stuck { .. } => (STUCK, said),
            // A point that was set with `monitor`.
            _ => (TRAPPED, said),
        };
        Ok(outcome)
    }

    fn signalled(&mut self, number: i32) -> Stopped {
        Stopped::Signal(*self.due_signal.insert(signal::from_linux(number)))
    }

    fn triggers(&self, interests: &Interests) -> Triggers {
        let heard = signal::all().filter(|number| !interests.quiet_signals.contains(number));
        let mut triggers = Triggers {
            signals: mask_of(heard.map(|number| signal::to_linux(number) as u8)),
            system_calls: interests.system_calls.clone(),
            ..Triggers::default()
        };
        for &Point { kind, address, length } in &interests.points {
            match WATCH_KINDS.into_iter().find(|pair| pair.0 == kind) {
                Some((_, kind)) => triggers.watches.push(Watch { address, length, kind }),
                None => {
                    let condition =
                        interests.conditions.get(&address).and_then(|it| self.any_of(it, address));
                    triggers.breakpoints.push(Breakpoint { address, condition });
                }
            }
        }
        triggers
    }

    fn any_of(&self, conditions: &[Vec<u8>], address: u64) -> Option<Term> {
        let model = &self.session.code.model;
        let register = |index: usize| match *self.homes.get(index)? {
            Home::Slot(slot) if slot == model.pc() => Some(Term::word(address)),
            Home::Slot(slot) => Some(model.slot_info(slot).leaf),
            _ => None,
        };
        conditions
            .iter()
            .try_fold(Term::FALSE, |any, code| Some(any.or(agent::condition(code, &register)?)))
    }

    fn general_register(&mut self, dwarf: u16) -> u64 {
        let slot = self.session.code.registers.by_dwarf_number(dwarf);
        slot.and_then(|slot| self.session.modes.active().hart().term(slot).as_u64()).unwrap_or(0)
    }

    /// Goes back to the history that GDB's calls have left, unless this run is part of one. Says which.
    fn end_detour(&mut self, interests: &Interests) -> Result<bool, Error> {
        let (site, code) = (self.general_register(RETURN_ADDRESS), &self.session.code);
        let linkage: Vec<_> = code
            .registers
            .by_dwarf_number(RETURN_ADDRESS)
            .into_iter()
            .chain([code.model.pc()])
            .collect();
        let catches_return = interests.points.iter().any(|point| point.address == site);
        if self.detour.as_mut().is_some_and(|it| it.is_calling(&linkage, site, catches_return)) {
            return Ok(true);
        }
        let Some((origin, changes)) = self.detour.take().and_then(|it| it.way_back()) else {
            return Ok(false);
        };
        self.session.journey(&Control::default(), |_, travel| travel.switch(origin))?;
        for change in changes {
            let hart = self.session.modes.active().hart();
            if !matches!(change, Change::Register(slot, value) if hart.term(slot) == value.term()) {
                self.session.look().make_change(change)?;
            }
        }
        Ok(false)
    }
}
