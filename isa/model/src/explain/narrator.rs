//! A host that puts an instruction's accesses and fences into words.

use crate::merge::MergingHost;
use crate::{AccessKind, Host, HostStop, Request};
use strata_term::Term;

#[derive(Default)]
pub(super) struct Narrator {
    assumed: Vec<Term>,
    facts: Vec<Term>,
    /// Each with the condition under which it happens.
    events: Vec<(String, Term)>,
}

impl Narrator {
    pub fn assuming(facts: &[Term]) -> Self {
        Self { assumed: facts.to_vec(), ..Self::default() }
    }

    pub fn condition(&self) -> Term {
        Term::all(self.facts.iter().copied().filter(|fact| !self.assumed.contains(fact)))
    }

    fn note(&mut self, event: String) {
        self.events.push((event, self.condition()));
    }

    pub fn lines(&self, guard: Term) -> Vec<String> {
        let line = |(event, condition): &(String, Term)| match condition
            .substitute(|part| (part == guard).then_some(Term::TRUE))
        {
            Term::TRUE => event.clone(),
            condition => format!("if {condition}: {event}"),
        };
        self.events.iter().map(line).collect()
    }
}

/// As the property language spells a place in memory.
fn place(request: &Request) -> String {
    format!("*(u{}*)({})", 8 * request.size, request.address)
}

fn manner(request: &Request) -> String {
    let marks = [
        (request.kind == AccessKind::Atomic, "atomic"),
        (request.acquire, "acquire"),
        (request.release, "release"),
    ];
    let marks: Vec<_> = marks.into_iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
    if marks.is_empty() { String::new() } else { format!("  ({})", marks.join(", ")) }
}

impl MergingHost for Narrator {
    fn follow(&mut self, facts: &[Term]) {
        facts.clone_into(&mut self.facts);
    }
}

impl Host for Narrator {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let name = if self.events.is_empty() {
            "loaded".into()
        } else {
            format!("loaded{}", self.events.len() + 1)
        };
        self.note(format!("{name} = {}{}", place(request), manner(request)));
        Ok(Term::symbol(&name, 8 * request.size))
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        self.note(format!("{} = {value}{}", place(request), manner(request)));
        Ok(())
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }

    fn fence(&mut self, before: u8, after: u8) {
        let kinds = |set: u8| {
            let kinds =
                ["device input", "device output", "reads", "writes"].into_iter().zip([8, 4, 2, 1]);
            kinds.filter(|kind| set & kind.1 != 0).map(|kind| kind.0).collect::<Vec<_>>().join(", ")
        };
        if before != 0 && after != 0 {
            self.note(format!("earlier {} come before later {}", kinds(before), kinds(after)));
        }
    }
}
