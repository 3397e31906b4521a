// The M extension, in unbounded integers. Nothing here traps: a quotient by zero is all ones, a
// remainder by zero is the dividend, and the one quotient that overflows wraps to the dividend.

function high_half(product : int) -> xbits = get_slice_int(xlen, product, xlen)

union clause instruction = MUL : (reg, reg, reg)
function clause execute MUL(rd, rs1, rs2) =
  X(rd) = wrap(signed(X(rs1)) * signed(X(rs2)))
mapping clause encoding = MUL(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b000 @ rd @ 0b0110011 when has_m
mapping clause assembly = MUL(rd, rs1, rs2) <-> "mul" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = MULH : (reg, reg, reg)
function clause execute MULH(rd, rs1, rs2) =
  X(rd) = high_half(signed(X(rs1)) * signed(X(rs2)))
mapping clause encoding = MULH(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b001 @ rd @ 0b0110011 when has_m
mapping clause assembly = MULH(rd, rs1, rs2)
  <-> "mulh" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = MULHSU : (reg, reg, reg)
function clause execute MULHSU(rd, rs1, rs2) =
  X(rd) = high_half(signed(X(rs1)) * unsigned(X(rs2)))
mapping clause encoding = MULHSU(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b010 @ rd @ 0b0110011 when has_m
mapping clause assembly = MULHSU(rd, rs1, rs2)
  <-> "mulhsu" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = MULHU : (reg, reg, reg)
function clause execute MULHU(rd, rs1, rs2) =
  X(rd) = high_half(unsigned(X(rs1)) * unsigned(X(rs2)))
mapping clause encoding = MULHU(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b011 @ rd @ 0b0110011 when has_m
mapping clause assembly = MULHU(rd, rs1, rs2)
  <-> "mulhu" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = DIV : (reg, reg, reg)
function clause execute DIV(rd, rs1, rs2) = {
  let dividend = signed(X(rs1));
  let divisor = signed(X(rs2));
  X(rd) = wrap(if divisor == 0 then -1 else tdiv_int(dividend, divisor))
}
mapping clause encoding = DIV(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0110011 when has_m
mapping clause assembly = DIV(rd, rs1, rs2) <-> "div" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = DIVU : (reg, reg, reg)
function clause execute DIVU(rd, rs1, rs2) = {
  let dividend = unsigned(X(rs1));
  let divisor = unsigned(X(rs2));
  X(rd) = wrap(if divisor == 0 then -1 else tdiv_int(dividend, divisor))
}
mapping clause encoding = DIVU(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0110011 when has_m
mapping clause assembly = DIVU(rd, rs1, rs2)
  <-> "divu" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = REM : (reg, reg, reg)
function clause execute REM(rd, rs1, rs2) = {
  let dividend = signed(X(rs1));
  let divisor = signed(X(rs2));
  X(rd) = wrap(if divisor == 0 then dividend else tmod_int(dividend, divisor))
}
mapping clause encoding = REM(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b110 @ rd @ 0b0110011 when has_m
mapping clause assembly = REM(rd, rs1, rs2) <-> "rem" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = REMU : (reg, reg, reg)
function clause execute REMU(rd, rs1, rs2) = {
  let dividend = unsigned(X(rs1));
  let divisor = unsigned(X(rs2));
  X(rd) = wrap(if divisor == 0 then dividend else tmod_int(dividend, divisor))
}
mapping clause encoding = REMU(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b111 @ rd @ 0b0110011 when has_m
mapping clause assembly = REMU(rd, rs1, rs2)
  <-> "remu" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = MULW : (reg, reg, reg)
function clause execute MULW(rd, rs1, rs2) =
  W(rd) = wrap_32(signed(W(rs1)) * signed(W(rs2)))
mapping clause encoding = MULW(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b000 @ rd @ 0b0111011 when has_m & rv64
mapping clause assembly = MULW(rd, rs1, rs2)
  <-> "mulw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = DIVW : (reg, reg, reg)
function clause execute DIVW(rd, rs1, rs2) = {
  let dividend = signed(W(rs1));
  let divisor = signed(W(rs2));
  W(rd) = wrap_32(if divisor == 0 then -1 else tdiv_int(dividend, divisor))
}
mapping clause encoding = DIVW(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0111011 when has_m & rv64
mapping clause assembly = DIVW(rd, rs1, rs2)
  <-> "divw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = DIVUW : (reg, reg, reg)
function clause execute DIVUW(rd, rs1, rs2) = {
  let dividend = unsigned(W(rs1));
  let divisor = unsigned(W(rs2));
  W(rd) = wrap_32(if divisor == 0 then -1 else tdiv_int(dividend, divisor))
}
mapping clause encoding = DIVUW(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0111011 when has_m & rv64
mapping clause assembly = DIVUW(rd, rs1, rs2)
  <-> "divuw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = REMW : (reg, reg, reg)
function clause execute REMW(rd, rs1, rs2) = {
  let dividend = signed(W(rs1));
  let divisor = signed(W(rs2));
  W(rd) = wrap_32(if divisor == 0 then dividend else tmod_int(dividend, divisor))
}
mapping clause encoding = REMW(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b110 @ rd @ 0b0111011 when has_m & rv64
mapping clause assembly = REMW(rd, rs1, rs2)
  <-> "remw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = REMUW : (reg, reg, reg)
function clause execute REMUW(rd, rs1, rs2) = {
  let dividend = unsigned(W(rs1));
  let divisor = unsigned(W(rs2));
  W(rd) = wrap_32(if divisor == 0 then dividend else tmod_int(dividend, divisor))
}
mapping clause encoding = REMUW(rd, rs1, rs2) <-> 0b0000001 @ rs2 @ rs1 @ 0b111 @ rd @ 0b0111011 when has_m & rv64
mapping clause assembly = REMUW(rd, rs1, rs2)
  <-> "remuw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)
