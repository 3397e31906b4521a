//! The symbolic mode: one path at a time, through a tree of them.

use strata_base::Control;
use strata_concrete::ConcreteMachine;
use strata_history::{Change, Execution};
use strata_isa::{Hart, Host};
use strata_machine::{Machine, Tick, Triggers};
use strata_program::Type;
use strata_property::{Place, Problem, Value};
use strata_protocol::view::{MarkKind, TimelineMark, TimelineView};
use strata_protocol::{Error, Stop, StopReason, View};
use strata_symbolic::{Edit, MOST_PATHS, Start, SymbolicMachine};
use strata_term::Term;

pub(crate) struct Symbolic {
    pub machine: SymbolicMachine,
    /// How many paths there were when the user was last told.
    pub paths_told: usize,
}

pub(crate) fn value_of(name: &str, symbols: &[Term]) -> Value {
    match symbols {
        [symbol] if symbol.to_string() == name => {
            let bits = symbol.width().next_power_of_two().max(8);
            let ty = if bits == 8 { Type::unsigned(bits) } else { Type::signed(bits) };
            Value::new(ty, symbol.zero_extend(bits))
        }
        bytes => Value {
            ty: Type::array(Type::unsigned(8), Some(bytes.len() as u64)),
            place: Place::Terms(bytes.to_vec()),
            spelling: None,
        },
    }
}

impl Execution for Symbolic {
    fn machine(&mut self) -> &mut dyn Machine {
        &mut self.machine
    }

    fn hart(&mut self) -> &Hart {
        self.machine.hart()
    }

    fn pc(&mut self) -> u64 {
        self.machine.pc()
    }

    fn start(&self) -> Tick {
        self.machine.start()
    }

    fn end(&self) -> Tick {
        self.machine.end()
    }

    fn advance(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        control: &Control,
    ) -> Result<strata_machine::Stop, Error> {
        Ok(self.machine.run(limit, triggers, control)?)
    }

    fn seek(&mut self, tick: Tick, control: &Control) -> Result<strata_machine::Stop, Error> {
        Ok(self.machine.seek(tick, control)?)
    }

    fn checkpoint_before(&self, tick: Tick) -> Tick {
        self.machine.checkpoint_before(tick)
    }

    fn rehearse(&mut self, trial: &mut dyn FnMut(&mut Hart, &mut dyn Host)) -> Result<(), Error> {
        self.machine.rehearse(|_, hart, host| trial(hart, host));
        Ok(())
    }

    fn decide(&mut self, condition: Term) -> bool {
        self.machine.decide(condition)
    }

    fn symbol(&self, name: &str) -> Option<Value> {
        self.machine
            .symbols()
            .iter()
            .find(|(own, _)| own == name)
            .map(|(name, symbols)| value_of(name, symbols))
    }

    fn load_anywhere(&mut self, address: Term, size: u32) -> Result<Term, Problem> {
        if self.machine.path().is_paged() {
            return Err(format!("the address {address} is symbolic, and paging is on").into());
        }
        self.machine.load_term(address, size).map_err(Problem::unreadable)
    }

    fn change(&mut self, change: Change) -> Result<Option<String>, Error> {
        self.machine.edit(match change {
            Change::Register(slot, value) => Edit::Register(slot, value.term()),
            Change::Memory(address, value) => Edit::Memory(address, value.term()),
            Change::Signal(_) => return Err(Error::refused("signals belong to the concrete mode")),
            Change::Csr(..) => {
                return Err(Error::refused(
                    "a control register is set in the concrete mode; try `concretize`",
                ));
            }
        })?;
        Ok(None)
    }

    fn decorate(&mut self, view: &mut View) {
        let mark = |tick: Tick| TimelineMark {
            tick: tick.0,
            kind: MarkKind::Branch,
            label: "fork".to_owned(),
        };
        let marks = self.machine.forks().map(mark).collect();
        view.timeline = TimelineView { end: self.end().0, marks, ..TimelineView::default() };
        view.console = String::from_utf8_lossy(&self.machine.path().output()).into_owned();
    }
}

impl Symbolic {
    /// Shares the concrete mode's present state. `return_address` ends a run that is one call.
    pub fn new(concrete: &ConcreteMachine, return_address: Option<u64>) -> Result<Self, Error> {
        let start = Start {
            hart: concrete.hart().clone(),
            memory: concrete.memory().clone(),
            platform: concrete.platform().snapshot(),
            journal: concrete.journal().clone(),
            moment: concrete.moment(),
            return_address,
        };
        Ok(Self { machine: SymbolicMachine::new(concrete.model().clone(), start), paths_told: 1 })
    }

    /// Adds to a move's reply that the path forked on the way, if it did.
    pub fn tell_of_forks(&mut self, stop: &mut Stop) {
        let paths = self.machine.paths().len();
        if paths <= std::mem::replace(&mut self.paths_told, paths) {
            return;
        }
        match stop.reason {
            StopReason::Arrived => stop.reason = StopReason::Forked,
            _ => stop.notes.push(format!("the path forked on the way; `paths` lists all {paths}")),
        }
        if paths >= MOST_PATHS {
            stop.notes.push(format!("no more than {MOST_PATHS} paths are kept"));
        }
    }
}
