//! The built-in model's disassembly against objdump's, and its assembler against its decoder.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use strata_isa::{Model, ModelRequest};

/// Those of the model's that objdump 2.40 knows.
const EXTENSIONS: &str = "gcv_zicbom_zicbop_zicboz_zawrs_zfh_zba_zbb_zbc_zbkb_zbkx_zbs_svinval";

/// Every seventh 16-bit word, and 32-bit words with every opcode, funct3 and funct7 that objdump or
/// the model might know, and seeded operands.
fn words(model: &Model) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut words: Vec<u32> = (0..1 << 16).step_by(7).filter(|word| word & 3 != 3).collect();
    // Opcodes that end in five ones start longer instructions.
    for opcode in (3..128).step_by(4).filter(|opcode| opcode & 0x1f != 0x1f) {
        for functions in 0..1 << 10 {
            let rs2 = if random.bool() { random.u32(..8) } else { random.u32(..32) };
            let fixed = (functions >> 3) << 25 | rs2 << 20 | (functions & 7) << 12 | opcode;
            words.push(fixed | random.u32(..) & 0x000f_8f80);
        }
    }
    for encoding in [2, 4].into_iter().flat_map(|length| model.encodings(length)) {
        words.extend([0, !0].map(|filler| encoding.word(filler)));
        words.extend((0..8).map(|_| encoding.word(random.u32(..))));
    }
    words
}

/// objdump's address and text for each word.
fn objdump(xlen: u32, words: &[u32]) -> Vec<(i64, String)> {
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("words{xlen}.s"));
    let object = source.with_extension("o");
    let lines: String = words.iter().map(|word| format!(".insn {word:#x}\n")).collect();
    std::fs::write(&source, lines).unwrap();
    let mut assemble = Command::new("riscv64-unknown-elf-as");
    assemble.arg(format!("-march=rv{xlen}{EXTENSIONS}")).arg(&source).arg("-o").arg(&object);
    assert!(assemble.status().unwrap().success());
    let mut dump = Command::new("riscv64-unknown-elf-objdump");
    let listing = dump.args(["-dz", "-Mno-aliases"]).arg(&object).output().unwrap().stdout;
    let row = |line: &str| {
        let (address, rest) = line.trim_start().split_once(":\t")?;
        let text = rest.split_once('\t')?.1.split(['#', '<']).next()?;
        Some((i64::from_str_radix(address, 16).ok()?, text.trim().to_owned()))
    };
    String::from_utf8(listing).unwrap().lines().filter_map(row).collect()
}

/// The mnemonic and operands, with numbers in decimal.
fn tokens(text: &str) -> Vec<String> {
    let decimal = |token: &str| {
        let number = token.strip_prefix("0x").and_then(|hex| u64::from_str_radix(hex, 16).ok());
        number.map_or(token.to_owned(), |number| number.to_string())
    };
    text.split([' ', '\t', ',', '(', ')']).filter(|token| !token.is_empty()).map(decimal).collect()
}

/// objdump's tokens, with an offset in place of a branch's target.
fn expected(xlen: u32, address: i64, text: &str) -> Vec<String> {
    const JUMPS: [&str; 11] =
        ["jal", "beq", "bne", "blt", "bge", "bltu", "bgeu", "c.j", "c.jal", "c.beqz", "c.bnez"];
    let mut tokens = tokens(text);
    if JUMPS.contains(&&*tokens[0]) {
        let target = u64::from_str_radix(&tokens.pop().unwrap(), 16).unwrap() as i64;
        let unused = 64 - xlen;
        tokens.push((target.wrapping_sub(address) << unused >> unused).to_string());
    }
    if tokens[0].ends_with("byte") || tokens[0] == ".insn" {
        vec!["illegal".into()]
    } else {
        tokens
    }
}

/// Where objdump 2.40 departs from the manual, or knows more than the model's extensions.
fn is_excused(model: &Model, word: u32, ours: &[String], theirs: &[String]) -> bool {
    let last = theirs.last().map_or("", String::as_str);
    match (&*ours[0], &*theirs[0]) {
        // It prints reserved encodings.
        ("illegal", "c.unimp") => word == 0,
        ("illegal", "c.addi16sp") => last == "0",
        ("illegal", name) if name.starts_with('f') => last == "unknown",
        ("illegal", "slli" | "srli" | "srai" | "rori" | "c.slli" | "c.srli" | "c.srai")
        | ("illegal", "bclri" | "bexti" | "binvi" | "bseti") => {
            model.xlen() == 32 && last.parse::<u32>().is_ok_and(|amount| amount >= 32)
        }
        // It refuses fields that a hart must ignore, and a rounding mode on an exact conversion.
        ("fence", "illegal") => word & 0xf00f_8f80 != 0,
        ("fence.i", "illegal") => word != 0x100f,
        ("fcvt.d.s" | "fcvt.d.w" | "fcvt.d.wu" | "fcvt.s.h" | "fcvt.d.h", "illegal") => {
            word & 0x7000 != 0
        }
        // It spells an empty set and RV128's shifts in its own way.
        ("fence", "fence") => {
            ours.iter().zip(theirs).all(|(a, b)| a == b || (a == "0" && b == "unknown"))
        }
        ("c.slli", "c.slli64") | ("c.srli", "c.srli64") | ("c.srai", "c.srai64") => {
            ours[1..] == [last, "0"]
        }
        // It names the CSRs of other extensions.
        (name, other) if name == other && name.starts_with("csr") => {
            let is_absent = model.csrs().iter().all(|csr| u32::from(csr.number) != word >> 20);
            is_absent && ours[1] == theirs[1] && ours[3] == theirs[3]
        }
        _ => false,
    }
}

fn check(xlen: u32) {
    let model = Model::load(&ModelRequest {
        isa: Some(format!("rv{xlen}{EXTENSIONS}")),
        ..Default::default()
    })
    .unwrap();
    let words = words(&model);
    let listing = objdump(xlen, &words);
    assert_eq!(listing.len(), words.len());
    let (mut differences, mut examples) = (BTreeMap::new(), BTreeMap::new());
    for (&word, (address, theirs)) in words.iter().zip(listing) {
        let text = model.disassemble(word).unwrap();
        let (ours, theirs) = (tokens(&text), expected(xlen, address, &theirs));
        if ours == theirs {
            examples.insert(ours[0].clone(), text);
        } else if !is_excused(&model, word, &ours, &theirs) {
            let difference = format!("{word:#x}: {ours:?}, but objdump has {theirs:?}\n");
            differences.insert([ours[0].clone(), theirs[0].clone()], difference);
        }
    }
    assert!(differences.is_empty(), "{}", differences.into_values().collect::<String>());
    assert!(examples.len() > 200, "only {} mnemonics were compared", examples.len());
    examples.remove("illegal");
    for text in examples.values() {
        let word = model.assemble(text).unwrap().unwrap_or_else(|| panic!("cannot read {text}"));
        assert_eq!(&model.disassemble(word).unwrap(), text);
    }
}

#[test]
fn rv64_agrees_with_objdump() {
    check(64);
}

#[test]
fn rv32_agrees_with_objdump() {
    check(32);
}
