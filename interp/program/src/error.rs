//! Why a program cannot be loaded, or lacks what was asked of it.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProgramError {
    #[error("{file} is not an ELF file; to run it as a raw image, give --load-address")]
    NotElf { file: String },
    #[error("{file} is an ELF for {architecture}, not for RISC-V")]
    OtherArchitecture { file: String, architecture: String },
    #[error("{file} is truncated: {part} ends at byte {needed}, but the file has {length} bytes")]
    Truncated { file: String, part: String, needed: u64, length: u64 },
    #[error("{file} is a malformed ELF: {cause}")]
    Malformed { file: String, cause: String },
    #[error("{file} cannot be run: {cause}")]
    Unsupported { file: String, cause: String },
    #[error(
        "{file} cannot be run: it is an object file whose relocation {relocation} needs a linker; link it first"
    )]
    NeedsLinker { file: String, relocation: &'static str },
    #[error("{file} is empty")]
    Empty { file: String },
    #[error(
        "{file} has {length} bytes, which do not fit at {address:#x} in a {xlen}-bit address space"
    )]
    DoesNotFit { file: String, length: u64, address: u64, xlen: u32 },
    #[error("{file} has no function named `{name}`{}", suggestion(.near))]
    NoFunction { file: String, name: String, near: Option<String> },
    #[error(
        "{file} has no symbols, so `{name}` cannot be found; give an address, or a file that is not stripped"
    )]
    Stripped { file: String, name: String },
    #[error("{file} has no line information; compile it with -g")]
    NoLines { file: String },
    #[error("{file} has no source file named `{name}`{}", suggestion(.near))]
    NoSourceFile { file: String, name: String, near: Option<String> },
    #[error("{name} has no code at or after line {line}")]
    NoCodeAtLine { name: String, line: u32 },
}

fn suggestion(near: &Option<String>) -> String {
    near.as_ref().map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}

/// The candidate that `wanted` is most likely a misspelling of.
pub fn closest_name<'a>(
    wanted: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let tolerance = (wanted.len() / 3).clamp(1, 3);
    let wanted = wanted.to_lowercase();
    candidates
        .into_iter()
        .filter(|name| name.len().abs_diff(wanted.len()) <= tolerance)
        .map(|name| (strsim::osa_distance(&wanted, &name.to_lowercase()), name))
        .filter(|&(distance, _)| distance <= tolerance && distance < wanted.len())
        .min()
        .map(|(_, name)| name)
}
