//! The program that is being debugged or proved, and what is known of its code.
//!
//! [`Subject::load`] opens a file. A [`CodeMap`] then answers questions about addresses, through
//! each [`SourceMap`] that the subject has. Nothing here runs an instruction.
//!
//! Internal to strata: use the `strata` crate instead.

mod board;
mod code_map;
mod container;
mod dwarf;
mod environment;
mod hardware;
mod inline_stack;
pub mod languages;
pub mod libraries;
mod load;
mod loaded;
mod notebook;
mod options;
pub mod recorded;
mod registered;
mod registers;
mod source_map;
mod spelling;
mod subject;
mod symbol_files;
mod texts;
pub mod tril;

pub use code_map::{CodeMap, SeenTrap, SeenTraps};
pub use container::{LIVE, RecordingError, Section, SectionWriter, Sections, Tag, is_recording};
pub use inline_stack::{InlineStack, in_file};
pub use load::{compile_tril, read_tril};
pub use loaded::{LoadedFiles, is_jitdump};
pub use notebook::Notebook;
pub use options::{
    DEFAULT_BUDGET, Hardware, ModelOptions, OpenOptions, load_model, platform_options,
};
pub use registers::{RETURN_ADDRESS, Register, Registers, STACK_POINTER, general, hex};
pub use source_map::{SourceLine, SourceMap, Statement};
pub use spelling::Spellings;
pub use strata_concrete::Engine;
pub use strata_platform::{BoardOptions, Keyboard, PlatformKind, parse_size};
pub use subject::{Contents, Subject};
pub use symbol_files::{Shift, SymbolFile};
pub use texts::{Lines, Texts, lines_of};
