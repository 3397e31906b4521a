//! The concrete machine that an input stands for.

use crate::setup::Setup;
use crate::task::Task;
use itertools::Itertools;
use std::sync::Arc;
use strata_concrete::{ConcreteMachine, Engine};
use strata_isa::abi;
use strata_machine::{HostAccess, Journal, NoPlatform};
use strata_platform::Preparation;
use strata_platform::{Call, Options, PlatformKind, launch};
use strata_program::{Argument, OutsideKind, Type, format_scalar};
use strata_smt::Solution;
use strata_symbolic::{Path, Unknown};
use strata_term::Term;

const MOST_WORDS_SHOWN: usize = 8;

#[derive(Clone)]
pub(super) struct Start<'a> {
    task: &'a Task,
    pub input: Solution,
    /// Those that hold what the input says. The others are as the file has them.
    globals: Vec<&'a Unknown>,
    /// Whether outside functions change memory as the input says.
    pub outside_writes: bool,
}

impl<'a> Start<'a> {
    pub fn new(task: &'a Task, input: &Solution) -> Self {
        let globals =
            task.start.memory.globals().iter().filter(|global| task.mentions(global.symbol()));
        Self {
            task,
            input: input.clone(),
            globals: globals.collect(),
            outside_writes: !task.layout.outside.is_empty(),
        }
    }

    fn moved(&self) -> Vec<Term> {
        let shifts = self.task.start.memory.unknown().iter().flat_map(|area| area.shift.leaves());
        shifts.filter(|&shift| self.input.value(shift) != 0).collect()
    }

    fn with_shifts(&self, shifts: &[Term], value: impl Fn(Term) -> u128) -> Self {
        let mut other = self.clone();
        shifts.iter().for_each(|&shift| other.input.set(shift, shift.like(value(shift))));
        other
    }

    /// `None` if everything is at home already.
    pub fn at_home(&self) -> Option<Self> {
        let moved = self.moved();
        (!moved.is_empty()).then(|| self.with_shifts(&moved, |_| 0))
    }

    /// Starts that each leave something out, those that leave out most first.
    pub fn plainer(&self) -> Vec<Self> {
        let (mut all, moved) = (Vec::from_iter(self.at_home()), self.moved());
        all.extend(self.outside_writes.then(|| Self { outside_writes: false, ..self.clone() }));
        all.extend((self.globals.len() > 1).then(|| Self { globals: Vec::new(), ..self.clone() }));
        for index in 0..self.globals.len() {
            all.push(self.clone());
            all.last_mut().iter_mut().for_each(|other| _ = other.globals.remove(index));
        }
        for &shift in &moved {
            all.extend((moved.len() > 1).then(|| self.with_shifts(&[shift], |_| 0)));
            // Often only the low bits matter.
            let low = self.input.value(shift) % 64;
            all.extend(
                (low != 0 && low != self.input.value(shift))
                    .then(|| self.with_shifts(&[shift], |_| low)),
            );
        }
        all
    }

    pub fn machine(&self, arguments: &[Argument]) -> Option<(ConcreteMachine, Setup)> {
        let (task, input) = (self.task, &self.input);
        let machine = |hart, memory, platform| {
            // The input is the solver's and not the user's, so the run may change no file.
            let mut journal = Journal::default();
            journal.set_access(HostAccess::ReadOnly);
            ConcreteMachine::new(task.model.clone(), hart, memory, platform, journal, Engine::Sail)
        };
        if task.midway.is_some() {
            let Path { mut hart, memory, .. } = task.start.with_witness(input.clone())?;
            hart.map_terms(|term| input.evaluate(term));
            let memory = memory.concrete(|term| input.value(term) as u64).ok()?;
            return Some((machine(hart, memory, Box::new(NoPlatform)), Setup::default()));
        }
        let options = Options {
            platform: Some(PlatformKind::Linux),
            sysroot: task.sysroot.clone(),
            call: Some(Call { function: task.function.clone(), arguments: arguments.to_vec() }),
            console: Some(Arc::new(|_, _, _| {})),
            no_stdin: true,
            ..Options::default()
        };
        let mut launched = launch(&task.program, &task.model, &options).ok()?;
        let mut setup = Setup::default();
        self.set_globals(&mut setup);
        self.place_areas(&mut setup)?;
        setup
            .changes
            .iter()
            .try_for_each(|change| change.apply(&mut launched.hart, &mut launched.memory))?;
        Some((machine(launched.hart, launched.memory, launched.platform), setup))
    }

    fn number(&self, term: Term) -> u64 {
        self.input.value(term) as u64
    }

    fn write(&self, start: u64, value: Term) -> Preparation {
        Preparation::Write {
            start,
            bytes: self.number(value).to_le_bytes()[..value.width() as usize / 8].to_vec(),
        }
    }

    /// Gives the area at `start` the contents that the input has for it.
    pub fn fill(&self, area: &Unknown, start: u64, size: u64) -> Vec<Preparation> {
        if !area.symbol().is_memory() {
            return vec![self.write(start, area.contents.read(Term::word(0), size as u32))];
        }
        let bytes = self
            .input
            .bytes_of(area.contents)
            .into_iter()
            .filter(|&(at, byte)| at < size && byte != 0);
        let writes =
            bytes.map(|(at, byte)| Preparation::Write { start: start + at, bytes: vec![byte] });
        [Preparation::Clear { start, size }].into_iter().chain(writes).collect()
    }

    fn set_globals(&self, setup: &mut Setup) {
        for outside in
            self.task.layout.outside.iter().filter(|outside| outside.kind == OutsideKind::Variable)
        {
            setup.changes.push(Preparation::Map {
                start: outside.address,
                size: outside.size,
                name: outside.name.clone(),
            });
        }
        for global in &self.globals {
            setup.changes.extend(self.fill(global, global.start, global.capacity));
            let name = if &*global.name == "data" {
                format!("the data at {:#x}", global.start)
            } else {
                global.name.to_string()
            };
            setup.facts.push((name.clone(), self.describe(global)));
            setup.globals.push(name);
        }
    }

    fn describe(&self, global: &Unknown) -> String {
        if !global.symbol().is_memory() {
            let declared =
                self.task.program.global(&global.name).map(|it| it.ty).filter(Type::is_scalar);
            let ty = declared.unwrap_or(Type::unsigned(8 * global.capacity as u32));
            return format_scalar(&ty, self.number(global.symbol()));
        }
        let bytes = self.input.bytes_of(global.contents).into_iter();
        let words = bytes
            .filter(|&(at, byte)| at < global.capacity && byte != 0)
            .map(|(at, _)| at & !7)
            .dedup();
        let word = |at: u64| {
            format!(
                "{:#x} at byte {at}",
                self.number(
                    global.contents.read(Term::word(at), (global.capacity - at).min(8) as u32)
                )
            )
        };
        let mut shown: Vec<String> = words.take(MOST_WORDS_SHOWN + 1).map(word).collect();
        shown.iter_mut().skip(MOST_WORDS_SHOWN).for_each(|last| *last = "...".to_owned());
        if shown.is_empty() {
            "zeros".to_owned()
        } else {
            format!("zeros, with {}", shown.join(", "))
        }
    }

    /// Moves the stack and the buffers, and makes those that are no argument.
    fn place_areas(&self, setup: &mut Setup) -> Option<()> {
        let (task, stack) = (self.task, self.task.start.memory.unknown().first()?);
        let is_moved = |area: &Unknown| self.number(area.shift) != 0;
        let mut arrivals = Vec::new();
        if is_moved(stack) {
            let start = self.number(stack.address());
            setup.changes.push(Preparation::Unmap { start: stack.start, size: stack.capacity });
            arrivals.push(Preparation::Map {
                start,
                size: stack.capacity,
                name: "[stack]".to_owned(),
            });
            setup.facts.push((
                format!("${}", abi::name::SP),
                format!("{:#x}", start + (task.layout.stack_pointer - stack.start)),
            ));
        }
        for buffer in task
            .buffers
            .iter()
            .filter(|buffer| is_moved(&buffer.area) || buffer.parameter.is_none())
        {
            let contents = buffer.contents(&self.input)?;
            let (start, size) = (self.number(buffer.area.address()), self.number(buffer.area.size));
            setup.changes.push(Preparation::Unmap { start: buffer.area.start, size });
            arrivals.push(Preparation::Map { start, size, name: "[buffer]".to_owned() });
            arrivals.extend(self.fill(&buffer.area, start, size));
            setup.facts.extend(buffer.holder.map(|_| (buffer.name.clone(), contents.to_string())));
            setup.facts.extend(
                is_moved(&buffer.area)
                    .then(|| (format!("&{}[0]", buffer.name), format!("{start:#x}"))),
            );
        }
        if arrivals.is_empty() {
            return Some(());
        }
        setup.changes.extend(arrivals);
        let seen_at = |home: u64| {
            Some(
                home - task.start.memory.area_at(home)?.start
                    + self.number(task.start.memory.area_at(home)?.address()),
            )
        };
        for (home, pointer) in task.buffers.iter().filter_map(|buffer| buffer.holder) {
            setup.changes.push(self.write(seen_at(home)?, pointer));
        }
        let entry =
            task.layout.entry_state(&task.inputs.iter().map(|input| input.value).collect_vec());
        for (home, value) in entry.stack {
            setup.changes.push(self.write(seen_at(home)?, value));
        }
        for (name, _) in entry.registers {
            let slot = task.model.slot(name)?;
            setup
                .changes
                .push(Preparation::Register(slot, self.number(task.start.hart.term(slot))));
        }
        Some(())
    }
}
