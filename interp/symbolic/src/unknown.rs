//! Memory whose first contents are not known: the stack, a buffer, a block of the heap, a global.

use std::ops::Range;
use std::sync::Arc;
use strata_term::{Op, Term};

/// Nothing lies this near to either end of the addresses.
const MARGIN: u64 = 1 << 16;
/// User mode has no more address bits than Sv57 gives it.
const ADDRESS_BITS: u32 = 56;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub name: Arc<str>,
    /// Its home: see [`crate::Shifts`].
    pub start: u64,
    /// The room set aside for it.
    pub capacity: u64,
    /// How much of the room may be used. 64 bits.
    pub size: Term,
    /// A memory term, indexed from `start`.
    pub contents: Term,
    /// How far from its home the program sees it. As wide as a register, or else zero.
    pub shift: Term,
}

impl Unknown {
    /// One that stays at its home.
    pub fn new(name: &str, start: u64, capacity: u64, size: Term, contents: Term) -> Self {
        Self { name: name.into(), start, capacity, size, contents, shift: Term::word(0) }
    }

    /// A variable of the program. One that fits a register is a plain symbol of so many `bits`.
    pub fn global(name: &str, bytes: Range<u64>, bits: Option<u32>) -> Self {
        let (size, unique) = (bytes.end - bytes.start, format!("{name}@{:x}", bytes.start));
        let contents = match bits {
            Some(bits) => Term::memory("$none")
                .write(Term::word(0), Term::symbol(&unique, bits).zero_extend(8 * size as u32)),
            None => Term::memory(&unique),
        };
        Self::new(name, bytes.start, size, Term::word(size), contents)
    }

    /// The one symbol that its contents depend on.
    pub fn symbol(&self) -> Term {
        match self.contents.op() {
            Op::Write => self.contents.read_byte(Term::word(0)).leaves()[0],
            _ => self.contents,
        }
    }

    /// The same place, after so many calls that may have changed it.
    pub fn after_calls(&self, calls: u32) -> Self {
        let contents = Term::memory(&format!("{}@{:x}@{calls}", self.name, self.start));
        Self { contents, ..self.clone() }
    }

    pub fn bytes(&self) -> Range<u64> {
        self.start..self.start + self.capacity
    }

    pub fn contains(&self, home: u64) -> bool {
        home.wrapping_sub(self.start) < self.capacity
    }

    /// Whether `size` bytes at this home address lie in the part that may be used.
    pub fn holds(&self, home: Term, size: u32) -> Term {
        let (start, size) = (Term::word(self.start), Term::word(size.into()));
        let room = self.size.sub(size);
        Term::all([start.ule(home), size.ule(self.size), home.sub(start).ule(room)])
    }

    /// Where the program sees its first byte, in 64 bits.
    pub fn address(&self) -> Term {
        self.shift.add(self.shift.like(self.start.into())).zero_extend(64)
    }

    /// The home of an address that the program uses. Both have 64 bits.
    pub fn home(&self, address: Term) -> Term {
        address.truncate(self.shift.width()).sub(self.shift).zero_extend(64)
    }

    /// That it lies among user mode's addresses, and outside `taken`.
    pub(crate) fn is_clear_of(&self, taken: impl Iterator<Item = (Term, Term)>) -> Term {
        let (start, top) = (self.address(), 1u64 << self.shift.width().min(ADDRESS_BITS));
        let end = start.add(self.size);
        let is_apart = |(first, last): (Term, Term)| end.ule(first).or(last.ule(start));
        let is_inside =
            Term::word(MARGIN).ule(start).and(start.ule(Term::word(top - MARGIN - self.capacity)));
        is_inside.and(Term::all(taken.map(is_apart)))
    }
}
