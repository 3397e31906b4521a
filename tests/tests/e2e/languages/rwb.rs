use super::{answer, prints_in_order, rows};
use strata_tests::{Scratch, Screen, debug, strata};

const WHEELS: &str = "examples/languages/wheels.rwb";
const TOY: &str = "tests/languages/rwb/toy.rwb";

#[test]
fn every_row_holds() {
    for row in rows("rwb") {
        let (file, is_unsafe) = (&row["file"], row["verdict"] == "UNSAFE");
        if let Some(line) = row["violation"].strip_prefix("line ") {
            strata!["prove", file].run().exits(2).complains(&format!("{file}:{line}:"));
            continue;
        }
        let proof = answer(strata!["prove", file], is_unsafe.into());
        let threads = |name: &str| {
            let lemma =
                proof["lemmas"].as_array().unwrap().iter().find(|lemma| lemma["lemma"] == name);
            lemma.map_or(0, |lemma| lemma["threads"].as_array().unwrap().len())
        };
        assert_eq!(threads("looped").to_string(), row["looped"], "{file}");
        assert!(row["method"] == "search" || threads(&row["method"]) > 0, "{file}");
        if is_unsafe {
            assert_eq!(
                (&proof["violation"], proof["steps"].to_string()),
                (&row["violation"].as_str().into(), row["steps"].clone()),
                "{file}"
            );
        } else if row["states"] != "-" {
            assert_eq!(
                answer(strata!["prove", file, "--no-lemmas"], 0)["states"].to_string(),
                row["states"],
                "{file}"
            );
        }
    }
}

#[test]
fn a_task_is_known_by_its_graph_however_it_is_spelt() {
    // It waits for its first release in a state of its own, and counts down.
    let text = "event slot[0..4], rest
        thread Job(me, every, work, within, first) {
          var until: 0..every + 1 = first
          var done: 0..work + 1 = 0
          state waiting { wait any if until == 1 -> busy, until = every  wait any -> until = until - 1 }
          state busy {
            block rest, slot[0..me]
            request slot[me] if done == work - 1 -> resting, done = 0, until = until - 1
            request slot[me] if every - until + 1 < within -> done = done + 1, until = until - 1
            wait any if every - until + 1 == within -> late
            wait any -> until = until - 1
          }
          state resting { wait any if until == 1 -> busy, until = every  wait any -> until = until - 1 }
          state late { bad }
        }
        thread Spare { state s { request rest } }
        run Spare  run Job(0, 1009, 1, 3, 1)  run Job(1, 1013, 1, 900, 2)  run Job(2, 1019, 1, 900, 3)  run Job(3, 1021, 1, 900, 500)";
    let scratch = Scratch::new();
    let proof = answer(strata!["prove", scratch.write("jobs.rwb", text)], 1);
    assert!(proof["steps"].as_u64() > Some(1 << 20) && proof["states"] == 0, "{proof}");
}

#[test]
fn plain_search_gives_up_with_what_it_has_shown() {
    strata!["prove", WHEELS, "--no-lemmas", "--timeout", "2"]
        .run()
        .exits(3)
        .prints("UNKNOWN")
        .prints("time limit");
}

#[test]
fn mistakes_are_refused_with_their_lines() {
    let scratch = Scratch::new();
    for (thread, complaint) in [
        ("var n: 0..2 = 2 state s { }", "outside 0..2"),
        ("var n: 0..2 = 0 var m: 0..n = 0 state s { }", "is a variable"),
        ("state s { wait e -> s, s }", "second state"),
        ("var n: 0..2 = 0 state s { wait e -> n = 0, n = 1 }", "assigned twice"),
        ("state s { wait e -> K = 1 }", "not a variable"),
        ("state s { block e for K in 0..1 }", "already declared"),
        ("state s { block e for k in 0..1 << 62 }", "limit"),
        ("state s { wait e }", "expected `->`"),
    ] {
        let file =
            scratch.write("f.rwb", format!("const K = 1 event e\nthread T {{ {thread} }}\nrun T"));
        strata!["prove", file].run().exits(2).complains("f.rwb:2:").complains(complaint);
    }
    strata!["debug", TOY, "--trace", "zero one"]
        .batch("when")
        .run()
        .exits(2)
        .complains("not enabled after 1 steps");
}

#[test]
fn a_session_picks_events_and_says_who_blocks_them() {
    let script = "step zero; step one; info events; step 4; watch Never.state; step one; delete; step; reverse-step; print Counter[1].n";
    let session =
        debug(TOY, script).run().complains("requested by Counter(2); blocked by Counter(3)");
    let wanted = [
        "step 1, after zero",
        "Counter(2)  counting, n = 1",
        "enabled: zero, one",
        "was watching, is seen",
        "bad: Never",
        "step 5",
        "n = 2",
    ];
    prints_in_order(&session, &wanted);
}

#[test]
fn a_session_jumps_to_any_step_of_a_vast_trace_and_is_saved() {
    let scratch = Scratch::new();
    let recording = scratch.path("wheels.strata");
    let script = format!(
        "when; goto 500000000000; print Wheel[0].n; reverse-step 100; save {}; continue",
        recording.display()
    );
    let wanted = [
        "step 975984691386, after fire; bad: Driver",
        &format!("n = {}", 500_000_000_000u64 % 10007),
        "step 499999999900",
        "a bad state",
    ];
    prints_in_order(&strata!["prove", WHEELS, "--open"].batch(&script).run().exits(1), &wanted);
    prints_in_order(
        &debug(&recording, "goto end; goto 7").run().success(),
        &["step 975984691386", "step 7,"],
    );
    let tasks = strata!["prove", "tests/languages/rwb/tasks_huge_offsets.rwb", "--open"];
    tasks
        .batch("goto 10000000000; print Task[0].age")
        .run()
        .exits(1)
        .prints(&format!("age = {}", (10_000_000_000u64 - 7) % 401));
}

#[test]
fn the_screen_shows_threads_and_events() {
    let screen = Screen::start(&strata![TOY], 160, 45);
    screen
        .wait_for("thread Counter")
        .enter("step zero")
        .wait_for("step 1, tick")
        .wait_for("one = requested by Counter(2)");
}
