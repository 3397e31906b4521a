// Bit-vectors and vectors, indexed down to zero. Indexing and slicing are part of the language.

$include <string.sail>

val eq_bits : forall 'n. (bits('n), bits('n)) -> bool
val neq_bits : forall 'n. (bits('n), bits('n)) -> bool

overload operator == = {eq_bits}
overload operator != = {neq_bits}

val bitvector_length : forall 'n. bits('n) -> int('n)
val vector_length : forall 'n ('a : Type). vector('n, 'a) -> int('n)

overload length = {bitvector_length, vector_length}

val sail_zeros : forall 'n. int('n) -> bits('n)
val sail_ones : forall 'n. int('n) -> bits('n)
val vector_init : forall 'n ('a : Type). (implicit('n), 'a) -> vector('n, 'a)

val sail_zero_extend : forall 'n 'm, 'm >= 'n. (bits('n), int('m)) -> bits('m)
val sail_sign_extend : forall 'n 'm, 'm >= 'n. (bits('n), int('m)) -> bits('m)
val truncate : forall 'n 'm, 'm <= 'n. (bits('n), int('m)) -> bits('m)

val bitvector_concat : forall 'n 'm. (bits('n), bits('m)) -> bits('n + 'm)
val vector_concat : forall 'n 'm ('a : Type). (vector('n, 'a), vector('m, 'a)) -> vector('n + 'm, 'a)

overload append = {bitvector_concat, vector_concat}
overload operator @ = {append}

val vector_subrange : forall 'n 'high 'low. (bits('n), int('high), int('low)) -> bits('high - 'low + 1)
val vector_update_subrange : forall 'n 'high 'low.
  (bits('n), int('high), int('low), bits('high - 'low + 1)) -> bits('n)

val not_vec : forall 'n. bits('n) -> bits('n)
val and_vec : forall 'n. (bits('n), bits('n)) -> bits('n)
val or_vec : forall 'n. (bits('n), bits('n)) -> bits('n)
val xor_vec : forall 'n. (bits('n), bits('n)) -> bits('n)

overload operator & = {and_vec}
overload operator | = {or_vec}

val add_bits : forall 'n. (bits('n), bits('n)) -> bits('n)
val add_bits_int : forall 'n. (bits('n), int) -> bits('n)
val sub_bits : forall 'n. (bits('n), bits('n)) -> bits('n)

overload operator + = {add_bits, add_bits_int}

// Shifting by the width or more leaves only zeros, or only the sign.
val sail_shiftleft : forall 'n. (bits('n), nat) -> bits('n)
val sail_shiftright : forall 'n. (bits('n), nat) -> bits('n)
val sail_arith_shiftright : forall 'n. (bits('n), nat) -> bits('n)

val count_leading_zeros : forall 'n. bits('n) -> range(0, 'n)
val count_trailing_zeros : forall 'n. bits('n) -> range(0, 'n)

val unsigned : forall 'n. bits('n) -> range(0, 2 ^ 'n - 1)
val signed : forall 'n, 'n > 0. bits('n) -> range(- (2 ^ ('n - 1)), 2 ^ ('n - 1) - 1)

// (width, integer, lowest bit), in two's complement.
val get_slice_int : forall 'n. (int('n), int, nat) -> bits('n)
