//! The paths of a TRIL function, found with the interpreter on terms.
//!
//! A run follows one input, its witness, and notes each decision. Any of those can then be turned,
//! by asking the solver for an input that agrees up to there and then goes the other way.

use crate::{Addresses, Event, Fault, FunctionId, Interpreter, NodeId, Unit, World};
use std::ops::Range;
use std::rc::Rc;
use strata_smt::Solution;
use strata_symbolic::arbitrary;
use strata_term::Term;

/// A call on terms, and how far each of its paths is followed.
pub(crate) struct Call<'a> {
    pub unit: &'a Unit,
    pub addresses: &'a Addresses,
    pub function: FunctionId,
    pub stack: Range<u64>,
    pub arguments: Vec<Term>,
    pub memory: Term,
    /// If set, an access anywhere else is a fault.
    pub mapped: Option<Vec<Range<u64>>>,
    pub most_decisions: usize,
    pub most_nodes: usize,
}

pub(crate) enum End {
    Returned(Option<Term>),
    Faulted,
    /// It was still running at the bound.
    Cut,
}

pub(crate) struct Run {
    pub end: End,
    pub memory: Term,
    /// What held at each decision.
    pub conditions: Rc<[Term]>,
    /// The node of each decision.
    pub places: Vec<(FunctionId, Option<NodeId>)>,
}

/// A way that no run has gone yet: as `conditions` say up to `index`, and there the other way.
pub(crate) struct Turn {
    conditions: Rc<[Term]>,
    pub index: usize,
}

impl Turn {
    pub fn question(&self) -> Vec<Term> {
        [&self.conditions[..self.index], &[self.conditions[self.index].not()]].concat()
    }
}

impl Run {
    /// The turns from this run, which came of `origin`. Earlier ones belong to earlier runs.
    pub fn turns(&self, origin: Option<&Turn>) -> impl Iterator<Item = Turn> + use<> {
        let conditions = self.conditions.clone();
        let first = origin.map_or(0, |turn| turn.index + 1);
        (first..conditions.len()).map(move |index| Turn { conditions: conditions.clone(), index })
    }
}

struct Following<'a> {
    witness: &'a Solution,
    memory: Term,
    conditions: Vec<Term>,
    calls: u32,
    mapped: Option<&'a [Range<u64>]>,
}

impl Following<'_> {
    fn check(&mut self, address: Term, bytes: u32) -> Result<(), Fault> {
        let holds = |range: &Range<u64>| {
            let room = (range.end - range.start).checked_sub(bytes.into())?;
            Some(address.sub(Term::word(range.start)).ule(Term::word(room)))
        };
        let is_mapped =
            self.mapped.map_or(Term::TRUE, |ranges| Term::any(ranges.iter().filter_map(holds)));
        match is_mapped.as_bool().unwrap_or_else(|| self.decide(is_mapped)) {
            true => Ok(()),
            false => Err(Fault::Unavailable("there is no memory there".to_owned())),
        }
    }
}

impl World for Following<'_> {
    fn load(&mut self, address: Term, bytes: u32) -> Result<Term, Fault> {
        self.check(address, bytes)?;
        Ok(self.memory.read(address, bytes))
    }

    fn store(&mut self, address: Term, value: Term) -> Result<(), Fault> {
        self.check(address, value.width() / 8)?;
        self.memory = self.memory.write(address, value);
        Ok(())
    }

    fn decide(&mut self, condition: Term) -> bool {
        let holds = self.witness.holds(condition);
        let taken = if holds { condition } else { condition.not() };
        if !self.conditions.contains(&taken) {
            self.conditions.push(taken);
        }
        holds
    }

    fn call(&mut self, _: &str) -> Result<Term, Fault> {
        self.calls += 1;
        self.memory = Term::memory(&format!("$memory after call {}", self.calls));
        Ok(Term::symbol(&format!("$result of call {}", self.calls), 64))
    }
}

impl Call<'_> {
    /// `observe` sees each event, with the function in which its step began and the conditions.
    pub fn follow(
        &self,
        witness: &Solution,
        mut observe: impl FnMut(&Interpreter, FunctionId, Event, &[Term]),
    ) -> Run {
        let mut world = Following {
            witness,
            memory: self.memory,
            conditions: Vec::new(),
            calls: 0,
            mapped: self.mapped.as_deref(),
        };
        let (stack, mut places, mut end) = (self.stack.clone(), Vec::new(), End::Cut);
        let mut interpreter = Interpreter::new(self.unit, self.addresses, stack);
        let entered = interpreter.enter(self.function, &self.arguments, &mut world);
        for _ in 0..self.most_nodes {
            let Some(top) = entered.is_ok().then(|| interpreter.top()) else { break };
            let place = (top.function, top.next_node());
            let event = interpreter.step(&mut world);
            places.resize(world.conditions.len(), place);
            if let Ok(event) = event {
                observe(&interpreter, place.0, event, &world.conditions);
            }
            match event {
                Ok(Event::Finished(result)) => end = End::Returned(result),
                Err(Fault::StackOverflow) => {}
                Err(_) => end = End::Faulted,
                Ok(_) if places.len() <= self.most_decisions => continue,
                Ok(_) => {}
            }
            break;
        }
        Run { end, memory: world.memory, conditions: world.conditions.into(), places }
    }
}

/// A value of which nothing is known, for a node of this type.
pub(crate) fn unknown(ty: Option<crate::Type>) -> Term {
    ty.map_or(Term::FALSE, |ty| arbitrary(ty.bits()))
}
