//! Registers for nodes, chosen while their instructions are selected. When none is free, the value
//! that is needed last goes to the frame.

use super::abi::SLOT_BYTES;
use super::select::Selector;
use super::{Home, Phase, Place, Register};
use crate::ir::{NodeId, Operand};
use crate::opcode::Operation;
use crate::types::Type;
use std::collections::BTreeSet;

pub(super) struct Pool {
    /// The integer and the float registers that nodes may have, the cheapest first.
    registers: [Vec<Register>; 2],
    holders: [Option<NodeId>; 64],
    /// The register that has each node's value now. It may be a symbol's.
    locations: Vec<Option<Register>>,
    /// The operands of the node that is being selected.
    pinned: Vec<Register>,
    free_slots: Vec<u64>,
    pub frame_bytes: u64,
    pub touched: BTreeSet<Register>,
}

impl Pool {
    pub fn new(homes: &[Home], frame_bytes: u64, nodes: usize) -> Self {
        let of_symbol = |home: &Home| {
            if let Place::Register(register) = home.place { Some(register) } else { None }
        };
        let touched: BTreeSet<_> = homes.iter().filter_map(of_symbol).collect();
        let registers = [Type::Int64, Type::Double].map(|ty| {
            let all =
                Register::temporaries(ty).chain(Register::arguments(ty)).chain(Register::saved(ty));
            all.filter(|register| !touched.contains(register)).collect()
        });
        let (pinned, free_slots) = Default::default();
        Self {
            registers,
            holders: [None; 64],
            locations: vec![None; nodes],
            pinned,
            free_slots,
            frame_bytes,
            touched,
        }
    }

    fn for_type(&self, ty: Type) -> impl Iterator<Item = Register> {
        self.registers[usize::from(ty.is_float())].iter().copied()
    }

    fn holder(&self, register: Register) -> Option<NodeId> {
        self.holders[usize::from(register.0)]
    }

    fn give(&mut self, register: Register, node: NodeId) {
        self.holders[usize::from(register.0)] = Some(node);
        self.locations[node.index()] = Some(register);
        self.touched.insert(register);
    }

    /// Gives the register that it had, if that was its own.
    fn take_from(&mut self, node: NodeId) -> Option<Register> {
        let register = self.locations[node.index()].take()?;
        self.holders[usize::from(register.0)].take_if(|holder| *holder == node).map(|_| register)
    }

    fn slot(&mut self) -> u64 {
        self.free_slots.pop().unwrap_or_else(|| {
            self.frame_bytes += SLOT_BYTES;
            self.frame_bytes - SLOT_BYTES
        })
    }
}

impl Selector<'_> {
    /// The register that has a node's value now, if one has.
    pub fn location(&self, node: NodeId) -> Option<Register> {
        let is_zero = self.function[node].operand == Operand::Constant(0)
            && !self.function.type_of(node).is_float();
        self.pool.locations[node.index()].or(is_zero.then_some(Register::ZERO))
    }

    /// A register with the value of an operand of the present node.
    pub fn operand(&mut self, node: NodeId) -> Register {
        let register = self.location(node).unwrap_or_else(|| {
            let (register, _) = self.find_register(self.function.type_of(node), false);
            self.fetch(register, node);
            self.pool.give(register, node);
            register
        });
        self.pool.pinned.push(register);
        register
    }

    /// Puts a node's value in a register that the caller chose.
    pub fn fetch(&mut self, to: Register, node: NodeId) {
        let (ty, name) = (self.function.type_of(node), self.function.describe(node));
        match (self.location(node), self.routine.nodes[node.index()].place_at(u64::MAX)) {
            (Some(from), _) => self.code.copy(to, from, ty),
            (None, Some(Place::Constant(bits))) => {
                let is_in_this_tree = self.function[node].tree == self.function[self.node].tree;
                let reason = format!("{name} is needed in a register, and {to} can take it");
                self.code.aside(
                    Phase::Selection,
                    "constant: built where it is used",
                    reason,
                    |code| {
                        code.origin.node =
                            if is_in_this_tree { Some(node) } else { code.origin.node };
                        code.constant(to, ty, bits);
                    },
                );
            }
            (None, Some(Place::Frame(offset))) => {
                let reason =
                    format!("{name} was spilled to {offset}(sp), and is needed again in {to}");
                self.code.aside(Phase::Allocation, "reload", reason, |code| {
                    code.load_slot(to, ty, offset)
                });
            }
            _ => unreachable!("{name} is used, so it has a place"),
        }
    }

    /// The register for the present node's value. It may be an operand's, so a rule must have read
    /// its operands by the time it writes there.
    pub fn result(&mut self) -> Register {
        let freed = self.release_operands();
        self.result_preferring(freed, "an operand that is not needed again had it")
    }

    pub fn result_preferring(&mut self, preferred: Vec<Register>, why: &'static str) -> Register {
        if let Some((register, why)) = self.parents_wish() {
            self.share(register, why);
            return register;
        }
        let (ty, crosses) = (self.function.type_of(self.node), self.uses.crosses_a_call(self.node));
        let suits = |register: &Register| {
            register.is_float() == ty.is_float() && (!crosses || register.survives_calls())
        };
        let found = preferred.into_iter().find(suits).map(|register| (register, why));
        let (register, why) = found.unwrap_or_else(|| self.find_register(ty, crosses));
        self.pool.give(register, self.node);
        self.share(register, why);
        register
    }

    /// Says that the present node's value is in a register, which need not be its own.
    pub fn share(&mut self, register: Register, why: &'static str) {
        self.pool.locations[self.node.index()] = Some(register);
        self.routine.nodes[self.node.index()].place = Some((Place::Register(register), why));
    }

    /// Where the node that runs next is about to put this value anyway.
    fn parents_wish(&self) -> Option<(Register, &'static str)> {
        let id = self.function[self.node].parent.filter(|parent| parent.0 == self.node.0 + 1)?;
        match (self.function[id].operation(), &self.function[id].operand) {
            (Operation::Return { .. }, _) => Some((
                Register::result(self.function.type_of(self.node)),
                "the function returns it from there",
            )),
            (Operation::Store, Operand::Symbol(symbol))
                if let Place::Register(home) = self.routine.homes[symbol.index()].place
                    && self.uses.outlasts(id, self.node) =>
            {
                Some((home, "it is about to be stored to the symbol that lives there"))
            }
            _ => None,
        }
    }

    fn find_register(&mut self, ty: Type, crosses_a_call: bool) -> (Register, &'static str) {
        let free =
            || self.pool.for_type(ty).filter(|&register| self.pool.holder(register).is_none());
        if let Some(saved) = free().find(|register| crosses_a_call && register.survives_calls()) {
            return (saved, "it is needed after a call, and this saved register was free");
        } else if let Some(first) = free().next() {
            return (first, "it was the first free register");
        }
        let candidates =
            self.pool.for_type(ty).filter(|register| !self.pool.pinned.contains(register));
        let held = candidates.filter_map(|register| Some((register, self.pool.holder(register)?)));
        let urgency = |node: NodeId| {
            let is_constant = self.function[node].operation() == Operation::Constant;
            (is_constant, self.uses.next(node, NodeId(self.node.0.saturating_sub(1))))
        };
        let (register, victim) = held
            .max_by_key(|&(_, node)| urgency(node))
            .expect("no node has more operands than there are temporaries");
        self.spill(
            register,
            victim,
            "no register is free, and of the values in them it is needed last",
        );
        self.pool.take_from(victim);
        (register, "no register was free, so the value that is needed last gave this one up")
    }

    /// Makes sure that a value can be had again once its register is gone.
    fn spill(&mut self, register: Register, node: NodeId, why: &str) {
        if !matches!(self.routine.nodes[node.index()].place_at(u64::MAX), Some(Place::Register(_)))
        {
            return;
        }
        let (offset, ty) = (self.pool.slot(), self.function.type_of(node));
        let user = self.uses.next(node, self.node).unwrap_or(self.node);
        let (name, user) = (self.function.describe(node), self.function.describe(user));
        let reason = format!("{name} leaves {register} for {offset}(sp) until {user}: {why}");
        self.code.aside(Phase::Allocation, "spill", reason, |code| {
            code.store_slot(register, ty, offset)
        });
        self.routine.nodes[node.index()].spill = Some((self.code.here(), offset));
    }

    fn in_volatile_registers(&self) -> Vec<(Register, NodeId)> {
        let volatile = Register::all().filter(|register| !register.survives_calls());
        volatile.filter_map(|register| Some((register, self.pool.holder(register)?))).collect()
    }

    /// Spills what is needed after the present node, a call, and would not survive it.
    pub fn spill_around_call(&mut self) {
        for (register, node) in self.in_volatile_registers() {
            if self.uses.next(node, self.node).is_some() {
                self.spill(register, node, "the call may overwrite that register");
            }
        }
    }

    pub fn forget_volatile_registers(&mut self) {
        for (_, node) in self.in_volatile_registers() {
            self.pool.take_from(node);
        }
    }

    /// Frees what the present node was the last to use, and gives the registers among that.
    pub fn release_operands(&mut self) -> Vec<Register> {
        self.pool.pinned.clear();
        let mut freed = Vec::new();
        for operand in std::mem::take(&mut self.operands) {
            if self.uses.last(operand) == Some(self.node) {
                freed.extend(self.pool.take_from(operand));
                self.pool
                    .free_slots
                    .extend(self.routine.nodes[operand.index()].spill.map(|(_, slot)| slot));
            }
        }
        freed
    }
}
