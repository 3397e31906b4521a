//! The rules that the psABI dictates: entering a function, calling one and returning.

use super::abi::{Passed, passing};
use super::emit::{Form, emit};
use super::select::{Selector, frame_offset};
use super::{Phase, Place, Register};
use crate::ir::{Node, NodeId, Operand};
use crate::types::Type;

impl Selector<'_> {
    pub fn prologue(&mut self) {
        let (function, frame, code) = (self.function, &self.routine.frame, &mut self.code);
        if frame.size > 0 {
            let reason = format!(
                "it has {} bytes, for saved registers, spills, symbols and outgoing arguments",
                frame.size
            );
            code.aside(Phase::Prologue, "make the frame", reason, |code| {
                code.add(Register::SP, Register::SP, -(frame.size as i64))
            });
        }
        for &(register, offset) in &frame.saved {
            let reason = format!("the function changes {register}, and its caller relies on it");
            code.aside(Phase::Prologue, "save a register", reason, |code| {
                code.store_slot(register, Type::Int64, offset)
            });
        }
        for (symbol, home) in function
            .symbols
            .iter()
            .zip(&self.routine.homes)
            .filter(|(symbol, _)| symbol.address_taken)
        {
            let reason = format!("`{}` has eight bytes, which start as zero", symbol.name);
            code.aside(Phase::Prologue, "clear a symbol whose address is taken", reason, |code| {
                code.store_slot(Register::ZERO, Type::Int64, frame_offset(home.place));
            });
        }
        for (&parameter, passed) in
            function.parameters.iter().zip(passing(function.parameter_types()))
        {
            let (ty, home) = (function[parameter].ty, &self.routine.homes[parameter.index()]);
            let reason =
                format!("`{}` lives in {}: {}", function[parameter].name, home.place, home.reason);
            let to = if let Place::Register(register) = home.place { Some(register) } else { None };
            code.aside(Phase::Prologue, "bring a parameter home", reason, |code| {
                let from = match passed {
                    Passed::In(register) => register,
                    Passed::OnStack(offset) => {
                        code.load_slot(to.unwrap_or(Register::T4), ty, frame.size + offset);
                        to.unwrap_or(Register::T4)
                    }
                };
                match to {
                    // TRIL's types have no sign, so the caller may have extended it either way.
                    Some(to) if ty.bits() < 32 => {
                        code.rule("extend a narrow parameter by its sign").narrow(to, from, ty)
                    }
                    Some(to) => code.copy(to, from, ty),
                    None => code.store_slot(from, ty, frame_offset(home.place)),
                }
            });
        }
    }

    pub fn leave(&mut self, node: &Node) {
        if let Some((&value, ty)) = node.children.first().zip(self.function.result) {
            let register = Register::result(ty);
            self.code.rule("return: the result goes in the first argument register");
            self.fetch(register, value);
            if ty != self.function.type_of(value) {
                self.code
                    .rule("return: cut the result to the declared type")
                    .narrow(register, register, ty);
            }
        }
        let (frame, code) = (&self.routine.frame, &mut self.code);
        code.origin.phase = Phase::Epilogue;
        for &(register, offset) in &frame.saved {
            code.rule("restore a saved register").load_slot(register, Type::Int64, offset);
        }
        if frame.size > 0 {
            code.rule("give the frame back").add(Register::SP, Register::SP, frame.size as i64);
        }
        emit!(code.rule("return to the caller"), "ret");
    }

    pub fn call(&mut self, node: &Node) {
        self.spill_around_call();
        let passed = passing(node.arguments().iter().map(|&child| self.function.type_of(child)));
        let mut in_registers = Vec::new();
        for (&argument, passed) in node.arguments().iter().zip(passed) {
            match passed {
                Passed::In(register) => in_registers.push((register, argument)),
                Passed::OnStack(offset) => {
                    self.code.rule(
                        "call: the argument registers are used up, so this one goes on the stack",
                    );
                    let from = self
                        .location(argument)
                        .filter(|from| !from.is_float())
                        .unwrap_or(Register::T4);
                    self.fetch(from, argument);
                    self.code.store_slot(from, Type::Int64, offset);
                }
            }
        }
        if !matches!(node.operand, Operand::Callee(_)) {
            in_registers.push((Register::T5, node.children[0]));
        }
        self.code.rule("call: put an argument where the psABI wants it");
        self.fill(in_registers);
        match &node.operand {
            Operand::Callee(name) => {
                self.code.rule("call by name: relative to pc").push(Form::Call(name.clone()))
            }
            _ => emit!(self.code.rule("indirect call: through t5"), "jalr ra,0(t5)"),
        }
        self.forget_volatile_registers();
        self.release_operands();
        if let Some(ty) = node.ty {
            let from = Register::result(ty);
            let to = self.result_preferring(vec![from], "the callee leaves its result there");
            self.code.rule("call: take the result");
            if ty.bits() < 32 {
                self.code.narrow(to, from, ty)
            } else {
                self.code.copy(to, from, ty)
            }
        }
    }

    /// Puts each node in its register, as if all at once.
    fn fill(&mut self, wanted: Vec<(Register, NodeId)>) {
        let (held, absent): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|&(_, node)| self.location(node).is_some());
        let source = |(to, node)| Some((to, self.location(node)?, self.function.type_of(node)));
        let mut moves: Vec<_> =
            held.into_iter().filter_map(source).filter(|(to, from, _)| to != from).collect();
        while let Some(&(blocked, _, ty)) = moves.first() {
            if let Some(ready) =
                moves.iter().position(|(to, ..)| moves.iter().all(|(_, from, _)| from != to))
            {
                let (to, from, ty) = moves.remove(ready);
                self.code.copy(to, from, ty);
                continue;
            }
            let spare = if blocked.is_float() { Register::FT11 } else { Register::T4 };
            let reason =
                format!("the arguments have each other's registers, so {blocked} waits in {spare}");
            self.code.aside(Phase::Allocation, "break a cycle of moves", reason, |code| {
                code.copy(spare, blocked, ty)
            });
            moves
                .iter_mut()
                .filter(|(_, from, _)| *from == blocked)
                .for_each(|(_, from, _)| *from = spare);
        }
        absent.into_iter().for_each(|(to, node)| self.fetch(to, node));
    }
}
