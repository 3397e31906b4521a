// The D extension. D reads and writes all 64 bits of a float register.

union clause instruction = FLD : (reg, reg, bits(12))
function clause execute FLD(rd, rs1, offset) = {
  need_floats();
  D(rd) = load(X(rs1) + sign_extend(offset), 8)
}
mapping clause encoding = FLD(rd, rs1, offset) <-> offset @ rs1 @ 0b011 @ rd @ 0b0000111 when has_d
mapping clause assembly = FLD(rd, rs1, offset)
  <-> "fld" ^ spc() ^ f_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = FSD : (reg, reg, bits(12))
function clause execute FSD(rs2, rs1, offset) = {
  need_floats();
  store(X(rs1) + sign_extend(offset), 8, D(rs2))
}
mapping clause encoding = FSD(rs2, rs1, offset)
  <-> offset[11..5] @ rs2 @ rs1 @ 0b011 @ offset[4..0] @ 0b0100111 when has_d
mapping clause assembly = FSD(rs2, rs1, offset)
  <-> "fsd" ^ spc() ^ f_reg(rs2) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = FADD_D : (reg, reg, reg, rounding_mode)
function clause execute FADD_D(rd, rs1, rs2, rm) = {
  need_floats();
  let (raised, sum) = riscv_f64Add(rounding(rm), D(rs1), D(rs2));
  accrue(raised);
  D(rd) = sum
}
mapping clause encoding = FADD_D(rd, rs1, rs2, rm)
  <-> 0b00000_01 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FADD_D(rd, rs1, rs2, rm)
  <-> "fadd.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FSUB_D : (reg, reg, reg, rounding_mode)
function clause execute FSUB_D(rd, rs1, rs2, rm) = {
  need_floats();
  let (raised, difference) = riscv_f64Sub(rounding(rm), D(rs1), D(rs2));
  accrue(raised);
  D(rd) = difference
}
mapping clause encoding = FSUB_D(rd, rs1, rs2, rm)
  <-> 0b00001_01 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FSUB_D(rd, rs1, rs2, rm)
  <-> "fsub.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FMUL_D : (reg, reg, reg, rounding_mode)
function clause execute FMUL_D(rd, rs1, rs2, rm) = {
  need_floats();
  let (raised, product) = riscv_f64Mul(rounding(rm), D(rs1), D(rs2));
  accrue(raised);
  D(rd) = product
}
mapping clause encoding = FMUL_D(rd, rs1, rs2, rm)
  <-> 0b00010_01 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FMUL_D(rd, rs1, rs2, rm)
  <-> "fmul.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FDIV_D : (reg, reg, reg, rounding_mode)
function clause execute FDIV_D(rd, rs1, rs2, rm) = {
  need_floats();
  let (raised, quotient) = riscv_f64Div(rounding(rm), D(rs1), D(rs2));
  accrue(raised);
  D(rd) = quotient
}
mapping clause encoding = FDIV_D(rd, rs1, rs2, rm)
  <-> 0b00011_01 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FDIV_D(rd, rs1, rs2, rm)
  <-> "fdiv.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FSQRT_D : (reg, reg, rounding_mode)
function clause execute FSQRT_D(rd, rs1, rm) = {
  need_floats();
  let (raised, root) = riscv_f64Sqrt(rounding(rm), D(rs1));
  accrue(raised);
  D(rd) = root
}
mapping clause encoding = FSQRT_D(rd, rs1, rm)
  <-> 0b01011_01_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FSQRT_D(rd, rs1, rm)
  <-> "fsqrt.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FMADD_D : (reg, reg, reg, reg, rounding_mode)
function clause execute FMADD_D(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  let (raised, sum) = riscv_f64MulAdd(rounding(rm), D(rs1), D(rs2), D(rs3));
  accrue(raised);
  D(rd) = sum
}
mapping clause encoding = FMADD_D(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b01 @ rs2 @ rs1 @ rm @ rd @ 0b1000011 when has_d & is_rounding(rm)
mapping clause assembly = FMADD_D(rd, rs1, rs2, rs3, rm)
  <-> "fmadd.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FMSUB_D : (reg, reg, reg, reg, rounding_mode)
function clause execute FMSUB_D(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  let (raised, sum) = riscv_f64MulAdd(rounding(rm), D(rs1), D(rs2), minus(D(rs3)));
  accrue(raised);
  D(rd) = sum
}
mapping clause encoding = FMSUB_D(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b01 @ rs2 @ rs1 @ rm @ rd @ 0b1000111 when has_d & is_rounding(rm)
mapping clause assembly = FMSUB_D(rd, rs1, rs2, rs3, rm)
  <-> "fmsub.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

// The n negates the product, not the sum, so this one adds rs3.
union clause instruction = FNMSUB_D : (reg, reg, reg, reg, rounding_mode)
function clause execute FNMSUB_D(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  let (raised, sum) = riscv_f64MulAdd(rounding(rm), minus(D(rs1)), D(rs2), D(rs3));
  accrue(raised);
  D(rd) = sum
}
mapping clause encoding = FNMSUB_D(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b01 @ rs2 @ rs1 @ rm @ rd @ 0b1001011 when has_d & is_rounding(rm)
mapping clause assembly = FNMSUB_D(rd, rs1, rs2, rs3, rm)
  <-> "fnmsub.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FNMADD_D : (reg, reg, reg, reg, rounding_mode)
function clause execute FNMADD_D(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  let (raised, sum) = riscv_f64MulAdd(rounding(rm), minus(D(rs1)), D(rs2), minus(D(rs3)));
  accrue(raised);
  D(rd) = sum
}
mapping clause encoding = FNMADD_D(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b01 @ rs2 @ rs1 @ rm @ rd @ 0b1001111 when has_d & is_rounding(rm)
mapping clause assembly = FNMADD_D(rd, rs1, rs2, rs3, rm)
  <-> "fnmadd.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FSGNJ_D : (reg, reg, reg)
function clause execute FSGNJ_D(rd, rs1, rs2) = {
  need_floats();
  D(rd) = D(rs2)[63] @ D(rs1)[62..0]
}
mapping clause encoding = FSGNJ_D(rd, rs1, rs2) <-> 0b00100_01 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_d
mapping clause assembly = FSGNJ_D(rd, rs1, rs2)
  <-> "fsgnj.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FSGNJN_D : (reg, reg, reg)
function clause execute FSGNJN_D(rd, rs1, rs2) = {
  need_floats();
  D(rd) = ~(D(rs2)[63]) @ D(rs1)[62..0]
}
mapping clause encoding = FSGNJN_D(rd, rs1, rs2) <-> 0b00100_01 @ rs2 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_d
mapping clause assembly = FSGNJN_D(rd, rs1, rs2)
  <-> "fsgnjn.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FSGNJX_D : (reg, reg, reg)
function clause execute FSGNJX_D(rd, rs1, rs2) = {
  need_floats();
  D(rd) = (D(rs1)[63] ^ D(rs2)[63]) @ D(rs1)[62..0]
}
mapping clause encoding = FSGNJX_D(rd, rs1, rs2) <-> 0b00100_01 @ rs2 @ rs1 @ 0b010 @ rd @ 0b1010011 when has_d
mapping clause assembly = FSGNJX_D(rd, rs1, rs2)
  <-> "fsgnjx.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FMIN_D : (reg, reg, reg)
function clause execute FMIN_D(rd, rs1, rs2) = {
  need_floats();
  D(rd) = choose(D(rs1), D(rs2), is_below(D(rs1), D(rs2)))
}
mapping clause encoding = FMIN_D(rd, rs1, rs2) <-> 0b00101_01 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_d
mapping clause assembly = FMIN_D(rd, rs1, rs2)
  <-> "fmin.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FMAX_D : (reg, reg, reg)
function clause execute FMAX_D(rd, rs1, rs2) = {
  need_floats();
  D(rd) = choose(D(rs1), D(rs2), is_below(D(rs2), D(rs1)))
}
mapping clause encoding = FMAX_D(rd, rs1, rs2) <-> 0b00101_01 @ rs2 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_d
mapping clause assembly = FMAX_D(rd, rs1, rs2)
  <-> "fmax.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

// Equality is invalid only on a signalling NaN; the two orderings, on any NaN.
union clause instruction = FEQ_D : (reg, reg, reg)
function clause execute FEQ_D(rd, rs1, rs2) = {
  need_floats();
  let (raised, holds) = riscv_f64Eq(D(rs1), D(rs2));
  accrue(raised);
  X(rd) = one_if(holds)
}
mapping clause encoding = FEQ_D(rd, rs1, rs2) <-> 0b10100_01 @ rs2 @ rs1 @ 0b010 @ rd @ 0b1010011 when has_d
mapping clause assembly = FEQ_D(rd, rs1, rs2)
  <-> "feq.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FLT_D : (reg, reg, reg)
function clause execute FLT_D(rd, rs1, rs2) = {
  need_floats();
  let (raised, holds) = riscv_f64Lt(D(rs1), D(rs2));
  accrue(raised);
  X(rd) = one_if(holds)
}
mapping clause encoding = FLT_D(rd, rs1, rs2) <-> 0b10100_01 @ rs2 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_d
mapping clause assembly = FLT_D(rd, rs1, rs2)
  <-> "flt.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FLE_D : (reg, reg, reg)
function clause execute FLE_D(rd, rs1, rs2) = {
  need_floats();
  let (raised, holds) = riscv_f64Le(D(rs1), D(rs2));
  accrue(raised);
  X(rd) = one_if(holds)
}
mapping clause encoding = FLE_D(rd, rs1, rs2) <-> 0b10100_01 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_d
mapping clause assembly = FLE_D(rd, rs1, rs2)
  <-> "fle.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FCLASS_D : (reg, reg)
function clause execute FCLASS_D(rd, rs1) = {
  need_floats();
  X(rd) = zero_extend(classify(D(rs1)))
}
mapping clause encoding = FCLASS_D(rd, rs1) <-> 0b11100_01_00000 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_d
mapping clause assembly = FCLASS_D(rd, rs1) <-> "fclass.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1)

union clause instruction = FMV_X_D : (reg, reg)
function clause execute FMV_X_D(rd, rs1) = {
  need_floats();
  X(rd) = narrow(D(rs1))
}
mapping clause encoding = FMV_X_D(rd, rs1) <-> 0b11100_01_00000 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_d & rv64
mapping clause assembly = FMV_X_D(rd, rs1) <-> "fmv.x.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1)

union clause instruction = FMV_D_X : (reg, reg)
function clause execute FMV_D_X(rd, rs1) = {
  need_floats();
  D(rd) = widen(X(rs1))
}
mapping clause encoding = FMV_D_X(rd, rs1) <-> 0b11110_01_00000 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_d & rv64
mapping clause assembly = FMV_D_X(rd, rs1) <-> "fmv.d.x" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1)

// Out of range, the result is the nearest integer that fits. A NaN gives the greatest.
union clause instruction = FCVT_W_D : (reg, reg, rounding_mode)
function clause execute FCVT_W_D(rd, rs1, rm) = {
  need_floats();
  let (raised, integer) = riscv_f64ToI32(rounding(rm), D(rs1));
  accrue(raised);
  W(rd) = integer
}
mapping clause encoding = FCVT_W_D(rd, rs1, rm)
  <-> 0b11000_01_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FCVT_W_D(rd, rs1, rm)
  <-> "fcvt.w.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

// Even this unsigned result is sign-extended on RV64.
union clause instruction = FCVT_WU_D : (reg, reg, rounding_mode)
function clause execute FCVT_WU_D(rd, rs1, rm) = {
  need_floats();
  let (raised, integer) = riscv_f64ToUi32(rounding(rm), D(rs1));
  accrue(raised);
  W(rd) = integer
}
mapping clause encoding = FCVT_WU_D(rd, rs1, rm)
  <-> 0b11000_01_00001 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FCVT_WU_D(rd, rs1, rm)
  <-> "fcvt.wu.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_L_D : (reg, reg, rounding_mode)
function clause execute FCVT_L_D(rd, rs1, rm) = {
  need_floats();
  let (raised, integer) = riscv_f64ToI64(rounding(rm), D(rs1));
  accrue(raised);
  X(rd) = narrow(integer)
}
mapping clause encoding = FCVT_L_D(rd, rs1, rm)
  <-> 0b11000_01_00010 @ rs1 @ rm @ rd @ 0b1010011 when has_d & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_L_D(rd, rs1, rm)
  <-> "fcvt.l.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_LU_D : (reg, reg, rounding_mode)
function clause execute FCVT_LU_D(rd, rs1, rm) = {
  need_floats();
  let (raised, integer) = riscv_f64ToUi64(rounding(rm), D(rs1));
  accrue(raised);
  X(rd) = narrow(integer)
}
mapping clause encoding = FCVT_LU_D(rd, rs1, rm)
  <-> 0b11000_01_00011 @ rs1 @ rm @ rd @ 0b1010011 when has_d & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_LU_D(rd, rs1, rm)
  <-> "fcvt.lu.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_D_W : (reg, reg, rounding_mode)
function clause execute FCVT_D_W(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_i32ToF64(rounding(rm), W(rs1));
  accrue(raised);
  D(rd) = converted
}
mapping clause encoding = FCVT_D_W(rd, rs1, rm)
  <-> 0b11010_01_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FCVT_D_W(rd, rs1, rm)
  <-> "fcvt.d.w" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ exact_suffix(rm)

union clause instruction = FCVT_D_WU : (reg, reg, rounding_mode)
function clause execute FCVT_D_WU(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_ui32ToF64(rounding(rm), W(rs1));
  accrue(raised);
  D(rd) = converted
}
mapping clause encoding = FCVT_D_WU(rd, rs1, rm)
  <-> 0b11010_01_00001 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FCVT_D_WU(rd, rs1, rm)
  <-> "fcvt.d.wu" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ exact_suffix(rm)

union clause instruction = FCVT_D_L : (reg, reg, rounding_mode)
function clause execute FCVT_D_L(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_i64ToF64(rounding(rm), widen(X(rs1)));
  accrue(raised);
  D(rd) = converted
}
mapping clause encoding = FCVT_D_L(rd, rs1, rm)
  <-> 0b11010_01_00010 @ rs1 @ rm @ rd @ 0b1010011 when has_d & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_D_L(rd, rs1, rm)
  <-> "fcvt.d.l" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_D_LU : (reg, reg, rounding_mode)
function clause execute FCVT_D_LU(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_ui64ToF64(rounding(rm), widen(X(rs1)));
  accrue(raised);
  D(rd) = converted
}
mapping clause encoding = FCVT_D_LU(rd, rs1, rm)
  <-> 0b11010_01_00011 @ rs1 @ rm @ rd @ 0b1010011 when has_d & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_D_LU(rd, rs1, rm)
  <-> "fcvt.d.lu" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_D_S : (reg, reg, rounding_mode)
function clause execute FCVT_D_S(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_f32ToF64(rounding(rm), S(rs1));
  accrue(raised);
  D(rd) = converted
}
mapping clause encoding = FCVT_D_S(rd, rs1, rm)
  <-> 0b01000_01_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FCVT_D_S(rd, rs1, rm)
  <-> "fcvt.d.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ exact_suffix(rm)

union clause instruction = FCVT_S_D : (reg, reg, rounding_mode)
function clause execute FCVT_S_D(rd, rs1, rm) = {
  need_floats();
  let (raised, converted) = riscv_f64ToF32(rounding(rm), D(rs1));
  accrue(raised);
  S(rd) = converted
}
mapping clause encoding = FCVT_S_D(rd, rs1, rm)
  <-> 0b01000_00_00001 @ rs1 @ rm @ rd @ 0b1010011 when has_d & is_rounding(rm)
mapping clause assembly = FCVT_S_D(rd, rs1, rm)
  <-> "fcvt.s.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)
