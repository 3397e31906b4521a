//! Which claims `--only` and `skip` leave to be checked.
//!
//! Both take mnemonics, and the names of the other claims as the table has them, such as `(registers)`.

use super::classes::Standing;
use super::system::{Claim, Topic};
use crate::Mnemonics;
use itertools::Itertools;
use strata_base::Diagnostic;

pub struct Scope<'a> {
    /// The two parts of `--only`. An empty one asks for all, except that other claims alone ask for no instruction's.
    pub instructions: Mnemonics,
    others: Mnemonics,
    skip: &'a Mnemonics,
}

impl<'a> Scope<'a> {
    pub fn new(only: &Mnemonics, skip: &'a Mnemonics) -> Self {
        let (others, instructions) =
            only.0.iter().cloned().partition(|it| it.trim().starts_with('('));
        Self { instructions: Mnemonics(instructions), others: Mnemonics(others), skip }
    }

    /// Drops the claims that are not wanted, and gives why and their names.
    pub fn narrow(&self, claims: &mut Vec<Claim>) -> Result<Vec<(Standing, String)>, Diagnostic> {
        let others = claims.iter().filter(|it| !matches!(it.topic, Topic::Instruction(_)));
        let names = others.map(|claim| claim.topic.to_string()).collect_vec();
        let is_known = |pattern: &&String| names.iter().any(|name| Mnemonics::fits(pattern, name));
        if let Some(unknown) = self.others.0.iter().find(|it| !is_known(it)) {
            return Err(Diagnostic::unplaced(format!(
                "this check has no claim called `{unknown}`"
            ))
            .with_help(format!("beside the instructions, it has {}", names.join(", "))));
        }
        let mut dropped = Vec::new();
        claims.retain(|claim| {
            let standing = self.standing(&claim.topic);
            dropped.extend(
                (standing != Standing::Judged).then(|| (standing, claim.topic.to_string())),
            );
            standing == Standing::Judged
        });
        match claims.is_empty() {
            true => {
                Err(Diagnostic::unplaced("--only and the binding's `skip` leave nothing to check"))
            }
            false => Ok(dropped),
        }
    }

    fn standing(&self, topic: &Topic) -> Standing {
        let (name, has_others) = (topic.to_string(), !self.others.0.is_empty());
        // A `*` is about mnemonics.
        let is_skipped = self.skip.0.iter().any(|it| it.trim().eq_ignore_ascii_case(&name));
        match topic {
            Topic::Instruction(_) if has_others && self.instructions.0.is_empty() => {
                Standing::Unasked
            }
            Topic::Instruction(_) => Standing::Judged,
            _ if self.others.contains(&name) => Standing::Judged,
            _ if is_skipped => Standing::Skipped,
            _ if has_others => Standing::Unasked,
            _ => Standing::Judged,
        }
    }
}
