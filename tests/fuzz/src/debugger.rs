//! What a session reads: commands, expressions and recordings.

use crate::{accepted, briefly, elf, in_project};
use std::path::PathBuf;
use std::sync::LazyLock;
use strata_base::Control;
use strata_protocol::Command;
use strata_session::Session;
use strata_subject::{OpenOptions, PlatformKind, Subject};
use strata_subject::{SectionWriter, Sections, Tag};
use tempfile::NamedTempFile;

fn saved(contents: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().expect("a temporary file");
    std::fs::write(file.path(), contents).expect("the temporary file is writable");
    file
}

fn with_one_argument(file: impl Into<PathBuf>) -> OpenOptions {
    OpenOptions { args: Some("-5".into()), ..OpenOptions::new(file) }
}

fn call_of_walk() -> Subject {
    let file = saved(&elf::build("-static -O0 -g -mcmodel=medany -Wl,-Ttext=0x80000000"));
    let (function, platform) = (Some("walk".into()), Some(PlatformKind::Bare));
    let options = OpenOptions { function, platform, ..with_one_argument(file.path()) };
    Subject::load(&options).expect("the subject loads")
}

fn start(subject: Subject) -> Session {
    let arguments = subject.arguments().expect("the subject has one parameter");
    Session::start(subject, arguments).expect("the subject starts")
}

/// On a bare machine, which has no system call by which a command could reach the host.
pub fn session() -> Session {
    static SUBJECT: LazyLock<Subject> = LazyLock::new(call_of_walk);
    start(SUBJECT.clone())
}

/// Whether it could spell a command that uses a file or a target.
fn reaches_host(text: &str) -> bool {
    let text = text.to_lowercase();
    ["sa", "so", "loa", "$arg"].iter().any(|start| text.contains(start))
}

/// A command that may reach the host is only parsed.
fn execute(session: &mut Session, line: &str) -> bool {
    accepted(Command::read(line)).is_some_and(|command| {
        reaches_host(line)
            || accepted(session.execute(&command, &briefly()).map(|reply| reply.to_string()))
                .is_some()
    })
}

/// Says whether every line succeeded.
fn execute_all(session: &mut Session, script: &str) -> bool {
    let commands = strata_protocol::command::script_commands(script);
    commands.iter().take(12).filter(|(_, text)| !execute(session, text)).count() == 0
}

pub fn commands(input: &[u8]) -> bool {
    execute_all(&mut session(), &String::from_utf8_lossy(input))
}

pub fn property(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    accepted(strata_property::parse_goal("input", &text)).is_some()
        && execute_all(&mut session(), &format!("symbolize $a0 a\nprint {text}"))
}

/// Mutations would die on the checksums, so the input is also read as unpacked sections.
pub fn recording(input: &[u8]) -> bool {
    accepted(Sections::open(saved(input).into_file()));
    let Ok((is_format_1, sections)) = postcard::from_bytes::<Unpacked>(input) else { return false };
    let mut packed = Vec::new();
    let mut writer = SectionWriter::new(&mut packed).expect("memory is writable");
    let written = sections.iter().try_for_each(|(tag, bytes)| writer.put_bytes(*tag, bytes));
    written.and_then(|()| writer.finish()).expect("memory is writable");
    if is_format_1 {
        packed[strata_base::RECORDING_MAGIC.len()] = 1;
    }
    let file = saved(&packed);
    let session = accepted(Session::open(&OpenOptions::new(file.path()), &briefly()));
    session.is_some_and(|mut session| {
        execute_all(&mut session, "continue\nbacktrace\nlist\nreverse-stepi\ninfo branches")
    })
}

pub fn recording_seeds() -> Vec<Vec<u8>> {
    let abs = Subject::load(&with_one_argument(in_project("examples/abs.tril")));
    let subjects = [abs.expect("abs loads"), call_of_walk()];
    let record = |subject| {
        let mut session = start(subject);
        execute_all(&mut session, "stepi 2\nbookmark\nreverse-stepi\nset $a0 = 3\ncontinue");
        let mut packed = Vec::new();
        session.write_recording(&mut packed, &Control::default()).expect("the run can be saved");
        unpack(&packed)
    };
    let sample =
        std::fs::read(in_project("tests/recordings/process-v1.strata")).expect("it is there");
    subjects.map(record).into_iter().chain([unpack(&sample)]).collect()
}

/// Whether it is of format 1, and its sections.
type Unpacked = (bool, Vec<(Tag, Vec<u8>)>);

fn unpack(file: &[u8]) -> Vec<u8> {
    let sections = Sections::open(saved(file).into_file()).expect("a seed is whole");
    let contents =
        sections.iter().map(|it| (it.tag, it.bytes().expect("a seed is whole"))).collect();
    let unpacked: Unpacked = (sections.version == 1, contents);
    postcard::to_stdvec(&unpacked).expect("sections are plain data")
}

pub fn descriptions(input: &[u8]) -> bool {
    let file = saved(input);
    execute_all(
        &mut session(),
        &format!("types {}\nprint (long)5\nprint (long*)$sp", file.path().display()),
    )
}

/// A message from an editor.
pub fn framing(mut input: &[u8]) -> bool {
    accepted(strata_protocol::framing::read(&mut input)).flatten().is_some()
}
