//! The steps by which code simulates its TRIL, for every input and any number of iterations.
//!
//! The invariant at the start of a block is what the compiler's map claims: the pc is at the block's
//! address, the frame is made, each live symbol is in its home, and each of the caller's registers
//! is in itself or in its slot. The prologue must establish it and every edge must keep it.
//!
//! Within a block both sides go one node at a time. They must make the same accesses and calls, and
//! the node's value must be where the map says; from then on that value is just a symbol, so every
//! claim is small. A call is taken to keep the psABI, which is what each callee's own returns must
//! show, so recursion needs nothing more. The map only proposes: a wrong one makes a claim false.

use super::claims::{Aspect, Claim, Label, Site};
use super::frame::{Access, FrameState, Layout};
use crate::addresses::EXPOSED_BYTES;
use crate::back::{Passed, SLOT_BYTES, passing};
use crate::flow::Liveness;
use crate::{
    BlockId, Compiled, Function, FunctionId, Node, NodeId, Operand, Operation, Place, Register,
    Routine, SymbolId, Type, semantics,
};
use Aspect::{Structure, Value};
use strata_algebraic::simulation::{self, Agreement, Lost};
use strata_base::{Control, Interruption};
use strata_symbolic::arbitrary;
use strata_term::Term;

/// The code cannot be followed any further, and a false claim says why.
struct Stuck;

/// A way out of a node's instructions.
type Exit = simulation::Exit<FrameState>;

struct Simulation<'a> {
    compiled: &'a Compiled,
    function: &'a Function,
    routine: &'a Routine,
    layout: &'a Layout<'a>,
    /// By block.
    live: Vec<Vec<SymbolId>>,
    entry: FrameState,
    pc: u64,
    state: FrameState,
    symbols: Vec<Term>,
    values: Vec<Term>,
    /// The accesses that the TRIL of the present claim makes.
    accesses: Vec<Access>,
    id: FunctionId,
    claims: Vec<Claim>,
}

pub(super) fn claims(
    compiled: &Compiled,
    id: FunctionId,
    layout: &mut Layout,
    control: &Control,
) -> Result<Vec<Claim>, Interruption> {
    let (function, routine) = (&compiled.unit[id], compiled.routine(id));
    let offsets =
        function.symbol_ids().filter_map(|symbol| compiled.addresses.offset_of(id, symbol));
    let starts = offsets.map(|offset| offset as i64 - routine.frame.size as i64);
    layout.exposed = starts.map(|start| start..start + EXPOSED_BYTES as i64).collect();
    let mut live = Liveness::new(function).symbols(function.blocks.len());
    live.iter_mut().for_each(|symbols| symbols.retain(|&symbol| !function[symbol].address_taken));
    let mut simulation = Simulation {
        compiled,
        function,
        routine,
        layout,
        live,
        entry: layout.entry(),
        pc: routine.code.start,
        state: layout.entry(),
        symbols: function.symbols.iter().map(|symbol| arbitrary(symbol.ty.bits())).collect(),
        values: vec![Term::FALSE; function.nodes.len()],
        accesses: Vec::new(),
        id,
        claims: Vec::new(),
    };
    let mut is_stuck = simulation.prologue().is_err();
    for block in function.block_ids() {
        control.check()?;
        if !function[block].extends_previous {
            simulation.assume_invariant(block);
            is_stuck = false;
        }
        is_stuck = is_stuck || simulation.block(block).is_err();
    }
    simulation.claims.retain(|claim| !claim.agreements.is_empty());
    Ok(simulation.claims)
}

impl Simulation<'_> {
    fn begin(&mut self, block: BlockId, node: Option<NodeId>) {
        self.state.memory = Term::memory(&format!("$memory {}", self.claims.len()));
        let place = Site { function: self.id, block, node, operands: Vec::new() };
        self.claims.push(Claim { place, agreements: Vec::new() });
    }

    fn claim(&mut self) -> &mut Claim {
        self.claims.last_mut().expect("a claim is begun before any work")
    }

    fn require(&mut self, aspect: Aspect, code: Term, tril: Term, what: impl FnOnce() -> String) {
        let what = if code == tril { String::new() } else { what() };
        let code = code.resize(tril.width(), false);
        self.claim().agreements.push(Agreement {
            label: Label { aspect, what },
            code,
            source: tril,
        });
    }

    fn insist(&mut self, holds: bool, what: impl FnOnce() -> String) -> Result<(), Stuck> {
        if holds { Ok(()) } else { Err(self.stuck(what())) }
    }

    /// Claims what is plainly false.
    fn stuck(&mut self, what: String) -> Stuck {
        self.require(Structure, Term::FALSE, Term::TRUE, || what);
        Stuck
    }

    /// How far a place in the frame is from the entry's stack pointer.
    fn distance(&self, offset: u64) -> i64 {
        offset as i64 - self.routine.frame.size as i64
    }

    fn in_frame(&self, offset: u64) -> Term {
        self.layout.entry_stack_pointer.add(Term::word(self.distance(offset) as u64))
    }

    fn held(&self, state: &FrameState, place: Place, ty: Type) -> Term {
        match place {
            Place::Register(register) => self.layout.get(state, register),
            Place::Frame(offset) => state.cells.load(self.distance(offset), ty.bytes()),
            Place::Constant(bits) => ty.constant(bits),
        }
    }

    fn put(&mut self, place: Place, value: Term) {
        match place {
            Place::Register(register) => self.layout.set(&mut self.state, register, value),
            Place::Frame(offset) => self.state.cells.store(self.distance(offset), value),
            Place::Constant(_) => {}
        }
    }

    /// The registers that the caller relies on, each with where the body keeps it.
    fn kept(&self) -> Vec<(Register, Place)> {
        let is_kept =
            |own: &Register| *own == Register::RA || own.survives_calls() && *own != Register::SP;
        let place = |register| {
            let slot = self.routine.frame.saved.iter().find(|(saved, _)| *saved == register);
            (register, slot.map_or(Place::Register(register), |&(_, offset)| Place::Frame(offset)))
        };
        self.layout.registers().filter(is_kept).map(place).collect()
    }

    /// The structure check has shown that all these places are apart.
    fn assume_invariant(&mut self, block: BlockId) {
        (self.pc, self.state) = (self.routine.blocks[block.index()], self.entry.clone());
        for register in self.layout.registers() {
            self.put(Place::Register(register), arbitrary(64));
        }
        self.put(Place::Register(Register::SP), self.in_frame(0));
        for (register, place) in self.kept() {
            self.put(place, self.layout.get(&self.entry, register));
        }
        for symbol in self.live[block.index()].clone() {
            let (ty, place) = (self.function[symbol].ty, self.routine.homes[symbol.index()].place);
            let name = format!("{} {}.{}", self.function[symbol].name, block.0, symbol.0);
            self.symbols[symbol.index()] = Term::symbol(&name, ty.bits());
            self.put(place, ty.in_place(place, self.symbols[symbol.index()]));
        }
    }

    fn require_invariant(&mut self, state: &FrameState, block: BlockId) {
        let (function, name) = (self.function, &self.function[block].name);
        self.require_frame(state);
        for (register, place) in self.kept() {
            let callers = self.layout.get(&self.entry, register);
            self.require(Structure, self.held(state, place, Type::Int64), callers, || {
                format!("{place} holds the caller's {register} on the way to {name}")
            });
        }
        for symbol in self.live[block.index()].clone() {
            let (ty, place) = (function[symbol].ty, self.routine.homes[symbol.index()].place);
            let value = ty.in_place(place, self.symbols[symbol.index()]);
            self.require(Value, self.held(state, place, ty), value, || {
                format!("{place} holds `{}` on the way to {name}", function[symbol].name)
            });
        }
    }

    fn require_frame(&mut self, state: &FrameState) {
        let stack_pointer = self.layout.get(state, Register::SP);
        self.require(Structure, stack_pointer, self.in_frame(0), || {
            "sp is at the bottom of the frame".to_owned()
        });
    }

    /// Follows the instructions from the pc for as long as they go forwards and stay below `end`.
    fn run(&mut self, end: u64) -> Result<Vec<Exit>, Stuck> {
        let is_sane = (self.pc..=self.routine.code.end).contains(&end);
        self.insist(is_sane, || "the map's addresses are in order".to_owned())?;
        let mut exits = match self.layout.follow(self.state.clone(), self.pc, end) {
            Ok(exits) => exits,
            Err(Lost { pc, why }) => {
                let offset = pc - self.routine.code.start;
                return Err(
                    self.stuck(format!("the instruction at +{offset:02x} can be followed ({why})"))
                );
            }
        };
        let wanted = std::mem::take(&mut self.accesses);
        exits.iter_mut().try_for_each(|exit| self.require_effects(exit, &wanted))?;
        Ok(exits)
    }

    fn require_effects(&mut self, exit: &mut Exit, wanted: &[Access]) -> Result<(), Stuck> {
        if exit.guard != Term::TRUE {
            self.require(Value, exit.when.implies(exit.guard), Term::TRUE, || {
                "no instruction traps".to_owned()
            });
        }
        let is_own =
            |bytes: std::ops::Range<i64>| self.distance(0) <= bytes.start && bytes.end <= 0;
        let keeps_to_frame = exit.state.written.take().is_none_or(is_own);
        self.insist(keeps_to_frame, || "its stores to the stack stay in the frame".to_owned())?;
        let made = std::mem::take(&mut exit.state.accesses);
        let shape = |access: &Access| (access.bytes, access.stored.is_some());
        self.insist(made.iter().map(shape).eq(wanted.iter().map(shape)), || {
            "the code makes the loads and stores that the TRIL does, and no others".to_owned()
        })?;
        for (made, wanted) in made.iter().zip(wanted) {
            self.require(Structure, made.address, wanted.address, || {
                "the address is the same".to_owned()
            });
            if let Some((made, wanted)) = made.stored.zip(wanted.stored) {
                self.require(Structure, made, wanted, || "the stored value is the same".to_owned());
            }
        }
        Ok(())
    }

    /// Runs instructions that have one way out, and gives where that goes.
    fn run_straight(&mut self, end: u64) -> Result<Term, Stuck> {
        let mut exits = self.run(end)?;
        self.insist(exits.len() == 1, || "the code does not branch here".to_owned())?;
        let exit = exits.remove(0);
        self.state = exit.state;
        Ok(exit.to)
    }

    fn run_to(&mut self, end: u64, target: u64) -> Result<(), Stuck> {
        let arrives = self.run_straight(end)? == Term::word(target);
        self.pc = target;
        self.insist(arrives, || "the code goes on to what the TRIL does next".to_owned())
    }

    /// The low bits of a register, or with `None` of a stack slot, that passes this value.
    fn passed(register: Option<Register>, ty: Type, value: Term) -> Term {
        let is_bare = ty.is_float() && register.is_none_or(|register| !register.is_float());
        if is_bare { value } else { ty.in_register(value) }
    }

    /// What arrives from outside. Whether a narrow value was extended by its sign is not known.
    fn received(register: Option<Register>, ty: Type, value: Term) -> Term {
        let low = if ty.bits() < 32 { value } else { Self::passed(register, ty, value) };
        if low.width() < 64 { arbitrary(64 - low.width()).concat(low) } else { low }
    }

    fn prologue(&mut self) -> Result<(), Stuck> {
        let function = self.function;
        self.begin(BlockId(0), None);
        for symbol in function.symbol_ids() {
            self.accesses.extend(self.address_of(symbol).map(|address| Access {
                address,
                bytes: EXPOSED_BYTES as u32,
                stored: Some(Term::word(0)),
            }));
        }
        for (&parameter, arrival) in
            function.parameters.iter().zip(passing(function.parameter_types()))
        {
            let ty = function[parameter].ty;
            let value =
                Term::symbol(&format!("{} {}", function[parameter].name, parameter.0), ty.bits());
            match arrival {
                Passed::In(register) => {
                    self.put(Place::Register(register), Self::received(Some(register), ty, value))
                }
                Passed::OnStack(offset) => {
                    self.state.cells.store(offset as i64, Self::received(None, ty, value))
                }
            }
            self.assign(parameter, value);
        }
        self.run_to(self.routine.blocks[0], self.routine.blocks[0])?;
        self.require_invariant(&self.state.clone(), BlockId(0));
        Ok(())
    }

    fn address_of(&self, symbol: SymbolId) -> Option<Term> {
        self.compiled.addresses.offset_of(self.id, symbol).map(|offset| self.in_frame(offset))
    }

    fn load(&mut self, address: Term, ty: Type) -> Term {
        self.accesses.push(Access { address, bytes: ty.bytes(), stored: None });
        self.state.memory.read(address, ty.bytes())
    }

    fn store(&mut self, address: Term, value: Term) {
        self.accesses.push(Access { address, bytes: value.width() / 8, stored: Some(value) });
    }

    fn assign(&mut self, symbol: SymbolId, value: Term) {
        self.symbols[symbol.index()] = value;
        if let Some(address) = self.address_of(symbol) {
            self.store(address, value);
        }
    }

    fn block(&mut self, block: BlockId) -> Result<(), Stuck> {
        let (function, routine) = (self.function, self.routine);
        for tree in function[block].tree_ids() {
            self.begin(block, Some(function[tree].first));
            self.insist(self.pc == routine.trees[tree.index()], || {
                "its tree starts where the map says".to_owned()
            })?;
            function[tree].node_ids().try_for_each(|node| self.node(block, node))?;
        }
        let Some(next) = function[block].next else { return Ok(()) };
        self.begin(block, None);
        let end = routine.blocks.get(block.index() + 1).copied().unwrap_or(routine.code.end);
        // A loop of the TRIL that the code went round without an instruction would be no simulation.
        self.insist(next > block || self.pc < end, || "the code jumps back".to_owned())?;
        self.run_to(end, routine.blocks[next.index()])?;
        if !function[next].extends_previous {
            self.require_invariant(&self.state.clone(), next);
        }
        Ok(())
    }

    fn require_place(&mut self, node: NodeId) -> Option<Place> {
        let (function, ty) = (self.function, self.function[node].ty?);
        let place = self.routine.nodes[node.index()].place_at(self.pc)?;
        let value = ty.in_place(place, self.values[node.index()]);
        self.require(Value, self.held(&self.state, place, ty), value, || {
            format!("{place} holds the value of {}", function.describe(node))
        });
        Some(place)
    }

    fn node(&mut self, block: BlockId, id: NodeId) -> Result<(), Stuck> {
        let (node, end) = (&self.function[id], self.routine.nodes[id.index()].end);
        self.begin(block, Some(id));
        let children: Vec<Term> =
            node.children.iter().map(|child| self.values[child.index()]).collect();
        self.claim().place.operands =
            children.iter().copied().zip(node.children.iter().copied()).collect();
        for &child in &node.children {
            self.require_place(child);
        }
        let value = match (node.operation(), &node.operand) {
            (Operation::Return { .. }, _) => return self.leave(children.first().copied(), end),
            (_, Operand::Target(_) | Operand::Cases { .. }) => {
                return self.branch(node, &children, end);
            }
            (Operation::Call { .. }, _) => self.call(node, &children, end)?,
            _ => self.evaluate(node, &children),
        };
        self.run_to(end, end)?;
        let Some((value, ty)) = value.zip(node.ty) else { return Ok(()) };
        self.values[id.index()] = value;
        if let Some(place) = self.require_place(id).filter(|_| !value.args().is_empty()) {
            self.values[id.index()] = Term::symbol(&format!("{} {}", node.label, id.0), ty.bits());
            self.put(place, ty.in_place(place, self.values[id.index()]));
        }
        Ok(())
    }

    fn evaluate(&mut self, node: &Node, children: &[Term]) -> Option<Term> {
        let ty = node.opcode.ty;
        match (node.operation(), &node.operand) {
            (Operation::Load, &Operand::Symbol(symbol)) => Some(match self.address_of(symbol) {
                Some(address) => self.load(address, ty),
                None => self.symbols[symbol.index()],
            }),
            (Operation::Store, &Operand::Symbol(symbol)) => {
                self.assign(symbol, children[0]);
                None
            }
            (Operation::LoadAddress, &Operand::Symbol(symbol)) => self.address_of(symbol),
            (Operation::LoadAddress, Operand::Callee(name)) => {
                self.compiled.addresses.of_function(name).map(Term::word)
            }
            (Operation::LoadIndirect, _) => Some(self.load(semantics::address(node, children), ty)),
            (Operation::StoreIndirect, _) => {
                self.store(semantics::address(node, children), children[1]);
                None
            }
            _ => semantics::value(node, children),
        }
    }

    fn branch(&mut self, node: &Node, children: &[Term], end: u64) -> Result<(), Stuck> {
        self.insist(self.pc < end, || "the jump has an instruction".to_owned())?;
        let (exits, blocks) = (self.run(end)?, &self.routine.blocks);
        self.insist(exits.iter().all(|exit| exit.to.is_constant()), || {
            "the code jumps to fixed places".to_owned()
        })?;
        let jumps = semantics::jumps(self.function, node, children);
        let goes = exits.iter().fold(exits[0].to, |rest, exit| exit.when.select(exit.to, rest));
        let should = jumps.iter().rfold(Term::word(end), |rest, &(when, to)| {
            when.select(Term::word(blocks[to.index()]), rest)
        });
        self.require(Value, goes, should, || "the code goes where the TRIL does".to_owned());
        let mut targets = node.targets();
        targets.sort_unstable();
        targets.dedup();
        for exit in &exits {
            let address_of = |block: &BlockId| Some(blocks[block.index()]);
            let first = targets.partition_point(|block| address_of(block) < exit.to.as_u64());
            for &target in
                targets[first..].iter().take_while(|block| address_of(block) == exit.to.as_u64())
            {
                self.require_invariant(&exit.state, target);
            }
        }
        if node.opcode.ends_block() {
            return Ok(());
        }
        // If the operands are constants that always jump, the TRIL's other side is never run.
        let mut onwards =
            exits.iter().filter(|exit| exit.to == Term::word(end)).map(|exit| &exit.state);
        let state = onwards.next().ok_or(Stuck)?;
        self.insist(onwards.all(|other| other == state), || {
            "the code goes on in one way".to_owned()
        })?;
        (self.pc, self.state) = (end, state.clone());
        Ok(())
    }

    /// Leaves the pc at the instruction that the callee returns to.
    fn call(&mut self, node: &Node, children: &[Term], end: u64) -> Result<Option<Term>, Stuck> {
        let (function, start) = (self.function, self.pc);
        let goes = self.run_straight(end)?;
        let callee = match &node.operand {
            Operand::Callee(name) => {
                Term::word(self.compiled.addresses.of_function(name).unwrap_or_default())
            }
            _ => children[0].and(Term::word(!1)),
        };
        self.require(Structure, goes, callee, || "the code calls the same function".to_owned());
        let link = self.layout.get(&self.state, Register::RA).as_u64().unwrap_or_default();
        self.insist(start < link && link <= end, || "the call comes back to this node".to_owned())?;
        self.require_frame(&self.state.clone());
        let types = node.arguments().iter().map(|&child| function.type_of(child));
        for (position, (&child, passed)) in (1..).zip(node.arguments().iter().zip(passing(types))) {
            let (ty, value) = (function.type_of(child), self.values[child.index()]);
            let (place, value) = match passed {
                Passed::In(register) => {
                    (Place::Register(register), Self::passed(Some(register), ty, value))
                }
                Passed::OnStack(offset) => (Place::Frame(offset), Self::passed(None, ty, value)),
            };
            self.require(Structure, self.held(&self.state, place, Type::Int64), value, || {
                format!("{place} holds argument {position}")
            });
            if let Place::Frame(offset) = place {
                self.insist(offset + SLOT_BYTES <= self.routine.frame.size, || {
                    "the frame has room for the arguments".to_owned()
                })?;
                self.put(place, arbitrary(64));
            }
        }
        self.layout.clobber(&mut self.state);
        self.pc = link;
        Ok(node.ty.map(|ty| {
            let (register, value) = (Register::result(ty), arbitrary(ty.bits()));
            self.put(Place::Register(register), Self::received(Some(register), ty, value));
            value
        }))
    }

    fn leave(&mut self, result: Option<Term>, end: u64) -> Result<(), Stuck> {
        let goes = self.run_straight(end)?;
        let caller = self.layout.get(&self.entry, Register::RA);
        self.require(Structure, goes, caller, || "the code returns to its caller".to_owned());
        for register in self.layout.registers().filter(|register| register.survives_calls()) {
            let [now, before] =
                [&self.state, &self.entry].map(|state| self.layout.get(state, register));
            self.require(Structure, now, before, || format!("{register} is as the caller left it"));
        }
        if let Some((value, ty)) = result.zip(self.function.result) {
            let (register, value) =
                (Register::result(ty), ty.in_register(value.truncate(ty.bits())));
            self.require(Value, self.layout.get(&self.state, register), value, || {
                format!("{register} holds the result")
            });
        }
        Ok(())
    }
}
