//! What the board takes from the host and gives to it: the console, drives' files and entropy.
//! All that comes in goes through the journal.

use super::device::TIMER_HZ;
use super::reset::PowerOn;
use super::wire::{Request, Typed};
use crate::bare::{self, Files};
use crate::host::{Host, lock, sys};
use crate::{Keyboard, Options};
use std::fs::File;
use std::io::IsTerminal;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use strata_machine::wire::Bytes;
use strata_machine::{Bus, Guest, Halt, HostAccess, Journal, PAGE_SIZE, Tick};

/// The most that one read of standard input takes.
const INPUT_CHUNK: u64 = 256;
/// How often a wait looks for input and for a cancellation.
const WAIT_SLICE: Duration = Duration::from_millis(2);
/// While input can still come, idle time passes this many times as fast as real time, and no faster:
/// a guest that waits for input would otherwise keep the host busy, and fill its history.
const IDLE_SPEED_UP: u32 = 1000;

pub(super) struct Outside {
    pub host: Host,
    pub files: Files,
    /// `None` in a recording, and if a reset is to end the run.
    pub power_on: Option<PowerOn>,
    keyboard: Keyboard,
    drives: Vec<File>,
    /// Whether writes reach the drives' files.
    keeps_writes: bool,
    /// The tick of the latest wait and when it began, since one that is cancelled is made again.
    wait: Mutex<Option<(Tick, Instant)>>,
}

/// What the host has for the console.
enum Arrival {
    Typed(Typed),
    NotYet,
    Never,
}

/// Whether the moment before the instruction at `tick` is being reached for the first time.
fn is_new(journal: &Journal, tick: Tick) -> bool {
    tick > journal.known() && !journal.is_replaying()
}

/// Random bytes from the host's kernel, which fills a request of up to 256 bytes whole.
pub(super) fn host_entropy(length: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    bytes.chunks_mut(256).try_for_each(|chunk| sys::getrandom(chunk, 0).map(drop))?;
    Ok(bytes)
}

impl Outside {
    pub fn new(options: &Options, drives: Vec<File>, power_on: Option<PowerOn>) -> Self {
        Self {
            power_on,
            host: Host::new(options),
            files: Files::default(),
            keyboard: options.board.keyboard.clone(),
            drives,
            keeps_writes: options.board.keeps_writes,
            wait: Mutex::default(),
        }
    }

    /// Passes on what the instruction before `guest.tick` has sent.
    pub fn print(&self, guest: &Guest, byte: u8) -> Result<(), Halt> {
        let sent = Tick(guest.tick.0 - 1);
        if is_new(guest.journal, guest.tick) {
            return self.host.write_output(sent, 1, &[byte]).map_err(|_| bare::closed_output());
        }
        self.host.echo(sent, 1, &[byte]);
        Ok(())
    }

    /// Input that has arrived by now.
    pub fn poll(&self, guest: &mut Guest, position: u64) -> Result<Option<Typed>, Halt> {
        self.await_input(guest, position, Some(Duration::ZERO))
    }

    /// How long to wait for input before `counts` of idle time are skipped. A person at a prompt
    /// gets real time, so that the prompt does not time out at once.
    pub fn patience(&self, counts: u64, is_at_prompt: bool) -> Duration {
        let idle = Duration::from_secs_f64(counts as f64 / TIMER_HZ as f64);
        let has_person =
            || self.keyboard.is_attended() || self.host.stream(0).is_ok_and(|it| it.is_terminal());
        if is_at_prompt && has_person() { idle } else { idle / IDLE_SPEED_UP }
    }

    /// Input that arrives within the `patience`, if there is a limit. A replay never waits: the
    /// journal has an entry at this tick only if some came.
    pub fn await_input(
        &self,
        guest: &mut Guest,
        position: u64,
        patience: Option<Duration>,
    ) -> Result<Option<Typed>, Halt> {
        let (journal, tick, request) = (&mut *guest.journal, guest.tick, Request::Input as u64);
        if journal.upcoming() == Some((tick, request)) {
            return Ok(Some(journal.replay(tick, request)?));
        } else if !is_new(journal, tick) || journal.access() == HostAccess::Sealed {
            return Ok(None);
        }
        journal.make_room()?;
        loop {
            match self.arrival(journal, position) {
                Arrival::Typed(typed) => {
                    journal.record(tick, request, &typed);
                    return Ok(Some(typed));
                }
                Arrival::Never => return Ok(None),
                Arrival::NotYet => {}
            }
            let left = patience.map_or(WAIT_SLICE, |it| it.saturating_sub(self.waited(tick)));
            // A sleep cannot be as short as the least waits.
            if left < WAIT_SLICE / 20 {
                return Ok(None);
            }
            guest.control.check().map_err(|_| Halt::Interrupted)?;
            std::thread::sleep(left.min(WAIT_SLICE));
        }
    }

    fn waited(&self, tick: Tick) -> Duration {
        let mut wait = lock(&self.wait);
        let since = wait.filter(|it| it.0 == tick).map_or_else(Instant::now, |it| it.1);
        wait.insert((tick, since)).1.elapsed()
    }

    fn arrival(&self, journal: &mut Journal, position: u64) -> Arrival {
        let keys = self.keyboard.take();
        if !keys.is_empty() {
            return Arrival::Typed(Typed { bytes: keys, is_from_stream: false });
        }
        let bytes = match journal.given_input(position, INPUT_CHUNK) {
            Some(given) => given,
            None if !self.host.input_is_ready(position) => return Arrival::NotYet,
            None => self.host.read_input(position, INPUT_CHUNK).unwrap_or_default(),
        };
        match bytes.is_empty() {
            false => Arrival::Typed(Typed { bytes, is_from_stream: true }),
            true if self.keyboard.is_attended() => Arrival::NotYet,
            true => Arrival::Never,
        }
    }

    /// The page of a drive's file at an offset, with zeros past its end.
    pub fn read_drive(
        &self,
        bus: &mut Bus,
        number: u8,
        offset: u64,
    ) -> Result<Option<Vec<u8>>, Halt> {
        let read = |_| {
            let file = self.drives.get(usize::from(number))?;
            let (mut page, mut filled) = (vec![0; PAGE_SIZE as usize], 0);
            while filled < page.len() {
                match file.read_at(&mut page[filled..], offset + filled as u64).ok()? {
                    0 => break,
                    count => filled += count,
                }
            }
            Some(Bytes(page))
        };
        let page: Option<Bytes> =
            bus.journal.exchange(bus.tick, Request::DriveRead as u64, read)?;
        Ok(page.map(|page| page.0).filter(|page| page.len() == PAGE_SIZE as usize))
    }

    /// Says whether it succeeded. Unless the user has asked, the file is left alone.
    pub fn write_drive(
        &self,
        bus: &mut Bus,
        number: u8,
        offset: u64,
        bytes: &[u8],
    ) -> Result<bool, Halt> {
        let write = |access| {
            let file = self.drives.get(usize::from(number));
            let file = file.filter(|_| self.keeps_writes && access == HostAccess::Full);
            file.is_none_or(|file| file.write_all_at(bytes, offset).is_ok())
        };
        Ok(bus.journal.exchange(bus.tick, Request::DriveWrite as u64, write)?)
    }

    pub fn entropy(&self, bus: &mut Bus, length: usize) -> Result<Vec<u8>, Halt> {
        let draw = |_| Bytes(host_entropy(length).unwrap_or_default());
        Ok(bus.journal.exchange(bus.tick, Request::Entropy as u64, draw)?.0)
    }
}
