// Euclidean division, which is what `div` and `mod` mean in a type.

$include <arith.sail>

val ediv_int : forall 'n 'm. (int('n), int('m)) -> int(div('n, 'm))
val emod_int : forall 'n 'm. (int('n), int('m)) -> int(mod('n, 'm))
