//! A core that runs: the simulator, and the memory on its port.

use super::simulator::Simulator;
use crate::Design;
use crate::circuit::Values;
use crate::ports::{Report, Storage};
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_machine::{Memory, MemoryError};
use strata_term::{Term, TermMap, mask};

/// What a run leaves at 0, as a counterexample needs it.
#[derive(Clone, Debug, Default)]
pub struct Stimulus {
    /// Every cell in the cycle of reset.
    pub(crate) power_on: Vec<u64>,
    /// The inputs in each cycle after it. Later ones are 0.
    pub(crate) inputs: Vec<Vec<u64>>,
}

/// Answers a read of a device, given how many instructions have retired, an address and a size.
pub type Devices<'a> = &'a mut dyn FnMut(u64, u64, u32) -> u64;

/// A core in one cycle, with that cycle's inputs in place.
#[derive(Clone)]
pub struct CoreState {
    pub(crate) cells: Vec<u64>,
    pub(crate) memory: Memory,
    /// Clock edges since reset.
    pub cycle: u64,
    /// Retirements in earlier cycles, which is the tick that this cycle belongs to.
    pub retired: u64,
    pub retires: bool,
    /// Cycles since the last retirement, stalls aside.
    pub idle: u64,
    /// Address, strobes and value.
    store: Option<(u64, u64, u64)>,
}

impl CoreState {
    pub fn values<'a>(&'a self, design: &'a Design) -> Values<'a> {
        Values::new(&design.circuit, &self.cells)
    }
}

pub struct Core {
    design: Arc<Design>,
    simulator: Simulator,
    stimulus: Option<Stimulus>,
    /// What devices said, by cycle and address, so that each is asked once.
    answers: BTreeMap<(u64, u64), u64>,
    /// The cell and the bytes of each port's answer, and the cell of `stall`.
    ports: Vec<(usize, u32)>,
    stall: Option<usize>,
    pub(crate) state: CoreState,
}

/// The probes, after those of the ports.
const RETIRE: usize = 0;
const REPORT: usize = 1;

impl Core {
    /// Resets the core, and stands in cycle 0. An array of the design takes the program at `entry`.
    pub fn new(design: Arc<Design>, memory: Memory, entry: u64) -> Self {
        Self::start(design, memory, entry, None)
    }

    pub(crate) fn start(
        design: Arc<Design>,
        memory: Memory,
        entry: u64,
        stimulus: Option<Stimulus>,
    ) -> Self {
        let Design { circuit, ports, .. } = &*design;
        let cell = |input: Term| circuit.cell(input).expect("it is an input");
        let set = |cells: &mut [u64], is_in_reset| {
            for (input, value) in ports.tied(is_in_reset) {
                cells[cell(input)] = u64::from(value == Term::TRUE);
            }
        };
        let mut cells = circuit.powered_on();
        if let Some(stimulus) = &stimulus {
            cells.iter_mut().zip(&stimulus.power_on).for_each(|(cell, value)| *cell = *value);
            circuit.cut_to_width(&mut cells);
        }
        set(&mut cells, true);
        circuit.clock(&mut cells);
        set(&mut cells, false);
        if let Storage::Array { cells: words, width } = &ports.memory {
            let size = width.div_ceil(8);
            let base = entry - entry % (words.len() as u64 * u64::from(size));
            for (address, &word) in (base..).step_by(size as usize).zip(words) {
                cells[word] = memory.peek_value(address, size).unwrap_or(0) & mask(*width) as u64;
            }
        }

        let mut tied = TermMap::default();
        if stimulus.is_none() {
            tied.extend(circuit.inputs.iter().map(|&input| (input, input.like(0))));
            ports.bus().iter().for_each(|port| _ = tied.remove(&port.answer));
        }
        tied.extend(ports.tied(false));
        let mut probes: Vec<Vec<Term>> =
            ports.bus().iter().map(|port| port.request().into()).collect();
        let mut reported = Vec::new();
        ports.report.map(|term| reported.push(term));
        probes.extend([vec![ports.retire], reported]);
        let simulator = Simulator::new(circuit, &tied, &probes);
        simulator.prepare(circuit, &mut cells);

        let state =
            CoreState { cells, memory, cycle: 0, retired: 0, retires: false, idle: 0, store: None };
        let (bus, stall) = (ports.bus().iter(), circuit.cell(ports.stall));
        let ports = bus.map(|port| (cell(port.answer), port.bytes())).collect();
        let mut core =
            Self { design, simulator, stimulus, answers: BTreeMap::new(), ports, stall, state };
        core.settle(&mut |_, _, _| 0);
        core
    }

    pub fn design(&self) -> &Arc<Design> {
        &self.design
    }

    pub fn state(&self) -> &CoreState {
        &self.state
    }

    pub fn values(&self) -> Values<'_> {
        self.state.values(&self.design)
    }

    /// It means something only in a cycle that retires.
    pub(crate) fn report(&mut self) -> Report<u64> {
        let probe = self.ports.len() + REPORT;
        let mut values =
            self.simulator.probe(&self.design.circuit, probe, &mut self.state.cells).iter();
        self.design.ports.report.map(|_| *values.next().expect("each term has a cell"))
    }

    /// One clock edge.
    pub fn advance(&mut self, devices: Devices) {
        let state = &mut self.state;
        if let Some((address, strobes, value)) = state.store.take() {
            // The model drives the devices, and a write to nothing is lost.
            for lane in (0..8).filter(|lane| strobes >> lane & 1 == 1) {
                state.memory.write(address + lane, &[(value >> (8 * lane)) as u8]).ok();
            }
        }
        let stalled = self.stall.is_some_and(|cell| state.cells[cell] != 0);
        state.idle = if state.retires { 0 } else { state.idle + u64::from(!stalled) };
        state.retired += u64::from(state.retires);
        state.cycle += 1;
        self.simulator.clock(&self.design.circuit, &mut state.cells);
        self.settle(devices);
    }

    /// Gives the present cycle its inputs.
    fn settle(&mut self, devices: Devices) {
        let (circuit, state) = (&self.design.circuit, &mut self.state);
        if let Some(stimulus) = &self.stimulus {
            let given = stimulus.inputs.get(state.cycle as usize).map_or(&[][..], Vec::as_slice);
            for ((cell, input), at) in circuit.input_cells().zip(&circuit.inputs).zip(0..) {
                state.cells[cell] =
                    given.get(at).map_or(0, |value| value & mask(input.width()) as u64);
            }
            for (input, value) in self.design.ports.tied(false) {
                state.cells[circuit.cell(input).expect("it is an input")] =
                    u64::from(value == Term::TRUE);
            }
        }
        for (number, &(answer, size)) in self.ports.iter().enumerate() {
            let &[valid, address, strobes, value, ..] =
                self.simulator.probe(circuit, number, &mut state.cells)
            else {
                unreachable!("a request has four parts")
            };
            if valid == 0 {
                continue;
            }
            let address = address & !u64::from(size - 1);
            state.cells[answer] = match state.memory.peek_value(address, size) {
                Err(MemoryError::Device { .. }) if strobes == 0 => {
                    let ask = || devices(state.retired, address, size) & mask(8 * size) as u64;
                    *self.answers.entry((state.cycle, address)).or_insert_with(ask)
                }
                read => read.unwrap_or(0),
            };
            if strobes != 0 {
                state.store = Some((address, strobes, value));
            }
        }
        state.retires =
            self.simulator.probe(circuit, self.ports.len() + RETIRE, &mut state.cells)[0] != 0;
    }
}
