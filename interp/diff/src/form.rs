//! The built-in model's encodings, and the words that stand for each.

use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use strata_isa::{Encoding, Field, SailError, Slot, SlotKind};

use crate::{Pair, Side};

/// Operands, as the built-in model's clauses name them.
const REGISTERS: [&str; 4] = ["rd", "rs1", "rs2", "rs3"];
const IMMEDIATES: [&str; 3] = ["imm", "offset", "shamt"];
const SAMPLES: usize = 15;

pub(crate) struct Form {
    pub mnemonic: String,
    pub encoding: Encoding,
    pub fields: Vec<Field>,
    /// Whether it is an unprivileged integer instruction that both models can summarise.
    pub is_integer: bool,
    pub is_vector: bool,
}

pub(crate) fn all(pair: &Pair) -> Result<Vec<Form>, SailError> {
    let (ours, mut forms) = (&pair[0], Vec::<Form>::new());
    let mut encodings = Vec::from_iter([4, 2].into_iter().flat_map(|it| ours.model.encodings(it)));
    let mut seen = BTreeSet::new();
    encodings.retain(|it| seen.insert((it.length, it.mask, it.value)));
    for encoding in encodings {
        for (encoding, word) in split(ours, encoding)? {
            let form = Form::of(pair, encoding, word)?;
            if !(form.is_vector && forms.iter().any(|known| known.mnemonic == form.mnemonic)) {
                forms.push(form);
            }
        }
    }
    Ok(forms)
}

/// An encoding and a sample word for each mnemonic that a clause decodes. Mostly there is one.
fn split(ours: &Side, encoding: Encoding) -> Result<Vec<(Encoding, u32)>, SailError> {
    let (model, mut random) = (&ours.model, Rng::with_seed(0));
    let illegal = ours.illegal(encoding.length)?.tag();
    let mut samples = Vec::new();
    for word in std::iter::repeat_with(|| encoding.word(random.u32(..))).take(SAMPLES) {
        samples.push((model.decode(word)?.tag(), word));
    }
    samples.retain(|sample| sample.0 != illegal);
    // A more specific encoding may claim a few of the words.
    let popularity = |tag| samples.iter().filter(|sample| sample.0 == tag).count();
    let usual = samples.iter().max_by_key(|sample| popularity(sample.0)).copied();
    let is_vector = model.vlen().is_some() && model.is_vector_word(encoding.value);

    let (mut named, mut fruitless) = (BTreeMap::new(), 0);
    while fruitless < SAMPLES * (named.len() + if is_vector { 6 } else { 1 }) {
        let word = encoding.word(random.u32(..));
        let tag = model.decode(word)?.tag();
        fruitless += 1;
        if tag != illegal
            && if is_vector {
                model.is_vector_word(word)
            } else {
                usual.is_some_and(|usual| usual.0 == tag)
            }
            && named.insert(ours.mnemonic(word)?, word).is_none()
        {
            fruitless = 0;
        }
    }
    if named.len() < 2 && !is_vector {
        return Ok(Vec::from_iter(usual.map(|(_, word)| (encoding, word))));
    }
    let mut selectors = 0;
    for (name, &word) in &named {
        for bit in (0..32).map(|bit| 1 << bit).filter(|bit| encoding.free_bits() & bit != 0) {
            if model.decode(word ^ bit)?.tag() != illegal && ours.mnemonic(word ^ bit)? != *name {
                selectors |= bit;
            }
        }
    }
    let mask = encoding.mask | selectors;
    let narrowed = |word| (Encoding { mask, value: word & mask, ..encoding }, word);
    Ok(named.into_values().map(narrowed).collect())
}

/// Spreads the low bits of `value` over the bits of `mask`.
pub(crate) fn deposit(value: u32, mask: u32) -> u32 {
    let places = (0..32).filter(|bit| mask >> bit & 1 == 1);
    places.enumerate().map(|(index, bit)| (value >> index & 1) << bit).sum()
}

impl Form {
    fn of(pair: &Pair, encoding: Encoding, word: u32) -> Result<Self, SailError> {
        let (ours, is_vector) = (&pair[0], pair[0].model.is_vector_word(word));
        let has_integer_summary = |Side { model, hart }: &Side| {
            let is_float = |slot: &Slot| matches!(model.slot_info(*slot).kind, SlotKind::Float(_));
            let summary = model.summarise(hart, word);
            summary.is_ok_and(|it| !it.reads.iter().chain(&it.written).any(is_float))
        };
        Ok(Self {
            mnemonic: ours.mnemonic(word)?,
            encoding,
            fields: if is_vector { Vec::new() } else { ours.model.fields(word)? },
            is_integer: !is_vector && pair.iter().all(has_integer_summary),
            is_vector,
        })
    }

    fn masks(&self, wanted: impl Fn(&str) -> bool) -> Vec<u32> {
        self.fields.iter().filter(|field| wanted(&field.name)).map(|field| field.mask).collect()
    }

    pub fn immediate_bits(&self) -> u32 {
        self.masks(|name| IMMEDIATES.contains(&name)).iter().sum::<u32>()
            | self.unclaimed_bits_of_immediate()
    }

    /// RV32 reserves the top bit of a shift amount, so flipping it shows no field. It stays unknown
    /// with the rest, which proves that both models refuse it.
    fn unclaimed_bits_of_immediate(&self) -> u32 {
        let has_immediate = self.fields.iter().any(|field| IMMEDIATES.contains(&&*field.name));
        let claimed: u32 = self.masks(|_| true).iter().sum();
        if has_immediate { self.encoding.free_bits() & !claimed } else { 0 }
    }

    /// Words with every register in every field, every way for fields to coincide, and every value of
    /// the operands that choose a behaviour, such as an ordering. Ignored bits are seeded noise.
    pub fn variants(&self) -> Vec<u32> {
        let registers = self.masks(|name| REGISTERS.contains(&name));
        let options: u32 = self
            .masks(|name| !REGISTERS.contains(&name) && !IMMEDIATES.contains(&name))
            .iter()
            .sum();
        let apart = (0..32).map(|first| [first, first + 11, first + 22]);
        // Among two registers and x0: enough for any three fields to coincide in any way.
        let together = (0..27)
            .map(|choice: u32| [1, 3, 9].map(|digit| [0, 10, 11][(choice / digit % 3) as usize]));
        let choices: Vec<_> =
            if registers.is_empty() { vec![[0; 3]] } else { apart.chain(together).collect() };
        let claimed = registers.iter().sum::<u32>() | options | self.immediate_bits();
        let mut random = Rng::with_seed(0);
        let mut words = Vec::new();
        for option in 0..1 << options.count_ones() {
            for choice in &choices {
                let operands: u32 = registers
                    .iter()
                    .zip(choice)
                    .map(|(&mask, &number)| deposit(number, mask))
                    .sum();
                words.push(
                    self.encoding
                        .word(operands | deposit(option, options) | random.u32(..) & !claimed),
                );
            }
        }
        words.sort_unstable();
        words.dedup();
        words
    }
}
