//! A design together with what watches it, as one clocked system and the claims made of it.

use crate::Design;
use crate::ports::Storage;
use crate::sat::unroll::Latch;
use strata_base::Diagnostic;
use strata_term::{Op, Term, TermMap, TermSet, post_order};

/// Every word of a memory becomes a latch.
const MOST_MEMORY_BITS: usize = 1 << 18;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topic {
    /// With its mnemonic.
    Instruction(String),
    /// A read of a register sees the last write.
    Registers,
    /// Each instruction is where the one before it led.
    Continuity,
    /// A fetch or a load sees what memory held, or the last store.
    Memory,
    /// The core keeps retiring, and after it has halted, does not.
    Progress,
    /// The design's own `assert`s.
    Assertions,
}

impl std::fmt::Display for Topic {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(match self {
            Self::Instruction(mnemonic) => mnemonic,
            Self::Registers => "(registers)",
            Self::Continuity => "(pc)",
            Self::Memory => "(memory)",
            Self::Progress => "(progress)",
            Self::Assertions => "(assertions)",
        })
    }
}

pub struct Claim {
    pub topic: Topic,
    /// It is 1 in a cycle that refutes the claim.
    pub fails: Term,
    /// Guesses at what is 1 in every cycle. Each is proved before it is used.
    pub lemmas: Vec<Term>,
}

pub struct System<'a> {
    pub design: &'a Design,
    pub latches: Vec<Latch>,
    pub claims: Vec<Claim>,
    /// The symbol for each of the circuit's cells, and its value under reset.
    pub cells: Vec<Term>,
    pub power_on: Vec<Term>,
    /// How many instructions have retired in earlier cycles.
    pub retired: Term,
    /// What a counterexample is easier to read for, best first, if it holds in the last cycle.
    pub preferences: Vec<Term>,
    /// For each read of a memory, a term that may be anything that the read may be, and is far
    /// smaller. A claim that holds with these in their place holds.
    pub loose_reads: TermMap<Term>,
    /// The index and the latch of each word that those reads do keep track of.
    pub kept: Vec<(Term, Term)>,
    /// Whether the design's own `assume`s have held so far.
    assumed: Term,
    running: TermMap<Term>,
    signals: Vec<Term>,
}

impl<'a> System<'a> {
    pub fn new(design: &'a Design) -> Result<Self, Diagnostic> {
        let circuit = &design.circuit;
        if circuit.banks.iter().map(|bank| bank.len() * bank.width as usize).sum::<usize>()
            > MOST_MEMORY_BITS
        {
            let message = format!(
                "the design's memories are over the limit of {MOST_MEMORY_BITS} bits for a check"
            );
            return Err(Diagnostic::unplaced(message)
                .with_help("make them smaller with a parameter, or use the memory port"));
        }
        let mut cells: Vec<_> = circuit
            .registers
            .iter()
            .map(|it| it.symbol)
            .chain(circuit.inputs.iter().copied())
            .collect();
        for bank in &circuit.banks {
            cells.extend(
                (0..bank.len())
                    .map(|at| Term::symbol(&format!("word{at}_{}", bank.function), bank.width)),
            );
        }
        let running = design.ports.tied(false).into_iter().collect();
        let (latches, claims, preferences, power_on, loose_reads) = Default::default();
        let (retired, assumed) = (Term::FALSE, Term::TRUE);
        let mut system = Self {
            design,
            latches,
            claims,
            cells,
            power_on,
            retired,
            preferences,
            loose_reads,
            kept: Vec::new(),
            assumed,
            running,
            signals: Vec::new(),
        };
        system.add_circuit();

        let (retire, stall) =
            (system.signal(design.ports.retire), system.signal(design.ports.stall));
        system.retired =
            system.latch("retired", Term::zero(16), |count| count.add(retire.zero_extend(16)));
        let never_stalled = system.has_always_held("prompt", stall.not());
        system.preferences.push(never_stalled);
        let failures =
            design.netlist.failures.iter().map(|it| system.signal(circuit.value(it.node).term()));
        let fails = Term::any(failures.collect::<Vec<_>>());
        if !design.netlist.failures.is_empty() {
            system.claim(Topic::Assertions, fails, Vec::new());
        }
        Ok(system)
    }

    fn add_circuit(&mut self) {
        let Design { circuit, ports, netlist, .. } = self.design;
        let registers =
            circuit.registers.iter().enumerate().filter_map(|(cell, it)| Some((cell, it.init?)));
        let words = circuit.banks.iter().enumerate().flat_map(|(number, bank)| {
            bank.init.iter().map(move |&(index, value)| (circuit.bank_start(number) + index, value))
        });
        let (known, computed): (Vec<_>, Vec<_>) =
            registers.chain(words).partition(|it| it.1.is_constant());
        let mut resetting: TermMap<Term> = ports.tied(true).into_iter().collect();
        resetting.extend(known.iter().map(|&(cell, value)| (self.cells[cell], value)));
        self.power_on =
            self.cells.iter().map(|cell| *resetting.get(cell).unwrap_or(cell)).collect();

        let mut nexts: Vec<_> = circuit.registers.iter().map(|it| it.next).enumerate().collect();
        for (number, bank) in circuit.banks.iter().enumerate() {
            nexts.extend((circuit.bank_start(number)..).zip(0..bank.len()).map(|(cell, index)| {
                let next = bank.writes.iter().fold(self.cells[cell], |old, write| {
                    write
                        .enable
                        .and(write.index.equal(write.index.like(index as u128)))
                        .select(write.value, old)
                });
                (cell, next)
            }));
        }
        for (cell, next) in nexts {
            let symbol = self.cells[cell];
            let is_program =
                matches!(&ports.memory, Storage::Array { cells, .. } if cells.contains(&cell));
            let start = match is_program {
                true => Term::symbol(&format!("program@{cell}"), symbol.width()),
                false => rewrite(self.design, &self.cells, &mut resetting, next),
            };
            let next = self.signal(next);
            self.latches.push(Latch { symbol, start, next });
        }

        let now = Term::all(netlist.assumptions.iter().map(|it| circuit.value(it.node).term()));
        let first_values =
            Term::all(computed.iter().map(|&(cell, value)| self.cells[cell].equal(value)));
        let (start, now) = (
            rewrite(self.design, &self.cells, &mut resetting, now.and(first_values)),
            self.signal(now),
        );
        if start.and(now) != Term::TRUE {
            self.assumed = self.latch("assumed", start, |so_far| so_far.and(now)).and(now);
        }
    }

    /// One of the circuit's terms, after reset.
    pub fn signal(&mut self, term: Term) -> Term {
        let signal = rewrite(self.design, &self.cells, &mut self.running, term);
        self.signals.push(signal);
        signal
    }

    /// The same, of a term that [`Self::observed`] has asked for.
    pub fn known_signal(&self, term: Term) -> Term {
        self.running[&term]
    }

    /// Each of the design's terms that is in use, after reset.
    pub fn signals(&self) -> impl Iterator<Item = Term> {
        self.signals.iter().copied()
    }

    /// A new latch's symbol. [`Self::drive`] must follow.
    pub fn declare(name: &str, width: u32) -> Term {
        Term::symbol(&format!("{name}@monitor"), width)
    }

    pub fn drive(&mut self, symbol: Term, start: Term, next: Term) {
        self.latches.push(Latch { symbol, start, next });
    }

    pub fn latch(&mut self, name: &str, start: Term, next: impl FnOnce(Term) -> Term) -> Term {
        let symbol = Self::declare(name, start.width());
        self.drive(symbol, start, next(symbol));
        symbol
    }

    /// A value that is chosen freely, once.
    pub fn arbitrary(&mut self, name: &str, width: u32) -> Term {
        self.latch(name, Self::declare(name, width), |same| same)
    }

    /// Whether the condition held in every earlier cycle.
    pub fn has_always_held(&mut self, name: &str, condition: Term) -> Term {
        self.latch(name, Term::TRUE, |so_far| so_far.and(condition))
    }

    pub fn claim(&mut self, topic: Topic, fails: Term, lemmas: Vec<Term>) {
        let fails = self.assumed.and(fails);
        let lemmas = lemmas.into_iter().map(|lemma| self.assumed.implies(lemma));
        match self.claims.iter_mut().find(|claim| claim.topic == topic) {
            Some(claim) => (claim.fails, _) = (claim.fails.or(fails), claim.lemmas.extend(lemmas)),
            None => self.claims.push(Claim { topic, fails, lemmas: lemmas.collect() }),
        }
    }

    /// Claims that while `is_expected`, no more than `patience` cycles pass with no retirement.
    pub fn claim_progress(&mut self, patience: u32, is_expected: Term) {
        let ports = &self.design.ports;
        let (retire, runs) = (self.signal(ports.retire), self.signal(ports.stall).not());
        let most = Term::constant(patience.ilog2() + 1, patience.into());
        let idle = self.latch("idle", most.like(0), |idle| {
            retire
                .select(idle.like(0), idle.add(runs.and(idle.ult(most)).zero_extend(most.width())))
        });
        self.claim(
            Topic::Progress,
            Term::all([is_expected, retire.not(), runs, idle.uge(most)]),
            Vec::new(),
        );
    }

    /// Makes [`Self::loose_reads`] give any value, except from the words that would hold this
    /// register of this width, were the memory a register file.
    pub fn loosen_reads(&mut self, register: Term, width: u32) {
        let circuit = &self.design.circuit;
        let reads: Vec<_> = post_order(circuit.edge_terms())
            .into_iter()
            .filter_map(|it| Some((circuit.bank_read_by(it)?, it)))
            .collect();
        for (number, bank) in circuit.banks.iter().enumerate() {
            let count = (width / bank.width).next_power_of_two();
            let index_of = |word: u32| {
                let first = register.zero_extend(64).shl(Term::word(count.ilog2().into()));
                first.or(Term::word(word.into())).truncate(bank.index_width)
            };
            let writes: Vec<_> = bank
                .writes
                .iter()
                .map(|it| [it.enable, it.index, it.value].map(|term| self.signal(term)))
                .collect();
            let mut kept = Vec::new();
            for index in (0..count).map(index_of) {
                let symbol = Self::declare(&format!("kept{}_{number}", kept.len()), bank.width);
                let next = writes.iter().fold(symbol, |old, &[enable, at, new]| {
                    enable.and(at.equal(index)).select(new, old)
                });
                self.drive(symbol, symbol, next);
                kept.push((index, symbol));
                self.kept.push((index, symbol));
            }
            for (serial, &(_, read)) in reads.iter().enumerate().filter(|it| it.1.0 == number) {
                let (exact, index) = (self.signal(read), self.signal(read.args()[0]));
                let any = Self::declare(&format!("read{serial}"), bank.width);
                let loose =
                    kept.iter().fold(any, |other, &(at, word)| index.equal(at).select(word, other));
                // A read at a known index is one latch already.
                self.loose_reads.extend(
                    (!index.is_constant() && exact.op() == Op::Select).then_some((exact, loose)),
                );
            }
        }
    }

    /// The latches on which these terms depend, in any cycle.
    pub fn cone(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Latch> {
        let nexts: TermMap<Term> =
            self.latches.iter().map(|latch| (latch.symbol, latch.next)).collect();
        let (mut seen, mut stack) = (TermSet::default(), Vec::from_iter(roots));
        while let Some(term) = stack.pop() {
            if seen.insert(term) {
                stack.extend(term.args().iter().chain(nexts.get(&term)));
            }
        }
        self.latches.iter().filter(|latch| seen.contains(&latch.symbol)).copied().collect()
    }

    /// Every term that a search may ask about.
    pub fn observed(&mut self) -> Vec<Term> {
        let requests = self.design.ports.bus().iter().flat_map(|port| port.request());
        let mut terms: Vec<_> = requests.map(|term| self.signal(term)).collect();
        terms
            .extend(self.claims.iter().flat_map(|claim| claim.lemmas.iter().chain([&claim.fails])));
        terms.extend(self.cells.iter().chain(&self.power_on).chain(&self.preferences));
        terms
    }
}

/// The word at an index, of 2^N words.
pub fn select_word(words: &[Term], index: Term) -> Term {
    match words {
        [only] => *only,
        _ => {
            let (low, high) = words.split_at(words.len() / 2);
            index.bit(low.len().ilog2()).select(select_word(high, index), select_word(low, index))
        }
    }
}

/// Makes the replacements that `done` starts with, and turns each read of a bank into a choice.
fn rewrite(design: &Design, cells: &[Term], done: &mut TermMap<Term>, root: Term) -> Term {
    if let Some(&known) = done.get(&root) {
        return known;
    }
    let circuit = &design.circuit;
    let args: Vec<_> = root
        .args()
        .iter()
        .map(|&arg| crate::deeply(|| rewrite(design, cells, done, arg)))
        .collect();
    let new = match circuit.bank_read_by(root) {
        Some(bank) => {
            let words = cells[circuit.bank_start(bank)..][..circuit.banks[bank].len()].iter();
            select_word(
                &words.map(|word| *done.get(word).unwrap_or(word)).collect::<Vec<_>>(),
                args[0],
            )
        }
        None => root.with_args(&args),
    };
    done.insert(root, new);
    new
}

/// The symbols in some terms.
pub fn symbols(roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
    let mut parts = post_order(roots);
    parts.retain(|part| matches!(part.op(), Op::Symbol(_)));
    parts
}
