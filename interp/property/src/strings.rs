//! Strings in expressions: literals, and comparing them with the program's.

use crate::containers::{self, Contents};
use crate::{Place, Problem, Scope, Value};
use strata_program::Type;

/// The longest string that is compared or measured.
const MOST_BYTES: u64 = 1 << 20;

impl Value {
    /// As in C, an array of characters with a zero after them.
    pub fn string(bytes: &[u8]) -> Self {
        let ty = Type::array(Type::Char { signed: false }, Some(bytes.len() as u64 + 1));
        Self::at(ty, Place::Bytes(bytes.iter().copied().chain([0]).map(Some).collect()))
    }

    /// The bytes of a C string, an array of characters, or a string of C++ or Rust. A null pointer
    /// has none.
    pub fn text(&self, scope: &mut dyn Scope) -> Result<Option<Vec<u8>>, Problem> {
        let (first, length, is_c_string) =
            match (containers::of_library(self, 0..0, scope)?, &self.ty) {
                (Some(Contents::Text { first, length }), _) => (first, length, false),
                (Some(Contents::Link { pointer, .. }), _)
                    if pointer.ty.pointee().is_some_and(|to| to.record().is_some()) =>
                {
                    let target = pointer.target(scope);
                    let Some(Contents::Text { first, length }) =
                        containers::of_library(&target, 0..0, scope)?
                    else {
                        return Err(format!("a value of type {} is not a string", self.ty).into());
                    };
                    (first, length, false)
                }
                (_, Type::Array { element, count }) => (
                    Self::at(Type::clone(element), self.place.clone()),
                    count.unwrap_or(u64::MAX),
                    true,
                ),
                (_, Type::Pointer { .. }) if self.known(scope) == Ok(0) => return Ok(None),
                _ => (self.target(scope), u64::MAX, true),
            };
        if first.ty.size() != 1 || self.ty.integer().is_some_and(|(bits, _)| bits == 8) {
            return Err(format!("a value of type {} is not a string", self.ty).into());
        }
        let mut bytes = Vec::new();
        for index in 0..length {
            match first.later(index).known(scope)? as u8 {
                _ if index == MOST_BYTES => {
                    return Err("the string is longer than 1 MiB".into());
                }
                0 if is_c_string => break,
                byte => bytes.push(byte),
            }
        }
        Ok(Some(bytes))
    }
}
