//! The RV64 back end.
//!
//! `homes` places the symbols. `select` then walks the nodes once, with the rules of `integer`,
//! `float` and `calls`, and `allocate` finds their registers on the way. `link` settles addresses and
//! has the Sail model's assembler encode each instruction. Every step leaves its reasons in `map`.

mod abi;
mod allocate;
mod calls;
mod emit;
mod explain;
mod float;
mod homes;
mod integer;
mod link;
mod map;
mod object;
mod select;
mod uses;

pub use abi::Register;
pub(crate) use abi::{Passed, SLOT_BYTES, STACK_ALIGNMENT, passing};
pub use map::{Frame, Home, Instruction, NodeCode, Origin, Phase, Place, Routine};

use crate::addresses::VisibleFrame;
use crate::ir::{Function, FunctionId};
use crate::types::Type;
use crate::{Addresses, Unit};
use strata_base::Diagnostic;
use strata_isa::Model;
use strata_program::{self as program, Parameter, Program, Segment, Signature};

pub const INSTRUCTION_BYTES: u64 = 4;
const CODE_START: u64 = 0x1_0000;
const PAGE_BYTES: u64 = 0x1000;

/// A pair of instructions that names a function.
#[derive(Clone, Debug)]
struct Reference {
    address: u64,
    name: String,
    is_call: bool,
}

/// A unit with its machine code and the map between them.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub unit: Unit,
    pub addresses: Addresses,
    /// By [`FunctionId`].
    pub routines: Vec<Routine>,
    instructions: Vec<Instruction>,
    references: Vec<Reference>,
    /// Those that have been applied.
    pub patches: Vec<String>,
}

/// `assembler` is a model that reads the built-in model's assembly.
pub fn compile(unit: Unit, assembler: &Model) -> Result<Compiled, Diagnostic> {
    unit.require_no_holes()?;
    if assembler.xlen() != 64 {
        let message = format!(
            "TRIL compiles to RV64, but the model is configured for {} bits",
            assembler.xlen()
        );
        return Err(Diagnostic::unplaced(message));
    }
    let (mut addresses, mut routines, mut bodies) = (Addresses::default(), Vec::new(), Vec::new());
    let mut next = CODE_START;
    for function in unit.functions() {
        let (code, mut routine) = select::select(function);
        let places = link::lay_out(&code.items, &routine.blocks, next);
        routine.relocate(|position| places[position as usize]);
        addresses.functions.insert(function.name.clone(), next);
        addresses.frames.push(visible_frame(function, &routine));
        next = routine.code.end;
        routines.push(routine);
        bodies.push((code.items, places));
    }
    if !unit.statics().is_empty() {
        next = next.next_multiple_of(PAGE_BYTES);
    }
    for name in unit.statics().keys() {
        addresses.functions.insert(name.clone(), next);
        next += SLOT_BYTES;
    }
    for (name, index) in unit.outside_callees().into_iter().zip(0..) {
        let unmapped = next.next_multiple_of(PAGE_BYTES) + PAGE_BYTES + index * INSTRUCTION_BYTES;
        addresses.functions.insert(name.to_owned(), unmapped);
    }
    let mut encoder = link::Encoder::new(assembler, &addresses);
    for ((function, routine), (items, places)) in unit.functions().iter().zip(&routines).zip(bodies)
    {
        for ((form, origin), span) in items.into_iter().zip(places.windows(2)) {
            let node = origin.node;
            encoder.encode(form, origin, span[0], span[1], &routine.blocks).map_err(
                |link::UnknownInstruction(text)| {
                    let message = format!(
                        "`{}` needs `{text}`, which the model as configured does not have",
                        function.name
                    );
                    node.map_or_else(
                        || Diagnostic::unplaced(&message),
                        |node| function.error(node, &message),
                    )
                },
            )?;
        }
    }
    let link::Encoder { instructions, references, .. } = encoder;
    Ok(Compiled { unit, addresses, routines, instructions, references, patches: Vec::new() })
}

fn visible_frame(function: &Function, routine: &Routine) -> VisibleFrame {
    let exposed = function.symbol_ids().filter(|&symbol| function[symbol].address_taken);
    let offsets =
        exposed.map(|symbol| (symbol, select::frame_offset(routine.homes[symbol.index()].place)));
    VisibleFrame { size: routine.frame.size, exposed: offsets.collect() }
}

impl Type {
    /// The C type that it is passed and printed as.
    pub fn as_c(self) -> program::Type {
        match self {
            Type::Address => program::Type::pointer(program::Type::Void, 64),
            _ if self.is_float() => program::Type::Float { bits: self.bits() },
            _ => program::Type::signed(self.bits()),
        }
    }
}

impl Function {
    /// Where each parameter is when the function is entered.
    pub fn arrivals(&self) -> Vec<Place> {
        let place = |passed| match passed {
            abi::Passed::In(register) => Place::Register(register),
            abi::Passed::OnStack(offset) => Place::Frame(offset),
        };
        abi::passing(self.parameter_types()).into_iter().map(place).collect()
    }
}

impl Compiled {
    fn start(&self) -> u64 {
        self.routines[0].code.start
    }

    /// The same code at another address, which changes no instruction.
    pub fn moved_to(&self, start: u64) -> Self {
        let (mut moved, by) = (self.clone(), start.wrapping_sub(self.start()));
        moved
            .routines
            .iter_mut()
            .for_each(|routine| routine.relocate(|address| address.wrapping_add(by)));
        let references = moved.references.iter_mut().map(|reference| &mut reference.address);
        references
            .chain(moved.addresses.functions.values_mut())
            .for_each(|address| *address = address.wrapping_add(by));
        moved
    }

    pub fn function_at(&self, pc: u64) -> Option<FunctionId> {
        let index = self.routines.partition_point(|routine| routine.code.end <= pc);
        self.routines
            .get(index)
            .filter(|routine| routine.code.contains(&pc))
            .map(|_| FunctionId(index as u32))
    }

    pub fn routine(&self, function: FunctionId) -> &Routine {
        &self.routines[function.index()]
    }

    /// The instruction that has a byte at this address.
    pub fn instruction(&self, address: u64) -> Option<&Instruction> {
        self.instructions.get((address.checked_sub(self.start())? / INSTRUCTION_BYTES) as usize)
    }

    /// A function's instructions, with their addresses.
    pub fn instructions_of(
        &self,
        function: FunctionId,
    ) -> impl Iterator<Item = (u64, &Instruction)> {
        let addresses = self.routine(function).code.clone().step_by(INSTRUCTION_BYTES as usize);
        addresses.filter_map(|address| Some((address, self.instruction(address)?)))
    }

    fn bytes(&self) -> Vec<u8> {
        self.instructions.iter().flat_map(|instruction| instruction.word.to_le_bytes()).collect()
    }

    /// A function as the rest of strata knows one.
    pub fn declaration(&self, id: FunctionId) -> program::Function {
        let (function, code) = (&self.unit[id], &self.routine(id).code);
        let parameter = |&symbol| {
            let symbol: &crate::Symbol = &function[symbol];
            Parameter { name: symbol.name.clone(), ty: symbol.ty.as_c() }
        };
        let signature = Signature {
            parameters: function.parameters.iter().map(parameter).collect(),
            result: function.result.map_or(program::Type::Void, Type::as_c),
            declared: true,
        };
        program::Function {
            name: function.name.clone(),
            address: code.start,
            size: code.end - code.start,
            signature,
        }
    }

    /// The code as a program that can be run and proved.
    pub fn program(&self) -> Program {
        let functions = self.unit.function_ids().map(|id| self.declaration(id)).collect();
        let global = |(name, ty): (&String, &Type)| program::Global {
            name: name.clone(),
            address: self.addresses.functions[name],
            ty: ty.as_c(),
        };
        let statics: Vec<_> = self.unit.statics().iter().map(global).collect();
        let zeros = statics.first().map(|first| {
            Segment::data(first.address, vec![0; statics.len() * SLOT_BYTES as usize])
        });
        let segments =
            [Segment::code(self.start(), self.bytes())].into_iter().chain(zeros).collect();
        Program::from_parts(self.unit.name(), 64, segments, functions).with_globals(statics)
    }

    /// Replaces one instruction, as `[FUNCTION]+OFFSET=INSTRUCTION` says, and leaves the map as it is.
    pub fn patch(&mut self, patch: &str, assembler: &Model) -> Result<(), Diagnostic> {
        let refuse = |why: String| {
            Diagnostic::unplaced(format!("cannot apply the patch `{patch}`: {why}"))
                .with_help("a patch looks like `+08=add a0,zero,a0` or `f+1c=nop`, with an offset from `strata compile`")
        };
        let (place, text) =
            patch.split_once('=').ok_or_else(|| refuse("it has no `=`".to_owned()))?;
        let (name, offset) = place.trim().rsplit_once('+').unwrap_or(("", place.trim()));
        let function =
            if name.is_empty() { Some(self.unit.entry()) } else { self.unit.named(name) };
        let code = &self
            .routine(function.ok_or_else(|| refuse(format!("there is no function `{name}`")))?)
            .code;
        let offset = u64::from_str_radix(offset.trim_start_matches("0x"), 16).ok();
        let offset = offset.filter(|offset| {
            offset.is_multiple_of(INSTRUCTION_BYTES) && *offset < code.end - code.start
        });
        let address = code.start
            + offset.ok_or_else(|| refuse("no instruction has that offset".to_owned()))?;
        let word = assembler
            .read_instruction(&text.replace('+', ""))
            .map_err(|error| Diagnostic::unplaced(error.to_string()))?;
        if assembler.instruction_length(word as u16).ok().map(u64::from) != Some(INSTRUCTION_BYTES)
        {
            return Err(refuse(
                "the new instruction must have four bytes, like the old one".to_owned(),
            ));
        }
        self.patches.push(patch.to_owned());
        let index = (address - self.start()) / INSTRUCTION_BYTES;
        let old = &mut self.instructions[index as usize];
        let reason = Some(format!("the compiler had emitted `{}` ({})", old.text, old.origin.rule));
        let origin = Origin { phase: Phase::Patch, rule: "--patch", reason, ..old.origin };
        *old = Instruction { word, text: text.trim().to_owned(), origin };
        Ok(())
    }
}
