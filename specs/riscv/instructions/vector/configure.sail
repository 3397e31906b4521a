// Choosing the type of the elements, and how many of them the next instructions work on.

// Gives the new vl, which is as much of `wanted` as fits.
function configure(kind : Vtype, wanted : xbits) -> xbits = {
  need_vectors();
  if is_supported(kind) then {
    let most = wrap(capacity_under(kind));
    vtype = kind;
    vl = if wanted <_u most then wanted else most
  } else {
    vtype = no_vtype;
    vl = zeros()
  };
  vstart = zeros();
  mstatus[VS] = 0b11;
  vl
}

// With x0 for rs1 this asks for as many as fit. With x0 for rd too it keeps vl, so VLMAX must stay as it is.
function configure_from(rd : reg, rs1 : reg, kind : Vtype) -> xbits =
  if rs1 != zero then configure(kind, X(rs1))
  else if rd != zero then configure(kind, wrap(-1))
  else if vtype[VILL] == 0b0 & is_supported(kind) & capacity_under(kind) == capacity() then configure(kind, vl)
  else configure(no_vtype, vl)

mapping sew_name : bits(2) <-> string = { 0b00 <-> "e8", 0b01 <-> "e16", 0b10 <-> "e32", 0b11 <-> "e64" }
mapping lmul_name : bits(3) <-> string = {
  0b000 <-> "m1", 0b001 <-> "m2", 0b010 <-> "m4", 0b011 <-> "m8", 0b101 <-> "mf8", 0b110 <-> "mf4", 0b111 <-> "mf2",
}
mapping policy_name : bits(1) <-> string = { 0b0 <-> "u", 0b1 <-> "a" }

// The shorter spellings are only read.
mapping vtype_name : bits(11) <-> string = {
  0b000 @ ma : bits(1) @ ta : bits(1) @ 0b0 @ sew : bits(2) @ lmul : bits(3)
    <-> sew_name(sew) ^ sep() ^ lmul_name(lmul) ^ sep() ^ "t" ^ policy_name(ta) ^ sep() ^ "m" ^ policy_name(ma)
    when lmul != 0b100,
  other <-> dec_bits_11(other),
  0b000000 @ sew : bits(2) @ lmul : bits(3) <-> sew_name(sew) ^ sep() ^ lmul_name(lmul),
  0b000000 @ sew : bits(2) @ 0b000 <-> sew_name(sew),
}

union clause instruction = VSETVLI : (reg, reg, bits(11))
function clause execute VSETVLI(rd, rs1, kind) =
  X(rd) = configure_from(rd, rs1, Mk_Vtype(zero_extend(kind)))
mapping clause encoding = VSETVLI(rd, rs1, kind) <-> 0b0 @ kind @ rs1 @ 0b111 @ rd @ 0b1010111 when has_v
mapping clause assembly = VSETVLI(rd, rs1, kind)
  <-> "vsetvli" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ vtype_name(kind)

union clause instruction = VSETIVLI : (reg, bits(5), bits(10))
function clause execute VSETIVLI(rd, imm, kind) =
  X(rd) = configure(Mk_Vtype(zero_extend(kind)), zero_extend(imm))
mapping clause encoding = VSETIVLI(rd, imm, kind) <-> 0b11 @ kind @ imm @ 0b111 @ rd @ 0b1010111 when has_v
mapping clause assembly = VSETIVLI(rd, imm, kind)
  <-> "vsetivli" ^ spc() ^ x_reg(rd) ^ sep() ^ dec_bits_5(imm) ^ sep() ^ vtype_name(0b0 @ kind : bits(10))

union clause instruction = VSETVL : (reg, reg, reg)
function clause execute VSETVL(rd, rs1, rs2) =
  X(rd) = configure_from(rd, rs1, Mk_Vtype(X(rs2)))
mapping clause encoding = VSETVL(rd, rs1, rs2) <-> 0b1000000 @ rs2 @ rs1 @ 0b111 @ rd @ 0b1010111 when has_v
mapping clause assembly = VSETVL(rd, rs1, rs2)
  <-> "vsetvl" ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)
