//! The fast tiers against the evaluator, which is the reference.

mod encodings;
mod faults;
mod paging;
mod programs;
mod registers;
mod vectors;

use crate::{ConcreteMachine, Engine};
use fastrand::Rng;
use std::path::PathBuf;
use std::sync::Arc;
use strata_base::Control;
use strata_isa::{Environment, Hart, Model, ModelRequest};
use strata_machine::{Journal, Memory, NoPlatform, Platform, Stop, Tick, Triggers};

pub fn model(xlen: u32, spec: Option<PathBuf>) -> Arc<Model> {
    model_in(Environment::User, xlen, spec)
}

fn model_in(environment: Environment, xlen: u32, spec: Option<PathBuf>) -> Arc<Model> {
    let request = ModelRequest { spec, xlen: Some(xlen), environment, ..ModelRequest::default() };
    Model::load(&request).unwrap_or_else(|error| panic!("{error}"))
}

fn normative() -> Option<PathBuf> {
    Some(std::env::var_os("SAIL_RISCV").expect("SAIL_RISCV names a checkout").into())
}

pub fn edge_value(random: &mut Rng) -> u64 {
    let nudge = random.i64(-1..=1) as u64;
    match random.u8(..6) {
        0 => nudge,
        1 => (1u64 << random.choice([7, 15, 31, 32, 63]).unwrap()).wrapping_add(nudge),
        2 => (1u64 << random.u32(..64)).wrapping_neg().wrapping_add(nudge),
        3 => random.u64(..70),
        _ => random.u64(..),
    }
}

/// A single or a double, often at an edge of its range or of an integer type's.
fn edge_float(random: &mut Rng, double: bool) -> u64 {
    let (fraction_bits, top) = if double { (52, 0x7ff) } else { (23, 0xff) };
    let (bias, full) = (top / 2, (1 << fraction_bits) - 1);
    let edges =
        [0, 0, 1, 2, bias / 2, bias - 1, bias + 30, bias + 31, bias + 32, bias + 63, top - 1, top];
    let exponent =
        if random.bool() { random.u64(bias - 3..bias + 9) } else { random.choice(edges).unwrap() };
    let any = random.u64(..=full);
    let fraction = random.choice([0, 0, 1, full, any, any, any]).unwrap();
    let sign = u64::from(random.bool()) * (top + 1);
    (sign | exponent) << fraction_bits | fraction | if double { 0 } else { u64::MAX << 32 }
}

/// The bytes of some lines of assembly.
fn assemble<'a>(model: &Model, lines: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let encode = |line: &str| {
        let word =
            model.assemble(line).unwrap().unwrap_or_else(|| panic!("cannot assemble {line}"));
        word.to_le_bytes().into_iter().take(model.instruction_length(word as u16).unwrap().into())
    };
    lines.into_iter().flat_map(encode).collect()
}

/// One guest on both engines.
pub struct Twins {
    model: Arc<Model>,
    reference: ConcreteMachine,
    fast: ConcreteMachine,
}

impl Twins {
    fn new(model: &Arc<Model>, hart: &Hart, memory: &Memory, platform: &dyn Platform) -> Self {
        let [reference, mut fast] = [Engine::Sail, Engine::Jit].map(|engine| {
            let (hart, memory, platform) = (hart.clone(), memory.clone(), platform.snapshot());
            ConcreteMachine::new(model.clone(), hart, memory, platform, Journal::new(), engine)
        });
        fast.compile_eagerly();
        Self { model: model.clone(), reference, fast }
    }

    fn both(&mut self, change: impl Fn(&mut ConcreteMachine)) {
        change(&mut self.reference);
        change(&mut self.fast);
    }

    /// Runs both, and checks that they stop at the same place for the same reason.
    #[track_caller]
    fn run(&mut self, ticks: u64, triggers: &Triggers, what: &dyn Fn() -> String) -> Stop {
        let limit = self.reference.tick().after(ticks);
        let [expected, found] = [&mut self.reference, &mut self.fast]
            .map(|machine| (machine.run_to(limit, triggers, &Control::default()), machine.tick()));
        assert_eq!(found, expected, "{}", what());
        for info in self.model.slots() {
            let [expected, found] =
                [&self.reference, &self.fast].map(|it| it.hart().get(info.slot));
            assert!(
                found == expected,
                "{} is {found:#x}, not {expected:#x}: {}",
                info.name,
                what()
            );
        }
        assert!(self.fast.hart() == self.reference.hart(), "the contexts differ: {}", what());
        let [memory, reference] = [&self.fast, &self.reference].map(ConcreteMachine::memory);
        assert!(memory.pages().eq(reference.pages()), "the memories differ: {}", what());
        found.0
    }
}
