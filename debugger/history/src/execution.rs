//! The one trait through which a session drives a machine in any mode.

use strata_base::Control;
use strata_isa::{Hart, Host, Slot};
use strata_machine::{
    Breakpoint, HartId, Machine, PipePlace, SpaceId, Stop, Tick, Triggers, Value,
};
use strata_property::Problem;
use strata_protocol::{Error, View};
use strata_term::Term;

/// A hart, and the memory that it sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Viewpoint {
    pub hart: HartId,
    pub space: SpaceId,
}

/// A machine together with its history.
pub trait Execution {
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

    /// The one that is shown.
    fn viewpoint(&mut self) -> Viewpoint {
        Viewpoint { hart: self.machine().current_hart(), ..Viewpoint::default() }
    }

    /// All that there are at this tick.
    fn viewpoints(&mut self) -> Vec<Viewpoint> {
        vec![self.viewpoint()]
    }

    /// Shows the hart of one of those, until the next move.
    fn show(&mut self, _hart: HartId) {}

    /// Whose instruction ended the latest [`Execution::advance`].
    fn last_actor(&mut self) -> Viewpoint {
        self.viewpoint()
    }

    /// The path of what the shown process runs, unless that is the program that the run began with.
    fn later_program(&self) -> Option<String> {
        None
    }

    /// Where the shown thread's next transfer begins, if the descriptor is a pipe among guests.
    fn pipe_place(&self, _descriptor: u32) -> Option<PipePlace> {
        None
    }

    /// Which way this run takes a branch on a symbolic condition.
    fn decide(&mut self, _condition: Term) -> bool {
        true
    }

    /// A symbol that the user made, for expressions.
    fn symbol(&self, _name: &str) -> Option<strata_property::Value> {
        None
    }

    /// Reads memory at an address that is not known.
    fn load_anywhere(&mut self, address: Term, _size: u32) -> Result<Term, Problem> {
        Err(format!("the address {address} is symbolic").into())
    }

    /// A CSR as a real target has it, which the model may not hold in full.
    fn observed_csr(&mut self, _number: u16) -> Option<u64> {
        None
    }

    /// Calls a function aside from history, and gives the hart as it returns. What it has done to
    /// memory lasts until [`Execution::forget_calls`], or until the machine moves or changes.
    fn call(&mut self, _plan: &CallPlan) -> Result<Hart, Error> {
        Err(Error::refused("functions are called in the concrete mode; try `mode concrete`"))
    }

    fn forget_calls(&mut self) {}

    /// Makes the user's change. Gives a remark if there is one, such as that a branch began.
    fn change(&mut self, change: Change) -> Result<Option<String>, Error>;

    /// The latest tick, up to the present, at which the user made a change that `matters`.
    fn last_change(&self, _matters: &dyn Fn(&Change) -> bool) -> Option<Tick> {
        None
    }

    /// False only where it is known, without a replay, that nothing in this stretch hits a trigger.
    fn may_hit(&self, _ticks: std::ops::Range<Tick>, _triggers: &Triggers) -> bool {
        true
    }

    /// Adds what only this mode knows to a view.
    fn decorate(&mut self, view: &mut View);
}

/// How to call a function.
pub struct CallPlan {
    /// The pc, the stack pointer and the return address are among them.
    pub registers: Vec<(Slot, u64)>,
    pub memory: Vec<(u64, Vec<u8>)>,
    pub returned: Breakpoint,
}

/// What `set` does.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    Register(Slot, Value),
    Csr(u16, u64),
    Memory(u64, Value),
    /// Makes a signal due; 0 takes away the one that is.
    Signal(u8),
}
