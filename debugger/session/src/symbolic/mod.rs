//! The symbolic and algebraic modes, and the transfers between them and the concrete one.
//!
//! While the symbolic mode lasts, the concrete run waits where it was left. Leaving makes the
//! user's changes there with solved values and runs it up to the same tick, so its history is whole.

mod algebraic;
mod commands;
mod fold;
mod round;

pub(crate) use algebraic::Algebraic;

use crate::modes::{Change, Execution};
use crate::motion::Moved;
use crate::view::{MarkKind, TimelineMark, TimelineView};
use crate::{Error, Mode, Reply, Session, Stop, StopReason, View};
use strata_algebraic::Midway;
use strata_base::Control;
use strata_isa::{Hart, Host};
use strata_machine::{Machine, Tick, Triggers};
use strata_program::Type;
use strata_property::{Place, Value};
use strata_symbolic::{Edit, MOST_PATHS, Start, SymbolicMachine};
use strata_term::Term;

pub(crate) struct Symbolic {
    pub machine: SymbolicMachine,
    /// How many paths there were when the user was last told.
    paths_told: usize,
}

fn value_of(name: &str, symbols: &[Term]) -> Value {
    match symbols {
        [symbol] if symbol.to_string() == name => {
            let bits = symbol.width().next_power_of_two().max(8);
            let ty = if bits == 8 { Type::unsigned(bits) } else { Type::signed(bits) };
            Value::new(ty, symbol.zero_extend(bits))
        }
        bytes => Value {
            ty: Type::array(Type::unsigned(8), Some(bytes.len() as u64)),
            place: Place::Terms(bytes.to_vec()),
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

    fn load_anywhere(&mut self, address: Term, size: u32) -> Result<Term, String> {
        self.machine.load_term(address, size)
    }

    fn change(&mut self, change: Change) -> Result<Option<String>, Error> {
        self.machine.edit(match change {
            Change::Register(slot, value) => Edit::Register(slot, value.term()),
            Change::Memory(address, value) => Edit::Memory(address, value.term()),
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

impl Session {
    /// Carries the state between the concrete, symbolic and algebraic modes.
    pub(crate) fn enter_simulated_mode(
        &mut self,
        mode: Mode,
        control: &Control,
    ) -> Result<Reply, Error> {
        match mode {
            Mode::Algebraic => {
                let listing = self.read_core_ml(control)?;
                self.cursor.go_to_top();
                return Ok(listing.into());
            }
            Mode::Symbolic => _ = self.symbolic()?,
            _ if self.modes.symbolic.is_some() => return self.concretize(control),
            _ => {}
        }
        self.modes.algebraic = None;
        Ok(Reply::message(format!("the mode is {mode}")))
    }

    /// Enters the symbolic mode, unless the session is in it.
    pub(crate) fn symbolic(&mut self) -> Result<&mut Symbolic, Error> {
        let symbolic = match self.modes.symbolic.take() {
            Some(symbolic) => symbolic,
            None => {
                let concrete = self.modes.concrete.concrete();
                if concrete.physical(concrete.pc()) != Some(concrete.pc()) {
                    return Err(Error::refused(
                        "the symbolic mode does not follow page tables, and they are in use here",
                    ));
                }
                let start = Start {
                    hart: concrete.hart().clone(),
                    memory: concrete.memory().clone(),
                    platform: concrete.platform().snapshot(),
                    journal: concrete.journal().clone(),
                    moment: concrete.moment(),
                    return_address: self.call.as_ref().map(|call| call.return_address),
                };
                Symbolic {
                    machine: SymbolicMachine::new(self.atlas.model.clone(), start),
                    paths_told: 1,
                }
            }
        };
        Ok(self.modes.symbolic.insert(symbolic))
    }

    /// The present path as the start of a proof, if the run is one call and has symbols.
    pub(crate) fn midway(&self) -> Option<Midway> {
        let (machine, layout) = (&self.modes.symbolic.as_ref()?.machine, self.call.clone()?);
        let symbols: Vec<Term> =
            machine.symbols().iter().flat_map(|(_, parts)| parts.clone()).collect();
        let own =
            machine.symbols().iter().map(|(name, parts)| (name.clone(), value_of(name, parts)));
        let parameters = layout.signature.parameters.iter().zip(self.arguments_at_entry());
        let names = own
            .chain(parameters.map(|(parameter, value)| {
                (parameter.name.clone(), Value::new(parameter.ty.clone(), value))
            }))
            .collect();
        (!symbols.is_empty()).then(|| Midway {
            path: machine.path().clone(),
            layout,
            symbols,
            names,
        })
    }

    /// What the called function was given, with any symbol that was put in its place at the start.
    fn arguments_at_entry(&self) -> Vec<Term> {
        let (Some(layout), Some(beginning)) = (&self.call, &self.beginning) else {
            return Vec::new();
        };
        let first = self
            .modes
            .symbolic
            .as_ref()
            .map(|symbolic| symbolic.machine.first_state())
            .filter(|path| path.steps == 0);
        let hart = first.map_or(&beginning.hart, |path| &path.hart);
        let register =
            |name: &str| self.atlas.model.slot(name).map_or(Term::word(0), |slot| hart.term(slot));
        let load = |address, size| match first {
            Some(path) => path.memory.load(address, size).ok(),
            None => Some(Term::constant(
                8 * size,
                beginning.memory.peek_value(address, size).ok()?.into(),
            )),
        };
        layout.arguments(register, load)
    }

    /// Leaves the symbolic mode for the concrete run in which these changes are made.
    pub(crate) fn run_with(
        &mut self,
        edits: &[(Tick, Edit)],
        until: Tick,
        control: &Control,
    ) -> Moved {
        (self.modes.symbolic, self.modes.algebraic) = (None, None);
        self.modes.concrete.tap.forget();
        for (tick, edit) in edits {
            self.seek(*tick, control)?;
            let timeline = &mut self.modes.concrete;
            let remark = match *edit {
                Edit::Register(slot, value) if timeline.hart().term(slot) != value => {
                    timeline.change(Change::Register(slot, value.into()))?
                }
                Edit::Memory(address, value)
                    if timeline.machine().load(address, value.width() / 8)?.term() != value =>
                {
                    timeline.change(Change::Memory(address, value.into()))?
                }
                Edit::Input(ref bytes) => timeline.give_input(
                    bytes.iter().filter_map(|byte| Some(byte.as_u64()? as u8)).collect(),
                )?,
                _ => None,
            };
            self.cursor.notes.extend(remark);
        }
        self.seek(until, control)
    }

    /// Adds to a move's reply what only these modes know.
    pub(crate) fn annotate(&mut self, stop: &mut Stop) {
        if let Some(Symbolic { machine, paths_told }) = &mut self.modes.symbolic {
            let paths = machine.paths().len();
            if paths > std::mem::replace(paths_told, paths) {
                match stop.reason {
                    StopReason::Arrived => stop.reason = StopReason::Forked,
                    _ => stop
                        .notes
                        .push(format!("the path forked on the way; `paths` lists all {paths}")),
                }
                stop.notes.extend(
                    (paths >= MOST_PATHS)
                        .then(|| format!("no more than {MOST_PATHS} paths are kept")),
                );
            }
        }
        if let Some(arrival) = self.arrival().filter(|_| self.steps_core_ml()) {
            stop.text = arrival
                .next
                .map_or(arrival.call.clone(), |next| format!("{}\n= {next}", arrival.call));
        }
    }

    /// Adds the panes of these modes to a view.
    pub(crate) fn decorate_reasoning(&mut self, view: &mut View) {
        view.paths = self.path_rows();
        view.core_ml = self.core_ml_view();
        view.proof = self.proof.as_ref().map(crate::Answer::view);
    }
}
