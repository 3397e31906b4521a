//! A netlist as terms of at most 64 bits, which the simulator compiles and the checker unrolls.

mod lower;
mod operators;
pub mod wide;

use crate::read::netlist::NodeId;
use num_bigint::BigUint;
use rustc_hash::FxHashMap;
use strata_term::{Op, Term, TermMap, post_order};
use wide::Wide;

/// Up to 64 bits of a flip-flop.
#[derive(Clone, Debug)]
pub struct Register {
    pub symbol: Term,
    pub init: Option<Term>,
    pub next: Term,
}

/// Up to 64 bits of each word of a memory.
#[derive(Clone, Debug)]
pub struct Bank {
    /// A read is this function, applied to an index.
    pub function: String,
    pub width: u32,
    pub index_width: u32,
    /// The words that have a first value.
    pub init: Vec<(usize, Term)>,
    /// A later write wins.
    pub writes: Vec<Write>,
}

impl Bank {
    pub fn len(&self) -> usize {
        1 << self.index_width
    }

    pub fn read(&self, index: Term) -> Term {
        Term::apply(&self.function, self.width, &[index])
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub enable: Term,
    pub index: Term,
    pub value: Term,
}

#[derive(Clone, Debug, Default)]
pub struct Circuit {
    pub registers: Vec<Register>,
    pub inputs: Vec<Term>,
    pub banks: Vec<Bank>,
    /// By node. An array's is empty.
    values: Vec<Wide>,
    /// The banks of each memory, lowest bits first.
    memories: FxHashMap<NodeId, std::ops::Range<usize>>,
    /// The cell of each register and input, and the bank of each function.
    cells: TermMap<usize>,
    functions: FxHashMap<Op, usize>,
    /// Where each bank starts among the cells, and where the last ends.
    bank_starts: Vec<usize>,
}

/// Everything that a circuit holds is one list of cells: its registers, its inputs, then its banks.
impl Circuit {
    pub fn value(&self, node: NodeId) -> &Wide {
        &self.values[node.index()]
    }

    pub fn banks_of(&self, memory: NodeId) -> std::ops::Range<usize> {
        self.memories.get(&memory).cloned().unwrap_or_default()
    }

    pub fn cell_count(&self) -> usize {
        self.bank_starts[self.banks.len()]
    }

    pub fn cell(&self, symbol: Term) -> Option<usize> {
        self.cells.get(&symbol).copied()
    }

    pub fn input_cells(&self) -> std::ops::Range<usize> {
        self.registers.len()..self.bank_starts[0]
    }

    pub fn bank_start(&self, bank: usize) -> usize {
        self.bank_starts[bank]
    }

    /// The bank that a term reads, if it is a read.
    pub fn bank_read_by(&self, term: Term) -> Option<usize> {
        self.functions.get(&term.op()).copied()
    }

    /// All that a clock edge needs.
    pub fn edge_terms(&self) -> impl Iterator<Item = Term> {
        let writes = self.banks.iter().flat_map(|bank| &bank.writes);
        let writes = writes.flat_map(|write| [write.enable, write.index, write.value]);
        self.registers.iter().map(|register| register.next).chain(writes)
    }

    /// The cells at power-on. What has no first value is 0.
    pub fn powered_on(&self) -> Vec<u64> {
        let mut cells = vec![0; self.cell_count()];
        let registers =
            self.registers.iter().enumerate().filter_map(|(at, it)| Some((at, it.init?)));
        let words = self.banks.iter().zip(&self.bank_starts).flat_map(|(bank, start)| {
            bank.init.iter().map(move |&(index, value)| (start + index, value))
        });
        for (cell, value) in registers.chain(words) {
            cells[cell] = value.as_u64().unwrap_or_else(|| Values::new(self, &cells).get(value));
        }
        cells
    }

    /// Drops the bits that a cell does not have.
    pub fn cut_to_width(&self, cells: &mut [u64]) {
        let symbols = self.registers.iter().map(|it| it.symbol).chain(self.inputs.iter().copied());
        let words = self.banks.iter().flat_map(|bank| std::iter::repeat_n(bank.width, bank.len()));
        for (cell, width) in cells.iter_mut().zip(symbols.map(Term::width).chain(words)) {
            *cell &= strata_term::mask(width) as u64;
        }
    }

    /// One clock edge, without compiling anything.
    pub fn clock(&self, cells: &mut [u64]) {
        let mut values = Values::new(self, cells);
        let mut changes: Vec<_> =
            self.registers.iter().map(|register| values.get(register.next)).enumerate().collect();
        for (bank, start) in self.banks.iter().zip(&self.bank_starts) {
            for write in &bank.writes {
                if values.holds(write.enable) {
                    changes
                        .push((start + values.get(write.index) as usize, values.get(write.value)));
                }
            }
        }
        changes.into_iter().for_each(|(cell, value)| cells[cell] = value);
    }
}

/// The values of terms in one cycle, worked out as they are asked for.
pub struct Values<'a> {
    circuit: &'a Circuit,
    cells: &'a [u64],
    known: TermMap<u64>,
}

impl<'a> Values<'a> {
    pub fn new(circuit: &'a Circuit, cells: &'a [u64]) -> Self {
        Self { circuit, cells, known: TermMap::default() }
    }

    pub fn get(&mut self, term: Term) -> u64 {
        if let Some(value) = term.as_u64().or_else(|| self.known.get(&term).copied()) {
            return value;
        }
        let value = crate::deeply(|| match (term.op(), term.args()) {
            (Op::Select, &[condition, a, b]) => {
                let chosen = if self.holds(condition) { a } else { b };
                self.get(chosen)
            }
            (Op::Symbol(_), _) => self.cells[self.circuit.cells[&term]],
            (_, &[index]) if let Some(bank) = self.circuit.bank_read_by(term) => {
                self.cells[self.circuit.bank_starts[bank] + self.get(index) as usize]
            }
            (op, args) => {
                let args: smallvec::SmallVec<[Term; 2]> =
                    args.iter().map(|&arg| arg.like(self.get(arg).into())).collect();
                Term::build(op, term.width(), &args).as_u64().expect("constants fold")
            }
        });
        self.known.insert(term, value);
        value
    }

    pub fn holds(&mut self, condition: Term) -> bool {
        self.get(condition) != 0
    }

    pub fn of_node(&mut self, node: NodeId) -> BigUint {
        joined(self.circuit.value(node).0.iter().map(|&limb| self.get(limb)))
    }

    pub fn of_word(&self, memory: NodeId, index: usize) -> BigUint {
        joined(
            self.circuit
                .banks_of(memory)
                .map(|bank| self.cells[self.circuit.bank_starts[bank] + index]),
        )
    }
}

fn joined(limbs: impl Iterator<Item = u64>) -> BigUint {
    BigUint::from_bytes_le(&limbs.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

pub fn depends_on(terms: impl IntoIterator<Item = Term>, symbol: Term) -> bool {
    post_order(terms).contains(&symbol)
}
