//! Programs: ELF, DWARF, symbols and types.
//!
//! Every address that this crate gives out is a run-time address: a position-independent file has
//! its bias added when it is loaded. Debug information is read on first use, one unit at a time,
//! and damaged debug information counts as absent.
//!
//! Internal to strata: use the `strata` crate instead.

mod arguments;
mod bytes;
mod debug_files;
mod dwarf;
mod elf;
mod error;
mod jitdump;
mod literal;
mod program;
mod qualified;
mod sections;
mod signature;
mod source_level;
mod spelling;
mod symbol_list;
mod symbols;
mod target;
mod types;
mod unwind;

pub use arguments::{Argument, format_buffer, format_scalar, parse_arguments};
pub use bytes::Bytes;
pub use dwarf::declarations::Declaration;
pub use dwarf::{InlinedCall, Line, LineRow, Location, Variable};
pub use elf::{
    DynamicInfo, Outside, OutsideKind, Relocation, RelocationKind, THREAD_ADDRESS_FUNCTION,
    THREAD_OFFSET_BIAS, is_elf, thread_address_code, thread_descriptor_code,
};
pub use error::{ProgramError, closest_name};
pub use literal::{parse_float, parse_unsigned};
pub use program::{FloatAbi, Format, Function, Global, HeaderTable, Program, Segment, TlsTemplate};
pub use qualified::QualifiedName;
pub use signature::{Parameter, Signature};
pub use spelling::Spelling;
pub use symbols::{Symbol, SymbolKind, Symbols};
pub use target::{FrameRule, Interruption, Target};
pub use types::{
    BitField, Enumeration, Language, Layout, Member, MemberKind, Record, RecordKind, Type,
    Variants, low_bits, sign_extend,
};
pub use unwind::{Frame, Lifetime, call_depth, frame_address, unwind};
