//! A shared mapping is one memory for a guest and a process of the host, and a replay sees what the
//! guest saw.

use strata_tests::{Guest, Scratch, debug, repository, strata, tool};

const SOURCE: &str = "tests/programs/linux/sharing.c";

/// Runs both sides, and replays the guest without the file. Gives the guest's and the host's output.
fn together(what: &str, count: &str) -> [String; 2] {
    let (folder, guest) = (Scratch::new(), Guest::linux(SOURCE).flags("-O1 -w -pthread").build());
    let (native, recording) = (folder.path("native"), folder.path("run.strata"));
    tool!["gcc", "-O1", "-w", "-pthread", repository(SOURCE), "-o", native].output();
    let host = tool![native, what, "host", count].current_dir(folder.folder()).spawn();
    host.wait_for("ready\n");
    let record = strata!["record", guest, "-o", recording, "--", what, "guest", count];
    let outputs = [record.current_dir(folder.folder()).output(), host.wait().success().stdout];
    std::fs::remove_file(folder.path("board")).unwrap();
    assert_eq!(strata!["run", recording].output(), outputs[0]);
    let there_and_back = "continue; reverse-stepi 3000; continue";
    let session = debug(&recording, there_and_back).run().success();
    assert!(!(session.stdout + &session.stderr).contains("departs"));
    outputs
}

#[test]
fn mutexes_and_atomics_exclude_a_process_of_the_host() {
    for output in together("count", "2000") {
        assert!(output.contains("lost 0 0 0 0\n"), "{output}");
    }
}

#[test]
fn an_addition_gets_through_however_often_the_host_changes_the_word() {
    for output in together("hammer", "3000") {
        assert!(output.contains("lost 0\n"), "{output}");
    }
}

#[test]
fn each_side_wakes_the_other() {
    let played = (0..24).fold(0i64, |sum, turn| sum * 3 + turn % 2);
    assert_eq!(together("turns", "12")[1], format!("ready\nplayed {played}\n"));
}

#[test]
fn a_file_that_the_host_shrinks_faults_in_the_guest() {
    assert_eq!(together("shrink", "0")[0], "no load\nno store\n");
}

#[test]
fn the_host_learns_that_the_holder_of_a_robust_mutex_died() {
    assert_eq!(together("die", "0")[1], "ready\nowner died\n");
}

#[test]
fn a_guest_waits_for_a_mutex_of_the_hosts_that_inherits_priority() {
    assert_eq!(together("inherit", "0")[0], "timed out\nsaw 42\n");
}

#[test]
fn a_large_view_that_is_only_read_shows_a_store_through_an_older_mapping() {
    assert_eq!(together("view", "0")[0], "saw 255\n");
}

mod debian_programs {
    use strata_tests::{Scratch, outside, strata, tool};

    const ROWS: usize = 150;

    /// The host's `sqlite3` writes for as long as the guest's does, and in between its transactions.
    fn two_writers(mode: &str) {
        let (root, folder, kept) = (outside("RV64_ROOT"), Scratch::new(), Scratch::new());
        let on_host = |sql: &str| {
            tool!["sqlite3", "-init", "/dev/null", "-cmd", ".timeout 60000", "shop.db", sql]
                .current_dir(folder.folder())
        };
        on_host(&format!("pragma journal_mode={mode}; create table orders(who)")).output();
        let insert = "insert into orders values('guest');\n".repeat(ROWS / 2);
        // Without a pause, the guest may win the lock every time.
        let pause = "with n(i) as (select 1 union all select i + 1 from n limit 1000000) select max(i) from n;\n";
        let script =
            format!(".timeout 60000\n{insert}{pause}{insert}select count(*) from orders;\n");
        let (recording, guest) = (kept.path("run.strata"), root.join("usr/bin/sqlite3"));
        let record = strata!["record", guest, "-o", recording, "--sysroot", root, "--"];
        let record = record
            .args(["-init", "/dev/null", "shop.db"])
            .stdin(script)
            .current_dir(folder.folder());
        let (seen, added) = std::thread::scope(|scope| {
            let (guest, mut added) = (scope.spawn(|| record.output()), 0);
            while !guest.is_finished() {
                on_host("insert into orders values('host')").output();
                added += 1;
            }
            (guest.join().unwrap(), added)
        });
        let counts = "select who, count(*) from orders group by who; pragma integrity_check";
        assert_eq!(on_host(counts).output(), format!("guest|{ROWS}\nhost|{added}\nok\n"));
        let among = "select count(*) > 0 from orders where who = 'host' and rowid between \
            (select min(rowid) from orders where who = 'guest') and (select max(rowid) from orders where who = 'guest')";
        assert_eq!(on_host(among).output(), "1\n");
        drop(folder);
        assert_eq!(strata!["run", recording].output(), seen);
    }

    #[test]
    #[ignore = "needs RV64_ROOT"]
    fn two_sqlites_write_with_a_rollback_journal() {
        two_writers("delete");
    }

    #[test]
    #[ignore = "needs RV64_ROOT"]
    fn two_sqlites_write_in_wal_mode() {
        two_writers("wal");
    }
}
