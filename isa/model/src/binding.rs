//! `binding.toml`: all that Rust knows about one model's names.
//!
//! The binding's adapter, in Sail, defines these entry points. The first five are required.
//!
//! ```text
//! strata_reset       : bits(64) -> unit       reset, with pc at this address
//! strata_step        : unit -> unit           one tick
//! strata_length      : bits(16) -> int        bytes in the instruction that starts with these bits
//! strata_disassemble : bits(32) -> string     whatever the state of the hart
//! strata_assemble    : string -> option(bits(32))
//! strata_enter_user  : unit -> unit           after reset: user mode, floats and counters enabled
//! strata_validate    : unit -> bool           whether the configuration is sound; prints why not
//! strata_privilege   : unit -> bits(2)        and strata_set_privilege : bits(2) -> unit
//! strata_csr_name    : bits(12) -> option(string)   none if this configuration lacks the CSR
//! strata_read_csr    : bits(12) -> bits(64)         as a debugger would: no check, no effect
//! strata_write_csr   : (bits(12), bits(64)) -> unit
//! strata_set_interrupt_lines : (bool, bool, bool) -> unit   machine timer, software and external
//! strata_probe_page  : (bits(64), host_access) -> option(bits(64))
//! strata_allows_misaligned : unit -> bool     a misaligned load or store in a page acts as aligned
//! ```
//!
//! `strata_probe_page` takes the virtual address of a 4 KiB page. It gives the physical page if
//! every aligned access of that kind to it would succeed and change no state of the model. It must
//! itself change none.

use serde::Deserialize;
use std::collections::BTreeMap;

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
    /// The function with one clause for each instruction, where `descend` lands.
    pub execute: String,
    /// The function from an instruction word to the argument of `execute`, for each length in bytes.
    #[serde(default)]
    pub decode: BTreeMap<String, String>,
    pub state: State,
    pub registers: Vec<RegisterGroup>,
    #[serde(default)]
    pub replace: Replacements,
    #[serde(default)]
    pub checks: Checks,
    #[serde(default)]
    pub config: crate::configure::Recipe,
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
