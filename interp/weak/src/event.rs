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

/// An access or a fence. An AMO is one event that both reads and writes.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    /// `None` for an initial write.
    pub hart: Option<usize>,
    pub pc: u64,
    /// How many instructions the hart ran before this one.
    pub instruction: usize,
    pub location: Option<Location>,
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
            location,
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

    pub fn is_amo(&self) -> bool {
        self.read.is_some() && self.written.is_some()
    }
}
