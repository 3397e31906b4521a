use super::*;

fn parse(line: &str) -> Command {
    line.parse().unwrap_or_else(|error| panic!("{line}: {error}"))
}

fn refusal(line: &str) -> String {
    line.parse::<Command>().unwrap_err().to_string()
}

#[test]
fn gdb_abbreviations_mean_what_they_do_in_gdb() {
    for (short, long) in [
        ("s", "step"),
        ("si 3", "stepi 3"),
        ("rc", "reverse-continue"),
        ("cont", "continue"),
        ("i r", "info registers"),
        ("i b", "info breakpoints"),
        ("p/x$a0", "print /x $a0"),
        ("b*0x10", "break 0x10"),
        ("disas", "disassemble"),
        ("bt 2 full", "backtrace -full 2"),
        ("p x = 1", "set x = 1"),
        ("p x <= 1", "print/ x <= 1"),
        ("p x <=u 1", "print/ x <=u 1"),
        ("p x == '='", "print/ x == '='"),
        ("set var x = 1", "set x=1"),
        ("p x*= 1 + 2", "set x = (x) * (1 + 2)"),
        ("delete 2-4 7", "delete 2 3 4 7"),
        ("disas /m f", "disassemble/s f"),
        ("\u{feff}  STEP\t2\r", "step 2"),
    ] {
        assert_eq!(parse(short), parse(long), "{short}");
    }
}

#[test]
fn a_condition_starts_at_the_word_if() {
    let location = Location::Line(Some("diff.c".into()), 12);
    let expected = Command::Break {
        location,
        condition: Some("(n == 3)".into()),
        thread: None,
        temporary: false,
        hardware: false,
    };
    assert_eq!(parse("b diff.c:12 if(n == 3)"), expected);
}

#[test]
fn a_precondition_may_be_spelt_as_on_the_command_line() {
    let expected = parse("prove output nonnegative requires x != MININT");
    assert_eq!(parse("prove --requires 'x != MININT' --ensures 'output nonnegative'"), expected);
    assert_eq!(parse("prove output nonnegative --requires 'x != MININT'"), expected);
}

#[test]
fn mistakes_say_what_to_try() {
    assert_eq!(refusal("contineu"), "unknown command `contineu`; did you mean `continue`?");
    assert_eq!(refusal("stepi many"), "`many` is not a whole number in range; usage: stepi [N]");
    assert_eq!(refusal("jump 3"), "strata has no `jump`; `set $pc = ADDRESS` moves the pc");
    assert!(refusal("delete 1-4000000000").contains("at most 10000"));
    assert_eq!(refusal("as"), "`as` is ambiguous: it could be ascend, assume");
}

#[test]
fn completion_knows_commands_topics_registers_and_symbols() {
    let vocabulary = Vocabulary {
        symbols: super::Names::new(|| ["main", "malloc", "puts"].map(str::to_owned).into()),
        registers: ["sp".into(), "a0".into()].into(),
        ..Vocabulary::default()
    };
    let offered = |line| complete(line, &vocabulary).candidates;
    assert_eq!(offered("reverse-s"), ["reverse-step", "reverse-stepi", "reverse-stepn"]);
    assert_eq!(offered("info all-"), ["all-registers"]);
    assert_eq!(offered("p 1+$s"), ["sp"]);
    assert_eq!(offered("b ma"), ["main", "malloc"]);
}

#[test]
fn damaged_lines_are_read_or_refused_without_a_panic() {
    let pieces = [
        " ",
        "/",
        "if",
        "é",
        "İ",
        "*",
        "$",
        "=",
        "0x",
        "9",
        "'",
        ":",
        "-",
        "--requires",
        "\u{feff}",
        "x",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for spec in COMMANDS.iter().cycle().take(20_000) {
        let mut line = spec.name.to_owned();
        (0..random.usize(..6)).for_each(|_| line.push_str(pieces[random.usize(..pieces.len())]));
        if let Err(error) = line.parse::<Command>() {
            assert!(!error.to_string().is_empty());
        }
        assert!(line.is_char_boundary(complete(&line, &Vocabulary::default()).start));
    }
}

#[test]
fn a_member_completes_from_the_expression_before_it() {
    for (line, expected) in [
        ("print 1 + a[i + 1]->next.ke", Some("a[i + 1]->next")),
        ("p f(*(x).", Some("(x)")),
        ("p a > $1.", Some("$1")),
        ("p é.", Some("é")),
        ("p a-", None),
        ("open main.", None),
    ] {
        assert_eq!(super::holder(line), expected, "{line}");
    }
}
