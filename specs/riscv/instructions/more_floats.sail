// Zfa, which adds to each format that the hart has.

type float_bits = {16, 32, 64}

mapping format_code : float_bits <-> bits(2) = { 32 <-> 0b00, 64 <-> 0b01 when has_d, 16 <-> 0b10 when has_zfh }
mapping format_name : float_bits <-> string = { 16 <-> ".h", 32 <-> ".s", 64 <-> ".d" }

// The constants of FLI: their spellings, and their values in single precision.
mapping constant_name : bits(5) <-> string = {
  0b00000 <-> "-1.0", 0b00001 <-> "min", 0b00010 <-> "1.52587890625e-05", 0b00011 <-> "3.0517578125e-05",
  0b00100 <-> "0.00390625", 0b00101 <-> "0.0078125", 0b00110 <-> "0.0625", 0b00111 <-> "0.125",
  0b01000 <-> "0.25", 0b01001 <-> "0.3125", 0b01010 <-> "0.375", 0b01011 <-> "0.4375",
  0b01100 <-> "0.5", 0b01101 <-> "0.625", 0b01110 <-> "0.75", 0b01111 <-> "0.875",
  0b10000 <-> "1.0", 0b10001 <-> "1.25", 0b10010 <-> "1.5", 0b10011 <-> "1.75",
  0b10100 <-> "2.0", 0b10101 <-> "2.5", 0b10110 <-> "3.0", 0b10111 <-> "4.0",
  0b11000 <-> "8.0", 0b11001 <-> "16.0", 0b11010 <-> "128.0", 0b11011 <-> "256.0",
  0b11100 <-> "32768.0", 0b11101 <-> "65536.0", 0b11110 <-> "inf", 0b11111 <-> "nan",
}

function single_constant(index : bits(5)) -> bits(32) = match index {
  0b00000 => 0xbf800000, 0b00001 => 0x00800000, 0b00010 => 0x37800000, 0b00011 => 0x38000000,
  0b00100 => 0x3b800000, 0b00101 => 0x3c000000, 0b00110 => 0x3d800000, 0b00111 => 0x3e000000,
  0b01000 => 0x3e800000, 0b01001 => 0x3ea00000, 0b01010 => 0x3ec00000, 0b01011 => 0x3ee00000,
  0b01100 => 0x3f000000, 0b01101 => 0x3f200000, 0b01110 => 0x3f400000, 0b01111 => 0x3f600000,
  0b10000 => 0x3f800000, 0b10001 => 0x3fa00000, 0b10010 => 0x3fc00000, 0b10011 => 0x3fe00000,
  0b10100 => 0x40000000, 0b10101 => 0x40200000, 0b10110 => 0x40400000, 0b10111 => 0x40800000,
  0b11000 => 0x41000000, 0b11001 => 0x41800000, 0b11010 => 0x43000000, 0b11011 => 0x43800000,
  0b11100 => 0x47000000, 0b11101 => 0x47800000, 0b11110 => 0x7f800000, 0b11111 => 0x7fc00000,
}

// `min` is the least normal number of each format. In half precision 65536 is infinity.
val float_constant : forall 'n, 'n in {16, 32, 64}. (int('n), bits(5)) -> bits('n)
function float_constant(width, index) =
  if index == 0b00001 then sail_zero_extend(0b1, width) << fraction_width(width)
  else if width == 32 then single_constant(index)
  else {
    let (_, converted) : (flags, bits('n)) =
      if width == 16 then riscv_f32ToF16(0b000, single_constant(index)) else riscv_f32ToF64(0b000, single_constant(index));
    converted
  }

val unless_nan : forall 'n, 'n in {16, 32, 64}. (bits('n), bits('n), bits('n)) -> bits('n)
function unless_nan(a, b, number) = if is_nan(a) | is_nan(b) then canonical_nan('n) else number

// Whether neither is a NaN. Only a signalling one is invalid.
val are_ordered : forall 'n, 'n in {16, 32, 64}. (bits('n), bits('n)) -> bool
function are_ordered(a, b) = accrued(bit_if(float_is_snan(a) | float_is_snan(b)) @ 0x0, ~(is_nan(a) | is_nan(b)))

union clause instruction = FLI : (reg, bits(5), float_bits)
function clause execute FLI(rd, index, width) = {
  need_floats();
  F(width, rd) = float_constant(width, index)
}
mapping clause encoding = FLI(rd, index, width)
  <-> 0b11110 @ format_code(width) @ 0b00001 @ index @ 0b000 @ rd @ 0b1010011 when has_zfa
mapping clause assembly = FLI(rd, index, width)
  <-> "fli" ^ format_name(width) ^ spc() ^ f_reg(rd) ^ sep() ^ constant_name(index)

union clause instruction = FMINM : (reg, reg, reg, float_bits)
function clause execute FMINM(rd, rs1, rs2, width) = {
  need_floats();
  F(width, rd) = unless_nan(F(width, rs1), F(width, rs2), float_minimum(F(width, rs1), F(width, rs2)))
}
mapping clause encoding = FMINM(rd, rs1, rs2, width)
  <-> 0b00101 @ format_code(width) @ rs2 @ rs1 @ 0b010 @ rd @ 0b1010011 when has_zfa
mapping clause assembly = FMINM(rd, rs1, rs2, width)
  <-> "fminm" ^ format_name(width) ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FMAXM : (reg, reg, reg, float_bits)
function clause execute FMAXM(rd, rs1, rs2, width) = {
  need_floats();
  F(width, rd) = unless_nan(F(width, rs1), F(width, rs2), float_maximum(F(width, rs1), F(width, rs2)))
}
mapping clause encoding = FMAXM(rd, rs1, rs2, width)
  <-> 0b00101 @ format_code(width) @ rs2 @ rs1 @ 0b011 @ rd @ 0b1010011 when has_zfa
mapping clause assembly = FMAXM(rd, rs1, rs2, width)
  <-> "fmaxm" ^ format_name(width) ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FROUND : (reg, reg, float_bits, rounding_mode)
function clause execute FROUND(rd, rs1, width, rm) = {
  need_floats();
  F(width, rd) = float_round(rounding(rm), F(width, rs1), false)
}
mapping clause encoding = FROUND(rd, rs1, width, rm)
  <-> 0b01000 @ format_code(width) @ 0b00100 @ rs1 @ rm @ rd @ 0b1010011 when has_zfa & is_rounding(rm)
mapping clause assembly = FROUND(rd, rs1, width, rm)
  <-> "fround" ^ format_name(width) ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FROUNDNX : (reg, reg, float_bits, rounding_mode)
function clause execute FROUNDNX(rd, rs1, width, rm) = {
  need_floats();
  F(width, rd) = float_round(rounding(rm), F(width, rs1), true)
}
mapping clause encoding = FROUNDNX(rd, rs1, width, rm)
  <-> 0b01000 @ format_code(width) @ 0b00101 @ rs1 @ rm @ rd @ 0b1010011 when has_zfa & is_rounding(rm)
mapping clause assembly = FROUNDNX(rd, rs1, width, rm)
  <-> "froundnx" ^ format_name(width) ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FLTQ : (reg, reg, reg, float_bits)
function clause execute FLTQ(rd, rs1, rs2, width) = {
  need_floats();
  X(rd) = one_if(are_ordered(F(width, rs1), F(width, rs2)) & float_less(F(width, rs1), F(width, rs2)))
}
mapping clause encoding = FLTQ(rd, rs1, rs2, width)
  <-> 0b10100 @ format_code(width) @ rs2 @ rs1 @ 0b101 @ rd @ 0b1010011 when has_zfa
mapping clause assembly = FLTQ(rd, rs1, rs2, width)
  <-> "fltq" ^ format_name(width) ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FLEQ : (reg, reg, reg, float_bits)
function clause execute FLEQ(rd, rs1, rs2, width) = {
  need_floats();
  X(rd) = one_if(are_ordered(F(width, rs1), F(width, rs2)) & float_at_most(F(width, rs1), F(width, rs2)))
}
mapping clause encoding = FLEQ(rd, rs1, rs2, width)
  <-> 0b10100 @ format_code(width) @ rs2 @ rs1 @ 0b100 @ rd @ 0b1010011 when has_zfa
mapping clause assembly = FLEQ(rd, rs1, rs2, width)
  <-> "fleq" ^ format_name(width) ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

// The low 32 bits of the whole part, with the flags of FCVT.W.D. At an exponent of 0x433 the significand
// is that part.
union clause instruction = FCVTMOD_W_D : (reg, reg)
function clause execute FCVTMOD_W_D(rd, rs1) = {
  need_floats();
  let x = D(rs1);
  let _ = float_to_signed(32, toward_zero, x);
  let significand = 0x001 @ x[51..0];
  let exponent = 0b0 @ x[62..52];
  let whole = if exponent <_u 0x433 then significand >> (0x433 - exponent) else significand << (exponent - 0x433);
  W(rd) = if sign_of(x) == 0b1 then 0x0000_0000 - whole[31..0] else whole[31..0]
}
mapping clause encoding = FCVTMOD_W_D(rd, rs1) <-> 0b11000_01_01000 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_zfa & has_d
mapping clause assembly = FCVTMOD_W_D(rd, rs1)
  <-> "fcvtmod.w.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ "rtz"

union clause instruction = FMVH_X_D : (reg, reg)
function clause execute FMVH_X_D(rd, rs1) = {
  need_floats();
  W(rd) = D(rs1)[63..32]
}
mapping clause encoding = FMVH_X_D(rd, rs1)
  <-> 0b11100_01_00001 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_zfa & has_d & rv32
mapping clause assembly = FMVH_X_D(rd, rs1) <-> "fmvh.x.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1)

union clause instruction = FMVP_D_X : (reg, reg, reg)
function clause execute FMVP_D_X(rd, rs1, rs2) = {
  need_floats();
  D(rd) = W(rs2) @ W(rs1)
}
mapping clause encoding = FMVP_D_X(rd, rs1, rs2)
  <-> 0b10110_01 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_zfa & has_d & rv32
mapping clause assembly = FMVP_D_X(rd, rs1, rs2)
  <-> "fmvp.d.x" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)
