//! Semihosting: the calls that a bare program makes of its debugger, by "RISC-V Semihosting" 1.0.
//!
//! A program gets the console, the time, and files by relative paths that stay below the working
//! folder. Every answer from the host is in the journal, so a replay needs none of the files.

use super::{Input, Request, Terminal, exit};
use crate::host::Host;
use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use strata_isa::SlotKind;
use strata_machine::{Bus, Guest, Halt, HostAccess, Memory};

const OPEN: u64 = 0x01;
const CLOSE: u64 = 0x02;
const WRITE_CHARACTER: u64 = 0x03;
const WRITE_STRING: u64 = 0x04;
const WRITE: u64 = 0x05;
const READ: u64 = 0x06;
const READ_CHARACTER: u64 = 0x07;
const IS_ERROR: u64 = 0x08;
const IS_TERMINAL: u64 = 0x09;
const SEEK: u64 = 0x0a;
const LENGTH: u64 = 0x0c;
const CLOCK: u64 = 0x10;
const TIME: u64 = 0x11;
const ERROR_NUMBER: u64 = 0x13;
const EXIT: u64 = 0x18;
const EXIT_EXTENDED: u64 = 0x20;
const ELAPSED: u64 = 0x30;
const FREQUENCY: u64 = 0x31;

const FAILURE: u64 = u64::MAX;
/// The reason for an exit that is no failure in itself.
const APPLICATION_EXIT: u64 = 0x2_0026;
/// The handles of standard input, output and error are 1 to 3.
const INPUT: u64 = 1;
const FIRST_FILE: u64 = 4;
const MOST_FILES: u64 = 256;
/// The most bytes that one call moves.
const LONGEST_TRANSFER: u64 = 1 << 20;
const TICKS_A_SECOND: u64 = 100_000_000;
/// What `:semihosting-features` holds: the extended exit and standard error are there.
const FEATURES: &[u8] = b"SHFB\x03";

trait File: Read + Write + Seek + Send {}
impl<T: Read + Write + Seek + Send> File for T {}

/// The host's side of the files that the program has open.
#[derive(Clone, Default)]
pub(crate) struct Files(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    open: BTreeMap<u64, Box<dyn File>>,
    last_error: u64,
}

/// One call's operation, with the words of the block that its parameter points to.
struct Call {
    operation: u64,
    parameter: u64,
    words: [u64; 3],
    word_size: u32,
}

fn bytes_at(memory: &Memory, address: u64, length: u64) -> Result<Vec<u8>, Halt> {
    let mut bytes = vec![0; length.min(LONGEST_TRANSFER) as usize];
    memory.peek(address, &mut bytes)?;
    Ok(bytes)
}

impl Table {
    /// The result, and the bytes that were read. `given` is a name to open, or what to write.
    fn answer(
        &mut self,
        call: &Call,
        given: &[u8],
        access: HostAccess,
    ) -> io::Result<(u64, Vec<u8>)> {
        let ([handle, second, length], mut bytes) = (call.words, Vec::new());
        let file = self.open.get_mut(&handle).ok_or(io::ErrorKind::InvalidInput);
        let result = match call.operation {
            OPEN => self.open(str::from_utf8(given).map_err(io::Error::other)?, second, access)?,
            CLOSE => self.open.remove(&handle).map_or(0, |_| 0),
            WRITE if access == HostAccess::Full => length - file?.write(given)? as u64,
            READ => {
                length - file?.take(length.min(LONGEST_TRANSFER)).read_to_end(&mut bytes)? as u64
            }
            SEEK => file?.seek(SeekFrom::Start(second)).map(|_| 0)?,
            LENGTH => {
                let file = file?;
                let (position, length) = (file.stream_position()?, file.seek(SeekFrom::End(0))?);
                file.seek(SeekFrom::Start(position)).map(|_| length)?
            }
            TIME => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            ERROR_NUMBER => self.last_error,
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        Ok((result, bytes))
    }

    /// The modes are `fopen`'s: four each of `r`, `w` and `a`, of which the last two have a `+`.
    fn open(&mut self, name: &str, mode: u64, access: HostAccess) -> io::Result<u64> {
        let (kind, updates) = (mode / 4, mode & 2 != 0);
        let (writes, handle) =
            (kind > 0 || updates, (FIRST_FILE..MOST_FILES).find(|it| !self.open.contains_key(it)));
        let is_below = Path::new(name)
            .components()
            .all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
        let is_allowed =
            is_below && (access == HostAccess::Full || (access == HostAccess::ReadOnly && !writes));
        let handle = handle.ok_or(io::ErrorKind::QuotaExceeded)?;
        let file: Box<dyn File> = match name {
            ":tt" => return Ok(INPUT + kind.min(2)),
            ":semihosting-features" => Box::new(Cursor::new(FEATURES.to_vec())),
            _ if is_allowed => {
                let mut options = OpenOptions::new();
                options.read(kind == 0 || updates).write(writes).create(kind > 0);
                Box::new(options.truncate(kind == 1).append(kind == 2).open(name)?)
            }
            _ => return Err(io::ErrorKind::PermissionDenied.into()),
        };
        self.open.insert(handle, file);
        Ok(handle)
    }
}

/// What serving a call needs of its machine.
pub(crate) struct Semihost<'a> {
    pub host: &'a Host,
    pub files: &'a Files,
    pub input: &'a mut Input,
}

impl Semihost<'_> {
    /// The hart is on the breakpoint instruction of a call. Says whether the call was served: in a
    /// recording from before there was semihosting, it trapped.
    pub fn serve_call(&mut self, guest: &mut Guest) -> Result<bool, Halt> {
        let (model, tick, request) = (guest.model, guest.tick, Request::Semihosting as u64);
        let registers = [10, 11].map(|number| model.slot_of_kind(SlotKind::Integer(number)));
        let [Some(a0), Some(a1)] = registers else { return Ok(false) };
        if tick < guest.journal.known() && guest.journal.upcoming() != Some((tick, request)) {
            return Ok(false);
        }
        let (hart, memory) = (&guest.machine.hart, &guest.machine.memory);
        let (operation, parameter, word_size) = (hart.get(a0), hart.get(a1), model.xlen() / 8);
        let word = |index: u64| {
            memory.peek_value(parameter.wrapping_add(index * u64::from(word_size)), word_size)
        };
        let call = Call {
            operation,
            parameter,
            words: [0, 1, 2].map(|index| word(index).unwrap_or(0)),
            word_size,
        };
        let result = self.serve(&call, guest)?;
        let hart = &mut guest.machine.hart;
        hart.set(a0, strata_program::low_bits(result, model.xlen()));
        hart.set(model.pc(), hart.get(model.pc()).wrapping_add(4));
        Ok(true)
    }

    fn serve(&mut self, call: &Call, guest: &mut Guest) -> Result<u64, Halt> {
        let (tick, memory, [first, address, length]) =
            (guest.tick, &guest.machine.memory, call.words);
        let is_console = first < FIRST_FILE;
        let given = match call.operation {
            EXIT if call.word_size == 4 => {
                return Err(exit((call.parameter != APPLICATION_EXIT).into()));
            }
            EXIT | EXIT_EXTENDED => {
                return Err(exit(if first == APPLICATION_EXIT { address } else { 1 }));
            }
            OPEN => bytes_at(memory, first, length)?,
            WRITE => bytes_at(memory, address, length)?,
            WRITE_CHARACTER => bytes_at(memory, call.parameter, 1)?,
            WRITE_STRING => {
                let byte = |offset| {
                    memory
                        .peek_value(call.parameter.wrapping_add(offset), 1)
                        .ok()
                        .filter(|&it| it != 0)
                };
                (0..LONGEST_TRANSFER).map_while(byte).map(|byte| byte as u8).collect()
            }
            _ => Vec::new(),
        };
        let reads_input =
            call.operation == READ_CHARACTER || (call.operation == READ && is_console);
        let position = self.input.position;
        while reads_input && !guest.journal.is_replaying() && !self.host.input_is_ready(position) {
            guest.control.check().map_err(|_| Halt::Interrupted)?;
            std::thread::sleep(Duration::from_millis(10));
        }
        let access = guest.journal.access();
        let ask = |_| match call.operation {
            _ if reads_input => {
                let wanted = if call.operation == READ { length.min(LONGEST_TRANSFER) } else { 1 };
                (0, self.host.read_input(position, wanted).unwrap_or_default())
            }
            WRITE if is_console => (length - given.len() as u64, Vec::new()),
            WRITE_CHARACTER | WRITE_STRING | ELAPSED => (0, Vec::new()),
            IS_ERROR => (first >> (8 * call.word_size - 1), Vec::new()),
            IS_TERMINAL => (is_console.into(), Vec::new()),
            CLOCK => (tick.0 / (TICKS_A_SECOND / 100), Vec::new()),
            FREQUENCY => (TICKS_A_SECOND, Vec::new()),
            operation => {
                let table = &mut self.files.0.lock().unwrap_or_else(PoisonError::into_inner);
                table.answer(call, &given, access).unwrap_or_else(|error| {
                    const EPERM: i32 = 1;
                    table.last_error = error.raw_os_error().unwrap_or(EPERM) as u64;
                    (if matches!(operation, READ | WRITE) { length } else { FAILURE }, Vec::new())
                })
            }
        };
        let (result, bytes): (u64, Vec<u8>) =
            guest.journal.exchange(tick, Request::Semihosting as u64, ask)?;
        let (memory, count) = (&mut guest.machine.memory, bytes.len() as u64);
        match call.operation {
            READ => memory.poke(address, &bytes)?,
            ELAPSED => memory.poke(call.parameter, &tick.0.to_le_bytes())?,
            WRITE if !is_console => {}
            WRITE | WRITE_CHARACTER | WRITE_STRING => {
                let stream = if call.operation == WRITE && first == INPUT + 2 { 2 } else { 1 };
                let bus = &mut Bus { memory, journal: guest.journal, tick };
                Terminal { host: self.host, bus, input: self.input }.print(stream, &given)?;
            }
            _ => {}
        }
        self.input.position += if reads_input { count } else { 0 };
        Ok(match call.operation {
            READ_CHARACTER => bytes.first().map_or(FAILURE, |&byte| byte.into()),
            READ if reads_input => length.saturating_sub(count),
            _ => result,
        })
    }
}
