//! A loaded model, and its entry points as Rust functions.

use crate::binding::Binding;
use crate::error::Fault;
use crate::hart::{Home, Layout};
use crate::summary::SummaryCache;
use crate::thread::{Progress, Target, Thread, World};
use crate::{
    AccessKind, Environment, Hart, Host, NoHost, SailError, Slot, SlotInfo, SlotKind, Value, merge,
};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use strata_base::{Diagnostic, FileId, Sources};
use strata_sail::ir::{Filter, FunctionId, GlobalId, Program, Tag};
use strata_term::Term;

pub struct Model {
    pub(crate) binding: Binding,
    pub(crate) program: Program,
    pub(crate) environment: Environment,
    pub(crate) fingerprint: u32,
    pub(crate) file_roles: Vec<FileRole>,
    pub(crate) constants: Vec<Value>,
    /// The value of each top-level `let`, by [`GlobalId`].
    pub(crate) lets: Vec<Value>,
    /// For each function: as written, as replaced, and as replaced in a summary.
    pub(crate) targets: Vec<[Target; 3]>,
    /// Each function's filters, side by side so that a decoder's can be scanned quickly.
    pub(crate) filters: Vec<Vec<Filter>>,
    pub(crate) functions: FxHashMap<String, FunctionId>,
    pub(crate) access_tags: Vec<(Tag, AccessKind)>,
    pub(crate) step_function: FunctionId,
    pub(crate) layout: Arc<Layout>,
    pub(crate) slots_by_home: FxHashMap<Home, Slot>,
    /// By [`GlobalId`].
    pub(crate) holds_slots: Vec<bool>,
    /// Registers of which only so many low bits are a slot.
    pub(crate) partly_dynamic: Vec<(GlobalId, u32)>,
    /// With registers initialised, and then reset at address 0.
    pub(crate) initial: Hart,
    pub(crate) idle: Hart,
    /// What a summary starts from in each register that is all slots.
    pub(crate) leaves: OnceLock<Vec<(GlobalId, Value)>>,
    pub(crate) summaries: Mutex<SummaryCache>,
    /// The length of the instruction that starts with each 16 bits, or 0 if not yet asked.
    pub(crate) lengths: Vec<AtomicU8>,
    pub(crate) csrs: OnceLock<Vec<Csr>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileRole {
    Library,
    Adapter,
    Helpers,
    Model,
}

#[derive(Clone, Debug)]
pub struct Csr {
    pub number: u16,
    pub name: String,
    /// Name, high bit and low bit, where the model has a bitfield register of this name.
    pub fields: Vec<(String, u32, u32)>,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.name(), self.version())
    }
}

impl Model {
    pub fn name(&self) -> &str {
        &self.binding.name
    }

    pub fn version(&self) -> &str {
        &self.binding.version
    }

    /// A checksum of the model's text and configuration.
    pub fn fingerprint(&self) -> u32 {
        self.fingerprint
    }

    pub fn binding(&self) -> &Binding {
        &self.binding
    }

    pub fn is_riscv(&self) -> bool {
        self.binding.architecture == "riscv"
    }

    pub fn environment(&self) -> Environment {
        self.environment
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn sources(&self) -> &Sources {
        &self.program.sources
    }

    pub fn is_library(&self, file: FileId) -> bool {
        self.file_roles[file.0 as usize] == FileRole::Library
    }

    /// Whether the file is the library's, the adapter's or one of helpers, and so says nothing about instructions.
    pub fn is_plumbing(&self, file: FileId) -> bool {
        self.file_roles[file.0 as usize] != FileRole::Model
    }

    /// In the order of their numbers: pc, each group of the binding, the others, the counters.
    pub fn slots(&self) -> &[SlotInfo] {
        &self.layout.slots
    }

    pub fn slot_info(&self, slot: Slot) -> &SlotInfo {
        &self.layout.slots[slot.index()]
    }

    /// By name or alias, in any letter case. `zero` is a slot too, which ignores writes.
    pub fn slot(&self, name: &str) -> Option<Slot> {
        let is_named = |info: &&SlotInfo| {
            [Some(&info.name), info.alias.as_ref()]
                .into_iter()
                .flatten()
                .any(|own| own.eq_ignore_ascii_case(name))
        };
        self.slots().iter().find(is_named).map(|info| info.slot)
    }

    pub fn slot_of_kind(&self, kind: SlotKind) -> Option<Slot> {
        self.slots().iter().find(|info| info.kind == kind).map(|info| info.slot)
    }

    pub fn pc(&self) -> Slot {
        Slot(0)
    }

    /// The width of pc.
    pub fn xlen(&self) -> u32 {
        self.slot_info(self.pc()).width
    }

    /// The Sail register of this name.
    pub fn register(&self, name: &str) -> Option<GlobalId> {
        let position = self
            .program
            .globals
            .iter()
            .position(|global| global.is_register && global.name == name);
        position.map(|position| GlobalId(position as u32))
    }

    /// Every Sail register but the scratch ones, with its name.
    pub fn registers(&self) -> impl Iterator<Item = (GlobalId, &str)> {
        let all = (0..).map(GlobalId).zip(&self.program.globals);
        all.filter(|(id, global)| global.is_register && !self.layout.scratch.contains(id))
            .map(|(id, global)| (id, &*global.name))
    }

    /// The slot that a register or element holds, as [`Host::register_written`] names it.
    pub fn slot_at(&self, register: GlobalId, element: Option<u32>) -> Option<Slot> {
        self.slots_by_home.get(&Home { register, element }).copied()
    }

    /// The enum member or union constructor of this name.
    pub fn tag(&self, name: &str) -> Option<Tag> {
        self.program.tags.iter().position(|tag| tag == name).map(|position| Tag(position as u32))
    }

    pub fn defines(&self, function: &str) -> bool {
        self.functions.contains_key(function)
    }

    pub(crate) fn function(&self, name: &str) -> Result<FunctionId, SailError> {
        let missing = || {
            SailError::Failed(Diagnostic::unplaced(format!(
                "the model {} has no function `{name}`",
                self.name()
            )))
        };
        self.functions.get(name).copied().ok_or_else(missing)
    }

    pub(crate) fn run(
        &self,
        hart: &mut Hart,
        host: &mut dyn Host,
        function: FunctionId,
        arguments: &[Value],
    ) -> Result<Value, SailError> {
        let function = match self.targets[function.index()] {
            [_, Target::Sail(replacement), _] => replacement,
            _ => function,
        };
        let mut thread = Thread::start(self, function, arguments)?;
        match thread.run(&mut World { model: self, hart, host }, false)? {
            Progress::Done(result) => Ok(result),
            Progress::Branch(condition) => Err(thread.place(self, Fault::Undecided(condition))),
            Progress::Running => unreachable!("only a single instruction leaves a thread running"),
        }
    }

    /// Calls any function of the model. A mapping `m` has `m_forwards` and `m_backwards`.
    pub fn call_on(
        &self,
        hart: &mut Hart,
        host: &mut dyn Host,
        function: &str,
        arguments: &[Value],
    ) -> Result<Value, SailError> {
        self.run(hart, host, self.function(function)?, arguments)
    }

    /// Calls a function that touches no memory, on a hart that has just been reset.
    pub fn call(&self, function: &str, arguments: &[Value]) -> Result<Value, SailError> {
        self.ask(&self.idle, function, arguments)
    }

    fn ask(&self, hart: &Hart, function: &str, arguments: &[Value]) -> Result<Value, SailError> {
        self.call_on(&mut hart.clone(), &mut NoHost::default(), function, arguments)
    }

    fn tell(&self, hart: &mut Hart, function: &str, arguments: &[Value]) -> Result<(), SailError> {
        self.call_on(hart, &mut NoHost::default(), function, arguments).map(drop)
    }

    /// Calls a function that touches no memory, merging its branches on symbolic arguments. Gives
    /// the condition under which it has a result, and that result.
    pub fn call_symbolic(
        &self,
        hart: &Hart,
        function: &str,
        arguments: &[Value],
    ) -> Result<(Term, Value), SailError> {
        let thread = Thread::start(self, self.function(function)?, arguments)?;
        let path = merge::run(self, thread, hart.clone(), &mut NoHost::default())?;
        Ok((Term::all(path.thread.facts), path.result))
    }

    /// A hart after reset, at `entry`, and in user mode if that is the model's environment.
    pub fn reset(&self, entry: u64) -> Result<Hart, SailError> {
        let mut hart = self.initial.clone();
        self.tell(&mut hart, "strata_reset", &[Value::bits(64, entry)])?;
        if self.environment == Environment::User && self.defines("strata_enter_user") {
            self.tell(&mut hart, "strata_enter_user", &[])?;
        }
        Ok(hart)
    }

    /// One tick. After an error the hart is part of the way through it. A branch on a symbolic value
    /// is an error here: [`crate::Evaluation`] can follow one.
    pub fn step(&self, hart: &mut Hart, host: &mut dyn Host) -> Result<(), SailError> {
        self.run(hart, host, self.step_function, &[]).map(drop)
    }

    /// In bytes, from the instruction's first 16 bits.
    pub fn instruction_length(&self, first: u16) -> Result<u8, SailError> {
        let known = &self.lengths[usize::from(first)];
        if known.load(Ordering::Relaxed) == 0 {
            let length = self.call("strata_length", &[Value::bits(16, first.into())])?;
            known.store(length.as_u64().unwrap_or(1).clamp(1, 4) as u8, Ordering::Relaxed);
        }
        Ok(known.load(Ordering::Relaxed))
    }

    pub fn disassemble(&self, word: u32) -> Result<String, SailError> {
        let text = self.call("strata_disassemble", &[Value::bits(32, word.into())])?;
        Ok(text.as_str().unwrap_or_default().to_owned())
    }

    /// `None` if the text is no instruction.
    pub fn assemble(&self, text: &str) -> Result<Option<u32>, SailError> {
        let word = self.call("strata_assemble", &[Value::string(text)])?;
        Ok(word.as_some().and_then(Value::as_u64).map(|word| word as u32))
    }

    /// The CSRs of this configuration, by number. Empty for a model that has none.
    pub fn csrs(&self) -> &[Csr] {
        self.csrs.get_or_init(|| {
            let mut hart = self.idle.clone();
            let describe = |number: u16| {
                let arguments = [Value::bits(12, number.into())];
                let name = self
                    .call_on(&mut hart, &mut NoHost::default(), "strata_csr_name", &arguments)
                    .ok()?;
                let name = name.as_some()?.as_str()?.to_owned();
                let fields = self
                    .register(&name)
                    .map(|register| self.program.globals[register.index()].fields.clone());
                Some(Csr { number, name, fields: fields.unwrap_or_default() })
            };
            (0..1 << 12).filter_map(describe).collect()
        })
    }

    pub fn csr(&self, name: &str) -> Option<&Csr> {
        self.csrs().iter().find(|csr| csr.name.eq_ignore_ascii_case(name))
    }

    /// As a debugger would, with no check of privilege and no effect. 64 bits.
    pub fn read_csr(&self, hart: &Hart, number: u16) -> Result<Term, SailError> {
        let value = self.ask(hart, "strata_read_csr", &[Value::bits(12, number.into())])?;
        Ok(value.as_term().unwrap_or(Term::word(0)))
    }

    pub fn write_csr(&self, hart: &mut Hart, number: u16, value: u64) -> Result<(), SailError> {
        self.tell(
            hart,
            "strata_write_csr",
            &[Value::bits(12, number.into()), Value::bits(64, value)],
        )
    }

    /// 0 for user, 1 for supervisor and 3 for machine mode.
    pub fn privilege(&self, hart: &Hart) -> Result<u8, SailError> {
        Ok(self.ask(hart, "strata_privilege", &[])?.as_u64().unwrap_or(0) as u8)
    }

    pub fn set_privilege(&self, hart: &mut Hart, privilege: u8) -> Result<(), SailError> {
        self.tell(hart, "strata_set_privilege", &[Value::bits(2, privilege.into())])
    }

    pub fn set_interrupt_lines(
        &self,
        hart: &mut Hart,
        timer: bool,
        software: bool,
        external: bool,
    ) -> Result<(), SailError> {
        self.tell(hart, "strata_set_interrupt_lines", &[timer, software, external].map(Value::Bool))
    }

    /// The physical address of the 4 KiB page at a virtual one, if every aligned access of this kind
    /// to it succeeds and changes no state of the model. The answer holds until a register or memory
    /// that the host saw being read changes. A model that cannot say gives `None`.
    pub fn probe_page(
        &self,
        hart: &Hart,
        host: &mut dyn Host,
        page: u64,
        kind: AccessKind,
    ) -> Result<Option<u64>, SailError> {
        let tag = self
            .access_tags
            .iter()
            .find(|known| known.1 == kind)
            .filter(|_| self.defines("strata_probe_page"));
        let Some(&(tag, _)) = tag else { return Ok(None) };
        let answer = self.call_on(
            &mut hart.clone(),
            host,
            "strata_probe_page",
            &[Value::bits(64, page), Value::Enum(tag)],
        )?;
        Ok(answer.as_some().and_then(Value::as_u64))
    }
}
