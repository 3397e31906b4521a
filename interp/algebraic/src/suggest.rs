//! A simple precondition that is enough. Candidates go from weak to strong; each counterexample
//! rules out those that admit it, and what is offered has been proved.

use crate::decide::decide;
use crate::engines::Findings;
use crate::report::limit_name;
use crate::task::scope::{Binding, Known, Names};
use crate::task::{Input, Task};
use crate::{Counterexample, Request, Verdict};
use itertools::Itertools;
use std::time::Duration;
use strata_base::Control;
use strata_program::Argument;
use strata_property::{Expression, Value};
use strata_term::Term;

const BUDGET: Duration = Duration::from_millis(1500);
const BUDGET_PER_CANDIDATE: Duration = Duration::from_millis(700);
const MOST_ATTEMPTS: usize = 8;

pub fn precondition(
    request: &Request,
    found: &Counterexample,
    control: &Control,
) -> Option<String> {
    let control = control.with_timeout(BUDGET);
    let task = Task::new(request, &control).ok()?;
    let (mut failing, mut attempts) = (vec![found.arguments.clone()], 0);
    for candidate in candidates(found) {
        let Ok(formula) = Expression::parse("suggestion", &candidate) else { continue };
        if failing.iter().any(|arguments| admits(&task, &formula, arguments)) {
            continue;
        }
        attempts += 1;
        if attempts > MOST_ATTEMPTS || control.check().is_err() {
            return None;
        }
        let narrower = Request {
            wants_certificate: false,
            wants_short_types: false,
            ..request.also_requiring(&candidate).ok()?
        };
        match decide(
            &narrower,
            &control.with_timeout(BUDGET_PER_CANDIDATE),
            &mut Findings::default(),
        ) {
            Ok(Verdict::Safe(_)) => return Some(candidate),
            Ok(Verdict::Unsafe(another)) => failing.push(another.arguments),
            _ => {}
        }
    }
    None
}

fn admits(task: &Task, formula: &Expression, arguments: &[Argument]) -> bool {
    let bind = |(input, argument): (&Input, &Argument)| match argument {
        Argument::Scalar { ty, bits } => {
            Some(Binding::fixed(&input.name, Value::new(ty.clone(), Term::word(*bits))))
        }
        Argument::Buffer { .. } => None,
    };
    let bindings: Vec<_> = task.inputs.iter().zip(arguments).filter_map(bind).collect();
    let mut state = Known(&task.start.hart, task.start.memory.base());
    formula
        .truth(&mut Names::new(task, &bindings, &mut state))
        .is_ok_and(|holds| holds != Term::FALSE)
}

fn candidates(found: &Counterexample) -> Vec<String> {
    let (mut exclusions, mut bounds, mut signs, mut names) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (name, argument) in found.names.iter().zip(&found.arguments) {
        let Argument::Scalar { ty, bits } = argument else { continue };
        let Some((width, is_signed)) = ty.integer() else { continue };
        let value = limit_name(ty, *bits).map_or_else(|| argument.to_string(), str::to_owned);
        let unsigned = if is_signed || width < 64 { "" } else { "u" };
        exclusions.push(format!("{name} != {value}"));
        bounds
            .extend([format!("{name} <{unsigned} {value}"), format!("{name} >{unsigned} {value}")]);
        signs.extend([format!("{name} >= 0"), format!("{name} > 0"), format!("({name} & 1) == 0")]);
        names.push((name, width));
    }
    let each = |fact: &dyn Fn(&str, u32) -> String| {
        names.iter().map(|(name, width)| fact(name, *width)).join(" && ")
    };
    let together = [
        each(&|name, _| format!("{name} >= 0")),
        each(&|name, _| format!("{name} > 0")),
        each(&|name, width| format!("{name} <u 1 << {}", width - 2)),
        each(&|name, width| format!("{name} <u 1 << {}", width / 2 - 1)),
    ];
    [exclusions, signs, bounds, together.to_vec()].concat().into_iter().unique().collect()
}
