//! What `litmus` and `race` share: the memory model, and what to do with a witness.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use strata_base::{Output, OutputKind};
use strata_session::Session;
use strata_subject::OpenOptions;
use strata_weak::Witness;

use crate::console::Console;
use crate::frontend::{self, FrontendOptions};
use crate::status::{Failure, Status};

#[derive(clap::Args)]
#[command(next_help_heading = "Weak memory")]
pub struct WeakOptions {
    /// The memory model: a Cat file, or rvwmo, sc or tso
    #[arg(long, value_name = "MODEL.cat", default_value = "rvwmo")]
    pub cat: PathBuf,

    /// How often a loop may jump back [default: 2; for a race, up to 16 while that is cheap]
    #[arg(long, value_name = "N")]
    pub unroll: Option<u32>,

    /// Write the witness's graph in Graphviz's language or, through `dot`, to a .svg file
    #[arg(long, value_name = "OUT")]
    graph: Option<PathBuf>,

    /// Open the witness in the debugger; -e and -x imply it
    #[arg(long)]
    debug: bool,

    #[command(flatten)]
    frontend: FrontendOptions,
}

impl WeakOptions {
    pub fn wants_witness(&self) -> bool {
        self.graph.is_some() || self.opens_witness()
    }

    fn opens_witness(&self) -> bool {
        self.debug || self.frontend.is_asked_for()
    }

    /// Draws and opens the witness, as far as the user asked. Gives the session's status.
    pub fn show(
        &self,
        witness: Option<&Witness>,
        options: OpenOptions,
        console: &Console,
    ) -> Result<Status, Failure> {
        let Some(witness) = witness else {
            if self.wants_witness() {
                console.note("there is no witness to draw or open");
            }
            return Ok(Status::Success);
        };
        if let Some(path) = &self.graph {
            let file = Output::new(path, OutputKind::Text)?;
            let is_svg = file.path().extension().is_some_and(|it| it.eq_ignore_ascii_case("svg"));
            let graph = witness.to_dot();
            file.write(if is_svg { draw(&graph)? } else { graph.into_bytes() })?;
        }
        if !self.opens_witness() {
            return Ok(Status::Success);
        }
        let session = Session::of_witness(witness, options, console.control())?;
        frontend::run(session, &self.frontend, console)
    }
}

/// The graph as SVG.
fn draw(graph: &str) -> std::io::Result<Vec<u8>> {
    let failed =
        |cause: String| std::io::Error::other(format!("SVG needs Graphviz's `dot`: {cause}"));
    let mut dot = Command::new("dot")
        .arg("-Tsvg")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| failed(error.to_string()))?;
    dot.stdin.take().map_or(Ok(()), |mut input| input.write_all(graph.as_bytes()))?;
    let drawn = dot.wait_with_output()?;
    if !drawn.status.success() {
        return Err(failed(drawn.status.to_string()));
    }
    Ok(drawn.stdout)
}
