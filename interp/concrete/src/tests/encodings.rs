//! Every mnemonic that a model decodes, one instruction at a time, on edge operands.

use super::*;
use std::collections::BTreeMap;
use strata_isa::ir::Filter;
use strata_isa::{Slot, SlotKind};
use strata_machine::{Permissions, Region};

pub const CODE: u64 = 0x1_0000;
pub const DATA: u64 = 0x20_1000;
const WORDS_PER_MNEMONIC: usize = 4;
const STATES_PER_WORD: usize = 24;

/// Fills in the fixed bits of each decoding clause at random, until its mnemonics have all been met.
pub fn words_by_mnemonic(model: &Model, random: &mut Rng) -> BTreeMap<String, Vec<u32>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    let decoders = model.program().functions.iter().filter(|it| it.clauses.len() > 20);
    for clause in decoders.flat_map(|function| &function.clauses) {
        let Filter::Bits { mask: mask @ 0x1000.., value } = clause.filter else { continue };
        let mut barren = 0;
        while barren < 6 {
            let word = (random.u64(..) & !mask | value) as u32;
            let word = if model.instruction_length(word as u16).unwrap() == 2 {
                word & 0xffff
            } else {
                word
            };
            let text = model.disassemble(word).unwrap();
            let mnemonic = text.split(' ').next().unwrap();
            let ordered = [".aqrl", ".aq", ".rl"].iter().find_map(|it| mnemonic.strip_suffix(it));
            let words = found.entry(ordered.unwrap_or(mnemonic).to_owned()).or_default();
            barren += 1;
            if words.len() < WORDS_PER_MNEMONIC {
                words.push(word);
                barren = 0;
            }
        }
    }
    found
}

/// The word with each rounding mode that a host can serve, if it has that field.
fn with_host_roundings(model: &Model, word: u32) -> Vec<u32> {
    let variants = [0, 1, 7].map(|mode| word & !0x7000 | mode << 12);
    let truncates = model.disassemble(variants[1]).unwrap().ends_with("rtz");
    if truncates { variants.into() } else { Vec::new() }
}

pub fn scalar_state(model: &Model, random: &mut Rng, accesses: bool) -> Vec<(Slot, u64)> {
    let (double, pointer) = (random.bool(), DATA + 8 * random.u64(..8));
    let common = edge_value(random);
    let values = model.slots().iter().filter_map(|info| {
        let value = match (info.kind, &*info.name) {
            (SlotKind::Pc, _) => CODE,
            (SlotKind::Integer(_), _) if accesses && random.u8(..4) > 0 => {
                pointer + random.u64(..16) / 12
            }
            (SlotKind::Integer(_), _) if random.u8(..4) == 0 => common,
            (SlotKind::Integer(_), _) => edge_value(random),
            (SlotKind::Float(_), _) => edge_float(random, double),
            (_, "fflags") => random.u64(..32),
            (_, "reserved") => random.u64(..2),
            (_, "reservation") => pointer,
            _ => return None,
        };
        Some((info.slot, value))
    });
    values.collect()
}

/// Also gives the hart that they start with.
pub fn twins_with_data(model: &Arc<Model>, random: &mut Rng) -> (Twins, Hart) {
    let mut memory = Memory::new();
    memory.map(Region::ram(CODE, 0x1000, Permissions::RX, "code"));
    memory.map(Region::ram(DATA - 0x1000, 0x2000, Permissions::RW, "data"));
    let data: Vec<_> = (0..0x400).flat_map(|_| edge_value(random).to_le_bytes()).collect();
    memory.poke(DATA - 0x1000, &data).unwrap();
    let hart = model.reset(CODE).unwrap();
    (Twins::new(model, &hart, &memory, &NoPlatform), hart)
}

/// Gives the scalar mnemonics that never ran in compiled code.
fn check_every_encoding(model: &Arc<Model>) -> Vec<String> {
    let random = &mut Rng::with_seed(model.xlen().into());
    let (mut twins, hart) = twins_with_data(model, random);
    let mut never_compiled = Vec::new();
    for (mnemonic, mut words) in
        words_by_mnemonic(model, random).into_iter().filter(|it| !it.0.starts_with('v'))
    {
        words.extend(with_host_roundings(model, words[0]));
        // A random offset is seldom aligned. These bits are its lowest in a load, then in a store.
        let aligned = [words[0] & !0x70_0000, words[0] & !0x380];
        let same =
            |word: &u32| model.disassemble(*word).unwrap().starts_with(&format!("{mnemonic} "));
        let accesses = model.disassemble(words[0]).unwrap().contains('(');
        words.extend(aligned.into_iter().filter(|word| accesses && same(word)));
        let before = twins.fast.statistics().compiled;
        for word in words {
            twins.both(|machine| machine.memory_mut().poke_value(CODE, 4, word.into()).unwrap());
            for _ in 0..STATES_PER_WORD {
                let state = scalar_state(model, random, accesses);
                twins.both(|machine| {
                    *machine.hart_mut() = hart.clone();
                    state.iter().for_each(|&(slot, value)| machine.hart_mut().set(slot, value));
                });
                let what = || format!("{} from {state:x?}", model.disassemble(word).unwrap());
                twins.run(1, &Triggers::default(), &what);
            }
        }
        if twins.fast.statistics().compiled == before {
            never_compiled.push(mnemonic);
        }
    }
    assert!(twins.fast.statistics().blocks > 500, "the decoder's clauses were not found");
    never_compiled
}

/// Only what traps, waits or changes the context is left to the evaluator.
fn check_built_in(xlen: u32) {
    let privileged = [
        "csr",
        "ebreak",
        "c.ebreak",
        "ecall",
        "illegal",
        "unimp",
        "mret",
        "sret",
        "sfence",
        "sinval",
        "cbo.inval",
        "wfi",
    ];
    let mut left = check_every_encoding(&model(xlen, None));
    left.retain(|mnemonic| !privileged.iter().any(|prefix| mnemonic.starts_with(prefix)));
    assert_eq!(left, Vec::<String>::new());
}

#[test]
fn every_rv64_encoding_is_compiled_as_it_is_evaluated() {
    check_built_in(64);
}

#[test]
fn every_rv32_encoding_is_compiled_as_it_is_evaluated() {
    check_built_in(32);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_encodings_are_compiled_as_they_are_evaluated() {
    for xlen in [64, 32] {
        let left = check_every_encoding(&model(xlen, normative()));
        for common in
            ["add", "lw", "sw", "beq", "jalr", "mulh", "div", "fadd.d", "amoadd.w", "c.addi"]
        {
            assert!(!left.iter().any(|mnemonic| mnemonic == common), "{common} is not compiled");
        }
    }
}
