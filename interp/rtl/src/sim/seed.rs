//! A run that a solver chose, in full.

use super::core::{Core, Stimulus};
use crate::Design;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_machine::{Memory, Permissions, Region};

/// Recordings hold it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seed {
    pub(crate) stimulus: Stimulus,
    /// The bytes of memory that matter, at the start. The rest are 0.
    pub image: BTreeMap<u64, u8>,
}

impl Seed {
    /// In cycle 0, with RAM at every address.
    pub fn core(&self, design: &Arc<Design>) -> Core {
        let mut memory = Memory::new();
        [0, 1 << 63]
            .into_iter()
            .for_each(|half| memory.map(Region::ram(half, 1 << 63, Permissions::RWX, "ram")));
        self.image.iter().for_each(|(&address, &byte)| _ = memory.poke(address, &[byte]));
        Core::start(
            design.clone(),
            memory,
            design.binding.start.unwrap_or(0),
            Some(self.stimulus.clone()),
        )
    }
}
