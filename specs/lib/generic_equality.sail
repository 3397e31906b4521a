// Structural equality on any type.

$include <flow.sail>

val eq_anything : forall ('a : Type). ('a, 'a) -> bool
val neq_anything : forall ('a : Type). ('a, 'a) -> bool

overload operator == = {eq_anything}
overload operator != = {neq_anything}
