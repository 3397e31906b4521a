//! The six L1 checks. Each may rely on those before it.

use super::parser::parse;
use super::syntax::{
    Action, Actor, Assignment, Expression, Leaf, Program, Stage, Steps, queue_region, state_region,
};
use crate::lexer::Name;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::ops::Range;
use strata_base::{Diagnostic, Source};

/// The most actions and operations that one step may run.
const LONGEST_STEP: usize = 20_000;

/// The place of the offending name, and what is wrong there.
type Checked<T = ()> = Result<T, (Range<usize>, String)>;
type Check = fn(&Program) -> Checked;

const CHECKS: [(&str, Check); 7] = [
    ("reference", references),
    ("ownership", ownership),
    ("window", windows),
    ("pipeline", pipelines),
    ("buffer", buffers),
    ("finiteness", finiteness),
    ("size", size),
];

/// Parses and checks. A refusal starts with the name of the check that made it.
pub fn read(source: &Source) -> Result<Program, Diagnostic> {
    let program = parse(source).map_err(|mut error| {
        error.message.insert_str(0, "syntax: ");
        error
    })?;
    for (name, check) in CHECKS {
        check(&program).map_err(|(at, why)| source.error(at, format!("{name} check: {why}")))?;
    }
    Ok(program)
}

fn require(holds: bool, name: &Name, otherwise: &str) -> Checked {
    holds.then_some(()).ok_or_else(|| (name.at.clone(), format!("`{name}` {otherwise}")))
}

fn declared<T>(found: Option<T>, name: &Name, what: &str) -> Checked<T> {
    found.ok_or_else(|| (name.at.clone(), format!("there is no {what} `{name}`")))
}

fn distinct<'a>(names: impl IntoIterator<Item = &'a Name>, otherwise: &str) -> Checked {
    let mut seen = FxHashSet::default();
    let mut in_order = names.into_iter().sorted_by_key(|name| name.at.start);
    in_order.try_for_each(|name| require(seen.insert(&name.text), name, otherwise))
}

fn lists(names: &[Name], name: &Name) -> bool {
    names.iter().any(|listed| listed.text == name.text)
}

/// The names without a dot that an expression reads.
fn bare_names(value: &Expression) -> impl Iterator<Item = &Name> {
    value.paths().into_iter().filter(|path| path.len() == 1).flatten()
}

fn stage_names(program: &Program) -> impl Iterator<Item = &Name> {
    let actors = program.actors.iter().map(|actor| &actor.name);
    actors.chain(program.leaves.iter().map(|leaf| &leaf.name))
}

fn references(program: &Program) -> Checked {
    distinct(stage_names(program), "is declared twice")?;
    distinct(program.pipelines.iter().map(|pipeline| &pipeline.name), "is declared twice")?;
    let mut regions = Vec::new();
    for actor in &program.actors {
        actor_references(program, actor)?;
        regions.push(Name { text: state_region(&actor.name), ..actor.name.clone() });
        regions.extend(actor.handlers.iter().map(|handler| Name {
            text: queue_region(&actor.name, &handler.message),
            ..handler.message.clone()
        }));
    }
    distinct(&regions, "would be the name of two L0 regions")?;
    program.leaves.iter().try_for_each(|leaf| leaf_references(program, leaf))?;
    for name in program.pipelines.iter().flat_map(|pipeline| &pipeline.stages) {
        declared(program.stage(name), name, "actor or leaf")?;
    }
    for core in &program.cores {
        for name in &core.actors {
            declared(program.actor(name), name, "actor")?;
        }
        for name in &core.leaves {
            declared(program.leaf(name), name, "leaf")?;
        }
        for name in &core.pipelines {
            declared(program.pipeline(name), name, "pipeline")?;
        }
    }
    Ok(())
}

fn actor_references(program: &Program, actor: &Actor) -> Checked {
    let fields = || actor.fields.iter().map(|(name, _)| name);
    distinct(fields(), "is declared twice")?;
    distinct(actor.windows.iter().map(|window| &window.name), "is declared twice")?;
    for window in &actor.windows {
        for name in &window.fields {
            declared(actor.field(name), name, "field")?;
        }
        for name in &window.readers {
            declared(program.leaf(name), name, "leaf")?;
        }
    }
    for handler in &actor.handlers {
        distinct(fields().chain(&handler.parameters), "is already a field or a parameter")?;
        let is_known = |name| actor.field(name).is_some() || lists(&handler.parameters, name);
        for Assignment { target, value } in &handler.body {
            // Another actor's field is a matter of ownership.
            if let [name] = &target[..] {
                let is_a_field = program.actors.iter().any(|actor| actor.field(name).is_some());
                require(is_a_field || is_known(name), name, "is not a field")?;
            }
            for name in bare_names(value) {
                require(is_known(name), name, "is neither a field nor a parameter")?;
            }
        }
    }
    Ok(())
}

fn leaf_references(program: &Program, leaf: &Leaf) -> Checked {
    let actor_named = |name| declared(program.actor(name), name, "actor");
    for [actor, window] in &leaf.reads {
        declared(actor_named(actor)?.window(window), window, "window")?;
    }
    let mut bound = FxHashSet::default();
    for (_, action) in &leaf.actions {
        for name in action.expressions().iter().flat_map(bare_names) {
            require(bound.contains(&name.text), name, "is not bound by a `read` or an `input`")?;
        }
        match action {
            Action::Forward { actor, message, arguments } => {
                let handler =
                    declared(actor_named(actor)?.handler(message), message, "handler of")?;
                let (wanted, given) = (handler.parameters.len(), arguments.len());
                require(wanted == given, message, &format!("takes {wanted} values, not {given}"))?;
            }
            Action::Read { actor, window, field } => {
                declared(actor_named(actor)?.window(window), window, "window")?;
                declared(actor_named(actor)?.field(field), field, "field")?;
                bound.insert(&field.text);
            }
            Action::Input(name) => _ = bound.insert(&name.text),
            Action::Assign(assignment) => _ = bound.insert(&assignment.target[0].text),
            Action::Emit(_) => {}
        }
    }
    Ok(())
}

fn no_dotted_path(value: &Expression) -> Checked {
    let help = "starts a dotted path; another actor's field is read with `read`, in a leaf";
    value.paths().iter().try_for_each(|path| require(path.len() == 1, &path[0], help))
}

fn ownership(program: &Program) -> Checked {
    let core = match &program.cores[..] {
        [] => return Err((0..0, "the program has no core".to_owned())),
        [core] => core,
        [_, second, ..] => return require(false, &second.name, "is a second core"),
    };
    distinct(core.actors.iter().chain(&core.leaves), "is listed twice")?;
    for name in stage_names(program) {
        let is_listed = lists(&core.actors, name) || lists(&core.leaves, name);
        require(is_listed, name, "is not listed in the core")?;
    }
    for actor in &program.actors {
        for Assignment { target, value } in actor.handlers.iter().flat_map(|handler| &handler.body)
        {
            if target.len() > 1 || actor.field(&target[0]).is_none() {
                let (path, owner) = (target.iter().join("."), &actor.name);
                let why = format!("`{path}` is not the bare name of a field of `{owner}`");
                return Err((target[0].at.clone(), why));
            }
            no_dotted_path(value)?;
        }
    }
    for (at, action) in program.leaves.iter().flat_map(|leaf| &leaf.actions) {
        if let Action::Assign(_) = action {
            return Err((at.clone(), "only an actor's handlers may assign".to_owned()));
        }
        action.expressions().iter().try_for_each(no_dotted_path)?;
    }
    Ok(())
}

fn windows(program: &Program) -> Checked {
    let window_of = |actor, window| {
        program.actor(actor).and_then(|actor| actor.window(window)).expect("names are resolved")
    };
    for leaf in &program.leaves {
        for [actor, window] in &leaf.reads {
            let why = format!("does not have `{}` among its readers", leaf.name);
            require(lists(&window_of(actor, window).readers, &leaf.name), window, &why)?;
        }
        for (_, action) in &leaf.actions {
            let Action::Read { actor, window, field } = action else { continue };
            let is_this = |[a, w]: &[Name; 2]| a.text == actor.text && w.text == window.text;
            require(leaf.reads.iter().any(is_this), window, "is not among this leaf's `reads`")?;
            let why = format!("is not in the window `{window}`");
            require(lists(&window_of(actor, window).fields, field), field, &why)?;
        }
    }
    Ok(())
}

fn pipelines(program: &Program) -> Checked {
    let listed = &program.cores[0].pipelines;
    distinct(listed, "is listed twice")?;
    for pipeline in &program.pipelines {
        require(lists(listed, &pipeline.name), &pipeline.name, "is not listed in the core")?;
        distinct(&pipeline.stages, "is twice in this pipeline")?;
    }
    stage_names(program).try_for_each(|name| {
        let runs = program.pipelines.iter().any(|pipeline| lists(&pipeline.stages, name));
        require(runs, name, "is in no pipeline")
    })
}

fn buffers(program: &Program) -> Checked {
    let (mut waiting, mut sent) = (Vec::<&Name>::new(), FxHashSet::default());
    for stage in program.schedule() {
        match stage {
            Stage::Actor(actor) => waiting.retain(|name| name.text != actor.name.text),
            Stage::Leaf(leaf) => {
                for (_, action) in &leaf.actions {
                    let Action::Forward { actor, message, .. } = action else { continue };
                    sent.insert((&actor.text, &message.text));
                    if !waiting.iter().any(|name| name.text == actor.text) {
                        waiting.push(actor);
                    }
                }
            }
        }
    }
    if let Some(actor) = waiting.first() {
        return require(false, actor, "does not run after this message is sent to it");
    }
    for actor in &program.actors {
        for message in actor.handlers.iter().map(|handler| &handler.message) {
            require(sent.contains(&(&actor.name.text, &message.text)), message, "is never sent")?;
        }
    }
    Ok(())
}

fn finiteness(program: &Program) -> Checked {
    let core = &program.cores[0];
    match &core.steps {
        None => require(false, &core.name, "does not say how many `steps` it runs"),
        Some((at, Steps::Exactly(0))) => Err((at.clone(), "`steps` must be at least 1".to_owned())),
        Some(_) => Ok(()),
    }
}

/// A limit of strata's, since a step is lowered to a straight line.
fn size(program: &Program) -> Checked {
    let mut total = 0;
    for action in program.actions() {
        let mut values: Vec<&Expression> = action.expressions().iter().collect();
        if let Action::Forward { actor, message, .. } = action {
            let handler = program.actor(actor).and_then(|actor| actor.handler(message));
            values.extend(handler.iter().flat_map(|handler| &handler.body).map(|line| &line.value));
        }
        total += 1 + values.iter().map(|value| 1 + value.operations()).sum::<usize>();
        let why = || format!("runs more than the limit of {LONGEST_STEP} operations in a step");
        if total > LONGEST_STEP {
            return require(false, &program.cores[0].name, &why());
        }
    }
    Ok(())
}
