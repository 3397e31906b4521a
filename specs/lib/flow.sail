// Truth values and the comparison of integers. A `val` with no body in this library is a primitive
// of strata's evaluator, known by its name.

val not_bool : forall ('p : Bool). bool('p) -> bool(not('p))

// The right operand is evaluated only if it is needed.
val and_bool : (bool, bool) -> bool
val or_bool : (bool, bool) -> bool

overload operator & = {and_bool}
overload operator | = {or_bool}

val eq_int : (int, int) -> bool
val neq_int : (int, int) -> bool
val eq_bool : (bool, bool) -> bool
val neq_bool : (bool, bool) -> bool
val lt_int : (int, int) -> bool
val lteq_int : (int, int) -> bool
val gt_int : (int, int) -> bool
val gteq_int : (int, int) -> bool

overload operator == = {eq_int, eq_bool}
overload operator != = {neq_int, neq_bool}
overload operator < = {lt_int}
overload operator <= = {lteq_int}
overload operator > = {gt_int}
overload operator >= = {gteq_int}

val operator :: : forall ('a : Type). ('a, list('a)) -> list('a)
