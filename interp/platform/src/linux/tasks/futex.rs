//! Futexes, and what a thread's end does to those that it holds.

use super::Restart;
use crate::linux::errno::{Failure, Outcome, fail, require};
use crate::linux::kernel::Kernel;
use crate::linux::tables::{Awaited, FutexKey, Nanoseconds, Thread, Wait, WaitState};
use libc::{EAGAIN, EINVAL, ETIMEDOUT, FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS};
use std::path::Path;
use strata_machine::Sharing;

const ALL: u32 = u32::MAX;
/// As in Linux, so that a circular list ends.
const MOST_ROBUST: usize = 2048;
/// Another process of the host cannot wake a guest, so a wait on shared memory looks again this often.
const OUTSIDE_PERIOD: Nanoseconds = 1_000_000;
/// The place of the owner in the C library's mutex.
const OWNER_OFFSET: u64 = 8;

impl Kernel<'_, '_> {
    fn key(&self, address: u64) -> Outcome<FutexKey> {
        require(address.is_multiple_of(4), EINVAL)?;
        let view = self.memory().region_at(address).and_then(|region| region.view());
        Ok(match view.filter(|view| view.sharing != Sharing::Private) {
            Some(view) => FutexKey::Shared { object: view.object.0, offset: view.offset(address) },
            None => FutexKey::Private { space: self.space(), address },
        })
    }

    fn value_at(&mut self, address: u64) -> Outcome<u32> {
        self.read_fields(address, 4).map(|[value]| value as u32)
    }

    /// The harts that wait on a futex, the longest first.
    fn waiters(&self, wanted: FutexKey, wanted_bits: u32) -> Vec<u64> {
        let is_waiter = |wait: &Wait| {
            matches!(wait.on, Awaited::Futex { key, bits, .. } if key == wanted && bits & wanted_bits != 0)
                && wait.state != WaitState::Woken
        };
        let mut harts = self.tables.waits.keys_where(is_waiter);
        harts.sort_by_key(|&hart| self.tables.waits.get(hart).map(|wait| wait.since));
        harts
    }

    fn wake(&mut self, address: u64, count: u32, bits: u32) -> Outcome {
        let mut woken = self.waiters(self.key(address)?, bits);
        woken.truncate(count.max(1) as usize);
        for &hart in &woken {
            self.tables
                .waits
                .get_mut(hart)
                .into_iter()
                .for_each(|wait| wait.state = WaitState::Woken);
        }
        let left = count.max(1) - woken.len() as u32;
        Ok(woken.len() as u64 + if left > 0 { self.wake_outside(address, left, bits)? } else { 0 })
    }

    pub fn futex(
        &mut self,
        address: u64,
        operation: i32,
        value: u32,
        [timeout, second, third]: [u64; 3],
    ) -> Outcome {
        let clock = if operation & libc::FUTEX_CLOCK_REALTIME != 0 {
            libc::CLOCK_REALTIME
        } else {
            libc::CLOCK_MONOTONIC
        };
        let (count, third) = (timeout as u32, third as u32);
        let command = operation & libc::FUTEX_CMD_MASK;
        // Linux finds a futex that may be shared by its page.
        if operation & libc::FUTEX_PRIVATE_FLAG == 0 && self.resumed.is_none() {
            let moves = matches!(command, libc::FUTEX_REQUEUE | libc::FUTEX_CMP_REQUEUE);
            for address in [address].into_iter().chain(moves.then_some(second)) {
                self.key(address).and_then(|_| self.value_at(address))?;
            }
        }
        match command {
            libc::FUTEX_WAIT => {
                let limit = self.optional_time(timeout)?;
                self.wait_on(address, value, ALL, limit)
            }
            libc::FUTEX_WAIT_BITSET if third != 0 => {
                let limit = self.time_until(clock, timeout)?;
                self.wait_on(address, value, third, limit)
            }
            libc::FUTEX_WAKE => self.wake(address, value, ALL),
            libc::FUTEX_WAKE_BITSET if third != 0 => self.wake(address, value, third),
            libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAKE_BITSET => fail(EINVAL),
            libc::FUTEX_CMP_REQUEUE if self.value_at(address)? != third => fail(EAGAIN),
            libc::FUTEX_REQUEUE | libc::FUTEX_CMP_REQUEUE => {
                self.requeue([address, second], [value, count])
            }
            libc::FUTEX_WAKE_OP => self.operate_and_wake([address, second], [value, count], third),
            libc::FUTEX_LOCK_PI => self
                .time_until(libc::CLOCK_REALTIME, timeout)
                .and_then(|it| self.lock_owned(address, it, true)),
            libc::FUTEX_LOCK_PI2 => {
                self.time_until(clock, timeout).and_then(|it| self.lock_owned(address, it, true))
            }
            libc::FUTEX_TRYLOCK_PI => self.lock_owned(address, None, false),
            libc::FUTEX_UNLOCK_PI => self.unlock_owned(address),
            _ => fail(libc::ENOSYS),
        }
    }

    fn wait_on(
        &mut self,
        address: u64,
        expected: u32,
        bits: u32,
        limit: Option<Nanoseconds>,
    ) -> Outcome {
        let is_linked = self.memory().is_linked(address);
        let (on, has_changed) = match self.resumed.clone() {
            Some(Wait { state: WaitState::Woken, .. }) => return Ok(0),
            Some(wait) => (wait.on, is_linked && self.value_at(address)? != expected),
            None => (
                Awaited::Futex { key: self.key(address)?, bits, address },
                self.value_at(address)? != expected,
            ),
        };
        if has_changed {
            return if self.resumed.is_some() { Ok(0) } else { fail(EAGAIN) };
        }
        let until = self.futex_deadline(limit)?;
        require(!self.has_passed(until)?, ETIMEDOUT)?;
        match self.block(on, None, if limit.is_none() { Restart::IfAsked } else { Restart::Never })
        {
            Failure::Blocked(wait) => self.block_on_futex(wait.on, address, until),
            interrupted => Err(interrupted),
        }
    }

    /// It is kept as the wait's progress, since the wait itself may end sooner.
    fn futex_deadline(&self, limit: Option<Nanoseconds>) -> Outcome<Option<Nanoseconds>> {
        Ok(match (self.progress(), limit) {
            (_, None) => None,
            (0, Some(limit)) => Some(self.now()?.saturating_add(limit)),
            (until, _) => Some(until),
        })
    }

    fn block_on_futex(&self, on: Awaited, address: u64, until: Option<Nanoseconds>) -> Outcome {
        let now = self.memory().is_linked(address).then(|| self.now()).transpose()?;
        let next_look = until.into_iter().chain(now.map(|now| now + OUTSIDE_PERIOD)).min();
        Err(self.block_firmly(on, next_look, until.unwrap_or(0)))
    }

    fn requeue(&mut self, [from, to]: [u64; 2], [woken, moved]: [u32; 2]) -> Outcome {
        require(woken as i32 >= 0 && moved as i32 >= 0, EINVAL)?;
        let (key, woken) =
            (self.key(to)?, if woken > 0 { self.wake(from, woken, ALL)? } else { 0 });
        let mut rest = self.waiters(self.key(from)?, ALL);
        rest.truncate(moved as usize);
        for &hart in &rest {
            self.tables
                .waits
                .get_mut(hart)
                .into_iter()
                .for_each(|wait| wait.on = Awaited::Futex { key, bits: ALL, address: to });
        }
        // The host's waiters cannot be moved to a guest's futex, and may always be woken early.
        let left = moved - rest.len() as u32;
        Ok(woken
            + rest.len() as u64
            + if left > 0 { self.wake_outside(from, left, ALL)? } else { 0 })
    }

    /// `FUTEX_WAKE_OP`.
    fn operate_and_wake(
        &mut self,
        [first, second]: [u64; 2],
        counts: [u32; 2],
        code: u32,
    ) -> Outcome {
        let signed = |shift: u32| (code << shift) as i32 >> 20;
        let (operand, bound) =
            (if code >> 31 == 1 { 1 << (signed(8) & 31) } else { signed(8) } as u32, signed(20));
        let (operation, comparison) = (code as usize >> 28 & 7, code as usize >> 24 & 15);
        require(operation < 5 && comparison < 6, libc::ENOSYS)?;
        let operate = |old: u32| {
            [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand]
                [operation]
        };
        let old = self.update_futex(second, |old| Some(operate(old)))? as i32;
        let holds =
            [old == bound, old != bound, old < bound, old <= bound, old > bound, old >= bound]
                [comparison];
        Ok(self.wake(first, counts[0], ALL)?
            + if holds { self.wake(second, counts[1], ALL)? } else { 0 })
    }

    /// A futex that holds its owner's number. All threads have one priority, so none is inherited.
    fn lock_owned(&mut self, address: u64, limit: Option<Nanoseconds>, waits: bool) -> Outcome {
        let (key, value, own) = (self.key(address)?, self.value_at(address)?, self.thread().id);
        let owner = value & FUTEX_TID_MASK;
        let is_outside =
            owner != 0 && self.memory().is_linked(address) && !self.is_guests_number(owner);
        let is_alive = match is_outside {
            true => self.require_host().map(|()| Path::new(&format!("/proc/{owner}")).exists())?,
            false => self.hart_with_id(owner).is_some(),
        };
        if owner == 0 || !is_alive && self.resumed.is_some() {
            let has_others =
                self.waiters(key, ALL).iter().any(|&hart| hart != u64::from(self.hart()));
            let taken = own | value & FUTEX_OWNER_DIED | if has_others { FUTEX_WAITERS } else { 0 };
            let found = self.update_futex(address, |old| (old == value).then_some(taken))?;
            return if found == value { Ok(0) } else { self.lock_owned(address, limit, waits) };
        }
        require(owner != own, libc::EDEADLK)?;
        require(is_alive, libc::ESRCH)?;
        let until = self.futex_deadline(limit)?;
        require(waits, EAGAIN).and(require(!self.has_passed(until)?, ETIMEDOUT))?;
        // The host's kernel knows nothing of this wait, so a process of the host is not told of it.
        if !is_outside {
            self.update_futex(address, |old| Some(old | FUTEX_WAITERS))?;
            self.catch_up()?;
        }
        self.block_on_futex(Awaited::Futex { key, bits: ALL, address }, address, until)
    }

    fn unlock_owned(&mut self, address: u64) -> Outcome {
        require(self.value_at(address)? & FUTEX_TID_MASK == self.thread().id, libc::EPERM)?;
        self.write_fields(address, 4, &[0])?;
        self.wake(address, ALL, ALL).map(|_| 0)
    }

    /// The hart of the thread that seems to hold the mutex that a wait is for.
    pub(super) fn holder_of(&mut self, wait: &Wait) -> Option<u32> {
        let Awaited::Futex { key, address, .. } = wait.on else { return None };
        self.key(address).ok().filter(|here| *here == key)?;
        let owner = self.memory().peek_value(address + OWNER_OFFSET, 4).ok()?;
        self.hart_with_id(owner as u32)
    }

    /// `get_robust_list`.
    pub fn robust_list(&mut self, id: i32, head: u64, size: u64) -> Outcome {
        let hart = if id == 0 { Some(self.hart()) } else { self.hart_with_id(id as u32) };
        let (list, word) = (
            hart.and_then(|hart| self.tables.threads.get(hart)).ok_or(libc::ESRCH)?.robust_list,
            self.word(),
        );
        self.write_fields(head, word, &[list])
            .and_then(|_| self.write_fields(size, word, &[3 * word]))
    }

    /// Marks the robust mutexes that a thread held, or only those that the host shares.
    pub(super) fn abandon_robust(&mut self, thread: &Thread, only_linked: bool) -> Outcome<()> {
        let (word, head) = (self.word(), thread.robust_list);
        if let Ok([first, offset, pending]) = self.read_fields(head, word) {
            // The lowest bit of a link only says what kind of mutex follows.
            let (mut entries, mut entry) = (Vec::new(), first & !1);
            while entry != head
                && entries.len() < MOST_ROBUST
                && let Ok([next]) = self.read_fields(entry, word)
            {
                entries.push(std::mem::replace(&mut entry, next & !1));
            }
            for entry in entries.into_iter().chain(Some(pending & !1).filter(|&entry| entry != 0)) {
                let address = entry.wrapping_add_signed(self.signed(offset));
                let is_held = |value: u32| value & FUTEX_TID_MASK == thread.id;
                let abandon =
                    |value| is_held(value).then_some(value & FUTEX_WAITERS | FUTEX_OWNER_DIED);
                let is_wanted = !only_linked || self.memory().is_linked(address);
                if is_wanted && self.update_futex(address, abandon).is_ok_and(is_held) {
                    self.wake(address, 1, ALL)?;
                }
            }
        }
        Ok(())
    }

    /// The same for all, and tells whoever waits for the thread's end.
    pub(super) fn abandon_futexes(&mut self, thread: &Thread) -> Outcome<()> {
        self.abandon_robust(thread, false)?;
        if thread.clear_at_exit != 0 {
            self.write_fields(thread.clear_at_exit, 4, &[0])?;
            self.wake(thread.clear_at_exit, 1, ALL)?;
        }
        Ok(())
    }
}
