//! What names mean in `print`, `watch` and conditions: the present values in one frame.

mod call;
mod overlay;
mod passing;
mod thread_storage;
mod unwound;

pub(crate) use overlay::Overlay;
pub(crate) use passing::Passing;
pub(crate) use thread_storage::{storage_of_entry, word};
pub(crate) use unwound::Unwound;

use std::sync::Arc;
use strata_history::Execution;
use strata_isa::{Environment, Hart, Slot};
use strata_machine::{PHYSICAL_WINDOW, Watch, WatchKind};
use strata_program::{Frame, Global, Program, QualifiedName, Spelling, SymbolKind, Type, Variable};
use strata_property::{Missing, Moment, Place, Problem, Radix, Reader, Scope, Tree, Value};
use strata_subject::{CodeMap, Register};
use strata_term::Term;
use thread_storage::storage_of_library;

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

    pub fn frame(&mut self) -> Option<Frame> {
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

    /// Reads a value as the user's descriptions say.
    pub fn tree(&mut self, value: &Value, radix: Radix) -> Tree {
        self.reader(radix).tree(value)
    }

    pub fn reader(&mut self, radix: Radix) -> Reader<'_> {
        let code = self.code;
        let reader = Reader::new(self, &code.notebook.descriptions, radix);
        code.notebook.elements.into_iter().fold(reader, Reader::with_elements)
    }

    pub fn value_of(&mut self, variable: &Variable) -> Value {
        let missing = |problem| Value::at(variable.ty.clone(), Missing::from(problem).into());
        Value::of_variable(variable, self).unwrap_or_else(missing)
    }

    fn in_scope(&mut self, frame: &Frame, name: &str) -> Option<Value> {
        let variable =
            self.code.variable(frame, name, &mut Unwound::new(self.code, self.execution))?;
        Some(self.value_of(&variable))
    }

    /// What a name means in the selected frame. As in C++, a local hides a member, which hides a global.
    fn in_selected_frame(&mut self, name: &str) -> Result<Option<Value>, Problem> {
        let Some(frame) = self.frame() else { return Ok(None) };
        if !frame.declares(name)
            && let Some(this) = self.in_scope(&frame, "this")
            && let Some(member) = this.target(self).field(name, self)?
        {
            return Ok(Some(member));
        }
        let enumerator =
            || frame.enumerator(name).map(|(ty, bits)| Value::new(ty, Term::word(bits)));
        Ok(self.in_scope(&frame, name).or_else(enumerator))
    }

    /// `FUNCTION::NAME`, in the innermost call of the function.
    fn in_named_frame(&mut self, name: &str) -> Option<Value> {
        let (function, name) =
            name.rsplit_once("::").filter(|(function, _)| !function.is_empty())?;
        let is_meant =
            |own: &str| QualifiedName::parse(function).matches(&QualifiedName::parse(own));
        let frames = Unwound::new(self.code, self.execution).frames(MOST_FRAMES);
        self.in_scope(frames.iter().find(|it| it.function.as_deref().is_some_and(is_meant))?, name)
    }

    fn in_library(&mut self, name: &str) -> Option<Value> {
        self.code.images()[1..].iter().find_map(|image| {
            if let Some(Global { ty, address: offset, .. }) = image.thread_local(name) {
                let unused = || Place::Unreadable("this thread has not used it yet".to_owned());
                return Some(match storage_of_library(self.code, self.execution, image.bias) {
                    Some(start) => Value::in_memory(ty, start.wrapping_add(offset), self.xlen()),
                    None => Value::at(ty, unused()),
                });
            }
            let is_code = |kind| {
                kind == SymbolKind::Function
                    || kind == SymbolKind::Label && image.global(name).is_none()
            };
            let function = image.symbols.named(name).filter(|symbol| is_code(symbol.kind));
            let (ty, address) = match function {
                Some(function) => (Type::Function, function.address),
                None => image.global(name).map(|global| (global.ty, global.address))?,
            };
            Some(Value::in_memory(ty, address, self.xlen()).spelt(image.spelling_of(name, address)))
        })
    }

    fn slot_value(&mut self, slot: Slot) -> Result<Term, Problem> {
        self.registers_read.push(slot);
        match self.inner_hart() {
            Some(hart) => Ok(hart.term(slot)),
            None => self
                .execution
                .machine()
                .register(slot)
                .map(|value| value.term())
                .map_err(Problem::unreadable),
        }
    }

    /// A vector register, as an array of its lanes.
    fn vector(&mut self, register: u8, lanes: Option<Type>) -> Result<Value, Problem> {
        let code = self.code;
        let parts = code.model.vector_register(register).iter().map(|it| self.slot_value(it.slot));
        let parts: Arc<[Term]> = parts.collect::<Result<_, _>>()?;
        let hart = self.inner_hart().unwrap_or_else(|| self.execution.hart());
        let lane = lanes.unwrap_or_else(|| code.registers.lane_type(hart));
        let count = 8 * parts.len() as u64 / lane.size();
        Ok(Value::at(Type::array(lane, Some(count)), Place::Vector { register, parts, offset: 0 }))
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

fn only_now(at: Moment) -> Result<(), Problem> {
    match at {
        Moment::Now => Ok(()),
        Moment::Entry => Err("`old` has a meaning only in a proof".into()),
    }
}

impl Scope for FrameScope<'_> {
    fn xlen(&self) -> u32 {
        self.code.program().xlen
    }

    fn program(&self) -> Option<&Program> {
        Some(self.code.program())
    }

    fn image_at(&self, address: u64) -> Option<&Program> {
        self.code.image_at(address).map(|image| &**image)
    }

    fn libraries(&self) -> &[Arc<Program>] {
        &self.code.images()[1..]
    }

    fn symbol_at(&self, address: u64) -> Option<String> {
        self.code.describe(address)
    }

    fn named_type(&mut self, name: &str) -> Option<(Type, Spelling)> {
        let code = self.code;
        let anywhere = || code.images().iter().find_map(|image| image.spelt_type(name));
        self.frame().and_then(|frame| frame.named_type(name)).or_else(anywhere)
    }

    fn convenience(&mut self, name: &str) -> Option<Value> {
        let is_window = name == "physical" && self.code.model.environment() == Environment::Bare;
        let window = || Value::new(Type::unsigned(64), Term::word(PHYSICAL_WINDOW));
        self.code.notebook.value(name).or_else(|| (is_window && self.xlen() == 64).then(window))
    }

    fn variable(&mut self, name: &str, at: Moment) -> Result<Option<Value>, Problem> {
        only_now(at)?;
        if let Some((_, value)) = self.bound.iter().find(|(own, _)| own == name) {
            let Place::Register { name, .. } = &value.place else { return Ok(Some(value.clone())) };
            return Ok(self
                .register(name, at)?
                .map(|now| Value { place: now.place, ..value.clone() }));
        }
        if let Some(value) = self.overlays.iter().find_map(|overlay| overlay.variable(name)) {
            return Ok(Some(value));
        }
        if let Some(value) = self.in_selected_frame(name)?.or_else(|| self.in_named_frame(name)) {
            return Ok(Some(value));
        }
        if let Some(symbol) = self.execution.symbol(name) {
            return Ok(Some(symbol));
        }
        if self.code.program().symbols.named(name).is_some() {
            return Ok(None);
        }
        // As in a property, where parameters without debug information are `a0` and so on.
        self.in_library(name).map_or_else(|| self.register(name, at), |value| Ok(Some(value)))
    }

    fn register(&mut self, name: &str, at: Moment) -> Result<Option<Value>, Problem> {
        only_now(at)?;
        if let Some((register, lanes)) = self.code.registers.vector_named(name) {
            return self.vector(register, lanes).map(Some);
        }
        let Some(register) = self.code.registers.named(name) else {
            return self
                .overlays
                .iter()
                .find_map(|overlay| overlay.register(name).transpose())
                .transpose();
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
                self.code.registers.read(register, hart).map_err(Problem::unreadable)?
            }
        };
        Ok(Some(self.code.registers.value(register, bits)))
    }

    fn load(&mut self, address: Term, bytes: u32, at: Moment) -> Result<Term, Problem> {
        only_now(at)?;
        let Some(address) = address.as_u64() else {
            return self.execution.load_anywhere(address, bytes);
        };
        self.memory_read.push(Watch { address, length: bytes.into(), kind: WatchKind::Change });
        let value =
            self.execution.machine().load(address, bytes).map_err(Problem::unreadable)?.term();
        Ok(self.overlays.iter().fold(value, |value, overlay| overlay.memory(address, value)))
    }

    fn runs_functions(&self) -> bool {
        true
    }

    fn call_function(&mut self, function: &Value, arguments: &[Value]) -> Result<Value, Problem> {
        self.run_function(function, arguments)
    }

    fn known_names(&self) -> Vec<String> {
        let inner = self.overlays.iter().flat_map(|overlay| overlay.locals());
        let of_frame = self.frame.iter().flatten().flat_map(Frame::variable_names);
        inner.map(|local| local.name.clone()).chain(of_frame).collect()
    }
}
