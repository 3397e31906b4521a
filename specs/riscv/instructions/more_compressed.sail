// The 16-bit instructions that came after C: Zcb and Zcmop.

union clause instruction = C_LBU : (reg, reg, bits(2))
function clause execute C_LBU(rd, rs1, offset) =
  X(rd) = zero_extend(load(X(rs1) + zero_extend(offset), 1))
mapping clause compressed_encoding = C_LBU(0b01 @ rd, 0b01 @ rs1, offset)
  <-> 0b100_000 @ rs1 @ offset[0] @ offset[1] @ rd @ 0b00 when has_zcb
mapping clause assembly = C_LBU(rd, rs1, offset)
  <-> "c.lbu" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_2(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_LHU : (reg, reg, bits(2))
function clause execute C_LHU(rd, rs1, offset) =
  X(rd) = zero_extend(load(X(rs1) + zero_extend(offset), 2))
mapping clause compressed_encoding = C_LHU(0b01 @ rd, 0b01 @ rs1, halves @ 0b0) <-> 0b100_001 @ rs1 @ 0b0 @ halves @ rd @ 0b00 when has_zcb
mapping clause assembly = C_LHU(rd, rs1, offset)
  <-> "c.lhu" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_2(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_LH : (reg, reg, bits(2))
function clause execute C_LH(rd, rs1, offset) =
  X(rd) = sign_extend(load(X(rs1) + zero_extend(offset), 2))
mapping clause compressed_encoding = C_LH(0b01 @ rd, 0b01 @ rs1, halves @ 0b0) <-> 0b100_001 @ rs1 @ 0b1 @ halves @ rd @ 0b00 when has_zcb
mapping clause assembly = C_LH(rd, rs1, offset)
  <-> "c.lh" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_2(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_SB : (reg, reg, bits(2))
function clause execute C_SB(rs2, rs1, offset) =
  store(X(rs1) + zero_extend(offset), 1, X(rs2)[7..0])
mapping clause compressed_encoding = C_SB(0b01 @ rs2, 0b01 @ rs1, offset)
  <-> 0b100_010 @ rs1 @ offset[0] @ offset[1] @ rs2 @ 0b00 when has_zcb
mapping clause assembly = C_SB(rs2, rs1, offset)
  <-> "c.sb" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_2(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_SH : (reg, reg, bits(2))
function clause execute C_SH(rs2, rs1, offset) =
  store(X(rs1) + zero_extend(offset), 2, X(rs2)[15..0])
mapping clause compressed_encoding = C_SH(0b01 @ rs2, 0b01 @ rs1, halves @ 0b0) <-> 0b100_011 @ rs1 @ 0b0 @ halves @ rs2 @ 0b00 when has_zcb
mapping clause assembly = C_SH(rs2, rs1, offset)
  <-> "c.sh" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_2(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_ZEXT_B : reg
function clause execute C_ZEXT_B(rd) =
  X(rd) = zero_extend(X(rd)[7..0])
mapping clause compressed_encoding = C_ZEXT_B(0b01 @ rd) <-> 0b100_111 @ rd @ 0b11_000_01 when has_zcb
mapping clause assembly = C_ZEXT_B(rd) <-> "c.zext.b" ^ spc() ^ x_reg(rd)

union clause instruction = C_SEXT_B : reg
function clause execute C_SEXT_B(rd) =
  X(rd) = sign_extend(X(rd)[7..0])
mapping clause compressed_encoding = C_SEXT_B(0b01 @ rd) <-> 0b100_111 @ rd @ 0b11_001_01 when has_zcb & has_zbb
mapping clause assembly = C_SEXT_B(rd) <-> "c.sext.b" ^ spc() ^ x_reg(rd)

union clause instruction = C_ZEXT_H : reg
function clause execute C_ZEXT_H(rd) =
  X(rd) = zero_extend(X(rd)[15..0])
mapping clause compressed_encoding = C_ZEXT_H(0b01 @ rd) <-> 0b100_111 @ rd @ 0b11_010_01 when has_zcb & has_zbb
mapping clause assembly = C_ZEXT_H(rd) <-> "c.zext.h" ^ spc() ^ x_reg(rd)

union clause instruction = C_SEXT_H : reg
function clause execute C_SEXT_H(rd) =
  X(rd) = sign_extend(X(rd)[15..0])
mapping clause compressed_encoding = C_SEXT_H(0b01 @ rd) <-> 0b100_111 @ rd @ 0b11_011_01 when has_zcb & has_zbb
mapping clause assembly = C_SEXT_H(rd) <-> "c.sext.h" ^ spc() ^ x_reg(rd)

union clause instruction = C_ZEXT_W : reg
function clause execute C_ZEXT_W(rd) =
  X(rd) = zero_extend(W(rd))
mapping clause compressed_encoding = C_ZEXT_W(0b01 @ rd) <-> 0b100_111 @ rd @ 0b11_100_01 when has_zcb & has_zba & rv64
mapping clause assembly = C_ZEXT_W(rd) <-> "c.zext.w" ^ spc() ^ x_reg(rd)

union clause instruction = C_NOT : reg
function clause execute C_NOT(rd) =
  X(rd) = ~(X(rd))
mapping clause compressed_encoding = C_NOT(0b01 @ rd) <-> 0b100_111 @ rd @ 0b11_101_01 when has_zcb
mapping clause assembly = C_NOT(rd) <-> "c.not" ^ spc() ^ x_reg(rd)

union clause instruction = C_MUL : (reg, reg)
function clause execute C_MUL(rd, rs2) =
  X(rd) = wrap(signed(X(rd)) * signed(X(rs2)))
mapping clause compressed_encoding = C_MUL(0b01 @ rd, 0b01 @ rs2) <-> 0b100_111 @ rd @ 0b10 @ rs2 @ 0b01 when has_zcb & has_m
mapping clause assembly = C_MUL(rd, rs2) <-> "c.mul" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2)

union clause instruction = C_MOP : bits(4)
function clause execute C_MOP(imm) =
  ()
mapping clause compressed_encoding = C_MOP(high @ 0b1) <-> 0b011_0_0 @ high @ 0b1_00000_01 when has_zcmop
mapping clause assembly = C_MOP(imm) <-> "c.mop" ^ "." ^ dec_bits_4(imm)
