//! Whether the next tick takes an interrupt. The model is asked once for each state that matters.

use strata_isa::trace::{Assumption, CellMap};

const MOST_ANSWERS: usize = 256;

#[derive(Default)]
pub struct Interrupts {
    /// The one that was last used comes first.
    answers: Vec<(bool, Vec<Assumption>)>,
}

impl Interrupts {
    /// Adds to `deciding` the bits that a new answer depends on.
    #[inline]
    pub fn is_due(
        &mut self,
        map: &mut CellMap,
        cells: &[u64],
        deciding: &mut Vec<Assumption>,
    ) -> bool {
        match self.answers.iter().position(|answer| Assumption::all_hold(&answer.1, cells)) {
            Some(0) => {}
            Some(place) => self.answers[..=place].rotate_right(1),
            None => {
                let answer = map.trace_interrupts(cells);
                answer.1.iter().for_each(|&it| Assumption { value: 0, ..it }.add_to(deciding));
                self.answers.truncate(MOST_ANSWERS - 1);
                self.answers.insert(0, answer);
            }
        }
        self.answers[0].0
    }
}
