//! Where in time a machine is.

use serde::{Deserialize, Serialize};
use std::fmt;

macro_rules! counted {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub $number);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

counted! {
    /// Instructions attempted since the segment began, trapped ones included.
    Tick(u64)
}
counted! {
    /// A stretch of counted time. A free run on a real target starts a new one.
    Segment(u32)
}
counted! {
    /// A hardware thread, or a thread of a Linux program.
    HartId(u32)
}
counted! {
    /// An address space.
    SpaceId(u32)
}

impl Tick {
    /// As a limit: none.
    pub const MAX: Self = Self(u64::MAX);

    pub fn after(self, ticks: u64) -> Self {
        Self(self.0.saturating_add(ticks))
    }

    pub fn next(self) -> Self {
        self.after(1)
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Moment {
    pub segment: Segment,
    pub tick: Tick,
}
