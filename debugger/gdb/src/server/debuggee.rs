//! What the server needs of the thing that it serves.

use crate::Point;
use std::collections::{BTreeMap, BTreeSet};
use strata_base::Control;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterClass {
    /// x0 to x31 and pc, which come first and in that order.
    General,
    Float,
    Csr,
    /// The privilege level.
    Virtual,
    /// v0 to v31.
    Vector,
}

#[derive(Clone, Debug)]
pub struct ServedRegister {
    pub name: String,
    pub bits: u32,
    pub class: RegisterClass,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resume {
    pub backwards: bool,
    pub single_step: bool,
    /// The signal that the program is to have, by GDB's numbering.
    pub signal: Option<u8>,
    /// The thread that steps, or that the signal is for.
    pub thread: Option<u32>,
    /// Whether the client takes all other threads to be held still, and must hear of no stop of theirs.
    pub is_alone: bool,
}

/// What the client wants a run to stop for.
#[derive(Clone, Debug, Default)]
pub struct Interests {
    pub points: Vec<Point>,
    /// The breakpoint at such an address stops only if one of these agent expressions is not zero.
    pub conditions: BTreeMap<u64, Vec<Vec<u8>>>,
    /// The signals that the program gets with no stop, by GDB's numbering.
    pub quiet_signals: BTreeSet<u8>,
    /// The system calls to stop at; all of them if the list is empty.
    pub system_calls: Option<Vec<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    Step,
    Breakpoint,
    Watch(Point),
    /// By GDB's numbering.
    Signal(u8),
    /// The program is about to make it.
    SystemCall(u64),
    Interrupted,
    StartOfHistory,
    EndOfHistory,
    Exited(u8),
    Killed(u8),
}

/// What a debugger needs to find a Linux process's program and libraries.
#[derive(Clone, Debug)]
pub struct Process {
    pub executable: String,
    pub auxiliary_vector: Vec<u8>,
}

/// The contents of a file.
pub type File = Box<dyn std::ops::Deref<Target = [u8]>>;

/// Registers are named by their position in [`Debuggee::registers`]. `None` and `false` are failures.
pub trait Debuggee {
    fn registers(&self) -> &[ServedRegister];
    /// By their numbers, from 1. The first is the one that is shown, and there always is one.
    fn threads(&mut self) -> Vec<u32>;
    fn show_thread(&mut self, thread: u32);
    /// A register comes in parts of up to 64 bits, the lowest first.
    fn register(&mut self, index: usize, part: usize) -> Option<u64>;
    fn set_register(&mut self, index: usize, part: usize, value: u64) -> bool;
    /// Gives how many bytes could be read.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize;
    fn write(&mut self, address: u64, bytes: &[u8]) -> bool;
    /// Also gives a line to show to the client's user, if there is something to say.
    fn resume(
        &mut self,
        how: Resume,
        interests: &Interests,
        control: &Control,
    ) -> (Stopped, Option<String>);
    fn monitor(&mut self, command: &str, control: &Control) -> String;
    /// How far the program is from the addresses in its file.
    fn load_bias(&self) -> u64;
    /// `None` for a bare machine.
    fn process(&self) -> Option<&Process>;
    /// The program or one of its libraries. The client can read no other file.
    fn file(&mut self, path: &str) -> Option<File>;
    /// The running thread's storage for the library that has this entry in the loader's list.
    fn thread_storage(&mut self, link_map: u64) -> Option<u64>;
}
