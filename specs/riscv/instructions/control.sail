// Jumps and branches. An offset counts bytes from this instruction. Its bit 0 is not stored, so
// `halves` in an encoding is the offset without that bit.

// rd is written last: it may also be the base register, and the jump may trap.
function jump_and_link(rd : reg, target : xbits) -> unit = {
  let link = next_pc;
  jump(target);
  X(rd) = link
}

function even(address : xbits) -> xbits = [address with 0 = 0b0]

union clause instruction = JAL : (reg, bits(21))
function clause execute JAL(rd, offset) =
  jump_and_link(rd, pc + sign_extend(offset))
mapping clause encoding = JAL(rd, halves @ 0b0)
  <-> halves[19] @ halves[9..0] @ halves[10] @ halves[18..11] @ rd @ 0b1101111
mapping clause assembly = JAL(rd, offset) <-> "jal" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_21(offset)

// An odd target does not trap: its low bit is dropped.
union clause instruction = JALR : (reg, reg, bits(12))
function clause execute JALR(rd, rs1, offset) =
  jump_and_link(rd, even(X(rs1) + sign_extend(offset)))
mapping clause encoding = JALR(rd, rs1, offset) <-> offset @ rs1 @ 0b000 @ rd @ 0b1100111
mapping clause assembly = JALR(rd, rs1, offset)
  <-> "jalr" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = BEQ : (reg, reg, bits(13))
function clause execute BEQ(rs1, rs2, offset) =
  if X(rs1) == X(rs2) then jump(pc + sign_extend(offset))
mapping clause encoding = BEQ(rs1, rs2, halves @ 0b0)
  <-> halves[11] @ halves[9..4] @ rs2 @ rs1 @ 0b000 @ halves[3..0] @ halves[10] @ 0b1100011
mapping clause assembly = BEQ(rs1, rs2, offset)
  <-> "beq" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_13(offset)

union clause instruction = BNE : (reg, reg, bits(13))
function clause execute BNE(rs1, rs2, offset) =
  if X(rs1) != X(rs2) then jump(pc + sign_extend(offset))
mapping clause encoding = BNE(rs1, rs2, halves @ 0b0)
  <-> halves[11] @ halves[9..4] @ rs2 @ rs1 @ 0b001 @ halves[3..0] @ halves[10] @ 0b1100011
mapping clause assembly = BNE(rs1, rs2, offset)
  <-> "bne" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_13(offset)

union clause instruction = BLT : (reg, reg, bits(13))
function clause execute BLT(rs1, rs2, offset) =
  if X(rs1) <_s X(rs2) then jump(pc + sign_extend(offset))
mapping clause encoding = BLT(rs1, rs2, halves @ 0b0)
  <-> halves[11] @ halves[9..4] @ rs2 @ rs1 @ 0b100 @ halves[3..0] @ halves[10] @ 0b1100011
mapping clause assembly = BLT(rs1, rs2, offset)
  <-> "blt" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_13(offset)

union clause instruction = BGE : (reg, reg, bits(13))
function clause execute BGE(rs1, rs2, offset) =
  if X(rs1) >=_s X(rs2) then jump(pc + sign_extend(offset))
mapping clause encoding = BGE(rs1, rs2, halves @ 0b0)
  <-> halves[11] @ halves[9..4] @ rs2 @ rs1 @ 0b101 @ halves[3..0] @ halves[10] @ 0b1100011
mapping clause assembly = BGE(rs1, rs2, offset)
  <-> "bge" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_13(offset)

union clause instruction = BLTU : (reg, reg, bits(13))
function clause execute BLTU(rs1, rs2, offset) =
  if X(rs1) <_u X(rs2) then jump(pc + sign_extend(offset))
mapping clause encoding = BLTU(rs1, rs2, halves @ 0b0)
  <-> halves[11] @ halves[9..4] @ rs2 @ rs1 @ 0b110 @ halves[3..0] @ halves[10] @ 0b1100011
mapping clause assembly = BLTU(rs1, rs2, offset)
  <-> "bltu" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_13(offset)

union clause instruction = BGEU : (reg, reg, bits(13))
function clause execute BGEU(rs1, rs2, offset) =
  if X(rs1) >=_u X(rs2) then jump(pc + sign_extend(offset))
mapping clause encoding = BGEU(rs1, rs2, halves @ 0b0)
  <-> halves[11] @ halves[9..4] @ rs2 @ rs1 @ 0b111 @ halves[3..0] @ halves[10] @ 0b1100011
mapping clause assembly = BGEU(rs1, rs2, offset)
  <-> "bgeu" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_13(offset)
