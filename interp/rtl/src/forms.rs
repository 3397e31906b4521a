//! A model's instructions, found from its decoder and named by its disassembler.

use fastrand::Rng;
use std::collections::BTreeSet;
use strata_isa::ir::Tag;
use strata_isa::{Encoding, Ending, Model, SailError, Value};
use strata_term::Term;

/// The name of every word that the model cannot decode.
pub const ILLEGAL: &str = "illegal";
const SAMPLES: usize = 24;
/// A bit chooses the instruction if flipping it changes the name of this many samples in a row.
const WITNESSES: usize = 4;

/// The words that one mnemonic has in one clause of the decoder.
#[derive(Clone, Debug)]
pub struct Form {
    pub mnemonic: String,
    pub encoding: Encoding,
    pub sample: u32,
}

impl Form {
    /// Of a 32-bit term.
    pub fn matches(&self, word: Term) -> Term {
        word.and(word.like(self.encoding.mask.into())).equal(word.like(self.encoding.value.into()))
    }

    /// The word, with the bits that the form fixes as constants.
    pub fn applied_to(&self, word: Term) -> Term {
        let Encoding { value, .. } = self.encoding;
        let (free, bits) = (self.encoding.free_bits(), (0..32).rev().collect::<Vec<u32>>());
        let piece = |run: &[u32]| {
            if free >> run[0] & 1 == 1 { word } else { word.like(value.into()) }
                .extract(run[0], run[run.len() - 1])
        };
        let pieces = bits.chunk_by(|a, b| free >> a & 1 == free >> b & 1).map(piece);
        pieces.reduce(Term::concat).expect("a word has bits")
    }
}

pub struct Decoder<'a> {
    model: &'a Model,
    /// What the model decodes an illegal word to.
    illegal: Vec<Tag>,
}

impl<'a> Decoder<'a> {
    /// Words of all zeros or all ones are illegal in RISC-V. In another model, all ones are if they trap.
    pub fn new(model: &'a Model) -> Result<Self, SailError> {
        let hart = model.reset(0)?;
        let traps = |&word: &u32| matches!(model.try_alone(&hart, word), Ending::Traps(_));
        let words = if model.is_riscv() {
            vec![0, u32::MAX]
        } else {
            [u32::MAX].into_iter().filter(traps).collect()
        };
        Ok(Self {
            model,
            illegal: words.into_iter().filter_map(|word| model.decode(word).ok()?.tag()).collect(),
        })
    }

    /// The lengths, in bytes, that the model has a decoder for.
    pub fn lengths(&self) -> Vec<u8> {
        (1..=4).filter(|&length| self.model.decoder(length).is_ok()).collect()
    }

    pub fn mnemonic(&self, word: u32) -> Result<String, SailError> {
        if self
            .model
            .decode(word)
            .is_ok_and(|it| it.tag().is_some_and(|tag| self.illegal.contains(&tag)))
        {
            return Ok(ILLEGAL.into());
        }
        Ok(self
            .model
            .disassemble(word)?
            .split_whitespace()
            .next()
            .unwrap_or_default()
            .to_lowercase())
    }

    /// The condition under which a word of this many bytes decodes.
    pub fn accepts(&self, word: Term, length: u8) -> Result<Term, SailError> {
        let argument = Value::from_term(word.truncate(8 * u32::from(length)));
        let (returns, decoded) = self.model.call_symbolic(
            &self.model.reset(0)?,
            self.model.decoder(length)?,
            &[argument],
        )?;
        Ok(returns.and(self.is_legal(&decoded)))
    }

    fn is_legal(&self, decoded: &Value) -> Term {
        match decoded {
            Value::Choice(choice) => {
                choice.0.select(self.is_legal(&choice.1), self.is_legal(&choice.2))
            }
            _ => Term::bool(!decoded.tag().is_some_and(|tag| self.illegal.contains(&tag))),
        }
    }

    /// In the decoder's order. Where two have a word, it belongs to the one that fixes more bits.
    pub fn forms(&self) -> Result<Vec<Form>, SailError> {
        let (mut forms, mut seen) = (Vec::new(), BTreeSet::new());
        let mut open: Vec<_> =
            self.lengths().into_iter().flat_map(|length| self.model.encodings(length)).collect();
        open.reverse();
        while let Some(encoding) = open.pop() {
            if !seen.insert((encoding.length, encoding.mask, encoding.value)) {
                continue;
            }
            let samples = self.samples(encoding)?;
            let Some((sample, mnemonic)) = samples
                .iter()
                .max_by_key(|it| samples.iter().filter(|other| other.1 == it.1).count())
            else {
                continue;
            };
            match self.opcode_bit(encoding, &samples)? {
                Some(bit) => open.extend([bit, 0].map(|set| Encoding {
                    mask: encoding.mask | bit,
                    value: encoding.value | set,
                    ..encoding
                })),
                None => forms.push(Form { mnemonic: mnemonic.clone(), encoding, sample: *sample }),
            }
        }
        Ok(forms)
    }

    /// Legal words, with their mnemonics.
    fn samples(&self, encoding: Encoding) -> Result<Vec<(u32, String)>, SailError> {
        let (mut random, mut samples) = (Rng::with_seed(0), Vec::new());
        for word in std::iter::repeat_with(|| encoding.word(random.u32(..))).take(SAMPLES) {
            if samples.len() < 2 * WITNESSES
                && self.model.instruction_length(word as u16)? == encoding.length
            {
                samples.extend(Some((word, self.mnemonic(word)?)).filter(|it| it.1 != ILLEGAL));
            }
        }
        Ok(samples)
    }

    /// One clause may decode several instructions, as where it leaves their operation to a mapping.
    fn opcode_bit(
        &self,
        encoding: Encoding,
        samples: &[(u32, String)],
    ) -> Result<Option<u32>, SailError> {
        if samples.iter().all(|it| it.1 == samples[0].1) {
            return Ok(None);
        }
        'bits: for bit in (0..32).map(|bit| 1 << bit).filter(|bit| encoding.free_bits() & bit != 0)
        {
            for (word, mnemonic) in samples.iter().take(WITNESSES) {
                if self.mnemonic(word ^ bit)? == *mnemonic {
                    continue 'bits;
                }
            }
            return Ok(Some(bit));
        }
        Ok(None)
    }
}
