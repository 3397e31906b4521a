//! What the debugger is told about threads.

use super::table::pair;
use super::tables::{Awaited, Kind, Tables, Wait, WaitState, path_of};
use strata_machine::{HartId, PipePlace, ThreadInfo};

pub(super) fn threads(tables: &Tables) -> Vec<ThreadInfo> {
    let describe = |(hart, thread): (u64, &super::tables::Thread)| {
        let process = tables.processes.get(thread.process)?;
        let image = tables.images.get(process.space).filter(|image| !image.is_first);
        let wait = tables.waits.get(hart).filter(|wait| wait.state == WaitState::Blocked);
        Some(ThreadInfo {
            hart: HartId(hart as u32),
            thread_id: thread.id,
            process_id: thread.process,
            process_number: process.number,
            name: thread.name.clone(),
            program: image.map(|image| path_of(&image.executable).display().to_string()),
            waits_for: wait.map(|wait| awaited(tables, wait)),
        })
    };
    tables.threads.iter().filter_map(describe).collect()
}

pub(super) fn pipe_place(tables: &Tables, hart: HartId, descriptor: u32) -> Option<PipePlace> {
    let file = tables.descriptors.get(pair(tables.threads.get(hart.0)?.process, descriptor))?.file;
    let Kind::Pipe(pipe) = tables.files.get(file)?.kind else { return None };
    let moved_already = tables.waits.get(hart.0).map_or(0, |wait| wait.progress);
    let position =
        tables.offsets.get(file).copied().unwrap_or_default().checked_sub(moved_already)?;
    Some(PipePlace { pipe, position })
}

/// Such as `a child`.
pub(super) fn awaited(tables: &Tables, wait: &Wait) -> String {
    match &wait.on {
        Awaited::Time => "a time".to_owned(),
        Awaited::Signal(_) => "a signal".to_owned(),
        Awaited::Futex { address, .. } => {
            match tables.threads.iter().find(|(_, thread)| thread.clear_at_exit == *address) {
                Some((hart, _)) => format!("the end of thread {}", hart + 1),
                None => format!("the futex at {address:#x}"),
            }
        }
        Awaited::Files(files) => {
            let name = |&(file, events): &(u32, i16)| match tables.files.get(file) {
                Some(file) if !matches!(file.kind, Kind::Pipe(_)) => {
                    file.path().display().to_string()
                }
                _ if events == libc::POLLOUT => "room in a full pipe".to_owned(),
                _ => "data in an empty pipe".to_owned(),
            };
            let names: Vec<_> = files.iter().take(4).map(name).collect();
            if names.is_empty() { "a signal".to_owned() } else { names.join(" or ") }
        }
        Awaited::Lock => "a lock on a file".to_owned(),
        Awaited::Peer => "the other end of a named pipe or a socket".to_owned(),
        Awaited::Ipc => "a System V semaphore or message".to_owned(),
        Awaited::Child => "a child".to_owned(),
        Awaited::Vfork(child) => format!("process {child} to end or to run a program"),
        Awaited::HostProgram => "the host's program that it ran".to_owned(),
    }
}
