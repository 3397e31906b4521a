//! Reads RubeVM's text.

use super::syntax::{
    Function, HOLES, INPUTS, Instruction, Operand, Operator, Program, Register, Tag,
};
use crate::lexer::{self, Kind, Name, Parsed, Tokens, line_of};
use strata_base::{Diagnostic, Source};

const LONGEST_FUNCTION: usize = 4096;
/// The instructions of full RubeVM that have to do with the heap, globals and calls.
const LEFT_OUT: [&str; 8] =
    ["wr_glob", "mk_tab", "rd_tab", "wr_tab", "has_tab", "is_tab", "call", "halt"];

/// `bits` is the width of an integer.
pub fn read(source: &Source, bits: u32) -> Result<Program, Diagnostic> {
    if !(1..=64).contains(&bits) {
        return Err(Diagnostic::unplaced(format!("an integer has 1 to 64 bits, not {bits}")));
    }
    let program =
        Program { source: source.clone(), bits, functions: Vec::new(), opaque: Vec::new() };
    let mut reader = Reader { tokens: lexer::tokens(source, &[])?, program };
    while !reader.tokens.is_done() {
        if !reader.tokens.at_kind(Kind::LineEnd) {
            reader.line()?;
        }
        if !reader.tokens.is_done() {
            reader.tokens.expect_kind(Kind::LineEnd, "the end of the line")?;
        }
    }
    let mut program = reader.program;
    for function in &mut program.functions {
        let length = function.code.len();
        for instruction in &mut function.code {
            if let Instruction::Jump(target) | Instruction::IfZero(_, target) = instruction {
                target.take_if(|target| *target >= length);
            }
        }
    }
    program.function("main")?;
    program.require_no_holes(program.function("harness")?)?;
    Ok(program)
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    program: Program,
}

impl Reader<'_> {
    /// A name may end with `?`.
    fn name(&mut self) -> Parsed<Name> {
        let mut name = lexer::name(&mut self.tokens, &[])?;
        if self.tokens.peek().start == name.at.end && self.tokens.eat("?") {
            name.text.push('?');
        }
        Ok(name)
    }

    fn function(&mut self) -> &mut Function {
        self.program.functions.last_mut().expect("an instruction comes after a function's name")
    }

    fn line(&mut self) -> Parsed<()> {
        let word = self.name()?;
        let line = line_of(&self.program.source, &word.at);
        if self.tokens.eat(":") {
            if self.program.functions.iter().any(|function| function.name == word.text) {
                return Err(self
                    .tokens
                    .error(word.at, format!("there is already a function `{}`", word.text)));
            }
            let (registers, code, lines) = Default::default();
            self.program.functions.push(Function { name: word.text, line, registers, code, lines });
            return Ok(());
        } else if self.program.functions.is_empty() {
            return Err(self
                .tokens
                .error(word.at, "expected a function's name and `:`, such as `main:`"));
        } else if self.function().code.len() == LONGEST_FUNCTION {
            let message = format!("a function has a limit of {LONGEST_FUNCTION} instructions");
            return Err(self.tokens.error(word.at, message));
        }
        let instruction = self.instruction(word)?;
        self.function().code.push(instruction);
        self.function().lines.push(line);
        Ok(())
    }

    fn instruction(&mut self, word: Name) -> Parsed<Instruction> {
        let operator = match word.text.as_str() {
            "const" => return Ok(Instruction::Set(self.first()?, self.constant()?)),
            "rd_glob" => return Ok(Instruction::Set(self.first()?, self.input()?)),
            "mov" => return Ok(Instruction::Move(self.first()?, self.register()?)),
            "is_int" => return Ok(Instruction::IsInteger(self.first()?, self.register()?)),
            "is_str" => return Ok(Instruction::IsString(self.first()?, self.register()?)),
            "jmp" => return Ok(Instruction::Jump(self.target()?)),
            "if_zero" => return Ok(Instruction::IfZero(self.first()?, self.target()?)),
            "ret" => return Ok(Instruction::Return(self.register()?)),
            "add" => Operator::Add,
            "sub" => Operator::Subtract,
            "mul" => Operator::Multiply,
            "div" => Operator::Divide,
            "eq" => Operator::Equal,
            "lt" => Operator::Less,
            "leq" => Operator::LessOrEqual,
            name if LEFT_OUT.contains(&name) => {
                let message =
                    format!("`{name}` is not supported: there is no heap, and there are no calls");
                return Err(self.tokens.error(word.at, message));
            }
            name => {
                return Err(self
                    .tokens
                    .error(word.at, format!("there is no instruction `{name}`")));
            }
        };
        Ok(Instruction::Binary(operator, [self.first()?, self.first()?, self.register()?]))
    }

    /// A register with a comma after it.
    fn first(&mut self) -> Parsed<Register> {
        let register = self.register()?;
        self.tokens.expect(",").map(|()| register)
    }

    fn register(&mut self) -> Parsed<Register> {
        let digits = numbered(self.tokens.peek().text, 'r');
        let digits = digits.ok_or_else(|| self.tokens.expected("a register, such as `r0`"))?;
        let name = format!("r{:0>1}", digits.trim_start_matches('0'));
        self.tokens.advance();
        Ok(index_of(&mut self.function().registers, name))
    }

    /// The sign and the digits.
    fn integer(&mut self) -> Parsed<(bool, String)> {
        let is_negative = self.tokens.eat("-");
        if !is_decimal(self.tokens.peek().text) {
            return Err(self.tokens.expected("a decimal number"));
        }
        Ok((is_negative, self.tokens.advance().text.to_owned()))
    }

    fn target(&mut self) -> Parsed<Option<usize>> {
        let (is_negative, digits) = self.integer()?;
        let (next, distance) = (self.function().code.len() + 1, digits.parse().ok());
        Ok(distance
            .and_then(|by| if is_negative { next.checked_sub(by) } else { next.checked_add(by) }))
    }

    fn input(&mut self) -> Parsed<Operand> {
        let input = INPUTS.iter().position(|name| self.tokens.eat(name));
        input.map(Operand::Input).ok_or_else(|| self.tokens.expected("the global `a`, `b` or `c`"))
    }

    fn constant(&mut self) -> Parsed<Operand> {
        let token = self.tokens.peek();
        if let Some(hole) = HOLES.iter().position(|name| self.tokens.eat(name)) {
            return Ok(Operand::Hole(hole, token.at()));
        }
        let spelling = match token.kind {
            _ if numbered(token.text, 'h').is_some() => {
                return Err(self.tokens.expected("the hole `h1`, `h2` or `h3`"));
            }
            _ if numbered(token.text, 'r').is_some() => {
                return Err(self
                    .tokens
                    .expected("a constant")
                    .with_help("`mov` copies a register"));
            }
            Some(Kind::Text) => self.tokens.advance().text.to_owned(),
            Some(Kind::Name) => self.name()?.text,
            _ => {
                let (is_negative, digits) = self.integer()?;
                let append =
                    |sum: u64, digit| sum.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
                let value = digits.bytes().fold(0, append);
                let value = if is_negative { value.wrapping_neg() } else { value };
                return Ok(Operand::Integer(value & self.program.mask()));
            }
        };
        let index = index_of(&mut self.program.opaque, spelling);
        Ok(Operand::Opaque(Tag::of_opaque(index, &self.program.opaque[index])))
    }
}

fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit())
}

/// The digits of a word such as `r12`.
fn numbered(word: &str, letter: char) -> Option<&str> {
    word.strip_prefix(letter).filter(|digits| is_decimal(digits))
}

/// Adds the name if it is new.
fn index_of(names: &mut Vec<String>, name: String) -> usize {
    names.iter().position(|own| *own == name).unwrap_or_else(|| {
        names.push(name);
        names.len() - 1
    })
}
