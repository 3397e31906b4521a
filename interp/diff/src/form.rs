//! The built-in model's encodings, and the words that stand for each.

use fastrand::Rng;
use strata_isa::{Encoding, Field, SailError, Slot, SlotKind};

use crate::{Side, decoding};

/// Operands, as the built-in model's clauses name them.
const REGISTERS: [&str; 4] = ["rd", "rs1", "rs2", "rs3"];
const IMMEDIATES: [&str; 3] = ["imm", "offset", "shamt"];
const SAMPLES: usize = 15;

pub(crate) struct Form {
    pub mnemonic: String,
    pub encoding: Encoding,
    pub fields: Vec<Field>,
    /// Whether it is an unprivileged integer instruction that does not trap.
    pub is_integer: bool,
}

pub(crate) fn all(ours: &Side) -> Result<Vec<Form>, SailError> {
    let encodings = [4, 2].into_iter().flat_map(|length| ours.model.encodings(length));
    encodings.filter_map(|encoding| Form::of(ours, encoding).transpose()).collect()
}

/// Spreads the low bits of `value` over the bits of `mask`.
pub(crate) fn deposit(value: u32, mask: u32) -> u32 {
    let places = (0..32).filter(|bit| mask >> bit & 1 == 1);
    places.enumerate().map(|(index, bit)| (value >> index & 1) << bit).sum()
}

impl Form {
    /// `None` if the configuration has no instruction with this encoding.
    fn of(ours: &Side, encoding: Encoding) -> Result<Option<Self>, SailError> {
        let (model, mut random) = (&ours.model, Rng::with_seed(0));
        let illegal = decoding::illegal(ours, encoding.length)?.tag();
        let mut samples = Vec::new();
        for word in std::iter::repeat_with(|| encoding.word(random.u32(..))).take(SAMPLES) {
            samples.push((model.decode(word)?.tag(), word));
        }
        samples.retain(|sample| sample.0 != illegal);
        // A more specific encoding may claim a few of the words.
        let popularity = |tag| samples.iter().filter(|sample| sample.0 == tag).count();
        let Some(&(_, word)) = samples.iter().max_by_key(|sample| popularity(sample.0)) else {
            return Ok(None);
        };
        let is_float = |slot: &Slot| matches!(model.slot_info(*slot).kind, SlotKind::Float(_));
        let is_integer = model
            .summarise(&ours.hart, word)
            .is_ok_and(|summary| !summary.reads.iter().chain(&summary.written).any(is_float));
        let mnemonic = model.disassemble(word)?.split(' ').next().unwrap_or_default().to_owned();
        let mnemonic = mnemonic
            .trim_end_matches(".aqrl")
            .trim_end_matches(".aq")
            .trim_end_matches(".rl")
            .into();
        Ok(Some(Self { mnemonic, encoding, fields: model.fields(word)?, is_integer }))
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
