//! From a netlist to a circuit.
//!
//! No array is ever a value. A read looks through the writes and choices in front of a memory, and
//! a memory's next state becomes a list of writes in place.

use super::wide::Wide;
use super::{Bank, Circuit, Register, Write, operators};
use crate::read::netlist::{Netlist, Node, NodeId, Operator, Test};
use rustc_hash::FxHashMap;
use strata_base::Diagnostic;
use strata_term::Term;

/// Of all memories together: 128 MiB in the simulator.
const MOST_CELLS: usize = 1 << 24;
/// Copying or comparing whole arrays takes a term for each word.
const LARGEST_COPY: usize = 1 << 12;

/// Enable, index and value.
type Writes = Vec<(Term, Term, Wide)>;

struct Lowering<'a> {
    netlist: &'a Netlist,
    circuit: Circuit,
    reads: FxHashMap<(NodeId, Term), Wide>,
    writes: FxHashMap<(NodeId, NodeId), Writes>,
}

impl Circuit {
    pub fn of(netlist: &Netlist) -> Result<Self, Diagnostic> {
        let (circuit, reads, writes) = Default::default();
        let mut lowering = Lowering { netlist, circuit, reads, writes };
        for (id, node) in (0..).map(NodeId).zip(&netlist.nodes) {
            let value = lowering.node(id, node)?;
            lowering.circuit.values.push(value);
        }
        for (&state, rules) in &netlist.states {
            match rules.next {
                Some(next) if netlist.node(state).sort.is_array() => {
                    lowering.memory(state, rules.init, next)?
                }
                Some(next) => lowering.flip_flop(state, rules.init, next),
                None if rules.init.is_none() => {}
                None => return Err(lowering.refuse(state, "a state with `init` needs `next` too")),
            }
        }
        let mut circuit = lowering.circuit;
        let symbols =
            circuit.registers.iter().map(|it| it.symbol).chain(circuit.inputs.iter().copied());
        circuit.cells = symbols.zip(0..).collect();
        circuit.bank_starts.push(circuit.cells.len());
        for (number, bank) in circuit.banks.iter().enumerate() {
            circuit.functions.insert(bank.read(Term::zero(bank.index_width)).op(), number);
            circuit.bank_starts.push(circuit.bank_starts[number] + bank.len());
        }
        Ok(circuit)
    }
}

impl Lowering<'_> {
    fn refuse(&self, node: NodeId, why: &str) -> Diagnostic {
        self.netlist.error(self.netlist.node(node).places.first().copied(), why.into())
    }

    fn value(&self, node: NodeId) -> &Wide {
        self.circuit.value(node)
    }

    fn node(&mut self, id: NodeId, node: &Node) -> Result<Wide, Diagnostic> {
        let (width, arg) = (node.sort.width, |at: usize| self.value(node.args[at]));
        let name = |limb| format!("{}@{}.{limb}", node.name.as_deref().unwrap_or("x"), id.0);
        let is_clocked = self.netlist.states.get(&id).is_some_and(|rules| rules.next.is_some());
        Ok(match node.operator {
            _ if let Some(index_width) = node.sort.index_width => {
                if is_clocked {
                    self.add_banks(
                        id,
                        index_width,
                        Wide::build(width, |_, width| Term::zero(width)),
                        name,
                    )?;
                }
                Wide::default()
            }
            Operator::Input | Operator::State => {
                let value = Wide::build(width, |limb, width| Term::symbol(&name(limb), width));
                self.circuit.inputs.extend(value.0.iter().filter(|_| !is_clocked));
                value
            }
            Operator::Constant(ref value) => Wide::constant(width, value),
            Operator::Extend { signed } => arg(0).extend(width, signed),
            Operator::Slice { low } => arg(0).slice(low, width),
            Operator::Concat => arg(0).concat(arg(1)),
            Operator::Unary(operator) => operators::unary(operator, arg(0)),
            Operator::Binary(operator) => operators::binary(operator, arg(0), arg(1)),
            Operator::Test(operator) if self.netlist.node(node.args[0]).sort.is_array() => {
                let (a, b) = (self.words(node.args[0])?, self.words(node.args[1])?);
                let same = Term::all(a.iter().zip(&b).map(|(a, b)| a.1.equal(&b.1)));
                if operator == Test::Equal { same } else { same.not() }.into()
            }
            Operator::Test(operator) => operators::test(operator, arg(0), arg(1)).into(),
            Operator::Choose => Wide::choose(arg(0).term(), arg(1), arg(2)),
            Operator::Read => self.read(node.args[0], arg(1).term())?,
            Operator::Write => unreachable!("a write gives an array"),
        })
    }

    fn add_banks(
        &mut self,
        memory: NodeId,
        index_width: u32,
        shape: Wide,
        name: impl Fn(usize) -> String,
    ) -> Result<(), Diagnostic> {
        let (banks, first) =
            (&mut self.circuit.banks, self.circuit.memories.values().map(|it| it.len()).sum());
        for (limb, part) in shape.0.iter().enumerate() {
            let (init, writes) = Default::default();
            banks.push(Bank {
                function: name(limb),
                width: part.width(),
                index_width,
                init,
                writes,
            });
        }
        self.circuit.memories.insert(memory, first..banks.len());
        if banks.iter().map(Bank::len).sum::<usize>() > MOST_CELLS {
            let why =
                format!("the design's memories are over the limit of {MOST_CELLS} 64-bit words");
            return Err(self.refuse(memory, &why));
        }
        Ok(())
    }

    fn read(&mut self, array: NodeId, index: Term) -> Result<Wide, Diagnostic> {
        if let Some(known) = self.reads.get(&(array, index)) {
            return Ok(known.clone());
        }
        let node = self.netlist.node(array);
        let value = crate::deeply(|| match (&node.operator, &node.args[..]) {
            (Operator::Write, &[earlier, at, value]) => {
                let (is_hit, old) =
                    (self.value(at).term().equal(index), self.read(earlier, index)?);
                Ok(Wide::choose(is_hit, self.value(value), &old))
            }
            (Operator::Choose, &[condition, a, b]) => {
                let (a, b) = (self.read(a, index)?, self.read(b, index)?);
                Ok(Wide::choose(self.value(condition).term(), &a, &b))
            }
            _ if self.circuit.banks_of(array).is_empty() => {
                Err(self.refuse(array, "an array that is read must be a state with `next`"))
            }
            _ => Ok(Wide(
                self.circuit.banks[self.circuit.banks_of(array)]
                    .iter()
                    .map(|it| it.read(index))
                    .collect(),
            )),
        })?;
        self.reads.insert((array, index), value.clone());
        Ok(value)
    }

    /// Each index, with what the array holds there.
    fn words(&mut self, array: NodeId) -> Result<Vec<(Term, Wide)>, Diagnostic> {
        let index_width = self.netlist.node(array).sort.index_width.unwrap_or(1);
        if 1 << index_width > LARGEST_COPY {
            let why = format!(
                "an array that is copied or compared may have at most {LARGEST_COPY} words"
            );
            return Err(self.refuse(array, &why));
        }
        let indices = (0..1 << index_width).map(|index| Term::constant(index_width, index));
        indices.map(|index| Ok((index, self.read(array, index)?))).collect()
    }

    fn flip_flop(&mut self, state: NodeId, init: Option<NodeId>, next: NodeId) {
        for (limb, symbol) in self.value(state).0.clone().into_iter().enumerate() {
            let (init, next) =
                (init.map(|init| self.value(init).0[limb]), self.value(next).0[limb]);
            self.circuit.registers.push(Register { symbol, init, next });
        }
    }

    fn memory(
        &mut self,
        state: NodeId,
        init: Option<NodeId>,
        next: NodeId,
    ) -> Result<(), Diagnostic> {
        let first = init.map(|init| self.first_words(state, init)).transpose()?.unwrap_or_default();
        let writes = self.writes_to(state, next)?;
        for (limb, bank) in self.circuit.banks_of(state).enumerate() {
            let bank = &mut self.circuit.banks[bank];
            bank.init = first.iter().map(|(index, value)| (*index, value.0[limb])).collect();
            let write = |&(enable, index, ref value): &(_, _, Wide)| Write {
                enable,
                index,
                value: value.0[limb],
            };
            bank.writes = writes.iter().map(write).collect();
        }
        Ok(())
    }

    /// Yosys gives a chain of writes to an array about which nothing is known.
    fn first_words(
        &self,
        state: NodeId,
        mut init: NodeId,
    ) -> Result<Vec<(usize, Wide)>, Diagnostic> {
        let mut words = std::collections::BTreeMap::new();
        loop {
            let node = self.netlist.node(init);
            match (&node.operator, &node.args[..]) {
                _ if !node.sort.is_array() => {
                    let count = self.circuit.banks[self.circuit.banks_of(state).start].len();
                    return Ok((0..count).map(|index| (index, self.value(init).clone())).collect());
                }
                (Operator::Write, &[earlier, at, value])
                    if let Some(index) = self.value(at).term().as_u64() =>
                {
                    words.entry(index as usize).or_insert_with(|| self.value(value).clone());
                    init = earlier;
                }
                (Operator::State | Operator::Input, _)
                    if self.circuit.banks_of(init).is_empty() =>
                {
                    return Ok(words.into_iter().collect());
                }
                _ => {
                    return Err(self.refuse(
                        state,
                        "a memory must start as one word, or as writes at known indices",
                    ));
                }
            }
        }
    }

    /// The writes that turn `state` into `array`.
    fn writes_to(&mut self, state: NodeId, array: NodeId) -> Result<Writes, Diagnostic> {
        if let Some(known) = self.writes.get(&(state, array)) {
            return Ok(known.clone());
        }
        let node = self.netlist.node(array);
        let writes = crate::deeply(|| match (&node.operator, &node.args[..]) {
            _ if array == state => Ok(Vec::new()),
            (Operator::Write, &[earlier, at, value]) => {
                let mut writes = self.writes_to(state, earlier)?;
                writes.push((Term::TRUE, self.value(at).term(), self.value(value).clone()));
                Ok(writes)
            }
            (Operator::Choose, &[condition, a, b]) => {
                let (mut a, mut b) = (self.writes_to(state, a)?, self.writes_to(state, b)?);
                let shared = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
                let condition = self.value(condition).term();
                a[shared..].iter_mut().for_each(|write| write.0 = write.0.and(condition));
                b[shared..].iter_mut().for_each(|write| write.0 = write.0.and(condition.not()));
                a.extend(b.drain(shared..));
                Ok(a)
            }
            _ => self.words(array).map(|all| {
                all.into_iter().map(|(index, value)| (Term::TRUE, index, value)).collect()
            }),
        })?;
        if writes.len() > 2 * LARGEST_COPY {
            return Err(self.refuse(state, "this memory has too many write ports"));
        }
        self.writes.insert((state, array), writes.clone());
        Ok(writes)
    }
}
