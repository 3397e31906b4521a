//! The language as a user types it, in a small scope with known values.

use std::sync::Arc;
use strata_program::{BitField, Language, Layout, Member, Program, Record, RecordKind, Type};
use strata_property::{Expression, Goal, Moment, Problem, Radix, Scope, Value, parse_goal};
use strata_term::Term;

/// Each byte of memory from 0x100 to 0x1ff holds the low byte of its address, and was 0 at entry.
struct Example {
    xlen: u32,
}

fn pair() -> Type {
    let member =
        |name, ty, offset, bit_field| Member { bit_field, ..Member::field(name, ty, offset) };
    let members = vec![
        member("low", Type::unsigned(8), 0, None),
        member("flags", Type::signed(32), 1, Some(BitField { shift: 4, width: 3 })),
        member("text", Type::array(Type::Char { signed: false }, Some(2)), 2, None),
    ];
    let layout = || Some(Layout { size: 4, members, ..Layout::default() });
    Type::Record(Arc::new(Record::new(
        RecordKind::Struct,
        Some("pair".to_owned()),
        Language::C,
        layout,
    )))
}

impl Scope for Example {
    fn xlen(&self) -> u32 {
        self.xlen
    }

    fn program(&self) -> Option<&Program> {
        None
    }

    fn variable(&mut self, name: &str, _: Moment) -> Result<Option<Value>, Problem> {
        let known = |ty, value: i64| Some(Value::new(ty, Term::word(value as u64)));
        Ok(match name {
            "small" => known(Type::signed(32), i32::MIN.into()),
            "byte" => known(Type::unsigned(8), 255),
            "u" => known(Type::signed(64), 3),
            "p" => known(Type::pointer(Type::unsigned(16), self.xlen), 0x110),
            "s" => known(Type::pointer(pair(), self.xlen), 0x160),
            "null" => known(Type::pointer(pair(), self.xlen), 0),
            "x" | "result" => Some(Value::new(Type::signed(64), Term::symbol(name, 64))),
            _ => None,
        })
    }

    fn register(&mut self, name: &str, _: Moment) -> Result<Option<Value>, Problem> {
        Ok((name == "a0")
            .then(|| Value::register(name, Type::signed(self.xlen), Term::ones(self.xlen))))
    }

    fn load(&mut self, address: Term, bytes: u32, at: Moment) -> Result<Term, Problem> {
        let start =
            address.as_u64().filter(|start| (0x100..0x1f8).contains(start)).ok_or("not mapped")?;
        let byte =
            |offset| Term::word(if at == Moment::Now { start + offset } else { 0 }).truncate(8);
        Ok(Term::from_bytes(&(0..bytes.into()).map(byte).collect::<Vec<_>>()))
    }

    fn known_names(&self) -> Vec<String> {
        vec!["small".to_owned(), "result".to_owned()]
    }
}

fn print_on(xlen: u32, text: &str) -> String {
    let scope = &mut Example { xlen };
    match Expression::parse("expression", text).and_then(|expression| expression.evaluate(scope)) {
        Ok(value) => value.format(scope, Radix::Natural).unwrap_or_else(|cause| cause.to_string()),
        Err(error) => error.to_string(),
    }
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(print_on(64, text), *expected, "{text}");
    }
}

#[test]
fn operators_have_the_precedence_of_c_and_wrap() {
    check(&[
        ("1 + 2 * 3 - 4", "3"),
        ("1 << 2 + 1", "8"),
        ("6 & 3 == 3", "0"),
        ("1 | 2 ^ 3 & 1", "3"),
        ("0 ? 1 : 0 ? 2 : 3", "3"),
        ("-7 / 2", "-3"),
        ("-7 % 2", "-1"),
        ("-7 / 0", "-1"),
        ("MAXINT + 1 == MININT", "1"),
        ("010 + 0x10 + 0b10 + 'a' + 1UL", "124"),
        ("0 ==> 0 ==> 0", "1"),
        ("\u{feff}\t1 +\r\n  2\r\n", "3"),
    ]);
}

#[test]
fn a_u_after_an_operator_is_unsigned_only_before_an_operand() {
    check(&[
        ("-1 <u 1", "0"),
        ("(u64)4 - 16 <= 4", "0"),
        ("(u32)4 - 16 <= 4", "1"),
        ("(i64)((u64)4 - 16) <= 4", "1"),
        ("-2 / (u64)2 == (1 << 63) - 1", "1"),
        ("~(u64)0 >> 63", "1"),
        ("-2 >> (u64)1", "-1"),
        ("(1 ? -1 : (u64)0) > 0", "1"),
        ("(u8*)-1 > (u8*)1", "1"),
        ("forall(i, 0, 100, i * i < 10000)", "1"),
        ("forall(i, 0, 101, i * i < 10000)", "0"),
        ("forall(i, 5, -5, false)", "1"),
        ("exists(i, -9, 9, forall(j, 0, i, j < 3) && i == 4)", "0"),
        ("exists(i, -9, 9, forall(j, 0, i, j < 3) && i == 3)", "1"),
        ("1 <u -1", "1"),
        ("-1 >>u 63", "1"),
        ("-2 /u 2 == MAXINT", "1"),
        ("2 <u", "1"),
        ("2 <u && 6/u == 2", "1"),
        ("-1 < u - 1", "1"),
    ]);
}

#[test]
fn limits_take_the_type_of_their_neighbour() {
    check(&[
        ("small == MININT", "1"),
        ("MAXINT == byte", "1"),
        ("small < MININT + 1", "1"),
        ("-small > MAXINT", "1"),
        ("(i16)MININT", "-32768"),
        ("byte + 1", "256"),
    ]);
    assert_eq!(print_on(32, "MAXINT"), "2147483647");
    assert_eq!(print_on(32, "$a0 == (u8*)0xffffffff"), "1");
}

#[test]
fn pointers_scale_and_records_have_members() {
    check(&[
        ("p + 2", "0x114"),
        ("p[1] == 0x1312", "1"),
        ("&p[3] - p", "3"),
        ("*(i8*)(p + 56)", "-128"),
        ("old(*p)", "0"),
        ("*s", "{low = 96, flags = -2, text = \"bc\"}"),
        ("s[1].text[0]", "102 'f'"),
        ("*(u8*)p@3", "{16, 17, 18}"),
        ("sizeof(unsigned long) + sizeof *s", "12"),
        ("null && null->low", "0"),
        ("null ? null->flags : 7", "7"),
    ]);
}

#[test]
fn floats_convert_as_in_c() {
    check(&[
        ("1 / 4.0", "0.25"),
        ("(int)-2.9", "-2"),
        ("0.1f == 0.1", "0"),
        ("(f32)16777217", "16777216.0"),
        ("0.0 / 0 != 0.0 / 0", "1"),
        ("1e300", "1.0e300"),
    ]);
}

#[test]
fn symbols_give_terms() {
    let (x, result) = (Term::symbol("x", 64), Term::symbol("result", 64));
    let truth = Expression::parse("--ensures", "result == (x < 0 ? -x : x)")
        .unwrap()
        .truth(&mut Example { xlen: 64 });
    assert_eq!(truth.unwrap(), result.equal(x.slt(Term::word(0)).select(x.neg(), x)));
}

#[test]
fn phrases_show_their_formula() {
    let cases = [
        ("output nonnegative", "result >= 0"),
        ("  The Output is Non-Negative.\r\n", "result >= 0"),
        ("output positive and at most n_1", "result > 0 && result <= n_1"),
        ("x nonzero", "x != 0"),
        ("no traps", "true"),
    ];
    for (phrase, formula) in cases {
        assert_eq!(Expression::parse("--ensures", phrase).unwrap().to_string(), formula);
    }
    assert!(matches!(parse_goal("--ensures", "Terminates"), Ok(Goal::Terminates)));
    assert!(
        parse_goal("--ensures", "output splendid")
            .unwrap_err()
            .to_string()
            .contains("output nonnegative")
    );
}

#[test]
fn valid_must_be_a_conjunct() {
    let buffers = |text| Expression::parse("--requires", text).unwrap().buffers();
    let found = buffers("x > 0 && (valid(p, 4 * u) && true)").unwrap();
    assert_eq!([&found[0].pointer, &found[0].bytes].map(ToString::to_string), ["p", "4 * u"]);
    assert!(buffers("x || valid(p, 4)").is_err());
}

#[test]
fn mistakes_show_their_place_and_cause() {
    assert_eq!(
        print_on(64, "1 + resutl"),
        "nothing is named `resutl` here\n --> expression:1:5\n  |\n1 | 1 + resutl\n  |     ^^^^^^\nhelp: did you mean `result`?"
    );
    for (text, cause) in [
        ("x = 1", "write `==`"),
        ("(1", "expected `)`"),
        ("", "expected a value"),
        ("a0", "`$a0`"),
        ("s->lo", "`low`"),
        ("1.5 & 1", "needs integers"),
        ("0x10000000000000000", "64 bits"),
    ] {
        assert!(print_on(64, text).contains(cause), "{text}: {}", print_on(64, text));
    }
}

#[test]
fn length_is_free_and_depth_is_limited() {
    // Unoptimised, the deepest nest takes over the 2 MiB of a test. This is half a main thread's stack.
    let thread = std::thread::Builder::new().stack_size(4 << 20);
    thread.spawn(check_length_and_depth).unwrap().join().unwrap();
}

fn check_length_and_depth() {
    assert_eq!(print_on(64, &vec!["1"; 20_000].join("+")), "20000");
    for (open, close) in [
        ("(", ")"),
        ("-", ""),
        ("(1+", ")"),
        ("1?1:", ""),
        ("(", "*1+1<<1<1==1&1^1|1&&1||1)"),
        ("", "[0]"),
        ("old(", ")"),
    ] {
        let nest = |depth| print_on(64, &format!("{}1{}", open.repeat(depth), close.repeat(depth)));
        assert!(nest(10_000).contains("nested more than"), "{open} {close}");
        (1..130).for_each(|depth| assert!(!nest(depth).is_empty()));
    }
}

#[test]
fn damaged_text_never_panics() {
    let seeds = [
        "s->text[byte & 1] <=u (u8*)p + sizeof(int) ? old(*p@2) : -1.5e3f",
        "valid(p, 8) && $a0 >>u '\\n' ==> MININT / x",
        "output at least é",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut text: Vec<char> = seeds[random.usize(..seeds.len())].chars().collect();
        let alphabet: Vec<char> = seeds.concat().chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..text.len());
            let end = (at + random.usize(..6)).min(text.len() - 1).max(at);
            text.splice(at..end, random.choice(alphabet.iter().copied()));
        }
        assert!(
            !print_on(if random.bool() { 32 } else { 64 }, &text.iter().collect::<String>())
                .is_empty()
        );
    }
}
