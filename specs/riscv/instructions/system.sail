// CSR instructions, calls to the environment, and returns from traps.

// Setting or clearing with x0, or with an immediate of zero, is not a write, so it may name a
// read-only CSR. A register that merely holds zero does write.

union clause instruction = CSRRW : (reg, reg, csr)
function clause execute CSRRW(rd, rs1, number) = {
  check_csr(number, true);
  let old = read_csr(number);
  write_csr(number, widen(X(rs1)));
  X(rd) = narrow(old)
}
mapping clause encoding = CSRRW(rd, rs1, number) <-> number @ rs1 @ 0b001 @ rd @ 0b1110011 when has_zicsr
mapping clause assembly = CSRRW(rd, rs1, number)
  <-> "csrrw" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number) ^ sep() ^ x_reg(rs1)

union clause instruction = CSRRWI : (reg, bits(5), csr)
function clause execute CSRRWI(rd, imm, number) = {
  check_csr(number, true);
  let old = read_csr(number);
  write_csr(number, zero_extend(imm));
  X(rd) = narrow(old)
}
mapping clause encoding = CSRRWI(rd, imm, number) <-> number @ imm @ 0b101 @ rd @ 0b1110011 when has_zicsr
mapping clause assembly = CSRRWI(rd, imm, number)
  <-> "csrrwi" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)

union clause instruction = CSRRS : (reg, reg, csr)
function clause execute CSRRS(rd, rs1, number) = {
  check_csr(number, rs1 != zero);
  let old = read_csr(number);
  if rs1 != zero then write_csr(number, as_written(number, old) | widen(X(rs1)));
  X(rd) = narrow(old)
}
mapping clause encoding = CSRRS(rd, rs1, number) <-> number @ rs1 @ 0b010 @ rd @ 0b1110011 when has_zicsr
mapping clause assembly = CSRRS(rd, rs1, number)
  <-> "csrrs" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number) ^ sep() ^ x_reg(rs1)

union clause instruction = CSRRSI : (reg, bits(5), csr)
function clause execute CSRRSI(rd, imm, number) = {
  check_csr(number, imm != 0b00000);
  let old = read_csr(number);
  if imm != 0b00000 then write_csr(number, as_written(number, old) | zero_extend(imm));
  X(rd) = narrow(old)
}
mapping clause encoding = CSRRSI(rd, imm, number) <-> number @ imm @ 0b110 @ rd @ 0b1110011 when has_zicsr
mapping clause assembly = CSRRSI(rd, imm, number)
  <-> "csrrsi" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)

union clause instruction = CSRRC : (reg, reg, csr)
function clause execute CSRRC(rd, rs1, number) = {
  check_csr(number, rs1 != zero);
  let old = read_csr(number);
  if rs1 != zero then write_csr(number, as_written(number, old) & ~(widen(X(rs1))));
  X(rd) = narrow(old)
}
mapping clause encoding = CSRRC(rd, rs1, number) <-> number @ rs1 @ 0b011 @ rd @ 0b1110011 when has_zicsr
mapping clause assembly = CSRRC(rd, rs1, number)
  <-> "csrrc" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number) ^ sep() ^ x_reg(rs1)

union clause instruction = CSRRCI : (reg, bits(5), csr)
function clause execute CSRRCI(rd, imm, number) = {
  check_csr(number, imm != 0b00000);
  let old = read_csr(number);
  if imm != 0b00000 then write_csr(number, as_written(number, old) & ~(zero_extend(imm)));
  X(rd) = narrow(old)
}
mapping clause encoding = CSRRCI(rd, imm, number) <-> number @ imm @ 0b111 @ rd @ 0b1110011 when has_zicsr
mapping clause assembly = CSRRCI(rd, imm, number)
  <-> "csrrci" ^ spc() ^ x_reg(rd) ^ sep() ^ csr_name(number) ^ sep() ^ dec_bits_5(imm)

union clause instruction = ECALL : unit
function clause execute ECALL() =
  if privilege == user then raise(Call_From_User, zeros(), "ECALL always traps")
  else if privilege == supervisor then raise(Call_From_Supervisor, zeros(), "ECALL always traps")
  else raise(Call_From_Machine, zeros(), "ECALL always traps")
mapping clause encoding = ECALL() <-> 0x00000073
mapping clause assembly = ECALL() <-> "ecall"

union clause instruction = EBREAK : unit
function clause execute EBREAK() =
  raise(Breakpoint, pc, "EBREAK always traps")
mapping clause encoding = EBREAK() <-> 0x00100073
mapping clause assembly = EBREAK() <-> "ebreak"

union clause instruction = MRET : unit
function clause execute MRET() = {
  if privilege != machine then illegal("MRET needs machine mode");
  privilege = mstatus[MPP];
  mstatus[MPP] = lowest_mode;
  mstatus[MIE] = mstatus[MPIE];
  mstatus[MPIE] = 0b1;
  if privilege != machine then mstatus[MPRV] = 0b0;
  reserved = false;
  next_pc = narrow(mepc)
}
mapping clause encoding = MRET() <-> 0x30200073
mapping clause assembly = MRET() <-> "mret"

union clause instruction = SRET : unit
function clause execute SRET() = {
  if privilege == user then illegal("SRET needs supervisor mode");
  if privilege == supervisor & mstatus[TSR] == 0b1 then illegal("mstatus.TSR forbids SRET");
  privilege = 0b0 @ mstatus[SPP];
  mstatus[SPP] = 0b0;
  mstatus[SIE] = mstatus[SPIE];
  mstatus[SPIE] = 0b1;
  mstatus[MPRV] = 0b0;
  reserved = false;
  next_pc = narrow(sepc)
}
mapping clause encoding = SRET() <-> 0x10200073 when has_s
mapping clause assembly = SRET() <-> "sret"

// A pending interrupt ends the wait even while mstatus keeps it from trapping.
union clause instruction = WFI : unit
function clause execute WFI() = {
  if privilege == user & has_s then illegal("WFI needs supervisor mode");
  if privilege != machine & mstatus[TW] == 0b1 then illegal("mstatus.TW forbids WFI");
  if (mip & mie) == 0x000 then host_wait()
}
mapping clause encoding = WFI() <-> 0x10500073
mapping clause assembly = WFI() <-> "wfi"

// With no TLB, only the checks are left.
union clause instruction = SFENCE_VMA : (reg, reg)
function clause execute SFENCE_VMA(rs1, rs2) = {
  if privilege == user then illegal("SFENCE.VMA needs supervisor mode");
  if privilege == supervisor & mstatus[TVM] == 0b1 then illegal("mstatus.TVM forbids SFENCE.VMA")
}
mapping clause encoding = SFENCE_VMA(rs1, rs2) <-> 0b0001001 @ rs2 @ rs1 @ 0b000_00000_1110011 when has_s
mapping clause assembly = SFENCE_VMA(rs1, rs2) <-> "sfence.vma" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

// Svinval splits SFENCE.VMA into an invalidation, and a fence on either side of it.
union clause instruction = SINVAL_VMA : (reg, reg)
function clause execute SINVAL_VMA(rs1, rs2) = {
  if privilege == user then illegal("SINVAL.VMA needs supervisor mode");
  if privilege == supervisor & mstatus[TVM] == 0b1 then illegal("mstatus.TVM forbids SINVAL.VMA")
}
mapping clause encoding = SINVAL_VMA(rs1, rs2) <-> 0b0001011 @ rs2 @ rs1 @ 0b000_00000_1110011 when has_svinval
mapping clause assembly = SINVAL_VMA(rs1, rs2) <-> "sinval.vma" ^ spc() ^ x_reg(rs1) ^ sep() ^ x_reg(rs2)

union clause instruction = SFENCE_W_INVAL : unit
function clause execute SFENCE_W_INVAL() =
  if privilege == user then illegal("SFENCE.W.INVAL needs supervisor mode")
mapping clause encoding = SFENCE_W_INVAL() <-> 0x18000073 when has_svinval
mapping clause assembly = SFENCE_W_INVAL() <-> "sfence.w.inval"

union clause instruction = SFENCE_INVAL_IR : unit
function clause execute SFENCE_INVAL_IR() =
  if privilege == user then illegal("SFENCE.INVAL.IR needs supervisor mode")
mapping clause encoding = SFENCE_INVAL_IR() <-> 0x18100073 when has_svinval
mapping clause assembly = SFENCE_INVAL_IR() <-> "sfence.inval.ir"
