//! A compiled circuit: routines that read its outputs, and one that clocks it.

use super::compile::{Assignment, Routine};
use crate::circuit::Circuit;
use strata_term::{Substitution, Term, TermMap};

/// It works on a list of cells that has the circuit's own first, then the registers' next values,
/// then results.
pub struct Simulator {
    edge: Routine,
    /// For each write port: its bank's first cell, and the cell of its enable, index and value.
    writes: Vec<(usize, usize)>,
    /// Each with the cell of its first result.
    probes: Vec<(Routine, usize)>,
    cells: usize,
}

impl Simulator {
    /// Each probe is a list of terms that are read together. The `tied` inputs never change.
    pub fn new(circuit: &Circuit, tied: &TermMap<Term>, probes: &[Vec<Term>]) -> Self {
        let mut tie = Substitution::new(|part| tied.get(&part).copied());
        let mut cells = circuit.cell_count();
        let mut result = |value: Term, holds: Option<Term>| {
            cells += 1;
            Assignment { cell: cells - 1, value: tie.apply(value), holds }
        };
        let mut edge: Vec<_> =
            circuit.registers.iter().map(|it| result(it.next, Some(it.symbol))).collect();
        let mut writes = Vec::new();
        for (number, bank) in circuit.banks.iter().enumerate() {
            for write in &bank.writes {
                let if_enabled = |term: Term| write.enable.select(term, term.like(0));
                let parts = [write.enable, if_enabled(write.index), if_enabled(write.value)];
                edge.extend(parts.map(|part| result(part, None)));
                writes.push((circuit.bank_start(number), edge[edge.len() - 3].cell));
            }
        }
        let probe = |terms: &Vec<Term>| {
            let assignments: Vec<_> = terms.iter().map(|&term| result(term, None)).collect();
            let first = assignments.first().map_or(0, |it| it.cell);
            (Routine::new(circuit, assignments), first)
        };
        let probes = probes.iter().map(probe).collect();
        Self { edge: Routine::new(circuit, edge), writes, probes, cells }
    }

    /// Makes the circuit's own cells ready for this simulator.
    pub fn prepare(&self, circuit: &Circuit, cells: &mut Vec<u64>) {
        cells.resize(self.cells, 0);
        cells.copy_within(..circuit.registers.len(), circuit.cell_count());
    }

    /// The values of a probe's terms come first in the result.
    #[inline]
    pub fn probe<'a>(&self, circuit: &Circuit, number: usize, cells: &'a mut [u64]) -> &'a [u64] {
        let (routine, first) = &self.probes[number];
        routine.run(circuit, cells);
        &cells[*first..]
    }

    #[inline]
    pub fn clock(&self, circuit: &Circuit, cells: &mut [u64]) {
        self.edge.run(circuit, cells);
        let next = circuit.cell_count();
        cells.copy_within(next..next + circuit.registers.len(), 0);
        for &(bank, port) in &self.writes {
            if cells[port] != 0 {
                cells[bank + cells[port + 1] as usize] = cells[port + 2];
            }
        }
    }
}
