//! Every vector mnemonic, at random element widths, groupings and lengths.

use super::encodings::{CODE, DATA, scalar_state, twins_with_data, words_by_mnemonic};
use super::*;
use strata_isa::vectors::{VL, VTYPE};
use strata_isa::{Slot, SlotKind};

const SETTINGS_PER_MNEMONIC: usize = 6;
/// The first may only clear the host's float flags.
const KINDS_OF_STATE: [usize; 5] = [0, 0, 1, 2, 3];
/// The lowest bit of each register field. With those clear, groups of two are aligned.
const ODD_REGISTERS: u32 = 1 << 7 | 1 << 15 | 1 << 20;

/// Floats that raise nothing but the inexact flag, any floats, edge integers, or small offsets.
fn part(random: &mut Rng, kind: usize, width: u32) -> u64 {
    let lane = |random: &mut Rng| match (kind, width) {
        (0, 64) => (random.f64() * 9.0).to_bits(),
        (0, _) => (random.f32() * 9.0).to_bits().into(),
        (1, _) => edge_float(random, width == 64),
        (2, _) => edge_value(random),
        _ => random.u64(..4),
    };
    (0..64)
        .step_by(width as usize)
        .fold(0, |all, low| all | (lane(random) & u64::MAX >> (64 - width)) << low)
}

fn state(
    model: &Model,
    random: &mut Rng,
    kind: usize,
    width: u32,
    accesses: bool,
) -> Vec<(Slot, u64)> {
    let mut state = scalar_state(model, random, accesses);
    for (slot, value) in &mut state {
        match model.slot_info(*slot).kind {
            SlotKind::Integer(_) if accesses && random.bool() => {
                *value = if kind < 2 { DATA - 5 } else { 8 }
            }
            SlotKind::Float(_) if kind == 0 => {
                *value = part(random, 0, width) | (u64::from(width < 64) * (u64::MAX << 32))
            }
            SlotKind::Other if kind == 0 && Some(*slot) == model.slot("fflags") => *value = 1,
            _ => {}
        }
    }
    let width = if kind == 3 && accesses { 64 } else { width };
    state.extend(model.vector_slots().iter().map(|info| (info.slot, part(random, kind, width))));
    state
}

/// Gives the mnemonics that ran, and never in compiled code.
fn check_vectors(model: &Arc<Model>, every: usize) -> Vec<String> {
    let random = &mut Rng::with_seed(model.xlen().into());
    let (mut twins, reset) = twins_with_data(model, random);
    let mnemonics = words_by_mnemonic(model, random).into_iter().filter(|it| it.0.starts_with('v'));
    let mut never_compiled = Vec::new();
    for (mnemonic, words) in mnemonics.step_by(every) {
        let (before, mut has_run) = (twins.fast.statistics().compiled, false);
        for setting in 0..SETTINGS_PER_MNEMONIC {
            let word =
                random.choice(&words).unwrap() & !ODD_REGISTERS | u32::from(random.bool()) << 25;
            let (code, grouping) = (random.u64(..4), random.choice([0i32, 0, 0, 1, -1]).unwrap());
            // Narrower floats are never ordinary ones here, so one setting has elements of 32 bits.
            let code = if setting == 0 { 2 } else { code };
            let most = (u64::from(model.vlen().unwrap()) << (grouping + 1) >> 4 >> code).max(1);
            let length = if random.bool() { most } else { random.u64(..=most) };
            let (mut hart, text) = (reset.clone(), model.disassemble(word).unwrap());
            model.write_csr(&mut hart, VTYPE, code << 3 | grouping as u64 & 7).unwrap();
            model.write_csr(&mut hart, VL, length).unwrap();
            twins.both(|machine| machine.memory_mut().poke_value(CODE, 4, word.into()).unwrap());
            for kind in KINDS_OF_STATE {
                let state = state(model, random, kind, 8 << code, text.contains('('));
                twins.both(|machine| {
                    *machine.hart_mut() = hart.clone();
                    state.iter().for_each(|&(slot, value)| machine.hart_mut().set(slot, value));
                });
                let what =
                    || format!("{text} at e{}, 2^{grouping}, {length} from {state:x?}", 8 << code);
                has_run |=
                    twins.run(1, &Triggers::default(), &what) == Stop::Limit && !text.contains('(');
            }
        }
        if has_run && twins.fast.statistics().compiled == before {
            never_compiled.push(mnemonic);
        }
    }
    never_compiled
}

#[test]
fn every_vector_encoding_is_compiled_as_it_is_evaluated() {
    assert_eq!(check_vectors(&model(64, None), 1), Vec::<String>::new());
}

#[test]
fn vectors_on_rv32_are_compiled_as_they_are_evaluated() {
    assert_eq!(check_vectors(&model(32, None), 11), Vec::<String>::new());
}
