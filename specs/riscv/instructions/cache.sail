// Operations on cache blocks, which have 64 bytes. There is no cache, so most of them only make checks.

function need_grant(by_machine : bool, by_supervisor : bool) -> unit = {
  if privilege != machine & ~(by_machine) then illegal("menvcfg forbids this operation on a cache block");
  if privilege == user & has_s & ~(by_supervisor) then illegal("senvcfg forbids this operation on a cache block")
}

// Leave to load is enough, though a refusal is a store's fault.
function check_block(address : xbits) -> unit = try {
  let _ = locate(HOST_LOAD, untagged(address), 1);
  ()
} catch {
  Trap(Load_Page_Fault, value) => page_fault(HOST_STORE, value, "the block can be neither loaded nor stored"),
  Trap(_, value) => access_fault(HOST_STORE, value, "the block can be neither loaded nor stored"),
}

union clause instruction = CBO_CLEAN : reg
function clause execute CBO_CLEAN(rs1) = {
  need_grant(menvcfg[CBCFE] == 0b1, senvcfg[CBCFE] == 0b1);
  check_block(X(rs1))
}
mapping clause encoding = CBO_CLEAN(rs1) <-> 0x001 @ rs1 @ 0b010_00000_0001111 when has_zicbom
mapping clause assembly = CBO_CLEAN(rs1) <-> "cbo.clean" ^ spc() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = CBO_FLUSH : reg
function clause execute CBO_FLUSH(rs1) = {
  need_grant(menvcfg[CBCFE] == 0b1, senvcfg[CBCFE] == 0b1);
  check_block(X(rs1))
}
mapping clause encoding = CBO_FLUSH(rs1) <-> 0x002 @ rs1 @ 0b010_00000_0001111 when has_zicbom
mapping clause assembly = CBO_FLUSH(rs1) <-> "cbo.flush" ^ spc() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = CBO_INVAL : reg
function clause execute CBO_INVAL(rs1) = {
  need_grant(menvcfg[CBIE] != 0b00, senvcfg[CBIE] != 0b00);
  check_block(X(rs1))
}
mapping clause encoding = CBO_INVAL(rs1) <-> 0x000 @ rs1 @ 0b010_00000_0001111 when has_zicbom
mapping clause assembly = CBO_INVAL(rs1) <-> "cbo.inval" ^ spc() ^ "(" ^ x_reg(rs1) ^ ")"

// A fault names the address in rs1, and not the start of its block.
union clause instruction = CBO_ZERO : reg
function clause execute CBO_ZERO(rs1) = {
  need_grant(menvcfg[CBZE] == 0b1, senvcfg[CBZE] == 0b1);
  let _ = locate(HOST_STORE, untagged(X(rs1)), 1);
  foreach (offset from 0 to 56 by 8) store((X(rs1) & wrap(-64)) + offset, 8, sail_zeros(64))
}
mapping clause encoding = CBO_ZERO(rs1) <-> 0x004 @ rs1 @ 0b010_00000_0001111 when has_zicboz
mapping clause assembly = CBO_ZERO(rs1) <-> "cbo.zero" ^ spc() ^ "(" ^ x_reg(rs1) ^ ")"

mapping prefetch_name : bits(2) <-> string = { 0b00 <-> "prefetch.i", 0b01 <-> "prefetch.r", 0b11 <-> "prefetch.w" }

// Without Zicbop these are ORI to x0, which does nothing either.
union clause instruction = PREFETCH : (bits(2), reg, bits(12))
function clause execute PREFETCH(purpose, rs1, offset) =
  ()
mapping clause encoding = PREFETCH(purpose, rs1, blocks @ 0b00000)
  <-> blocks @ 0b000 @ purpose @ rs1 @ 0b110_00000_0010011 when has_zicbop & purpose != 0b10
mapping clause assembly = PREFETCH(purpose, rs1, offset)
  <-> prefetch_name(purpose) ^ spc() ^ dec_bits_signed_12(offset) ^ "(" ^ x_reg(rs1) ^ ")"
