//! Accesses in a block that are at known distances from one another, and so share one look at the
//! TLB: those of a prologue, to one structure, or of one vector.

use super::block::Step;
use crate::jit::frame::cell::MOST_SPANS;
use crate::jit::template::{Binary, Class, Id, Node};

/// The wider a span, the likelier it is to cross a page. One instruction's may be wider.
const WIDEST: i64 = 192;
const WIDEST_IN_ONE: i64 = 1024;
/// Only these first cells are followed as pointers.
const POINTERS: usize = 64;

/// A value that the block does not know, plus a constant. Origin 0 is zero.
type Relative = (u32, i64);

#[derive(Clone, Copy)]
pub struct Span {
    origin: u32,
    /// A store's entry in the TLB serves loads too.
    pub class: Class,
    pub low: i64,
    pub high: i64,
    /// Accesses that are still to be written.
    pub left: u32,
    pub is_open: bool,
    first_step: usize,
}

#[derive(Default)]
pub struct Spans {
    pub all: Vec<Span>,
    /// For each access of the block, last first: its span and its offset from the origin.
    pub members: Vec<Option<(usize, i64)>>,
}

impl Spans {
    /// `xlen` is the width of an address.
    pub fn plan(&mut self, steps: &[Step], xlen: u32, is_careful: bool) {
        self.all.clear();
        self.members.clear();
        let mut pointers: [Relative; POINTERS] = std::array::from_fn(|cell| (cell as u32 + 1, 0));
        let mut origins = POINTERS as u32;
        for (number, step) in steps.iter().enumerate() {
            for place in step.template.places() {
                let address =
                    relative(step, place.address, &pointers, xlen).filter(|_| !is_careful);
                let member = address.and_then(|it| self.join(it, place.size, place.class, number));
                self.members.push(member);
            }
            let writes = &step.template.writes;
            for &(cell, value) in writes {
                let new = relative(step, value, &pointers, xlen).filter(|_| writes.len() == 1);
                if let Some(pointer) = pointers.get_mut(step.cell(cell)) {
                    origins += 1;
                    *pointer = new.unwrap_or((origins, 0));
                }
            }
        }
        for member in &mut self.members {
            *member = member.filter(|&(span, _)| self.all[span].left > 1);
        }
        self.members.reverse();
    }

    fn join(
        &mut self,
        (origin, offset): Relative,
        size: u8,
        class: Class,
        step: usize,
    ) -> Option<(usize, i64)> {
        let end = offset.checked_add(size.into())?;
        let fits = |span: &Span| {
            let widest = if span.first_step == step { WIDEST_IN_ONE } else { WIDEST };
            let width = span.high.max(end).checked_sub(span.low.min(offset));
            span.origin == origin
                && (span.class == Class::Atomic) == (class == Class::Atomic)
                && width.is_some_and(|it| it <= widest)
        };
        let place = self.all.iter().position(fits).or_else(|| {
            (self.all.len() < MOST_SPANS).then_some(())?;
            self.all.push(Span {
                origin,
                class,
                low: offset,
                high: end,
                left: 0,
                is_open: false,
                first_step: step,
            });
            Some(self.all.len() - 1)
        })?;
        let span = &mut self.all[place];
        (span.low, span.high, span.left) =
            (span.low.min(offset), span.high.max(end), span.left + 1);
        if class == Class::Store {
            span.class = class;
        }
        Some((place, offset))
    }

    /// Whether a host address has been worked out that is still to be used.
    pub fn any_open(&self) -> bool {
        self.all.iter().any(|span| span.is_open && span.left > 0)
    }
}

/// A sum that wraps takes a span across a page, where it is not used.
fn relative(step: &Step, id: Id, pointers: &[Relative], xlen: u32) -> Option<Relative> {
    let signed = |value: u64| (value << (64 - xlen)) as i64 >> (64 - xlen);
    let plus =
        |(origin, offset): Relative, more: u64| (origin, signed(more.wrapping_add(offset as u64)));
    match step.template.node(id) {
        _ if let Some(known) = step.known(id) => Some((0, signed(known))),
        Node::Cell(number) => pointers.get(step.cell(number)).copied(),
        Node::Binary(op @ (Binary::Add | Binary::And), a, b) => {
            let (base, constant) =
                step.known(b).map(|it| (a, it)).or(step.known(a).map(|it| (b, it)))?;
            let base = relative(step, base, pointers, xlen)?;
            match op {
                Binary::Add => Some(plus(base, constant)),
                _ => (constant == u64::MAX >> (64 - xlen)).then_some(base),
            }
        }
        _ => None,
    }
}
