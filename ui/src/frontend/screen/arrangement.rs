//! How the user has resized and hidden the panes. It is kept from one session to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde::{Deserialize, Serialize};

use super::pane::Pane;
use crate::frontend::history::state_file;

const FILE: &str = "layout.json";
/// How many steps a size can go either way. No pane then vanishes.
const MOST_STEPS: i16 = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrangement {
    /// How many steps taller the upper row is.
    height: i16,
    /// The same for each pane's width. All tabs have that of [`TABS`].
    widths: BTreeMap<Pane, i16>,
    /// These have given up their place, and are among the tabs.
    pub hidden: BTreeSet<Pane>,
}

/// The pane whose width stands for that of every tab.
pub const TABS: Pane = Pane::Page;

impl Arrangement {
    /// One that cannot be read or written is simply not kept: no session fails for it.
    pub fn load() -> Self {
        let read = || serde_json::from_slice(&fs::read(state_file(FILE)?).ok()?).ok();
        read().unwrap_or_default()
    }

    pub fn save(&self) -> Option<()> {
        let file = state_file(FILE)?;
        fs::create_dir_all(file.parent()?).ok()?;
        fs::write(file, serde_json::to_vec(self).ok()?).ok()
    }

    pub fn heighten(&mut self, steps: i16) {
        self.height = limited(limited(self.height) + steps);
    }

    pub fn widen(&mut self, pane: Pane, steps: i16) {
        let width = self.widths.entry(pane).or_default();
        *width = limited(limited(*width) + steps);
    }

    /// The shares of the upper and the lower row.
    pub fn rows(&self) -> [u16; 2] {
        [15 + limited(self.height), 10 - limited(self.height)].map(|share| share as u16)
    }

    /// A pane's share or columns, from what it would have had.
    pub fn width(&self, pane: Pane, usual: u16) -> u16 {
        let steps = limited(self.widths.get(&pane).copied().unwrap_or(0));
        let tenths = 10 + if steps > 0 { 2 * steps } else { steps };
        usual * tenths as u16 / 10
    }
}

fn limited(steps: i16) -> i16 {
    steps.clamp(-MOST_STEPS, MOST_STEPS)
}
