//! Damaged lowerings, which no check may pass, and random programs, which every check must.

use super::l0::{Register, Statement, Word};
use super::{
    Build, Instruction, L0, Operator, Program, RegionKind, Validation, check_l0, lower, read,
    to_tril, validate,
};
use crate::native::compiled;
use fastrand::Rng;
use itertools::Itertools;
use strata_base::{Control, Source, Verdict};

const SHOP: &str = include_str!("../../../../examples/languages/shop.l1");

fn shop(steps: &str) -> Program {
    read(&Source::new("shop.l1", &SHOP.replace("steps: 3", &format!("steps: {steps}")))).unwrap()
}

fn validated(program: &Program, l0: &L0, damage_tril: fn(&str) -> String) -> Validation {
    let mut lowered = to_tril(program, l0);
    lowered.tril = Source::new("shop.tril", &damage_tril(lowered.tril.text()));
    let (compiled, model) = compiled(&lowered);
    let build = Build { program, limit: program.steps(), l0, compiled: &compiled, model: &model };
    validate(&build, None, &Control::default()).unwrap()
}

fn step(l0: &mut L0) -> &mut Vec<Statement> {
    &mut l0.blocks[2].statements
}

fn first(l0: &mut L0, is_wanted: fn(&Instruction) -> bool) -> usize {
    step(l0).iter().position(|statement| is_wanted(&statement.instruction)).unwrap()
}

/// Adds 1 to the first field that a step stores, if the register `r9`, which `load` sets, is `value`.
fn add_fault(l0: &mut L0, load: Instruction, value: u64) {
    let at = first(l0, |it| matches!(it, Instruction::Store(..)));
    let Instruction::Store(_, stored) = step(l0)[at].instruction else { unreachable!() };
    let [x, y] = [Register(9), Register(10)];
    // 0 / x is all ones if x is 0, and otherwise 0.
    let fault = [
        load,
        Instruction::Constant(y, value),
        Instruction::Arithmetic(Operator::Subtract, [x, x, y]),
        Instruction::Constant(y, 0),
        Instruction::Arithmetic(Operator::Divide, [x, y, x]),
        Instruction::Arithmetic(Operator::Subtract, [stored, stored, x]),
    ];
    let like = step(l0)[at].clone();
    step(l0).splice(at..at, fault.map(|instruction| Statement { instruction, ..like.clone() }));
}

#[test]
fn each_l0_check_sees_its_own_damage() {
    type Damage = fn(&mut L0);
    let damages: [(&str, Damage); 8] = [
        ("control flow targets", |l0| l0.blocks[3].name = "elsewhere"),
        ("reachability", |l0| {
            l0.blocks[0].statements.last_mut().unwrap().instruction = Instruction::Terminate
        }),
        ("region declarations", |l0| _ = l0.regions.remove(0)),
        ("region bounds", |l0| l0.regions[0].words = 1),
        ("access mode", |l0| l0.regions[0].kind = RegionKind::Queue),
        ("queue safety", |l0| l0.regions[1].words = 1),
        ("queue safety", |l0| {
            step(l0).retain(|it| !matches!(it.instruction, Instruction::Push(..)))
        }),
        ("memory capacity", |l0| l0.regions[0].words = 1 << 20),
    ];
    for (check, damage) in damages {
        let mut l0 = lower(&shop("3"), Some(3));
        check_l0(&l0).unwrap();
        damage(&mut l0);
        assert!(check_l0(&l0).unwrap_err().message.contains(check), "{check}");
    }
}

#[test]
fn a_wrong_operation_is_named_with_both_values() {
    let (program, mut l0) = (shop("3"), lower(&shop("3"), Some(3)));
    let at = first(&mut l0, |it| matches!(it, Instruction::Arithmetic(Operator::Add, _)));
    let Instruction::Arithmetic(operator, _) = &mut step(&mut l0)[at].instruction else {
        unreachable!()
    };
    *operator = Operator::Subtract;
    let validation = validated(&program, &l0, str::to_owned);
    assert!(validation.verdict.counterexample().unwrap().what.starts_with("shop.items is "));
}

#[test]
fn a_fault_at_a_single_input_is_found() {
    let (program, mut l0) = (shop("any"), lower(&shop("any"), None));
    let price =
        Instruction::Load(Register(9), Word { region: "shop_sale_queue".into(), offset: 0 });
    add_fault(&mut l0, price, 0x1234_5678_9abc);
    let validation = validated(&program, &l0, str::to_owned);
    assert!(validation.verdict.counterexample().unwrap().run.inputs.contains(&0x1234_5678_9abc));
}

#[test]
fn a_fault_after_a_million_steps_is_never_safe() {
    for (step, is_reached) in [(1_000_000, true), (1 << 40, false)] {
        // The actor's first field is added to, so a fault that is reached stays visible.
        let (program, mut l0) = (shop("any"), lower(&shop("any"), None));
        add_fault(&mut l0, Instruction::Load(Register(9), super::lower::counter_word()), step);
        match validated(&program, &l0, str::to_owned).verdict {
            Verdict::Unsafe(found) => assert_eq!((found.run.steps, is_reached), (step + 1, true)),
            verdict => assert_eq!((verdict.word(), is_reached), ("UNKNOWN", false)),
        }
    }
}

#[test]
fn faults_in_the_tril_are_found() {
    let damages: [fn(&str) -> String; 4] = [
        |tril| tril.replacen("lmul", "lor", 1),
        |tril| tril.replace("iflucmplt", "iflucmple"),
        |tril| tril.replace("(aload temp=output) (lconst 8)", "(aload temp=output) (lconst 0)"),
        |tril| tril.replace("(aload temp=input) (lconst 8)", "(aload temp=input) (lconst 0)"),
    ];
    for (index, damage) in damages.into_iter().enumerate() {
        assert_eq!(
            validated(&shop("3"), &lower(&shop("3"), Some(3)), damage).verdict.word(),
            "UNSAFE",
            "{index}"
        );
    }
    // This differs only from step 2^63 on, or for a limit that large.
    let signed = validated(&shop("any"), &lower(&shop("any"), None), |tril| {
        tril.replace("iflucmplt", "iflcmplt")
    });
    assert_eq!(signed.verdict.word(), "UNKNOWN");
}

fn expression(random: &mut Rng, names: &[&str], depth: u32) -> String {
    match random.u32(..if depth == 0 { 2 } else { 5 }) {
        0 => random
            .choice([0, 1, 2, 7, 4096, u64::MAX, 1 << 63, 0x1234_5678_9abc])
            .unwrap()
            .to_string(),
        1 => names[random.usize(..names.len())].to_owned(),
        _ => {
            let (left, right) =
                (expression(random, names, depth - 1), expression(random, names, depth - 1));
            format!("({left} {} {right})", random.choice(["+", "-", "*", "/", "%"]).unwrap())
        }
    }
}

#[test]
fn random_programs_agree_with_their_code_and_are_proved() {
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        let order = (0..4).map(|_| random.bool()).collect_vec();
        let mut value = |names: &[&str]| expression(&mut random, names, 3);
        let sends = order.iter().map(|&is_set| match is_set {
            true => format!("forward(a, Set({}, {}))", value(&["i", "y"]), value(&["i", "y"])),
            false => "forward(a, Poke())".to_owned(),
        });
        let sends = sends.collect_vec().join(" ");
        let text = format!(
            "actor a {{ state {{ x: u64 = {seed} y: u64 = 3 }} window w : (x, y) readers(l, m)
               on Set(p: u64, q: u64) {{ x = {} y = {} }} on Poke() {{ y = {} }} }}
             leaf l {{ reads a.w process {{ input(i) read(a.w.y) forward(a, Poke()) forward(a, Set(i, 1)) {sends} }} }}
             leaf m {{ reads a.w process {{ read(a.w.x) input(i) emit({}) input(x) emit(x) }} }}
             pipeline p {{ l -> a -> m }} pipeline q {{ m -> a }}
             core c {{ actors: [a] leaves: [l, m] pipelines: [p, q] steps: any }}",
            value(&["x", "y", "p", "q"]), value(&["x", "y", "p", "q"]), value(&["x", "y"]), value(&["x", "i"]),
        );
        let program = read(&Source::new("random.l1", &text)).unwrap();
        let validation = validated(&program, &lower(&program, None), str::to_owned);
        assert!(validation.verdict.is_safe(), "{text}\n{:?}", validation.evidence);
    }
}
