// Everything that a hart remembers. Control registers are 64 bits wide on RV32 too.

register pc : xbits

// Where the current instruction goes on to, and its own bits.
register next_pc : xbits
register instruction_bits : bits(32)

type reg = bits(5)

let zero : reg = 0b00000
let ra : reg = 0b00001
let sp : reg = 0b00010

register xs : vector(32, xbits)

function read_x(r : reg) -> xbits = if r == zero then zeros() else xs[unsigned(r)]
function write_x(r : reg, value : xbits) -> unit = if r != zero then xs[unsigned(r)] = value
overload X = {read_x, write_x}

// The view that RV64's word instructions have. They always sign-extend, the unsigned ones too.
function read_word(r : reg) -> bits(32) = X(r)[31..0]
function write_word(r : reg, value : bits(32)) -> unit = X(r) = sign_extend(value)
overload W = {read_word, write_word}

register fs : vector(32, bits(64))
register fflags : bits(5)
register frm : bits(3)

// The aligned 8 bytes, by virtual address, that the last LR reserved.
register reserved : bool
register reservation : bits(64)

type mode = bits(2)

let user : mode = 0b00
let supervisor : mode = 0b01
let machine : mode = 0b11

register privilege : mode

bitfield Status : bits(64) = {
  TSR  : 22,      // trap SRET
  TW   : 21,      // trap WFI
  TVM  : 20,      // trap satp and SFENCE.VMA
  MXR  : 19,      // executable pages are readable
  SUM  : 18,      // the supervisor may load from and store to user pages
  MPRV : 17,      // loads and stores use the privilege in MPP
  FS   : 14..13,  // floats are off, initial, clean or dirty
  MPP  : 12..11,  // the privilege before the trap
  VS   : 10..9,   // vectors are off, initial, clean or dirty
  SPP  : 8,
  MPIE : 7,       // MIE before the trap
  SPIE : 5,
  MIE  : 3,       // interrupts are enabled
  SIE  : 1,
}

// What a mode grants to those below it.
bitfield Envcfg : bits(64) = {
  STCE  : 63,    // stimecmp drives the supervisor's timer interrupt
  PBMTE : 62,    // a page-table entry may give a memory type
  ADUE  : 61,    // the hart sets an entry's A and D bits itself
  PMM   : 33..32, // how many bits at the top of an address are a tag: none, 7 (0b10) or 16 (0b11)
  CBZE  : 7,     // cache blocks may be zeroed
  CBCFE : 6,     // cleaned and flushed
  CBIE  : 5..4,  // and invalidated
  FIOM  : 0,     // a fence on devices orders memory too
}

register mhartid : bits(64)
register mstatus : Status
register mip : bits(12)
register mie : bits(12)
register mideleg : bits(12)
register medeleg : bits(16)

register mtvec : bits(64)
register mepc : bits(64)
register mcause : bits(64)
register mtval : bits(64)
register mscratch : bits(64)
register menvcfg : Envcfg

// SEIP in mip is set while either of these is: what software wrote, and the interrupt controller's line.
register seip_written : bits(1)
register seip_line : bits(1)

register stvec : bits(64)
register sepc : bits(64)
register scause : bits(64)
register stval : bits(64)
register sscratch : bits(64)
register senvcfg : Envcfg
register stimecmp : bits(64)
register satp : bits(64)

// The address of Zcmt's table.
register jvt : bits(64)

register cycle : bits(64)
register time : bits(64)
register instret : bits(64)

// One bit for each counter: cycle is bit 0, time bit 1 and instret bit 2.
register mcounteren : bits(3)
register scounteren : bits(3)
register mcountinhibit : bits(3)

// The counters that this step leaves alone: those inhibited when it began, and one that it writes.
register held_counters : bits(3)
