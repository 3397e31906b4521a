//! End-to-end tests of the `strata` binary: one module for each area, linked as one program.

mod command_line;
