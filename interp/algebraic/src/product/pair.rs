//! Two functions made comparable: one list of inputs, one precondition, and one memory behind pointers.

use super::image::{Contents, Image, Object, contents_of};
use crate::prepare::reflect;
use crate::task::Task;
use crate::{ProveError, Request};
use itertools::Itertools;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use strata_base::Control;
use strata_isa::{Model, SlotKind};
use strata_program::{Function, Parameter, Program, Signature, Symbol, SymbolKind, Type};
use strata_property::{Expression, Goal, Moment, Problem, Scope, Value};
use strata_smt::{Solution, Tape, conjuncts};
use strata_term::{Op, Term, post_order};

/// A pointer this near to null, or to a program's own memory, is taken to point there.
pub const MARGIN: u64 = 1 << 12;
/// Parts of an image that are this close count as one, which keeps the precondition short.
const NEIGHBOURING: u64 = 1 << 27;
pub const UNDECLARED: &str =
    "with no debug information, the arguments are a0 to a7 and the result is all of a0";

#[derive(Clone)]
pub struct Side {
    /// As the user would spell it.
    pub name: String,
    pub program: Arc<Program>,
    pub function: Function,
}

#[derive(Clone)]
pub struct Comparison {
    pub sides: [Side; 2],
    pub model: Arc<Model>,
    pub requires: Option<Expression>,
    pub sysroot: Option<PathBuf>,
    /// Globals start as each file has them, and do not hold anything.
    pub initial_memory: bool,
}

/// What pointers reach, by address. It has neither side's own data.
pub fn heap() -> Term {
    Term::memory("memory@shared")
}

pub struct Input {
    pub name: String,
    pub ty: Type,
    pub value: Term,
}

/// Memory that the precondition says is there. Both terms have 64 bits.
pub struct Buffer {
    pub start: Term,
    pub size: Term,
}

impl Buffer {
    pub fn contains(&self, address: Term) -> Term {
        self.start.ule(address).and(address.ult(self.start.add(self.size)))
    }
}

pub struct Pair {
    pub comparison: Comparison,
    /// Each side's call, on the common inputs. The first defines the functions that the precondition calls.
    pub tasks: [Task; 2],
    pub images: [Image; 2],
    pub inputs: Vec<Input>,
    pub buffers: Vec<Buffer>,
    /// The globals that the precondition reads.
    pub required_objects: Vec<Object>,
    /// Where made-up inputs put the pointers that have no buffer.
    pub window: Range<u64>,
    /// All that is assumed of the inputs.
    pub requires: Term,
    /// The part of it that keeps pointers off the programs' own memory.
    pub apartness: Vec<Term>,
    /// The same in words, but for the user's own.
    pub assumptions: Vec<String>,
}

/// Whether one list of values serves both types.
fn meets(a: &Type, b: &Type) -> bool {
    let is_word = |ty: &Type| ty.integer().is_some_and(|(bits, _)| bits <= 64);
    let is_float = |ty: &Type| matches!(ty, Type::Float { .. });
    is_word(a) && is_word(b)
        || a.bits() == b.bits() && is_float(a) == is_float(b) && a.is_scalar() == b.is_scalar()
}

/// A function that declares nothing is taken to be like the other.
fn signatures(sides: &[Side; 2]) -> Result<[Signature; 2], ProveError> {
    let own = sides.each_ref().map(|side| &side.function.signature);
    let [a, b] = [0, 1].map(|side| own[if own[side].declared { side } else { 1 - side }].clone());
    let agree = a.parameters.len() == b.parameters.len()
        && a.parameters.iter().zip(&b.parameters).all(|(a, b)| meets(&a.ty, &b.ty))
        && meets(&a.result, &b.result);
    let describe = |Side { name, function, .. }: &Side| {
        let types = function.signature.parameters.iter().map(|own| &own.ty).join(", ");
        format!("{name} is {}({types})", function.signature.result)
    };
    if agree { Ok([a, b]) } else { Err(ProveError::Signatures(sides.each_ref().map(describe))) }
}

/// The parameters as the precondition names them: as on the left, as on the right, or from `a0`.
fn common_inputs(signatures: &[Signature; 2], wanted: &[&str]) -> Vec<Input> {
    let number = |(index, parameter): (usize, &Parameter)| Parameter {
        name: format!("a{index}"),
        ..parameter.clone()
    };
    let numbered: Vec<_> = signatures[0].parameters.iter().enumerate().map(number).collect();
    let choices = [&numbered, &signatures[1].parameters, &signatures[0].parameters];
    let known = |own: &&Vec<Parameter>| {
        own.iter().filter(|parameter| wanted.contains(&&*parameter.name)).count()
    };
    let mut chosen = choices.into_iter().max_by_key(known).cloned().unwrap_or_default();
    for (own, other) in signatures.iter().flat_map(|side| side.parameters.iter().enumerate()) {
        let (own, other) = (&mut chosen[own].ty, &other.ty);
        let says_more =
            other.pointee().is_some() && own.pointee().is_none_or(|to| *to == Type::Void);
        if other.bits() < own.bits()
            || *other == Type::Bool
            || says_more && other.bits() == own.bits()
        {
            *own = other.clone();
        }
    }
    let input = |(index, Parameter { name, ty }): (usize, Parameter)| {
        let bits = if ty == Type::Bool { 1 } else { ty.bits() };
        let value = Term::symbol(&format!("{name}@input{index}"), bits).zero_extend(ty.bits());
        Input { name, ty, value }
    };
    chosen.into_iter().enumerate().map(input).collect()
}

impl Pair {
    pub fn new(comparison: &Comparison, control: &Control) -> Result<Self, ProveError> {
        let Comparison { sides, model, requires, sysroot, .. } = comparison;
        let refuse = |why: &str| Err(ProveError::Call(why.to_owned()));
        if sides[0].program.xlen != sides[1].program.xlen {
            return refuse("one side is for RV32 and the other for RV64");
        }
        let signatures = signatures(sides)?;
        let request = |side: usize| {
            let Side { program, function, .. } = &sides[side];
            let function = Function { signature: signatures[side].clone(), ..function.clone() };
            Request {
                sysroot: sysroot.clone(),
                fixed_addresses: true,
                initial_memory: comparison.initial_memory,
                ..Request::new(program.clone(), model.clone(), function, Goal::Terminates)
            }
        };
        let mut tasks = [Task::new(&request(0), control)?, Task::new(&request(1), control)?];
        for (name, side) in requires.iter().flat_map(Expression::calls).cartesian_product(0..2) {
            reflect::function(&mut tasks[0].definitions, name, &request(side), control)?;
        }
        let [left, right] = tasks.each_ref().map(|task| &task.layout);
        if left.stack != right.stack || left.buffer_address(0) != right.buffer_address(0) {
            return refuse(
                "the two programs leave no addresses free in common, for a stack and buffers",
            );
        }
        let wanted = requires.as_ref().map(Expression::names).unwrap_or_default();
        let image = |Task { program, layout, start, .. }: &Task| {
            // A precondition that speaks of a variable means it to vary.
            let is_kept = |symbol: &&Symbol| {
                !comparison.initial_memory
                    && symbol.kind == SymbolKind::Object
                    && start.memory.global_at(symbol.address).is_none()
                    && !wanted.contains(&&*symbol.name)
            };
            let unwritten = program.symbols.iter().filter(is_kept).map(|symbol| symbol.address);
            Image::new(program.clone(), layout.clone(), unwritten.collect())
        };
        let mut pair = Self {
            comparison: comparison.clone(),
            images: tasks.each_ref().map(image),
            tasks,
            inputs: common_inputs(&signatures, &wanted),
            buffers: Vec::new(),
            required_objects: Vec::new(),
            window: 0..0,
            requires: Term::TRUE,
            apartness: Vec::new(),
            assumptions: Vec::new(),
        };
        (0..2).for_each(|side| pair.pass_arguments(side));
        if let Some(precondition) = requires {
            let mut names = Names { pair: &pair, buffers: Vec::new(), objects: Vec::new() };
            let holds = precondition.truth(&mut names)?;
            let buffers = std::mem::take(&mut names.buffers);
            precondition.buffers()?;
            (pair.required_objects, pair.requires, pair.buffers) = (names.objects, holds, buffers);
        }
        pair.assume_of_inputs();
        let free = pair.inputs.iter().take_while(|input| pair.buffer_of(input).is_some()).count();
        let layout = &pair.images[0].layout;
        pair.window =
            layout.buffer_address(free)..layout.buffer_address(free) + layout.buffer_limit();
        Ok(pair)
    }

    pub fn layout(&self, side: usize) -> &strata_platform::CallLayout {
        &self.images[side].layout
    }

    /// Whether an input meets `requires`, with the functions that it calls run on that input.
    pub fn admits(&self, requires: &Tape, input: &Solution) -> bool {
        self.tasks[0].definitions.evaluate(requires, input).is_some_and(|values| values[0].holds())
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.comparison.model
    }

    fn pass_arguments(&mut self, side: usize) {
        let state = self.images[side].layout.entry_state(&self.arguments(side));
        let (model, start) = (&self.comparison.model, &mut self.tasks[side].start);
        for info in model.slots().iter().filter(|info| info.kind == SlotKind::Other) {
            start.hart.set_term(info.slot, Term::symbol(&format!("${}", info.name), info.width));
        }
        for (slot, value) in
            state.registers.iter().filter_map(|own| Some((model.slot(own.0)?, own.1)))
        {
            start.hart.set_term(slot, value.resize(model.slot_info(slot).width, false));
        }
        state.stack.into_iter().for_each(|(address, value)| start.memory.store(address, value));
    }

    /// The inputs as one side takes them.
    pub fn arguments(&self, side: usize) -> Vec<Term> {
        let widen = |(input, parameter): (&Input, &Parameter)| {
            let is_signed = input.ty.integer().is_some_and(|(_, signed)| signed);
            input.value.resize(parameter.ty.bits(), is_signed)
        };
        self.inputs.iter().zip(&self.images[side].layout.signature.parameters).map(widen).collect()
    }

    pub fn buffer_of(&self, input: &Input) -> Option<&Buffer> {
        self.buffers.iter().find(|buffer| buffer.start == input.value.zero_extend(64))
    }

    /// No size has wrapped round on its way, as `8 * n` would for an `n` of 2⁶¹.
    pub fn buffers_within(&self, bytes: u64) -> Term {
        let limit = Term::word(self.images[0].layout.buffer_limit());
        let unwrapped = |part: Term| match (part.op(), part.args()) {
            (Op::Mul | Op::Shl, &[count, by]) if by.is_constant() && count.width() == 64 => {
                limit.neg().sle(count).and(count.sle(limit))
            }
            _ => Term::TRUE,
        };
        let sizes = self.buffers.iter().map(|buffer| buffer.size);
        let parts = post_order(sizes.clone()).into_iter().map(unwrapped);
        Term::all(parts.chain(sizes.map(|size| size.ule(Term::word(bytes)))))
    }

    /// Whether some bytes keep off the memory of both programs.
    fn is_apart(&self, start: Term, size: Term) -> Term {
        let own = self.images.iter().flat_map(Image::ranges).sorted_by_key(|range| range.start);
        let own =
            own.coalesce(|low, high| match high.start.saturating_sub(low.end) < NEIGHBOURING {
                true => Ok(low.start..low.end.max(high.end)),
                false => Err((low, high)),
            });
        Term::all(own.map(|range| {
            let below = start.add(size).ult(Term::word(range.start.saturating_sub(MARGIN).max(1)));
            below.or(start.uge(Term::word(range.end.saturating_add(MARGIN))))
        }))
    }

    fn assume_of_inputs(&mut self) {
        let layout = &self.images[0].layout;
        let mut known = vec![self.requires, self.buffers_within(layout.buffer_limit())];
        let mut apartness = Vec::new();
        let highest = (1 << self.model().xlen().min(56)) - layout.buffer_limit() - MARGIN;
        for (index, Buffer { start, size }) in self.buffers.iter().enumerate() {
            known.extend([Term::word(MARGIN).ule(*start), start.ule(Term::word(highest))]);
            apartness.push(self.is_apart(*start, *size));
            for other in self.buffers[..index].iter().filter(|other| other.start != *start) {
                let is_below = start.add(*size).ule(other.start);
                known.push(is_below.or(other.start.add(other.size).ule(*start)));
            }
        }
        let mut said = Vec::new();
        for (index, input) in self.inputs.iter().enumerate() {
            let Input { name, ty, value } = input;
            let bits = |image: &Image| image.layout.signature.parameters[index].ty.bits();
            if self.images.iter().any(|image| bits(image) != ty.bits()) {
                said.push(format!("{name} fits in {ty}, the narrower of its two types"));
            } else if self.buffer_of(input).is_some() {
                let alignment = ty.pointee().map_or(1, alignment_of);
                known.push(value.and(value.like((alignment - 1).into())).nonzero().not());
                said.push(format!(
                    "{name} points to a buffer of its own, aligned as its type says"
                ));
            } else if ty.pointee().is_some() {
                apartness.push(self.is_apart(value.zero_extend(64), Term::word(0)));
                said.push(format!(
                    "{name} reaches neither the stack nor a program's own code and data"
                ));
            }
        }
        said.extend((!layout.signature.declared).then(|| UNDECLARED.to_owned()));
        self.apartness = conjuncts(Term::all(apartness.iter().copied()));
        (self.requires, self.assumptions) = (Term::all(known.into_iter().chain(apartness)), said);
    }

    /// An integer result is all of its register, because a caller relies on how it is extended.
    /// Only a narrow one that the two sides extend differently, by right, is cut to its width.
    pub fn result(&self, side: usize, mut register: impl FnMut(&str) -> Term) -> Option<Term> {
        match self.images.each_ref().map(|image| image.layout.signature.result.integer()) {
            [Some(a), Some(b)]
                if a.0.max(b.0) <= self.model().xlen() && (a == b || a.0 != b.0 || a.0 >= 32) =>
            {
                Some(register("a0"))
            }
            _ => self.images[side].layout.result(register),
        }
    }

    pub fn returns_pointer(&self) -> bool {
        self.images.iter().any(|image| image.layout.signature.result.pointee().is_some())
    }

    /// The registers that a caller expects back as it left them.
    pub fn saved_registers(&self) -> impl Iterator<Item = &strata_isa::SlotInfo> {
        let has_doubles = self.images.iter().all(|image| image.program.float_abi.bits() == 64);
        self.model().slots().iter().filter(move |info| match info.kind {
            SlotKind::Integer(2..=4) => true,
            SlotKind::Float(_) if !has_doubles => false,
            kind => crate::caller::is_saved(kind),
        })
    }
}

/// The least alignment that an object of this type can have.
pub fn alignment_of(ty: &Type) -> u64 {
    match ty {
        Type::Array { element, .. } => alignment_of(element),
        Type::Record(record) => {
            let members = record.members().iter();
            let most = members.clone().map(|member| alignment_of(&member.ty)).max().unwrap_or(1);
            let is_packed = !record.size().is_multiple_of(most)
                || members.into_iter().any(|own| !own.offset.is_multiple_of(alignment_of(&own.ty)));
            if is_packed { 1 } else { most }
        }
        _ => 1 << ty.size().clamp(1, 8).ilog2(),
    }
}

/// What the names of the precondition stand for. Globals are looked up on the left.
struct Names<'a> {
    pair: &'a Pair,
    buffers: Vec<Buffer>,
    objects: Vec<Object>,
}

impl Scope for Names<'_> {
    fn xlen(&self) -> u32 {
        self.pair.model().xlen()
    }

    fn program(&self) -> Option<&Program> {
        Some(&self.pair.images[0].program)
    }

    fn variable(&mut self, name: &str, _: Moment) -> Result<Option<Value>, Problem> {
        let input = self.pair.inputs.iter().find(|input| input.name == name);
        Ok(input.map(|input| Value::new(input.ty.clone(), input.value)))
    }

    fn register(&mut self, name: &str, _: Moment) -> Result<Option<Value>, Problem> {
        let bits =
            self.pair.model().slot(name).map(|slot| self.pair.tasks[0].start.hart.term(slot));
        Ok(bits.map(|bits| Value::new(Type::signed(64), bits.sign_extend(64))))
    }

    fn load(&mut self, address: Term, bytes: u32, _: Moment) -> Result<Term, Problem> {
        let image = &self.pair.images[0];
        let Some(object) = image.object_at(address.base_and_offset().1 as u64) else {
            return Ok(heap().read(address.zero_extend(64), bytes));
        };
        let is_given =
            self.pair.comparison.initial_memory && object.contents == Contents::Initialised;
        if object.contents == Contents::Constant || is_given {
            let value = address.as_u64().and_then(|address| image.read(address, bytes));
            let value = value.ok_or("a constant table can be read here only at a known index")?;
            return Ok(Term::constant(8 * bytes, value.into()));
        }
        let offset = address.zero_extend(64).sub(Term::word(object.bytes.start));
        self.objects.push(object.clone());
        Ok(contents_of(&object.name).read(offset, bytes))
    }

    fn valid(&mut self, start: Term, size: Term) -> Result<Term, Problem> {
        let start = start.truncate(self.xlen()).zero_extend(64);
        match self.buffers.iter_mut().find(|buffer| buffer.start == start) {
            Some(buffer) => buffer.size = buffer.size.ult(size).select(size, buffer.size),
            None => self.buffers.push(Buffer { start, size }),
        }
        Ok(Term::TRUE)
    }

    fn call(&mut self, name: &str, arguments: &[Term], _: Moment) -> Result<Value, Problem> {
        let definitions = &self.pair.tasks[0].definitions;
        Ok(Value::new(Type::signed(64), definitions.fold(definitions.call(name, arguments)?)))
    }

    fn known_names(&self) -> Vec<String> {
        self.pair.inputs.iter().map(|input| input.name.clone()).collect()
    }
}
