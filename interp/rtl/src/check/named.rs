//! What watches a core that shows its state in named signals.
//!
//! At each retirement the model takes one step from the state that the core showed at the one
//! before. That state has been checked by then, and starting from it keeps induction short.

use super::classes::{Class, Classes, Meaning, failed};
use super::system::{System, Topic, select_word};
use crate::ports::{Report, Storage};
use crate::{Design, Traps};
use strata_base::Diagnostic;
use strata_isa::{Ending, Model, Slot, SlotKind, Summary};
use strata_term::{Op, Substitution, Term};

/// The program's memory, as the model has it. Addresses count bytes, and wrap.
#[derive(Clone)]
struct Words(Vec<Term>);

impl Words {
    /// The index of the word that has a byte, and where the byte starts in it.
    fn locate(&self, address: Term, offset: u32) -> (Term, Term) {
        let (address, width) =
            (address.zero_extend(64).add(Term::word(offset.into())), self.0[0].width());
        let size = u64::from(width.div_ceil(8));
        let shift = address.and(Term::word(size - 1)).shl(Term::word(3)).truncate(width.max(8));
        (
            address.lshr(Term::word(size.ilog2().into())).and(Term::word(self.0.len() as u64 - 1)),
            shift,
        )
    }

    fn read(&self, address: Term, size: u32) -> Term {
        let byte = |offset| {
            let (index, shift) = self.locate(address, offset);
            select_word(&self.0, index).zero_extend(shift.width()).lshr(shift).truncate(8)
        };
        Term::from_bytes(&(0..size).map(byte).collect::<Vec<_>>())
    }

    fn write(&mut self, condition: Term, address: Term, value: Term) {
        for (offset, byte) in (0..).zip(value.to_bytes()) {
            let (index, shift) = self.locate(address, offset);
            let placed = |byte: Term| byte.zero_extend(shift.width()).shl(shift);
            for (number, word) in (0..).zip(&mut self.0) {
                let others = word.zero_extend(shift.width()).and(placed(Term::ones(8)).not());
                let new = others.or(placed(byte)).truncate(word.width());
                *word = condition.and(index.equal(Term::word(number))).select(new, *word);
            }
        }
    }
}

/// What the model makes of its present state.
struct Step {
    traps: Term,
    /// By slot.
    state: Vec<Term>,
    /// Condition, address and value.
    stores: Vec<(Term, Term, Term)>,
}

/// Whether a trap leaves the core with nothing more to do.
pub fn halts_at_traps(design: &Design, model: &Model) -> bool {
    design.binding.traps == Traps::Halt || !model.is_riscv() && trap_changes_nothing(model)
}

/// A model with no handlers takes the same trap for ever.
fn trap_changes_nothing(model: &Model) -> bool {
    let Ok(mut hart) = model.reset(0) else { return false };
    hart.set(model.pc(), 1);
    let is_illegal = matches!(model.try_alone(&hart, u32::MAX), Ending::Traps(_));
    let mut world = super::replay::World(|_, _| u8::MAX);
    is_illegal
        && crate::Effects::of(model, &mut hart, &mut world).is_ok_and(|it| it.before == it.after)
}

pub fn watch(
    system: &mut System,
    model: &Model,
    slots: &[Slot],
    classes: &Classes,
    patience: u32,
) -> Result<(), Diagnostic> {
    let design = system.design;
    let (Report::State { trap, registers }, Storage::Array { cells, .. }) =
        (design.ports.report.map(|term| system.signal(term)), &design.ports.memory)
    else {
        unreachable!("a binding with `state` has `memory`")
    };
    let (retire, core_traps) = (system.signal(design.ports.retire), trap.unwrap_or(Term::FALSE));
    let own =
        |info: &strata_isa::SlotInfo| System::declare(&format!("model_{}", info.name), info.width);
    let state: Vec<_> = model
        .slots()
        .iter()
        .map(|info| if info.leaf.is_constant() { info.leaf } else { own(info) })
        .collect();
    let shown = |slot: Slot| slots.iter().position(|&it| it == slot).map(|at| registers[at].1);

    // The model needs a memory of its own only if one of the two can change it.
    let live: Vec<_> = system
        .latches
        .iter()
        .filter(|it| cells.iter().any(|&cell| system.cells[cell] == it.symbol))
        .copied()
        .collect();
    let stores = |class: &Class| matches!(&class.meaning, Meaning::Does(it) if it.accesses.iter().any(|it| it.value.is_some()));
    let is_shared =
        live.iter().all(|latch| latch.next == latch.symbol) && !classes.all.iter().any(stores);
    let word_of = |&cell: &usize| match system.cells[cell] {
        symbol if is_shared => symbol,
        symbol => System::declare(&format!("model_word{cell}"), symbol.width()),
    };
    let memory = Words(cells.iter().map(word_of).collect());
    let word = memory.read(state[model.pc().index()], 4);
    let mut fetched = Substitution::new(|part| (part == classes.word).then_some(word));

    let (halts, halted) = (halts_at_traps(design, model), System::declare("halted", 1));
    let (mut next_state, mut next_memory, mut model_traps) =
        (state.clone(), memory.clone(), Term::FALSE);
    for class in &classes.all {
        let contains = fetched.apply(class.contains);
        let step = match &class.meaning {
            Meaning::Does(summary) => step(summary, classes.word, word, &state, &memory),
            Meaning::Traps => Step { traps: Term::TRUE, state: state.clone(), stores: Vec::new() },
            Meaning::Unknown(_) => continue,
        };
        let completes = retire.and(contains).and(step.traps.not());
        next_state
            .iter_mut()
            .zip(&step.state)
            .for_each(|(next, new)| *next = completes.select(*new, *next));
        step.stores
            .iter()
            .for_each(|store| next_memory.write(completes.and(store.0), store.1, store.2));
        model_traps = model_traps.or(contains.and(step.traps));
        if class.is_judged() {
            let differs = |from: &[Term]| {
                Term::any(
                    slots
                        .iter()
                        .zip(&registers)
                        .map(|(slot, core)| core.1.not_equal(from[slot.index()])),
                )
            };
            // A summary does not say what a handler is entered with.
            let after_trap =
                if trap_changes_nothing(model) { differs(&state) } else { Term::FALSE };
            let wrong =
                core_traps.xor(step.traps).or(step.traps.select(after_trap, differs(&step.state)));
            let fails = Term::all([retire, halted.not(), contains, wrong]);
            system.claim(Topic::Instruction(class.mnemonic.clone()), fails, Vec::new());
        }
    }

    let reset = model.reset(design.binding.start.unwrap_or(0)).map_err(failed)?;
    for info in model.slots().iter().filter(|info| !info.leaf.is_constant()) {
        let (symbol, next) = (state[info.slot.index()], next_state[info.slot.index()]);
        let start = match shown(info.slot) {
            // RISC-V leaves registers unspecified after reset.
            Some(core) if model.is_riscv() && info.kind != SlotKind::Pc => {
                core.substitute(|part| {
                    system.latches.iter().find(|it| it.symbol == part).map(|it| it.start)
                })
            }
            _ => reset.term(info.slot),
        };
        system.drive(
            symbol,
            start,
            shown(info.slot).map_or(next, |core| retire.select(core, symbol)),
        );
    }
    let mut lemmas = Vec::new();
    if !is_shared {
        let mut same = Term::TRUE;
        for ((&cell, &symbol), &next) in cells.iter().zip(&memory.0).zip(&next_memory.0) {
            let core = live
                .iter()
                .find(|it| it.symbol == system.cells[cell])
                .expect("each word is a latch");
            system.drive(symbol, core.start, next);
            same = same.and(next.equal(core.symbol));
        }
        lemmas = vec![same, retire.implies(same)];
    }
    system.drive(
        halted,
        Term::FALSE,
        halted.or(Term::all([Term::bool(halts), retire, core_traps])),
    );

    // With no signal for it, a core can show a trap only by stopping.
    let is_excused = Term::bool(halts && trap.is_none()).and(model_traps);
    let is_judged = fetched.apply(classes.any(Class::is_judged));
    system.claim(Topic::Progress, halted.and(retire), lemmas);
    system.claim_progress(patience, Term::all([halted.not(), is_excused.not(), is_judged]));
    Ok(())
}

fn step(summary: &Summary, unknown_word: Term, word: Term, state: &[Term], memory: &Words) -> Step {
    let (mut memory, mut loaded, mut stores) = (memory.clone(), Vec::new(), Vec::new());
    let known = |term: Term, loaded: &[Term]| {
        term.substitute(|part| match part.op() {
            Op::Register(slot) => Some(state[usize::from(slot)].resize(part.width(), false)),
            Op::Loaded(index) => Some(loaded[usize::from(index)]),
            _ => (part == unknown_word).then_some(word),
        })
    };
    for access in &summary.accesses {
        let [condition, address] =
            [access.condition, access.address].map(|term| known(term, &loaded));
        loaded.push(memory.read(address, access.size));
        if let Some(value) = access.value.map(|value| known(value, &loaded)) {
            memory.write(condition, address, value);
            stores.push((condition, address, value));
        }
    }
    let mut after = state.to_vec();
    for &(slot, value) in summary.writes.iter().chain(&[(Slot(0), summary.next_pc)]) {
        after[slot.index()] = known(value, &loaded);
    }
    for &(slot, added) in &summary.counters {
        after[slot.index()] = state[slot.index()].add(state[slot.index()].like(added.into()));
    }
    Step { traps: known(summary.guard, &loaded).not(), state: after, stores }
}
