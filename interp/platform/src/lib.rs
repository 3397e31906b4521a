//! Linux user mode, bare metal, a whole board, and the psABI.
//!
//! [`launch`] turns a program into a hart, a memory and a platform. After that, a platform touches
//! the host only at the end of the journal, through the `host` module, so that a replay never does.
//!
//! Internal to strata: use the `strata` crate instead.

mod bare;
mod call;
mod error;
mod format1;
mod frames;
mod host;
mod image;
mod keyboard;
mod launch;
mod linux;
mod options;
mod preparation;
mod start_up;
mod sysroot;
mod traps;
mod virt;

pub use call::convention::{Convention, Home, contents};
pub use call::{BufferPlace, CallLayout, EntryState};
pub use error::LaunchError;
pub use frames::frame_rule;
pub use host::Console;
pub use image::images;
pub use keyboard::Keyboard;
pub use launch::{Launch, launch, resume, take_over};
pub use linux::{Buffers, CallRole, SystemCall, perf_map_path};
pub use options::{
    BoardOptions, Call, OptionError, Options, PlatformKind, Region, RegionKind, parse_size,
};
pub use preparation::Preparation;
pub use strata_program::{Outside, OutsideKind};
pub use traps::describe_trap;
pub use virt::{board_images, is_board};
