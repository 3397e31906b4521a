//! From a solver's solution to a run that a real memory could give.
//!
//! The port's answers are free, which is far easier on the solver. Where a solution has memory say
//! two things about one byte, that read is tied to the accesses before it, and the solver tries again.

use super::system::System;
use crate::Seed;
use crate::ports::Storage;
use crate::sat::gates::Bit;
use crate::sat::unroll::{Answer, Frame, Unrolling};
use crate::sim::core::Stimulus;
use std::collections::BTreeMap;
use strata_term::Term;

#[derive(Clone, Debug)]
pub struct Witness {
    /// The claim that fails, and when.
    pub claim: usize,
    pub cycle: u32,
    pub instruction: u64,
    pub seed: Seed,
}

/// One use of a port, for one byte.
struct Lane {
    cycle: u32,
    valid: Bit,
    address: Vec<Bit>,
    answer: Vec<Bit>,
    /// What the byte holds afterwards.
    left: Vec<Bit>,
}

pub struct Witnesses<'a> {
    system: &'a System<'a>,
    /// Each port's valid, address, strobes, written word and answer.
    ports: Vec<[Term; 5]>,
}

impl<'a> Witnesses<'a> {
    pub fn new(system: &'a System<'a>) -> Self {
        let terms = |port: &crate::ports::Port| {
            let [valid, address, strobes, written] =
                port.request().map(|term| system.known_signal(term));
            [valid, address, strobes, written, port.answer]
        };
        Self { system, ports: system.design.ports.bus().iter().map(terms).collect() }
    }

    /// As [`Unrolling::solve`], with a memory that is consistent up to the cycle `last`.
    pub fn solve(
        &self,
        unrolling: &mut Unrolling,
        goals: &[Bit],
        last: u32,
        conflicts: i32,
    ) -> Answer {
        loop {
            let answer = unrolling.solve(goals, conflicts);
            if answer != Answer::Possible {
                return answer;
            }
            let lanes = self.lanes(unrolling, last);
            let Err(inconsistent) = image(unrolling, &lanes) else { return answer };
            inconsistent.into_iter().for_each(|at| tie(unrolling, &lanes[..at], &lanes[at]));
        }
    }

    fn lanes(&self, unrolling: &mut Unrolling, last: u32) -> Vec<Lane> {
        let mut lanes = Vec::new();
        for (cycle, port) in
            (0..=last).flat_map(|cycle| self.ports.iter().map(move |port| (cycle, port)))
        {
            let [valid, address, strobes, written, answer] =
                port.map(|term| unrolling.word(Frame::Cycle(cycle), term));
            let low = strobes.len().ilog2() as usize;
            for (lane, (written, answer)) in written.chunks(8).zip(answer.chunks(8)).enumerate() {
                let address =
                    [&crate::sat::gates::constant_word(low, lane as u128), &address[low..]]
                        .concat();
                let left = unrolling.gates.choose_word(strobes[lane], written, answer);
                lanes.push(Lane { cycle, valid: valid[0], address, answer: answer.into(), left });
            }
        }
        lanes
    }

    /// The latest solution, which fails in this cycle.
    pub fn extract(&self, unrolling: &mut Unrolling, claim: usize, cycle: u32) -> Witness {
        let System { design, cells, power_on, retired, .. } = self.system;
        let lanes = self.lanes(unrolling, cycle);
        let mut image = image(unrolling, &lanes).expect("the solution has been made consistent");
        let mut values = |frame, terms: &[Term]| {
            terms.iter().map(|&it| unrolling.value(frame, it)).collect::<Vec<_>>()
        };
        if let Storage::Array { cells: words, width } = &design.ports.memory {
            let program =
                values(Frame::Cycle(0), &words.iter().map(|&cell| cells[cell]).collect::<Vec<_>>());
            let bytes: Vec<_> = program
                .iter()
                .flat_map(|word| word.to_le_bytes().into_iter().take(width.div_ceil(8) as usize))
                .collect();
            let start = design.binding.start.unwrap_or(0);
            image.extend((start - start % bytes.len() as u64..).zip(bytes));
        }
        let inputs =
            (0..=cycle).map(|cycle| values(Frame::Cycle(cycle), &design.circuit.inputs)).collect();
        let stimulus = Stimulus { power_on: values(Frame::Reset, power_on), inputs };
        Witness {
            claim,
            cycle,
            instruction: values(Frame::Cycle(cycle), &[*retired])[0] + 1,
            seed: Seed { stimulus, image },
        }
    }
}

/// What memory holds at the start, or else the reads that contradict it.
fn image(unrolling: &mut Unrolling, lanes: &[Lane]) -> Result<BTreeMap<u64, u8>, Vec<usize>> {
    let (mut first, mut present, mut inconsistent) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    let mut value = |bits: &[Bit]| {
        bits.iter().rev().fold(0, |value, &bit| value << 1 | u64::from(unrolling.holds(bit)))
    };
    let mut at = 0;
    for cycle in lanes.chunk_by(|a, b| a.cycle == b.cycle) {
        let mut stores = Vec::new();
        for lane in cycle {
            if value(&[lane.valid]) == 1 {
                let (address, answer, left) =
                    (value(&lane.address), value(&lane.answer) as u8, value(&lane.left) as u8);
                first.entry(address).or_insert(answer);
                inconsistent
                    .extend((*present.entry(address).or_insert(answer) != answer).then_some(at));
                stores.extend((left != answer).then_some((address, left)));
            }
            at += 1;
        }
        present.extend(stores);
    }
    if inconsistent.is_empty() { Ok(first) } else { Err(inconsistent) }
}

/// Requires a read to agree with the latest earlier access to its byte.
fn tie(unrolling: &mut Unrolling, earlier: &[Lane], read: &Lane) {
    let gates = &mut unrolling.gates;
    let mut expected = read.answer.clone();
    for cycle in earlier.chunk_by(|a, b| a.cycle == b.cycle) {
        let hit = |lane: &Lane| {
            let same = gates.equal(&lane.address, &read.address);
            gates.and(lane.valid, same)
        };
        let hits: Vec<_> = cycle.iter().map(hit).collect();
        for (lane, &hit) in cycle.iter().zip(&hits) {
            expected = gates.choose_word(hit, &lane.answer, &expected);
        }
        // A store shows from the next cycle on.
        for (lane, &hit) in
            cycle.iter().zip(&hits).filter(|it| it.0.cycle < read.cycle && it.0.left != it.0.answer)
        {
            expected = gates.choose_word(hit, &lane.left, &expected);
        }
    }
    let agrees = gates.equal(&expected, &read.answer);
    let holds = gates.or(!read.valid, agrees);
    unrolling.require(holds);
}
