//! The modes, and the one trait through which the rest of the session drives any of them.
//!
//! To add a mode: implement [`Execution`] for it, give [`Modes`] a field that holds it, return it
//! from [`Modes::active`], and enter it in [`Session::enter_mode`]. Stepping in every stratum,
//! breakpoints, `print`, `backtrace`, `origin` and the view then work in it.

use crate::remote::Remote;
use crate::symbolic::{Algebraic, Symbolic};
use crate::timeline::Timeline;
use crate::{Error, Mode, Reply, Session, StopReason, View};
use strata_base::Control;
use strata_isa::{Hart, Host, Slot};
use strata_machine::{Machine, Stop, Tick, Triggers, Value};
use strata_term::Term;

/// A machine together with its history.
pub(crate) trait Execution {
    /// For reading. Changes go through [`Execution::change`], so that history knows of them.
    fn machine(&mut self) -> &mut dyn Machine;

    fn hart(&mut self) -> &Hart;

    fn pc(&mut self) -> u64;

    fn tick(&mut self) -> Tick {
        self.machine().moment().tick
    }

    /// The earliest tick that [`Execution::seek`] can reach.
    fn start(&self) -> Tick;

    /// The latest tick that has been run.
    fn end(&self) -> Tick;

    /// Runs forwards, as [`Machine::run`] does.
    fn advance(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        control: &Control,
    ) -> Result<Stop, Error>;

    /// Goes to any tick from the start on, past the end too. [`Stop::Limit`] means that it got there.
    fn seek(&mut self, tick: Tick, control: &Control) -> Result<Stop, Error>;

    /// A tick before `tick` that is cheap to seek. Backward searches replay from one to the next.
    fn checkpoint_before(&self, _tick: Tick) -> Tick {
        self.start()
    }

    /// Lends a scratch copy of the state, on which the next instruction can be tried.
    fn rehearse(&mut self, trial: &mut dyn FnMut(&mut Hart, &mut dyn Host)) -> Result<(), Error>;

    /// Which way this run takes a branch on a symbolic condition.
    fn decide(&mut self, _condition: Term) -> bool {
        true
    }

    /// A symbol that the user made, for expressions.
    fn symbol(&self, _name: &str) -> Option<strata_property::Value> {
        None
    }

    /// Reads memory at an address that is not known.
    fn load_anywhere(&mut self, address: Term, _size: u32) -> Result<Term, String> {
        Err(format!("the address {address} is symbolic"))
    }

    /// A CSR as a real target has it, which the model may not hold in full.
    fn observed_csr(&mut self, _number: u16) -> Option<u64> {
        None
    }

    /// Makes the user's change. Gives a remark if there is one, such as that a branch began.
    fn change(&mut self, change: Change) -> Result<Option<String>, Error>;

    /// The latest tick, up to the present, at which the user made a change that `matters`.
    fn last_change(&self, _matters: &dyn Fn(&Change) -> bool) -> Option<Tick> {
        None
    }

    /// Adds what only this mode knows to a view.
    fn decorate(&mut self, view: &mut View);
}

/// What `set` does.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Change {
    Register(Slot, Value),
    Csr(u16, u64),
    Memory(u64, Value),
}

/// The state of each mode that has been entered.
pub(crate) struct Modes {
    pub concrete: Timeline,
    /// Stands in for the concrete mode in a session on an execution of several harts.
    pub witness: Option<crate::witness::Interleaving>,
    pub symbolic: Option<Symbolic>,
    /// It lies over the symbolic mode if there is one, and else over the concrete one.
    pub algebraic: Option<Algebraic>,
    pub remote: Option<Remote>,
}

impl Modes {
    pub fn new(concrete: Timeline) -> Self {
        Self { concrete, witness: None, symbolic: None, algebraic: None, remote: None }
    }

    pub fn current(&self) -> Mode {
        match self {
            Self { algebraic: Some(_), .. } => Mode::Algebraic,
            Self { symbolic: Some(_), .. } => Mode::Symbolic,
            Self { remote: Some(remote), .. } if remote.is_active => Mode::Remote,
            _ => Mode::Concrete,
        }
    }

    pub fn active(&mut self) -> &mut dyn Execution {
        if let Some(witness) = &mut self.witness {
            return witness;
        }
        if let Some(symbolic) = &mut self.symbolic {
            return symbolic;
        }
        match &mut self.remote {
            Some(remote) if remote.is_active => remote,
            _ => &mut self.concrete,
        }
    }
}

impl Session {
    /// Carries the present state into another mode.
    pub(crate) fn enter_mode(&mut self, mode: Mode, control: &Control) -> Result<Reply, Error> {
        match mode {
            _ if mode == self.modes.current() => Ok(Reply::message(format!("the mode is {mode}"))),
            Mode::Remote => self.enter_remote_mode(control),
            Mode::Concrete if self.modes.current() == Mode::Remote => {
                self.off_target(|session| Ok(session.stop(StopReason::Arrived)?.into()))
            }
            _ => self.off_target(|session| session.enter_simulated_mode(mode, control)),
        }
    }
}
