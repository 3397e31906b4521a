//! Calls one function as the psABI says. Runs and proofs share this layout, so a counterexample
//! replays at the addresses where it was found.

pub(crate) mod convention;
mod libraries;
mod link;
mod process;
mod within;

pub(crate) use libraries::libraries;
pub(crate) use link::{Linked, link};
pub(crate) use process::{MappedFile, ProcessImage};

use crate::image::{map_segments, page_ceiling};
use crate::{Call, LaunchError};
use convention::{Convention, Home};
use process::{Areas, STACK_BYTES};
use std::collections::BTreeMap;
use std::ops::Range;
use strata_isa::{Hart, Model};
use strata_machine::{Memory, Permissions, Region};
use strata_program::{
    Argument, Function, Outside, Parameter, Program, Segment, Signature, Type, format_buffer,
    format_scalar,
};
use strata_term::Term;

#[derive(Clone, Debug)]
pub struct CallLayout {
    pub entry: u64,
    /// Nothing is mapped there. The call has ended when the pc reaches it.
    pub return_address: u64,
    pub stack: Range<u64>,
    pub stack_pointer: u64,
    pub global_pointer: u64,
    pub thread_pointer: u64,
    /// The program and its libraries as start-up leaves them, thread storage and any buffers.
    pub image: Vec<Segment>,
    pub buffers: Vec<BufferPlace>,
    pub signature: Signature,
    /// The functions and variables that nothing in the image defines.
    pub outside: Vec<Outside>,
    /// What lies in writable segments, but keeps the value that start-up gave it.
    pub settled: Vec<Range<u64>>,
    pub thread_variables: Range<u64>,
    /// A sentence on each part of start-up that could not be run.
    pub skipped: Vec<String>,
    /// The entry of each function that is taken from a library, and of each IFUNC, by name.
    pub bound_functions: BTreeMap<String, u64>,
    pub(crate) heap_start: u64,
    process_stack: Option<Segment>,
    xlen: u32,
    /// Which segments of the image belong to which file.
    files: Vec<(String, Range<usize>)>,
    buffer_area: Range<u64>,
    parameter_homes: Vec<Vec<Home>>,
    result_homes: Vec<Home>,
    /// Empty unless the layout is for given arguments.
    pub arguments: Vec<Term>,
}

#[derive(Clone, Debug)]
pub struct BufferPlace {
    pub parameter: usize,
    pub element: Type,
    pub address: u64,
    pub size: u64,
}

/// What the caller has set up. Integer registers and stack slots have XLEN bits, float registers 64.
#[derive(Clone, Debug, Default)]
pub struct EntryState {
    pub registers: Vec<(&'static str, Term)>,
    pub stack: Vec<(u64, Term)>,
}

impl CallLayout {
    /// As [`CallLayout::for_call`], but reads no library and runs no start-up. Its
    /// [`CallLayout::report`] is the same.
    pub fn unlinked(program: &Program, call: &Call) -> Result<Self, LaunchError> {
        Self::with_arguments(program, &link(program, &[])?.image, call)
    }

    /// The outside function or variable that an address stands for.
    pub fn outside_at(&self, address: u64) -> Option<&Outside> {
        self.outside.iter().find(|outside| outside.contains(address))
    }

    pub(crate) fn lay_out(
        program: &Program,
        process: &ProcessImage,
        function: &Function,
    ) -> Result<Self, LaunchError> {
        let signature = function.signature.clone();
        let refuse = |role: String, ty: &Type| LaunchError::CannotPass {
            function: function.name.clone(),
            role,
            ty: ty.clone(),
        };
        let mut convention = Convention::new(program);
        let place = |parameter: &Parameter| {
            convention
                .place(&parameter.ty)
                .ok_or_else(|| refuse(format!("parameter `{}`", parameter.name), &parameter.ty))
        };
        let parameter_homes = signature.parameters.iter().map(place).collect::<Result<_, _>>()?;
        let result_homes = match &signature.result {
            Type::Void => Vec::new(),
            ty => {
                Convention::new(program).place(ty).ok_or_else(|| refuse("result".to_owned(), ty))?
            }
        };

        let Areas { stack, return_address, buffers: buffer_area, .. } = Areas::of(program)?;
        if convention.stack_bytes > STACK_BYTES / 2 {
            return Err(LaunchError::NoRoom { file: program.name.clone(), what: "its arguments" });
        }
        let (mut image, mut files) = (Vec::new(), Vec::new());
        for file in &process.files {
            files.push((file.name.clone(), image.len()..image.len() + file.segments.len()));
            image.extend_from_slice(&file.segments);
        }
        let chosen = |address: u64| process.chosen.get(&address).copied().unwrap_or(address);
        let indirect = program.dynamic.indirect_functions.iter().map(|it| (&it.name, &it.address));
        let bound = process.imports.iter().chain(indirect);
        let is_indirect = program.is_indirect_function(&function.name);
        Ok(Self {
            entry: if is_indirect { chosen(function.address) } else { function.address },
            bound_functions: bound.map(|(name, &at)| (name.clone(), chosen(at))).collect(),
            return_address,
            stack_pointer: stack.end - page_ceiling(convention.stack_bytes + 1),
            stack,
            global_pointer: program.symbols.address_of("__global_pointer$").unwrap_or(0),
            thread_pointer: process.thread_pointer,
            image,
            buffers: Vec::new(),
            signature,
            outside: process.outside.clone(),
            settled: process.settled.clone(),
            thread_variables: process.thread_variables.clone(),
            skipped: process.skipped.clone(),
            heap_start: process.heap_start,
            process_stack: process.stack.clone(),
            xlen: program.xlen,
            files,
            buffer_area,
            parameter_homes,
            result_homes,
            arguments: Vec::new(),
        })
    }

    pub(crate) fn with_arguments(
        program: &Program,
        process: &ProcessImage,
        call: &Call,
    ) -> Result<Self, LaunchError> {
        let function =
            Function { signature: signature_for(call, program.xlen)?, ..call.function.clone() };
        let mut layout = Self::lay_out(program, process, &function)?;
        for (parameter, argument) in call.arguments.iter().enumerate() {
            let bits = match argument {
                Argument::Scalar { bits, .. } => *bits,
                Argument::Buffer { element, bytes } => {
                    layout.add_buffer(parameter, element, bytes)?
                }
            };
            layout.arguments.push(
                Term::word(bits).resize(function.signature.parameters[parameter].ty.bits(), false),
            );
        }
        Ok(layout)
    }

    fn add_buffer(
        &mut self,
        parameter: usize,
        element: &Type,
        bytes: &[u8],
    ) -> Result<u64, LaunchError> {
        let (address, size, limit) =
            (self.buffer_address(parameter), bytes.len() as u64, self.buffer_limit());
        if size > limit {
            return Err(LaunchError::BufferTooLarge { size, limit });
        }
        self.image.push(Segment::data(address, bytes.to_vec()));
        self.buffers.push(BufferPlace { parameter, element: element.clone(), address, size });
        Ok(address)
    }

    /// Where a parameter's own buffer goes. Unmapped memory lies on both sides of it.
    pub fn buffer_address(&self, parameter: usize) -> u64 {
        self.buffer_area.start + parameter as u64 * 2 * self.buffer_limit()
    }

    /// The greatest size of a buffer.
    pub fn buffer_limit(&self) -> u64 {
        let windows = self.signature.parameters.len().max(8).next_power_of_two() as u64;
        (self.buffer_area.end - self.buffer_area.start) / windows / 2
    }

    /// `arguments` has one term for each parameter, as wide as its type.
    pub fn entry_state(&self, arguments: &[Term]) -> EntryState {
        let fixed = [
            ("ra", self.return_address),
            ("sp", self.stack_pointer),
            ("gp", self.global_pointer),
            ("tp", self.thread_pointer),
        ];
        let mut state = EntryState {
            registers: fixed
                .map(|(name, value)| (name, Term::word(value).truncate(self.xlen)))
                .to_vec(),
            stack: Vec::new(),
        };
        for ((&value, parameter), homes) in
            arguments.iter().zip(&self.signature.parameters).zip(&self.parameter_homes)
        {
            for (index, &home) in (0..).zip(homes) {
                let contents = convention::contents(value, &parameter.ty, home, index, self.xlen);
                match home {
                    Home::Integer(name) | Home::Float(name) => {
                        state.registers.push((name, contents))
                    }
                    Home::Stack(offset) => {
                        state.stack.push((self.stack_pointer + offset, contents))
                    }
                }
            }
        }
        state
    }

    /// Each parameter's value, as wide as its type, from the state at the function's entry.
    pub fn arguments(
        &self,
        register: impl Fn(&str) -> Term,
        load: impl Fn(u64, u32) -> Option<Term>,
    ) -> Vec<Term> {
        let part = |home: &Home| match *home {
            Home::Integer(name) | Home::Float(name) => Some(register(name)),
            Home::Stack(offset) => load(self.stack_pointer + offset, self.xlen / 8),
        };
        let value = |(homes, parameter): (&Vec<Home>, &Parameter)| {
            let whole = homes.iter().filter_map(part).reduce(|low, high| high.concat(low))?;
            Some(whole.resize(parameter.ty.bits(), false))
        };
        self.parameter_homes.iter().zip(&self.signature.parameters).map_while(value).collect()
    }

    /// The result, as wide as its type, from the registers at the return. A `void` function has none.
    pub fn result(&self, mut register: impl FnMut(&str) -> Term) -> Option<Term> {
        let parts = self.result_homes.iter().filter_map(|home| match home {
            Home::Integer(name) => Some(register(name).resize(self.xlen, false)),
            Home::Float(name) => Some(register(name)),
            Home::Stack(_) => None,
        });
        Some(
            parts.reduce(|low, high| high.concat(low))?.resize(self.signature.result.bits(), false),
        )
    }

    /// The lines that tell what a call gave: its result, then each buffer.
    pub fn report(
        &self,
        mut register: impl FnMut(&str) -> u64,
        mut read: impl FnMut(u64, &mut [u8]) -> bool,
    ) -> Vec<String> {
        let bits =
            self.result(|name| Term::word(register(name))).and_then(Term::as_constant).unwrap_or(0);
        let result = if self.seems_to_return_float(bits as u64) {
            format_scalar(&Type::Float { bits: 64 }, register("fa0"))
        } else {
            format_result(&self.signature.result, bits)
        };
        let buffers = self.buffers.iter().map(|buffer| {
            let mut bytes = vec![0; buffer.size as usize];
            if read(buffer.address, &mut bytes) {
                format_buffer(&buffer.element, &bytes)
            } else {
                format!("{}[unavailable]", buffer.element)
            }
        });
        std::iter::once(result).chain(buffers).collect()
    }

    /// With no declaration, a function that was given a float and left `a0` alone is taken to return one.
    fn seems_to_return_float(&self, a0: u64) -> bool {
        let registers = self.entry_state(&self.arguments).registers;
        let at_entry = |wanted| {
            registers.iter().find(|(name, _)| *name == wanted).and_then(|(_, value)| value.as_u64())
        };
        !self.signature.declared && at_entry("fa0").is_some() && at_entry("a0").unwrap_or(0) == a0
    }

    /// Maps the files of the image by whole pages.
    pub fn map_files(&self, memory: &mut Memory) -> Result<(), LaunchError> {
        Ok(self.files.iter().try_for_each(|(name, segments)| {
            map_segments(memory, &self.image[segments.clone()], name)
        })?)
    }

    /// Maps the stack and the buffers, and passes the arguments. A buffer ends at its last byte, so
    /// that running over it faults as it does in a proof.
    pub(crate) fn enter(
        &self,
        model: &Model,
        hart: &mut Hart,
        memory: &mut Memory,
    ) -> Result<(), LaunchError> {
        memory.map(Region::ram(self.stack.start, STACK_BYTES, Permissions::RW, "[stack]"));
        map_segments(memory, self.process_stack.as_slice(), "[stack]")?;
        for buffer in self.image[self.image.len() - self.buffers.len()..]
            .iter()
            .filter(|buffer| buffer.size > 0)
        {
            memory.map(Region::ram(buffer.address, buffer.size, Permissions::RW, "[buffer]"));
            memory.poke(buffer.address, &buffer.data)?;
        }
        let state = self.entry_state(&self.arguments);
        let known = |value: Term| value.as_u64().unwrap_or_default();
        for (name, value) in state.registers {
            hart.set(
                model.slot(name).ok_or_else(|| LaunchError::MissingRegister(name.to_owned()))?,
                known(value),
            );
        }
        Ok(state.stack.into_iter().try_for_each(|(address, value)| {
            memory.poke_value(address, self.xlen / 8, known(value))
        })?)
    }
}

/// A function that declares nothing takes what it is given.
fn signature_for(call: &Call, xlen: u32) -> Result<Signature, LaunchError> {
    let (signature, given) = (&call.function.signature, call.arguments.len());
    if signature.declared && given != signature.parameters.len() {
        return Err(LaunchError::ArgumentCount {
            function: call.function.name.clone(),
            expected: signature.parameters.len(),
            given,
        });
    }
    let parameter = |(index, argument): (usize, &Argument)| {
        let ty = match argument {
            Argument::Scalar { ty, .. } => ty.clone(),
            Argument::Buffer { element, .. } => Type::pointer(element.clone(), xlen),
        };
        Parameter { name: format!("a{index}"), ty }
    };
    Ok(if signature.declared {
        signature.clone()
    } else {
        Signature {
            parameters: call.arguments.iter().enumerate().map(parameter).collect(),
            ..signature.clone()
        }
    })
}

fn format_result(ty: &Type, bits: u128) -> String {
    match ty {
        Type::Int { bits: 128, .. } => (bits as i128).to_string(),
        Type::Record(record) => {
            let member = |member: &strata_program::Member| {
                let is_shown =
                    member.ty.is_scalar() && member.bit_field.is_none() && member.offset < 16;
                let value = if is_shown {
                    format_result(&member.ty, bits >> (8 * member.offset))
                } else {
                    "...".to_owned()
                };
                format!("{} = {value}", member.name.as_deref().unwrap_or("_"))
            };
            format!("{{{}}}", record.members().iter().map(member).collect::<Vec<_>>().join(", "))
        }
        Type::Float { bits: 16 | 128 } => format!("{bits:#x}"),
        _ => format_scalar(ty, bits as u64),
    }
}
