//! `binding.toml`: all that Rust knows about one model's names.
//!
//! docs/models.md describes it, and the entry points that the binding's adapter defines in Sail.

use serde::Deserialize;
use std::collections::BTreeMap;
use strata_base::{Diagnostic, Source};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub name: String,
    pub version: String,
    pub version_from: Option<VersionFrom>,
    /// `riscv` enables ELF files, the psABI and Linux. Any other runs raw images.
    pub architecture: String,
    /// The `.sail_project` or `.sail` file, relative to the model's folder.
    pub sources: String,
    /// Sail files loaded after the model, relative to the binding.
    #[serde(default)]
    pub adapter: Vec<String>,
    /// Files of general helpers, relative to the model's folder, that stepping does not enter.
    #[serde(default)]
    pub plumbing: Vec<String>,
    /// Whether sizes that differ are left to show at run time, as a model needs if it relies on
    /// Sail's flow typing.
    #[serde(default)]
    pub lenient_sizes: bool,
    /// The function with one clause for each instruction, where `descend` lands.
    pub execute: String,
    /// The function from an instruction word to the argument of `execute`, for each length in bytes.
    #[serde(default)]
    pub decode: BTreeMap<String, String>,
    pub state: State,
    pub registers: Vec<RegisterGroup>,
    pub vectors: Option<Vectors>,
    #[serde(default)]
    pub replace: Replacements,
    #[serde(default)]
    pub checks: Checks,
    #[serde(default)]
    pub config: crate::configure::Recipe,
    #[serde(skip)]
    source: Option<Source>,
}

impl Binding {
    pub(crate) fn read(source: Source) -> Result<Self, Diagnostic> {
        let binding: Self = toml::from_str(source.text())
            .map_err(|error| source.error(error.span().unwrap_or_default(), error.message()))?;
        Ok(Self { source: Some(source), ..binding })
    }

    /// An error at the string or key that spells `name`, if there is one.
    pub(crate) fn error(&self, name: &str, message: String) -> Diagnostic {
        let place = self.source.as_ref().and_then(|source| {
            let spellings = [format!("\"{name}\""), format!("\n{name} ")];
            let before = spellings.iter().find_map(|spelling| source.text().find(spelling))?;
            Some(source.error(before + 1..before + 1 + name.len(), &message))
        });
        place.unwrap_or_else(|| Diagnostic::unplaced(message))
    }
}

/// Where a model that is not ours states its version: the first quoted text after a word in a file.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VersionFrom {
    pub file: String,
    pub after: String,
}

/// Registers are named as `x5`, or as `X[5]` for an element of a vector. One that is named here or
/// in a group holds a bool or at most 64 bits. Every other register is part of the context.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    pub pc: String,
    /// The register that a jump writes, if it is not `pc`. It is scratch.
    pub next_pc: Option<String>,
    /// Registers of any type that each step writes before it reads them.
    #[serde(default)]
    pub scratch: Vec<String>,
    /// Registers to which an ordinary step only adds a constant, by the names that strata gives
    /// them: `instret`, `cycle` and `time`.
    #[serde(default)]
    pub counters: BTreeMap<String, String>,
    /// Other registers that ordinary instructions change: `fflags`, `reserved`, `reservation`.
    #[serde(default)]
    pub dynamic: BTreeMap<String, Dynamic>,
    /// Control registers that a kernel changes all the time, which a trace leaves unknown.
    #[serde(default)]
    pub changing: Vec<String>,
    /// Control registers that ordinary code changes all the time, and that a trace must know.
    #[serde(default)]
    pub modes: Vec<String>,
    /// Registers that `explain` leaves unknown even where the instruction's clause does not name them.
    #[serde(default)]
    pub named_in_formulas: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dynamic {
    pub sail: String,
    /// Only this many low bits are dynamic; the rest belong to the context.
    pub low_bits: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegisterGroup {
    /// `integer` or `float`.
    pub group: String,
    /// The Sail register, with `{}` for the number or `{name}` for the name.
    pub sail: String,
    /// What people call each register, from number 0.
    pub names: Vec<String>,
    /// Register N can also be called this prefix and N.
    pub prefix: Option<String>,
    /// Whether number 0 is hard-wired to zero. It then needs no Sail register.
    #[serde(default)]
    pub zero: bool,
    /// A scratch vector that stands for the group in a trace, if the model has none of its own.
    pub indexed: Option<String>,
}

/// RISC-V's 32 vector registers, in a configuration for which `strata_vlen` is not 0.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vectors {
    /// Either one vector of 64-bit parts, as `file[{}]`, or whole registers, as `v{}`.
    pub sail: String,
    /// Where `vxsat` is.
    pub saturation: Dynamic,
    /// Whether the model calls `host_agnostic`. Without that no proof can take vector code.
    #[serde(default)]
    pub marks_agnostic: bool,
}

/// From a model's function to the adapter's, which has the same type; `ignore` names
/// functions whose calls do nothing. A later table overrides an earlier one. A replacement can call
/// the function that it replaces: that call alone is not redirected.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Replacements {
    pub ignore: Vec<String>,
    pub always: BTreeMap<String, String>,
    pub user: BTreeMap<String, String>,
    pub bare: BTreeMap<String, String>,
    pub summary: BTreeMap<String, String>,
    pub trace: BTreeMap<String, String>,
    /// In the trace of a fault, in place of the two before.
    pub fault: BTreeMap<String, String>,
}

/// How `why` finds the check behind a trap. Each table gives the kind of check, such as `PMP`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Checks {
    /// Functions and constructors that the model uses only once a check has failed.
    pub failures: BTreeMap<String, String>,
    /// Functions that are checks themselves, and fail by returning false.
    pub tests: BTreeMap<String, String>,
    /// A better kind, for a failure inside this function or on a line with this word.
    pub subjects: BTreeMap<String, String>,
}
