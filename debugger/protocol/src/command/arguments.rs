//! Readers for what follows the names of the commands that have no module of their own.

use super::mistake::MAX_EXAMINED;
use super::words::*;
use super::*;

pub(super) const MODES: &[&str] = &["concrete", "symbolic", "algebraic", "remote"];
pub(super) const STRATA: &[&str] = &["source", "l0", "tril", "machine", "sail", "rtl"];
pub(super) const TOPICS: &[&str] = &[
    "registers",
    "all-registers",
    "breakpoints",
    "events",
    "watchpoints",
    "signals",
    "bookmarks",
    "branches",
    "threads",
    "inferiors",
    "checkpoints",
    "digest",
    "locals",
    "args",
    "display",
    "functions",
    "variables",
    "symbol",
    "address",
    "source",
    "sharedlibrary",
    "line",
    "model",
    "frame",
    "stack",
];

pub(super) fn save(text: &str) -> Read {
    let file = |text| required(unquoted(text), "the file").map(|name| path(&name));
    match first_word(text) {
        (word, rest) if word.eq_ignore_ascii_case("breakpoints") => {
            file(rest).map(Command::SaveBreakpoints)
        }
        _ => file(text).map(Command::Save),
    }
}

pub(super) fn movement(text: &str, motion: Motion, direction: Direction) -> Read {
    Ok(Command::Move { motion, direction, count: maybe_number(text)?.unwrap_or(1) })
}

pub(super) fn step(text: &str) -> Read {
    if text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        return Ok(Command::StepEvent(text.to_owned()));
    }
    movement(text, Motion::Step, Direction::Forward)
}

pub(super) fn location(text: &str) -> Read<Location> {
    let text = unquoted(text);
    let is_line = |digits: &str| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit());
    Ok(if text.is_empty() {
        Location::Here
    } else if let Some(expression) = text.strip_prefix('*') {
        Location::Address(required(expression, "the address")?)
    } else if text.to_lowercase().starts_with("0x") {
        Location::Address(text.to_owned())
    } else if let Some(offset) = text.parse().ok().filter(|_| text.starts_with(['+', '-'])) {
        Location::Offset(offset)
    } else if is_line(text) {
        Location::Line(None, number(text)?)
    } else if let Some((file, line)) = text.rsplit_once(':').filter(|(_, line)| is_line(line)) {
        Location::Line(optional(unquoted(file)), number(line)?)
    } else {
        Location::Name(text.to_owned())
    })
}

pub(super) fn stated_location(text: &str) -> Read<Location> {
    location(&required(text, "the location")?)
}

pub(super) fn list(text: &str) -> Read {
    if text == "-" {
        return Ok(Command::ListBefore);
    }
    let range =
        text.rsplit_once(',').and_then(|(first, last)| Some((first, number(last.trim()).ok()?)));
    let (first, last) = range.map_or((text, None), |(first, last)| (first, Some(last)));
    Ok(Command::List(location(first)?, last))
}

pub(super) fn destination(text: &str) -> Read {
    let text = required(text, "the tick or bookmark")?;
    Ok(Command::Goto(match text.to_lowercase().as_str() {
        "start" | "begin" => Destination::Start,
        "end" => Destination::End,
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
            Destination::Tick(number(&text)?)
        }
        _ => Destination::Bookmark(unquoted(&text).to_owned()),
    }))
}

pub(super) fn bookmark(text: &str) -> Read {
    let name = unquoted(text);
    match destination(name) {
        Ok(Command::Goto(Destination::Bookmark(name))) => Ok(Command::Bookmark(Some(name))),
        _ if name.is_empty() => Ok(Command::Bookmark(None)),
        _ => Err(Mistake::BookmarkName(name.to_owned())),
    }
}

pub(super) fn breakpoint(text: &str, temporary: bool, hardware: bool) -> Read {
    let (place, condition) = with_condition(text)?;
    // A function may be called `thread`.
    let (place, thread) = match around(place, "thread") {
        (place, Some(digits)) if !digits.is_empty() => (place, Some(number(digits)?)),
        _ => (place, None),
    };
    Ok(Command::Break { location: location(place)?, condition, thread, temporary, hardware })
}

pub(super) fn watchpoint(text: &str, access: WatchAccess) -> Read {
    let (text, by_location, is_physical) = match first_word(text) {
        ("-l" | "-location", rest) => (rest, true, false),
        ("-physical", rest) => (rest, true, true),
        _ => (text, false, false),
    };
    let (expression, condition) = with_condition(text)?;
    Ok(Command::Watch {
        expression: required(expression, "the expression")?,
        access,
        by_location,
        is_physical,
        condition,
    })
}

pub(super) fn delete(text: &str) -> Read {
    let (word, rest) = first_word(text);
    match word.to_lowercase().as_str() {
        "bookmark" => Ok(Command::DeleteBookmark(required(unquoted(rest), "the bookmark")?)),
        "display" => numbers(rest).map(Command::Undisplay),
        "breakpoints" => numbers(rest).map(Command::Delete),
        _ => numbers(text).map(Command::Delete),
    }
}

pub(super) fn condition(text: &str) -> Read {
    let (id, formula) = first_word(text);
    Ok(Command::Condition(number(id)?, optional(formula)))
}

fn format_letter(letter: char) -> Read<Format> {
    Ok(match letter.to_ascii_lowercase() {
        'x' => Format::Hex,
        'z' => Format::PaddedHex,
        'd' => Format::Signed,
        'u' => Format::Unsigned,
        'o' => Format::Octal,
        't' => Format::Binary,
        'c' => Format::Char,
        'a' => Format::Address,
        'f' => Format::Float,
        's' => Format::String,
        'i' => Format::Instruction,
        'r' => Format::Raw,
        _ => return Err(Mistake::Format(letter)),
    })
}

pub(super) fn formatted(text: &str, command: fn(Format, String) -> Command) -> Read {
    let (letters, expression) = slash(text);
    let format = match letters.chars().collect::<Vec<_>>()[..] {
        [] => Format::Natural,
        [letter] => format_letter(letter)?,
        _ => return Err(Mistake::SeveralFormats(letters.to_owned())),
    };
    Ok(command(format, required(expression, "the expression")?))
}

/// As in GDB, `print PLACE = EXPR` assigns.
pub(super) fn print(text: &str) -> Read {
    let is_assignment = text.split_once('=').is_some_and(|(place, value)| {
        !text.starts_with('/')
            && !place.ends_with(['!', '<', '>', '\''])
            && !place.contains('"')
            && !value.starts_with('=')
    });
    if is_assignment { assignment(text) } else { formatted(text, Command::Print) }
}

pub(super) fn show(text: &str) -> Read {
    let topics = [Info::Results, Info::Conveniences];
    Ok(Command::Info(topics[one_of("topic", text, &["values", "convenience"])?].clone()))
}

pub(super) fn disassemble(text: &str) -> Read {
    let (letters, place) = slash(text);
    if let Some(letter) = letters.chars().find(|&letter| !"rsm".contains(letter)) {
        return Err(Mistake::DisassemblyOption(letter));
    }
    let (bits, source) = (letters.contains('r'), letters.contains(['s', 'm']));
    Ok(Command::Disassemble { place: optional(place), bits, source })
}

pub(super) fn backtrace(text: &str) -> Read {
    let is_full = |word: &&str| word.trim_start_matches('-').eq_ignore_ascii_case("full");
    let (full, rest): (Vec<_>, Vec<_>) = text.split_whitespace().partition(is_full);
    Ok(Command::Backtrace { limit: maybe_number(&rest.join(" "))?, full: !full.is_empty() })
}

pub(super) fn echo(text: &str) -> Read {
    Ok(Command::Script(Script::Echo(script::unescaped(unquoted(text)))))
}

pub(super) fn signal(text: &str, resumes: bool) -> Read {
    Ok(Command::Signal { signal: required(text, "the signal")?, resumes })
}

pub(super) fn record(text: &str) -> Read {
    let always = Command::Say("every run is recorded; `save FILE` keeps it".to_owned());
    nothing(text.trim_start_matches("full"), always)
}

pub(super) fn examine(text: &str) -> Read {
    let (letters, address) = slash(text);
    let (digits, letters) =
        letters.split_at(letters.find(|c: char| !c.is_ascii_digit()).unwrap_or(letters.len()));
    let count = maybe_number(digits)?.unwrap_or(1);
    if count > MAX_EXAMINED {
        return Err(Mistake::TooManyUnits(count));
    }
    let mut examine = Examine { count, format: None, unit: None, address: optional(address) };
    for letter in letters.chars() {
        match "bhwg".find(letter.to_ascii_lowercase()) {
            Some(log) => examine.unit = Some(1 << log),
            None => examine.format = Some(format_letter(letter)?),
        }
    }
    Ok(Command::Examine(examine))
}

pub(super) fn thread(text: &str) -> Read {
    let (word, mut rest) = first_word(text);
    if !word.eq_ignore_ascii_case("apply") {
        return maybe_number(text.trim()).map(Command::Thread);
    }
    let mut numbers = Vec::new();
    if first_word(rest).0.eq_ignore_ascii_case("all") {
        rest = first_word(rest).1;
    } else {
        while numbers.is_empty() || rest.starts_with(|first: char| first.is_ascii_digit()) {
            let (word, after) = first_word(rest);
            numbers.push(number(word)?);
            rest = after;
        }
    }
    // A command that applies another could nest without end.
    let command = required(rest, "the command")?;
    let is_nested = first_word(&command)
        .1
        .split_whitespace()
        .next()
        .is_some_and(|it| it.eq_ignore_ascii_case("apply"));
    if is_nested {
        nothing(&command, Command::When)
    } else {
        Ok(Command::InThreads(numbers, Box::new(command.parse::<Command>().map_err(Box::new)?)))
    }
}

pub(super) fn info(text: &str) -> Read {
    let (word, rest) = first_word(text);
    let topic = match word.to_lowercase().as_str() {
        "b" | "br" => "breakpoints",
        "f" => "frame",
        "l" => "locals",
        "s" => "stack",
        _ => TOPICS[one_of("topic", word, TOPICS)?],
    };
    let plain = |info| nothing(rest, Command::Info(info));
    match topic {
        "registers" => {
            let names =
                rest.split_whitespace().map(|name| name.trim_start_matches('$').to_lowercase());
            Ok(Command::Info(Info::Registers(names.collect())))
        }
        "all-registers" => plain(Info::AllRegisters),
        "breakpoints" | "watchpoints" => plain(Info::Breakpoints),
        "events" => plain(Info::Events),
        "signals" => plain(Info::Signals),
        "bookmarks" => plain(Info::Bookmarks),
        "branches" => plain(Info::Branches),
        "threads" => plain(Info::Threads),
        "inferiors" => plain(Info::Inferiors),
        "checkpoints" => plain(Info::Checkpoints),
        "digest" => plain(Info::Digest),
        "locals" => plain(Info::Locals),
        "args" => plain(Info::Args),
        "display" => plain(Info::Display),
        "functions" => Ok(Command::Info(Info::Functions(rest.to_owned()))),
        "variables" => Ok(Command::Info(Info::Variables(rest.to_owned()))),
        "address" => {
            Ok(Command::Print(Format::Address, format!("&{}", required(rest, "the name")?)))
        }
        "source" => plain(Info::Source),
        "sharedlibrary" => plain(Info::Libraries),
        "symbol" => Ok(Command::Info(Info::Symbol(required(rest, "the address")?))),
        "line" => Ok(Command::Info(Info::Line(location(rest)?))),
        "frame" => nothing(rest, Command::Frame(FrameChoice::Current)),
        "stack" => backtrace(rest),
        _ => plain(Info::Model),
    }
}

/// `PLACE = EXPR`, `PLACE += EXPR`, `PLACE++` and the like.
pub(super) fn assignment(text: &str) -> Read {
    for (suffix, operator) in [("++", '+'), ("--", '-')] {
        if let Some(place) = text.strip_suffix(suffix).filter(|place| !place.contains('=')) {
            return Ok(Command::Assign {
                place: required(place, "the place")?,
                value: format!("({place}) {operator} 1"),
            });
        }
    }
    if let Some((place, value)) = text.split_once('=') {
        let value = required(value, "the value")?;
        let compound = ["<<", ">>", "+", "-", "*", "/", "%", "&", "|", "^"]
            .into_iter()
            .find_map(|operator| Some((place.strip_suffix(operator)?, operator)));
        let (place, value) = match compound {
            Some((place, operator)) => (place, format!("({place}) {operator} ({value})")),
            None => (place, value),
        };
        return Ok(Command::Assign { place: required(place, "the place")?, value });
    }
    Err(Mistake::Missing("`=`"))
}

pub(super) fn mode(text: &str) -> Read {
    let modes = [Mode::Concrete, Mode::Symbolic, Mode::Algebraic, Mode::Remote];
    Ok(Command::Mode(
        optional(text)
            .map(|word| one_of("mode", &word, MODES))
            .transpose()?
            .map(|index| modes[index]),
    ))
}

pub(super) fn stratum(text: &str) -> Read {
    Ok(Command::Stratum(
        [
            StratumName::Source,
            StratumName::L0,
            StratumName::Tril,
            StratumName::Machine,
            StratumName::Sail,
            StratumName::Rtl,
        ][one_of("stratum", text, STRATA)?],
    ))
}

pub(super) fn symbolize(text: &str) -> Read {
    let is_name = |word: &str| {
        word.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && word.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    // The place may hold spaces, so the name and the size are taken from the right.
    let words: Vec<_> = text.split_whitespace().collect();
    let (place, name, bytes) = match words[..] {
        [ref place @ .., name, bytes]
            if !place.is_empty() && is_name(name) && number::<u64>(bytes).is_ok() =>
        {
            (place, Some(name), Some(number(bytes)?))
        }
        ["stdin", bytes] if !is_name(bytes) => (&words[..1], None, Some(number(bytes)?)),
        [ref place @ .., name] if !place.is_empty() && is_name(name) => (place, Some(name), None),
        _ => (&words[..], None, None),
    };
    let place = required(&place.join(" "), "the register or memory")?;
    Ok(Command::Reason(Reasoning::Symbolize { place, name: name.map(str::to_owned), bytes }))
}

pub(super) fn prove(text: &str) -> Read {
    let split = ["--requires", "requires", "given"]
        .into_iter()
        .map(|word| around(text, word))
        .find(|(_, after)| after.is_some());
    let (ensures, requires) = match split {
        // The precondition came first: `--requires P --ensures Q`.
        Some(("", Some(rest))) => match around(rest, "--ensures") {
            (requires, Some(ensures)) => (ensures, Some(requires)),
            (requires, None) => ("", Some(requires)),
        },
        Some(parts) => parts,
        None => (text, None),
    };
    let ensures = ensures.strip_prefix("--ensures").unwrap_or(ensures);
    let ensures = if ensures == "--terminates" { "terminates" } else { unquoted(ensures) };
    Ok(Command::Reason(Reasoning::Prove {
        ensures: required(ensures, "the property")?,
        requires: requires.map(|text| required(unquoted(text), "the precondition")).transpose()?,
    }))
}

pub(super) fn lockstep(text: &str) -> Read {
    let (mut steps, mut stride, mut adopt) = (None, false, false);
    for word in text.split_whitespace() {
        match word.trim_start_matches("--").to_lowercase().as_str() {
            "stride" => stride = true,
            "adopt" => adopt = true,
            "steps" => {}
            _ => steps = Some(number(word)?),
        }
    }
    Ok(Command::Target(TargetCommand::Lockstep { steps, stride, adopt }))
}
