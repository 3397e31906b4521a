// The configuration, and operators on bit-vectors.

$include <smt.sail>
$include <option.sail>
$include <arith.sail>
$include <string.sail>
$include <mapping.sail>
$include <vector_dec.sail>
$include <generic_equality.sail>
$include <hex_bits.sail>
$include <dec_bits.sail>
$include <strata.sail>

type xlen : Int = config base.xlen
constraint xlen in {32, 64}
let xlen = sizeof(xlen)

type xbits = bits(xlen)

type vlen_exp : Int = config extensions.V.vlen_exp
let vlen_exp = sizeof(vlen_exp)

let rv32 : bool = xlen == 32
let rv64 : bool = xlen == 64

let has_m : bool = config extensions.M.supported
let has_a : bool = config extensions.A.supported
let has_f : bool = config extensions.F.supported
let has_d : bool = config extensions.D.supported
let has_s : bool = config extensions.S.supported
let has_u : bool = config extensions.U.supported
let has_zba : bool = config extensions.Zba.supported
let has_zbb : bool = config extensions.Zbb.supported
let has_zbs : bool = config extensions.Zbs.supported
let has_zicsr : bool = config extensions.Zicsr.supported
let has_zicntr : bool = config extensions.Zicntr.supported
let has_zifencei : bool = config extensions.Zifencei.supported
let has_v : bool = config extensions.V.supported
let has_zawrs : bool = config extensions.Zawrs.supported
let has_zbc : bool = config extensions.Zbc.supported
let has_zbkb : bool = config extensions.Zbkb.supported
let has_zbkc : bool = config extensions.Zbkc.supported
let has_zbkx : bool = config extensions.Zbkx.supported
let has_zca : bool = config extensions.Zca.supported
let has_zcb : bool = config extensions.Zcb.supported
let has_zcd : bool = config extensions.Zcd.supported
let has_zcf : bool = config extensions.Zcf.supported
let has_zcmop : bool = config extensions.Zcmop.supported
let has_zcmp : bool = config extensions.Zcmp.supported
let has_zcmt : bool = config extensions.Zcmt.supported
let has_zfa : bool = config extensions.Zfa.supported
let has_zfh : bool = config extensions.Zfh.supported
let has_zfhmin : bool = config extensions.Zfhmin.supported
let has_zicbom : bool = config extensions.Zicbom.supported
let has_zicbop : bool = config extensions.Zicbop.supported
let has_zicboz : bool = config extensions.Zicboz.supported
let has_zicond : bool = config extensions.Zicond.supported
let has_zihpm : bool = config extensions.Zihpm.supported
let has_zimop : bool = config extensions.Zimop.supported
let has_zvbb : bool = config extensions.Zvbb.supported
let has_zvfh : bool = config extensions.Zvfh.supported
let has_zvfhmin : bool = config extensions.Zvfhmin.supported
let has_zvkb : bool = config extensions.Zvkb.supported
let has_ssnpm : bool = has_s & rv64 & config extensions.Ssnpm.supported
let has_sv32 : bool = config extensions.Sv32.supported
let has_sv39 : bool = config extensions.Sv39.supported
let has_sv48 : bool = has_sv39 & config extensions.Sv48.supported
let has_sv57 : bool = has_sv48 & config extensions.Sv57.supported
let has_sstc : bool = has_s & config extensions.Sstc.supported
let has_svade : bool = has_s & config extensions.Svade.supported
let has_svadu : bool = has_s & config extensions.Svadu.supported
let has_svinval : bool = has_s & config extensions.Svinval.supported
let has_svnapot : bool = has_s & rv64 & config extensions.Svnapot.supported
let has_svpbmt : bool = has_s & rv64 & config extensions.Svpbmt.supported
let pmp_count : int = config memory.pmp.count

val sub_vec = pure "sub_vec" : forall 'n. (bits('n), bits('n)) -> bits('n)
val "shift_bits_left" : forall 'n 'm. (bits('n), bits('m)) -> bits('n)
val "shift_bits_right" : forall 'n 'm. (bits('n), bits('m)) -> bits('n)

infix 7 <<
infix 7 >>
infix 7 >>_s
infix 4 <_s
infix 4 >=_s
infix 4 <_u
infix 4 >=_u

overload ~ = {not_bool, not_vec}
overload operator & = {and_vec}
overload operator | = {or_vec}
overload operator ^ = {xor_vec, concat_str}
overload operator - = {sub_vec}
overload operator << = {shift_bits_left, sail_shiftleft}
overload operator >> = {shift_bits_right, sail_shiftright}

// Shifts in copies of the sign bit.
val operator >>_s : forall 'n 'm, 'n > 0. (bits('n), bits('m)) -> bits('n)
function operator >>_s (value, amount) = sail_arith_shiftright(value, unsigned(amount))

val operator <_s : forall 'n, 'n > 0. (bits('n), bits('n)) -> bool
function operator <_s (a, b) = signed(a) < signed(b)

val operator >=_s : forall 'n, 'n > 0. (bits('n), bits('n)) -> bool
function operator >=_s (a, b) = signed(a) >= signed(b)

val operator <_u : forall 'n. (bits('n), bits('n)) -> bool
function operator <_u (a, b) = unsigned(a) < unsigned(b)

val operator >=_u : forall 'n. (bits('n), bits('n)) -> bool
function operator >=_u (a, b) = unsigned(a) >= unsigned(b)

val sign_extend : forall 'n 'm, 'm >= 'n. (implicit('m), bits('n)) -> bits('m)
function sign_extend(width, value) = sail_sign_extend(value, width)

val zero_extend : forall 'n 'm, 'm >= 'n. (implicit('m), bits('n)) -> bits('m)
function zero_extend(width, value) = sail_zero_extend(value, width)

val zeros : forall 'n, 'n >= 0. implicit('n) -> bits('n)
function zeros(width) = sail_zeros(width)

// Sail's integers never overflow. These take the low bits of one, in two's complement.
function wrap(n : int) -> xbits = get_slice_int(xlen, n, 0)
function wrap_32(n : int) -> bits(32) = get_slice_int(32, n, 0)

// The low XLEN bits: all of them on RV64.
function narrow(value : bits(64)) -> xbits = truncate(value, xlen)
function widen(value : xbits) -> bits(64) = sail_zero_extend(value, 64)

function bit_if(condition : bool) -> bits(1) = if condition then 0b1 else 0b0
function one_if(condition : bool) -> xbits = if condition then wrap(1) else wrap(0)

// `old`, with the bits under `mask` taken from `new`.
val blend : forall 'n. (bits('n), bits('n), bits('n)) -> bits('n)
function blend(old, new, mask) = (old & ~(mask)) | (new & mask)

val fits_signed_bits : forall 'm 'n, 0 < 'm <= 'n. (int('m), bits('n)) -> bool
function fits_signed_bits(width, value) = sail_sign_extend(truncate(value, width), 'n) == value

val fits_unsigned_bits : forall 'm 'n, 0 < 'm <= 'n. (int('m), bits('n)) -> bool
function fits_unsigned_bits(width, value) = sail_zero_extend(truncate(value, width), 'n) == value

// The signed number of this width and sign that is furthest from zero.
val signed_limit : forall 'n, 'n > 1. (int('n), bits(1)) -> bits('n)
function signed_limit(width, sign) = sail_sign_extend(sign, width) ^ (sail_ones(width) >> 1)
