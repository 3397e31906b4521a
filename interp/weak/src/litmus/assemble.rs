//! A hart's column of code as instruction words. Only spellings are handled here: the model encodes.

use super::syntax::{Text, number};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, PoisonError};
use strata_base::{Diagnostic, Source};
use strata_isa::Model;

/// Remembers each line, since a batch of tests repeats a few hundred.
pub(super) struct Assembler {
    model: Arc<Model>,
    words: Mutex<FxHashMap<String, u32>>,
}

#[derive(Clone, Copy)]
pub(super) struct Word {
    pub bits: u32,
    /// Acquire and release, on a plain load or store.
    pub marks: (bool, bool),
}

pub(super) type Labels<'a> = FxHashMap<&'a str, i64>;

/// One instruction, which may still name a label.
struct Line<'a> {
    mnemonic: String,
    operands: Vec<String>,
    marks: (bool, bool),
    cell: &'a Text,
}

impl Assembler {
    pub fn new(model: Arc<Model>) -> Self {
        Self { model, words: Mutex::default() }
    }

    /// Gives the words, and the index of the one that each label stands before.
    pub fn assemble<'a>(
        &self,
        source: &Source,
        cells: &'a [Text],
    ) -> Result<(Vec<Word>, Labels<'a>), Diagnostic> {
        let (mut labels, mut lines) = (FxHashMap::default(), Vec::new());
        for cell in cells {
            let (label, instruction) = cell
                .text
                .split_once(':')
                .map_or((None, &*cell.text), |(label, rest)| (Some(label.trim()), rest.trim()));
            if label.is_some_and(|label| labels.insert(label, lines.len() as i64).is_some()) {
                return Err(source.error(cell.at.clone(), "this hart already has this label"));
            }
            lines.extend(spell_out(instruction, cell).ok_or_else(|| {
                source.error(cell.at.clone(), "`li` takes a register and a number of up to 64 bits")
            })?);
        }
        let word = |(index, mut line): (i64, Line)| {
            let is_jump = line.mnemonic == "jal"
                || (line.mnemonic.len() <= 4
                    && ["beq", "bne", "blt", "bge", "bgt", "ble"]
                        .iter()
                        .any(|branch| line.mnemonic.starts_with(branch)));
            if let Some(label) = line.operands.last_mut().filter(|_| is_jump) {
                let target = labels.get(&**label).ok_or_else(|| {
                    source.error(line.cell.at.clone(), format!("this hart has no label `{label}`"))
                })?;
                *label = (4 * (target - index)).to_string();
            }
            let bits = self
                .encode(format!("{} {}", line.mnemonic, line.operands.join(", ")), |cause| {
                    source.error(line.cell.at.clone(), cause)
                })?;
            Ok(Word { bits, marks: line.marks })
        };
        let words = (0..).zip(lines).map(word).collect::<Result<_, Diagnostic>>()?;
        Ok((words, labels))
    }

    fn encode(&self, text: String, refuse: impl Fn(&str) -> Diagnostic) -> Result<u32, Diagnostic> {
        let words = || self.words.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&word) = words().get(&text) {
            return Ok(word);
        }
        let word = self
            .model
            .read_instruction(&text)
            .map_err(|error| refuse(error.to_string().lines().next().unwrap_or_default()))?;
        if !self.model.instruction_length(word as u16).is_ok_and(|length| length == 4) {
            return Err(refuse("a litmus test cannot use compressed instructions"));
        }
        words().insert(text, word);
        Ok(word)
    }
}

/// The instructions that leave a number in a register, each with its immediate.
fn build_constant(value: i64) -> Vec<(&'static str, i64)> {
    let low = value << 52 >> 52;
    let high = value.wrapping_sub(low) >> 12;
    match i32::try_from(value) {
        _ if high == 0 => vec![("addi", low)],
        Ok(_) => vec![("lui", high & 0xf_ffff), ("addiw", low)],
        Err(_) => [build_constant(high), vec![("slli", 12), ("addi", low)]].concat(),
    }
}

/// Expands pseudo-instructions and herd's own spellings. `None` for an `li` that cannot be expanded.
fn spell_out<'a>(text: &str, cell: &'a Text) -> Option<Vec<Line<'a>>> {
    let (mnemonic, operands) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let mnemonic = mnemonic.to_ascii_lowercase().replace(".aq.rl", ".aqrl");
    let operands: String = operands.split_whitespace().collect();
    let operands: Vec<&str> = operands.split(',').filter(|operand| !operand.is_empty()).collect();
    let line = |mnemonic: &str, operands: &[&str]| Line {
        mnemonic: mnemonic.into(),
        operands: operands.iter().map(|&operand| operand.into()).collect(),
        marks: (false, false),
        cell,
    };
    Some(vec![match (&*mnemonic, &operands[..]) {
        ("", _) => return Some(Vec::new()),
        ("nop", []) => line("addi", &["x0", "x0", "0"]),
        ("mv", &[to, from]) => line("addi", &[to, from, "0"]),
        ("j", &[label]) => line("jal", &["x0", label]),
        ("beqz" | "bnez" | "bltz" | "bgez", &[register, label]) => {
            line(&mnemonic[..3], &[register, "x0", label])
        }
        ("jalr", &[link, base, offset]) => line("jalr", &[link, &format!("{offset}({base})")]),
        ("fence", []) => line("fence", &["iorw", "iorw"]),
        ("li", &[to, value]) => {
            let steps = build_constant(number(value)?.cast_signed());
            let spelt = steps.iter().enumerate().map(|(index, &(mnemonic, amount))| {
                let (from, amount) = (if index == 0 { "x0" } else { to }, amount.to_string());
                let operands: &[&str] =
                    if mnemonic == "lui" { &[to, &amount] } else { &[to, from, &amount] };
                line(mnemonic, operands)
            });
            return Some(spelt.collect());
        }
        (_, [first @ .., address])
            if ["lr.", "sc.", "amo"].iter().any(|start| mnemonic.starts_with(start)) =>
        {
            line(&mnemonic, &[first, &[address.strip_prefix('0').unwrap_or(address)]].concat())
        }
        (_, [register, address]) if address.ends_with(')') => {
            let (plain, marks) = mnemonic
                .split_once('.')
                .filter(|(_, marks)| ["aq", "rl", "aqrl"].contains(marks))
                .unwrap_or((&mnemonic, ""));
            let address =
                if address.starts_with('(') { format!("0{address}") } else { address.to_string() };
            Line {
                marks: (marks.contains("aq"), marks.contains("rl")),
                ..line(plain, &[register, &address])
            }
        }
        _ => line(&mnemonic, &operands),
    }])
}
