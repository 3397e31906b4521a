//! Recordings: what they carry, what they refuse, and that a save is all or nothing.

use crate::travel::{LONG, SHORT, printed, session, ticker, wanderer};
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use strata_tests::{Guest, Outcome, Scratch, binary, debug, outside, repository, strata, tool};

/// A folder that holds nothing but a recording of the wanderer, and what that run printed.
fn recorded(script: &str) -> (Scratch, PathBuf, String) {
    let (here, elsewhere) = (Scratch::new(), Scratch::new());
    let program = here.write("wander", fs::read(wanderer(SHORT)).unwrap());
    let outcome = session(&program, &here, &format!("{script}; save run.strata")).run().success();
    let recording = elsewhere.write("copy", fs::read(here.path("run.strata")).unwrap());
    (elsewhere, recording, printed(&outcome))
}

fn names(folder: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(folder.folder()).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_recording_opens_without_the_program_or_its_input() {
    let (folder, recording, output) =
        recorded("break one_round if round == 3; continue; bookmark third; delete; continue");
    let script = "goto third; backtrace; list; continue; info model";
    let outcome = debug(&recording, script).current_dir(folder.folder()).run().success();
    let outcome = outcome.prints("one_round (round=3)").prints("SYSTEM(GETRANDOM");
    let outcome = outcome.prints("exited with status 7").prints("recorded on built-in");
    assert!(!outcome.stdout.contains("departs"), "{outcome}");
    let replay = strata!["run", recording].current_dir(folder.folder()).run().exits(7);
    assert_eq!(replay.stdout, output);
    assert_eq!(names(&folder), ["copy"]);
}

#[test]
fn a_recording_carries_a_dynamic_programs_libraries() {
    let (program, folder) =
        (Guest::dynamic("tests/programs/bench/hash.c").flags("-O1").build(), Scratch::new());
    let saving = debug(program, "continue; save run.strata").args(["--", "2"]);
    saving.current_dir(folder.folder()).output();
    let replay = debug(folder.path("run.strata"), "continue; break exit; reverse-continue; bt");
    let replay = replay.arg("--sysroot").arg(folder.path("nowhere")).run().success();
    replay.prints("exited with status 0").prints("in exit");
}

#[test]
fn a_recording_of_tril_keeps_its_source_and_arguments() {
    let folder = Scratch::new();
    let recording = folder.path("abs.strata");
    let script = format!("continue; save {}", recording.display());
    debug("examples/abs.tril", &script).args(["--args", "-5"]).output();
    debug(&recording, "print x; step").run().success().prints("x = -5").prints("abs.tril:");
    assert_eq!(strata!["run", recording].output(), "5\n");
}

#[test]
fn a_recording_never_reaches_the_host() {
    let (folder, recording, _) = recorded("stepi 20");
    folder.write("input", "what a replay must not read");
    let script = "continue; set $a1 = 0; continue; set branch-writes on";
    let outcome = debug(recording, script).current_dir(folder.folder()).run().exits(1);
    let outcome = outcome.prints("tick 20 ").prints("end of history").prints("branch 1 starts");
    outcome.prints("never asks the outside world").complains("never reaches the host");
    assert_eq!(names(&folder).len(), 2);
}

#[test]
fn branches_survive_being_saved_twice() {
    let (folder, recording, _) =
        recorded("continue; goto 5000; set state.mean = 0; set $tp = 77; continue; bookmark other");
    debug(recording, "goto 9; bookmark nine; save again").current_dir(folder.folder()).output();
    let script = "goto other; print $tp == 77; goto nine; goto 6000; print $tp == 0";
    let outcome = debug(folder.path("again"), script).run().success();
    let outcome = outcome.prints("branch 1, tick").prints("77 = 1").prints("0 = 1");
    assert!(!outcome.stdout.contains("departs"), "{outcome}");
}

#[test]
fn a_replay_that_departs_says_so() {
    let folder = Scratch::new();
    session(&ticker(SHORT), &folder, "continue; save run.strata").output();
    let (recording, other) = (folder.path("run.strata"), ["--isa", "rv32iac"]);
    let outcome = debug(&recording, "continue").args(other).run();
    outcome.prints("not exactly the model in use").prints("the replay departs from the recording");
    strata!["run", recording].args(other).run().exits(2).complains("departs from the recording");
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_and_built_in_models_replay_each_others_recordings() {
    let (folder, spec) = (Scratch::new(), outside("SAIL_RISCV"));
    let made = session(&wanderer(LONG), &folder, "continue; save run.strata").arg("--spec");
    let output = printed(&made.arg(&spec).run().success());
    let replay = strata!["run", folder.path("run.strata")].run().exits(7);
    assert_eq!(replay.stdout, output);
    debug(folder.path("run.strata"), "stepi").run().success().prints("recorded on sail-riscv");
    let (_folder, recording, output) = recorded("continue");
    assert_eq!(strata!["run", recording, "--spec", spec].run().exits(7).stdout, output);
}

/// All that the sample of a process holds, as `tests/recordings/make.sh` put it there.
#[track_caller]
fn check_process_sample(options: &[&OsStr]) -> Outcome {
    let sample = repository("tests/recordings/process-v1.strata");
    let output = fs::read_to_string(repository("tests/recordings/process-v1.txt")).unwrap();
    assert_eq!(strata!["run", sample].args(options).run().exits(7).stdout, output);
    let script = "goto third; backtrace; list; continue; goto other; print $tp == 77; info model";
    let outcome = debug(sample, script).args(options).run().success();
    assert!(!outcome.stdout.contains("departs"), "{outcome}");
    let outcome = outcome.prints("one_round (round=3)").prints("SYSTEM(GETRANDOM");
    let outcome = outcome.prints("exited with status 7").prints("branch 1, tick");
    outcome.prints("77 = 1").prints("recorded on built-in 0.1.0")
}

#[test]
fn the_samples_of_version_1_replay() {
    check_process_sample(&[]);
    let run = |name: &str| strata!["run", repository("tests/recordings").join(name)].output();
    let expected = fs::read_to_string(repository("tests/recordings/board-v1.txt")).unwrap();
    assert_eq!(run("board-v1.strata"), expected);
    assert_eq!(run("gcd-v1.strata"), "6\n");
}

#[test]
fn a_recording_opens_whole_on_a_model_whose_text_has_changed() {
    let folder = Scratch::new();
    let model = folder.path("model");
    tool!["cp", "-r", repository("specs/riscv"), model].output();
    let rename = r"find . -type f -exec sed -i 's/\bxs\b/integers/g; s/next_pc\b/successor/g' {} + &&
        sed -i 's/^successor =/next_pc =/' binding.toml";
    tool!["sh", "-c", rename].current_dir(&model).output();
    check_process_sample(&["--spec".as_ref(), model.as_ref()]).prints("not exactly the model");
}

#[test]
fn a_recording_of_another_architecture_names_its_model() {
    let folder = Scratch::new();
    let (recording, spec) = (folder.path("run.strata"), ["--spec", "examples/tiny"]);
    let script = format!("stepi 5; save {}", recording.display());
    debug("examples/tiny/triangle.bin", &script).args(spec).args(["--load-address", "0"]).output();
    debug(&recording, "continue").run().exits(2).complains("recorded on the model tiny");
    debug(&recording, "continue").args(spec).run().success().prints("tick 5 ");
}

#[test]
fn damage_is_refused_with_its_cause() {
    let (folder, recording, _) = recorded("continue");
    let whole = fs::read(recording).unwrap();
    let changed = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 2;
        bytes
    };
    for (bytes, cause) in [
        (whole[..5].to_vec(), "truncated"),
        (whole[..whole.len() - 1].to_vec(), "truncated"),
        (changed(7), "text mode"),
        (changed(12), "format version 0"),
        (changed(whole.len() / 2), "checksum"),
        ([&whole[..], b"more"].concat(), "follows its end mark"),
    ] {
        debug(folder.write("damaged", bytes), "continue").run().exits(2).complains(cause);
    }
}

#[test]
fn a_full_disk_leaves_the_earlier_file_whole() {
    let (folder, recording, _) = recorded("stepi 20");
    let earlier = fs::read(&recording).unwrap();
    let cramped = "trap '' XFSZ; ulimit -f 1; exec \"$@\"";
    let saving = tool!["sh", "-c", cramped, "sh", binary(), ticker(SHORT)];
    let outcome = saving.batch("stepi; save copy; stepi").current_dir(folder.folder()).run();
    outcome.exits(1).complains("cannot write copy").prints("tick 2 ");
    assert!(fs::read(&recording).unwrap() == earlier);
    assert_eq!(names(&folder), ["copy"]);
}

#[test]
fn a_kill_while_saving_leaves_a_whole_file() {
    let folder = Scratch::new();
    let saving = debug(ticker(LONG), &format!("stepi 9; {}", "save run.strata;".repeat(2000)));
    let saving = saving.current_dir(folder.folder());
    for _ in 0..5 {
        let running = saving.spawn();
        running.wait_for("saved 9 ticks");
        drop(running);
        debug(folder.path("run.strata"), "continue").run().success().prints("tick 9 ");
    }
}

#[test]
fn a_save_spares_the_program_and_follows_a_link() {
    let folder = Scratch::new();
    let program = folder.write("ticker", fs::read(ticker(SHORT)).unwrap());
    let target = folder.write("target", "");
    std::os::unix::fs::symlink(&target, folder.path("link")).unwrap();
    let saving = debug(program, "save ticker; save .; save nowhere/run; save link");
    let outcome = saving.current_dir(folder.folder()).run().exits(1);
    outcome.complains("is an input").complains("is a folder").complains("nowhere/run");
    debug(target, "when").output();
}

/// `tests/recordings/make-calls.sh` made these with the first release. Between them they make every
/// system call that it had.
const CALL_SAMPLES: [(&str, i32); 7] = [
    ("calls", 3),
    ("calls32", 3),
    ("dynamic", 3),
    ("branches", 3),
    ("fault", 139),
    ("clone", 2),
    ("exec", 2),
];

#[test]
fn every_system_call_of_format_1_replays_and_survives_being_saved_as_format_2() {
    let folder = Scratch::new();
    for (name, status) in CALL_SAMPLES {
        let sample = repository(format!("tests/recordings/{name}-v1.strata"));
        let expected = fs::read_to_string(sample.with_extension("txt")).unwrap();
        debug(&sample, "save again").current_dir(folder.folder()).output();
        assert_eq!(fs::read(folder.path("again")).unwrap()[12], 2);
        for recording in [sample, folder.path("again")] {
            let replay = strata!["run", recording].run().exits(status);
            assert_eq!(replay.stdout, expected, "{name}");
            assert!(!replay.stderr.contains("departs"), "{replay}");
        }
    }
}

#[test]
fn the_branches_of_format_1_are_whole() {
    let (sample, folder) = (repository("tests/recordings/branches-v1.strata"), Scratch::new());
    debug(&sample, "save again").current_dir(folder.folder()).output();
    let script =
        "goto first; goto second; print buffer[999] + 0; goto third; goto fourth; print $tp == 77";
    for recording in [sample, folder.path("again")] {
        let outcome = debug(recording, script).run().success();
        assert!(!outcome.stdout.contains("departs"), "{outcome}");
        let outcome = outcome.prints("branch 1, tick 2604116 ").prints("0 = 1\n");
        outcome.prints("branch 2, tick 204102 ").prints("branch 3, tick 60292 ").prints("77 = 1");
    }
    let library = debug(
        repository("tests/recordings/dynamic-v1.strata"),
        "continue; break triple; reverse-continue",
    );
    library.run().success().prints("in triple");
}
