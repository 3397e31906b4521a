// The extensions of one or two instructions: Zicond, Zawrs and Zimop.

union clause instruction = CZERO_EQZ : (reg, reg, reg)
function clause execute CZERO_EQZ(rd, rs1, rs2) =
  X(rd) = if X(rs2) == zeros() then zeros() else X(rs1)
mapping clause encoding = CZERO_EQZ(rd, rs1, rs2) <-> 0b0000111 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0110011 when has_zicond
mapping clause assembly = CZERO_EQZ(rd, rs1, rs2)
  <-> "czero.eqz" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = CZERO_NEZ : (reg, reg, reg)
function clause execute CZERO_NEZ(rd, rs1, rs2) =
  X(rd) = if X(rs2) != zeros() then zeros() else X(rs1)
mapping clause encoding = CZERO_NEZ(rd, rs1, rs2) <-> 0b0000111 @ rs2 @ rs1 @ 0b111 @ rd @ 0b0110011 when has_zicond
mapping clause assembly = CZERO_NEZ(rd, rs1, rs2)
  <-> "czero.nez" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

// A wait for a reservation may end for any reason, and here it ends at once.
union clause instruction = WRS_NTO : unit
function clause execute WRS_NTO() =
  ()
mapping clause encoding = WRS_NTO() <-> 0x00d00073 when has_zawrs
mapping clause assembly = WRS_NTO() <-> "wrs.nto"

union clause instruction = WRS_STO : unit
function clause execute WRS_STO() =
  ()
mapping clause encoding = WRS_STO() <-> 0x01d00073 when has_zawrs
mapping clause assembly = WRS_STO() <-> "wrs.sto"

// A later extension may give these a meaning.
union clause instruction = MOP_R : (reg, reg, bits(5))
function clause execute MOP_R(rd, rs1, imm) =
  X(rd) = zeros()
mapping clause encoding = MOP_R(rd, rs1, imm)
  <-> 0b1 @ imm[4] @ 0b00 @ imm[3..2] @ 0b0111 @ imm[1..0] @ rs1 @ 0b100 @ rd @ 0b1110011 when has_zimop
mapping clause assembly = MOP_R(rd, rs1, imm) <-> "mop.r." ^ dec_bits_5(imm) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = MOP_RR : (reg, reg, reg, bits(3))
function clause execute MOP_RR(rd, rs1, rs2, imm) =
  X(rd) = zeros()
mapping clause encoding = MOP_RR(rd, rs1, rs2, imm)
  <-> 0b1 @ imm[2] @ 0b00 @ imm[1..0] @ 0b1 @ rs2 @ rs1 @ 0b100 @ rd @ 0b1110011 when has_zimop
mapping clause assembly = MOP_RR(rd, rs1, rs2, imm)
  <-> "mop.rr." ^ dec_bits_3(imm) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)
