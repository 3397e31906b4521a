//! System V semaphores, message queues and shared memory. They are the host's, so other processes
//! share them, and only the first run has any.

use super::errno::{Failure, Outcome, fail, require};
use super::kernel::{Kernel, field, pack};
use super::tables::{Awaited, FileId, Nanoseconds, Object, Pid};
use super::tasks::Restart;
use super::world::Deed;
use crate::host::SharedMemory;
use crate::host::sys::{self, Ipc, Record};
use libc::{EAGAIN, EINVAL, IPC_NOWAIT, IPC_SET, IPC_STAT};
use strata_machine::wire::{Contents, Mapping};
use strata_machine::{PAGE_SIZE, Use};

/// Asks for the structures that are the only ones on RISC-V.
const IPC_64: i32 = 0x100;
const SEM_UNDO: u16 = 0x1000;
const SHM_EXEC: i32 = 0o100000;
const MOST_OPERATIONS: u64 = 1 << 16;
const LONGEST_MESSAGE: u64 = 1 << 24;
/// The part of an `ipc_perm` that is the same on every machine.
const OWNERSHIP_BYTES: usize = 28;
/// Where the host has `msg_qbytes`, `shm_nattch` and `sem_nsems`.
const QUEUE_ROOM: u64 = 88;
const ATTACHMENTS: u64 = 88;
const SEMAPHORE_COUNT: u64 = if cfg!(target_arch = "x86_64") { 80 } else { 64 };
const SEMAPHORE_CHANGED: u64 = if cfg!(target_arch = "x86_64") { 64 } else { 56 };

impl Kernel<'_, '_> {
    fn note_deed(&mut self, deed: Deed) {
        let pid = self.pid();
        self.worlds.first.doers.insert(deed, pid);
    }

    /// The host takes every guest for strata itself.
    fn doer(&self, deed: Deed, on_host: u64) -> u64 {
        let guest = self
            .worlds
            .first
            .doers
            .get(&deed)
            .filter(|_| on_host == u64::from(self.system().first));
        guest.map_or(on_host, |&pid| pid.into())
    }

    /// Mends the two process numbers that are at `place` in the host's record.
    fn name_doers(&self, record: &mut Record, place: u64, deeds: [Deed; 2]) {
        for (at, deed) in [place, place + 4].into_iter().zip(deeds) {
            let pid = self.doer(deed, field(record, at, 4)) as Pid;
            record[at as usize..][..4].copy_from_slice(&pid.to_le_bytes());
        }
    }

    /// `shmget`.
    pub fn find_segment(&mut self, key: i32, size: u64, flags: i32) -> Outcome {
        let (id, pid) = (self.find_ipc(|| sys::shmget(key, size, flags))?, self.pid());
        self.worlds.first.doers.entry(Deed::Made(id as i32)).or_insert(pid);
        Ok(id)
    }

    fn require_ipc(&self) -> Outcome<()> {
        self.require_first_run("uses System V IPC")
    }

    /// `semget` and `msgget`.
    pub fn find_ipc(&mut self, find: impl FnOnce() -> std::io::Result<u64>) -> Outcome {
        self.require_ipc().and_then(|()| Ok(find()?))
    }

    /// Acts on the host's answer to a call that was told not to wait, and then fails with `busy`.
    fn after_trying(
        &mut self,
        answer: std::io::Result<u64>,
        busy: Option<i32>,
        until: Option<Nanoseconds>,
    ) -> Outcome {
        match answer.map_err(Failure::from) {
            Err(Failure::Errno(errno)) if Some(errno) == busy && !self.has_passed(until)? => {
                Err(self.block(Awaited::Ipc, until, Restart::Never))
            }
            Err(Failure::Errno(EINVAL)) if self.resumed.is_some() => fail(libc::EIDRM),
            answer => answer.inspect(|_| self.stir_all(|wait| wait.on == Awaited::Ipc)),
        }
    }

    pub fn send_to_queue(&mut self, id: i32, address: u64, size: u64, flags: i32) -> Outcome {
        self.require_ipc()?;
        require(size <= LONGEST_MESSAGE, EINVAL)?;
        let [kind] = self.read_fields(address, self.word())?;
        let text = self.read_bytes(address.wrapping_add(self.word()), size)?;
        self.forget_semaphore_wait();
        let answer = sys::send_to_queue(id, self.signed(kind), &text, flags | IPC_NOWAIT);
        let sent = self.after_trying(answer, (flags & IPC_NOWAIT == 0).then_some(EAGAIN), None);
        sent.inspect(|_| self.note_deed(Deed::Sent(id)))
    }

    pub fn receive_from_queue(
        &mut self,
        id: i32,
        (address, size): (u64, u64),
        kind: u64,
        flags: i32,
    ) -> Outcome {
        self.require_ipc()?;
        require(self.signed(size) >= 0, EINVAL)?;
        self.forget_semaphore_wait();
        let mut letter = vec![0; 8 + size.min(LONGEST_MESSAGE) as usize];
        let answer =
            sys::receive_from_queue(id, &mut letter, self.signed(kind), flags | IPC_NOWAIT);
        let length =
            self.after_trying(answer, (flags & IPC_NOWAIT == 0).then_some(libc::ENOMSG), None)?;
        self.note_deed(Deed::Received(id));
        letter.truncate(8 + length as usize);
        letter.drain(self.word() as usize..8);
        self.write_bytes(address, letter).map(|()| length)
    }

    /// `semtimedop`.
    pub fn operate_semaphores(
        &mut self,
        id: i32,
        address: u64,
        count: u64,
        timeout: u64,
    ) -> Outcome {
        self.require_ipc()?;
        require(u64::from(count as u32) <= MOST_OPERATIONS, libc::E2BIG)?;
        let (bytes, limit) =
            (self.read_bytes(address, 6 * u64::from(count as u32))?, self.optional_time(timeout)?);
        let operation = |bytes: &[u8]| [0, 2, 4].map(|at| field(bytes, at, 2) as u16);
        let mut operations: Vec<[u16; 3]> = bytes.chunks(6).map(operation).collect();
        let waits = operations.iter().all(|[.., flags]| flags & IPC_NOWAIT as u16 == 0);
        operations.iter_mut().for_each(|[.., flags]| *flags |= IPC_NOWAIT as u16);
        let (until, answer) = (self.deadline(limit)?, sys::semop(id, &mut operations));
        let hart = self.hart();
        self.worlds.first.semaphore_waits.insert(hart, (id, operations.clone()));
        self.after_trying(answer, waits.then_some(EAGAIN), until)?;
        operations.iter().for_each(|&[number, ..]| self.note_deed(Deed::Changed(id, number)));
        let pid = self.pid();
        for [number, change, _] in operations.into_iter().filter(|it| it[2] & SEM_UNDO != 0) {
            let undone = self.world().semaphores.entry((pid, id, number)).or_default();
            *undone = undone.wrapping_sub(change);
        }
        Ok(0)
    }

    fn forget_semaphore_wait(&mut self) {
        let hart = self.hart();
        self.worlds.first.semaphore_waits.remove(&hart);
    }

    /// How many guests wait for a semaphore to be zero, or else to grow. The host sees none wait.
    fn semaphore_waiters(&self, id: i32, number: u16, for_zero: bool) -> u64 {
        let is_it = |&[own, change, _]: &[u16; 3]| {
            own == number && if for_zero { change == 0 } else { (change as i16) < 0 }
        };
        let waits = self.worlds.first.semaphore_waits.iter().filter(|(hart, (set, operations))| {
            let is_waiting =
                self.tables.waits.get(**hart).is_some_and(|wait| wait.on == Awaited::Ipc);
            is_waiting && *set == id && operations.iter().any(is_it)
        });
        waits.count() as u64
    }

    /// Takes back what a process did with `SEM_UNDO`. The host would do so only when strata ends.
    pub fn undo_semaphores(&mut self, pid: Pid) {
        self.world().semaphores.retain(|&(owner, id, number), &mut change| {
            if owner == pid && change != 0 {
                sys::semop(id, &mut [[number, change, SEM_UNDO | IPC_NOWAIT as u16]]).ok();
            }
            owner != pid
        });
        self.stir_all(|wait| wait.on == Awaited::Ipc);
    }

    /// `semctl`.
    pub fn control_semaphores(
        &mut self,
        id: i32,
        number: i32,
        command: i32,
        argument: u64,
    ) -> Outcome {
        self.require_ipc()?;
        let command = command & !IPC_64;
        let result = match command {
            libc::GETALL | libc::SETALL => {
                let mut status = [0; _];
                sys::control_ipc(Ipc::Semaphores, id, IPC_STAT, &mut status)?;
                let size = 2 * field(&status, SEMAPHORE_COUNT, 8);
                if command == libc::GETALL {
                    let values = sys::all_semaphores(id, None)?;
                    return self.write_bytes(argument, &values[..size as usize]).map(|()| 0);
                }
                sys::all_semaphores(id, Some(&self.read_bytes(argument, size)?)).map(|_| 0)?
            }
            libc::GETPID..=libc::SETVAL => {
                sys::one_semaphore(id, number, command, argument as i32)?
            }
            _ => return self.control_ipc(Ipc::Semaphores, id, command, argument),
        };
        if matches!(command, libc::SETVAL | libc::SETALL) {
            let is_set = |key: &(Pid, i32, u16)| {
                key.1 == id && (command == libc::SETALL || i32::from(key.2) == number)
            };
            self.world().semaphores.retain(|key, _| !is_set(key));
            self.stir_all(|wait| wait.on == Awaited::Ipc);
        }
        Ok(match command {
            libc::GETPID => self.doer(Deed::Changed(id, number as u16), result),
            libc::GETNCNT | libc::GETZCNT => {
                result + self.semaphore_waiters(id, number as u16, command == libc::GETZCNT)
            }
            libc::SETVAL => (self.note_deed(Deed::Changed(id, number as u16)), result).1,
            _ => result,
        })
    }

    /// The commands that `shmctl`, `msgctl` and `semctl` have in common.
    pub fn control_ipc(&mut self, kind: Ipc, id: i32, command: i32, address: u64) -> Outcome {
        self.require_ipc()?;
        let (command, word, mut record): (_, _, Record) = (command & !IPC_64, self.word(), [0; _]);
        let ownership = (OWNERSHIP_BYTES as u64).next_multiple_of(word) + 2 * word;
        if command == IPC_SET {
            record[..OWNERSHIP_BYTES]
                .copy_from_slice(&self.read_bytes(address, OWNERSHIP_BYTES as u64)?);
            if kind == Ipc::Queue {
                let [room] =
                    self.read_fields(address.wrapping_add(ownership + 24 + 2 * word), word)?;
                record[QUEUE_ROOM as usize..][..8].copy_from_slice(&room.to_le_bytes());
            }
        }
        let result = sys::control_ipc(kind, id, command, &mut record)?;
        self.stir_all(|wait| wait.on == Awaited::Ipc);
        // The other commands for a status take a place in the host's table, and give the number.
        let found = if command == IPC_STAT { id } else { result as i32 };
        let longs = |count: u64| (0..count).map(|index| (8 * index, word)).collect::<Vec<_>>();
        // Each field's place in the host's structure, and its size in the guest's.
        let (head, fields) = match (kind, command) {
            (Ipc::Segment, IPC_STAT | 13 | 15) => {
                let attached = self.attachments(found);
                self.name_doers(&mut record, 80, [Deed::Made(found), Deed::Attached(found)]);
                let count =
                    (field(&record, ATTACHMENTS, 8) + attached).saturating_sub(attached.min(1));
                record[ATTACHMENTS as usize..][..8].copy_from_slice(&count.to_le_bytes());
                (
                    ownership,
                    vec![(48, word), (56, 8), (64, 8), (72, 8), (80, 8), (ATTACHMENTS, word)],
                )
            }
            (Ipc::Queue, IPC_STAT | 11 | 13) => {
                self.name_doers(&mut record, 96, [Deed::Sent(found), Deed::Received(found)]);
                (
                    ownership,
                    vec![
                        (48, 8),
                        (56, 8),
                        (64, 8),
                        (72, word),
                        (80, word),
                        (QUEUE_ROOM, word),
                        (96, 8),
                    ],
                )
            }
            (Ipc::Semaphores, IPC_STAT | 18 | 20) => {
                (ownership, vec![(48, 8), (SEMAPHORE_CHANGED, 8), (SEMAPHORE_COUNT, word)])
            }
            // The limits and totals of the whole system.
            (Ipc::Segment, libc::IPC_INFO) => (0, longs(9)),
            (Ipc::Segment, 14) => (0, longs(6)),
            (Ipc::Queue, libc::IPC_INFO | 12) => (0, (0..4).map(|index| (8 * index, 8)).collect()),
            (Ipc::Semaphores, libc::IPC_INFO | 19) => {
                (0, (0..5).map(|index| (8 * index, 8)).collect())
            }
            _ => return Ok(result),
        };
        let mut bytes = record[..OWNERSHIP_BYTES].to_vec();
        bytes.resize(head as usize, 0);
        bytes.extend(pack(fields.into_iter().map(|(at, size)| (field(&record, at, size), size))));
        self.write_bytes(address, bytes).map(|()| result)
    }

    fn object_of_segment(&self, id: i32) -> Option<FileId> {
        self.worlds.segments.get(&id).copied().filter(|it| self.worlds.links.contains_key(it))
    }

    /// How often the guests have attached a segment. The host counts them all as one.
    fn attachments(&self, id: i32) -> u64 {
        let views = self.object_of_segment(id).into_iter().flat_map(|it| self.shared_views(it));
        views.filter(|(region, view)| view.origin == region.start).count() as u64
    }

    /// `shmat`.
    pub fn attach_segment(&mut self, id: i32, address: u64, flags: i32) -> Outcome {
        self.require_ipc()?;
        let address =
            if flags & libc::SHM_RND != 0 { address - address % PAGE_SIZE } else { address };
        let (writes, replaces) = (flags & libc::SHM_RDONLY == 0, flags & libc::SHM_REMAP != 0);
        require(address.is_multiple_of(PAGE_SIZE) && (address != 0 || !replaces), EINVAL)?;
        let shared = SharedMemory::of_segment(id, writes)?;
        let size = shared.length();
        require(address == 0 || replaces || self.memory().is_free(address, size), EINVAL)?;
        let start = self.place(address, size, if address == 0 { 0 } else { libc::MAP_FIXED })?;
        let known = self.object_of_segment(id);
        let object = known.unwrap_or_else(|| self.new_file_id());
        let rights = 1 | u8::from(writes) << 1 | u8::from(flags & SHM_EXEC != 0) << 2;
        let (contents, name) =
            (Contents::SharedMemory { object, offset: 0 }, format!("/SYSV{id:08x}"));
        self.tables.objects.insert(object, Object::default());
        self.add_mapping(Mapping { start, size, rights, contents, name })?;
        self.worlds.segments.insert(id, object);
        self.note_deed(Deed::Attached(id));
        if known.is_none() || writes {
            self.set_link(object, Some(shared))?;
        }
        // So that the debugger can show its beginning.
        self.usable(start, size.min(16 * PAGE_SIZE), Use::Read).map(|_| start)
    }

    /// `shmdt`.
    pub fn detach_segment(&mut self, address: u64) -> Outcome {
        let is_it = |view: strata_machine::View| {
            view.origin == address && self.worlds.segments.values().any(|it| *it == view.object.0)
        };
        let parts = self.memory().regions().filter(|region| region.view().is_some_and(is_it));
        let parts: Vec<_> = parts.map(|region| (region.start, region.size)).collect();
        require(!parts.is_empty(), EINVAL)?;
        parts.into_iter().try_fold(0, |_, (start, size)| self.unmap(start, size))
    }
}
