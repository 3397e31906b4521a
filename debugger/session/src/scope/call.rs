//! Calling one of the program's functions from an expression, by the psABI.

use super::FrameScope;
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
        let described = self.code.image_at(entry).and_then(|image| image.function_at(entry));
        let signature = described
            .filter(|it| it.address == entry)
            .map(|it| it.signature)
            .filter(|it| it.declared);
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

    fn goes_by_reference(&self, ty: &Type) -> bool {
        ty.size() > u64::from(self.xlen() / 4)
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
        let result = signature.map(|it| &it.result).filter(|ty| self.goes_by_reference(ty));
        let buffer = result.map(|ty| frame.push(vec![0; ty.size().min(LARGEST_COPY) as usize]));
        let mut passed = Vec::from_iter(buffer.map(|it| (Type::unsigned(xlen), Term::word(it))));
        for (index, argument) in arguments.iter().enumerate() {
            let declared = signature.and_then(|it| it.parameters.get(index)).map(|it| &it.ty);
            passed.push(self.passed(argument, declared, &mut frame)?);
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

    /// An argument as the function gets it. One with no parameter is promoted, as for `...` in C.
    fn passed(
        &mut self,
        argument: &Value,
        declared: Option<&Type>,
        frame: &mut Frame,
    ) -> Result<(Type, Term), Problem> {
        let word = Type::unsigned(self.xlen());
        let is_object = !argument.ty.is_scalar();
        let decays = matches!(argument.ty, Type::Array { .. } | Type::Function)
            || (is_object && declared.is_some_and(|ty| ty.pointee().is_some()));
        match (argument.address(), declared) {
            (Some(address), _) if decays && matches!(argument.place, Place::Memory { .. }) => {
                Ok((word, address))
            }
            _ if decays || self.goes_by_reference(&argument.ty) => {
                Ok((word, Term::word(frame.push(self.bytes_of(argument)?))))
            }
            _ if is_object => Ok((argument.ty.clone(), argument.bits(self)?)),
            (_, Some(ty)) => Ok((ty.clone(), argument.converted(ty, self)?)),
            (_, None) if matches!(argument.ty, Type::Float { .. }) => {
                Ok((Type::unsigned(64), argument.converted(&Type::Float { bits: 64 }, self)?))
            }
            (_, None) => Ok((word.clone(), argument.converted(&word, self)?)),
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

    fn returned(&mut self, ty: Type, hart: &Hart) -> Result<Value, Problem> {
        if ty.size() == 0 {
            return Ok(Value::at(Type::Void, Place::Bytes(Vec::new())));
        }
        let homes = Convention::new(self.code.program()).place(&ty);
        let mut bytes = Vec::new();
        for home in homes.ok_or_else(|| format!("a result of type {ty} cannot be read"))? {
            let (Home::Integer(name) | Home::Float(name)) = home else { continue };
            let size = if matches!(home, Home::Float(_)) { 8 } else { self.xlen() as usize / 8 };
            bytes.extend(hart.get(self.slot(name)?).to_le_bytes().into_iter().take(size).map(Some));
        }
        bytes.truncate(ty.size() as usize);
        Ok(Value::at(ty, Place::Bytes(bytes)))
    }
}
