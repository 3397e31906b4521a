//! What a process learns about its user and its machine, and its own settings.

use super::errno::{Outcome, fail, require};
use super::kernel::{Kernel, pack};
use super::tables::Process;
use crate::host::sys;
use libc::{EINVAL, EPERM};
use strata_machine::{PAGE_SIZE, Use};

const MOST_RANDOM_BYTES: u64 = 1 << 25;
/// The commands of `membarrier`.
const BARRIERS: u32 = 0x7f;
/// Among a process's settings, these are no options of `prctl`.
const REGISTERED_BARRIERS: u32 = u32::MAX;
pub(super) const FIRST_TIMER_SLACK: u32 = u32::MAX - 1;
/// The number of the pseudo-terminal that controls its session, and in a leader the foreground group.
pub(super) const TERMINAL: u32 = u32::MAX - 2;
pub(super) const FOREGROUND_GROUP: u32 = u32::MAX - 3;
const IO_PRIORITY: u32 = u32::MAX - 4;
const RESOURCES: u64 = 16;

impl Kernel<'_, '_> {
    pub fn random_bytes(&mut self, address: u64, length: u64, flags: u64) -> Outcome {
        let mut bytes = vec![0; length.min(MOST_RANDOM_BYTES) as usize];
        self.require_usable(address, bytes.len() as u64, Use::Write)?;
        self.require_host()?;
        let count = sys::getrandom(&mut bytes, flags)?;
        self.write_bytes(address, &bytes[..count as usize]).map(|()| count)
    }

    pub fn system_name(&mut self, address: u64) -> Outcome {
        let fields =
            ["Linux", "strata", "6.12.0", "#1", &format!("riscv{}", self.xlen()), "(none)"];
        self.write_bytes(address, fields.map(|text| format!("{text:\0<65}")).concat()).map(|()| 0)
    }

    pub fn system_information(&mut self, address: u64) -> Outcome {
        let (word, mut host) = (self.word(), [0; 16]);
        self.require_host()?;
        sys::sysinfo(&mut host)?;
        // The time since boot and the loads; the sizes of memory and swap, in pages; the processes.
        let (unit, mut words) = (u64::from(host[13] as u32), [0; 13]);
        words[..11].copy_from_slice(&host[..11]);
        words[4..10].iter_mut().for_each(|size| *size = *size * unit / PAGE_SIZE);
        self.write_bytes(
            address,
            pack(words.into_iter().map(|it| (it, word)).chain([(PAGE_SIZE, 4)])),
        )
        .map(|()| 0)
    }

    pub fn most_descriptors(&self) -> u64 {
        self.process().limits.get(&(libc::RLIMIT_NOFILE as u8)).map_or(1024, |[soft, _]| *soft)
    }

    /// `prlimit64`. Of the limits that are set, only those on descriptors, the size of files and queued
    /// signals have any effect.
    pub fn resource_limit(
        &mut self,
        pid: i32,
        resource: u64,
        [new, old]: [u64; 2],
        size: u64,
    ) -> Outcome {
        require(resource < RESOURCES, EINVAL)?;
        let (pid, process) = self.process_numbered(pid)?;
        let previous = process.limits.get(&(resource as u8)).copied().unwrap_or([u64::MAX; 2]);
        if new != 0 {
            let [soft, hard] = self.read_fields(new, size)?;
            require(soft <= hard, EINVAL)?;
            require(hard <= previous[1], EPERM)?;
            self.tables
                .processes
                .get_mut(pid)
                .ok_or(libc::ESRCH)?
                .limits
                .insert(resource as u8, [soft, hard]);
        }
        self.offer_fields(old, size, &previous)
    }

    /// There is one core, so every barrier is passed at once. A process must register for some.
    pub fn memory_barrier(&mut self, command: u32, flags: u32) -> Outcome {
        require(
            flags == 0 && (command == 0 || command.is_power_of_two() && command & BARRIERS != 0),
            EINVAL,
        )?;
        let registered = self.process().settings.get(&REGISTERED_BARRIERS).copied().unwrap_or(0);
        match u64::from(command) {
            0 => return Ok(BARRIERS.into()),
            private @ (8 | 32) => require(registered & private << 1 != 0, EPERM)?,
            new @ (16 | 64) => {
                _ = self.process_mut().settings.insert(REGISTERED_BARRIERS, registered | new)
            }
            _ => {}
        }
        Ok(0)
    }

    pub fn timer_slack(process: &Process) -> u64 {
        let set = |key| process.settings.get(&key).copied().filter(|&slack| slack != 0);
        set(libc::PR_SET_TIMERSLACK as u32).or(set(FIRST_TIMER_SLACK)).unwrap_or(50_000)
    }

    /// `ioprio_get`, or with a `new` value `ioprio_set`. It is only remembered.
    pub fn io_priority(&mut self, pid: i32, new: Option<u64>) -> Outcome {
        let (pid, process) = self.process_numbered(pid)?;
        let Some(new) = new else {
            return Ok(process.settings.get(&IO_PRIORITY).copied().unwrap_or(0));
        };
        self.tables.processes.get_mut(pid).ok_or(libc::ESRCH)?.settings.insert(IO_PRIORITY, new);
        Ok(0)
    }

    /// `sched_getattr`. Every thread has the usual policy.
    pub fn scheduling(&mut self, pid: i32, address: u64, size: u64) -> Outcome {
        const SIZE: u64 = 48;
        require(size >= SIZE, EINVAL)?;
        let niceness = i64::from(self.process_numbered(pid)?.1.niceness) as u64;
        self.write_bytes(address, pack([(SIZE, 16), (niceness, 4), (0, SIZE - 20)])).map(|()| 0)
    }

    pub fn affinity(&mut self, pid: i32, size: u64, address: u64) -> Outcome {
        self.ask_of_process(pid, |process| process.group, sys::getpgid)?;
        require(size >= self.word(), EINVAL)?;
        self.write_fields(address, self.word(), &[1]).map(|_| self.word())
    }

    pub fn write_identities(&mut self, addresses: [u64; 3], id: u32) -> Outcome {
        addresses.into_iter().try_fold(0, |_, address| self.write_fields(address, 4, &[id.into()]))
    }

    /// All guests are strata's user on the host, so none can become another. -1 changes nothing.
    pub fn keep_identity(wanted: &[u64], id: u32) -> Outcome {
        require(wanted.iter().all(|&wanted| [id, u32::MAX].contains(&(wanted as u32))), EPERM)
            .map(|()| 0)
    }

    pub fn groups(&mut self, room: i32, address: u64) -> Outcome {
        self.require_host()?;
        let groups: Vec<u64> = sys::groups()?.into_iter().map(u64::from).collect();
        require(room == 0 || room as i64 >= groups.len() as i64, EINVAL)?;
        self.offer_fields(if room == 0 { 0 } else { address }, 4, &groups)
            .map(|_| groups.len() as u64)
    }

    /// `capget`. A guest has no capability.
    pub fn capabilities(&mut self, header: u64, sets: u64) -> Outcome {
        const VERSION: u64 = 0x2008_0522;
        if self.read_fields(header, 4)? == [VERSION] {
            return self.offer_fields(sets, 4, &[0; 6]);
        }
        self.write_fields(header, 4, &[VERSION])?;
        require(sets == 0, EINVAL).map(|()| 0)
    }

    /// `prctl`.
    pub fn process_control(&mut self, option: i32, argument: u64, third: u64) -> Outcome {
        use libc::{PR_SET_CHILD_SUBREAPER, PR_SET_DUMPABLE, PR_SET_KEEPCAPS, PR_SET_NO_NEW_PRIVS};
        use libc::{PR_SET_PDEATHSIG, PR_SET_THP_DISABLE, PR_SET_TIMERSLACK};
        let setting = |set_by: i32, otherwise| {
            self.process().settings.get(&(set_by as u32)).copied().unwrap_or(otherwise)
        };
        match (option, argument) {
            (PR_SET_NO_NEW_PRIVS | PR_SET_THP_DISABLE, _) if third != 0 => fail(EINVAL),
            (libc::PR_GET_NO_NEW_PRIVS | libc::PR_GET_THP_DISABLE, _) if argument | third != 0 => {
                fail(EINVAL)
            }
            (libc::PR_SET_SECUREBITS | libc::PR_CAPBSET_DROP, _) => fail(EPERM),
            (libc::PR_SET_NAME, _) => {
                let room = self.usable(argument, 15, Use::Read)?;
                let name = self.read_bytes(argument, room.max(1))?;
                self.thread_mut().name = String::from_utf8_lossy(
                    name.split(|&byte| byte == 0).next().unwrap_or_default(),
                )
                .into();
                Ok(0)
            }
            (libc::PR_GET_NAME, _) => {
                let mut name = self.thread().name.clone().into_bytes();
                name.truncate(15);
                name.resize(16, 0);
                self.write_bytes(argument, name).map(|()| 0)
            }
            (PR_SET_PDEATHSIG, ..=64)
            | (PR_SET_DUMPABLE | PR_SET_KEEPCAPS, ..=1)
            | (PR_SET_NO_NEW_PRIVS, 1)
            | (PR_SET_CHILD_SUBREAPER | PR_SET_THP_DISABLE | PR_SET_TIMERSLACK, _) => {
                self.process_mut().settings.insert(option as u32, argument);
                Ok(0)
            }
            (libc::PR_GET_PDEATHSIG, _) => {
                self.write_fields(argument, 4, &[setting(PR_SET_PDEATHSIG, 0)])
            }
            (libc::PR_GET_CHILD_SUBREAPER, _) => {
                self.write_fields(argument, 4, &[setting(PR_SET_CHILD_SUBREAPER, 0)])
            }
            (libc::PR_GET_DUMPABLE, _) => Ok(setting(PR_SET_DUMPABLE, 1)),
            (libc::PR_GET_KEEPCAPS, _) => Ok(setting(PR_SET_KEEPCAPS, 0)),
            (libc::PR_GET_NO_NEW_PRIVS, _) => Ok(setting(PR_SET_NO_NEW_PRIVS, 0)),
            (libc::PR_GET_THP_DISABLE, _) => Ok(setting(PR_SET_THP_DISABLE, 0)),
            (libc::PR_GET_TIMERSLACK, _) => Ok(Self::timer_slack(self.process())),
            (libc::PR_GET_SECCOMP | libc::PR_SET_PTRACER, _) => Ok(0),
            _ => self.control_hardware(option, argument),
        }
    }
}
