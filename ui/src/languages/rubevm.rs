//! `equiv` and `synth` on RubeVM.

use std::time::Duration;

use serde_json::{Map, Value, json};
use strata_base::{Control, Output, Source, Verdict};
use strata_jobs::{Agreement, DEFAULT_TIMEOUT, equiv_rubevm};
use strata_languages::rubevm::{self, HOLES, INPUTS, Program, Round, Triple, USUAL_BITS};
use strata_session::Session;
use strata_subject::OpenOptions;

use super::Answer;
use crate::console::Console;
use crate::frontend::{self, FrontendOptions};
use crate::status::{Failure, Status};

fn read(options: &OpenOptions) -> Result<Program, Failure> {
    Ok(rubevm::read(&Source::read(&options.file)?, options.language.bits.unwrap_or(USUAL_BITS))?)
}

fn named(names: [&str; 3], values: Triple) -> Value {
    names
        .into_iter()
        .zip(values)
        .map(|(name, value)| (name.to_owned(), format!("{value:#x}").into()))
        .collect::<Map<_, _>>()
        .into()
}

fn brief(names: [&str; 3], values: Triple) -> String {
    [0, 1, 2].map(|index| format!("{}: {}", names[index], values[index])).join(", ")
}

/// With `opens`, a session then starts on `options.function`, or `main`, with the counterexample.
pub fn equiv(
    options: OpenOptions,
    timeout: Option<Duration>,
    opens: Option<&FrontendOptions>,
    console: &Console,
) -> Result<Status, Failure> {
    let program = read(&options)?;
    let verdict = console.work(timeout.or(Some(DEFAULT_TIMEOUT)), |control| {
        equiv_rubevm(&program, &options, control)
    })?;
    let (mut answer, mut args) = (Answer::new(&verdict, verdict.word()), None);
    if let Some(found) = verdict.counterexample() {
        answer.lines.extend(
            INPUTS
                .into_iter()
                .zip(found.inputs)
                .map(|(name, value)| format!("{name} = {value:#x}")),
        );
        args = Some(found.inputs.map(|value| format!("{value:#x}")).join(","));
        answer.object["counterexample"] = named(INPUTS, found.inputs);
        answer.object["args"] = args.clone().into();
        answer.say("harness", found.harness.to_string());
        answer.say("main", found.main.to_string());
    } else if let Some(Agreement::ByInvariant) = verdict.proof() {
        answer.say("proof", "an invariant relates the loops of their machine code");
    } else if let Some(Agreement::OnBytecode(proof)) = verdict.proof() {
        let counts = [
            (proof.unrolled as usize, "rounds of loops unrolled"),
            (proof.closed_forms, "loops in closed form"),
            (proof.inputs_run, "long runs settled by running them"),
        ];
        let means: String = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("; {what}: {count}"))
            .collect();
        answer.say(
            "proof",
            format!("the outcomes are equal on all inputs of {} bits{means}", program.bits),
        );
    }
    let status = answer.show(console)?;
    if let Some(frontend) = opens.filter(|_| args.is_some()) {
        let options = frontend.apply(OpenOptions { args, ..options });
        frontend::run(Session::open(&options, &Control::default())?, frontend, console)?;
    }
    Ok(status)
}

fn show(round: &Round, console: &Console) -> Result<(), Failure> {
    let outcome = match round.verdict {
        Verdict::Safe(()) => "no counterexample".to_owned(),
        Verdict::Unsafe(inputs) => format!("wrong for {}", brief(INPUTS, inputs)),
        Verdict::Unknown(_) => "undecided".to_owned(),
    };
    let counterexample = round.verdict.counterexample().map(|&inputs| named(INPUTS, inputs));
    let object = json!({ "round": round.number, "holes": named(HOLES, round.holes), "counterexample": counterexample });
    console.emit(
        format_args!("round {}: try {}; {outcome}", round.number, brief(HOLES, round.holes)),
        object,
    )
}

pub fn synth(
    options: &OpenOptions,
    timeout: Option<Duration>,
    output: Option<&Output>,
    console: &Console,
) -> Result<Status, Failure> {
    let (program, mut shown) = (read(options)?, Ok(()));
    let synthesis = console.work(timeout.or(Some(DEFAULT_TIMEOUT)), |control| {
        rubevm::synthesise(&program, control, &mut |round| {
            if let Err(failure) = show(&round, console) {
                control.cancel();
                shown = Err(failure);
            }
        })
    });
    shown?;
    let word = match synthesis {
        Verdict::Safe(_) => "SOLVED",
        Verdict::Unsafe(()) => "NO SOLUTION",
        Verdict::Unknown(_) => synthesis.word(),
    };
    let mut answer = Answer::new(&synthesis, word);
    if let Verdict::Safe(holes) = synthesis {
        answer
            .lines
            .extend(HOLES.into_iter().zip(holes).map(|(name, value)| format!("{name} = {value}")));
        answer.object["solution"] = named(HOLES, holes);
        output.map(|output| output.write(program.filled(holes))).transpose()?;
    }
    answer.show(console)
}
