// A small RV32I core. An instruction takes two cycles, one to fetch and one to execute, and the core
// halts at a trap. It has strata's memory port, and reports through RVFI.
// With -D FAULT it has a mistake that few programs show.
module core (
    input  wire        clk, rst, stall,
    output wire        i_valid, d_valid,
    output wire [31:0] i_addr, d_addr, d_wdata,
    output wire [ 3:0] d_wstrb,
    input  wire [31:0] i_rdata, d_rdata,

    output wire        rvfi_valid, rvfi_trap,
    output wire [ 4:0] rvfi_rs1_addr, rvfi_rs2_addr, rvfi_rd_addr,
    output wire [31:0] rvfi_rs1_rdata, rvfi_rs2_rdata, rvfi_rd_wdata,
    output wire [31:0] rvfi_insn, rvfi_pc_rdata, rvfi_pc_wdata,
    output wire [31:0] rvfi_mem_addr, rvfi_mem_rdata, rvfi_mem_wdata,
    output wire [ 3:0] rvfi_mem_rmask, rvfi_mem_wmask
);
  reg        executing, halted;
  reg [31:0] pc, word;
  reg [31:0] regs[0:31];

  // Decode.
  wire [6:0] opcode = word[6:0], funct7 = word[31:25];
  wire [4:0] rd = word[11:7], rs1 = word[19:15], rs2 = word[24:20];
  wire [2:0] funct3 = word[14:12];
  wire is_shift  = funct3[1:0] == 2'b01;
  wire has_funct7 = funct7 == 0 || funct7 == 7'h20 && (funct3 == 5 || funct3 == 0);
  wire is_lui    = opcode == 7'h37;
  wire is_auipc  = opcode == 7'h17;
  wire is_jal    = opcode == 7'h6f;
  wire is_jalr   = opcode == 7'h67 && funct3 == 0;
  wire is_branch = opcode == 7'h63 && funct3[2:1] != 2'b01;
  wire is_load   = opcode == 7'h03 && funct3 != 3 && funct3 < 6;
  wire is_store  = opcode == 7'h23 && funct3 < 3;
  wire is_imm    = opcode == 7'h13 && (!is_shift || has_funct7);
  wire is_reg    = opcode == 7'h33 && has_funct7;
  wire is_fence  = opcode == 7'h0f && funct3 < 2;
  wire writes    = is_lui || is_auipc || is_jal || is_jalr || is_load || is_imm || is_reg;

  wire [31:0] imm_i = {{20{word[31]}}, word[31:20]};
  wire [31:0] imm_s = {{20{word[31]}}, word[31:25], word[11:7]};
  wire [31:0] imm_b = {{20{word[31]}}, word[7], word[30:25], word[11:8], 1'b0};
  wire [31:0] imm_j = {{12{word[31]}}, word[19:12], word[20], word[30:21], 1'b0};
  wire [31:0] imm_u = {word[31:12], 12'd0};

  // Execute.
  wire [31:0] a = rs1 == 0 ? 0 : regs[rs1];
  wire [31:0] b = rs2 == 0 ? 0 : regs[rs2];
  wire [31:0] operand = is_imm ? imm_i : b;
  wire [31:0] difference = a - operand;
`ifdef FAULT
  wire less = difference[31];
`else
  wire less = $signed(a) < $signed(operand);
`endif
  wire below = a < operand;
  wire [31:0] shifted_signed = $signed(a) >>> operand[4:0];

  reg [31:0] computed;
  always @*
    case (funct3)
      0: computed = is_reg && word[30] ? difference : a + operand;
      1: computed = a << operand[4:0];
      2: computed = {31'd0, less};
      3: computed = {31'd0, below};
      4: computed = a ^ operand;
      5: computed = word[30] ? shifted_signed : a >> operand[4:0];
      6: computed = a | operand;
      7: computed = a & operand;
    endcase

  wire        holds = funct3[2] ? (funct3[1] ? below : less) : a == b;
  wire [31:0] address = a + (is_store ? imm_s : imm_i);
  wire [31:0] next_pc = is_jal ? pc + imm_j
                      : is_jalr ? {address[31:1], 1'b0}
                      : is_branch && holds != funct3[0] ? pc + imm_b
                      : pc + 4;

  // Memory.
  wire [ 3:0] lanes = (funct3[1] ? 4'b1111 : funct3[0] ? 4'b0011 : 4'b0001) << address[1:0];
  wire [31:0] low = d_rdata >> {address[1:0], 3'd0};
  wire [31:0] loaded = funct3[1] ? low
                     : funct3[0] ? {{16{low[15] && !funct3[2]}}, low[15:0]}
                     : {{24{low[7] && !funct3[2]}}, low[7:0]};
  wire misaligned = (is_load || is_store) && (address[1:0] & {funct3[1], |funct3[1:0]}) != 0;

  wire [31:0] result = is_lui ? imm_u
                     : is_auipc ? pc + imm_u
                     : is_jal || is_jalr ? pc + 4
                     : is_load ? loaded
                     : computed;
  wire traps = !(writes || is_branch || is_store || is_fence) || misaligned || next_pc[1];
  wire goes = !rst && !stall && !halted;

  assign i_valid = goes && !executing;
  assign i_addr  = pc;
  assign d_valid = goes && executing && (is_load || is_store) && !traps;
  assign d_addr  = {address[31:2], 2'd0};
  assign d_wstrb = is_store ? lanes : 4'd0;
  assign d_wdata = b << {address[1:0], 3'd0};

  always @(posedge clk)
    if (rst) begin
      pc        <= 0;
      executing <= 0;
      halted    <= 0;
    end else if (i_valid) begin
      word      <= i_rdata;
      executing <= 1;
    end else if (goes && traps) begin
      halted    <= 1;
    end else if (goes) begin
      if (writes) regs[rd] <= result;
      pc        <= {next_pc[31:2], 2'd0};
      executing <= 0;
    end

  assign rvfi_valid     = goes && executing;
  assign rvfi_trap      = traps;
  assign rvfi_insn      = word;
  assign rvfi_rs1_addr  = rs1;
  assign rvfi_rs2_addr  = rs2;
  assign rvfi_rs1_rdata = a;
  assign rvfi_rs2_rdata = b;
  assign rvfi_rd_addr   = writes ? rd : 5'd0;
  assign rvfi_rd_wdata  = writes && rd != 0 ? result : 0;
  assign rvfi_pc_rdata  = pc;
  assign rvfi_pc_wdata  = next_pc;
  assign rvfi_mem_addr  = d_addr;
  assign rvfi_mem_rmask = is_load ? lanes : 4'd0;
  assign rvfi_mem_wmask = d_wstrb;
  assign rvfi_mem_rdata = d_rdata;
  assign rvfi_mem_wdata = d_wdata;
endmodule
