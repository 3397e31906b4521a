//! What names mean in `print`, `watch` and conditions: the present values in one frame.

mod overlay;
mod unwound;

pub(crate) use overlay::Overlay;
pub(crate) use unwound::Unwound;

use std::sync::Arc;
use strata_history::Execution;
use strata_isa::{Hart, Slot};
use strata_machine::{Watch, WatchKind};
use strata_program::{Frame, Program, Variable};
use strata_property::{Expression, Moment, Place, Scope, Value};
use strata_subject::{CodeMap, Register};
use strata_term::Term;

/// The most frames that `backtrace` shows unless it is given a number.
pub(crate) const MOST_FRAMES: usize = 1000;

pub(crate) struct FrameScope<'a> {
    code: &'a CodeMap,
    execution: &'a mut dyn Execution,
    /// The selected frame's number.
    level: usize,
    /// That frame, once something has needed it.
    frame: Option<Option<Frame>>,
    /// FrameScope inside an instruction, which may be half done.
    overlays: &'a [Arc<dyn Overlay>],
    /// Names whose places were settled earlier.
    bound: &'a [(String, Value)],
    /// What has been read, so that an expression can be watched.
    pub registers_read: Vec<Slot>,
    pub csrs_read: Vec<u16>,
    pub memory_read: Vec<Watch>,
}

impl<'a> FrameScope<'a> {
    pub fn new(code: &'a CodeMap, execution: &'a mut dyn Execution) -> Self {
        Self {
            code,
            execution,
            level: 0,
            frame: None,
            overlays: &[],
            bound: &[],
            registers_read: Vec::new(),
            csrs_read: Vec::new(),
            memory_read: Vec::new(),
        }
    }

    pub fn in_frame(self, level: usize) -> Self {
        Self { level, ..self }
    }

    pub fn with_overlays(self, overlays: &'a [Arc<dyn Overlay>]) -> Self {
        Self { overlays, ..self }
    }

    fn inner_hart(&self) -> Option<&'a Hart> {
        self.overlays.iter().find_map(|overlay| overlay.hart())
    }

    /// For a frame that is already unwound.
    pub fn with_frame(self, level: usize, frame: &Frame) -> Self {
        Self { level, frame: Some(Some(frame.clone())), ..self }
    }

    pub fn with_names(self, bound: &'a [(String, Value)]) -> Self {
        Self { bound, ..self }
    }

    fn frame(&mut self) -> Option<Frame> {
        let unwind = || {
            Unwound::new(self.code, self.execution)
                .frames(self.level + 1)
                .into_iter()
                .nth(self.level)
        };
        self.frame.get_or_insert_with(unwind).clone()
    }

    /// The frame's parameters and locals.
    pub fn variables(&mut self) -> Vec<Variable> {
        self.frame().map_or_else(Vec::new, |frame| {
            self.code.source_map().variables(&frame, &mut Unwound::new(self.code, self.execution))
        })
    }

    /// A variable of the selected frame or, as `FUNCTION::NAME`, of the innermost call of a function.
    fn local(&mut self, name: &str) -> Option<Variable> {
        let (frame, name) = match name.rsplit_once("::") {
            Some((function, name)) => {
                let frames = Unwound::new(self.code, self.execution).frames(MOST_FRAMES);
                (frames.into_iter().find(|it| it.function.as_deref() == Some(function))?, name)
            }
            None => (self.frame()?, name),
        };
        self.code.variable(&frame, name, &mut Unwound::new(self.code, self.execution))
    }

    /// A member of the object that a C++ method was called on.
    fn member_of_this(&mut self, name: &str) -> Option<Value> {
        self.local("this")?;
        Expression::parse("expression", &format!("this->{name}")).ok()?.evaluate(self).ok()
    }

    fn slot_value(&mut self, slot: Slot) -> Result<Term, String> {
        self.registers_read.push(slot);
        match self.inner_hart() {
            Some(hart) => Ok(hart.term(slot)),
            None => self
                .execution
                .machine()
                .register(slot)
                .map(|value| value.term())
                .map_err(|error| error.to_string()),
        }
    }

    /// A caller sees the registers that it will have again, where they can be recovered.
    fn in_caller(&mut self, slot: Slot) -> Option<u64> {
        let frame = (self.level > 0).then(|| self.frame())??;
        if slot == self.code.model.pc() {
            Some(frame.pc)
        } else {
            frame.register(self.code.registers.dwarf_number(slot)?)
        }
    }
}

fn only_now(at: Moment) -> Result<(), String> {
    match at {
        Moment::Now => Ok(()),
        Moment::Entry => Err("`old` has a meaning only in a proof".to_owned()),
    }
}

impl Scope for FrameScope<'_> {
    fn xlen(&self) -> u32 {
        self.code.program().xlen
    }

    fn program(&self) -> Option<&Program> {
        Some(self.code.program())
    }

    fn variable(&mut self, name: &str, at: Moment) -> Result<Option<Value>, String> {
        only_now(at)?;
        if let Some((_, value)) = self.bound.iter().find(|(own, _)| own == name) {
            let Place::Register { name, .. } = &value.place else { return Ok(Some(value.clone())) };
            return Ok(self.register(name, at)?.map(|now| Value { ty: value.ty.clone(), ..now }));
        }
        if let Some(value) = self.overlays.iter().find_map(|overlay| overlay.variable(name)) {
            return Ok(Some(value));
        }
        if let Some(variable) = self.local(name) {
            return Value::of_variable(&variable, self).map(Some);
        }
        if let Some(member) = self.member_of_this(name) {
            return Ok(Some(member));
        }
        if let Some(symbol) = self.execution.symbol(name) {
            return Ok(Some(symbol));
        }
        if self.code.program().symbols.named(name).is_some() {
            return Ok(None);
        }
        match self.code.images()[1..].iter().find_map(|image| image.global(name)) {
            Some(global) => Ok(Some(Value::in_memory(global.ty, global.address, self.xlen()))),
            // As in a property, where parameters without debug information are `a0` and so on.
            None => self.register(name, at),
        }
    }

    fn register(&mut self, name: &str, at: Moment) -> Result<Option<Value>, String> {
        only_now(at)?;
        let Some(register) = self.code.registers.named(name) else {
            return Ok(self.overlays.iter().find_map(|overlay| overlay.register(name)));
        };
        let bits = match register {
            Register::Slot(info) => match self.in_caller(info.slot) {
                Some(saved) => Term::constant(info.width, saved.into()),
                None => self.slot_value(info.slot)?,
            },
            Register::Csr(csr)
                if self.inner_hart().is_none()
                    && let Some(bits) = self.execution.observed_csr(csr.number) =>
            {
                Term::constant(self.xlen(), bits.into())
            }
            Register::Csr(csr) => {
                self.csrs_read.push(csr.number);
                let hart = self.inner_hart().unwrap_or_else(|| self.execution.hart());
                self.code.registers.read(register, hart).map_err(|error| error.to_string())?
            }
        };
        Ok(Some(self.code.registers.value(register, bits)))
    }

    fn load(&mut self, address: Term, bytes: u32, at: Moment) -> Result<Term, String> {
        only_now(at)?;
        let Some(address) = address.as_u64() else {
            return self.execution.load_anywhere(address, bytes);
        };
        self.memory_read.push(Watch { address, length: bytes.into(), kind: WatchKind::Change });
        let value = self
            .execution
            .machine()
            .load(address, bytes)
            .map_err(|error| error.to_string())?
            .term();
        Ok(self.overlays.iter().fold(value, |value, overlay| overlay.memory(address, value)))
    }

    fn known_names(&self) -> Vec<String> {
        let inner = self.overlays.iter().flat_map(|overlay| overlay.locals());
        let of_frame = self.frame.iter().flatten().flat_map(Frame::variable_names);
        inner.map(|local| local.name.clone()).chain(of_frame).collect()
    }
}
