//! How much each tier has done.

use std::time::Duration;

/// The work that a machine has done, replays included.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// Ticks in the evaluator, in the interpreter of templates, and in compiled code.
    pub evaluated: u64,
    pub interpreted: u64,
    pub compiled: u64,
    pub traces: u64,
    pub trace_time: Duration,
    pub blocks: u64,
    pub code_bytes: u64,
    pub compile_time: Duration,
    pub tlb_fills: u64,
    /// Pages that were written while a snapshot shared them.
    pub pages_copied: u64,
}

impl Statistics {
    /// Each figure with its name, for a person to read.
    pub fn rows(&self) -> Vec<(String, String)> {
        let rows = [
            ("ticks evaluated", self.evaluated.to_string()),
            ("ticks interpreted", self.interpreted.to_string()),
            ("ticks compiled", self.compiled.to_string()),
            ("traces", format!("{} in {:.1?}", self.traces, self.trace_time)),
            ("blocks", format!("{} in {:.1?}", self.blocks, self.compile_time)),
            ("host code", format!("{} bytes", self.code_bytes)),
            ("TLB fills", self.tlb_fills.to_string()),
        ];
        rows.into_iter().map(|(name, figure)| (name.to_owned(), figure)).collect()
    }
}
