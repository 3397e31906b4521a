//! One instruction: first everything that can decline it, then its effects.

use super::values::Word;
use super::{Emitter, Exit};
use crate::jit::blocks::Instruction;
use crate::jit::template::{Accrual, Binary, Id, Node, Template};
use cranelift_codegen::ir::Block;
use cranelift_codegen::ir::types::{F64, I64};
use smallvec::{SmallVec, smallvec};

/// A template at one pc, and the nodes that have been written so far.
#[derive(Clone)]
pub struct Scope<'a> {
    pub template: &'a Template,
    pub pc: u64,
    /// Whether the template is a breakpoint's condition, and not the instruction itself.
    pub is_condition: bool,
    /// The template's, unless the instruction can still be declined after its float operation.
    pub accrual: Option<Accrual>,
    words: SmallVec<[Option<Word>; 16]>,
    decline: Option<Block>,
}

impl<'a> Scope<'a> {
    fn new(template: &'a Template, pc: u64) -> Self {
        let words = smallvec![None; template.nodes.len()];
        Self { template, pc, is_condition: false, accrual: template.accrual, words, decline: None }
    }

    pub fn define(&mut self, id: Id, word: Word) {
        self.words[id.index()] = Some(word);
    }

    pub fn define_flags(&mut self, float: Id, flags: Word) {
        let template = self.template;
        template.ids().filter(|&id| template.node(id) == Node::Flags(float)).for_each(|id| {
            self.define(id, flags);
        });
    }
}

impl Emitter<'_, '_> {
    /// `before_effects` sees the registers as the instruction found them.
    pub fn instruction<T>(
        &mut self,
        instruction: &Instruction,
        before_effects: impl FnOnce(&mut Self, &mut Scope) -> T,
    ) -> T {
        let (template, checks) = (&*instruction.template, self.checks);
        if let Some(breakpoint) = checks.breakpoint(instruction.pc) {
            let scope = Scope::new(breakpoint, instruction.pc);
            let scope = &mut Scope { is_condition: true, accrual: None, ..scope };
            self.loads(scope);
            self.guard(scope);
        }
        let scope = &mut Scope::new(template, instruction.pc);
        let is_watched = |write: &&(u16, Id)| checks.registers.contains(&write.0);
        if template.writes.iter().any(|write| is_watched(&write)) {
            scope.accrual = None;
        }
        self.loads(scope);
        self.guard(scope);
        for &(slot, value) in template.writes.iter().filter(is_watched) {
            let (old, new) = (self.register(slot), self.word(scope, value));
            let unchanged = self.binary(Binary::Equal, old, new);
            self.decline_unless(scope, unchanged);
        }
        if let Some((place, value)) = template.store {
            let (host, value) = (self.host_address(scope, place), self.word(scope, value));
            self.store(host, place.size, value);
        }
        if let Some(accrual) = scope.accrual {
            self.word(scope, accrual.float);
        }
        let accrued = scope.accrual.map(|accrual| accrual.slot);
        let writes = template.writes.iter().filter(|write| Some(write.0) != accrued);
        let writes: SmallVec<[_; 2]> =
            writes.map(|&(slot, id)| (slot, self.word(scope, id))).collect();
        let result = before_effects(self, scope);
        writes.into_iter().for_each(|(slot, word)| self.set_register(slot, word));
        self.flow.unpaid += 1;
        result
    }

    fn loads(&mut self, scope: &mut Scope) {
        let template = scope.template;
        for id in template.ids() {
            if let Node::Load(place) = template.node(id) {
                let is_double =
                    |&(slot, value): &(u16, Id)| value == id && self.type_of(slot) == F64;
                let kind = if template.writes.iter().any(is_double) { F64 } else { I64 };
                let host = self.host_address(scope, place);
                scope.define(id, self.load(host, place.size, kind));
            }
        }
    }

    fn guard(&mut self, scope: &mut Scope) {
        let guard = self.word(scope, scope.template.guard);
        self.decline_unless(scope, guard);
    }

    pub fn decline(&mut self, scope: &mut Scope) -> Block {
        *scope.decline.get_or_insert_with(|| self.stub(Exit::Declined, scope.pc))
    }

    pub fn decline_unless(&mut self, scope: &mut Scope, condition: Word) {
        if condition != Word::Known(1) {
            let stub = self.decline(scope);
            let test = self.test(condition);
            self.require(test, stub);
        }
    }

    pub fn word(&mut self, scope: &mut Scope, id: Id) -> Word {
        if let Some(word) = scope.words[id.index()] {
            return word;
        }
        let word = match scope.template.node(id) {
            Node::Constant(value) => Word::Known(value),
            Node::Pc => Word::Known(scope.pc),
            Node::Register(slot) => self.register(slot),
            Node::Load(_) => unreachable!("loads are written first, in order"),
            Node::Unary(op, a) => {
                let a = self.word(scope, a);
                self.unary(op, a)
            }
            Node::Binary(op, a, b) => {
                let (a, b) = (self.word(scope, a), self.word(scope, b));
                self.binary(op, a, b)
            }
            Node::Select(condition, a, b) => match self.word(scope, condition) {
                Word::Known(0) => self.word(scope, b),
                Word::Known(_) => self.word(scope, a),
                condition => {
                    let (a, b) = (self.word(scope, a), self.word(scope, b));
                    self.select(condition, a, b)
                }
            },
            Node::Float(call) => self.float(scope, id, call),
            Node::Flags(float) => {
                self.word(scope, float);
                scope.words[id.index()].expect("an operation defines its flags")
            }
        };
        scope.define(id, word);
        word
    }
}
