//! From a RubeVM function to a TRIL function of `a`, `b` and `c`.
//!
//! A register `rN` is two symbols: `rN`, and `rN_tag` for its kind. A fault is a load from address 0.

use super::flow::doubtful;
use super::syntax::{Function, INPUTS, Instruction, Operand, Operator, Program, Register, Tag};
use crate::lowering::{Home, Lowered, Role, Variable, Writer, enumeration};
use strata_base::Diagnostic;
use strata_program::Type;

const FAULT: &str = "(lreturn (lloadi (aconst 0)))";

pub(super) fn to_tril(program: &Program, function: &Function) -> Result<Lowered, Diagnostic> {
    program.require_no_holes(function)?;
    let mut out = Writer::new(&[&program.source]);
    out.mark(0, function.line, Role::Inner);
    out.method(&function.name, "Int64", &INPUTS.map(|name| ("Int64", name)));
    out.block("entry");
    for name in &function.registers {
        out.tree(format!("(lstore temp={name} (lconst {:#x}))", filler(Tag::UNSET)));
        // In memory, a register changes in one store, so a watchpoint sees no half-made value.
        out.tree(format!("(loadaddr temp={name})"));
        out.tree(format!("(istore temp={name}_tag (iconst {}))", Tag::UNSET.0));
    }
    out.label(0, function.name.clone());
    let mut translation = Translation { program, function, out, pc: 0, faulting: Vec::new() };
    for (pc, doubtful) in doubtful(function).iter().enumerate() {
        translation.pc = pc;
        translation.instruction(doubtful);
    }
    let Translation { mut out, faulting, .. } = translation;
    out.block("end");
    out.tree(FAULT);
    for pc in faulting {
        out.mark(0, function.lines[pc], Role::Inner);
        out.block(&format!("fault{pc}"));
        out.tree(FAULT);
    }
    out.layers[0].variables = variables(program, function);
    Ok(out.finish())
}

/// What the symbol `rN` holds beside a tag that is not an integer's, so that a debugger can name it.
fn filler(tag: Tag) -> u64 {
    0xdead_beef_0000_0000 | u64::from(tag.0)
}

fn variables(program: &Program, function: &Function) -> Vec<Variable> {
    let opaque = program
        .opaque
        .iter()
        .enumerate()
        .map(|(index, text)| (text.clone(), Tag::of_opaque(index, text)));
    let value = enumeration(
        opaque.chain([("unset".to_owned(), Tag::UNSET)]).map(|(text, tag)| (text, filler(tag))),
    );
    let variable = |name: &str, ty| Variable {
        name: name.to_owned(),
        ty,
        home: Home::Symbol(name.to_owned()),
        scope: None,
    };
    let registers = function.registers.iter().map(|name| variable(name, value.clone()));
    INPUTS.iter().map(|name| variable(name, Type::unsigned(64))).chain(registers).collect()
}

struct Translation<'a> {
    program: &'a Program,
    function: &'a Function,
    out: Writer,
    pc: usize,
    /// The instructions that may fault.
    faulting: Vec<usize>,
}

impl Translation<'_> {
    fn value(&self, register: Register) -> String {
        format!("(lload temp={})", self.function.registers[register])
    }

    fn tag(&self, register: Register) -> String {
        format!("(iload temp={}_tag)", self.function.registers[register])
    }

    fn fault(&mut self) -> String {
        if self.faulting.last() != Some(&self.pc) {
            self.faulting.push(self.pc);
        }
        format!("fault{}", self.pc)
    }

    fn block_of(&mut self, target: Option<usize>) -> String {
        target.map_or_else(|| self.fault(), |pc| format!("pc{pc}"))
    }

    fn fault_if(&mut self, opcode: &str, operands: String) {
        let target = self.fault();
        self.out.tree(format!("({opcode} target={target} {operands})"));
    }

    /// `doubtful` says which registers may hold anything but an integer.
    fn instruction(&mut self, doubtful: &[bool]) {
        let (code, pc) = (&self.function.code, self.pc);
        let instruction = &code[pc];
        self.out.mark(0, self.function.lines[pc], Role::Statement);
        let follows_an_end =
            pc > 0 && matches!(code[pc - 1], Instruction::Jump(_) | Instruction::Return(_));
        if follows_an_end || code.iter().any(|jump| jump.target() == Some(pc)) {
            self.out.block(&format!("pc{pc}"));
        }
        for &register in instruction.reads().iter().filter(|&&register| doubtful[register]) {
            let (opcode, tag) = if instruction.needs_integers() {
                ("ificmpne", Tag::INTEGER)
            } else {
                ("ificmpeq", Tag::UNSET)
            };
            self.fault_if(opcode, format!("{} (iconst {})", self.tag(register), tag.0));
        }
        let tree = match *instruction {
            Instruction::Return(from) => format!("(lreturn {})", self.value(from)),
            Instruction::Jump(target) => format!("(goto target={})", self.block_of(target)),
            Instruction::IfZero(from, target) => {
                format!(
                    "(iflcmpeq target={} {} (lconst 0))",
                    self.block_of(target),
                    self.value(from)
                )
            }
            _ => return self.assignment(instruction, doubtful),
        };
        self.out.tree(tree);
    }

    fn assignment(&mut self, instruction: &Instruction, doubtful: &[bool]) {
        let masked = |value: String| match self.program.bits {
            64 => value,
            _ => format!("(land {value} (lconst {}))", self.program.mask()),
        };
        let truth = |opcode: &str, operands: String| format!("(iu2l ({opcode} {operands}))");
        let (to, mut tag) = (instruction.writes().expect("it sets a register"), None);
        let value = match *instruction {
            Instruction::Set(_, Operand::Integer(value)) => format!("(lconst {value})"),
            Instruction::Set(_, Operand::Input(input)) => masked(format!("(lload parm={input})")),
            Instruction::Set(_, Operand::Opaque(opaque)) => {
                tag = Some(format!("(iconst {})", opaque.0));
                format!("(lconst {:#x})", filler(opaque))
            }
            Instruction::Move(_, from) => {
                tag = Some(self.tag(from));
                self.value(from)
            }
            Instruction::IsInteger(_, from) => {
                truth("icmpeq", format!("{} (iconst 0)", self.tag(from)))
            }
            Instruction::IsString(_, from) => truth(
                "icmpne",
                format!("(iand {} (iconst {})) (iconst 0)", self.tag(from), Tag::STRING_BIT),
            ),
            Instruction::Binary(operator, [_, x, y]) => {
                let both = format!("{} {}", self.value(x), self.value(y));
                match operator {
                    Operator::Add => masked(format!("(ladd {both})")),
                    Operator::Subtract => masked(format!("(lsub {both})")),
                    Operator::Multiply => masked(format!("(lmul {both})")),
                    Operator::Divide => {
                        self.fault_if("iflcmpeq", format!("{} (lconst 0)", self.value(y)));
                        format!("(ludiv {both})")
                    }
                    Operator::Equal => truth(
                        "iand",
                        format!("(lcmpeq {both}) (icmpeq {} {})", self.tag(x), self.tag(y)),
                    ),
                    Operator::Less => truth("lucmplt", both),
                    Operator::LessOrEqual => truth("lucmple", both),
                }
            }
            _ => unreachable!("holes are refused, and the rest set no register"),
        };
        let name = &self.function.registers[to];
        self.out.tree(format!("(lstore temp={name} {value})"));
        if let Some(tag) =
            tag.or_else(|| doubtful[to].then(|| format!("(iconst {})", Tag::INTEGER.0)))
        {
            self.out.tree(format!("(istore temp={name}_tag {tag})"));
        }
    }
}
