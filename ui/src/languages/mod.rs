//! What the commands do with files in the languages above TRIL, and how their answers look.

pub mod l1;
pub mod rubevm;
pub mod rwb;

use serde_json::{Value, json};
use strata_base::Verdict;
use strata_languages::Course;
use strata_subject::OpenOptions;

use crate::console::Console;
use crate::options::{BadValue, parse_number};
use crate::status::{Failure, Status};

/// How to run a program in a language above TRIL.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Languages above TRIL")]
pub struct LanguageOptions {
    /// L1: how many steps to run [default: the core's count]
    #[arg(long, value_name = "N", value_parser = parse_number)]
    steps: Option<u64>,

    /// L1: the values that `input` takes, in order
    #[arg(long, value_name = "A,B,...", value_parser = parse_inputs)]
    inputs: Option<Inputs>,

    #[command(flatten)]
    pub width: Width,

    /// RWB: the events to start with, such as 'tick*1000 fire'
    #[arg(long, value_name = "EVENTS")]
    trace: Option<String>,
}

#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct Width {
    /// RubeVM: the width of an integer, up to 64 [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    pub bits: Option<u32>,
}

#[derive(Clone, Debug)]
struct Inputs(Vec<u64>);

fn parse_inputs(text: &str) -> Result<Inputs, BadValue> {
    let values = text.split(',').filter(|_| !text.trim().is_empty());
    values.map(parse_number).collect::<Result<_, _>>().map(Inputs)
}

impl LanguageOptions {
    pub fn apply(&self, options: OpenOptions) -> OpenOptions {
        let Self { steps, inputs, width, trace } = self.clone();
        let (inputs, trace) = (inputs.map(|inputs| inputs.0), trace.map(Course::Events));
        OpenOptions {
            language: strata_languages::Options { steps, inputs, bits: width.bits, trace },
            ..options
        }
    }
}

/// Refuses the first of these options that was given.
pub fn refuse_options(language: &str, options: &[(&str, bool)]) -> Result<(), Failure> {
    let given = options.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(option, _)| Err(format!("{option} does not apply to {language}").into()))
}

/// A verdict and its evidence, gathered as text and as JSON at once.
struct Answer {
    status: Status,
    lines: Vec<String>,
    object: Value,
}

impl Answer {
    fn new<Proof, Counterexample>(verdict: &Verdict<Proof, Counterexample>, word: &str) -> Self {
        let mut answer = Self {
            status: Status::of(verdict),
            lines: vec![word.to_owned()],
            object: json!({ "verdict": word }),
        };
        if let Verdict::Unknown(undecided) = verdict {
            answer.list("reasons", "reason", &undecided.reasons);
            answer.list("established", "established", &undecided.established);
        }
        answer
    }

    fn say(&mut self, topic: &str, value: impl Into<Value>) {
        let value = value.into();
        self.lines.push(format!(
            "{topic}: {}",
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        ));
        self.object[topic] = value;
    }

    fn list(&mut self, key: &str, topic: &str, texts: &[String]) {
        self.lines.extend(texts.iter().map(|text| format!("{topic}: {text}")));
        self.object[key] = texts.into();
    }

    fn show(self, console: &Console) -> Result<Status, Failure> {
        console.emit(self.lines.join("\n"), self.object).map(|()| self.status)
    }
}
