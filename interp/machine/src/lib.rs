//! Guest memory, the journal of outside input, and the interfaces between a session, a machine in
//! any mode, and the platform that the guest runs on.
//!
//! Internal to strata, with no stable interface.

mod effects;
mod journal;
mod machine;
mod memory;
mod platform;
mod semihosting;
mod state;
mod stop;
mod time;
mod translation;
pub mod wire;

pub use effects::{EffectError, integer_slot};
pub use journal::{Chunk, HostAccess, Journal, JournalError, Line, Stored};
pub use machine::{Machine, MachineError, Mode, Value};
pub use memory::{
    Backing, Changes, HostMemory, LARGEST_OBJECT, Linked, Memory, MemoryError, MemoryImage,
    ObjectId, Observer, PAGE_SIZE, Pager, Permissions, Region, Sharing, Store, TargetMemory,
    Update, Use, View, spare_host_bytes,
};
pub use platform::{
    Bus, Guest, NoPlatform, PipePlace, Platform, SignalRecord, StaleAccess, ThreadInfo,
};
pub use semihosting::is_semihosting_call;
pub use state::MachineState;
pub use stop::{Breakpoint, Halt, Leaf, Stop, Trap, Triggers, Watch, WatchKind};
pub use time::{HartId, Moment, Segment, SpaceId, Tick};
pub use translation::{PHYSICAL_WINDOW, Translator, Walk, in_window};
