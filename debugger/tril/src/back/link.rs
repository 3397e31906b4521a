//! Gives instructions their addresses, lengthens the branches that cannot reach, and has the model
//! encode the result.

use super::emit::{Form, split_immediate};
use super::{INSTRUCTION_BYTES, Instruction, Origin, Phase, Reference};
use crate::Addresses;
use rustc_hash::FxHashMap;
use strata_isa::Model;

const BRANCH_REACH: i64 = 1 << 12;
const JUMP_REACH: i64 = 1 << 20;
const SHRINKING_ROUNDS: usize = 3;

fn reaches(distance: i64, reach: i64) -> bool {
    (-reach..reach).contains(&distance)
}

/// The number of instructions that a form takes when its target is this far away.
fn length(form: &Form, distance: i64) -> u64 {
    let jump = |distance| if reaches(distance, JUMP_REACH) { 1 } else { 2 };
    match form {
        Form::Plain(_) => 1,
        Form::Branch(..) if reaches(distance, BRANCH_REACH) => 1,
        Form::Branch(..) => 1 + jump(distance).max(jump(distance - INSTRUCTION_BYTES as i64)),
        Form::Jump(_) => jump(distance),
        Form::Call(_) | Form::Address(..) => 2,
    }
}

/// The address of each item, and of the end. `blocks` are positions among the items.
///
/// It starts with every branch at its longest. Shrinking only brings targets closer, so the layout
/// is right after any number of rounds, and a fixed number keeps the time linear.
pub(super) fn lay_out(items: &[(Form, Origin)], blocks: &[u64], start: u64) -> Vec<u64> {
    let place = |distance: &dyn Fn(usize, usize) -> i64| {
        let mut addresses = vec![start];
        for (index, (form, _)) in items.iter().enumerate() {
            let distance = match form {
                Form::Branch(.., target) | Form::Jump(target) => {
                    distance(index, blocks[target.index()] as usize)
                }
                _ => 0,
            };
            addresses.push(addresses[index] + INSTRUCTION_BYTES * length(form, distance));
        }
        addresses
    };
    (0..SHRINKING_ROUNDS).fold(place(&|_, _| i32::MAX.into()), |addresses, _| {
        place(&|from, to| addresses[to] as i64 - addresses[from] as i64)
    })
}

pub(super) struct Encoder<'a> {
    model: &'a Model,
    addresses: &'a Addresses,
    words: FxHashMap<String, u32>,
    pub instructions: Vec<Instruction>,
    pub references: Vec<Reference>,
}

impl<'a> Encoder<'a> {
    pub fn new(model: &'a Model, addresses: &'a Addresses) -> Self {
        Self {
            model,
            addresses,
            words: FxHashMap::default(),
            instructions: Vec::new(),
            references: Vec::new(),
        }
    }

    /// Encodes a form that fills `at..end`.
    pub fn encode(
        &mut self,
        form: Form,
        mut origin: Origin,
        at: u64,
        end: u64,
        blocks: &[u64],
    ) -> Result<(), UnknownInstruction> {
        let count = (end - at) / INSTRUCTION_BYTES;
        let distance = |to: u64| to.wrapping_sub(at) as i64;
        let mut refer = |name: String, is_call| {
            let parts = split_immediate(distance(self.addresses.of_function(&name).unwrap_or(at)));
            self.references.push(Reference { address: at, name, is_call });
            parts
        };
        let texts = match form {
            Form::Plain(text) => vec![text],
            Form::Branch(test, a, b, target) if count == 1 => {
                vec![format!("{} {a},{b},{:+}", test.mnemonic, distance(blocks[target.index()]))]
            }
            Form::Branch(test, a, b, target) => {
                let distance = distance(blocks[target.index()]);
                origin.phase = Phase::Layout;
                origin.reason = Some(format!(
                    "the target is {distance} bytes away, too far for a branch, so the opposite branch skips a jump"
                ));
                let skip = format!("{} {a},{b},{:+}", test.opposite, end - at);
                [vec![skip], jump(distance - INSTRUCTION_BYTES as i64, count - 1)].concat()
            }
            Form::Jump(target) => {
                let distance = distance(blocks[target.index()]);
                origin.reason = (count > 1)
                    .then(|| format!("the target is {distance} bytes away, too far for `jal`"));
                jump(distance, count)
            }
            Form::Call(name) => {
                let (high, low) = refer(name, true);
                vec![format!("auipc ra,{high:#x}"), format!("jalr ra,{low}(ra)")]
            }
            Form::Address(to, name) => {
                let (high, low) = refer(name, false);
                vec![format!("auipc {to},{high:#x}"), format!("addi {to},{to},{low}")]
            }
        };
        for text in texts {
            let word = self.word(&text).ok_or_else(|| UnknownInstruction(text.clone()))?;
            self.instructions.push(Instruction { word, text, origin: origin.clone() });
        }
        Ok(())
    }

    fn word(&mut self, text: &str) -> Option<u32> {
        if !self.words.contains_key(text) {
            self.words.insert(text.to_owned(), self.model.assemble(&text.replace('+', "")).ok()??);
        }
        self.words.get(text).copied()
    }
}

/// Assembly that the model does not know.
pub struct UnknownInstruction(pub String);

fn jump(distance: i64, count: u64) -> Vec<String> {
    let (high, low) = split_immediate(distance);
    match count {
        1 => vec![format!("j {distance:+}")],
        _ => vec![format!("auipc t6,{high:#x}"), format!("jalr zero,{low}(t6)")],
    }
}
