//! `prove` on RWB.

use serde_json::{Value, json};
use strata_base::{Control, Source};
use strata_jobs::DEFAULT_TIMEOUT;
use strata_languages::Course;
use strata_languages::rwb::{self, Counterexample, Lemma, Program, Violation};
use strata_protocol::Command;
use strata_protocol::command::Destination;
use strata_session::Session;
use strata_subject::OpenOptions;

use super::Answer;
use crate::console::Console;
use crate::frontend::{self, FrontendOptions};
use crate::status::{Failure, Status};

/// The most threads that a line of text names.
const MOST_NAMED: usize = 12;

/// With `opens`, a session then starts at the end of the counterexample.
pub fn prove(
    mut options: OpenOptions,
    uses_lemmas: bool,
    opens: Option<&FrontendOptions>,
    console: &Console,
) -> Result<Status, Failure> {
    let program = rwb::read(&Source::read(&options.file)?)?;
    let proof = console.work(options.timeout.or(Some(DEFAULT_TIMEOUT)), |control| {
        rwb::prove(&program, uses_lemmas, control)
    });
    let mut answer = Answer::new(&proof.verdict, proof.verdict.word());
    let trace = proof
        .verdict
        .counterexample()
        .map(|found| add_counterexample(&program, found, &mut answer));
    answer.say("states", proof.states);
    let lemmas = proof.lemmas.iter().map(|lemma| add_lemma(&program, lemma, &mut answer.lines));
    answer.object["lemmas"] = lemmas.collect();
    let status = answer.show(console)?;
    if let Some((frontend, trace)) = opens.zip(trace) {
        options.language.trace = Some(trace);
        let control = Control::default();
        let mut session = Session::open(&options, &control)?;
        session.execute(&Command::Goto(Destination::End), &control)?;
        frontend::run(session, frontend, console)?;
    }
    Ok(status)
}

/// Gives what a session needs in order to follow it.
fn add_counterexample(program: &Program, found: &Counterexample, answer: &mut Answer) -> Course {
    answer.say("violation", if found.violation == Violation::Bad { "bad" } else { "deadlock" });
    let steps = found.trace.steps();
    answer
        .say("steps", u64::try_from(steps).map_or_else(|_| steps.to_string().into(), Value::from));
    let text = program.write_trace(&found.trace);
    match &text {
        Some(text) => answer.say("trace", text.as_str()),
        None => {
            answer.lines.push("trace: too long to write; --open goes to any step of it".to_owned())
        }
    }
    let thread = |(index, local): (usize, &rwb::Local)| {
        let bad = if program.behaviour(index, local).is_bad { " (bad)" } else { "" };
        format!("{} in {}{bad}", program.threads[index].name, program.describe(index, local))
    };
    answer.list("final", "final", &found.locals.iter().enumerate().map(thread).collect::<Vec<_>>());
    text.map_or(Course::Counterexample, Course::Events)
}

fn add_lemma(program: &Program, lemma: &Lemma, lines: &mut Vec<String>) -> Value {
    let threads: Vec<_> =
        lemma.threads.iter().map(|&thread| program.threads[thread].name.as_str()).collect();
    let names = match threads.len() {
        0 => "no thread is a cell, but events die".to_owned(),
        1..=MOST_NAMED => threads.join(", "),
        count => format!("{} and {} more", threads[..MOST_NAMED].join(", "), count - MOST_NAMED),
    };
    lines.push(format!("{}: {names}", lemma.name));
    lines.extend(lemma.showed.iter().map(|showed| format!("  {showed}")));
    json!({ "lemma": lemma.name, "threads": threads, "showed": lemma.showed })
}
