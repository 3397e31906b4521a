//! A [`Debuggee`] in the shape that gdbstub asks for.

use super::debuggee::{Debuggee, File, Interests, RegisterClass, Resume, ServedRegister, Stopped};
use crate::{Point, PointKind};
use gdbstub::arch::{Arch, RegId, Registers};
use gdbstub::common::{Signal, Tid};
use gdbstub::stub::MultiThreadStopReason as Reason;
use gdbstub::target::ext::base::reverse_exec::{
    ReplayLogPosition, ReverseCont, ReverseContOps, ReverseStep, ReverseStepOps,
};
use gdbstub::target::ext::base::single_register_access::{
    SingleRegisterAccess, SingleRegisterAccessOps,
};
use gdbstub::target::ext::base::{BaseOps, multithread::*};
use gdbstub::target::ext::breakpoints::*;
use gdbstub::target::ext::catch_syscalls::{CatchSyscallPosition, CatchSyscallsOps};
use gdbstub::target::ext::monitor_cmd::{ConsoleOutput, MonitorCmd, MonitorCmdOps};
use gdbstub::target::ext::process_info::ProcessInfoOps;
use gdbstub::target::ext::section_offsets::{Offsets, SectionOffsets, SectionOffsetsOps};
use gdbstub::target::ext::target_description_xml_override::{
    TargetDescriptionXmlOverride, TargetDescriptionXmlOverrideOps,
};
use gdbstub::target::ext::{auxv::AuxvOps, exec_file::ExecFileOps, host_io::HostIoOps};
use gdbstub::target::{Target, TargetError, TargetResult};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::num::NonZeroUsize;
use strata_base::Control;

const GENERAL_REGISTERS: usize = 33;

/// RISC-V of either width: the description says which.
pub(super) enum RiscV {}

impl Arch for RiscV {
    type Usize = u64;
    type Registers = General;
    type BreakpointKind = usize;
    type RegId = Index;
}

/// The bytes of the general registers.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct General(Vec<u8>);

impl Registers for General {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        little_endian(&self.0[self.0.len() - self.0.len() / GENERAL_REGISTERS..])
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.0.iter().copied().map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        self.0 = bytes.into();
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Index(usize);

impl RegId for Index {
    fn from_raw_id(id: usize) -> Option<(Self, Option<NonZeroUsize>)> {
        Some((Self(id), None))
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn thread_id(number: u32) -> Tid {
    Tid::new(number as usize).unwrap_or(Tid::MIN)
}

fn succeeded(success: bool) -> Result<(), TargetError<Infallible>> {
    if success { Ok(()) } else { Err(TargetError::NonFatal) }
}

pub(super) struct Stub<'a> {
    pub debuggee: &'a mut dyn Debuggee,
    pub interests: Interests,
    /// Those that the client has open.
    pub files: BTreeMap<u32, File>,
    /// What the latest request gives to whichever thread runs.
    pub signal_for_any: Option<u8>,
    control: Control,
    description: String,
    next: Resume,
}

impl<'a> Stub<'a> {
    pub fn new(debuggee: &'a mut dyn Debuggee, control: Control) -> Self {
        Self {
            description: describe(debuggee.registers(), debuggee.process().is_some()),
            debuggee,
            control,
            interests: Interests::default(),
            files: BTreeMap::new(),
            signal_for_any: None,
            next: Resume::default(),
        }
    }

    /// Does what GDB last asked for. Also gives any line to show to its user.
    pub fn run(&mut self) -> (Reason<u64>, Option<String>) {
        let (stopped, remark) = self.debuggee.resume(self.next, &self.interests, &self.control);
        let threads = self.debuggee.threads();
        let tid = thread_id(threads[0]);
        let named = (threads != [1]).then_some(tid);
        let signalled = |signal| match threads[..] {
            [1] => Reason::Signal(signal),
            _ => Reason::SignalWithThread { tid, signal },
        };
        let reason = match stopped {
            Stopped::Step => signalled(Signal::SIGTRAP),
            Stopped::Breakpoint => Reason::SwBreak(tid),
            Stopped::Watch(Point { kind, address, .. }) => {
                let kind = WATCH_KINDS
                    .into_iter()
                    .find(|pair| pair.1 == kind)
                    .map_or(WatchKind::Write, |pair| pair.0);
                Reason::Watch { tid, kind, addr: address }
            }
            Stopped::Signal(number) => signalled(Signal(number)),
            Stopped::Interrupted => signalled(Signal::SIGINT),
            Stopped::StartOfHistory => {
                Reason::ReplayLog { tid: named, pos: ReplayLogPosition::Begin }
            }
            Stopped::EndOfHistory => Reason::ReplayLog { tid: named, pos: ReplayLogPosition::End },
            Stopped::Exited(status) => Reason::Exited(status),
            Stopped::Killed(number) => Reason::Terminated(Signal(number)),
            Stopped::SystemCall(number) => {
                Reason::CatchSyscall { tid: named, number, position: CatchSyscallPosition::Entry }
            }
        };
        (reason, remark)
    }

    fn show(&mut self, thread: Tid) {
        self.debuggee.show_thread(thread.get() as u32);
    }

    fn prepare(&mut self, thread: Tid, signal: Option<Signal>) -> Result<(), Infallible> {
        self.next.thread.get_or_insert(thread.get() as u32);
        self.next.signal =
            self.next.signal.or(signal.map(|signal| signal.0).filter(|&number| number != 0));
        Ok(())
    }

    fn bytes_of(&mut self, index: usize) -> Result<Vec<u8>, TargetError<Infallible>> {
        let size =
            self.debuggee.registers().get(index).ok_or(TargetError::NonFatal)?.bits as usize / 8;
        let parts = (0..size.div_ceil(8)).map(|part| self.debuggee.register(index, part));
        let parts: Vec<u64> = parts.collect::<Option<_>>().ok_or(TargetError::NonFatal)?;
        Ok(parts.into_iter().flat_map(u64::to_le_bytes).take(size).collect())
    }

    fn change_point(
        &mut self,
        add: bool,
        kind: PointKind,
        address: u64,
        length: u64,
    ) -> TargetResult<bool, Self> {
        let point = Point { kind, address, length };
        self.interests.points.retain(|other| *other != point);
        self.interests.points.extend(add.then_some(point));
        Ok(true)
    }

    fn change_watch(
        &mut self,
        add: bool,
        kind: WatchKind,
        address: u64,
        length: u64,
    ) -> TargetResult<bool, Self> {
        let kind = WATCH_KINDS
            .into_iter()
            .find(|pair| pair.0 == kind)
            .map_or(PointKind::Write, |pair| pair.1);
        self.change_point(add, kind, address, length)
    }
}

const WATCH_KINDS: [(WatchKind, PointKind); 3] = [
    (WatchKind::Write, PointKind::Write),
    (WatchKind::Read, PointKind::Read),
    (WatchKind::ReadWrite, PointKind::Access),
];

fn describe(registers: &[ServedRegister], is_linux_process: bool) -> String {
    use RegisterClass::*;
    let mut xml = format!(
        "<?xml version=\"1.0\"?><target version=\"1.0\"><architecture>riscv:rv{}</architecture>",
        registers[0].bits
    );
    if is_linux_process {
        xml += "<osabi>GNU/Linux</osabi>";
    }
    let features =
        [(General, "cpu"), (Float, "fpu"), (Csr, "csr"), (Virtual, "virtual"), (Vector, "vector")];
    for (class, feature) in features {
        let entry = |(number, ServedRegister { name, bits, .. }): (usize, &ServedRegister)| {
            let kind = match (class, bits, &**name) {
                (Vector, ..) => "riscv_vector",
                (Float, 64, _) => "ieee_double",
                (Float, ..) => "ieee_single",
                (_, _, "pc" | "ra") => "code_ptr",
                (_, _, "sp" | "gp" | "tp" | "s0") => "data_ptr",
                _ => "int",
            };
            let more = for_lldb(class, number, name);
            format!(
                "<reg name=\"{name}\" bitsize=\"{bits}\" type=\"{kind}\" regnum=\"{number}\"{more}/>"
            )
        };
        let entries: String = registers
            .iter()
            .enumerate()
            .filter(|(_, register)| register.class == class)
            .map(entry)
            .collect();
        if let Some(first) = registers.iter().find(|register| register.class == class) {
            let types = if class == Vector { vector_type(first.bits) } else { String::new() };
            xml += &format!(
                "<feature name=\"org.gnu.gdb.riscv.{feature}\">{types}{entries}</feature>"
            );
        }
    }
    xml + "</target>"
}

/// GDB knows a register by its name, but LLDB unwinds wrongly unless it is told its role and its DWARF
/// number. The pc lies between the integer and the float registers, and has no such number.
fn for_lldb(class: RegisterClass, number: usize, name: &str) -> String {
    let role = match name {
        "pc" | "sp" | "ra" => format!(" generic=\"{name}\""),
        "s0" => " generic=\"fp\"".to_owned(),
        _ => String::new(),
    };
    let dwarf = match class {
        RegisterClass::General if name != "pc" => number,
        RegisterClass::Float => number - 1,
        _ => return role,
    };
    format!("{role} dwarf_regnum=\"{dwarf}\" ehframe_regnum=\"{dwarf}\"")
}

/// A union of arrays, with the names that GDB's users know from other stubs.
fn vector_type(vlen: u32) -> String {
    let views = [("q", 128), ("l", 64), ("w", 32), ("s", 16), ("b", 8)];
    let arrays = views.map(|(name, bits)| {
        format!(
            "<vector id=\"lanes_{name}\" type=\"uint{bits}\" count=\"{}\"/>",
            (vlen / bits).max(1)
        )
    });
    let fields = views.map(|(name, _)| format!("<field name=\"{name}\" type=\"lanes_{name}\"/>"));
    format!("{}<union id=\"riscv_vector\">{}</union>", arrays.concat(), fields.concat())
}

/// Defines the methods by which a target says that it has an ability.
macro_rules! supports {
    ($($method:ident: $operations:ty),* $(,)?) => {$(
        fn $method(&mut self) -> Option<$operations> {
            Some(self)
        }
    )*};
    (in a process; $($method:ident: $operations:ty),* $(,)?) => {$(
        fn $method(&mut self) -> Option<$operations> {
            self.debuggee.process().is_some().then_some(self as _)
        }
    )*};
}
pub(super) use supports;

/// Answers a request for a piece of a document. Gives the piece's length.
pub(super) fn copy_part(whole: &[u8], offset: u64, length: usize, out: &mut [u8]) -> usize {
    let rest = whole.get(offset as usize..).unwrap_or_default();
    let length = length.min(rest.len()).min(out.len());
    out[..length].copy_from_slice(&rest[..length]);
    length
}

impl Target for Stub<'_> {
    type Arch = RiscV;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, RiscV, Infallible> {
        BaseOps::MultiThread(self)
    }

    supports! {
        support_breakpoints: BreakpointsOps<'_, Self>,
        support_monitor_cmd: MonitorCmdOps<'_, Self>,
        support_section_offsets: SectionOffsetsOps<'_, Self>,
        support_target_description_xml_override: TargetDescriptionXmlOverrideOps<'_, Self>,
    }

    supports! {
        in a process;
        support_auxv: AuxvOps<'_, Self>,
        support_exec_file: ExecFileOps<'_, Self>,
        support_host_io: HostIoOps<'_, Self>,
        support_process_info: ProcessInfoOps<'_, Self>,
        support_catch_syscalls: CatchSyscallsOps<'_, Self>,
    }
}

impl MultiThreadBase for Stub<'_> {
    fn read_registers(&mut self, general: &mut General, thread: Tid) -> TargetResult<(), Self> {
        self.show(thread);
        general.0 = (0..GENERAL_REGISTERS)
            .map(|index| self.bytes_of(index))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        Ok(())
    }

    fn write_registers(&mut self, general: &General, thread: Tid) -> TargetResult<(), Self> {
        let size = self.debuggee.registers()[0].bits as usize / 8;
        let mut values = general.0.chunks_exact(size).take(GENERAL_REGISTERS).enumerate();
        values.try_for_each(|(index, bytes)| self.write_register(thread, Index(index), bytes))
    }

    fn read_addrs(&mut self, address: u64, bytes: &mut [u8], _: Tid) -> TargetResult<usize, Self> {
        let length = self.debuggee.read(address, bytes);
        succeeded(length > 0).map(|()| length)
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8], _: Tid) -> TargetResult<(), Self> {
        succeeded(bytes.is_empty() || self.debuggee.write(address, bytes))
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Result<(), Infallible> {
        let mut threads = self.debuggee.threads();
        threads.sort_unstable();
        threads.into_iter().map(thread_id).for_each(list);
        Ok(())
    }

    supports! {
        support_resume: MultiThreadResumeOps<'_, Self>,
        support_single_register_access: SingleRegisterAccessOps<'_, Tid, Self>,
    }
}

impl SingleRegisterAccess<Tid> for Stub<'_> {
    fn read_register(
        &mut self,
        thread: Tid,
        Index(index): Index,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        self.show(thread);
        let bytes = self.bytes_of(index)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }

    fn write_register(
        &mut self,
        thread: Tid,
        Index(index): Index,
        bytes: &[u8],
    ) -> TargetResult<(), Self> {
        self.show(thread);
        let old = self.bytes_of(index)?;
        succeeded(old.chunks(8).zip(bytes.chunks(8)).enumerate().all(|(part, (old, new))| {
            old == new || self.debuggee.set_register(index, part, little_endian(new))
        }))
    }
}

impl MultiThreadResume for Stub<'_> {
    fn resume(&mut self) -> Result<(), Infallible> {
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Result<(), Infallible> {
        self.next = Resume { signal: self.signal_for_any, ..Resume::default() };
        Ok(())
    }

    fn set_resume_action_continue(
        &mut self,
        thread: Tid,
        signal: Option<Signal>,
    ) -> Result<(), Infallible> {
        self.prepare(thread, signal)
    }

    supports! {
        support_single_step: MultiThreadSingleStepOps<'_, Self>,
        support_scheduler_locking: MultiThreadSchedulerLockingOps<'_, Self>,
        support_reverse_step: ReverseStepOps<'_, Tid, Self>,
        support_reverse_cont: ReverseContOps<'_, Tid, Self>,
    }
}

impl MultiThreadSingleStep for Stub<'_> {
    fn set_resume_action_step(
        &mut self,
        thread: Tid,
        signal: Option<Signal>,
    ) -> Result<(), Infallible> {
        (self.next.single_step, self.next.thread) = (true, None);
        self.prepare(thread, signal)
    }
}

impl MultiThreadSchedulerLocking for Stub<'_> {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), Infallible> {
        self.next.is_alone = true;
        Ok(())
    }
}

impl ReverseStep<Tid> for Stub<'_> {
    fn reverse_step(&mut self, thread: Tid) -> Result<(), Infallible> {
        self.next =
            Resume { backwards: true, single_step: true, is_alone: true, ..Resume::default() };
        self.prepare(thread, None)
    }
}

impl ReverseCont<Tid> for Stub<'_> {
    fn reverse_cont(&mut self) -> Result<(), Infallible> {
        self.next = Resume { backwards: true, ..Resume::default() };
        Ok(())
    }
}

impl Breakpoints for Stub<'_> {
    supports! {
        support_sw_breakpoint: SwBreakpointOps<'_, Self>,
        support_hw_breakpoint: HwBreakpointOps<'_, Self>,
        support_hw_watchpoint: HwWatchpointOps<'_, Self>,
    }
}

impl SwBreakpoint for Stub<'_> {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.change_point(true, PointKind::Software, address, 0)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.change_point(false, PointKind::Software, address, 0)
    }
}

impl HwBreakpoint for Stub<'_> {
    fn add_hw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.change_point(true, PointKind::Hardware, address, 0)
    }

    fn remove_hw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.change_point(false, PointKind::Hardware, address, 0)
    }
}

impl HwWatchpoint for Stub<'_> {
    fn add_hw_watchpoint(
        &mut self,
        address: u64,
        length: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        self.change_watch(true, kind, address, length)
    }

    fn remove_hw_watchpoint(
        &mut self,
        address: u64,
        length: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        self.change_watch(false, kind, address, length)
    }
}

impl MonitorCmd for Stub<'_> {
    fn handle_monitor_cmd(
        &mut self,
        command: &[u8],
        mut out: ConsoleOutput<'_>,
    ) -> Result<(), Infallible> {
        let reply = self.debuggee.monitor(&String::from_utf8_lossy(command), &self.control);
        for line in strata_base::printable(&reply).lines() {
            gdbstub::outputln!(out, "{line}");
            out.flush();
        }
        Ok(())
    }
}

impl SectionOffsets for Stub<'_> {
    fn get_section_offsets(&mut self) -> Result<Offsets<u64>, Infallible> {
        let bias = self.debuggee.load_bias();
        Ok(Offsets::Sections { text: bias, data: bias, bss: Some(bias) })
    }
}

impl TargetDescriptionXmlOverride for Stub<'_> {
    fn target_description_xml(
        &self,
        annex: &[u8],
        offset: u64,
        length: usize,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        succeeded(annex == b"target.xml")?;
        Ok(copy_part(self.description.as_bytes(), offset, length, buffer))
    }
}
