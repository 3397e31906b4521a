//! A time-travel debugger and prover for RISC-V, driven by Sail, as a library.
