//! Backtraces. Registers have their DWARF numbers: 0 to 31 for `x0` to `x31`, 32 to 63 for `f0` to `f31`.

use crate::bytes::little_endian;
use crate::dwarf::{Context, DebugInfo, Entry};
use crate::symbols::{demangle, without_parameters};
use crate::{Line, Program, Variable, low_bits};
use std::sync::Arc;

const RA: u16 = 1;
const SP: u16 = 2;
/// The registers, and one more column for the pc that a signal interrupted.
const COLUMNS: usize = 65;

/// A stopped program.
pub trait Target {
    fn pc(&mut self) -> u64;

    /// Absent if the value is symbolic or unavailable.
    fn register(&mut self, dwarf: u16) -> Option<u64>;

    fn read(&mut self, address: u64, out: &mut [u8]) -> bool;

    /// How to leave the frame at `pc`, which has no call-frame information. `function` is the code of
    /// the symbol around it.
    fn frame_rule(
        &mut self,
        _pc: u64,
        _function: Option<std::ops::Range<u64>>,
    ) -> Option<FrameRule> {
        None
    }
}

/// How to get from a frame to its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameRule {
    /// The canonical frame address is this register plus `offset`.
    pub base: u16,
    pub offset: i64,
    /// The registers that are in memory, at offsets from the canonical frame address.
    pub saved: Vec<(u16, i64)>,
    /// The registers that are in another register, or lost.
    pub moved: Vec<(u16, Option<u16>)>,
    pub return_column: u16,
}

impl FrameRule {
    /// The return column of a signal frame, whose caller was interrupted and made no call.
    pub const INTERRUPTED_PC: u16 = 64;

    /// A function that has not touched the stack.
    pub fn leaf() -> Self {
        Self { base: SP, offset: 0, saved: Vec::new(), moved: Vec::new(), return_column: RA }
    }
}

/// One call that has not returned.
#[derive(Debug)]
pub(crate) struct Activation {
    pub pc: u64,
    /// An address inside the instruction that is running or making the call.
    pub place: u64,
    pub cfa: Option<u64>,
    /// Whether its registers are the target's own.
    pub is_running: bool,
    is_signal: bool,
    is_tail_call: bool,
    registers: [Option<u64>; COLUMNS],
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
        Self {
            pc,
            place,
            cfa: None,
            is_running: false,
            is_signal: false,
            is_tail_call: false,
            registers,
            image,
        }
    }

    pub fn register(&self, dwarf: u16) -> Option<u64> {
        *self.registers.get(usize::from(dwarf))?
    }

    pub fn debug(&self) -> Option<&Arc<DebugInfo>> {
        self.image.as_ref()?.debug.as_ref()
    }

    fn symbol(&self) -> Option<&crate::Symbol> {
        self.image.as_ref()?.symbols.at(self.place).map(|(symbol, _)| symbol)
    }

    fn rule(&self, target: &mut dyn Target) -> Option<FrameRule> {
        let described = self.debug().and_then(|debug| debug.frame_rule(self.place));
        let function =
            self.symbol().map(|symbol| symbol.address..symbol.address.saturating_add(symbol.size));
        described
            .or_else(|| target.frame_rule(self.pc, function))
            .or_else(|| (self.place == self.pc).then(FrameRule::leaf))
    }

    /// The functions between this activation and its caller that left by a tail call, innermost first.
    fn tail_callers(&self, caller: &Self, images: &[Arc<Program>]) -> Option<Vec<Self>> {
        let image = caller.image.as_ref().filter(|_| !self.is_signal)?;
        let described = self.debug().and_then(|debug| debug.function_name_at(self.place));
        let name = described.or_else(|| Some(self.symbol()?.name.clone()))?;
        let sites = caller.debug()?.tail_calls(caller.pc, &name, &image.symbols)?;
        let activation = |pc| Self {
            cfa: self.cfa,
            is_tail_call: true,
            ..Self::new(images, pc, true, caller.registers)
        };
        Some(sites.into_iter().map(activation).collect())
    }

    /// Finds this activation's frame address, and from it the caller.
    fn leave(&mut self, images: &[Arc<Program>], target: &mut dyn Target) -> Option<Self> {
        let (rule, program) = (self.rule(target)?, images.first()?);
        let cfa =
            low_bits(self.register(rule.base)?.wrapping_add_signed(rule.offset), program.xlen);
        self.cfa = Some(cfa);
        self.is_signal = rule.return_column == FrameRule::INTERRUPTED_PC;
        let mut registers = self.registers;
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
            (pc != 0 && cfa >= stack_pointer && (cfa > stack_pointer || self.place == self.pc))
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
    activations: Arc<[Activation]>,
    index: usize,
}

impl Frame {
    /// Absent if a callee was free to overwrite it.
    pub fn register(&self, dwarf: u16) -> Option<u64> {
        self.activations[self.index].register(dwarf)
    }

    /// Whether it has left the stack by a tail call, so that nothing returns to its pc.
    pub fn is_tail_call(&self) -> bool {
        self.activations[self.index].is_tail_call
    }

    /// The file that its code came from.
    pub fn image(&self) -> Option<&Arc<Program>> {
        self.activations[self.index].image.as_ref()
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
        let local = self.entries().find(|entry| entry.name().as_deref() == Some(name));
        self.context()
            .variable(&local.or_else(|| self.scopes.first()?.unit_variable(name))?, target)
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        // GCC moves the locals of an inlined call into a block that the source does not have.
        let mut seen = rustc_hash::FxHashSet::default();
        let declared = self.scopes.iter().rev().flat_map(Entry::declared_variables);
        declared.filter(move |entry| seen.insert(entry.origin_id()))
    }

    fn context(&self) -> Context<'_> {
        Context::new(&self.activations[self.index..])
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
    let activations: Arc<[Activation]> = all.into();
    (0..activations.len()).flat_map(|index| frames_of(&activations, index)).take(limit).collect()
}

/// How many calls have not returned, up to `limit`. It is far cheaper than naming them.
pub fn call_depth(images: &[Arc<Program>], target: &mut dyn Target, limit: usize) -> usize {
    activations(images, target, limit).len()
}

fn activations(images: &[Arc<Program>], target: &mut dyn Target, limit: usize) -> Vec<Activation> {
    let registers =
        std::array::from_fn(
            |column| if column < 64 { target.register(column as u16) } else { None },
        );
    let mut next = Some(Activation {
        is_running: true,
        ..Activation::new(images, target.pc(), false, registers)
    });
    let mut activations = Vec::new();
    while let Some(mut activation) = next.filter(|_| activations.len() < limit) {
        let is_outermost = activation
            .symbol()
            .is_some_and(|symbol| symbol.name == "_start" || symbol.name == "main");
        // A return address with no code before it is that of a called function, or damage.
        let has_code = |caller: &Activation, target: &mut dyn Target| {
            caller.place == caller.pc || caller.image.is_some() || target.read(caller.pc, &mut [0])
        };
        next = activation
            .leave(images, target)
            .filter(|caller| !is_outermost && has_code(caller, target));
        activations.push(activation);
    }
    activations
}

fn frames_of(activations: &Arc<[Activation]>, index: usize) -> Vec<Frame> {
    let activation = &activations[index];
    let mut functions =
        activation.debug().map_or_else(Vec::new, |debug| debug.scopes_at(activation.place));
    let mut line =
        activation.debug().and_then(|debug| debug.line_at(activation.place)).map(|row| row.line);
    let mut frames = Vec::new();
    loop {
        let scopes = functions.pop().unwrap_or_default();
        let function = scopes
            .first()
            .and_then(function_name)
            .or_else(|| activation.symbol().map(|symbol| symbol.display_name().into_owned()));
        let function = if activation.is_signal {
            Some("<signal handler called>".to_owned())
        } else {
            function
        };
        let line = std::mem::replace(&mut line, scopes.first().and_then(Entry::call_line));
        let inlined = !functions.is_empty();
        frames.push(Frame {
            pc: activation.pc,
            cfa: activation.cfa,
            function,
            line,
            inlined,
            scopes,
            activations: activations.clone(),
            index,
        });
        if !inlined {
            return frames;
        }
    }
}

fn function_name(function: &Entry) -> Option<String> {
    let qualified =
        function.linkage_name().filter(|name| name.starts_with("_Z") || name.starts_with("_R"));
    qualified
        .map(|name| without_parameters(&demangle(&name)).to_owned())
        .or_else(|| function.name())
}
