//! An instruction as a person types it: assembly, or a word in hexadecimal.

use crate::{Model, ModelRequest, SailError};
use strata_base::Source;

/// Reading assembly tries every way to split the text, so its length is limited.
const LONGEST: usize = 200;

impl Model {
    /// Models of RISC-V share their encodings but not their syntax, so the built-in model reads what
    /// another cannot: pseudo-instructions, and numbers in any base.
    pub fn read_instruction(&self, text: &str) -> Result<u32, SailError> {
        self.read_own_syntax(text).or_else(|refusal| {
            let request = ModelRequest { xlen: Some(self.xlen()), ..ModelRequest::default() };
            let built_in = self.is_riscv().then(|| Model::load(&request).ok()).flatten();
            let word = built_in.and_then(|model| model.read_own_syntax(text).ok());
            word.filter(|&word| self.is_legal(word)).ok_or(refusal)
        })
    }

    /// RISC-V makes all zeros and all ones illegal, which shows the model's name for that.
    pub(crate) fn is_legal(&self, word: u32) -> bool {
        let tag = |word| self.decode(word).ok().and_then(|decoded| decoded.tag());
        ![tag(0), tag(u32::MAX)].contains(&tag(word))
    }

    /// Assembly wins over a word without `0x`, since `add` and `fadd` are also numbers.
    fn read_own_syntax(&self, text: &str) -> Result<u32, SailError> {
        let source = Source::new("instruction", text);
        let uncommented = source.text().split('#').next().unwrap_or_default();
        let tidy = uncommented.split_whitespace().collect::<Vec<_>>().join(" ");
        let tidy = tidy.replace(" (", "(").replace("( ", "(").replace(" )", ")");
        let refuse =
            |message| SailError::Failed(source.error(0..source.text().trim_end().len(), message));
        if tidy.len() > LONGEST {
            return Err(refuse(format!("an instruction has at most {LONGEST} characters")));
        }
        let lower = tidy.to_lowercase();
        // An offset of zero may be written or left out.
        let offsets =
            [lower.replace(",(", ",0("), lower.replace(", 0(", ",(").replace(",0(", ",(")];
        for spelling in [&tidy, &lower].into_iter().chain(&offsets) {
            if let Some(word) = self.assemble(spelling)? {
                return Ok(word);
            }
        }
        let mnemonic = lower.split(' ').next().unwrap_or_default();
        if let Some(example) = self.example_of(mnemonic) {
            return Err(refuse(format!(
                "these operands do not fit {mnemonic}, which is written like `{example}`"
            )));
        }
        let digits = lower.strip_prefix("0x").unwrap_or(&lower).replace('_', "");
        let Ok(word) = u32::from_str_radix(&digits, 16) else {
            return Err(refuse(format!(
                "this is neither an instruction of {} with XLEN {} nor a hexadecimal word of up to 32 bits",
                self.name(),
                self.xlen()
            )));
        };
        let width = 8 * u32::from(self.instruction_length(word as u16)?);
        if u64::from(word) >> width != 0 {
            return Err(refuse(format!(
                "its low bits start an instruction of {width} bits, but it has more"
            )));
        }
        Ok(word)
    }

    fn example_of(&self, mnemonic: &str) -> Option<String> {
        /// Operand bits that make small immediates and ordinary registers.
        const FILLERS: [u32; 4] = [0x00c5_8508, 0x00c5_950c, 0x00c5_a528, 0x00c5_b548];
        let encodings = (1..=4).flat_map(|length| self.encodings(length));
        // Vector instructions choose among their forms with funct3.
        let fillers = FILLERS.into_iter().chain((0..8).map(|form| 0x02c5_0400 | form << 12));
        let words = encodings.flat_map(|encoding| fillers.clone().map(move |it| encoding.word(it)));
        words
            .filter_map(|word| self.disassemble(word).ok())
            .find(|text| text.split(' ').next() == Some(mnemonic))
    }
}
