//! Has Yosys turn Verilog into BTOR2.
//!
//! Nothing that the user typed goes into the script but a module's name, which is checked. Yosys
//! sees the user's folders through links with plain names, and the defines as a Verilog file.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use strata_base::{Control, Diagnostic, Source};

/// Multiplexers are not optimised, which would swap the arms of `if (!x)`.
/// `keep` saves the registers that nothing reads, which a debugger wants. An instance loses its
/// position, which would otherwise join that of everything inside it.
const FLATTENING: &str = "proc -noopt; opt_expr -keepdc t:$mux %n; setattr -unset src * %C; flatten; \
    setattr -set keep 1 w:\\*; delete t:$print";
const LOWERING: &str = "memory_collect; opt_clean; async2sync; dffunmap";
const POLL: Duration = Duration::from_millis(10);

pub struct Translation {
    pub btor: String,
    /// What `write_btor -i` says, such as `posedge 2`, and the same by name for memories.
    pub clocks: String,
    /// Each name that Yosys was given for a file or folder, with the user's.
    aliases: Vec<(String, PathBuf)>,
}

impl Translation {
    /// The user's path for a file name in a position.
    pub fn path(&self, name: &str) -> PathBuf {
        let own = |(alias, path): &(String, PathBuf)| match name.strip_prefix(alias)? {
            "" => Some(path.clone()),
            rest => Some(path.join(rest.strip_prefix('/')?)),
        };
        self.aliases.iter().find_map(own).unwrap_or_else(|| name.into())
    }

    /// Yosys says `FILE:LINE: ERROR: why`, or only `ERROR: why`.
    fn error(&self, log: &str, scratch: &str) -> Diagnostic {
        let Some((before, why)) = log.split_once("ERROR: ") else {
            return Diagnostic::unplaced(format!("Yosys failed: {}", log.trim()));
        };
        let mut why = why.trim().to_owned();
        for (alias, path) in &self.aliases {
            let folder = path.join("").display().to_string();
            why = why
                .replace(&format!("{alias}/"), &folder)
                .replace(alias, &path.display().to_string());
        }
        let message = format!("Yosys refuses the design: {}", why.replace(scratch, ""));
        let placed = before.lines().last().and_then(|place| {
            let (name, line) = place.trim_end_matches([' ', ':']).rsplit_once(':')?;
            let line = line.split(['.', '-']).next()?.parse::<usize>().ok()?;
            let source = Source::read(&self.path(name)).ok()?;
            Some(source.error(source.line_range(line.max(1))?, &message))
        });
        placed.unwrap_or_else(|| Diagnostic::unplaced(message))
    }
}

pub fn translate(
    files: &[PathBuf],
    top: &str,
    defines: &[String],
    control: &Control,
) -> Result<Translation, Diagnostic> {
    if !is_identifier(top) {
        return Err(Diagnostic::unplaced(format!("`{top}` is not the name of a Verilog module")));
    }
    let failed = |cause: io::Error| Diagnostic::unplaced(format!("cannot run Yosys: {cause}"));
    // Not TMPDIR, whose name a script may be unable to hold.
    let folder = tempfile::Builder::new().prefix("strata").tempdir_in("/tmp").map_err(failed)?;
    let scratch = folder.path().display().to_string();
    let defines = defines.iter().map(|it| directive(it)).collect::<Result<String, _>>()?;
    fs::write(format!("{scratch}/defines.v"), defines).map_err(failed)?;

    let (mut aliases, mut includes, mut names) = (Vec::new(), String::new(), String::new());
    for (number, path) in files.iter().enumerate() {
        let source = Source::read(path)?;
        let (link, parent) = (format!("{scratch}/{number}_"), path.parent().unwrap_or(path));
        let target = std::path::absolute(Path::new(".").join(parent)).map_err(failed)?;
        std::os::unix::fs::symlink(target, &link).map_err(failed)?;
        let plain_name = path
            .file_name()
            .and_then(|name| name.to_str())
            .filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)));
        // In its own folder, a file finds the data of its `$readmemh`.
        let name = match plain_name {
            Some(name)
                if path.is_file()
                    && fs::read(path).is_ok_and(|it| it == source.text().as_bytes()) =>
            {
                format!("{link}/{name}")
            }
            _ => {
                let copy = format!("{scratch}/{number}.v");
                fs::write(&copy, source.text()).map_err(failed)?;
                aliases.push((copy.clone(), path.clone()));
                copy
            }
        };
        includes += &format!(" -I{link}");
        names += &format!(" {name}");
        aliases.push((link, parent.to_owned()));
    }
    let script = format!(
        "read_verilog -sv -defer{includes} {scratch}/defines.v{names}; hierarchy -check -top {top}; \
         {FLATTENING}; tee -q -o {scratch}/ports dump t:$memwr*; {LOWERING}; \
         write_btor -x -i {scratch}/clocks {scratch}/btor"
    );
    let succeeded = run(&script, File::create(format!("{scratch}/log")).map_err(failed)?, control)?;
    let read = |name: &str| Source::read(&folder.path().join(name)).map(|it| it.text().to_owned());
    let nothing = Translation { btor: String::new(), clocks: String::new(), aliases };
    if !succeeded {
        return Err(nothing.error(&read("log")?, &scratch));
    }
    let clocks = read("clocks")? + &memory_clocks(&read("ports")?);
    Ok(Translation { btor: read("btor")?, clocks, ..nothing })
}

/// `write_btor -i` leaves out the clocks of memories. This finds them in a dump of the write ports,
/// in which a cell's parameters come before its connections.
fn memory_clocks(dump: &str) -> String {
    let (mut listing, mut edge) = (String::new(), "posedge");
    for line in dump.lines().map(str::trim) {
        if let Some(polarity) = line.strip_prefix("parameter \\CLK_POLARITY ") {
            edge = if polarity.ends_with('0') { "negedge" } else { "posedge" };
        } else if let Some(wire) = line.strip_prefix("connect \\CLK ") {
            listing += &format!("{edge} {}\n", wire.trim_start_matches('\\').replace(' ', ""));
        }
    }
    listing
}

/// Whether Yosys succeeded.
fn run(script: &str, log: File, control: &Control) -> Result<bool, Diagnostic> {
    let failed = |cause: io::Error| match cause.kind() {
        ErrorKind::NotFound => Diagnostic::unplaced(
            "reading Verilog needs Yosys, which is not on the PATH",
        )
        .with_help(
            "install it, as with `apt install yosys` or `brew install yosys`, or give a .btor file",
        ),
        _ => Diagnostic::unplaced(format!("cannot run Yosys: {cause}")),
    };
    let mut command = Command::new("yosys");
    command.args(["-q", "-p", script]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
    let mut yosys = command.spawn().map_err(failed)?;
    control.report("reading the design with Yosys", 0, None);
    loop {
        if let Some(status) = yosys.try_wait().map_err(failed)? {
            return Ok(status.success());
        }
        if let Err(interruption) = control.check() {
            yosys.kill().and_then(|()| yosys.wait()).map_err(failed)?;
            return Err(Diagnostic::unplaced(format!("Yosys did not finish: {interruption}")));
        }
        std::thread::sleep(POLL);
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$')
}

/// `NAME=VALUE` as a line of Verilog.
fn directive(define: &str) -> Result<String, Diagnostic> {
    let (name, value) = define.split_once('=').unwrap_or((define, ""));
    let (name, value) = (name.trim(), value.trim());
    let runs_on = value.contains(char::is_control) || value.ends_with('\\') || value.contains("/*");
    if !is_identifier(name) || runs_on {
        return Err(Diagnostic::unplaced(format!(
            "the define `{define}` is not NAME or NAME=VALUE, with a value that ends with its line"
        )));
    }
    Ok(format!("`define {name} {value}\n"))
}
