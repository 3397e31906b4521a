//! Threads and processes.

mod accounts;
mod children;
mod clone;
mod core_file;
mod execute;
mod exit;
mod futex;
mod host_programs;
mod schedule;

pub(super) use accounts::Account;
pub(super) use clone::CloneRequest;
pub(super) use execute::name_of_program;
pub(super) use schedule::Restart;
