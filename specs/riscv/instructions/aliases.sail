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
mapping clause assembly = ADD(0b00000, 0b00000, 0b00010) <-> "ntl.p1"
mapping clause assembly = ADD(0b00000, 0b00000, 0b00011) <-> "ntl.pall"
mapping clause assembly = ADD(0b00000, 0b00000, 0b00100) <-> "ntl.s1"
mapping clause assembly = ADD(0b00000, 0b00000, 0b00101) <-> "ntl.all"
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

mapping clause assembly = CSRRW(0b00000, 0b00000, 0xc00) <-> "unimp"
mapping clause assembly = CSRRS(rd, 0b00000, 0x003) <-> "frcsr" ^ spc() ^ x_reg(rd)
mapping clause assembly = CSRRW(0b00000, rs1, 0x003) <-> "fscsr" ^ spc() ^ x_reg(rs1)
mapping clause assembly = CSRRW(rd, rs1, 0x003) <-> "fscsr" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = CSRRS(rd, 0b00000, 0x002) <-> "frrm" ^ spc() ^ x_reg(rd)
mapping clause assembly = CSRRW(0b00000, rs1, 0x002) <-> "fsrm" ^ spc() ^ x_reg(rs1)
mapping clause assembly = CSRRW(rd, rs1, 0x002) <-> "fsrm" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = CSRRWI(0b00000, imm, 0x002) <-> "fsrmi" ^ spc() ^ dec_bits_5(imm)
mapping clause assembly = CSRRWI(rd, imm, 0x002) <-> "fsrmi" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRS(rd, 0b00000, 0x001) <-> "frflags" ^ spc() ^ x_reg(rd)
mapping clause assembly = CSRRW(0b00000, rs1, 0x001) <-> "fsflags" ^ spc() ^ x_reg(rs1)
mapping clause assembly = CSRRW(rd, rs1, 0x001) <-> "fsflags" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = CSRRWI(0b00000, imm, 0x001) <-> "fsflagsi" ^ spc() ^ dec_bits_5(imm)
mapping clause assembly = CSRRWI(rd, imm, 0x001) <-> "fsflagsi" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRS(rd, 0b00000, 0xc80) <-> "rdcycleh" ^ spc() ^ x_reg(rd)
mapping clause assembly = CSRRS(rd, 0b00000, 0xc81) <-> "rdtimeh" ^ spc() ^ x_reg(rd)
mapping clause assembly = CSRRS(rd, 0b00000, 0xc82) <-> "rdinstreth" ^ spc() ^ x_reg(rd)

mapping clause assembly = FLT_S(rd, rs1, rs2) <-> "fgt.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs1)
mapping clause assembly = FLE_S(rd, rs1, rs2) <-> "fge.s" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs1)
mapping clause assembly = FLT_D(rd, rs1, rs2) <-> "fgt.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs1)
mapping clause assembly = FLE_D(rd, rs1, rs2) <-> "fge.d" ^ spc() ^ x_reg(rd) ^ sep() ^ f_reg(rs2) ^ sep() ^ f_reg(rs1)
mapping clause assembly = SLT(rd, rs1, rs2) <-> "sgt" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ x_reg(rs1)
mapping clause assembly = SLTU(rd, rs1, rs2) <-> "sgtu" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ x_reg(rs1)
mapping clause assembly = JALR(0b00000, rs1, offset) <-> "jr" ^ spc() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"
mapping clause assembly = JALR(0b00001, rs1, offset) <-> "jalr" ^ spc() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"
mapping clause assembly = JALR(rd, rs1, 0x000) <-> "jalr" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)
mapping clause assembly = JALR(rd, rs1, offset)
  <-> "jalr" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ dec_bits_signed_12(offset)

// objdump leaves out the `i` before an immediate operand, and the GNU assembler reads that.

mapping two_regs : (reg, reg) <-> string = { (rd, rs1) <-> spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() }

mapping clause assembly = ADDI(rd, rs1, imm) <-> "add" ^ two_regs(rd, rs1) ^ dec_bits_signed_12(imm)
mapping clause assembly = ADDIW(rd, rs1, imm) <-> "addw" ^ two_regs(rd, rs1) ^ dec_bits_signed_12(imm)
mapping clause assembly = ANDI(rd, rs1, imm) <-> "and" ^ two_regs(rd, rs1) ^ dec_bits_signed_12(imm)
mapping clause assembly = ORI(rd, rs1, imm) <-> "or" ^ two_regs(rd, rs1) ^ dec_bits_signed_12(imm)
mapping clause assembly = XORI(rd, rs1, imm) <-> "xor" ^ two_regs(rd, rs1) ^ dec_bits_signed_12(imm)
mapping clause assembly = SLTI(rd, rs1, imm) <-> "slt" ^ two_regs(rd, rs1) ^ dec_bits_signed_12(imm)
mapping clause assembly = SLTIU(rd, rs1, imm) <-> "sltu" ^ two_regs(rd, rs1) ^ dec_bits_signed_12(imm)
mapping clause assembly = SLLI(rd, rs1, imm) <-> "sll" ^ two_regs(rd, rs1) ^ hex_bits_6(imm)
mapping clause assembly = SRLI(rd, rs1, imm) <-> "srl" ^ two_regs(rd, rs1) ^ hex_bits_6(imm)
mapping clause assembly = SRAI(rd, rs1, imm) <-> "sra" ^ two_regs(rd, rs1) ^ hex_bits_6(imm)
mapping clause assembly = RORI(rd, rs1, imm) <-> "ror" ^ two_regs(rd, rs1) ^ hex_bits_6(imm)
mapping clause assembly = BCLRI(rd, rs1, imm) <-> "bclr" ^ two_regs(rd, rs1) ^ hex_bits_6(imm)
mapping clause assembly = BEXTI(rd, rs1, imm) <-> "bext" ^ two_regs(rd, rs1) ^ hex_bits_6(imm)
mapping clause assembly = BINVI(rd, rs1, imm) <-> "binv" ^ two_regs(rd, rs1) ^ hex_bits_6(imm)
mapping clause assembly = BSETI(rd, rs1, imm) <-> "bset" ^ two_regs(rd, rs1) ^ hex_bits_6(imm)
mapping clause assembly = SLLIW(rd, rs1, imm) <-> "sllw" ^ two_regs(rd, rs1) ^ hex_bits_5(imm)
mapping clause assembly = SRLIW(rd, rs1, imm) <-> "srlw" ^ two_regs(rd, rs1) ^ hex_bits_5(imm)
mapping clause assembly = SRAIW(rd, rs1, imm) <-> "sraw" ^ two_regs(rd, rs1) ^ hex_bits_5(imm)
mapping clause assembly = RORIW(rd, rs1, imm) <-> "rorw" ^ two_regs(rd, rs1) ^ hex_bits_5(imm)
mapping clause assembly = CSRRWI(0b00000, imm, number) <-> "csrw" ^ spc() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRWI(rd, imm, number)
  <-> "csrrw" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRSI(0b00000, imm, number) <-> "csrs" ^ spc() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRSI(rd, imm, number)
  <-> "csrrs" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRCI(0b00000, imm, number) <-> "csrc" ^ spc() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)
mapping clause assembly = CSRRCI(rd, imm, number)
  <-> "csrrc" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)
