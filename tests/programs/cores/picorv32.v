// PicoRV32 on the common port. PARAMETERS is a list such as .COMPRESSED_ISA(1),.BARREL_SHIFTER(1).
`ifndef PARAMETERS
`define PARAMETERS .PROGADDR_RESET(0)
`endif

module core (
    input  wire        clk, rst, stall,
    output wire        i_valid, d_valid,
    output wire [31:0] i_addr, d_addr, d_wdata,
    output wire [ 3:0] d_wstrb,
    input  wire [31:0] i_rdata, d_rdata,

    output wire        rvfi_valid, rvfi_trap, rvfi_halt, rvfi_intr,
    output wire [63:0] rvfi_order,
    output wire [ 1:0] rvfi_mode, rvfi_ixl,
    output wire [ 4:0] rvfi_rs1_addr, rvfi_rs2_addr, rvfi_rd_addr,
    output wire [31:0] rvfi_rs1_rdata, rvfi_rs2_rdata, rvfi_rd_wdata,
    output wire [31:0] rvfi_insn, rvfi_pc_rdata, rvfi_pc_wdata,
    output wire [31:0] rvfi_mem_addr, rvfi_mem_rdata, rvfi_mem_wdata,
    output wire [ 3:0] rvfi_mem_rmask, rvfi_mem_wmask
);
  wire go = !rst && !stall;
  wire asks, fetches;
  wire [31:0] address;
  assign i_valid = go && asks && fetches;
  assign d_valid = go && asks && !fetches;
  assign i_addr  = address & ~32'd3;
  assign d_addr  = address & ~32'd3;


  picorv32 #(`PARAMETERS) cpu (
      .clk(clk), .resetn(!rst), .irq(32'd0),
      .pcpi_wr(1'b0), .pcpi_rd(32'd0), .pcpi_wait(1'b0), .pcpi_ready(1'b0),
      .mem_valid(asks), .mem_instr(fetches), .mem_ready(i_valid || d_valid), .mem_addr(address),
      .mem_wstrb(d_wstrb), .mem_wdata(d_wdata), .mem_rdata(fetches ? i_rdata : d_rdata),
      .rvfi_order(rvfi_order), .rvfi_halt(rvfi_halt), .rvfi_intr(rvfi_intr),
      .rvfi_mode(rvfi_mode), .rvfi_ixl(rvfi_ixl),
      .rvfi_valid(rvfi_valid), .rvfi_trap(rvfi_trap), .rvfi_insn(rvfi_insn),
      .rvfi_pc_rdata(rvfi_pc_rdata), .rvfi_pc_wdata(rvfi_pc_wdata),
      .rvfi_rs1_addr(rvfi_rs1_addr), .rvfi_rs1_rdata(rvfi_rs1_rdata),
      .rvfi_rs2_addr(rvfi_rs2_addr), .rvfi_rs2_rdata(rvfi_rs2_rdata),
      .rvfi_rd_addr(rvfi_rd_addr), .rvfi_rd_wdata(rvfi_rd_wdata),
      .rvfi_mem_addr(rvfi_mem_addr), .rvfi_mem_rmask(rvfi_mem_rmask), .rvfi_mem_wmask(rvfi_mem_wmask),
      .rvfi_mem_rdata(rvfi_mem_rdata), .rvfi_mem_wdata(rvfi_mem_wdata)
  );
endmodule
