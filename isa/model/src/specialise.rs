//! The specialiser: a whole tick, run with the instruction known and the dynamic registers unknown.
//!
//! Every other register keeps its present value, so privilege, enabled extensions and pending
//! interrupts fold away. The registers that were consulted are the summary's assumptions.

use crate::coalesce::coalesce;
use crate::hart::Home;
use crate::merge::{self, MergingHost, Path};
use crate::summary::{Access, Context, Fence, NoSummary, Outcome, Summary};
use crate::thread::Thread;
use crate::{Hart, Host, HostStop, Model, Request, SailError, Slot, SlotKind, Value, primitive};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError};
use strata_sail::ir::GlobalId;
use strata_term::{Op, Term, post_order};

/// An instruction that reads a changing register, such as `csrr` of `mscratch`, has a summary for
/// each value. Only so many are kept.
const CONTEXTS_PER_WORD: usize = 32;
/// A vector instruction has one for each length, of which there can be 1,025.
const CONTEXTS_PER_VECTOR_WORD: usize = 1100;
/// A program that generates code can make any number of words.
const MOST_WORDS: usize = 1 << 17;

impl Model {
    /// The summary of `word` in this hart's context: the same `Arc` whenever the registers that it
    /// consulted are the same. Bits beyond the instruction's length are ignored.
    pub fn summarise(&self, hart: &Hart, word: u32) -> Result<Arc<Summary>, NoSummary> {
        self.summarise_within(hart, word, &mut Context::default())
    }

    /// The same, narrowing a context that the hart is in to one throughout which the summary holds.
    pub fn summarise_within(&self, hart: &Hart, word: u32, context: &mut Context) -> Outcome {
        let length = self.instruction_length(word as u16).map_err(NoSummary::Model)?;
        let word = word & crate::value::low_mask(8 * u32::from(length).min(4)) as u32;
        let cache = || self.summaries.lock().unwrap_or_else(PoisonError::into_inner);
        let mut narrowing = |(own, outcome): &(Context, Outcome)| {
            let registers = own.0.iter().filter(|_| outcome.is_ok());
            registers.for_each(|(register, _)| self.assume(hart, *register, context));
            outcome.clone()
        };
        if let Some(known) =
            cache().get(&word).and_then(|all| all.iter().find(|known| self.is_in(hart, &known.0)))
        {
            return narrowing(known);
        }
        let (mut recorder, mut own) = (Recorder::new(self, false), Context::default());
        let outcome =
            recorder.summarise(hart, Term::constant(32, word.into()), length).map(Arc::new);
        recorder.consulted.iter().for_each(|&register| self.assume(hart, register, &mut own));
        let mut cache = cache();
        if cache.len() >= MOST_WORDS {
            cache.clear();
        }
        let known = cache.entry(word).or_default();
        let most =
            if recorder.uses_vectors() { CONTEXTS_PER_VECTOR_WORD } else { CONTEXTS_PER_WORD };
        known.truncate(most - 1);
        known.insert(0, (own, outcome));
        narrowing(&known[0])
    }

    /// The summary of a 32-bit word with symbolic fields, of `length` bytes. It is not cached.
    /// With it comes the condition under which a guard that fails need not mean a trap: there the
    /// model cannot go on with unknown values, or changes its context.
    pub fn summarise_traps(
        &self,
        hart: &Hart,
        word: Term,
        length: u8,
    ) -> Result<(Summary, Term), NoSummary> {
        let mut recorder = Recorder::new(self, false);
        match (recorder.summarise(hart, word, length), recorder.failure) {
            (Err(NoSummary::Traps), Some(error)) => Err(NoSummary::Model(error)),
            (summary, _) => Ok((summary?, Term::any(recorder.undecided))),
        }
    }

    /// A summary in which each read of an integer or float register is an uninterpreted function of
    /// its leaf. Two reads of one register then never cancel, so `beq x5, x5` still depends on x5.
    pub fn summarise_dependencies(&self, hart: &Hart, word: u32) -> Result<Summary, NoSummary> {
        let length = self.instruction_length(word as u16).map_err(NoSummary::Model)?;
        Recorder::new(self, true).summarise(hart, Term::constant(32, word.into()), length)
    }

    /// The bits of vector slots that another hart could leave otherwise than the instruction's summary
    /// says, as terms over the same leaves. It is not cached.
    pub fn agnostic_bits(&self, hart: &Hart, word: u32) -> Result<Vec<(Slot, Term)>, NoSummary> {
        let length = self.instruction_length(word as u16).map_err(NoSummary::Model)?;
        let mut recorder =
            Recorder { agnostic: Some(BTreeMap::new()), ..Recorder::new(self, false) };
        recorder.summarise(hart, Term::constant(32, word.into()), length)?;
        Ok(recorder.agnostic.into_iter().flatten().filter(|(_, bits)| !bits.is_zero()).collect())
    }

    /// The same hart, with each dynamic register holding its leaf.
    pub fn with_unknown_slots(&self, hart: &Hart) -> Hart {
        let is_part = |register| self.partly_dynamic.iter().any(|part| part.0 == register);
        let leaves = self.leaves.get_or_init(|| {
            let mut unknown = self.initial.clone();
            self.slots().iter().for_each(|info| unknown.set_term(info.slot, info.leaf));
            let whole = (0..).map(GlobalId).zip(&self.holds_slots);
            let whole = whole.filter(|&(register, &holds)| holds && !is_part(register));
            whole.map(|(register, _)| (register, unknown.register(register).clone())).collect()
        });
        let mut unknown = hart.clone();
        for (register, leaf) in leaves {
            unknown.register_mut(*register).assign(leaf.clone());
        }
        for &(register, _) in &self.partly_dynamic {
            let slot = self.slots_by_home.get(&Home { register, element: None });
            slot.inspect(|&&slot| unknown.set_term(slot, self.slot_info(slot).leaf));
        }
        unknown
    }

    pub fn is_in(&self, hart: &Hart, context: &Context) -> bool {
        context.0.iter().all(|(register, value)| *self.context_value(hart, *register) == *value)
    }

    /// Adds a register, as it now is, to a context that the hart is in.
    pub fn assume(&self, hart: &Hart, register: GlobalId, context: &mut Context) {
        if !context.0.iter().any(|known| known.0 == register) {
            context.0.push((register, self.context_value(hart, register).into_owned()));
        }
    }

    /// A register without its dynamic low bits.
    fn context_value<'a>(&self, hart: &'a Hart, register: GlobalId) -> Cow<'a, Value> {
        let value = hart.register(register);
        match self.partly_dynamic.iter().find(|part| part.0 == register).zip(value.width()) {
            Some((&(_, dynamic), width)) if let Some(term) = value.as_term() => {
                Cow::Owned(Value::from_term(term.extract(width - 1, dynamic)))
            }
            _ => Cow::Borrowed(value),
        }
    }
}

/// The host of a tick that is being summarised.
struct Recorder<'a> {
    model: &'a Model,
    opaque_reads: Option<u64>,
    facts: Vec<Term>,
    accesses: Vec<Access>,
    fences: Vec<Fence>,
    consulted: BTreeSet<GlobalId>,
    reads: BTreeSet<Slot>,
    written: BTreeSet<Slot>,
    next_pc_writes: u32,
    /// `None` unless they are wanted.
    agnostic: Option<BTreeMap<Slot, Term>>,
    /// The conditions of the paths that end in neither a summary nor a trap, and why one did.
    undecided: Vec<Term>,
    failure: Option<SailError>,
}

impl<'a> Recorder<'a> {
    fn new(model: &'a Model, opaque_reads: bool) -> Self {
        let (facts, accesses, fences) = Default::default();
        let (consulted, reads, written) = Default::default();
        Self {
            model,
            opaque_reads: opaque_reads.then_some(0),
            next_pc_writes: 0,
            agnostic: None,
            undecided: Vec::new(),
            failure: None,
            facts,
            accesses,
            fences,
            consulted,
            reads,
            written,
        }
    }

    fn summarise(&mut self, hart: &Hart, word: Term, length: u8) -> Result<Summary, NoSummary> {
        let model = self.model;
        let unknown = model.with_unknown_slots(hart);
        let mut thread =
            Thread::start(model, model.step_function, &[]).map_err(NoSummary::Model)?;
        thread.instruction = Some(word);
        let path = merge::run(model, thread, unknown, self).map_err(|error| match error {
            SailError::Host => NoSummary::Traps,
            other => NoSummary::Model(other),
        })?;
        let completes = Term::all(path.thread.facts.iter().copied());
        let is_kept = self.context_is_kept(hart, &path.hart)?;
        self.undecided.extend((is_kept != Term::TRUE).then(|| completes.and(is_kept.not())));
        let mut summary = self.effects(&path, completes.and(is_kept), length)?;
        if self.uses_vectors() {
            if !model.too_wide.is_empty() {
                return Err(NoSummary::TooWide);
            }
            let written = summary.writes.iter_mut().map(|write| &mut write.1);
            coalesce(model, &mut summary.accesses, written.chain([&mut summary.next_pc]));
        }
        check_leaves(model, &summary)?;
        Ok(summary)
    }

    fn uses_vectors(&self) -> bool {
        let highest = self.reads.last().max(self.written.last());
        highest.is_some_and(|&slot| self.model.slot_info(slot).kind.is_vector())
    }

    fn context_is_kept(&self, before: &Hart, after: &Hart) -> Result<Term, NoSummary> {
        self.consulted.iter().try_fold(Term::TRUE, |kept, &register| {
            let [old, new] = [before, after].map(|hart| self.model.context_value(hart, register));
            match if old == new { Ok(Term::TRUE) } else { primitive::equal(&old, &new) } {
                Ok(same) if same != Term::FALSE => Ok(kept.and(same)),
                _ => Err(NoSummary::Changes(
                    self.model.program.globals[register.index()].name.clone(),
                )),
            }
        })
    }

    fn effects(&self, path: &Path, guard: Term, length: u8) -> Result<Summary, NoSummary> {
        let facts = &path.thread.facts;
        let mut under_guard = merge::assuming(facts);
        let mut simplify =
            |term: Term| if facts.is_empty() { term } else { under_guard.apply(term) };
        let (mut writes, mut counters) = (Vec::new(), Vec::new());
        for info in self.written.iter().map(|&slot| self.model.slot_info(slot)) {
            let new = simplify(path.hart.term(info.slot));
            match (info.kind, new.base_and_offset()) {
                _ if new == info.leaf || info.kind == SlotKind::Pc => {}
                (SlotKind::Counter, (base, added)) if base == Some(info.leaf) => {
                    counters.push((info.slot, added as u64))
                }
                (SlotKind::Counter, _) => return Err(NoSummary::UsesCounter),
                _ => writes.push((info.slot, new)),
            }
        }
        let accesses = self.accesses.iter().map(|access| Access {
            address: simplify(access.address),
            value: access.value.map(&mut simplify),
            condition: simplify(access.condition),
            ..*access
        });
        let accesses = accesses.collect();
        let is_data = |slot: &&Slot| {
            !matches!(self.model.slot_info(**slot).kind, SlotKind::Pc | SlotKind::Counter)
        };
        let [reads, written] = [&self.reads, &self.written]
            .map(|slots| slots.iter().filter(is_data).copied().collect());
        let next_pc = simplify(path.hart.term(self.model.pc()));
        Ok(Summary {
            length,
            guard,
            accesses,
            fences: self.fences.clone(),
            may_jump: self.next_pc_writes > 1,
            writes,
            next_pc,
            counters,
            reads,
            written,
        })
    }

    /// The slots in a register or element. Whatever else it holds is noted as consulted.
    fn touch(&mut self, register: GlobalId, element: Option<u32>) -> smallvec::SmallVec<[Slot; 1]> {
        let model = self.model;
        let slots: smallvec::SmallVec<_> =
            match model.slots_by_home.get(&Home { register, element }) {
                Some(&slot) => [slot].into(),
                None if model.holds_slots[register.index()] => {
                    let inside = |home: Home| home.register == register && element.is_none();
                    model
                        .slots()
                        .iter()
                        .filter(|info| info.home.is_some_and(inside))
                        .map(|info| info.slot)
                        .collect()
                }
                None => Default::default(),
            };
        let is_context =
            !model.holds_slots[register.index()] && !model.layout.scratch.contains(&register);
        if is_context || model.partly_dynamic.iter().any(|part| part.0 == register) {
            self.consulted.insert(register);
        }
        slots
    }

    fn record(&mut self, request: &Request, value: Option<Term>) {
        let Request { kind, address, size, acquire, release } = *request;
        let condition = Term::all(self.facts.iter().copied());
        self.accesses.push(Access { kind, address, size, value, condition, acquire, release });
    }
}

fn check_leaves(model: &Model, summary: &Summary) -> Result<(), NoSummary> {
    let is_loaded = |part: &Term| matches!(part.op(), Op::Loaded(_));
    if summary.guard != Term::TRUE && post_order([summary.guard]).iter().any(is_loaded) {
        return Err(NoSummary::GuardedByLoad);
    }
    let is_counter = |part: &Term| matches!(part.op(), Op::Register(slot) if model.slot_info(Slot(slot)).kind == SlotKind::Counter);
    if post_order(summary.terms()).iter().any(is_counter) {
        Err(NoSummary::UsesCounter)
    } else {
        Ok(())
    }
}

impl MergingHost for Recorder<'_> {
    fn follow(&mut self, facts: &[Term]) {
        facts.clone_into(&mut self.facts);
    }

    fn lose(&mut self, error: &SailError) {
        if !matches!(error, SailError::Host) {
            self.undecided.push(Term::all(self.facts.iter().copied()));
            self.failure = Some(error.clone());
        }
    }
}

impl Host for Recorder<'_> {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        self.record(request, None);
        Ok(Term::loaded(self.accesses.len() as u16 - 1, 8 * request.size))
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        self.record(request, Some(value));
        Ok(())
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }

    fn fence(&mut self, before: u8, after: u8) {
        self.fences.push(Fence { before, after });
    }

    fn tracks_agnostic(&self) -> bool {
        self.agnostic.is_some()
    }

    fn agnostic(&mut self, part: usize, bits: Term) {
        let here = Term::all(self.facts.iter().copied()).select(bits, bits.like(0));
        if let Some((all, info)) = self.agnostic.as_mut().zip(self.model.vector_slots().get(part)) {
            all.entry(info.slot).and_modify(|known| *known = known.or(here)).or_insert(here);
        }
    }

    fn register_read(&mut self, register: GlobalId, element: Option<u32>, value: &mut Value) {
        let slots = self.touch(register, element);
        self.reads.extend(&slots);
        if let (Some(count), [slot], Value::SymbolicBits(term)) =
            (&mut self.opaque_reads, &*slots, value)
            && matches!(self.model.slot_info(*slot).kind, SlotKind::Integer(_) | SlotKind::Float(_))
        {
            *count += 1;
            *term = Term::apply("read", term.width(), &[Term::word(*count), *term]);
        }
    }

    fn register_written(&mut self, register: GlobalId, element: Option<u32>) {
        let slots = self.touch(register, element);
        self.written.extend(slots);
        let name = &self.model.program.globals[register.index()].name;
        self.next_pc_writes += u32::from(self.model.binding.state.next_pc.as_ref() == Some(name));
    }
}
