//! A set of paths behind the machine interface. One is current; the others wait where they forked.

use crate::explorer::tick;
use crate::path::Epoch;
use crate::system::System;
use crate::{End, Explorer, Path, Progress, Search, Stepped, SymbolicMemory, Unreadable};
use std::sync::Arc;
use std::time::{Duration, Instant};
use strata_base::Control;
use strata_isa::{Hart, Host, Model, Slot};
use strata_machine::{
    Halt, HostAccess, Journal, Machine, MachineError, Memory, Mode, Moment, PAGE_SIZE, Platform,
    Stop, Tick, Triggers, Use, Value, WatchKind,
};
use strata_smt::{GaveUp, Solution};
use strata_term::{Op, Term};

const CHECKPOINT_SPACING: u64 = 4096;
/// Once there are this many paths, a branch follows the witness and its other side is not kept.
pub const MOST_PATHS: usize = 1 << 13;
const LONGEST_LOOK: Duration = Duration::from_secs(3);

/// What the user did to a path.
#[derive(Clone, Debug)]
pub enum Edit {
    Register(Slot, Term),
    Memory(u64, Term),
    /// Standard input holds just these bytes from now on.
    Input(Vec<Term>),
}

/// A path with its past. The witness decides every branch, so going back is running again.
#[derive(Clone)]
struct Line {
    path: Path,
    /// Oldest first. The flag marks a state that the user made, which running again would miss.
    checkpoints: Vec<(Arc<Path>, bool)>,
    edits: Arc<Vec<(Tick, Edit)>>,
    /// In order.
    forks: Vec<u64>,
    /// The path that it forked from, and when.
    parent: Option<(usize, u64)>,
    furthest: u64,
    end: Option<End>,
}

impl Line {
    fn forget_after(&mut self, now: u64) {
        self.checkpoints.retain(|(saved, _)| saved.steps <= now);
        self.forks.retain(|&fork| fork < now);
        if self.edits.last().is_some_and(|(tick, _)| tick.0 > now) {
            Arc::make_mut(&mut self.edits).retain(|(tick, _)| tick.0 <= now);
        }
        (self.furthest, self.end) = (now, None);
    }

    /// Keeps the books after an instruction has run.
    fn arrive(&mut self) {
        let steps = self.path.steps;
        if steps > self.furthest {
            self.furthest = steps;
            if steps.is_multiple_of(CHECKPOINT_SPACING) {
                self.checkpoints.push((Arc::new(self.path.clone()), false));
            }
        } else if let Ok(index) =
            self.checkpoints.binary_search_by_key(&steps, |(saved, _)| saved.steps)
            && self.checkpoints[index].1
        {
            self.restore(index);
        }
    }

    fn restore(&mut self, checkpoint: usize) {
        let witness = self.path.witness.clone();
        (self.path, self.end) =
            (Path { witness, ..Path::clone(&self.checkpoints[checkpoint].0) }, None);
    }
}

pub struct PathSummary<'a> {
    pub path: &'a Path,
    pub end: Option<&'a End>,
    /// The path that it forked from.
    pub parent: Option<usize>,
}

pub enum Reached {
    /// The current path is now one that stands there.
    Yes,
    Never,
    /// Some path could not be followed, for this reason.
    Undecided(String),
}

/// The concrete machine that a symbolic one takes over from.
pub struct Start {
    pub hart: Hart,
    pub memory: Memory,
    pub platform: Box<dyn Platform>,
    pub journal: Journal,
    pub moment: Moment,
    /// Set if the run is a call of one function.
    pub return_address: Option<u64>,
}

pub struct SymbolicMachine {
    explorer: Explorer,
    start: Moment,
    lines: Vec<Line>,
    current: usize,
    /// Each name with its symbols: one, or the bytes of a buffer.
    symbols: Vec<(String, Vec<Term>)>,
}

fn undecided(reason: GaveUp) -> MachineError {
    MachineError::Target { message: reason.to_string() }
}

impl SymbolicMachine {
    /// Paths make their system calls on copies of the platform, and change no file of the host.
    pub fn new(model: Arc<Model>, start: Start) -> Self {
        let Start { hart, memory, platform, mut journal, moment, return_address } = start;
        let is_sealed = journal.access() == HostAccess::Sealed;
        let access = if is_sealed { HostAccess::Sealed } else { HostAccess::ReadOnly };
        journal.branch_off(Tick(0), access);
        let mut path = Path {
            steps: moment.tick.0,
            system: Some(Arc::new(System::new(platform, journal))),
            return_address,
            ..Path::new(&model, hart, SymbolicMemory::new(memory, Vec::new()))
        };
        path.note_paging(&model);
        let (edits, forks, parent, end) = Default::default();
        let checkpoints = vec![(Arc::new(path.clone()), true)];
        let line = Line { furthest: path.steps, path, checkpoints, edits, forks, parent, end };
        let explorer = Explorer::new(model, &Control::default());
        Self { explorer, start: moment, lines: vec![line], current: 0, symbols: Vec::new() }
    }

    pub fn path(&self) -> &Path {
        &self.lines[self.current].path
    }

    pub fn pc(&self) -> u64 {
        self.path().pc()
    }

    pub fn hart(&self) -> &Hart {
        &self.path().hart
    }

    pub fn start(&self) -> Tick {
        self.start.tick
    }

    /// The latest tick that the current path has run to.
    pub fn end(&self) -> Tick {
        Tick(self.lines[self.current].furthest)
    }

    /// The latest tick before this one that [`Self::seek`] reaches without running.
    pub fn checkpoint_before(&self, tick: Tick) -> Tick {
        let ticks = self.lines[self.current].checkpoints.iter().map(|(saved, _)| Tick(saved.steps));
        ticks.rev().find(|&saved| saved < tick).unwrap_or(self.start())
    }

    /// What lay ahead on the current path is forgotten, with the paths that forked from it there.
    fn rewrite(&mut self, change: impl FnOnce(&mut Path)) {
        let line = &mut self.lines[self.current];
        change(&mut line.path);
        let now = line.path.steps;
        line.forget_after(now);
        line.checkpoints.pop_if(|(saved, _)| saved.steps == now);
        line.checkpoints.push((Arc::new(line.path.clone()), true));
        let mut new_places: Vec<Option<usize>> = Vec::new();
        for mut line in std::mem::take(&mut self.lines) {
            let is_gone = line.parent.is_some_and(|(parent, tick)| {
                new_places[parent].is_none() || parent == self.current && tick >= now
            });
            new_places.push((!is_gone).then_some(self.lines.len()));
            line.parent = line.parent.and_then(|(parent, tick)| Some((new_places[parent]?, tick)));
            self.lines.extend((!is_gone).then_some(line));
        }
    }

    pub fn edit(&mut self, edit: Edit) -> Result<(), MachineError> {
        let mut stores = Vec::new();
        match &edit {
            Edit::Register(slot, value) if *slot == self.model().pc() && !value.is_constant() => {
                return Err(MachineError::Symbolic { what: "the new pc".to_owned() });
            }
            Edit::Memory(address, value) => {
                self.load(*address, value.width() / 8)?;
                stores = self.path().place_virtual(self.model(), *address, *value)?;
            }
            _ => {}
        }
        self.rewrite(|path| match &edit {
            Edit::Register(slot, value) => {
                let width = path.hart.term(*slot).width();
                path.hart.set_term(*slot, value.resize(width, false));
            }
            Edit::Memory(..) => {
                stores.into_iter().for_each(|(address, part)| path.memory.store(address, part));
                path.epoch = Epoch::fresh();
            }
            Edit::Input(bytes) => {
                path.system
                    .iter_mut()
                    .for_each(|system| Arc::make_mut(system).input = Some(bytes.clone()));
            }
        });
        let line = &mut self.lines[self.current];
        Arc::make_mut(&mut line.edits).push((Tick(line.path.steps), edit));
        Ok(())
    }

    /// What has been done to the current path up to the present, for one input.
    pub fn edits_for(&self, input: &Solution) -> Vec<(Tick, Edit)> {
        let line = &self.lines[self.current];
        let known = |edit: &Edit| match edit {
            Edit::Register(slot, value) => Edit::Register(*slot, input.evaluate(*value)),
            Edit::Memory(address, value) => Edit::Memory(*address, input.evaluate(*value)),
            Edit::Input(bytes) => {
                Edit::Input(bytes.iter().map(|&byte| input.evaluate(byte)).collect())
            }
        };
        let past = line.edits.iter().filter(|(tick, _)| tick.0 <= line.path.steps);
        past.map(|(tick, edit)| (*tick, known(edit))).collect()
    }

    /// The current path as the symbolic run began, with what the user did to it then.
    pub fn first_state(&self) -> &Path {
        &self.lines[self.current].checkpoints[0].0
    }

    pub fn symbols(&self) -> &[(String, Vec<Term>)] {
        &self.symbols
    }

    /// Makes symbols that the witness takes to be `values`, so that the path goes on as the concrete
    /// run would have. With several values, or `as_bytes`, they are `name[0]` and so on.
    pub fn declare(&mut self, name: &str, values: &[Term], as_bytes: bool) -> Vec<Term> {
        let own = |index| if as_bytes { format!("{name}[{index}]") } else { name.to_owned() };
        let symbols: Vec<_> = values
            .iter()
            .enumerate()
            .map(|(i, value)| Term::symbol(&own(i), value.width()))
            .collect();
        let mut witness = self.path().witness().clone();
        symbols
            .iter()
            .zip(values)
            .for_each(|(&symbol, &value)| witness.set(symbol, self.path().witness.evaluate(value)));
        self.rewrite(|path| path.witness = Arc::new(witness));
        self.symbols.push((name.to_owned(), symbols.clone()));
        symbols
    }

    /// Gives `false`, and assumes nothing, if no input on this path meets the condition.
    pub fn assume(&mut self, condition: Term, control: &Control) -> Result<bool, MachineError> {
        self.explorer.solver.set_control(control);
        let mut narrowed = self.path().clone();
        let possible = self.explorer.assume(&mut narrowed, condition).map_err(undecided)?;
        if possible {
            self.rewrite(|path| *path = narrowed);
        }
        Ok(possible)
    }

    /// Has the solver heed `control` in the questions that take none of their own.
    pub fn heed(&mut self, control: &Control) {
        self.explorer.solver.set_control(control);
    }

    /// For showing a value, so a hard question about the address is soon given up.
    pub fn load_term(&mut self, address: Term, size: u32) -> Result<Term, Unreadable> {
        self.explorer.solver.set_deadline(Some(Instant::now() + LONGEST_LOOK));
        let loaded = self.explorer.load(&self.lines[self.current].path, address, size);
        self.explorer.solver.set_deadline(None);
        loaded
    }

    pub fn paths(&self) -> impl ExactSizeIterator<Item = PathSummary<'_>> {
        self.lines.iter().map(|line| PathSummary {
            path: &line.path,
            end: line.end.as_ref(),
            parent: line.parent.map(|(parent, _)| parent),
        })
    }

    /// The current path's place in [`Self::paths`].
    pub fn current(&self) -> usize {
        self.current
    }

    /// Makes a path current, by its place in [`Self::paths`].
    pub fn select(&mut self, index: usize) -> bool {
        let exists = index < self.lines.len();
        self.current = if exists { index } else { self.current };
        exists
    }

    /// The ticks of the branches on the current path that could go both ways, in order.
    pub fn forks(&self) -> impl DoubleEndedIterator<Item = Tick> {
        self.lines[self.current].forks.iter().copied().map(Tick)
    }

    /// Goes back or forth along the current path.
    pub fn seek(&mut self, tick: Tick, control: &Control) -> Result<Stop, MachineError> {
        let line = &mut self.lines[self.current];
        let latest =
            line.checkpoints.iter().rposition(|(saved, _)| saved.steps <= tick.0).unwrap_or(0);
        if tick.0 < line.path.steps || line.checkpoints[latest].0.steps > line.path.steps {
            line.restore(latest);
        }
        self.run(tick, &Triggers::default(), control)
    }

    fn advance(&mut self) -> Result<Stepped, GaveUp> {
        self.explorer.is_concolic = self.lines.len() >= MOST_PATHS;
        let line = &mut self.lines[self.current];
        let tick = line.path.steps;
        let stepped = self.explorer.advance(&mut line.path);
        self.explorer.is_concolic = false;
        let mut stepped = stepped?;
        line.end.clone_from(&stepped.end);
        if stepped.end.is_none() {
            line.arrive();
        }
        if stepped.others.is_empty() || line.forks.last().is_some_and(|&last| last >= tick) {
            return Ok(stepped);
        }
        let mut past = Line { parent: Some((self.current, tick)), ..line.clone() };
        past.forget_after(tick);
        past.forks.push(tick);
        line.forks.push(tick);
        for other in stepped.others.drain(..) {
            for (path, end) in self.explorer.step(other)? {
                self.lines.push(Line { furthest: path.steps, path, end, ..past.clone() });
            }
        }
        Ok(stepped)
    }

    /// Searches from the current path for one that arrives at any of `goals`, and follows it there.
    pub fn reach(&mut self, goals: &[u64], control: &Control) -> Result<Reached, MachineError> {
        self.explorer.solver.set_control(control);
        let mut search = Search::new(self.path().clone()).stop_at(goals);
        let mut otherwise = Reached::Never;
        let found = loop {
            match search.next(&mut self.explorer, Instant::now() + Duration::from_secs(1)) {
                Ok(Progress::Arrived(path)) => break path,
                Ok(Progress::Ended(_, End::Unsupported(what))) => {
                    otherwise = Reached::Undecided(what)
                }
                Ok(Progress::Ended(..) | Progress::Paused) => {}
                Ok(Progress::Exhausted) => return Ok(otherwise),
                Err(reason) => return Ok(Reached::Undecided(reason.to_string())),
            }
        };
        self.rewrite(|path| path.witness = found.witness);
        loop {
            control.check().map_err(|reason| undecided(reason.into()))?;
            match self.advance().map_err(undecided)?.end {
                _ if goals.contains(&self.pc()) => return Ok(Reached::Yes),
                Some(end) => {
                    return Ok(Reached::Undecided(format!("the path that was found {end}")));
                }
                None => {}
            }
        }
    }

    /// Lets `work` run the next instruction on a copy of the hart. Nothing changes.
    pub fn rehearse<R>(
        &mut self,
        work: impl FnOnce(&Arc<Model>, &mut Hart, &mut dyn Host) -> R,
    ) -> R {
        let (model, path) = (self.explorer.model().clone(), &self.lines[self.current].path);
        work(&model, &mut path.hart.clone(), &mut tick::Tick::new(&mut self.explorer, path, false))
    }

    /// Which way the current path takes a branch.
    pub fn decide(&self, condition: Term) -> bool {
        self.path().witness.holds(condition)
    }

    /// What the registers and bytes that are watched for a change hold.
    fn watched(&self, triggers: &Triggers) -> Vec<(Stop, Option<Term>)> {
        let path = self.path();
        let registers = triggers
            .registers
            .iter()
            .map(|&slot| (Stop::Register { slot }, Some(path.hart.term(slot))));
        let changes = triggers.watches.iter().filter(|watch| watch.kind == WatchKind::Change);
        let bytes = changes.flat_map(|&watch| {
            (0..watch.length).map(move |i| (watch, watch.address.wrapping_add(i)))
        });
        bytes
            .map(|(watch, address)| {
                (Stop::Watch { watch, address }, path.load_virtual(self.model(), address, 1).ok())
            })
            .chain(registers)
            .collect()
    }

    fn hit(&self, triggers: &Triggers, accesses: &[(u64, u32, Use)]) -> Option<Stop> {
        for &watch in triggers.watches.iter().filter(|watch| watch.kind != WatchKind::Change) {
            let concerned = accesses.iter().filter(|access| watch.kind.concerns(access.2));
            let pages = (watch.address / PAGE_SIZE
                ..=watch.address.saturating_add(watch.length) / PAGE_SIZE)
                .map(|number| number * PAGE_SIZE);
            let mut touched = pages.flat_map(|page| {
                let shift =
                    self.path().physical(self.model(), page).ok().map(|it| page.wrapping_sub(it));
                concerned.clone().filter_map(move |access| {
                    let first = watch.overlap(access.0.wrapping_add(shift?), access.1.into());
                    first.filter(|first| first.wrapping_sub(page) < PAGE_SIZE)
                })
            });
            if let Some(address) = touched.next() {
                return Some(Stop::Watch { watch, address });
            }
        }
        let present = |part: Term| {
            if let Op::Register(slot) = part.op() {
                Some(self.hart().term(Slot(slot)))
            } else {
                None
            }
        };
        let may_hold = |condition: Term| condition.substitute(present) != Term::FALSE;
        let mut here =
            triggers.breakpoints.iter().filter(|breakpoint| breakpoint.address == self.pc());
        here.any(|breakpoint| breakpoint.condition.is_none_or(may_hold))
            .then(|| Stop::Breakpoint { address: self.pc() })
    }

    fn halt(&self, end: End) -> Halt {
        match end {
            End::Returned => Halt::Returned,
            End::Exited(status) => {
                Halt::Exited { status: self.path().witness.value(status) as i32 }
            }

            End::Trap(what) => Halt::Unsupported { what: format!("this path traps: {what}") },
            End::Unsupported(what) => Halt::Unsupported { what },
        }
    }
}

impl Machine for SymbolicMachine {
    fn mode(&self) -> Mode {
        Mode::Symbolic
    }

    fn model(&self) -> &Arc<Model> {
        self.explorer.model()
    }

    fn moment(&self) -> Moment {
        Moment { tick: Tick(self.path().steps), ..self.start }
    }

    fn register(&mut self, slot: Slot) -> Result<Value, MachineError> {
        Ok(self.hart().term(slot).into())
    }

    fn set_register(&mut self, slot: Slot, value: Value) -> Result<(), MachineError> {
        self.edit(Edit::Register(slot, value.term()))
    }

    fn load(&mut self, address: u64, size: u32) -> Result<Value, MachineError> {
        Ok(self.path().load_virtual(self.model(), address, size)?.into())
    }

    fn store(&mut self, address: u64, value: Value) -> Result<(), MachineError> {
        self.edit(Edit::Memory(address, value.term()))
    }

    fn run(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        control: &Control,
    ) -> Result<Stop, MachineError> {
        self.explorer.solver.set_control(control);
        while self.path().steps < limit.0 {
            let before = self.watched(triggers);
            let stepped = match control.check().map_err(GaveUp::from).and_then(|()| self.advance())
            {
                Err(GaveUp::Cancelled) => return Ok(Stop::Cancelled),
                other => other.map_err(undecided)?,
            };
            if let Some(end) = stepped.end {
                return Ok(Stop::Halted(self.halt(end)));
            }
            let changed = self
                .watched(triggers)
                .into_iter()
                .zip(before)
                .find(|(now, before)| now.1 != before.1);
            if let Some(stop) =
                changed.map(|(now, _)| now.0).or_else(|| self.hit(triggers, &stepped.accesses))
            {
                return Ok(stop);
            }
            if self.path().steps.is_multiple_of(CHECKPOINT_SPACING) {
                control.report("running on terms", self.path().steps, None);
                crate::search::check_memory().map_err(undecided)?;
            }
        }
        Ok(Stop::Limit)
    }
}
