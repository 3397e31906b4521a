// Zbc for carry-less products, and Zbkb, Zbkc and Zbkx, which are the bit manipulation of cryptography.
// Zbkb also has some instructions of Zbb.

// A long multiplication that adds with XOR. Gives XLEN bits of the product, from bit `low`.
function carryless(a : xbits, b : xbits, low : int) -> xbits = {
  var product : xbits = zeros();
  foreach (i from 0 to (xlen - 1)) {
    let row = if i >= low then a << (i - low) else a >> (low - i);
    product = product ^ (row & sail_sign_extend(b[i], xlen))
  };
  product
}

// Replaces each field of `indices` with that field of `table`, or with zero if there is none.
val permuted : forall 'n, 'n in {4, 8}. (int('n), xbits, xbits) -> xbits
function permuted(width, table, indices) = {
  var result : xbits = zeros();
  foreach (i from 0 to (xlen - width) by width)
    result[i + width - 1 .. i] = truncate(table >> (unsigned(indices[i + width - 1 .. i]) * width), width);
  result
}

// Exchanges each field under `low_fields` with the one above it.
val swap_fields : forall 'n, 'n <= 64. (bits('n), int, bits(64)) -> bits('n)
function swap_fields(value, width, low_fields) =
  ((value & truncate(low_fields, 'n)) << width) | ((value >> width) & truncate(low_fields, 'n))

val reverse_within_bytes : forall 'n, 'n in {8, 16, 32, 64}. bits('n) -> bits('n)
function reverse_within_bytes(value) = {
  let swapped_bits = swap_fields(value, 1, 0x5555_5555_5555_5555);
  swap_fields(swap_fields(swapped_bits, 2, 0x3333_3333_3333_3333), 4, 0x0f0f_0f0f_0f0f_0f0f)
}

union clause instruction = CLMUL : (reg, reg, reg)
function clause execute CLMUL(rd, rs1, rs2) =
  X(rd) = carryless(X(rs1), X(rs2), 0)
mapping clause encoding = CLMUL(rd, rs1, rs2) <-> 0b0000101 @ rs2 @ rs1 @ 0b001 @ rd @ 0b0110011 when has_zbc | has_zbkc
mapping clause assembly = CLMUL(rd, rs1, rs2) <-> "clmul" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = CLMULH : (reg, reg, reg)
function clause execute CLMULH(rd, rs1, rs2) =
  X(rd) = carryless(X(rs1), X(rs2), xlen)
mapping clause encoding = CLMULH(rd, rs1, rs2)
  <-> 0b0000101 @ rs2 @ rs1 @ 0b011 @ rd @ 0b0110011 when has_zbc | has_zbkc
mapping clause assembly = CLMULH(rd, rs1, rs2)
  <-> "clmulh" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = CLMULR : (reg, reg, reg)
function clause execute CLMULR(rd, rs1, rs2) =
  X(rd) = carryless(X(rs1), X(rs2), xlen - 1)
mapping clause encoding = CLMULR(rd, rs1, rs2) <-> 0b0000101 @ rs2 @ rs1 @ 0b010 @ rd @ 0b0110011 when has_zbc
mapping clause assembly = CLMULR(rd, rs1, rs2)
  <-> "clmulr" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = PACK : (reg, reg, reg)
function clause execute PACK(rd, rs1, rs2) =
  X(rd) = truncate(X(rs2), tdiv_int(xlen, 2)) @ truncate(X(rs1), tdiv_int(xlen, 2))
mapping clause encoding = PACK(rd, rs1, rs2) <-> 0b0000100 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0110011 when has_zbkb
mapping clause assembly = PACK(rd, rs1, rs2) <-> "pack" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = PACKH : (reg, reg, reg)
function clause execute PACKH(rd, rs1, rs2) =
  X(rd) = zero_extend(X(rs2)[7..0] @ X(rs1)[7..0])
mapping clause encoding = PACKH(rd, rs1, rs2) <-> 0b0000100 @ rs2 @ rs1 @ 0b111 @ rd @ 0b0110011 when has_zbkb
mapping clause assembly = PACKH(rd, rs1, rs2) <-> "packh" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = PACKW : (reg, reg, reg)
function clause execute PACKW(rd, rs1, rs2) =
  W(rd) = X(rs2)[15..0] @ X(rs1)[15..0]
mapping clause encoding = PACKW(rd, rs1, rs2) <-> 0b0000100 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0111011 when has_zbkb & rv64
mapping clause assembly = PACKW(rd, rs1, rs2) <-> "packw" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = BREV8 : (reg, reg)
function clause execute BREV8(rd, rs1) =
  X(rd) = reverse_within_bytes(X(rs1))
mapping clause encoding = BREV8(rd, rs1) <-> 0x687 @ rs1 @ 0b101 @ rd @ 0b0010011 when has_zbkb
mapping clause assembly = BREV8(rd, rs1) <-> "brev8" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = ZIP : (reg, reg)
function clause execute ZIP(rd, rs1) = {
  let halves = W(rs1);
  var mixed = halves;
  foreach (i from 0 to 15) mixed[2 * i + 1 .. 2 * i] = halves[i + 16] @ halves[i];
  W(rd) = mixed
}
mapping clause encoding = ZIP(rd, rs1) <-> 0x08f @ rs1 @ 0b001 @ rd @ 0b0010011 when has_zbkb & rv32
mapping clause assembly = ZIP(rd, rs1) <-> "zip" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = UNZIP : (reg, reg)
function clause execute UNZIP(rd, rs1) = {
  let mixed = W(rs1);
  var halves = mixed;
  foreach (i from 0 to 15) {
    halves[i] = mixed[2 * i];
    halves[i + 16] = mixed[2 * i + 1]
  };
  W(rd) = halves
}
mapping clause encoding = UNZIP(rd, rs1) <-> 0x08f @ rs1 @ 0b101 @ rd @ 0b0010011 when has_zbkb & rv32
mapping clause assembly = UNZIP(rd, rs1) <-> "unzip" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1)

union clause instruction = XPERM4 : (reg, reg, reg)
function clause execute XPERM4(rd, rs1, rs2) =
  X(rd) = permuted(4, X(rs1), X(rs2))
mapping clause encoding = XPERM4(rd, rs1, rs2) <-> 0b0010100 @ rs2 @ rs1 @ 0b010 @ rd @ 0b0110011 when has_zbkx
mapping clause assembly = XPERM4(rd, rs1, rs2)
  <-> "xperm4" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = XPERM8 : (reg, reg, reg)
function clause execute XPERM8(rd, rs1, rs2) =
  X(rd) = permuted(8, X(rs1), X(rs2))
mapping clause encoding = XPERM8(rd, rs1, rs2) <-> 0b0010100 @ rs2 @ rs1 @ 0b100 @ rd @ 0b0110011 when has_zbkx
mapping clause assembly = XPERM8(rd, rs1, rs2)
  <-> "xperm8" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)
