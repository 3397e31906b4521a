//! Seeded random instruction streams with edge operands, on the built-in model and on QEMU.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use fastrand::Rng;
use strata_tests::{Guest, Invocation, Scratch, binary, repository, tool};

/// Enough for the stream to be compiled, so that every tier of the default engine runs it.
const HOT_ROUNDS: usize = 400;
const EVALUATED_ROUNDS: usize = 12;
/// An operand is one of so many, at a distance from a pointer that moves on by one each round.
const OPERAND_WINDOW: usize = 80;
const TABLE_LENGTH: usize = OPERAND_WINDOW + HOT_ROUNDS;
/// The frame needs sp, gp, tp and s11.
const FREE_REGISTERS: [u32; 9] = [0, 1, 5, 8, 10, 11, 15, 28, 31];

struct Stream {
    random: Rng,
    text: String,
    /// The step behind each word that one round logs.
    logged: Vec<String>,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn edge_integer(random: &mut Rng) -> u64 {
    let power = 1u64 << pick(random, &[0, 5, 6, 7, 15, 24, 31, 31, 32, 53, 63, 63]);
    let any = random.u64(..);
    pick(random, &[0, !0, power, power - 1, power + 1, power.wrapping_neg(), any, any >> 40])
}

fn edge_float(random: &mut Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (top, ones, any) = ((1 << exponent_bits) - 1, (1 << fraction_bits) - 1, random.u64(..));
    let near_one = top / 2 - 2 + pick(random, &[0, 1, 2, 3, 4, 25, 33, 34, 65, 66]);
    let exponent = pick(random, &[0, 1, near_one, near_one, near_one, top - 1, top, any & top]);
    let fraction = pick(random, &[0, 0, 1, ones, ones / 2 + 1, any >> 12 & ones]);
    (u64::from(random.bool()) << exponent_bits | exponent) << fraction_bits | fraction
}

/// The kinds of operand, each with a table of its own.
const INTEGERS: usize = 0;
const SINGLES: usize = 1;
const DOUBLES: usize = 2;

impl Stream {
    /// Every form of `forms.txt` once, in a random order.
    fn new(xlen: u32, seed: u64) -> Self {
        let forms = fs::read_to_string(repository("tests/programs/streams/forms.txt")).unwrap();
        let mut steps = Vec::new();
        for line in forms.lines().filter(|line| !line.starts_with('#') && !line.is_empty()) {
            let [width, mnemonics, usage] = line.split('|').map(str::trim).collect::<Vec<_>>()[..]
            else {
                panic!("forms.txt has a bad line: {line}")
            };
            if width == "*" || width == xlen.to_string() {
                steps.extend(mnemonics.split_whitespace().map(|mnemonic| (mnemonic, usage)));
            }
        }
        let mut stream =
            Self { random: Rng::with_seed(seed), text: String::new(), logged: Vec::new() };
        stream.random.shuffle(&mut steps);
        steps.into_iter().for_each(|(mnemonic, usage)| stream.add_step(mnemonic, usage));
        stream
    }

    fn add_step(&mut self, mnemonic: &str, usage: &str) {
        let prefix = if mnemonic.starts_with("c.") { "compressed " } else { "" };
        let mut step = self.with_numbers(&usage.replace("OP", &format!("{prefix}{mnemonic}")));
        let rounding = pick(&mut self.random, &["rne", "rtz", "rdn", "rup", "rmm", "dyn", "dyn"]);
        step = step.replace("$m", rounding);
        let mut results = Vec::new();
        for letter in "xyckpqrXYZCR".chars().filter(|letter| usage.contains(&format!("${letter}")))
        {
            let number = match letter {
                'c' | 'k' | 'q' | 'C' => self.random.u32(8..16),
                'p' => pick(&mut self.random, &FREE_REGISTERS[1..]),
                _ => pick(&mut self.random, &FREE_REGISTERS),
            };
            let register = format!("{}{number}", if letter.is_lowercase() { 'x' } else { 'f' });
            step = step.replace(&format!("${letter}"), &register);
            // A source is sometimes left as an earlier step made it.
            if "xyckXYZC".contains(letter) && self.random.u32(..8) != 0 {
                self.load_operand(&register, mnemonic);
            }
            match letter {
                'r' | 'c' => results.push(register),
                'R' | 'C' => results.push(register + ", fsd"),
                _ => {}
            }
        }
        writeln!(self.text, "{step}").unwrap();
        if mnemonic.starts_with('f') && self.random.u32(..4) != 0 {
            writeln!(self.text, "fsflags s11, zero").unwrap();
            results.push("s11".into());
        }
        for result in results {
            writeln!(self.text, "log {result}").unwrap();
            self.logged.push(format!("{result} after `{step}`"));
        }
    }

    fn load_operand(&mut self, register: &str, mnemonic: &str) {
        let (load, kind) = match (register.starts_with('x'), mnemonic.ends_with(['s', 'w'])) {
            (true, _) => ("LOAD", INTEGERS),
            (false, true) => ("fld", SINGLES),
            (false, false) => ("fld", DOUBLES),
        };
        let (table, index) = (8 * kind * TABLE_LENGTH, self.random.usize(..OPERAND_WINDOW));
        writeln!(self.text, "li s11, {table}; add s11, s11, gp").unwrap();
        writeln!(self.text, "{load} {register}, {}(s11)", 8 * index).unwrap();
    }

    /// Replaces each `[low high step]`.
    fn with_numbers(&mut self, usage: &str) -> String {
        let Some((before, rest)) = usage.split_once('[') else { return usage.into() };
        let (range, after) = rest.split_once(']').unwrap();
        let bounds: Vec<i64> = range.split(' ').map(|number| number.parse().unwrap()).collect();
        let (low, high, step) = (bounds[0], bounds[1], bounds[2]);
        let any = low + step * self.random.i64(0..=(high - low) / step);
        let number = pick(&mut self.random, &[low, high, any, any]);
        format!("{before}{number}{}", self.with_numbers(after))
    }

    fn source(&mut self) -> String {
        let mut text = fs::read_to_string(repository("tests/programs/streams/frame.S")).unwrap();
        writeln!(text, ".text\nsteps:\n{}jump next_round, s11", self.text).unwrap();
        text += ".data\n.balign 4096\nmemory:\n";
        for _ in 0..1024 {
            writeln!(text, ".quad {:#x}", edge_integer(&mut self.random)).unwrap();
        }
        text += "operands:\n";
        for index in 0..3 * TABLE_LENGTH {
            let kind = index / TABLE_LENGTH;
            let random = &mut self.random;
            let value = match kind {
                INTEGERS => edge_integer(random),
                // A few are not boxed.
                SINGLES => edge_float(random, 8, 23) | !u64::from(random.u32(..16) == 0) << 32,
                _ => edge_float(random, 11, 52),
            };
            writeln!(text, ".quad {value:#x}").unwrap();
        }
        text
    }
}

/// The words that a run writes. They pass through a file, as they are not text.
fn words_from(run: impl FnOnce(Invocation) -> Invocation) -> Vec<u64> {
    let scratch = Scratch::new();
    run(tool!["sh", "-c", "\"$@\" > \"$0\"", scratch.path("log")]).output();
    let bytes = fs::read(scratch.path("log")).unwrap();
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()
}

fn compare(program: &Path, stream: &Stream, xlen: u32, rounds: usize, engine: &str) {
    let expected = words_from(|shell| shell.arg(format!("qemu-riscv{xlen}")).arg(program));
    let actual =
        words_from(|shell| shell.arg(binary()).args(["run", "--engine", engine]).arg(program));
    let steps = stream.logged.len();
    assert_eq!(expected.len(), rounds * steps + 64 + 1024);
    for (index, (ours, theirs)) in actual.iter().zip(&expected).enumerate() {
        let place = || match index.checked_sub(rounds * steps) {
            None => format!("{} in round {}", stream.logged[index % steps], index / steps),
            Some(at @ 0..64) => format!("{}{} at the end", ["x", "f"][at % 2], at / 2),
            Some(at) => format!("word {} of memory", at - 64),
        };
        assert!(ours == theirs, "{}: {} is {ours:#x}, not {theirs:#x}", program.display(), place());
    }
    assert_eq!(actual.len(), expected.len());
}

fn check(xlen: u32, engine: &str, rounds: usize, seeds: std::ops::Range<u64>) {
    let first: u64 = env::var("STRATA_SEED").map_or(0, |seed| seed.parse().expect("a number"));
    for seed in seeds {
        let mut stream = Stream::new(xlen, first + seed);
        let abi = if xlen == 32 { "ilp32d" } else { "lp64d" };
        let flags = format!("-march=rv{xlen}gc_zba_zbb_zbs -mabi={abi} -g0 -DROUNDS={rounds}");
        let program = Guest::bare(Guest::text("stream.S", &stream.source())).flags(&flags).build();
        compare(&program, &stream, xlen, rounds, engine);
    }
}

#[test]
fn rv64_agrees_with_qemu() {
    check(64, "jit", HOT_ROUNDS, 0..2);
}

#[test]
fn rv32_agrees_with_qemu() {
    check(32, "jit", HOT_ROUNDS, 2..4);
}

#[test]
fn the_evaluator_agrees_with_qemu() {
    check(64, "sail", EVALUATED_ROUNDS, 4..6);
    check(32, "sail", EVALUATED_ROUNDS, 6..8);
}
