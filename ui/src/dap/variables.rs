//! Frames, scopes and values. The numbers by which an editor knows them hold until the next stop.

use serde::Deserialize;
use serde_json::{Value, json};
use strata_protocol::command::{Format, Info, split_command};
use strata_protocol::values::{FrameRow, Printed, Shown, Variable};
use strata_protocol::{Command, Reply};

use super::debuggee::{Debuggee, Frame};
use super::wire::Answer;

/// The most children, and the most frames, in one response.
const MOST_ROWS: usize = 1000;

#[derive(Default)]
pub struct Handles {
    /// Each with whether it is the program's, and so has arguments.
    frames: Vec<(Frame, bool)>,
    parents: Vec<(Frame, Parent)>,
}

/// Something that has variables in it.
#[derive(Clone)]
enum Parent {
    Scope(Info),
    /// With the children that the editor has been given.
    Value(Shown, Vec<Variable>),
}

/// An expression for something that can be changed or watched, and the frame in which it means that.
#[derive(Clone)]
pub struct Lvalue {
    pub frame: Frame,
    pub expression: String,
    /// As the editor knows it.
    pub name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stack {
    thread_id: u32,
    #[serde(default)]
    start_frame: usize,
    #[serde(default)]
    levels: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InFrame {
    frame_id: usize,
}

#[derive(Default, Deserialize)]
pub struct Radix {
    #[serde(default)]
    hex: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Children {
    variables_reference: usize,
    filter: Option<String>,
    #[serde(default)]
    start: u64,
    #[serde(default)]
    count: u64,
    #[serde(default)]
    format: Radix,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Named {
    variables_reference: Option<usize>,
    frame_id: Option<usize>,
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluate {
    expression: String,
    frame_id: Option<usize>,
    pub context: Option<String>,
    #[serde(default)]
    format: Radix,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Typed {
    text: String,
    column: usize,
    frame_id: Option<usize>,
}

impl Radix {
    fn format(&self) -> Format {
        if self.hex { Format::Hex } else { Format::Natural }
    }
}

const STALE: &str = "that belongs to an earlier stop";

impl Handles {
    pub fn stack(&mut self, debuggee: &mut Debuggee, asked: Stack, first_column: u32) -> Answer {
        debuggee.select_innermost(Some(asked.thread_id))?;
        let levels = if asked.levels == 0 { MOST_ROWS } else { asked.levels };
        let limit = Some(asked.start_frame.saturating_add(levels));
        let Reply::Backtrace(stack) =
            debuggee.execute(&Command::Backtrace { limit, full: false })?
        else {
            return Err("there is no stack here".into());
        };
        let row = |(level, row): (usize, &FrameRow)| {
            self.frames.push((Frame { thread: asked.thread_id, level }, row.pc.is_some()));
            json!({
                "id": self.frames.len(),
                "name": row.function,
                "source": row.file.as_ref().map(|file| debuggee.source(file)),
                "line": row.line.map_or(0, |line| debuggee.line_to_editor(line)),
                "column": row.line.map_or(0, |_| first_column),
                "instructionPointerReference": row.pc.map(|pc| format!("{pc:#x}")),
            })
        };
        let frames: Vec<_> =
            stack.frames.iter().enumerate().skip(asked.start_frame).map(row).collect();
        // A total that is too high makes the editor ask for more.
        Ok(
            json!({ "stackFrames": frames, "totalFrames": stack.frames.len() + usize::from(stack.is_cut) }),
        )
    }

    fn frame(&self, id: usize) -> Answer<(Frame, bool)> {
        Ok(*self.frames.get(id.wrapping_sub(1)).ok_or(STALE)?)
    }

    /// With no frame, the innermost.
    fn enter(&self, debuggee: &mut Debuggee, id: Option<usize>) -> Answer<Frame> {
        let frame = match id {
            Some(id) => self.frame(id)?.0,
            None => Frame { thread: debuggee.thread(), level: 0 },
        };
        debuggee.select(frame).map(|()| frame)
    }

    fn parent(&self, debuggee: &mut Debuggee, reference: usize) -> Answer<(Frame, Parent)> {
        let (frame, parent) = self.parents.get(reference.wrapping_sub(1)).ok_or(STALE)?.clone();
        debuggee.select(frame).map(|()| (frame, parent))
    }

    fn reference(&mut self, frame: Frame, parent: Parent) -> usize {
        self.parents.push((frame, parent));
        self.parents.len()
    }

    pub fn scopes(&mut self, asked: InFrame) -> Answer {
        let (frame, has_arguments) = self.frame(asked.frame_id)?;
        let arguments = has_arguments.then_some(("Arguments", "arguments", Info::Args));
        let others = [
            ("Locals", "locals", Info::Locals),
            ("Registers", "registers", Info::Registers(Vec::new())),
        ];
        let scope = |(name, hint, topic)| {
            let reference = self.reference(frame, Parent::Scope(topic));
            json!({ "name": name, "presentationHint": hint, "variablesReference": reference, "expensive": false })
        };
        // Editors open the first scope.
        let [locals, registers] = others;
        let scopes: Vec<_> =
            [locals].into_iter().chain(arguments).chain([registers]).map(scope).collect();
        Ok(json!({ "scopes": scopes }))
    }

    pub fn variables(&mut self, debuggee: &mut Debuggee, asked: Children) -> Answer {
        let (frame, parent) = self.parent(debuggee, asked.variables_reference)?;
        let command = match &parent {
            Parent::Scope(topic) => Command::Info(topic.clone()),
            Parent::Value(shown, _) => {
                let tree = shown.tree().ok_or("it has no parts")?;
                let unwanted = if tree.length().is_some() { "named" } else { "indexed" };
                let count = match asked.count {
                    _ if asked.filter.as_deref() == Some(unwanted) => 0,
                    0 => MOST_ROWS as u64,
                    count => count.min(MOST_ROWS as u64),
                };
                Command::Unfold(
                    tree.value.clone().into(),
                    asked.start..asked.start.saturating_add(count),
                    asked.format.format(),
                )
            }
        };
        let variables = match debuggee.execute(&command)? {
            Reply::Variables(listed) => listed.variables,
            Reply::Registers { registers } => registers
                .into_iter()
                .map(|row| Variable::new(format!("${}", row.name), row.value))
                .collect(),
            _ => Vec::new(),
        };
        let row = |variable: &Variable| {
            let mut row = self.describe(frame, &variable.value, "value");
            row["name"] = variable.name.clone().into();
            if matches!(parent, Parent::Scope(_)) {
                row["evaluateName"] = variable.name.clone().into();
            }
            row
        };
        let rows: Vec<_> = variables.iter().map(row).collect();
        if let (_, Parent::Value(_, given)) = &mut self.parents[asked.variables_reference - 1] {
            given.extend(variables);
        }
        Ok(json!({ "variables": rows }))
    }

    /// The keys that every kind of value has. Its text goes under `key`.
    fn describe(&mut self, frame: Frame, shown: &Shown, key: &str) -> Value {
        let tree = shown.tree();
        let parent = tree
            .filter(|tree| tree.unfolds())
            .map(|_| self.reference(frame, Parent::Value(shown.clone(), Vec::new())));
        json!({
            key: format!("{shown:#}"),
            "type": tree.map(|tree| tree.value.type_name()),
            "variablesReference": parent.unwrap_or(0),
            "indexedVariables": tree.and_then(|tree| tree.length()).map(|length| length.min(i32::MAX as u64)),
            "memoryReference": tree.and_then(|tree| tree.memory()).map(|address| format!("{address:#x}")),
        })
    }

    pub fn place(&self, debuggee: &mut Debuggee, asked: Named) -> Answer<Lvalue> {
        let (frame, parent) = match asked.variables_reference {
            Some(reference) => self.parent(debuggee, reference)?,
            None => (self.enter(debuggee, asked.frame_id)?, Parent::Scope(Info::Locals)),
        };
        let expression = match parent {
            Parent::Scope(_) => asked.name.clone(),
            Parent::Value(_, children) => {
                let child = children
                    .iter()
                    .find(|child| child.name == asked.name)
                    .and_then(|child| child.value.tree());
                child
                    .and_then(|tree| tree.value.by_address())
                    .ok_or("it has no address of its own")?
            }
        };
        Ok(Lvalue { frame, expression, name: asked.name })
    }

    pub fn set_variable(&mut self, debuggee: &mut Debuggee, mut asked: Named) -> Answer {
        let value = asked.value.take().ok_or("`value` is missing")?;
        let Lvalue { frame, expression, .. } = self.place(debuggee, asked)?;
        debuggee.execute(&Command::Assign { place: expression.clone(), value })?;
        match debuggee.execute(&Command::Output(Format::Natural, expression))? {
            Reply::Value(Printed(now)) => Ok(self.describe(frame, &now.value, "value")),
            other => Ok(json!({ "value": other.to_string() })),
        }
    }

    /// Gives the body of the response, and the reply that it was made from.
    pub fn evaluate(
        &mut self,
        debuggee: &mut Debuggee,
        asked: &Evaluate,
        is_command: bool,
    ) -> Answer<(Value, Reply)> {
        let frame = self.enter(debuggee, asked.frame_id)?;
        let as_expression = Command::Output(asked.format.format(), asked.expression.clone());
        let line = asked.expression.trim();
        let as_command = |debuggee: &mut Debuggee| debuggee.execute(&Command::read(line)?);
        // A variable's name may be the beginning of a command's, or with more after it, a short name.
        let reply = match is_command {
            true if Command::is_built_in(split_command(line).0)
                && line.parse::<Command>().is_ok() =>
            {
                as_command(debuggee)
            }
            true => debuggee.execute(&as_expression).or_else(|first| {
                as_command(debuggee).map_err(|second| {
                    if Command::is_built_in(split_command(line).0) { second } else { first }
                })
            }),
            false => debuggee.execute(&as_expression),
        }?;
        let body = match &reply {
            Reply::Value(Printed(variable)) => self.describe(frame, &variable.value, "result"),
            other => {
                json!({ "result": strata_base::printable(&other.to_string()), "variablesReference": 0 })
            }
        };
        Ok((body, reply))
    }

    pub fn completions(
        &mut self,
        debuggee: &mut Debuggee,
        asked: Typed,
        first_column: u32,
    ) -> Answer {
        self.enter(debuggee, asked.frame_id)?;
        // Columns count UTF-16 units.
        let units: Vec<u16> = asked
            .text
            .encode_utf16()
            .take(asked.column.saturating_sub(first_column as usize))
            .collect();
        let line = String::from_utf16_lossy(&units);
        let completion = debuggee.session.complete(&line);
        let length = line[completion.start..].encode_utf16().count();
        let targets: Vec<_> = completion
            .candidates
            .iter()
            .map(|word| json!({ "label": word, "length": length }))
            .collect();
        Ok(json!({ "targets": targets }))
    }
}
