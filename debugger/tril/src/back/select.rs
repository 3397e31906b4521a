//! Instruction selection: one pass over the nodes in the order of their evaluation. This file has
//! the rules for symbols, memory and control.

use super::abi::{SLOT_BYTES, STACK_ALIGNMENT};
use super::allocate::Pool;
use super::emit::{Code, Form, Test, emit};
use super::homes::{self, Homes};
use super::uses::Uses;
use super::{Frame, NodeCode, Origin, Phase, Place, Register, Routine};
use crate::ir::{BlockId, Function, Node, NodeId, Operand, SymbolId, TreeId};
use crate::opcode::Operation;
use crate::types::Type;

pub(super) struct Selector<'a> {
    pub function: &'a Function,
    pub uses: &'a Uses,
    pub code: Code,
    pub pool: Pool,
    /// Its addresses are positions in `code`.
    pub routine: Routine,
    /// The node that is being selected, and those of its operands that are not yet released.
    pub node: NodeId,
    pub operands: Vec<NodeId>,
}

/// Selects twice: the first time only finds out what the frame must hold.
pub(super) fn select(function: &Function) -> (Code, Routine) {
    let (homes, uses) = (homes::assign(function), Uses::new(function));
    let pool = Selector::run(function, &homes, &uses, Frame::default()).pool;
    let changed = pool.touched.into_iter().filter(|register| register.survives_calls());
    let kept: Vec<_> =
        homes.makes_calls.then_some(Register::RA).into_iter().chain(changed).collect();
    let size =
        (pool.frame_bytes + kept.len() as u64 * SLOT_BYTES).next_multiple_of(STACK_ALIGNMENT);
    let saved =
        kept.into_iter().zip(1..).map(|(register, index)| (register, size - index * SLOT_BYTES));
    let selector = Selector::run(function, &homes, &uses, Frame { size, saved: saved.collect() });
    (selector.code, selector.routine)
}

impl<'a> Selector<'a> {
    fn run(function: &'a Function, homes: &Homes, uses: &'a Uses, frame: Frame) -> Self {
        let nodes = vec![NodeCode::default(); function.nodes.len()];
        let mut selector = Self {
            function,
            uses,
            code: Code::new(),
            pool: Pool::new(&homes.of, homes.frame_bytes, function.nodes.len()),
            routine: Routine { frame, homes: homes.of.clone(), nodes, ..Routine::default() },
            node: NodeId(0),
            operands: Vec::new(),
        };
        selector.prologue();
        function.block_ids().for_each(|block| selector.block(block));
        selector.routine.code = 0..selector.code.here();
        selector
    }

    fn block(&mut self, block: BlockId) {
        self.routine.blocks.push(self.code.here());
        self.function[block].tree_ids().for_each(|tree| self.tree(tree));
        if let Some(next) = self.function[block].next.filter(|next| next.0 != block.0 + 1) {
            let rule = "pass through: the next block in memory is another one, so jump";
            self.code.origin =
                Origin { phase: Phase::Layout, block, node: None, rule, reason: None };
            self.code.push(Form::Jump(next));
        }
    }

    fn tree(&mut self, id: TreeId) {
        let (tree, start) = (&self.function[id], self.code.here());
        self.routine.trees.push(start);
        for node in tree.node_ids() {
            self.node = node;
            self.code.origin = Origin {
                phase: Phase::Selection,
                block: tree.block,
                node: Some(node),
                rule: "",
                reason: None,
            };
            if !self.uses.is_folded(node) {
                self.operands = self.uses.operands(self.function, node);
                self.operands.sort_unstable();
                self.operands.dedup();
                self.rule_for(&self.function[node]);
                self.release_operands();
            }
            if node == tree.root && self.code.here() == start {
                emit!(
                    self.code.rule(
                        "a tree that needs no instruction gets one, for a debugger to stop at"
                    ),
                    "nop"
                );
            }
            let record = &mut self.routine.nodes[node.index()];
            (record.end, record.last_use) = (self.code.here(), self.uses.last(node));
        }
    }

    fn rule_for(&mut self, node: &'a Node) {
        let ty = node.opcode.ty;
        match (node.operation(), &node.operand) {
            (_, &Operand::Constant(bits)) => {
                let place = (Place::Constant(bits), "a constant is built only where it is needed");
                self.routine.nodes[self.node.index()].place = Some(place);
            }
            (Operation::Load, &Operand::Symbol(symbol)) => self.load_symbol(symbol, ty),
            (Operation::Store, &Operand::Symbol(symbol)) => {
                self.store_symbol(symbol, node.children[0], ty)
            }
            (Operation::LoadAddress, operand) => self.load_address(operand),
            (Operation::LoadIndirect | Operation::StoreIndirect, _) => self.access(node),
            (Operation::Call { .. }, _) => self.call(node),
            (Operation::Return { .. }, _) => self.leave(node),
            (Operation::Goto, &Operand::Target(target)) => {
                self.code.rule("goto: jump").push(Form::Jump(target))
            }
            (Operation::If(condition), &Operand::Target(target)) if ty.is_float() => {
                self.float_branch(node, condition, target)
            }
            (Operation::If(condition), &Operand::Target(target)) => {
                self.branch(node, condition, target)
            }
            (Operation::OverflowCheck, &Operand::Target(target)) => {
                self.overflow_check(node, target)
            }
            (_, Operand::Cases { default, cases }) => self.lookup(node, *default, cases),
            (Operation::TreeTop, _) => {}
            (Operation::PassThrough | Operation::Reinterpret(_), _) => self.same_bits(node),
            _ if ty.is_float() || node.ty.is_some_and(Type::is_float) => self.float(node),
            _ => self.integer(node),
        }
    }

    /// The registers of the node's first `N` children.
    pub fn children<const N: usize>(&mut self, node: &Node) -> [Register; N] {
        std::array::from_fn(|index| self.operand(node.children[index]))
    }

    fn load_symbol(&mut self, symbol: SymbolId, ty: Type) {
        match self.routine.homes[symbol.index()].place {
            Place::Register(home) if self.uses.outlasts(self.node, self.node) => {
                self.share(
                    home,
                    "the symbol lives there, and is not stored to while this value is needed",
                );
            }
            Place::Register(home) => {
                let to = self.result();
                self.code.rule("load: copy the symbol, which is stored to while this value is still needed").copy(to, home, ty);
            }
            place => {
                let to = self.result();
                self.code.rule("load: read the symbol from the frame").load_slot(
                    to,
                    ty,
                    frame_offset(place),
                );
            }
        }
    }

    fn store_symbol(&mut self, symbol: SymbolId, value: NodeId, ty: Type) {
        match self.routine.homes[symbol.index()].place {
            Place::Register(home) => {
                self.code.rule("store: move the value to the symbol's register");
                self.fetch(home, value);
            }
            place => {
                let from = self.operand(value);
                self.code.rule("store: write the symbol to the frame").store_slot(
                    from,
                    ty,
                    frame_offset(place),
                );
            }
        }
    }

    fn load_address(&mut self, operand: &Operand) {
        let to = self.result();
        match operand {
            Operand::Symbol(symbol) => {
                let offset = frame_offset(self.routine.homes[symbol.index()].place);
                self.code.rule("address of a symbol: an offset from sp").add(
                    to,
                    Register::SP,
                    offset as i64,
                );
            }
            Operand::Callee(name) => {
                self.code
                    .rule("address of a function or a static: an offset from pc")
                    .push(Form::Address(to, name.clone()));
            }
            _ => unreachable!("`loadaddr` names a symbol or a function"),
        }
    }

    fn access(&mut self, node: &Node) {
        let (base, added) = self.uses.unfold(self.function, node.children[0]);
        let rule = if base == node.children[0] {
            "indirect access: base register and offset"
        } else {
            "indirect access: the constant that is added to the base becomes the offset"
        };
        let (base, offset, ty) = (self.operand(base), added + node.offset(), node.opcode.ty);
        if let Some(&value) = node.children.get(1) {
            let from = self.operand(value);
            self.code.rule(rule).store(from, ty, base, offset);
        } else {
            let to = self.result();
            self.code.rule(rule).load(to, ty, base, offset);
        }
    }

    fn same_bits(&mut self, node: &Node) {
        let ([from], to) = (self.children(node), self.result());
        let types = [self.function.type_of(node.children[0]), self.function.type_of(self.node)];
        self.code.rule("the bits stay as they are: move").copy(
            to,
            from,
            types[usize::from(to.is_float())],
        );
    }

    fn lookup(&mut self, node: &Node, default: BlockId, cases: &[(i32, BlockId)]) {
        let [selector] = self.children(node);
        self.code.rule("lookup: compare with each case in turn, then jump to the default");
        for &(value, target) in cases {
            let case = if value == 0 { Register::ZERO } else { Register::T4 };
            if value != 0 {
                self.code.integer(case, value.into());
            }
            self.code.push(Form::Branch(Test::EQUAL, selector, case, target));
        }
        self.code.push(Form::Jump(default));
    }
}

pub(super) fn frame_offset(home: Place) -> u64 {
    let Place::Frame(offset) = home else {
        unreachable!("a symbol outside the registers is in the frame")
    };
    offset
}
