//! Which model is wanted.

use std::path::PathBuf;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum Environment {
    /// A process: the host maps its memory and handles its traps.
    #[default]
    User,
    Bare,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModelRequest {
    /// A folder with a `binding.toml`, or a sail-riscv checkout. `None` is the built-in model.
    pub spec: Option<PathBuf>,
    /// The program's. Without one, that of `isa` or `config`, or else 64.
    pub xlen: Option<u32>,
    pub isa: Option<String>,
    pub config: Option<PathBuf>,
    pub environment: Environment,
}
