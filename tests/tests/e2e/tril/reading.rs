//! The two syntaxes: signatures, mistakes, limits, and files as people save them.

use super::method;
use strata_tests::{Outcome, Scratch, repository, strata};

fn compile(text: &str) -> Outcome {
    let scratch = Scratch::new();
    strata!["compile", scratch.write("f.tril", text)].run()
}

/// A listing of one block, with labels in front of these lines.
fn listing(lines: &str) -> String {
    let lines: String = (2..)
        .zip(lines.lines())
        .map(|(number, line)| format!("N{number:03}    {line}\n"))
        .collect();
    format!("N000    bbstart <entry>\n{lines}N001    bbend </entry>\n")
}

#[test]
fn abs_is_the_four_instructions_of_the_paper() {
    let code = &strata!["compile", "examples/abs.tril"].json()[0];
    let texts: Vec<_> = code["instructions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| own["text"].as_str().unwrap())
        .collect();
    assert_eq!(texts, ["bge zero,a0,+8", "ret", "sub a0,zero,a0", "ret"]);
}

#[test]
fn a_signature_is_inferred_and_another_can_be_stated() {
    let (scratch, text) = (Scratch::new(), listing("lreturn\n  lsub\n    lload b\n    lload a"));
    let file = scratch.write("minus.tril", &text);
    strata!["compile", file]
        .run()
        .success()
        .prints("; Int64 minus(Int64 b, Int64 a)  (signature inferred)");
    assert_eq!(strata!["run", file, "--args", "5,3"].output(), "2\n");
    assert_eq!(strata!["run", file, "--args", "5,3", "--signature", "a, b"].output(), "-2\n");
    strata!["compile", file, "--signature", "a"].run().exits(2).complains("`b` is not a parameter");
    let stated =
        scratch.write("stated.tril", format!("; signature: Int64 g(Int32 unused, a, b)\n{text}"));
    assert_eq!(strata!["run", stated, "--args", "0,5,3"].output(), "-2\n");
}

#[test]
fn mistakes_in_s_expressions_are_named_with_their_place() {
    for (trees, complaint) in [
        (
            "(ireturn (iadd (iconst 1) (lconst 2)))",
            "child 2 of `iadd` must be Int32, but `lconst` gives Int64",
        ),
        ("(ireturn (iadd (iconst 1)))", "`iadd` takes 2 children, but has 1"),
        ("(lreturn (lconst 1))", "`f` returns Int32, so it cannot use `lreturn`"),
        ("(goto target=nowhere)", "there is no block named `nowhere`"),
        ("(ireturn (iload temp=x))", "`x` is loaded before any store"),
        ("(ireturn (@id n))", "`n` is used before its definition"),
        (
            "(ificmpeq target=b (iconst 0) (iload parm=0)) (istore temp=x (iconst 1))) (block name=b (ireturn (iload temp=x))",
            "some path loads it here before any store",
        ),
        ("(istore parm=0 (iconst 1)) (ireturn (iconst 1))", "a parameter cannot be stored to"),
        ("(ireturn (iload parm=1))", "there is no parameter 1"),
        ("(ireturn (vadd))", "unsupported opcode `vadd`"),
        ("(ireturn (iconst 1 flags=[14]))", "flag 14 is not supported"),
        ("(ireturn (icall name=f (lconst 1)))", "does not fit `Int32 f(Int32 a0)`"),
        ("(treetop (iconst 1))", "control runs off the end"),
        ("(ireturn (iloadi ofset=4 (aconst 0)))", "attribute `ofset`"),
        ("(ireturn (d2i (dconst 1.5e3)))", "reads `1.5e3` as 1.5"),
        ("(ireturn (d2i (dconst 1)))", "`1` is not a float"),
        ("(ireturn (iconst 0XFF))", "OMR reads `0XFF` as 0"),
        ("(ireturn (iconst 1)))) stray ((", "stray text outside every method"),
    ] {
        compile(&method("Int32", "Int32", &format!("(block {trees})")))
            .exits(2)
            .complains(complaint)
            .complains("f.tril:1:");
    }
}

#[test]
fn mistakes_in_a_listing_are_named_with_their_place() {
    for (lines, complaint, place) in [
        ("lreturn\n  iconst 1", "must be Int64", "f.tril:2:9"),
        ("goto BB_009", "there is no block named `BB_009`", "f.tril:2:14"),
        ("lreturn\n  ==> lload x", "used before its definition", "f.tril:3:1"),
        ("ireturn\n  iconst 4294967296", "does not fit in Int32", "f.tril:3:18"),
        ("NULLCHK\n  aload p", "unsupported opcode `NULLCHK`", "f.tril:2:9"),
    ] {
        compile(&listing(lines)).exits(2).complains(complaint).complains(place);
    }
    compile("N000    bbstart <entry>\nN002    return\n")
        .exits(2)
        .complains("the listing is cut short");
    compile("").exits(2).complains("holds no TRIL function");
}

#[test]
fn deep_nesting_is_refused_and_the_deepest_allowed_runs() {
    let nested = |depth: usize| {
        method(
            "Int32",
            "Int32",
            &format!(
                "(block (ireturn {}(iload parm=0){}))",
                "(ineg ".repeat(depth),
                ")".repeat(depth)
            ),
        )
    };
    compile(&nested(100_000)).exits(2).complains("nested more than 4096 deep");
    let indented: String = (0..4100).map(|depth| format!("{}ineg\n", " ".repeat(depth))).collect();
    compile(&listing(&indented)).exits(2).complains("nested more than 4096 deep");
    let scratch = Scratch::new();
    let file = scratch.write("f.tril", nested(4094));
    for stratum in ["tril", "machine"] {
        assert_eq!(strata!["run", file, "--args", "7", "--stratum", stratum].output(), "7\n");
    }
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let variants: [fn(&str) -> String; 5] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.replace("    ", "\t").replacen("\t\t", "\t    ", usize::MAX),
        |text| text.replace("  ", "\t"),
        |text| {
            text.replace("bbstart", "BBStart")
                .replace("bbend", "BBEnd")
                .replace("load", "Load")
                .replace("lookup", "LOOKUP")
                .replace("==> ", "==>")
        },
        |text| {
            format!(
                "\n\n{}",
                text.lines().map(|line| format!("      {line}  \n\n")).collect::<String>()
            )
        },
    ];
    for name in ["byte_sum", "calc"] {
        let text = std::fs::read_to_string(repository(format!("tests/tril/{name}.tril"))).unwrap();
        let clean = compile(&text).success().stdout;
        for variant in variants {
            assert_eq!(compile(&variant(&text)).success().stdout, clean, "{}", variant(&text));
        }
    }
}
