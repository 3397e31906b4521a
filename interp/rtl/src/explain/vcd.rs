//! A run as a value change dump (IEEE 1364, section 18), which any waveform viewer opens.

use crate::{Counterexample, Design};
use itertools::Itertools;
use std::fmt::Write;
use std::sync::Arc;

/// A memory with more words than this is left out.
const MOST_WORDS: usize = 64;
const PERIOD: u64 = 10;

impl Counterexample {
    /// Every named signal, from cycle 0 to the one that goes wrong. Cycle N starts at 10 N ns.
    pub fn vcd(&self, design: &Arc<Design>) -> String {
        let netlist = &design.netlist;
        let words =
            |name: &String| match netlist.part(name).ok().and_then(|part| netlist.words_in(part)) {
                Some(count) => (0..count)
                    .filter(|_| count <= MOST_WORDS)
                    .map(|index| format!("{name}[{index}]"))
                    .collect(),
                None => vec![name.clone()],
            };
        let mut paths: Vec<String> = netlist.signals.keys().flat_map(words).collect();
        paths.sort_by_cached_key(|path| {
            path.rsplit_once('.').map(|it| it.0.split('.').map(str::to_owned).collect_vec())
        });
        let parts: Vec<_> = paths.iter().filter_map(|path| netlist.part(path).ok()).collect();

        let mut out = format!("$timescale 1ns $end\n$scope module {} $end\n", word(design.name()));
        let mut open: Vec<&str> = Vec::new();
        for (number, (path, &part)) in paths.iter().zip(&parts).enumerate() {
            let mut scopes: Vec<_> = path.split('.').collect();
            let name = scopes.pop().unwrap_or_default();
            let shared = open.iter().zip(&scopes).take_while(|(a, b)| a == b).count();
            out += &"$upscope $end\n".repeat(open.len() - shared);
            out.extend(
                scopes[shared..]
                    .iter()
                    .map(|scope| format!("$scope module {} $end\n", word(scope))),
            );
            _ = writeln!(out, "$var wire {} n{number} {} $end", netlist.width_of(part), word(name));
            open = scopes;
        }
        out += &"$upscope $end\n".repeat(open.len() + 1);
        out += "$enddefinitions $end\n";

        let mut core = self.seed.core(design);
        let is_clock = |node| {
            design.ports.clock.is_some_and(|clock| design.circuit.value(node).0[..] == [clock.0])
        };
        let (clocks, others): (Vec<_>, Vec<_>) =
            parts.iter().enumerate().partition(|it| is_clock(it.1.node));
        let (falls, mut last) =
            (design.ports.clock.is_some_and(|clock| clock.1), vec![None; parts.len()]);
        for cycle in 0..=self.cycle {
            let level = |is_high: bool| {
                clocks.iter().map(move |it| format!("{}n{}\n", u8::from(is_high), it.0))
            };
            _ = writeln!(out, "#{}", PERIOD * cycle);
            out.extend(level(!falls));
            let mut values = core.values();
            for &(number, &part) in &others {
                let value = values.of(part);
                if last[number].as_ref() != Some(&value) {
                    let is_vector = netlist.width_of(part) > 1;
                    _ = if is_vector {
                        writeln!(out, "b{value:b} n{number}")
                    } else {
                        writeln!(out, "{value}n{number}")
                    };
                    last[number] = Some(value);
                }
            }
            _ = writeln!(out, "#{}", PERIOD * cycle + PERIOD / 2);
            out.extend(level(falls));
            core.advance(&mut |_, _, _| 0);
        }
        out + &format!("#{}\n", PERIOD * (self.cycle + 1))
    }
}

/// A name as one word that is no keyword.
fn word(name: &str) -> String {
    let kept: String =
        name.chars().map(|c| if c.is_ascii_graphic() && c != '$' { c } else { '_' }).collect();
    if kept.is_empty() { "_".into() } else { kept }
}
