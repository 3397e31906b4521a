// Control and status registers: their names, who may use them, and what a write keeps.

type csr = bits(12)

mapping csr_name : csr <-> string = {
  0x001 <-> "fflags",
  0x002 <-> "frm",
  0x003 <-> "fcsr",
  0x008 <-> "vstart",
  0x009 <-> "vxsat",
  0x00a <-> "vxrm",
  0x00f <-> "vcsr",
  0x017 <-> "jvt",
  0x100 <-> "sstatus",
  0x104 <-> "sie",
  0x105 <-> "stvec",
  0x106 <-> "scounteren",
  0x10a <-> "senvcfg",
  0x140 <-> "sscratch",
  0x141 <-> "sepc",
  0x142 <-> "scause",
  0x143 <-> "stval",
  0x144 <-> "sip",
  0x15d <-> "stimecmph",
  0x14d <-> "stimecmp",
  0x180 <-> "satp",
  0x310 <-> "mstatush",
  0x300 <-> "mstatus",
  0x301 <-> "misa",
  0x302 <-> "medeleg",
  0x303 <-> "mideleg",
  0x304 <-> "mie",
  0x305 <-> "mtvec",
  0x306 <-> "mcounteren",
  0x31a <-> "menvcfgh",
  0x30a <-> "menvcfg",
  0x320 <-> "mcountinhibit",
  0x340 <-> "mscratch",
  0x341 <-> "mepc",
  0x342 <-> "mcause",
  0x343 <-> "mtval",
  0x344 <-> "mip",
  0x7a0 <-> "tselect",
  0x7a1 <-> "tdata1",
  0x7a2 <-> "tdata2",
  0xb80 <-> "mcycleh",
  0xb82 <-> "minstreth",
  0xb00 <-> "mcycle",
  0xb02 <-> "minstret",
  0xc80 <-> "cycleh",
  0xc81 <-> "timeh",
  0xc82 <-> "instreth",
  0xc00 <-> "cycle",
  0xc01 <-> "time",
  0xc02 <-> "instret",
  0xc20 <-> "vl",
  0xc21 <-> "vtype",
  0xc22 <-> "vlenb",
  0xf11 <-> "mvendorid",
  0xf12 <-> "marchid",
  0xf13 <-> "mimpid",
  0xf14 <-> "mhartid",
  0xf15 <-> "mconfigptr",
  0x3a @ n : bits(4) <-> "pmpcfg" ^ dec_bits_4(n),
  0x3b @ n : bits(4) <-> "pmpaddr" ^ dec_bits_4(n),
  0b1100100 @ n : bits(5) <-> "hpmcounter" ^ dec_bits_5(n) ^ "h" when unsigned(n) >= 3,
  0b1100000 @ n : bits(5) <-> "hpmcounter" ^ dec_bits_5(n) when unsigned(n) >= 3,
  0b0011001 @ n : bits(5) <-> "mhpmevent" ^ dec_bits_5(n) when unsigned(n) >= 3,
  0b1011100 @ n : bits(5) <-> "mhpmcounter" ^ dec_bits_5(n) ^ "h" when unsigned(n) >= 3,
  0b1011000 @ n : bits(5) <-> "mhpmcounter" ^ dec_bits_5(n) when unsigned(n) >= 3,
  number <-> hex_bits_12(number),
}

function csr_exists(number : csr) -> bool = match number {
  0x001 => has_f,
  0x002 => has_f,
  0x003 => has_f,
  0x00 @ n : bits(4) if n[3] == 0b1 => has_v & (unsigned(n) <= 10 | n == 0xf),
  0x017 => has_zcmt,
  0x100 => has_s,
  0x104 => has_s,
  0x105 => has_s,
  0x106 => has_s,
  0x10a => has_s,
  0x14d => has_sstc,
  0x15d => has_sstc & rv32,
  0x14 @ n : bits(4) => has_s & unsigned(n) <= 4,
  0x180 => has_s,
  0x300 => true,
  0x301 => true,
  0x302 => has_s,
  0x303 => has_s,
  0x304 => true,
  0x305 => true,
  0x306 => has_u,
  0x30a => has_u,
  0x310 => rv32,
  0x31a => has_u & rv32,
  0b0011001 @ n : bits(5) => unsigned(n) == 0 | unsigned(n) >= 3,
  0x34 @ n : bits(4) => unsigned(n) <= 4,
  0x3a @ n : bits(4) => unsigned(n) <= 3 & (rv32 | n[0] == 0b0),
  0x3b @ _ : bits(4) => true,
  0x7a @ n : bits(4) => unsigned(n) <= 2,
  0b1011000 @ n : bits(5) => unsigned(n) != 1,
  0b1011100 @ n : bits(5) => unsigned(n) != 1 & rv32,
  0b1100000 @ n : bits(5) => if unsigned(n) <= 2 then has_zicntr else has_zihpm,
  0b1100100 @ n : bits(5) => rv32 & (if unsigned(n) <= 2 then has_zicntr else has_zihpm),
  0xc2 @ n : bits(4) => has_v & unsigned(n) <= 2,
  0xf1 @ n : bits(4) => unsigned(n) >= 1 & unsigned(n) <= 5,
  _ => false,
}

function is_float_csr(number : csr) -> bool = number[11..3] == 0b000000000
function is_vector_csr(number : csr) -> bool = number[11..3] == 0b000000001 | number[11..4] == 0xc2

// The number itself says which mode may use a CSR, and whether it is read-only.
function check_csr(number : csr, writes : bool) -> unit = {
  if ~(csr_exists(number)) then illegal("this hart has no such CSR");
  if privilege <_u number[9..8] then illegal("the CSR belongs to a more privileged mode");
  if writes & number[11..10] == 0b11 then illegal("the CSR is read-only");
  if is_float_csr(number) & mstatus[FS] == 0b00 then illegal("mstatus.FS is off");
  if is_vector_csr(number) & mstatus[VS] == 0b00 then illegal("mstatus.VS is off");
  if number == 0x180 & privilege == supervisor & mstatus[TVM] == 0b1 then illegal("mstatus.TVM hides satp");
  if (number == 0x14d | number == 0x15d) & privilege != machine then {
    if menvcfg[STCE] == 0b0 then illegal("menvcfg.STCE hides stimecmp");
    if mcounteren[1] == 0b0 then illegal("mcounteren hides the timer")
  };
  if number[11..8] == 0xc & ~(is_vector_csr(number)) then {
    let counter = 0b001 << number[4..0];
    if privilege != machine & (mcounteren & counter) == 0b000 then illegal("mcounteren hides the counter");
    if privilege == user & has_s & (scounteren & counter) == 0b000 then illegal("scounteren hides the counter")
  }
}

let lowest_mode : mode = if has_u then user else machine

// Extensions cannot be switched off, so writes to misa are ignored.
let misa : bits(64) = {
  var value : bits(64) = if rv32 then 0x0000_0000_4000_0100 else 0x8000_0000_0000_0100;
  value[0] = bit_if(has_a);
  value[1] = bit_if(has_zba & has_zbb & has_zbs);
  value[2] = bit_if(has_zca & has_zcd == has_d & (rv64 | has_zcf == has_f));
  value[3] = bit_if(has_d);
  value[5] = bit_if(has_f);
  value[12] = bit_if(has_m);
  value[18] = bit_if(has_s);
  value[20] = bit_if(has_u);
  value[21] = bit_if(has_v);
  value
}

// sstatus, sie and sip are views of the machine's registers.
let sstatus_fields : bits(64) = widen(wrap(1) << (xlen - 1)) | 0x0000_0003_000c_6722
let supervisor_interrupts : bits(12) = if has_s then 0x222 else 0x000

// UXL and SXL are fixed, and the top bit repeats that the floats or vectors are dirty.
function read_mstatus() -> bits(64) = {
  var value = mstatus.bits;
  value[33] = bit_if(rv64 & has_u);
  value[35] = bit_if(rv64 & has_s);
  value[xlen - 1] = bit_if(mstatus[FS] == 0b11 | mstatus[VS] == 0b11);
  value
}

function write_mstatus(value : bits(64)) -> unit = {
  let new = Mk_Status(value);
  mstatus[MIE] = new[MIE];
  mstatus[MPIE] = new[MPIE];
  if new[MPP] == machine | (new[MPP] == supervisor & has_s) | (new[MPP] == user & has_u) then mstatus[MPP] = new[MPP];
  if has_f then mstatus[FS] = new[FS];
  if has_v then mstatus[VS] = new[VS];
  if has_u then {
    mstatus[MPRV] = new[MPRV];
    mstatus[TW] = new[TW]
  };
  if has_s then {
    mstatus[SIE] = new[SIE];
    mstatus[SPIE] = new[SPIE];
    mstatus[SPP] = new[SPP];
    mstatus[SUM] = new[SUM];
    mstatus[MXR] = new[MXR];
    mstatus[TVM] = new[TVM];
    mstatus[TSR] = new[TSR]
  }
}

function read_csr(number : csr) -> bits(64) = match number {
  0x001 => zero_extend(fflags),
  0x002 => zero_extend(frm),
  0x003 => zero_extend(frm @ fflags),
  0x008 => widen(vstart),
  0x009 => zero_extend(vxsat),
  0x00a => zero_extend(vxrm),
  0x00f => zero_extend(vxrm @ vxsat),
  0x017 => jvt,
  0x100 => read_mstatus() & sstatus_fields,
  0x104 => zero_extend(mie & mideleg),
  0x105 => stvec,
  0x106 => zero_extend(scounteren),
  0x10a => senvcfg.bits,
  0x140 => sscratch,
  0x141 => sepc,
  0x142 => scause,
  0x143 => stval,
  0x144 => zero_extend(mip & mideleg),
  0x14d => stimecmp,
  0x15d => stimecmp >> 32,
  0x180 => satp,
  0x300 => read_mstatus(),
  0x301 => misa,
  0x302 => zero_extend(medeleg),
  0x303 => zero_extend(mideleg),
  0x304 => zero_extend(mie),
  0x305 => mtvec,
  0x306 => zero_extend(mcounteren),
  0x30a => menvcfg.bits,
  0x31a => menvcfg.bits >> 32,
  0x320 => zero_extend(mcountinhibit),
  0x340 => mscratch,
  0x341 => mepc,
  0x342 => mcause,
  0x343 => mtval,
  0x344 => zero_extend(mip),
  0x3a @ n : bits(4) => read_pmpcfg(n[1..0]),
  0x3b @ n : bits(4) => pmpaddr[unsigned(n)],
  0xb00 => cycle,
  0xb02 => instret,
  0xb80 => cycle >> 32,
  0xb82 => instret >> 32,
  0xc00 => cycle,
  0xc01 => time,
  0xc02 => instret,
  0xc20 => widen(vl),
  0xc21 => widen(vtype.bits),
  0xc22 => get_slice_int(64, vlen, 3),
  0xc80 => cycle >> 32,
  0xc81 => time >> 32,
  0xc82 => instret >> 32,
  0xf14 => mhartid,
  // The other identifiers, event counters and debug triggers are hard-wired to zero.
  _ => zeros(),
}

function as_epc(value : bits(64)) -> bits(64) = if has_zca then value[63..1] @ 0b0 else value[63..2] @ 0b00

// A write that names an unsupported mode has no effect at all.
function write_satp(value : bits(64)) -> unit = {
  let supported : bool =
    if rv32 then value[31] == 0b0 | has_sv32
    else value[63..60] == 0x0 | (value[63..60] == 0x8 & has_sv39)
      | (value[63..60] == 0x9 & has_sv48) | (value[63..60] == 0xa & has_sv57);
  if supported then satp = value
}

let low_half : bits(64) = widen(wrap(-1))

// The fields that senvcfg has too.
let envcfg_fields : bits(64) = zero_extend(bit_if(has_zicboz) @ sail_sign_extend(bit_if(has_zicbom), 3) @ 0x1)

// The reserved value of CBIE or PMM turns that field off.
function legal_envcfg(value : bits(64)) -> Envcfg = {
  var fields = Mk_Envcfg(value);
  if fields[CBIE] == 0b10 then fields[CBIE] = 0b00;
  if fields[PMM] == 0b01 | ~(has_ssnpm) then fields[PMM] = 0b00;
  fields
}

// Between writes, it is the host that watches the clock.
function compare_timer() -> unit =
  if menvcfg[STCE] == 0b1 then mip[5] = bit_if(time >=_u stimecmp)

function write_stimecmp(value : bits(64)) -> unit = {
  stimecmp = value;
  compare_timer();
  host_timer_changed()
}

function write_menvcfg(value : bits(64)) -> unit = {
  let own_fields = bit_if(has_sstc) @ bit_if(has_svpbmt) @ bit_if(has_svadu) @ sail_zeros(61);
  let was_timing = menvcfg[STCE];
  menvcfg = legal_envcfg(value & (own_fields | envcfg_fields));
  if menvcfg[STCE] != was_timing then write_stimecmp(stimecmp)
}

// Only devices drive the machine-level bits, and under STCE only stimecmp drives STIP.
function write_mip(value : bits(12)) -> unit = if has_s then {
  mip[1] = value[1];
  if menvcfg[STCE] == 0b0 then mip[5] = value[5];
  seip_written = value[9];
  mip[9] = seip_written | seip_line
}

// What setting or clearing bits starts from. The interrupt controller's line takes no part in that.
function as_written(number : csr, value : bits(64)) -> bits(64) =
  if number == 0x344 then [value with 9 = seip_written] else value

function write_csr(number : csr, value : bits(64)) -> unit = {
  match number {
    0x001 => fflags = value[4..0],
    0x002 => frm = value[2..0],
    0x003 => { frm = value[7..5]; fflags = value[4..0] },
    0x008 => vstart = narrow(value) & wrap(vlen - 1),
    0x009 => vxsat = value[0],
    0x00a => vxrm = value[1..0],
    0x00f => { vxrm = value[2..1]; vxsat = value[0] },
    0x017 => jvt = value[63..6] @ 0b000000,
    0x100 => write_mstatus(blend(mstatus.bits, value, sstatus_fields)),
    0x104 => mie = blend(mie, value[11..0], mideleg),
    0x105 => stvec = [value with 1 = 0b0],
    0x106 => scounteren = value[2..0],
    0x10a => senvcfg = legal_envcfg(value & (envcfg_fields | 0x0000_0003_0000_0000)),
    0x140 => sscratch = value,
    0x141 => sepc = as_epc(value),
    0x142 => scause = value,
    0x143 => stval = value,
    0x144 => mip = blend(mip, value[11..0], mideleg & 0x002),
    0x14d => write_stimecmp(blend(stimecmp, value, low_half)),
    0x15d => write_stimecmp(value[31..0] @ stimecmp[31..0]),
    0x180 => write_satp(value),
    0x300 => write_mstatus(value),
    0x302 => medeleg = value[15..0] & 0xb3ff,
    0x303 => mideleg = value[11..0] & supervisor_interrupts,
    0x304 => mie = value[11..0] & (0x888 | supervisor_interrupts),
    0x305 => mtvec = [value with 1 = 0b0],
    0x306 => mcounteren = value[2..0],
    0x30a => write_menvcfg(blend(menvcfg.bits, value, low_half)),
    0x31a => write_menvcfg(value[31..0] @ menvcfg.bits[31..0]),
    0x320 => mcountinhibit = value[2..0] & 0b101,
    0x340 => mscratch = value,
    0x341 => mepc = as_epc(value),
    0x342 => mcause = value,
    0x343 => mtval = value,
    0x344 => write_mip(value[11..0]),
    0x3a @ n : bits(4) => write_pmpcfg(n[1..0], value),
    0x3b @ n : bits(4) => write_pmpaddr(unsigned(n), value),
    // The next instruction reads exactly the count that was written.
    0xb00 => { cycle = blend(cycle, value, low_half); held_counters[0] = 0b1 },
    0xb02 => { instret = blend(instret, value, low_half); held_counters[2] = 0b1 },
    0xb80 => { cycle[63..32] = value[31..0]; held_counters[0] = 0b1 },
    0xb82 => { instret[63..32] = value[31..0]; held_counters[2] = 0b1 },
    _ => (),
  };
  if is_float_csr(number) then mstatus[FS] = 0b11;
  if is_vector_csr(number) then mstatus[VS] = 0b11
}
