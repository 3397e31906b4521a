//! What the names in a contract or a hint stand for.

use crate::task::Task;
use strata_isa::{Hart, Model, Slot};
use strata_program::{Program, Type};
use strata_property::{Moment, Problem, Scope, Value};
use strata_symbolic::{Explorer, Path, Unreadable, arbitrary};
use strata_term::Term;

/// A machine state, as a property reads it.
pub trait State {
    fn slot(&mut self, slot: Slot) -> Term;
    /// The address has 64 bits.
    fn inspect(&mut self, address: Term, size: u32) -> Result<Term, Unreadable>;
}

pub struct OnPath<'a>(pub &'a mut Explorer, pub &'a Path);

impl State for OnPath<'_> {
    fn slot(&mut self, slot: Slot) -> Term {
        self.1.hart.term(slot)
    }

    fn inspect(&mut self, address: Term, size: u32) -> Result<Term, Unreadable> {
        match address.as_u64() {
            Some(at) if self.1.memory.base().region_at(at).is_none() => Ok(arbitrary(8 * size)),
            _ => self.0.load(self.1, address, size),
        }
    }
}

/// A state of which nothing is known.
pub struct Anything<'a>(pub &'a Model);

impl State for Anything<'_> {
    fn slot(&mut self, slot: Slot) -> Term {
        arbitrary(self.0.slot_info(slot).width)
    }

    fn inspect(&mut self, _: Term, size: u32) -> Result<Term, Unreadable> {
        Ok(arbitrary(8 * size))
    }
}

pub struct Known<'a>(pub &'a Hart, pub &'a strata_machine::Memory);

impl State for Known<'_> {
    fn slot(&mut self, slot: Slot) -> Term {
        self.0.term(slot)
    }

    fn inspect(&mut self, address: Term, size: u32) -> Result<Term, Unreadable> {
        let value = address.as_u64().and_then(|address| self.1.peek_value(address, size).ok());
        Ok(value
            .map_or_else(|| arbitrary(8 * size), |value| Term::constant(8 * size, value.into())))
    }
}

#[derive(Clone)]
pub struct Binding {
    pub name: String,
    pub now: Value,
    pub entry: Value,
}

impl Binding {
    pub fn fixed(name: &str, value: Value) -> Self {
        Self { name: name.to_owned(), now: value.clone(), entry: value }
    }
}

pub struct Names<'a> {
    task: &'a Task,
    bindings: &'a [Binding],
    now: &'a mut dyn State,
    /// If not the task's own start.
    pub entry: Option<&'a mut dyn State>,
    pub allows_valid: bool,
}

impl<'a> Names<'a> {
    pub fn new(task: &'a Task, bindings: &'a [Binding], now: &'a mut dyn State) -> Self {
        Self { task, bindings, now, entry: None, allows_valid: false }
    }

    fn at<T>(&mut self, moment: Moment, read: impl FnOnce(&mut dyn State) -> T) -> T {
        match (moment, &mut self.entry) {
            (Moment::Now, _) => read(self.now),
            (Moment::Entry, Some(entry)) => read(*entry),
            (Moment::Entry, None) => {
                read(&mut OnPath(&mut self.task.reader.borrow_mut(), &self.task.start))
            }
        }
    }
}

impl Scope for Names<'_> {
    fn xlen(&self) -> u32 {
        self.task.model.xlen()
    }

    fn program(&self) -> Option<&Program> {
        Some(&self.task.program)
    }

    fn variable(&mut self, name: &str, at: Moment) -> Result<Option<Value>, Problem> {
        match self.bindings.iter().find(|binding| binding.name == name) {
            Some(binding) => {
                Ok(Some(if at == Moment::Now { &binding.now } else { &binding.entry }.clone()))
            }
            None if name == "result" && self.allows_valid => {
                Err("a precondition cannot mention `result`".into())
            }
            None if name == "result" => {
                Err(format!("`{}` has no result here", self.task.function.name).into())
            }
            None => Ok(None),
        }
    }

    fn register(&mut self, name: &str, at: Moment) -> Result<Option<Value>, Problem> {
        let model = self.task.model.clone();
        // The engines do not keep the pc or the counters as terms.
        let is_kept = |slot: &Slot| {
            !matches!(
                model.slot_info(*slot).kind,
                strata_isa::SlotKind::Pc | strata_isa::SlotKind::Counter
            )
        };
        Ok(model.slot(name).filter(is_kept).map(|slot| {
            let bits = self.at(at, |state| state.slot(slot));
            let ty = match model.slot_info(slot).kind {
                strata_isa::SlotKind::Integer(_) => Type::signed(bits.width()),
                _ => Type::unsigned(64),
            };
            Value::new(ty.clone(), bits.zero_extend(ty.bits()))
        }))
    }

    fn load(&mut self, address: Term, bytes: u32, at: Moment) -> Result<Term, Problem> {
        self.at(at, |state| state.inspect(address.zero_extend(64), bytes))
            .map_err(Problem::unreadable)
    }

    fn valid(&mut self, _: Term, _: Term) -> Result<Term, Problem> {
        let misplaced = || "`valid` gives a parameter a buffer, so it belongs in --requires".into();
        self.allows_valid.then_some(Term::TRUE).ok_or_else(misplaced)
    }

    fn call(&mut self, name: &str, arguments: &[Term], _: Moment) -> Result<Value, Problem> {
        let result = self.task.definitions.call(name, arguments)?;
        Ok(Value::new(Type::signed(64), self.task.definitions.fold(result)))
    }

    fn known_names(&self) -> Vec<String> {
        self.bindings.iter().map(|binding| binding.name.clone()).collect()
    }
}
