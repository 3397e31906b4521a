//! The full-screen debugger and the plain prompt, in a real terminal.

use std::path::PathBuf;

use strata_tests::{Guest, Invocation, Screen, strata};

fn abs() -> Invocation {
    strata!["examples/abs.tril", "--args", "-5"]
}

fn open(invocation: &Invocation, columns: u16, rows: u16) -> Screen {
    let screen = Screen::start(invocation, columns, rows);
    screen.wait_for("? help");
    screen
}

#[track_caller]
fn wait_for_header(screen: &Screen, parts: &[&str]) {
    let has_parts = |text: &str| {
        parts.iter().all(|part| text.lines().next().is_some_and(|header| header.contains(part)))
    };
    screen.wait_until(&parts.join(", "), has_parts);
}

fn assembled(code: &str) -> PathBuf {
    Guest::linux(Guest::text("guest.S", &format!(".globl _start\n_start:\n{code}\n"))).build()
}

#[test]
fn the_three_strata_are_side_by_side_at_any_size() {
    let screen = open(&abs(), 80, 24);
    for (columns, rows) in [(80, 24), (200, 55), (120, 35), (80, 24)] {
        screen.resize(columns, rows).wait_until("the strata, each with its place marked", |text| {
            let titles = text.lines().nth(1).unwrap_or_default();
            ["TRIL", "Machine", "Sail"].iter().all(|title| titles.contains(title))
                && text.matches('▷').count() == 2
                && text
                    .lines()
                    .nth(usize::from(rows) - 1)
                    .is_some_and(|keys| keys.starts_with("? help"))
        });
        wait_for_header(&screen, &["source", "concrete", "tick 0", "built-in"]);
    }
    screen.resize(30, 8).wait_for("Too small").resize(80, 24).wait_for("Timeline");
}

#[test]
fn steps_go_both_ways_in_every_stratum() {
    let screen = open(&abs(), 120, 35);
    wait_for_header(screen.enter("step"), &["source", "tick 1 "]);
    wait_for_header(screen.enter("descend"), &["machine", "tick 1 "]);
    wait_for_header(screen.press("Left"), &["machine", "tick 0 "]);
    wait_for_header(screen.press("Right F4"), &["sail", "tick 1"]);
    screen.wait_for("▶ Sail").wait_for("Sail: ");
    wait_for_header(screen.press("F3 F3").enter("rs"), &["source", "tick 0 "]);
}

#[test]
fn one_key_opens_the_counterexample() {
    let screen = open(&abs(), 120, 35);
    screen.enter("prove output nonnegative").wait_for("UNSAFE").wait_for("F9 open counterexample");
    screen.press("F9").wait_for("a0  0x8000000000000000");
}

#[test]
fn a_symbolic_register_shows_its_term() {
    let screen = open(&strata![assembled("addi x1,x1,1\nebreak")], 80, 24);
    screen.enter("symbolize $x1 a").enter("stepi").wait_for("*ra  a + 1");
    assert!(!screen.text().contains("illegal"), "the file's headers are not code");
    wait_for_header(&screen, &["symbolic"]);
}

#[test]
fn paths_and_core_ml_have_their_views() {
    let screen = open(&abs(), 120, 35);
    screen.enter("symbolize $a0 x").enter("explore").wait_for("─ Paths").wait_for("x > 0");
    screen.enter("goto start").enter("mode algebraic").wait_for("─ Core ML").wait_for("bv64");
}

#[test]
fn c_has_its_variables_frames_origins_and_console() {
    let screen = open(&strata![Guest::linux("tests/programs/debug/shapes.c").build()], 132, 40);
    screen.enter("break clamp").enter("continue").wait_for("●▶21").wait_for(" hi = 20");
    screen.press("F2").wait_for("#2 push").enter("up").wait_for("Source shapes.c:29");
    screen.enter("origin v").wait_for("origin of v:").press("Escape").wait_for("Timeline");
    screen.enter("delete").enter("continue").wait_for("┃ 42 2 18 201");
    wait_for_header(&screen, &["exited with status 0"]);
}

#[test]
fn a_race_opens_with_a_column_for_each_hart() {
    let elf = Guest::linux("tests/programs/races/publish.c").flags("-O2 -nostdlib -Wl,-e,thread0");
    let race = strata!["race", elf.flags("-Wl,--no-relax").build(), "--debug"]
        .args(["--thread", "thread0", "--thread", "thread1"])
        .args(["--forbid", "seen_object == 1 && seen_class != 42"]);
    let screen = open(&race, 120, 50);
    screen.wait_until("both harts in one row", |text| {
        text.lines().any(|row| row.contains("hart 0: thread0") && row.contains("hart 1: thread1"))
    });
    screen.wait_for("▶ 1. store root").wait_for("[reordered").wait_for("no rule orders them");
    screen.press("Tab Down Down Enter").wait_for("▶ 2. load root");
    wait_for_header(screen.press("d d"), &["sail", "hart 1"]);
    wait_for_header(screen.press("c"), &["machine", "returned"]);
    wait_for_header(screen.press("C"), &["sail", "tick 0"]);
}

#[test]
fn the_command_line_completes_suggests_recalls_and_repeats() {
    let screen = open(&abs(), 120, 35);
    screen.type_text("rev").press("Tab").wait_for("(strata) reverse-").wait_for("reverse-finish");
    screen.press("C-c").enter("stpe").wait_for("`step`?");
    wait_for_header(screen.enter("stepi").press("Enter"), &["tick 2 "]);
    screen.press("Up Up").wait_for("(strata) stpe");
    screen.press("C-u ?").wait_for("Anywhere").press("q").wait_for("Timeline");
}

#[test]
fn a_pane_sets_a_breakpoint_and_the_mouse_scrubs() {
    let screen = open(&abs(), 120, 35);
    screen.press("Tab Tab Down Down b").wait_for("●").press("c").wait_for("breakpoint 1");
    let text = screen
        .press("b c")
        .wait_until("the end", |text| text.contains("returned 5") && !text.contains('●'));
    let timeline = text.lines().position(|line| line.contains("Timeline")).unwrap() as u16;
    wait_for_header(screen.click(0, timeline + 1), &["tick 0 "]);
    wait_for_header(screen.click(119, timeline + 1), &["tick 3 "]);
}

#[test]
fn an_endless_run_leaves_the_screen_alive_and_can_be_stopped() {
    let screen = open(&strata![assembled("1: addi a0,a0,1\nj 1b")], 80, 24);
    screen.enter("continue").wait_for("Ctrl-C stops").type_text("print").wait_for("(strata) print");
    screen.press("C-c").wait_for("interrupted");
    screen.press("C-u").enter("continue").wait_for("Ctrl-C stops").press("C-d").wait_for_exit(0);
}

#[test]
fn rows_of_history_are_listed_while_the_search_goes_on() {
    let screen = open(&strata![crate::control::endless_after_three_calls()], 80, 24);
    screen.enter("history calls work").wait_for("work(n=3) = 333").wait_for("3 found");
    screen.press("C-c").wait_for("interrupted").wait_for("work(n=3) = 333");
}

#[test]
fn a_guest_cannot_steer_the_terminal() {
    let code = "li a0,1\nlla a1,2f\nli a2,17\nli a7,64\necall\nli a7,93\necall\n2: .ascii \"\\033]2;stolen\\007\\033[2Jok\\n\"";
    let screen = open(&strata![assembled(code)], 120, 35);
    screen.enter("continue").wait_for(r"\u{1b}]2;stolen\u{7}\u{1b}[2Jok");
    assert_ne!(screen.query("#{pane_title}"), "stolen");
}

#[test]
fn no_color_leaves_no_colour() {
    let has_colour = |screen: Screen| screen.styled().contains("[38;");
    assert!(has_colour(open(&abs(), 80, 24)));
    assert!(!has_colour(open(&abs().env("NO_COLOR", "1"), 80, 24)));
}

#[test]
fn the_terminal_is_restored_on_every_exit() {
    open(&abs(), 80, 24).enter("quit").wait_for_exit(0);
    for (signal, status) in [("TERM", 143), ("HUP", 129), ("QUIT", 131), ("ABRT", 134)] {
        open(&abs(), 80, 24).signal(signal).wait_for_exit(status);
    }
}

#[test]
fn the_plain_prompt_completes_and_repeats() {
    let screen = Screen::start(&abs().arg("--plain"), 100, 30);
    screen.wait_for("(strata)").type_text("desc").press("Tab").wait_for("(strata) descend");
    let prompts =
        |count| screen.wait_until("a prompt", |text| text.matches("(strata)").count() == count);
    screen.press("Enter");
    prompts(2);
    screen.enter("step");
    prompts(3);
    screen.press("Enter");
    assert!(prompts(4).contains("tick 2 [machine]"));
    screen.press("C-d").wait_for_exit(0);
}

fn shapes(columns: u16, rows: u16) -> Screen {
    let screen =
        open(&strata![Guest::linux("tests/programs/debug/shapes.c").build()], columns, rows);
    screen.enter("break shapes.c:86").enter("continue").wait_for("breakpoint 1");
    screen
}

#[test]
fn values_unfold_and_stay_unfolded_and_members_complete() {
    let screen = shapes(200, 50);
    screen
        .wait_for("▸head = ")
        .type_text("print head->ne")
        .press("Tab")
        .wait_for("(strata) print head->next");
    screen.press("Escape").wait_until("an empty line", |text| !text.contains("print head"));
    screen.press("BTab BTab BTab").enter("/head =").wait_for("Space fold").press("Space");
    screen
        .wait_for("▾head = ")
        .wait_for("  ▸next = ")
        .press("n")
        .wait_for("shapes.c:87")
        .wait_for("  ▸next = ");
}

#[test]
fn any_source_is_opened_and_searched() {
    let screen = shapes(80, 24);
    screen
        .enter("open tests/programs/debug/objects.cc")
        .wait_for("Source objects.cc")
        .wait_for("#include <array>");
    screen
        .enter("/struct ring")
        .wait_for("struct Ring {")
        .press("n")
        .wait_for("Source shapes.c:87");
}

#[test]
fn panes_are_resized_hidden_and_remembered_and_tabs_keep_their_places() {
    let state = strata_tests::Scratch::new();
    let invocation = abs().env("XDG_STATE_HOME", state.folder());
    let titles = |text: &str| text.lines().nth(1).unwrap_or_default().to_owned();
    let tabs =
        |text: &str| text.lines().find_map(|line| Some(line[line.find(" Re Va")?..].to_owned()));
    let screen = open(&invocation, 80, 24);
    let before = screen.text();
    assert!(tabs(&before).is_some(), "{before}");
    assert_eq!(tabs(&screen.press("F2 F2").wait_for(" Backtrace ").text()), tabs(&before));
    screen.press("Tab Tab Tab x").wait_until("no Sail", |text| !titles(text).contains("Sail"));
    let even = titles(&screen.text()).find("Machine");
    let wider = screen
        .press("> >")
        .wait_until("a wider pane", |text| titles(text).find("Machine") > even.map(|at| at + 12));
    let again = open(&invocation, 80, 24);
    assert_eq!(titles(&again.text()), titles(&wider));
    again.press("Tab =").wait_until("the first layout", |text| titles(text) == titles(&before));
}
