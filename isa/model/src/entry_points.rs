//! A model's functions, and its adapter's entry points, as Rust functions.

use crate::error::Fault;
use crate::model::Target;
use crate::thread::{Progress, Thread, World};
use crate::trace::demanded;
use crate::{AccessKind, Csr, Environment, Hart, Host, Model, NoHost, SailError, Value, merge};
use std::sync::atomic::Ordering;
use strata_sail::ir::FunctionId;
use strata_term::Term;

/// An instruction as it was read from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fetched {
    pub word: u32,
    /// In bytes.
    pub length: u8,
}

impl Model {
    pub(crate) fn replacement_of(&self, function: FunctionId) -> FunctionId {
        match self.targets[function.index()] {
            [_, Target::Sail(replacement), ..] => replacement,
            _ => function,
        }
    }

    pub(crate) fn run(
        &self,
        hart: &mut Hart,
        host: &mut dyn Host,
        function: FunctionId,
        arguments: &[Value],
    ) -> Result<Value, SailError> {
        let mut thread = Thread::start(self, self.replacement_of(function), arguments)?;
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
    #[inline]
    pub fn instruction_length(&self, first: u16) -> Result<u8, SailError> {
        let first = first & *self.length_bits.get_or_init(|| self.find_length_bits());
        let known = &self.lengths[usize::from(first)];
        if known.load(Ordering::Relaxed) == 0 {
            let length = self.call("strata_length", &[Value::bits(16, first.into())])?;
            known.store(length.as_u64().unwrap_or(1).clamp(1, 4) as u8, Ordering::Relaxed);
        }
        Ok(known.load(Ordering::Relaxed))
    }

    fn find_length_bits(&self) -> u16 {
        let parcel = Value::from_term(Term::symbol("parcel", 16));
        match self.call_symbolic(&self.idle, "strata_length", &[parcel]) {
            Ok((holds, Value::SymbolicInt(length))) if holds == Term::TRUE => {
                demanded([length.term()]).first().map_or(0, |&(_, bits)| bits as u16)
            }
            _ => u16::MAX,
        }
    }

    /// Reads one instruction and no byte beyond it. `load` gives the value of so many bytes at its
    /// address, if they can be read.
    pub fn fetch(&self, mut load: impl FnMut(u32) -> Option<u64>) -> Option<Fetched> {
        let first = load(2).or_else(|| load(1))?;
        let length = self.instruction_length(first as u16).ok()?;
        Some(Fetched { word: load(length.into())? as u32, length })
    }

    /// Whether the word is `mret` or the like. Those change the privilege, so they have no summary.
    pub fn returns_from_trap(&self, word: u32) -> bool {
        let answer = self.call("strata_returns_from_trap", &[Value::bits(32, word.into())]);
        matches!(answer, Ok(Value::Bool(true)))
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

    /// The interrupt controller's line to supervisor mode. A model that has none ignores it.
    pub fn set_supervisor_line(&self, hart: &mut Hart, external: bool) -> Result<(), SailError> {
        const ENTRY: &str = "strata_set_supervisor_line";
        if self.defines(ENTRY) { self.tell(hart, ENTRY, &[Value::Bool(external)]) } else { Ok(()) }
    }

    /// Brings the supervisor's timer interrupt up to date with the hart's `time`, and gives the time
    /// from which it is pending. `None` if the hart has no such timer, or it is off.
    pub fn supervisor_timer(&self, hart: &mut Hart) -> Result<Option<u64>, SailError> {
        const ENTRY: &str = "strata_supervisor_timer";
        let ask = || self.call_on(hart, &mut NoHost::default(), ENTRY, &[]);
        let answer = self.defines(ENTRY).then(ask).transpose()?;
        Ok(answer.and_then(|it| it.as_some()?.as_u64()))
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
