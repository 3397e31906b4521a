//! Follows a bit back through multiplexers and flip-flops, to the line and the cycle that made it.

use super::lines::assignment;
use super::path::Part;
use super::walk::{Wire, walk};
use crate::read::netlist::Operator;
use crate::{History, Netlist, Span, Values};
use strata_base::{Control, Interruption};

/// A bit that goes round a ring of registers has a chain as long as the run.
const MOST_LINKS: usize = 200;
/// How many cells of earlier cycles are held at once.
const WINDOW_CELLS: usize = 1 << 21;

/// One assignment on the way.
pub struct Link {
    /// The cycle at whose end it took effect, or for logic, in which it held.
    pub cycle: u64,
    pub tick: u64,
    /// Such as `sum[3]`.
    pub target: String,
    pub place: Option<Span>,
}

pub struct Origin {
    pub value: bool,
    /// The latest first.
    pub links: Vec<Link>,
    /// Why the chain ends.
    pub ending: String,
}

fn spell(netlist: &Netlist, wire: Wire) -> String {
    let node = netlist.node(wire.node);
    let indices = [wire.word, (node.sort.width > 1).then_some(wire.bit as usize)];
    let indices: String = indices.into_iter().flatten().map(|index| format!("[{index}]")).collect();
    format!("{}{indices}", node.name.as_deref().unwrap_or("a register with no name"))
}

impl History {
    /// Of one bit, in the present cycle. The history stays where it is.
    pub fn origin(
        &mut self,
        part: Part,
        bit: u32,
        control: &Control,
    ) -> Result<Origin, Interruption> {
        let design = self.core().design().clone();
        let (netlist, circuit) = (&design.netlist, &design.circuit);
        let value = self.core().values().of(Part { bit: Some(bit), ..part }).bit(0);
        let (mut state, mut earlier) = (self.state().clone(), Vec::new());
        let (mut wire, mut links) =
            (Wire { node: netlist.unaliased(part.node), word: part.word, bit }, Vec::new());
        let mut target = spell(netlist, wire);
        let ending = loop {
            wire = walk(netlist, &mut Values::new(circuit, &state.cells), wire, false).end;
            let node = netlist.node(wire.node);
            let next = netlist.states.get(&wire.node).and_then(|rules| rules.next);
            let Some(next) = next.filter(|_| state.cycle > 0 && links.len() < MOST_LINKS) else {
                let place =
                    node.places.first().copied().filter(|_| node.operator != Operator::State);
                let is_shown = |last: &Link| {
                    last.cycle == state.cycle
                        && last.place.map(|it| (it.file, it.start.0))
                            == place.map(|it| (it.file, it.start.0))
                };
                if place.is_some() && !links.last().is_some_and(is_shown) {
                    let target = if node.name.is_some() { spell(netlist, wire) } else { target };
                    links.push(Link { cycle: state.cycle, tick: state.retired, target, place });
                }
                break match (&node.operator, &node.name) {
                    _ if links.len() >= MOST_LINKS => {
                        format!("the chain is cut after {MOST_LINKS} links")
                    }
                    (Operator::State, _) => {
                        format!("{} has had this value since reset", spell(netlist, wire))
                    }
                    (Operator::Input, Some(_)) => format!("it came in on {}", spell(netlist, wire)),
                    (Operator::Input, None) => "it is an 'x, or a wire that nothing drives".into(),
                    (Operator::Constant(_) | Operator::Extend { .. }, _) => {
                        "it is a constant there".into()
                    }
                    _ => "it is computed there".into(),
                };
            };
            if earlier.is_empty() {
                control.report("following the bit back, at cycle", state.cycle, None);
                control.check()?;
                let window = (WINDOW_CELLS / state.cells.len().max(1)).clamp(1, 1 << 12) as u64;
                self.review(state.cycle.saturating_sub(window)..=state.cycle - 1, |core| {
                    earlier.push(core.state().clone())
                });
            }
            state = earlier.pop().expect("the window has the cycle before");
            let step = walk(
                netlist,
                &mut Values::new(circuit, &state.cells),
                Wire { node: next, ..wire },
                true,
            );
            // With an asynchronous reset, a register's name belongs to a multiplexer behind it.
            if walk(netlist, &mut Values::new(circuit, &state.cells), step.end, false).end != wire {
                target = spell(netlist, wire);
                let place = assignment(
                    netlist,
                    node.name.as_deref().unwrap_or_default(),
                    netlist.states[&wire.node].place,
                    &step,
                );
                links.push(Link {
                    cycle: state.cycle,
                    tick: state.retired,
                    target: target.clone(),
                    place,
                });
            }
            wire = step.end;
        };
        Ok(Origin { value, links, ending })
    }
}
