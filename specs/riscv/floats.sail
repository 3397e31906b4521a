// What the F and D instructions share. The arithmetic itself is outside Sail: each riscv_f function
// takes a rounding mode and gives the flags that it raised beside its result.

$include <float/interface.sail>

type rounding_mode = bits(3)
type flags = bits(5)

val riscv_f32Add = pure "riscv_f32Add" : (rounding_mode, bits(32), bits(32)) -> (flags, bits(32))
val riscv_f32Sub = pure "riscv_f32Sub" : (rounding_mode, bits(32), bits(32)) -> (flags, bits(32))
val riscv_f32Mul = pure "riscv_f32Mul" : (rounding_mode, bits(32), bits(32)) -> (flags, bits(32))
val riscv_f32Div = pure "riscv_f32Div" : (rounding_mode, bits(32), bits(32)) -> (flags, bits(32))
val riscv_f32MulAdd = pure "riscv_f32MulAdd" : (rounding_mode, bits(32), bits(32), bits(32)) -> (flags, bits(32))
val riscv_f32Sqrt = pure "riscv_f32Sqrt" : (rounding_mode, bits(32)) -> (flags, bits(32))
val riscv_f32Eq = pure "riscv_f32Eq" : (bits(32), bits(32)) -> (flags, bool)
val riscv_f32Lt = pure "riscv_f32Lt" : (bits(32), bits(32)) -> (flags, bool)
val riscv_f32Le = pure "riscv_f32Le" : (bits(32), bits(32)) -> (flags, bool)
val riscv_f32ToI32 = pure "riscv_f32ToI32" : (rounding_mode, bits(32)) -> (flags, bits(32))
val riscv_i32ToF32 = pure "riscv_i32ToF32" : (rounding_mode, bits(32)) -> (flags, bits(32))
val riscv_f32ToUi32 = pure "riscv_f32ToUi32" : (rounding_mode, bits(32)) -> (flags, bits(32))
val riscv_ui32ToF32 = pure "riscv_ui32ToF32" : (rounding_mode, bits(32)) -> (flags, bits(32))
val riscv_f32ToI64 = pure "riscv_f32ToI64" : (rounding_mode, bits(32)) -> (flags, bits(64))
val riscv_i64ToF32 = pure "riscv_i64ToF32" : (rounding_mode, bits(64)) -> (flags, bits(32))
val riscv_f32ToUi64 = pure "riscv_f32ToUi64" : (rounding_mode, bits(32)) -> (flags, bits(64))
val riscv_ui64ToF32 = pure "riscv_ui64ToF32" : (rounding_mode, bits(64)) -> (flags, bits(32))
val riscv_f32ToF64 = pure "riscv_f32ToF64" : (rounding_mode, bits(32)) -> (flags, bits(64))

val riscv_f64Add = pure "riscv_f64Add" : (rounding_mode, bits(64), bits(64)) -> (flags, bits(64))
val riscv_f64Sub = pure "riscv_f64Sub" : (rounding_mode, bits(64), bits(64)) -> (flags, bits(64))
val riscv_f64Mul = pure "riscv_f64Mul" : (rounding_mode, bits(64), bits(64)) -> (flags, bits(64))
val riscv_f64Div = pure "riscv_f64Div" : (rounding_mode, bits(64), bits(64)) -> (flags, bits(64))
val riscv_f64MulAdd = pure "riscv_f64MulAdd" : (rounding_mode, bits(64), bits(64), bits(64)) -> (flags, bits(64))
val riscv_f64Sqrt = pure "riscv_f64Sqrt" : (rounding_mode, bits(64)) -> (flags, bits(64))
val riscv_f64Eq = pure "riscv_f64Eq" : (bits(64), bits(64)) -> (flags, bool)
val riscv_f64Lt = pure "riscv_f64Lt" : (bits(64), bits(64)) -> (flags, bool)
val riscv_f64Le = pure "riscv_f64Le" : (bits(64), bits(64)) -> (flags, bool)
val riscv_f64ToI32 = pure "riscv_f64ToI32" : (rounding_mode, bits(64)) -> (flags, bits(32))
val riscv_i32ToF64 = pure "riscv_i32ToF64" : (rounding_mode, bits(32)) -> (flags, bits(64))
val riscv_f64ToUi32 = pure "riscv_f64ToUi32" : (rounding_mode, bits(64)) -> (flags, bits(32))
val riscv_ui32ToF64 = pure "riscv_ui32ToF64" : (rounding_mode, bits(32)) -> (flags, bits(64))
val riscv_f64ToI64 = pure "riscv_f64ToI64" : (rounding_mode, bits(64)) -> (flags, bits(64))
val riscv_i64ToF64 = pure "riscv_i64ToF64" : (rounding_mode, bits(64)) -> (flags, bits(64))
val riscv_f64ToUi64 = pure "riscv_f64ToUi64" : (rounding_mode, bits(64)) -> (flags, bits(64))
val riscv_ui64ToF64 = pure "riscv_ui64ToF64" : (rounding_mode, bits(64)) -> (flags, bits(64))
val riscv_f64ToF32 = pure "riscv_f64ToF32" : (rounding_mode, bits(64)) -> (flags, bits(32))

function need_floats() -> unit = if mstatus[FS] == 0b00 then illegal("mstatus.FS is off")

function read_double(r : reg) -> bits(64) = fs[unsigned(r)]
function write_double(r : reg, value : bits(64)) -> unit = {
  fs[unsigned(r)] = value;
  mstatus[FS] = 0b11
}
overload D = {read_double, write_double}

// A single is boxed under 32 ones, which makes it a NaN as a double. Anything else reads as a NaN.
function read_single(r : reg) -> bits(32) = {
  let boxed = D(r);
  if ~(has_d) | boxed[63..32] == 0xffff_ffff then boxed[31..0] else 0x7fc0_0000
}
function write_single(r : reg, value : bits(32)) -> unit = D(r) = 0xffff_ffff @ value
overload S = {read_single, write_single}

// An instruction's rm field: one of five modes, or 111 to defer to frm.
function is_rounding(rm : rounding_mode) -> bool = rm != 0b101 & rm != 0b110

function rounding(rm : rounding_mode) -> rounding_mode = {
  let chosen = if rm == 0b111 then frm else rm;
  if unsigned(chosen) > 4 then illegal("frm holds no rounding mode");
  chosen
}

// Flags never trap. They stay set until software clears them.
function accrue(raised : flags) -> unit = {
  fflags = fflags | raised;
  mstatus[FS] = 0b11
}

function fraction_width(width : int) -> int = if width == 16 then 10 else if width == 32 then 23 else 52
function exponent_width(width : int) -> int = width - 1 - fraction_width(width)
function bias(width : int) -> int = 2 ^ (exponent_width(width) - 1) - 1

val infinity : forall 'n, 'n in {16, 32, 64}. int('n) -> bits('n)
function infinity(width) = (sail_ones(width) << (fraction_width(width) + 1)) >> 1

val canonical_nan : forall 'n, 'n in {16, 32, 64}. int('n) -> bits('n)
function canonical_nan(width) = (sail_ones(width) << fraction_width(width)) >> 1

val minus : forall 'n, 'n in {16, 32, 64}. bits('n) -> bits('n)
function minus(x) = ~(x['n - 1]) @ x['n - 2 .. 0]

val is_nan : forall 'n, 'n in {16, 32, 64}. bits('n) -> bool
function is_nan(x) = float_is_qnan(x) | float_is_snan(x)

// For minimum and maximum, -0 is below +0.
val is_below : forall 'n, 'n in {16, 32, 64}. (bits('n), bits('n)) -> bool
function is_below(a, b) = if (a['n - 1] | b['n - 1]) == 0b1 then b <_u a else a <_u b

// A number wins over any NaN, though a signalling one still raises the invalid flag.
val choose : forall 'n, 'n in {16, 32, 64}. (bits('n), bits('n), bool) -> bits('n)
function choose(a, b, prefer_a) = {
  accrue(bit_if(float_is_snan(a) | float_is_snan(b)) @ 0x0);
  if is_nan(a) then (if is_nan(b) then canonical_nan('n) else b)
  else if is_nan(b) | prefer_a then a
  else b
}

val classify : forall 'n, 'n in {16, 32, 64}. bits('n) -> bits(10)
function classify(x) = {
  let infinite = bit_if(float_is_inf(x));
  let normal = bit_if(float_is_normal(x));
  let subnormal = bit_if(float_is_subnormal(x));
  let nought = bit_if(float_is_zero(x));
  let number : bits(8) =
    if x['n - 1] == 0b0 then infinite @ normal @ subnormal @ nought @ 0x0
    else 0x0 @ nought @ subnormal @ normal @ infinite;
  bit_if(float_is_qnan(x)) @ bit_if(float_is_snan(x)) @ number
}
