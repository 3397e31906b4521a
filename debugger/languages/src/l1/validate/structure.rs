//! Structural correspondence: each part of the L1 has its counterpart in the L0.

use super::build::Build;
use crate::l1::l0::{
    COUNTER, ENTRY, EXIT, Instruction, LOOP_CHECK, OUTPUT, RegionKind, STEP, Statement,
};
use crate::l1::l0_check::check_l0;
use crate::l1::lower::field_word;
use crate::l1::syntax::{Action, queue_region};
use strata_base::Diagnostic;

pub(super) const SUMMARY: &str =
    "fields, handlers, sends, reads, outputs, blocks and the counter have their counterparts";

#[derive(Debug, thiserror::Error)]
pub(super) enum Flaw {
    #[error("{}", .0.message)]
    IllFormed(Diagnostic),
    #[error("the L0 lacks {0}")]
    Lacks(String),
}

type Checked = Result<(), Flaw>;

pub(super) fn homes(build: &Build) -> Vec<String> {
    let mut homes = Vec::new();
    for actor in &build.program.actors {
        for (field, _) in &actor.fields {
            homes.push(format!("{}.{field} is {}", actor.name, field_word(actor, field)));
        }
    }
    homes
}

/// The first thing that is missing.
pub(super) fn flaw(build: &Build) -> Option<Flaw> {
    let checks = [blocks, fields, handlers, actions, limit];
    let well_formed = check_l0(build.l0).map_err(Flaw::IllFormed);
    well_formed.and_then(|()| checks.iter().try_for_each(|check| check(build))).err()
}

fn require(holds: bool, what: impl std::fmt::Display) -> Checked {
    holds.then_some(()).ok_or_else(|| Flaw::Lacks(what.to_string()))
}

fn region(build: &Build, name: &str, kind: RegionKind) -> Checked {
    let is_declared = build.l0.region(name).is_some_and(|region| region.kind == kind);
    require(is_declared, format_args!("the {kind:?} region `{name}`"))
}

fn has(build: &Build, block: &str, is_wanted: impl Fn(&Instruction) -> bool) -> bool {
    build.l0.block(block).is_some_and(|block| block.instructions().any(is_wanted))
}

fn blocks(build: &Build) -> Checked {
    let edges: [(_, &[_]); 4] =
        [(ENTRY, &[LOOP_CHECK]), (LOOP_CHECK, &[STEP, EXIT]), (STEP, &[LOOP_CHECK]), (EXIT, &[])];
    for (name, targets) in edges {
        let block = build.l0.block(name);
        let fits = block
            .is_some_and(|block| block.instructions().flat_map(Instruction::targets).eq(targets));
        require(fits, format_args!("a block `{name}` that leads to {targets:?}"))?;
    }
    require(has(build, EXIT, |last| *last == Instruction::Terminate), "a `terminate` in `exit`")?;
    region(build, COUNTER, RegionKind::Control)
}

fn fields(build: &Build) -> Checked {
    for actor in &build.program.actors {
        for (field, _) in &actor.fields {
            let slot = field_word(actor, field);
            region(build, &slot.region, RegionKind::State)?;
            let is_stored =
                has(build, ENTRY, |it| matches!(it, Instruction::Store(to, _) if *to == slot));
            require(is_stored, format_args!("a first value of {}.{field}", actor.name))?;
        }
    }
    Ok(())
}

fn handlers(build: &Build) -> Checked {
    let step = build.l0.block(STEP).map_or(&[][..], |block| &block.statements);
    let count = |copy: &[Statement], is_one: fn(&Instruction) -> bool| {
        copy.iter().filter(|statement| is_one(&statement.instruction)).count()
    };
    for actor in &build.program.actors {
        for handler in &actor.handlers {
            region(build, &queue_region(&actor.name, &handler.message), RegionKind::Queue)?;
            let name = format!("{}.{}", actor.name, handler.message);
            let operations = handler.body.iter().map(|line| line.value.operations()).sum();
            let is_whole = |copy| {
                count(copy, |it| matches!(it, Instruction::Pop(..)))
                    == handler.parameters.len().max(1)
                    && count(copy, |it| matches!(it, Instruction::Arithmetic(..))) >= operations
            };
            let stages = step.chunk_by(|_, next| next.enters.is_none());
            let mut copies =
                stages.filter(|stage| stage[0].enters.as_ref() == Some(&name)).peekable();
            let are_whole = copies.peek().is_some() && copies.all(is_whole);
            require(are_whole, format_args!("the pops or the arithmetic of {name}"))?;
        }
    }
    Ok(())
}

fn actions(build: &Build) -> Checked {
    let pushes_to =
        |name: &str| has(build, STEP, |it| matches!(it, Instruction::Push(to, _) if to == name));
    for action in build.program.actions() {
        let is_there = match action {
            Action::Forward { actor, message, .. } => pushes_to(&queue_region(actor, message)),
            Action::Read { actor, field, .. } => {
                let slot = build.program.actor(actor).map(|actor| field_word(actor, field));
                has(
                    build,
                    STEP,
                    |it| matches!(it, Instruction::Load(_, from) if Some(from) == slot.as_ref()),
                )
            }
            Action::Emit(_) => {
                region(build, OUTPUT, RegionKind::Output).map(|()| pushes_to(OUTPUT))?
            }
            Action::Input(_) | Action::Assign(_) => true,
        };
        require(is_there, format_args!("the counterpart of `{action}`"))?;
    }
    Ok(())
}

fn limit(build: &Build) -> Checked {
    let is_limit = |instruction: &Instruction| match *instruction {
        Instruction::Constant(_, count) => build.limit == Some(count),
        Instruction::Limit(_) => build.limit.is_none(),
        _ => false,
    };
    require(has(build, LOOP_CHECK, is_limit), "the core's count of steps as its loop's limit")?;
    build.l0.regions.iter().try_for_each(|region| {
        let is_used = build.l0.instructions().any(|it| it.region() == Some(&region.name));
        require(is_used, format_args!("any access to `{}`", region.name))
    })
}
