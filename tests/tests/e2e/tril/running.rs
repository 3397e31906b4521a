//! The interpreter, the compiled code on a model, and the object linked by GCC and run on QEMU.

use super::generate::{self, as_word, driver, type_name};
use super::{linked_output, method};
use serde_json::Value;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use strata_tests::{Invocation, Scratch, outside, repository, strata};

const STRATA: [&str; 2] = ["tril", "machine"];

/// What the method `all` leaves in a buffer of so many words.
fn words_from(run: Invocation, words: usize) -> Vec<i64> {
    let printed = run.args(["--args", &format!("i64[{}]", vec!["0"; words].join(","))]).output();
    let list =
        printed.trim_end().strip_prefix("void\ni64[").and_then(|list| list.strip_suffix(']'));
    list.expect("one buffer is printed").split(',').map(|word| word.parse().unwrap()).collect()
}

fn numbers(lines: &str) -> Vec<i64> {
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

/// The same from the interpreter, the built-in model and QEMU.
fn three_executions(file: &Path, words: usize) -> [Vec<i64>; 3] {
    let main = format!(
        "#include <stdio.h>\nvoid all(long *);\nlong words[{words}];\n\
         int main(void) {{ all(words); for (int i = 0; i < {words}; i++) printf(\"%ld\\n\", words[i]); }}"
    );
    let [interpreted, compiled] =
        STRATA.map(|stratum| words_from(strata!["run", file, "--stratum", stratum], words));
    [interpreted, compiled, numbers(&linked_output(file, &main))]
}

/// The rows of an `expected.tsv`, as calls from TRIL and from C. A float is compared by its bits.
struct Table {
    scratch: Scratch,
    rows: Vec<String>,
    results: Vec<i64>,
    calls: Vec<String>,
    main: String,
}

fn c_type(prefix: char) -> &'static str {
    ["signed char", "short", "int", "long", "float", "double"]["bsilfd".find(prefix).unwrap()]
}

/// The prefixes of the types of a function's result and parameters.
fn signature(listing: &[Value], name: &str) -> Vec<char> {
    let function = listing.iter().find(|function| function["function"] == name).unwrap();
    let words = function["signature"].as_str().unwrap().split([' ', '(']);
    words.filter_map(|word| "bsilfd".chars().find(|&prefix| type_name(prefix) == word)).collect()
}

impl Table {
    fn read(folder: &Path) -> Self {
        let (scratch, rows, results, calls) = Default::default();
        let main = "#include <stdio.h>\n#include <string.h>\nint main(void) {\n".to_owned();
        let mut table = Self { scratch, rows, results, calls, main };
        let text = fs::read_to_string(folder.join("expected.tsv")).unwrap();
        let rows: Vec<Vec<_>> = text.lines().skip(1).map(|row| row.split('\t').collect()).collect();
        let mut mentions = String::new();
        for row in rows.chunk_by(|a, b| a[0] == b[0]).map(|rows| &rows[0]) {
            table.scratch.write(row[0], fs::read(folder.join(row[0])).unwrap());
            write!(mentions, "(loadaddr name={})", row[1]).unwrap();
        }
        let index = method("NoType", "", &format!("(block {mentions} (return))"));
        let listing = strata!["compile", table.scratch.write("index.tril", index)].json();
        rows.iter().for_each(|row| table.add(row[1], &signature(&listing, row[1]), row[2], row[3]));
        table.main += "}\n";
        table
    }

    fn add(&mut self, name: &str, types: &[char], arguments: &str, expected: &str) {
        let (result, parameters) = (types[0], &types[1..]);
        let constants: String = parameters
            .iter()
            .zip(arguments.split(','))
            .map(|(ty, value)| format!(" ({ty}const {value})"))
            .collect();
        self.calls.push(as_word(result, &format!("({result}call name={name}{constants})")));
        self.rows.push(format!("{name}({arguments})"));
        self.results.push(
            expected.parse().unwrap_or_else(|_| expected.parse::<f64>().unwrap().to_bits() as i64),
        );
        // The assembler name keeps GCC from taking `abs` for its own.
        let declared: Vec<_> = parameters.iter().map(|&ty| c_type(ty)).collect();
        let (own, declared) = (c_type(result), declared.join(", "));
        let held = if result == 'd' { "double" } else { "long" };
        writeln!(self.main, "{{ {own} own_{name}({declared}) __asm__(\"{name}\"); {held} result = own_{name}({arguments});").unwrap();
        self.main += "long word; memcpy(&word, &result, 8); printf(\"%ld\\n\", word); }\n";
    }

    fn driver(&self) -> PathBuf {
        self.scratch.write("all.tril", driver(0, &self.calls))
    }

    #[track_caller]
    fn check(&self, execution: &str, found: Vec<i64>) {
        assert_eq!(found.len(), self.results.len());
        for ((row, expected), found) in self.rows.iter().zip(&self.results).zip(found) {
            assert_eq!(found, *expected, "{row} in {execution}");
        }
    }

    fn check_three_executions(&self) {
        let file = self.driver();
        for stratum in STRATA {
            self.check(
                stratum,
                words_from(strata!["run", file, "--stratum", stratum], self.rows.len()),
            );
        }
        self.check("QEMU", numbers(&linked_output(&file, &self.main)));
    }
}

#[test]
fn every_row_is_right_in_three_executions() {
    Table::read(&repository("tests/tril")).check_three_executions();
}

#[test]
#[ignore = "needs STRATA_SHARED"]
fn shared_rows_are_right_in_three_executions() {
    Table::read(&outside("STRATA_SHARED").join("tril/cases")).check_three_executions();
}

/// OMR's example, with each row's input and result.
fn public_rows() -> (PathBuf, Vec<(String, String)>) {
    let folder = outside("STRATA_SHARED").join("tril/public");
    let text = fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let row = |row: &str| {
        let [_, _, _, result, before, after] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        (before.to_owned(), format!("{result}\ni32[{after}]\n"))
    };
    (folder.join("incordec.tril"), text.lines().skip(1).map(row).collect())
}

#[test]
#[ignore = "needs STRATA_SHARED"]
fn shared_public_rows_are_right_in_three_executions() {
    let ((file, rows), scratch) = (public_rows(), Scratch::new());
    let mut main =
        "#include <stdio.h>\nint incordec(int *);\nint main(void) { int word;\n".to_owned();
    for (before, printed) in &rows {
        for stratum in STRATA {
            assert_eq!(
                &strata!["run", file, "--stratum", stratum, "--args", format!("i32[{before}]")]
                    .output(),
                printed
            );
        }
        writeln!(
            main,
            "word = {before}; printf(\"%d\\n\", incordec(&word)); printf(\"i32[%d]\\n\", word);"
        )
        .unwrap();
    }
    let copy = scratch.write("incordec.tril", fs::read(file).unwrap());
    assert_eq!(
        linked_output(&copy, &(main + "}")),
        rows.into_iter().map(|row| row.1).collect::<String>()
    );
}

#[test]
#[ignore = "needs STRATA_SHARED and SAIL_RISCV"]
fn normative_model_runs_every_row() {
    let run = |file: &Path| strata!["run", file, "--spec", outside("SAIL_RISCV")];
    let table = Table::read(&outside("STRATA_SHARED").join("tril/cases"));
    table.check("sail-riscv", words_from(run(&table.driver()), table.rows.len()));
    let (file, rows) = public_rows();
    for (before, printed) in rows {
        assert_eq!(run(&file).args(["--args", &format!("i32[{before}]")]).output(), printed);
    }
}

#[test]
fn results_are_printed_by_their_types() {
    for stratum in STRATA {
        let run = |name: &str, arguments: &str| {
            strata![
                "run",
                format!("tests/tril/{name}.tril"),
                "--stratum",
                stratum,
                "--args",
                arguments
            ]
            .output()
        };
        assert_eq!(run("newton", "4.0,1"), "2.05\n");

        assert_eq!(run("weigh10", "-1,-1,-1,-1,-1,-1,-1,-1,-1,-1"), "-1111111111\n");
    }
}

#[test]
fn random_programs_agree_in_three_executions() {
    let first = std::env::var("STRATA_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (seeds, functions) = (2, 5);
    for seed in first..first + seeds {
        let ((text, words), scratch) = (generate::program(seed, functions), Scratch::new());
        let [interpreted, compiled, linked] =
            three_executions(&scratch.write("random.tril", text), words);
        assert_eq!(interpreted, linked, "the interpreter and QEMU, with seed {seed}");
        assert_eq!(compiled, linked, "the model and QEMU, with seed {seed}");
    }
}

/// Where OMR and RISC-V part, the three executions could agree on the wrong one.
#[test]
fn corners_follow_omr() {
    let corners: &[(&str, i64)] = &[
        ("(idiv (iconst -2147483648) (iconst -1))", i32::MIN.into()),
        ("(irem (iconst -7) (iconst 2))", -1),
        ("(iudiv (iconst -1) (iconst 2))", i32::MAX.into()),
        ("(iabs (iconst -2147483648))", i32::MIN.into()),
        ("(iumulh (iconst -1) (iconst -1))", -2),
        ("(ishl (iconst 1) (iconst 33))", 2),
        ("(bshl (bconst 1) (iconst 9))", 0),
        ("(bushr (bconst -128) (iconst 33))", 64),
        ("(lushr (lconst -1) (iconst 127))", 1),
        ("(irol (iconst 0x80000001) (iconst 1))", 3),
        ("(inolz (iconst 0))", 32),
        ("(inotz (iconst 0))", 32),
        ("(ipopcnt (iconst -1))", 32),
        ("(sbyteswap (sconst 0x0180))", -32767),
        ("(iselect (iconst 2) (iconst 5) (iconst 6))", 5),
        ("(i2b (acmplt (aconst 1) (aconst -1)))", 1),
        ("(i2b (dcmpne (dconst nan) (dconst 1.0)))", 0),
        ("(i2b (dcmpneu (dconst nan) (dconst 1.0)))", 1),
        ("(i2b (fcmpl (fconst nan) (fconst 1.0)))", -1),
        ("(i2b (dcmpg (dconst 1.0) (dconst nan)))", 1),
        ("(d2i (dconst nan))", 0),
        ("(d2i (dconst -3000000000.0))", i32::MIN.into()),
        ("(f2l (fconst inf))", i64::MAX),
        ("(f2b (fconst 300.9))", 44),
        ("(dmax (dconst nan) (dconst 1.0))", f64::NAN.to_bits() as i64),
        ("(dmin (dconst 0.0) (dconst -0.0))", i64::MIN),
        ("(i2a (iconst -1))", -1),
        ("(iconst 010)", 10),
    ];
    let word = |(tree, _): &(&str, i64)| {
        let opcode = tree[1..].split(' ').next().unwrap();
        as_word(opcode.rsplit('2').next().unwrap().chars().next().unwrap(), tree)
    };
    let scratch = Scratch::new();
    let file =
        scratch.write("corners.tril", driver(0, &corners.iter().map(word).collect::<Vec<_>>()));
    for found in three_executions(&file, corners.len()) {
        corners
            .iter()
            .zip(found)
            .for_each(|((tree, expected), found)| assert_eq!(found, *expected, "{tree}"));
    }
}

#[test]
fn an_object_calls_c_by_name_and_through_a_pointer() {
    let floats: String = (1..=10).map(|number| format!("(dconst {number}.0) ")).collect();
    let integers: String = (1..=8).map(|number| format!("(iconst -{number}) ")).collect();
    let body = format!(
        "(block (dreturn (dadd (dcall name=weigh {floats} {integers} (fconst 0.5))
           (dcalli (aload parm=0) (dcalli (loadaddr name=half) (dload parm=1))))))"
    );
    let main = r#"#include <stdio.h>
        double f(double (*)(double), double);
        double half(double x) { return x / 2; }
        double weigh(double a, double b, double c, double d, double e, double f, double g, double h,
                     double i, double j, int k, int l, int m, int n, int o, int p, int q, int r, float s) {
            printf("%g %g %g %g %d %d %d %d %g\n", a, h, i, j, k, p, q, r, s);
            return 100;
        }
        int main(void) { printf("%g\n", f(half, 10)); }"#;
    let scratch = Scratch::new();
    let file = scratch.write("f.tril", method("Double", "Address,Double", &body));
    assert_eq!(linked_output(&file, main), "1 8 9 10 -1 -6 -7 -8 0.5\n102.5\n");
    strata!["run", file, "--args", "0,1.0"]
        .run()
        .exits(2)
        .complains("there is no function `weigh`");
}

/// A branch reaches 4 KiB and a jump 1 MiB. The frame is also too large for an immediate offset.
#[test]
fn far_branches_and_large_frames() {
    for swaps in [40, 9_100] {
        let stores: String =
            (0..300).map(|index| format!("(lstore temp=t{index} (lconst {index}))")).collect();
        let filler = "(lstore temp=t299 (lbyteswap (lload temp=t299)))".repeat(swaps);
        let body = format!(
            "(block {stores}) (block name=top (iflcmpgt target=out (lload temp=t298) (lload parm=0)))
             (block {filler} (lstore temp=t298 (ladd (lload temp=t298) (lconst 1))) (goto target=top))
             (block name=out (lreturn (ladd (lload temp=t298) (lload temp=t299))))"
        );
        let scratch = Scratch::new();
        let file = scratch.write("f.tril", method("Int64", "Int64", &body));
        let main = "#include <stdio.h>\nlong f(long);\nint main(void) { printf(\"%ld %ld\", f(0), f(300)); }";
        assert_eq!(linked_output(&file, main), "597 600");
    }
}

#[test]
fn endless_recursion_and_wild_pointers_are_faults() {
    let scratch = Scratch::new();
    let frame: String =
        (0..200).map(|index| format!("(istore temp=t{index} (iconst 0))")).collect();
    let endless = scratch.write(
        "endless.tril",
        method(
            "Int32",
            "",
            &format!("(block (ireturn (icall name=f))) (block {frame} (ireturn (iconst 0)))"),
        ),
    );
    let wild =
        scratch.write("wild.tril", method("Int32", "", "(block (ireturn (iloadi (aconst 8))))"));
    for stratum in STRATA {
        strata!["run", endless, "--stratum", stratum].run().exits(139).complains("stack");
        strata!["run", wild, "--stratum", stratum].run().exits(139).complains("0x8");
    }
}
