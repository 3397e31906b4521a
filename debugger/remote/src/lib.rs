//! The model beside a real target: following, lockstep and traces.
//!
//! A [`Follower`] keeps a simulated machine in the state of a target. For each instruction the model
//! goes first, which tells what the instruction can have changed; the target then steps, and only
//! that is read back. What was read goes into a [`Trace`]. Going back in time, and checking a
//! recording with no target, are the same steps with the trace answering in the target's place.
//!
//! Internal to strata: use the `strata` crate instead.

mod commands;
mod compare;
mod divergence;
mod edit;
mod epoch;
mod error;
mod follower;
mod free_run;
mod gdb_target;
mod lockstep;
mod observe;
mod operands;
mod plan;
mod predict;
mod prefetch;
mod register;
mod replay;
mod scout;
mod step;
mod stepped;
mod stored;
mod stride;
mod target;
mod trace;
mod transfer;
mod traps;

pub use epoch::Fetching;
pub use error::RemoteError;
pub use follower::Follower;
pub use gdb_target::GdbTarget;
pub use plan::{Ending, Plan, Summary};
pub use register::Register;
pub use replay::{Event, Recorded};
pub use step::ASLEEP;
pub use stepped::{Adoption, Difference, Divergence, Interval, Policy, Stepped};
pub use strata_gdb::{StopReply, TargetError};
pub use target::{FreeRunning, Habits, Target};
pub use trace::{Area, AreaKind, Board, End, Trace};
pub use transfer::Origin;
