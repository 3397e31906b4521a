//! Real virtual machines: a recording shows at any tick what the first run showed.

mod debian_programs {
    use std::time::Duration;
    use strata_tests::threaded::WORKLOADS;
    use strata_tests::{Scratch, outside, strata};

    const LIMIT: Duration = Duration::from_secs(900);
    const LOOK: &str = "info registers; x/32xg $sp; print 123456789";

    /// What was shown at each tick, in the order of the visits.
    fn states(output: &str) -> Vec<String> {
        let visits = output.split("= 123456789\n").filter(|visit| visit.contains("\nra "));
        let is_state = |line: &&str| line.starts_with("0x");
        let state = |visit: &str| {
            let (_, registers) = visit.split_once("\nra ").expect("it was looked for");
            let lines = registers.lines().take(31).chain(registers.lines().filter(is_state));
            lines.collect::<Vec<_>>().join("\n")
        };
        visits.map(state).collect()
    }

    fn visit(name: &str) {
        let workload = WORKLOADS.iter().find(|workload| workload.name == name).unwrap();
        let (root, folder, kept) = (outside("RV64_ROOT"), workload.prepare(), Scratch::new());
        let (recording, mut random) = (kept.path("run.strata"), fastrand::Rng::with_seed(18));
        let mut ticks: Vec<u64> = (0..100).map(|_| random.u64(..workload.ticks)).collect();
        ticks.sort_unstable();
        let tour = |ticks: &[u64]| {
            ticks.iter().map(|tick| format!("goto {tick}; {LOOK}; ")).collect::<String>()
        };
        let script = format!("{}continue; save {}", tour(&ticks), recording.display());
        let session = workload.give_to(strata!["debug"].batch(&script), &root);
        let first =
            session.current_dir(folder.folder()).limit(LIMIT).run().success().prints("status 0");
        drop(folder);

        let mut expected: Vec<_> = ticks.into_iter().zip(states(&first.stdout)).collect();
        assert_eq!(expected.len(), 100, "{}", first.stdout);
        random.shuffle(&mut expected);
        let (ticks, expected): (Vec<_>, Vec<_>) = expected.into_iter().unzip();
        let again = strata!["debug", recording].batch(&tour(&ticks)).limit(LIMIT).run().success();
        assert!(!again.stderr.contains("departs") && !again.stdout.contains("departs"));
        assert_eq!(states(&again.stdout), expected);
    }

    /// Records a run whose JIT names its code, and gives what a session on the recording prints.
    fn stop_in(name: &str, options: &[&str], function: &str) -> String {
        let workload = WORKLOADS.iter().find(|workload| workload.name == name).unwrap();
        let (root, folder) = (outside("RV64_ROOT"), workload.prepare());
        let record =
            strata!["record", workload.program(&root), "-o", "run.strata", "--sysroot", root, "--"];
        record
            .args(options)
            .args(workload.arguments)
            .current_dir(folder.folder())
            .limit(LIMIT)
            .output();
        let script = format!("break {function}; continue; backtrace 1; descend");
        let session = strata!["debug", folder.path("run.strata")].batch(&script).limit(LIMIT);
        session.run().success().prints(" more\n").prints(": breakpoint 1").prints("[sail]").stdout
    }

    #[test]
    #[ignore = "needs RV64_ROOT"]
    fn a_compiled_java_method_is_stopped_in_by_name() {
        let options = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"];
        let output = stop_in("java", &options, "Orders.score");
        assert!(output.contains("in long Orders.score(java.lang.String): breakpoint"), "{output}");
    }

    #[test]
    #[ignore = "needs RV64_ROOT"]
    fn a_compiled_javascript_function_is_stopped_in_by_name() {
        let output = stop_in("node", &["--perf-basic-prof"], "score");
        assert!(output.contains("orders.js:4:15: breakpoint"), "{output}");
    }

    macro_rules! visits {
        ($($name:ident)*) => {$(
            #[test]
            #[ignore = "needs RV64_ROOT"]
            fn $name() {
                visit(stringify!($name));
            }
        )*};
    }

    visits! { java node go python make }
}
