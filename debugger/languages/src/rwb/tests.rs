//! On random programs, the lemmas against plain search, and the code against the threads' graphs.

use super::{Program, Proof, Rwb, Time, prove, read};
use crate::native::{NativeCall, compiled};
use crate::{Language, Options};
use fastrand::Rng;
use itertools::Itertools;
use strata_base::{Control, Source};

fn program(text: &str) -> Program {
    read(&Source::new("random.rwb", text)).unwrap_or_else(|error| panic!("{error}"))
}

fn steps(proof: &Proof) -> (&'static str, Option<Time>) {
    (proof.verdict.word(), proof.verdict.counterexample().map(|found| found.trace.steps()))
}

/// Counts the programs of which `name` showed something, or which it decided with no search.
fn compare(seeds: u64, name: &str, text: fn(&mut Rng) -> String) -> usize {
    let is_used = |seed| {
        let (text, control) = (text(&mut Rng::with_seed(seed)), Control::default());
        let program = program(&text);
        let [with, without] =
            [true, false].map(|uses_lemmas| prove(&program, uses_lemmas, &control));
        assert_eq!(steps(&with), steps(&without), "{text}");
        assert_ne!(with.verdict.word(), "UNKNOWN", "{text}");
        if let Some(found) = with.verdict.counterexample() {
            let written = program.read_trace(&program.write_trace(&found.trace).unwrap()).unwrap();
            assert_eq!(
                written.window(&program, written.steps(), 0, &control).unwrap().locals,
                found.locals,
                "{text}"
            );
        }
        with.states < without.states && with.lemmas.iter().any(|lemma| lemma.name == name)
    };
    (0..seeds).map(is_used).filter(|&is_used| is_used).count()
}

fn events(random: &mut Rng) -> &'static str {
    random
        .choice(["a", "b", "c[0]", "c[1]", "c[*]", "a, c[1]", "c[n % 3..2]", "c[k] for k in 0..2"])
        .unwrap()
}

fn guard(random: &mut Rng, most: u32) -> String {
    format!("if n {} {}", random.choice(["==", "==", "!=", "<", ">="]).unwrap(), random.u32(..most))
}

fn heading(random: &mut Rng) -> String {
    format!("event a, b, c[0..2] {}\n", if random.bool() { "allow deadlock" } else { "" })
}

fn any_thread(random: &mut Rng, name: usize) -> String {
    let mut clause = || {
        let (named, guard) =
            (events(random), if random.bool() { guard(random, 4) } else { String::new() });
        let arrow = random
            .choice([
                "s",
                "t",
                "t, n = (n + 1) % 4",
                "n = n * 2 & 3",
                "n = n < 3 ? n + 1 : ~n >> 70 & 1",
                "n = n + 1 << 0",
            ])
            .unwrap();
        match random.u32(..12) {
            0..=3 => format!("request {named} {guard}"),
            4..=5 => format!("request {named} {guard} -> {arrow}"),
            6..=8 => format!("wait {named} {guard} -> {arrow}"),
            9..=10 => format!("block {named} {guard}"),
            _ => "bad if n == 3".to_owned(),
        }
    };
    let [first, second] = [0; 2].map(|_| (0..3).map(|_| clause()).join("  "));
    format!(
        "thread T{name} {{ var n: 0..4 = 0 state s {{ {first} }} state t {{ {second} }} }} run T{name}\n"
    )
}

fn any_program(random: &mut Rng) -> String {
    heading(random) + &(0..random.usize(1..4)).map(|name| any_thread(random, name)).join("")
}

#[test]
fn pruning_changes_no_answer() {
    assert!(compare(1500, "array", any_program) > 100);
}

#[test]
fn skipping_changes_no_answer() {
    let text = |random: &mut Rng| {
        let mut text = heading(random) + "thread Driver { state s { request a, b } } run Driver\n";
        for name in 0..random.usize(1..4) {
            let (lead_in, size) = (random.u32(..3), random.u32(4..14));
            let mut clause = || match random.u32(..8) {
                0..=2 => format!(
                    "block {} if n != {}",
                    random.choice(["b", "c[0]", "c[*]"]).unwrap(),
                    random.u32(..size)
                ),
                3..=4 => format!("block {} {}", events(random), guard(random, size)),
                _ => format!("request {} {}", events(random), guard(random, size)),
            };
            let clauses = [clause(), clause()].join(" ");
            text += &format!(
                "thread L{name} {{ var n: 0..{size} = 0 state s {{ {clauses} wait any -> n = n == {size} - 1 ? {lead_in} : n + 1 }} }} run L{name}\n"
            );
        }
        text + &match random.bool() {
            true => any_thread(random, 0),
            false => {
                "thread Count { var n: 0..3 = 0 state s { wait c[*] -> n = n + 1 } } run Count"
                    .to_owned()
            }
        }
    };
    assert!(compare(1500, "looped", text) > 300);
}

fn task_set(tasks: &[[u64; 4]], by_deadline: bool) -> String {
    let (own, later) = match by_deadline {
        true => ("cpu[rank][deadline - age]", "cpu[*][deadline - age + 1..16]"),
        false => ("cpu[rank][0]", "cpu[rank + 1..9][0]"),
    };
    let runs = tasks
        .iter()
        .enumerate()
        .map(|(rank, task)| format!("run Task({rank}, {})", task.iter().format(", ")));
    format!(
        "event cpu[0..4][0..16], idle
         thread Task(rank, period, cost, deadline, offset) {{
           var age: 0..period = (period - offset) % period
           var left: 0..cost + 1 = offset == 0 ? cost : 0
           state live {{
             block {later}, idle if left > 0
             request {own} if left > 1 && age == deadline - 1 -> missed
             request {own} if left > 0 -> age = (age + 1) % period, left = age == period - 1 ? cost : left - 1
             wait any if left > 0 && age == deadline - 1 -> missed
             wait any -> age = (age + 1) % period, left = age == period - 1 ? cost : left
           }}
           state missed {{ bad }}
         }}
         thread Idle {{ state ready {{ request idle }} }} run Idle {}",
        runs.format(" ")
    )
}

#[test]
fn schedules_change_no_answer() {
    let text = |random: &mut Rng| {
        let task = |_| {
            let period = random.choice([4, 6, 7, 8, 9, 12]).unwrap();
            let cost = random.u64(1..=period / 3);
            [
                period,
                cost,
                if random.bool() { period } else { random.u64(cost..=period) },
                random.u64(..period),
            ]
        };
        let text = task_set(&(0..3).map(task).collect_vec(), random.u32(..3) == 0);
        match random.bool() {
            true => {
                text.replace("run Idle", "").replace("state live {", "state live { request idle")
            }
            false => text,
        }
    };
    assert!(compare(150, "periodic", text) > 100);
}

#[test]
fn a_late_miss_and_the_state_there_are_those_of_plain_search() {
    let mut late = 0;
    for seed in 0..5 {
        let mut random = Rng::with_seed(seed);
        let tasks = [(31, 31), (37, 37), (41, 41), (43, 3)]
            .map(|(period, deadline)| [period, 1, deadline, random.u64(..period)]);
        let (program, control) = (program(&task_set(&tasks, false)), Control::default());
        let [with, without] =
            [true, false].map(|uses_lemmas| prove(&program, uses_lemmas, &control));
        assert_eq!(steps(&with), steps(&without), "{tasks:?}");
        late += usize::from(steps(&with).1 > Some(1 << 16));
    }
    assert!(late > 0);
}

#[test]
fn a_long_repeat_is_refused_at_its_first_wrong_step() {
    let program = program(include_str!("../../../../tests/languages/rwb/looped_deadlock.rwb"));
    let trace = program.read_trace("(flow flow)*1000000000000").unwrap();
    let error = trace.window(&program, trace.steps(), 0, &Control::default()).err().unwrap();
    assert_eq!(error.message, "`flow` is not enabled after 831614830517 steps of the trace");
}

#[test]
fn the_machine_code_takes_the_steps_that_the_graphs_do() {
    for seed in 0..40 {
        let (text, control) = (any_program(&mut Rng::with_seed(seed)), Control::default());
        let rwb = Rwb::open(&Source::new("random.rwb", &text), &Options::default()).unwrap();
        let (compiled, model) = compiled(rwb.lowered());
        let mut call =
            NativeCall::start(&compiled, &model, rwb.arguments_from(0, &control).unwrap()).unwrap();
        let mut graphs = super::graph::Graphs::new(&rwb.program);
        let mut state = graphs.first();
        for step in 1..12 {
            let Some(event) = graphs.first_enabled(&state) else {
                call.run(100_000, &control);
                assert_eq!(rwb.program.moment(&call.words(0)).step, step - 1, "{text}");
                break;
            };
            graphs.step(&mut state, event);
            while rwb.program.moment(&call.words(0)).step < step {
                assert!(matches!(call.run(8, &control), strata_machine::Stop::Limit), "{text}");
            }
            let moment = rwb.program.moment(&call.words(0));
            assert_eq!(
                (moment.last, moment.locals),
                (Some(event), graphs.locals(&state)),
                "{text}"
            );
        }
    }
}
