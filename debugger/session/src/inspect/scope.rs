//! What names mean in `print`, `watch` and conditions: the present values in one frame.

use crate::atlas::Atlas;
use crate::inspect::frames::{MOST_FRAMES, Stopped};
use crate::inspect::registers::Register;
use crate::modes::Execution;
use crate::sail::Inside;
use strata_isa::Slot;
use strata_machine::{Watch, WatchKind};
use strata_program::{Frame, Program, Type, Variable};
use strata_property::{Expression, Moment, Place, Scope, Value};
use strata_term::Term;

pub(crate) struct Present<'a> {
    atlas: &'a Atlas,
    execution: &'a mut dyn Execution,
    /// The selected frame's number.
    level: usize,
    /// That frame, once something has needed it.
    frame: Option<Option<Frame>>,
    /// Set in the Sail stratum, where the instruction may be half done.
    inside: Option<&'a Inside>,
    /// Names whose places were settled earlier.
    bound: &'a [(String, Value)],
    /// What has been read, so that an expression can be watched.
    pub registers_read: Vec<Slot>,
    pub csrs_read: Vec<u16>,
    pub memory_read: Vec<Watch>,
}

impl<'a> Present<'a> {
    pub fn new(atlas: &'a Atlas, execution: &'a mut dyn Execution) -> Self {
        Self {
            atlas,
            execution,
            level: 0,
            frame: None,
            inside: None,
            bound: &[],
            registers_read: Vec::new(),
            csrs_read: Vec::new(),
            memory_read: Vec::new(),
        }
    }

    pub fn in_frame(self, level: usize, inside: Option<&'a Inside>) -> Self {
        Self { level, inside, ..self }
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
            Stopped::new(self.atlas, self.execution)
                .frames(self.level + 1)
                .into_iter()
                .nth(self.level)
        };
        self.frame.get_or_insert_with(unwind).clone()
    }

    /// The frame's parameters and locals.
    pub fn variables(&mut self) -> Vec<Variable> {
        self.frame().map_or_else(Vec::new, |frame| {
            self.atlas.variables(&frame, &mut Stopped::new(self.atlas, self.execution))
        })
    }

    /// A variable of the selected frame or, as `FUNCTION::NAME`, of the innermost call of a function.
    fn local(&mut self, name: &str) -> Option<Variable> {
        let (frame, name) = match name.rsplit_once("::") {
            Some((function, name)) => {
                let frames = Stopped::new(self.atlas, self.execution).frames(MOST_FRAMES);
                (frames.into_iter().find(|it| it.function.as_deref() == Some(function))?, name)
            }
            None => (self.frame()?, name),
        };
        self.atlas.variable(&frame, name, &mut Stopped::new(self.atlas, self.execution))
    }

    /// A member of the object that a C++ method was called on.
    fn member_of_this(&mut self, name: &str) -> Option<Value> {
        self.local("this")?;
        Expression::parse("expression", &format!("this->{name}")).ok()?.evaluate(self).ok()
    }

    fn slot_value(&mut self, slot: Slot) -> Result<Term, String> {
        self.registers_read.push(slot);
        match self.inside {
            Some(inside) => Ok(inside.hart.term(slot)),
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
        if slot == self.atlas.model.pc() {
            Some(frame.pc)
        } else {
            frame.register(self.atlas.registers.dwarf_number(slot)?)
        }
    }
}

fn only_now(at: Moment) -> Result<(), String> {
    match at {
        Moment::Now => Ok(()),
        Moment::Entry => Err("`old` has a meaning only in a proof".to_owned()),
    }
}

impl Scope for Present<'_> {
    fn xlen(&self) -> u32 {
        self.atlas.program().xlen
    }

    fn program(&self) -> Option<&Program> {
        Some(self.atlas.program())
    }

    fn variable(&mut self, name: &str, at: Moment) -> Result<Option<Value>, String> {
        only_now(at)?;
        if let Some((_, value)) = self.bound.iter().find(|(own, _)| own == name) {
            let Place::Register { name, .. } = &value.place else { return Ok(Some(value.clone())) };
            return Ok(self.register(name, at)?.map(|now| Value { ty: value.ty.clone(), ..now }));
        }
        if let Some(term) = self.inside.and_then(|inside| inside.term(name)) {
            return Ok(Some(Value::new(Type::unsigned(64), term.resize(64, false))));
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
        if self.atlas.program().symbols.named(name).is_some() {
            return Ok(None);
        }
        match self.atlas.images[1..].iter().find_map(|image| image.global(name)) {
            Some(global) => Ok(Some(Value::in_memory(global.ty, global.address, self.xlen()))),
            // As in a property, where parameters without debug information are `a0` and so on.
            None => self.register(name, at),
        }
    }

    fn register(&mut self, name: &str, at: Moment) -> Result<Option<Value>, String> {
        only_now(at)?;
        let Some(register) = self.atlas.registers.named(name) else { return Ok(None) };
        let bits = match register {
            Register::Slot(info) => match self.in_caller(info.slot) {
                Some(saved) => Term::constant(info.width, saved.into()),
                None => self.slot_value(info.slot)?,
            },
            Register::Csr(csr)
                if self.inside.is_none()
                    && let Some(bits) = self.execution.observed_csr(csr.number) =>
            {
                Term::constant(self.xlen(), bits.into())
            }
            Register::Csr(csr) => {
                self.csrs_read.push(csr.number);
                let hart = self.inside.map_or_else(|| self.execution.hart(), |inside| &inside.hart);
                self.atlas.registers.read(register, hart).map_err(|error| error.to_string())?
            }
        };
        Ok(Some(self.atlas.registers.value(register, bits)))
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
        Ok(self.inside.map_or(value, |inside| inside.overlay(address, value)))
    }

    fn known_names(&self) -> Vec<String> {
        let of_sail = self.inside.iter().flat_map(|inside| &inside.locals);
        let of_frame = self.frame.iter().flatten().flat_map(Frame::variable_names);
        of_sail.map(|local| local.name.clone()).chain(of_frame).collect()
    }
}
