// Classifies IEEE 754 binary numbers of 16, 32, 64 or 128 bits.

$include <vector_dec.sail>

enum float_class = {
  float_class_negative_inf,
  float_class_negative_normal,
  float_class_negative_subnormal,
  float_class_negative_zero,
  float_class_positive_zero,
  float_class_positive_subnormal,
  float_class_positive_normal,
  float_class_positive_inf,
  float_class_snan,
  float_class_qnan,
}

type float_fraction_width('n) = if 'n == 16 then 10 else if 'n == 32 then 23 else if 'n == 64 then 52 else 112

function float_fraction forall 'n. (x : bits('n)) -> bits(float_fraction_width('n)) =
  x[sizeof(float_fraction_width('n)) - 1 .. 0]

function float_exponent forall 'n. (x : bits('n)) -> bits('n - 1 - float_fraction_width('n)) =
  x['n - 2 .. sizeof(float_fraction_width('n))]

function float_fraction_is_zero forall 'n. (x : bits('n)) -> bool = unsigned(float_fraction(x)) == 0
function float_exponent_is_zero forall 'n. (x : bits('n)) -> bool = unsigned(float_exponent(x)) == 0
function float_exponent_is_ones forall 'n. (x : bits('n)) -> bool = unsigned(not_vec(float_exponent(x))) == 0
function float_quiet_bit forall 'n. (x : bits('n)) -> bits(1) = x[sizeof(float_fraction_width('n)) - 1]

function float_is_negative forall 'n. (x : bits('n)) -> bool = x['n - 1] == 0b1
function float_is_positive forall 'n. (x : bits('n)) -> bool = x['n - 1] == 0b0
function float_is_zero forall 'n. (x : bits('n)) -> bool = float_exponent_is_zero(x) & float_fraction_is_zero(x)
function float_is_inf forall 'n. (x : bits('n)) -> bool = float_exponent_is_ones(x) & float_fraction_is_zero(x)

function float_is_subnormal forall 'n. (x : bits('n)) -> bool =
  float_exponent_is_zero(x) & not_bool(float_fraction_is_zero(x))

function float_is_normal forall 'n. (x : bits('n)) -> bool =
  not_bool(float_exponent_is_zero(x) | float_exponent_is_ones(x))

function float_is_nan forall 'n. (x : bits('n)) -> bool =
  float_exponent_is_ones(x) & not_bool(float_fraction_is_zero(x))

function float_is_qnan forall 'n. (x : bits('n)) -> bool = float_is_nan(x) & float_quiet_bit(x) == 0b1
function float_is_snan forall 'n. (x : bits('n)) -> bool = float_is_nan(x) & float_quiet_bit(x) == 0b0

function float_classify forall 'n. (x : bits('n)) -> float_class = {
  let negative = float_is_negative(x);
  if float_is_qnan(x) then float_class_qnan
  else if float_is_snan(x) then float_class_snan
  else if float_is_inf(x) then (if negative then float_class_negative_inf else float_class_positive_inf)
  else if float_is_zero(x) then (if negative then float_class_negative_zero else float_class_positive_zero)
  else if float_is_normal(x) then (if negative then float_class_negative_normal else float_class_positive_normal)
  else if negative then float_class_negative_subnormal
  else float_class_positive_subnormal
}
