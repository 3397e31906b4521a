// The F extension. S reads and writes a float register as a boxed single.

union clause instruction = FLW : (reg, reg, bits(12))
function clause execute FLW(rd, rs1, offset) = {
  need_floats();
  S(rd) = load(X(rs1) + sign_extend(offset), 4)
}
mapping clause encoding = FLW(rd, rs1, offset) <-> offset @ rs1 @ 0b010 @ rd @ 0b0000111 when has_f
mapping clause assembly = FLW(rd, rs1, offset)
  <-> "flw" ^ spc() ^ f_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

// Stores and moves take the low bits as they are, boxed or not.
union clause instruction = FSW : (reg, reg, bits(12))
function clause execute FSW(rs2, rs1, offset) = {
  need_floats();
  store(X(rs1) + sign_extend(offset), 4, D(rs2)[31..0])
}
mapping clause encoding = FSW(rs2, rs1, offset)
  <-> offset[11..5] @ rs2 @ rs1 @ 0b010 @ offset[4..0] @ 0b0100111 when has_f
mapping clause assembly = FSW(rs2, rs1, offset)
  <-> "fsw" ^ spc() ^ f_reg(rs2) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = FADD_S : (reg, reg, reg, rounding_mode)
function clause execute FADD_S(rd, rs1, rs2, rm) = {
  need_floats();
  let (raised, sum) = riscv_f32Add(rounding(rm), S(rs1), S(rs2));
  accrue(raised);
  S(rd) = sum
}
mapping clause encoding = FADD_S(rd, rs1, rs2, rm)
  <-> 0b00000_00 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_f & is_rounding(rm)
mapping clause assembly = FADD_S(rd, rs1, rs2, rm)
  <-> "fadd.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FSUB_S : (reg, reg, reg, rounding_mode)
function clause execute FSUB_S(rd, rs1, rs2, rm) = {
  need_floats();
  let (raised, difference) = riscv_f32Sub(rounding(rm), S(rs1), S(rs2));
  accrue(raised);
  S(rd) = difference
}
mapping clause encoding = FSUB_S(rd, rs1, rs2, rm)
  <-> 0b00001_00 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_f & is_rounding(rm)
mapping clause assembly = FSUB_S(rd, rs1, rs2, rm)
  <-> "fsub.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FMUL_S : (reg, reg, reg, rounding_mode)
function clause execute FMUL_S(rd, rs1, rs2, rm) = {
  need_floats();
  let (raised, product) = riscv_f32Mul(rounding(rm), S(rs1), S(rs2));
  accrue(raised);
  S(rd) = product
}
mapping clause encoding = FMUL_S(rd, rs1, rs2, rm)
  <-> 0b00010_00 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_f & is_rounding(rm)
mapping clause assembly = FMUL_S(rd, rs1, rs2, rm)
  <-> "fmul.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FDIV_S : (reg, reg, reg, rounding_mode)
function clause execute FDIV_S(rd, rs1, rs2, rm) = {
  need_floats();
  let (raised, quotient) = riscv_f32Div(rounding(rm), S(rs1), S(rs2));
  accrue(raised);
  S(rd) = quotient
}
mapping clause encoding = FDIV_S(rd, rs1, rs2, rm)
  <-> 0b00011_00 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_f & is_rounding(rm)
mapping clause assembly = FDIV_S(rd, rs1, rs2, rm)
  <-> "fdiv.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FSQRT_S : (reg, reg, rounding_mode)
function clause execute FSQRT_S(rd, rs1, rm) = {
  need_floats();
  let (raised, root) = riscv_f32Sqrt(rounding(rm), S(rs1));
  accrue(raised);
  S(rd) = root
}
mapping clause encoding = FSQRT_S(rd, rs1, rm)
  <-> 0b01011_00_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_f & is_rounding(rm)
mapping clause assembly = FSQRT_S(rd, rs1, rm)
  <-> "fsqrt.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FMADD_S : (reg, reg, reg, reg, rounding_mode)
function clause execute FMADD_S(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  let (raised, sum) = riscv_f32MulAdd(rounding(rm), S(rs1), S(rs2), S(rs3));
  accrue(raised);
  S(rd) = sum
}
mapping clause encoding = FMADD_S(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b00 @ rs2 @ rs1 @ rm @ rd @ 0b1000011 when has_f & is_rounding(rm)
mapping clause assembly = FMADD_S(rd, rs1, rs2, rs3, rm)
  <-> "fmadd.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FMSUB_S : (reg, reg, reg, reg, rounding_mode)
function clause execute FMSUB_S(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  let (raised, sum) = riscv_f32MulAdd(rounding(rm), S(rs1), S(rs2), minus(S(rs3)));
  accrue(raised);
  S(rd) = sum
}
mapping clause encoding = FMSUB_S(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b00 @ rs2 @ rs1 @ rm @ rd @ 0b1000111 when has_f & is_rounding(rm)
mapping clause assembly = FMSUB_S(rd, rs1, rs2, rs3, rm)
  <-> "fmsub.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

// The n negates the product, not the sum, so this one adds rs3.
union clause instruction = FNMSUB_S : (reg, reg, reg, reg, rounding_mode)
function clause execute FNMSUB_S(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  let (raised, sum) = riscv_f32MulAdd(rounding(rm), minus(S(rs1)), S(rs2), S(rs3));
  accrue(raised);
  S(rd) = sum
}
mapping clause encoding = FNMSUB_S(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b00 @ rs2 @ rs1 @ rm @ rd @ 0b1001011 when has_f & is_rounding(rm)
mapping clause assembly = FNMSUB_S(rd, rs1, rs2, rs3, rm)
  <-> "fnmsub.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FNMADD_S : (reg, reg, reg, reg, rounding_mode)
function clause execute FNMADD_S(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  let (raised, sum) = riscv_f32MulAdd(rounding(rm), minus(S(rs1)), S(rs2), minus(S(rs3)));
  accrue(raised);
  S(rd) = sum
}
mapping clause encoding = FNMADD_S(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b00 @ rs2 @ rs1 @ rm @ rd @ 0b1001111 when has_f & is_rounding(rm)
mapping clause assembly = FNMADD_S(rd, rs1, rs2, rs3, rm)
  <-> "fnmadd.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FSGNJ_S : (reg, reg, reg)
function clause execute FSGNJ_S(rd, rs1, rs2) = {
  need_floats();
  S(rd) = S(rs2)[31] @ S(rs1)[30..0]
}
mapping clause encoding = FSGNJ_S(rd, rs1, rs2) <-> 0b00100_00 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_f
mapping clause assembly = FSGNJ_S(rd, rs1, rs2)
  <-> "fsgnj.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FSGNJN_S : (reg, reg, reg)
function clause execute FSGNJN_S(rd, rs1, rs2) = {
  need_floats();
  S(rd) = ~(S(rs2)[31]) @ S(rs1)[30..0]
}
mapping clause encoding = FSGNJN_S(rd, rs1, rs2) <-> 0b00100_00 @ rs2 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_f
mapping clause assembly = FSGNJN_S(rd, rs1, rs2)
  <-> "fsgnjn.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FSGNJX_S : (reg, reg, reg)
function clause execute FSGNJX_S(rd, rs1, rs2) = {
  need_floats();
  S(rd) = (S(rs1)[31] ^ S(rs2)[31]) @ S(rs1)[30..0]
}
mapping clause encoding = FSGNJX_S(rd, rs1, rs2) <-> 0b00100_00 @ rs2 @ rs1 @ 0b010 @ rd @ 0b1010011 when has_f
mapping clause assembly = FSGNJX_S(rd, rs1, rs2)
  <-> "fsgnjx.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FMIN_S : (reg, reg, reg)
function clause execute FMIN_S(rd, rs1, rs2) = {
  need_floats();
  S(rd) = choose(S(rs1), S(rs2), is_below(S(rs1), S(rs2)))
}
mapping clause encoding = FMIN_S(rd, rs1, rs2) <-> 0b00101_00 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_f
mapping clause assembly = FMIN_S(rd, rs1, rs2)
  <-> "fmin.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FMAX_S : (reg, reg, reg)
function clause execute FMAX_S(rd, rs1, rs2) = {
  need_floats();
  S(rd) = choose(S(rs1), S(rs2), is_below(S(rs2), S(rs1)))
}
mapping clause encoding = FMAX_S(rd, rs1, rs2) <-> 0b00101_00 @ rs2 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_f
mapping clause assembly = FMAX_S(rd, rs1, rs2)
  <-> "fmax.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

// Equality is invalid only on a signalling NaN; the two orderings, on any NaN.
union clause instruction = FEQ_S : (reg, reg, reg)
function clause execute FEQ_S(rd, rs1, rs2) = {
  need_floats();
  let (raised, holds) = riscv_f32Eq(S(rs1), S(rs2));
  accrue(raised);
  X(rd) = one_if(holds)
}
mapping clause encoding = FEQ_S(rd, rs1, rs2) <-> 0b10100_00 @ rs2 @ rs1 @ 0b010 @ rd @ 0b1010011 when has_f
mapping clause assembly = FEQ_S(rd, rs1, rs2)
  <-> "feq.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FLT_S : (reg, reg, reg)
function clause execute FLT_S(rd, rs1, rs2) = {
  need_floats();
  let (raised, holds) = riscv_f32Lt(S(rs1), S(rs2));
  accrue(raised);
  X(rd) = one_if(holds)
}
mapping clause encoding = FLT_S(rd, rs1, rs2) <-> 0b10100_00 @ rs2 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_f
mapping clause assembly = FLT_S(rd, rs1, rs2)
  <-> "flt.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FLE_S : (reg, reg, reg)
function clause execute FLE_S(rd, rs1, rs2) = {
  need_floats();
  let (raised, holds) = riscv_f32Le(S(rs1), S(rs2));
  accrue(raised);
  X(rd) = one_if(holds)
}
mapping clause encoding = FLE_S(rd, rs1, rs2) <-> 0b10100_00 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_f
mapping clause assembly = FLE_S(rd, rs1, rs2)
  <-> "fle.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FCLASS_S : (reg, reg)
function clause execute FCLASS_S(rd, rs1) = {
  need_floats();
  X(rd) = zero_extend(classify(S(rs1)))
}
mapping clause encoding = FCLASS_S(rd, rs1) <-> 0b11100_00_00000 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_f
mapping clause assembly = FCLASS_S(rd, rs1) <-> "fclass.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1)

union clause instruction = FMV_X_W : (reg, reg)
function clause execute FMV_X_W(rd, rs1) = {
  need_floats();
  W(rd) = D(rs1)[31..0]
}
mapping clause encoding = FMV_X_W(rd, rs1) <-> 0b11100_00_00000 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_f
mapping clause assembly = FMV_X_W(rd, rs1) <-> "fmv.x.w" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1)

union clause instruction = FMV_W_X : (reg, reg)
function clause execute FMV_W_X(rd, rs1) = {
  need_floats();
  S(rd) = W(rs1)
}
mapping clause encoding = FMV_W_X(rd, rs1) <-> 0b11110_00_00000 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_f
mapping clause assembly = FMV_W_X(rd, rs1) <-> "fmv.w.x" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1)

// Out of range, the result is the nearest integer that fits. A NaN gives the greatest.
union clause instruction = FCVT_W_S : (reg, reg, rounding_mode)
function clause execute FCVT_W_S(rd, rs1, rm) = {
  need_floats();
  let (raised, integer) = riscv_f32ToI32(rounding(rm), S(rs1));
  accrue(raised);
  W(rd) = integer
}
mapping clause encoding = FCVT_W_S(rd, rs1, rm)
  <-> 0b11000_00_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_f & is_rounding(rm)
mapping clause assembly = FCVT_W_S(rd, rs1, rm)
  <-> "fcvt.w.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

// Even this unsigned result is sign-extended on RV64.
union clause instruction = FCVT_WU_S : (reg, reg, rounding_mode)
function clause execute FCVT_WU_S(rd, rs1, rm) = {
  need_floats();
  let (raised, integer) = riscv_f32ToUi32(rounding(rm), S(rs1));
  accrue(raised);
  W(rd) = integer
}
mapping clause encoding = FCVT_WU_S(rd, rs1, rm)
  <-> 0b11000_00_00001 @ rs1 @ rm @ rd @ 0b1010011 when has_f & is_rounding(rm)
mapping clause assembly = FCVT_WU_S(rd, rs1, rm)
  <-> "fcvt.wu.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_L_S : (reg, reg, rounding_mode)
function clause execute FCVT_L_S(rd, rs1, rm) = {
  need_floats();
  let (raised, integer) = riscv_f32ToI64(rounding(rm), S(rs1));
  accrue(raised);
  X(rd) = narrow(integer)
}
mapping clause encoding = FCVT_L_S(rd, rs1, rm)
  <-> 0b11000_00_00010 @ rs1 @ rm @ rd @ 0b1010011 when has_f & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_L_S(rd, rs1, rm)
  <-> "fcvt.l.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_LU_S : (reg, reg, rounding_mode)
function clause execute FCVT_LU_S(rd, rs1, rm) = {
  need_floats();
  let (raised, integer) = riscv_f32ToUi64(rounding(rm), S(rs1));
  accrue(raised);
  X(rd) = narrow(integer)
}
mapping clause encoding = FCVT_LU_S(rd, rs1, rm)
  <-> 0b11000_00_00011 @ rs1 @ rm @ rd @ 0b1010011 when has_f & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_LU_S(rd, rs1, rm)
  <-> "fcvt.lu.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_S_W : (reg, reg, rounding_mode)
function clause execute FCVT_S_W(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_i32ToF32(rounding(rm), W(rs1));
  accrue(raised);
  S(rd) = converted
}
mapping clause encoding = FCVT_S_W(rd, rs1, rm)
  <-> 0b11010_00_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_f & is_rounding(rm)
mapping clause assembly = FCVT_S_W(rd, rs1, rm)
  <-> "fcvt.s.w" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_S_WU : (reg, reg, rounding_mode)
function clause execute FCVT_S_WU(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_ui32ToF32(rounding(rm), W(rs1));
  accrue(raised);
  S(rd) = converted
}
mapping clause encoding = FCVT_S_WU(rd, rs1, rm)
  <-> 0b11010_00_00001 @ rs1 @ rm @ rd @ 0b1010011 when has_f & is_rounding(rm)
mapping clause assembly = FCVT_S_WU(rd, rs1, rm)
  <-> "fcvt.s.wu" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_S_L : (reg, reg, rounding_mode)
function clause execute FCVT_S_L(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_i64ToF32(rounding(rm), widen(X(rs1)));
  accrue(raised);
  S(rd) = converted
}
mapping clause encoding = FCVT_S_L(rd, rs1, rm)
  <-> 0b11010_00_00010 @ rs1 @ rm @ rd @ 0b1010011 when has_f & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_S_L(rd, rs1, rm)
  <-> "fcvt.s.l" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_S_LU : (reg, reg, rounding_mode)
function clause execute FCVT_S_LU(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_ui64ToF32(rounding(rm), widen(X(rs1)));
  accrue(raised);
  S(rd) = converted
}
mapping clause encoding = FCVT_S_LU(rd, rs1, rm)
  <-> 0b11010_00_00011 @ rs1 @ rm @ rd @ 0b1010011 when has_f & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_S_LU(rd, rs1, rm)
  <-> "fcvt.s.lu" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)
