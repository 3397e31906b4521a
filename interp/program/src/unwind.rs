//! Backtraces. Registers have their DWARF numbers.

use crate::bytes::little_endian;
use crate::dwarf::{COLUMNS, Context, DebugInfo, Entry, FrameState};
use crate::target::SP;
use crate::{
    FrameRule, Interruption, Line, Location, Program, Spelling, Target, Type, Variable, low_bits,
};
use std::ops::Range;
use std::sync::Arc;

/// One call that has not returned.
#[derive(Debug)]
struct Activation {
    state: FrameState,
    is_signal: bool,
    is_tail_call: bool,
    /// Set if this is no call, and only stands between a trap's handler and what it interrupted.
    trap: Option<String>,
    image: Option<Arc<Program>>,
}

impl Activation {
    fn new(
        images: &[Arc<Program>],
        pc: u64,
        made_call: bool,
        registers: [Option<u64>; COLUMNS],
    ) -> Self {
        let place = pc.wrapping_sub(made_call.into());
        let image = images.iter().find(|image| image.contains(place)).cloned();
        let state = FrameState {
            pc,
            place,
            cfa: None,
            is_running: false,
            is_in_program: images.first().is_some_and(|program| program.contains(place)),
            registers,
            debug: image.as_ref().and_then(|image| image.debug.clone()),
        };
        Self { state, is_signal: false, is_tail_call: false, trap: None, image }
    }

    /// The frame that stands for a trap, and the one that it interrupted.
    fn around_trap(images: &[Arc<Program>], trap: Interruption) -> [Self; 2] {
        let registers = std::array::from_fn(|column| trap.registers.get(column).copied());
        let mut marker = Self::new(&[], trap.pc, false, registers);
        (marker.is_signal, marker.trap) = (true, Some(trap.label));
        [marker, Self::new(images, trap.pc, false, registers)]
    }

    fn register(&self, dwarf: u16) -> Option<u64> {
        self.state.register(dwarf)
    }

    fn debug(&self) -> Option<&Arc<DebugInfo>> {
        self.state.debug.as_ref()
    }

    /// As in GDB, a backtrace ends at `main`: C's, or the one that Rust's runtime calls.
    fn is_outermost(&self) -> bool {
        let is_marked = || {
            let function = self.debug().and_then(|debug| debug.function_at(self.state.place));
            function.is_some_and(|function| function.has(gimli::DW_AT_main_subprogram))
        };
        self.symbol().is_some_and(|symbol| {
            symbol.name == "_start"
                || symbol.name == "main"
                || (symbol.name.contains("4main") && is_marked())
        })
    }

    fn symbol(&self) -> Option<&crate::Symbol> {
        self.image.as_ref()?.symbols.at(self.state.place).map(|(symbol, _)| symbol)
    }

    fn rule(&self, target: &mut dyn Target) -> Option<FrameRule> {
        let described = self.debug().and_then(|debug| debug.frame_rule(self.state.place));
        let function =
            self.symbol().map(|symbol| symbol.address..symbol.address.saturating_add(symbol.size));
        described
            .or_else(|| target.frame_rule(self.state.pc, function))
            .or_else(|| (self.state.place == self.state.pc).then(FrameRule::leaf))
    }

    /// The functions between this activation and its caller that left by a tail call, innermost first.
    fn tail_callers(&self, caller: &Self, images: &[Arc<Program>]) -> Option<Vec<Self>> {
        let image = caller.image.as_ref().filter(|_| !self.is_signal)?;
        let described = self.debug().and_then(|debug| debug.function_name_at(self.state.place));
        let name = described.or_else(|| Some(self.symbol()?.name.clone()))?;
        let sites = caller.debug()?.tail_calls(caller.state.pc, &name, &image.symbols)?;
        let activation = |pc| {
            let mut gone = Self::new(images, pc, true, caller.state.registers);
            (gone.state.cfa, gone.is_tail_call) = (self.state.cfa, true);
            gone
        };
        Some(sites.into_iter().map(activation).collect())
    }

    /// Finds this activation's frame address, and from it the caller.
    fn leave(&mut self, images: &[Arc<Program>], target: &mut dyn Target) -> Option<Self> {
        let (rule, program) = (self.rule(target)?, images.first()?);
        let cfa =
            low_bits(self.register(rule.base)?.wrapping_add_signed(rule.offset), program.xlen);
        self.state.cfa = Some(cfa);
        self.is_signal = rule.return_column == FrameRule::INTERRUPTED_PC;
        let mut registers = self.state.registers;
        registers[usize::from(SP)] = Some(cfa);
        for &(register, holder) in &rule.moved {
            *registers.get_mut(usize::from(register))? =
                holder.and_then(|holder| self.register(holder));
        }
        for &(register, offset) in &rule.saved {
            let bits = if (32..64).contains(&register) {
                program.float_abi.bits().clamp(32, 64)
            } else {
                program.xlen
            };
            let bytes = &mut [0; 8][..bits as usize / 8];
            *registers.get_mut(usize::from(register))? =
                target.read(cfa.wrapping_add_signed(offset), bytes).then(|| little_endian(bytes));
        }
        let pc = (*registers.get(usize::from(rule.return_column))?)?;
        if !self.is_signal {
            // The stack only grows downwards, so anything else would go round for ever.
            let stack_pointer = self.register(SP)?;
            (pc != 0
                && cfa >= stack_pointer
                && (cfa > stack_pointer || self.state.place == self.state.pc))
                .then_some(())?;
            (0..COLUMNS)
                .filter(|&column| !survives_calls(column))
                .for_each(|column| registers[column] = None);
        }
        Some(Self::new(images, pc, !self.is_signal, registers))
    }
}

/// `zero`, `sp`, `gp`, `tp`, `s0` to `s11` and `fs0` to `fs11`.
fn survives_calls(column: usize) -> bool {
    matches!(column, 0 | 2..=4 | 8 | 9 | 18..=27 | 40 | 41 | 50..=59)
}

#[derive(Clone, Debug)]
pub struct Frame {
    /// In a caller, the address that it will return to.
    pub pc: u64,
    /// The canonical frame address: the stack pointer just before the call.
    pub cfa: Option<u64>,
    pub function: Option<String>,
    pub line: Option<Line>,
    /// Whether it shares its machine frame with the next one.
    pub inlined: bool,
    /// Its function and the blocks in it that hold the pc, outermost first.
    scopes: Vec<Entry>,
    /// Those of the whole stack, since a caller knows what it passed.
    states: Arc<[FrameState]>,
    index: usize,
    is_tail_call: bool,
    is_interruption: bool,
    image: Option<Arc<Program>>,
    program: Option<Arc<Program>>,
}

pub struct Lifetime {
    /// Where the function, inlined call or block that declares a variable is entered.
    pub scope_start: u64,
    /// The code in which the variable has a place.
    pub code: Vec<Range<u64>>,
}

impl Frame {
    /// Absent if a callee was free to overwrite it.
    pub fn register(&self, dwarf: u16) -> Option<u64> {
        self.states[self.index].register(dwarf)
    }

    /// Whether it has left the stack by a tail call, so that nothing returns to its pc.
    pub fn is_tail_call(&self) -> bool {
        self.is_tail_call
    }

    /// Whether it stands for a trap or a signal, and is no call.
    pub fn is_interruption(&self) -> bool {
        self.is_interruption
    }

    /// The file that its code came from.
    pub fn image(&self) -> Option<&Arc<Program>> {
        self.image.as_ref()
    }

    /// Its parameters and the locals in scope, those of inner blocks first.
    pub fn variables(&self, target: &mut dyn Target) -> Vec<Variable> {
        self.entries().filter_map(|entry| self.context().variable(&entry, target)).collect()
    }

    pub fn variable_names(&self) -> Vec<String> {
        self.entries().filter_map(|entry| entry.name()).collect()
    }

    /// What `name` means here: a local, a parameter, or a variable of this source file.
    pub fn variable(&self, name: &str, target: &mut dyn Target) -> Option<Variable> {
        let entry = self.entry(name)?;
        let mut variable = self.context().variable(&entry, target)?;
        let namesakes =
            || self.entries().filter(|other| other.name().as_deref() == Some(name)).count();
        if self.scopes.last().is_some_and(Entry::has_lost_extent) && namesakes() > 1 {
            // The inner one's block may have ended.
            variable.location = Location::OptimisedOut;
        }
        // A program that uses a library's variable has its own copy, and the library uses that too.
        if !self.states[self.index].is_in_program && entry.has(gimli::DW_AT_external) {
            let linked = entry.linkage_name().unwrap_or_else(|| variable.name.clone());
            let copy = self.program.as_ref().and_then(|program| program.exported_object(&linked));
            variable.location = copy.map_or(variable.location, Location::Memory);
        }
        Some(variable)
    }

    /// Whether `name` is a parameter or a local here.
    pub fn declares(&self, name: &str) -> bool {
        self.local(name).is_some()
    }

    /// Where a local has a place, for one that does not have one throughout.
    pub fn lifetime(&self, name: &str) -> Option<Lifetime> {
        let local = self.local(name)?;
        let declares =
            |scope: &&Entry| scope.declared_variables().iter().any(|it| it.id() == local.id());
        Some(Lifetime {
            scope_start: self.scopes.iter().find(declares)?.entry_pc()?,
            code: local.lifetime(),
        })
    }

    /// One of this frame's locals as it was in `earlier`, which is the same call at another moment.
    pub fn variable_as_in(
        &self,
        name: &str,
        earlier: &Frame,
        target: &mut dyn Target,
    ) -> Option<Variable> {
        earlier.context().variable(&self.local(name)?, target)
    }

    /// The type that `name` means here, if this source file has one.
    pub fn named_type(&self, name: &str) -> Option<(Type, Spelling)> {
        self.scopes.first()?.visible_type(name)
    }

    /// The enumerator that `name` means here, if this source file has one.
    pub fn enumerator(&self, name: &str) -> Option<(Type, u64)> {
        self.scopes.first()?.visible_enumerator(name)
    }

    fn local(&self, name: &str) -> Option<Entry> {
        self.entries().find(|entry| entry.name().as_deref() == Some(name))
    }

    fn entry(&self, name: &str) -> Option<Entry> {
        self.local(name).or_else(|| self.scopes.first()?.visible_variable(name))
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        // GCC moves the locals of an inlined call into a block that the source does not have.
        let mut seen = rustc_hash::FxHashSet::default();
        let declared = self.scopes.iter().rev().flat_map(Entry::declared_variables);
        declared.filter(move |entry| seen.insert(entry.origin_id()))
    }

    fn context(&self) -> Context<'_> {
        Context::new(&self.states[self.index..])
    }
}

/// How many callers past the limit are kept, because they know what was passed to the frames below.
const EXTRA_CALLERS: usize = 4;

/// At most `limit` frames, innermost first, ending at `main`. The first of `images` is the program.
pub fn unwind(images: &[Arc<Program>], target: &mut dyn Target, limit: usize) -> Vec<Frame> {
    let mut stacked =
        activations(images, target, limit.saturating_add(EXTRA_CALLERS)).into_iter().peekable();
    let mut all = Vec::new();
    while let Some(activation) = stacked.next() {
        let caller = stacked.peek().filter(|_| all.len() + 1 < limit);
        let gone = caller.and_then(|caller| activation.tail_callers(caller, images));
        all.push(activation);
        all.extend(gone.unwrap_or_default());
    }
    let states: Arc<[FrameState]> = all.iter().map(|activation| activation.state.clone()).collect();
    let frames =
        all.iter().enumerate().flat_map(|(index, it)| frames_of(it, images, &states, index));
    frames.take(limit).collect()
}

/// How many calls have not returned, up to `limit`. It is far cheaper than naming them.
pub fn call_depth(images: &[Arc<Program>], target: &mut dyn Target, limit: usize) -> usize {
    activations(images, target, limit).len()
}

/// The canonical frame address of the running call.
pub fn frame_address(images: &[Arc<Program>], target: &mut dyn Target) -> Option<u64> {
    activations(images, target, 1).first()?.state.cfa
}

fn activations(images: &[Arc<Program>], target: &mut dyn Target, limit: usize) -> Vec<Activation> {
    let registers =
        std::array::from_fn(
            |column| if column < 64 { target.register(column as u16) } else { None },
        );
    let mut running = Activation::new(images, target.pc(), false, registers);
    running.state.is_running = true;
    let mut next = Some(running);
    let mut activations = Vec::new();
    while let Some(mut activation) = next.filter(|_| activations.len() < limit) {
        let stack = activation.register(SP);
        if let Some(trap) = stack.and_then(|it| target.interruption(activation.state.pc, it)) {
            let [marker, interrupted] = Activation::around_trap(images, trap);
            // For its frame address, by which its variables are found.
            activation.leave(images, target);
            activations.extend([activation, marker]);
            next = Some(interrupted);
            continue;
        }
        let is_outermost = activation.is_outermost();
        // A return address with no code before it is that of a called function, or damage.
        let has_code = |caller: &Activation, target: &mut dyn Target| {
            caller.state.place == caller.state.pc
                || caller.image.is_some()
                || target.read(caller.state.pc, &mut [0])
        };
        next = activation
            .leave(images, target)
            .filter(|caller| !is_outermost && has_code(caller, target));
        activations.push(activation);
    }
    activations
}

fn frames_of(
    activation: &Activation,
    images: &[Arc<Program>],
    states: &Arc<[FrameState]>,
    index: usize,
) -> Vec<Frame> {
    let mut functions =
        activation.debug().map_or_else(Vec::new, |debug| debug.scopes_at(activation.state.place));
    let mut line = activation
        .debug()
        .and_then(|debug| debug.line_at(activation.state.place))
        .map(|row| row.line);
    let mut frames = Vec::new();
    loop {
        let scopes = functions.pop().unwrap_or_default();
        let function = scopes
            .first()
            .and_then(Entry::function_name)
            .or_else(|| activation.symbol().map(|symbol| symbol.display_name().into_owned()));
        let function = if activation.is_signal {
            Some(activation.trap.clone().unwrap_or_else(|| "<signal handler called>".to_owned()))
        } else {
            function
        };
        let line = std::mem::replace(&mut line, scopes.first().and_then(Entry::call_line));
        let inlined = !functions.is_empty();
        frames.push(Frame {
            pc: activation.state.pc,
            cfa: activation.state.cfa,
            function,
            line,
            inlined,
            scopes,
            states: states.clone(),
            index,
            is_tail_call: activation.is_tail_call,
            is_interruption: activation.is_signal,
            image: activation.image.clone(),
            program: images.first().cloned(),
        });
        if !inlined {
            return frames;
        }
    }
}
