// Arithmetic and logic of the base ISA.

// A shift uses only as many bits of its amount as it takes to count to XLEN.
function amount(r : reg) -> bits(6) = if rv64 then X(r)[5..0] else 0b0 @ X(r)[4..0]
function fits(shamt : bits(6)) -> bool = rv64 | shamt[5] == 0b0

union clause instruction = ADDI : (reg, reg, bits(12))
function clause execute ADDI(rd, rs1, imm) =
  X(rd) = X(rs1) + sign_extend(imm)
mapping clause encoding = ADDI(rd, rs1, imm) <-> imm @ rs1 @ 0b000 @ rd @ 0b0010011
mapping clause assembly = ADDI(rd, rs1, imm)
  <-> "addi" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_12(imm)

union clause instruction = SLTI : (reg, reg, bits(12))
function clause execute SLTI(rd, rs1, imm) =
  X(rd) = one_if(X(rs1) <_s sign_extend(imm))
mapping clause encoding = SLTI(rd, rs1, imm) <-> imm @ rs1 @ 0b010 @ rd @ 0b0010011
mapping clause assembly = SLTI(rd, rs1, imm)
  <-> "slti" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_12(imm)

// The comparison is unsigned, but the immediate is still sign-extended.
union clause instruction = SLTIU : (reg, reg, bits(12))
function clause execute SLTIU(rd, rs1, imm) =
  X(rd) = one_if(X(rs1) <_u sign_extend(imm))
mapping clause encoding = SLTIU(rd, rs1, imm) <-> imm @ rs1 @ 0b011 @ rd @ 0b0010011
mapping clause assembly = SLTIU(rd, rs1, imm)
  <-> "sltiu" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_12(imm)

union clause instruction = XORI : (reg, reg, bits(12))
function clause execute XORI(rd, rs1, imm) =
  X(rd) = X(rs1) ^ sign_extend(imm)
mapping clause encoding = XORI(rd, rs1, imm) <-> imm @ rs1 @ 0b100 @ rd @ 0b0010011
mapping clause assembly = XORI(rd, rs1, imm)
  <-> "xori" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_12(imm)

union clause instruction = ORI : (reg, reg, bits(12))
function clause execute ORI(rd, rs1, imm) =
  X(rd) = X(rs1) | sign_extend(imm)
mapping clause encoding = ORI(rd, rs1, imm) <-> imm @ rs1 @ 0b110 @ rd @ 0b0010011
mapping clause assembly = ORI(rd, rs1, imm)
  <-> "ori" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_12(imm)

union clause instruction = ANDI : (reg, reg, bits(12))
function clause execute ANDI(rd, rs1, imm) =
  X(rd) = X(rs1) & sign_extend(imm)
mapping clause encoding = ANDI(rd, rs1, imm) <-> imm @ rs1 @ 0b111 @ rd @ 0b0010011
mapping clause assembly = ANDI(rd, rs1, imm)
  <-> "andi" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_12(imm)

union clause instruction = SLLI : (reg, reg, bits(6))
function clause execute SLLI(rd, rs1, shamt) =
  X(rd) = X(rs1) << shamt
mapping clause encoding = SLLI(rd, rs1, shamt) <-> 0b000000 @ shamt @ rs1 @ 0b001 @ rd @ 0b0010011 when fits(shamt)
mapping clause assembly = SLLI(rd, rs1, shamt)
  <-> "slli" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = SRLI : (reg, reg, bits(6))
function clause execute SRLI(rd, rs1, shamt) =
  X(rd) = X(rs1) >> shamt
mapping clause encoding = SRLI(rd, rs1, shamt) <-> 0b000000 @ shamt @ rs1 @ 0b101 @ rd @ 0b0010011 when fits(shamt)
mapping clause assembly = SRLI(rd, rs1, shamt)
  <-> "srli" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = SRAI : (reg, reg, bits(6))
function clause execute SRAI(rd, rs1, shamt) =
  X(rd) = X(rs1) >>_s shamt
mapping clause encoding = SRAI(rd, rs1, shamt) <-> 0b010000 @ shamt @ rs1 @ 0b101 @ rd @ 0b0010011 when fits(shamt)
mapping clause assembly = SRAI(rd, rs1, shamt)
  <-> "srai" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_6(shamt)

// On RV64 the top bit of the immediate fills the upper half.
union clause instruction = LUI : (reg, bits(20))
function clause execute LUI(rd, imm) =
  X(rd) = sign_extend(imm @ 0x000)
mapping clause encoding = LUI(rd, imm) <-> imm @ rd @ 0b0110111
mapping clause assembly = LUI(rd, imm) <-> "lui" ^ spc() ^ x_reg(rd) ^ sep() ^ hex_bits_20(imm)

union clause instruction = AUIPC : (reg, bits(20))
function clause execute AUIPC(rd, imm) =
  X(rd) = pc + sign_extend(imm @ 0x000)
mapping clause encoding = AUIPC(rd, imm) <-> imm @ rd @ 0b0010111
mapping clause assembly = AUIPC(rd, imm) <-> "auipc" ^ spc() ^ x_reg(rd) ^ sep() ^ hex_bits_20(imm)

union clause instruction = ADD : (reg, reg, reg)
function clause execute ADD(rd, rs1, rs2) =
  X(rd) = X(rs1) + X(rs2)
mapping clause encoding = ADD(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b000 @ rd @ 0b0110011
mapping clause assembly = ADD(rd, rs1, rs2) <-> "add" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SUB : (reg, reg, reg)
function clause execute SUB(rd, rs1, rs2) =
  X(rd) = X(rs1) - X(rs2)
mapping clause encoding = SUB(rd, rs1, rs2) <-> 0b0100000 @ rs2 @ rs1 @ 0b000 @ rd @ 0b0110011
mapping clause assembly = SUB(rd, rs1, rs2) <-> "sub" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = XOR : (reg, reg, reg)
function clause execute XOR(rd, rs1, rs2) =
  X(rd) = X(rs1) ^ X(rs2)
mapping clause encoding = XOR(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0110011
mapping clause assembly = XOR(rd, rs1, rs2) <-> "xor" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = OR : (reg, reg, reg)
function clause execute OR(rd, rs1, rs2) =
  X(rd) = X(rs1) | X(rs2)
mapping clause encoding = OR(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b110 @ rd @ 0b0110011
mapping clause assembly = OR(rd, rs1, rs2) <-> "or" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = AND : (reg, reg, reg)
function clause execute AND(rd, rs1, rs2) =
  X(rd) = X(rs1) & X(rs2)
mapping clause encoding = AND(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b111 @ rd @ 0b0110011
mapping clause assembly = AND(rd, rs1, rs2) <-> "and" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SLT : (reg, reg, reg)
function clause execute SLT(rd, rs1, rs2) =
  X(rd) = one_if(X(rs1) <_s X(rs2))
mapping clause encoding = SLT(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b010 @ rd @ 0b0110011
mapping clause assembly = SLT(rd, rs1, rs2) <-> "slt" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SLTU : (reg, reg, reg)
function clause execute SLTU(rd, rs1, rs2) =
  X(rd) = one_if(X(rs1) <_u X(rs2))
mapping clause encoding = SLTU(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b011 @ rd @ 0b0110011
mapping clause assembly = SLTU(rd, rs1, rs2)
  <-> "sltu" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SLL : (reg, reg, reg)
function clause execute SLL(rd, rs1, rs2) =
  X(rd) = X(rs1) << amount(rs2)
mapping clause encoding = SLL(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b001 @ rd @ 0b0110011
mapping clause assembly = SLL(rd, rs1, rs2) <-> "sll" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SRL : (reg, reg, reg)
function clause execute SRL(rd, rs1, rs2) =
  X(rd) = X(rs1) >> amount(rs2)
mapping clause encoding = SRL(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0110011
mapping clause assembly = SRL(rd, rs1, rs2) <-> "srl" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SRA : (reg, reg, reg)
function clause execute SRA(rd, rs1, rs2) =
  X(rd) = X(rs1) >>_s amount(rs2)
mapping clause encoding = SRA(rd, rs1, rs2) <-> 0b0100000 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0110011
mapping clause assembly = SRA(rd, rs1, rs2) <-> "sra" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

// RV64's word instructions. W reads the low 32 bits of a register, and sign-extends what it writes.

union clause instruction = ADDIW : (reg, reg, bits(12))
function clause execute ADDIW(rd, rs1, imm) =
  W(rd) = W(rs1) + sign_extend(imm)
mapping clause encoding = ADDIW(rd, rs1, imm) <-> imm @ rs1 @ 0b000 @ rd @ 0b0011011 when rv64
mapping clause assembly = ADDIW(rd, rs1, imm)
  <-> "addiw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_12(imm)

union clause instruction = SLLIW : (reg, reg, bits(5))
function clause execute SLLIW(rd, rs1, shamt) =
  W(rd) = W(rs1) << shamt
mapping clause encoding = SLLIW(rd, rs1, shamt) <-> 0b0000000 @ shamt @ rs1 @ 0b001 @ rd @ 0b0011011 when rv64
mapping clause assembly = SLLIW(rd, rs1, shamt)
  <-> "slliw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_5(shamt)

union clause instruction = SRLIW : (reg, reg, bits(5))
function clause execute SRLIW(rd, rs1, shamt) =
  W(rd) = W(rs1) >> shamt
mapping clause encoding = SRLIW(rd, rs1, shamt) <-> 0b0000000 @ shamt @ rs1 @ 0b101 @ rd @ 0b0011011 when rv64
mapping clause assembly = SRLIW(rd, rs1, shamt)
  <-> "srliw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_5(shamt)

union clause instruction = SRAIW : (reg, reg, bits(5))
function clause execute SRAIW(rd, rs1, shamt) =
  W(rd) = W(rs1) >>_s shamt
mapping clause encoding = SRAIW(rd, rs1, shamt) <-> 0b0100000 @ shamt @ rs1 @ 0b101 @ rd @ 0b0011011 when rv64
mapping clause assembly = SRAIW(rd, rs1, shamt)
  <-> "sraiw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_5(shamt)

union clause instruction = ADDW : (reg, reg, reg)
function clause execute ADDW(rd, rs1, rs2) =
  W(rd) = W(rs1) + W(rs2)
mapping clause encoding = ADDW(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b000 @ rd @ 0b0111011 when rv64
mapping clause assembly = ADDW(rd, rs1, rs2)
  <-> "addw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SUBW : (reg, reg, reg)
function clause execute SUBW(rd, rs1, rs2) =
  W(rd) = W(rs1) - W(rs2)
mapping clause encoding = SUBW(rd, rs1, rs2) <-> 0b0100000 @ rs2 @ rs1 @ 0b000 @ rd @ 0b0111011 when rv64
mapping clause assembly = SUBW(rd, rs1, rs2)
  <-> "subw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SLLW : (reg, reg, reg)
function clause execute SLLW(rd, rs1, rs2) =
  W(rd) = W(rs1) << X(rs2)[4..0]
mapping clause encoding = SLLW(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b001 @ rd @ 0b0111011 when rv64
mapping clause assembly = SLLW(rd, rs1, rs2)
  <-> "sllw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SRLW : (reg, reg, reg)
function clause execute SRLW(rd, rs1, rs2) =
  W(rd) = W(rs1) >> X(rs2)[4..0]
mapping clause encoding = SRLW(rd, rs1, rs2) <-> 0b0000000 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0111011 when rv64
mapping clause assembly = SRLW(rd, rs1, rs2)
  <-> "srlw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SRAW : (reg, reg, reg)
function clause execute SRAW(rd, rs1, rs2) =
  W(rd) = W(rs1) >>_s X(rs2)[4..0]
mapping clause encoding = SRAW(rd, rs1, rs2) <-> 0b0100000 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0111011 when rv64
mapping clause assembly = SRAW(rd, rs1, rs2)
  <-> "sraw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)
