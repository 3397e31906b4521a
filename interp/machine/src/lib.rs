//! Guest memory, the journal of outside input, and the interfaces between a session, a machine in
//! any mode, and the platform that the guest runs on.
//!
//! Internal to strata, with no stable interface.

mod journal;
mod machine;
mod memory;
mod platform;
mod stop;
mod time;

pub use journal::{Journal, JournalError, Reach};
pub use machine::{Machine, MachineError, Mode, Value};
pub use memory::{
    Backing, Changes, Memory, MemoryError, MemoryImage, Observer, PAGE_SIZE, Pager, Permissions,
    Region, TargetMemory, Use, spare_host_bytes,
};
pub use platform::{Bus, Guest, NoPlatform, Platform};
pub use stop::{Breakpoint, Halt, Leaf, Stop, Trap, Triggers, Watch, WatchKind};
pub use time::{HartId, Moment, Segment, Tick};
