//! The Sail library, built-in models, bindings and Cat models, embedded.
//!
//! Internal to strata: use the `strata` crate instead.

/// Every embedded file as (path, text), sorted by path.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The text of the file at `path`, which is relative to `specs`: `lib/option.sail`, say.
pub fn file(path: &str) -> Option<&'static str> {
    let index = FILES.binary_search_by_key(&path, |(name, _)| name).ok()?;
    Some(FILES[index].1)
}

/// The paths of all embedded files, in order.
pub fn paths() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|(name, _)| *name)
}
