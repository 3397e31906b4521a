//! Writes a list of assignments as Cranelift IR.
//!
//! Yosys has turned each `if` and `case` into a multiplexer for every register, and most registers
//! keep their value in most cycles. So assignments that start with the same choice share one branch
//! again, and an arm does only its own work. Every value is 64 bits, with zeros above its width.

use super::compile::Assignment;
use crate::circuit::Circuit;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use cranelift_frontend::FunctionBuilder;
use strata_term::{Op, Term, TermMap, TermSet, mask, post_order};

/// A term with more parts than this is worked out once, and not in each arm that needs it.
const CHEAP: usize = 12;

pub fn routine(builder: &mut FunctionBuilder, circuit: &Circuit, assignments: &[Assignment]) {
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let cells = builder.block_params(entry)[0];
    let parts = post_order(assignments.iter().map(|it| it.value));
    let (values, learnt, decided) = Default::default();
    let mut emitter = Emitter {
        builder,
        circuit,
        cells,
        values,
        learnt,
        decided,
        allowance: 4 * parts.len() + 1000,
    };
    emitter.assign(assignments.to_vec());
    builder.ins().return_(&[]);
}

struct Emitter<'a, 'b> {
    builder: &'a mut FunctionBuilder<'b>,
    circuit: &'a Circuit,
    cells: Value,
    /// What the present block may use, and the order in which that was worked out.
    values: TermMap<Value>,
    learnt: Vec<Term>,
    /// The conditions of the branches around the present block.
    decided: TermMap<bool>,
    /// Arms repeat shared work. Once this many terms are written, no more branches are.
    allowance: usize,
}

/// A condition, and the value when it holds and when it does not.
type Choice = (Term, Term, Term);

impl Emitter<'_, '_> {
    /// One-bit multiplexers with a constant arm have become gates.
    fn as_choice(&self, term: Term) -> Option<Choice> {
        if self.values.contains_key(&term) {
            return None;
        }
        let (condition, a, b) = match (term.op(), term.args()) {
            (Op::Select, &[condition, a, b]) => (condition, a, b),
            (op @ (Op::And | Op::Or), &[a, b]) if term.width() == 1 => {
                let (small, large) = if self.cost(a) <= self.cost(b) { (a, b) } else { (b, a) };
                if self.cost(large) < CHEAP {
                    return None;
                }
                if op == Op::And { (small, large, Term::FALSE) } else { (small, Term::TRUE, large) }
            }
            _ => return None,
        };
        Some(if condition.op() == Op::Not {
            (condition.args()[0], b, a)
        } else {
            (condition, a, b)
        })
    }

    /// How many parts are still to be worked out, counted no further than is of interest.
    fn cost(&self, term: Term) -> usize {
        let (mut seen, mut stack) = (TermSet::default(), vec![term]);
        while let Some(part) = stack.pop().filter(|_| seen.len() < 4 * CHEAP) {
            if !part.is_constant() && !self.values.contains_key(&part) && seen.insert(part) {
                stack.extend(part.args());
            }
        }
        seen.len()
    }

    fn settled(&self, mut term: Term) -> Term {
        while let Some((condition, a, b)) = self.as_choice(term)
            && let Some(&holds) = self.decided.get(&condition)
        {
            term = if holds { a } else { b };
        }
        term
    }

    fn assign(&mut self, assignments: Vec<Assignment>) {
        let (mut groups, mut numbers) = (Vec::<(Term, Vec<_>)>::new(), TermMap::default());
        let mut plain = Vec::new();
        for assignment in assignments {
            let assignment = Assignment { value: self.settled(assignment.value), ..assignment };
            match self.as_choice(assignment.value) {
                _ if Some(assignment.value) == assignment.holds => {}
                Some((condition, a, b)) => {
                    let number = *numbers.entry(condition).or_insert(groups.len());
                    groups.extend((number == groups.len()).then(|| (condition, Vec::new())));
                    groups[number].1.push((assignment, [a, b]));
                }
                None => plain.push(assignment),
            }
        }
        plain.iter().for_each(|assignment| self.store(assignment));
        for (condition, group) in groups {
            let is_slight = matches!(&group[..], [(only, _)] if self.cost(only.value) < CHEAP / 2);
            if is_slight || self.allowance == 0 {
                group.iter().for_each(|(assignment, _)| self.store(assignment));
                continue;
            }
            let (test, blocks) =
                (self.value(condition), [(); 3].map(|()| self.builder.create_block()));
            self.builder.ins().brif(test, blocks[0], &[], blocks[1], &[]);
            for arm in 0..2 {
                self.builder.switch_to_block(blocks[arm]);
                let known = self.learnt.len();
                self.decided.insert(condition, arm == 0);
                let own = group.iter().map(|(it, arms)| Assignment { value: arms[arm], ..*it });
                crate::deeply(|| self.assign(own.collect()));
                self.learnt.drain(known..).for_each(|term| _ = self.values.remove(&term));
                self.builder.ins().jump(blocks[2], &[]);
            }
            self.decided.remove(&condition);
            self.builder.switch_to_block(blocks[2]);
        }
    }

    fn store(&mut self, assignment: &Assignment) {
        let value = self.value(assignment.value);
        self.builder.ins().store(
            MemFlagsData::trusted(),
            value,
            self.cells,
            offset(assignment.cell),
        );
    }

    /// Constants and cells are not kept, since a register to keep them in costs more than they do.
    fn value(&mut self, term: Term) -> Value {
        if let Some(constant) =
            term.as_u64().or_else(|| self.decided.get(&term).map(|&it| it.into()))
        {
            return self.constant(constant);
        }
        if let Some(cell) = self.circuit.cell(term) {
            return self.builder.ins().load(I64, MemFlagsData::trusted(), self.cells, offset(cell));
        }
        if let Some(&known) = self.values.get(&term) {
            return known;
        }
        let value = crate::deeply(|| self.operation(term));
        self.allowance = self.allowance.saturating_sub(1);
        self.values.insert(term, value);
        self.learnt.push(term);
        value
    }

    fn constant(&mut self, value: u64) -> Value {
        self.builder.ins().iconst(I64, value as i64)
    }

    fn cut(&mut self, value: Value, width: u32) -> Value {
        if width == 64 { value } else { self.builder.ins().band_imm_u(value, mask(width) as i64) }
    }

    /// With copies of its sign above its width.
    fn signed(&mut self, term: Term) -> Value {
        let (value, spare) = (self.value(term), i64::from(64 - term.width()));
        let raised = self.builder.ins().ishl_imm_u(value, spare);
        self.builder.ins().sshr_imm_u(raised, spare)
    }

    fn compare(&mut self, how: IntCC, a: Value, b: Value) -> Value {
        let flag = self.builder.ins().icmp(how, a, b);
        self.builder.ins().uextend(I64, flag)
    }

    fn operation(&mut self, term: Term) -> Value {
        let width = term.width();
        let uncut = match (term.op(), term.args()) {
            (Op::Select, &[condition, a, b]) => {
                if let Some(&holds) = self.decided.get(&condition) {
                    return self.value(if holds { a } else { b });
                }
                let [condition, a, b] = [condition, a, b].map(|part| self.value(part));
                return self.builder.ins().select(condition, a, b);
            }
            (Op::SLess, &[a, b]) => {
                let (a, b) = (self.signed(a), self.signed(b));
                return self.compare(IntCC::SignedLessThan, a, b);
            }
            (Op::AShr, &[a, b]) => {
                let (a, b, most) = (self.signed(a), self.value(b), self.constant(63));
                let amount = self.builder.ins().umin(b, most);
                self.builder.ins().sshr(a, amount)
            }
            (Op::SignExtend, &[a]) => self.signed(a),
            (op, &[a]) => {
                let value = self.value(a);
                let ins = self.builder.ins();
                match op {
                    Op::ZeroExtend => return value,
                    Op::Not => return ins.bxor_imm_u(value, mask(width) as i64),
                    Op::Negate => ins.ineg(value),
                    Op::Extract { low: 0 } => value,
                    Op::Extract { low } => ins.ushr_imm_u(value, i64::from(low)),
                    _ => return self.read(term, value),
                }
            }
            (op, &[a, b]) => return self.binary(op, a, b),
            (op, _) => unreachable!("no circuit has {op:?}"),
        };
        self.cut(uncut, width)
    }

    fn read(&mut self, term: Term, index: Value) -> Value {
        let bank = self.circuit.bank_read_by(term).expect("every other function reads a bank");
        // The mask makes the access safe, whatever a cell holds.
        let index = self.cut(index, self.circuit.banks[bank].index_width);
        let bytes = self.builder.ins().ishl_imm_u(index, 3);
        let address = self.builder.ins().iadd(self.cells, bytes);
        self.builder.ins().load(
            I64,
            MemFlagsData::trusted(),
            address,
            offset(self.circuit.bank_start(bank)),
        )
    }

    fn binary(&mut self, op: Op, left: Term, right: Term) -> Value {
        let (width, a, b) = (left.width(), self.value(left), self.value(right));
        let ins = self.builder.ins();
        let uncut = match op {
            Op::And => return ins.band(a, b),
            Op::Or => return ins.bor(a, b),
            Op::Xor => return ins.bxor(a, b),
            Op::Equal => return self.compare(IntCC::Equal, a, b),
            Op::ULess => return self.compare(IntCC::UnsignedLessThan, a, b),
            Op::Concat => {
                let high = ins.ishl_imm_u(a, i64::from(right.width()));
                return self.builder.ins().bor(high, b);
            }
            Op::Add => ins.iadd(a, b),
            Op::Sub => ins.isub(a, b),
            Op::Mul => ins.imul(a, b),
            Op::MulHighUnsigned if width == 64 => ins.umulhi(a, b),
            Op::Shl | Op::LShr => {
                let shifted = if op == Op::Shl { ins.ishl(a, b) } else { ins.ushr(a, b) };
                let (limit, zero) = (self.constant(64), self.constant(0));
                let is_near = self.builder.ins().icmp(IntCC::UnsignedLessThan, b, limit);
                self.builder.ins().select(is_near, shifted, zero)
            }
            Op::UDiv | Op::URem => {
                let (one, ones) = (self.constant(1), self.constant(u64::MAX));
                let divisor = self.builder.ins().umax(b, one);
                let (result, by_zero) = match op {
                    Op::UDiv => (self.builder.ins().udiv(a, divisor), ones),
                    _ => (self.builder.ins().urem(a, divisor), a),
                };
                self.builder.ins().select(b, result, by_zero)
            }
            _ => unreachable!("no circuit has {op:?}"),
        };
        self.cut(uncut, width)
    }
}

fn offset(cell: usize) -> i32 {
    i32::try_from(8 * cell).expect("a circuit's cells are limited")
}
