//! `strata dap`, as an editor drives it.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use strata_tests::target::Qemu;
use strata_tests::{Guest, Scratch, binary, debug, strata};

const SOURCE: &str = "#include <stdio.h>
struct node { long key; struct node *next; } two = {2}, one = {1, &two};
int slots[3000], total; volatile int spins;
void add(struct node *at, int times) {
    total += at->key * times;
}
int main(int count, char **words) {
    for (int i = 1; i <= 4; i++) add(&one, i);
    while (spins) add(&two, 0);
    printf(\"%s %d\\n\", words[count - 1], total);
    return total;
}
";

struct Editor {
    adapter: Child,
    output: BufReader<ChildStdout>,
    events: Vec<Value>,
    sent: u64,
}

impl Editor {
    fn start(how: &str, settings: Value) -> Self {
        let mut adapter = Command::new(binary())
            .arg("dap")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(adapter.stdout.take().unwrap());
        let mut editor = Self { adapter, output, events: Vec::new(), sent: 0 };
        assert_eq!(
            editor.ask("initialize", json!({ "adapterID": "strata" }))["supportsStepBack"],
            true
        );
        editor.ask(how, settings);
        editor.event("initialized");
        editor
    }

    fn read(&mut self) -> Value {
        let mut header = String::new();
        while !header.ends_with("\r\n\r\n") {
            assert!(self.output.read_line(&mut header).unwrap() > 0, "the adapter ended");
        }
        let length = header.trim().strip_prefix("Content-Length: ").unwrap().parse().unwrap();
        serde_json::from_reader((&mut self.output).take(length)).unwrap()
    }

    fn request(&mut self, command: &str, arguments: Value) -> Value {
        self.sent += 1;
        let body = json!({ "seq": self.sent, "type": "request", "command": command, "arguments": arguments }).to_string();
        write!(
            self.adapter.stdin.as_mut().unwrap(),
            "Content-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        loop {
            match self.read() {
                response if response["request_seq"] == self.sent => return response,
                event => self.events.push(event),
            }
        }
    }

    #[track_caller]
    fn ask(&mut self, command: &str, arguments: Value) -> Value {
        let response = self.request(command, arguments);
        assert_eq!(response["success"], true, "{response}");
        response["body"].clone()
    }

    fn event(&mut self, name: &str) -> Value {
        loop {
            if let Some(index) = self.events.iter().position(|event| event["event"] == name) {
                return self.events.remove(index)["body"].clone();
            }
            assert!(
                self.events.iter().all(|event| event["event"] != "terminated"),
                "no {name} in {:?}",
                self.events
            );
            let event = self.read();
            self.events.push(event);
        }
    }

    /// Makes a move, and gives why it ended.
    fn go(&mut self, command: &str) -> Value {
        self.ask(command, json!({ "threadId": 1 }));
        self.event("stopped")["reason"].clone()
    }

    fn break_at(&mut self, source: &Path, breakpoints: Value) -> Value {
        self.ask(
            "setBreakpoints",
            json!({ "source": { "path": source }, "breakpoints": breakpoints }),
        )["breakpoints"]
            .clone()
    }

    fn frame(&mut self) -> Value {
        self.ask("stackTrace", json!({ "threadId": 1 }))["stackFrames"][0].clone()
    }

    fn evaluate(&mut self, expression: &str, context: &str) -> Value {
        self.ask("evaluate", json!({ "expression": expression, "context": context }))
    }

    fn children(&mut self, parent: &Value) -> Value {
        self.ask("variables", json!({ "variablesReference": parent["variablesReference"] }))["variables"].clone()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.adapter.kill().and_then(|()| self.adapter.wait()).ok();
    }
}

#[test]
fn breakpoints_of_every_kind_stop_and_the_run_goes_back() {
    let source = Guest::text("edited.c", SOURCE);
    let mut editor = Editor::start(
        "launch",
        json!({ "program": Guest::linux(&source).build(), "args": ["sum is"] }),
    );
    let wanted = json!([{ "line": 5, "hitCondition": "3" }, { "line": 9, "logMessage": "100% of {total} {one}" }, { "line": 5, "condition": "absent" }]);
    let set = editor.break_at(&Path::new("/built/elsewhere").join("edited.c"), wanted);
    assert_eq!([0, 1, 2].map(|index| set[index]["verified"].clone()), [true, true, false]);
    assert_eq!(editor.go("configurationDone"), "breakpoint");
    assert_eq!(editor.evaluate("times", "watch")["result"], "3");
    assert_eq!(editor.frame()["source"]["path"], json!(source));

    editor.ask("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": "main" }] }));
    editor.break_at(
        Path::new("/built/elsewhere/edited.c"),
        json!([{ "line": 9, "logMessage": "100% of {total} {one}" }]),
    );
    assert_eq!(editor.go("reverseContinue"), "function breakpoint");
    let data = editor.ask("dataBreakpointInfo", json!({ "name": "total" }))["dataId"].clone();
    editor.ask(
        "setDataBreakpoints",
        json!({ "breakpoints": [{ "dataId": data, "condition": "total > 1" }] }),
    );
    assert_eq!(editor.go("continue"), "data breakpoint");
    assert_eq!(editor.evaluate("total", "hover")["result"], "3");

    editor.ask("setDataBreakpoints", json!({ "breakpoints": [] }));
    editor.ask("continue", json!({ "threadId": 1 }));
    assert_eq!(editor.event("exited")["exitCode"], 10);
    let output: String =
        editor.events.iter().filter_map(|event| event["body"]["output"].as_str()).collect();
    assert!(
        output.contains("100% of 10 {key = 1, next = 0x") && output.contains("sum is 10\n"),
        "{output}"
    );
}

#[test]
fn variables_unfold_and_change_and_a_run_is_paused_and_edited() {
    let source = Guest::text("edited.c", SOURCE);
    let mut editor = Editor::start("launch", json!({ "program": Guest::linux(&source).build() }));
    editor.break_at(&source, json!([{ "line": 5 }]));
    editor.go("configurationDone");
    let id = editor.frame()["id"].clone();
    let scopes = editor.ask("scopes", json!({ "frameId": id }))["scopes"].clone();
    let at = editor.children(&scopes[1])[0].clone();
    assert_eq!(at["type"], "struct node *");
    let next = editor.children(&at)[1].clone();
    assert_eq!(editor.children(&next)[0]["value"], "2");
    let change =
        json!({ "variablesReference": next["variablesReference"], "name": "key", "value": "-1" });
    assert_eq!(editor.ask("setVariable", change)["value"], "-1");
    let memory =
        editor.ask("readMemory", json!({ "memoryReference": next["memoryReference"], "count": 3 }));
    assert_eq!(memory["data"], "////");
    let slots = editor.evaluate("slots", "repl");
    let page = editor.ask(
        "variables",
        json!({ "variablesReference": slots["variablesReference"], "start": 2999, "count": 5 }),
    );
    assert_eq!(
        (&slots["indexedVariables"], &page["variables"][0]["name"]),
        (&json!(3000), &json!("[2999]"))
    );
    assert_eq!(
        editor.ask("completions", json!({ "text": "p at->n", "column": 8 }))["targets"][0]["label"],
        "next"
    );

    editor.evaluate("set spins = 1", "repl");
    editor.break_at(&source, json!([]));
    editor.ask("continue", json!({ "threadId": 1 }));
    assert_eq!(editor.go("pause"), "pause");
    assert_eq!(editor.request("scopes", json!({ "frameId": id }))["success"], false);
    editor.ask("continue", json!({ "threadId": 1 }));
    editor.break_at(&source, json!([{ "line": 5 }]));
    assert_eq!(editor.event("stopped")["reason"], "breakpoint");
    assert_eq!(editor.frame()["line"], 5);
}

#[test]
fn a_recording_brings_its_source_and_sail_is_a_source_too() {
    let (scratch, source) = (Scratch::new(), Guest::text("edited.c", SOURCE));
    debug(
        Guest::linux(&source).build(),
        &format!("continue; save {}", scratch.path("run").display()),
    )
    .output();
    let mut editor =
        Editor::start("launch", json!({ "program": scratch.path("run"), "stopAtExit": true }));
    editor.go("configurationDone");
    editor.break_at(&source, json!([{ "line": 11 }]));
    assert_eq!(editor.go("reverseContinue"), "breakpoint");
    let shown_line = |editor: &mut Editor| {
        let frame = editor.frame();
        let text =
            editor.ask("source", json!({ "sourceReference": frame["source"]["sourceReference"] }));
        let line = text["content"]
            .as_str()
            .unwrap()
            .lines()
            .nth(frame["line"].as_u64().unwrap() as usize - 1);
        (frame["source"]["name"].as_str().unwrap().to_owned(), line.unwrap().to_owned())
    };
    assert_eq!(shown_line(&mut editor).1, "    return total;");
    editor.evaluate("stratum sail", "repl");
    editor.event("stopped");
    assert_eq!(editor.go("stepIn"), "step");
    assert!(shown_line(&mut editor).0.ends_with(".sail"));
}

#[test]
fn each_thread_has_its_own_stack() {
    let source = Guest::text(
        "pair.c",
        "#include <pthread.h>
void *work(void *given) {
    return given;
}
int main(void) {
    pthread_t other; int own = 7;
    pthread_create(&other, 0, work, (void *)5);
    return pthread_join(other, 0) + own;
}
",
    );
    let mut editor = Editor::start("launch", json!({ "program": Guest::linux(&source).build() }));
    editor.break_at(&source, json!([{ "line": 3 }]));
    editor.ask("configurationDone", json!({}));
    assert_eq!(editor.event("stopped")["threadId"], 2);
    assert_eq!(editor.ask("threads", json!({}))["threads"].as_array().unwrap().len(), 2);
    let mut frame_of = |thread: u32, function: &str| {
        let frames = editor.ask("stackTrace", json!({ "threadId": thread }))["stackFrames"].clone();
        frames.as_array().unwrap().iter().find(|it| it["name"] == function).unwrap()["id"].clone()
    };
    let (work, main) = (frame_of(2, "work"), frame_of(1, "main"));
    for (frame, expression, value) in [(work, "(long)given", "5"), (main, "own", "7")] {
        assert_eq!(
            editor.ask("evaluate", json!({ "expression": expression, "frameId": frame }))["result"],
            value
        );
    }
    editor.ask("continue", json!({ "threadId": 2 }));
    assert_eq!(editor.event("exited")["exitCode"], 7);
}

#[test]
fn an_editor_attaches_to_a_target() {
    let source = Guest::text("edited.c", SOURCE);
    let elf = Guest::linux(&source).build();
    let qemu = Qemu::user(&[&elf]);
    let mut editor = Editor::start("attach", json!({ "target": qemu.socket, "program": elf }));
    editor.break_at(&source, json!([{ "line": 5, "condition": "times == 2" }]));
    assert_eq!(editor.go("configurationDone"), "entry");
    assert_eq!(editor.go("continue"), "breakpoint");
    assert_eq!(editor.evaluate("total", "watch")["result"], "1");
}

#[test]
fn bad_input_is_named() {
    strata!["dap"].stdin("continue\n").run().exits(2).complains("Content-Length");
    strata!["dap"].stdin("Content-Length: 99999999999\r\n\r\n").run().exits(2).complains("16 MiB");
    let launch =
        r#"{"seq":1,"type":"request","command":"launch","arguments":{"program":"absent"}}"#;
    let framed = format!("content-length: {}\n\n{launch}", launch.len());
    strata!["dap"].stdin(framed).run().success().prints("cannot read absent");
}
