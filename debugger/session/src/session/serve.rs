//! A session as the target of a GDB.

use super::Session;
use strata_base::Control;
use strata_gdb::server::{Debuggee, Listener, RegisterClass, Resume, ServedRegister, Stopped};
use strata_gdb::{Point, PointKind, signal};
use strata_history::{Change, Execution, Found, StopFilter, first_hit, last_hit};
use strata_isa::{Environment, Model, Slot, SlotKind};
use strata_machine::{
    Breakpoint, Halt, JournalError, Stop, Tick, Triggers, Value, Watch, WatchKind,
};
use strata_protocol::{Command, Error};

/// What GDB is told when the machine cannot go on for a reason that is no signal.
const SIGSTOP: u8 = 17;
const PROCESS_CSRS: [&str; 6] = ["fflags", "frm", "fcsr", "cycle", "time", "instret"];

/// A socket on which a session waits for GDB.
pub struct Server(Listener);

impl Server {
    /// Listens on `HOST:PORT`, on loopback for `:PORT`, or on a Unix socket.
    pub fn bind(address: &str) -> Result<Self, Error> {
        Listener::bind(&address.parse().map_err(Error::refused)?).map(Self).map_err(Error::part)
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
        strata_gdb::server::serve(&self.0, &mut Served { session, registers, homes, remark })
            .map_err(Error::part)
    }
}

#[derive(Clone, Copy)]
enum Home {
    Slot(Slot),
    Csr(u16),
    Privilege,
}

fn served_registers(model: &Model) -> Vec<(ServedRegister, Home)> {
    let entry = |name: &str, bits, class, home| {
        (ServedRegister { name: name.to_owned(), bits, class }, home)
    };
    let slot = |kind, class| {
        let info = model.slot_info(model.slot_of_kind(kind)?);
        Some(entry(&info.name, info.width, class, Home::Slot(info.slot)))
    };
    let is_bare = model.environment() == Environment::Bare;
    let general = (0..32).map(SlotKind::Integer).chain([SlotKind::Pc]);
    let floats = (0..32).map(SlotKind::Float).filter(|_| model.csr("fcsr").is_some());
    let csrs = model.csrs().iter().filter(|csr| is_bare || PROCESS_CSRS.contains(&&*csr.name));
    general
        .filter_map(|kind| slot(kind, RegisterClass::General))
        .chain(floats.filter_map(|kind| slot(kind, RegisterClass::Float)))
        .chain(
            csrs.map(|csr| {
                entry(&csr.name, model.xlen(), RegisterClass::Csr, Home::Csr(csr.number))
            }),
        )
        .chain(
            is_bare.then(|| entry("priv", model.xlen(), RegisterClass::Virtual, Home::Privilege)),
        )
        .collect()
}

struct Served<'a> {
    session: &'a mut Session,
    registers: Vec<ServedRegister>,
    homes: Vec<Home>,
    remark: &'a dyn Fn(&str),
}

/// GDB's breakpoints and watchpoints. It expects a watchpoint to stop short of the access, in the
/// direction of travel, and then steps over it itself.
struct Points {
    triggers: Triggers,
    backwards: bool,
    origin: Tick,
}

const WATCH_KINDS: [(PointKind, WatchKind); 3] = [
    (PointKind::Write, WatchKind::Change),
    (PointKind::Read, WatchKind::Read),
    (PointKind::Access, WatchKind::Access),
];

impl Points {
    fn new(points: &[Point], backwards: bool, origin: Tick) -> Self {
        let mut triggers = Triggers::default();
        for &Point { kind, address, length } in points {
            match WATCH_KINDS.into_iter().find(|pair| pair.0 == kind) {
                Some((_, kind)) => triggers.watches.push(Watch { address, length, kind }),
                None => triggers.breakpoints.push(Breakpoint::at(address)),
            }
        }
        Self { triggers, backwards, origin }
    }
}

impl StopFilter for Points {
    type Hit = Stopped;

    fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    fn judge(&mut self, execution: &mut dyn Execution, stop: &Stop) -> Option<(Tick, Stopped)> {
        let (now, pc) = (execution.tick(), execution.pc());
        let is_at_breakpoint =
            now != self.origin && self.triggers.breakpoints.iter().any(|it| it.address == pc);
        match *stop {
            Stop::Watch { watch: Watch { address, length, kind }, .. }
                if !(self.backwards && is_at_breakpoint) =>
            {
                let kind = WATCH_KINDS.into_iter().find(|pair| pair.1 == kind)?.0;
                Some((now, Stopped::Watch(Point { kind, address, length })))
            }
            _ => is_at_breakpoint.then_some((now, Stopped::Breakpoint)),
        }
    }
}

impl Served<'_> {
    fn travel(
        &mut self,
        how: Resume,
        points: &[Point],
        control: &Control,
    ) -> Result<Stopped, Error> {
        let execution = self.session.modes.active();
        let (now, start) = (execution.tick(), execution.start());
        let mut points = Points::new(points, how.backwards, now);
        let found = if how.backwards {
            let floor = if how.single_step { Tick(now.0.saturating_sub(1)) } else { start };
            last_hit(execution, floor, &mut points, control)?
        } else {
            first_hit(
                execution,
                if how.single_step { now.next() } else { Tick::MAX },
                &mut points,
                control,
            )?
        };
        let arrived = execution.tick();
        Ok(match found {
            Found::Hit(watch @ Stopped::Watch(_)) if !how.backwards => {
                execution.seek(Tick(arrived.0.saturating_sub(1)), &Control::default())?;
                watch
            }
            Found::Hit(hit) => hit,
            Found::Nothing if how.backwards && (!how.single_step || arrived == now) => {
                Stopped::StartOfHistory
            }
            Found::Nothing => Stopped::Step,
            Found::Stopped(Stop::Halted(halt)) => {
                self.halted(halt, how.passes_signal && arrived == now)
            }
            Found::Stopped(_) => Stopped::Interrupted,
        })
    }

    fn halted(&mut self, halt: Halt, is_delivered: bool) -> Stopped {
        match halt {
            Halt::Exited { status } => Stopped::Exited(status as u8),
            Halt::Signal { number, .. } if is_delivered => {
                Stopped::Killed(signal::from_linux(number))
            }
            Halt::Signal { number, .. } => Stopped::Signal(signal::from_linux(number)),
            Halt::Interrupted => Stopped::Interrupted,
            Halt::Journal(JournalError::Sealed { .. }) => Stopped::EndOfHistory,
            Halt::Returned => {
                (self.remark)(&self.session.look().returned().to_string());
                Stopped::EndOfHistory
            }
            halt => self.stuck(&halt),
        }
    }

    fn stuck(&self, why: &dyn std::fmt::Display) -> Stopped {
        (self.remark)(&why.to_string());
        Stopped::Signal(SIGSTOP)
    }

    fn change(&mut self, change: Change) -> bool {
        self.session.cursor.leave_instruction();
        self.session.modes.active().change(change).is_ok()
    }
}

impl Debuggee for Served<'_> {
    fn registers(&self) -> &[ServedRegister] {
        &self.registers
    }

    fn register(&mut self, index: usize) -> Option<u64> {
        let (model, hart) = (&self.session.code.model, self.session.modes.active().hart());
        match *self.homes.get(index)? {
            Home::Slot(slot) => hart.term(slot).as_u64(),
            Home::Csr(number) => model.read_csr(hart, number).ok()?.as_u64(),
            Home::Privilege => model.privilege(hart).ok().map(u64::from),
        }
    }

    fn set_register(&mut self, index: usize, bits: u64) -> bool {
        match self.homes.get(index) {
            Some(&Home::Slot(slot)) => self.change(Change::Register(
                slot,
                Value::Known { bits, width: self.registers[index].bits },
            )),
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

    fn resume(&mut self, how: Resume, points: &[Point], control: &Control) -> Stopped {
        self.session.cursor.leave_instruction();
        let before = self.session.modes.active().hart().clone();
        let stopped = self.travel(how, points, control).unwrap_or_else(|error| self.stuck(&error));
        self.session.cursor.moved_from(before);
        stopped
    }

    fn monitor(&mut self, line: &str, control: &Control) -> String {
        self.session.travel(control).1.learn_of_new_code();
        let before = self.session.modes.active().hart().clone();
        let command = (if line.trim().is_empty() { "help" } else { line }).parse::<Command>();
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

    fn is_linux_process(&self) -> bool {
        self.session.code.model.environment() == Environment::User
    }
}
