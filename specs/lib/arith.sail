// Unbounded integers.

$include <flow.sail>

val add_atom : forall 'n 'm. (int('n), int('m)) -> int('n + 'm)
val sub_atom : forall 'n 'm. (int('n), int('m)) -> int('n - 'm)
val mult_atom : forall 'n 'm. (int('n), int('m)) -> int('n * 'm)
val add_int : (int, int) -> int
val sub_int : (int, int) -> int
val mult_int : (int, int) -> int

overload operator + = {add_atom}
overload operator - = {sub_atom}
overload operator * = {mult_atom}

val negate : int -> int
val abs_int : int -> int
val min_int : (int, int) -> int
val max_int : (int, int) -> int

// `2 ^ n` calls pow2.
val pow2 : forall 'n. int('n) -> int(2 ^ 'n)
val pow_int : (int, nat) -> int

// Division that rounds towards zero.
val tdiv_int : (int, int) -> int
val tmod_int : (int, int) -> int
