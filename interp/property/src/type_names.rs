//! The types that a cast can name.

use crate::syntax::TypeName;
use crate::{Problem, Scope};
use strata_program::{Spelling, Type};

const QUALIFIERS: [&str; 2] = ["const", "volatile"];
const TAGS: [&str; 3] = ["struct", "union", "enum"];

/// Whether `word` begins a type whatever the program declares.
pub(crate) fn starts_type(word: &str) -> bool {
    QUALIFIERS.contains(&word) || TAGS.contains(&word) || built_in(&[word], 64).is_some()
}

pub(crate) fn resolve(name: &TypeName, scope: &mut dyn Scope) -> Result<(Type, Spelling), Problem> {
    let words: Vec<&str> =
        name.words.iter().map(String::as_str).filter(|word| !QUALIFIERS.contains(word)).collect();
    let spelt = words.join(" ");
    let base = built_in(&words, scope.xlen()).map(|ty| (ty, Spelling::Name(spelt.as_str().into())));
    let base = base.or_else(|| scope.named_type(&spelt));
    let base = base.ok_or_else(|| format!("no type is named `{spelt}`"))?;
    Ok((0..name.stars)
        .fold(base, |(to, spelling), _| (Type::pointer(to, scope.xlen()), spelling.pointer())))
}

fn built_in(words: &[&str], xlen: u32) -> Option<Type> {
    Some(match words {
        ["void"] => Type::Void,
        ["bool" | "_Bool"] => Type::Bool,
        ["float"] => Type::Float { bits: 32 },
        ["double"] => Type::Float { bits: 64 },
        ["size_t" | "uintptr_t" | "usize"] => Type::unsigned(xlen),
        ["ssize_t" | "intptr_t" | "ptrdiff_t" | "isize"] => Type::signed(xlen),
        [word] => {
            return Type::from_short_name(word)
                .or_else(|| exact_width(word))
                .or_else(|| c_integer(words, xlen));
        }
        _ => return c_integer(words, xlen),
    })
}

/// `int8_t` to `uint64_t`.
fn exact_width(word: &str) -> Option<Type> {
    let (kind, bits) = word.strip_suffix("_t")?.split_once("int")?;
    let letter = match kind {
        "" => "i",
        "u" => "u",
        _ => return None,
    };
    Type::from_short_name(&format!("{letter}{bits}"))
}

/// Plain `char` is unsigned on RISC-V.
fn c_integer(words: &[&str], xlen: u32) -> Option<Type> {
    let signed = !words.contains(&"unsigned");
    let size: Vec<&str> = words
        .iter()
        .copied()
        .filter(|word| !matches!(*word, "signed" | "unsigned" | "int"))
        .collect();
    let bits = match size[..] {
        ["char"] => return Some(Type::Char { signed: words.contains(&"signed") }),
        ["short"] => 16,
        [] if !words.is_empty() => 32,
        ["long"] => xlen,
        ["long", "long"] => 64,
        _ => return None,
    };
    Some(Type::Int { bits, signed })
}
