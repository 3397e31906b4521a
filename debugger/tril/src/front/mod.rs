//! The two readers of TRIL text. Both feed one [`builder::Builder`], which verifies as it goes.

mod builder;
mod flags;
mod listing;
mod sexpr;
mod signature;
mod tokens;
mod vectors;
mod verify;

pub(crate) use signature::Signature;

use crate::ir::Function;
use crate::opcode::Opcode;
use std::ops::Range;
use strata_base::{Diagnostic, Source};

/// The deepest tree that is read.
pub const MAX_DEPTH: usize = 4096;

type Span = Range<usize>;

/// What a reader needs to know beyond the text.
pub(crate) struct Context<'a> {
    /// For a function that has no name in the text.
    pub default_name: &'a str,
    /// The signature that the user stated for a function, given its name and its place in the file.
    pub stated: &'a dyn Fn(&str, usize) -> Option<Signature>,
    pub is_function: &'a dyn Fn(&str) -> bool,
}

/// Whether these bytes begin as a listing or as S-expressions.
pub fn is_tril(bytes: &[u8]) -> bool {
    let source = Source::from_bytes("", &bytes[..bytes.len().min(1 << 16)]);
    first_line(&source)
        .is_some_and(|line| line.starts_with('(') || listing::starts_with_label(line))
}

fn first_line(source: &Source) -> Option<&str> {
    source.text().lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(';'))
}

pub(crate) fn is_listing(source: &Source) -> bool {
    first_line(source).is_some_and(|line| !line.starts_with('('))
}

pub(crate) fn parse(source: &Source, context: &Context) -> Result<Vec<Function>, Diagnostic> {
    match first_line(source) {
        None => Err(source.error(0..0, "the file holds no TRIL function")),
        Some(line) if line.starts_with('(') => sexpr::parse(source, context),
        Some(_) => Ok(vec![listing::parse(source, context)?]),
    }
}

fn opcode(source: &Source, span: Span) -> Result<&'static Opcode, Diagnostic> {
    let name = &source.text()[span.clone()];
    Opcode::named(name).ok_or_else(|| {
        let error = source.error(span, format!("unsupported opcode `{name}`"));
        suggest(
            error,
            &name.to_ascii_lowercase(),
            Opcode::all().iter().map(|opcode| opcode.name.as_str()),
        )
    })
}

fn suggest<'a>(error: Diagnostic, wrong: &str, known: impl Iterator<Item = &'a str>) -> Diagnostic {
    let similar = known.filter(|name| name.len().abs_diff(wrong.len()) <= 1 && name.len() < 100);
    match similar.into_iter().find(|name| strsim::osa_distance(name, wrong) <= 1) {
        Some(name) => error.with_help(format!("did you mean `{name}`?")),
        None => error,
    }
}

fn too_deep(source: &Source, span: Span) -> Diagnostic {
    source
        .error(span, format!("this tree is nested more than {MAX_DEPTH} deep"))
        .with_help("store part of it in a temporary")
}

fn float_bits(ty: crate::Type, value: f64) -> u64 {
    if ty == crate::Type::Float { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// Finds lines without counting columns, which would be slow on a file that is one long line.
struct Lines(Vec<usize>);

impl Lines {
    fn new(source: &Source) -> Self {
        Self(source.text().match_indices('\n').map(|(at, _)| at).collect())
    }

    fn at(&self, offset: usize) -> u32 {
        self.0.partition_point(|&end| end < offset) as u32 + 1
    }
}
