// Pseudo-instructions that stand for one instruction. These clauses come after the instructions'
// own, so they are read but never printed.

mapping clause assembly = ADDI(0b00000, 0b00000, 0x000) <-> "nop"
mapping clause assembly = C_ADDI(0b00000, 0b000000) <-> "c.nop"
mapping clause assembly = ADDI(rd, 0b00000, imm) <-> "li" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_12(imm)
mapping clause assembly = ADDI(rd, rs1, 0x000) <-> "mv" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = XORI(rd, rs1, 0xfff) <-> "not" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = SUB(rd, 0b00000, rs1) <-> "neg" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = SUBW(rd, 0b00000, rs1) <-> "negw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = ADDIW(rd, rs1, 0x000) <-> "sext.w" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = ANDI(rd, rs1, 0x0ff) <-> "zext.b" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = ADD_UW(rd, rs1, 0b00000) <-> "zext.w" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = SLTIU(rd, rs1, 0x001) <-> "seqz" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = SLTU(rd, 0b00000, rs1) <-> "snez" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = SLT(rd, rs1, 0b00000) <-> "sltz" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = SLT(rd, 0b00000, rs1) <-> "sgtz" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

mapping clause assembly = BEQ(rs1, 0b00000, offset) <-> "beqz" ^ spc() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = BNE(rs1, 0b00000, offset) <-> "bnez" ^ spc() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = BLT(rs1, 0b00000, offset) <-> "bltz" ^ spc() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = BGE(rs1, 0b00000, offset) <-> "bgez" ^ spc() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = BLT(0b00000, rs1, offset) <-> "bgtz" ^ spc() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = BGE(0b00000, rs1, offset) <-> "blez" ^ spc() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = BLT(rs1, rs2, offset) <-> "bgt" ^ spc() ^ x_reg(rs2) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = BGE(rs1, rs2, offset) <-> "ble" ^ spc() ^ x_reg(rs2) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = BLTU(rs1, rs2, offset) <-> "bgtu" ^ spc() ^ x_reg(rs2) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = BGEU(rs1, rs2, offset) <-> "bleu" ^ spc() ^ x_reg(rs2) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_13(offset)
mapping clause assembly = JAL(0b00000, offset) <-> "j" ^ spc() ^ dec_bits_signed_21(offset)
mapping clause assembly = JAL(0b00001, offset) <-> "jal" ^ spc() ^ dec_bits_signed_21(offset)
mapping clause assembly = JALR(0b00000, rs1, 0x000) <-> "jr" ^ spc() ^ x_reg(rs1)
mapping clause assembly = JALR(0b00001, rs1, 0x000) <-> "jalr" ^ spc() ^ x_reg(rs1)
mapping clause assembly = JALR(0b00000, 0b00001, 0x000) <-> "ret"

mapping clause assembly = FENCE(0xf, 0xf) <-> "fence"
mapping clause assembly = FENCE(0x1, 0x0) <-> "pause"
mapping clause assembly = SFENCE_VMA(0b00000, 0b00000) <-> "sfence.vma"
mapping clause assembly = SFENCE_VMA(rs1, 0b00000) <-> "sfence.vma" ^ spc() ^ x_reg(rs1)
mapping clause assembly = CSRRS(rd, 0b00000, number) <-> "csrr" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number)
mapping clause assembly = CSRRW(0b00000, rs1, number) <-> "csrw" ^ spc() ^ csr_name(number) ^ sep() ^ x_reg(rs1)
mapping clause assembly = CSRRWI(0b00000, imm, number) <-> "csrwi" ^ spc() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRS(0b00000, rs1, number) <-> "csrs" ^ spc() ^ csr_name(number) ^ sep() ^ x_reg(rs1)
mapping clause assembly = CSRRSI(0b00000, imm, number) <-> "csrsi" ^ spc() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRC(0b00000, rs1, number) <-> "csrc" ^ spc() ^ csr_name(number) ^ sep() ^ x_reg(rs1)
mapping clause assembly = CSRRCI(0b00000, imm, number) <-> "csrci" ^ spc() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRS(rd, 0b00000, 0xc00) <-> "rdcycle" ^ spc() ^ x_reg(rd)
mapping clause assembly = CSRRS(rd, 0b00000, 0xc01) <-> "rdtime" ^ spc() ^ x_reg(rd)
mapping clause assembly = CSRRS(rd, 0b00000, 0xc02) <-> "rdinstret" ^ spc() ^ x_reg(rd)

mapping clause assembly = backwards "fmv.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) => FSGNJ_S(rd, rs1, rs1)
mapping clause assembly = backwards "fneg.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) => FSGNJN_S(rd, rs1, rs1)
mapping clause assembly = backwards "fabs.s" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) => FSGNJX_S(rd, rs1, rs1)
mapping clause assembly = backwards "fmv.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) => FSGNJ_D(rd, rs1, rs1)
mapping clause assembly = backwards "fneg.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) => FSGNJN_D(rd, rs1, rs1)
mapping clause assembly = backwards "fabs.d" ^ spc() ^ f_reg(rd) ^ sep() ^ f_reg(rs1) => FSGNJX_D(rd, rs1, rs1)
