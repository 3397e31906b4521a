//! RWB's plain search beside SPIN, if that is installed, and what each lemma saves.

use std::fmt::Write;

use strata_base::Source;
use strata_languages::rwb::{self, Behaviour, Local, Program};
use strata_tests::bench::{median_run, print_header, print_row, seconds, selected};
use strata_tests::{Outcome, Scratch, installed, repository, strata, tool};

const RUNS: usize = 3;
/// How long plain search gets on a case that needs a lemma.
const PATIENCE: &str = "10";

fn main() {
    if installed("spin") && selected("spin") {
        beside_spin();
    }
    if selected("lemmas") {
        lemmas();
    }
}

fn case(name: &str) -> String {
    format!("tests/languages/rwb/{name}.rwb")
}

fn megabytes(outcome: &Outcome) -> String {
    format!("{} MB", outcome.peak_memory >> 20)
}

fn beside_spin() {
    print_header(&[
        "Case",
        "States",
        "strata",
        "Memory",
        "SPIN's build",
        "Its memory",
        "Its search",
        "Its memory",
    ]);
    let cases = [
        ("bit_peterson", 0),
        ("philosophers", 1),
        ("ttt_complete", 0),
        ("trap_tasks_maintenance", 1),
        ("philosophers_eleven", 0),
    ];
    for (name, status) in cases {
        let ours = median_run(&strata!["prove", case(name), "--json"], status, RUNS);
        let plain = strata!["prove", case(name), "--json", "--no-lemmas"].run().json().remove(0);
        let scratch = Scratch::new();
        scratch.write(
            "model.pml",
            promela(&rwb::read(&Source::read(&repository(case(name))).unwrap()).unwrap()),
        );
        let build = tool![
            "sh",
            "-c",
            "spin -a model.pml && gcc -O2 -DBFS -DSAFETY -DNOREDUCE -o pan pan.c"
        ];
        let built = build.current_dir(scratch.folder()).run().success();
        let pan =
            tool![scratch.path("pan"), "-w20", if name == "ttt_complete" { "-E" } else { "-n" }];
        let searched = median_run(&pan.current_dir(scratch.folder()), 0, RUNS)
            .prints(&format!("errors: {status}"));
        assert!(
            status == 1
                || searched.stdout.contains(&format!(" {} states, stored", plain["states"])),
            "{}",
            searched.stdout
        );
        let [time, build, search] =
            [&ours, &built, &searched].map(|outcome| seconds(outcome.elapsed));
        print_row(&[
            name,
            &plain["states"].to_string(),
            &time,
            &megabytes(&ours),
            &build,
            &megabytes(&built),
            &search,
            &megabytes(&searched),
        ]);
    }
}

fn lemmas() {
    print_header(&["Case", "States", "Time", "States with --no-lemmas", "Time"]);
    for name in [
        "looped_coprime",
        "looped_gap",
        "array_fixed",
        "ttt_missing_upper_row",
        "tasks_huge_offsets",
        "tasks_edf_huge",
    ] {
        let prove = strata!["prove", case(name), "--json", "--timeout", PATIENCE];
        let [with, without] = [prove.clone(), prove.arg("--no-lemmas")].map(|command| {
            let outcome = command.run();
            let undecided = if outcome.status == 3 { ", UNKNOWN" } else { "" };
            [format!("{}{undecided}", outcome.json()[0]["states"]), seconds(outcome.elapsed)]
        });
        print_row(&[name, &with[0], &with[1], &without[0], &without[1]]);
    }
}

/// A thread's local states, each with what it does there.
fn own_graph(program: &Program, thread: usize) -> Vec<(Local, Behaviour)> {
    let (mut graph, mut pending) =
        (Vec::<(Local, Behaviour)>::new(), vec![program.threads[thread].first.clone()]);
    while let Some(local) = pending.pop() {
        if graph.iter().all(|(seen, _)| *seen != local) {
            let behaviour = program.behaviour(thread, &local);
            let open =
                behaviour.moves.iter().filter(|(events, _)| !events.is_subset(&behaviour.blocks));
            pending.extend(open.map(|(_, next)| next.clone()));
            graph.push((local, behaviour));
        }
    }
    graph
}

/// A byte for each thread's place in its own graph, and one `d_step` for each event.
fn promela(program: &Program) -> String {
    let graphs: Vec<_> =
        (0..program.threads.len()).map(|thread| own_graph(program, thread)).collect();
    let nodes = || {
        (0..graphs.len())
            .flat_map(|thread| (0..graphs[thread].len()).map(move |node| (thread, node)))
    };
    let any = |holds: &dyn Fn(&Behaviour) -> bool| {
        let chosen = nodes().filter(|&(thread, node)| holds(&graphs[thread][node].1));
        chosen
            .fold("0".to_owned(), |test, (thread, node)| format!("{test} || s[{thread}] == {node}"))
    };
    let mut text = format!("byte s[{}];\nactive proctype run_all() {{ do\n", graphs.len());
    for event in 0..program.event_count() {
        write!(
            text,
            ":: d_step {{ ({}) && !({}) ->",
            any(&|it| it.requests[event]),
            any(&|it| it.blocks[event])
        )
        .unwrap();
        for (thread, graph) in graphs.iter().enumerate() {
            let mut next = format!("s[{thread}]");
            for (node, (_, behaviour)) in
                graph.iter().enumerate().filter(|(_, (_, it))| !it.blocks[event])
            {
                let target = behaviour.moves.iter().find(|(events, _)| events[event]);
                if let Some(to) =
                    target.and_then(|(_, to)| graph.iter().position(|(local, _)| local == to))
                {
                    next = format!("(s[{thread}] == {node} -> {to} : {next})");
                }
            }
            if next.starts_with('(') {
                write!(text, " s[{thread}] = {next};").unwrap();
            }
        }
        writeln!(text, " assert(!({})) }}", any(&|it| it.is_bad)).unwrap();
    }
    text + "od }\n"
}
