// Zfh, for half precision, and its part Zfhmin, which only moves and converts.

union clause instruction = FLH : (reg, reg, bits(12))
function clause execute FLH(rd, rs1, offset) = {
  need_floats();
  F(16, rd) = load(X(rs1) + sign_extend(offset), 2)
}
mapping clause encoding = FLH(rd, rs1, offset) <-> offset @ rs1 @ 0b001 @ rd @ 0b0000111 when has_zfhmin
mapping clause assembly = FLH(rd, rs1, offset)
  <-> "flh" ^ spc() ^ f_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = FSH : (reg, reg, bits(12))
function clause execute FSH(rs2, rs1, offset) = {
  need_floats();
  store(X(rs1) + sign_extend(offset), 2, D(rs2)[15..0])
}
mapping clause encoding = FSH(rs2, rs1, offset)
  <-> offset[11..5] @ rs2 @ rs1 @ 0b001 @ offset[4..0] @ 0b0100111 when has_zfhmin
mapping clause assembly = FSH(rs2, rs1, offset)
  <-> "fsh" ^ spc() ^ f_reg(rs2) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = FMV_X_H : (reg, reg)
function clause execute FMV_X_H(rd, rs1) = {
  need_floats();
  X(rd) = sign_extend(D(rs1)[15..0])
}
mapping clause encoding = FMV_X_H(rd, rs1) <-> 0b11100_10_00000 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_zfhmin
mapping clause assembly = FMV_X_H(rd, rs1) <-> "fmv.x.h" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1)

union clause instruction = FMV_H_X : (reg, reg)
function clause execute FMV_H_X(rd, rs1) = {
  need_floats();
  F(16, rd) = X(rs1)[15..0]
}
mapping clause encoding = FMV_H_X(rd, rs1) <-> 0b11110_10_00000 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_zfhmin
mapping clause assembly = FMV_H_X(rd, rs1) <-> "fmv.h.x" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = FCVT_S_H : (reg, reg, rounding_mode)
function clause execute FCVT_S_H(rd, rs1, rm) = {
  need_floats();
  S(rd) = float_convert(32, rounding(rm), F(16, rs1))
}
mapping clause encoding = FCVT_S_H(rd, rs1, rm)
  <-> 0b01000_00_00010 @ rs1 @ rm @ rd @ 0b1010011 when has_zfhmin & is_rounding(rm)
mapping clause assembly = FCVT_S_H(rd, rs1, rm)
  <-> "fcvt.s.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ exact_suffix(rm)

union clause instruction = FCVT_D_H : (reg, reg, rounding_mode)
function clause execute FCVT_D_H(rd, rs1, rm) = {
  need_floats();
  D(rd) = float_convert(64, rounding(rm), F(16, rs1))
}
mapping clause encoding = FCVT_D_H(rd, rs1, rm)
  <-> 0b01000_01_00010 @ rs1 @ rm @ rd @ 0b1010011 when has_zfhmin & has_d & is_rounding(rm)
mapping clause assembly = FCVT_D_H(rd, rs1, rm)
  <-> "fcvt.d.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ exact_suffix(rm)

union clause instruction = FCVT_H_S : (reg, reg, rounding_mode)
function clause execute FCVT_H_S(rd, rs1, rm) = {
  need_floats();
  F(16, rd) = float_convert(16, rounding(rm), S(rs1))
}
mapping clause encoding = FCVT_H_S(rd, rs1, rm)
  <-> 0b01000_10_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_zfhmin & is_rounding(rm)
mapping clause assembly = FCVT_H_S(rd, rs1, rm)
  <-> "fcvt.h.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_H_D : (reg, reg, rounding_mode)
function clause execute FCVT_H_D(rd, rs1, rm) = {
  need_floats();
  F(16, rd) = float_convert(16, rounding(rm), D(rs1))
}
mapping clause encoding = FCVT_H_D(rd, rs1, rm)
  <-> 0b01000_10_00001 @ rs1 @ rm @ rd @ 0b1010011 when has_zfhmin & has_d & is_rounding(rm)
mapping clause assembly = FCVT_H_D(rd, rs1, rm)
  <-> "fcvt.h.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FADD_H : (reg, reg, reg, rounding_mode)
function clause execute FADD_H(rd, rs1, rs2, rm) = {
  need_floats();
  F(16, rd) = float_add(rounding(rm), F(16, rs1), F(16, rs2))
}
mapping clause encoding = FADD_H(rd, rs1, rs2, rm)
  <-> 0b00000_10 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & is_rounding(rm)
mapping clause assembly = FADD_H(rd, rs1, rs2, rm)
  <-> "fadd.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FSUB_H : (reg, reg, reg, rounding_mode)
function clause execute FSUB_H(rd, rs1, rs2, rm) = {
  need_floats();
  F(16, rd) = float_subtract(rounding(rm), F(16, rs1), F(16, rs2))
}
mapping clause encoding = FSUB_H(rd, rs1, rs2, rm)
  <-> 0b00001_10 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & is_rounding(rm)
mapping clause assembly = FSUB_H(rd, rs1, rs2, rm)
  <-> "fsub.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FMUL_H : (reg, reg, reg, rounding_mode)
function clause execute FMUL_H(rd, rs1, rs2, rm) = {
  need_floats();
  F(16, rd) = float_multiply(rounding(rm), F(16, rs1), F(16, rs2))
}
mapping clause encoding = FMUL_H(rd, rs1, rs2, rm)
  <-> 0b00010_10 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & is_rounding(rm)
mapping clause assembly = FMUL_H(rd, rs1, rs2, rm)
  <-> "fmul.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FDIV_H : (reg, reg, reg, rounding_mode)
function clause execute FDIV_H(rd, rs1, rs2, rm) = {
  need_floats();
  F(16, rd) = float_divide(rounding(rm), F(16, rs1), F(16, rs2))
}
mapping clause encoding = FDIV_H(rd, rs1, rs2, rm)
  <-> 0b00011_10 @ rs2 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & is_rounding(rm)
mapping clause assembly = FDIV_H(rd, rs1, rs2, rm)
  <-> "fdiv.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ rounding_suffix(rm)

union clause instruction = FSQRT_H : (reg, reg, rounding_mode)
function clause execute FSQRT_H(rd, rs1, rm) = {
  need_floats();
  F(16, rd) = float_root(rounding(rm), F(16, rs1))
}
mapping clause encoding = FSQRT_H(rd, rs1, rm)
  <-> 0b01011_10_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & is_rounding(rm)
mapping clause assembly = FSQRT_H(rd, rs1, rm)
  <-> "fsqrt.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FMADD_H : (reg, reg, reg, reg, rounding_mode)
function clause execute FMADD_H(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  F(16, rd) = float_multiply_add(rounding(rm), F(16, rs1), F(16, rs2), F(16, rs3))
}
mapping clause encoding = FMADD_H(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b10 @ rs2 @ rs1 @ rm @ rd @ 0b1000011 when has_zfh & is_rounding(rm)
mapping clause assembly = FMADD_H(rd, rs1, rs2, rs3, rm)
  <-> "fmadd.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FMSUB_H : (reg, reg, reg, reg, rounding_mode)
function clause execute FMSUB_H(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  F(16, rd) = float_multiply_add(rounding(rm), F(16, rs1), F(16, rs2), minus(F(16, rs3)))
}
mapping clause encoding = FMSUB_H(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b10 @ rs2 @ rs1 @ rm @ rd @ 0b1000111 when has_zfh & is_rounding(rm)
mapping clause assembly = FMSUB_H(rd, rs1, rs2, rs3, rm)
  <-> "fmsub.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FNMSUB_H : (reg, reg, reg, reg, rounding_mode)
function clause execute FNMSUB_H(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  F(16, rd) = float_multiply_add(rounding(rm), minus(F(16, rs1)), F(16, rs2), F(16, rs3))
}
mapping clause encoding = FNMSUB_H(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b10 @ rs2 @ rs1 @ rm @ rd @ 0b1001011 when has_zfh & is_rounding(rm)
mapping clause assembly = FNMSUB_H(rd, rs1, rs2, rs3, rm)
  <-> "fnmsub.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FNMADD_H : (reg, reg, reg, reg, rounding_mode)
function clause execute FNMADD_H(rd, rs1, rs2, rs3, rm) = {
  need_floats();
  F(16, rd) = float_multiply_add(rounding(rm), minus(F(16, rs1)), F(16, rs2), minus(F(16, rs3)))
}
mapping clause encoding = FNMADD_H(rd, rs1, rs2, rs3, rm)
  <-> rs3 @ 0b10 @ rs2 @ rs1 @ rm @ rd @ 0b1001111 when has_zfh & is_rounding(rm)
mapping clause assembly = FNMADD_H(rd, rs1, rs2, rs3, rm)
  <-> "fnmadd.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs3) ^ rounding_suffix(rm)

union clause instruction = FSGNJ_H : (reg, reg, reg)
function clause execute FSGNJ_H(rd, rs1, rs2) = {
  need_floats();
  F(16, rd) = with_sign(F(16, rs1), sign_of(F(16, rs2)))
}
mapping clause encoding = FSGNJ_H(rd, rs1, rs2) <-> 0b00100_10 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_zfh
mapping clause assembly = FSGNJ_H(rd, rs1, rs2)
  <-> "fsgnj.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FSGNJN_H : (reg, reg, reg)
function clause execute FSGNJN_H(rd, rs1, rs2) = {
  need_floats();
  F(16, rd) = with_sign(F(16, rs1), ~(sign_of(F(16, rs2))))
}
mapping clause encoding = FSGNJN_H(rd, rs1, rs2) <-> 0b00100_10 @ rs2 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_zfh
mapping clause assembly = FSGNJN_H(rd, rs1, rs2)
  <-> "fsgnjn.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FSGNJX_H : (reg, reg, reg)
function clause execute FSGNJX_H(rd, rs1, rs2) = {
  need_floats();
  F(16, rd) = with_sign(F(16, rs1), sign_of(F(16, rs1) ^ F(16, rs2)))
}
mapping clause encoding = FSGNJX_H(rd, rs1, rs2) <-> 0b00100_10 @ rs2 @ rs1 @ 0b010 @ rd @ 0b1010011 when has_zfh
mapping clause assembly = FSGNJX_H(rd, rs1, rs2)
  <-> "fsgnjx.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FMIN_H : (reg, reg, reg)
function clause execute FMIN_H(rd, rs1, rs2) = {
  need_floats();
  F(16, rd) = float_minimum(F(16, rs1), F(16, rs2))
}
mapping clause encoding = FMIN_H(rd, rs1, rs2) <-> 0b00101_10 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_zfh
mapping clause assembly = FMIN_H(rd, rs1, rs2)
  <-> "fmin.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FMAX_H : (reg, reg, reg)
function clause execute FMAX_H(rd, rs1, rs2) = {
  need_floats();
  F(16, rd) = float_maximum(F(16, rs1), F(16, rs2))
}
mapping clause encoding = FMAX_H(rd, rs1, rs2) <-> 0b00101_10 @ rs2 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_zfh
mapping clause assembly = FMAX_H(rd, rs1, rs2)
  <-> "fmax.h" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FEQ_H : (reg, reg, reg)
function clause execute FEQ_H(rd, rs1, rs2) = {
  need_floats();
  X(rd) = one_if(float_equal(F(16, rs1), F(16, rs2)))
}
mapping clause encoding = FEQ_H(rd, rs1, rs2) <-> 0b10100_10 @ rs2 @ rs1 @ 0b010 @ rd @ 0b1010011 when has_zfh
mapping clause assembly = FEQ_H(rd, rs1, rs2) <-> "feq.h" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FLT_H : (reg, reg, reg)
function clause execute FLT_H(rd, rs1, rs2) = {
  need_floats();
  X(rd) = one_if(float_less(F(16, rs1), F(16, rs2)))
}
mapping clause encoding = FLT_H(rd, rs1, rs2) <-> 0b10100_10 @ rs2 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_zfh
mapping clause assembly = FLT_H(rd, rs1, rs2) <-> "flt.h" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FLE_H : (reg, reg, reg)
function clause execute FLE_H(rd, rs1, rs2) = {
  need_floats();
  X(rd) = one_if(float_at_most(F(16, rs1), F(16, rs2)))
}
mapping clause encoding = FLE_H(rd, rs1, rs2) <-> 0b10100_10 @ rs2 @ rs1 @ 0b000 @ rd @ 0b1010011 when has_zfh
mapping clause assembly = FLE_H(rd, rs1, rs2) <-> "fle.h" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ sep() ^ f_reg(rs2)

union clause instruction = FCLASS_H : (reg, reg)
function clause execute FCLASS_H(rd, rs1) = {
  need_floats();
  X(rd) = zero_extend(classify(F(16, rs1)))
}
mapping clause encoding = FCLASS_H(rd, rs1) <-> 0b11100_10_00000 @ rs1 @ 0b001 @ rd @ 0b1010011 when has_zfh
mapping clause assembly = FCLASS_H(rd, rs1) <-> "fclass.h" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1)

union clause instruction = FCVT_W_H : (reg, reg, rounding_mode)
function clause execute FCVT_W_H(rd, rs1, rm) = {
  need_floats();
  W(rd) = float_to_signed(32, rounding(rm), F(16, rs1))
}
mapping clause encoding = FCVT_W_H(rd, rs1, rm)
  <-> 0b11000_10_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & is_rounding(rm)
mapping clause assembly = FCVT_W_H(rd, rs1, rm)
  <-> "fcvt.w.h" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_H_W : (reg, reg, rounding_mode)
function clause execute FCVT_H_W(rd, rs1, rm) = {
  need_floats();
  F(16, rd) = signed_to_float(16, rounding(rm), W(rs1))
}
mapping clause encoding = FCVT_H_W(rd, rs1, rm)
  <-> 0b11010_10_00000 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & is_rounding(rm)
mapping clause assembly = FCVT_H_W(rd, rs1, rm)
  <-> "fcvt.h.w" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_WU_H : (reg, reg, rounding_mode)
function clause execute FCVT_WU_H(rd, rs1, rm) = {
  need_floats();
  W(rd) = float_to_unsigned(32, rounding(rm), F(16, rs1))
}
mapping clause encoding = FCVT_WU_H(rd, rs1, rm)
  <-> 0b11000_10_00001 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & is_rounding(rm)
mapping clause assembly = FCVT_WU_H(rd, rs1, rm)
  <-> "fcvt.wu.h" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_H_WU : (reg, reg, rounding_mode)
function clause execute FCVT_H_WU(rd, rs1, rm) = {
  need_floats();
  F(16, rd) = unsigned_to_float(16, rounding(rm), W(rs1))
}
mapping clause encoding = FCVT_H_WU(rd, rs1, rm)
  <-> 0b11010_10_00001 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & is_rounding(rm)
mapping clause assembly = FCVT_H_WU(rd, rs1, rm)
  <-> "fcvt.h.wu" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_L_H : (reg, reg, rounding_mode)
function clause execute FCVT_L_H(rd, rs1, rm) = {
  need_floats();
  X(rd) = narrow(float_to_signed(64, rounding(rm), F(16, rs1)))
}
mapping clause encoding = FCVT_L_H(rd, rs1, rm)
  <-> 0b11000_10_00010 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_L_H(rd, rs1, rm)
  <-> "fcvt.l.h" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_H_L : (reg, reg, rounding_mode)
function clause execute FCVT_H_L(rd, rs1, rm) = {
  need_floats();
  F(16, rd) = signed_to_float(16, rounding(rm), X(rs1))
}
mapping clause encoding = FCVT_H_L(rd, rs1, rm)
  <-> 0b11010_10_00010 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_H_L(rd, rs1, rm)
  <-> "fcvt.h.l" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_LU_H : (reg, reg, rounding_mode)
function clause execute FCVT_LU_H(rd, rs1, rm) = {
  need_floats();
  X(rd) = narrow(float_to_unsigned(64, rounding(rm), F(16, rs1)))
}
mapping clause encoding = FCVT_LU_H(rd, rs1, rm)
  <-> 0b11000_10_00011 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_LU_H(rd, rs1, rm)
  <-> "fcvt.lu.h" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs1) ^ rounding_suffix(rm)

union clause instruction = FCVT_H_LU : (reg, reg, rounding_mode)
function clause execute FCVT_H_LU(rd, rs1, rm) = {
  need_floats();
  F(16, rd) = unsigned_to_float(16, rounding(rm), X(rs1))
}
mapping clause encoding = FCVT_H_LU(rd, rs1, rm)
  <-> 0b11010_10_00011 @ rs1 @ rm @ rd @ 0b1010011 when has_zfh & rv64 & is_rounding(rm)
mapping clause assembly = FCVT_H_LU(rd, rs1, rm)
  <-> "fcvt.h.lu" ^ spc() ^ f_reg(rd) ^ sep() ^ x_reg(rs1) ^ rounding_suffix(rm)
