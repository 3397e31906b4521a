//! A breakpoint's condition, prepared once for one address.
//!
//! Reading names through debug information costs microseconds, and a breakpoint in a hot loop is hit
//! millions of times. So the condition is turned into a term over registers and loads, which the
//! engine compiles into the code. A false one then costs no stop at all.

use crate::scope::FrameScope;
use strata_base::Diagnostic;
use strata_history::Execution;
use strata_isa::SlotKind;
use strata_machine::{Breakpoint, Leaf, Machine};
use strata_program::{Frame, Location, Program, Spelling, Target, Type, Variable, unwind};
use strata_property::{Expression, Moment, Problem, Scope, Value};
use strata_protocol::Error;
use strata_subject::{CodeMap, Register};
use strata_term::Term;

pub(crate) struct Condition {
    expression: Expression,
    /// The frame whose names it uses: an inlined call may start at the address.
    level: usize,
    /// For the engine. None if a variable is somewhere that a term cannot say.
    pub term: Option<Term>,
}

impl Condition {
    /// Fails if the condition names something that does not exist at `address`.
    pub fn at(
        address: u64,
        level: usize,
        expression: &Expression,
        code: &CodeMap,
    ) -> Result<Self, Error> {
        let mut scope = Abstract { code, pc: address, level, gave_up: false };
        let term = match expression.truth(&mut scope) {
            _ if scope.gave_up => None,
            truth => Some(truth?),
        };
        Ok(Self { expression: expression.clone(), level, term })
    }

    /// Fails if an expression of any type names something that does not exist at `address`.
    pub fn check_names(
        address: u64,
        level: usize,
        expression: &Expression,
        code: &CodeMap,
    ) -> Result<(), Error> {
        let mut scope = Abstract { code, pc: address, level, gave_up: false };
        let failure = expression.evaluate(&mut scope).err();
        failure.filter(|_| !scope.gave_up).map_or(Ok(()), |error| Err(error.into()))
    }

    /// A symbolic condition counts as true, since it may be.
    pub fn holds(&self, code: &CodeMap, execution: &mut dyn Execution) -> Result<bool, Diagnostic> {
        let known = self.term.and_then(|term| value_of(term, execution.machine()).as_bool());
        if let Some(known) = known {
            return Ok(known);
        }
        let scope = &mut FrameScope::new(code, execution).in_frame(self.level);
        let truth = self.expression.truth(scope);
        execution.forget_calls();
        Ok(truth?.as_bool() != Some(false))
    }
}

pub(super) fn value_of(term: Term, machine: &mut dyn Machine) -> Term {
    Breakpoint::value_of(term, &mut |leaf| match leaf {
        Leaf::Register(slot) => machine.register(slot).ok()?.known(),
        Leaf::Memory { address, size } => machine.load(address, size).ok()?.known(),
    })
}

/// Gives every register and load as a leaf.
struct Abstract<'a> {
    code: &'a CodeMap,
    pc: u64,
    level: usize,
    gave_up: bool,
}

/// A machine at `pc` whose registers are far apart, so that an address shows which it came from.
struct Probe {
    pc: u64,
    /// Different probes give different values, which exposes anything but a register plus a constant.
    salt: u64,
}

impl Probe {
    const APART: u32 = 24;

    fn value(&self, dwarf: u16) -> u64 {
        ((u64::from(dwarf) + 1) << Self::APART) + self.salt
    }

    fn find(&mut self, code: &CodeMap, level: usize, name: &str) -> Option<Variable> {
        code.variable(&self.frame(code, level)?, name, self)
    }

    fn frame(&mut self, code: &CodeMap, level: usize) -> Option<Frame> {
        unwind(code.images(), self, level + 1).into_iter().nth(level)
    }
}

impl Target for Probe {
    fn pc(&mut self) -> u64 {
        self.pc
    }

    fn register(&mut self, dwarf: u16) -> Option<u64> {
        Some(self.value(dwarf))
    }

    fn read(&mut self, _address: u64, _out: &mut [u8]) -> bool {
        false
    }
}

impl Abstract<'_> {
    fn give_up<T>(&mut self) -> Result<T, Problem> {
        self.gave_up = true;
        Err("this is known only at run time".into())
    }

    fn leaf(&self, dwarf: u16) -> Option<Term> {
        Some(self.code.model.slot_info(self.code.registers.by_dwarf_number(dwarf)?).leaf)
    }
}

impl Scope for Abstract<'_> {
    fn xlen(&self) -> u32 {
        self.code.program().xlen
    }

    fn program(&self) -> Option<&Program> {
        Some(self.code.program())
    }

    fn libraries(&self) -> &[std::sync::Arc<Program>] {
        &self.code.images()[1..]
    }

    fn named_type(&mut self, name: &str) -> Option<(Type, Spelling)> {
        let own = Probe { pc: self.pc, salt: 0 }
            .frame(self.code, self.level)
            .and_then(|it| it.named_type(name));
        own.or_else(|| self.code.images().iter().find_map(|image| image.spelt_type(name)))
    }

    /// It may be set again before the next hit.
    fn convenience(&mut self, name: &str) -> Option<Value> {
        self.code.notebook.value(name).inspect(|_| self.gave_up = true)
    }

    fn runs_functions(&self) -> bool {
        true
    }

    fn call_function(&mut self, _: &Value, _: &[Value]) -> Result<Value, Problem> {
        self.give_up()
    }

    fn needs_known_values(&mut self) {
        self.gave_up = true;
    }

    fn variable(&mut self, name: &str, at: Moment) -> Result<Option<Value>, Problem> {
        const SALT: u64 = 0x1230;
        let (mut plain, mut salted) =
            (Probe { pc: self.pc, salt: 0 }, Probe { pc: self.pc, salt: SALT });
        let frame = plain.frame(self.code, self.level);
        if frame.as_ref().is_some_and(|frame| frame.declares("this") && !frame.declares(name))
            && let Some(this) = self.variable("this", at)?
            && let Some(member) = this.target(self).field(name, self)?
        {
            return Ok(Some(member));
        }
        let (Some(first), Some(second)) =
            (plain.find(self.code, self.level, name), salted.find(self.code, self.level, name))
        else {
            if let Some((ty, bits)) = frame.and_then(|frame| frame.enumerator(name)) {
                return Ok(Some(Value::new(ty, Term::word(bits))));
            }
            return match self
                .code
                .images()
                .iter()
                .position(|image| image.symbols.named(name).is_some())
            {
                Some(0) => Ok(None),
                Some(_) => self.give_up(),
                None => self.register(name, at),
            };
        };
        // The bounds of a variable-length array are among what only a run knows.
        if first.ty != second.ty || !first.ty.pointee().unwrap_or(&first.ty).has_size() {
            return self.give_up();
        }
        match (first.location, second.location) {
            (Location::Register(dwarf), _) => match self.leaf(dwarf) {
                Some(bits) if bits.width() >= first.ty.bits() => {
                    Ok(Some(Value::new(first.ty, bits)))
                }
                _ => self.give_up(),
            },
            (Location::Memory(address), Location::Memory(other)) if address == other => {
                Ok(Some(Value::in_memory(first.ty, address, self.xlen())))
            }
            (Location::Memory(address), Location::Memory(other))
                if other.wrapping_sub(address) == SALT =>
            {
                let nearest =
                    (address.wrapping_add(1 << (Probe::APART - 1)) >> Probe::APART).wrapping_sub(1);
                let base = u16::try_from(nearest)
                    .ok()
                    .and_then(|dwarf| Some((self.leaf(dwarf)?, plain.value(dwarf))));
                let Some((base, probed)) = base else { return self.give_up() };
                let address = base.add(base.like(address.wrapping_sub(probed).into()));
                Ok(Some(Value::at(first.ty, strata_property::Place::Memory { address, at })))
            }
            _ => self.give_up(),
        }
    }

    fn register(&mut self, name: &str, _at: Moment) -> Result<Option<Value>, Problem> {
        if self.code.registers.vector_named(name).is_some() {
            return self.give_up();
        }
        let Some(register) = self.code.registers.named(name) else { return Ok(None) };
        let Register::Slot(info) = register else { return self.give_up() };
        let bits = match info.kind {
            SlotKind::Pc => Term::constant(info.width, self.pc.into()),
            SlotKind::Integer(_) => info.leaf,
            // A float register's type depends on what it holds.
            _ => return self.give_up(),
        };
        Ok(Some(self.code.registers.value(register, bits)))
    }

    fn load(&mut self, address: Term, bytes: u32, _at: Moment) -> Result<Term, Problem> {
        if !bytes.is_power_of_two() || bytes > 8 {
            return self.give_up();
        }
        Ok(Breakpoint::load(address.zero_extend(64), bytes))
    }
}
