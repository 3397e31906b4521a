//! What the front end refuses, so that hostile input costs bounded time and stack.

/// Levels of brackets, links of an operator chain, modules, or includes.
pub const MAX_NESTING: usize = 400;
pub const MAX_LITERAL_DIGITS: usize = 4096;
/// Parts of one type once its synonyms are expanded.
pub const MAX_TYPE_PARTS: usize = 4096;
/// Bits of a vector, or its elements, where the front end builds the value.
pub const MAX_LENGTH: i128 = 1 << 24;
pub const MAX_ERRORS: usize = 50;
/// Enough for every pass to recurse [`MAX_NESTING`] levels in an unoptimised build.
pub const STACK_BYTES: usize = 64 << 20;
