//! What a watchpoint watches.
//!
//! A variable, an element or a register is watched where it is when the watchpoint is set, for as
//! long as it exists. Any other expression, and one that goes through a pointer that is still
//! null, is worked out again when something that it read changes. There and in a condition, each
//! name keeps the place that it had at first.

use super::lifetime::Lifetime;
use crate::scope::FrameScope;
use strata_history::{Execution, Viewpoint};
use strata_isa::{Environment, Slot};
use strata_machine::{PAGE_SIZE, Stop, Watch, WatchKind, in_window};
use strata_program::{Location, Type};
use strata_property::{Expression, Moment, Place, Radix, Scope, Value};
use strata_protocol::Error;
use strata_protocol::command::WatchAccess;
use strata_subject::CodeMap;
use strata_term::Term;

/// The most bytes that one watchpoint covers.
const MOST_WATCHED: u64 = 1 << 20;

pub(crate) struct Watched {
    pub text: String,
    pub access: WatchAccess,
    pub memory: Vec<Watch>,
    pub registers: Vec<Slot>,
    pub csrs: Vec<u16>,
    /// Set if it goes when a call ends.
    pub lifetime: Option<Lifetime>,
    /// The thread that it was set in, whose registers and memory it means.
    pub owner: Option<Viewpoint>,
    ty: Type,
    subject: Watchee,
    condition: Option<Bound>,
}

/// An expression with what its names meant in one frame.
struct Bound {
    expression: Expression,
    names: Vec<(String, Value)>,
}

impl Bound {
    fn new(expression: &Expression, scope: &mut FrameScope) -> Self {
        let mut bind = |name: &str| {
            let value = Expression::parse("expression", name).ok()?.evaluate(scope).ok()?;
            Some((name.to_owned(), value))
        };
        let names = expression.names().into_iter().filter_map(&mut bind).collect();
        Self { expression: expression.clone(), names }
    }

    fn bits(&self, code: &CodeMap, execution: &mut dyn Execution) -> Option<Term> {
        let scope = &mut FrameScope::new(code, execution).with_names(&self.names);
        self.expression.evaluate(scope).ok()?.bits(scope).ok()
    }

    fn address(&self, scope: &mut FrameScope) -> Option<u64> {
        match self.expression.evaluate(scope).ok()?.place {
            Place::Memory { address, .. } => address.as_u64(),
            _ => None,
        }
    }
}

enum Watchee {
    Memory(u64),
    Register(Slot),
    /// Memory behind a pointer that was null when the watchpoint was set.
    Pointee(Bound),
    Computed(Bound),
}

/// A watched value at one moment.
#[derive(Clone, PartialEq)]
pub(crate) enum Sample {
    Scalar(Term),
    Bytes(Vec<u8>),
    Unreadable,
}

impl Watched {
    pub fn new(
        text: &str,
        access: WatchAccess,
        code: &CodeMap,
        scope: &mut FrameScope,
    ) -> Result<Self, Error> {
        let expression = Expression::parse("expression", text)?;
        let value = expression.evaluate(scope)?;
        let kind = match access {
            WatchAccess::Change => WatchKind::Change,
            WatchAccess::Read => WatchKind::Read,
            WatchAccess::Any => WatchKind::Access,
        };
        let refuse = |why: &str| Error::refused(format!("cannot watch `{text}`: {why}"));
        let (pointers, bases) = (scope.memory_read.clone(), scope.registers_read.clone());
        let follows = access == WatchAccess::Change && pointers.len() + bases.len() > 0;
        let (subject, memory, registers) = match &value.place {
            Place::Memory { address: term, .. } => {
                let address = term.as_u64().ok_or_else(|| refuse("its address is symbolic"))?;
                let length = Some(value.ty.size()).filter(|size| (1..=MOST_WATCHED).contains(size));
                let length = length.ok_or_else(|| {
                    refuse("its size is unknown or over 1 MiB; cast it, as in `*(u64*)ADDRESS`")
                })?;
                if follows && address < PAGE_SIZE && scope.load(*term, 1, Moment::Now).is_err() {
                    (Watchee::Pointee(Bound::new(&expression, scope)), pointers, bases)
                } else {
                    (Watchee::Memory(address), vec![Watch { address, length, kind }], Vec::new())
                }
            }
            _ if access != WatchAccess::Change => {
                return Err(refuse("only memory can be watched for reads"));
            }
            Place::Register { name, .. }
                if let Some(slot) = code.registers.named(name).and_then(|it| it.slot()) =>
            {
                (Watchee::Register(slot), Vec::new(), vec![slot])
            }
            Place::OptimisedOut => return Err(refuse("it is optimised out here")),
            Place::Vector { .. } if value.ty.size() > 16 => {
                return Err(refuse("it has over 128 bits; name a lane, as in `$v8[0]`"));
            }
            _ if scope.memory_read.len() + scope.registers_read.len() + scope.csrs_read.len()
                == 0 =>
            {
                return Err(refuse(
                    "it is a constant; to watch an address, write `*(u64*)ADDRESS`",
                ));
            }
            _ => {
                let (memory, registers) = (scope.memory_read.clone(), scope.registers_read.clone());
                (Watchee::Computed(Bound::new(&expression, scope)), memory, registers)
            }
        };
        let is_computed = matches!(subject, Watchee::Computed(_));
        Ok(Self {
            csrs: if is_computed { scope.csrs_read.clone() } else { Vec::new() },
            text: text.to_owned(),
            access,
            memory,
            registers,
            ty: value.ty,
            subject,
            lifetime: None,
            owner: None,
            condition: None,
        })
    }

    /// Takes its address as a physical one.
    pub fn make_physical(&mut self, code: &CodeMap) -> Result<(), Error> {
        if code.model.environment() == Environment::User {
            return Err(Error::refused("a process has no physical addresses"));
        }
        let address =
            if let Watchee::Memory(address) = self.subject { in_window(address) } else { None };
        let address = address.ok_or_else(|| {
            Error::refused("-physical takes memory at a physical address, as in `*(u64*)0x80001000`; `translate` finds one")
        })?;
        self.subject = Watchee::Memory(address);
        self.memory.iter_mut().for_each(|watch| watch.address = address);
        self.text.insert_str(0, "-physical ");
        Ok(())
    }

    /// Whether it is, or is worked out from, a variable of the scope's call. An object that such a
    /// variable only pointed to lives on. Static variables lie below `stack`.
    pub fn needs_frame(&self, stack: u64, scope: &mut FrameScope) -> bool {
        let Ok(expression) = Expression::parse("expression", &self.text) else { return false };
        let names = expression.names();
        let mut named = scope.variables().into_iter().filter(|it| names.contains(&&*it.name));
        named.any(|variable| match (&variable.location, &self.subject) {
            (&Location::Memory(start), Watchee::Memory(address)) => {
                let own = start..start.saturating_add(variable.ty.size());
                let is_in_array = !variable.ty.is_scalar() && variable.ty.size() == 0;
                start >= stack && (own.contains(address) || is_in_array)
            }
            (_, Watchee::Memory(_)) => false,
            (&Location::Memory(start), _) => start >= stack,
            _ => true,
        })
    }

    /// Whether it is one place, rather than something that is worked out anew.
    pub fn is_fixed(&self) -> bool {
        matches!(self.subject, Watchee::Memory(_) | Watchee::Register(_))
    }

    pub fn set_condition(
        &mut self,
        condition: Option<&Expression>,
        scope: &mut FrameScope,
    ) -> Result<(), Error> {
        condition.map(|condition| condition.truth(scope)).transpose()?;
        self.condition = condition.map(|condition| Bound::new(condition, scope));
        Ok(())
    }

    /// A condition that is symbolic or has no value counts as true, since it may be.
    pub fn condition_holds(&self, code: &CodeMap, execution: &mut dyn Execution) -> bool {
        let bits = self.condition.as_ref().and_then(|condition| condition.bits(code, execution));
        bits.is_none_or(|bits| !bits.is_zero())
    }

    /// The memory that it depends on at this moment, which moves with the pointers that it reads.
    pub fn present_memory(&self, code: &CodeMap, execution: &mut dyn Execution) -> Vec<Watch> {
        let (Watchee::Pointee(bound) | Watchee::Computed(bound)) = &self.subject else {
            return self.memory.clone();
        };
        let scope = &mut FrameScope::new(code, execution).with_names(&bound.names);
        if matches!(self.subject, Watchee::Pointee(_)) {
            let (length, kind) = (self.ty.size(), WatchKind::Change);
            let pointee = bound.address(scope).map(|address| Watch { address, length, kind });
            scope.memory_read.extend(pointee);
        } else if let Ok(value) = bound.expression.evaluate(scope) {
            _ = value.bits(scope);
        }
        std::mem::take(&mut scope.memory_read)
    }

    fn sample_at(&self, address: u64, execution: &mut dyn Execution) -> Sample {
        let (size, machine) = (self.ty.size(), execution.machine());
        if size <= 8 && self.ty.is_scalar() {
            let loaded = machine.load(address, size as u32);
            return loaded.map_or(Sample::Unreadable, |value| Sample::Scalar(value.term()));
        }
        let mut bytes = vec![0; size as usize];
        machine
            .read_bytes(address, &mut bytes)
            .map_or(Sample::Unreadable, |()| Sample::Bytes(bytes))
    }

    pub fn is_in_reach_of(&self, actor: Viewpoint) -> bool {
        self.owner.is_none_or(|owner| owner.space == actor.space)
    }

    /// As its own thread sees it, or another of that process if that one is not there.
    pub fn sample(&self, code: &CodeMap, execution: &mut dyn Execution) -> Sample {
        let mut sample = self.sample_as_owner(code, execution);
        if code.is_board && sample == Sample::Unreadable {
            // Each hart has its own page tables, and the owner's may be off.
            let shown = execution.viewpoint().hart;
            let seen = execution.viewpoints().into_iter().find_map(|viewer| {
                execution.show(viewer.hart);
                Some(self.sample_here(code, execution)).filter(|it| *it != Sample::Unreadable)
            });
            execution.show(shown);
            sample = seen.unwrap_or(sample);
        }
        sample
    }

    fn sample_as_owner(&self, code: &CodeMap, execution: &mut dyn Execution) -> Sample {
        let shown = execution.viewpoint();
        let Some(owner) = self.owner.filter(|owner| *owner != shown) else {
            return self.sample_here(code, execution);
        };
        let viewers = execution.viewpoints().into_iter().filter(|it| it.space == owner.space);
        let Some(viewer) = viewers.min_by_key(|it| *it != owner) else { return Sample::Unreadable };
        execution.show(viewer.hart);
        let sample = self.sample_here(code, execution);
        execution.show(shown.hart);
        sample
    }

    fn sample_here(&self, code: &CodeMap, execution: &mut dyn Execution) -> Sample {
        let scalar = match &self.subject {
            Watchee::Memory(address) => return self.sample_at(*address, execution),
            Watchee::Pointee(bound) => {
                let address =
                    bound.address(&mut FrameScope::new(code, execution).with_names(&bound.names));
                return address.map_or(Sample::Unreadable, |at| self.sample_at(at, execution));
            }
            Watchee::Register(slot) => {
                execution.machine().register(*slot).ok().map(|value| value.term())
            }
            Watchee::Computed(bound) => bound.bits(code, execution),
        };
        scalar.map_or(Sample::Unreadable, Sample::Scalar)
    }

    /// Whether the instruction that caused `stop`, and took the value from `before` to `after`, is a hit.
    pub fn is_hit(&self, stop: &Stop, before: &Sample, after: &Sample) -> bool {
        match (self.access, &self.subject) {
            (_, Watchee::Computed(_)) => {
                before != after && *before != Sample::Unreadable && *after != Sample::Unreadable
            }
            (WatchAccess::Change, _) => before != after && !matches!(stop, Stop::Breakpoint { .. }),
            _ => matches!(stop, Stop::Watch { watch, .. } if self.memory.contains(watch)),
        }
    }

    pub fn show(&self, sample: &Sample, scope: &mut FrameScope) -> String {
        let value = match sample {
            Sample::Scalar(bits) => {
                Value::new(self.ty.clone(), bits.resize(bits.width().max(self.ty.bits()), false))
            }
            Sample::Bytes(bytes) => Value {
                ty: self.ty.clone(),
                place: Place::Bytes(bytes.iter().copied().map(Some).collect()),
                spelling: None,
            },
            Sample::Unreadable => return "unreadable".to_owned(),
        };
        value.format(scope, Radix::Natural).unwrap_or_else(|problem| problem.to_string())
    }
}
