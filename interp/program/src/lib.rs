//! Programs: ELF, DWARF, symbols and types.
//!
//! Every address that this crate gives out is a run-time address: a position-independent file has
//! its bias added when it is loaded. Debug information is read on first use, one unit at a time,
//! and damaged debug information counts as absent.
//!
//! Internal to strata: use the `strata` crate instead.

mod arguments;
mod bytes;
mod dwarf;
mod elf;
mod error;
mod literal;
mod program;
mod source_level;
mod symbols;
mod types;
mod unwind;

pub use arguments::{Argument, format_buffer, format_scalar, parse_arguments};
pub use bytes::Bytes;
pub use dwarf::{InlinedCall, Line, LineRow, Location, Variable};
pub use elf::{
    DynamicInfo, Outside, OutsideKind, Relocation, RelocationKind, THREAD_ADDRESS_FUNCTION,
    THREAD_OFFSET_BIAS, is_elf, thread_address_code, thread_descriptor_code,
};
pub use error::{ProgramError, closest_name};
pub use literal::{parse_float, parse_unsigned};
pub use program::{
    FloatAbi, Format, Function, Global, HeaderTable, Parameter, Program, Segment, Signature,
    TlsTemplate,
};
pub use symbols::{Symbol, SymbolKind, Symbols};
pub use types::{BitField, Enumeration, Member, Record, RecordKind, Type, low_bits, sign_extend};
pub use unwind::{Frame, FrameRule, Target, call_depth, unwind};
