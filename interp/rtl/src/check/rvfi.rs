//! What watches a core that reports through RVFI.
//!
//! Each instruction is judged on the operands that it reports. Three further claims tie the reports
//! together, each for one register or byte that the solver chooses, and so for all of them.

use super::classes::{Class, Classes, Meaning, Standing};
use super::operands::{Operands, assignments};
use super::system::{System, Topic, select_word};
use crate::Traps;
use crate::ports::{Report, Rvfi};
use strata_isa::{Model, Summary};
use strata_term::{Substitution, Term, TermMap};

struct Watcher<'a, 'b> {
    system: &'a mut System<'b>,
    rvfi: Rvfi<Term>,
    /// Whether an instruction retires, with the core not yet halted.
    retires: Term,
    /// Whether its class is judged, and whether it is skipped or has no known meaning.
    is_asked: Term,
    is_skipped: Term,
}

/// A class that turns out to be beyond RVFI loses its meaning.
pub fn watch(system: &mut System, model: &Model, classes: &mut Classes, patience: Option<u32>) {
    let design = system.design;
    let Report::Rvfi(rvfi) = design.ports.report.map(|term| system.signal(term)) else {
        unreachable!("the core has RVFI")
    };
    let valid = system.signal(design.ports.retire);
    let halts = rvfi.halt.or(rvfi.trap.and(Term::bool(design.binding.traps == Traps::Halt)));
    let running = system.has_always_held("running", valid.and(halts).not());
    let (word, retires) = (classes.word, valid.and(running));
    let mut reported = Substitution::new(|part| (part == word).then_some(rvfi.word));

    for class in &mut classes.all {
        let wrong = match &class.meaning {
            Meaning::Does(summary) => is_wrong(model, summary, word, &rvfi),
            Meaning::Traps => Ok(rvfi.trap.not()),
            Meaning::Unknown(_) => continue,
        };
        match wrong {
            Ok(wrong) if class.is_judged() => {
                let fails = Term::all([retires, reported.apply(class.contains), wrong]);
                system.claim(Topic::Instruction(class.mnemonic.clone()), fails, Vec::new());
            }
            Ok(_) => {}
            Err(reason) => class.meaning = Meaning::Unknown(reason.to_string()),
        }
    }
    let mut any = |wanted: &dyn Fn(&Class) -> bool| reported.apply(classes.any(wanted));
    let (is_asked, is_skipped) = (any(&is_asked), any(&is_skipped));
    let is_plain = any(&|class| {
        matches!(class.meaning, Meaning::Does(_)) && class.standing != Standing::Skipped
    });
    let only_plain = system.has_always_held("plain", valid.implies(is_plain.and(rvfi.trap.not())));
    system.preferences.insert(0, only_plain);
    if let Some(patience) = patience {
        system.claim_progress(patience, running);
    }
    let mut watcher = Watcher { system, rvfi, retires, is_asked, is_skipped };
    watcher.registers();
    watcher.continuity();
    if !design.ports.bus().is_empty() {
        watcher.memory(any(&|class| class.length == 2), any(&loads));
    }
}

pub fn is_asked(class: &Class) -> bool {
    class.standing == Standing::Judged
}

pub fn is_skipped(class: &Class) -> bool {
    class.standing == Standing::Skipped
}

pub fn loads(class: &Class) -> bool {
    matches!(&class.meaning, Meaning::Does(summary) if summary.accesses.iter().any(|it| it.value.is_none()))
}

#[derive(Debug, thiserror::Error)]
enum BeyondRvfi {
    #[error("it uses {0}, which RVFI does not report")]
    Register(String),
    #[error("it moves more bytes than RVFI reports")]
    Access,
}

/// Whether a report departs from a summary.
fn is_wrong(
    model: &Model,
    summary: &Summary,
    word: Term,
    rvfi: &Rvfi<Term>,
) -> Result<Term, BeyondRvfi> {
    let beyond = |slot| BeyondRvfi::Register(model.slot_info(slot).name.clone());
    let leaves =
        TermMap::from_iter([(word, rvfi.word), (model.slot_info(model.pc()).leaf, rvfi.pc)]);
    let mut operands = Operands::new(model, rvfi.operands, leaves);
    let (mut wrong, mut is_misaligned) = (Vec::new(), Term::FALSE);
    let mut needed = rvfi.write_mask.like(0);
    for (number, access) in (0..).zip(&summary.accesses) {
        let (happens, address) =
            (operands.rewrite(access.condition), operands.rewrite(access.address));
        let lane = address.truncate(model.xlen()).sub(rvfi.address);
        let (count, size) = (model.xlen() / 8, access.size);
        if size > count {
            return Err(BeyondRvfi::Access);
        }
        // The lane is small wherever it matters.
        let small = lane.truncate(count.ilog2());
        let lanes = needed.like(strata_term::mask(size)).shl(small.zero_extend(count));
        let from = |data: Term| {
            data.lshr(small.concat(Term::zero(3)).zero_extend(data.width())).truncate(8 * size)
        };
        let lacks = |given: Term| {
            lane.ugt(lane.like((count - size).into())).or(given.and(lanes).not_equal(lanes))
        };
        wrong.push(happens.and(match access.value {
            Some(value) => {
                needed = needed.or(happens.select(lanes, lanes.like(0)));
                lacks(rvfi.write_mask).or(from(rvfi.stored).not_equal(operands.rewrite(value)))
            }
            None => {
                operands.leaves.insert(Term::loaded(number, 8 * size), from(rvfi.loaded));
                lacks(rvfi.read_mask)
            }
        }));
        is_misaligned =
            is_misaligned.or(happens.and(address.and(Term::word((size - 1).into())).nonzero()));
    }
    let bytes = (0..).zip(rvfi.loaded.to_bytes().zip(rvfi.stored.to_bytes()));
    wrong.extend(bytes.map(|(lane, (old, new))| {
        let is_kept = rvfi.read_mask.bit(lane).and(old.equal(new));
        Term::all([rvfi.write_mask.bit(lane), needed.bit(lane).not(), is_kept.not()])
    }));

    let mut writes = Term::FALSE;
    for assignment in assignments(model, summary).map_err(beyond)? {
        let [condition, number, value] =
            [assignment.condition, assignment.number, assignment.value]
                .map(|it| operands.rewrite(it));
        wrong.push(
            condition.and(rvfi.result.0.not_equal(number).or(rvfi.result.1.not_equal(value))),
        );
        writes = writes.or(condition);
    }
    wrong.push(writes.not().and(rvfi.result.0.nonzero().or(rvfi.result.1.nonzero())));
    wrong.push(rvfi.next_pc.not_equal(operands.rewrite(summary.next_pc)));
    let completes = operands.rewrite(summary.guard);
    if let Some(slot) = operands.foreign {
        return Err(beyond(slot));
    }
    let if_not = completes.not().or(Term::any(wrong));
    let is_wrong =
        operands.is_unreported.or(rvfi.trap.select(completes.and(is_misaligned.not()), if_not));
    // One register that is reported with two values refutes the claim about registers.
    let [a, b] = rvfi.operands;
    Ok(is_wrong.and(a.0.equal(b.0).implies(a.1.equal(b.1))))
}

/// Whether `address` is less than a word past `base`, and if so how far. It compares words for equality, as the watcher
/// of the port does, so that the one comparison can be traced to the other.
fn distance(base: Term, address: Term) -> (Term, Term) {
    let lane_bits = (address.width() / 8).ilog2();
    let word_of = |address: Term| address.extract(address.width() - 1, lane_bits);
    let [first, lane] = [base, address].map(|it| it.truncate(lane_bits));
    let is_in = |word: Term| word.equal(word_of(address));
    let following = word_of(base).add(word_of(base).like(1));
    (lane.ult(first).select(is_in(following), is_in(word_of(base))), lane.sub(first))
}

impl Watcher<'_, '_> {
    /// A latch that takes a new value when `condition` holds. Gives it before this cycle and after.
    fn follow(&mut self, name: &str, start: Term, condition: Term, new: Term) -> (Term, Term) {
        let old = self.system.latch(name, start, |old| condition.select(new, old));
        (old, condition.select(new, old))
    }

    /// Two instructions that disagree count if either was asked for.
    fn is_judged_with(&self, earlier_was_asked: Term) -> Term {
        Term::all([self.retires, self.is_skipped.not(), self.is_asked.or(earlier_was_asked)])
    }

    /// Guesses that something holds in every cycle, or in each that retires.
    fn guesses(&self, facts: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let running = System::declare("running", 1);
        let both = |fact| [running.implies(fact), self.retires.implies(fact)];
        facts.into_iter().flat_map(both).collect()
    }

    fn registers(&mut self) {
        let (rvfi, chosen) = (self.rvfi, self.system.arbitrary("register", 5));
        self.system.loosen_reads(chosen, rvfi.pc.width());
        let is_chosen = |(number, _): (Term, Term)| number.equal(chosen).and(chosen.nonzero());
        let writes = self.retires.and(is_chosen(rvfi.result));
        // What has not been written is known from when it is first read.
        let [first, second] =
            rvfi.operands.map(|it| Term::all([self.retires, self.is_skipped.not(), is_chosen(it)]));
        let learns = Term::any([writes, first, second]);
        let learnt =
            writes.select(rvfi.result.1, first.select(rvfi.operands[0].1, rvfi.operands[1].1));
        let (value, new_value) = self.follow("value", rvfi.pc.like(0), learns, learnt);
        // A trap leaves it open whether the write that is reported was made.
        let (is_known, is_now_known) =
            self.follow("known", Term::FALSE, learns, writes.and(rvfi.trap).not());
        let (was_asked, _) = self.follow("written_by_asked", Term::FALSE, writes, self.is_asked);

        let [a, b] = rvfi.operands;
        let misreads = |it: (Term, Term)| {
            Term::all([is_chosen(it), is_known, it.1.not_equal(value)]).or(it
                .0
                .nonzero()
                .not()
                .and(it.1.nonzero()))
        };
        let disagree = Term::all([is_chosen(a), is_chosen(b), a.1.not_equal(b.1)]);
        let fails =
            self.is_judged_with(was_asked).and(Term::any([misreads(a), misreads(b), disagree]));

        let circuit = &self.system.design.circuit;
        let files = circuit
            .banks
            .iter()
            .enumerate()
            .filter(|it| it.1.width == value.width() && it.1.index_width == 5);
        let held: Vec<_> = files
            .map(|it| select_word(&self.system.cells[circuit.bank_start(it.0)..][..32], chosen))
            .collect();
        let facts = held.iter().flat_map(|held| {
            [is_known.implies(held.equal(value)), is_now_known.implies(held.equal(new_value))]
        });
        self.system.claim(Topic::Registers, fails, self.guesses(facts));
    }

    fn continuity(&mut self) {
        let (rvfi, start) = (self.rvfi, self.system.design.binding.start);
        let first = rvfi.pc.like(start.unwrap_or(0).into());
        let (pc, new_pc) = self.follow("next_pc", first, self.retires, rvfi.next_pc);
        let is_telling = rvfi.trap.or(self.is_skipped).not();
        let (is_known, is_now_known) =
            self.follow("pc_known", Term::bool(start.is_some()), self.retires, is_telling);
        let (was_asked, _) = self.follow("follows_asked", Term::FALSE, self.retires, self.is_asked);
        let fails = Term::all([
            self.is_judged_with(was_asked),
            is_known,
            rvfi.interrupted.not(),
            rvfi.pc.not_equal(pc),
        ]);

        let registers = self
            .system
            .design
            .circuit
            .registers
            .iter()
            .map(|it| it.symbol)
            .filter(|it| it.width() == pc.width());
        let facts = registers.flat_map(|own| {
            [is_known.implies(own.equal(pc)), is_now_known.implies(own.equal(new_pc))]
        });
        self.system.claim(Topic::Continuity, fails, self.guesses(facts));
    }

    /// The port answers freely, except for one byte.
    fn memory(&mut self, is_short: Term, loads: Term) {
        let (rvfi, design) = (self.rvfi, self.system.design);
        let chosen = self.system.arbitrary("address", rvfi.pc.width());
        let (first, held) = (Term::symbol("first_byte@monitor", 8), System::declare("byte", 8));
        let byte_of =
            |data: Term, lane: Term| select_word(&data.to_bytes().collect::<Vec<_>>(), lane);
        let bit_of = |mask: Term, lane: Term| {
            select_word(&(0..mask.width()).map(|at| mask.bit(at)).collect::<Vec<_>>(), lane)
        };
        let (mut is_honest, mut next) = (Term::TRUE, held);
        for port in design.ports.bus() {
            let [valid, address, strobes, written] =
                port.request().map(|term| self.system.signal(term));
            let word_of =
                |address: Term| address.extract(address.width() - 1, port.bytes().ilog2());
            let hits = valid.and(word_of(address).equal(word_of(chosen)));
            is_honest = is_honest.and(hits.implies(byte_of(port.answer, chosen).equal(held)));
            next = hits.and(bit_of(strobes, chosen)).select(byte_of(written, chosen), next);
        }
        self.system.drive(held, first, next);
        let is_honest = self.system.has_always_held("honest", is_honest).and(is_honest);

        let (is_near, lane) = distance(rvfi.address, chosen);
        let covers = |mask: Term| is_near.and(bit_of(mask, lane));
        let stores = self.retires.and(covers(rvfi.write_mask));
        let (byte, new_byte) = self.follow("model_byte", first, stores, byte_of(rvfi.stored, lane));
        let (is_known, is_now_known) =
            self.follow("byte_known", Term::TRUE, stores, rvfi.trap.not());
        let (was_asked, _) = self.follow("stored_by_asked", Term::FALSE, stores, self.is_asked);
        // When a fetch sees a store is left open.
        let is_untouched = self.system.has_always_held("untouched", stores.not());

        let (is_near, offset) = distance(rvfi.pc, chosen);
        let is_fetched = is_near.and(offset.ule(is_short.select(offset.like(1), offset.like(3))));
        let misfetches =
            Term::all([is_untouched, is_fetched, byte_of(rvfi.word, offset).not_equal(byte)]);
        let misloads = Term::all([
            loads,
            rvfi.trap.not(),
            is_known,
            covers(rvfi.read_mask),
            byte_of(rvfi.loaded, lane).not_equal(byte),
        ]);
        let fails = Term::all([is_honest, self.is_judged_with(was_asked), misfetches.or(misloads)]);
        let facts =
            [is_known.implies(byte.equal(held)), is_now_known.implies(new_byte.equal(held))];
        let lemmas = [self.guesses(facts), vec![is_untouched.implies(is_known)]].concat();
        self.system.claim(Topic::Memory, fails, lemmas);
    }
}
