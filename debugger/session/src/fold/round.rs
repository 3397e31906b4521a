//! The relation between one round of a run and the next: its instructions' summaries, composed on
//! symbols for whatever the round reads before it writes.

use crate::instruction::Instruction;
use crate::scope::FrameScope;
use std::collections::{BTreeMap, HashMap};
use strata_history::Execution;
use strata_isa::{Slot, SlotKind};
use strata_program::{Location, Variable};
use strata_subject::CodeMap;
use strata_symbolic::{Storage, apply};
use strata_term::{Op, Term, TermMap, TermSet, post_order};

const LONGEST_ROUND: usize = 20_000;
/// A larger term says less to a reader than that the value varies.
const LARGEST_SHOWN: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Home {
    Register(Slot),
    Memory(u64, u32),
}

struct Round<'a> {
    code: &'a CodeMap,
    /// It stands at the round's start.
    execution: &'a mut dyn Execution,
    variables: Vec<Variable>,
    /// What the round reads before it writes: the name, and the symbol as it was read.
    inputs: BTreeMap<Home, (String, Term)>,
    /// The value in this run of each term met so far.
    values: TermMap<Term>,
    registers: HashMap<Slot, Term>,
    bytes: HashMap<u64, Term>,
    /// The symbols that something is computed from, rather than only saved and restored.
    used: TermSet,
}

/// Each variable that the instructions at `pcs` compute from and change, with its new value if
/// that is short. `execution` stands before the first of them.
pub(super) fn relation(
    code: &CodeMap,
    execution: &mut dyn Execution,
    pcs: &[u64],
) -> Vec<(String, Option<String>)> {
    let variables = FrameScope::new(code, execution).variables();
    let (inputs, values, registers, bytes, used) = Default::default();
    let mut round = Round { code, execution, variables, inputs, values, registers, bytes, used };
    let is_whole = pcs.len() <= LONGEST_ROUND && pcs.iter().all(|&pc| round.run(pc).is_some());
    let mut changes = Vec::new();
    for (home, (name, old)) in round.inputs.clone().into_iter().filter(|_| is_whole) {
        let new = match home {
            Home::Register(slot) => round.register(slot),
            Home::Memory(address, size) => round.load(Term::word(address), size, Term::TRUE),
        };
        if new != old && old.leaves().iter().any(|symbol| round.used.contains(symbol)) {
            let new = if matches!(old.op(), Op::SignExtend) { new.truncate(32) } else { new };
            changes.push((name, (new.size() <= LARGEST_SHOWN).then(|| new.to_string())));
        }
    }
    changes
}

impl Round<'_> {
    fn run(&mut self, pc: u64) -> Option<()> {
        let summary = Instruction::fetch(self.code, self.execution, pc)?
            .summary(self.code, self.execution)?;
        let next_pc = apply(&self.code.model.clone(), &summary, pc, self).next_pc;
        self.note_use(next_pc.args().first().copied().unwrap_or(next_pc));
        Some(())
    }

    /// Follows the term down as far as it is new, and gives each part its value.
    fn value(&mut self, term: Term) -> Term {
        let value = term.substitute(|part| self.values.get(&part).copied());
        self.values.insert(term, value);
        value
    }

    fn note_use(&mut self, term: Term) {
        let mut open = term.args().to_vec();
        while let Some(part) = open.pop() {
            if self.used.insert(part) {
                open.extend(part.args());
            }
        }
    }

    fn input(&mut self, home: Home, fallback: String, value: Term) -> Term {
        let lives_there = |variable: &&Variable| match (home, &variable.location) {
            (Home::Register(slot), Location::Register(number)) => {
                self.code.registers.dwarf_number(slot) == Some(*number)
            }
            (Home::Memory(address, size), Location::Memory(start)) => {
                (address, u64::from(size)) == (*start, variable.ty.size())
            }
            _ => false,
        };
        let is_free =
            |variable: &&Variable| self.inputs.values().all(|(taken, _)| *taken != variable.name);
        let variable = self.variables.iter().filter(lives_there).find(is_free);
        let is_word = variable.is_some_and(|variable| variable.ty.bits() == 32)
            && value.width() == 64
            && value.truncate(32).sign_extend(64) == value;
        let name = variable.map_or(fallback, |variable| variable.name.clone());
        let symbol = Term::symbol(&name, if is_word { 32 } else { value.width() });
        self.values.insert(symbol, value.truncate(symbol.width()));
        self.inputs.entry(home).or_insert((name, symbol.sign_extend(value.width()))).1
    }
}

impl Storage for Round<'_> {
    fn register(&mut self, slot: Slot) -> Term {
        if let Some(&known) = self.registers.get(&slot) {
            return known;
        }
        let (info, value) = (self.code.model.slot_info(slot), self.execution.hart().term(slot));
        let is_data = matches!(info.kind, SlotKind::Integer(_) | SlotKind::Float(_));
        let first = if is_data {
            self.input(Home::Register(slot), info.name.clone(), value)
        } else {
            value
        };
        *self.registers.entry(slot).or_insert(first)
    }

    fn load(&mut self, address: Term, size: u32, _: Term) -> Term {
        self.note_use(address);
        let start = self.value(address).as_u64().unwrap_or_default();
        let addresses = (0..size.into()).map(|offset| start.wrapping_add(offset));
        if addresses.clone().any(|at| !self.bytes.contains_key(&at)) {
            let value = self
                .execution
                .machine()
                .load(start, size)
                .map_or(Term::zero(8 * size), |value| value.term());
            let global =
                self.code.symbol_at(start).filter(|(symbol, _)| symbol.size == u64::from(size));
            let name = global.map_or_else(
                || format!("[{}]", brief(address, start)),
                |(symbol, _)| symbol.display_name().into_owned(),
            );
            let symbol = self.input(Home::Memory(start, size), name, value);
            addresses
                .clone()
                .zip(symbol.to_bytes())
                .for_each(|(at, byte)| _ = self.bytes.entry(at).or_insert(byte));
        }
        Term::from_bytes(&addresses.map(|at| self.bytes[&at]).collect::<Vec<_>>())
    }

    fn store(&mut self, address: Term, value: Term, when: Term) {
        self.note_use(address);
        if let (Some(start), Term::TRUE) = (self.value(address).as_u64(), self.value(when)) {
            self.bytes.extend((0..).map(|offset| start.wrapping_add(offset)).zip(value.to_bytes()));
        }
    }

    fn set_register(&mut self, slot: Slot, value: Term) {
        self.note_use(value);
        self.value(value);
        self.registers.insert(slot, value);
    }
}

fn brief(address: Term, value: u64) -> String {
    let is_shallow = address
        .args()
        .iter()
        .flat_map(|part| part.args())
        .flat_map(|part| part.args())
        .flat_map(|part| part.args())
        .all(|part| part.args().is_empty());
    if is_shallow && post_order([address]).len() <= LARGEST_SHOWN {
        address.to_string()
    } else {
        format!("{value:#x}")
    }
}
