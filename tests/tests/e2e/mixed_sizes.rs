//! Accesses of mixed sizes, and the two searches against each other and against the ISA manual.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;
use strata_tests::{Scratch, repository, strata};

/// `harts` holds each hart's instructions. `a0` points to `x`, and `a1` to `y`.
fn test_text(declarations: &str, harts: &[Vec<String>], ending: &str) -> String {
    let pointers: String = (0..harts.len()).map(|n| format!("{n}:a0=x; {n}:a1=y; ")).collect();
    let row = |cells: Vec<String>| cells.join(" | ") + ";\n";
    let mut text = format!("RISCV T\n{{ {declarations} {pointers}}}\n");
    text += &row((0..harts.len()).map(|n| format!("P{n}")).collect());
    for line in 0..harts.iter().map(Vec::len).max().unwrap() {
        text +=
            &row(harts.iter().map(|code| code.get(line).cloned().unwrap_or_default()).collect());
    }
    text + ending + "\n"
}

fn states(log: &Value) -> BTreeSet<String> {
    log["states"].as_array().unwrap().iter().map(|state| state.as_str().unwrap().into()).collect()
}

#[track_caller]
fn check(declarations: &str, harts: &[&str], ending: &str, observation: &str, count: usize) {
    let harts: Vec<_> =
        harts.iter().map(|code| code.split(';').map(Into::into).collect()).collect();
    let scratch = Scratch::new();
    let file = scratch.write("test.litmus", test_text(declarations, &harts, ending));
    for model in [PathBuf::from("rvwmo"), repository("specs/cat/rvwmo.cat")] {
        let log = &strata!["litmus", file, "--cat", model, "--explain"].json()[0];
        assert_eq!((log["observation"].as_str().unwrap(), states(log).len()), (observation, count));
    }
}

#[test]
fn values_are_compared_as_their_types() {
    check(
        "",
        &["li t0,144; sb t0,0(a0)", "lbu t1,0(a0)"],
        "exists (x=144 /\\ 1:t1=144)",
        "Sometimes",
        2,
    );
    check(
        "",
        &["li t0,-2; sw t0,0(a0)", "lw t1,0(a0)"],
        "exists (1:t1=0xfffffffe)",
        "Sometimes",
        2,
    );
    check("int x=-1; uint64_t 0:t0;", &["ld t0,0(a0)"], "forall (0:t0=0xffffffff)", "Always", 1);
    for number in ["0x123456789abcdef0", "0x7fffffffffffffff", "0x80000000", "-0x80000801"] {
        let code = format!("li t0,{number}; sd t0,0(a0)");
        check("int64_t x;", &[&code], &format!("forall (x={number})"), "Always", 1);
    }
}

#[test]
fn an_aligned_access_takes_effect_at_once_and_a_misaligned_one_need_not() {
    let torn = "exists (1:t1=1 /\\ 1:t2=0)";
    check(
        "",
        &["li t0,513; sh t0,0(a0)", "lbu t1,0(a0); fence r,r; lbu t2,1(a0)"],
        torn,
        "Never",
        3,
    );
    check(
        "",
        &["li t0,513; sh t0,1(a0)", "lbu t1,1(a0); fence r,r; lbu t2,2(a0)"],
        torn,
        "Sometimes",
        4,
    );
}

#[test]
fn no_narrow_store_comes_inside_an_amo_or_a_reserved_pair() {
    check(
        "int x=1;",
        &["sb x0,0(a0)", "lui t0,16; amoadd.w t1,t0,(a0)"],
        "forall (x=0x10000)",
        "Always",
        1,
    );
    let halves = ["lr.d t0,(a0); sc.w t1,a0,(a0)", "lr.d t0,(a0); addi a1,a0,4; sc.w t1,a0,(a1)"];
    let both = "filter (0:t1=0 /\\ 1:t1=0)\nexists (0:t0=0 /\\ 1:t0=0)";
    check("uint64_t 0:t0; uint64_t 1:t0;", &halves, both, "Never", 2);
}

#[test]
fn a_model_with_no_check_is_refused() {
    let scratch = Scratch::new();
    for text in ["", "\"title\"\nlet order = po | rf\n"] {
        let (test, model) = (repository("examples/message.litmus"), scratch.write("m.cat", text));
        strata!["litmus", test, "--cat", model]
            .run()
            .exits(2)
            .complains("m.cat")
            .complains("no check");
    }
}

/// A load or a store of `x`, in the program order of its hart.
struct Access {
    hart: usize,
    bytes: std::ops::Range<usize>,
    /// Every byte that it stores.
    stored: Option<u8>,
    /// How many full fences come before it in its hart.
    fences: usize,
}

/// The manual's load value axiom and its rules 1, 2 and 4, tried on one global memory order. Gives
/// the value of each load if the order is allowed.
fn values_by_the_manual(accesses: &[Access], place: &[usize]) -> Option<Vec<u64>> {
    let all = || 0..accesses.len();
    let precedes = |a: usize, b: usize| a < b && accesses[a].hart == accesses[b].hart;
    let stores = |a: usize, byte| accesses[a].stored.is_some() && accesses[a].bytes.contains(&byte);
    let source = |load: usize, byte| {
        let visible =
            all().filter(|&a| stores(a, byte) && (place[a] < place[load] || precedes(a, load)));
        visible.max_by_key(|&a| place[a])
    };
    let is_preserved = |a: usize, b: usize| {
        let mut common = accesses[a].bytes.clone().filter(|byte| accesses[b].bytes.contains(byte));
        let reads_another = |byte| {
            accesses[a].stored.is_none()
                && !(a..b).any(|between| stores(between, byte))
                && source(a, byte) != source(b, byte)
        };
        accesses[a].fences < accesses[b].fences
            || common.any(|byte| accesses[b].stored.is_some() || reads_another(byte))
    };
    let is_broken = |a| all().any(|b| precedes(a, b) && place[a] > place[b] && is_preserved(a, b));
    let value = |load: usize| {
        let byte = |at| source(load, at).and_then(|store| accesses[store].stored).unwrap_or(0);
        accesses[load].bytes.clone().rev().fold(0, |value, at| value << 8 | u64::from(byte(at)))
    };
    let loads = all().filter(|&a| accesses[a].stored.is_none());
    (!all().any(is_broken)).then(|| loads.map(value).collect())
}

fn permutations(count: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![Vec::new()], |shorter, new| {
        let longer = |old: &Vec<usize>, at| [&old[..at], &[new], &old[at..]].concat();
        shorter.iter().flat_map(|old| (0..=new).map(move |at| longer(old, at))).collect()
    })
}

#[test]
fn random_mixed_tests_have_the_states_of_the_manuals_axioms() {
    let (mut random, scratch) = (fastrand::Rng::with_seed(23), Scratch::new());
    let (mut files, mut expected, orders) = (Vec::new(), Vec::new(), permutations(6));
    for number in 0..60 {
        let mut harts = vec![Vec::new(); 2 + number % 2];
        let (mut accesses, mut shown, mut fences) = (Vec::new(), Vec::new(), 0);
        for index in 0..6 {
            let (hart, width) = (index * harts.len() / 6, random.usize(..3));
            let (size, letter) = (1 << width, ["b", "h", "w"][width]);
            let start = size * random.usize(..4 / size);
            let stored = random.bool().then_some(index as u8 + 1);
            if random.u8(..4) == 0 {
                harts[hart].push("fence rw,rw".to_owned());
                fences += 1;
            }
            if let Some(byte) = stored {
                harts[hart].push(format!("li t0,{}", u32::from(byte) * 0x0101_0101));
                harts[hart].push(format!("s{letter} t0,{start}(a0)"));
            } else {
                harts[hart].push(format!("l{letter} x{},{start}(a0)", 20 + index));
                shown.push(format!("{hart}:x{}", 20 + index));
            }
            accesses.push(Access { hart, bytes: start..start + size, stored, fences });
        }
        let text = test_text("", &harts, &format!("locations [{}]", shown.join(";")));
        files.push(scratch.write(&format!("{number}.litmus"), &text));
        let line = |values: Vec<u64>| {
            let entries = shown.iter().zip(values).map(|(name, value)| format!("{name}={value};"));
            entries.collect::<Vec<_>>().join(" ")
        };
        let allowed = orders.iter().filter_map(|place| values_by_the_manual(&accesses, place));
        expected.push((text, allowed.map(line).collect::<BTreeSet<_>>()));
    }
    let logs = strata!["litmus"].args(&files).json();
    assert_eq!(logs.len(), expected.len());
    for (log, (text, allowed)) in logs.iter().zip(&expected) {
        assert_eq!(states(log), *allowed, "{text}");
    }
}

/// One step of a hart. It may use the result of the step before, and leaves its own in `result`.
fn random_step(random: &mut fastrand::Rng, result: usize, mixes_sizes: bool) -> String {
    let (before, value) = (result - 1, random.u8(1..4));
    let base = ["a0", "a1"][random.usize(..2)];
    let link = match random.u8(..8) {
        0 => format!("fence {}", ["r,w", "w,w", "rw,rw", "r,r"][random.usize(..4)]),
        1 => format!("xor t2,x{before},x{before}; add t1,t1,t2"),
        2 => format!("or t0,t0,x{before}"),
        3 => format!("beq x{before},x0,L{result}"),
        _ => "nop".into(),
    };
    let access = match random.u8(..12) {
        0..3 => format!("lw x{result},0(t1)"),
        3 => format!("lw.aq x{result},0(t1)"),
        4 if mixes_sizes => format!("lhu x{result},0(t1)"),
        9 if mixes_sizes => "sh t0,2(t1)".into(),
        4..8 | 9 => "sw t0,0(t1)".into(),
        8 => "sw.rl t0,0(t1)".into(),
        10 => format!("amoor.w x{result},t0,(t1)"),
        _ => format!("lr.w x{result},(t1); sc.w t3,t0,(t1)"),
    };
    format!("li t0,{value}; mv t1,{base}; {link}; {access}; L{result}:")
}

/// A model that is named is explored with pruning. The same model as a file sees every candidate.
#[test]
fn both_searches_find_the_same_executions() {
    let (mut random, scratch) = (fastrand::Rng::with_seed(24), Scratch::new());
    let mut test = |number: usize| {
        let (count, steps) = [(2, 2), (2, 3), (3, 2)][number % 3];
        let mut code = || -> Vec<String> {
            let steps =
                (20..20 + steps).map(|result| random_step(&mut random, result, count * steps == 4));
            steps.collect::<Vec<_>>().join(";").split(';').map(Into::into).collect()
        };
        let harts: Vec<_> = (0..count).map(|_| code()).collect();
        let shown: String = (0..count).map(|n| format!("{n}:x20;{n}:x21;{n}:x22;")).collect();
        test_text("", &harts, &format!("locations [{shown}x;y]"))
    };
    let texts: Vec<String> = (0..90).map(&mut test).collect();
    let write = |(number, text)| scratch.write(&format!("{number}.litmus"), text);
    let files: Vec<_> = texts.iter().enumerate().map(write).collect();
    for model in ["rvwmo", "tso"] {
        let [explored, enumerated] = [model.into(), repository(format!("specs/cat/{model}.cat"))]
            .map(|model: PathBuf| strata!["litmus", "--cat", model].args(&files).json());
        assert_eq!(explored.len(), texts.len());
        for ((explored, enumerated), text) in explored.iter().zip(&enumerated).zip(&texts) {
            assert_eq!(explored, enumerated, "{model}: {text}");
        }
    }
}

/// By rule 11 an indirect jump orders a later store, and no later load.
#[test]
fn a_jump_to_a_labels_address_is_a_control_dependency() {
    let jump = "lw t0,0(a1); xor t1,t0,t0; add t1,t1,s1; jalr x0,t1,0; L:";
    let (writer, reader) =
        ("li t0,1; sw t0,0(a0); fence; sw t0,0(a1)", format!("{jump}; lw t2,0(a0)"));
    check("1:s1=P1:L;", &[writer, &reader], "exists (1:t0=1 /\\ 1:t2=0)", "Sometimes", 4);
    let (first, second) =
        ("lw t0,0(a0); fence; li t1,1; sw t1,0(a1)", format!("{jump}; li t2,1; sw t2,0(a0)"));
    check("1:s1=P1:L;", &[first, &second], "exists (0:t0=1 /\\ 1:t0=1)", "Never", 3);
}
