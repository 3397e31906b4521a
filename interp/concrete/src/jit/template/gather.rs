//! Terms that are pieced together from the bits of others, as immediates and status registers are.
//! Each source costs one shift and one mask, in however many pieces it arrives.

use super::builder::ones;
use super::lower::Lowering;
use super::{Binary, Id};
use strata_isa::trace::source_of_bit;
use strata_term::Term;

/// The bits of the result, under `mask`, that come from one source moved by one distance.
struct Piece {
    source: Term,
    /// Up, or down if it is negative.
    shift: i32,
    mask: u64,
}

impl Lowering<'_> {
    /// For a concatenation of at most 64 bits.
    pub fn gather(&mut self, term: Term) -> Option<Id> {
        let (mut pieces, mut constant) = (Vec::<Piece>::new(), 0);
        // Copies of the bit below them, as a sign extension makes.
        let mut width = term.width();
        let top = source_of_bit(term, width - 1);
        while width > 1 && !top.0.is_constant() && source_of_bit(term, width - 2) == top {
            width -= 1;
        }
        let sources: Vec<_> = (0..width).map(|bit| source_of_bit(term, bit)).collect();
        let (mut whole, mut done) = (self.nodes.constant(0), 0);
        for (bit, &(source, index)) in (0..).zip(&sources) {
            if bit < done {
                continue;
            } else if self.uses_lanes && source.width() == 1 {
                let conditions =
                    sources[bit as usize..].iter().map(|it| it.0).take_while(|it| it.width() == 1);
                if let Some((bits, count)) =
                    self.tested_together(&conditions.take(16).collect::<Vec<_>>())
                {
                    let moved = self.nodes.with_constant(Binary::Shl, bits, bit.into());
                    (whole, done) =
                        (self.nodes.binary(Binary::Or, whole, moved), bit + count as u32);
                    continue;
                }
            }
            let shift = bit as i32 - index as i32;
            match pieces.iter_mut().find(|it| (it.source, it.shift) == (source, shift)) {
                _ if source.is_constant() => constant |= u64::from(source == Term::TRUE) << bit,
                Some(piece) => piece.mask |= 1 << bit,
                None => pieces.push(Piece { source, shift, mask: 1 << bit }),
            }
        }
        // Bits above the width are arbitrary, so the piece that reaches it needs no mask there.
        for Piece { source, shift, mask } in pieces {
            let halves = self.halves(source)?;
            let moved = match shift {
                ..0 => self.shifted_right(halves, shift.unsigned_abs()).0,
                _ => self.nodes.with_constant(Binary::Shl, halves.0, shift as u64),
            };
            let is_clean = self.nodes.possible(moved) & ones(width) & !mask == 0;
            let part =
                if is_clean { moved } else { self.nodes.with_constant(Binary::And, moved, mask) };
            whole = self.nodes.binary(Binary::Or, whole, part);
        }
        let whole = self.nodes.with_constant(Binary::Or, whole, constant);
        Some(if width < term.width() { self.nodes.sign_extend(whole, width) } else { whole })
    }
}
