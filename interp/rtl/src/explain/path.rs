//! What a path such as `cpu.regs[5][31]` names.

use crate::{Netlist, NodeId, Values};
use itertools::Itertools;
use num_bigint::BigUint;

/// A signal, a word of a memory, or one bit of either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub node: NodeId,
    pub word: Option<usize>,
    pub bit: Option<u32>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum PathError {
    #[error("the design has no signal `{path}`{}", similar.iter().map(|it| format!("; it has `{it}`")).join(""))]
    NoSignal { path: String, similar: Option<String> },
    #[error("`{memory}` has only {count} words")]
    NoWord { memory: String, count: usize },
    #[error("`{word}` has no bit {index}")]
    NoBit { word: String, index: u32 },
}

impl Netlist {
    /// A name may have brackets of its own, as that of a generated block does.
    pub fn part(&self, path: &str) -> Result<Part, PathError> {
        if let Some(signal) = self.signals.get(path) {
            return Ok(Part { node: signal.node, word: None, bit: None });
        }
        let indexed = path.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let Some((whole, Ok(index))) = indexed.map(|(whole, index)| (whole, index.parse::<u32>()))
        else {
            let similar = self.similar_name(path).map(|it| it.to_string());
            return Err(PathError::NoSignal { path: path.into(), similar });
        };
        let part = crate::deeply(|| self.part(whole))?;
        match self.words_in(part) {
            Some(count) if (index as usize) < count => {
                Ok(Part { word: Some(index as usize), ..part })
            }
            Some(count) => Err(PathError::NoWord { memory: whole.into(), count }),
            None if index < self.width_of(part) => {
                Ok(Part { bit: part.bit.or(Some(index)), ..part })
            }
            None => Err(PathError::NoBit { word: whole.into(), index }),
        }
    }

    /// Set for a whole memory.
    pub fn words_in(&self, part: Part) -> Option<usize> {
        self.node(part.node)
            .sort
            .index_width
            .filter(|_| part.word.is_none())
            .map(|width| 1 << width)
    }

    /// For a whole memory, that of one word.
    pub fn width_of(&self, part: Part) -> u32 {
        if part.bit.is_some() { 1 } else { self.node(part.node).sort.width }
    }
}

impl Values<'_> {
    /// Of anything but a whole memory.
    pub fn of(&mut self, part: Part) -> BigUint {
        let whole = match part.word {
            Some(index) => self.of_word(part.node, index),
            None => self.of_node(part.node),
        };
        part.bit.map_or_else(|| whole.clone(), |bit| whole.bit(bit.into()).into())
    }
}

/// A small value in decimal, and any other in hexadecimal.
pub fn spell(value: &BigUint) -> String {
    if *value < BigUint::from(10u8) { value.to_string() } else { format!("{value:#x}") }
}
