//! Runs TRIL one node at a time, on known or symbolic values. This is the reference semantics.

use crate::flow::Edge;
use crate::holes::Hole;
use crate::ir::{BlockId, Function, FunctionId, Node, NodeId, Operand, SymbolId};
use crate::opcode::Operation;
use crate::types::Type;
use crate::unit::{Unit, accepts};
use crate::{Addresses, semantics};
use std::ops::Range;
use strata_machine::{Memory, MemoryError, Use};
use strata_term::Term;

/// The most node values that the calls in progress may hold between them.
const MOST_VALUES: usize = 1 << 24;

/// Why a run cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Memory(#[from] MemoryError),
    #[error("it accesses the stack at {0:#x}, outside every symbol whose address was taken")]
    Stray(u64),
    #[error("the stack has overflowed")]
    StackOverflow,
    #[error("it calls {0}, which is no function with these types")]
    NoCallee(String),
    #[error("{0}")]
    Unavailable(String),
}

/// What lies outside the function: memory, and whoever chooses at a symbolic branch.
pub trait World {
    fn load(&mut self, address: Term, bytes: u32) -> Result<Term, Fault>;
    fn store(&mut self, address: Term, value: Term) -> Result<(), Fault>;
    /// Which way to go. The condition is not a constant.
    fn decide(&mut self, condition: Term) -> bool;
    /// The 64-bit result of a function that the unit does not define.
    fn call(&mut self, name: &str) -> Result<Term, Fault> {
        Err(Fault::NoCallee(format!("`{name}`")))
    }
}

fn known(term: Term) -> Result<u64, Fault> {
    term.as_u64().ok_or_else(|| Fault::Unavailable(format!("{term} has no known value")))
}

impl World for Memory {
    fn load(&mut self, address: Term, bytes: u32) -> Result<Term, Fault> {
        self.check(known(address)?, bytes.into(), Use::Read)?;
        Ok(Term::constant(8 * bytes, self.peek_value(known(address)?, bytes)?.into()))
    }

    fn store(&mut self, address: Term, value: Term) -> Result<(), Fault> {
        let bytes = known(value)?.to_le_bytes();
        Ok(self.write(known(address)?, &bytes[..value.width() as usize / 8])?)
    }

    fn decide(&mut self, condition: Term) -> bool {
        unreachable!("a run on known values has met the condition {condition}")
    }
}

/// What one step did. A node belongs to the function that is running after the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The node is done, and control goes on to what follows it in its block.
    Evaluated(NodeId),
    Went(Edge),
    Entered,
    /// The callee of this node has returned.
    Resumed(NodeId),
    Finished(Option<Term>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Next {
    Node(NodeId),
    EndOf(BlockId),
}

impl Next {
    fn start_of(function: &Function, block: BlockId) -> Self {
        function[block]
            .tree_ids()
            .next()
            .map_or(Self::EndOf(block), |tree| Self::Node(function[tree].first))
    }

    fn after(function: &Function, node: NodeId) -> Self {
        let tree = &function[function[node].tree];
        let is_last =
            tree.root == node && function[node].tree.0 + 1 == function[tree.block].trees.end;
        if is_last { Self::EndOf(tree.block) } else { Self::Node(NodeId(node.0 + 1)) }
    }
}

/// One call in progress.
#[derive(Clone, Debug)]
pub struct Activation {
    pub function: FunctionId,
    /// By [`SymbolId`]. A symbol whose address is taken is in memory instead.
    pub symbols: Vec<Term>,
    /// By [`NodeId`]: what each node gave when it was last evaluated.
    pub values: Vec<Term>,
    pub stack_pointer: u64,
    next: Next,
}

impl Activation {
    /// Stands before `node`, with every value zero.
    pub fn before(unit: &Unit, function: FunctionId, node: NodeId, stack_pointer: u64) -> Self {
        let body = &unit[function];
        Self {
            function,
            symbols: body.symbols.iter().map(|symbol| symbol.ty.constant(0)).collect(),
            values: body
                .nodes
                .iter()
                .map(|node| node.ty.map_or(Term::FALSE, |ty| ty.constant(0)))
                .collect(),
            stack_pointer,
            next: Next::Node(node),
        }
    }

    /// The node that runs next, unless control is about to fall out of a block.
    pub fn next_node(&self) -> Option<NodeId> {
        if let Next::Node(node) = self.next { Some(node) } else { None }
    }

    pub fn children_of(&self, node: &Node) -> Vec<Term> {
        node.children.iter().map(|child| self.values[child.index()]).collect()
    }
}

pub struct Interpreter<'a> {
    unit: &'a Unit,
    addresses: &'a Addresses,
    /// The part of the stack that belongs to this run.
    stack: Range<u64>,
    calls: Vec<Activation>,
    held_values: usize,
}

impl<'a> Interpreter<'a> {
    /// No call is in progress until [`Interpreter::enter`]. The first frame ends where `stack` does.
    pub fn new(unit: &'a Unit, addresses: &'a Addresses, stack: Range<u64>) -> Self {
        Self { unit, addresses, stack, calls: Vec::new(), held_values: 0 }
    }

    /// Goes on from a state that was taken from elsewhere. Callees' frames may reach down to `floor`.
    pub fn resume(
        unit: &'a Unit,
        addresses: &'a Addresses,
        activation: Activation,
        floor: u64,
    ) -> Self {
        let stack = floor..activation.stack_pointer;
        let held_values = activation.values.len();
        Self { unit, addresses, stack, calls: vec![activation], held_values }
    }

    /// The running call.
    pub fn top(&self) -> &Activation {
        self.calls.last().expect("the outermost call is never popped")
    }

    fn top_mut(&mut self) -> &mut Activation {
        self.calls.last_mut().expect("the outermost call is never popped")
    }

    pub fn depth(&self) -> usize {
        self.calls.len()
    }

    /// Where a symbol of the running call is, if its address is taken.
    pub fn address_of(&self, symbol: SymbolId) -> Option<Term> {
        let offset = self.addresses.offset_of(self.top().function, symbol)?;
        Some(Term::word(self.top().stack_pointer + offset))
    }

    /// The present value of a symbol of the running call.
    pub fn symbol(&self, symbol: SymbolId, world: &mut dyn World) -> Result<Term, Fault> {
        let bytes = self.unit[self.top().function][symbol].ty.bytes();
        match self.address_of(symbol) {
            Some(address) => world.load(address, bytes),
            None => Ok(self.top().symbols[symbol.index()]),
        }
    }

    fn assign(
        &mut self,
        symbol: SymbolId,
        value: Term,
        world: &mut dyn World,
    ) -> Result<(), Fault> {
        self.top_mut().symbols[symbol.index()] = value;
        self.address_of(symbol).map_or(Ok(()), |address| world.store(address, value))
    }

    /// After an error nothing has moved, so [`Activation::next_node`] is the node at fault.
    pub fn step(&mut self, world: &mut dyn World) -> Result<Event, Fault> {
        let function = &self.unit[self.top().function];
        let id = match self.top().next {
            Next::Node(id) => id,
            Next::EndOf(from) => {
                let to = function[from].next.expect("the verifier lets no block run off the end");
                return Ok(self.go(Edge { from, jump: None, to }));
            }
        };
        let node = &function[id];
        let children = self.top().children_of(node);
        let value = match (node.operation(), &node.operand) {
            (Operation::Return { .. }, _) => {
                let result = children.first().zip(function.result);
                return Ok(self.leave(result.map(|(value, ty)| value.truncate(ty.bits()))));
            }
            (Operation::Call { .. }, _) => match self.callee(id, &children, world)? {
                Callee::Own(callee) => {
                    self.enter(
                        callee,
                        &children[children.len() - node.arguments().len()..],
                        world,
                    )?;
                    return Ok(Event::Entered);
                }
                Callee::Outside(name) => Some(world.call(name)?),
            },
            (_, Operand::Target(_) | Operand::Cases { .. }) => {
                let mut jumps = semantics::jumps(function, node, &children).into_iter();
                if let Some((_, to)) = jumps.find(|&(when, _)| decide(when, world)) {
                    return Ok(self.go(Edge {
                        from: function[node.tree].block,
                        jump: Some(node.tree),
                        to,
                    }));
                }
                None
            }
            _ => self.evaluate(node, &children, world)?,
        };
        self.complete(id, value);
        Ok(Event::Evaluated(id))
    }

    fn evaluate(
        &mut self,
        node: &Node,
        children: &[Term],
        world: &mut dyn World,
    ) -> Result<Option<Term>, Fault> {
        Ok(match (node.operation(), &node.operand) {
            (Operation::Load, &Operand::Symbol(symbol)) => Some(self.symbol(symbol, world)?),
            (Operation::Store, &Operand::Symbol(symbol)) => {
                self.assign(symbol, children[0], world)?;
                None
            }
            (Operation::LoadAddress, &Operand::Symbol(symbol)) => self.address_of(symbol),
            (Operation::LoadAddress, Operand::Callee(name)) => {
                self.addresses.of_function(name).map(Term::word)
            }
            (Operation::LoadIndirect, _) => {
                Some(world.load(self.target(node, children)?, node.opcode.ty.bytes())?)
            }
            (Operation::StoreIndirect, _) => {
                world.store(self.target(node, children)?, children[1])?;
                None
            }
            (_, Operand::Hole(name)) => self.unit.hole(name).map(Hole::symbol),
            _ => semantics::value(node, children),
        })
    }

    /// The address of an indirect access. The rest of a frame is the compiler's, so it is refused.
    fn target(&self, node: &Node, children: &[Term]) -> Result<Term, Fault> {
        let address = semantics::address(node, children);
        let Some(first) = address.as_u64().filter(|first| self.stack.contains(first)) else {
            return Ok(address);
        };
        let owner = self.calls.get(self.calls.partition_point(|call| call.stack_pointer > first));
        let is_exposed = owner.is_some_and(|call| {
            let offset = first - call.stack_pointer;
            self.addresses
                .is_exposed(call.function, offset..offset + u64::from(node.opcode.ty.bytes()))
        });
        if is_exposed { Ok(address) } else { Err(Fault::Stray(first)) }
    }

    fn callee(
        &self,
        call: NodeId,
        children: &[Term],
        world: &mut dyn World,
    ) -> Result<Callee<'a>, Fault> {
        let (unit, addresses) = (self.unit, self.addresses);
        let caller = &unit[self.top().function];
        let missing = || Fault::NoCallee(Type::Address.show(children[0]));
        let name = match &caller[call].operand {
            Operand::Callee(name) => name,
            _ => {
                let is_target = |address| decide(children[0].equal(Term::word(address)), world);
                addresses.find_function(is_target).ok_or_else(missing)?
            }
        };
        match unit.named(name) {
            Some(callee) if accepts(&unit[callee], caller, call) => Ok(Callee::Own(callee)),
            Some(_) => Err(missing()),
            None => Ok(Callee::Outside(name)),
        }
    }

    fn complete(&mut self, id: NodeId, value: Option<Term>) {
        let function = &self.unit[self.top().function];
        let top = self.top_mut();
        if let Some((value, ty)) = value.zip(function[id].ty) {
            top.values[id.index()] = value.resize(ty.bits(), true);
        }
        top.next = Next::after(function, id);
    }

    fn go(&mut self, edge: Edge) -> Event {
        self.top_mut().next = Next::start_of(&self.unit[self.top().function], edge.to);
        Event::Went(edge)
    }

    /// Calls a function.
    pub fn enter(
        &mut self,
        id: FunctionId,
        arguments: &[Term],
        world: &mut dyn World,
    ) -> Result<(), Fault> {
        let function = &self.unit[id];
        let top = self.calls.last().map_or(self.stack.end, |caller| caller.stack_pointer);
        let stack_pointer = top.saturating_sub(self.addresses.frame_size(id));
        if stack_pointer < self.stack.start || self.held_values > MOST_VALUES {
            return Err(Fault::StackOverflow);
        }
        self.held_values += function.nodes.len() + function.symbols.len();
        let next = Next::start_of(function, BlockId(0));
        self.calls.push(Activation {
            next,
            ..Activation::before(self.unit, id, NodeId(0), stack_pointer)
        });
        for address in function.symbol_ids().filter_map(|symbol| self.address_of(symbol)) {
            world.store(address, Term::word(0))?;
        }
        let mut parameters = function.parameters.iter().zip(arguments);
        parameters.try_for_each(|(&parameter, &value)| self.assign(parameter, value, world))
    }

    fn leave(&mut self, result: Option<Term>) -> Event {
        let [.., Activation { next: Next::Node(call), .. }, callee] = &self.calls[..] else {
            return Event::Finished(result);
        };
        let call = *call;
        self.held_values -= callee.values.len() + callee.symbols.len();
        self.calls.pop();
        self.complete(call, result);
        Event::Resumed(call)
    }
}

enum Callee<'a> {
    Own(FunctionId),
    Outside(&'a str),
}

fn decide(condition: Term, world: &mut dyn World) -> bool {
    condition.as_bool().unwrap_or_else(|| world.decide(condition))
}
