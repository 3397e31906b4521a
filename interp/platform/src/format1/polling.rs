//! `ppoll` and `pselect6`. Only standard input and the guest's own pipes are ever not ready.

use super::descriptors::{MAX_DESCRIPTORS, Source};
use super::errno::{EBADF, EINVAL, Outcome, require};
use super::kernel::{Kernel, field};
use super::transfer::PIPE_CAPACITY;
use std::time::Duration;

const POLLIN: u64 = 1;
const POLLPRI: u64 = 2;
const POLLOUT: u64 = 4;
const POLLHUP: u64 = 0x10;
const POLLNVAL: u64 = 0x20;

/// A descriptor, and the events that are wanted of it.
type Request = (i32, u64);
/// The addresses of a time limit and of the signals to block meanwhile. Either may be zero.
type Wait = (u64, u64);

impl Kernel<'_, '_> {
    pub fn poll(&mut self, address: u64, count: u64, wait: Wait) -> Outcome {
        require(count <= MAX_DESCRIPTORS as u64, EINVAL)?;
        let mut table = self.read_bytes(address, 8 * count)?;
        let requests: Vec<Request> =
            table.chunks(8).map(|entry| (field(entry, 0, 4) as i32, field(entry, 4, 2))).collect();
        let events = self.await_events(&requests, wait)?;
        for (entry, &events) in table.chunks_mut(8).zip(&events) {
            entry[6..].copy_from_slice(&(events as u16).to_le_bytes());
        }
        self.write_bytes(address, &table)?;
        Ok(events.into_iter().filter(|&events| events != 0).count() as u64)
    }

    /// `sets` are the addresses of those for reading, writing and exceptions.
    pub fn select(&mut self, count: i32, sets: [u64; 3], timeout: u64, extra: u64) -> Outcome {
        require(count >= 0, EINVAL)?;
        let [mask] = if extra == 0 { [0] } else { self.read_fields(extra, self.word())? };
        let count = count.min(MAX_DESCRIPTORS);
        let size = (count as u64).div_ceil(8);
        let sets = sets.into_iter().zip([POLLIN, POLLOUT, POLLPRI]).filter(|set| set.0 != 0);
        let mut requests = Vec::new();
        for (address, event) in sets.clone() {
            let bits = self.read_bytes(address, size)?;
            let members = (0..count).filter(|&fd| bits[fd as usize / 8] >> (fd % 8) & 1 == 1);
            requests.extend(members.map(|fd| (fd, event)));
        }
        require(requests.iter().all(|&(fd, _)| self.process.files.get(fd).is_ok()), EBADF)?;
        let mut events = self.await_events(&requests, (timeout, mask))?.into_iter();
        requests.retain(|&(_, wanted)| {
            let hang_up = if wanted == POLLIN { POLLHUP } else { 0 };
            events.next().is_some_and(|events| events & (wanted | hang_up) != 0)
        });
        for (address, event) in sets {
            let mut bits = vec![0; size as usize];
            for &(fd, _) in requests.iter().filter(|request| request.1 == event) {
                bits[fd as usize / 8] |= 1 << (fd % 8);
            }
            self.write_bytes(address, &bits)?;
        }
        Ok(requests.len() as u64)
    }

    /// What has happened to each descriptor, once something has or the time is up.
    fn await_events(&mut self, requests: &[Request], (timeout, mask): Wait) -> Outcome<Vec<u64>> {
        let mut limit = (timeout != 0).then(|| self.read_duration(timeout)).transpose()?;
        if requests.iter().any(|&request| self.events(request, false) != 0) {
            limit = Some(Duration::ZERO);
        } else if mask != 0 {
            self.block_while_waiting(mask)?;
        }
        let input = requests.iter().find_map(|&(fd, events)| {
            let file = self.process.files.get(fd).ok()?;
            (matches!(file.source, Source::Stream(0)) && events & POLLIN != 0)
                .then_some(file.offset)
        });
        if input.is_none() && limit.is_none() {
            return Err(self.wait_for_signal("waits for a signal"));
        }
        let has_input = self.answer_after_waiting::<bool>()?;
        Ok(requests.iter().map(|&request| self.events(request, has_input)).collect())
    }

    fn events(&self, (fd, wanted): Request, has_input: bool) -> u64 {
        let files = &self.process.files;
        let Ok(file) = files.get(fd) else { return if fd < 0 { 0 } else { POLLNVAL } };
        let (readable, writable, hung_up) = match file.source {
            Source::Stream(number) => (number == 0 && has_input, number != 0, false),
            Source::Pipe(pipe) => {
                let length = files.pipes.get(&pipe).map_or(0, |buffer| buffer.len());
                (
                    file.reads() && length > 0,
                    file.writes() && length < PIPE_CAPACITY,
                    !files.has_pipe_end(pipe, true),
                )
            }
            _ => (true, true, false),
        };
        wanted & ((POLLIN * u64::from(readable)) | (POLLOUT * u64::from(writable)))
            | (POLLHUP * u64::from(hung_up))
    }
}
