//! The front end settles sizes without a solver, so a wrong one shows only when the code runs.
//! Here every encoding of a model runs, on seeded operands, and the evaluator must not object.

use fastrand::Rng;
use std::collections::BTreeMap;
use std::path::PathBuf;
use strata_isa::{AccessKind, Hart, Host, HostStop, Model, ModelRequest, Request, SlotKind};
use strata_term::Term;

const TRIES: usize = 16;
/// `vsetivli zero, 8, ...`, without its type.
const SET_VECTOR_TYPE: u32 = 0xc004_7057;
/// Clears the low two bits of each register field, so that groups of vector registers are aligned.
const ALIGNED_REGISTERS: u32 = !(3 << 7 | 3 << 15 | 3 << 20);

/// Has one instruction at address 0, and noise in memory.
struct World {
    word: u32,
    random: Rng,
    has_trapped: bool,
}

impl Host for World {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let value = match (request.kind, request.address.as_u64()) {
            (AccessKind::Fetch, Some(offset @ 0..4)) => u64::from(self.word >> (8 * offset)),
            _ => self.random.u64(..),
        };
        Ok(Term::constant(8 * request.size, value.into()))
    }

    fn write(&mut self, _: &Request, _: Term) -> Result<(), HostStop> {
        Ok(())
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        self.has_trapped = true;
        Ok(())
    }

    fn random(&mut self) -> Result<u16, HostStop> {
        Ok(self.random.u16(..))
    }
}

/// Whether the instruction completes.
fn run(model: &Model, hart: &mut Hart, word: u32, random: &mut Rng) -> Result<bool, String> {
    hart.set(model.pc(), 0);
    let mut world = World { word, random: random.fork(), has_trapped: false };
    model.step(hart, &mut world).map_err(|error| format!("{word:#x}: {error}\n"))?;
    Ok(!world.has_trapped)
}

fn random_hart(model: &Model, random: &mut Rng) -> Hart {
    let mut hart = model.reset(0).unwrap();
    model.set_privilege(&mut hart, 3).unwrap();
    for info in model.slots() {
        let any = random.u64(..);
        match info.kind {
            SlotKind::Integer(_) => {
                hart.set(info.slot, random.choice([any, any >> 40 << 4]).unwrap())
            }
            SlotKind::Float(_) => {
                hart.set(info.slot, any | random.choice([0, !0 << 32, !0 << 16]).unwrap())
            }
            _ => {}
        }
    }
    let vector_type = random.u32(..4) << 3 | random.u32(..3);
    run(model, &mut hart, SET_VECTOR_TYPE | vector_type << 20, random).unwrap();
    hart
}

/// Gives the number of mnemonics that completed.
fn check(spec: Option<PathBuf>, xlen: u32) -> usize {
    let model =
        Model::load(&ModelRequest { spec, xlen: Some(xlen), ..Default::default() }).unwrap();
    let (mut random, mut outcomes) = (Rng::with_seed(0), BTreeMap::new());
    for encoding in [2, 4].into_iter().flat_map(|length| model.encodings(length)) {
        for _ in 0..TRIES {
            let kept = random.choice([!0, ALIGNED_REGISTERS]).unwrap();
            let word = encoding.word(random.u32(..) & kept);
            let text = model.disassemble(word).unwrap_or_else(|error| panic!("{word:#x}: {error}"));
            let mnemonic = text.split(' ').next().unwrap().to_owned();
            match run(&model, &mut random_hart(&model, &mut random), word, &mut random) {
                Ok(false) => {}
                Ok(true) => _ = outcomes.entry(mnemonic).or_insert(None),
                // sail-riscv 0.13 asserts, where it could trap, on a reserved size of a register group.
                Err(problem) if problem.contains("assert(-3 <= EMUL_pow") => {}
                Err(problem) => _ = outcomes.insert(mnemonic, Some(problem)),
            }
        }
    }
    let problems: String = outcomes.values().flatten().map(String::as_str).collect();
    assert!(problems.is_empty(), "{problems}");
    outcomes.len()
}

#[test]
fn every_encoding_of_the_built_in_model_runs() {
    assert!(check(None, 64) > 200);
    assert!(check(None, 32) > 150);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_encodings_all_run() {
    let spec = std::env::var_os("SAIL_RISCV").expect("this test needs SAIL_RISCV");
    for xlen in [64, 32] {
        let completed = check(Some(spec.clone().into()), xlen);
        assert!(completed > 450, "only {completed} mnemonics completed on RV{xlen}");
    }
}
