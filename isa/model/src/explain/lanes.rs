//! The effect of a vector instruction, lane by lane, for one example of a type.

use crate::vectors::{Lane, VL, VTYPE};
use crate::{Ending, Hart, Model};
use strata_term::{Op, Term};

/// Enough to show the pattern.
const LENGTH: u64 = 2;

impl Model {
    /// Gives the hart a type under which the instruction is legal, and says which.
    pub(super) fn choose_vector_type(&self, hart: &mut Hart, word: u32) -> Option<String> {
        if !self.awaits_vector_type(hart, word) {
            return None;
        }
        // The codes of e32, e16, e64 and e8, each with m1.
        [2u64, 1, 3, 0].into_iter().find_map(|width| {
            self.write_csr(hart, VTYPE, width << 3).ok()?;
            self.write_csr(hart, VL, LENGTH).ok()?;
            let setting = self.vector_setting(hart)?;
            (self.try_alone(hart, word) != Ending::Traps(2))
                .then(|| format!("for example, with {setting} and vl = {LENGTH}:"))
        })
    }

    fn lanes_of_slots(&self, hart: &Hart) -> impl Iterator<Item = Vec<Lane>> {
        let width = self.vector_setting(hart).map_or(64, |setting| setting.width);
        self.vector_slots().iter().map(move |info| {
            (0..64 / width).map(|it| Lane { slot: info.slot, low: it * width, width }).collect()
        })
    }

    /// Makes each lane a symbol such as `v8[0]`.
    pub(super) fn name_lanes(&self, hart: &mut Hart) {
        for lanes in self.lanes_of_slots(hart).collect::<Vec<_>>() {
            let symbols = lanes.iter().map(|&lane| Term::symbol(&self.lane_name(lane), lane.width));
            symbols
                .reduce(|low, high| high.concat(low))
                .inspect(|&it| hart.set_term(lanes[0].slot, it));
        }
    }

    /// A result that is not as wide as the elements is named by its bits.
    pub(super) fn lane_effects(&self, before: &Hart, after: &Hart) -> Vec<String> {
        let (mut lines, parts) = (Vec::new(), self.vlen().unwrap_or(64) / 64);
        for (lanes, number) in self.lanes_of_slots(before).zip(0..) {
            let Lane { slot, width, .. } = lanes[0];
            let mut low = 0;
            for piece in pieces(after.term(slot), width) {
                let lane = Lane { slot, low, width: piece.width() };
                let (register, first) = (number / parts, number % parts * 64 + low);
                let name = match lane.width {
                    _ if lane.width == width && low % width == 0 => self.lane_name(lane),
                    1 => format!("bit {first} of v{register}"),
                    _ => format!("bits {}..{first} of v{register}", first + lane.width - 1),
                };
                lines.extend(
                    (lane.within(before.term(slot)) != piece).then(|| format!("{name} = {piece}")),
                );
                low += lane.width;
            }
        }
        lines
    }
}

/// What a term is the concatenation of, lowest first. A lane is not taken apart, unless into mask bits.
fn pieces(term: Term, lane: u32) -> Vec<Term> {
    match (term.op(), term.args()) {
        (Op::Concat, &[high, low]) if low.width() % lane == 0 || is_mask(low) => {
            [pieces(low, lane), pieces(high, lane)].concat()
        }
        (Op::Constant(_), _) if term.width().is_multiple_of(lane) => (0..term.width())
            .step_by(lane as usize)
            .map(|low| term.extract(low + lane - 1, low))
            .collect(),
        _ => vec![term],
    }
}

fn is_mask(term: Term) -> bool {
    term.width() <= LENGTH as u32
}
