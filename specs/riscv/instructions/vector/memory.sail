// Vector loads and stores. Each element stands for a segment of `nf` + 1 fields, which are neighbours
// in memory and go to neighbouring groups of registers. Mostly there is one field.
//
// vstart follows the element, so that after a trap the instruction goes on where it stopped.

function first() -> int = unsigned(vstart)
function field_count(nf : bits(3)) -> int = unsigned(nf) + 1
function segment_bytes(width : int, nf : bits(3)) -> int = field_count(nf) * tdiv_int(width, 8)

val load_segment : forall 'n, 'n in {8, 16, 32, 64}. (int('n), reg, bits(3), int, xbits) -> unit
function load_segment(width, vd, nf, i, address) = {
  vstart = wrap(i);
  let size = tdiv_int(width, 8);
  V(width, vd, i) = load(address, size);
  foreach (field from 1 to unsigned(nf))
    V(width, vd + field * registers_for(width), i) = load(address + field * size, size)
}

val store_segment : forall 'n, 'n in {8, 16, 32, 64}. (int('n), reg, bits(3), int, xbits) -> unit
function store_segment(width, vs3, nf, i, address) = {
  vstart = wrap(i);
  let size = tdiv_int(width, 8);
  store(address, size, V(width, vs3, i));
  foreach (field from 1 to unsigned(nf))
    store(address + field * size, size, V(width, vs3 + field * registers_for(width), i))
}

function check_start(count : int) -> unit = if first() >= count then illegal("vstart is beyond the last element")

function check_segments(r : reg, width : int, nf : bits(3)) -> unit = {
  need_vtype();
  check_start(capacity());
  check_group(r, width);
  let registers = field_count(nf) * registers_for(width);
  if registers > 8 then illegal("the fields would take more than 8 registers");
  if unsigned(r) + registers > 32 then illegal("the fields would run past v31")
}

function mark_fields(vd : reg, width : int, nf : bits(3), vm : masking, whatever_vtype_says : bool) -> unit =
  foreach (field from 0 to unsigned(nf)) {
    let registers = registers_for(width);
    mark_agnostic(width, vd + field * registers, registers, vm, first(), unsigned(vl), whatever_vtype_says)
  }

function begin_load(vd : reg, width : int, nf : bits(3), vm : masking) -> unit = {
  check_segments(vd, width, nf);
  check_mask_survives(vd, vm);
  mstatus[VS] = 0b11;
  mark_fields(vd, width, nf, vm, false)
}

function begin_store(vs3 : reg, width : int, nf : bits(3), vm : masking) -> unit = {
  check_segments(vs3, width, nf);
  check_beside_mask(vs3, width, vm);
  mstatus[VS] = 0b11
}

mapping width_code : element_bits <-> bits(3) = { 8 <-> 0b000, 16 <-> 0b101, 32 <-> 0b110, 64 <-> 0b111 }

mapping segment_name : bits(3) <-> string = {
  0b000 <-> "",     0b001 <-> "seg2", 0b010 <-> "seg3", 0b011 <-> "seg4",
  0b100 <-> "seg5", 0b101 <-> "seg6", 0b110 <-> "seg7", 0b111 <-> "seg8",
}

mapping at_base : (reg, reg) <-> string = { (r, rs1) <-> ".v" ^ spc() ^ v_reg(r) ^ sep() ^ "(" ^ x_reg(rs1) ^ ")" }

union clause instruction = VLE : (reg, reg, element_bits, bits(3), masking)
function clause execute VLE(vd, rs1, width, nf, vm) = {
  begin_load(vd, width, nf, vm);
  foreach (i from first() to last()) if active(vm, i) then
    load_segment(width, vd, nf, i, X(rs1) + i * segment_bytes(width, nf));
  vstart = zeros()
}
mapping clause encoding = VLE(vd, rs1, width, nf, vm)
  <-> nf @ 0b000 @ vm @ 0b00000 @ rs1 @ width_code(width) @ vd @ 0b0000111 when has_v
mapping clause assembly = VLE(vd, rs1, width, nf, vm)
  <-> "vl" ^ segment_name(nf) ^ "e" ^ width_name(width) ^ at_base(vd, rs1) ^ mask_suffix(vm)

union clause instruction = VSE : (reg, reg, element_bits, bits(3), masking)
function clause execute VSE(vs3, rs1, width, nf, vm) = {
  begin_store(vs3, width, nf, vm);
  foreach (i from first() to last()) if active(vm, i) then
    store_segment(width, vs3, nf, i, X(rs1) + i * segment_bytes(width, nf));
  vstart = zeros()
}
mapping clause encoding = VSE(vs3, rs1, width, nf, vm)
  <-> nf @ 0b000 @ vm @ 0b00000 @ rs1 @ width_code(width) @ vs3 @ 0b0100111 when has_v
mapping clause assembly = VSE(vs3, rs1, width, nf, vm)
  <-> "vs" ^ segment_name(nf) ^ "e" ^ width_name(width) ^ at_base(vs3, rs1) ^ mask_suffix(vm)

// Only element 0 can trap. A later one that would ends the vector there, and what follows it is agnostic.
union clause instruction = VLEFF : (reg, reg, element_bits, bits(3), masking)
function clause execute VLEFF(vd, rs1, width, nf, vm) = {
  begin_load(vd, width, nf, vm);
  try {
    foreach (i from first() to last()) if active(vm, i) then
      load_segment(width, vd, nf, i, X(rs1) + i * segment_bytes(width, nf))
  } catch {
    Trap(cause, value) => {
      if vstart == zeros() then throw Trap(cause, value);
      vl = vstart;
      vstart = zeros();
      mark_fields(vd, width, nf, unmasked, true)
    }
  };
  vstart = zeros()
}
mapping clause encoding = VLEFF(vd, rs1, width, nf, vm)
  <-> nf @ 0b000 @ vm @ 0b10000 @ rs1 @ width_code(width) @ vd @ 0b0000111 when has_v
mapping clause assembly = VLEFF(vd, rs1, width, nf, vm)
  <-> "vl" ^ segment_name(nf) ^ "e" ^ width_name(width) ^ "ff" ^ at_base(vd, rs1) ^ mask_suffix(vm)

union clause instruction = VLSE : (reg, reg, reg, element_bits, bits(3), masking)
function clause execute VLSE(vd, rs1, rs2, width, nf, vm) = {
  begin_load(vd, width, nf, vm);
  foreach (i from first() to last()) if active(vm, i) then
    load_segment(width, vd, nf, i, X(rs1) + unsigned(X(rs2)) * i);
  vstart = zeros()
}
mapping clause encoding = VLSE(vd, rs1, rs2, width, nf, vm)
  <-> nf @ 0b010 @ vm @ rs2 @ rs1 @ width_code(width) @ vd @ 0b0000111 when has_v
mapping clause assembly = VLSE(vd, rs1, rs2, width, nf, vm)
  <-> "vls" ^ segment_name(nf) ^ "e" ^ width_name(width) ^ at_base(vd, rs1) ^ sep() ^ x_reg(rs2) ^ mask_suffix(vm)

union clause instruction = VSSE : (reg, reg, reg, element_bits, bits(3), masking)
function clause execute VSSE(vs3, rs1, rs2, width, nf, vm) = {
  begin_store(vs3, width, nf, vm);
  foreach (i from first() to last()) if active(vm, i) then
    store_segment(width, vs3, nf, i, X(rs1) + unsigned(X(rs2)) * i);
  vstart = zeros()
}
mapping clause encoding = VSSE(vs3, rs1, rs2, width, nf, vm)
  <-> nf @ 0b010 @ vm @ rs2 @ rs1 @ width_code(width) @ vs3 @ 0b0100111 when has_v
mapping clause assembly = VSSE(vs3, rs1, rs2, width, nf, vm)
  <-> "vss" ^ segment_name(nf) ^ "e" ^ width_name(width) ^ at_base(vs3, rs1) ^ sep() ^ x_reg(rs2) ^ mask_suffix(vm)

// An indexed access has data of SEW bits, and offsets of `width` bits in vs2. This hart keeps the
// elements in order whether or not the instruction asks for that.

mapping order_name : bits(1) <-> string = { 0b0 <-> "ux", 0b1 <-> "ox" }

function check_offsets(vs2 : reg, width : int, vm : masking) -> unit = {
  need_vtype();
  if width > xlen then illegal("an offset is wider than an address");
  check_group(vs2, width);
  check_beside_mask(vs2, width, vm)
}

union clause instruction = VLXEI : (reg, reg, reg, element_bits, bits(3), bits(1), masking)
function clause execute VLXEI(vd, rs1, vs2, width, nf, ordered, vm) = {
  let 'sew = element_width();
  check_offsets(vs2, width, vm);
  if nf != 0b000 & overlap(vd, field_count(nf) * registers_for(sew), vs2, registers_for(width)) then
    illegal("the fields overlap the offsets");
  let shares = check_source(vd, sew, vs2, width);
  begin_load(vd, sew, nf, vm);
  if shares then mark_fields(vd, sew, nf, vm, true);
  foreach (i from first() to last()) if active(vm, i) then
    load_segment(sew, vd, nf, i, X(rs1) + sail_zero_extend(V(width, vs2, i), xlen));
  vstart = zeros()
}
mapping clause encoding = VLXEI(vd, rs1, vs2, width, nf, ordered, vm)
  <-> nf @ 0b0 @ ordered @ 0b1 @ vm @ vs2 @ rs1 @ width_code(width) @ vd @ 0b0000111 when has_v
mapping clause assembly = VLXEI(vd, rs1, vs2, width, nf, ordered, vm)
  <-> "vl" ^ order_name(ordered) ^ segment_name(nf) ^ "ei" ^ width_name(width) ^ at_base(vd, rs1) ^ sep() ^ v_reg(vs2) ^ mask_suffix(vm)

union clause instruction = VSXEI : (reg, reg, reg, element_bits, bits(3), bits(1), masking)
function clause execute VSXEI(vs3, rs1, vs2, width, nf, ordered, vm) = {
  let 'sew = element_width();
  check_offsets(vs2, width, vm);
  check_one_width(vs3, registers_for(sew), sew, vs2, width);
  begin_store(vs3, sew, nf, vm);
  foreach (i from first() to last()) if active(vm, i) then
    store_segment(sew, vs3, nf, i, X(rs1) + sail_zero_extend(V(width, vs2, i), xlen));
  vstart = zeros()
}
mapping clause encoding = VSXEI(vs3, rs1, vs2, width, nf, ordered, vm)
  <-> nf @ 0b0 @ ordered @ 0b1 @ vm @ vs2 @ rs1 @ width_code(width) @ vs3 @ 0b0100111 when has_v
mapping clause assembly = VSXEI(vs3, rs1, vs2, width, nf, ordered, vm)
  <-> "vs" ^ order_name(ordered) ^ segment_name(nf) ^ "ei" ^ width_name(width) ^ at_base(vs3, rs1) ^ sep() ^ v_reg(vs2) ^ mask_suffix(vm)

// A mask moves as the bytes that hold its vl bits. Gives their number.
function begin_mask_transfer() -> int = {
  need_vtype();
  check_start(tdiv_int(vlen, 8));
  mstatus[VS] = 0b11;
  tdiv_int(unsigned(vl) + 7, 8)
}

union clause instruction = VLM : (reg, reg)
function clause execute VLM(vd, rs1) = {
  let bytes = begin_mask_transfer();
  mark_agnostic(8, vd, 1, unmasked, 0, bytes, true);
  foreach (i from first() to (bytes - 1)) load_segment(8, vd, 0b000, i, X(rs1) + i);
  vstart = zeros()
}
mapping clause encoding = VLM(vd, rs1) <-> 0b000_000_1_01011 @ rs1 @ 0b000 @ vd @ 0b0000111 when has_v
mapping clause assembly = VLM(vd, rs1) <-> "vlm" ^ at_base(vd, rs1)

union clause instruction = VSM : (reg, reg)
function clause execute VSM(vs3, rs1) = {
  let bytes = begin_mask_transfer();
  foreach (i from first() to (bytes - 1)) store_segment(8, vs3, 0b000, i, X(rs1) + i);
  vstart = zeros()
}
mapping clause encoding = VSM(vs3, rs1) <-> 0b000_000_1_01011 @ rs1 @ 0b000 @ vs3 @ 0b0100111 when has_v
mapping clause assembly = VSM(vs3, rs1) <-> "vsm" ^ at_base(vs3, rs1)

// Whole registers move whatever vtype and vl are. Gives the number of elements.
function begin_whole_registers(r : reg, width : int, nf : bits(3)) -> int = {
  need_vectors();
  if (r[2..0] & nf) != 0b000 then illegal("a group must start at a multiple of its size");
  let count = field_count(nf) * tdiv_int(vlen, width);
  check_start(count);
  mstatus[VS] = 0b11;
  count
}

union clause instruction = VLR : (reg, reg, element_bits, bits(3))
function clause execute VLR(vd, rs1, width, nf) = {
  let count = begin_whole_registers(vd, width, nf);
  foreach (i from first() to (count - 1)) load_segment(width, vd, 0b000, i, X(rs1) + i * tdiv_int(width, 8));
  vstart = zeros()
}
mapping clause encoding = VLR(vd, rs1, width, nf)
  <-> nf @ 0b000_1_01000 @ rs1 @ width_code(width) @ vd @ 0b0000111 when has_v & is_count(nf)
mapping clause assembly = VLR(vd, rs1, width, nf) <-> "vl" ^ count_name(nf) ^ "re" ^ width_name(width) ^ at_base(vd, rs1)

union clause instruction = VSR : (reg, reg, bits(3))
function clause execute VSR(vs3, rs1, nf) = {
  let count = begin_whole_registers(vs3, 8, nf);
  foreach (i from first() to (count - 1)) store_segment(8, vs3, 0b000, i, X(rs1) + i);
  vstart = zeros()
}
mapping clause encoding = VSR(vs3, rs1, nf) <-> nf @ 0b000_1_01000 @ rs1 @ 0b000 @ vs3 @ 0b0100111 when has_v & is_count(nf)
mapping clause assembly = VSR(vs3, rs1, nf) <-> "vs" ^ count_name(nf) ^ "r" ^ at_base(vs3, rs1)
