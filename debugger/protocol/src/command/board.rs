//! Commands for firmware and kernels.

use super::Command;
use super::words::{Read, first_word, optional, path, required, unquoted};
use std::path::PathBuf;

/// Something that firmware and kernels call for.
#[derive(Clone, Debug, PartialEq)]
pub enum BoardCommand {
    /// `add-symbol-file FILE [ADDRESS | -o OFFSET]`.
    AddSymbolFile {
        /// An ELF file, or a list as `nm` writes it.
        path: PathBuf,
        /// An expression. With none, the file's own addresses hold.
        place: Option<String>,
        /// Whether that is added to each address, and is not the address of `.text`.
        is_offset: bool,
    },
    /// `remove-symbol-file FILE`.
    RemoveSymbolFile(PathBuf),
    /// `translate EXPR`.
    Translate(String),
    /// `console [TEXT]`: types a line.
    Console(String),
}

pub(super) fn add_symbol_file(text: &str) -> Read {
    let quoted = |quote| text.strip_prefix(quote)?.split_once(quote);
    let (file, rest) = quoted('"').or_else(|| quoted('\'')).unwrap_or_else(|| first_word(text));
    let (place, is_offset) = match first_word(rest.trim()) {
        ("-o", offset) => (Some(required(offset, "the offset")?), true),
        _ => (optional(rest), false),
    };
    let path = path(&required(file, "the file")?);
    Ok(Command::Board(BoardCommand::AddSymbolFile { path, place, is_offset }))
}

pub(super) fn remove_symbol_file(text: &str) -> Read {
    let path = path(&required(unquoted(text), "the file")?);
    Ok(Command::Board(BoardCommand::RemoveSymbolFile(path)))
}

pub(super) fn translate(text: &str) -> Read {
    Ok(Command::Board(BoardCommand::Translate(required(text, "the address")?)))
}

pub(super) fn console(text: &str) -> Read {
    Ok(Command::Board(BoardCommand::Console(text.to_owned())))
}
