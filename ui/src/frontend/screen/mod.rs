//! The full-screen debugger.
//!
//! The session stays on the caller's thread and does one command at a time. The screen has a thread
//! of its own and draws from the last [`View`], so it answers keys whatever the session is doing.
//!
//! `keys` turns a key into an action and `app` carries it out. `layout` places the panes, `sheets`
//! says what rows each has, and `draw` puts them on the terminal through `paint`.

mod app;
mod arrangement;
mod bars;
mod command_line;
mod draw;
mod highlight;
mod input;
mod keys;
mod layout;
mod paint;
mod pane;
mod search;
mod serial;
mod sheets;
mod terminal;
mod theme;
mod timeline;
mod transcript;
mod worker;

use std::io;
use std::sync::mpsc;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use crossterm::event::{Event, EventStream};
use futures_util::StreamExt;
use strata_protocol::{View, ViewRequest};
use strata_session::Session;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::script::Line;
use crate::console::Console;
use crate::status::{Failure, Status};
use app::{App, Wish};
use terminal::Terminal;
use worker::{Answer, Link};

/// How often progress and the program's output are drawn while a command runs.
const BUSY_PERIOD: Duration = Duration::from_millis(80);

pub fn run(mut session: Session, script: Vec<Line>, console: &Console) -> Result<Status, Failure> {
    let view = console.work(None, |_| session.view(&ViewRequest::default()));
    let (commands, requests) = mpsc::channel();
    let (answers, answered) = unbounded_channel();
    let control = console.control();
    let link = Link::new(&mut session, commands, control.clone());
    thread::scope(|scope| {
        let screen = scope.spawn(move || show(view, script, link, answered));
        worker::serve(&mut session, &requests, &answers, control);
        screen.join().expect("a panic ends the process")
    })?;
    Ok(Status::Success)
}

fn show(
    view: View,
    script: Vec<Line>,
    link: Link,
    mut answers: UnboundedReceiver<Answer>,
) -> io::Result<()> {
    let mut app = App::new(view, link);
    script.iter().for_each(|line| app.submit(&line.text));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let mut terminal = Terminal::enter()?;
    let mut events = EventStream::new();
    runtime.block_on(async {
        loop {
            match app.take_wish() {
                Some(Wish::Quit) => return Ok(()),
                Some(Wish::Suspend) => terminal.suspend()?,
                Some(Wish::Repaint) => terminal.clear()?,
                None => {}
            }
            app.collect_output();
            terminal.draw(|frame| draw::screen(&mut app, frame))?;
            tokio::select! {
                event = events.next() => app.handle(event.ok_or(io::ErrorKind::UnexpectedEof)??),
                Some(answer) = answers.recv() => app.receive(answer),
                () = tokio::time::sleep(BUSY_PERIOD), if app.running.is_some() => {}
            }
            // Keys that came faster than frames are drawn share one frame.
            while let Poll::Ready(Some(event)) = ready_event(&mut events).await {
                app.handle(event?);
            }
        }
    })
}

/// Polls with the task's own waker, since the stream keeps the first that it is given.
async fn ready_event(events: &mut EventStream) -> Poll<Option<io::Result<Event>>> {
    std::future::poll_fn(|context| Poll::Ready(events.poll_next_unpin(context))).await
}
