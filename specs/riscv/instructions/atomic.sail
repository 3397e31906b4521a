// The A extension.

// A reservation is of physical memory, so it does not follow an address that is mapped afresh.
function reservation_set(place : bits(64)) -> bits(64) = place[63..3] @ 0b000

val load_reserved : forall 'n, 'n in {4, 8}. (xbits, int('n), ordering) -> bits(8 * 'n)
function load_reserved(address, size, order) = {
  let place = locate_aligned(HOST_LOAD_RESERVED, address, size);
  let value = host_read(HOST_LOAD_RESERVED, place, size, order[1] == 0b1, order[0] == 0b1);
  reserved = true;
  reservation = reservation_set(place);
  value
}

// Gives 0 for success. Even a failure can fault, and either way the reservation is spent.
val store_conditional : forall 'n, 'n in {4, 8}. (xbits, int('n), bits(8 * 'n), ordering) -> xbits
function store_conditional(address, size, value, order) = {
  let place = locate_aligned(HOST_STORE_CONDITIONAL, address, size);
  let succeeds = reserved & reservation == reservation_set(place);
  if succeeds then host_write(HOST_STORE_CONDITIONAL, place, size, value, order[1] == 0b1, order[0] == 0b1);
  reserved = false;
  one_if(~(succeeds))
}

val atomic_read : forall 'n, 'n in {4, 8}. (bits(64), int('n), ordering) -> bits(8 * 'n)
function atomic_read(place, size, order) = host_read(HOST_ATOMIC, place, size, order[1] == 0b1, order[0] == 0b1)

val atomic_write : forall 'n, 'n in {4, 8}. (bits(64), int('n), bits(8 * 'n), ordering) -> unit
function atomic_write(place, size, value, order) =
  host_write(HOST_ATOMIC, place, size, value, order[1] == 0b1, order[0] == 0b1)

union clause instruction = LR_W : (reg, reg, ordering)
function clause execute LR_W(rd, rs1, order) =
  W(rd) = load_reserved(X(rs1), 4, order)
mapping clause encoding = LR_W(rd, rs1, order)
  <-> 0b00010 @ order @ 0b00000 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = LR_W(rd, rs1, order)
  <-> "lr.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = SC_W : (reg, reg, reg, ordering)
function clause execute SC_W(rd, rs1, rs2, order) =
  X(rd) = store_conditional(X(rs1), 4, W(rs2), order)
mapping clause encoding = SC_W(rd, rs1, rs2, order)
  <-> 0b00011 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = SC_W(rd, rs1, rs2, order)
  <-> "sc.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOSWAP_W : (reg, reg, reg, ordering)
function clause execute AMOSWAP_W(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 4);
  let old = atomic_read(place, 4, order);
  atomic_write(place, 4, W(rs2), order);
  W(rd) = old
}
mapping clause encoding = AMOSWAP_W(rd, rs1, rs2, order)
  <-> 0b00001 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = AMOSWAP_W(rd, rs1, rs2, order)
  <-> "amoswap.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOADD_W : (reg, reg, reg, ordering)
function clause execute AMOADD_W(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 4);
  let old = atomic_read(place, 4, order);
  atomic_write(place, 4, old + W(rs2), order);
  W(rd) = old
}
mapping clause encoding = AMOADD_W(rd, rs1, rs2, order)
  <-> 0b00000 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = AMOADD_W(rd, rs1, rs2, order)
  <-> "amoadd.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOXOR_W : (reg, reg, reg, ordering)
function clause execute AMOXOR_W(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 4);
  let old = atomic_read(place, 4, order);
  atomic_write(place, 4, old ^ W(rs2), order);
  W(rd) = old
}
mapping clause encoding = AMOXOR_W(rd, rs1, rs2, order)
  <-> 0b00100 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = AMOXOR_W(rd, rs1, rs2, order)
  <-> "amoxor.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOAND_W : (reg, reg, reg, ordering)
function clause execute AMOAND_W(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 4);
  let old = atomic_read(place, 4, order);
  atomic_write(place, 4, old & W(rs2), order);
  W(rd) = old
}
mapping clause encoding = AMOAND_W(rd, rs1, rs2, order)
  <-> 0b01100 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = AMOAND_W(rd, rs1, rs2, order)
  <-> "amoand.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOOR_W : (reg, reg, reg, ordering)
function clause execute AMOOR_W(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 4);
  let old = atomic_read(place, 4, order);
  atomic_write(place, 4, old | W(rs2), order);
  W(rd) = old
}
mapping clause encoding = AMOOR_W(rd, rs1, rs2, order)
  <-> 0b01000 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = AMOOR_W(rd, rs1, rs2, order)
  <-> "amoor.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOMIN_W : (reg, reg, reg, ordering)
function clause execute AMOMIN_W(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 4);
  let old = atomic_read(place, 4, order);
  atomic_write(place, 4, if old <_s W(rs2) then old else W(rs2), order);
  W(rd) = old
}
mapping clause encoding = AMOMIN_W(rd, rs1, rs2, order)
  <-> 0b10000 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = AMOMIN_W(rd, rs1, rs2, order)
  <-> "amomin.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOMAX_W : (reg, reg, reg, ordering)
function clause execute AMOMAX_W(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 4);
  let old = atomic_read(place, 4, order);
  atomic_write(place, 4, if old <_s W(rs2) then W(rs2) else old, order);
  W(rd) = old
}
mapping clause encoding = AMOMAX_W(rd, rs1, rs2, order)
  <-> 0b10100 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = AMOMAX_W(rd, rs1, rs2, order)
  <-> "amomax.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOMINU_W : (reg, reg, reg, ordering)
function clause execute AMOMINU_W(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 4);
  let old = atomic_read(place, 4, order);
  atomic_write(place, 4, if old <_u W(rs2) then old else W(rs2), order);
  W(rd) = old
}
mapping clause encoding = AMOMINU_W(rd, rs1, rs2, order)
  <-> 0b11000 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = AMOMINU_W(rd, rs1, rs2, order)
  <-> "amominu.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOMAXU_W : (reg, reg, reg, ordering)
function clause execute AMOMAXU_W(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 4);
  let old = atomic_read(place, 4, order);
  atomic_write(place, 4, if old <_u W(rs2) then W(rs2) else old, order);
  W(rd) = old
}
mapping clause encoding = AMOMAXU_W(rd, rs1, rs2, order)
  <-> 0b11100 @ order @ rs2 @ rs1 @ 0b010 @ rd @ 0b0101111 when has_a
mapping clause assembly = AMOMAXU_W(rd, rs1, rs2, order)
  <-> "amomaxu.w" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = LR_D : (reg, reg, ordering)
function clause execute LR_D(rd, rs1, order) =
  X(rd) = narrow(load_reserved(X(rs1), 8, order))
mapping clause encoding = LR_D(rd, rs1, order)
  <-> 0b00010 @ order @ 0b00000 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = LR_D(rd, rs1, order)
  <-> "lr.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = SC_D : (reg, reg, reg, ordering)
function clause execute SC_D(rd, rs1, rs2, order) =
  X(rd) = store_conditional(X(rs1), 8, widen(X(rs2)), order)
mapping clause encoding = SC_D(rd, rs1, rs2, order)
  <-> 0b00011 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = SC_D(rd, rs1, rs2, order)
  <-> "sc.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOSWAP_D : (reg, reg, reg, ordering)
function clause execute AMOSWAP_D(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 8);
  let old = atomic_read(place, 8, order);
  atomic_write(place, 8, widen(X(rs2)), order);
  X(rd) = narrow(old)
}
mapping clause encoding = AMOSWAP_D(rd, rs1, rs2, order)
  <-> 0b00001 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = AMOSWAP_D(rd, rs1, rs2, order)
  <-> "amoswap.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOADD_D : (reg, reg, reg, ordering)
function clause execute AMOADD_D(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 8);
  let old = atomic_read(place, 8, order);
  atomic_write(place, 8, old + widen(X(rs2)), order);
  X(rd) = narrow(old)
}
mapping clause encoding = AMOADD_D(rd, rs1, rs2, order)
  <-> 0b00000 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = AMOADD_D(rd, rs1, rs2, order)
  <-> "amoadd.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOXOR_D : (reg, reg, reg, ordering)
function clause execute AMOXOR_D(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 8);
  let old = atomic_read(place, 8, order);
  atomic_write(place, 8, old ^ widen(X(rs2)), order);
  X(rd) = narrow(old)
}
mapping clause encoding = AMOXOR_D(rd, rs1, rs2, order)
  <-> 0b00100 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = AMOXOR_D(rd, rs1, rs2, order)
  <-> "amoxor.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOAND_D : (reg, reg, reg, ordering)
function clause execute AMOAND_D(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 8);
  let old = atomic_read(place, 8, order);
  atomic_write(place, 8, old & widen(X(rs2)), order);
  X(rd) = narrow(old)
}
mapping clause encoding = AMOAND_D(rd, rs1, rs2, order)
  <-> 0b01100 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = AMOAND_D(rd, rs1, rs2, order)
  <-> "amoand.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOOR_D : (reg, reg, reg, ordering)
function clause execute AMOOR_D(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 8);
  let old = atomic_read(place, 8, order);
  atomic_write(place, 8, old | widen(X(rs2)), order);
  X(rd) = narrow(old)
}
mapping clause encoding = AMOOR_D(rd, rs1, rs2, order)
  <-> 0b01000 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = AMOOR_D(rd, rs1, rs2, order)
  <-> "amoor.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOMIN_D : (reg, reg, reg, ordering)
function clause execute AMOMIN_D(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 8);
  let old = atomic_read(place, 8, order);
  atomic_write(place, 8, if old <_s widen(X(rs2)) then old else widen(X(rs2)), order);
  X(rd) = narrow(old)
}
mapping clause encoding = AMOMIN_D(rd, rs1, rs2, order)
  <-> 0b10000 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = AMOMIN_D(rd, rs1, rs2, order)
  <-> "amomin.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOMAX_D : (reg, reg, reg, ordering)
function clause execute AMOMAX_D(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 8);
  let old = atomic_read(place, 8, order);
  atomic_write(place, 8, if old <_s widen(X(rs2)) then widen(X(rs2)) else old, order);
  X(rd) = narrow(old)
}
mapping clause encoding = AMOMAX_D(rd, rs1, rs2, order)
  <-> 0b10100 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = AMOMAX_D(rd, rs1, rs2, order)
  <-> "amomax.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOMINU_D : (reg, reg, reg, ordering)
function clause execute AMOMINU_D(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 8);
  let old = atomic_read(place, 8, order);
  atomic_write(place, 8, if old <_u widen(X(rs2)) then old else widen(X(rs2)), order);
  X(rd) = narrow(old)
}
mapping clause encoding = AMOMINU_D(rd, rs1, rs2, order)
  <-> 0b11000 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = AMOMINU_D(rd, rs1, rs2, order)
  <-> "amominu.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"

union clause instruction = AMOMAXU_D : (reg, reg, reg, ordering)
function clause execute AMOMAXU_D(rd, rs1, rs2, order) = {
  let place = locate_aligned(HOST_ATOMIC, X(rs1), 8);
  let old = atomic_read(place, 8, order);
  atomic_write(place, 8, if old <_u widen(X(rs2)) then widen(X(rs2)) else old, order);
  X(rd) = narrow(old)
}
mapping clause encoding = AMOMAXU_D(rd, rs1, rs2, order)
  <-> 0b11100 @ order @ rs2 @ rs1 @ 0b011 @ rd @ 0b0101111 when has_a & rv64
mapping clause assembly = AMOMAXU_D(rd, rs1, rs2, order)
  <-> "amomaxu.d" ^ order_suffix(order) ^ spc() ^ x_reg(rd) ^ sep() ^ x_reg(rs2) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")"
