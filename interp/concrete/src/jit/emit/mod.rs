//! Writes a planned region as a Cranelift function from the frame and the fuel to the fuel left.
//!
//! Guest registers are written through: the frame is up to date wherever the code can leave, and
//! host registers only hold copies. So an exit is two stores, however many registers are in use,
//! and the exits that every access needs cost the register allocator nothing.

mod access;
mod float;
mod instruction;
mod spans;
mod values;

use super::frame::{JUMPS, cell};
use super::plan::Plan;
use super::regions::Checks;
use super::template::Node;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, MemFlagsData, SigRef, Value};
use cranelift_frontend::FunctionBuilder;
use instruction::Scope;
use std::collections::BTreeSet;
use values::{Registers, Word};

/// Why compiled code came back, as the frame records it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// There is no compiled code for the next instruction.
    Unlinked,
    /// The next instruction needs a closer look.
    Declined,
    /// The next round of a loop might overrun the fuel.
    OutOfFuel,
}

/// What the code depends on besides the guest's instructions.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub float_flags: Option<u16>,
    pub spread: bool,
    pub has_fused_multiply_add: bool,
    pub has_rounding: bool,
    /// The address of the routine that does one operation in software.
    pub soft_float: u64,
    pub soft_float_signature: SigRef,
    pub region_signature: SigRef,
}

/// What is in host registers at one point.
#[derive(Clone)]
struct Flow {
    fuel: Value,
    /// Instructions since the last merge, which the fuel does not yet reflect.
    unpaid: i64,
    registers: Registers,
}

struct Emitter<'a, 'f> {
    builder: &'a mut FunctionBuilder<'f>,
    plan: &'a Plan,
    checks: &'a Checks,
    surroundings: Surroundings,
    frame: Value,
    flow: Flow,
    spans: Vec<spans::Span>,
    labels: Vec<Option<Block>>,
    /// For a block with one way in, what its predecessor left.
    inherited: Vec<Option<Flow>>,
    waiting: BTreeSet<usize>,
    /// By `Exit`. Each takes the pc and the fuel.
    exits: [Option<Block>; 3],
    /// Exits that are yet to be written: the label, kind, pc, fuel and instructions unpaid.
    stubs: Vec<(Block, Exit, u64, Value, i64)>,
}

pub fn region(
    builder: &mut FunctionBuilder,
    plan: &Plan,
    checks: &Checks,
    surroundings: Surroundings,
) {
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let (frame, fuel) = (builder.block_params(entry)[0], builder.block_params(entry)[1]);
    let mut emitter = Emitter {
        builder,
        plan,
        checks,
        surroundings,
        frame,
        flow: Flow { fuel, unpaid: 0, registers: Registers::default() },
        spans: Vec::new(),
        labels: vec![None; plan.blocks.len()],
        inherited: vec![None; plan.blocks.len()],
        waiting: BTreeSet::new(),
        exits: [None; 3],
        stubs: Vec::new(),
    };
    emitter.jump_to_block(0);
    while let Some(index) = emitter.waiting.pop_first() {
        emitter.block(index);
    }
    emitter.write_exits();
}

fn offset(cell: usize) -> i32 {
    (cell * 8) as i32
}

impl Emitter<'_, '_> {
    fn read_cell(&mut self, cell: usize) -> Value {
        self.builder.ins().load(I64, MemFlagsData::trusted(), self.frame, offset(cell))
    }

    fn write_cell(&mut self, cell: usize, value: Value) {
        self.builder.ins().store(MemFlagsData::trusted(), value, self.frame, offset(cell));
    }

    fn constant(&mut self, value: u64) -> Value {
        self.builder.ins().iconst(I64, value as i64)
    }

    fn cold_block(&mut self) -> Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Carries on in a new block if `test` holds.
    fn require(&mut self, test: Value, otherwise: Block) {
        let next = self.builder.create_block();
        self.builder.ins().brif(test, next, &[], otherwise, &[]);
        self.builder.switch_to_block(next);
    }

    /// A way out that leaves the guest as it is now, about to run the instruction at `pc`.
    fn stub(&mut self, exit: Exit, pc: u64) -> Block {
        self.write_back();
        let label = self.cold_block();
        self.stubs.push((label, exit, pc, self.flow.fuel, self.flow.unpaid));
        label
    }

    fn block(&mut self, index: usize) {
        let planned = &self.plan.blocks[index];
        let label = self.label(index);
        self.builder.switch_to_block(label);
        self.flow = self.inherited[index].take().unwrap_or_else(|| {
            let parameters = self.builder.block_params(label).to_vec();
            let mut registers = Registers::default();
            for (&slot, &value) in self.carried(index).iter().zip(&parameters[1..]) {
                registers.remember(slot, self.word_of(slot, value));
            }
            Flow { fuel: parameters[0], unpaid: 0, registers }
        });
        if let Some(toll) = planned.toll {
            let stub = self.stub(Exit::OutOfFuel, planned.code.pc);
            let at_least = IntCC::UnsignedGreaterThanOrEqual;
            let enough = self.builder.ins().icmp_imm_u(at_least, self.flow.fuel, toll as i64);
            self.require(enough, stub);
        }
        self.spans = spans::of_block(&planned.code, self.checks);
        let (last, body) = planned.code.instructions.split_last().expect("a block is not empty");
        for instruction in body {
            self.instruction(instruction, |_, _| ());
        }
        let ways = self.instruction(last, Self::ways_onward);
        self.write_back();
        // Paid before the branch, a way to a merge needs no block of its own.
        if planned.successors.iter().any(|&to| self.plan.blocks[to].merges) {
            (self.flow.fuel, self.flow.unpaid) = (self.fuel_left(), 0);
        }
        self.leave_block(index, ways);
    }

    fn fuel_left(&mut self) -> Value {
        match self.flow.unpaid {
            0 => self.flow.fuel,
            unpaid => self.builder.ins().iadd_imm_s(self.flow.fuel, -unpaid),
        }
    }

    fn ways_onward(&mut self, scope: &mut Scope) -> (Word, Option<(Word, Word)>) {
        match scope.template.node(scope.template.next_pc) {
            Node::Select(condition, taken, otherwise) => {
                let [condition, taken, otherwise] =
                    [condition, taken, otherwise].map(|id| self.word(scope, id));
                match condition {
                    Word::Known(0) => (otherwise, None),
                    Word::Known(_) => (taken, None),
                    _ => (otherwise, Some((condition, taken))),
                }
            }
            _ => (self.word(scope, scope.template.next_pc), None),
        }
    }

    fn leave_block(&mut self, from: usize, (otherwise, branch): (Word, Option<(Word, Word)>)) {
        let Some((condition, taken)) = branch else { return self.go(from, otherwise) };
        let (code, a, b) = self.comparison(condition);
        let likeliest = self.plan.blocks[from].successors.first();
        let (code, ways) = if likeliest.is_some_and(|&to| self.starts_at(to, otherwise)) {
            (code.complement(), [otherwise, taken])
        } else {
            (code, [taken, otherwise])
        };
        let labels = ways.map(|way| {
            let stays = self.plan.blocks[from].successors.iter().any(|&to| self.starts_at(to, way));
            if stays { self.builder.create_block() } else { self.cold_block() }
        });
        let test = self.builder.ins().icmp(code, a, b);
        self.builder.ins().brif(test, labels[0], &[], labels[1], &[]);
        for (label, way) in labels.into_iter().zip(ways) {
            self.builder.switch_to_block(label);
            self.go(from, way);
        }
    }

    fn starts_at(&self, block: usize, pc: Word) -> bool {
        pc == Word::Known(self.plan.blocks[block].code.pc)
    }

    /// A computed target is compared with those that the profile saw, which the host predicts well.
    fn go(&mut self, from: usize, target: Word) {
        let successors = &self.plan.blocks[from].successors;
        if let Some(&to) = successors.iter().find(|&&to| self.starts_at(to, target)) {
            return self.jump_to_block(to);
        }
        let pc = self.integer(target);
        for &to in successors.iter().filter(|_| !matches!(target, Word::Known(_))) {
            let (matched, next) = (self.builder.create_block(), self.builder.create_block());
            let start = self.constant(self.plan.blocks[to].code.pc);
            let test = self.builder.ins().icmp(IntCC::Equal, pc, start);
            self.builder.ins().brif(test, matched, &[], next, &[]);
            self.builder.switch_to_block(matched);
            self.jump_to_block(to);
            self.builder.switch_to_block(next);
        }
        let fuel = self.fuel_left();
        self.jump_to_exit(Exit::Unlinked, pc, fuel);
    }

    fn carried(&self, block: usize) -> Vec<u16> {
        let slots = self.plan.blocks[block].carried.iter().copied();
        slots.filter(|&slot| Some(slot) != self.surroundings.float_flags).collect()
    }

    fn label(&mut self, index: usize) -> Block {
        if let Some(label) = self.labels[index] {
            return label;
        }
        let label = self.builder.create_block();
        if self.plan.blocks[index].merges {
            self.builder.append_block_param(label, I64);
            for slot in self.carried(index) {
                self.builder.append_block_param(label, self.type_of(slot));
            }
        }
        self.labels[index] = Some(label);
        self.waiting.insert(index);
        label
    }

    fn jump_to_block(&mut self, index: usize) {
        let (label, flow) = (self.label(index), self.flow.clone());
        let mut arguments = Vec::new();
        if self.plan.blocks[index].merges {
            arguments.push(BlockArg::Value(flow.fuel));
            for slot in self.carried(index) {
                arguments.push(BlockArg::Value(self.register_as_its_type(slot)));
            }
            // What was loaded for this edge is not there on the others.
            self.flow = flow;
        } else {
            self.inherited[index] = Some(flow);
        }
        self.builder.ins().jump(label, &arguments);
    }

    fn jump_to_exit(&mut self, exit: Exit, pc: Value, fuel: Value) {
        let label = *self.exits[exit as usize].get_or_insert_with(|| {
            let label = self.builder.create_block();
            self.builder.append_block_param(label, I64);
            self.builder.append_block_param(label, I64);
            label
        });
        self.builder.ins().jump(label, &[pc.into(), fuel.into()]);
    }

    fn write_exits(&mut self) {
        for (label, exit, pc, fuel, unpaid) in std::mem::take(&mut self.stubs) {
            self.builder.switch_to_block(label);
            let (pc, fuel) = (self.constant(pc), self.builder.ins().iadd_imm_s(fuel, -unpaid));
            self.jump_to_exit(exit, pc, fuel);
        }
        for exit in [Exit::Unlinked, Exit::Declined, Exit::OutOfFuel] {
            let Some(label) = self.exits[exit as usize] else { continue };
            self.builder.switch_to_block(label);
            let (pc, fuel) =
                (self.builder.block_params(label)[0], self.builder.block_params(label)[1]);
            if exit == Exit::Unlinked {
                self.chain(pc, fuel);
            } else {
                self.builder.set_cold_block(label);
            }
            let head = self.plan.blocks[0].code.pc;
            for (cell, value) in [(cell::EXIT, exit as u64), (cell::EXIT_FROM, head)] {
                let value = self.constant(value);
                self.write_cell(cell, value);
            }
            self.write_cell(cell::PC, pc);
            self.builder.ins().return_(&[fuel]);
        }
    }

    /// Goes straight on to the region at `pc` if one is linked.
    fn chain(&mut self, pc: Value, fuel: Value) {
        let index = self.builder.ins().band_imm_u(pc, 2 * (JUMPS as i64 - 1));
        let scaled = self.builder.ins().ishl_imm_u(index, 3);
        let entry = self.builder.ins().iadd(self.frame, scaled);
        let (trusted, table) = (MemFlagsData::trusted(), offset(cell::JUMP_TABLE));
        let linked_pc = self.builder.ins().load(I64, trusted, entry, table);
        let found = self.builder.ins().icmp(IntCC::Equal, pc, linked_pc);
        let missing = self.cold_block();
        self.require(found, missing);
        let code = self.builder.ins().load(I64, trusted, entry, table + 8);
        let signature = self.surroundings.region_signature;
        self.builder.ins().return_call_indirect(signature, code, &[self.frame, fuel]);
        self.builder.switch_to_block(missing);
    }
}
