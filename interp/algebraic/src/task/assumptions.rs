//! What a proof takes for granted, in words.

use super::Task;
use crate::Midway;
use itertools::Itertools;
use strata_symbolic::Stub;
use strata_term::Term;

impl Task {
    pub fn assumptions(&self) -> Vec<String> {
        let asked = self.precondition.iter().map(ToString::to_string);
        let mut all: Vec<String> = asked.filter(|text| text != "true").collect();
        for buffer in &self.buffers {
            let place = match buffer.area.shift.maximum().trailing_zeros() {
                _ if buffer.area.shift.is_zero() => format!("{:#x}", buffer.area.start),
                0 => "any address".to_owned(),
                zeros => format!("any multiple of {}", 1 << zeros),
            };
            let (name, limit) = (&buffer.name, buffer.area.capacity);
            all.push(format!(
                "{name} points to a buffer of its own at {place}, of at most {limit:#x} bytes"
            ));
        }
        if self.wants_termination() {
            all.push("a run that traps or exits has ended".to_owned());
        }
        match &self.midway {
            Some(Midway { path, .. }) => {
                all.push(format!(
                    "registers and memory are as this path has them at tick {}",
                    path.steps
                ));
                all.extend(path.condition.iter().map(Term::to_string));
            }
            None => {
                all.push(
                    "the function is entered as the psABI says, with floats rounding to nearest"
                        .to_owned(),
                );
                all.extend(self.memory_assumptions());
            }
        }
        all.extend(
            self.start
                .stubs
                .used()
                .into_iter()
                .filter_map(|(name, stub)| self.contract(name, stub)),
        );
        all.push("the stack is large enough and apart from other memory".to_owned());
        let (name, version) = (self.model.name(), self.model.version());
        all.push(format!(
            "instructions do what the model {name} {version} says, in user mode, on one hart"
        ));
        all
    }

    fn memory_assumptions(&self) -> Vec<String> {
        let mut all = self.layout.skipped.clone();
        match &self.unwritten {
            None => {
                all.push("memory starts as the program's file and its start-up leave it".to_owned())
            }
            Some(names) => {
                all.push("what the loader and the C library set up is intact; other writable memory holds anything".to_owned());
                let list = names.iter().map(|name| format!("`{name}`")).join(", ");
                all.extend((!names.is_empty()).then(|| {
                    format!("no code in the program writes {list}, or lets its address go")
                }));
            }
        }
        all
    }

    fn contract(&self, name: &str, stub: &Stub) -> Option<String> {
        Some(match stub {
            Stub::Fail | Stub::Irregular(_) => return None,
            Stub::Exit | Stub::Assume => format!("a run that `{name}` ends is no failure"),
            Stub::Any(ty) => format!("`{name}` returns any {ty}"),
            Stub::Outside { .. } => format!(
                "`{name}` keeps to the psABI and returns; it may give anything, and change any global or buffer, but it frees nothing and leaves the rounding mode alone"
            ),
            Stub::Allocate { .. } => {
                let limit = self.start.stubs.blocks.first()?.capacity;
                match self.start.stubs.has_room {
                    true => format!(
                        "`{name}` returns a new block, as in SV-COMP, or null for {limit:#x} bytes or more"
                    ),
                    false => format!(
                        "`{name}` returns null, or a new block of less than {limit:#x} bytes"
                    ),
                }
            }
            Stub::Free | Stub::String(_) => format!("`{name}` does what the C standard says"),
        })
    }
}
