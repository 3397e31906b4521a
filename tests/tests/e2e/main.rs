//! End-to-end tests of the `strata` binary: one module for each area, linked as one program.

mod attach;
mod batch;
mod calls;
mod command_line;
mod conformance;
mod explain;
mod litmus;
mod lockstep;
mod origins;
mod platforms;
mod probes;
mod prove;
mod prove_mutants;
mod races;
mod recordings;
mod scenarios;
mod screen;
mod serve;
mod source;
mod spec_check;
mod spec_diff;
mod streams;
mod symbolic;
mod tiny;
mod travel;
mod tril;
