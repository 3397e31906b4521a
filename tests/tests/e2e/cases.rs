//! The scripts in tests/cases. Each states one behaviour of Linux, and what it was checked against.

use strata_tests::{Scratch, binary, outside, repository, tool};

#[track_caller]
fn holds(folder: &str, name: &str, root: Option<std::path::PathBuf>) {
    let (cases, scratch) = (repository("tests/cases"), Scratch::new());
    let script = cases.join(folder).join(name).with_extension("sh");
    let case = tool!["bash", "-c", r#"source "$0"; source "$1""#, cases.join("lib.sh"), script];
    let case = case.env("STRATA", binary()).env("CASE", cases.join(folder));
    case.env("RV64_ROOT", root.unwrap_or_default()).current_dir(scratch.folder()).run().success();
}

macro_rules! cases {
    ($folder:literal: $($name:ident)*) => {$(
        #[test]
        fn $name() {
            holds($folder, stringify!($name), None);
        }
    )*};
    ($folder:literal with Debian: $($name:ident)*) => {$(
        #[test]
        #[ignore = "needs RV64_ROOT"]
        fn $name() {
            super::holds($folder, stringify!($name), Some(super::outside("RV64_ROOT")));
        }
    )*};
}

cases! { "files":
    branch_reads_own_writes cpuinfo directory_renamed inherited_descriptors inherited_umask
    input_is_not_commands input_offset large_mapping long_input long_output
    past_end_of_file quick_calls
    range_locks remap_keeps_file signal_passed_on store_then_quit store_then_signal two_views
    view_and_host_writer view_read_only whole_file_lock
}
cases! { "linux":
    chaos_finds_race core_file event_loop exclusive_wake fork_and_wait futex_and_signal
    hardware_probe list_threads loopback_server many_descriptors own_terminal page_map
    proc_by_folder processor_time size_limit
    posix_timer proc_self process_control replay_processes replay_threads
    reserved_counter robust_mutex script_interpreter socket_pair spawn_actions spin_wait
    thread_queue vfork_and_exec watch_other_thread
}

mod vector {
    use super::holds;

    cases! { "vector": bench float integer memory print scalar signal zvbb }
}

mod debian_programs {
    cases! { "files" with Debian: sqlite_two_writers sqlite_wal }
    cases! { "programs" with Debian:
        bash_pipeline fzf_filter git_commit java_executor make_parallel node_files perl_fork
        python_asyncio python_subprocess python_threads ripgrep_threads xz_threads
    }
}
