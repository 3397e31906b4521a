//! A request made ready for the engines: symbols for the inputs, and the state that they start in.

pub mod scope;

use crate::hints::Hints;
use crate::reflect::Definitions;
use crate::{Midway, ProveError, Request};
use scope::{Binding, Names, OnPath, State};
use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use strata_base::{Control, Diagnostic};
use strata_isa::Model;
use strata_platform::CallLayout;
use strata_program::{Argument, Function, Program, Type};
use strata_property::{Expression, Goal, Place, Value};
use strata_smt::Solution;
use strata_symbolic::{Explorer, Path, buffer_contents, enter};
use strata_term::Term;

/// The largest buffer that a counterexample may have.
const LARGEST_BUFFER: u128 = 1 << 24;
const LARGEST_FRAME: u64 = 1 << 30;
const STACK_MARGIN: u64 = 1 << 16;

pub struct Input {
    pub name: String,
    pub ty: Type,
    /// A symbol, or the address of its buffer.
    pub value: Term,
    /// The size of its buffer.
    pub buffer: Option<Term>,
}

impl Input {
    fn of_symbol(symbol: Term) -> Self {
        let bits = symbol.width().next_power_of_two().max(8);
        let ty = if bits == 8 { Type::unsigned(bits) } else { Type::signed(bits) };
        Self { name: symbol.to_string(), ty, value: symbol.zero_extend(bits), buffer: None }
    }
}

pub struct Task {
    pub program: Arc<Program>,
    pub model: Arc<Model>,
    pub function: Function,
    pub sysroot: Option<PathBuf>,
    pub layout: CallLayout,
    pub inputs: Vec<Input>,
    /// Set if the run starts from a symbolic state, whose symbols are then the inputs.
    pub midway: Option<Midway>,
    /// Whether the core ML returns the function's result, which a proof may not need.
    pub keeps_result: bool,
    pub precondition: Option<Expression>,
    /// The precondition, with the limits on buffers.
    pub requires: Term,
    pub goal: Goal,
    pub hints: Hints,
    pub definitions: Definitions,
    /// Its condition is `requires`.
    pub start: Path,
    /// Reads the start's memory for `old(...)`.
    pub reader: RefCell<Explorer>,
}

impl Task {
    pub(crate) fn with_definitions(
        request: &Request,
        hints: Hints,
        definitions: Definitions,
        control: &Control,
    ) -> Result<Self, ProveError> {
        let Request {
            program, model, function, sysroot, requires: precondition, goal, midway, ..
        } = request.clone();
        let layout = match &midway {
            Some(midway) => midway.layout.clone(),
            None => CallLayout::new(&program, &function, sysroot.as_deref())
                .map_err(|e| ProveError::Call(e.to_string()))?,
        };
        let (inputs, start) = match &midway {
            Some(midway) => (
                midway.symbols.iter().copied().map(Input::of_symbol).collect(),
                midway.path.in_isolation(),
            ),
            None => {
                let inputs = inputs_of(&function)?;
                let values: Vec<Term> = inputs.iter().map(|input| input.value).collect();
                (inputs, enter(&model, &layout, &values, &[]).map_err(ProveError::Call)?)
            }
        };
        let reader = RefCell::new(Explorer::new(model.clone(), control));
        let requires = Term::all(start.condition.iter().copied());
        let mut task = Self {
            program,
            model,
            function,
            sysroot,
            layout,
            inputs,
            midway,
            keeps_result: false,
            precondition,
            requires,
            goal,
            hints,
            definitions,
            start,
            reader,
        };
        let mut explorer = Explorer::new(task.model.clone(), control);
        if let Some(precondition) = task.precondition.clone() {
            task.give_buffers(&precondition, &mut explorer)?;
            let asked = task.with_names(&mut explorer, |names| precondition.truth(names))?;
            task.requires = task.requires.and(asked);
        }
        let mut start = task.start.clone();
        if !explorer.assume(&mut start, task.requires).map_err(ProveError::Undecided)? {
            return Err(ProveError::Unsatisfiable(
                task.precondition.map(|p| p.to_string()).unwrap_or_default(),
            ));
        }
        task.start = start;
        // A mistake in the postcondition is reported even if no run returns.
        if let Err(mistake) = task.postcondition(&mut OnPath(&mut explorer, &task.start)) {
            explorer.solver.time_left().map_err(ProveError::Undecided)?;
            return Err(mistake.into());
        }
        Ok(task)
    }

    fn with_names<T>(&self, explorer: &mut Explorer, read: impl FnOnce(&mut Names) -> T) -> T {
        let (bindings, mut state) = (self.bindings(), OnPath(explorer, &self.start));
        let mut names = Names::new(self, &bindings, &mut state);
        names.allows_valid = true;
        read(&mut names)
    }

    fn give_buffers(
        &mut self,
        precondition: &Expression,
        explorer: &mut Explorer,
    ) -> Result<(), ProveError> {
        let asked = self.with_names(explorer, |names| precondition.buffers(names))?;
        if asked.is_empty() {
            return Ok(());
        } else if self.midway.is_some() {
            return Err(ProveError::Call("`valid` is for a proof from the function's entry; a symbolic path has its own memory".to_owned()));
        }
        for buffer in asked {
            let takes_pointer = |input: &Input| {
                input.name == buffer.parameter
                    && input.ty.bits() == self.model.xlen()
                    && input.ty.integer().is_some()
            };
            let index = self
                .inputs
                .iter()
                .position(takes_pointer)
                .ok_or_else(|| ProveError::NotAPointer(buffer.parameter.clone()))?;
            let input = &mut self.inputs[index];
            input.value = input.value.like(self.layout.buffer_address(index).into());
            input.buffer =
                Some(input.buffer.map_or(buffer.bytes, |other| {
                    other.ult(buffer.bytes).select(buffer.bytes, other)
                }));
        }
        let buffers: Vec<_> = self
            .inputs
            .iter()
            .enumerate()
            .filter_map(|(index, input)| Some((index, input.buffer?)))
            .collect();
        let values: Vec<Term> = self.inputs.iter().map(|input| input.value).collect();
        if let Some((index, _)) =
            buffers.iter().find(|(_, size)| !size.leaves().iter().all(|leaf| values.contains(leaf)))
        {
            return Err(ProveError::BufferSize(self.inputs[*index].name.clone()));
        }
        self.start =
            enter(&self.model, &self.layout, &values, &buffers).map_err(ProveError::Call)?;
        self.requires = self.buffers_within(self.layout.buffer_limit());
        Ok(())
    }

    /// No size has wrapped round on its way, as `8 * n` would for an `n` of 2⁶¹.
    pub fn buffers_within(&self, bytes: u64) -> Term {
        let sizes = self.inputs.iter().filter_map(|input| input.buffer);
        let unwrapped = |part: Term| match (part.op(), part.args()) {
            (strata_term::Op::Mul | strata_term::Op::Shl, &[count, by])
                if by.is_constant() && count.width() == 64 =>
            {
                let limit = Term::word(self.layout.buffer_limit());
                limit.neg().sle(count).and(count.sle(limit))
            }
            _ => Term::TRUE,
        };
        Term::all(sizes.map(|size| {
            Term::all(strata_term::post_order([size]).into_iter().map(unwrapped))
                .and(size.ule(Term::word(bytes)))
        }))
    }

    pub fn bindings(&self) -> Vec<Binding> {
        self.bindings_for(|value| value)
    }

    pub fn bindings_for(&self, value_of: impl Fn(Term) -> Term) -> Vec<Binding> {
        let bind = |input: &Input| {
            Binding::fixed(&input.name, Value::new(input.ty.clone(), value_of(input.value)))
        };
        let Some(midway) = &self.midway else { return self.inputs.iter().map(bind).collect() };
        let place = |place: &Place| match place {
            Place::Computed(bits) => Place::Computed(value_of(*bits)),
            Place::Terms(bytes) => Place::Terms(bytes.iter().map(|&byte| value_of(byte)).collect()),
            other => other.clone(),
        };
        midway
            .names
            .iter()
            .map(|(name, value)| {
                Binding::fixed(name, Value { place: place(&value.place), ..value.clone() })
            })
            .collect()
    }

    pub fn result(&self, state: &mut dyn State) -> Option<Term> {
        self.layout
            .result(|name| self.model.slot(name).map_or(Term::word(0), |slot| state.slot(slot)))
    }

    pub fn result_binding(&self, state: &mut dyn State) -> Option<Binding> {
        Some(Binding::fixed(
            "result",
            Value::new(self.layout.signature.result.clone(), self.result(state)?),
        ))
    }

    /// Whether a run that returns in this state does what it should.
    pub fn postcondition(&self, state: &mut dyn State) -> Result<Term, Diagnostic> {
        let Goal::Ensures(ensures) = &self.goal else { return Ok(Term::TRUE) };
        let bindings: Vec<_> =
            self.result_binding(state).into_iter().chain(self.bindings()).collect();
        ensures.truth(&mut Names::new(self, &bindings, state))
    }

    pub fn wants_termination(&self) -> bool {
        matches!(self.goal, Goal::Terminates)
    }

    /// Whether the stack pointer is near the end of the stack, or a large frame has taken it past.
    pub fn is_out_of_stack(&self, pointer: u64) -> bool {
        let end = self.layout.stack.start;
        (end.saturating_sub(LARGEST_FRAME)..end + STACK_MARGIN).contains(&pointer)
    }

    /// The inputs that are symbols.
    pub fn scalars(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| input.buffer.is_none())
    }

    /// `None` if a buffer is too large to make.
    pub fn arguments(&self, solution: &Solution) -> Option<Vec<Argument>> {
        let argument = |(index, input): (usize, &Input)| {
            let Some(size) = input.buffer.map(|size| solution.value(size)) else {
                return Some(Argument::Scalar {
                    ty: input.ty.clone(),
                    bits: solution.value(input.value) as u64,
                });
            };
            let byte = |at| solution.get_byte(buffer_contents(index), at).unwrap_or_default();
            let divides = |ty: &&Type| {
                matches!(ty, Type::Int { .. } | Type::Float { .. })
                    && size.is_multiple_of(ty.size().into())
            };
            let element = input.ty.pointee().filter(divides).cloned().unwrap_or(Type::unsigned(8));
            (size <= LARGEST_BUFFER)
                .then(|| Argument::Buffer { element, bytes: (0..size as u64).map(byte).collect() })
        };
        self.inputs.iter().enumerate().map(argument).collect()
    }

    pub fn buffer_name(&self, address: u64) -> String {
        let owner = self
            .inputs
            .iter()
            .find(|input| input.buffer.is_some() && input.value.as_u64() == Some(address));
        owner.map_or_else(|| "buffer".to_owned(), |input| format!("{}_bytes", input.name))
    }

    /// Such as `the instruction at gcd+12`.
    pub fn describe(&self, pc: u64) -> String {
        format!(
            "the instruction at {}",
            self.program.symbols.describe(pc).unwrap_or_else(|| format!("{pc:#x}"))
        )
    }
}

fn inputs_of(function: &Function) -> Result<Vec<Input>, ProveError> {
    let mut inputs: Vec<Input> = Vec::new();
    for (index, parameter) in function.signature.parameters.iter().enumerate() {
        let is_usable = !parameter.name.is_empty()
            && !parameter.name.contains(['$', '@'])
            && inputs.iter().all(|i| i.name != parameter.name);
        let name = if is_usable { parameter.name.clone() } else { format!("parameter#{index}") };
        let value = match parameter.ty.bits() {
            _ if parameter.ty == Type::Bool => {
                Term::symbol(&name, 1).zero_extend(parameter.ty.bits())
            }
            bits @ 1..=64 => Term::symbol(&name, bits),
            _ => {
                return Err(ProveError::Call(format!(
                    "the parameter `{name}` has more than 64 bits"
                )));
            }
        };
        inputs.push(Input { name, ty: parameter.ty.clone(), value, buffer: None });
    }
    Ok(inputs)
}
