//! Times whole processes beside a peer in the same run, and prints tables for docs/figures.md.

use std::time::Duration;

use crate::{Invocation, Outcome};

/// The run of median duration among `runs`. Each must exit with `status`.
#[track_caller]
pub fn median_run(invocation: &Invocation, status: i32, runs: usize) -> Outcome {
    median((0..runs).map(|_| invocation.run().exits(status)).collect())
}

/// The median runs of strata and of a peer.
pub struct Comparison {
    pub ours: Outcome,
    pub peer: Outcome,
}

impl Comparison {
    /// Alternates between the two, so that a change in the machine's load touches both.
    /// The caller checks the outcomes: a fast wrong answer is no result.
    pub fn measure(ours: &Invocation, peer: &Invocation, runs: usize) -> Self {
        let (ours, peer) = (0..runs).map(|_| (ours.run(), peer.run())).unzip();
        Self { ours: median(ours), peer: median(peer) }
    }

    /// Our time over the peer's: below 1, strata is faster.
    pub fn ratio(&self) -> f64 {
        self.ours.elapsed.div_duration_f64(self.peer.elapsed)
    }

    /// Prints a table row: `name`, our time, the peer's, and the ratio.
    pub fn print_row(&self, name: &str) {
        let (ours, peer) = (seconds(self.ours.elapsed), seconds(self.peer.elapsed));
        print_row(&[name, &ours, &peer, &format!("{:.2}", self.ratio())]);
    }
}

fn median(mut outcomes: Vec<Outcome>) -> Outcome {
    outcomes.sort_by_key(|outcome| outcome.elapsed);
    outcomes.swap_remove(outcomes.len() / 2)
}

/// The processor time of the children that have ended, in seconds.
pub fn childrens_time() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").expect("the host is Linux");
    let fields = stat.rsplit_once(')').expect("a name comes first").1.split_whitespace();
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().expect("a count")).sum::<f64>() / 100.0
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

pub fn seconds(duration: Duration) -> String {
    format!("{:.3} s", duration.as_secs_f64())
}

/// Starts a Markdown table.
pub fn print_header(columns: &[&str]) {
    println!();
    print_row(columns);
    print_row(&vec!["---"; columns.len()]);
}

pub fn print_row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}

/// Whether `cargo bench -- WORD...` asks for the case `name`. With no word, it asks for all.
pub fn selected(name: &str) -> bool {
    let arguments = std::env::args().skip(1);
    let words: Vec<_> = arguments.filter(|word| !word.starts_with('-')).collect();
    words.is_empty() || words.iter().any(|word| name.contains(word.as_str()))
}
