//! On random programs, the solver's verdicts against trying every input, and the code against the
//! interpreter.

use super::to_tril::to_tril;
use super::{Outcome, Program, Triple, equiv, read, run, synthesise};
use crate::native::{NativeCall, compiled, scalar};
use fastrand::Rng;
use itertools::Itertools;
use strata_base::{Control, Source, Verdict};
use strata_machine::{Halt, Stop};

fn instruction(random: &mut Rng, constants: &[&str]) -> String {
    let [x, y, z] = [0; 3].map(|_| random.u32(..4));
    match random.u32(..16) {
        0 | 1 => format!("const r{x}, {}", random.choice(constants).unwrap()),
        2 => format!("{} r{x}, r{y}", random.choice(["mov", "is_int", "is_str"]).unwrap()),
        3..=6 => format!("if_zero r{x}, {}", random.i32(-4..4)),
        7 => format!("jmp {}", random.i32(-5..3)),
        8..=11 => format!("{} r{x}, r{x}, r{z}", random.choice(["add", "sub"]).unwrap()),
        _ => format!(
            "{} r{x}, r{y}, r{z}",
            random.choice(["mul", "div", "eq", "lt", "leq"]).unwrap()
        ),
    }
}

/// `main` is `harness` with one line changed, so that both verdicts are common.
fn program(seed: u64, bits: u32, constants: &[&str]) -> Program {
    let mut random = Rng::with_seed(seed);
    let mut body = (0..7)
        .map(|_| instruction(&mut random, &["0", "1", "2", "-1", "\"s\"", "name"]))
        .collect_vec();
    if seed % 2 == 1 {
        // A loop that may only count.
        let test = format!(
            "{} r4, r{}, r{}",
            random.choice(["eq", "lt", "leq", "sub"]).unwrap(),
            random.u32(..3),
            random.u32(..4)
        );
        let counts = ["add", "sub"]
            .map(|word| format!("{word} r{0}, r{0}, r{1}", random.u32(..3), random.u32(2..4)));
        body.splice(
            ..5,
            [test, "if_zero r4, 3".to_owned()]
                .into_iter()
                .chain(counts)
                .chain(["jmp -5".to_owned()]),
        );
    }
    let function = |body: &[String]| {
        format!(
            "rd_glob r0, a\nrd_glob r1, b\nrd_glob r2, c\nconst r3, {}\n{}\nret r1",
            seed % 4,
            body.join("\n")
        )
    };
    let harness = function(&body);
    let changed = random.usize(..body.len());
    body[changed] = match constants {
        [] => instruction(&mut random, &["1", "3"]),
        _ => format!("const r{}, {}", random.u32(..4), random.choice(constants).unwrap()),
    };
    read(
        &Source::new("random.rubevm", &format!("harness:\n{harness}\nmain:\n{}", function(&body))),
        bits,
    )
    .unwrap()
}

fn inputs(program: &Program) -> impl Iterator<Item = Triple> {
    let all = 0..=program.mask();
    itertools::iproduct!(all.clone(), all.clone(), all).map(Triple::from)
}

fn outcomes(program: &Program, inputs: Triple, holes: Triple) -> [Outcome; 2] {
    program
        .sides()
        .map(|side| run(program, side, [inputs, holes], u64::MAX, &Control::default()).unwrap())
}

fn agrees(program: &Program, holes: Triple) -> bool {
    inputs(program).all(|inputs| outcomes(program, inputs, holes).iter().all_equal())
}

#[test]
fn verdicts_are_those_of_trying_every_input() {
    let (mut safe, mut closed_forms) = (0, 0);
    for seed in 0..200 {
        let program = program(seed, 3, &[]);
        let verdict = equiv(&program, &Control::default()).unwrap();
        assert_eq!(
            verdict.word(),
            if agrees(&program, [0; 3]) { "SAFE" } else { "UNSAFE" },
            "{}",
            program.source.text()
        );
        safe += usize::from(verdict.is_safe());
        closed_forms += verdict.proof().map_or(0, |proof| proof.closed_forms);
    }
    assert!((30..170).contains(&safe) && closed_forms >= 5, "{safe} {closed_forms}");
}

#[test]
fn synthesis_finds_a_hole_exactly_if_there_is_one() {
    for seed in 0..40 {
        let program = program(seed, 3, &["h2"]);
        match synthesise(&program, &Control::default(), &mut |_| {}) {
            Verdict::Safe(holes) => assert!(agrees(&program, holes), "{}", program.source.text()),
            Verdict::Unsafe(()) => assert!(
                (0..8).all(|hole| !agrees(&program, [0, hole, 0])),
                "{}",
                program.source.text()
            ),
            Verdict::Unknown(why) => panic!("{why:?}\n{}", program.source.text()),
        }
    }
}

#[test]
fn the_machine_code_does_what_the_interpreter_does() {
    for seed in 0..40 {
        let (program, control) =
            (program(seed, [3, 5, 64][seed as usize % 3], &[]), Control::default());
        let (main, mut random) = (program.sides()[1], Rng::with_seed(seed));
        let (compiled, model) = compiled(&to_tril(&program, main).unwrap());
        for _ in 0..6 {
            let inputs = [0; 3].map(|_| random.u64(..) >> random.choice([0, 62]).unwrap());
            let mut call = NativeCall::start(&compiled, &model, inputs.map(scalar).into()).unwrap();
            let got = match call.run(20_000, &control) {
                Stop::Halted(Halt::Returned) => Outcome::Returns(call.result()),
                Stop::Halted(_) => Outcome::Faults(None),
                _ => Outcome::Diverges,
            };
            let wanted = run(&program, main, [inputs, [0; 3]], 1_000, &control);
            assert!(
                wanted.is_none_or(|wanted| wanted == got),
                "{inputs:?} {got}\n{}",
                program.source.text()
            );
        }
    }
}
