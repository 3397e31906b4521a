//! A session as the target of a GDB.

mod agent;
mod calls;
mod moves;
mod process;
mod registers;

use super::Session;
use calls::Detour;
use registers::{Home, served_registers};
use std::path::Path;
use strata_base::Control;
use strata_gdb::server::{
    Debuggee, File, Interests, Listener, Process, Resume, ServedRegister, Stopped,
};
use strata_history::{Bookmark, Change, Execution};
use strata_machine::Value;
use strata_protocol::{Command, Error};

/// A socket on which a session waits for GDB.
pub struct Server(Listener);

impl Server {
    /// Listens on `HOST:PORT`, on loopback for `:PORT`, or on a Unix socket.
    pub fn bind(address: &str) -> Result<Self, Error> {
        let address = address.parse::<strata_gdb::Address>();
        Listener::bind(&address.map_err(|it| Error::refused(it.to_string()))?)
            .map(Self)
            .map_err(Error::part)
    }

    /// With the port that the system chose, if 0 was asked for.
    pub fn address(&self) -> String {
        self.0.address().to_string()
    }

    /// Serves one client, until it leaves or the program ends. `remark` is told why a run is stuck.
    pub fn serve(&self, session: &mut Session, remark: &dyn Fn(&str)) -> Result<(), Error> {
        let model = &session.code.model;
        if !model.is_riscv() {
            return Err(Error::refused(format!(
                "the model {} is not RISC-V, so GDB cannot debug it",
                model.name()
            )));
        }
        let (registers, homes) = served_registers(model).into_iter().unzip();
        let process =
            process::at_start(&session.code, session.modes.active(), session.call.is_some());
        let (detour, due_signal, is_at_exit) = Default::default();
        let mut served =
            Served { session, registers, homes, remark, process, detour, due_signal, is_at_exit };
        strata_gdb::server::serve(&self.0, &mut served).map_err(Error::part)
    }
}

struct Served<'a> {
    session: &'a mut Session,
    registers: Vec<ServedRegister>,
    homes: Vec<Home>,
    remark: &'a dyn Fn(&str),
    process: Option<Process>,
    /// Set from a change in the past until the next run that is no call of GDB's.
    detour: Option<Detour>,
    /// The signal that the last run stopped with, by GDB's numbering.
    due_signal: Option<u8>,
    /// Whether GDB has been told that the program's next instruction ends it.
    is_at_exit: bool,
}

impl Served<'_> {
    fn change(&mut self, change: Change) -> bool {
        let timeline = &mut self.session.modes.concrete;
        let origin = Bookmark { branch: timeline.present_branch(), tick: timeline.tick() };
        let stack = self.session.code.registers.stack_pointer(timeline.machine()).unwrap_or(0);
        if self.session.look().make_change(change).is_err() {
            return false;
        }
        if self.session.modes.concrete.present_branch() != origin.branch {
            self.detour.get_or_insert(Detour::new(origin, stack));
        }
        self.detour.iter_mut().for_each(|detour| detour.note(change));
        true
    }
}

impl Debuggee for Served<'_> {
    fn registers(&self) -> &[ServedRegister] {
        &self.registers
    }

    /// Those of the first process. GDB is told of no other.
    fn threads(&mut self) -> Vec<u32> {
        let shown = self.session.modes.concrete.viewpoint().hart;
        let (mut harts, threads) =
            (self.session.harts().unwrap_or_default(), self.session.threads());
        harts.retain(|&hart| threads.iter().all(|it| it.hart != hart || it.process_number == 1));
        harts.sort_by_key(|&hart| hart != shown);
        let numbers: Vec<_> = harts.into_iter().map(|hart| hart.0 + 1).collect();
        if numbers.is_empty() { vec![1] } else { numbers }
    }

    fn show_thread(&mut self, thread: u32) {
        if self.session.modes.witness.is_none() {
            self.session.modes.active().show(strata_machine::HartId(thread.wrapping_sub(1)));
        }
    }

    fn register(&mut self, index: usize, part: usize) -> Option<u64> {
        let (model, hart) = (&self.session.code.model, self.session.modes.active().hart());
        match *self.homes.get(index)? {
            Home::Slot(slot) => hart.term(slot).as_u64(),
            Home::Csr(number) => model.read_csr(hart, number).ok()?.as_u64(),
            Home::Vector(number) => {
                hart.term(model.vector_register(number).get(part)?.slot).as_u64()
            }
            Home::Privilege => model.privilege(hart).ok().map(u64::from),
        }
    }

    fn set_register(&mut self, index: usize, part: usize, bits: u64) -> bool {
        match self.homes.get(index) {
            Some(&Home::Slot(slot)) => self.change(Change::Register(
                slot,
                Value::Known { bits, width: self.registers[index].bits },
            )),
            Some(&Home::Vector(number)) => {
                let slot = self.session.code.model.vector_register(number)[part].slot;
                self.change(Change::Register(slot, Value::Known { bits, width: 64 }))
            }
            Some(&Home::Csr(number)) => self.change(Change::Csr(number, bits)),
            _ => false,
        }
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize {
        let machine = self.session.modes.active().machine();
        if machine.read_bytes(address, bytes).is_ok() {
            return bytes.len();
        }
        let read = (0..)
            .zip(bytes.chunks_mut(1))
            .map(|(offset, byte)| machine.read_bytes(address.wrapping_add(offset), byte));
        read.take_while(Result::is_ok).count()
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> bool {
        self.read(address, &mut bytes.to_vec()) == bytes.len()
            && (0..).step_by(8).zip(bytes.chunks(8)).all(|(offset, part)| {
                let bits = part.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                let value = Value::Known { bits, width: 8 * part.len() as u32 };
                self.change(Change::Memory(address.wrapping_add(offset), value))
            })
    }

    fn resume(
        &mut self,
        how: Resume,
        interests: &Interests,
        control: &Control,
    ) -> (Stopped, Option<String>) {
        let outcome = self.travel(how, interests, control);
        let (stopped, line) =
            outcome.unwrap_or_else(|error| (moves::STUCK, Some(error.to_string())));
        line.iter().filter(|_| stopped == moves::STUCK).for_each(|line| (self.remark)(line));
        if stopped == moves::STUCK {
            // GDB will pass it back, and the program must not get it.
            self.due_signal = Some(moves::SIGSTOP);
        }
        (stopped, line)
    }

    fn monitor(&mut self, line: &str, control: &Control) -> String {
        let before = self.session.modes.active().hart().clone();
        let command = Command::read(if line.trim().is_empty() { "help" } else { line });
        let reply = command
            .map_err(Error::from)
            .and_then(|command| self.session.execute(&command, control));
        let text = reply.map_or_else(|error| format!("error: {error}"), |reply| reply.to_string());
        if *self.session.modes.active().hart() == before {
            text
        } else {
            text + "\nGDB does not know of this change until `maintenance flush register-cache`"
        }
    }

    fn load_bias(&self) -> u64 {
        self.session.code.program().bias
    }

    fn process(&self) -> Option<&Process> {
        self.process.as_ref()
    }

    /// The program knows a library by a path inside its system root, and perhaps by a link.
    fn file(&mut self, path: &str) -> Option<File> {
        let (wanted, images) = (Path::new(path), self.session.code.images());
        let is_same = |name: &Path| name.ends_with(wanted.strip_prefix("/").unwrap_or(wanted));
        let is_alike = |name: &Path| {
            let (own, other) = (name.file_name()?.to_str()?, wanted.file_name()?.to_str()?);
            let version = own.strip_prefix(other)?;
            Some(version.chars().all(|it| it == '.' || it.is_ascii_digit()))
        };
        let named =
            |matches: &dyn Fn(&Path) -> bool| images.iter().find(|it| matches(Path::new(&it.name)));
        let image = named(&is_same).or_else(|| named(&|name| is_alike(name) == Some(true)))?;
        Some(Box::new(image.file().clone()))
    }

    fn thread_storage(&mut self, link_map: u64) -> Option<u64> {
        crate::scope::storage_of_entry(&self.session.code, self.session.modes.active(), link_map)
    }
}
