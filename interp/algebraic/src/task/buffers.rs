//! The memory that `valid` gives to pointers, and that `malloc` can give.

use super::Task;
use crate::ProveError;
use strata_program::{Argument, Type};
use strata_property::Expression;
use strata_smt::Solution;
use strata_symbolic::{
    Explorer, Stubs, Unknown, buffer_contents, enter_shifted, is_shift_symbol, shift,
};
use strata_term::{Op, Term, post_order};

/// The largest buffer that a counterexample may have.
const LARGEST_BUFFER: u128 = 1 << 24;
const MOST_BLOCKS: u64 = 16;
const BLOCK_ALIGNMENT: u64 = 16;

pub struct Buffer {
    /// The pointer as the precondition spells it.
    pub name: String,
    pub element: Option<Type>,
    pub area: Unknown,
    /// The parameter that points to it, if one does.
    pub parameter: Option<usize>,
    /// Or else the home of the bytes that do, and what they hold.
    pub holder: Option<(u64, Term)>,
}

impl Buffer {
    /// `None` if it is too large to make.
    pub fn contents(&self, solution: &Solution) -> Option<Argument> {
        let size = Some(solution.value(self.area.size)).filter(|&size| size <= LARGEST_BUFFER)?;
        let byte = |at| solution.get_byte(self.area.contents, at).unwrap_or_default();
        let divides = |ty: &Type| {
            matches!(ty, Type::Int { .. } | Type::Float { .. })
                && size.is_multiple_of(ty.size().into())
        };
        let element = self.element.clone().filter(divides).unwrap_or(Type::unsigned(8));
        Some(Argument::Buffer { element, bytes: (0..size as u64).map(byte).collect() })
    }
}

/// A packed record is told by a member that is out of line.
fn alignment(ty: &Type) -> u64 {
    match ty {
        Type::Array { element, .. } => alignment(element),
        Type::Record(record) => {
            let members = record.members().iter().filter(|member| member.bit_field.is_none());
            let aligned = members.map(|member| {
                Some(alignment(&member.ty)).filter(|own| member.offset.is_multiple_of(*own))
            });
            let widest = aligned.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
            widest.filter(|widest| ty.size().is_multiple_of(*widest)).unwrap_or(1)
        }
        _ => Some(ty.size()).filter(|size| ty.is_scalar() && size.is_power_of_two()).unwrap_or(1),
    }
}

impl Task {
    pub(super) fn give_buffers(
        &mut self,
        is_fixed: bool,
        explorer: &mut Explorer,
    ) -> Result<(), ProveError> {
        let asked =
            self.precondition.as_ref().map(Expression::buffers).transpose()?.unwrap_or_default();
        if !asked.is_empty() && self.midway.is_some() {
            return Err(ProveError::Call("`valid` is for a proof from the function's entry; a symbolic path has its own memory".to_owned()));
        }
        for buffer in asked {
            let (ty, pointer, size) = self.with_names(explorer, |names| {
                Ok::<_, ProveError>((
                    buffer.pointer.evaluate(names)?.ty,
                    buffer.pointer.integer(names)?,
                    buffer.bytes.integer(names)?,
                ))
            })?;
            let (name, pointer) = (buffer.pointer.to_string(), pointer.truncate(self.model.xlen()));
            let size = explorer.shifts.cancel(size);
            if size.leaves().into_iter().any(is_shift_symbol) {
                return Err(ProveError::BufferSize(name));
            }
            let is_given = |given: &&mut Buffer| given.area.address() == pointer.zero_extend(64);
            match self.buffers.iter_mut().find(is_given) {
                Some(Buffer { area, parameter, .. }) => {
                    area.size = area.size.ult(size).select(size, area.size);
                    self.start.memory.resize(area.start, area.size);
                    parameter.iter().for_each(|&index| self.inputs[index].buffer = Some(area.size));
                }
                None => self.give_buffer(name, &ty, pointer, size, is_fixed)?,
            }
        }
        // A size may mention a pointer that was given its buffer only later.
        let pointers = self.buffers.iter().filter_map(|buffer| buffer.parameter);
        let replaced: Vec<Term> = pointers
            .map(|index| Term::symbol(&self.inputs[index].name, self.model.xlen()))
            .collect();
        if let Some(buffer) = self
            .buffers
            .iter()
            .find(|buffer| buffer.area.size.leaves().iter().any(|leaf| replaced.contains(leaf)))
        {
            return Err(ProveError::BufferSize(buffer.name.clone()));
        }
        self.requires = self.requires.and(self.buffers_within(self.layout.buffer_limit()));
        Ok(())
    }

    fn give_buffer(
        &mut self,
        name: String,
        ty: &Type,
        pointer: Term,
        size: Term,
        is_fixed: bool,
    ) -> Result<(), ProveError> {
        let xlen = self.model.xlen();
        let is_pointer =
            |input: &super::Input| input.value == pointer && input.ty.integer().is_some();
        let parameter = self.inputs.iter().position(is_pointer);
        let holder = self.holder_of(pointer).filter(|_| parameter.is_none());
        let window = match (parameter, holder) {
            (Some(index), _) => index,
            (_, Some(_)) => self.free_window().ok_or_else(|| {
                ProveError::Call(format!("there is no room for a buffer for `{name}`"))
            })?,
            _ => return Err(ProveError::NotAPointer(name)),
        };
        let element = ty.pointee().cloned();
        let (start, capacity) = (self.layout.buffer_address(window), self.layout.buffer_limit());
        let mut area =
            Unknown::new(&format!("{name}_bytes"), start, capacity, size, buffer_contents(window));
        if !is_fixed {
            area.shift = shift(&name, xlen, element.as_ref().map_or(1, alignment));
        }
        let address = area.address().truncate(xlen);
        self.start.memory.add(area.clone());
        if let Some(index) = parameter {
            (self.inputs[index].value, self.inputs[index].buffer) = (address, Some(size));
            self.pass_inputs()?;
        }
        holder.iter().for_each(|&holder| self.start.memory.store(holder, address));
        self.buffers.push(Buffer {
            name,
            element,
            area,
            parameter,
            holder: holder.map(|at| (at, address)),
        });
        Ok(())
    }

    /// Puts the inputs in their registers and stack slots again.
    fn pass_inputs(&mut self) -> Result<(), ProveError> {
        let values: Vec<Term> = self.inputs.iter().map(|input| input.value).collect();
        let stack_shift = self.start.memory.unknown()[0].shift;
        let entered = enter_shifted(&self.model, &self.layout, &values, stack_shift);
        self.start.hart = entered?.hart;
        for (address, value) in self.layout.entry_state(&values).stack {
            self.start.memory.store(address, value);
        }
        Ok(())
    }

    /// The home of the bytes that first hold this value, if it is just what they hold.
    fn holder_of(&self, pointer: Term) -> Option<u64> {
        let (memory, leaves) = (&self.start.memory, pointer.leaves());
        let mut areas = memory.unknown().iter().chain(memory.globals());
        let area = areas.find(|area| leaves.contains(&area.symbol()))?;
        let first_read = post_order([pointer]).into_iter().filter(|part| part.op() == Op::Read);
        let address =
            area.start + first_read.filter_map(|read| read.args()[1].as_u64()).min().unwrap_or(0);
        (memory.load(address, pointer.width() / 8).ok()? == pointer).then_some(address)
    }

    /// One that no parameter can claim.
    fn free_window(&self) -> Option<usize> {
        let first = self.inputs.len().max(8);
        let is_free = |&window: &usize| {
            let (start, room) =
                (self.layout.buffer_address(window), 2 * self.layout.buffer_limit());
            (start + room).ilog2() < self.model.xlen()
                && self.start.memory.base().is_free(start, room)
        };
        (first..first + 64).find(is_free)
    }

    /// Sets aside the blocks of the heap, with no size yet, if there is a `malloc`.
    pub(super) fn give_heap(&mut self, stubs: &mut Stubs, is_fixed: bool) {
        stubs.buffers = self.buffers.iter().map(|buffer| buffer.area.clone()).collect();
        let Some(window) = self.free_window().filter(|_| stubs.allocates()) else { return };
        let capacity = self.layout.buffer_limit() / MOST_BLOCKS;
        for number in 0..MOST_BLOCKS {
            let (name, start) = (
                format!("block{}", number + 1),
                self.layout.buffer_address(window) + 2 * number * capacity,
            );
            let mut block = Unknown::new(
                &name,
                start,
                capacity,
                Term::word(0),
                Term::memory(&format!("{name}@heap")),
            );
            if !is_fixed {
                block.shift = shift(&name, self.model.xlen(), BLOCK_ALIGNMENT);
            }
            self.start.memory.add(block.clone());
            stubs.blocks.push(block);
        }
    }
}
