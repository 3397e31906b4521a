//! A loaded model: its program, its registers and its caches.

use crate::binding::Binding;
use crate::externs::Extern;
use crate::hart::{Home, Layout};
use crate::summary::SummaryCache;
use crate::{AccessKind, Environment, Hart, SailError, Slot, SlotInfo, SlotKind, Value};
use rustc_hash::FxHashMap;
use std::sync::atomic::AtomicU8;
use std::sync::{Arc, Mutex, OnceLock};
use strata_base::{Diagnostic, FileId, Sources};
use strata_sail::ir::{Filter, FunctionId, GlobalId, Program, Tag};

pub struct Model {
    pub(crate) binding: Binding,
    pub(crate) program: Program,
    pub(crate) environment: Environment,
    pub(crate) fingerprint: u32,
    /// A hash of the texts of the binding and the configuration.
    pub(crate) setting: u64,
    pub(crate) extensions: Vec<String>,
    pub(crate) file_roles: Vec<FileRole>,
    pub(crate) constants: Vec<Value>,
    /// The value of each top-level `let`, by [`GlobalId`].
    pub(crate) lets: Vec<Value>,
    /// For each function: as written, as replaced, and as replaced in a summary, a trace and a fault.
    pub(crate) targets: Vec<[Target; 5]>,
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
    /// Registers that hold slots, but that no term can stand for.
    pub(crate) too_wide: Vec<GlobalId>,
    /// With registers initialised, and then reset at address 0.
    pub(crate) initial: Hart,
    pub(crate) idle: Hart,
    /// What a summary starts from in each register that is all slots.
    pub(crate) leaves: OnceLock<Vec<(GlobalId, Value)>>,
    pub(crate) summaries: Mutex<SummaryCache>,
    /// The length of the instruction that starts with each 16 bits, or 0 if not yet asked.
    pub(crate) lengths: Vec<AtomicU8>,
    /// Those of the 16 that matter.
    pub(crate) length_bits: OnceLock<u16>,
    pub(crate) csrs: OnceLock<Vec<Csr>>,
}

/// What a call of a function does, once the binding's replacements are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Sail(FunctionId),
    Extern(Extern),
    Ignored,
    Missing,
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

    /// Stands for all that a trace depends on. Unlike the fingerprint, it is not for keeping.
    pub fn identity(&self) -> u64 {
        let texts: Vec<_> = self.sources().iter().map(|source| source.text()).collect();
        strata_base::stable_hash((texts, self.setting, self.environment == Environment::User))
    }

    /// Those that its configuration switches on, in lower case and in order.
    pub fn extensions(&self) -> &[String] {
        &self.extensions
    }

    /// An ISA string that gives these extensions whatever the default is.
    pub fn isa(&self) -> String {
        let unnamed = &self.binding.config.unnamed;
        let named = || self.extensions.iter().filter(|name| !unnamed.contains(name));
        let letters = "mafdcbv".chars().filter(|&it| named().any(|name| *name == it.to_string()));
        let long = named().filter(|name| name.len() > 1).cloned();
        let long = long.chain(self.vlen().map(|vlen| format!("zvl{vlen}b")));
        let base = format!("rv{}i{}", self.xlen(), String::from_iter(letters));
        long.fold(base, |isa, name| format!("{isa}_{name}"))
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

    /// In the order of their numbers: pc, each group of the binding, the others, the counters, and
    /// the parts of the vector registers.
    pub fn slots(&self) -> &[SlotInfo] {
        &self.layout.slots
    }

    /// All but those of the vector registers.
    pub fn scalar_slots(&self) -> &[SlotInfo] {
        &self.layout.slots[..self.layout.scalars]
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

    #[inline]
    pub fn slot_of_kind(&self, kind: SlotKind) -> Option<Slot> {
        // The integer registers usually follow the pc.
        let guess = if let SlotKind::Integer(number) = kind { usize::from(number) + 1 } else { 0 };
        let mut slots = self.slots().get(guess).into_iter().chain(self.slots());
        slots.find(|info| info.kind == kind).map(|info| info.slot)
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
}
