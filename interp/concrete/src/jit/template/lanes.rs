//! Finds terms that do the same to many lanes, and lowers them to operations on 128 bits.
//!
//! It knows nothing of vector instructions. It traces each byte of a result to where it comes from,
//! and computes sources that are alike side by side. Whatever does not fit is left to scalar nodes.

use super::lower::Lowering;
use super::{Accrual, Binary, Id, LaneOp, Node};
use strata_float::{Format, Operation, Rounding};
use strata_term::{Op, Term, TermMap};

const BYTES: usize = 16;
/// A result that is gathered from more places is quicker to make with scalars.
const MOST_WINDOWS: usize = 8;
/// As a shuffle's index, it gives zero.
const NO_BYTE: u8 = 0x80;

/// The term that a byte is copied from, and the place of the byte there.
fn source_of_byte(mut term: Term, mut byte: u32) -> (Term, u32) {
    let is_whole = |part: Term| part.width().is_multiple_of(8);
    loop {
        (term, byte) = match (term.op(), term.args()) {
            (Op::Extract { low }, &[whole]) if low % 8 == 0 && is_whole(whole) => {
                (whole, byte + low / 8)
            }
            (Op::Concat, &[_, low]) | (Op::ZeroExtend, &[low])
                if is_whole(low) && byte < low.width() / 8 =>
            {
                (low, byte)
            }
            (Op::Concat, &[high, low]) if is_whole(low) => (high, byte - low.width() / 8),
            (Op::ZeroExtend, &[low]) if is_whole(low) => (Term::zero(8), 0),
            _ => return (term, byte),
        };
    }
}

fn are_alike(a: Term, b: Term) -> bool {
    let widths = |term: Term| term.args().iter().map(|arg| arg.width());
    let is_same_op = a.op() == b.op()
        || a.width() == 1 && matches!((a.op(), b.op()), (Op::Extract { .. }, Op::Extract { .. }));
    is_same_op && a.width() == b.width() && widths(a).eq(widths(b))
}

fn column(terms: &[Term], argument: usize) -> Vec<Term> {
    terms.iter().map(|term| term.args()[argument]).collect()
}

/// The format of a float operation that can be done on lanes.
pub fn lane_format(operation: Operation) -> Option<Format> {
    use Operation::{Add, Compare, Div, Mul, MulAdd, Sqrt, Sub};
    match operation {
        Add(format)
        | Sub(format)
        | Mul(format)
        | Div(format)
        | MulAdd(format)
        | Sqrt(format)
        | Compare { format, .. } => Some(format),
        _ => None,
    }
}

/// The width of what a condition compares. Its parts are shared, so each is looked at once.
fn compared_width(condition: Term, seen: &mut TermMap<()>) -> Option<u32> {
    match condition.op() {
        Op::Equal | Op::ULess | Op::SLess | Op::Float(_) => {
            Some(condition.args().last()?.width().next_power_of_two().max(8))
        }
        Op::Not | Op::And | Op::Or | Op::Select if seen.insert(condition, ()).is_none() => {
            condition.args().iter().find_map(|&it| compared_width(it, seen))
        }
        _ => None,
    }
}

/// Shared parts are tried again for each use, so a deep term could be tried without end.
const MOST_PACKINGS: usize = 1 << 14;

impl Lowering<'_> {
    fn count_packing(&mut self) -> Option<()> {
        self.packings += 1;
        (self.packings <= MOST_PACKINGS).then_some(())
    }

    fn lane_op<const N: usize>(&mut self, op: LaneOp, operands: [Id; N]) -> Id {
        let operands = std::array::from_fn(|place| operands[place.min(N - 1)]);
        self.nodes.node(Node::Lanes(op, operands), u64::MAX)
    }

    fn bytes(&mut self, bytes: [u8; BYTES]) -> Id {
        let whole = u128::from_le_bytes(bytes);
        let halves = [whole as u64, (whole >> 64) as u64].map(|half| self.nodes.constant(half));
        self.lane_op(LaneOp::Join, halves)
    }

    /// In every lane of this width.
    fn repeated(&mut self, value: u64, width: u32) -> Id {
        self.bytes(std::array::from_fn(|at| value.to_le_bytes()[at % (width as usize / 8)]))
    }

    fn shuffled(&mut self, window: Id, indices: [u8; BYTES]) -> Id {
        let indices = self.bytes(indices);
        self.lane_op(LaneOp::Shuffle, [window, indices])
    }

    /// The 128 bits in which a term lies that is not to be computed with others, and its first byte there.
    fn window_of(&mut self, term: Term) -> Option<(Id, u32)> {
        if let Op::Register(cell) = term.op()
            && self.traits.vector_cells.contains(&cell)
        {
            let half = (cell - self.traits.vector_cells.start) % 2;
            let first = self.nodes.constant((cell - half).into());
            return Some((self.lane_op(LaneOp::Cells, [first]), 8 * u32::from(half)));
        }
        let (scalar, zero) = (self.root(term, Self::low)?, self.nodes.constant(0));
        Some(match self.nodes.nodes[scalar.index()] {
            Node::Half(window, half) => (window, 8 * u32::from(half)),
            _ => (self.lane_op(LaneOp::Join, [scalar, zero]), 0),
        })
    }

    /// The terms side by side, from the lowest byte. What lies above them is arbitrary.
    pub fn packed(&mut self, terms: &[Term]) -> Option<Id> {
        self.count_packing()?;
        let bytes = terms
            .iter()
            .flat_map(|&term| (0..term.width() / 8).map(move |it| source_of_byte(term, it)));
        let bytes: Vec<_> = bytes.collect();
        (terms[0].width().is_multiple_of(8) && bytes.len() <= BYTES && !self.is_full())
            .then_some(())?;
        let mut groups = Vec::<Vec<Term>>::new();
        for &(source, _) in bytes.iter().filter(|it| !it.0.is_constant()) {
            let has_room = |group: &Vec<Term>| (group.len() as u32 + 1) * source.width() <= 128;
            let takes = |group: &&mut Vec<Term>| {
                group.contains(&source)
                    || !source.args().is_empty() && are_alike(group[0], source) && has_room(group)
            };
            match groups.iter_mut().find(takes) {
                Some(group) if group.contains(&source) => {}
                Some(group) => group.push(source),
                None => groups.push(vec![source]),
            }
        }
        let mut windows = Vec::<(Id, [u8; BYTES])>::new();
        for group in groups {
            let together = if group.len() > 1 { self.together(&group) } else { None };
            for (lane, &source) in (0..).zip(&group) {
                let (window, first) = match together {
                    Some(window) => (window, lane * source.width() / 8),
                    None => self.window_of(source)?,
                };
                let place = windows.iter().position(|it| it.0 == window).unwrap_or_else(|| {
                    windows.push((window, [NO_BYTE; BYTES]));
                    windows.len() - 1
                });
                for (index, &(_, byte)) in
                    windows[place].1.iter_mut().zip(&bytes).filter(|it| it.1.0 == source)
                {
                    *index = (first + byte) as u8;
                }
            }
        }
        let known = |at: usize| Some((bytes.get(at)?.0.as_constant()? >> (8 * bytes[at].1)) as u8);
        let constant = std::array::from_fn(|at| known(at).unwrap_or(0));
        if let [(window, indices)] = windows[..]
            && (0..bytes.len()).all(|at| usize::from(indices[at]) == at)
        {
            return Some(window);
        }
        (windows.len() <= MOST_WINDOWS).then_some(())?;
        let mut parts: Vec<_> =
            windows.into_iter().map(|(window, indices)| self.shuffled(window, indices)).collect();
        if parts.is_empty() || constant != [0; BYTES] {
            parts.push(self.bytes(constant));
        }
        parts.into_iter().reduce(|a, b| self.lane_op(LaneOp::Scalar(Binary::Or, 64), [a, b]))
    }

    /// One operation, for terms that are alike.
    fn together(&mut self, terms: &[Term]) -> Option<Id> {
        let (first, width) = (terms[0], terms[0].width());
        let bits = [8, 16, 32, 64].into_iter().find(|&it| u32::from(it) == width)?;
        let op = match first.op() {
            Op::Add => Binary::Add,
            Op::Sub => Binary::Sub,
            Op::Mul if matches!(width, 16 | 32) => Binary::Mul,
            Op::And => Binary::And,
            Op::Or => Binary::Or,
            Op::Xor => Binary::Xor,
            Op::Shl | Op::LShr | Op::AShr => return self.shifted_lanes(terms, bits),
            Op::Float(operation) => return self.float_lanes(terms, operation),
            Op::Not => return self.with_repeated(Binary::Xor, &column(terms, 0), u64::MAX),
            Op::Negate => {
                let (zero, a) = (self.repeated(0, 8), self.packed(&column(terms, 0))?);
                return Some(self.lane_op(LaneOp::Scalar(Binary::Sub, bits), [zero, a]));
            }
            Op::SignExtend if let from @ (8 | 16 | 32) = first.args()[0].width() => {
                let narrow = self.packed(&column(terms, 0))?;
                return Some(
                    self.lane_op(LaneOp::SignExtend { from: from as u8, to: bits }, [narrow]),
                );
            }
            Op::Select => {
                let chosen = self.mask(&column(terms, 0), width)?;
                return self.blended(chosen, terms, |lowering, arms| lowering.packed(arms));
            }
            Op::Concat => {
                let flipped = |term: &Term| {
                    super::lower::with_top_bit_flipped(term.args()[0], term.args()[1])
                };
                let wholes = terms.iter().map(flipped).collect::<Option<Vec<_>>>()?;
                let wholes: Vec<_> = wholes
                    .into_iter()
                    .map(|(whole, low)| whole.extract(low + width - 1, low))
                    .collect();
                return self.with_repeated(Binary::Xor, &wholes, 1 << (width - 1));
            }
            _ => return None,
        };
        let operands = [self.packed(&column(terms, 0))?, self.packed(&column(terms, 1))?];
        Some(self.lane_op(LaneOp::Scalar(op, bits), operands))
    }

    fn with_repeated(&mut self, op: Binary, terms: &[Term], constant: u64) -> Option<Id> {
        let operands = [self.packed(terms)?, self.repeated(constant, terms[0].width())];
        Some(self.lane_op(LaneOp::Scalar(op, 64), operands))
    }

    fn blended(
        &mut self,
        chosen: Id,
        selects: &[Term],
        arms: impl Fn(&mut Self, &[Term]) -> Option<Id>,
    ) -> Option<Id> {
        let operands = [chosen, arms(self, &column(selects, 1))?, arms(self, &column(selects, 2))?];
        Some(self.lane_op(LaneOp::Blend, operands))
    }

    /// The host's shifts, like a term's, give zero or the sign for too large an amount.
    fn shifted_lanes(&mut self, terms: &[Term], bits: u8) -> Option<Id> {
        let (op, amounts) = (terms[0].op(), column(terms, 1));
        let shift = match op {
            Op::Shl => Binary::Shl,
            Op::LShr => Binary::LShr,
            _ => Some(Binary::AShr).filter(|_| bits < 64)?,
        };
        let is_uniform = amounts.iter().all(|&it| it == amounts[0]);
        if bits == 8 || bits == 16 && !is_uniform {
            // The host has none such, so each is the low part of a wider one.
            let wider = |term: &Term| {
                let wide =
                    [term.args()[0].resize(32, op == Op::AShr), term.args()[1].zero_extend(32)];
                Term::build(op, 32, &wide).truncate(bits.into())
            };
            let lanes: Vec<_> = terms.iter().map(wider).collect();
            return (lanes != terms).then(|| self.packed(&lanes))?;
        }
        let values = self.packed(&column(terms, 0))?;
        if !is_uniform {
            let amounts = self.packed(&amounts)?;
            return Some(self.lane_op(LaneOp::Scalar(shift, bits), [values, amounts]));
        }
        let halves = [self.unsigned(amounts[0])?, self.nodes.constant(0)];
        let amount = self.lane_op(LaneOp::Join, halves);
        Some(self.lane_op(LaneOp::ShiftAll(shift, bits), [values, amount]))
    }

    /// Compiled code declines the instruction if one of these raises a flag that is not yet set.
    fn float_lanes(&mut self, terms: &[Term], operation: Operation) -> Option<Id> {
        let format = lane_format(operation)?;
        let is_nearest =
            |term: &Term| term.args()[0].as_u64() == Some(Rounding::NearestEven.bits().into());
        let is_native = matches!(format, Format::Single | Format::Double);
        (is_native && self.accrual != Accrual::Unknown && terms.iter().all(is_nearest))
            .then_some(())?;
        // A spare lane repeats one, so that it raises nothing of its own.
        let all: Vec<_> =
            terms.iter().copied().cycle().take(128 / format.width() as usize).collect();
        let mut operands = Vec::new();
        for argument in 1..terms[0].args().len() {
            operands.push(self.packed(&column(&all, argument))?);
        }
        let operands: [Id; 3] =
            std::array::from_fn(|place| operands[place.min(operands.len() - 1)]);
        let none = self.nodes.constant(0);
        for term in terms {
            self.done.insert(Term::float_flags(operation, term.args()[0], &term.args()[1..]), none);
        }
        Some(self.lane_op(LaneOp::Float(operation), operands))
    }

    /// A lane of this width for each condition: all ones where it holds.
    fn mask(&mut self, conditions: &[Term], width: u32) -> Option<Id> {
        self.count_packing()?;
        let (first, bits) = (conditions[0], width as u8);
        conditions.iter().all(|&it| are_alike(first, it)).then_some(())?;
        let (op, operands) = match first.op() {
            Op::Not => (
                Binary::Xor,
                [self.mask(&column(conditions, 0), width)?, self.repeated(u64::MAX, 8)],
            ),
            op @ (Op::And | Op::Or) => {
                let operands = [
                    self.mask(&column(conditions, 0), width)?,
                    self.mask(&column(conditions, 1), width)?,
                ];
                (if op == Op::And { Binary::And } else { Binary::Or }, operands)
            }
            Op::Select => {
                let chosen = self.mask(&column(conditions, 0), width)?;
                return self
                    .blended(chosen, conditions, |lowering, arms| lowering.mask(arms, width));
            }
            Op::Float(operation) if first.args()[1].width() == width => {
                return self.float_lanes(conditions, operation);
            }
            op @ (Op::Equal | Op::ULess | Op::SLess) if first.args()[0].width() <= width => {
                let mut side = |argument| {
                    let lanes = column(conditions, argument).into_iter();
                    let lanes: Vec<_> = lanes.map(|it| it.resize(width, op == Op::SLess)).collect();
                    // The host compares only with signs.
                    if op == Op::ULess {
                        self.with_repeated(Binary::Xor, &lanes, 1 << (width - 1))
                    } else {
                        self.packed(&lanes)
                    }
                };
                (if op == Op::Equal { Binary::Equal } else { Binary::SLess }, [side(0)?, side(1)?])
            }
            Op::Extract { .. } => return self.mask_of_bits(conditions, width),
            _ => return None,
        };
        Some(self.lane_op(LaneOp::Scalar(op, bits), operands))
    }

    /// Each lane is filled with the byte that its bit is in, and tests for that bit.
    fn mask_of_bits(&mut self, conditions: &[Term], width: u32) -> Option<Id> {
        let (mut bytes, mut bits) = (Vec::new(), [0; BYTES]);
        for condition in conditions {
            let (Op::Extract { low }, &[whole]) = (condition.op(), condition.args()) else {
                return None;
            };
            whole.width().is_multiple_of(8).then_some(())?;
            for _ in 0..width / 8 {
                *bits.get_mut(bytes.len())? = 1 << (low % 8);
                bytes.push(whole.extract(low | 7, low & !7));
            }
        }
        let (bytes, bits) = (self.packed(&bytes)?, self.bytes(bits));
        let picked = self.lane_op(LaneOp::Scalar(Binary::And, 8), [bytes, bits]);
        Some(self.lane_op(LaneOp::Scalar(Binary::Equal, 8), [picked, bits]))
    }

    /// As many of the first conditions as can be tested together, as the low bits of a word; and how
    /// many that is.
    pub fn tested_together(&mut self, conditions: &[Term]) -> Option<(Id, usize)> {
        let width =
            compared_width(conditions[0], &mut TermMap::default()).filter(|&it| it <= 64)?;
        let alike = conditions.iter().take_while(|&&it| are_alike(conditions[0], it));
        let count = Some(alike.count().min(128 / width as usize)).filter(|&count| count > 1)?;
        let mut lanes = self.mask(&conditions[..count], width)?;
        if count < BYTES {
            let index = |at| if at < count { at as u8 * (width / 8) as u8 } else { NO_BYTE };
            lanes = self.shuffled(lanes, std::array::from_fn(index));
        }
        Some((self.nodes.node(Node::Signs(lanes), (1 << count) - 1), count))
    }
}
