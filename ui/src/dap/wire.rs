//! The protocol's messages: requests, responses and events.

use std::io::{self, BufRead};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::{Value, json};
use strata_protocol::framing;

use crate::console::Console;

#[derive(Deserialize)]
pub struct Request {
    pub seq: u64,
    pub command: String,
    #[serde(default)]
    pub arguments: Value,
}

/// Why a request failed, for the editor to show.
pub struct Refusal(pub String);

impl<E: std::fmt::Display> From<E> for Refusal {
    fn from(cause: E) -> Self {
        Self(cause.to_string())
    }
}

/// The body of a response.
pub type Answer<T = Value> = Result<T, Refusal>;

/// The next request, or nothing at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Request>> {
    let invalid = |cause| io::Error::other(format!("a message is not a request: {cause}"));
    framing::read(input)?.map(|body| serde_json::from_slice(&body).map_err(invalid)).transpose()
}

/// Numbers the messages of every thread in the order that they are written.
#[derive(Clone)]
pub struct Sender {
    console: Console,
    sent: Arc<Mutex<u64>>,
}

impl Sender {
    pub fn new(console: &Console) -> Self {
        Self { console: console.clone(), sent: Arc::default() }
    }

    pub fn respond(&self, request: &Request, answer: Answer) {
        let mut response = json!({
            "type": "response", "request_seq": request.seq, "command": request.command, "success": answer.is_ok(),
        });
        response["body"] = answer.unwrap_or_else(|Refusal(cause)| {
            response["message"] = cause.into();
            json!({})
        });
        self.send(response);
    }

    pub fn event(&self, name: &str, body: Value) {
        self.send(json!({ "type": "event", "event": name, "body": body }));
    }

    /// A line for the editor's console.
    pub fn remark(&self, text: &str) {
        self.output("console", &format!("{text}\n"));
    }

    pub fn output(&self, category: &str, text: &str) {
        self.event(
            "output",
            json!({ "category": category, "output": strata_base::printable(text) }),
        );
    }

    fn send(&self, mut message: Value) {
        let mut sent = self.sent.lock().expect("a panic ends the process");
        *sent += 1;
        message["seq"] = (*sent).into();
        let body = without_nulls(message).to_string();
        // An editor that has gone closes the input too, which ends the adapter.
        self.console.bytes(framing::framed(&body).as_bytes()).ok();
    }
}

/// The protocol leaves out what is not known. Only `dataId` may be null.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let known =
                fields.into_iter().filter(|(key, value)| !value.is_null() || key == "dataId");
            known.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
