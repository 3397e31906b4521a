//! A core's binding: how it shows its state, and what is not to be judged. See docs/rtl.md.

use serde::Deserialize;
use std::collections::BTreeMap;
use strata_base::{Diagnostic, Source};
use toml::Spanned;

/// A signal's name, with its place in the binding.
pub type Name = Spanned<String>;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub(crate) clock: Option<Name>,
    /// With `!` in front if it is active low.
    pub(crate) reset: Option<Name>,
    pub(crate) memory: Option<Name>,
    pub(crate) retire: Option<Name>,
    pub(crate) trap: Option<Name>,
    /// From the model's registers to the core's signals.
    #[serde(default)]
    pub(crate) state: BTreeMap<String, Name>,
    #[serde(default)]
    pub(crate) defines: Vec<String>,
    pub isa: Option<String>,
    /// The first pc.
    pub start: Option<u64>,
    #[serde(default)]
    pub traps: Traps,
    #[serde(default)]
    pub skip: Mnemonics,
    /// The most cycles between retirements, stalls aside.
    pub patience: Option<std::num::NonZeroU16>,
}

/// What the core does after a trap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Traps {
    #[default]
    Handler,
    Halt,
}

/// Names of instructions, in any letter case. A `*` ends a prefix.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Mnemonics(pub Vec<String>);

impl Mnemonics {
    pub fn contains(&self, mnemonic: &str) -> bool {
        self.0.iter().any(|pattern| Self::fits(pattern, mnemonic))
    }

    pub(crate) fn fits(pattern: &str, mnemonic: &str) -> bool {
        let (pattern, mnemonic) = (pattern.trim().to_lowercase(), mnemonic.to_lowercase());
        pattern.strip_suffix('*').map_or(pattern == mnemonic, |prefix| mnemonic.starts_with(prefix))
    }
}

impl Binding {
    pub fn read(source: &Source) -> Result<Self, Diagnostic> {
        toml::from_str(source.text())
            .map_err(|error| source.error(error.span().unwrap_or_default(), error.message()))
    }
}
