// Estimates of a reciprocal and of a reciprocal square root, to 7 bits.

// The biased exponent and the top of the fraction of a number that is neither zero, infinite nor NaN. A
// subnormal is shifted up first, which leaves it an exponent of zero or less.
val normalised : forall 'n, 'n in {16, 32, 64}. bits('n) -> (int, bits(7))
function normalised(x) = {
  let fraction = float_fraction(x);
  let top = length(fraction) - 1;
  let leading = count_leading_zeros(fraction);
  if float_exponent_is_zero(x) then (0 - leading, (fraction << (leading + 1))[top .. top - 6])
  else (unsigned(float_exponent(x)), fraction[top .. top - 6])
}

val estimate : forall 'n, 'n in {16, 32, 64}. (int('n), bits(1), int, bits(7)) -> bits('n)
function estimate(width, sign, exponent, top) =
  sign @ get_slice_int(exponent_width(width), exponent, 0) @ top @ sail_zeros(fraction_width(width) - 7)

// The manual's table holds the reciprocal of the middle of each interval, rounded to nearest.
function reciprocal_entry(top : bits(7)) -> bits(7) = get_slice_int(7, tdiv_int(131072, 257 + 2 * unsigned(top)) + 1, 1)

val reciprocal : forall 'n, 'n in {16, 32, 64}. bits('n) -> bits('n)
function reciprocal(x) = {
  let sign = sign_of(x);
  let (exponent, top) = normalised(x);
  let inverted = 2 * bias('n) - 1 - exponent;
  if is_nan(x) then accrued(bit_if(float_is_snan(x)) @ 0x0, canonical_nan('n))
  else if float_is_inf(x) then with_sign(sail_zeros('n), sign)
  else if float_is_zero(x) then accrued(divide_by_zero, with_sign(infinity('n), sign))
  else if exponent < -1 then {
    let stays_finite = frm == toward_zero | frm == (0b01 @ sign);
    accrued(overflow_and_inexact, with_sign(infinity('n) - sail_zero_extend(bit_if(stays_finite), 'n), sign))
  } else if inverted < 1 then {
    let significand = estimate('n, 0b0, 1, reciprocal_entry(top));
    with_sign(if inverted == 0 then significand >> 1 else significand >> 2, sign)
  } else estimate('n, sign, inverted, reciprocal_entry(top))
}

// The manual's table, by the lowest bit of the exponent and the top six of the fraction. Sail numbers
// these from the end.
let root_entries : vector(128, int) = [
   52,  51,  50,  48,  47,  46,  44,  43,  42,  41,  40,  39,  38,  36,  35,  34,
   33,  32,  31,  30,  30,  29,  28,  27,  26,  25,  24,  23,  23,  22,  21,  20,
   19,  19,  18,  17,  16,  16,  15,  14,  14,  13,  12,  12,  11,  10,  10,   9,
    9,   8,   7,   7,   6,   6,   5,   4,   4,   3,   3,   2,   2,   1,   1,   0,
  127, 125, 123, 121, 119, 118, 116, 114, 113, 111, 109, 108, 106, 105, 103, 102,
  100,  99,  97,  96,  95,  93,  92,  91,  90,  88,  87,  86,  85,  84,  83,  82,
   80,  79,  78,  77,  76,  75,  74,  73,  72,  71,  70,  70,  69,  68,  67,  66,
   65,  64,  63,  63,  62,  61,  60,  59,  59,  58,  57,  56,  56,  55,  54,  53
]

val reciprocal_root : forall 'n, 'n in {16, 32, 64}. bits('n) -> bits('n)
function reciprocal_root(x) = {
  let (exponent, top) = normalised(x);
  if is_nan(x) then accrued(bit_if(float_is_snan(x)) @ 0x0, canonical_nan('n))
  else if float_is_zero(x) then accrued(divide_by_zero, with_sign(infinity('n), sign_of(x)))
  else if float_is_negative(x) then accrued(invalid, canonical_nan('n))
  else if float_is_inf(x) then sail_zeros('n)
  else {
    let entry = root_entries[unsigned(~(get_slice_int(1, exponent, 0) @ top[6..1]))];
    estimate('n, 0b0, tdiv_int(3 * bias('n) - 1 - exponent, 2), get_slice_int(7, entry, 0))
  }
}

union clause instruction = VFREC7 : (reg, reg, masking)
function clause execute VFREC7(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = reciprocal(V(sew, vs2, i))
}
mapping clause encoding = VFREC7(vd, vs2, vm) <-> 0b010011 @ vm @ vs2 @ 0b00101_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFREC7(vd, vs2, vm) <-> "vfrec7.v" ^ unary(vd, vs2, vm)

union clause instruction = VFRSQRT7 : (reg, reg, masking)
function clause execute VFRSQRT7(vd, vs2, vm) = {
  need_vector_floats(element_width());
  let 'sew = single_width(vd, vs2, no_source, vm);
  foreach (i from 0 to last()) if active(vm, i) then
    V(sew, vd, i) = reciprocal_root(V(sew, vs2, i))
}
mapping clause encoding = VFRSQRT7(vd, vs2, vm) <-> 0b010011 @ vm @ vs2 @ 0b00100_001 @ vd @ 0b1010111 when has_v
mapping clause assembly = VFRSQRT7(vd, vs2, vm) <-> "vfrsqrt7.v" ^ unary(vd, vs2, vm)
