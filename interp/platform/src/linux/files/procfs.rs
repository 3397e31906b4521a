//! The parts of `/proc`, `/sys` and `/dev` that would otherwise describe strata or the host's cores.

use super::handles::{describe_file, text_file};
use super::status::{EntryKind, made_up_folder};
use super::transfer::MOST_STREAMED;
use crate::host::sys;
use crate::image::PROGRAM;
use crate::linux::errno::{Outcome, require};
use crate::linux::kernel::Kernel;
use crate::linux::stack::address_limit;
use crate::linux::table::pair;
use crate::linux::tables::{
    FileId, Kind, OpenFile, Pid, ProcessState, WaitState, bytes_of, path_of,
};
use crate::linux::tasks::Account;
use std::fmt::Write;
use std::fs::File;
use std::path::{Path, PathBuf};
use strata_machine::wire::Bytes;
use strata_machine::{HartId, Memory, PAGE_SIZE, Permissions, Sharing, SpaceId};

/// What a path of the kernel's own stands for.
pub(in crate::linux) enum Own {
    /// An open file, and the rest of the path.
    File(FileId, PathBuf),
    Link(PathBuf),
    /// The rest of a path in the folder of this hart's thread or process.
    Entry(u32, PathBuf),
    /// The `stat` of a process that has ended, and has not been waited for.
    Ended(Pid),
    Machine(MachineFile),
    Missing,
}

#[derive(Clone, Copy)]
pub(in crate::linux) enum MachineFile {
    CpuInfo,
    /// A list of the cores.
    Cores,
    CoreFolders,
    /// `/proc` itself, once there are guests that the host does not list.
    Processes,
    Statistics,
}

/// The files that would show the guest the memory of its debugger.
pub(super) fn exposes_the_debugger(path: &Path) -> bool {
    let text = path.as_os_str().as_encoded_bytes();
    if !text.starts_with(b"/proc/") && !text.starts_with(b"/dev/") {
        return false;
    }
    let is_process = |folder: &&str| folder.bytes().all(|byte| byte.is_ascii_digit());
    let folder = path
        .strip_prefix("/proc")
        .ok()
        .and_then(|rest| rest.iter().next()?.to_str())
        .filter(is_process);
    let is_own = |folder| Path::new("/proc/self/task").join(folder).exists();
    let is_private = ["mem", "environ", "pagemap", "auxv"].iter().any(|name| path.ends_with(name));
    is_private && folder.is_some_and(is_own)
        || ["/proc/kcore", "/dev/mem", "/dev/kmem"].map(Path::new).contains(&path)
}

impl Kernel<'_, '_> {
    pub(super) fn classify(&self, path: &Path) -> Option<Own> {
        let top = path.has_root().then(|| path.iter().nth(1))??;
        if top != "proc" && top != "dev" && top != "sys" {
            return None;
        }
        let parts: Vec<&str> =
            path.iter().skip(1).map(|part| part.to_str()).collect::<Option<_>>()?;
        let own = self.hart();
        let numbered = |id: &str| self.hart_with_id(id.parse().ok()?);
        let (hart, rest) = match parts[..] {
            ["dev", "stdin"] => (own, &["fd", "0"][..]),
            ["dev", "stdout"] => (own, &["fd", "1"][..]),
            ["dev", "stderr"] => (own, &["fd", "2"][..]),
            ["dev", "fd", ..] => (own, &parts[1..]),
            ["proc"] if self.tables.processes.len() > 1 => {
                return Some(Own::Machine(MachineFile::Processes));
            }
            ["proc", "cpuinfo"] => return Some(Own::Machine(MachineFile::CpuInfo)),
            ["proc", "stat"] => return Some(Own::Machine(MachineFile::Statistics)),
            ["sys", "devices", "system", "cpu"] => {
                return Some(Own::Machine(MachineFile::CoreFolders));
            }
            ["sys", "devices", "system", "cpu", "online" | "possible" | "present"] => {
                return Some(Own::Machine(MachineFile::Cores));
            }
            ["sys", "devices", "system", "cpu", core, ..] if core != "cpu0" => {
                return Some(Own::Missing);
            }
            ["sys", "devices", "system", "cpu", _, "cache" | "cpufreq" | "regs", ..] => {
                return Some(Own::Missing);
            }
            ["proc", "thread-self", ..] => (own, &parts[2..]),
            ["proc", process, "task", id, ..]
                if process == "self" || numbered(process).is_some() =>
            {
                let Some(hart) = numbered(id) else { return Some(Own::Missing) };
                (hart, &parts[4..])
            }
            ["proc", "self", ..] => (self.hart_with_id(self.pid()).unwrap_or(own), &parts[2..]),
            ["proc", id, "stat"]
                if let Ok(pid) = id.parse::<Pid>()
                    && numbered(id).is_none()
                    && self.tables.processes.get(pid).is_some() =>
            {
                return Some(Own::Ended(pid));
            }
            ["proc", id, ..] => (numbered(id)?, &parts[2..]),
            _ => return None,
        };
        let pid = self.tables.threads.get(hart)?.process;
        let (process, joined) =
            (self.tables.processes.get(pid)?, |parts: &[&str]| parts.iter().collect());
        Some(match rest {
            ["fd", fd, rest @ ..] => {
                let descriptor =
                    fd.parse().ok().and_then(|fd| self.tables.descriptors.get(pair(pid, fd)));
                descriptor
                    .map_or(Own::Missing, |descriptor| Own::File(descriptor.file, joined(rest)))
            }
            ["cwd", rest @ ..] => Own::File(process.folder, joined(rest)),
            ["exe"] => {
                Own::Link(path_of(&self.tables.images.get(process.space)?.executable).to_owned())
            }
            ["fdinfo" | "map_files" | "smaps" | "smaps_rollup" | "numa_maps", ..] => Own::Missing,
            _ => Own::Entry(hart, joined(rest)),
        })
    }

    /// `None` for a file that is the host's after all, such as the list of mounts.
    pub(super) fn open_made_up(&mut self, own: &Own, flags: i32) -> Outcome<Option<FileId>> {
        let (path, entries) = match own {
            Own::Entry(hart, rest) => {
                let id = self.tables.threads.get(*hart).map_or(0, |thread| thread.id);
                (Path::new("/proc").join(id.to_string()).join(rest), self.entries(*hart, rest))
            }
            Own::Machine(MachineFile::CoreFolders) => (
                "/sys/devices/system/cpu".into(),
                Some(vec![("cpu0".to_owned(), EntryKind::Folder)]),
            ),
            Own::Machine(MachineFile::Processes) if flags & libc::O_PATH == 0 => {
                self.require_host()?;
                ("/proc".into(), Some(self.processes_and_hosts_entries()?))
            }
            _ => ("/proc".into(), None),
        };
        self.require_host()?;
        let (handle, kind, listing) = match (entries, self.text(own)?) {
            (Some(entries), _) => {
                let listing =
                    made_up_folder(entries.into_iter().map(|(name, kind)| (name.into(), kind)))?;
                (File::open(listing.path())?, Kind::Folder, Some(listing))
            }
            (None, Some(text)) => (text_file(&text)?, Kind::Text(Bytes(text)), None),
            (None, None) => return Ok(None),
        };
        require(flags & libc::O_ACCMODE == libc::O_RDONLY || path.ends_with("comm"), libc::EACCES)?;
        let file = OpenFile { kind, path: bytes_of(&path), ..describe_file(&handle, flags)? };
        let id = self.add_file(handle, file);
        self.world().listings.extend(listing.map(|listing| (id, listing)));
        Ok(Some(id))
    }

    /// A write to a thread's `comm`, which is the one made-up file that takes any.
    pub(super) fn rename_thread(&mut self, id: FileId, name: &[u8]) -> Outcome {
        let Some(Own::Entry(hart, _)) = self.classify(self.open_file(id)?.path()) else {
            return Err(libc::ESRCH.into());
        };
        let text = String::from_utf8_lossy(&name[..name.len().min(15)]).into_owned();
        self.tables.threads.get_mut(hart).ok_or(libc::ESRCH)?.name = text;
        Ok(name.len() as u64)
    }

    /// `None` unless the file is a `pagemap`. Nothing is paged out, and frames have no numbers.
    pub(super) fn read_page_map(
        &mut self,
        id: FileId,
        length: u64,
        position: Option<i64>,
    ) -> Outcome<Option<Vec<u8>>> {
        const PRESENT: u64 = 1 << 63;
        const OF_FILE: u64 = 1 << 61;
        let file = self.open_file(id)?;
        if !matches!(file.kind, Kind::Text(_)) || !file.path().ends_with("pagemap") {
            return Ok(None);
        }
        let start = position.map_or(self.offset(id), |position| position as u64);
        require((start | length).is_multiple_of(8) && start as i64 >= 0, libc::EINVAL)?;
        let machine = &self.guest.machine;
        let space = match self.classify(file.path()) {
            Some(Own::Entry(hart, _)) => machine.space_of(HartId(hart)),
            _ => None,
        };
        let Some((_, memory)) = machine.spaces().find(|(id, _)| Some(*id) == space) else {
            return Ok(Some(Vec::new()));
        };
        let entry = |page: u64| match memory.region_at(page * PAGE_SIZE) {
            Some(region) if region.permissions != Permissions::NONE => {
                PRESENT | region.view().map_or(0, |_| OF_FILE)
            }
            _ => 0,
        };
        let top = memory.regions().next_back().map_or(0, |region| region.last() / PAGE_SIZE + 1);
        let end = ((start + length.min(MOST_STREAMED)) / 8)
            .min(top.max(address_limit(self.xlen()) / PAGE_SIZE));
        let entries: Vec<u8> = (start / 8..end).flat_map(|it| entry(it).to_le_bytes()).collect();
        if position.is_none() {
            let after = start + entries.len() as u64;
            sys::lseek(&*self.handle(id)?, after as i64, libc::SEEK_SET as u64)?;
            self.note_offset(id, after);
        }
        Ok(Some(entries))
    }

    fn processes_and_hosts_entries(&self) -> Outcome<Vec<(String, EntryKind)>> {
        let others =
            self.tables.processes.iter().filter(|(pid, _)| *pid as Pid != self.system().first);
        let mut entries: Vec<_> =
            others.map(|(pid, _)| (pid.to_string(), EntryKind::Folder)).collect();
        for entry in std::fs::read_dir("/proc")?.flatten() {
            let kind = entry.file_type().map_or(EntryKind::File, EntryKind::from);
            entries.push((entry.file_name().to_string_lossy().into_owned(), kind));
        }
        Ok(entries)
    }

    fn entries(&self, hart: u32, rest: &Path) -> Option<Vec<(String, EntryKind)>> {
        let pid = self.tables.threads.get(hart)?.process;
        Some(match rest.to_str()? {
            "fd" => {
                let open = self.tables.descriptors.of(pid).map(|(fd, _)| fd);
                let listing = self.lowest_free(0).ok().filter(|_| pid == self.pid());
                open.chain(listing).map(|fd| (fd.to_string(), EntryKind::Link)).collect()
            }
            "task" => {
                let threads =
                    self.tables.threads.iter().filter(|(_, thread)| thread.process == pid);
                threads.map(|(_, thread)| (thread.id.to_string(), EntryKind::Folder)).collect()
            }
            _ => return None,
        })
    }

    fn text(&mut self, own: &Own) -> Outcome<Option<Vec<u8>>> {
        let (hart, name) = match own {
            Own::Entry(hart, rest) => (*hart, rest.to_str().unwrap_or_default()),
            Own::Machine(file) => return Ok(self.machine_text(*file).map(String::into_bytes)),
            &Own::Ended(pid) => {
                let process = self.tables.processes.get(pid).ok_or(libc::ESRCH)?;
                let (parent, group, session) = (process.parent, process.group, process.session);
                let rest = " 0".repeat(46);
                return Ok(Some(
                    format!("{pid} (ended) Z {parent} {group} {session}{rest}\n").into(),
                ));
            }
            _ => return Ok(None),
        };
        let thread = self.tables.threads.get(hart).ok_or(libc::ESRCH)?;
        let space = self.tables.processes.get(thread.process).ok_or(libc::ESRCH)?.space;
        let image = self.tables.images.get(space).ok_or(libc::ESRCH)?;
        let memory =
            self.guest.machine.spaces().find(|(id, _)| *id == SpaceId(space)).ok_or(libc::ESRCH)?.1;
        let held = |(start, end): (u64, u64)| {
            let mut bytes = vec![0; (end - start) as usize];
            memory.peek(start, &mut bytes).map_or(Vec::new(), |()| bytes)
        };
        let [size, resident] = sizes(memory).map(|bytes| bytes / PAGE_SIZE);
        Ok(match name {
            "cmdline" => Some(held(image.arguments)),
            "environ" => Some(held(image.environment)),
            // It is too long to be kept, so `read_page_map` makes each part as it is read.
            "pagemap" => Some(Vec::new()),
            "auxv" => Some(image.auxiliary.0.clone()),
            "comm" => Some(format!("{}\n", thread.name).into()),
            "maps" => Some(self.describe_mappings(memory, path_of(&image.executable)).into()),
            "timerslack_ns" => {
                let process = self.tables.processes.get(thread.process);
                process.map(|process| format!("{}\n", Self::timer_slack(process)).into())
            }
            "statm" => Some(format!("{size} {resident} 0 0 0 {size} 0\n").into()),
            "stat" | "status" => {
                self.describe_thread(hart, memory, name == "stat").map(String::into_bytes)
            }
            _ => None,
        })
    }

    fn machine_text(&self, file: MachineFile) -> Option<String> {
        Some(match file {
            MachineFile::Cores => "0\n".to_owned(),
            MachineFile::CpuInfo => {
                let mmu = if self.xlen() == 32 { "sv32" } else { "sv39" };
                format!(
                    "processor\t: 0\nhart\t\t: 0\nisa\t\t: {}\nmmu\t\t: {mmu}\nuarch\t\t: strata\n\n",
                    self.isa()
                )
            }
            MachineFile::Statistics => {
                let is_other_core = |line: &&str| {
                    line.starts_with("cpu")
                        && !["cpu ", "cpu0 "].iter().any(|it| line.starts_with(it))
                };
                let text = std::fs::read_to_string("/proc/stat").ok()?;
                text.split_inclusive('\n').filter(|line| !is_other_core(line)).collect()
            }
            MachineFile::CoreFolders | MachineFile::Processes => return None,
        })
    }

    fn describe_mappings(&self, memory: &Memory, executable: &Path) -> String {
        memory.regions().fold(String::new(), |mut text, region| {
            let (view, executable) = (region.view(), executable.to_string_lossy());
            let sharing = if view.is_some_and(|view| view.sharing != Sharing::Private) { 's' } else { 'p' };
            let offset = view.map_or(0, |view| view.offset(region.start));
            let (device, inode) = view.and_then(|it| self.tables.files.get(it.object.0)).map_or((0, 0), |it| it.identity);
            let name = if &*region.name == PROGRAM { &*executable } else { &region.name };
            let (start, end, rights) = (region.start, region.last().wrapping_add(1), region.permissions);
            let (major, minor) = (libc::major(device), libc::minor(device));
            _ = writeln!(text, "{start:08x}-{end:08x} {rights}{sharing} {offset:08x} {major:02x}:{minor:02x} {inode} {name}");
            text
        })
    }

    /// `stat` if it is to be `terse`, and else `status`.
    fn describe_thread(&self, hart: u32, memory: &Memory, terse: bool) -> Option<String> {
        let (thread, system) = (self.tables.threads.get(hart)?, self.system());
        let (pid, id, name): (Pid, Pid, _) = (thread.process, thread.id, &thread.name);
        let process = self.tables.processes.get(pid)?;
        let image = self.tables.images.get(process.space)?;
        let (state, word) = match process.state {
            ProcessState::Stopped => ('T', "stopped"),
            _ if self.tables.waits.get(hart).is_some_and(|it| it.state == WaitState::Blocked) => {
                ('S', "sleeping")
            }
            _ => ('R', "running"),
        };
        let ([size, resident], threads, parent) =
            (sizes(memory), self.harts_of(pid).len(), process.parent);
        if terse {
            let (group, session, nice) = (process.group, process.session, process.niceness);
            let account = if id == pid { Account::Process(pid) } else { Account::Thread(id) };
            let (time, pages, stack) =
                (self.time_used(account) / 10_000_000, resident / PAGE_SIZE, image.stack_start);
            let ((a, b), (c, d), heap) = (image.arguments, image.environment, image.heap_start);
            return Some(format!(
                "{id} ({name}) {state} {parent} {group} {session} 0 -1 0 0 0 0 0 {time} 0 0 0 20 {nice} {threads} 0 0 \
                 {size} {pages} {} 0 0 {stack} 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0 0 0 {heap} {a} {b} {c} {d} 0\n",
                u64::MAX
            ));
        }
        let (user, group, umask, [size, resident]) =
            (system.user, system.group, process.umask, [size >> 10, resident >> 10]);
        let blocked = self.tables.masks.get(hart).map_or(0, |mask| mask.blocked);
        let with = |wanted: fn(u64) -> bool| {
            let actions = self.tables.actions.of(pid).filter(|(_, action)| wanted(action.handler));
            actions.fold(0u64, |set, (number, _)| set | 1 << (number - 1))
        };
        let (ignored, caught) = (with(|handler| handler == 1), with(|handler| handler > 1));
        Some(format!(
            "Name:\t{name}\nUmask:\t{umask:04o}\nState:\t{state} ({word})\nTgid:\t{pid}\nPid:\t{id}\nPPid:\t{parent}\n\
             TracerPid:\t0\nUid:\t{user}\t{user}\t{user}\t{user}\nGid:\t{group}\t{group}\t{group}\t{group}\n\
             VmPeak:\t{size:8} kB\nVmSize:\t{size:8} kB\nVmHWM:\t{resident:8} kB\nVmRSS:\t{resident:8} kB\n\
             VmSwap:\t       0 kB\nThreads:\t{threads}\nSigBlk:\t{blocked:016x}\nSigIgn:\t{ignored:016x}\n\
             SigCgt:\t{caught:016x}\nCpus_allowed:\t1\nCpus_allowed_list:\t0\n"
        ))
    }
}

/// The bytes that are mapped, and those that are resident.
fn sizes(memory: &Memory) -> [u64; 2] {
    [
        memory.regions().fold(0, |sum: u64, region| sum.saturating_add(region.size)),
        memory.resident_bytes(),
    ]
}
