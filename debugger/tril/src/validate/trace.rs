//! Runs the interpreter and the machine side by side on one input, and compares them after each node.

use super::frame::slot_of;
use super::reach::Coverage;
use super::trial::{Surroundings, Trial, is_made_up};
use crate::back::{Passed, passing};
use crate::check::refusal;
use crate::{
    Compiled, Event, FunctionId, Input, Interpreter, NodeId, Operand, Operation, Place, Register,
    SymbolId, Type,
};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use strata_algebraic::Caller;
use strata_base::{Control, Diagnostic};
use strata_isa::{Model, Slot};
use strata_machine::{Halt, Machine, PAGE_SIZE, Stop, Tick, Triggers};
use strata_platform::CallLayout;
use strata_program::{Argument, Program};
use strata_term::Term;

/// How much of the memory behind a pointer is spelt as its buffer.
const LARGEST_BUFFER: u64 = 1 << 12;
const STEPS_TO_A_RESULT: u64 = 1 << 16;

/// The first place at which the code does not do what the TRIL does.
#[derive(Clone, Debug)]
pub struct Divergence {
    /// The function that was called.
    pub entry: FunctionId,
    pub input: Input,
    pub function: FunctionId,
    pub node: Option<NodeId>,
    /// When the node's instructions began.
    pub tick: Tick,
    pub(super) what: Mismatch,
    /// What came of it.
    pub(super) results: Option<String>,
}

pub(super) enum Traced {
    /// For so many nodes, and whether that was to the end.
    Agreed(usize, bool),
    Diverged(Box<Divergence>),
}

pub(super) struct Tracer<'a> {
    compiled: &'a Compiled,
    entry: FunctionId,
    pub caller: Caller,
    /// By [`Register`].
    slots: Vec<Option<Slot>>,
    /// For each call in progress: when its node began, and the registers that it must keep.
    calls: Vec<(Tick, Vec<(Register, u64)>)>,
    first: BTreeMap<u64, u8>,
    bytes: BTreeMap<u64, u8>,
    control: &'a Control,
}

/// How the code differs from the TRIL.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Mismatch {
    #[error("the instruction at {place} traps: {halt}")]
    Traps { place: String, halt: Halt },
    #[error("the code goes to {code}, and the TRIL to {tril}")]
    Jump { code: String, tril: String },
    #[error("{name} is {value}, so {place} should hold {wanted}, but it holds {held}")]
    Value { name: String, value: String, place: Place, wanted: String, held: String },
    #[error("the TRIL stores {value:#x} at {address:#x}, where the code leaves {held:#x}")]
    Store { address: u64, value: u64, held: u64 },
    #[error("the caller left {left:#x} in {register}, and gets {held:#x} back")]
    SavedRegister { register: Register, left: u64, held: u64 },
    #[error("the TRIL leaves {wanted:#x} at {address:#x}, and the code {held:#x}")]
    Memory { address: u64, wanted: u8, held: u8 },
}

type Compared = Result<(), Mismatch>;

impl<'a> Tracer<'a> {
    pub fn new(
        compiled: &'a Compiled,
        program: &Program,
        entry: FunctionId,
        model: &Arc<Model>,
        control: &'a Control,
    ) -> Result<Self, Diagnostic> {
        let layout =
            CallLayout::new(program, &compiled.declaration(entry), None).map_err(refusal)?;
        let slots = Register::all().map(|register| slot_of(model, register)).collect();
        let (calls, first, bytes) = Default::default();
        Ok(Self {
            compiled,
            entry,
            caller: Caller::new(model, layout).map_err(refusal)?,
            slots,
            calls,
            first,
            bytes,
            control,
        })
    }

    pub fn stack(&self) -> Range<u64> {
        self.caller.layout.stack.start..self.caller.layout.stack_pointer
    }

    fn world<'w>(&'w mut self, trial: &'w Trial) -> Surroundings<'w> {
        Surroundings {
            trial,
            stack: self.stack(),
            machine: self.caller.machine.memory_mut(),
            first: &mut self.first,
            bytes: &mut self.bytes,
            stores: Vec::new(),
            outside_call: None,
        }
    }

    pub fn run(&mut self, trial: &Trial, most_nodes: usize, coverage: &mut Coverage) -> Traced {
        let (compiled, entry) = (self.compiled, self.entry);
        let types = compiled.unit[entry].parameter_types();
        let arguments: Vec<Term> =
            types.iter().zip(&trial.arguments).map(|(ty, &bits)| ty.constant(bits)).collect();
        self.caller.enter(&arguments);
        (self.calls, self.first, self.bytes) = Default::default();
        let mut interpreter = Interpreter::new(&compiled.unit, &compiled.addresses, self.stack());
        if interpreter.enter(entry, &arguments, &mut self.world(trial)).is_err() {
            return Traced::Agreed(0, false);
        }
        coverage.enter(entry);
        let (mut place, mut compared) =
            ((entry, None, Tick(0)), self.prologue(&interpreter, Tick(0)));
        let mut finished = None;
        for nodes in 0..=most_nodes {
            if let Err(what) = compared {
                // A run that was interrupted has not differed.
                if self.control.check().is_err() {
                    break;
                }
                let (input, (function, node, tick)) = (self.input(trial), place);
                let results = self.results(&mut interpreter, finished, trial);
                return Traced::Diverged(Box::new(Divergence {
                    entry,
                    input,
                    function,
                    node,
                    tick,
                    what,
                    results,
                }));
            } else if finished.is_some() {
                return Traced::Agreed(nodes, true);
            }
            let top = interpreter.top();
            place = (top.function, top.next_node(), self.caller.machine.tick());
            let mut world = self.world(trial);
            let Ok(event) = interpreter.step(&mut world) else {
                return Traced::Agreed(nodes, false);
            };
            let Surroundings { stores, outside_call, .. } = world;
            coverage.note(&interpreter, place.0, event);
            finished = if let Event::Finished(result) = event { Some(result) } else { None };
            compared = self.follow(&interpreter, &mut place, event, outside_call).and_then(|()| {
                stores.iter().try_for_each(|&(address, value)| self.stored(address, value, &stores))
            });
        }
        Traced::Agreed(most_nodes, false)
    }

    fn get(&self, register: Register) -> u64 {
        self.slots[usize::from(register.0)].map_or(0, |slot| self.caller.machine.hart().get(slot))
    }

    fn set(&mut self, register: Register, value: u64) {
        if let Some(slot) = self.slots[usize::from(register.0)] {
            self.caller.machine.hart_mut().set(slot, value);
        }
    }

    fn address(&self, pc: u64) -> String {
        self.compiled.function_at(pc).map_or_else(
            || format!("{pc:#x}"),
            |id| {
                format!(
                    "{}+{:02x}",
                    self.compiled.unit[id].name,
                    pc - self.compiled.routine(id).code.start
                )
            },
        )
    }

    /// Runs instructions for as long as they go forwards and stay below `end`.
    fn advance(&mut self, end: u64) -> Compared {
        let mut last = None;
        while let pc = self.caller.machine.pc()
            && last < Some(pc)
            && pc < end
        {
            let machine = &mut self.caller.machine;
            if let Stop::Halted(halt) =
                machine.run_to(machine.tick().next(), &Triggers::default(), self.control)
                && machine.pc() == pc
            {
                return Err(Mismatch::Traps { place: self.address(pc), halt });
            }
            last = Some(pc);
        }
        Ok(())
    }

    fn advance_to(&mut self, end: u64, target: u64) -> Compared {
        self.advance(end)?;
        match self.caller.machine.pc() {
            pc if pc == target => Ok(()),
            pc => Err(Mismatch::Jump { code: self.address(pc), tril: self.address(target) }),
        }
    }

    fn holds(
        &self,
        place: Place,
        ty: Type,
        value: Term,
        name: impl FnOnce() -> String,
    ) -> Compared {
        let held = match place {
            Place::Register(register) => Some(self.get(register)),
            Place::Frame(offset) => {
                let address = self.get(Register::SP).wrapping_add(offset);
                self.caller.machine.memory().peek_value(address, ty.bytes()).ok()
            }
            Place::Constant(bits) => Some(bits),
        };
        let wanted = ty.in_place(place, value).as_u64();
        if held == wanted {
            return Ok(());
        }
        let [held, wanted] = [held, wanted]
            .map(|bits| bits.map_or("nothing".to_owned(), |bits| format!("{bits:#x}")));
        Err(Mismatch::Value { name: name(), value: ty.show(value), place, wanted, held })
    }

    fn symbol_is_home(&self, interpreter: &Interpreter, symbol: SymbolId) -> Compared {
        let top = interpreter.top();
        let own = &self.compiled.unit[top.function][symbol];
        let home = self.compiled.routine(top.function).homes[symbol.index()].place;
        self.holds(home, own.ty, top.symbols[symbol.index()], || format!("`{}`", own.name))
    }

    /// `all` are the step's stores. Entering a function stores twice to a parameter in memory.
    fn stored(&self, address: u64, value: Term, all: &[(u64, Term)]) -> Compared {
        let is_last = all.iter().rfind(|store| store.0 == address) == Some(&(address, value));
        let held = self.caller.machine.memory().peek_value(address, value.width() / 8).ok();
        match held.zip(value.as_u64()) {
            Some((held, value)) if is_last && held != value => {
                Err(Mismatch::Store { address, value, held })
            }
            _ => Ok(()),
        }
    }

    fn prologue(&mut self, interpreter: &Interpreter, since: Tick) -> Compared {
        let kept = Register::all().filter(|register| register.survives_calls());
        self.calls.push((since, kept.map(|register| (register, self.get(register))).collect()));
        let id = interpreter.top().function;
        let body = self.compiled.routine(id).blocks[0];
        self.advance_to(body, body)?;
        self.compiled.unit[id]
            .parameters
            .iter()
            .try_for_each(|&parameter| self.symbol_is_home(interpreter, parameter))
    }

    /// Gives when the node of the call began.
    fn epilogue(&mut self, end: u64) -> Result<Tick, Mismatch> {
        self.advance(end)?;
        let (since, kept) = self.calls.pop().unwrap_or_default();
        match kept.into_iter().find(|&(register, value)| self.get(register) != value) {
            Some((register, left)) => {
                Err(Mismatch::SavedRegister { register, left, held: self.get(register) })
            }
            None => Ok(since),
        }
    }

    /// Brings the machine to where the interpreter is after its step from `place`, and compares.
    fn follow(
        &mut self,
        interpreter: &Interpreter,
        place: &mut (FunctionId, Option<NodeId>, Tick),
        event: Event,
        outside_call: Option<(String, u64)>,
    ) -> Compared {
        let (compiled, top) = (self.compiled, interpreter.top());
        let (routine, now) = (compiled.routine(place.0), compiled.routine(top.function));
        let end = place.1.map_or(routine.code.end, |node| routine.nodes[node.index()].end);
        let node = match event {
            Event::Went(edge) => {
                let after = routine.blocks.get(edge.from.index() + 1).copied().unwrap_or(end);
                return self.advance_to(end.min(after), routine.blocks[edge.to.index()]);
            }
            Event::Entered => {
                self.advance_to(end, now.code.start)?;
                return self.prologue(interpreter, place.2);
            }
            Event::Finished(result) => return self.finish(end, result),
            Event::Resumed(node) => {
                *place = (top.function, Some(node), self.epilogue(end)?);
                node
            }
            Event::Evaluated(node) => node,
        };
        let (function, code) = (&compiled.unit[top.function], &now.nodes[node.index()]);
        if let Some((name, result)) = outside_call {
            self.advance_to(end, compiled.addresses.of_function(&name).unwrap_or_default())?;
            self.stand_in_for_callee(interpreter, node, result)?;
        }
        self.advance_to(code.end, code.end)?;
        match (&function[node].operand, function[node].ty.zip(code.place)) {
            (_, Some((ty, (place, _)))) => {
                self.holds(place, ty, top.values[node.index()], || "its value".to_owned())
            }
            (&Operand::Symbol(symbol), _) if function[node].operation() == Operation::Store => {
                self.symbol_is_home(interpreter, symbol)
            }
            _ => Ok(()),
        }
    }

    /// Checks the arguments of a function that the unit does not define, and returns from it.
    fn stand_in_for_callee(
        &mut self,
        interpreter: &Interpreter,
        call: NodeId,
        result: u64,
    ) -> Compared {
        let top = interpreter.top();
        let function = &self.compiled.unit[top.function];
        let arguments = function[call].arguments();
        for (&child, passed) in
            arguments.iter().zip(passing(arguments.iter().map(|&child| function.type_of(child))))
        {
            let (ty, value) = (function.type_of(child), top.values[child.index()]);
            let (place, ty) = match passed {
                Passed::In(register) if ty == Type::Float && !register.is_float() => {
                    (Place::Register(register), Type::Int32)
                }
                Passed::In(register) => (Place::Register(register), ty),
                Passed::OnStack(offset) => (Place::Frame(offset), ty),
            };
            self.holds(place, ty, value, || format!("the argument {}", function.describe(child)))?;
        }
        let (link, pc) = (self.get(Register::RA), self.caller.machine.model().pc());
        self.caller.machine.hart_mut().set(pc, link);
        for register in Register::all().filter(|register| !register.survives_calls()) {
            self.set(register, 0xdead_0000_0000_0000 + u64::from(register.0));
        }
        if let Some(ty) = function[call].ty {
            self.set(
                Register::result(ty),
                ty.in_register(ty.constant(result)).as_u64().unwrap_or_default(),
            );
        }
        Ok(())
    }

    fn finish(&mut self, end: u64, result: Option<Term>) -> Compared {
        self.epilogue(end)?;
        self.advance_to(0, self.caller.layout.return_address)?;
        if let Some((value, ty)) = result.zip(self.compiled.unit[self.entry].result) {
            self.holds(Place::Register(Register::result(ty)), ty, value, || {
                "the result".to_owned()
            })?;
        }
        let memory = self.caller.machine.memory();
        for (start, page) in
            memory.pages().filter(|(start, _)| memory.region_at(*start).is_some_and(is_made_up))
        {
            let mut wanted = [0; PAGE_SIZE as usize];
            for (address, &byte) in self.bytes.range(start..start + PAGE_SIZE) {
                wanted[(address - start) as usize] = byte;
            }
            if *page != wanted
                && let Some(index) = (0..wanted.len()).find(|&index| page[index] != wanted[index])
            {
                let (address, wanted, held) = (start + index as u64, wanted[index], page[index]);
                return Err(Mismatch::Memory { address, wanted, held });
            }
        }
        Ok(())
    }

    /// Lets each side go on alone.
    fn results(
        &mut self,
        interpreter: &mut Interpreter,
        finished: Option<Option<Term>>,
        trial: &Trial,
    ) -> Option<String> {
        let mut world = self.world(trial);
        let mut events = (0..STEPS_TO_A_RESULT).map_while(|_| interpreter.step(&mut world).ok());
        let result = finished.or_else(|| {
            events.find_map(
                |event| if let Event::Finished(result) = event { Some(result) } else { None },
            )
        })??;
        let (ty, machine) = (self.compiled.unit[self.entry].result?, &mut self.caller.machine);
        machine.run_to(
            machine.tick().after(8 * STEPS_TO_A_RESULT),
            &Triggers::default(),
            self.control,
        );
        let held = self.get(Register::result(ty));
        let is_extended = ty.in_register(ty.constant(held)).as_u64() == Some(held);
        let code =
            if is_extended { ty.format(held) } else { format!("{held:#x}, which is no {ty}") };
        self.caller
            .has_returned()
            .then(|| format!("the TRIL returns {}, and the code {code}", ty.show(result)))
    }

    /// The memory that was used behind a pointer to a buffer of its own becomes that buffer.
    fn input(&self, trial: &Trial) -> Input {
        let (function, mut memory) = (&self.compiled.unit[self.entry], self.first.clone());
        let argument = |(index, (ty, &bits)): (usize, (Type, &u64))| {
            let is_own = ty == Type::Address && bits == self.caller.layout.buffer_address(index);
            let last = memory
                .range(bits..bits.saturating_add(LARGEST_BUFFER))
                .next_back()
                .filter(|_| is_own);
            let Some((&last, _)) = last else { return Argument::Scalar { ty: ty.as_c(), bits } };
            let bytes =
                (bits..=last).map(|address| memory.remove(&address).unwrap_or_default()).collect();
            Argument::Buffer { element: strata_program::Type::unsigned(8), bytes }
        };
        let arguments = function
            .parameter_types()
            .into_iter()
            .zip(&trial.arguments)
            .enumerate()
            .map(argument)
            .collect();
        let names =
            function.parameters.iter().map(|&parameter| function[parameter].name.clone()).collect();
        Input { names, arguments, memory, ..Input::default() }
    }
}
