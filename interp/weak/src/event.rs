//! What a hart does that other harts can notice.

use crate::relation::Set;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Location {
    pub address: u64,
    pub size: u32,
}

impl Location {
    pub fn bytes(self) -> impl Iterator<Item = u64> {
        (0..self.size).map(move |offset| self.address.wrapping_add(offset.into()))
    }

    pub fn end(self) -> u64 {
        self.address.wrapping_add(self.size.into())
    }

    pub fn is_aligned(self) -> bool {
        self.address.is_multiple_of(self.size.into())
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.address < other.end() && other.address < self.end()
    }

    /// The bytes of a value here that lie in `part`.
    pub fn extract(self, part: Self, value: u64) -> u64 {
        strata_program::low_bits(value >> (8 * (part.address - self.address)), 8 * part.size)
    }

    /// The value of `part`, moved to where it lies in a value here.
    pub fn place(self, part: Self, value: u64) -> u64 {
        value << (8 * (part.address - self.address))
    }
}

/// Which earlier accesses a fence orders before which later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Barrier(u8);

impl Barrier {
    pub const READS: u8 = 2;
    pub const WRITES: u8 = 1;
    pub const NONE: Self = Self(0);
    pub const FULL: Self = Self::between(3, 3);
    pub const TSO: Self = Self::between(2, 3).union(Self::between(1, 1));

    /// Each set is made of [`Self::READS`] and [`Self::WRITES`].
    pub const fn between(before: u8, after: u8) -> Self {
        Self((after & 3) * ((before & Self::WRITES) + 2 * (before & Self::READS)))
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn orders(self, earlier: &Event, later: &Event) -> bool {
        self.0 & Self::between(earlier.kinds(), later.kinds()).0 != 0
    }

    pub fn orders_reads_before_writes(self) -> bool {
        self.0 & Self::between(Self::READS, Self::WRITES).0 != 0
    }

    /// The barriers that one instruction makes, weakest first, with its operands or suffix.
    pub fn all() -> impl Iterator<Item = (Self, &'static str)> {
        let pairs = [
            (1, 1, "w,w"),
            (2, 2, "r,r"),
            (2, 1, "r,w"),
            (1, 2, "w,r"),
            (3, 1, "rw,w"),
            (2, 3, "r,rw"),
            (3, 2, "rw,r"),
            (1, 3, "w,rw"),
            (3, 3, "rw,rw"),
        ];
        pairs
            .into_iter()
            .map(|(before, after, name)| (Self::between(before, after), name))
            .chain([(Self::TSO, "tso")])
    }

    pub fn instruction(self) -> String {
        match Self::all().find(|known| known.0 == self) {
            Some((Self::TSO, _)) => "fence.tso".into(),
            known => format!("fence {}", known.map_or("", |known| known.1)),
        }
    }
}

/// An access or a fence. An AMO is one event that both reads and writes. An access that others
/// overlap in part is several events, one for each part.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    /// `None` for an initial write.
    pub hart: Option<usize>,
    pub pc: u64,
    /// How many instructions the hart ran before this one.
    pub instruction: usize,
    /// Whether it is a fence that is not in the program, and comes before its instruction.
    pub is_extra: bool,
    pub location: Option<Location>,
    /// The whole access of which it is a part.
    pub whole: Option<Location>,
    pub read: Option<u64>,
    pub written: Option<u64>,
    pub barrier: Barrier,
    pub acquire: bool,
    pub release: bool,
    /// A load-reserved or a store-conditional.
    pub is_exclusive: bool,
    pub sources: Sources,
}

/// Earlier events of the same hart, by their positions in its trace.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sources {
    pub address: Set,
    pub data: Set,
    pub control: Set,
    /// A store-conditional's load-reserved.
    pub reservation: Set,
}

impl Event {
    pub fn new(hart: Option<usize>, pc: u64, instruction: usize) -> Self {
        let (location, read, written, acquire, release, is_exclusive, sources) = Default::default();
        Self {
            hart,
            pc,
            instruction,
            is_extra: false,
            location,
            whole: None,
            read,
            written,
            barrier: Barrier::NONE,
            acquire,
            release,
            is_exclusive,
            sources,
        }
    }

    fn kinds(&self) -> u8 {
        self.read.map_or(0, |_| Barrier::READS) | self.written.map_or(0, |_| Barrier::WRITES)
    }

    /// Program order. The parts of one access have none.
    pub fn precedes(&self, other: &Self) -> bool {
        self.hart.is_some()
            && self.hart == other.hart
            && (self.instruction, !self.is_extra) < (other.instruction, !other.is_extra)
    }

    /// Whether both are parts of one access that takes effect at once. A misaligned one does not.
    pub fn is_same_operation(&self, other: &Self) -> bool {
        self.instruction == other.instruction
            && self.hart == other.hart
            && self.whole.is_some_and(Location::is_aligned)
            && self.whole == other.whole
    }

    pub fn is_amo(&self) -> bool {
        self.read.is_some() && self.written.is_some()
    }
}
