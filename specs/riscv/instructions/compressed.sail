// The C extension. A 3-bit register field names x8 to x15. An offset is stored without its low zero
// bits, as a count of `halves`, `words`, `doubles` or `quads`. An encoding that the manual calls a
// hint is an ordinary instruction that happens to change nothing.

union clause instruction = C_ADDI4SPN : (reg, bits(10))
function clause execute C_ADDI4SPN(rd, imm) =
  X(rd) = X(sp) + zero_extend(imm)
mapping clause compressed_encoding = C_ADDI4SPN(0b01 @ rd, words @ 0b00)
  <-> 0b000 @ words[3..2] @ words[7..4] @ words[0] @ words[1] @ rd @ 0b00 when words != 0x00
mapping clause assembly = C_ADDI4SPN(rd, imm)
  <-> "c.addi4spn" ^ spc() ^ x_reg(rd) ^ sep() ^ "sp" ^ sep() ^ dec_bits_10(imm)

union clause instruction = C_LW : (reg, reg, bits(7))
function clause execute C_LW(rd, rs1, offset) =
  X(rd) = sign_extend(load(X(rs1) + zero_extend(offset), 4))
mapping clause compressed_encoding = C_LW(0b01 @ rd, 0b01 @ rs1, words @ 0b00)
  <-> 0b010 @ words[3..1] @ rs1 @ words[0] @ words[4] @ rd @ 0b00
mapping clause assembly = C_LW(rd, rs1, offset)
  <-> "c.lw" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_7(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_SW : (reg, reg, bits(7))
function clause execute C_SW(rs2, rs1, offset) =
  store(X(rs1) + zero_extend(offset), 4, W(rs2))
mapping clause compressed_encoding = C_SW(0b01 @ rs2, 0b01 @ rs1, words @ 0b00)
  <-> 0b110 @ words[3..1] @ rs1 @ words[0] @ words[4] @ rs2 @ 0b00
mapping clause assembly = C_SW(rs2, rs1, offset)
  <-> "c.sw" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_7(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_LWSP : (reg, bits(8))
function clause execute C_LWSP(rd, offset) =
  X(rd) = sign_extend(load(X(sp) + zero_extend(offset), 4))
mapping clause compressed_encoding = C_LWSP(rd, words @ 0b00)
  <-> 0b010 @ words[3] @ rd @ words[2..0] @ words[5..4] @ 0b10 when rd != zero
mapping clause assembly = C_LWSP(rd, offset) <-> "c.lwsp" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_8(offset) ^ "(sp)"

union clause instruction = C_SWSP : (reg, bits(8))
function clause execute C_SWSP(rs2, offset) =
  store(X(sp) + zero_extend(offset), 4, W(rs2))
mapping clause compressed_encoding = C_SWSP(rs2, words @ 0b00) <-> 0b110 @ words[3..0] @ words[5..4] @ rs2 @ 0b10
mapping clause assembly = C_SWSP(rs2, offset)
  <-> "c.swsp" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_8(offset) ^ "(sp)"

union clause instruction = C_LD : (reg, reg, bits(8))
function clause execute C_LD(rd, rs1, offset) =
  X(rd) = narrow(load(X(rs1) + zero_extend(offset), 8))
mapping clause compressed_encoding = C_LD(0b01 @ rd, 0b01 @ rs1, doubles @ 0b000)
  <-> 0b011 @ doubles[2..0] @ rs1 @ doubles[4..3] @ rd @ 0b00 when rv64
mapping clause assembly = C_LD(rd, rs1, offset)
  <-> "c.ld" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_8(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_SD : (reg, reg, bits(8))
function clause execute C_SD(rs2, rs1, offset) =
  store(X(rs1) + zero_extend(offset), 8, widen(X(rs2)))
mapping clause compressed_encoding = C_SD(0b01 @ rs2, 0b01 @ rs1, doubles @ 0b000)
  <-> 0b111 @ doubles[2..0] @ rs1 @ doubles[4..3] @ rs2 @ 0b00 when rv64
mapping clause assembly = C_SD(rs2, rs1, offset)
  <-> "c.sd" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_8(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_LDSP : (reg, bits(9))
function clause execute C_LDSP(rd, offset) =
  X(rd) = narrow(load(X(sp) + zero_extend(offset), 8))
mapping clause compressed_encoding = C_LDSP(rd, doubles @ 0b000)
  <-> 0b011 @ doubles[2] @ rd @ doubles[1..0] @ doubles[5..3] @ 0b10 when rv64 & rd != zero
mapping clause assembly = C_LDSP(rd, offset) <-> "c.ldsp" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_9(offset) ^ "(sp)"

union clause instruction = C_SDSP : (reg, bits(9))
function clause execute C_SDSP(rs2, offset) =
  store(X(sp) + zero_extend(offset), 8, widen(X(rs2)))
mapping clause compressed_encoding = C_SDSP(rs2, doubles @ 0b000)
  <-> 0b111 @ doubles[2..0] @ doubles[5..3] @ rs2 @ 0b10 when rv64
mapping clause assembly = C_SDSP(rs2, offset)
  <-> "c.sdsp" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_9(offset) ^ "(sp)"

union clause instruction = C_FLW : (reg, reg, bits(7))
function clause execute C_FLW(rd, rs1, offset) = {
  need_floats();
  S(rd) = load(X(rs1) + zero_extend(offset), 4)
}
mapping clause compressed_encoding = C_FLW(0b01 @ rd, 0b01 @ rs1, words @ 0b00)
  <-> 0b011 @ words[3..1] @ rs1 @ words[0] @ words[4] @ rd @ 0b00 when rv32 & has_zcf
mapping clause assembly = C_FLW(rd, rs1, offset)
  <-> "c.flw" ^ spc() ^ f_reg(rd) ^ sep() ^ dec_bits_7(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_FSW : (reg, reg, bits(7))
function clause execute C_FSW(rs2, rs1, offset) = {
  need_floats();
  store(X(rs1) + zero_extend(offset), 4, D(rs2)[31..0])
}
mapping clause compressed_encoding = C_FSW(0b01 @ rs2, 0b01 @ rs1, words @ 0b00)
  <-> 0b111 @ words[3..1] @ rs1 @ words[0] @ words[4] @ rs2 @ 0b00 when rv32 & has_zcf
mapping clause assembly = C_FSW(rs2, rs1, offset)
  <-> "c.fsw" ^ spc() ^ f_reg(rs2) ^ sep() ^ dec_bits_7(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_FLWSP : (reg, bits(8))
function clause execute C_FLWSP(rd, offset) = {
  need_floats();
  S(rd) = load(X(sp) + zero_extend(offset), 4)
}
mapping clause compressed_encoding = C_FLWSP(rd, words @ 0b00)
  <-> 0b011 @ words[3] @ rd @ words[2..0] @ words[5..4] @ 0b10 when rv32 & has_zcf
mapping clause assembly = C_FLWSP(rd, offset)
  <-> "c.flwsp" ^ spc() ^ f_reg(rd) ^ sep() ^ dec_bits_8(offset) ^ "(sp)"

union clause instruction = C_FSWSP : (reg, bits(8))
function clause execute C_FSWSP(rs2, offset) = {
  need_floats();
  store(X(sp) + zero_extend(offset), 4, D(rs2)[31..0])
}
mapping clause compressed_encoding = C_FSWSP(rs2, words @ 0b00)
  <-> 0b111 @ words[3..0] @ words[5..4] @ rs2 @ 0b10 when rv32 & has_zcf
mapping clause assembly = C_FSWSP(rs2, offset)
  <-> "c.fswsp" ^ spc() ^ f_reg(rs2) ^ sep() ^ dec_bits_8(offset) ^ "(sp)"

union clause instruction = C_FLD : (reg, reg, bits(8))
function clause execute C_FLD(rd, rs1, offset) = {
  need_floats();
  D(rd) = load(X(rs1) + zero_extend(offset), 8)
}
mapping clause compressed_encoding = C_FLD(0b01 @ rd, 0b01 @ rs1, doubles @ 0b000)
  <-> 0b001 @ doubles[2..0] @ rs1 @ doubles[4..3] @ rd @ 0b00 when has_zcd
mapping clause assembly = C_FLD(rd, rs1, offset)
  <-> "c.fld" ^ spc() ^ f_reg(rd) ^ sep() ^ dec_bits_8(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_FSD : (reg, reg, bits(8))
function clause execute C_FSD(rs2, rs1, offset) = {
  need_floats();
  store(X(rs1) + zero_extend(offset), 8, D(rs2))
}
mapping clause compressed_encoding = C_FSD(0b01 @ rs2, 0b01 @ rs1, doubles @ 0b000)
  <-> 0b101 @ doubles[2..0] @ rs1 @ doubles[4..3] @ rs2 @ 0b00 when has_zcd
mapping clause assembly = C_FSD(rs2, rs1, offset)
  <-> "c.fsd" ^ spc() ^ f_reg(rs2) ^ sep() ^ dec_bits_8(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = C_FLDSP : (reg, bits(9))
function clause execute C_FLDSP(rd, offset) = {
  need_floats();
  D(rd) = load(X(sp) + zero_extend(offset), 8)
}
mapping clause compressed_encoding = C_FLDSP(rd, doubles @ 0b000)
  <-> 0b001 @ doubles[2] @ rd @ doubles[1..0] @ doubles[5..3] @ 0b10 when has_zcd
mapping clause assembly = C_FLDSP(rd, offset)
  <-> "c.fldsp" ^ spc() ^ f_reg(rd) ^ sep() ^ dec_bits_9(offset) ^ "(sp)"

union clause instruction = C_FSDSP : (reg, bits(9))
function clause execute C_FSDSP(rs2, offset) = {
  need_floats();
  store(X(sp) + zero_extend(offset), 8, D(rs2))
}
mapping clause compressed_encoding = C_FSDSP(rs2, doubles @ 0b000)
  <-> 0b101 @ doubles[2..0] @ doubles[5..3] @ rs2 @ 0b10 when has_zcd
mapping clause assembly = C_FSDSP(rs2, offset)
  <-> "c.fsdsp" ^ spc() ^ f_reg(rs2) ^ sep() ^ dec_bits_9(offset) ^ "(sp)"

union clause instruction = C_ADDI : (reg, bits(6))
function clause execute C_ADDI(rd, imm) =
  X(rd) = X(rd) + sign_extend(imm)
mapping clause compressed_encoding = C_ADDI(rd, imm) <-> 0b000 @ imm[5] @ rd @ imm[4..0] @ 0b01
mapping clause assembly = C_ADDI(rd, imm) <-> "c.addi" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_6(imm)

union clause instruction = C_ADDIW : (reg, bits(6))
function clause execute C_ADDIW(rd, imm) =
  W(rd) = W(rd) + sign_extend(imm)
mapping clause compressed_encoding = C_ADDIW(rd, imm)
  <-> 0b001 @ imm[5] @ rd @ imm[4..0] @ 0b01 when rv64 & rd != zero
mapping clause assembly = C_ADDIW(rd, imm) <-> "c.addiw" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_6(imm)

union clause instruction = C_LI : (reg, bits(6))
function clause execute C_LI(rd, imm) =
  X(rd) = sign_extend(imm)
mapping clause compressed_encoding = C_LI(rd, imm) <-> 0b010 @ imm[5] @ rd @ imm[4..0] @ 0b01
mapping clause assembly = C_LI(rd, imm) <-> "c.li" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_6(imm)

union clause instruction = C_ADDI16SP : bits(10)
function clause execute C_ADDI16SP(imm) =
  X(sp) = X(sp) + sign_extend(imm)
mapping clause compressed_encoding = C_ADDI16SP(quads @ 0x0)
  <-> 0b011 @ quads[5] @ 0b00010 @ quads[0] @ quads[2] @ quads[4..3] @ quads[1] @ 0b01 when quads != 0b000000
mapping clause assembly = C_ADDI16SP(imm) <-> "c.addi16sp" ^ spc() ^ "sp" ^ sep() ^ dec_bits_signed_10(imm)

// Assembly shows the immediate of C.LUI as the 20 bits that LUI would have.
mapping upper_immediate : bits(6) <-> bits(20) = {
  0b0 @ low : bits(5) <-> 0b000000000000000 @ low : bits(5),
  0b1 @ low : bits(5) <-> 0b111111111111111 @ low : bits(5),
}

union clause instruction = C_LUI : (reg, bits(6))
function clause execute C_LUI(rd, imm) =
  X(rd) = sign_extend(imm @ 0x000)
mapping clause compressed_encoding = C_LUI(rd, imm)
  <-> 0b011 @ imm[5] @ rd @ imm[4..0] @ 0b01 when rd != sp & imm != 0b000000
mapping clause assembly = C_LUI(rd, imm) <-> "c.lui" ^ spc() ^ x_reg(rd) ^ sep() ^ hex_bits_20(upper_immediate(imm))

union clause instruction = C_SLLI : (reg, bits(6))
function clause execute C_SLLI(rd, shamt) =
  X(rd) = X(rd) << shamt
mapping clause compressed_encoding = C_SLLI(rd, shamt)
  <-> 0b000 @ shamt[5] @ rd @ shamt[4..0] @ 0b10 when fits(shamt)
mapping clause assembly = C_SLLI(rd, shamt) <-> "c.slli" ^ spc() ^ x_reg(rd) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = C_SRLI : (reg, bits(6))
function clause execute C_SRLI(rd, shamt) =
  X(rd) = X(rd) >> shamt
mapping clause compressed_encoding = C_SRLI(0b01 @ rd, shamt)
  <-> 0b100 @ shamt[5] @ 0b00 @ rd @ shamt[4..0] @ 0b01 when fits(shamt)
mapping clause assembly = C_SRLI(rd, shamt) <-> "c.srli" ^ spc() ^ x_reg(rd) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = C_SRAI : (reg, bits(6))
function clause execute C_SRAI(rd, shamt) =
  X(rd) = X(rd) >>_s shamt
mapping clause compressed_encoding = C_SRAI(0b01 @ rd, shamt)
  <-> 0b100 @ shamt[5] @ 0b01 @ rd @ shamt[4..0] @ 0b01 when fits(shamt)
mapping clause assembly = C_SRAI(rd, shamt) <-> "c.srai" ^ spc() ^ x_reg(rd) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = C_ANDI : (reg, bits(6))
function clause execute C_ANDI(rd, imm) =
  X(rd) = X(rd) & sign_extend(imm)
mapping clause compressed_encoding = C_ANDI(0b01 @ rd, imm) <-> 0b100 @ imm[5] @ 0b10 @ rd @ imm[4..0] @ 0b01
mapping clause assembly = C_ANDI(rd, imm) <-> "c.andi" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_6(imm)

union clause instruction = C_SUB : (reg, reg)
function clause execute C_SUB(rd, rs2) =
  X(rd) = X(rd) - X(rs2)
mapping clause compressed_encoding = C_SUB(0b01 @ rd, 0b01 @ rs2) <-> 0b100011 @ rd @ 0b00 @ rs2 @ 0b01
mapping clause assembly = C_SUB(rd, rs2) <-> "c.sub" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2)

union clause instruction = C_XOR : (reg, reg)
function clause execute C_XOR(rd, rs2) =
  X(rd) = X(rd) ^ X(rs2)
mapping clause compressed_encoding = C_XOR(0b01 @ rd, 0b01 @ rs2) <-> 0b100011 @ rd @ 0b01 @ rs2 @ 0b01
mapping clause assembly = C_XOR(rd, rs2) <-> "c.xor" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2)

union clause instruction = C_OR : (reg, reg)
function clause execute C_OR(rd, rs2) =
  X(rd) = X(rd) | X(rs2)
mapping clause compressed_encoding = C_OR(0b01 @ rd, 0b01 @ rs2) <-> 0b100011 @ rd @ 0b10 @ rs2 @ 0b01
mapping clause assembly = C_OR(rd, rs2) <-> "c.or" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2)

union clause instruction = C_AND : (reg, reg)
function clause execute C_AND(rd, rs2) =
  X(rd) = X(rd) & X(rs2)
mapping clause compressed_encoding = C_AND(0b01 @ rd, 0b01 @ rs2) <-> 0b100011 @ rd @ 0b11 @ rs2 @ 0b01
mapping clause assembly = C_AND(rd, rs2) <-> "c.and" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2)

union clause instruction = C_SUBW : (reg, reg)
function clause execute C_SUBW(rd, rs2) =
  W(rd) = W(rd) - W(rs2)
mapping clause compressed_encoding = C_SUBW(0b01 @ rd, 0b01 @ rs2) <-> 0b100111 @ rd @ 0b00 @ rs2 @ 0b01 when rv64
mapping clause assembly = C_SUBW(rd, rs2) <-> "c.subw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2)

union clause instruction = C_ADDW : (reg, reg)
function clause execute C_ADDW(rd, rs2) =
  W(rd) = W(rd) + W(rs2)
mapping clause compressed_encoding = C_ADDW(0b01 @ rd, 0b01 @ rs2) <-> 0b100111 @ rd @ 0b01 @ rs2 @ 0b01 when rv64
mapping clause assembly = C_ADDW(rd, rs2) <-> "c.addw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2)

union clause instruction = C_MV : (reg, reg)
function clause execute C_MV(rd, rs2) =
  X(rd) = X(rs2)
mapping clause compressed_encoding = C_MV(rd, rs2) <-> 0b1000 @ rd @ rs2 @ 0b10 when rs2 != zero
mapping clause assembly = C_MV(rd, rs2) <-> "c.mv" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2)

union clause instruction = C_ADD : (reg, reg)
function clause execute C_ADD(rd, rs2) =
  X(rd) = X(rd) + X(rs2)
mapping clause compressed_encoding = C_ADD(rd, rs2) <-> 0b1001 @ rd @ rs2 @ 0b10 when rs2 != zero
mapping clause assembly = C_ADD(rd, rs2) <-> "c.add" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2)

union clause instruction = C_J : bits(12)
function clause execute C_J(offset) =
  jump(pc + sign_extend(offset))
mapping clause compressed_encoding = C_J(halves @ 0b0)
  <-> 0b101 @ halves[10] @ halves[3] @ halves[8..7] @ halves[9] @ halves[5] @ halves[6] @ halves[2..0] @ halves[4] @ 0b01
mapping clause assembly = C_J(offset) <-> "c.j" ^ spc() ^ dec_bits_signed_12(offset)

// RV64 gives this encoding to C.ADDIW.
union clause instruction = C_JAL : bits(12)
function clause execute C_JAL(offset) =
  jump_and_link(ra, pc + sign_extend(offset))
mapping clause compressed_encoding = C_JAL(halves @ 0b0)
  <-> 0b001 @ halves[10] @ halves[3] @ halves[8..7] @ halves[9] @ halves[5] @ halves[6] @ halves[2..0] @ halves[4] @ 0b01 when rv32
mapping clause assembly = C_JAL(offset) <-> "c.jal" ^ spc() ^ dec_bits_signed_12(offset)

union clause instruction = C_JR : reg
function clause execute C_JR(rs1) =
  jump(even(X(rs1)))
mapping clause compressed_encoding = C_JR(rs1) <-> 0b1000 @ rs1 @ 0b00000_10 when rs1 != zero
mapping clause assembly = C_JR(rs1) <-> "c.jr" ^ spc() ^ x_reg(rs1)

union clause instruction = C_JALR : reg
function clause execute C_JALR(rs1) =
  jump_and_link(ra, even(X(rs1)))
mapping clause compressed_encoding = C_JALR(rs1) <-> 0b1001 @ rs1 @ 0b00000_10 when rs1 != zero
mapping clause assembly = C_JALR(rs1) <-> "c.jalr" ^ spc() ^ x_reg(rs1)

union clause instruction = C_BEQZ : (reg, bits(9))
function clause execute C_BEQZ(rs1, offset) =
  if X(rs1) == zeros() then jump(pc + sign_extend(offset))
mapping clause compressed_encoding = C_BEQZ(0b01 @ rs1, halves @ 0b0)
  <-> 0b110 @ halves[7] @ halves[3..2] @ rs1 @ halves[6..5] @ halves[1..0] @ halves[4] @ 0b01
mapping clause assembly = C_BEQZ(rs1, offset) <-> "c.beqz" ^ spc() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_9(offset)

union clause instruction = C_BNEZ : (reg, bits(9))
function clause execute C_BNEZ(rs1, offset) =
  if X(rs1) != zeros() then jump(pc + sign_extend(offset))
mapping clause compressed_encoding = C_BNEZ(0b01 @ rs1, halves @ 0b0)
  <-> 0b111 @ halves[7] @ halves[3..2] @ rs1 @ halves[6..5] @ halves[1..0] @ halves[4] @ 0b01
mapping clause assembly = C_BNEZ(rs1, offset) <-> "c.bnez" ^ spc() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_9(offset)

union clause instruction = C_EBREAK : unit
function clause execute C_EBREAK() =
  raise(Breakpoint, pc, "EBREAK always traps")
mapping clause compressed_encoding = C_EBREAK() <-> 0x9002
mapping clause assembly = C_EBREAK() <-> "c.ebreak"
