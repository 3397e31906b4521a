//! Finds the accesses of a block that lie at known distances from one another, as those to a stack
//! frame or a structure do. One check that their whole span is in a page then serves them all.

use crate::jit::blocks::Code;
use crate::jit::regions::Checks;
use crate::jit::template::{Class, Relative};
use cranelift_codegen::ir::Value;
use smallvec::SmallVec;
use std::ops::Range;

/// A longer span would too often cross a page.
const LONGEST: i64 = 256;

pub struct Span {
    /// Which value of which register the offsets count from.
    base: (u16, usize),
    class: Class,
    pub offsets: Range<i64>,
    /// Its instructions' addresses, each with the offset of its access.
    members: SmallVec<[(u64, i64); 4]>,
    /// Where the span starts, once that has been checked.
    pub host: Option<Value>,
}

impl Span {
    /// How far into the span the instruction's access is, if it is a member.
    pub fn place_of(&self, pc: u64) -> Option<i64> {
        self.members
            .iter()
            .find(|member| member.0 == pc)
            .map(|member| member.1 - self.offsets.start)
    }
}

pub fn of_block(code: &Code, checks: &Checks) -> Vec<Span> {
    let mut spans = Vec::<Span>::new();
    // For each register that the block has written, the latest last: its base and its offset.
    let mut values = Vec::<(u16, (u16, usize), i64)>::new();
    for (index, instruction) in code.instructions.iter().enumerate() {
        let (pc, template) = (instruction.pc, &instruction.template);
        let resolve = |Relative { slot, offset }| {
            let known = values.iter().rfind(|value| value.0 == slot);
            known.map_or(((slot, 0), offset.into()), |&(_, base, own)| {
                (base, own + i64::from(offset))
            })
        };
        if let Some(place) = template.only_access().filter(|_| !checks.careful.contains(&pc))
            && let Some((base, start)) = place.relative.map(resolve)
        {
            let end = start + i64::from(place.size);
            let joined = |span: &Span| span.offsets.start.min(start)..span.offsets.end.max(end);
            let fits = |span: &&mut Span| {
                (span.base, span.class) == (base, place.class)
                    && joined(span).end - joined(span).start <= LONGEST
            };
            if let Some(span) = spans.iter_mut().find(fits) {
                span.offsets = joined(span);
                span.members.push((pc, start));
            } else {
                let (class, members) = (place.class, [(pc, start)].into_iter().collect());
                spans.push(Span { base, class, offsets: start..end, members, host: None });
            }
        }
        let moved = template.displacement.map(|(slot, relative)| (slot, resolve(relative)));
        values.extend(template.writes.iter().map(|&(slot, _)| (slot, (slot, index + 1), 0)));
        values.extend(moved.map(|(slot, (base, offset))| (slot, base, offset)));
    }
    spans.retain(|span| !span.members.iter().any(|member| checks.solitary.contains(&member.0)));
    spans
}
