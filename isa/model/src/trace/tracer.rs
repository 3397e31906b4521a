//! Makes traces, as the host of the evaluator.

use super::bits::{demanded, kept_by, source_of_bit};
use super::cells::{Assumption, CellMap, Role};
use super::{ARGUMENT, CELL, Effects, Input, Notices, Trace};
use crate::coalesce::coalesce;
use crate::hart::Home;
use crate::merge::{self, MergingHost, Path};
use crate::thread::Thread;
use crate::{Access, AccessKind, Host, HostStop, Request, SailError, Slot, SlotKind, Value};
use strata_sail::ir::{FunctionId, GlobalId};
use strata_term::{Op, Substitution, Term, TermMap};

/// Gives the value of so many bytes at a physical address.
pub type ReadMemory<'a> = &'a dyn Fn(u64, u32) -> Option<u64>;

/// How much is left unknown. A model that needs a known value is traced again at the next level.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    General,
    KnownArgument,
    KnownControl,
}

/// What a trace is of. Only an instruction's branches on data are merged: the others are followed.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Instruction,
    Function(ReadMemory<'a>),
    /// A tick that traps, having read nothing but page tables.
    Fault(ReadMemory<'a>),
}

impl CellMap {
    pub(super) fn trace(
        &mut self,
        cells: &[u64],
        (present, width, pinned): (u64, u32, u64),
        subject: Subject,
        start: &dyn Fn(&Tracer) -> Result<Thread, SailError>,
    ) -> Trace {
        let mut trace = None;
        for level in [Level::General, Level::KnownArgument, Level::KnownControl] {
            let pinned = if level == Level::General { pinned } else { u64::MAX };
            let argument = Argument { leaf: Term::symbol(ARGUMENT, width), present, pinned };
            let mut tracer =
                Tracer { map: self, cells, level, argument, subject, notes: Notes::default() };
            let effects = start(&tracer).ok().and_then(|thread| tracer.run(thread));
            let mask = if effects.is_some() { tracer.argument.pinned as u32 } else { u32::MAX };
            let Notes { assumptions, needs_more_known, .. } = tracer.notes;
            trace = Some(Trace { mask, value: present as u32 & mask, assumptions, effects });
            if !needs_more_known {
                break;
            }
        }
        trace.expect("there is a level")
    }
}

struct Argument {
    leaf: Term,
    present: u64,
    /// The bits that are assumed to be as they now are.
    pinned: u64,
}

/// An element of a register file's vector, lent to the register that some index names.
struct Borrowed {
    file: usize,
    index: Term,
    element: u32,
    is_written: bool,
}

#[derive(Default)]
struct Notes {
    assumptions: Vec<Assumption>,
    /// The branches that were followed, and that neither an assumption nor a pinned bit covers.
    conditions: Vec<Term>,
    settled: TermMap<Option<bool>>,
    facts: Vec<Term>,
    accesses: Vec<Access>,
    /// What a function has loaded, each with the bits that are assumed to be as they were.
    loaded: Vec<(u64, u64)>,
    borrowed: Vec<Borrowed>,
    written: Vec<GlobalId>,
    trap: Option<(Term, Term)>,
    notices: Notices,
    /// Whether it touches a float or vector unit, which it may mark as dirty.
    uses_unit: bool,
    uses_vectors: bool,
    needs_more_known: bool,
    is_spoilt: bool,
}

pub(super) struct Tracer<'a> {
    map: &'a mut CellMap,
    cells: &'a [u64],
    level: Level,
    argument: Argument,
    subject: Subject<'a>,
    notes: Notes,
}

impl Tracer<'_> {
    pub(super) fn start(
        &self,
        function: FunctionId,
        arguments: &[Value],
    ) -> Result<Thread, SailError> {
        let model = &self.map.model;
        let mut thread = Thread::start(model, model.replacement_of(function), arguments)?;
        thread.is_tracing = true;
        Ok(thread)
    }

    pub(super) fn pinned_argument(&self) -> Term {
        let Argument { leaf, present, pinned } = self.argument;
        let (mut whole, mut low) = (None, 0);
        while low < leaf.width() {
            let is_pinned = pinned >> low & 1 == 1;
            let run = if is_pinned { pinned >> low } else { !pinned >> low }.trailing_ones();
            let end = leaf.width().min(low + run);
            let source = if is_pinned { leaf.like(present.into()) } else { leaf };
            let part = source.extract(end - 1, low);
            (whole, low) = (Some(whole.map_or(part, |below| part.concat(below))), end);
        }
        whole.unwrap_or(leaf)
    }

    fn run(&mut self, thread: Thread) -> Option<Effects> {
        let (model, mut hart) = (self.map.model.clone(), self.map.unknown.clone());
        for (control, &number) in self.map.controls.iter().zip(&self.cells[model.slots().len()..]) {
            if control.leaf.is_none() {
                *hart.register_mut(control.register) = self.map.numbered[number as usize].clone();
            }
        }
        let path = merge::run(&model, thread, hart, self).ok().filter(|_| !self.notes.is_spoilt)?;
        let effects = match self.subject {
            Subject::Instruction => self.of_tick(&path),
            Subject::Function(_) => self.of_function(&path),
            Subject::Fault(_) => self.of_fault(&path),
        };
        let mut effects = self.simplified(effects?, &path.thread.facts);
        if self.notes.uses_vectors {
            let written = effects.writes.iter_mut().map(|write| &mut write.1);
            coalesce(
                &model,
                &mut effects.accesses,
                written.chain([&mut effects.guard, &mut effects.result]),
            );
        }
        Some(effects)
    }

    fn of_function(&mut self, path: &Path) -> Option<Effects> {
        let result = match &path.result {
            result if result.is_bool() => Term::bool(self.settle(result.as_term()?)?),
            result => result.as_some().map_or(Some(Term::ones(64)), Value::as_term)?,
        };
        let Argument { leaf, present, pinned } = self.argument;
        let guard = self.path_taken().and(has_bits(leaf, present, pinned));
        self.argument.pinned = 0;
        let accesses = std::mem::take(&mut self.notes.accesses);
        Some(Effects { guard, accesses, ..Effects::giving(result) })
    }

    fn of_fault(&mut self, path: &Path) -> Option<Effects> {
        let path_taken = self.path_taken();
        let effects = self.of_tick(path).filter(|effects| effects.trap.is_some())?;
        Some(Effects { fits: Term::TRUE, guard: effects.guard.and(path_taken), ..effects })
    }

    /// That the branches which were followed go the same way, given the assumptions and the argument.
    fn path_taken(&self) -> Term {
        let leaves = (0..).zip(&self.notes.accesses).map(|(at, it)| Term::loaded(at, 8 * it.size));
        let loaded = leaves
            .zip(&self.notes.loaded)
            .map(|(leaf, &(value, mask))| has_bits(leaf, value, mask));
        Term::all(loaded.chain(self.notes.conditions.iter().copied()))
    }

    fn of_tick(&mut self, path: &Path) -> Option<Effects> {
        let mut writes = Vec::new();
        for borrowed in self.notes.borrowed.iter().filter(|it| it.is_written) {
            let file = &self.map.files[borrowed.file];
            let home = Home { register: file.vector, element: Some(borrowed.element) };
            writes.push((self.cell_of(borrowed), path.hart.at(home)?.as_term()?));
        }
        let model = self.map.model.clone();
        for register in std::mem::take(&mut self.notes.written) {
            let is_here = |info: &&crate::SlotInfo| {
                info.kind != SlotKind::Pc && info.home.is_some_and(|it| it.register == register)
            };
            for info in model.slots().iter().filter(is_here) {
                let new = path.hart.term(info.slot);
                writes.extend((new != info.leaf).then(|| (Term::word(info.slot.0.into()), new)));
            }
            if let Some(cell) = self.map.cell_of[register.index()] {
                let new = self.control_write(cell, path.hart.register(register))?;
                writes.extend(new.map(|new| (Term::word(cell.into()), new)));
            }
        }
        Some(Effects {
            fits: Term::all(self.notes.conditions.iter().copied()),
            guard: Term::all(path.thread.facts.iter().copied()),
            accesses: std::mem::take(&mut self.notes.accesses),
            writes,
            result: path.hart.term(model.pc()),
            trap: self.notes.trap,
            notices: self.notes.notices,
        })
    }

    /// What a control cell becomes, or the inner `None` if it can be assumed to stay as it is.
    fn control_write(&mut self, cell: u16, value: &Value) -> Option<Option<Term>> {
        let (control, present) = (self.map.control(cell)?, self.cells[usize::from(cell)]);
        let Some(leaf) = control.leaf else {
            let number = is_known(value).then(|| self.map.number_of(value))?;
            return Some((number != present).then(|| Term::word(number)));
        };
        let whole = value.as_term()?;
        let new = whole.extract(whole.width() - 1, control.low);
        // An instruction that is there to change a register is not tied to the cases where it does not.
        let is_incidental = match control.role {
            Role::Steady => true,
            Role::Changing => self.notes.uses_unit && self.notes.trap.is_none(),
            Role::Mode | Role::Slot => false,
        };
        match kept_by(new, leaf, present) {
            Some(needed) if needed == 0 || is_incidental => {
                self.assume(cell, needed);
                Some(None)
            }
            _ => Some(Some(new)),
        }
    }

    fn cell_of(&self, borrowed: &Borrowed) -> Term {
        borrowed.index.add(Term::word(self.map.files[borrowed.file].first_cell.into()))
    }

    /// Puts in the registers that were borrowed, the bits that were pinned, and what the guard says.
    fn simplified(&self, effects: Effects, facts: &[Term]) -> Effects {
        let argument = self.pinned_argument();
        let pin =
            |term: Term| term.substitute(|part| (part == self.argument.leaf).then_some(argument));
        let replacement = |part: Term| {
            let is_placeholder =
                |it: &&Borrowed| self.map.files[it.file].placeholder(it.element) == part;
            match part.op() {
                Op::Symbol(_) if part == self.argument.leaf => Some(argument),
                Op::Register(_) => (self.notes.borrowed.iter().find(is_placeholder))
                    .map(|it| Term::apply(CELL, part.width(), &[pin(self.cell_of(it))])),
                _ => None,
            }
        };
        let mut complete = Substitution::new(replacement);
        let guard = complete.apply(effects.guard);
        let mut under_guard = merge::assuming(facts);
        let mut simplify = |term: Term| {
            complete.apply(if facts.is_empty() { term } else { under_guard.apply(term) })
        };
        let Effects { fits, accesses, writes, result, trap, notices, .. } = effects;
        let access = |access: Access| Access {
            address: simplify(access.address),
            value: access.value.map(&mut simplify),
            condition: simplify(access.condition),
            ..access
        };
        Effects {
            accesses: accesses.into_iter().map(access).collect(),
            writes: writes.into_iter().map(|(cell, new)| (simplify(cell), simplify(new))).collect(),
            trap: trap.map(|(cause, value)| (simplify(cause), simplify(value))),
            fits: simplify(fits),
            result: simplify(result),
            guard,
            notices,
        }
    }

    fn assume(&mut self, cell: u16, mask: u64) {
        Assumption::present(cell, mask, self.cells).add_to(&mut self.notes.assumptions);
    }

    /// What a leaf now holds, unless it is data, on which a tick's branches are merged.
    fn present_value(&self, leaf: Term) -> Option<Term> {
        let value = match leaf.op() {
            Op::Register(cell) if self.map.role(cell) != Role::Slot => {
                self.cells[usize::from(cell)]
            }
            Op::Register(cell) if matches!(self.subject, Subject::Fault(_)) => {
                let is_placeholder =
                    |it: &&Borrowed| self.map.files[it.file].placeholder(it.element) == leaf;
                let cell = match self.notes.borrowed.iter().find(is_placeholder) {
                    Some(borrowed) => self.evaluate(self.cell_of(borrowed))?.0,
                    None => cell.into(),
                };
                *self.cells.get(cell as usize)?
            }
            Op::Loaded(access) => self.notes.loaded.get(usize::from(access))?.0,
            _ if leaf == self.argument.leaf => self.argument.present,
            _ => return None,
        };
        Some(leaf.like(value.into()))
    }

    /// The present value of a term that depends on no data, and the bits that make it so.
    fn evaluate(&self, term: Term) -> Option<(u64, Vec<(Term, u64)>)> {
        let value = term.substitute(|part| self.present_value(part)).as_constant()?;
        let leaves = demanded([term]);
        let is_control = leaves.iter().all(|&(leaf, _)| self.present_value(leaf).is_some());
        is_control.then_some((value as u64, leaves))
    }

    fn is_data(&self, leaf: Term) -> bool {
        matches!(leaf.op(), Op::Register(cell) if self.map.role(cell) == Role::Slot)
    }

    fn pin(&mut self, leaves: &[(Term, u64)]) {
        for &(leaf, mask) in leaves {
            match leaf.op() {
                _ if self.is_data(leaf) => self.notes.is_spoilt = true,
                Op::Register(cell) => self.assume(cell, mask),
                Op::Loaded(access) => self.notes.loaded[usize::from(access)].1 |= mask,
                _ => self.argument.pinned |= mask,
            }
        }
    }

    fn follow_branch(&mut self, condition: Term) -> Option<bool> {
        let (value, leaves) = self.evaluate(condition)?;
        let fact = if value == 1 { condition } else { condition.not() };
        let is_cell = |leaf: &(Term, u64)| matches!(leaf.0.op(), Op::Register(_));
        let copies_bits =
            |term: Term| (0..term.width()).all(|bit| source_of_bit(term, bit).0.args().is_empty());
        let fixes_bits = matches!((fact.op(), fact.args()), (Op::Equal, &[a, b]) if b.is_constant() && copies_bits(a))
            || matches!(leaves[..], [(_, mask)] if mask.is_power_of_two());
        let is_instruction = matches!(self.subject, Subject::Instruction);
        let can_pin = leaves.iter().all(is_cell)
            || fixes_bits
            || is_instruction && leaves.iter().any(is_cell);
        if can_pin && !leaves.iter().any(|leaf| self.is_data(leaf.0)) {
            self.pin(&leaves);
        } else {
            self.notes.conditions.push(fact);
        }
        Some(value == 1)
    }

    /// Two indices share an element only if the order of their accesses needs it.
    fn borrow(&mut self, file: usize, index: Term, is_write: bool) -> Option<u32> {
        self.evaluate(index)?;
        if self.map.files[file].has_zero && self.settle(index.equal(Term::word(0)))? {
            return None;
        }
        let mut found = None;
        for at in 0..self.notes.borrowed.len() {
            let Borrowed { file: its, index: other, is_written, .. } = self.notes.borrowed[at];
            if its == file && is_written && self.settle(index.equal(other))? {
                found = Some(at);
            }
        }
        let borrowed = &mut self.notes.borrowed;
        let same = || borrowed.iter().position(|it| (it.file, it.index) == (file, index));
        let at = found.or_else(same).unwrap_or_else(|| {
            let element = borrowed.iter().filter(|it| it.file == file).count() as u32;
            borrowed.push(Borrowed { file, index, element, is_written: false });
            borrowed.len() - 1
        });
        borrowed[at].is_written |= is_write;
        Some(borrowed[at].element).filter(|&element| element < self.map.files[file].length)
    }

    fn touch(&mut self, register: GlobalId, element: Option<u32>) {
        let (model, files) = (&self.map.model, &self.map.files);
        let own_file = files.iter().find(|file| file.vector == register);
        let slot = own_file.map(|file| Slot(file.first_cell)).or(model.slot_at(register, element));
        // A file's registers can be told apart only where its vector is indexed.
        let is_in_file = |slot: Slot| {
            files.iter().any(|it| slot.0.wrapping_sub(it.first_cell) < it.length as u16)
        };
        self.notes.is_spoilt |= slot.is_some_and(is_in_file) && own_file.zip(element).is_none();
        let is_integer = |slot| {
            matches!(
                model.slot_info(slot).kind,
                SlotKind::Pc | SlotKind::Integer(_) | SlotKind::Counter
            )
        };
        let is_mode =
            self.map.cell_of[register.index()].is_some_and(|it| self.map.role(it) == Role::Mode);
        self.notes.uses_unit |= is_mode || slot.is_some_and(|slot| !is_integer(slot));
        self.notes.uses_vectors |= slot.is_some_and(|slot| model.slot_info(slot).kind.is_vector());
        self.notes.is_spoilt |= model.too_wide.contains(&register);
        // What is done to vectors is too large to trace with the numbers of registers unknown.
        self.notes.needs_more_known |=
            (is_mode || self.notes.uses_vectors) && self.level == Level::General;
    }

    fn record(&mut self, request: &Request, value: Option<Term>) {
        let Request { kind, address, size, acquire, release } = *request;
        let address = match Input::of(address) {
            Some(Input::Physical(address)) => address,
            _ => address,
        };
        let condition = Term::all(self.notes.facts.iter().copied());
        self.notes.accesses.push(Access {
            kind,
            address,
            size,
            value,
            condition,
            acquire,
            release,
        });
    }
}

fn has_bits(leaf: Term, value: u64, mask: u64) -> Term {
    leaf.and(leaf.like(mask.into())).equal(leaf.like((value & mask).into()))
}

fn is_known(value: &Value) -> bool {
    match value {
        Value::Choice(_) => false,
        Value::Union(_, payload) => is_known(payload),
        _ => value.parts().map_or(!value.is_symbolic_leaf(), |parts| parts.iter().all(is_known)),
    }
}

impl MergingHost for Tracer<'_> {
    fn follow(&mut self, facts: &[Term]) {
        facts.clone_into(&mut self.notes.facts);
    }

    fn lose(&mut self, error: &SailError) {
        self.notes.needs_more_known |= matches!(error, SailError::Symbolic(_));
    }
}

impl Host for Tracer<'_> {
    fn permits(&mut self, request: &Request) -> Result<Term, HostStop> {
        // The engine makes this check when it makes the access, and a fault makes no other than walks.
        let is_unchecked =
            matches!(self.subject, Subject::Fault(_)) && request.kind != AccessKind::Walk;
        if is_unchecked { Err(HostStop) } else { Ok(Term::TRUE) }
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let leaf = Term::loaded(self.notes.accesses.len() as u16, 8 * request.size);
        self.record(request, None);
        let memory = match self.subject {
            Subject::Instruction => return Ok(leaf),
            Subject::Fault(_) if request.kind != AccessKind::Walk => return Err(HostStop),
            Subject::Function(memory) | Subject::Fault(memory) => memory,
        };
        let (address, _) = self.evaluate(request.address).ok_or(HostStop)?;
        let value = memory(address, request.size).ok_or(HostStop)?;
        let is_known = self.level > Level::General;
        self.notes.loaded.push((value, if is_known { u64::MAX } else { 0 }));
        Ok(if is_known { leaf.like(value.into()) } else { leaf })
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        self.record(request, Some(value));
        if matches!(self.subject, Subject::Instruction) { Ok(()) } else { Err(HostStop) }
    }

    /// A trap that depends on data is left to the guard.
    fn trap(&mut self, cause: Term, value: Term) -> Result<(), HostStop> {
        let has_accessed =
            !self.notes.accesses.is_empty() && !matches!(self.subject, Subject::Fault(_));
        if !self.notes.facts.is_empty() || has_accessed {
            return Err(HostStop);
        }
        self.notes.trap = Some((cause, value));
        Ok(())
    }

    fn wait(&mut self) {
        self.notes.notices.waits = true;
        self.notes.is_spoilt |= !self.notes.facts.is_empty();
    }

    fn timer_changed(&mut self) {
        self.notes.notices.timer_changed = true;
        self.notes.is_spoilt |= !self.notes.facts.is_empty();
    }

    fn settle(&mut self, condition: Term) -> Option<bool> {
        condition.as_bool().or_else(|| match self.notes.settled.get(&condition) {
            Some(&known) => known,
            None => {
                let truth = self.follow_branch(condition);
                self.notes.settled.insert(condition, truth);
                truth
            }
        })
    }

    fn element(
        &mut self,
        register: GlobalId,
        index: &Value,
        is_write: bool,
    ) -> Result<Option<u32>, HostStop> {
        if self.notes.needs_more_known && self.level == Level::General {
            return Err(HostStop);
        }
        let file = self.map.files.iter().position(|file| file.vector == register);
        let index = match (index, file) {
            (Value::SymbolicInt(index), _) => index.term().resize(64, false),
            (Value::Int(index), Some(_)) => Term::word(*index as u64),
            _ => return Ok(None),
        };
        let Some(file) = file else {
            let present = self.evaluate(index).inspect(|(_, leaves)| self.pin(leaves));
            return Ok(present.map(|(element, _)| element as u32));
        };
        self.borrow(file, index, is_write).map(Some).ok_or(HostStop)
    }

    fn register_read(&mut self, register: GlobalId, element: Option<u32>, value: &mut Value) {
        self.touch(register, element);
        let Some(cell) = self.map.cell_of[register.index()] else { return };
        if self.map.role(cell) == Role::Changing && self.level < Level::KnownControl {
            return;
        }
        let leaf = self.map.control(cell).and_then(|control| control.leaf);
        let Some((leaf, term)) = leaf.zip(value.as_term()) else {
            return self.assume(cell, u64::MAX);
        };
        let present = leaf.like(self.cells[usize::from(cell)].into());
        let known = if term == leaf {
            present
        } else {
            term.substitute(|part| (part == leaf).then_some(present))
        };
        if known != term {
            self.assume(cell, u64::MAX);
            *value = if value.is_bool() {
                Value::from_condition(known)
            } else {
                Value::from_term(known)
            };
        }
    }

    fn register_written(&mut self, register: GlobalId, element: Option<u32>) {
        self.touch(register, element);
        let cell = self.map.cell_of[register.index()];
        if let Some(cell) =
            cell.filter(|&it| self.map.control(it).is_some_and(|it| it.leaf.is_none()))
        {
            self.assume(cell, u64::MAX);
        }
        let is_file = self.map.files.iter().any(|file| file.vector == register);
        if !is_file && !self.notes.written.contains(&register) {
            self.notes.written.push(register);
        }
    }
}
