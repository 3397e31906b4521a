//! A witness in Graphviz's language.

use crate::Witness;
use crate::relation::members;

fn quoted(text: &str) -> String {
    format!("\"{}\"", strata_base::printable(text).replace('\\', "\\\\").replace('"', "\\\""))
}

impl Witness {
    /// A column for each hart, with program order, reads-from, coherence and from-reads edges.
    pub fn to_dot(&self) -> String {
        let events = &self.events;
        let node = |event: usize| {
            let number = self.number(event).map_or("initial".into(), |number| format!("{number}."));
            format!(
                "  e{event} [label={}];\n",
                quoted(&format!("{number} {}", self.scenario.describe(&events.0[event])))
            )
        };
        let mut dot = String::from("digraph witness {\n  node [shape=box];\n");
        dot.extend(members(events.select(|event| event.hart.is_none())).map(node));
        for (hart, name) in self.scenario.hart_names().enumerate() {
            let own: Vec<_> = members(events.select(|event| event.hart == Some(hart))).collect();
            dot += &format!("  subgraph cluster_{hart} {{\n  label={};\n", quoted(name));
            dot.extend(own.iter().copied().map(node).chain(
                own.windows(2).map(|pair| format!("  e{} -> e{} [label=po];\n", pair[0], pair[1])),
            ));
            dot += "  }\n";
        }
        let edges = [
            ("rf", "red", self.reads_from.pairs().collect::<Vec<_>>()),
            ("co", "blue", self.next_store.pairs().collect()),
            ("fr", "darkorange", self.from_reads.pairs().collect()),
            ("reordered", "purple", self.reordered().collect()),
        ];
        for (label, colour, pairs) in edges {
            let edge = |(from, to)| {
                format!(
                    "  e{from} -> e{to} [label={label}, color={colour}, fontcolor={colour}, constraint=false];\n"
                )
            };
            dot.extend(pairs.into_iter().filter(|(from, to)| from != to).map(edge));
        }
        dot + "}\n"
    }
}
