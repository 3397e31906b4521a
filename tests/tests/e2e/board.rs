//! The `virt` board: its devices, its history, and debugging a kernel on it. Each firmware checks
//! what the manuals say, and those that QEMU can run are run there too.

use std::fs;
use std::path::{Path, PathBuf};
use strata_tests::target::Qemu;
use strata_tests::{Guest, Invocation, Scratch, Screen, outside, repository, strata, tool};

const THREE_BOOTS: &str = "boot 1\nboot 2\nboot 3\n";

fn firmware_at(name: &str, base: u64, flags: &str) -> PathBuf {
    let link = format!("-Wl,--defsym=base={base:#x},--no-warn-rwx-segments");
    Guest::bare(format!("tests/programs/board/{name}.c"))
        .flags(&format!(
            "-march=rv64imac_zicsr_zifencei -mabi=lp64 -O1 -ffreestanding {link} {flags} -T"
        ))
        .arg(repository("tests/programs/board/board.ld"))
        .build()
}

pub fn firmware(name: &str) -> PathBuf {
    firmware_at(name, 0x8000_0000, "")
}

fn board(command: &str, file: &Path) -> Invocation {
    strata![command, file, "--platform", "virt"]
}

/// The example kernel's panic, recorded.
fn panic_recording(scratch: &Scratch) -> PathBuf {
    let flags = "-march=rv64gc -mabi=lp64d -ffreestanding -Wl,--no-relax -Ttext=0x80000000";
    let (kernel, path) =
        (Guest::bare("examples/panic.c").flags(flags).build(), scratch.path("panic"));
    let record = board("record", &kernel).args(["--harts", "2", "-o"]).arg(&path);
    record.stdin("housekeeping\n").run().exits(1).prints("panic: page fault");
    path
}

#[track_caller]
fn in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}")).1
    });
}

fn check_firmware(model: &[&str]) {
    let run =
        |name, options: &[&str]| board("run", &firmware(name)).args(options).args(model).output();
    assert_eq!(run("device-tree", &["--harts", "3", "--ram", "96M"]), "3 harts, 96 MiB\n");
    assert_eq!(run("harts-ipi", &["--harts", "4"]), "01230123012301230123 80000\n");
    assert_eq!(run("sstc", &[]), "6 ticks\n");
    assert_eq!(run("paging", &[]), "ok\n");
    assert!(run("devices", &[]).starts_with("noise "));
    let reset = board("run", &firmware("reset")).args(["--harts", "2"]).args(model);
    reset.run().exits(5).prints(THREE_BOOTS);
}

#[test]
fn firmware_finds_the_board_as_the_manuals_give_it() {
    check_firmware(&[]);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_runs_the_same_firmware() {
    check_firmware(&["--spec", outside("SAIL_RISCV").to_str().unwrap()]);
}

#[test]
fn qemu_runs_that_firmware_alike() {
    for (name, harts, output) in
        [("harts-ipi", "4", "01230123012301230123 80000"), ("sstc", "1", "6 ticks")]
    {
        let fixed = "-M virt -bios none -display none -monitor none -serial stdio -smp".split(' ');
        tool!["qemu-system-riscv64", "-kernel", firmware(name)]
            .args(fixed)
            .arg(harts)
            .run()
            .success()
            .prints(output);
    }
}

#[test]
fn an_isa_string_switches_the_supervisor_extensions_off() {
    for (name, isa) in [("paging", "rv64gc_svinval_svnapot_svpbmt_svadu_sv48"), ("sstc", "rv64gc")]
    {
        board("run", &firmware(name)).args(["--isa", isa]).run().exits(1).prints("not so");
    }
}

#[test]
fn both_engines_take_each_interrupt_at_the_same_tick() {
    for (name, harts) in [("sstc", "1"), ("relay", "3")] {
        let run = |engine| {
            board("run", &firmware(name)).args(["--json", "--harts", harts, "--engine", engine])
        };
        assert_eq!(run("jit").output(), run("sail").output(), "{name}");
    }
}

#[test]
fn a_reset_boots_again_as_on_qemu_and_is_part_of_history() {
    let (scratch, elf) = (Scratch::new(), firmware("reset"));
    let qemu = "-M virt -bios none -display none -monitor none -serial stdio -smp 2".split(' ');
    tool!["qemu-system-riscv64", "-kernel", elf].args(qemu).run().exits(5).prints(THREE_BOOTS);
    let record =
        |name: &str| board("record", &elf).args(["--harts", "2", "-o"]).arg(scratch.path(name));
    record("all").run().exits(5).prints(THREE_BOOTS);
    strata!["run", scratch.path("all"), "--engine", "sail"].run().exits(5).prints(THREE_BOOTS);
    let script = "goto end; watch *(u64*)0x81000000; reverse-continue 2; print *(u64*)0x81000000 + 100; delete; continue";
    strata_tests::debug(scratch.path("all"), script).run().prints("= 101").prints("status 5");

    assert_eq!(record("one").arg("--no-reboot").output(), "boot 1\n");
    assert_eq!(strata!["run", scratch.path("one")].output(), "boot 1\n");
}

#[test]
fn why_names_the_pmp_entry_that_refused_a_store() {
    let session = board("debug", &firmware("refused")).batch("break handler; continue; up; why");
    in_order(
        &session.output(),
        &["store access fault", "the PMP entry is not writable", "i = 1", "entry = 0x19"],
    );
}

#[test]
fn with_svade_software_marks_page_table_entries() {
    let run = |isa| board("run", &firmware("mapped")).args(["--isa", isa]).run().exits(25).stdout;
    assert_eq!([run("rv64gcv"), run("rv64gcv_svade"), run("rv64gcv_svadu")], ["", "AD", ""]);
}

#[test]
fn origin_follows_a_lane_through_a_vector_store_with_paging_on() {
    let output = board("debug", &firmware("mapped"))
        .batch("break done; continue; origin sums[2]; origin $v1[2]")
        .output();
    in_order(&output, &["vse32.v", "$v2[2]", "vadd.vi", "vle32.v", "0x16", "mapped.c:22", ",22 "]);
    assert!(!output.contains("mapped.c:21"), "{output}");
}

#[test]
fn a_chaos_seed_gives_one_schedule() {
    let ticks = |seed: &str| {
        let run = board("run", &firmware("harts-ipi")).args(["--harts", "4", "--chaos", seed]);
        run.json().pop().unwrap()["instructions"].as_u64().unwrap()
    };
    assert_eq!(ticks("1"), ticks("1"));
    assert_ne!(ticks("1"), ticks("2"));
}

#[test]
fn input_that_is_piped_early_is_not_lost() {
    board("run", &firmware("echo")).stdin("early\nq").run().exits(7).prints("> EARLY\r\n> ");
    board("run", &firmware("plic-uart"))
        .stdin("one\n")
        .run()
        .exits(2)
        .prints("ONE")
        .complains("can never come");
    let typed = board("debug", &firmware("echo")).batch("console hi; console q; continue");
    typed.run().prints("> HI\n> ").prints("status 7");
}

#[test]
fn a_drive_changes_only_when_asked_and_replays_without_its_file() {
    let scratch = Scratch::new();
    let contents: String =
        (0..64).map(|sector| format!("{:512}", format!("sector {sector:02}"))).collect();
    let (disk, recording) = (scratch.write("disk", &contents), scratch.path("run"));
    let with_drive = |command| board(command, &firmware("virtio-blk")).arg("--drive").arg(&disk);
    let expected = "64 sectors\nsector 41\nsector 40\nchanged41\n";
    assert_eq!(with_drive("record").arg("-o").arg(&recording).output(), expected);
    with_drive("debug")
        .arg("--keep-writes")
        .batch("continue")
        .run()
        .exits(2)
        .complains("--keep-writes");
    assert_eq!(fs::read_to_string(&disk).unwrap(), contents);
    assert_eq!(with_drive("run").arg("--keep-writes").output(), expected);
    assert_eq!(fs::read_to_string(&disk).unwrap(), contents.replace("sector 41", "changed41"));
    fs::remove_file(&disk).unwrap();
    assert_eq!(strata!["run", recording].output(), expected);
    let origin = strata_tests::debug(&recording, "goto end; origin data[8]").run();
    origin.success().prints("from outside");
}

#[test]
fn entropy_differs_between_runs_and_not_in_a_replay() {
    let (scratch, elf) = (Scratch::new(), firmware("devices"));
    let first = board("record", &elf).arg("-o").arg(scratch.path("run")).output();
    assert_eq!(strata!["run", scratch.path("run")].output(), first);
    assert_ne!(board("run", &elf).output(), first);
}

#[test]
fn random_moves_among_harts_reach_the_states_of_the_first_run() {
    let (mut random, elf) = (fastrand::Rng::with_seed(19), firmware("harts-ipi"));
    let mut ticks: Vec<u64> = (0..40).map(|_| random.u64(1..600_000)).collect();
    ticks.sort_unstable();
    let first = ticks.clone();
    random.shuffle(&mut ticks);
    let look = |tick: &u64| format!("goto {tick}; thread apply all info registers; info digest;");
    let script: String = first.iter().chain(&ticks).map(look).collect();
    let replies = board("debug", &elf).args(["--harts", "4", "--chaos", "3"]).batch(&script).json();
    let replies: Vec<_> = replies.iter().filter(|reply| reply.get("command").is_some()).collect();
    let states: Vec<_> =
        replies.chunks(3).map(|it| (&it[0]["tick"], &it[1]["blocks"], &it[2]["digest"])).collect();
    assert!(
        states.iter().all(|state| !state.1.is_null() && !state.2.is_null()),
        "{:?}",
        &replies[..3]
    );
    assert_ne!(states[0].2, states[first.len() - 1].2);
    for state in &states[first.len()..] {
        assert_eq!(Some(state), states.iter().find(|earlier| earlier.0 == state.0));
    }
}

#[test]
fn bad_boards_are_refused_with_the_cause() {
    let (scratch, elf) = (Scratch::new(), firmware("echo"));
    let mut linux = [0; 64];
    linux[56..60].copy_from_slice(b"RSC\x05");
    let [linux, gzip, qcow] = [("Image", &linux[..]), ("z", b"\x1f\x8b\x08"), ("q", b"QFI\xfb")]
        .map(|(name, bytes)| scratch.write(name, bytes));
    for (run, cause) in [
        (board("run", &elf).args(["--harts", "9"]), "from 1 to 8"),
        (board("run", &elf).args(["--ram", "8K"]), "--ram sets its size"),
        (board("run", &elf).arg("--bios").arg(&elf), "is from 0x80000000"),
        (board("run", &elf).arg("--drive").arg(&qcow), "qcow2"),
        (board("run", &elf).arg("--drive").arg(scratch.folder()), "neither a regular file"),
        (board("run", &firmware_at("echo", 0x1_0000, "")), "outside the board's RAM"),
        (strata!["run", "--kernel", linux], "needs firmware"),
        (strata!["run", "--kernel", gzip], "gunzip"),
        (strata!["run", elf, "--platform", "bare", "--harts", "2"], "--platform virt"),
    ] {
        run.run().exits(2).complains(cause);
    }
}

#[test]
fn a_backtrace_crosses_nested_traps_and_why_explains_the_one_selected() {
    let scratch = Scratch::new();
    let script = "goto end; backtrace; frame 3; print task->name; why; info threads";
    let output = strata_tests::debug(panic_recording(&scratch), script).output();
    let frames = [
        "panic",
        "trap",
        "<load page fault",
        "account",
        "trap",
        "<supervisor timer interrupt",
        "idle",
        "main",
    ];
    in_order(&output, &frames);
    in_order(
        &output,
        &["\"housekee", "load page fault", "not valid", "page walk", "hart 1", "an interrupt"],
    );
}

#[test]
fn a_store_through_another_mapping_on_another_hart_is_found() {
    let scratch = Scratch::new();
    let recording = panic_recording(&scratch);
    for watch in [
        "watch task.clock",
        "watch -physical task.clock",
        "watch *(u64*)($physical + (u64)&task.clock)",
    ] {
        let script = format!("goto end; {watch}; reverse-continue; backtrace");
        in_order(
            &strata_tests::debug(&recording, &script).output(),
            &["watchpoint 1", "read_name"],
        );
    }
    let output = strata_tests::debug(&recording, "goto end; origin task.name[2]").output();
    in_order(&output, &["origin of", "read_name", "copied 0x75", "a device"]);
}

#[test]
fn symbols_come_from_the_firmware_the_kernel_and_added_files() {
    let scratch = Scratch::new();
    let (bios, kernel) = (firmware("calls"), firmware_at("calls", 0x8020_0000, "-DPAYLOAD"));
    let session = |kernel: &Path, script| {
        strata!["debug", "--bios", bios, "--kernel", kernel].batch(script).output()
    };
    let crossing = ["serve", "entry", "<environment call from supervisor mode", "ask", "main"];
    in_order(&session(&kernel, "break serve; continue 2; backtrace"), &crossing);
    in_order(&session(&kernel, "break *leaving; continue; backtrace"), &crossing[2..]);

    let raw = scratch.path("Image");
    tool!["riscv64-unknown-elf-objcopy", "-O", "binary", kernel, raw].output();
    let list = tool!["riscv64-unknown-elf-nm", kernel].output();
    let map = scratch.write("System.map", format!("\u{feff}{}", list.replace('\n', "\r\n")));
    let high = firmware_at("calls", 0xffff_ffff_8000_0000, "-DPAYLOAD");
    let files = [
        map.display().to_string(),
        format!("{} 0x80200000", high.display()),
        format!("{} -o 0x80200000 - 0xffffffff80000000", high.display()),
    ];
    let scripts =
        files.map(|file| format!("add-symbol-file {file}; break serve; continue; backtrace"));
    scripts.iter().for_each(|script| in_order(&session(&raw, script), &crossing));
    let broken = scratch.write("broken", "80200000 T start\nnonsense\n");
    board("debug", &bios)
        .batch(&format!("add-symbol-file {}", broken.display()))
        .run()
        .exits(1)
        .complains("broken:2");
}

#[test]
fn a_recording_keeps_every_files_symbols() {
    let scratch = Scratch::new();
    let built = [firmware("calls"), firmware_at("calls", 0x8020_0000, "-DPAYLOAD")];
    let high = firmware_at("calls", 0xffff_ffff_8000_0000, "-DPAYLOAD");
    for (file, name) in built.iter().chain([&high]).zip(["bios", "kernel", "high"]) {
        fs::copy(file, scratch.path(name)).unwrap();
    }
    tool!["riscv64-unknown-elf-objcopy", "-O", "binary", built[1], scratch.path("Image")].output();
    scratch.write("map", "80500000 T lonely\n80500010 T next\n");
    let here = |run: Invocation| run.current_dir(scratch.folder()).run();
    here(strata!["record", "-o", "one", "--bios", "bios", "--kernel", "kernel"])
        .complains("symbol files: bios");
    let add = "add-symbol-file high 0x80200000; add-symbol-file map -o 0x100; continue; save two";
    here(strata!["debug", "--bios", "bios", "--kernel", "Image"].batch(add))
        .success()
        .prints("symbol files: high, map");
    ["bios", "kernel", "high", "map"]
        .iter()
        .for_each(|name| fs::remove_file(scratch.path(name)).unwrap());

    let crossing = ["serve", "entry", "<environment call from supervisor mode", "ask", "main"];
    for recording in ["one", "two"] {
        let session = strata!["debug", recording].batch("break serve; continue; backtrace");
        in_order(&here(session).success().stdout, &crossing);
    }
    let change = "info symbol 0x80500104; remove-symbol-file high; save three";
    here(strata!["debug", "two"].batch(change))
        .success()
        .prints("lonely+4")
        .prints("symbol files: map\n");
    here(strata!["debug", "three"].batch("info symbol 0x80500104")).success().prints("lonely+4");
}

#[test]
fn a_digest_covers_memory() {
    let script = "stepi 100; info digest; set var *(char*)0x81234567 = 1; info digest";
    let replies = board("debug", &firmware("echo")).batch(script).json();
    let digests: Vec<_> = replies.iter().filter_map(|reply| reply["digest"].as_str()).collect();
    assert!(matches!(digests[..], [before, after] if before != after), "{replies:?}");
}

#[test]
fn the_symbolic_mode_follows_page_tables() {
    let script = "break judge; continue; mode symbolic; symbolize *number n; reach found; concretize; print guess; continue";
    board("debug", &firmware("guess"))
        .batch(script)
        .run()
        .success()
        .prints("{42, 126}")
        .prints("status 9");
}

#[test]
fn lockstep_takes_every_hart_in_turn() {
    let (scratch, elf) = (Scratch::new(), firmware("relay"));
    let lockstep = |cpu: &str, options: &[&str]| {
        let qemu = Qemu::system(64, &[&"-smp", &"3", &"-cpu", &cpu, &"-kernel", &elf]);
        let run = strata!["lockstep", elf, "--target", qemu.socket].args(options);
        run.current_dir(scratch.folder()).run()
    };
    let agreed = lockstep("rv64", &["--record", "run"]).success().prints("switched off").stdout;
    strata!["lockstep", scratch.path("run")].run().success().prints(agreed.lines().last().unwrap());
    lockstep("rv64", &["--stride"]).success().prints("switched off");
    lockstep("rv64,zba=false", &[]).exits(1).prints("in thread 3").prints("sh1add");
}

#[test]
fn a_terminal_is_the_console() {
    let screen = Screen::start(&board("run", &firmware("echo")), 80, 24);
    screen.wait_for("\n>").type_text("hi").press("C-c").wait_for("> HI<interrupt>");
    screen.press("C-a x").wait_for_exit(130);
}

#[test]
fn the_screen_has_a_console_to_type_at() {
    let screen = Screen::start(&board("debug", &firmware("echo")), 100, 30);
    screen
        .wait_for("Ctrl-T")
        .press("C-t")
        .wait_for("every other key")
        .enter("next")
        .wait_for("> NEXT");
    screen.press("C-t").wait_for("interrupted").enter("goto 0");
    screen.wait_until("the console as it was", |text| !text.contains("NEXT"));
    screen.enter("quit").wait_for_exit(0);
}
