//! What the guests have on the host: descriptors, locks and processes.
//!
//! These cannot be rolled back, so each line of history has a world of its own. That of the first
//! run has the real files. That of a branch opens them again, as they are needed.

use super::overlay::Overlay;
use super::tables::{FileId, Nanoseconds, Object, Pid, Tables};
use crate::host::{SharedMemory, sys};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use strata_machine::{HostAccess, Journal, Line, Linked, ObjectId};
use tempfile::TempDir;

/// A use of System V IPC, of which the host keeps the latest process, by the object's number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Deed {
    Made(i32),
    Attached(i32),
    Sent(i32),
    Received(i32),
    /// With the semaphore's number in its set.
    Changed(i32, u16),
}

#[derive(Default)]
pub(super) struct World {
    pub files: BTreeMap<FileId, Arc<File>>,
    /// Each process's `fcntl` locks on a file are held by an open file of their own. The host would
    /// otherwise count all guests as one owner.
    pub locks: HashMap<(Pid, (u64, u64)), Arc<File>>,
    /// The descriptor by which each row of `watches` is known to the host.
    pub watches: HashMap<u64, File>,
    /// Made-up folders, which are listed in place of an open one.
    pub listings: HashMap<FileId, TempDir>,
    /// A `pidfd` for each process that has become a program of the host.
    pub programs: BTreeMap<Pid, Arc<File>>,
    /// The pipes that take those programs' standard output and standard error.
    pub relays: BTreeMap<u8, [Arc<File>; 2]>,
    /// What undoes each process's changes to each System V semaphore, by set and number.
    pub semaphores: BTreeMap<(Pid, i32, u16), u16>,
    /// By hart: the set and the operations of its latest `semop`.
    pub semaphore_waits: BTreeMap<u32, (i32, Vec<[u16; 3]>)>,
    pub doers: BTreeMap<Deed, Pid>,
    /// Set on a branch that may not change the host's files.
    pub overlay: Option<Overlay>,
    /// Counts the entries into the kernel, by which a branch knows whether its pipes are up to date.
    pub entries: u64,
}

#[derive(Default)]
pub(super) struct Worlds {
    pub first: World,
    branches: HashMap<(Line, HostAccess), World>,
    pub last_file: FileId,
    /// The host's memory behind each object that other processes can change.
    pub links: BTreeMap<FileId, Arc<SharedMemory>>,
    /// The object of each System V segment that has been attached.
    pub segments: BTreeMap<i32, FileId>,
    /// The device and inode of each file that has no name, and that only guests have had.
    pub own_files: BTreeSet<(u64, u64)>,
    /// When the host is next asked for what it cannot announce.
    pub next_retry: Nanoseconds,
    /// The period of ticks in which the host was last asked for news.
    pub last_look: u64,
    /// Set if the signals that are sent to strata are the guest's.
    pub signals: Option<&'static OutsideSignals>,
    /// The signals that the user wants dropped.
    pub withheld: u64,
}

impl Worlds {
    /// Makes the world of a branch, if it has none. It starts with the files of its parent.
    pub fn prepare(&mut self, journal: &Journal) -> io::Result<()> {
        let Some(key) = branch_of(journal).filter(|key| !self.branches.contains_key(key)) else {
            return Ok(());
        };
        let inherited = |line| self.branches.get(&(line, HostAccess::ReadOnly))?.overlay.as_ref();
        let overlay = match (journal.access(), journal.lines().find_map(inherited)) {
            (HostAccess::Full, _) => None,
            (_, Some(inherited)) => Some(inherited.copy()?),
            (_, None) => Some(Overlay::default()),
        };
        self.branches.insert(key, World { overlay, ..World::default() });
        Ok(())
    }

    /// The shared objects that other processes could change, and that are not linked.
    pub fn copies<'a>(&'a self, tables: &'a Tables) -> impl Iterator<Item = (FileId, &'a Object)> {
        tables.objects.iter().map(|(id, object)| (id as FileId, object)).filter(|(id, object)| {
            object.is_shared
                && !self.links.contains_key(id)
                && tables
                    .files
                    .get(*id)
                    .is_some_and(|file| !self.own_files.contains(&file.identity))
        })
    }

    pub fn linked(&self) -> Linked {
        self.links.iter().map(|(object, shared)| (ObjectId(*object), shared.clone() as _)).collect()
    }

    /// The world of a branch, or else the first.
    pub fn of(&mut self, branch: Option<(Line, HostAccess)>) -> &mut World {
        match branch {
            Some(key) => self.branches.entry(key).or_default(),
            None => &mut self.first,
        }
    }
}

/// `None` for the first run.
pub(super) fn branch_of(journal: &Journal) -> Option<(Line, HostAccess)> {
    let key = (journal.lines().next().unwrap_or_default(), journal.access());
    (key != (Line::default(), HostAccess::Full)).then_some(key)
}

/// The signals that are sent to strata.
pub(super) struct OutsideSignals {
    /// Readable once one has come.
    pub bell: Arc<File>,
    has_any: Arc<AtomicBool>,
    arrived: Vec<(u8, Arc<AtomicBool>)>,
}

impl OutsideSignals {
    /// Handlers are installed once, however many programs are run.
    pub fn caught() -> io::Result<&'static Self> {
        static CAUGHT: OnceLock<OutsideSignals> = OnceLock::new();
        CAUGHT.get().map_or_else(|| Self::catch().map(|signals| CAUGHT.get_or_init(|| signals)), Ok)
    }

    /// Faults, job control and the news of strata's own children stay strata's.
    fn catch() -> io::Result<Self> {
        use libc::{SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGPROF, SIGPWR, SIGQUIT, SIGTERM, SIGURG};
        use libc::{SIGUSR1, SIGUSR2, SIGVTALRM, SIGWINCH, SIGXCPU};
        let ending =
            [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGPWR];
        let others = [SIGUSR1, SIGUSR2, SIGWINCH, SIGURG, SIGCONT];
        let [bell, rope] = sys::pipe(libc::O_NONBLOCK as u64)?;
        let has_any = Arc::new(AtomicBool::new(false));
        let catch = |number: i32| {
            let flag = Arc::new(AtomicBool::new(false));
            signal_hook::flag::register(number, flag.clone())?;
            signal_hook::flag::register(number, has_any.clone())?;
            signal_hook::low_level::pipe::register(number, rope.try_clone()?)?;
            Ok((number as u8, flag))
        };
        let numbers = ending.into_iter().chain(others).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
        let arrived = numbers.map(catch).collect::<io::Result<_>>()?;
        Ok(Self { bell: bell.into(), has_any, arrived })
    }

    pub fn has_any(&self) -> bool {
        self.has_any.load(Ordering::SeqCst)
    }

    /// Those that have come since this was last asked.
    pub fn take(&self) -> Vec<u8> {
        self.has_any.store(false, Ordering::SeqCst);
        while sys::read(&self.bell, &mut [0; 64]).is_ok() {}
        let arrived = self.arrived.iter().filter(|(_, flag)| flag.swap(false, Ordering::Relaxed));
        arrived.map(|(number, _)| *number).collect()
    }
}
