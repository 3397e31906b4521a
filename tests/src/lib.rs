//! Support for end-to-end tests and benchmarks.
