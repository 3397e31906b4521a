// The usual starting point for a small model. What is defined here is left out of vector_dec.sail,
// because larger models bring their own.

$include <option.sail>
$include <vector_dec.sail>

overload operator - = {sub_bits}

val truncateLSB : forall 'n 'm, 'm <= 'n. (bits('n), int('m)) -> bits('m)
function truncateLSB(value, width) = truncate(sail_shiftright(value, length(value) - width), width)

// `width` bits, from bit `low` upwards.
val slice : forall 'n 'm. (bits('n), nat, int('m)) -> bits('m)
function slice(value, low, width) = get_slice_int(width, unsigned(value), low)

// Truncates, or extends with zeros.
val sail_mask : forall 'n 'm. (int('m), bits('n)) -> bits('m)
function sail_mask(width, value) = slice(value, 0, width)

val replicate_bits : forall 'n 'm. (bits('n), int('m)) -> bits('n * 'm)
function replicate_bits(value, count) = {
  var result = sail_zeros(length(value) * count);
  foreach (_i from 1 to count) result = sail_shiftleft(result, length(value)) | sail_mask(length(result), value);
  result
}
