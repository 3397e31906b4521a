//! `strata prove`: verdicts, their evidence, hints and certificates.

use std::path::{Path, PathBuf};
use std::time::Duration;
use strata_tests::proofs::{LEVELS, ProofTask, compiled, file};
use strata_tests::{Guest, Invocation, Scratch, repository, strata, tool};

/// No verdict in these tests should hang on the machine's load.
const PATIENCE: &str = "100";

/// With the work that makes a verdict nicer to read.
fn prove_fully(program: &Path, function: &str, requires: &str, ensures: &str) -> Invocation {
    let [function, requires, ensures, verdict] =
        [function, requires, ensures, ""].map(str::to_owned);
    let task = ProofTask { function, requires, ensures, verdict, initial_memory: false };
    task.invocation(program, PATIENCE).limit(Duration::from_secs(150))
}

fn prove(program: &Path, function: &str, requires: &str, ensures: &str) -> Invocation {
    prove_fully(program, function, requires, ensures).arg("--quick")
}

fn abs() -> PathBuf {
    repository("examples/abs.tril")
}

fn basic() -> PathBuf {
    compiled("proofs.c", "-O1")
}

fn more() -> PathBuf {
    compiled("more.c", "-O1")
}

/// The rows for these functions, each at one level in turn. The `proofs` benchmark runs them all.
fn check_table(table: &str, source: &str, functions: &str) {
    let programs = LEVELS.map(|level| compiled(source, level));
    let mut tasks = ProofTask::all_in(table);
    tasks.retain(|task| functions.split(' ').any(|function| function == task.function));
    assert!(tasks.len() >= functions.split(' ').count());
    for (task, program) in tasks.iter().zip(programs.iter().cycle()) {
        let outcome =
            task.invocation(program, PATIENCE).limit(Duration::from_secs(150)).arg("--quick").run();
        assert_eq!(outcome.stdout.lines().next(), Some(&*task.verdict), "{outcome}");
    }
}

#[test]
fn loops_recursion_and_memory_need_no_hints() {
    check_table("tasks.tsv", "proofs.c", "lui_addi gcd ackermann triangle fill lower_bound");
}

#[test]
fn aliases_stack_slots_callees_and_traps_are_not_overlooked() {
    let functions = "poke_byte straddle local_overrun wrong_far_down write_constant next_port";
    check_table("pitfalls.tsv", "pitfalls.c", functions);
}

#[test]
fn distances_odd_strides_and_counted_bits_are_understood() {
    check_table("kinds.tsv", "kinds.c", "toward_zero by_three bits_rec greatest");
}

#[test]
fn a_global_holds_anything_unless_nothing_can_write_it() {
    check_table(
        "starts.tsv",
        "starts.c",
        "next_slot step_of get_limit weight_of get_level descend is_letter",
    );
    let question = || prove(&compiled("starts.c", "-O1"), "next_slot", "true", "result < 8");
    question().run().exits(1).prints("depends on: used");
    question().arg("--initial-memory").run().success();
}

#[test]
fn buffers_and_the_stack_lie_anywhere() {
    let functions = "move_down move_up first_byte low_bits adjoin same frame_bits below_stack walk";
    check_table("starts.tsv", "starts.c", functions);
}

#[test]
fn a_buffer_can_hang_from_a_global_or_from_another_buffer() {
    check_table("starts.tsv", "starts.c", "second_key first_key unlink_next");
}

#[test]
fn no_property_holds_for_no_reason() {
    check_table("starts.tsv", "starts.c", "never payload");
}

#[test]
fn the_heap_and_the_string_functions_keep_their_contracts() {
    let functions =
        "boxed unchecked dangling twice_freed fill_block copy_in slide length_of insist";
    check_table("starts.tsv", "starts.c", functions);
}

#[test]
fn quantified_properties_hold_for_any_length() {
    check_table("starts.tsv", "starts.c", "largest number bump_all find any_of");
}

fn object(name: &str, source: &str, flags: &str) -> PathBuf {
    Guest::linux(Guest::text(name, source)).flags("-O1 -c").flags(flags).build()
}

#[test]
fn what_is_outside_an_object_file_is_unknown() {
    let source = "long sample(long); void fetch(long *); extern long offset; long calls;
        extern void hook(void) __attribute__((weak));
        long one_bit(long c) { return sample(c) & 1; }
        long twice(void) { long first = sample(0); return first == sample(0); }
        long counted(void) { calls = 1; sample(0); return calls; }
        long shifted(long x) { return x + offset; }
        long fetched(void) { long x = 0; fetch(&x); return x; }
        int is_hooked(void) { return hook != 0; }";
    let program = object("outside.c", source, "");
    let ask = |function, ensures| prove(&program, function, "true", ensures).run();
    ask("one_bit", "result <= 1").success().prints("assumes: `sample` keeps to the psABI");
    ask("one_bit", "result == 0").exits(1).prints("sample() = ");
    ask("twice", "result == 1").exits(1).prints("sample(), call 2 = ");
    ask("counted", "result == 1").exits(1).prints("changes = calls");
    ask("shifted", "result == x").exits(1).prints("depends on: offset");
    ask("fetched", "result == 0").exits(3).prints("may change a local variable");
    ask("is_hooked", "result == 0").exits(1);
    ask("is_hooked", "result == 1").exits(1);
}

#[test]
fn an_instruction_that_the_model_lacks_is_unknown() {
    let source =
        "long hashed(long x) { asm(\".insn i 0x13, 1, %0, %0, 0x102\" : \"+r\"(x)); return x; }";
    prove(&object("lacking.c", source, ""), "hashed", "true", "true")
        .run()
        .exits(3)
        .prints("which the model lacks");
}

#[test]
fn a_task_of_sv_comp_needs_no_harness() {
    let source = "void abort(void); void reach_error(void); int __VERIFIER_nondet_int(void);
        int main(void) {
            int n = __VERIFIER_nondet_int(), up = 0, down = 0;
            if (n < 0) abort();
            for (int i = 0; i < n; i++) if (__VERIFIER_nondet_int()) up++; else down++;
            if (up + down != n || up == LIMIT && down == 2) reach_error();
        }";
    let ask = |limit| prove(&object("task.c", source, limit), "main", "true", "true").run();
    ask("-O0 -DLIMIT=-1").success();
    ask("-O0 -DLIMIT=3").exits(1).prints("__VERIFIER_nondet_int() = 5").prints("reach_error");
}

#[test]
fn a_counterexample_opens_with_the_globals_and_addresses_that_it_needs() {
    let program = compiled("starts.c", "-O1");
    let commands =
        ["prove result < 8", "counterexample", "print used >= 8"].map(|text| ["-e", text]);
    let session = strata![program, "--function", "next_slot", "--batch"].args(commands.concat());
    assert!(session.run().stdout.ends_with("1\n"));
}

#[test]
fn the_time_limit_stops_a_solver_that_ignores_it() {
    let source =
        "unsigned long mix(unsigned long x, unsigned long y) { unsigned long p = x + y + 1;
        _Pragma(\"GCC unroll 40\") for (int i = 0; i < 40; i++) p = p * p + x; return p; }";
    let question =
        strata!["prove", object("hard.c", source, "-O2"), "--function", "mix", "--timeout", "2"];
    question
        .args(["--ensures", "result != 0x0123456789abcdef"])
        .run()
        .exits(3)
        .prints("time limit");
}

#[test]
fn abs_is_refuted_with_a_precondition_that_proves_it() {
    let refuted = prove_fully(&abs(), "abs", "true", "output nonnegative").run().exits(1);
    assert!(refuted.stdout.starts_with("UNSAFE\nx = 0x8000000000000000 (MININT)\n"), "{refuted}");
    refuted.prints("ensures result >= 0").prints("also require: x != MININT");
    for mode in ["symbolic", "algebraic"] {
        prove_fully(&abs(), "abs", "x != MININT", "result >= 0")
            .args(["--mode", mode])
            .run()
            .success()
            .prints("abs : x:bv64{x != MININT} -> {v:bv64 | v >= 0}")
            .prints("assumes: x != MININT");
    }
}

#[test]
fn a_counterexamples_arguments_break_the_property_when_run() {
    let reply = prove(&basic(), "late_bug", "0 <= n", "result >= 0").arg("--json").run().exits(1);
    let args = reply.json()[0]["args"].as_str().unwrap().to_owned();
    assert_eq!(strata!["run", basic(), "--function", "late_bug", "--args", args].output(), "-1\n");
}

#[test]
fn a_run_that_never_ends_comes_with_the_states_that_it_stays_in() {
    let refuted = prove(&basic(), "step_by_two", "true", "terminates").run().exits(1);
    refuted.prints("never leaves: step_by_two_loop1").prints("& 1) == 0");
}

#[test]
fn a_ranking_can_be_lexicographic() {
    let proved = prove(&more(), "odometer", "true", "terminates").run().success();
    assert!(
        proved.stdout.lines().any(|line| line.contains(" / [") && line.contains("], [")),
        "{proved}"
    );
}

#[test]
fn a_loop_that_is_unrolled_in_part_is_not_safe() {
    let task = &ProofTask::all_in("tasks.tsv")[13];
    assert_eq!((&*task.function, &*task.verdict), ("twice", "SAFE"));
    let open = task.invocation(&basic(), "0.5").args(["--mode", "symbolic"]).run().exits(3);
    open.prints("UNKNOWN").prints("reason: the time limit was reached");
}

#[test]
fn what_cannot_be_followed_is_unknown_with_the_reason() {
    let source = "#include <unistd.h>\n long own(void) { return getpid(); }\n\
        long left_over(long x) { volatile long slot; return x == 3 ? slot : 0; }\n\
        long vast(void) { volatile char frame[1 << 24]; return frame[0] = 1; }\n int main() {}";
    let program = Guest::linux(Guest::text("unknown.c", source)).flags("-O1").build();
    prove(&program, "own", "true", "result > 0").run().exits(3).prints("system call 172");
    prove(&program, "left_over", "true", "result == 0")
        .run()
        .exits(3)
        .prints("nothing initialises");
    prove(&program, "vast", "true", "result == 1").run().exits(3).prints("more stack");
}

#[test]
fn rv32_has_its_own_limits() {
    let flags = "-march=rv32imac -mabi=ilp32 -O1 -fwrapv -e main -lgcc";
    let program = Guest::bare(file("proofs.c")).flags(flags).build();
    prove(&program, "abs64", "true", "result >= 0")
        .run()
        .exits(1)
        .prints("x = 0x80000000 (MININT)");
    prove(&program, "twice", "0 <= n && n < 1 << 30", "result == 2 * n").run().success();
    prove(&program, "depth", "0 <= n", "result == n").run().success();
}

#[test]
fn globals_and_buffers_are_read_before_and_after() {
    prove(&more(), "bump", "n >= 0", "counter == old(counter) + n").run().success();
    let buffer = "1 <= n && n <= 1000 && valid(a, 8 * n + 8)";
    prove(&more(), "set_all", buffer, "a[n] == old(a[n])")
        .run()
        .success()
        .prints("buffer of its own");
    prove(&more(), "set_all", buffer, "a[n] == value").run().exits(1).prints("a = i64[");
}

#[test]
fn products_and_division_by_a_constant_are_proved() {
    prove(&more(), "product", "b >= 0", "result == a * b").run().success();
    prove(&compiled("varied.c", "-O2"), "tenth", "true", "result == x /u 10").run().success();
}

#[test]
fn a_small_domain_is_run_in_full() {
    let program = compiled("kinds.c", "-O1");
    prove(&program, "fib2", "0 <= n && n <= 80", "result >= 1").run().success();
}

#[test]
fn mistakes_in_a_question_are_errors() {
    let refused = |requires, ensures| prove(&abs(), "abs", requires, ensures).run().exits(2);
    refused("x > 0 && x < 0", "result >= 0").complains("no input satisfies");
    refused("true", "reslut >= 0").complains("did you mean `result`");
    refused("true", "result >= (0").complains(":1:");
    refused("result > 0", "true").complains("cannot mention `result`");
    refused("x == 0 || valid(x, 8)", "true").complains("`&&`");
}

fn with_hints(question: Invocation, hints: &str) -> strata_tests::Outcome {
    let scratch = Scratch::new();
    question.arg("--hints").arg(scratch.write("given.hints", hints)).run()
}

#[test]
fn a_loop_equals_a_recursive_definition() {
    let equals = |property| prove(&more(), "gauss", "0 <= n && n < MAXINT", property);
    with_hints(equals("result == tri(n)"), "reflect tri(n) = n <= 0 ? 0 : n + tri(n - 1)")
        .success();
    equals("result == gauss_rec(n)").run().success();
    with_hints(equals("result == tri(n)"), "reflect tri(n) = n <= 1 ? 0 : n + tri(n - 1)").exits(1);
    with_hints(equals("result == bad(n)"), "reflect bad(n) = bad(n) + 1")
        .exits(2)
        .complains("cannot show that `bad` terminates");
}

#[test]
fn hints_prove_what_inference_cannot() {
    let program = compiled("hinted.c", "-O0");
    let hints = std::fs::read_to_string(file("hinted.hints")).unwrap();
    let proved = |function, requires, ensures| {
        let outcome = with_hints(prove(&program, function, requires, ensures), &hints).success();
        assert!(!outcome.stdout.contains("note:"), "{outcome}");
        outcome
    };
    proved("mix", "true", "result == (a ^ b)").prints("^");
    proved("drain", "0 <= a && a <= 1 << 20 && 0 <= b && b <= 1 << 20", "terminates").prints("* 3");
    proved("clamped_sum", "true", "result <=u 200").prints("type: clamp :");
}

#[test]
fn a_false_hint_is_reported_and_proves_nothing() {
    let question = || prove(&basic(), "late_bug", "0 <= n", "result >= 0");
    with_hints(question(), "invariant level >= 0").exits(1);
    let proved =
        with_hints(prove(&basic(), "twice", "0 <= n", "result == 2 * n"), "\ninvariant sum < 5");
    proved.success().prints("given.hints:2: invariant sum < 5: it could not be proved");
    let lie = "function clamp\nensures result == 0";
    with_hints(prove(&compiled("hinted.c", "-O0"), "clamped_sum", "true", "result == 0"), lie)
        .exits(1);
    with_hints(question(), "invariant level >=").exits(2).complains("given.hints:1:");
}

fn cvc5(scratch: &Scratch, script: &str) -> Vec<String> {
    let checker = tool!["cvc5", scratch.write("checked.smt2", script)];
    checker.limit(Duration::from_secs(600)).output().lines().map(str::to_owned).collect()
}

fn certificate(scratch: &Scratch, question: Invocation) -> String {
    question.arg("--certificate").arg(scratch.path("proof.smt2")).run();
    std::fs::read_to_string(scratch.path("proof.smt2")).unwrap()
}

#[test]
fn cvc5_accepts_certificates() {
    let scratch = Scratch::new();
    let questions = [
        prove_fully(&abs(), "abs", "x != MININT", "result >= 0").args(["--mode", "symbolic"]),
        prove_fully(&basic(), "remainder_of", "a >= 0 && b > 0", "terminates"),
        prove_fully(&basic(), "depth", "0 <= n && n <= 100000", "result == n"),
        prove_fully(&basic(), "fill", "n <= 4096 && heap.guard == 7", "result == 7"),
        prove_fully(&basic(), "step_by_two", "true", "terminates"),
    ];
    for question in questions {
        let script = certificate(&scratch, question);
        let obligations = script.matches("(check-sat)").count();
        assert!(obligations > 0);
        assert_eq!(cvc5(&scratch, &script), vec!["unsat"; obligations], "{script}");
    }
}

#[test]
fn cvc5_catches_a_damaged_invariant() {
    let scratch = Scratch::new();
    let script = certificate(&scratch, prove_fully(&more(), "thrice", "n >= 0", "result == 3 * n"));
    assert!(cvc5(&scratch, &script).iter().all(|answer| answer == "unsat"));
    let mut lines =
        script.lines().skip_while(|line| !line.starts_with("(define-fun thrice_loop1!"));
    let invariant = lines.nth(1).expect("the invariant is a definition");
    for damaged in ["true)", "false)", &invariant.replace("bv3 ", "bv5 ")] {
        let answers = cvc5(&scratch, &script.replace(invariant, damaged));
        assert!(answers.iter().any(|answer| answer == "sat"), "{damaged}\n{script}");
    }
}

#[test]
fn unknown_names_the_loop_that_resisted_and_a_hint() {
    let question =
        strata!["prove", compiled("hinted.c", "-O0"), "--function", "mix", "--mode", "algebraic"];
    let open = question.args(["--ensures", "result == (a ^ b)", "--timeout", "5"]).run().exits(3);
    open.prints("the loop at mix+")
        .prints("hinted.c:5) resisted")
        .prints("`function mix` and then `invariant P`");
}

#[test]
fn searches_filters_and_partitions_meet_their_contracts() {
    let source = "
        long find(int *a, long n, int k) { for (long i = 0; i < n; i++) if (a[i] == k) return i; return -1; }
        long keep(int *a, long n, int *d) { long k = 0; for (long i = 0; i < n; i++) if (a[i] > 0) d[k++] = a[i]; return k; }
        long part(int *a, long n, int p) {
            long k = 0;
            for (long i = 0; i < n; i++) if (a[i] < p) { int t = a[i]; a[i] = a[k]; a[k++] = t; }
            return k;
        }";
    let file = object("arrays.c", source, "-O2");
    for (function, more, ensures) in [
        ("find", "true", "result >= 0 || forall(i, 0, n, a[i] != k)"),
        ("keep", "valid(d, 4 * n)", "forall(i, 0, result, d[i] > 0)"),
        ("part", "true", "forall(i, 0, result, a[i] < p) && forall(i, result, n, a[i] >= p)"),
    ] {
        prove(&file, function, &format!("0 <= n && valid(a, 4 * n) && {more}"), ensures)
            .run()
            .success();
    }
}

#[test]
fn loops_nested_deep_in_a_recursion_are_proved_to_end() {
    let source = "long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }";
    prove(&object("fib.c", source, "-O2"), "fib", "true", "terminates").run().success();
    let endless = object("endless.c", &source.replace("n < 2", "n == 0 || n == 1"), "-O2");
    let outcome =
        strata!["prove", endless, "--function", "fib", "--terminates", "--timeout", "3"].run();
    assert_ne!(outcome.status, 0);
}

#[test]
fn a_state_machine_keeps_to_its_states() {
    let source = "long __VERIFIER_nondet_long(void); void reach_error(void);
        int f(void) {
            for (int s = 10, next = 0, flag = 0; __VERIFIER_nondet_long();) {
                if (s == 10) s = 35, next = 22;
                else if (s == 35) s = next;
                else if (s == 22) { if (flag == 0) flag = 3; s = 35, next = 47; }
                else if (s == 47) { if (flag == 3) flag = 1; else reach_error(); s = __VERIFIER_nondet_long() ? 13 : 58; }
                else if (s == 13) flag = 0, s = 10;
                else if (s == 58) { if (flag != 1) reach_error(); next = 13, s = 35; }
            }
            return 0;
        }";
    prove(&object("machine.c", source, "-O0"), "f", "true", "true").run().success();
    let wrong = source.replace("next = 13", "next = 47");
    prove(&object("wrong.c", &wrong, "-O0"), "f", "true", "true").run().exits(1);
}

#[test]
fn insertion_sort_sorts() {
    let source = "void sort(int *a, long n) {
            for (long i = 1; i < n; i++) {
                int key = a[i];
                long j = i;
                for (; j > LOWEST && a[j - 1] > key; j--) a[j] = a[j - 1];
                a[j] = key;
            }
        }";
    let (requires, ensures) =
        ("0 <= n && n <= 6 && valid(a, 4 * n)", "forall(i, 0, n - 1, a[i] <= a[i + 1])");
    let ask = |flags| prove(&object("sort.c", source, flags), "sort", requires, ensures).run();
    ask("-DLOWEST=0").success();
    ask("-DLOWEST=1").exits(1);
}

#[test]
fn the_code_itself_can_leave_few_inputs() {
    let source = "void reach_error(void); int __VERIFIER_nondet_int(void);
        int ways(int n) { return n < 3 ? 1 : ways(n - 1) + ways(n - 3); }
        int main(void) {
            int n = __VERIFIER_nondet_int();
            if (n >= 0 && n < 50 && ways(n) == WAYS) reach_error();
        }";
    let ask = |flags| prove(&object("ways.c", source, flags), "main", "true", "true").run();
    ask("-O0 -DWAYS=1874").success().prints("running every input");
    ask("-O0 -DWAYS=1873").exits(1).prints("__VERIFIER_nondet_int() = 21");
}

#[test]
fn a_loop_that_a_call_keeps_going_is_run_for_long() {
    let source = "void reach_error(void); _Bool __VERIFIER_nondet_bool(void);
        int main(void) {
            int sum = 0, step = 0;
            while (__VERIFIER_nondet_bool()) sum += step++;
            if (sum < 0) reach_error();
        }";
    prove(&object("sum.c", source, "-O0 -fwrapv"), "main", "true", "true").run().exits(1);
}

#[test]
fn a_changed_rounding_mode_is_followed() {
    let source = "double third(long mode, long n) {
            double x = 1;
            asm volatile(\"fsrm %0,%0\" : \"+r\"(mode));
            for (long i = 0; i < n; i++) asm volatile(\"\");
            asm volatile(\"fdiv.d %0,%0,%1\" : \"+f\"(x) : \"f\"(3.0));
            asm volatile(\"fsrm %0\" : : \"r\"(mode));
            return x;
        }";
    let program = object("third.c", source, "");
    let ask = |requires| prove(&program, "third", requires, "result == 1.0 / 3.0").run();
    ask("0 <= mode && mode <= 2").success();
    ask("0 <= mode && mode <= 3").exits(1).prints("mode = 0x3");
    ask("mode == 5").exits(1).prints("traps");
}

#[test]
fn some_outside_functions_keep_to_no_contract() {
    let source = "#include <setjmp.h>
        int fesetround(int); void *malloc(unsigned long), *realloc(void *, unsigned long);
        jmp_buf back;
        long jumped(void) { volatile long n = 0; if (setjmp(back)) return n; n = 1; longjmp(back, 1); }
        long rounded(void) { volatile double one = 1; fesetround(3); return one / 3 > 1.0 / 3; }
        long moved(void) { volatile char *p = malloc(1); if (p && realloc((void *)p, 999)) *p = 0; return 0; }";
    let program = object("irregular.c", source, "");
    for (function, reason) in
        [("jumped", "return twice"), ("rounded", "rounding mode"), ("moved", "free a block")]
    {
        prove(&program, function, "true", "result == 0").run().exits(3).prints(reason);
    }
}
