//! A run that a solver chose, in full.

use super::core::{Core, Stimulus};
use crate::Design;
use std::collections::BTreeMap;
use std::sync::Arc;
use strata_machine::wire::hardware as wire;
use strata_machine::{Memory, Permissions, Region};

#[derive(Clone, Debug, Default)]
pub struct Seed {
    pub(crate) stimulus: Stimulus,
    /// The bytes of memory that matter, at the start. The rest are 0.
    pub image: BTreeMap<u64, u8>,
}

impl From<Seed> for wire::Seed {
    fn from(Seed { stimulus: Stimulus { power_on, inputs }, image }: Seed) -> Self {
        Self { power_on, inputs, image }
    }
}

impl From<wire::Seed> for Seed {
    fn from(wire::Seed { power_on, inputs, image }: wire::Seed) -> Self {
        Self { stimulus: Stimulus { power_on, inputs }, image }
    }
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
