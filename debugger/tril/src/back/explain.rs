//! The map, as a person reads it.

use super::{Compiled, Instruction, Origin, Phase, Place, Routine};
use crate::ir::{Function, FunctionId, NodeId, Operand};

/// A longer chain of nodes loses its middle.
const LONGEST_CHAIN: usize = 12;

impl Function {
    /// The line that an instruction belongs to: that of its node, or else of its block.
    pub fn line_of(&self, origin: &Origin) -> u32 {
        origin.node.map_or(self[origin.block].line, |node| self[node].line)
    }

    /// An instruction's node, or what it is for if it has none.
    pub fn source_of(&self, origin: &Origin) -> String {
        match (origin.node, origin.phase) {
            (Some(node), Phase::Allocation) => format!("{} ({})", self.describe(node), origin.rule),
            (Some(node), _) => self.describe(node),
            (None, Phase::Layout) => format!("end of {}", self[origin.block].name),
            (None, phase) => phase.to_string(),
        }
    }

    /// The signature, and whether anyone stated it.
    pub fn heading(&self) -> String {
        format!("{}{}", self.signature(), if self.inferred { "  (signature inferred)" } else { "" })
    }
}

impl Compiled {
    /// One line for each instruction of a function, with the node that it came from.
    pub fn listing(&self, id: FunctionId) -> Vec<String> {
        let (function, code) = (&self.unit[id], &self.routine(id).code);
        let digits = format!("{:x}", code.end - code.start).len().max(2);
        let line = |(address, Instruction { text, origin, .. }): (u64, &Instruction)| {
            format!(
                "+{:0digits$x}  {text:<28}; {}",
                address - code.start,
                function.source_of(origin)
            )
        };
        self.instructions_of(id).map(line).collect()
    }

    /// What the compiler was thinking at this instruction, as topics and their texts.
    pub fn why(&self, pc: u64) -> Option<Vec<(&'static str, String)>> {
        let (id, Instruction { origin, .. }) = (self.function_at(pc)?, self.instruction(pc)?);
        let (function, routine) = (&self.unit[id], self.routine(id));
        let mut topics = vec![
            ("phase", origin.phase.to_string()),
            ("block", function[origin.block].name.clone()),
        ];
        topics.extend(origin.node.map(|node| ("nodes", chain(function, node))));
        topics.push(("rule", origin.rule.to_owned()));
        topics.extend(origin.reason.clone().map(|reason| ("reason", reason)));
        if let Some(node) =
            origin.node.filter(|_| matches!(origin.phase, Phase::Selection | Phase::Layout))
        {
            let mut involved = [&[node][..], &function[node].children].concat();
            involved.dedup();
            topics.extend(
                involved
                    .into_iter()
                    .filter_map(|node| whereabouts(function, routine, node, pc))
                    .map(|text| ("register", text)),
            );
        }
        Some(topics)
    }
}

fn chain(function: &Function, node: NodeId) -> String {
    let chain = function.chain(node);
    let names = |nodes: &[NodeId]| {
        nodes.iter().map(|&node| function.describe(node)).collect::<Vec<_>>().join(" > ")
    };
    match chain.len().checked_sub(LONGEST_CHAIN) {
        None | Some(0) => names(&chain),
        Some(hidden) => {
            format!("{} > ({hidden} more) > {}", names(&chain[..2]), names(&chain[2 + hidden..]))
        }
    }
}

/// Why a node's value is where it is.
fn whereabouts(function: &Function, routine: &Routine, node: NodeId, pc: u64) -> Option<String> {
    let (code, name) = (&routine.nodes[node.index()], function.describe(node));
    let symbol = match function[node].operand {
        Operand::Symbol(symbol) => Some((&function[symbol].name, &routine.homes[symbol.index()])),
        _ => None,
    };
    let home =
        symbol.map(|(name, home)| format!("`{name}` lives in {}: {}", home.place, home.reason));
    let own = match (code.place_at(pc), code.place) {
        (Some(place), _) if symbol.is_some_and(|(_, home)| home.place == place) => None,
        (Some(Place::Constant(0)), _) if !function.type_of(node).is_float() => {
            Some(format!("{name} needs no register but `zero`"))
        }
        (Some(place @ Place::Frame(_)), _) => Some(format!("{name} was spilled to {place}")),
        (Some(place @ Place::Register(_)), Some((_, why))) => {
            Some(format!("{name} is in {place}: {why}"))
        }
        _ => None,
    };
    own.into_iter().chain(home).reduce(|own, home| format!("{own}; {home}"))
}
