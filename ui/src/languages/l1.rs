//! `run`, `compile --dump-ir` and `validate` on L1.

use serde_json::{Map, json};
use strata_base::Control;
use strata_jobs::RunStratum;
use strata_languages::Language;
use strata_languages::l1::{L1, Logged, Validation};
use strata_subject::{OpenOptions, Subject};

use super::Answer;
use crate::console::Console;
use crate::status::{Failure, Status};

const BYTES_IN_A_ROW: usize = 16;

fn load(options: &OpenOptions) -> Result<(Subject, std::sync::Arc<L1>), Failure> {
    let subject = Subject::load(options)?;
    let l1 = subject.written_in().ok_or("--dump-ir is only for .l1 files")?;
    Ok((subject, l1))
}

fn decimal(values: &[u64]) -> Vec<String> {
    values.iter().map(u64::to_string).collect()
}

/// With `logs`, the interpreter says on standard error what each step does.
pub fn run(
    options: &OpenOptions,
    stratum: RunStratum,
    logs: bool,
    control: &Control,
    console: &Console,
) -> Result<Status, Failure> {
    let (subject, l1) = load(options)?;
    let mut log = |logged: Logged| {
        if logs {
            console.note(logged);
        }
    };
    let observed = match strata_jobs::run_l1(&subject, &l1, stratum, control, &mut log)? {
        Ok(observed) => observed,
        Err(why) => {
            console.note(format_args!("strata: {why}, so the outcome is UNKNOWN"));
            return Ok(Status::Unknown);
        }
    };
    let (outputs, fields) = (
        decimal(&observed.outputs),
        l1.program.field_names().into_iter().zip(decimal(&observed.fields)),
    );
    let lines = std::iter::once(format!("outputs: {}", outputs.join(", ")))
        .chain(fields.clone().map(|(name, value)| format!("{name} = {value}")));
    let fields: Map<_, _> = fields.map(|(name, value)| (name, value.into())).collect();
    console.emit(
        lines.collect::<Vec<_>>().join("\n"),
        json!({ "status": 0, "outputs": outputs, "final": fields }),
    )?;
    Ok(Status::Success)
}

/// Prints the program at each stage of its lowering.
pub fn dump(options: &OpenOptions, console: &Console) -> Result<(), Failure> {
    let (subject, l1) = load(options)?;
    let row = |(index, bytes): (usize, &[u8])| {
        let bytes: String = bytes.iter().map(|byte| format!(" {byte:02x}")).collect();
        format!("{:04x}:{bytes}\n", index * BYTES_IN_A_ROW)
    };
    let code: String =
        subject.program.segments[0].data.chunks(BYTES_IN_A_ROW).enumerate().map(row).collect();
    let (ir, l0, tril) = (l1.program.to_string(), l1.l0.to_string(), l1.lowered().tril.text());
    let text = format!("; L1 IR\n{ir}\n; L0 IR\n{l0}\n; TRIL\n{tril}\n; machine code\n{code}");
    console.emit(text, json!({ "l1": ir, "l0": l0, "tril": tril, "code": code }))
}

pub fn report(validation: &Validation, console: &Console) -> Result<Status, Failure> {
    let mut answer = Answer::new(&validation.verdict, validation.verdict.word());
    if let Some(difference) = validation.verdict.counterexample() {
        answer.say("steps", difference.run.steps);
        if !difference.run.inputs.is_empty() {
            answer.say("inputs", decimal(&difference.run.inputs).join(","));
        }
    }
    validation.evidence.iter().for_each(|(topic, text)| answer.say(topic, text.as_str()));
    answer.list("fields", "field", &validation.homes);
    if validation.verdict.is_safe() {
        let assumed =
            "the memory, the inputs, the outputs and the stack are aligned, apart and large enough";
        answer.list("assumes", "assumes", &[assumed.to_owned()]);
    }
    answer.object["states"] = validation.states.into();
    answer.object["regions"] = validation.regions.into();
    answer.show(console)
}
