//! The values and names of C, C++ and Rust. What is expected is what the programs put there.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use strata_tests::{Guest, Scratch, debug, strata, tool};

const OBJECTS: &str = "tests/programs/debug/objects.cc";
const LIBCXX: &str = "tests/programs/debug/libcxx.cc";
const METHODS: &str = "tests/programs/debug/methods.cc";
const RUST_FLAGS: &str = "--target riscv64gc-unknown-linux-gnu -g -Clinker=riscv64-linux-gnu-gcc -Ctarget-feature=+crt-static";
const COLLECTIONS: &str = "tests/programs/debug/collections.rs";

fn objects(flags: &str) -> PathBuf {
    Guest::with("riscv64-linux-gnu-g++", OBJECTS)
        .flags(&format!("-static -std=c++17 {flags}"))
        .build()
}

fn c(text: &str, flags: &str) -> PathBuf {
    Guest::linux(Guest::text("values.c", text)).flags(flags).build()
}

/// `FILE:LINE` of the line that ends with the comment `// mark`.
fn marked(source: &str, mark: &str) -> String {
    let text = std::fs::read_to_string(strata_tests::repository(source)).unwrap();
    let line = text.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap();
    format!("{}:{}", source.rsplit('/').next().unwrap(), line + 1)
}

fn replies(elf: &Path, script: &str) -> Vec<Value> {
    debug(elf, script).arg("--json").run().replies()
}

/// `…` stands for any text.
fn fits(pattern: &str, text: &str) -> bool {
    match pattern.split_once('…') {
        None => pattern == text,
        Some((first, rest)) => text.strip_prefix(first).is_some_and(|text| {
            (0..=text.len()).any(|at| text.get(at..).is_some_and(|text| fits(rest, text)))
        }),
    }
}

/// Runs `start`, then prints each expression, or runs it if it starts with `!`.
#[track_caller]
fn check(elf: &Path, start: &str, cases: &[(&str, &str)]) {
    let command = |text: &str| {
        text.strip_prefix('!').map_or(format!("; print {text}"), |it| format!("; {it}"))
    };
    let all = replies(
        elf,
        &format!("{start}{}", cases.iter().map(|it| command(it.0)).collect::<String>()),
    );
    let wrong: Vec<String> = (all[all.len() - cases.len()..].iter().zip(cases))
        .filter_map(|(reply, (text, expected))| {
            let found = ["value", "title", "message", "function"]
                .iter()
                .find_map(|key| reply[key].as_str());
            let found = found.map_or_else(|| format!("error: {}", reply["error"]), str::to_owned);
            (!fits(expected, &found)).then(|| format!("{text}: expected {expected}, got {found}"))
        })
        .collect();
    assert!(wrong.is_empty(), "in {elf:?}:\n{}", wrong.join("\n"));
}

#[test]
fn classes_and_containers_show_their_contents() {
    let cases = [
        ("box.tag", "11"),
        ("counted->tag", "11"),
        ("counted->payload", "44"),
        (
            "*counted",
            "(vm::Box) {<vm::Coloured> = {<vm::Cell> = {…tag = 11}…count = 33}, payload = 44}",
        ),
        ("/r *counted", "{<vm::Cell> = {…tag = 11}…count = 33}"),
        ("cell.colour", "22"),
        ("((vm::Cell*)counted)->tag", "11"),
        ("((vm::Both*)right)->own", "3"),
        ("both.same", "error: …several base classes…"),
        ("both.Right::same", "2"),
        ("box.made", "7"),
        ("vm::Box::made + vm::limit", "84"),
        ("alias + 1", "101"),
        ("&alias == &number", "1"),
        ("field", "8"),
        ("opcode", "Opcode::Add"),
        ("opcode == vm::Opcode::Add", "1"),
        ("flags", "(Marked | Pinned)"),
        ("offsets", "std::vector of length 3, capacity 3 = {30, 50, 80}"),
        ("offsets[2] + offsets.size()", "83"),
        ("offsets[3]", "error: …the length is 3…"),
        ("none", "std::vector of length 0, capacity 0"),
        ("bits", "… = {true, false, true}"),
        ("words", r#"… = {"short", "a word that is too long to be stored in place"}"#),
        (r#"words[0] == "short" && view != "wor""#, "1"),
        ("view", r#""word""#),
        ("wide", r#""hé""#),
        ("pair", "{1, -2}"),
        ("queue", "std::deque with 150 elements = {149, 148, …, 1, 0}"),
        ("queue[100]", "49"),
        ("squares", "std::map with 150 elements = {[0] = 0, [1] = 1, [2] = 4, …, [149] = 22201}"),
        ("squares[77]", "5929"),
        ("chain", "std::list with 2 elements = {{x = 1}, {x = 2}}"),
        ("forward", "… = {7, 8}"),
        ("names", r#"… = {["one"] = 1, ["two"] = 2}"#),
        (r#"names["two"]"#, "2"),
        ("letters", "… = {97 'a', 98 'b'}"),
        ("table", "std::unordered_map with 1 element = {[4] = 0.5}"),
        ("tuple", "std::tuple = {1, 99 'c', 2.5}"),
        ("cached", "std::optional(444)"),
        ("missed", "std::nullopt"),
        ("either", r#"std::variant [index 1] ("text")"#),
        ("owned", "std::unique_ptr 0x… -> (vm::Box) {…payload = 44}"),
        ("owned->payload", "44"),
        ("*shared", "9001"),
        ("weak", "std::weak_ptr (use count 1, weak count 1) 0x… -> 9001"),
        ("ring", "std::shared_ptr (use count 2, weak count 0) 0x… -> {next = …}"),
        ("sizeof(vm::Stack<long>)", "16"),
        ("!whatis alias", "type = long &"),
        ("!whatis &words[0]", "type = std::…string…*"),
        ("!whatis vm::scale", "type = double"),
        ("!whatis counted", "type = vm::Counted *"),
    ];
    let start = format!("break {}; continue", marked(OBJECTS, "built"));
    for flags in ["-gdwarf-5", "-gdwarf-4 -fdebug-types-section"] {
        check(&objects(flags), &start, &cases);
    }
}

#[test]
fn names_mean_what_they_do_in_cpp() {
    let elf = objects("-gdwarf-5");
    let moves = [
        ("!continue", "vm::Box::Box()+…"),
        ("!delete 1", "…"),
        ("!continue", "vm::Stack<long>::push(…"),
        ("depth", "1"),
        ("::depth", "-1"),
        ("value + limit", "79"),
        ("scale", "1.5"),
        ("!continue", "vm::Stack<std::…>::push(…"),
        ("value", r#""short""#),
        ("!continue", "emit(char const*)+…"),
        ("vm::Stack<long>::push::calls", "error: …"),
        ("'vm::Stack<long>::push::calls'", "2.5"),
        ("!continue", "vm::Stack<long>::operator<(int)+…"),
    ];
    let start = "break Box::Box; break Stack<long>::push if depth == 1; break emit(const char *); \
        break operator<(int); break Stack<std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> > >::push if value == \"short\"";
    check(&elf, start, &moves);
    let stops = replies(&elf, "break vm::Stack::push; continue 3; print this->depth; backtrace");
    assert_eq!(stops[2]["value"], "0");
    assert_eq!(stops[3]["frames"][1]["function"], "main");
}

#[test]
fn an_object_that_is_not_yet_made_is_unreadable() {
    let cases =
        [("box.tag", "error: …not been constructed…"), ("box", "…<vm::Cell> = …<unreadable: …")];
    check(&objects("-gdwarf-5"), "break main; continue; set *(long*)&box = 8", &cases);
}

#[test]
#[ignore = "needs rustup's target riscv64gc-unknown-linux-gnu"]
fn rust_values_show_as_debug_would() {
    let scratch = Scratch::new();
    let (elf, source) = (scratch.path("collections"), strata_tests::repository(COLLECTIONS));
    tool!["rustc", "--edition=2021", source, "-o", elf].args(RUST_FLAGS.split(' ')).output();
    let cases = [
        ("halt", "Op::Halt"),
        ("push", "Op::Push(-7)"),
        ("push.0 + jump.target", "89"),
        ("jump", "Op::Jump {target: 96}"),
        ("halt.target", "error: …no member…"),
        ("low", "Signed::Low(8)"),
        ("some", "Some(12)"),
        ("none", "None"),
        ("colour", "Colour::Green"),
        ("nested", "Some(Err(233 'é'))"),
        ("list", "List::Cons(1, 0x… -> List::Cons(2, 0x… -> List::Nil))"),
        ("point", "Point {x: 1, y: -2}"),
        ("tuple", r#"(1, 2.5, "three")"#),
        ("unit", "()"),
        ("text", r#""héllo""#),
        ("borrowed", r#"0x… -> "héllo""#),
        ("borrowed.len()", "6"),
        ("numbers", "Vec(size=3) = {30, 50, 80}"),
        ("slice", "… = {50, 80}"),
        ("slice[1]", "80"),
        ("queue", "VecDeque(size=3) = {1, 2, 3}"),
        ("table", r#"HashMap(size=1) = {["one"] = 1}"#),
        ("set", "HashSet(size=1) = {5}"),
        ("many[41] + many[99]", "142"),
        ("squares", "BTreeMap(size=150) = {[0] = 0, [1] = 1, …, [149] = 22201}"),
        ("squares[77]", "5929"),
        ("shared", "Rc(strong=1, weak=0) 0x… -> Point {x: 3, y: 4}"),
        ("shared.y", "4"),
        ("name", r#""name""#),
        ("STEPS", "9"),
        ("boxed", "0x… -> Point {x: 5, y: 6}"),
        ("seen.0", "-7"),
        ("counted", "Rc(strong=1, weak=0) 0x… -> 77"),
        ("boxed.total()", "11"),
        ("push.0 as u8", "249"),
        ("!whatis slice", "type = &[i32]"),
        ("!break Vm::push", "…"),
        ("!break Vm::drop", "…"),
        ("!continue 2", "…push…"),
        ("self.stack", "Vec(size=1) = {1}"),
        ("!continue", "…drop…"),
    ];
    check(&elf, &format!("break {}; continue", marked(COLLECTIONS, "built")), &cases);
}

#[test]
#[ignore = "needs rustup's target riscv64gc-unknown-linux-gnu"]
fn rust_values_that_are_partly_optimised_out_come_from_history() {
    let text = "#[inline(never)] fn report(at: *const u8) { std::hint::black_box(at); }
        #[inline(never)] fn scan(bytes: &[u8]) -> Option<usize> {
            let found = bytes.iter().position(|&byte| byte == 7);
            report(bytes.as_ptr());
            report(bytes.as_ptr());
            found
        }
        fn main() { std::hint::black_box(scan(std::hint::black_box(&[5, 6, 7]))); }";
    let scratch = Scratch::new();
    let (elf, source) = (scratch.path("scan"), scratch.write("scan.rs", text));
    tool!["rustc", "-O", source, "-o", elf].args(RUST_FLAGS.split(' ')).output();
    let cases = [
        ("bytes", "&[_](size=3) = {5, 6, 7} <as of tick …>"),
        ("!delete", "…"),
        ("!finish", "…main…"),
        ("$", "Some(2)"),
    ];
    check(&elf, "break report; continue; frame 0; finish", &cases);
}

#[test]
fn libcxx_containers_show_their_contents() {
    let flags = "-std=c++17 -nostdinc++ -cxx-isystem /usr/include/c++/v1 -fno-exceptions -fstandalone-debug";
    // Its headers wrap those of C, so they must come first.
    let object = Guest::with("clang++", LIBCXX)
        .flags(&format!(
            "--target=riscv64-linux-gnu -g -c {flags} -idirafter {}/include",
            Guest::SYSROOT
        ))
        .flags("-nostdlibinc")
        .build();
    let elf = Guest::with("riscv64-linux-gnu-g++", object)
        .flags("-static -Wl,--unresolved-symbols=ignore-all")
        .build();
    let cases = [
        ("brief", r#""abc""#),
        ("lengthy.size()", "40"),
        ("lengthy[39]", "120 'x'"),
        ("view", r#""seen""#),
        ("points", "std::vector of length 2, capacity 2 = {{x = 1, y = 2}, {x = 3, y = 4}}"),
        ("bits", "std::vector<bool> of length 3 = {true, false, true}"),
        ("both", "{5, 6}"),
        ("queue", "std::deque with 1000 elements = {999, 998, …"),
        ("queue[700]", "299"),
        ("list", "std::list with 2 elements = {7, 8}"),
        ("chain", "std::forward_list with 2 elements = {9, 10}"),
        ("squares", "std::map with 50 elements = {[0] = 0, [1] = 1, [2] = 4, …, [49] = 2401}"),
        ("letters", r#"std::map with 2 elements = {["a"] = 65 'A', ["b"] = 66 'B'}"#),
        ("set", "std::set with 3 elements = {1, 2, 3}"),
        ("table", "std::unordered_map with 1 element = {[11] = {x = 12, y = 13}}"),
        ("tuple", "std::tuple = {1, 2.5}"),
        ("some", "std::optional(14)"),
        ("none", "std::nullopt"),
        ("either", "std::variant [index 1] ({x = 15, y = 16})"),
        ("owner->y", "18"),
        ("shared", "std::shared_ptr (use count 1, weak count 0) 0x… -> 19"),
        ("place->x", "3"),
    ];
    check(&elf, &format!("break {}; continue", marked(LIBCXX, "built")), &cases);
}

fn methods() -> PathBuf {
    Guest::with("riscv64-linux-gnu-g++", METHODS).flags("-static -g").build()
}

#[test]
fn a_call_means_what_it_would_in_cpp() {
    let cases = [
        ("twice(2)", "4"),
        ("twice(1.25)", "2.5"),
        ("width((short)1)", "2"),
        ("width(1)", "error: …could be any of…"),
        ("plus_one(41)", "42"),
        ("plus_one(text.tag)", "6"),
        ("uses_of(&text)", "6"),
        ("area(sides)", "6.0"),
        ("mixed()", "{count = 7, share = 2.5}"),
        ("small()", "{a = 1, b = 2}"),
        ("large()", "{words = {1, 2, 3, 4, 5}}"),
        ("owner(8)", "{held = 8}"),
        ("name()", r#""machine""#),
        ("machine.peek(1)", "4"),
        ("machine.top() + 1", "10"),
        ("machine.version()", "3"),
        ("owned->depth()", "2"),
        ("named->size()", "2"),
        ("named->plain()", "10"),
        ("text.count()", "6"),
        ("machine.stack.back()", "9"),
        ("machine.absent()", "error: …no code for `absent`…"),
        ("static_cast<Text*>(named)->uses", "6"),
        ("entry->second + *link", "23"),
        ("!break peek if depth == 0 && this->top() == 9", "…"),
        ("!continue", "…peek…"),
        ("top()", "9"),
    ];
    check(&methods(), &format!("tbreak {}; continue", marked(METHODS, "returning")), &cases);
}

#[test]
fn finish_shows_a_struct_however_it_is_returned() {
    let results = [
        ("floats", "{x = 1.5, y = 4.0}"),
        ("mixed", "{count = 7, share = 2.5}"),
        ("small", "{a = 1, b = 2}"),
        ("large", "{words = {1, 2, 3, 4, 5}}"),
        ("owner", "{held = 1}"),
        ("::name", r#""machine""#),
    ];
    let script =
        results.map(|(function, _)| format!("tbreak {function}; continue; finish; print $"));
    for (replies, (_, value)) in replies(&methods(), &script.join("; ")).chunks(4).zip(results) {
        assert_eq!(replies[2]["notes"][0], format!("returned {value}"));
        assert_eq!(replies[3]["value"], value);
    }
}

#[test]
fn step_passes_over_skipped_functions_both_ways() {
    let cases = [
        ("!step", "Machine::top…"),
        ("!reverse-step", "…peek…"),
        ("!skip delete", "no function is skipped"),
        ("!run", "…peek…"),
        ("!step", "std::vector…size…"),
    ];
    check(&methods(), "skip -rfu ^std::; break peek; continue", &cases);
}

#[test]
fn a_gdb_users_settings_are_taken() {
    let text = "char text[300]; int main(void) { for (int i = 0; i < 299; i++) text[i] = 'a' + i % 2;\n return 0; }";
    let long = format!(r#""{}a""#, "ab".repeat(149));
    let cases = [
        ("!set print pretty on", "`set print pretty` has no effect in strata"),
        ("!set language c++", "`set language` has no effect in strata"),
        ("text", r#""ab…ab"..."#),
        ("!set print elements 0", "…"),
        ("text", &long),
        ("!set print elements 4", "…"),
        ("text", r#""abab"..."#),
        (r#"!eval "print text[%d]", 1"#, "98 'b'"),
    ];
    check(&c(text, "-g"), "break values.c:2; continue", &cases);
}

#[test]
fn sources_that_have_moved_are_found_where_the_user_says() {
    let scratch = Scratch::new();
    let source = scratch.write("moved.c", "int main(void) { return 42; }\n");
    let map = format!("-fdebug-prefix-map={}=/elsewhere", scratch.folder().display());
    let (elf, folder) = (Guest::linux(source).arg(map).build(), scratch.folder().display());
    for setting in
        [format!("directory {folder}"), format!("set substitute-path /elsewhere {folder}")]
    {
        let replies = replies(&elf, &format!("list main; {setting}; list main"));
        assert_eq!(replies[0]["ok"], false);
        assert_eq!(replies[2]["lines"][0]["text"], "int main(void) { return 42; }");
    }
}

#[test]
fn each_thread_has_its_own_variables_of_a_library() {
    let library = Guest::text(
        "zone.c",
        "__thread long zone = 7; long enter(long n) {\n zone += n;\n return zone; }",
    );
    let library = Guest::dynamic(library).flags("-shared -fPIC").build();
    let text = "#include <pthread.h>
        #include <unistd.h>
        long enter(long);
        void *work(void *none) { enter(30); return none; }
        int main(void) { pthread_t thread; close(-1); enter(1); pthread_create(&thread, 0, work, 0); pthread_join(thread, 0); }";
    let elf = Guest::dynamic(Guest::text("zones.c", text)).arg(&library).build();
    let script = "set breakpoint pending on; break zone.c:3; continue; print errno; continue; print zone; thread 1; print zone";
    let replies = debug(elf, script).args(["--sysroot", Guest::SYSROOT]).json();
    assert_eq!([3, 5, 7].map(|index| replies[index]["value"].as_str()), ["9", "37", "8"].map(Some));
}

const GRID: &str = "struct task { long lock; int pid : 9; char name[8]; } tasks[2] = {{7, 41, \"idle\"}, {8, -42, \"shell\"}};
typedef long word;
struct opaque *opaque = (void *)tasks;
int corner(int rows, int columns) {
    int grid[rows][columns], (*view)[columns] = grid;
    for (int r = 0; r < rows; r++) for (int c = 0; c < columns; c++) grid[r][c] = 10 * r + c;
    const word *last = &tasks[1].lock;
    return view[rows - 1][columns - 1] + *last;
}
int main(void) { return corner(3, 4); }
";

const GRID_VALUES: [(&str, &str); 10] = [
    ("tasks[1]", r#"{lock = 8, pid = -42, name = "shell"}"#),
    ("grid[2][1]", "21"),
    ("view[2][1]", "21"),
    ("*view", "{0, 1, 2, 3}"),
    ("sizeof(*view)", "16"),
    ("*opaque", "<incomplete type>"),
    ("opaque[1]", "error: …size of the elements…"),
    ("!whatis last", "type = const word *"),
    ("!whatis word", "type = long"),
    ("!whatis &corner", "type = int (*)(int, int)"),
];

#[test]
fn every_form_of_debug_information_gives_the_same_values() {
    for flags in ["-gdwarf-2", "-gdwarf-3", "-gdwarf-5 -fdebug-types-section", "-g -gz=zlib-gnu"] {
        check(&c(GRID, flags), "break 8 if view[1][1] == 11; continue", &GRID_VALUES);
    }
    let (elf, scratch) = (c(GRID, "-g -Wl,--build-id=0xc0ffee"), Scratch::new());
    let objcopy = |options: &[&str], from: &Path, to: &Path| {
        tool!["riscv64-linux-gnu-objcopy", from, to].args(options).output()
    };
    objcopy(&["--compress-debug-sections=zstd"], &elf, &scratch.path("zstd"));
    objcopy(&["--only-keep-debug"], &elf, &scratch.path("kept"));
    objcopy(
        &["--strip-all", &format!("--add-gnu-debuglink={}", scratch.path("kept").display())],
        &elf,
        &scratch.path("linked"),
    );
    for name in ["zstd", "linked"] {
        check(&scratch.path(name), "break values.c:8; continue", &GRID_VALUES);
    }

    let by_id = scratch.path("root/usr/lib/debug/.build-id/c0/ffee.debug");
    std::fs::create_dir_all(by_id.parent().unwrap()).unwrap();
    std::fs::rename(scratch.path("kept"), by_id).unwrap();
    let script = format!("break corner; continue; save {}", scratch.path("run").display());
    strata![scratch.path("linked"), "--sysroot", scratch.path("root")].batch(&script).json();
    std::fs::remove_dir_all(scratch.path("root")).unwrap();
    check(&scratch.path("run"), "break corner; run", &[("columns", "4")]);

    // A file of the right name from another build would give wrong values.
    objcopy(&["--only-keep-debug"], &c(GRID, "-gdwarf-3"), &scratch.path("kept"));
    check(&scratch.path("linked"), "stepi", &[("tasks", "error: …nothing is named…")]);
}

#[test]
fn split_dwarf_is_read_from_its_own_files() {
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let scratch = Scratch::new();
        let (source, object, elf) =
            (scratch.path("values.c"), scratch.path("values.o"), scratch.path("p"));
        std::fs::write(&source, GRID).unwrap();
        let flags = [version, "-gsplit-dwarf", "-fdebug-types-section", "-mno-relax", "-c"];
        tool!["riscv64-linux-gnu-gcc", source, "-o", object].args(flags).output();
        tool!["riscv64-linux-gnu-gcc", "-static", object, "-o", elf].output();
        check(&elf, "break values.c:8; continue", &GRID_VALUES);
    }
}

#[test]
fn results_and_variables_keep_the_value_that_they_had() {
    let cases = [
        ("tasks[0]", "{lock = 7, …"),
        ("!set tasks[0].lock = 9", "…"),
        ("$.lock * 2", "14"),
        ("$$.name", r#""idle""#),
        ("$2 + $1.pid", "55"),
        ("!set $Task = &tasks[0]", "$Task = 0x…"),
        ("!set $Task++", "…"),
        (r#"$Task->name == "shell" && $_strlen("a\tb=") == 4"#, "1"),
        ("!whatis $Task", "type = struct task *"),
        ("$task", "error: …no such variable…"),
        ("$99", "error: …no result…"),
        ("!set $wanted = 0", "…"),
        ("!break 6 if rows == $wanted", "…"),
        ("!set $wanted = 3", "…"),
        ("!continue", "corner+…"),
    ];
    check(&c(GRID, "-g"), "start", &cases);
}

#[test]
fn a_value_has_its_children_in_json() {
    let all = replies(
        &c(GRID, "-g"),
        "break 8; continue; print tasks; info args; backtrace; print opaque",
    );
    assert_eq!(all[2]["length"], 2);
    assert_eq!(all[2]["children"][1]["children"][1], json!({"name": "pid", "value": "-42"}));
    assert_eq!(all[3]["blocks"], json!(["rows = 3", "columns = 4"]));
    assert_eq!(all[3]["variables"][1], json!({"name": "columns", "value": "4"}));
    assert_eq!(all[4]["frames"][0]["arguments"], all[3]["variables"]);
    assert_eq!(all[5]["symbol"], "tasks");
}

#[test]
fn a_variable_that_is_optimised_out_comes_from_its_own_call() {
    let text = "volatile long input = 1234, sink;
        __attribute__((noipa)) long fetch(void) { return input++; }
        __attribute__((noipa)) long hash(long n) { return n * 31 + 7; }
        __attribute__((noipa)) void report(long n) { sink = n; }
        __attribute__((noipa)) long lookup(int deeper) {
            long key = fetch();
            long bucket = hash(key);
            if (deeper) lookup(0);
            report(bucket);
            return sink;
        }
        int main(void) { lookup(1); return !lookup(0); }\n";
    let cases = [
        ("key", "1235 <as of tick …>"),
        ("!continue", "report…"),
        ("!up", "…"),
        ("key + 1", "1235 <as of tick …>"),
        ("!break fetch", "…"),
        ("!continue", "fetch…"),
        ("!up", "…"),
        ("key", "<optimized out>"),
    ];
    let elf = c(text, "-g -O2");
    check(&elf, "break report; continue; up", &cases);
    let moments = replies(&elf, "break report; continue; up; info locals; when");
    assert!(moments[3]["variables"][0]["as_of"].as_u64() < moments[1]["tick"].as_u64());
    assert!(
        moments[3]["variables"][0]["as_of"].is_u64() && moments[1]["tick"] == moments[4]["tick"]
    );
}

#[test]
fn users_describe_their_own_types() {
    let text = "typedef unsigned long oop;
        struct array { int length; oop slots[3]; } array = {2, {85, 0}};
        struct name { char *bytes; int length; } name = {\"abcdef\", 3};
        oop stack[2] = {-13, (oop)&array}; unsigned long plain = 85;
        int main(void) { return 0; }\n";
    let rules = "\u{feff}[[type]]\r\nname = 'oop'\r\nwhen = '(self & 1) == 1'\r\nshow = 'int {(long)self >> 1}'\r\n
        [[type]]\nname = 'oop'\nwhen = 'self == 0'\nshow = 'nil ({/x self})'
        [[type]]\nname = 'oop'\nvalue = '*(struct array *)self'
        [[type]]\nname = 'array'\nshow = 'Array'\nelements = 'slots'\nlength = 'length'
        [[type]]\nname = 'name'\ntext = 'bytes'\nlength = 'length'\n";
    let (good, bad) = (
        Guest::text("good.toml", rules),
        Guest::text("bad.toml", "[[type]]\nname = 'oop'\nshow = '{1 +}'\n"),
    );
    let refused = format!("!types {}", bad.display());
    let cases = [
        ("stack", "{int -7, Array = {int 42, nil (0x0)}}"),
        ("plain", "85"),
        ("(oop)plain", "int 42"),
        ("/x stack[0]", "0xfffffffffffffff3"),
        ("name", r#""abc""#),
        ("/r name", "{bytes = 0x… \"abcdef\", length = 3}"),
        (&refused, "error: …expected a value…bad.toml:3…"),
    ];
    check(&c(text, "-g"), &format!("start; types {}", good.display()), &cases);
}
