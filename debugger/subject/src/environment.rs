//! The variables that a program is given.
//!
//! They lie on its stack, so they go into every recording of it. Tokens and keys live in variables,
//! so a program gets only the few that say nothing secret, and those that the user names.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// docs/platforms.md lists these.
const USUAL: &str = "PATH HOME USER LOGNAME SHELL PWD TMPDIR TZ LANG LANGUAGE TERM COLORTERM \
    NO_COLOR COLUMNS LINES LD_LIBRARY_PATH";

fn is_usual(name: &[u8]) -> bool {
    name.starts_with(b"LC_") || USUAL.split(' ').any(|usual| usual.as_bytes() == name)
}

/// Each as `NAME=VALUE`. One of `named` is a name of the host's to pass on, or `NAME=VALUE`.
pub(crate) fn variables(
    host: impl Iterator<Item = (OsString, OsString)>,
    named: &[OsString],
    passes_all: bool,
) -> Vec<Vec<u8>> {
    let is_passed =
        |name: &OsString| passes_all || is_usual(name.as_bytes()) || named.contains(name);
    let mut variables: Vec<_> = host
        .filter(|(name, _)| is_passed(name))
        .map(|(name, value)| [name.into_vec(), value.into_vec()].join(&b'='))
        .collect();
    for given in named.iter().map(|given| given.as_bytes()) {
        if let Some(equals) = given.iter().position(|&byte| byte == b'=') {
            variables.retain(|earlier| !earlier.starts_with(&given[..=equals]));
            variables.push(given.to_vec());
        }
    }
    variables
}

#[test]
fn only_the_usual_and_the_named_are_passed_and_the_last_value_wins() {
    let host = [("PATH", "/bin"), ("TOKEN", "x"), ("LC_ALL", "C"), ("WANTED", "y"), ("TZ", "UTC")];
    let host = host.into_iter().map(|(name, value)| (name.into(), value.into()));
    let named = ["WANTED", "UNSET", "TZ=a", "TZ=b=c"].map(OsString::from);
    let wanted = ["PATH=/bin", "LC_ALL=C", "WANTED=y", "TZ=b=c"].map(str::as_bytes);
    assert_eq!(variables(host, &named, false), wanted);
}
