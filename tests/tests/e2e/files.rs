//! A guest's files are the host's, a branch's are its own, and `strata record` loses nothing.

use std::fs;
use std::path::PathBuf;
use strata_tests::{Guest, Scratch, binary, debug, repository, strata, tool};

fn program(name: &str) -> PathBuf {
    Guest::linux(format!("tests/programs/linux/{name}.c")).flags("-O1 -w -pthread").build()
}

/// Each entry's name, kind, mode and contents.
fn describe(folder: &Scratch) -> String {
    let listing = "find . -mindepth 1 -printf '%p %y %m\\n' -type f -exec cksum {} + | sort";
    tool!["sh", "-c", listing].current_dir(folder.folder()).output()
}

#[test]
fn random_calls_give_what_they_give_on_the_host() {
    let (guest, built) = (program("random_files"), Scratch::new());
    let native = built.path("native");
    tool!["gcc", "-O1", "-w", repository("tests/programs/linux/random_files.c"), "-o", native]
        .output();
    for seed in (1..=8).map(|seed: u32| seed.to_string()) {
        let (ours, theirs, recording) = (Scratch::new(), Scratch::new(), built.path("run.strata"));
        let expected = tool![native, seed].current_dir(theirs.folder()).output();
        let actual = strata!["record", guest, "-o", recording, "--", seed]
            .current_dir(ours.folder())
            .output();
        let difference = actual.lines().zip(expected.lines()).find(|(ours, theirs)| ours != theirs);
        assert_eq!((difference, actual.len()), (None, expected.len()), "seed {seed}");
        assert_eq!(describe(&ours), describe(&theirs), "seed {seed}");
        assert!(strata!["run", recording].output() == expected, "seed {seed}");
    }
}

#[test]
fn system_v_ipc_splices_and_rare_calls_give_what_they_give_on_the_host() {
    let folder = Scratch::new();
    let (native, recording) = (folder.path("native"), folder.path("run.strata"));
    tool!["gcc", "-w", repository("tests/programs/linux/ipc.c"), "-o", native].output();
    let expected = tool![native].current_dir(folder.folder()).output();
    let record = strata!["record", program("ipc"), "-o", recording];
    assert_eq!(record.current_dir(folder.folder()).output(), expected);
    assert_eq!(strata!["run", recording].output(), expected);
}

#[test]
fn a_branch_has_its_own_files_offsets_and_pipes() {
    let folder = Scratch::new();
    folder.write("data", "0123456789");
    folder.write("kept", "");
    let script = "break decide; continue; continue; reverse-continue; set letter = 'b'; continue";
    let outcome = debug(program("branching"), script).current_dir(folder.folder()).run().success();
    outcome.prints("pi01ped23a a data kept.\n").prints("pi01ped23b a b moved.\n");
    assert_eq!(fs::read_to_string(folder.path("data")).unwrap(), "012345678a");
    assert!(folder.path("kept").exists() && !folder.path("b").exists());
}

#[test]
fn stdin_names_the_programs_input() {
    let (folder, source) =
        (Scratch::new(), "#include <stdio.h>\nint main(void) { return getchar(); }");
    let program = Guest::linux(Guest::text("first.c", source)).build();
    let given = folder.write("input", "A");
    debug(&program, "continue").arg("--stdin").arg(given).run().success().prints("status 65");
    strata!["run", program, "--stdin", folder.path("absent")].run().exits(2).complains("absent");
}

fn counted(lines: usize) -> String {
    (1..=lines).map(|line| format!("{line}\n")).collect()
}

#[test]
fn a_kill_loses_no_byte_and_leaves_a_recording() {
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..3 {
        let folder = Scratch::new();
        let running = strata!["record", program("steady"), "-o", "run.strata"]
            .current_dir(folder.folder())
            .spawn();
        running.wait_for(&format!("\n{}\n", random.u32(600..900)));
        running.signal("KILL");
        let (seen, written) =
            (running.wait().stdout, fs::read_to_string(folder.path("written")).unwrap());
        let count = u64::from_le_bytes(fs::read(folder.path("count")).unwrap().try_into().unwrap());
        assert!(written.starts_with(&seen) && count as usize >= written.lines().count());
        let replay =
            strata!["run", folder.path("run.strata")].run().exits(2).complains("unfinished");
        assert!(!replay.stdout.is_empty() && seen.starts_with(&replay.stdout));
    }
}

#[test]
fn ctrl_c_leaves_a_whole_recording() {
    let folder = Scratch::new();
    let recorder =
        tool!["env", "--default-signal", binary(), "record", program("steady"), "-o", "run.strata"];
    let running = recorder.current_dir(folder.folder()).spawn();
    running.wait_for("\n20\n");
    running.signal("INT");
    let first = running.wait().exits(130).complains("recorded");
    assert_eq!(strata!["run", folder.path("run.strata")].run().exits(130).stdout, first.stdout);
}

#[test]
fn a_full_disk_ends_the_recording_and_not_the_program() {
    let (folder, program) = (Scratch::new(), program("steady"));
    // In blocks of 512 bytes: room for the program, and for less than a megabyte of its log.
    let blocks = fs::metadata(&program).unwrap().len() / 512 + 1000;
    let cramped = tool!["sh", "-c", format!("ulimit -f {blocks}; exec \"$@\""), "sh", binary()];
    let recorder = cramped.arg("record").arg(program).args(["-o", "run.strata", "--", "1000"]);
    recorder.current_dir(folder.folder()).run().exits(2).complains("only the start of the run");
    assert_eq!(fs::read_to_string(folder.path("written")).unwrap(), counted(1000));
    debug(folder.path("run.strata"), "continue").run().success().prints("end of history");
}

#[test]
fn a_long_recording_brings_checkpoints() {
    let source = "volatile long turns; int main(void) { while (turns < 300000000) turns++; }";
    let (program, folder) =
        (Guest::linux(Guest::text("long.c", source)).flags("-O1").build(), Scratch::new());
    let look = "goto 600000000; print turns; info registers";
    strata!["record", program, "-o", folder.path("run.strata")].output();
    // The evaluator alone would take minutes to get there from the start, so this must be a jump.
    let near = debug(folder.path("run.strata"), "goto 536870912; info checkpoints")
        .args(["--engine", "sail"]);
    near.run().success().prints("tick 536870912 ");
    let turns = |file: &PathBuf| {
        debug(file, look).output().lines().find(|it| it.starts_with("turns")).map(str::to_owned)
    };
    assert!(turns(&program).is_some() && turns(&program) == turns(&folder.path("run.strata")));
}

#[test]
fn a_program_of_the_host_runs_once_and_its_output_is_recorded() {
    let folder = Scratch::new();
    let script = "break main; continue; continue; reverse-continue; continue; save run.strata; reverse-continue; set loose = 1; continue";
    let session =
        debug(program("tasks"), script).args(["--", "host"]).current_dir(folder.folder()).run();
    session
        .success()
        .prints("from the host\nstatus 5\n")
        .prints("which a branch of history cannot do");
    assert_eq!(
        strata!["run", "run.strata"].current_dir(folder.folder()).output(),
        "from the host\nstatus 5\n"
    );
    assert_eq!(fs::read_to_string(folder.path("made")).unwrap(), "x\n");
}

#[test]
fn a_deadlock_says_who_waits_for_whom() {
    let outcome = strata!["run", program("tasks"), "--", "deadlock"].run().exits(2);
    let outcome = outcome.complains("deadlock: thread 1 waits for the end of thread 2");
    outcome.complains("which thread 3 holds; thread 3 waits").complains("which thread 2 holds");
}

#[test]
fn chaos_is_tried_until_the_program_fails() {
    let (folder, program) = (Scratch::new(), program("tasks"));
    let recording = folder.path("race.strata");
    let search =
        strata!["record", program, "-o", recording, "--chaos", "until-failure", "--", "race"];
    let found = search.run().exits(1);
    strata!["run", recording].run().exits(1);
    let seed = found.stderr.split("--chaos ").nth(1).and_then(|rest| rest.lines().next()).unwrap();
    let again =
        strata!["record", program, "-o", recording, "--chaos", seed, "--", "race"].run().exits(1);
    assert_eq!(again.stderr.split(" in ").next(), found.stderr.split(" in ").next());
}
