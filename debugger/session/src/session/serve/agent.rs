//! GDB's agent expressions, in which it sends a breakpoint's condition, as terms that the engine
//! compiles. The operations are those of "Bytecode Descriptions" in the GDB 13 manual.

use strata_machine::Breakpoint;
use strata_term::Term;

/// Both sides of every branch are followed, so a long chain of them must be given up on.
const MOST_OPERATIONS: u32 = 10_000;
const MOST_BRANCHES: u32 = 64;

/// The condition that the result is not zero. `None` for an expression that cannot be translated:
/// its breakpoint always stops, and GDB tests the condition itself.
pub(super) fn condition(code: &[u8], register: &dyn Fn(usize) -> Option<Term>) -> Option<Term> {
    Translator { code, register, fuel: MOST_OPERATIONS }.run(0, Vec::new(), 0)
}

struct Translator<'a> {
    code: &'a [u8],
    register: &'a dyn Fn(usize) -> Option<Term>,
    fuel: u32,
}

impl Translator<'_> {
    /// A big-endian operand.
    fn operand(&self, at: &mut usize, size: usize) -> Option<u64> {
        let bytes = self.code.get(*at..*at + size)?;
        *at += size;
        Some(bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn run(&mut self, mut at: usize, mut stack: Vec<Term>, branches: u32) -> Option<Term> {
        const IF_GOTO: u8 = 0x20;
        const GOTO: u8 = 0x21;
        const END: u8 = 0x27;
        loop {
            self.fuel = self.fuel.checked_sub(1).filter(|_| branches < MOST_BRANCHES)?;
            match self.operand(&mut at, 1)? as u8 {
                END => return stack.pop().map(Term::nonzero),
                GOTO => at = self.operand(&mut at, 2)? as usize,
                IF_GOTO => {
                    let (is_taken, to) = (stack.pop()?.nonzero(), self.operand(&mut at, 2)?);
                    let taken = self.run(to as usize, stack.clone(), branches + 1)?;
                    return Some(is_taken.select(taken, self.run(at, stack, branches + 1)?));
                }
                operation => self.compute(operation, &mut at, &mut stack)?,
            }
        }
    }

    fn compute(&self, operation: u8, at: &mut usize, stack: &mut Vec<Term>) -> Option<()> {
        let result = match operation {
            // const8 to const64
            0x22..=0x25 => Term::word(self.operand(at, 1 << (operation - 0x22))?),
            // ref8 to ref64
            0x17..=0x1a => Breakpoint::load(stack.pop()?, 1 << (operation - 0x17)),
            // reg
            0x26 => (self.register)(self.operand(at, 2)? as usize)?,
            // log_not and bit_not
            0x0e => stack.pop()?.nonzero().not(),
            0x12 => stack.pop()?.not(),
            // ext and zero_ext
            0x16 | 0x2a => {
                let bits = self.operand(at, 1).filter(|&bits| bits > 0)?.min(64) as u32;
                stack.pop()?.resize(bits, false).resize(64, operation == 0x16)
            }
            // dup, pop, swap and pick
            0x28 => *stack.last()?,
            0x29 => return stack.pop().map(drop),
            0x2b => stack.remove(stack.len().checked_sub(2)?),
            0x32 => *stack.iter().rev().nth(self.operand(at, 1)? as usize)?,
            _ => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                binary(operation)?(left, right)
            }
        };
        stack.push(result.resize(64, false));
        Some(())
    }
}

fn binary(operation: u8) -> Option<fn(Term, Term) -> Term> {
    Some(match operation {
        0x02 => Term::add,
        0x03 => Term::sub,
        0x04 => Term::mul,
        0x05 => Term::sdiv,
        0x06 => Term::udiv,
        0x07 => Term::srem,
        0x08 => Term::urem,
        0x09 => Term::shl,
        0x0a => Term::ashr,
        0x0b => Term::lshr,
        0x0f => Term::and,
        0x10 => Term::or,
        0x11 => Term::xor,
        0x13 => Term::equal,
        0x14 => Term::slt,
        0x15 => Term::ult,
        _ => return None,
    })
}

#[test]
fn branches_and_sign_extension_are_followed() {
    // `(int8_t) r1 < 0 && r2`, much as GDB compiles it.
    let code = [0x26, 0, 1, 0x16, 8, 0x22, 0, 0x14, 0x20, 0, 14, 0x22, 0, 0x27, 0x26, 0, 2, 0x27];
    let holds =
        |values: [u64; 3]| condition(&code, &|index| Some(Term::word(values[index])))?.as_bool();
    assert_eq!(
        [[0, 0x80, 1], [0, 0x80, 0], [0, 0x7f, 1]].map(holds),
        [true, false, false].map(Some)
    );
    assert_eq!(condition(&[0x21, 0, 0], &|_| None), None, "an endless loop");
}
