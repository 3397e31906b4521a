//! Every command's name, spelling and reader. Parsing, completion and help all come from this table.

use super::arguments::*;
use super::parse::{ParseError, find};
use super::words::*;
use super::{
    Command, FrameChoice, Info, Motion, Reasoning, Script, Stopping, TargetCommand, WatchAccess,
    query, script, stopping,
};
use crate::Direction::{Backward, Forward};
use crate::Report;

/// One row of the table of commands.
#[derive(Debug)]
pub struct CommandSpec {
    /// The heading that `help` puts it under.
    pub group: &'static str,
    /// The full name. Any beginning that no other command shares will also do.
    pub name: &'static str,
    /// Short names, GDB's among them.
    pub aliases: &'static [&'static str],
    /// How its arguments are spelt.
    pub arguments: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    pub(super) read: fn(&str) -> Read,
}

impl CommandSpec {
    /// The name with its arguments.
    pub fn usage(&self) -> String {
        let gap =
            if self.arguments.is_empty() || self.arguments.starts_with("[/") { "" } else { " " };
        format!("{}{gap}{}", self.name, self.arguments)
    }
}

/// The reply to `help`, for one command or for all.
pub fn help(command: Option<&str>) -> Result<Report, ParseError> {
    let row = |spec: &CommandSpec| [spec.usage(), spec.aliases.join(" "), spec.summary.to_owned()];
    if let Some(word) = command {
        return Ok(
            Report::default().table(["Command", "Short", "What it does"], [row(find(word)?)])
        );
    }
    let groups = COMMANDS.chunk_by(|a, b| a.group == b.group);
    Ok(groups.fold(Report::default(), |report, group| {
        report.table([group[0].group, "", ""], group.iter().map(row))
    }))
}

macro_rules! commands {
    ($($group:literal { $($name:literal $aliases:tt $arguments:literal $summary:literal => $read:expr;)* })*) => {
        &[$($(CommandSpec {
            group: $group, name: $name, aliases: &$aliases, arguments: $arguments, summary: $summary, read: $read,
        },)*)*]
    };
}

/// Every command, in the order that `help` lists them.
pub static COMMANDS: &[CommandSpec] = commands! {
    "Moving" {
        "step" ["s"] "[N|EVENT]" "One tree, line, instruction or Sail expression, into calls"
            => super::arguments::step;
        "next" ["n"] "[N]" "The same, over calls"
            => |text| movement(text, Motion::Next, Forward);
        "finish" ["fin"] "" "Run until the function returns"
            => |text| movement(text, Motion::Finish, Forward);
        "continue" ["c", "fg"] "[N]" "Run to a breakpoint, a watchpoint or the end"
            => |text| movement(text, Motion::Continue, Forward);
        "stepi" ["si"] "[N]" "One instruction"
            => |text| movement(text, Motion::StepInstruction, Forward);
        "nexti" ["ni"] "[N]" "One instruction, over calls"
            => |text| movement(text, Motion::NextInstruction, Forward);
        "stepn" ["sn"] "[N]" "Evaluate one TRIL node, and show its value"
            => |text| movement(text, Motion::StepNode, Forward);
        "reverse-step" ["rs"] "[N]" "Undo a step"
            => |text| movement(text, Motion::Step, Backward);
        "reverse-next" ["rn"] "[N]" "Step back, over calls"
            => |text| movement(text, Motion::Next, Backward);
        "reverse-finish" ["rf"] "" "Go back to the call of this function"
            => |text| movement(text, Motion::Finish, Backward);
        "reverse-continue" ["rc"] "[N]" "Run back to a breakpoint, a watchpoint or the start"
            => |text| movement(text, Motion::Continue, Backward);
        "reverse-stepi" ["rsi"] "[N]" "Undo an instruction"
            => |text| movement(text, Motion::StepInstruction, Backward);
        "reverse-nexti" ["rni"] "[N]" "Undo an instruction, over calls"
            => |text| movement(text, Motion::NextInstruction, Backward);
        "reverse-stepn" ["rsn"] "[N]" "Undo a TRIL node"
            => |text| movement(text, Motion::StepNode, Backward);
        "until" ["u"] "[LOCATION]" "Run to a location in this call, or its return; alone, out of a loop"
            => |text| location(text).map(Command::Until);
        "advance" ["adv"] "LOCATION" "Run to a location in any call, or this one's return"
            => |text| location(text).map(|to| if to == super::Location::Here { Command::Until(to) } else { Command::Advance(to) });
        "skip" [] "FUNCTION | -rfu REGEX | delete" "Have step pass over these functions"
            => stopping::skip;
        "signal" [] "SIGNAL" "Continue with a signal; 0 takes away the one that is due"
            => |text| signal(text, true);
        "queue-signal" [] "SIGNAL" "The same, at the next move"
            => |text| signal(text, false);
        "run" ["r"] "" "Go back to the start and continue"
            => |text| nothing(text, Command::Run);
        "start" [] "" "Go back to the start and run to main"
            => |text| nothing(text, Command::Start);
        "starti" [] "" "Go back to the first instruction"
            => |text| nothing(text, Command::Goto(super::Destination::Start));
        "goto" [] "TICK|BOOKMARK|start|end" "Go to a moment"
            => destination;
        "when" [] "" "Show the present moment"
            => |text| nothing(text, Command::When);
        "bookmark" [] "[NAME]" "Name the present moment"
            => bookmark;
        "branch" [] "N" "Go to another branch of history; 0 is the original run"
            => |text| number(text).map(Command::Branch);
    }
    "Threads" {
        "thread" [] "[N] | apply N...|all COMMAND" "Choose the thread that is shown and stepped"
            => thread;
        "inferior" [] "[N]" "Choose a process"
            => |text| maybe_number(text.trim()).map(Command::Inferior);
    }
    "Strata" {
        "descend" [] "" "Go down: source, machine, Sail"
            => |text| nothing(text, Command::Descend);
        "ascend" [] "" "Go up: Sail, machine, source"
            => |text| nothing(text, Command::Ascend);
        "stratum" [] "source|machine|sail|rtl" "Go to a stratum"
            => stratum;
        "trace" [] "" "List the lines of Sail that the next instruction runs"
            => |text| nothing(text, Command::Trace);
        "why" [] "" "Explain a trap, or why the compiler emitted this instruction"
            => |text| nothing(text, Command::Why);
    }
    "Stopping" {
        "break" ["b", "br", "bre"] "[LOCATION] [thread N] [if P]" "Stop at a function, FILE:LINE or *ADDRESS"
            => |text| breakpoint(text, false, false);
        "tbreak" ["tb"] "[LOCATION] [if P]" "Stop there once"
            => |text| breakpoint(text, true, false);
        "hbreak" ["hb"] "[LOCATION] [if P]" "Stop there, with a target's hardware breakpoint"
            => |text| breakpoint(text, false, true);
        "rbreak" [] "REGEX" "Stop at each function whose name matches"
            => |text| Ok(Command::Stopping(Stopping::Matching(required(text, "the pattern")?)));
        "dprintf" [] "LOCATION,\"FORMAT\",EXPR..." "Print there, and go on"
            => stopping::dprintf;
        "catch" [] "EVENT [if P]" "Stop at a syscall, signal, throw, rethrow, catch or load"
            => |text| stopping::catch(text, false);
        "tcatch" [] "EVENT [if P]" "Stop at it once"
            => |text| stopping::catch(text, true);
        "handle" [] "SIGNAL... [no]stop [no]pass" "Say whether a signal stops, and reaches the program"
            => stopping::handle;
        "watch" ["wa"] "[-l|-physical] EXPR [if P]" "Stop when a register or memory changes"
            => |text| watchpoint(text, WatchAccess::Change);
        "rwatch" [] "EXPR [if P]" "Stop when memory is read"
            => |text| watchpoint(text, WatchAccess::Read);
        "awatch" [] "EXPR [if P]" "Stop when memory is read or written"
            => |text| watchpoint(text, WatchAccess::Any);
        "condition" ["cond"] "N [P]" "Change or remove a condition"
            => condition;
        "ignore" [] "N COUNT" "Pass over a breakpoint's next hits"
            => stopping::ignore;
        "commands" [] "[N...] ... end" "Run these lines at each hit"
            => stopping::commands;
        "clear" [] "[LOCATION]" "Remove the breakpoints at a location"
            => |text| location(text).map(Command::Clear);
        "enable" [] "[N...]" "Turn breakpoints on"
            => |text| Ok(Command::Enable(numbers(text)?, true));
        "disable" ["dis"] "[N...]" "Turn breakpoints off"
            => |text| Ok(Command::Enable(numbers(text)?, false));
        "delete" ["d", "del"] "[N...] | bookmark NAME" "Remove breakpoints, or a bookmark"
            => delete;
    }
    "Looking" {
        "print" ["p", "pri", "prin", "inspect"] "[/F] EXPR" "Show a value; F is one of x z d u o t c a f s r"
            => print;
        "output" [] "[/F] EXPR" "The same, without keeping it as $1, $2 and so on"
            => |text| formatted(text, Command::Output);
        "show" [] "values|convenience" "List the last results, or the variables that were set"
            => show;
        "call" [] "EXPR" "Call the program's functions; history stays as it was"
            => |text| required(text, "the expression").map(Command::Call);
        "history" [] "calls F | writes EXPR | syscalls | races | LOCATION EXPR" "List every such moment of the run; takes `if P`"
            => query::history;
        "x" [] "[/NFU] [EXPR]" "Show N units of memory; U is one of b h w g, and F may be i"
            => examine;
        "display" [] "[/F] EXPR" "Show a value at every stop"
            => |text| nothing(text, Command::Info(Info::Display)).or_else(|_| formatted(text, Command::Display));
        "undisplay" [] "[N...]" "Stop showing it"
            => |text| numbers(text).map(Command::Undisplay);
        "info" ["i"] "TOPIC" "Show registers, locals, args, breakpoints, bookmarks, branches, ..."
            => info;
        "backtrace" ["bt", "where"] "[full] [N]" "Show the call stack, in full with its locals"
            => backtrace;
        "frame" ["f"] "[N]" "Select a frame"
            => |text| Ok(Command::Frame(maybe_number(text)?.map_or(FrameChoice::Current, FrameChoice::Number)));
        "up" [] "[N]" "Select a caller"
            => |text| Ok(Command::Frame(FrameChoice::Up(maybe_number(text)?.unwrap_or(1))));
        "down" [] "[N]" "Select a callee"
            => |text| Ok(Command::Frame(FrameChoice::Down(maybe_number(text)?.unwrap_or(1))));
        "disassemble" ["disas"] "[/rs] [FUNCTION | START,END]" "Show machine code; r adds its bits and s its source"
            => disassemble;
        "list" ["l"] "[LOCATION[,LAST] | -]" "Show TRIL, C or Sail source"
            => list;
        "open" [] "[FILE | LOCATION]" "Show any source in the screen's pane; alone, the present line again"
            => |text| location(text).map(Command::Open);
        "ptype" [] "EXPR" "Show the members of a value's type, or of a named type"
            => |text| required(text.trim_start_matches("/o"), "the expression").map(Command::Type);
        "whatis" [] "EXPR" "Name the type of a value"
            => |text| required(text, "the expression").map(Command::TypeName);
        "types" [] "FILE" "Read a file that says how to show the program's own types"
            => |text| Ok(Command::Describe(required(unquoted(text), "the file")?.into()));
        "directory" ["dir"] "FOLDER" "Look for source files there too"
            => |text| Ok(Command::SourceFolder { from: None, to: path(&required(unquoted(text), "the folder")?) });
        "origin" ["o"] "[EXPR]" "Go back to where a value came from; alone, follow the chain"
            => |text| Ok(optional(text).map_or(Command::NextOrigin, Command::Origin));
    }
    "Firmware and kernels" {
        "add-symbol-file" [] "FILE [ADDRESS | -o OFFSET]" "Take names from an ELF file or a System.map too"
            => super::board::add_symbol_file;
        "remove-symbol-file" [] "FILE" "Forget those names"
            => super::board::remove_symbol_file;
        "translate" [] "ADDRESS" "Show where the page tables put a virtual address"
            => super::board::translate;
        "console" [] "[TEXT]" "Type a line at a board's console"
            => super::board::console;
    }
    "Changing" {
        "set" [] "PLACE = EXPR | SETTING VALUE" "Change a register, memory or a setting"
            => super::settings::set;
        "save" [] "[breakpoints] FILE" "Write a recording, or the commands that set the breakpoints again"
            => save;
    }
    "Modes" {
        "mode" [] "[concrete|symbolic|algebraic|remote]" "Carry the state into another mode"
            => mode;
        "symbolize" ["symbolise"] "PLACE [NAME [BYTES]]" "Make a register, memory or stdin a symbol"
            => symbolize;
        "assume" [] "P" "Keep only the inputs for which P holds"
            => |text| Ok(Command::Reason(Reasoning::Assume(required(unquoted(text), "the condition")?)));
        "paths" [] "" "List paths and their conditions"
            => |text| nothing(text, Command::Reason(Reasoning::Paths));
        "path" [] "N" "Follow another path"
            => |text| Ok(Command::Reason(Reasoning::Path(number(text)?)));
        "fork" [] "" "Go back to where this path forked"
            => |text| nothing(text, Command::Reason(Reasoning::Fork));
        "explore" [] "" "Run every path to its end or a breakpoint"
            => |text| nothing(text, Command::Reason(Reasoning::Explore));
        "reach" [] "LOCATION" "Find an input that gets there"
            => |text| Ok(Command::Reason(Reasoning::Reach(stated_location(text)?)));
        "concretize" ["concretise"] "" "Solve for the symbols and carry on concretely"
            => |text| nothing(text, Command::Reason(Reasoning::Concretize));
        "prove" [] "P [requires Q]" "Prove a property of the function"
            => prove;
        "counterexample" ["cex"] "" "Open the run that refuted the last proof"
            => |text| nothing(text, Command::Reason(Reasoning::Counterexample));
        "fold" [] "" "Fold the run's loops and recursion into patterns"
            => |text| nothing(text, Command::Reason(Reasoning::Fold));
    }
    "Targets" {
        "load" [] "[FILE]" "Write the program to the target"
            => |text| Ok(Command::Target(TargetCommand::Load(optional(unquoted(text)).map(|name| path(&name)))));
        "monitor" ["mon"] "TEXT" "Send a command to the stub"
            => |text| Ok(Command::Target(TargetCommand::Monitor(required(text, "the command")?)));
        "reset" [] "" "Reset the target"
            => |text| nothing(text, Command::Target(TargetCommand::Reset));
        "writeback" [] "" "Copy the model's registers and changed memory to the target"
            => |text| nothing(text, Command::Target(TargetCommand::WriteBack));
        "lockstep" [] "[N] [--stride] [--adopt]" "Run target and model together until they differ"
            => lockstep;
        "detach" [] "" "Let the target go"
            => |text| nothing(text, Command::Target(TargetCommand::Detach));
    }
    "Scripts" {
        "echo" [] "TEXT" "Print text"
            => echo;
        "printf" [] "\"FORMAT\",EXPR..." "Print values, as C does"
            => |text| script::formatted(text, Script::Printf);
        "eval" [] "\"FORMAT\",EXPR..." "Run the command that printf would print"
            => |text| script::formatted(text, Script::Eval);
        "source" [] "FILE" "Run a file of commands"
            => |text| Ok(Command::Script(Script::Source(path(&required(unquoted(text), "the file")?))));
        "define" [] "NAME ... end" "Make a command, with $argc, $arg0 and so on"
            => script::definition;
        "document" [] "NAME ... end" "Nothing: lets GDB's scripts run as they are"
            => |_| Ok(Command::Say(String::new()));
        "if" [] "P ... [else ...] end" "Run lines if P holds"
            => script::conditional;
        "while" [] "P ... end" "Run lines while P holds"
            => script::repetition;
        "loop_break" [] "" "Leave that loop"
            => |text| nothing(text, Command::Script(Script::LeaveLoop));
        "loop_continue" [] "" "Go on to its next round"
            => |text| nothing(text, Command::Script(Script::NextRound));
    }
    "Session" {
        "record" [] "" "Nothing: every run is recorded already"
            => record;
        "help" ["h", "?"] "[COMMAND]" "List the commands, or describe one"
            => |text| Ok(Command::Help(optional(text)));
        "quit" ["q", "exit"] "" "Leave"
            => |text| nothing(text, Command::Quit);
    }
};
