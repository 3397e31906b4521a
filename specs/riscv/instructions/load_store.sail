// Integer loads and stores, and fences. A load into x0 still happens, and can still fault.

union clause instruction = LB : (reg, reg, bits(12))
function clause execute LB(rd, rs1, offset) =
  X(rd) = sign_extend(load(X(rs1) + sign_extend(offset), 1))
mapping clause encoding = LB(rd, rs1, offset) <-> offset @ rs1 @ 0b000 @ rd @ 0b0000011
mapping clause assembly = LB(rd, rs1, offset)
  <-> "lb" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = LH : (reg, reg, bits(12))
function clause execute LH(rd, rs1, offset) =
  X(rd) = sign_extend(load(X(rs1) + sign_extend(offset), 2))
mapping clause encoding = LH(rd, rs1, offset) <-> offset @ rs1 @ 0b001 @ rd @ 0b0000011
mapping clause assembly = LH(rd, rs1, offset)
  <-> "lh" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = LW : (reg, reg, bits(12))
function clause execute LW(rd, rs1, offset) =
  X(rd) = sign_extend(load(X(rs1) + sign_extend(offset), 4))
mapping clause encoding = LW(rd, rs1, offset) <-> offset @ rs1 @ 0b010 @ rd @ 0b0000011
mapping clause assembly = LW(rd, rs1, offset)
  <-> "lw" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = LD : (reg, reg, bits(12))
function clause execute LD(rd, rs1, offset) =
  X(rd) = narrow(load(X(rs1) + sign_extend(offset), 8))
mapping clause encoding = LD(rd, rs1, offset) <-> offset @ rs1 @ 0b011 @ rd @ 0b0000011 when rv64
mapping clause assembly = LD(rd, rs1, offset)
  <-> "ld" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = LBU : (reg, reg, bits(12))
function clause execute LBU(rd, rs1, offset) =
  X(rd) = zero_extend(load(X(rs1) + sign_extend(offset), 1))
mapping clause encoding = LBU(rd, rs1, offset) <-> offset @ rs1 @ 0b100 @ rd @ 0b0000011
mapping clause assembly = LBU(rd, rs1, offset)
  <-> "lbu" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = LHU : (reg, reg, bits(12))
function clause execute LHU(rd, rs1, offset) =
  X(rd) = zero_extend(load(X(rs1) + sign_extend(offset), 2))
mapping clause encoding = LHU(rd, rs1, offset) <-> offset @ rs1 @ 0b101 @ rd @ 0b0000011
mapping clause assembly = LHU(rd, rs1, offset)
  <-> "lhu" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = LWU : (reg, reg, bits(12))
function clause execute LWU(rd, rs1, offset) =
  X(rd) = zero_extend(load(X(rs1) + sign_extend(offset), 4))
mapping clause encoding = LWU(rd, rs1, offset) <-> offset @ rs1 @ 0b110 @ rd @ 0b0000011 when rv64
mapping clause assembly = LWU(rd, rs1, offset)
  <-> "lwu" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = SB : (reg, reg, bits(12))
function clause execute SB(rs2, rs1, offset) =
  store(X(rs1) + sign_extend(offset), 1, X(rs2)[7..0])
mapping clause encoding = SB(rs2, rs1, offset) <-> offset[11..5] @ rs2 @ rs1 @ 0b000 @ offset[4..0] @ 0b0100011
mapping clause assembly = SB(rs2, rs1, offset)
  <-> "sb" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = SH : (reg, reg, bits(12))
function clause execute SH(rs2, rs1, offset) =
  store(X(rs1) + sign_extend(offset), 2, X(rs2)[15..0])
mapping clause encoding = SH(rs2, rs1, offset) <-> offset[11..5] @ rs2 @ rs1 @ 0b001 @ offset[4..0] @ 0b0100011
mapping clause assembly = SH(rs2, rs1, offset)
  <-> "sh" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = SW : (reg, reg, bits(12))
function clause execute SW(rs2, rs1, offset) =
  store(X(rs1) + sign_extend(offset), 4, X(rs2)[31..0])
mapping clause encoding = SW(rs2, rs1, offset) <-> offset[11..5] @ rs2 @ rs1 @ 0b010 @ offset[4..0] @ 0b0100011
mapping clause assembly = SW(rs2, rs1, offset)
  <-> "sw" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = SD : (reg, reg, bits(12))
function clause execute SD(rs2, rs1, offset) =
  store(X(rs1) + sign_extend(offset), 8, widen(X(rs2)))
mapping clause encoding = SD(rs2, rs1, offset)
  <-> offset[11..5] @ rs2 @ rs1 @ 0b011 @ offset[4..0] @ 0b0100011 when rv64
mapping clause assembly = SD(rs2, rs1, offset)
  <-> "sd" ^ spc() ^ x_reg(rs2) ^ sep() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"

// Orders everything except an earlier store with a later load.
union clause instruction = FENCE_TSO : unit
function clause execute FENCE_TSO() = {
  host_fence(0b0010, 0b0011);
  host_fence(0b0001, 0b0001)
}
mapping clause encoding = FENCE_TSO() <-> 0x8330000f
mapping clause assembly = FENCE_TSO() <-> "fence.tso"

// The other fields are reserved, and a hart must ignore them.
union clause instruction = FENCE : (bits(4), bits(4))
function clause execute FENCE(pred, succ) =
  host_fence(pred, succ)
mapping clause encoding = FENCE(pred, succ) <-> 0x0 @ pred @ succ @ 0x0000f
mapping clause encoding =
  backwards _ : bits(4) @ pred : bits(4) @ succ : bits(4) @ _ : bits(5) @ 0b000 @ _ : bits(5) @ 0b0001111 => FENCE(pred, succ)
mapping clause assembly = FENCE(pred, succ) <-> "fence" ^ spc() ^ fence_set(pred) ^ sep() ^ fence_set(succ)

// This hart's fetches always see its earlier stores, so there is nothing to do.
union clause instruction = FENCE_I : unit
function clause execute FENCE_I() =
  ()
mapping clause encoding = FENCE_I() <-> 0x0000100f when has_zifencei
mapping clause encoding = backwards _ : bits(17) @ 0b001 @ _ : bits(5) @ 0b0001111 if has_zifencei => FENCE_I()
mapping clause assembly = FENCE_I() <-> "fence.i"
