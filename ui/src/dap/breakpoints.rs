//! Breakpoints of every kind. An editor sends each kind as a whole list, which replaces the last.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use strata_protocol::command::{Event, Location, Printf, Setting, Stopping, WatchAccess};
use strata_protocol::{Command, Confirmation, Reply};

use super::code::address;
use super::debuggee::Debuggee;
use super::variables::Lvalue;
use super::wire::Answer;

pub const FILTERS: [(&str, &str); 4] = [
    ("throw", "C++: on throw"),
    ("catch", "C++: on catch"),
    ("panic", "Rust: on panic"),
    ("signal", "Any signal"),
];

#[derive(Default)]
pub struct Breakpoints {
    lists: HashMap<Kind, Vec<Set>>,
    /// What `dataBreakpointInfo` has offered. An id is a position here.
    offers: Vec<Lvalue>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Kind {
    Lines(String),
    Functions,
    Instructions,
    Events,
    Data,
}

/// One that the session has.
struct Set {
    wanted: Wanted,
    id: u32,
    location: Option<Location>,
    /// False while it waits for a library.
    is_placed: bool,
}

/// The fields of every kind.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Wanted {
    line: u32,
    name: String,
    instruction_reference: String,
    offset: i64,
    data_id: String,
    access_type: Option<String>,
    condition: Option<String>,
    hit_condition: Option<String>,
    log_message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct List {
    source: Source,
    breakpoints: Vec<Wanted>,
    filters: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    path: Option<String>,
    source_reference: usize,
}

/// The command that sets one, and its place in the code.
type Plan = (Command, Option<Location>);

impl Breakpoints {
    pub fn set_on_lines(&mut self, debuggee: &mut Debuggee, list: List) -> Answer {
        let referred = debuggee.file_of(list.source.source_reference).map(|file| file.to_string());
        let path = referred.or(list.source.path).ok_or("the source has no path")?;
        let file = known_part(debuggee, &path);
        self.replace(debuggee, Kind::Lines(path), list.breakpoints, |debuggee, wanted| {
            in_code(
                Location::Line(Some(file.clone()), debuggee.line_from_editor(wanted.line)),
                wanted,
            )
        })
    }

    pub fn set_on_functions(&mut self, debuggee: &mut Debuggee, list: List) -> Answer {
        self.replace(debuggee, Kind::Functions, list.breakpoints, |_, wanted| {
            in_code(Location::Name(wanted.name.clone()), wanted)
        })
    }

    pub fn set_on_instructions(&mut self, debuggee: &mut Debuggee, list: List) -> Answer {
        self.replace(debuggee, Kind::Instructions, list.breakpoints, |_, wanted| {
            let address = address(&wanted.instruction_reference, wanted.offset)?;
            in_code(Location::Address(format!("{address:#x}")), wanted)
        })
    }

    pub fn set_on_events(&mut self, debuggee: &mut Debuggee, list: List) -> Answer {
        let wanted =
            list.filters.into_iter().map(|name| Wanted { name, ..Wanted::default() }).collect();
        self.replace(debuggee, Kind::Events, wanted, |_, wanted| {
            let event = match wanted.name.as_str() {
                "throw" => Event::Throw,
                "catch" => Event::Catch,
                "signal" => Event::Signal(Vec::new()),
                "panic" => return in_code(Location::Name("rust_panic".to_owned()), wanted),
                other => return Err(format!("there is no filter `{other}`").into()),
            };
            Ok((
                Command::Stopping(Stopping::Catch { event, condition: None, temporary: false }),
                None,
            ))
        })
    }

    pub fn offer_data(&mut self, place: Answer<Lvalue>) -> Value {
        let place = match place {
            Ok(place) => place,
            Err(refusal) => return json!({ "dataId": null, "description": refusal.0 }),
        };
        let offer = json!({
            "dataId": self.offers.len().to_string(), "description": place.name, "accessTypes": ["write", "read", "readWrite"],
        });
        self.offers.push(place);
        offer
    }

    pub fn set_on_data(&mut self, debuggee: &mut Debuggee, list: List) -> Answer {
        let offers = self.offers.clone();
        self.replace(debuggee, Kind::Data, list.breakpoints, |debuggee, wanted| {
            let place = wanted.data_id.parse().ok().and_then(|index: usize| offers.get(index));
            let place = place.ok_or("that belongs to an earlier session")?;
            debuggee.select(place.frame)?;
            let access = match wanted.access_type.as_deref() {
                Some("read") => WatchAccess::Read,
                Some("readWrite") => WatchAccess::Any,
                _ => WatchAccess::Change,
            };
            Ok((
                Command::Watch {
                    is_physical: false,
                    expression: place.expression.clone(),
                    access,
                    by_location: false,
                    condition: None,
                },
                None,
            ))
        })
    }

    /// Those that are wanted again stay as they are, with their numbers and their counts of hits.
    fn replace(
        &mut self,
        debuggee: &mut Debuggee,
        kind: Kind,
        wanted: Vec<Wanted>,
        plan: impl Fn(&mut Debuggee, &Wanted) -> Answer<Plan>,
    ) -> Answer {
        let alive: Vec<u32> = debuggee.session.breakpoints().iter().map(|row| row.id).collect();
        let mut old = self.lists.remove(&kind).unwrap_or_default();
        old.retain(|set| alive.contains(&set.id));
        let (mut kept, mut rows) = (Vec::new(), Vec::new());
        for wanted in wanted {
            let same =
                old.iter().position(|set| set.wanted == wanted).map(|index| Ok(old.remove(index)));
            match same.unwrap_or_else(|| {
                plan(debuggee, &wanted).and_then(|plan| add(debuggee, wanted, plan))
            }) {
                Ok(mut set) => {
                    rows.push(set.describe(debuggee));
                    kept.push(set);
                }
                Err(refusal) => rows
                    .push(json!({ "verified": false, "reason": "failed", "message": refusal.0 })),
            }
        }
        self.lists.insert(kind, kept);
        if !old.is_empty() {
            debuggee.execute(&Command::Delete(old.iter().map(|set| set.id).collect()))?;
        }
        Ok(json!({ "breakpoints": rows }))
    }

    /// The events for those whose library has come.
    pub fn placed_since(&mut self, debuggee: &mut Debuggee) -> Vec<Value> {
        let waiting = self.lists.values_mut().flatten().filter(|set| !set.is_placed);
        let changed = |set: &mut Set| Some(set.describe(debuggee)).filter(|_| set.is_placed);
        waiting
            .filter_map(changed)
            .map(|row| json!({ "reason": "changed", "breakpoint": row }))
            .collect()
    }

    /// What the protocol calls a stop at this one.
    pub fn reason_of(&self, id: u32) -> &'static str {
        match self.lists.iter().find(|(_, sets)| sets.iter().any(|set| set.id == id)) {
            Some((Kind::Functions, _)) => "function breakpoint",
            Some((Kind::Instructions, _)) => "instruction breakpoint",
            Some((Kind::Events, _)) => "exception",
            _ => "breakpoint",
        }
    }
}

impl Set {
    fn describe(&mut self, debuggee: &mut Debuggee) -> Value {
        let address = match self.location.as_ref().map(|location| debuggee.session.locate(location))
        {
            Some(Err(error)) => {
                return json!({ "id": self.id, "verified": false, "reason": "pending", "message": error.to_string() });
            }
            Some(Ok(addresses)) => addresses.first().copied(),
            None => None,
        };
        self.is_placed = true;
        let place = address.and_then(|address| debuggee.session.line_at(address));
        // The first instruction of a line can be that of a call inlined there, from any file.
        let line = match &self.location {
            Some(Location::Line(Some(file), wanted)) => {
                let own = place.filter(|place| {
                    Path::new(&*place.file).ends_with(file) && place.line >= *wanted
                });
                Some(own.map_or(*wanted, |place| place.line))
            }
            _ => None,
        };
        json!({
            "id": self.id,
            "verified": true,
            "line": line.map(|line| debuggee.line_to_editor(line)),
            "instructionReference": address.map(|address| format!("{address:#x}")),
        })
    }
}

/// The longest end of a path that names a source file of the program, which may have been built elsewhere.
fn known_part(debuggee: &mut Debuggee, path: &str) -> String {
    let mut ends = std::iter::successors(Some(path), |end| Some(end.split_once('/')?.1));
    let is_known =
        |end: &&str| debuggee.session.locate(&Location::Line(Some((*end).to_owned()), 1)).is_ok();
    ends.find(is_known).unwrap_or(path).to_owned()
}

fn in_code(location: Location, wanted: &Wanted) -> Answer<Plan> {
    let command = match wanted.log_message.as_deref().filter(|message| !message.is_empty()) {
        Some(message) => {
            Command::Stopping(Stopping::Printf(location.clone(), log_format(message)?))
        }
        None => Command::Break {
            location: location.clone(),
            condition: None,
            thread: None,
            temporary: false,
            hardware: false,
        },
    };
    Ok((command, Some(location)))
}

/// A message has expressions in braces.
fn log_format(mut message: &str) -> Answer<Printf> {
    let (mut format, mut arguments) = (String::new(), Vec::new());
    while let Some((words, rest)) = message.split_once('{') {
        let (expression, rest) = rest.split_once('}').ok_or("a `{` is never closed")?;
        format += &(words.replace('%', "%%") + "%V");
        arguments.push(expression.to_owned());
        message = rest;
    }
    Ok(Printf { format: format + &message.replace('%', "%%") + "\n", arguments })
}

fn add(debuggee: &mut Debuggee, wanted: Wanted, (command, location): Plan) -> Answer<Set> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let first_hit = given(&wanted.hit_condition).map(|text| {
        let count = text.trim().trim_start_matches(">=").trim().parse::<u64>();
        count.map_err(
            |_| "a hit count is written N or >=N, and stops at that hit and all later ones",
        )
    });
    let first_hit = first_hit.transpose()?;
    // The editor's files may be those of a library that is yet to be loaded.
    debuggee.execute(&Command::Set(Setting::PendingBreakpoints(true)))?;
    let id = match &debuggee.execute(&command)? {
        Reply::Confirmed(done) if let Confirmation::BreakpointSet { breakpoint } = &**done => {
            breakpoint.id
        }
        _ => return Err("the breakpoint was not set".into()),
    };
    let condition =
        given(&wanted.condition).map(|condition| Command::Condition(id, Some(condition)));
    let count = first_hit.map(|hit| Command::Stopping(Stopping::Ignore(id, hit.saturating_sub(1))));
    for command in condition.into_iter().chain(count) {
        debuggee
            .execute(&command)
            .inspect_err(|_| drop(debuggee.execute(&Command::Delete(vec![id]))))?;
    }
    Ok(Set { wanted, id, location, is_placed: false })
}
