//! Stubs on the concrete machine. They give what the input says that they do.

use super::start::Start;
use crate::setup::Setup;
use crate::task::Task;
use std::collections::BTreeMap;
use strata_concrete::ConcreteMachine;
use strata_isa::Slot;
use strata_machine::Use;
use strata_platform::Preparation;
use strata_program::{Type, format_scalar};
use strata_symbolic::{Edit, Ghost, Step, Storage, Surroundings};
use strata_term::Term;

const MOST_EDITS: usize = 1 << 16;
const MOST_RESULTS_SHOWN: usize = 16;

pub(super) struct Run<'a> {
    task: &'a Task,
    start: &'a Start<'a>,
    pub machine: ConcreteMachine,
    pub setup: Setup,
    ghosts: BTreeMap<Ghost, Term>,
    outside_calls: u32,
    results: usize,
    /// What has gone wrong in the present step.
    problem: Option<Step>,
}

impl<'a> Run<'a> {
    pub fn new(
        task: &'a Task,
        start: &'a Start<'a>,
        machine: ConcreteMachine,
        setup: Setup,
    ) -> Self {
        Self {
            task,
            start,
            machine,
            setup,
            ghosts: BTreeMap::new(),
            outside_calls: 0,
            results: 0,
            problem: None,
        }
    }

    /// `None` unless the machine stands in a stub.
    pub fn step_stub(&mut self) -> Option<Step> {
        let task = self.task;
        let step = task.start.stubs.step(&task.model, self.machine.pc(), self)?;
        let step = self.problem.take().unwrap_or(step);
        if let Step::Goes(next_pc) = step {
            self.set_register(task.model.pc(), next_pc);
        }
        Some(step)
    }

    fn number(&self, term: Term) -> u64 {
        self.start.input.value(term) as u64
    }

    fn keep(&mut self, edit: Edit) {
        if self.setup.edits.len() < MOST_EDITS {
            self.setup.edits.push((self.machine.tick(), edit));
        }
    }

    fn change(&mut self, change: Preparation) {
        let mut hart = self.machine.hart().clone();
        if change.apply(&mut hart, self.machine.memory_mut()).is_none() {
            self.problem = Some(Step::Unsupported("two areas are in one place".to_owned()));
        }
        match change {
            Preparation::Map { .. } => self.setup.changes.push(change),
            Preparation::Write { start, bytes } => {
                (start..).zip(bytes).for_each(|(at, byte)| {
                    self.keep(Edit::Memory(at, Term::constant(8, byte.into())))
                });
            }
            _ => {}
        }
    }

    /// The address of an access that happens and is permitted.
    fn access(&mut self, address: Term, size: u32, when: Term, wanted: Use) -> Option<u64> {
        let address = Some(self.number(address)).filter(|_| self.start.input.holds(when))?;
        if let Err(error) = self.machine.memory().check(address, size.into(), wanted) {
            self.problem.get_or_insert(Step::Fails(error.to_string()));
            return None;
        }
        Some(address)
    }
}

impl Storage for Run<'_> {
    fn register(&mut self, slot: Slot) -> Term {
        self.machine.hart().term(slot)
    }

    fn load(&mut self, address: Term, size: u32, when: Term) -> Term {
        let address = self.access(address, size, when, Use::Read);
        let value =
            address.and_then(|address| self.machine.memory().peek_value(address, size).ok());
        Term::constant(8 * size, value.unwrap_or_default().into())
    }

    fn store(&mut self, address: Term, value: Term, when: Term) {
        let size = value.width() / 8;
        if let Some(start) = self.access(address, size, when, Use::Write) {
            self.change(Preparation::Write {
                start,
                bytes: self.number(value).to_le_bytes()[..size as usize].to_vec(),
            });
        }
    }

    fn set_register(&mut self, slot: Slot, value: Term) {
        let value = self.start.input.evaluate(value);
        self.machine.hart_mut().set_term(slot, value);
        self.keep(Edit::Register(slot, value));
    }
}

impl Surroundings for Run<'_> {
    fn ghost(&mut self, ghost: Ghost) -> Term {
        self.ghosts
            .get(&ghost)
            .copied()
            .unwrap_or_else(|| self.start.input.evaluate(self.task.start.ghost(ghost)))
    }

    fn set_ghost(&mut self, ghost: Ghost, value: Term) {
        let (old, new) = (self.ghost(ghost), self.start.input.evaluate(value));
        self.ghosts.insert(ghost, new);
        let Ghost::Size(home) = ghost else { return };
        let Some(area) = self.task.start.memory.unknown_at(home).filter(|_| old != new) else {
            return;
        };
        let (start, size) = (self.number(area.address()), self.number(new));
        self.change(Preparation::Unmap { start, size: self.number(old) });
        self.change(Preparation::Map { start, size, name: "[heap]".to_owned() });
        self.start.fill(area, start, size).into_iter().for_each(|change| self.change(change));
    }

    fn forget_memory(&mut self, _: &[Term]) -> bool {
        let (task, memory) = (self.task, &self.task.start.memory);
        self.outside_calls += 1;
        for area in memory.unknown()[1..]
            .iter()
            .chain(memory.globals())
            .filter(|_| self.start.outside_writes)
        {
            let after = area.after_calls(self.outside_calls);
            if task.mentions(after.contents) {
                let size = if memory.unknown_at(area.start).is_some() {
                    self.ghost(Ghost::Size(area.start))
                } else {
                    area.size
                };
                self.start
                    .fill(&after, self.number(area.address()), self.number(size))
                    .into_iter()
                    .for_each(|change| self.change(change));
                self.setup.facts.push((
                    format!("what outside call {} changes", self.outside_calls),
                    area.name.to_string(),
                ));
            }
        }
        true
    }

    fn note_result(&mut self, function: &str, ty: &Type, value: Term) {
        self.results += 1;
        if self.results <= MOST_RESULTS_SHOWN {
            let earlier = self
                .setup
                .facts
                .iter()
                .filter(|fact| fact.0.starts_with(&format!("{function}()")))
                .count();
            let name = if earlier == 0 {
                format!("{function}()")
            } else {
                format!("{function}(), call {}", earlier + 1)
            };
            self.setup.facts.push((name, format_scalar(ty, self.number(value))));
        }
    }
}
