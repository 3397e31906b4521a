//! End-to-end tests of the `strata` binary: one module for each area, linked as one program.

mod calls;
mod command_line;
mod conformance;
mod explain;
mod platforms;
mod spec_diff;
mod streams;
mod tiny;
mod litmus;
mod races;
mod batch;
mod command_line;
mod scenarios;
mod screen;
