//! A request made ready for the engines: symbols for the inputs, and the state that they start in.

mod assumptions;
mod buffers;
mod globals;
pub mod scope;
mod stubs;
mod writers;

pub use buffers::Buffer;
pub use writers::never_written;

use crate::hints::Hints;
use crate::reflect::Definitions;
use crate::{Midway, ProveError, Request};
use scope::{Anything, Binding, Names, OnPath, State};
use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;
use std::sync::Arc;
use strata_base::{Control, Diagnostic};
use strata_isa::Model;
use strata_platform::CallLayout;
use strata_program::{Argument, Function, Program, Type};
use strata_property::{Expression, Goal, Place, Value};
use strata_smt::Solution;
use strata_symbolic::{
    EntryError, Explorer, Path, Unknown, enter_shifted, is_result, is_shift_symbol, shift,
};
use strata_term::{Op, Term, TermSet, post_order};

const LARGEST_FRAME: u64 = 1 << 30;
const STACK_ALIGNMENT: u64 = 16;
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
    /// The globals and the results of calls that the code uses as numbers, once it has been lifted.
    pub(crate) other_inputs: OnceCell<Vec<Input>>,
    /// Every symbol that the engines have come across.
    pub(crate) mentioned: RefCell<TermSet>,
    pub buffers: Vec<Buffer>,
    /// The globals that the function uses and that nothing can write. `None` if all are as in the file.
    pub(crate) unwritten: Option<Vec<String>>,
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
                .map_err(EntryError::from)?,
        };
        let stack_shift = match request.fixed_addresses {
            true => Term::zero(model.xlen()),
            false => shift("stack", model.xlen(), STACK_ALIGNMENT),
        };
        let (inputs, start) = match &midway {
            Some(midway) => (
                midway.symbols.iter().copied().map(Input::of_symbol).collect(),
                midway.path.in_isolation(),
            ),
            None => {
                let inputs = inputs_of(&function)?;
                let values: Vec<Term> = inputs.iter().map(|input| input.value).collect();
                (inputs, enter_shifted(&model, &layout, &values, stack_shift)?)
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
            other_inputs: OnceCell::new(),
            mentioned: RefCell::default(),
            buffers: Vec::new(),
            unwritten: None,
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
        let mut stubs = task.stubs();
        if !request.initial_memory && task.midway.is_none() {
            task.open_globals(&stubs, control)
                .map_err(|reason| ProveError::Undecided(reason.into()))?;
        }
        task.give_buffers(request.fixed_addresses, &mut explorer)?;
        task.give_heap(&mut stubs, request.fixed_addresses);
        task.start.stubs = Arc::new(stubs);
        if let Some(precondition) = task.precondition.clone() {
            let asked = task.with_names(&mut explorer, |names| precondition.truth(names))?;
            let asked = explorer.solver.spelt_out(explorer.shifts.cancel(asked));
            task.requires = task.requires.and(asked);
            task.requires = task.requires.and(task.placement([task.requires]));
            task.notice([task.requires]);
        }
        let mut start = task.start.clone();
        if !explorer.assume(&mut start, task.requires).map_err(ProveError::Undecided)? {
            return Err(ProveError::Unsatisfiable(
                task.precondition.map(|p| p.to_string()).unwrap_or_default(),
            ));
        }
        task.start = start;
        // A mistake in the postcondition is reported even if no run returns.
        if let Err(mistake) = task.postcondition(&mut Anything(&task.model)) {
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

    /// No size has wrapped round on its way, as `8 * n` would for an `n` of 2⁶¹.
    pub fn buffers_within(&self, bytes: u64) -> Term {
        let sizes = self.buffers.iter().map(|buffer| buffer.area.size);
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
        let others = self.other_inputs.get().into_iter().flatten();
        self.inputs.iter().filter(|input| input.buffer.is_none()).chain(others)
    }

    /// Takes note of the symbols in these terms, to which a replay must give their values.
    pub fn notice(&self, terms: impl IntoIterator<Item = Term>) {
        self.mentioned.borrow_mut().extend(symbols_in(terms));
    }

    pub fn mentions(&self, symbol: Term) -> bool {
        self.mentioned.borrow().contains(&symbol)
    }

    /// The same for the terms of the lifted code, whose other numbers become inputs like the parameters.
    pub fn adopt_inputs(&self, terms: impl IntoIterator<Item = Term>) {
        let symbols = symbols_in(terms);
        self.notice(symbols.iter().copied());
        let globals: TermSet = self.start.memory.globals().iter().map(Unknown::symbol).collect();
        let is_input = |&symbol: &Term| {
            !symbol.is_memory() && (globals.contains(&symbol) || is_result(symbol))
        };
        self.other_inputs
            .get_or_init(|| symbols.into_iter().filter(is_input).map(Input::of_symbol).collect());
    }

    /// Where the buffers and the stack can lie, as far as these terms depend on it.
    pub fn placement(&self, terms: impl IntoIterator<Item = Term>) -> Term {
        let shifts: TermSet =
            symbols_in(terms).into_iter().filter(|&symbol| is_shift_symbol(symbol)).collect();
        if shifts.is_empty() { Term::TRUE } else { self.start.memory.placement(&shifts) }
    }

    /// The home of a stack pointer, if it is known.
    pub fn in_stack(&self, pointer: Term) -> Option<u64> {
        let stack = self.start.memory.unknown().first();
        stack.map_or(pointer, |stack| stack.home(pointer.zero_extend(64))).as_u64()
    }

    /// Whether the property says nothing of a run that returns.
    pub fn promises_nothing(&self) -> bool {
        !matches!(&self.goal, Goal::Ensures(ensures) if ensures.to_string() != "true")
    }

    /// `None` if a buffer is too large to make.
    pub fn arguments(&self, solution: &Solution) -> Option<Vec<Argument>> {
        let argument = |(index, input): (usize, &Input)| match self
            .buffers
            .iter()
            .find(|buffer| buffer.parameter == Some(index))
        {
            Some(buffer) => buffer.contents(solution),
            None => Some(Argument::Scalar {
                ty: input.ty.clone(),
                bits: solution.value(input.value) as u64,
            }),
        };
        self.inputs.iter().enumerate().map(argument).collect()
    }

    /// Tells inputs apart, as far as the engines have seen them matter.
    pub fn fingerprint(&self, solution: &Solution) -> Option<(Vec<Argument>, Vec<u128>)> {
        let values = |&symbol: &Term| match symbol.is_memory() {
            true => solution
                .bytes_of(symbol)
                .into_iter()
                .map(|(at, byte)| u128::from(at) << 8 | u128::from(byte))
                .collect(),
            false => vec![solution.value(symbol)],
        };
        let memory = &self.start.memory;
        let mut others: Vec<Term> = memory.globals().iter().map(Unknown::symbol).collect();
        others.extend(memory.unknown().iter().flat_map(|area| area.shift.leaves()));
        others.extend(
            self.buffers
                .iter()
                .filter(|buffer| buffer.parameter.is_none())
                .map(|buffer| buffer.area.contents),
        );
        others.retain(|&symbol| self.mentions(symbol));
        others.extend(self.results());
        Some((self.arguments(solution)?, others.iter().flat_map(values).collect()))
    }

    /// The symbols for what stubs return, as far as they have been seen, in a lasting order.
    pub fn results(&self) -> Vec<Term> {
        let mut results: Vec<Term> =
            self.mentioned.borrow().iter().copied().filter(|&symbol| is_result(symbol)).collect();
        results.sort_by_cached_key(|symbol| (symbol.to_string(), symbol.width()));
        results
    }

    /// The call that returns to `back`.
    pub fn describe_call(&self, back: u64) -> String {
        let caller = self.program.symbols.at(back.wrapping_sub(1));
        caller.map_or_else(
            || "the last call".to_owned(),
            |(caller, offset)| format!("the call before {}+{}", caller.name, offset + 1),
        )
    }

    /// Such as `the instruction at gcd+12`.
    pub fn describe(&self, pc: u64) -> String {
        format!(
            "the instruction at {}",
            self.program.symbols.describe(pc).unwrap_or_else(|| format!("{pc:#x}"))
        )
    }
}

fn symbols_in(terms: impl IntoIterator<Item = Term>) -> Vec<Term> {
    let mut parts = post_order(terms);
    parts.retain(|part| matches!(part.op(), Op::Symbol(_)));
    parts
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
