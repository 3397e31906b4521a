//! The section `CORE`: the Verilog core that a program ran on.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub struct Core {
    pub design: DesignTexts,
    /// Set if the run is one that a solver chose.
    pub counterexample: Option<Seed>,
}

/// All that a design is rebuilt from, with no need of its files or of Yosys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DesignTexts {
    /// The name of the top module.
    pub top: String,
    /// The TOML that names its ports.
    pub binding: Text,
    /// Its BTOR2.
    pub btor: Text,
    /// What Yosys said of the clocks. There is none for the user's own BTOR2.
    pub clocks: Option<String>,
    /// Its Verilog, by the name that positions have for each file.
    pub sources: Vec<(String, Text)>,
}

/// A file's name and contents.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Text {
    pub name: String,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct Seed {
    /// Every cell in the cycle of reset.
    pub power_on: Vec<u64>,
    /// The inputs in each cycle after it. Later ones are 0.
    pub inputs: Vec<Vec<u64>>,
    /// The bytes of memory that matter, at the start. The rest are 0.
    pub image: BTreeMap<u64, u8>,
}
