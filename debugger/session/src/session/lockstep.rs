//! Lockstep: against a target, against the recording of one, and a recording against a target.

use super::Session;
use crate::placement::{self};
use strata_base::Control;
use strata_concrete::ConcreteMachine;
use strata_history::{Execution, Timeline};
use strata_machine::{Halt, Stop, Tick, Triggers};
use strata_protocol::{Adopted, Agreement, Difference, Error, Lockstep, StopReason};
use strata_remote::{Ending, Event, Plan, Recorded, RemoteError, Summary};
use strata_subject::{OpenOptions, Subject};

/// What `strata lockstep` is asked to do.
#[derive(Clone, Debug, Default)]
pub struct LockstepRequest {
    /// The stub's address. The recording of a target needs none.
    pub target: Option<String>,
    /// Stops after this many instructions.
    pub steps: Option<u64>,
    /// Compares at breakpoints instead of at every step.
    pub stride: bool,
    /// Takes from the target an instruction or CSR that the model lacks.
    pub adopt: bool,
    /// Fetches more memory than the comparison needs, because the run will be saved.
    pub record: bool,
}

impl Session {
    /// Opens a file and runs it in lockstep. The session is left where that ended.
    pub fn lockstep(
        options: &OpenOptions,
        request: &LockstepRequest,
        control: &Control,
    ) -> Result<(Self, Lockstep), Error> {
        control.report("loading", 0, None);
        let subject = Subject::load(options)?;
        let start = |subject: &Subject| Self::start(subject.clone(), subject.arguments_or_zeros()?);
        if subject.options.hardware.is_some() && request.target.is_none() {
            let mut session = start(&subject)?;
            let (outcome, _) = session.lockstep_with_core(request.steps, control)?;
            return Ok((session, outcome));
        }
        let (mut session, mut recording) = match &request.target {
            Some(target) => {
                let recording = subject.recording.is_some().then(|| start(&subject)).transpose()?;
                if recording.as_ref().is_some_and(Self::has_several_harts) {
                    return Err(Error::refused(
                        "this recording is of several harts, and only one can be replayed on a target",
                    ));
                }
                (Self::attach_with(target, Some(subject), options, control)?, recording)
            }
            None if subject.is_trace() => (start(&subject)?, None),
            None => {
                return Err(Error::refused(format!(
                    "{} holds nothing that a target did, so lockstep needs --target or --rtl",
                    options.file.display()
                )));
            }
        };
        if request.target.is_some() && recording.is_none() {
            if session.call.is_some() {
                session.load(None).map(drop)
            } else {
                session.check_program()
            }?;
        }
        let mut replay = None;
        let recorded = recording.as_mut().map(|recording| match &mut recording.modes.remote {
            Some(remote) => &mut remote.follower as &mut dyn Recorded,
            None => replay.insert(Replay(&mut recording.modes.concrete)),
        });
        let outcome = session.run_in_lockstep(request, recorded, control)?;
        Ok((session, outcome))
    }

    fn has_several_harts(&self) -> bool {
        let is_simulated = self.code.is_board && self.harts().is_ok_and(|harts| harts.len() > 1);
        is_simulated || self.modes.remote.as_ref().is_some_and(|it| it.follower.changes_harts())
    }

    /// A target that runs something else would agree with the model just as well, and show nothing.
    fn check_program(&mut self) -> Result<(), Error> {
        let program = self.subject.program.clone();
        let Some(segment) = program.segments.iter().find(|segment| segment.contains(program.entry))
        else {
            return Ok(());
        };
        let offset = program.entry - segment.address;
        let own: Vec<_> = segment.data.iter().skip(offset as usize).take(16).copied().collect();
        let (mut found, memory) = (own.clone(), self.target()?.follower.machine().memory());
        let is_there =
            |address: u64| memory.peek(address + offset, &mut found).is_ok() && found == own;
        if [segment.physical, segment.address].into_iter().any(is_there) {
            return Ok(());
        }
        Err(self.link_failure().unwrap_or_else(|| {
            Error::refused(format!(
                "the target does not hold {} at its entry point {:#x}; `strata attach TARGET FILE -e load -e lockstep` writes it there first",
                program.name, program.entry
            ))
        }))
    }

    pub(super) fn run_in_lockstep(
        &mut self,
        request: &LockstepRequest,
        recorded: Option<&mut dyn Recorded>,
        control: &Control,
    ) -> Result<Lockstep, Error> {
        self.cursor.leave_instruction();
        let (before, system_calls) =
            (self.modes.active().hart().clone(), placement::system_calls(&self.subject));
        let remote = self.target()?;
        let plan = Plan {
            steps: request.steps,
            stride: request.stride,
            adopts_unknown: request.adopt,
            is_recorded: request.record,
            system_calls: if remote.follower.board().is_process {
                system_calls
            } else {
                Vec::new()
            },
            return_address: remote.return_address,
        };
        let summary = match recorded {
            Some(recorded) => remote.follower.replay_against(recorded, &plan, control),
            None => remote.follower.lockstep(&plan, control),
        };
        self.cursor.moved_from(before);
        self.cursor.reason = StopReason::Arrived;
        let outcome = self.outcome(summary);
        self.target()?.difference = outcome.view();
        Ok(outcome)
    }

    fn outcome(&mut self, Summary { agreed, ending, hart, adopted }: Summary) -> Lockstep {
        let (mut instruction, mut until, mut differences) = (None, None, Vec::new());
        let (outcome, reason) = match ending {
            Ending::StepsDone => (Agreement::Agreed, None),
            Ending::Exhausted => (Agreement::Agreed, Some("the recording ends here".to_owned())),
            Ending::Program(end) => (Agreement::Agreed, Some(end.to_string())),
            Ending::Returned => {
                (Agreement::Agreed, Some(format!("the function {}", self.look().returned())))
            }
            Ending::Asleep => (Agreement::Agreed, Some(strata_remote::ASLEEP.to_owned())),
            Ending::Cancelled => (Agreement::Interrupted, Some("interrupted".to_owned())),
            Ending::Failed(error) => (Agreement::Failed, Some(error.to_string())),
            Ending::Diverged(divergence) => {
                (instruction, differences) = (Some(divergence.instruction), divergence.differences);
                let remark = "the model agrees with the target; the values shown as the model's are the recording's";
                (Agreement::Diverged, divergence.is_with_recording.then(|| remark.to_owned()))
            }
            Ending::Interval(interval) => {
                // Narrowing may have gone on past the start of the interval.
                self.modes.active().seek(Tick(interval.ticks.start), &Control::default()).ok();
                (until, differences) = (Some(interval.ticks.end), interval.differences);
                (
                    Agreement::Diverged,
                    Some(format!("it cannot be narrowed down: {}", interval.reason)),
                )
            }
        };
        let difference = |strata_remote::Difference { subject, model, target, sail }| Difference {
            subject,
            target,
            model,
            sail: sail.map(|(place, text)| format!("{place}: {text}")),
        };
        let adopted = adopted.into_iter().map(|(what, (count, ticks))| Adopted {
            what: what.to_string(),
            count,
            ticks,
        });
        let mut position = self.position();
        position.thread = hart.map(|position| position as u32 + 1).or(position.thread);
        position.function = self.code.describe(position.pc);
        let differences = differences.into_iter().map(difference).collect();
        Lockstep {
            position,
            outcome,
            agreed,
            reason,
            instruction,
            until,
            differences,
            adopted: adopted.collect(),
        }
    }
}

/// A simulated run that `save` recorded.
struct Replay<'a>(&'a mut Timeline);

impl Recorded for Replay<'_> {
    fn machine(&self) -> &ConcreteMachine {
        self.0.concrete()
    }

    fn extents(&self) -> Vec<(u64, usize)> {
        self.0.concrete().memory().image().extents().collect()
    }

    fn step(&mut self, control: &Control) -> Result<Option<Event>, RemoteError> {
        let now = self.0.tick();
        let stop =
            self.0.advance(now.next(), &Triggers::default(), control).map_err(unreplayable)?;
        let trap = self.0.concrete().last_trap().filter(|last| last.tick == now);
        Ok(match stop {
            Stop::Limit if trap.is_some_and(|last| last.trap.is_interrupt()) => {
                Some(Event::Interrupt)
            }
            Stop::Limit => Some(Event::Instruction),
            Stop::Halted(Halt::Exited { .. }) => Some(Event::Exit),
            _ => None,
        })
    }

    fn quiet_ticks(&mut self) -> u64 {
        // Nothing interrupts the run before the platform is next due.
        let due = self
            .0
            .concrete()
            .platform()
            .deadline(self.0.concrete().journal())
            .map_or(Tick::MAX, |due| Tick(due.0.saturating_sub(1)));
        due.min(self.0.end()).0.saturating_sub(self.0.tick().0)
    }

    fn skip(&mut self, ticks: u64, control: &Control) -> Result<(), RemoteError> {
        let limit = self.0.tick().after(ticks);
        self.0.advance(limit, &Triggers::default(), control).map(drop).map_err(unreplayable)
    }
}

fn unreplayable(error: Error) -> RemoteError {
    RemoteError::Recording(error.to_string())
}
