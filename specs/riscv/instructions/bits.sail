// Zba for addresses, Zbb for bit manipulation and Zbs for single bits.

function unsigned_word(r : reg) -> xbits = zero_extend(W(r))
function single_bit(position : bits(6)) -> xbits = wrap(1) << position

// Negating the amount gives its distance from the width, since the width is a power of two.
function rotate_right(value : xbits, count : bits(6)) -> xbits =
  (value >> count) | (value << ((0b000000 - count) & get_slice_int(6, xlen - 1, 0)))
function rotate_left(value : xbits, count : bits(6)) -> xbits =
  (value << count) | (value >> ((0b000000 - count) & get_slice_int(6, xlen - 1, 0)))
function rotate_word_right(value : bits(32), count : bits(5)) -> bits(32) =
  (value >> count) | (value << (0b00000 - count))
function rotate_word_left(value : bits(32), count : bits(5)) -> bits(32) =
  (value << count) | (value >> (0b00000 - count))

val population : forall 'n, 'n in {8, 16, 32, 64}. bits('n) -> xbits
function population(value) = {
  var count : int = 0;
  foreach (i from 0 to ('n - 1)) count = count + unsigned(value[i]);
  wrap(count)
}

function fill_nonzero_bytes(value : xbits) -> xbits = {
  var filled = value;
  foreach (i from 0 to (xlen - 8) by 8) filled[i + 7 .. i] = if value[i + 7 .. i] == 0x00 then 0x00 else 0xff;
  filled
}

val reverse_bytes : forall 'n, 'n in {8, 16, 32, 64}. bits('n) -> bits('n)
function reverse_bytes(value) = {
  var reversed = value;
  foreach (i from 0 to ('n - 8) by 8) reversed[i + 7 .. i] = value['n - 1 - i .. 'n - 8 - i];
  reversed
}

union clause instruction = SH1ADD : (reg, reg, reg)
function clause execute SH1ADD(rd, rs1, rs2) =
  X(rd) = (X(rs1) << 1) + X(rs2)
mapping clause encoding = SH1ADD(rd, rs1, rs2) <-> 0b0010000 @ rs2 @ rs1 @ 0b010 @ rd @ 0b0110011 when has_zba
mapping clause assembly = SH1ADD(rd, rs1, rs2)
  <-> "sh1add" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SH2ADD : (reg, reg, reg)
function clause execute SH2ADD(rd, rs1, rs2) =
  X(rd) = (X(rs1) << 2) + X(rs2)
mapping clause encoding = SH2ADD(rd, rs1, rs2) <-> 0b0010000 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0110011 when has_zba
mapping clause assembly = SH2ADD(rd, rs1, rs2)
  <-> "sh2add" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SH3ADD : (reg, reg, reg)
function clause execute SH3ADD(rd, rs1, rs2) =
  X(rd) = (X(rs1) << 3) + X(rs2)
mapping clause encoding = SH3ADD(rd, rs1, rs2) <-> 0b0010000 @ rs2 @ rs1 @ 0b110 @ rd @ 0b0110011 when has_zba
mapping clause assembly = SH3ADD(rd, rs1, rs2)
  <-> "sh3add" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = ADD_UW : (reg, reg, reg)
function clause execute ADD_UW(rd, rs1, rs2) =
  X(rd) = unsigned_word(rs1) + X(rs2)
mapping clause encoding = ADD_UW(rd, rs1, rs2)
  <-> 0b0000100 @ rs2 @ rs1 @ 0b000 @ rd @ 0b0111011 when has_zba & rv64
mapping clause assembly = ADD_UW(rd, rs1, rs2)
  <-> "add.uw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SH1ADD_UW : (reg, reg, reg)
function clause execute SH1ADD_UW(rd, rs1, rs2) =
  X(rd) = (unsigned_word(rs1) << 1) + X(rs2)
mapping clause encoding = SH1ADD_UW(rd, rs1, rs2)
  <-> 0b0010000 @ rs2 @ rs1 @ 0b010 @ rd @ 0b0111011 when has_zba & rv64
mapping clause assembly = SH1ADD_UW(rd, rs1, rs2)
  <-> "sh1add.uw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SH2ADD_UW : (reg, reg, reg)
function clause execute SH2ADD_UW(rd, rs1, rs2) =
  X(rd) = (unsigned_word(rs1) << 2) + X(rs2)
mapping clause encoding = SH2ADD_UW(rd, rs1, rs2)
  <-> 0b0010000 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0111011 when has_zba & rv64
mapping clause assembly = SH2ADD_UW(rd, rs1, rs2)
  <-> "sh2add.uw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SH3ADD_UW : (reg, reg, reg)
function clause execute SH3ADD_UW(rd, rs1, rs2) =
  X(rd) = (unsigned_word(rs1) << 3) + X(rs2)
mapping clause encoding = SH3ADD_UW(rd, rs1, rs2)
  <-> 0b0010000 @ rs2 @ rs1 @ 0b110 @ rd @ 0b0111011 when has_zba & rv64
mapping clause assembly = SH3ADD_UW(rd, rs1, rs2)
  <-> "sh3add.uw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SLLI_UW : (reg, reg, bits(6))
function clause execute SLLI_UW(rd, rs1, shamt) =
  X(rd) = unsigned_word(rs1) << shamt
mapping clause encoding = SLLI_UW(rd, rs1, shamt)
  <-> 0b000010 @ shamt @ rs1 @ 0b001 @ rd @ 0b0011011 when has_zba & rv64
mapping clause assembly = SLLI_UW(rd, rs1, shamt)
  <-> "slli.uw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = ANDN : (reg, reg, reg)
function clause execute ANDN(rd, rs1, rs2) =
  X(rd) = X(rs1) & ~(X(rs2))
mapping clause encoding = ANDN(rd, rs1, rs2) <-> 0b0100000 @ rs2 @ rs1 @ 0b111 @ rd @ 0b0110011 when has_zbb | has_zbkb
mapping clause assembly = ANDN(rd, rs1, rs2)
  <-> "andn" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = ORN : (reg, reg, reg)
function clause execute ORN(rd, rs1, rs2) =
  X(rd) = X(rs1) | ~(X(rs2))
mapping clause encoding = ORN(rd, rs1, rs2) <-> 0b0100000 @ rs2 @ rs1 @ 0b110 @ rd @ 0b0110011 when has_zbb | has_zbkb
mapping clause assembly = ORN(rd, rs1, rs2) <-> "orn" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = XNOR : (reg, reg, reg)
function clause execute XNOR(rd, rs1, rs2) =
  X(rd) = ~(X(rs1) ^ X(rs2))
mapping clause encoding = XNOR(rd, rs1, rs2) <-> 0b0100000 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0110011 when has_zbb | has_zbkb
mapping clause assembly = XNOR(rd, rs1, rs2)
  <-> "xnor" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = MIN : (reg, reg, reg)
function clause execute MIN(rd, rs1, rs2) =
  X(rd) = if X(rs1) <_s X(rs2) then X(rs1) else X(rs2)
mapping clause encoding = MIN(rd, rs1, rs2) <-> 0b0000101 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0110011 when has_zbb
mapping clause assembly = MIN(rd, rs1, rs2) <-> "min" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = MINU : (reg, reg, reg)
function clause execute MINU(rd, rs1, rs2) =
  X(rd) = if X(rs1) <_u X(rs2) then X(rs1) else X(rs2)
mapping clause encoding = MINU(rd, rs1, rs2) <-> 0b0000101 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0110011 when has_zbb
mapping clause assembly = MINU(rd, rs1, rs2)
  <-> "minu" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = MAX : (reg, reg, reg)
function clause execute MAX(rd, rs1, rs2) =
  X(rd) = if X(rs1) <_s X(rs2) then X(rs2) else X(rs1)
mapping clause encoding = MAX(rd, rs1, rs2) <-> 0b0000101 @ rs2 @ rs1 @ 0b110 @ rd @ 0b0110011 when has_zbb
mapping clause assembly = MAX(rd, rs1, rs2) <-> "max" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = MAXU : (reg, reg, reg)
function clause execute MAXU(rd, rs1, rs2) =
  X(rd) = if X(rs1) <_u X(rs2) then X(rs2) else X(rs1)
mapping clause encoding = MAXU(rd, rs1, rs2) <-> 0b0000101 @ rs2 @ rs1 @ 0b111 @ rd @ 0b0110011 when has_zbb
mapping clause assembly = MAXU(rd, rs1, rs2)
  <-> "maxu" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = CLZ : (reg, reg)
function clause execute CLZ(rd, rs1) =
  X(rd) = wrap(count_leading_zeros(X(rs1)))
mapping clause encoding = CLZ(rd, rs1) <-> 0x600 @ rs1 @ 0b001 @ rd @ 0b0010011 when has_zbb
mapping clause assembly = CLZ(rd, rs1) <-> "clz" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = CTZ : (reg, reg)
function clause execute CTZ(rd, rs1) =
  X(rd) = wrap(count_trailing_zeros(X(rs1)))
mapping clause encoding = CTZ(rd, rs1) <-> 0x601 @ rs1 @ 0b001 @ rd @ 0b0010011 when has_zbb
mapping clause assembly = CTZ(rd, rs1) <-> "ctz" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = CPOP : (reg, reg)
function clause execute CPOP(rd, rs1) =
  X(rd) = population(X(rs1))
mapping clause encoding = CPOP(rd, rs1) <-> 0x602 @ rs1 @ 0b001 @ rd @ 0b0010011 when has_zbb
mapping clause assembly = CPOP(rd, rs1) <-> "cpop" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = CLZW : (reg, reg)
function clause execute CLZW(rd, rs1) =
  X(rd) = wrap(count_leading_zeros(W(rs1)))
mapping clause encoding = CLZW(rd, rs1) <-> 0x600 @ rs1 @ 0b001 @ rd @ 0b0011011 when has_zbb & rv64
mapping clause assembly = CLZW(rd, rs1) <-> "clzw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = CTZW : (reg, reg)
function clause execute CTZW(rd, rs1) =
  X(rd) = wrap(count_trailing_zeros(W(rs1)))
mapping clause encoding = CTZW(rd, rs1) <-> 0x601 @ rs1 @ 0b001 @ rd @ 0b0011011 when has_zbb & rv64
mapping clause assembly = CTZW(rd, rs1) <-> "ctzw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = CPOPW : (reg, reg)
function clause execute CPOPW(rd, rs1) =
  X(rd) = population(W(rs1))
mapping clause encoding = CPOPW(rd, rs1) <-> 0x602 @ rs1 @ 0b001 @ rd @ 0b0011011 when has_zbb & rv64
mapping clause assembly = CPOPW(rd, rs1) <-> "cpopw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = SEXT_B : (reg, reg)
function clause execute SEXT_B(rd, rs1) =
  X(rd) = sign_extend(X(rs1)[7..0])
mapping clause encoding = SEXT_B(rd, rs1) <-> 0x604 @ rs1 @ 0b001 @ rd @ 0b0010011 when has_zbb
mapping clause assembly = SEXT_B(rd, rs1) <-> "sext.b" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = SEXT_H : (reg, reg)
function clause execute SEXT_H(rd, rs1) =
  X(rd) = sign_extend(X(rs1)[15..0])
mapping clause encoding = SEXT_H(rd, rs1) <-> 0x605 @ rs1 @ 0b001 @ rd @ 0b0010011 when has_zbb
mapping clause assembly = SEXT_H(rd, rs1) <-> "sext.h" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = ZEXT_H : (reg, reg)
function clause execute ZEXT_H(rd, rs1) =
  X(rd) = zero_extend(X(rs1)[15..0])
mapping clause encoding = ZEXT_H(rd, rs1) <-> 0x080 @ rs1 @ 0b100 @ rd @ 0b0111011 when has_zbb & rv64
mapping clause encoding = ZEXT_H(rd, rs1) <-> 0x080 @ rs1 @ 0b100 @ rd @ 0b0110011 when has_zbb & rv32
mapping clause assembly = ZEXT_H(rd, rs1) <-> "zext.h" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = ORC_B : (reg, reg)
function clause execute ORC_B(rd, rs1) =
  X(rd) = fill_nonzero_bytes(X(rs1))
mapping clause encoding = ORC_B(rd, rs1) <-> 0x287 @ rs1 @ 0b101 @ rd @ 0b0010011 when has_zbb
mapping clause assembly = ORC_B(rd, rs1) <-> "orc.b" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = REV8 : (reg, reg)
function clause execute REV8(rd, rs1) =
  X(rd) = reverse_bytes(X(rs1))
mapping clause encoding = REV8(rd, rs1) <-> 0x6b8 @ rs1 @ 0b101 @ rd @ 0b0010011 when (has_zbb | has_zbkb) & rv64
mapping clause encoding = REV8(rd, rs1) <-> 0x698 @ rs1 @ 0b101 @ rd @ 0b0010011 when (has_zbb | has_zbkb) & rv32
mapping clause assembly = REV8(rd, rs1) <-> "rev8" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = ROL : (reg, reg, reg)
function clause execute ROL(rd, rs1, rs2) =
  X(rd) = rotate_left(X(rs1), amount(rs2))
mapping clause encoding = ROL(rd, rs1, rs2) <-> 0b0110000 @ rs2 @ rs1 @ 0b001 @ rd @ 0b0110011 when has_zbb | has_zbkb
mapping clause assembly = ROL(rd, rs1, rs2) <-> "rol" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = ROR : (reg, reg, reg)
function clause execute ROR(rd, rs1, rs2) =
  X(rd) = rotate_right(X(rs1), amount(rs2))
mapping clause encoding = ROR(rd, rs1, rs2) <-> 0b0110000 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0110011 when has_zbb | has_zbkb
mapping clause assembly = ROR(rd, rs1, rs2) <-> "ror" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = RORI : (reg, reg, bits(6))
function clause execute RORI(rd, rs1, shamt) =
  X(rd) = rotate_right(X(rs1), shamt)
mapping clause encoding = RORI(rd, rs1, shamt)
  <-> 0b011000 @ shamt @ rs1 @ 0b101 @ rd @ 0b0010011 when (has_zbb | has_zbkb) & fits(shamt)
mapping clause assembly = RORI(rd, rs1, shamt)
  <-> "rori" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = ROLW : (reg, reg, reg)
function clause execute ROLW(rd, rs1, rs2) =
  W(rd) = rotate_word_left(W(rs1), X(rs2)[4..0])
mapping clause encoding = ROLW(rd, rs1, rs2) <-> 0b0110000 @ rs2 @ rs1 @ 0b001 @ rd @ 0b0111011 when (has_zbb | has_zbkb) & rv64
mapping clause assembly = ROLW(rd, rs1, rs2)
  <-> "rolw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = RORW : (reg, reg, reg)
function clause execute RORW(rd, rs1, rs2) =
  W(rd) = rotate_word_right(W(rs1), X(rs2)[4..0])
mapping clause encoding = RORW(rd, rs1, rs2) <-> 0b0110000 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0111011 when (has_zbb | has_zbkb) & rv64
mapping clause assembly = RORW(rd, rs1, rs2)
  <-> "rorw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = RORIW : (reg, reg, bits(5))
function clause execute RORIW(rd, rs1, shamt) =
  W(rd) = rotate_word_right(W(rs1), shamt)
mapping clause encoding = RORIW(rd, rs1, shamt)
  <-> 0b0110000 @ shamt @ rs1 @ 0b101 @ rd @ 0b0011011 when (has_zbb | has_zbkb) & rv64
mapping clause assembly = RORIW(rd, rs1, shamt)
  <-> "roriw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_5(shamt)

union clause instruction = BCLR : (reg, reg, reg)
function clause execute BCLR(rd, rs1, rs2) =
  X(rd) = X(rs1) & ~(single_bit(amount(rs2)))
mapping clause encoding = BCLR(rd, rs1, rs2) <-> 0b0100100 @ rs2 @ rs1 @ 0b001 @ rd @ 0b0110011 when has_zbs
mapping clause assembly = BCLR(rd, rs1, rs2)
  <-> "bclr" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = BCLRI : (reg, reg, bits(6))
function clause execute BCLRI(rd, rs1, shamt) =
  X(rd) = X(rs1) & ~(single_bit(shamt))
mapping clause encoding = BCLRI(rd, rs1, shamt)
  <-> 0b010010 @ shamt @ rs1 @ 0b001 @ rd @ 0b0010011 when has_zbs & fits(shamt)
mapping clause assembly = BCLRI(rd, rs1, shamt)
  <-> "bclri" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = BSET : (reg, reg, reg)
function clause execute BSET(rd, rs1, rs2) =
  X(rd) = X(rs1) | single_bit(amount(rs2))
mapping clause encoding = BSET(rd, rs1, rs2) <-> 0b0010100 @ rs2 @ rs1 @ 0b001 @ rd @ 0b0110011 when has_zbs
mapping clause assembly = BSET(rd, rs1, rs2)
  <-> "bset" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = BSETI : (reg, reg, bits(6))
function clause execute BSETI(rd, rs1, shamt) =
  X(rd) = X(rs1) | single_bit(shamt)
mapping clause encoding = BSETI(rd, rs1, shamt)
  <-> 0b001010 @ shamt @ rs1 @ 0b001 @ rd @ 0b0010011 when has_zbs & fits(shamt)
mapping clause assembly = BSETI(rd, rs1, shamt)
  <-> "bseti" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = BINV : (reg, reg, reg)
function clause execute BINV(rd, rs1, rs2) =
  X(rd) = X(rs1) ^ single_bit(amount(rs2))
mapping clause encoding = BINV(rd, rs1, rs2) <-> 0b0110100 @ rs2 @ rs1 @ 0b001 @ rd @ 0b0110011 when has_zbs
mapping clause assembly = BINV(rd, rs1, rs2)
  <-> "binv" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = BINVI : (reg, reg, bits(6))
function clause execute BINVI(rd, rs1, shamt) =
  X(rd) = X(rs1) ^ single_bit(shamt)
mapping clause encoding = BINVI(rd, rs1, shamt)
  <-> 0b011010 @ shamt @ rs1 @ 0b001 @ rd @ 0b0010011 when has_zbs & fits(shamt)
mapping clause assembly = BINVI(rd, rs1, shamt)
  <-> "binvi" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_6(shamt)

union clause instruction = BEXT : (reg, reg, reg)
function clause execute BEXT(rd, rs1, rs2) =
  X(rd) = (X(rs1) >> amount(rs2)) & wrap(1)
mapping clause encoding = BEXT(rd, rs1, rs2) <-> 0b0100100 @ rs2 @ rs1 @ 0b101 @ rd @ 0b0110011 when has_zbs
mapping clause assembly = BEXT(rd, rs1, rs2)
  <-> "bext" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = BEXTI : (reg, reg, bits(6))
function clause execute BEXTI(rd, rs1, shamt) =
  X(rd) = (X(rs1) >> shamt) & wrap(1)
mapping clause encoding = BEXTI(rd, rs1, shamt)
  <-> 0b010010 @ shamt @ rs1 @ 0b101 @ rd @ 0b0010011 when has_zbs & fits(shamt)
mapping clause assembly = BEXTI(rd, rs1, shamt)
  <-> "bexti" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ hex_bits_6(shamt)
