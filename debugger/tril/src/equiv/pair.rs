//! Two functions made comparable: one list of inputs, one shared memory, and what each shows its caller.

use super::{Comparison, Side};
use crate::check::concrete::refusal;
use crate::check::walk::slot_of;
use crate::{Input, Register};
use std::ops::Range;
use strata_algebraic::{Request, Task};
use strata_base::{Control, Diagnostic};
use strata_platform::CallLayout;
use strata_program::{Function, Parameter, Signature, Type};
use strata_property::Goal;
use strata_smt::Solution;
use strata_symbolic::{Unknown, buffer_contents};
use strata_term::Term;

/// A pointer this near to a program's own memory is taken to point into it.
const MARGIN: u64 = 1 << 12;
pub(super) const UNDECLARED: &str =
    "with no debug information, the arguments are a0 to a7 and the result is all of a0";

pub(crate) struct Pair<'a> {
    pub sides: &'a [Side; 2],
    /// The inputs, with their buffers and the user's precondition.
    pub task: Task,
    pub layouts: [CallLayout; 2],
    /// The memory that pointers with no buffer of their own share, on both sides.
    pub heap: Unknown,
    /// All that is assumed of the inputs.
    pub requires: Term,
    /// What had to be assumed to make the signatures meet.
    pub assumptions: Vec<String>,
}

fn is_float(ty: &Type) -> bool {
    matches!(ty, Type::Float { .. })
}

/// Whether one list of values serves both types.
fn meets(a: &Type, b: &Type) -> bool {
    let is_word = |ty: &Type| ty.integer().is_some_and(|(bits, _)| bits <= 64);
    is_word(a) && is_word(b)
        || a.bits() == b.bits() && is_float(a) == is_float(b) && a.is_scalar() == b.is_scalar()
}

fn describe(side: &Side) -> String {
    let signature = &side.function.signature;
    let types: Vec<_> =
        signature.parameters.iter().map(|parameter| parameter.ty.to_string()).collect();
    format!("{} is {}({})", side.name, signature.result, types.join(", "))
}

/// A function that declares nothing is taken to be like the other.
fn signatures(sides: &[Side; 2]) -> Result<[Signature; 2], Diagnostic> {
    let own = sides.each_ref().map(|side| &side.function.signature);
    let [a, b] = [0, 1].map(|side| own[if own[side].declared { side } else { 1 - side }].clone());
    let agree = a.parameters.len() == b.parameters.len()
        && a.parameters.iter().zip(&b.parameters).all(|(a, b)| meets(&a.ty, &b.ty))
        && meets(&a.result, &b.result);
    if agree {
        return Ok([a, b]);
    }
    let error = refusal(format!(
        "the signatures differ: {}, and {}",
        describe(&sides[0]),
        describe(&sides[1])
    ));
    let is_inferred =
        |side: &Side| side.tril.as_ref().is_some_and(|tril| tril.unit[tril.unit.entry()].inferred);
    Err(if sides.iter().any(is_inferred) {
        error.with_help("a listing's signature is inferred: state another with --signature")
    } else {
        error
    })
}

/// The parameters as the precondition names them: as on the left, as on the right, or from `a0`.
fn common_parameters(signatures: &[Signature; 2], wanted: &[&str]) -> Vec<Parameter> {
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
    for other in signatures {
        for (own, other) in chosen.iter_mut().zip(&other.parameters) {
            let says_more =
                other.ty.pointee().is_some() && own.ty.pointee().is_none_or(|to| *to == Type::Void);
            if other.ty.bits() < own.ty.bits()
                || other.ty == Type::Bool
                || says_more && other.ty.bits() == own.ty.bits()
            {
                own.ty = other.ty.clone();
            }
        }
    }
    chosen
}

impl<'a> Pair<'a> {
    pub fn new(comparison: &'a Comparison, control: &Control) -> Result<Self, Diagnostic> {
        let Comparison { sides, model, requires, sysroot } = comparison;
        if sides[0].program.xlen != sides[1].program.xlen {
            return Err(refusal("one side is for RV32 and the other for RV64"));
        }
        let signatures = signatures(sides)?;
        let wanted = requires.as_ref().map(|requires| requires.names()).unwrap_or_default();
        let common = Signature {
            parameters: common_parameters(&signatures, &wanted),
            ..signatures[0].clone()
        };
        let function = Function { signature: common, ..sides[0].function.clone() };
        let request =
            Request::new(sides[0].program.clone(), model.clone(), function, Goal::Terminates);
        let request = Request { requires: requires.clone(), sysroot: sysroot.clone(), ..request };
        let task = Task::new(&request, control).map_err(refusal)?;
        let lay_out = |side: usize| {
            let function =
                Function { signature: signatures[side].clone(), ..sides[side].function.clone() };
            CallLayout::new(&sides[side].program, &function, sysroot.as_deref()).map_err(refusal)
        };
        let layouts = [lay_out(0)?, lay_out(1)?];
        if layouts[0].stack != layouts[1].stack
            || layouts[0].buffer_address(0) != layouts[1].buffer_address(0)
        {
            return Err(refusal(
                "the two programs leave no addresses free in common, for a stack and buffers",
            ));
        }
        let free = task.inputs.iter().take_while(|input| input.buffer.is_some()).count();
        let (start, capacity) = (task.layout.buffer_address(free), task.layout.buffer_limit());
        // With a size that is no constant, the explorer spends no time on bounding each access.
        let size = Term::word(capacity).sub(Term::symbol("$spare", 1).zero_extend(64));
        let heap = Unknown { start, capacity, size, contents: Term::memory("$heap") };
        let mut pair =
            Self { sides, requires: task.requires, task, layouts, heap, assumptions: Vec::new() };
        pair.assume_of_inputs(&signatures);
        Ok(pair)
    }

    fn assume_of_inputs(&mut self, signatures: &[Signature; 2]) {
        let own: Vec<Range<u64>> = self.own_memory().collect();
        for (index, input) in self.task.inputs.iter().enumerate() {
            let name = &input.name;
            if signatures
                .iter()
                .any(|signature| signature.parameters[index].ty.bits() != input.ty.bits())
            {
                self.assumptions
                    .push(format!("{name} fits in {}, the narrower of its two types", input.ty));
            } else if input.buffer.is_some() {
                self.assumptions.push(format!("{name} points to a page-aligned buffer of its own"));
            } else if input.ty.pointee().is_some() {
                let pointer = input.value.zero_extend(64);
                let is_apart = |range: &Range<u64>| {
                    let (start, end) = (
                        range.start.saturating_sub(MARGIN).max(1),
                        range.end.saturating_add(MARGIN),
                    );
                    pointer.ult(Term::word(start)).or(pointer.uge(Term::word(end)))
                };
                self.requires = self.requires.and(Term::all(own.iter().map(is_apart)));
                self.assumptions.push(format!(
                    "{name} reaches neither the stack nor a program's own code and data"
                ));
            }
        }
        if !signatures[0].declared {
            self.assumptions.push(UNDECLARED.to_owned());
        }
    }

    pub fn own_memory(&self) -> impl Iterator<Item = Range<u64>> {
        let segments = self.layouts.iter().flat_map(|layout| &layout.image);
        segments
            .map(|segment| segment.address..segment.end())
            .chain([self.layouts[0].stack.clone()])
    }

    /// The inputs as one side takes them.
    pub fn arguments(&self, side: usize) -> Vec<Term> {
        let parameters = &self.layouts[side].signature.parameters;
        let widen = |(input, parameter): (&strata_algebraic::Input, &Parameter)| {
            input
                .value
                .resize(parameter.ty.bits(), input.ty.integer().is_some_and(|(_, signed)| signed))
        };
        self.task.inputs.iter().zip(parameters).map(widen).collect()
    }

    /// The heap, then each buffer.
    pub fn areas(&self) -> Vec<Unknown> {
        let buffer = |(index, input): (usize, &strata_algebraic::Input)| {
            let (start, capacity) = (self.task.layout.buffer_address(index), self.heap.capacity);
            Some(Unknown { start, capacity, size: input.buffer?, contents: buffer_contents(index) })
        };
        let buffers = self.task.inputs.iter().enumerate().filter_map(buffer);
        std::iter::once(self.heap.clone()).chain(buffers).collect()
    }

    /// An integer result is all of its register, because a caller relies on how it is extended.
    /// Only a narrow one that the two sides extend differently, by right, is cut to its width.
    pub fn result(&self, side: usize, mut register: impl FnMut(&str) -> Term) -> Option<Term> {
        let types = self.layouts.each_ref().map(|layout| layout.signature.result.integer());
        match types {
            [Some(a), Some(b)]
                if a.0.max(b.0) <= self.task.model.xlen()
                    && (a == b || a.0 != b.0 || a.0 >= 32) =>
            {
                Some(register("a0"))
            }
            _ => self.layouts[side].result(register),
        }
    }

    /// What a caller can see in the registers after a return, by name. The result comes first.
    pub fn observed(
        &self,
        side: usize,
        slot: impl Fn(strata_isa::Slot) -> Term,
    ) -> Vec<(&'static str, Term)> {
        let model = &self.task.model;
        let named = |name: &str| model.slot(name).map_or(Term::word(0), &slot);
        let result = self.result(side, named).map(|result| ("the result", result));
        let is_kept = |register: &Register| {
            let is_in_abi = !register.is_float()
                || self.sides.iter().all(|side| side.program.float_abi.bits() == 64);
            *register == Register::SP
                || *register > Register::TP && register.survives_calls() && is_in_abi
        };
        let saved = Register::all().filter(is_kept);
        let saved =
            saved.filter_map(|register| Some((register.name(), slot(slot_of(model, register)?))));
        result.into_iter().chain(saved).collect()
    }

    /// What a proof must show to be equal. With no declaration, the result may be a float.
    pub fn to_prove(&self, side: usize, slot: impl Fn(strata_isa::Slot) -> Term) -> Vec<Term> {
        let float = self
            .task
            .model
            .slot("fa0")
            .filter(|_| !self.layouts[side].signature.declared)
            .map(&slot);
        self.observed(side, slot).into_iter().map(|(_, value)| value).chain(float).collect()
    }

    /// Where the other side has the byte that this one has at `address`, and what it is called.
    pub fn counterpart(&self, side: usize, address: u64) -> Option<(u64, String)> {
        let (symbol, offset) = self.sides[side].program.symbols.at(address)?;
        let other = self.sides[1 - side].program.symbols.named(&symbol.name)?;
        (offset < other.size)
            .then(|| (other.address + offset, format!("byte {offset} of `{}`", symbol.name)))
    }

    /// `None` if a buffer is too large to make.
    pub fn input(&self, solution: &Solution) -> Option<Input> {
        let heap = solution
            .bytes_of(self.heap.contents)
            .into_iter()
            .filter(|&(at, byte)| at < self.heap.capacity && byte != 0);
        Some(Input {
            names: self.task.inputs.iter().map(|input| input.name.clone()).collect(),
            arguments: self.task.arguments(solution)?,
            memory: heap.map(|(at, byte)| (self.heap.start + at, byte)).collect(),
        })
    }
}
