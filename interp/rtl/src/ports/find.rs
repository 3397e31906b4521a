//! Finds the ports in a design, and checks them.

use super::{Port, Ports, Report, Rvfi, Storage};
use crate::circuit::{Circuit, depends_on};
use crate::read::binding::{Binding, Name};
use crate::read::netlist::{Netlist, NodeId, Operator, Signal};
use itertools::Itertools;
use strata_base::{Diagnostic, Source};
use strata_term::{Substitution, Term};

impl Ports {
    pub fn find(
        netlist: &Netlist,
        circuit: &Circuit,
        binding: &Binding,
        source: &Source,
        clocks: Option<&str>,
    ) -> Result<Self, Diagnostic> {
        let finder = Finder { netlist, circuit, source };
        let reset = named(&binding.reset, "rst");
        let (is_low, reset) = match reset.get_ref().strip_prefix('!') {
            Some(rest) => (true, Name::new(reset.span(), rest.trim().into())),
            None => (false, reset),
        };
        let reset = (finder.input(&reset, 1)?, !is_low);
        let clock = clocks.map(|it| finder.clock(&named(&binding.clock, "clk"), it)).transpose()?;
        let (retire, report) = finder.report(binding)?;
        let memory = match (&binding.memory, &report) {
            (Some(name), _) => finder.array(name, reset)?,
            (None, Report::Rvfi(rvfi)) => finder.bus(rvfi.pc.width())?,
            (None, _) => {
                return Err(finder.error(
                    &named(&binding.retire, ""),
                    "a core without RVFI needs `memory`, the array that holds its program".into(),
                ));
            }
        };
        let has_stall = binding.memory.is_none() && netlist.signals.contains_key("stall");
        let stall = if has_stall { finder.input(&fixed("stall"), 1)? } else { Term::FALSE };
        Ok(Self { reset, clock, stall, memory, retire, report })
    }
}

/// A name that the binding does not spell.
fn fixed(name: &str) -> Name {
    Name::new(0..0, name.into())
}

fn named(given: &Option<Name>, default: &str) -> Name {
    given.clone().unwrap_or_else(|| fixed(default))
}

struct Finder<'a> {
    netlist: &'a Netlist,
    circuit: &'a Circuit,
    source: &'a Source,
}

impl Finder<'_> {
    fn error(&self, name: &Name, message: String) -> Diagnostic {
        self.source.error(name.span(), message)
    }

    fn signal(&self, name: &Name) -> Result<Signal, Diagnostic> {
        self.netlist.signals.get(name.get_ref()).copied().ok_or_else(|| {
            let error = self.error(name, format!("the design has no signal `{}`", name.get_ref()));
            match self.netlist.similar_name(name.get_ref()) {
                _ if name.span().is_empty() => error.with_help(
                    "unless its binding says otherwise, a core has `clk`, `rst`, the memory port and RVFI",
                ),
                Some(similar) => error.with_help(format!("it has `{similar}`")),
                None => error,
            }
        })
    }

    /// A word of one of these widths.
    fn word(&self, name: &Name, widths: &[u32]) -> Result<Term, Diagnostic> {
        let Signal { node, place } = self.signal(name)?;
        let sort = self.netlist.node(node).sort;
        if sort.is_array() || !widths.contains(&sort.width) {
            let wanted =
                if widths.len() > 2 { "at most 64".into() } else { widths.iter().join(" or ") };
            let message = format!("`{}` has {sort}, where its role needs {wanted}", name.get_ref());
            return Err(self.netlist.error(place, message));
        }
        Ok(self.circuit.value(node).term())
    }

    fn input(&self, name: &Name, width: u32) -> Result<Term, Diagnostic> {
        let (term, Signal { node, place }) = (self.word(name, &[width])?, self.signal(name)?);
        if self.netlist.node(self.netlist.unaliased(node)).operator != Operator::Input {
            let message = format!("`{}` must be an input of the top module", name.get_ref());
            return Err(self.netlist.error(place, message));
        }
        Ok(term)
    }

    /// BTOR2 steps every flip-flop in every cycle, which is right for one edge of one input alone.
    fn clock(&self, name: &Name, listing: &str) -> Result<(Term, bool), Diagnostic> {
        let (clock, mut falls) = (self.input(name, 1)?, None);
        for (edge, wire) in listing.lines().filter_map(|line| line.split_once(' ')) {
            if !["posedge", "negedge", "event"].contains(&edge) {
                continue;
            }
            // A node's number, or a signal's path. Anything else is a wire of Yosys's own.
            let found: Option<(NodeId, u32)> = match wire.trim().parse::<u64>() {
                Ok(number) => self.netlist.numbered.get(&number).map(|&node| (node, 0)),
                Err(_) => self.netlist.part(wire).ok().map(|it| (it.node, it.bit.unwrap_or(0))),
            };
            let term = found.map(|(node, bit)| self.circuit.value(node).slice(bit, 1).term());
            let node = found.map(|it| it.0);
            let problem = if term != Some(clock) {
                let other = node.and_then(|node| self.netlist.node(node).name.as_ref());
                let other = other.map_or("a signal that it derives".into(), |it| format!("`{it}`"));
                format!("the design has a second clock, {other}, beside `{}`", name.get_ref())
            } else if edge == "event"
                || *falls.get_or_insert(edge == "negedge") != (edge == "negedge")
            {
                format!("the design uses both edges of `{}`", name.get_ref())
            } else {
                continue;
            };
            let error =
                self.netlist.error(node.and_then(|node| self.place_of_clock(node)), problem);
            return Err(error.with_help("every flip-flop must take the same edge of one input"));
        }
        Ok((clock, falls == Some(true)))
    }

    fn place_of_clock(&self, node: NodeId) -> Option<crate::Span> {
        let named = || {
            self.netlist.signals.values().find(|signal| self.netlist.unaliased(signal.node) == node)
        };
        self.netlist.node(node).places.first().copied().or_else(|| named()?.place)
    }

    fn report(&self, binding: &Binding) -> Result<(Term, Report<Term>), Diagnostic> {
        let Some(retire) = &binding.retire else {
            return match binding.trap.iter().chain(binding.state.values()).next() {
                Some(name) => Err(self.error(name, "`trap` and `state` need `retire`".into())),
                None => Ok((self.word(&fixed("rvfi_valid"), &[1])?, Report::Rvfi(self.rvfi()?))),
            };
        };
        if binding.state.is_empty() {
            return Err(self.error(
                retire,
                "`retire` needs `state`, the signals that hold the model's registers".into(),
            ));
        }
        let any_width: Vec<_> = (1..=64).collect();
        let register = |(own, name): (&String, _)| Ok((own.clone(), self.word(name, &any_width)?));
        let registers = binding.state.iter().map(register).collect::<Result<_, Diagnostic>>()?;
        let trap = binding.trap.as_ref().map(|name| self.word(name, &[1])).transpose()?;
        Ok((self.word(retire, &[1])?, Report::State { trap, registers }))
    }

    fn rvfi(&self) -> Result<Rvfi<Term>, Diagnostic> {
        let pc = self.word(&fixed("rvfi_pc_rdata"), &[32, 64])?;
        let (xlen, get) =
            (pc.width(), |name: &str, width| self.word(&fixed(&format!("rvfi_{name}")), &[width]));
        let optional = |name: &str| {
            let exists = self.netlist.signals.contains_key(&format!("rvfi_{name}"));
            if exists { get(name, 1) } else { Ok(Term::FALSE) }
        };
        Ok(Rvfi {
            word: get("insn", 32)?,
            trap: get("trap", 1)?,
            halt: optional("halt")?,
            interrupted: optional("intr")?,
            operands: [
                (get("rs1_addr", 5)?, get("rs1_rdata", xlen)?),
                (get("rs2_addr", 5)?, get("rs2_rdata", xlen)?),
            ],
            result: (get("rd_addr", 5)?, get("rd_wdata", xlen)?),
            pc,
            next_pc: get("pc_wdata", xlen)?,
            address: get("mem_addr", xlen)?,
            read_mask: get("mem_rmask", xlen / 8)?,
            write_mask: get("mem_wmask", xlen / 8)?,
            loaded: get("mem_rdata", xlen)?,
            stored: get("mem_wdata", xlen)?,
        })
    }

    fn bus(&self, xlen: u32) -> Result<Storage, Diagnostic> {
        let get = |name: &str, width| self.word(&fixed(name), &[width]);
        let fetch_width = self.word(&fixed("i_rdata"), &[32, xlen])?.width();
        let fetch = Port {
            valid: get("i_valid", 1)?,
            address: get("i_addr", xlen)?,
            strobes: Term::zero(fetch_width / 8),
            written: Term::zero(fetch_width),
            answer: self.input(&fixed("i_rdata"), fetch_width)?,
        };
        let data = Port {
            valid: get("d_valid", 1)?,
            address: get("d_addr", xlen)?,
            strobes: get("d_wstrb", xlen / 8)?,
            written: get("d_wdata", xlen)?,
            answer: self.input(&fixed("d_rdata"), xlen)?,
        };
        let waits_for = |port: &Port, other: &Port| depends_on(port.request(), other.answer);
        let works = |[a, b]: &[Port; 2]| !(waits_for(a, a) || waits_for(a, b) || waits_for(b, b));
        [[fetch, data], [data, fetch]].into_iter().find(works).map(Storage::Ports).ok_or_else(
            || {
                let message =
                    "a request on the memory port depends on its own answer in the same cycle";
                self.netlist.error(self.netlist.signals["d_addr"].place, message.into())
            },
        )
    }

    /// Yosys turns a memory that a loop clears into registers with names like `imem[0]`.
    fn array(&self, name: &Name, (reset, active): (Term, bool)) -> Result<Storage, Diagnostic> {
        let element =
            |index: usize| self.netlist.signals.get(&format!("{}[{index}]", name.get_ref()));
        let elements: Vec<_> =
            (0..).map_while(element).map(|it| self.circuit.value(it.node)).collect();
        let mut running = Substitution::new(|part| (part == reset).then_some(Term::bool(!active)));
        let (cells, width): (Option<Vec<_>>, _) = match elements.first() {
            Some(first) => {
                let cell = |it: &&crate::circuit::wide::Wide| {
                    let cell = self.circuit.cell(running.apply(it.term()));
                    cell.filter(|&cell| {
                        cell < self.circuit.registers.len() && it.width() == first.width()
                    })
                };
                (elements.iter().map(cell).collect(), first.width())
            }
            None => {
                let node = self.signal(name)?.node;
                let cells = self.circuit.banks_of(node).next().map(|bank| {
                    (self.circuit.bank_start(bank)..).take(self.circuit.banks[bank].len()).collect()
                });
                (cells, self.netlist.node(node).sort.width)
            }
        };
        match cells {
            Some(cells)
                if cells.len().is_power_of_two() && matches!(width, 1..=8 | 16 | 32 | 64) =>
            {
                Ok(Storage::Array { cells, width })
            }
            _ => Err(self.error(
                name,
                format!(
                    "`{}` must be a memory of 2^N words, each of 1 to 8, 16, 32 or 64 bits",
                    name.get_ref()
                ),
            )),
        }
    }
}
