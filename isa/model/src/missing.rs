//! Tells an instruction that a model lacks from one that is illegal on every hart.

use crate::Model;
use serde::Deserialize;
use std::fmt;
use std::sync::LazyLock;

/// What a real hart does with it is not known, so a run that reaches it decides nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingInstruction {
    pub word: u32,
    /// `None` if no extension that strata has heard of has this encoding.
    pub extension: Option<&'static str>,
}

impl fmt::Display for MissingInstruction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the instruction {:#x} ", self.word)?;
        match self.extension {
            Some(name) => write!(out, "belongs to the extension {name}, which the model lacks"),
            None => write!(out, "is reserved, or belongs to an extension that the model lacks"),
        }
    }
}

/// `specs/riscv/extensions.toml`, which explains these.
#[derive(Deserialize)]
struct Table {
    always_illegal: Vec<u32>,
    csr_access: Vec<Pattern>,
    csrs: Vec<(String, Vec<u16>)>,
    encodings: Vec<(String, Vec<Pattern>)>,
}

/// A mask, and the bits under it.
#[derive(Deserialize)]
struct Pattern(u32, u32);

fn matches(patterns: &[Pattern], word: u32) -> bool {
    patterns.iter().any(|Pattern(mask, bits)| word & mask == *bits)
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let text = strata_specs::file("riscv/extensions.toml").expect("the table is embedded");
    toml::from_str(text).expect("the embedded table is well formed")
});

impl Model {
    /// Whether the word has one of the encodings that are set aside for vector instructions.
    pub fn is_vector_word(&self, word: u32) -> bool {
        self.vector_encodings().any(|(mask, bits)| word & mask == bits)
    }

    /// Whether it is such a word, or accesses one of the vector CSRs.
    pub fn concerns_vectors(&self, word: u32) -> bool {
        let is_theirs = |(name, numbers): &(String, Vec<u16>)| {
            name == "V" && numbers.contains(&((word >> 20) as u16))
        };
        self.is_vector_word(word)
            || self.is_riscv()
                && matches(&TABLE.csr_access, word)
                && TABLE.csrs.iter().any(is_theirs)
    }

    /// Those encodings, each as a mask and the bits under it.
    pub fn vector_encodings(&self) -> impl Iterator<Item = (u32, u32)> {
        let vectors = TABLE.encodings.iter().filter(|(name, _)| self.is_riscv() && name == "V");
        vectors.flat_map(|(_, patterns)| patterns).map(|pattern| (pattern.0, pattern.1))
    }

    /// For a word that has trapped as illegal: whether that is only for want of an extension.
    pub fn lacks(&self, word: u32) -> Option<MissingInstruction> {
        let is_short = self.instruction_length(word as u16).ok()? == 2;
        let word = if is_short { word & 0xffff } else { word };
        if !self.is_riscv() || TABLE.always_illegal.contains(&word) {
            return None;
        }
        let missing = |name: Option<&'static String>| {
            Some(MissingInstruction { word, extension: name.map(String::as_str) })
        };
        if !self.is_legal(word) {
            let known = TABLE.encodings.iter().find(|(_, patterns)| matches(patterns, word));
            return missing(known.map(|(name, _)| name));
        }
        let number = (word >> 20) as u16;
        if matches(&TABLE.csr_access, word) && self.csrs().iter().all(|csr| csr.number != number) {
            let known = TABLE.csrs.iter().find(|(_, numbers)| numbers.contains(&number));
            return missing(known.map(|(name, _)| name));
        }
        None
    }
}
