//! End-to-end tests of the `strata` binary: one module for each area, linked as one program.

mod batch;
mod calls;
mod command_line;
mod conformance;
mod explain;
mod litmus;
mod platforms;
mod races;
mod scenarios;
mod screen;
mod spec_diff;
mod streams;
mod tiny;
