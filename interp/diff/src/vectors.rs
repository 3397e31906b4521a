//! The cases for a vector instruction: every type, with and without a mask, on seeded elements.

use strata_smt::{Number, Sampler};

use crate::form::Form;
use crate::side::Values;
use crate::{Difference, Pair, Side};

const UNMASKED: u32 = 1 << 25;
const REGISTER_FIELDS: [u32; 3] = [7, 15, 20];
/// How often to draw again for a word that is this instruction and is legal.
const TRIES: usize = 12;

/// The powers of two of SEW / 8 and of LMUL.
fn types() -> Vec<(i32, i32)> {
    (0..4).flat_map(|width| (width - 3..=3).map(move |grouping| (width, grouping))).collect()
}

/// A word that the built-in model does not decode, and that the other runs.
pub(crate) fn stray_word([ours, theirs]: &Pair) -> Option<Difference> {
    const WORDS: usize = 4000;
    ours.model.vlen()?;
    let (mut random, mut hart) = (fastrand::Rng::with_seed(0), theirs.hart.clone());
    let (encodings, illegal) =
        (Vec::from_iter(ours.model.vector_encodings()), ours.illegal(4).ok()?.tag());
    theirs.model.write_csr(&mut hart, strata_isa::vectors::VTYPE, 2 << 3).ok()?;
    let draw = |_| {
        // Half are arithmetic, whose encodings come first.
        let (mask, bits) =
            encodings[if random.bool() { 0 } else { random.usize(..encodings.len()) }];
        random.u32(..) & !mask | bits
    };
    let word = (0..WORDS).map(draw).find(|&word| {
        ours.model.decode(word).is_ok_and(|decoded| decoded.tag() == illegal)
            && theirs.model.try_alone(&hart, word) != strata_isa::Ending::Traps(2)
    })?;
    let outputs = vec![("the word".into(), "illegal".into(), "legal".into())];
    Some(Difference { outputs, ..Difference::at(theirs, word) })
}

/// Adds the vector unit to the state, and gives the word.
pub(crate) fn draw(
    ours: &Side,
    form: &Form,
    case: usize,
    state: &mut Values,
    sampler: &mut Sampler,
) -> u32 {
    let (model, types) = (&ours.model, types());
    let chosen = types.get(case / 4).copied();
    let (width, grouping) = chosen.unwrap_or_default();
    let capacity = (u64::from(model.vlen().unwrap_or(0)) << (grouping + 3)) >> (width + 6);
    let kind = (width << 3 | grouping & 7) as u64 | sampler.random.u64(..4) << 6;
    let any_length = sampler.random.u64(..=capacity);
    let length = if case.is_multiple_of(2) { capacity } else { any_length };
    let start = if sampler.random.u8(..12) == 0 { sampler.random.u64(..capacity) } else { 0 };
    state.insert("vtype".into(), chosen.map_or(model.no_vector_type(), |_| kind));
    state.insert("vl".into(), chosen.map_or(0, |_| length));
    state.insert("vstart".into(), start);
    // Mostly a rounding mode that is not reserved.
    if sampler.random.u8(..16) > 0 {
        state.insert("fcsr".into(), sampler.random.u64(..5) << 5);
    }
    fill_registers(ours, 8 << width, state, sampler);

    let mut hart = ours.hart.clone();
    model.write_csr(&mut hart, strata_isa::vectors::VTYPE, state["vtype"]).ok();
    let is_legal = |word| model.try_alone(&hart, word) != strata_isa::Ending::Traps(2);
    let needs_to_be_legal = sampler.random.u8(..8) > 0;
    let mut word = 0;
    for _ in 0..TRIES {
        let mut bits = sampler.random.u32(..) & !UNMASKED | if case % 4 < 2 { UNMASKED } else { 0 };
        for field in REGISTER_FIELDS {
            bits &= !(((1 << sampler.random.i32(grouping.max(0)..=3)) - 1) << field);
        }
        word = form.encoding.word(bits);
        let is_this = ours.mnemonic(word).is_ok_and(|name| name == form.mnemonic);
        if is_this && (!needs_to_be_legal || is_legal(word)) {
            break;
        }
    }
    word
}

/// Edge values of integers and floats, at this width and at twice it, and small numbers for indices.
fn fill_registers(ours: &Side, width: u32, state: &mut Values, sampler: &mut Sampler) {
    for info in ours.model.vector_slots() {
        let width = sampler.pick(&[width, width, (2 * width).min(64)]);
        let mut element = || match (sampler.random.u8(..5), width) {
            (0, _) => sampler.random.u64(..),
            (1, _) => sampler.random.u64(..20),
            (2 | 3, 16) => {
                sampler.pick(&[0, 0x8000, 0x3c00, 0x7c00, 0x7e00, 0x7bff, 0xfc00])
                    ^ sampler.random.u64(..2)
            }
            (2 | 3, 32 | 64) => sampler.edge(Number::Float(width)),
            _ => sampler.edge(Number::Integer(width)),
        };
        let lanes = (0..64).step_by(width as usize);
        let part = lanes.fold(0, |part, low| part | (element() & u64::MAX >> (64 - width)) << low);
        state.insert(info.name.clone(), part);
    }
    for number in 1..32 {
        let slot =
            |kind| ours.model.slot_of_kind(kind).map(|it| ours.model.slot_info(it).name.clone());
        if let Some(name) =
            slot(strata_isa::SlotKind::Integer(number)).filter(|_| sampler.random.bool())
        {
            state.insert(name, sampler.random.u64(..0x100) >> sampler.random.u32(..5));
        }
        if let Some(name) = slot(strata_isa::SlotKind::Float(number)).filter(|_| width == 16) {
            state.insert(name, sampler.random.u64(..) | u64::MAX << 16);
        }
    }
}
