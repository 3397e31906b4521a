//! The commands for a target, and the ways into and out of the remote mode.

use super::{LockstepRequest, Session};
use crate::modes::Remote;
use crate::placement::{self};
use crate::strata::Stack;
use std::path::Path;
use strata_base::Control;
use strata_protocol::command::TargetCommand;
use strata_protocol::{Error, Mode, Reply};
use strata_remote::Fetching;
use strata_subject::{CodeMap, OpenOptions, Subject};

impl Session {
    pub(super) fn target(&mut self) -> Result<&mut Remote, Error> {
        self.modes.remote.as_mut().ok_or(Error::NoTarget)
    }

    pub(super) fn command_target(
        &mut self,
        command: &TargetCommand,
        control: &Control,
    ) -> Result<Reply, Error> {
        self.target()?;
        match command {
            TargetCommand::Load(path) => self.load(path.as_deref()),
            TargetCommand::Monitor(text) => self.monitor(text),
            TargetCommand::Reset => {
                self.move_target(|session| Ok(session.target()?.follower.reset()?))
            }
            TargetCommand::Detach => self.detach(),
            TargetCommand::WriteBack => self.write_back(),
            &TargetCommand::Lockstep { steps, stride, adopt } => {
                self.need_remote("lockstep")?;
                let request =
                    LockstepRequest { steps, stride, adopt, ..LockstepRequest::default() };
                Ok(Reply::Lockstep(Box::new(self.run_in_lockstep(&request, None, control)?)))
            }
        }
    }

    fn need_remote(&mut self, command: &str) -> Result<(), Error> {
        match self.mode() {
            Mode::Remote => Ok(()),
            mode => Err(Error::refused(format!(
                "`{command}` starts from the target's state, and this is the {mode} mode; `writeback` gives the target this state, and `mode remote` leaves it"
            ))),
        }
    }

    /// In the remote mode, starts the concrete mode afresh from the present state, for `act` to go
    /// on from. If that fails, the session stays on the target.
    pub(super) fn off_target<T>(
        &mut self,
        act: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.mode() != Mode::Remote {
            return act(self);
        }
        let outcome = self.leave_target().and_then(|()| act(self));
        if outcome.is_err() {
            self.drop_symbols();
            self.return_to_target()?;
        }
        outcome
    }

    fn leave_target(&mut self) -> Result<(), Error> {
        let remote = self.modes.remote.as_mut().ok_or(Error::NoTarget)?;
        remote.follower.prepare_to_run();
        self.modes.concrete = remote.simulation(&self.subject, self.call.as_ref())?;
        (remote.is_active, remote.origin) = (false, Some(remote.follower.origin()));
        self.cursor.leave_instruction();
        Ok(())
    }

    /// What the simulation has changed is kept for `writeback`.
    fn return_to_target(&mut self) -> Result<(), Error> {
        let remote = self.target()?;
        remote.is_active = true;
        remote.follower.set_fetching(Fetching::Exact);
        self.cursor.leave_instruction();
        Ok(())
    }

    /// `mode remote`, from a simulation.
    pub(super) fn enter_remote_mode(&mut self, control: &Control) -> Result<Reply, Error> {
        self.target()?;
        if self.mode() != Mode::Concrete {
            self.enter_simulated_mode(Mode::Concrete, control)?;
        }
        let simulated = self.modes.concrete.concrete().hart().clone();
        self.return_to_target()?;
        let follower = &self.target()?.follower;
        if follower.is_live() && *follower.machine().hart() != simulated {
            let note = "the target is as it was; `writeback` gives it the simulation's state";
            self.cursor.notes.push(note.to_owned());
        }
        self.arrived()
    }

    /// Does something that leaves the target in a new segment, and says where. `act` gives a remark.
    pub(super) fn move_target(
        &mut self,
        act: impl FnOnce(&mut Self) -> Result<String, Error>,
    ) -> Result<Reply, Error> {
        let before = self.modes.active().hart().clone();
        self.cursor.leave_instruction();
        let remark = act(self)?;
        self.return_to_target()?;
        self.drop_symbols();
        let remote = self.target()?;
        (remote.origin, remote.difference) = (None, None);
        self.cursor.moved_from(before);
        self.cursor.notes.extend(remark.lines().map(str::to_owned));
        self.arrived()
    }

    pub(super) fn load(&mut self, path: Option<&Path>) -> Result<Reply, Error> {
        let (subject, call) = match path {
            Some(path) => self.other_program(path)?,
            None => (self.subject.clone(), self.call.clone()),
        };
        self.move_target(|session| {
            let remote = session.target()?;
            let bytes = placement::load(&mut remote.follower, &subject, call.as_ref())?;
            remote.return_address = call.as_ref().map(|call| call.return_address);
            let remark = format!("loaded {bytes} bytes of {}", subject.program.name);
            session.code = CodeMap::new(&subject);
            session.strata = Stack::new(&subject);
            session.cursor.is_in_source = true;
            session.kept.vocabulary = None;
            (session.subject, session.call) = (subject, call);
            Ok(remark)
        })
    }

    /// The function and its arguments carry over only to a new build of the same file.
    fn other_program(
        &mut self,
        path: &Path,
    ) -> Result<(Subject, Option<strata_platform::CallLayout>), Error> {
        let mut options = OpenOptions { file: path.to_owned(), ..self.subject.options.clone() };
        if path != self.subject.options.file {
            (options.function, options.args, options.load_address) = (None, None, None);
            options.signature.clear();
        }
        let subject = Subject {
            model: self.subject.model.clone(),
            recording: None,
            ..Subject::load(&options)?
        };
        let remote = self.target()?;
        super::attach::check_width(&subject, remote.follower.board().xlen)?;
        remote.placement.apply(subject)
    }

    fn monitor(&mut self, command: &str) -> Result<Reply, Error> {
        self.cursor.leave_instruction();
        Ok(Reply::message(self.target()?.follower.monitor(command)?.trim_end()))
    }

    fn detach(&mut self) -> Result<Reply, Error> {
        self.target()?.follower.detach()?;
        Ok(Reply::message("detached; the target runs on, and its history can still be read"))
    }

    fn write_back(&mut self) -> Result<Reply, Error> {
        if !matches!(self.mode(), Mode::Concrete | Mode::Remote) {
            return Err(Error::refused(
                "a target cannot hold symbols; `concretize` picks values for them",
            ));
        }
        self.move_target(|session| {
            let machine = session.modes.concrete.concrete();
            let Some(Remote { follower, origin: Some(origin), .. }) = &mut session.modes.remote else {
                return Err(Error::refused(
                    "there is nothing to write back: in the remote mode, `set` changes the target at once",
                ));
            };
            let (registers, bytes) = follower.write_back(machine.hart(), machine.memory(), origin)?;
            let plural = |count| if count == 1 { "" } else { "s" };
            Ok(format!(
                "wrote {registers} register{} and {bytes} byte{} to the target",
                plural(registers),
                plural(bytes)
            ))
        })
    }
}
impl Session {
    /// Tells a target which breakpoints must be hardware ones and what signals do, before a move.
    pub(super) fn prepare_target(&mut self) {
        if let Some(remote) = &mut self.modes.remote {
            let hardware = self.stops.addresses().filter(|(_, is_hardware)| *is_hardware);
            remote.hardware = hardware.map(|(address, _)| address).collect();
            remote.follower.signals = self.stops.signals.on_target();
        }
    }

    /// What there is to say of a target after a move.
    pub(super) fn target_remark(&mut self) -> Option<String> {
        std::mem::take(&mut self.modes.remote.as_mut()?.has_ended_unseen)
            .then(|| "this is the last state that was seen before the target ran on".to_owned())
    }

    /// Lets `draw` read a target's memory in few requests, and nothing that could be a device.
    pub(super) fn drawing<T>(&mut self, draw: impl FnOnce(&mut Self) -> T) -> T {
        let fetch = |session: &mut Self, fetching| {
            session.modes.remote.as_mut().map(|remote| remote.follower.set_fetching(fetching))
        };
        // The hart is about to fetch this itself, so it is memory.
        let pc = self.modes.active().pc();
        self.look().instruction_at(pc);
        let earlier = fetch(self, Fetching::Drawing);
        let drawn = draw(self);
        earlier.and_then(|earlier| fetch(self, earlier));
        drawn
    }

    /// A byte that is unavailable because the link has failed is reported as that failure.
    pub(super) fn link_failure(&mut self) -> Option<Error> {
        self.modes.remote.as_ref()?.follower.take_failure().map(Error::part)
    }
}
