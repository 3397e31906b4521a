// Arithmetic on a float of any width, for the instructions that have one clause for several formats.
// Each function accrues the flags that it raises.

val riscv_f16Add = pure "riscv_f16Add" : (rounding_mode, bits(16), bits(16)) -> (flags, bits(16))
val riscv_f16Sub = pure "riscv_f16Sub" : (rounding_mode, bits(16), bits(16)) -> (flags, bits(16))
val riscv_f16Mul = pure "riscv_f16Mul" : (rounding_mode, bits(16), bits(16)) -> (flags, bits(16))
val riscv_f16Div = pure "riscv_f16Div" : (rounding_mode, bits(16), bits(16)) -> (flags, bits(16))
val riscv_f16MulAdd = pure "riscv_f16MulAdd" : (rounding_mode, bits(16), bits(16), bits(16)) -> (flags, bits(16))
val riscv_f16Sqrt = pure "riscv_f16Sqrt" : (rounding_mode, bits(16)) -> (flags, bits(16))
val riscv_f16Eq = pure "riscv_f16Eq" : (bits(16), bits(16)) -> (flags, bool)
val riscv_f16Lt = pure "riscv_f16Lt" : (bits(16), bits(16)) -> (flags, bool)
val riscv_f16Le = pure "riscv_f16Le" : (bits(16), bits(16)) -> (flags, bool)
val riscv_f16ToI32 = pure "riscv_f16ToI32" : (rounding_mode, bits(16)) -> (flags, bits(32))
val riscv_i32ToF16 = pure "riscv_i32ToF16" : (rounding_mode, bits(32)) -> (flags, bits(16))
val riscv_f16ToUi32 = pure "riscv_f16ToUi32" : (rounding_mode, bits(16)) -> (flags, bits(32))
val riscv_ui32ToF16 = pure "riscv_ui32ToF16" : (rounding_mode, bits(32)) -> (flags, bits(16))
val riscv_f16ToI64 = pure "riscv_f16ToI64" : (rounding_mode, bits(16)) -> (flags, bits(64))
val riscv_i64ToF16 = pure "riscv_i64ToF16" : (rounding_mode, bits(64)) -> (flags, bits(16))
val riscv_f16ToUi64 = pure "riscv_f16ToUi64" : (rounding_mode, bits(16)) -> (flags, bits(64))
val riscv_ui64ToF16 = pure "riscv_ui64ToF16" : (rounding_mode, bits(64)) -> (flags, bits(16))
val riscv_f16ToF32 = pure "riscv_f16ToF32" : (rounding_mode, bits(16)) -> (flags, bits(32))
val riscv_f16ToF64 = pure "riscv_f16ToF64" : (rounding_mode, bits(16)) -> (flags, bits(64))
val riscv_f32ToF16 = pure "riscv_f32ToF16" : (rounding_mode, bits(32)) -> (flags, bits(16))
val riscv_f64ToF16 = pure "riscv_f64ToF16" : (rounding_mode, bits(64)) -> (flags, bits(16))

// The last argument says whether a change raises the inexact flag.
val riscv_f16roundToInt = pure "riscv_f16roundToInt" : (rounding_mode, bits(16), bool) -> (flags, bits(16))
val riscv_f32roundToInt = pure "riscv_f32roundToInt" : (rounding_mode, bits(32), bool) -> (flags, bits(32))
val riscv_f64roundToInt = pure "riscv_f64roundToInt" : (rounding_mode, bits(64), bool) -> (flags, bits(64))

let toward_zero : rounding_mode = 0b001
// No rm field can name this one.
let to_odd : rounding_mode = 0b110

let invalid : flags = 0b10000
let divide_by_zero : flags = 0b01000
let overflow_and_inexact : flags = 0b00101

// A float register, boxed as S describes.
val read_float : forall 'n, 'n in {16, 32, 64}. (int('n), reg) -> bits('n)
function read_float(width, r) = {
  let flen = if has_d then 64 else 32;
  if width == flen then truncate(D(r), width)
  else if D(r)[flen - 1 .. width] == sail_ones(flen - width) then truncate(D(r), width)
  else canonical_nan(width)
}
val write_float : forall 'n, 'n in {16, 32, 64}. (int('n), reg, bits('n)) -> unit
function write_float(width, r, value) = D(r) = sail_ones(64 - width) @ value
overload F = {read_float, write_float}

val accrued : forall ('a : Type). (flags, 'a) -> 'a
function accrued(raised, result) = {
  accrue(raised);
  result
}

val float_add : forall 'n, 'n in {16, 32, 64}. (rounding_mode, bits('n), bits('n)) -> bits('n)
function float_add(rm, a, b) = {
  let (raised, result) : (flags, bits('n)) =
    if 'n == 16 then riscv_f16Add(rm, a, b) else if 'n == 32 then riscv_f32Add(rm, a, b) else riscv_f64Add(rm, a, b);
  accrued(raised, result)
}

val float_subtract : forall 'n, 'n in {16, 32, 64}. (rounding_mode, bits('n), bits('n)) -> bits('n)
function float_subtract(rm, a, b) = {
  let (raised, result) : (flags, bits('n)) =
    if 'n == 16 then riscv_f16Sub(rm, a, b) else if 'n == 32 then riscv_f32Sub(rm, a, b) else riscv_f64Sub(rm, a, b);
  accrued(raised, result)
}

val float_multiply : forall 'n, 'n in {16, 32, 64}. (rounding_mode, bits('n), bits('n)) -> bits('n)
function float_multiply(rm, a, b) = {
  let (raised, result) : (flags, bits('n)) =
    if 'n == 16 then riscv_f16Mul(rm, a, b) else if 'n == 32 then riscv_f32Mul(rm, a, b) else riscv_f64Mul(rm, a, b);
  accrued(raised, result)
}

val float_divide : forall 'n, 'n in {16, 32, 64}. (rounding_mode, bits('n), bits('n)) -> bits('n)
function float_divide(rm, a, b) = {
  let (raised, result) : (flags, bits('n)) =
    if 'n == 16 then riscv_f16Div(rm, a, b) else if 'n == 32 then riscv_f32Div(rm, a, b) else riscv_f64Div(rm, a, b);
  accrued(raised, result)
}

val float_multiply_add : forall 'n, 'n in {16, 32, 64}. (rounding_mode, bits('n), bits('n), bits('n)) -> bits('n)
function float_multiply_add(rm, a, b, c) = {
  let (raised, result) : (flags, bits('n)) =
    if 'n == 16 then riscv_f16MulAdd(rm, a, b, c)
    else if 'n == 32 then riscv_f32MulAdd(rm, a, b, c)
    else riscv_f64MulAdd(rm, a, b, c);
  accrued(raised, result)
}

val float_root : forall 'n, 'n in {16, 32, 64}. (rounding_mode, bits('n)) -> bits('n)
function float_root(rm, a) = {
  let (raised, result) : (flags, bits('n)) =
    if 'n == 16 then riscv_f16Sqrt(rm, a) else if 'n == 32 then riscv_f32Sqrt(rm, a) else riscv_f64Sqrt(rm, a);
  accrued(raised, result)
}

val float_round : forall 'n, 'n in {16, 32, 64}. (rounding_mode, bits('n), bool) -> bits('n)
function float_round(rm, a, exact) = {
  let (raised, result) : (flags, bits('n)) =
    if 'n == 16 then riscv_f16roundToInt(rm, a, exact)
    else if 'n == 32 then riscv_f32roundToInt(rm, a, exact)
    else riscv_f64roundToInt(rm, a, exact);
  accrued(raised, result)
}

val float_equal : forall 'n, 'n in {16, 32, 64}. (bits('n), bits('n)) -> bool
function float_equal(a, b) = {
  let (raised, result) : (flags, bool) =
    if 'n == 16 then riscv_f16Eq(a, b) else if 'n == 32 then riscv_f32Eq(a, b) else riscv_f64Eq(a, b);
  accrued(raised, result)
}

val float_less : forall 'n, 'n in {16, 32, 64}. (bits('n), bits('n)) -> bool
function float_less(a, b) = {
  let (raised, result) : (flags, bool) =
    if 'n == 16 then riscv_f16Lt(a, b) else if 'n == 32 then riscv_f32Lt(a, b) else riscv_f64Lt(a, b);
  accrued(raised, result)
}

val float_at_most : forall 'n, 'n in {16, 32, 64}. (bits('n), bits('n)) -> bool
function float_at_most(a, b) = {
  let (raised, result) : (flags, bool) =
    if 'n == 16 then riscv_f16Le(a, b) else if 'n == 32 then riscv_f32Le(a, b) else riscv_f64Le(a, b);
  accrued(raised, result)
}

val float_minimum : forall 'n, 'n in {16, 32, 64}. (bits('n), bits('n)) -> bits('n)
function float_minimum(a, b) = choose(a, b, is_below(a, b))

val float_maximum : forall 'n, 'n in {16, 32, 64}. (bits('n), bits('n)) -> bits('n)
function float_maximum(a, b) = choose(a, b, is_below(b, a))

// The magnitude of `a`, with this sign.
val with_sign : forall 'n, 'n in {16, 32, 64}. (bits('n), bits(1)) -> bits('n)
function with_sign(a, sign) = sign @ a['n - 2 .. 0]

val sign_of : forall 'n, 'n > 0. bits('n) -> bits(1)
function sign_of(a) = a['n - 1]

// To a float of another width.
val float_convert : forall 'm 'n, 'm in {16, 32, 64} & 'n in {16, 32, 64}. (int('m), rounding_mode, bits('n)) -> bits('m)
function float_convert(width, rm, a) = {
  let (raised, result) : (flags, bits('m)) =
    if 'n == 16 then (if width == 32 then riscv_f16ToF32(rm, a) else riscv_f16ToF64(rm, a))
    else if 'n == 32 then (if width == 16 then riscv_f32ToF16(rm, a) else riscv_f32ToF64(rm, a))
    else (if width == 16 then riscv_f64ToF16(rm, a) else riscv_f64ToF32(rm, a));
  accrued(raised, result)
}

// To a signed integer. One of under 32 bits saturates as the others do: it is invalid, and not inexact.
val float_to_signed : forall 'm 'n, 'm in {8, 16, 32, 64} & 'n in {16, 32, 64}. (int('m), rounding_mode, bits('n)) -> bits('m)
function float_to_signed(width, rm, a) = if width == 64 then {
  let (raised, long) =
    if 'n == 16 then riscv_f16ToI64(rm, a) else if 'n == 32 then riscv_f32ToI64(rm, a) else riscv_f64ToI64(rm, a);
  accrued(raised, truncate(long, width))
} else {
  let (raised, word) =
    if 'n == 16 then riscv_f16ToI32(rm, a) else if 'n == 32 then riscv_f32ToI32(rm, a) else riscv_f64ToI32(rm, a);
  if fits_signed_bits(width, word) then accrued(raised, truncate(word, width))
  else accrued(invalid, signed_limit(width, sign_of(word)))
}

val float_to_unsigned : forall 'm 'n, 'm in {8, 16, 32, 64} & 'n in {16, 32, 64}. (int('m), rounding_mode, bits('n)) -> bits('m)
function float_to_unsigned(width, rm, a) = if width == 64 then {
  let (raised, long) =
    if 'n == 16 then riscv_f16ToUi64(rm, a) else if 'n == 32 then riscv_f32ToUi64(rm, a) else riscv_f64ToUi64(rm, a);
  accrued(raised, truncate(long, width))
} else {
  let (raised, word) =
    if 'n == 16 then riscv_f16ToUi32(rm, a) else if 'n == 32 then riscv_f32ToUi32(rm, a) else riscv_f64ToUi32(rm, a);
  if fits_unsigned_bits(width, word) then accrued(raised, truncate(word, width))
  else accrued(invalid, sail_ones(width))
}

val signed_to_float : forall 'm 'n, 'm in {16, 32, 64} & 'n in {8, 16, 32, 64}. (int('m), rounding_mode, bits('n)) -> bits('m)
function signed_to_float(width, rm, a) = {
  let (raised, result) : (flags, bits('m)) = if 'n == 64 then {
    if width == 16 then riscv_i64ToF16(rm, a) else if width == 32 then riscv_i64ToF32(rm, a) else riscv_i64ToF64(rm, a)
  } else {
    let word = sail_sign_extend(a, 32);
    if width == 16 then riscv_i32ToF16(rm, word) else if width == 32 then riscv_i32ToF32(rm, word) else riscv_i32ToF64(rm, word)
  };
  accrued(raised, result)
}

val unsigned_to_float : forall 'm 'n, 'm in {16, 32, 64} & 'n in {8, 16, 32, 64}. (int('m), rounding_mode, bits('n)) -> bits('m)
function unsigned_to_float(width, rm, a) = {
  let (raised, result) : (flags, bits('m)) = if 'n == 64 then {
    if width == 16 then riscv_ui64ToF16(rm, a) else if width == 32 then riscv_ui64ToF32(rm, a) else riscv_ui64ToF64(rm, a)
  } else {
    let word = sail_zero_extend(a, 32);
    if width == 16 then riscv_ui32ToF16(rm, word) else if width == 32 then riscv_ui32ToF32(rm, word) else riscv_ui32ToF64(rm, word)
  };
  accrued(raised, result)
}
