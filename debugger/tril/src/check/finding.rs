//! A verdict with its evidence, as lines and as JSON.

use serde_json::{Value, json};
use std::collections::BTreeMap;
use strata_base::Verdict;
use strata_program::{Argument, Type, format_buffer};
use strata_smt::Certificate;

/// What a function is run on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Input {
    pub names: Vec<String>,
    pub arguments: Vec<Argument>,
    /// The bytes outside the arguments' own buffers that matter.
    pub memory: BTreeMap<u64, u8>,
    /// What else the run needs, as names and values.
    pub circumstances: Vec<(String, String)>,
}

impl Input {
    /// As `--args` takes them.
    pub fn args(&self) -> String {
        self.arguments.iter().map(Argument::to_string).collect::<Vec<_>>().join(",")
    }

    /// On one line, such as `x: -5, n: 3`.
    pub fn brief(&self) -> String {
        let parts: Vec<_> = self
            .named(Argument::to_string)
            .map(|(name, value)| format!("{name}: {value}"))
            .collect();
        if parts.is_empty() { "the only input".to_owned() } else { parts.join(", ") }
    }

    pub fn json(&self) -> Value {
        self.named(strata_algebraic::spelt).collect()
    }

    /// Each run of adjacent bytes of memory, with its name.
    fn stretches(&self) -> Vec<(String, String)> {
        let bytes: Vec<_> = self.memory.iter().collect();
        let show = |run: &[(&u64, &u8)]| {
            let contents: Vec<u8> = run.iter().map(|(_, byte)| **byte).collect();
            (format!("memory at {:#x}", run[0].0), format_buffer(&Type::unsigned(8), &contents))
        };
        bytes.chunk_by(|a, b| a.0 + 1 == *b.0).map(show).collect()
    }

    fn named(&self, spell: fn(&Argument) -> String) -> impl Iterator<Item = (String, String)> {
        self.names
            .iter()
            .cloned()
            .zip(self.arguments.iter().map(spell))
            .chain(self.stretches())
            .chain(self.circumstances.clone())
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    /// The input on which the two sides differ.
    pub input: Option<Input>,
    /// The values of the holes, which a synthesis found.
    pub solution: Option<Input>,
    /// What is said in place of the verdict's own word.
    pub(crate) headline: Option<&'static str>,
    /// Set if one was asked for and there is a proof.
    pub certificate: Option<Certificate>,
    /// By topic: a text, or a list of texts.
    evidence: Vec<(&'static str, Value)>,
}

impl Finding {
    pub(crate) fn new(verdict: Verdict) -> Self {
        Self {
            verdict,
            input: None,
            solution: None,
            headline: None,
            certificate: None,
            evidence: Vec::new(),
        }
    }

    pub(crate) fn say(&mut self, topic: &'static str, text: impl Into<String>) {
        self.evidence.push((topic, Value::String(text.into())));
    }

    pub(crate) fn list(&mut self, topic: &'static str, texts: impl IntoIterator<Item = String>) {
        self.evidence.push((topic, texts.into_iter().collect()));
    }

    fn word(&self) -> &'static str {
        self.headline.unwrap_or(self.verdict.word())
    }

    /// Each piece of evidence with its topic.
    fn topics(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.evidence.iter().flat_map(|(topic, value)| {
            let texts = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            texts.iter().filter_map(|text| Some((*topic, text.as_str()?)))
        })
    }

    /// The verdict, then a line for each input of a counterexample, then the evidence.
    pub fn lines(&self) -> Vec<String> {
        let inputs = self
            .input
            .iter()
            .chain(&self.solution)
            .flat_map(|input| input.named(strata_algebraic::explained));
        std::iter::once(self.word().to_owned())
            .chain(inputs.map(|(name, value)| format!("{name} = {value}")))
            .chain(self.topics().map(|(topic, text)| format!("{topic}: {text}")))
            .collect()
    }

    pub fn json(&self) -> Value {
        let mut object = json!({ "verdict": self.word() });
        if let Some(input) = &self.input {
            object["counterexample"] = input.json();
            object["args"] = input.args().into();
        }
        if let Some(solution) = &self.solution {
            object["solution"] = solution.json();
        }
        for (topic, value) in &self.evidence {
            object[topic] = value.clone();
        }
        object
    }
}
