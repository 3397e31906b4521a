//! Where a vector instruction takes one lane from.

use super::Holder;
use super::writer::Source;
use itertools::Itertools;
use strata_isa::vectors::Lane;
use strata_isa::{Model, Slot, SlotKind, Summary};
use strata_subject::hex;
use strata_term::{Op, Term};

/// The value of a term of the summary, just before the instruction.
type Known<'a> = &'a mut dyn FnMut(Term) -> Option<Term>;

impl Holder {
    pub(super) fn lane(self, model: &Model) -> Option<Lane> {
        let Self::Register { slot, offset, length } = self else { return None };
        let (low, width) = (8 * offset as u32, 8 * length.min(8 - offset.min(7)) as u32);
        model.slot_info(slot).kind.is_vector().then_some(Lane { slot, low, width })
    }
}

/// So many bits of a term, from `low`.
#[derive(Clone, Copy)]
struct Bits {
    of: Term,
    low: u32,
    width: u32,
}

impl Bits {
    /// As many of these bytes as the term has.
    fn bytes(of: Term, offset: u64, length: u64) -> Self {
        let low = (8 * offset as u32).min(of.width().saturating_sub(8));
        Self { of, low, width: (8 * length.min(8) as u32).min(of.width() - low) }
    }

    /// The same bits in an operand that this run only passes on. They may be cut short.
    fn source(self, known: Known) -> Option<Self> {
        let Self { of, low, width } = self;
        let inside = |of: Term, low: u32| {
            (low < of.width()).then(|| Self { of, low, width: width.min(of.width() - low) })
        };
        let mut field = |term| known(term).map(|it| it.extract(low + width - 1, low));
        match (of.op(), of.args()) {
            (Op::Extract { low: start }, &[whole]) => inside(whole, start + low),
            (Op::Concat, &[high, rest]) if low >= rest.width() => inside(high, low - rest.width()),
            (Op::Concat, &[_, rest]) | (Op::ZeroExtend | Op::SignExtend, &[rest]) => {
                inside(rest, low)
            }
            (Op::Select, &[choice, yes, no]) => {
                inside(if known(choice)?.as_bool()? { yes } else { no }, low)
            }
            // A lane whose number is data is shifted and masked into place.
            (op @ (Op::LShr | Op::Shl), &[part, by]) if of.width() == 64 && width < 64 => {
                let by = u32::try_from(known(by)?.as_u64()?).ok().filter(|by| by % width == 0)?;
                inside(
                    part,
                    if op == Op::LShr { low.checked_add(by)? } else { low.checked_sub(by)? },
                )
            }
            (Op::Or, &[a, b])
                if a.op() == Op::And
                    && b.op() == Op::And
                    && a.args()[1].is_complement_of(b.args()[1]) =>
            {
                let taken =
                    [a, b].into_iter().find(|it| field(it.args()[1]).is_some_and(Term::is_ones));
                inside(taken?.args()[0], low)
            }
            _ => None,
        }
    }
}

/// What the instruction gives the holder.
fn written(holder: Holder, summary: &Summary, model: &Model, known: Known) -> Option<Bits> {
    match holder {
        Holder::Register { slot, offset, length } => {
            let write = summary.writes.iter().find(|write| write.0 == slot);
            Some(Bits::bytes(write.map_or(model.slot_info(slot).leaf, |it| it.1), offset, length))
        }
        Holder::Memory { address, length } => summary.accesses.iter().rev().find_map(|access| {
            let (value, start) = (access.value?, known(access.address)?.as_u64()?);
            let first = address.max(start);
            let end = address.saturating_add(length).min(start.saturating_add(access.size.into()));
            (first < end && known(access.condition)?.as_bool()?)
                .then(|| Bits::bytes(value, first - start, end - first))
        }),
    }
}

pub(super) fn source_of(
    holder: Holder,
    summary: &Summary,
    model: &Model,
    known: Known,
) -> Option<Source> {
    let whole = written(holder, summary, model, known)?;
    let mut bits = whole;
    while let Some(source) = bits.source(known) {
        bits = source;
    }
    let (offset, length) = (u64::from(bits.low / 8), u64::from(bits.width / 8));
    let is_bytes = bits.low.is_multiple_of(8) && bits.width.is_multiple_of(8);
    Some(match bits.of.op() {
        Op::Register(slot) if is_bytes => {
            match (Holder::Register { slot: Slot(slot), offset, length }) {
                from if from == holder => Source::Kept,
                from => Source::Copy(from),
            }
        }
        Op::Loaded(index) if is_bytes => {
            let address = known(summary.accesses[usize::from(index)].address)?.as_u64()?;
            Source::Copy(Holder::Memory { address: address.wrapping_add(offset), length })
        }
        _ => {
            let value = known(whole.of)?.extract(whole.low + whole.width - 1, whole.low);
            let from = if is_bytes {
                bits.of
            } else {
                whole.of.extract(whole.low + whole.width - 1, whole.low)
            };
            Source::Computed { value: hex(value), operands: operands(from, model, known) }
        }
    })
}

/// The first few lanes and scalar registers in a term, with their values.
fn operands(term: Term, model: &Model, known: Known) -> Vec<String> {
    const MOST: usize = 6;
    let mut found = Vec::new();
    term.substitute(|part| {
        let (leaf, low) = match part.op() {
            Op::Extract { low } => (part.args()[0], low),
            _ => (part, 0),
        };
        let Op::Register(slot) = leaf.op() else { return None };
        found.push((Lane { slot: Slot(slot), low, width: part.width() }, part, leaf));
        Some(part)
    });
    let mut describe =
        |(lane, part, leaf): (Lane, Term, Term)| match model.slot_info(lane.slot).kind {
            SlotKind::Other => None,
            SlotKind::Vector { .. } if lane.width == 1 => {
                Some(format!("bit ${} = {}", model.lane_name(lane), known(part)?.as_u64()?))
            }
            SlotKind::Vector { .. } => {
                Some(format!("${} = {}", model.lane_name(lane), hex(known(part)?)))
            }
            _ => Some(format!("${} = {}", model.lane_name(lane), hex(known(leaf)?))),
        };
    let mut all = found.into_iter().filter_map(&mut describe).unique().collect_vec();
    if all.len() > MOST {
        all.splice(MOST.., ["and more".to_owned()]);
    }
    all
}
