// What a vector instruction checks before it starts. Every use that the manual reserves is illegal here.

function need_vectors() -> unit = if mstatus[VS] == 0b00 then illegal("mstatus.VS is off")

function need_vtype() -> unit = {
  need_vectors();
  if vtype[VILL] == 0b1 then illegal("vtype.vill is set: no vsetvl has chosen a supported type")
}

// Only a load or store can stop half way, so only those go on from vstart.
function need_whole_run() -> unit = {
  need_vtype();
  if vstart != zeros() then illegal("vstart is not zero")
}

// For an instruction with floats of this width. Half precision needs Zvfh, unless it is only converted.
function need_vector_floats(width : int) -> unit = {
  need_floats();
  if unsigned(frm) > 4 then illegal("frm holds no rounding mode");
  if width == 8 | width > 64 | (width == 16 & ~(has_zvfh)) then illegal("vectors have no floats of this width")
}

// EMUL, rounded up: the registers that VLMAX elements of this width take.
function registers_for(width : int) -> int = max_int(1, tdiv_int(capacity() * width, vlen))

function check_group(r : reg, width : int) -> unit = if width != 1 then {
  if width < 8 | width > 64 then illegal("an element would not have 8 to 64 bits");
  if registers_for(width) > 8 then illegal("a group would have more than 8 registers");
  if tmod_int(unsigned(r), registers_for(width)) != 0 then illegal("a group must start at a multiple of its size")
}

function overlap(a : reg, a_count : int, b : reg, b_count : int) -> bool =
  unsigned(a) < unsigned(b) + b_count & unsigned(b) < unsigned(a) + a_count

function check_apart(vd : reg, written : int, vs : reg, read : int) -> unit =
  if overlap(vd, registers_for(written), vs, registers_for(read)) then illegal("the destination overlaps a source")

function check_mask_survives(vd : reg, vm : masking) -> unit =
  if vm != unmasked & vd == v0 then illegal("the destination overlaps the mask")

// No register may be read at two widths. That of a mask is 1.
function check_one_width(a : reg, a_count : int, a_width : int, b : reg, b_width : int) -> unit =
  if a_width != b_width & overlap(a, a_count, b, registers_for(b_width)) then illegal("a register would be read at two widths")

function check_sources(a : reg, a_width : int, b : reg, b_width : int) -> unit =
  check_one_width(a, registers_for(a_width), a_width, b, b_width)

function check_beside_mask(vs : reg, width : int, vm : masking) -> unit = if vm != unmasked then check_sources(vs, width, v0, 1)

// A source may overlap a destination of another width only where no element is overwritten before it
// is read. Says whether it does.
function check_source(vd : reg, written : int, vs : reg, read : int) -> bool = {
  check_group(vs, read);
  let shares = written != read & overlap(vd, registers_for(written), vs, registers_for(read));
  if shares & written < read & vd != vs then illegal("a narrower destination may overlap only the start of a source");
  if shares & written > read then {
    let is_at_end = unsigned(vd) + registers_for(written) == unsigned(vs) + registers_for(read);
    if capacity() * read < vlen | ~(is_at_end) then illegal("only whole registers at the end of a wider destination may be a source")
  };
  shares
}

// This hart never changes an agnostic element, but another may. So a proof and a comparison with a
// target are told which those are: the masked-off ones from `first`, and the tail from `beyond`.
val mark_agnostic : forall 'n, 'n > 0. (int('n), reg, int, masking, int, int, bool) -> unit
function mark_agnostic(width, vd, registers, vm, first, beyond, whatever_vtype_says) =
  if host_tracks_agnostic() & vstart <_u vl then {
    let in_part = tdiv_int(64, width);
    foreach (part from 0 to (registers * tdiv_int(vlen, 64) - 1)) {
      var open : bits(64) = zeros();
      foreach (lane from 0 to (in_part - 1)) {
        let i = part * in_part + lane;
        let is_open : bool =
          if i >= beyond then whatever_vtype_says | vtype[VTA] == 0b1 | width == 1
          else (whatever_vtype_says | vtype[VMA] == 0b1) & i >= first & ~(active(vm, i));
        open[lane * width + width - 1 .. lane * width] = sail_sign_extend(bit_if(is_open), width)
      };
      host_agnostic(unsigned(vd) * tdiv_int(vlen, 64) + part, open)
    }
  }

// Checks an instruction that makes element i of vd, of `written` bits, from element i of vs2, of `read`
// bits, and of `src`, of SEW bits.
function elementwise(vd : reg, written : int, vs2 : reg, read : int, src : source, vm : masking) -> element_bits = {
  need_whole_run();
  check_group(vd, written);
  if written != 1 then check_mask_survives(vd, vm);
  let shares_vs2 = check_source(vd, written, vs2, read);
  let shares_vs1 : bool = match src { Vector(vs1) => check_source(vd, written, vs1, element_width()), _ => false };
  check_beside_mask(vs2, read, vm);
  match src {
    Vector(vs1) => { check_beside_mask(vs1, element_width(), vm); check_sources(vs2, read, vs1, element_width()) },
    _ => (),
  };
  mstatus[VS] = 0b11;
  mark_agnostic(written, vd, registers_for(written), vm, 0, unsigned(vl), shares_vs2 | shares_vs1);
  element_width()
}

// The usual shapes of such an instruction. Each gives SEW.

function single_width(vd : reg, vs2 : reg, src : source, vm : masking) -> element_bits =
  elementwise(vd, element_width(), vs2, element_width(), src, vm)

function widening(vd : reg, vs2 : reg, src : source, vm : masking) -> element_bits =
  elementwise(vd, 2 * element_width(), vs2, element_width(), src, vm)

// Of the .w forms, whose vs2 is wide already.
function half_widening(vd : reg, vs2 : reg, src : source, vm : masking) -> element_bits =
  elementwise(vd, 2 * element_width(), vs2, 2 * element_width(), src, vm)

function narrowing(vd : reg, vs2 : reg, src : source, vm : masking) -> element_bits =
  elementwise(vd, element_width(), vs2, 2 * element_width(), src, vm)

function comparing(vd : reg, vs2 : reg, src : source, vm : masking) -> element_bits =
  elementwise(vd, 1, vs2, element_width(), src, vm)

function check_beside_v0(vs2 : reg, src : source, vm : masking) -> unit = {
  need_whole_run();
  check_beside_mask(vs2, element_width(), vm);
  match src { Vector(vs1) => check_beside_mask(vs1, element_width(), vm), _ => () }
}

// Of an instruction for which v0 is an operand, so that no element is masked off.
function reading_v0(vd : reg, vs2 : reg, src : source) -> element_bits = {
  check_mask_survives(vd, 0b0);
  check_beside_v0(vs2, src, 0b0);
  single_width(vd, vs2, src, unmasked)
}

// Of an instruction that writes only element 0 of one register.
function to_first_element(vd : reg, written : int) -> element_bits = {
  need_whole_run();
  if written > 64 then illegal("an element would not have 8 to 64 bits");
  mstatus[VS] = 0b11;
  mark_agnostic(written, vd, 1, unmasked, 0, 1, false);
  element_width()
}

function reducing(vd : reg, written : int, vs2 : reg, vs1 : reg, vm : masking) -> element_bits = {
  check_beside_v0(vs2, no_source, vm);
  check_group(vs2, element_width());
  check_one_width(vs1, 1, written, vs2, element_width());
  if vm != unmasked then check_one_width(vs1, 1, written, v0, 1);
  to_first_element(vd, written)
}
