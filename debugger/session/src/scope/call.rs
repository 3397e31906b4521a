//! Calling one of the program's functions from an expression, by the psABI.

use super::{FrameScope, Passing};
use strata_history::CallPlan;
use strata_isa::{Hart, Slot};
use strata_machine::Breakpoint;
use strata_platform::{Convention, Home, contents};
use strata_program::{Signature, Type};
use strata_property::{Place, Problem, Scope, Value};
use strata_subject::{RETURN_ADDRESS, STACK_POINTER};
use strata_term::Term;

/// The largest value that is copied to the stack.
const LARGEST_COPY: u64 = 1 << 16;
/// Room at the bottom of the frame for the arguments that registers cannot hold.
const ARGUMENT_ROOM: u64 = 16;
const ARGUMENT_REGISTERS: usize = 8;

/// The stack below the program's own, as a call is laid out on it.
struct Frame {
    bottom: u64,
    memory: Vec<(u64, Vec<u8>)>,
}

impl Frame {
    fn push(&mut self, bytes: Vec<u8>) -> u64 {
        self.bottom = self.bottom.wrapping_sub(bytes.len() as u64) & !15;
        self.memory.push((self.bottom, bytes));
        self.bottom
    }
}

fn known(bits: Term) -> Result<u64, Problem> {
    bits.as_u64().ok_or_else(|| "a call needs known values, and one is symbolic".into())
}

impl FrameScope<'_> {
    pub(super) fn run_function(
        &mut self,
        function: &Value,
        arguments: &[Value],
    ) -> Result<Value, Problem> {
        let entry = known(match (&function.ty, function.address()) {
            (Type::Function, Some(address)) => address,
            (Type::Pointer { .. }, _) => function.bits(self)?,
            (other, _) => return Err(format!("a value of type {other} cannot be called").into()),
        })?;
        let signature = self.code.image_at(entry).and_then(|image| image.prototype(entry));
        let wanted = signature.as_ref().map_or(0, |it| it.parameters.len());
        if arguments.len() < wanted {
            return Err(format!(
                "the function takes {wanted} arguments, and is given {}",
                arguments.len()
            )
            .into());
        }
        let (plan, buffer) = self.plan(entry, signature.as_ref(), arguments)?;
        let before = self.execution.hart().clone();
        let after = self.execution.call(&plan).map_err(|error| error.to_string())?;
        match (signature, buffer) {
            (Some(it), Some(address)) => {
                Ok(Value::in_memory(it.result, address, self.xlen()).kept(self))
            }
            (Some(it), None) => self.returned(it.result, &after),
            // With no debug information, only an integer is safe to assume.
            (None, _) if self.slot("fa0").is_ok_and(|it| after.get(it) != before.get(it)) => {
                Err("the function has no debug information, and may have returned a float".into())
            }
            (None, _) => self.returned(Type::signed(self.xlen()), &after),
        }
    }

    fn slot(&self, name: &str) -> Result<Slot, Problem> {
        self.code.model.slot(name).ok_or_else(|| format!("the model has no register {name}").into())
    }

    fn passing(&self, ty: &Type) -> Passing {
        Passing::of(ty, self.code.program())
    }

    /// Also gives the address at which the function leaves a large result.
    fn plan(
        &mut self,
        entry: u64,
        signature: Option<&Signature>,
        arguments: &[Value],
    ) -> Result<(CallPlan, Option<u64>), Problem> {
        let (code, xlen) = (self.code, self.xlen());
        let [link, stack] =
            [RETURN_ADDRESS, STACK_POINTER].map(|it| code.registers.by_dwarf_number(it));
        let (link, stack) = link.zip(stack).ok_or("only RISC-V's functions can be called")?;
        let top = known(self.execution.hart().term(stack))?;
        let mut frame = Frame { bottom: top, memory: Vec::new() };
        let result = signature.map(|it| &it.result);
        if let Some(ty) = result.filter(|ty| self.passing(ty) == Passing::Unknown) {
            return Err(format!("a result of type {ty} cannot be read").into());
        }
        let result = result.filter(|ty| self.passing(ty) == Passing::ByAddress);
        let buffer = result.map(|ty| frame.push(vec![0; ty.size().min(LARGEST_COPY) as usize]));
        let mut passed = Vec::from_iter(buffer.map(|it| (Type::unsigned(xlen), Term::word(it))));
        for (index, argument) in arguments.iter().enumerate() {
            let declared = signature.and_then(|it| it.parameters.get(index)).map(|it| &it.ty);
            passed.extend(self.passed(argument, declared, &mut frame)?);
        }
        // A struct that no longer fits the registers goes by other rules.
        if passed.len() > arguments.len() + buffer.iter().len() && passed.len() > ARGUMENT_REGISTERS
        {
            return Err("the call has too many arguments beside a struct of floats".into());
        }
        let bottom =
            frame.bottom.wrapping_sub(ARGUMENT_ROOM * passed.len() as u64 + ARGUMENT_ROOM) & !15;
        // Nothing else comes to the program's entry point with this stack pointer.
        let (site, pointer) = (code.program().entry, code.model.slot_info(stack).leaf);
        let mut registers = vec![(code.model.pc(), entry), (link, site), (stack, bottom)];
        let mut convention = Convention::new(code.program());
        for (ty, bits) in passed {
            let homes = convention
                .place(&ty)
                .ok_or_else(|| format!("a value of type {ty} cannot be passed"))?;
            for (index, home) in (0..).zip(homes) {
                let word = known(contents(bits, &ty, home, index, xlen))?;
                match home {
                    Home::Integer(name) | Home::Float(name) => {
                        registers.push((self.slot(name)?, word))
                    }
                    Home::Stack(offset) => frame
                        .memory
                        .push((bottom + offset, word.to_le_bytes()[..xlen as usize / 8].into())),
                }
            }
        }
        let returned = Breakpoint {
            address: site,
            condition: Some(pointer.equal(pointer.like(bottom.into()))),
        };
        Ok((CallPlan { registers, memory: frame.memory, returned }, buffer))
    }

    /// The words and floats that an argument becomes. One with no parameter is promoted, as for `...` in C.
    fn passed(
        &mut self,
        argument: &Value,
        declared: Option<&Type>,
        frame: &mut Frame,
    ) -> Result<Vec<(Type, Term)>, Problem> {
        let word = Type::unsigned(self.xlen());
        let is_float = matches!(argument.ty, Type::Float { .. });
        let decays = matches!(argument.ty, Type::Array { .. } | Type::Function);
        let bits = match declared {
            Some(Type::Reference { to, .. }) if to.is_scalar() && **to != argument.ty => {
                let copy = Value::new(Type::clone(to), argument.converted(to, self)?);
                self.address_for(&copy, frame)?
            }
            Some(Type::Reference { to, .. }) => self.address_as(argument, to, frame)?,
            Some(Type::Pointer { to, .. }) if argument.ty.record().is_some() => {
                self.address_as(argument, to, frame)?
            }
            Some(Type::Pointer { to, .. })
                if to.record().is_some()
                    && argument.ty.pointee().is_some_and(|own| own.record().is_some())
                    && argument.bits(self)?.as_u64() != Some(0) =>
            {
                let object = argument.target(self);
                self.address_as(&object, to, frame)?
            }
            _ if decays && declared.is_none_or(Type::is_scalar) => {
                self.address_for(argument, frame)?
            }
            Some(ty) if ty.is_scalar() => {
                return Ok(vec![(ty.clone(), argument.converted(ty, self)?)]);
            }
            Some(ty) if *ty != argument.ty => {
                return Err(format!("a value of type {} is no {ty}", argument.ty).into());
            }
            _ if !argument.ty.is_scalar() => return self.passed_object(argument, frame),
            _ if is_float => {
                let double = argument.converted(&Type::Float { bits: 64 }, self)?;
                return Ok(vec![(Type::unsigned(64), double)]);
            }
            _ => argument.converted(&word, self)?,
        };
        Ok(vec![(word, bits)])
    }

    fn passed_object(
        &mut self,
        object: &Value,
        frame: &mut Frame,
    ) -> Result<Vec<(Type, Term)>, Problem> {
        match self.passing(&object.ty) {
            Passing::Parts(parts) => {
                let part = |(offset, ty): (u64, Type)| {
                    Ok((ty.clone(), object.part(offset, ty).bits(self)?))
                };
                parts.into_iter().map(part).collect()
            }
            Passing::ByAddress => {
                let copy = frame.push(self.bytes_of(object)?);
                Ok(vec![(Type::unsigned(self.xlen()), Term::word(copy))])
            }
            Passing::Unknown => {
                Err(format!("a value of type {} cannot be passed", object.ty).into())
            }
        }
    }

    /// The address of an object, or of its part that is the base class `class`.
    fn address_as(
        &mut self,
        object: &Value,
        class: &Type,
        frame: &mut Frame,
    ) -> Result<Term, Problem> {
        let base = object.base(&|own| class.record().is_some_and(|class| own == &**class), self);
        self.address_for(base.as_ref().unwrap_or(object), frame)
    }

    /// A value that is not in memory is put on the stack.
    fn address_for(&mut self, value: &Value, frame: &mut Frame) -> Result<Term, Problem> {
        match value.place {
            Place::Memory { address, .. } => Ok(address),
            _ => Ok(Term::word(frame.push(self.bytes_of(value)?))),
        }
    }

    fn bytes_of(&mut self, value: &Value) -> Result<Vec<u8>, Problem> {
        if value.ty.size() > LARGEST_COPY {
            return Err(
                format!("an argument is larger than the limit of {LARGEST_COPY} bytes").into()
            );
        }
        let byte = |offset| Ok(known(value.part(offset, Type::unsigned(8)).bits(self)?)? as u8);
        (0..value.ty.size()).map(byte).collect()
    }

    /// The result of the function that has just returned. `buffer` is what it was given in `a0`, if that is known.
    pub fn result(&mut self, ty: &Type, buffer: Option<u64>) -> Option<Value> {
        if self.passing(ty) == Passing::ByAddress {
            return Some(Value::in_memory(ty.clone(), buffer?, self.xlen()));
        }
        let hart = self.execution.hart().clone();
        self.returned(ty.clone(), &hart).ok()
    }

    fn returned(&mut self, ty: Type, hart: &Hart) -> Result<Value, Problem> {
        let unknown = || format!("a result of type {ty} cannot be read");
        let Passing::Parts(parts) = self.passing(&ty) else { return Err(unknown().into()) };
        let (mut convention, word) =
            (Convention::new(self.code.program()), self.xlen() as usize / 8);
        let mut bytes = vec![None; ty.size() as usize];
        for (offset, part) in parts {
            let mut own = Vec::new();
            for home in convention.place(&part).ok_or_else(unknown)? {
                let (Home::Integer(name) | Home::Float(name)) = home else { continue };
                let size = if matches!(home, Home::Float(_)) { 8 } else { word };
                own.extend(&known(hart.term(self.slot(name)?))?.to_le_bytes()[..size]);
            }
            let room = bytes.iter_mut().skip(offset as usize).take(part.size() as usize);
            room.zip(own).for_each(|(byte, own)| *byte = Some(own));
        }
        Ok(Value::at(if ty.size() == 0 { Type::Void } else { ty }, Place::Bytes(bytes)))
    }
}
