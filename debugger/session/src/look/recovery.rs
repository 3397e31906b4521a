//! Finds in history what the machine holds no more: a variable that is optimised out, or an argument.

use crate::look::Look;
use crate::scope::{FrameScope, Unwound};
use std::ops::Range;
use strata_base::Control;
use strata_history::{Execution, Found, StopFilter, last_hit};
use strata_machine::{Breakpoint, Stop, Tick, Triggers};
use strata_program::{Frame, Lifetime, Target, Type};
use strata_property::{Place, Radix, Value};
use strata_protocol::{Error, Mode};
use strata_subject::CodeMap;

/// The most instructions in which a variable is looked for. Each gets a breakpoint.
const MOST_INSTRUCTIONS: usize = 4096;
/// The shortest instruction, in bytes.
const INSTRUCTION_BYTES: usize = 2;
/// Of a larger variable, the parts that are missing are not looked for.
const LARGEST_PIECED: u64 = 256;
/// `a0`, by its DWARF number.
const FIRST_ARGUMENT: u16 = 10;

/// Stops at some addresses, in one call.
struct InCall<'a> {
    code: &'a CodeMap,
    /// The call's canonical frame address.
    cfa: u64,
    triggers: Triggers,
}

impl<'a> InCall<'a> {
    fn new(code: &'a CodeMap, cfa: u64, addresses: impl IntoIterator<Item = u64>) -> Self {
        let breakpoints = addresses.into_iter().map(Breakpoint::at).collect();
        Self { code, cfa, triggers: Triggers { breakpoints, ..Triggers::default() } }
    }
}

impl StopFilter for InCall<'_> {
    type Hit = ();

    fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    fn judge(&mut self, execution: &mut dyn Execution, _: &Stop) -> Option<(Tick, ())> {
        let cfa = Unwound::new(self.code, execution).frame_address();
        (cfa == Some(self.cfa)).then(|| (execution.tick(), ()))
    }
}

/// As much of a variable as one moment has.
struct Sighting {
    value: Value,
    /// How many of its parts are missing.
    gaps: usize,
    /// Empty if it is large.
    bytes: Vec<Option<u64>>,
}

impl Sighting {
    fn of(value: &Value, scope: &mut FrameScope) -> Self {
        let size = Some(value.ty.size()).filter(|&size| size <= LARGEST_PIECED).unwrap_or(0);
        let byte = |offset| value.part(offset, Type::unsigned(8)).bits(scope).ok()?.as_u64();
        let bytes = (0..size).map(byte).collect();
        let gaps = match value.place {
            Place::OptimisedOut => usize::MAX,
            Place::Bytes(_) | Place::Pieces(..) if size > 0 => scope.tree(value, Radix::Raw).gaps(),
            _ => 0,
        };
        Self { value: value.kept(scope), gaps, bytes }
    }

    /// If not, the variable has changed in between, and the earlier parts are of another value.
    fn agrees_with(&self, later: &Self) -> bool {
        self.bytes
            .iter()
            .zip(&later.bytes)
            .all(|(own, later)| own.zip(*later).is_none_or(|(a, b)| a == b))
    }
}

impl Look<'_> {
    /// Lets `search` move through history, and comes back. Only a simulated run can be replayed with
    /// no effect on anything else.
    fn looking_back<T>(
        &mut self,
        search: impl FnOnce(&mut dyn Execution) -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        if self.modes.current() != Mode::Concrete || self.modes.witness.is_some() {
            return Ok(None);
        }
        let execution = self.modes.active();
        let (now, shown) = (execution.tick(), execution.viewpoint().hart);
        let found = search(execution);
        execution.seek(now, &Control::default())?;
        execution.show(shown);
        found
    }

    /// What `a0` held when the running function last made the call at `site`.
    pub(crate) fn first_argument_at(
        &mut self,
        site: u64,
        control: &Control,
    ) -> Result<Option<u64>, Error> {
        let code = self.code;
        self.looking_back(|execution| {
            let Some(cfa) = Unwound::new(code, execution).frame_address() else { return Ok(None) };
            Ok(match last_hit(execution, Tick(0), &mut InCall::new(code, cfa, [site]), control)? {
                Found::Hit(()) => Unwound::new(code, execution).register(FIRST_ARGUMENT),
                _ => None,
            })
        })
    }

    /// The last value of a local of the selected frame that has more to it than `now`, and its tick,
    /// if it had one within `reach` ticks.
    pub(super) fn recover(
        &mut self,
        name: &str,
        now: &Value,
        reach: u64,
        control: &Control,
    ) -> Result<Option<(Value, u64)>, Error> {
        if !matches!(now.place, Place::OptimisedOut | Place::Bytes(_) | Place::Pieces(..)) {
            return Ok(None);
        }
        let (code, now) = (self.code, Sighting::of(now, &mut self.scope()));
        let Some(frame) = self.scope().frame().filter(|_| now.gaps > 0) else { return Ok(None) };
        let Some((cfa, lifetime)) = frame.cfa.zip(frame.lifetime(name)) else { return Ok(None) };
        let count = instructions(&lifetime.code).take(MOST_INSTRUCTIONS + 1).count();
        if !(1..=MOST_INSTRUCTIONS).contains(&count) || frame.pc == lifetime.scope_start {
            return Ok(None);
        }
        let search = Search { code, frame: &frame, cfa, name, control };
        self.looking_back(|execution| search.run(now, lifetime, reach, execution))
    }
}

fn instructions(code: &[Range<u64>]) -> impl Iterator<Item = u64> {
    code.iter().flat_map(|range| range.clone().step_by(INSTRUCTION_BYTES))
}

/// For one variable of one call.
struct Search<'a> {
    code: &'a CodeMap,
    frame: &'a Frame,
    cfa: u64,
    name: &'a str,
    control: &'a Control,
}

impl Search<'_> {
    /// A variable has one place throughout each stretch of its lifetime, so each is read only at its
    /// latest moment. Before its scope began, it was another variable.
    fn run(
        &self,
        mut best: Sighting,
        Lifetime { scope_start, code: mut stretches }: Lifetime,
        reach: u64,
        execution: &mut dyn Execution,
    ) -> Result<Option<(Value, u64)>, Error> {
        let (floor, mut tick) = (Tick(execution.tick().0.saturating_sub(reach)), None);
        while best.gaps > 0 && !stretches.is_empty() {
            let addresses = instructions(&stretches).chain([scope_start]);
            let filter = &mut InCall::new(self.code, self.cfa, addresses);
            let Found::Hit(()) = last_hit(execution, floor, filter, self.control)? else { break };
            match self.sighting(execution) {
                Some(then) if !then.agrees_with(&best) => break,
                Some(then) if then.gaps < best.gaps => {
                    (best, tick) = (then, Some(execution.tick().0))
                }
                _ => {}
            }
            let pc = execution.pc();
            stretches.retain(|stretch| !stretch.contains(&pc) && pc != scope_start);
        }
        Ok(tick.map(|tick| (best.value, tick)))
    }

    fn sighting(&self, execution: &mut dyn Execution) -> Option<Sighting> {
        let target = &mut Unwound::new(self.code, execution);
        let then = target.frames(1).pop()?;
        let variable = self.frame.variable_as_in(self.name, &then, target)?;
        let scope = &mut FrameScope::new(self.code, execution);
        Some(Sighting::of(&Value::of_variable(&variable, scope).ok()?, scope))
    }
}
