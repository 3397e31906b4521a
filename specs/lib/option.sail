// A value that may be absent.

union option('a : Type) = { Some : 'a, None : unit }

function is_some forall ('a : Type). (value : option('a)) -> bool =
  match value { Some(_) => true, None() => false }

function is_none forall ('a : Type). (value : option('a)) -> bool =
  match value { Some(_) => false, None() => true }
