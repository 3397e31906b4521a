// Zcmp, which saves and restores registers, and Zcmt, which jumps through a table. They take the
// encodings of C.FSDSP, so a hart has either these or Zcd.

let a0 : reg = 0b01010
let a1 : reg = 0b01011

// A list has ra and then the first of s0 to s11. No list ends at s10.
function list_length(list : bits(4)) -> int = if list == 0xf then 13 else unsigned(list) - 3
function listed(n : int) -> reg = if n == 0 then ra else get_slice_int(5, if n <= 2 then n + 7 else n + 15, 0)

let register_bytes : {4, 8} = if rv32 then 4 else 8

function frame_bytes(list : bits(4), extra : bits(2)) -> int =
  16 * (tdiv_int(list_length(list) * register_bytes + 15, 16) + unsigned(extra))

function saved_at(top : xbits, list : bits(4), n : int) -> xbits = top + (n - list_length(list)) * register_bytes

// sp changes last, so after a trap the instruction can start again.
function pop(list : bits(4), extra : bits(2)) -> unit = {
  let top = X(sp) + frame_bytes(list, extra);
  foreach (n from (list_length(list) - 1) downto 0) X(listed(n)) = load(saved_at(top, list, n), register_bytes);
  X(sp) = top
}

mapping list_name : bits(4) <-> string = {
  0x4 <-> "{ra}", 0x5 <-> "{ra, s0}", 0x6 <-> "{ra, s0-s1}", 0x7 <-> "{ra, s0-s2}",
  0x8 <-> "{ra, s0-s3}", 0x9 <-> "{ra, s0-s4}", 0xa <-> "{ra, s0-s5}", 0xb <-> "{ra, s0-s6}",
  0xc <-> "{ra, s0-s7}", 0xd <-> "{ra, s0-s8}", 0xe <-> "{ra, s0-s9}", 0xf <-> "{ra, s0-s11}",
}

function extra_for(list : bits(4), bytes : int) -> bits(2) = get_slice_int(2, bytes - frame_bytes(list, 0b00), 4)

mapping pop_operands : (bits(4), bits(2)) <-> string = {
  forwards (list, extra) => list_name(list) ^ ", " ^ dec_str(frame_bytes(list, extra)),
  backwards list_name(list) ^ sep() ^ dec_bits_8(bytes) if frame_bytes(list, extra_for(list, unsigned(bytes))) == unsigned(bytes)
    => (list, extra_for(list, unsigned(bytes))),
}

mapping push_operands : (bits(4), bits(2)) <-> string = {
  forwards (list, extra) => list_name(list) ^ ", -" ^ dec_str(frame_bytes(list, extra)),
  backwards list_name(list) ^ sep() ^ "-" ^ dec_bits_8(bytes) if frame_bytes(list, extra_for(list, unsigned(bytes))) == unsigned(bytes)
    => (list, extra_for(list, unsigned(bytes))),
}

union clause instruction = CM_PUSH : (bits(4), bits(2))
function clause execute CM_PUSH(list, extra) = {
  foreach (n from (list_length(list) - 1) downto 0) store(saved_at(X(sp), list, n), register_bytes, X(listed(n)));
  X(sp) = X(sp) - wrap(frame_bytes(list, extra))
}
mapping clause compressed_encoding = CM_PUSH(list, extra)
  <-> 0b101_11000 @ list @ extra @ 0b10 when has_zcmp & unsigned(list) >= 4
mapping clause assembly = CM_PUSH(list, extra) <-> "cm.push" ^ spc() ^ push_operands(list, extra)

union clause instruction = CM_POP : (bits(4), bits(2))
function clause execute CM_POP(list, extra) =
  pop(list, extra)
mapping clause compressed_encoding = CM_POP(list, extra)
  <-> 0b101_11010 @ list @ extra @ 0b10 when has_zcmp & unsigned(list) >= 4
mapping clause assembly = CM_POP(list, extra) <-> "cm.pop" ^ spc() ^ pop_operands(list, extra)

union clause instruction = CM_POPRET : (bits(4), bits(2))
function clause execute CM_POPRET(list, extra) = {
  pop(list, extra);
  jump(even(X(ra)))
}
mapping clause compressed_encoding = CM_POPRET(list, extra)
  <-> 0b101_11110 @ list @ extra @ 0b10 when has_zcmp & unsigned(list) >= 4
mapping clause assembly = CM_POPRET(list, extra) <-> "cm.popret" ^ spc() ^ pop_operands(list, extra)

union clause instruction = CM_POPRETZ : (bits(4), bits(2))
function clause execute CM_POPRETZ(list, extra) = {
  pop(list, extra);
  X(a0) = zeros();
  jump(even(X(ra)))
}
mapping clause compressed_encoding = CM_POPRETZ(list, extra)
  <-> 0b101_11100 @ list @ extra @ 0b10 when has_zcmp & unsigned(list) >= 4
mapping clause assembly = CM_POPRETZ(list, extra) <-> "cm.popretz" ^ spc() ^ pop_operands(list, extra)

// s0 to s7.
mapping saved_code : reg <-> bits(3) = {
  0b01000 <-> 0b000, 0b01001 <-> 0b001, 0b10010 <-> 0b010, 0b10011 <-> 0b011,
  0b10100 <-> 0b100, 0b10101 <-> 0b101, 0b10110 <-> 0b110, 0b10111 <-> 0b111,
}

union clause instruction = CM_MVSA01 : (reg, reg)
function clause execute CM_MVSA01(rs1, rs2) = {
  X(rs1) = X(a0);
  X(rs2) = X(a1)
}
mapping clause compressed_encoding = CM_MVSA01(rs1, rs2)
  <-> 0b101_011 @ saved_code(rs1) @ 0b01 @ saved_code(rs2) @ 0b10 when has_zcmp & rs1 != rs2
mapping clause assembly = CM_MVSA01(rs1, rs2) <-> "cm.mvsa01" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = CM_MVA01S : (reg, reg)
function clause execute CM_MVA01S(rs1, rs2) = {
  X(a0) = X(rs1);
  X(a1) = X(rs2)
}
mapping clause compressed_encoding = CM_MVA01S(rs1, rs2)
  <-> 0b101_011 @ saved_code(rs1) @ 0b11 @ saved_code(rs2) @ 0b10 when has_zcmp
mapping clause assembly = CM_MVA01S(rs1, rs2) <-> "cm.mva01s" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

// The table is fetched as instructions are, so it must be executable.
function table_entry(index : bits(8)) -> xbits = {
  let place = locate(HOST_FETCH, narrow(jvt) + unsigned(index) * register_bytes, register_bytes);
  even(host_read(HOST_FETCH, place, register_bytes, false, false))
}

union clause instruction = CM_JT : bits(5)
function clause execute CM_JT(index) =
  jump(table_entry(0b000 @ index))
mapping clause compressed_encoding = CM_JT(index) <-> 0b101_000_000 @ index @ 0b10 when has_zcmt
mapping clause assembly = CM_JT(index) <-> "cm.jt" ^ spc() ^ dec_bits_5(index)

union clause instruction = CM_JALT : bits(8)
function clause execute CM_JALT(index) =
  jump_and_link(ra, table_entry(index))
mapping clause compressed_encoding = CM_JALT(index) <-> 0b101_000 @ index @ 0b10 when has_zcmt & unsigned(index) >= 32
mapping clause assembly = CM_JALT(index) <-> "cm.jalt" ^ spc() ^ dec_bits_8(index)
