//! Breakpoints, and letting a target run until it stops.

use super::{Client, Result, unexpected};
use crate::TargetError;
use crate::link::{Heard, PATIENCE};
use std::time::Duration;
use strata_base::Control;

/// How often a running target's wait looks at the cancel flag.
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReply {
    /// By GDB's numbering, in which a step or a breakpoint is 5. `watch` is the address watched.
    Signal {
        number: u8,
        watch: Option<u64>,
    },
    Exited(u8),
    Killed(u8),
}

impl StopReply {
    /// The end of a step, or a breakpoint.
    pub const STEPPED: Self = Self::Signal { number: 5, watch: None };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointKind {
    Software = 0,
    Hardware = 1,
    Write = 2,
    Read = 3,
    Access = 4,
}

/// A breakpoint, whose length is the instruction's, or a watchpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub kind: PointKind,
    pub address: u64,
    pub length: u64,
}

impl Client {
    /// Leaves the target with exactly these points. A software breakpoint that the stub cannot set,
    /// as in flash or on probe-rs, becomes a hardware one.
    pub fn set_points(&mut self, wanted: &[Point]) -> Result<()> {
        while let Some(at) = self.points.iter().position(|(point, _)| !wanted.contains(point)) {
            let (point, kind) = self.points.swap_remove(at);
            self.point('z', Point { kind, ..point })?;
        }
        for &point in wanted {
            if self.points.iter().all(|(set, _)| *set != point) {
                let kind = match self.point('Z', point) {
                    Err(error) if error.is_refusal() && point.kind == PointKind::Software => self
                        .point('Z', Point { kind: PointKind::Hardware, ..point })
                        .map(|()| PointKind::Hardware)?,
                    set => set.map(|()| point.kind)?,
                };
                self.points.push((point, kind));
            }
        }
        Ok(())
    }

    fn point(&mut self, letter: char, Point { kind, address, length }: Point) -> Result<()> {
        let verb = if letter == 'Z' { "set" } else { "remove" };
        let noun = match kind {
            PointKind::Software => "breakpoint",
            PointKind::Hardware => "hardware breakpoint",
            _ => "watchpoint",
        };
        self.order(format!("{letter}{},{address:x},{length:x}", kind as u8).as_bytes(), || {
            format!("{verb} a {noun} at {address:#x}")
        })
    }

    /// One instruction, after delivering any signal. One that does not end is interrupted.
    pub fn step(&mut self, signal: Option<u8>, control: &Control) -> Result<StopReply> {
        self.proceed('s', signal, true, control)
    }

    /// Runs until the target stops, or until `control` ends and the target has been interrupted.
    pub fn resume(&mut self, signal: Option<u8>, control: &Control) -> Result<StopReply> {
        self.proceed('c', signal, false, control)
    }

    /// As [`Client::resume`], while a machine's other harts stand still, as they do in a step.
    pub fn resume_alone(&mut self, signal: Option<u8>, control: &Control) -> Result<StopReply> {
        self.proceed('c', signal, true, control)
    }

    fn proceed(
        &mut self,
        action: char,
        signal: Option<u8>,
        alone: bool,
        control: &Control,
    ) -> Result<StopReply> {
        let action = signal
            .map_or(action.into(), |signal| format!("{}{signal:02x}", action.to_ascii_uppercase()));
        // With no hart named, QEMU steps them all and stops as soon as any one has moved.
        let request = match &self.thread {
            _ if !self.has_vcont => action,
            Some(hart) if alone && !self.is_process() => format!("vCont;{action}:{hart}"),
            // A signal is for one thread, and a step of one must not keep the others from waking it.
            Some(thread) if action != "c" => format!("vCont;{action}:{thread};c"),
            _ => format!("vCont;{action}"),
        };
        self.link.send(request.as_bytes())?;
        let (mut since_interrupt, mut has_paused) = (None::<Control>, false);
        loop {
            match (self.link.receive(POLL)?, &since_interrupt) {
                (Heard::Reply(reply), _) if reply.starts_with(b"F") => {
                    self.serve_file_io(&reply[1..])?;
                    // A request to stop is lost if it comes while the target waits for that answer.
                    if control.check().is_err() {
                        self.link.interrupt()?;
                        since_interrupt.get_or_insert(Control::default().with_timeout(PATIENCE));
                    }
                }
                // `strata serve` pauses before the program's end, in case its client wants to go back.
                (Heard::Reply(reply), _) if !has_paused && reply.ends_with(b"replaylog:end;") => {
                    has_paused = true;
                    self.link.send(request.as_bytes())?;
                }
                (Heard::Reply(reply), _) => {
                    let hart = self.thread.clone().filter(|_| alone && !self.is_process());
                    let stop = self.stopped(&request, &reply)?;
                    // When it is interrupted, QEMU names the hart that last stopped by itself.
                    let is_misnamed =
                        |hart: &String| self.thread.as_ref().is_some_and(|it| it != hart);
                    if let (StopReply::Signal { number: 2, .. }, Some(hart)) =
                        (stop, hart.filter(is_misnamed))
                    {
                        self.select_thread(&hart)?;
                    }
                    return Ok(stop);
                }
                (_, Some(patience)) if patience.check().is_err() => {
                    return Err(self.link.fail(TargetError::Unstoppable));
                }
                (_, None) if control.check().is_err() => {
                    self.link.interrupt()?;
                    since_interrupt = Some(Control::default().with_timeout(PATIENCE));
                }
                _ => self.link.check_confirmed()?,
            }
        }
    }

    fn stopped(&mut self, request: &str, reply: &[u8]) -> Result<StopReply> {
        let stop = parse_stop(reply).ok_or_else(|| unexpected(request.as_bytes(), reply))?;
        self.thread = parse_thread(reply);
        if !matches!(stop, StopReply::Signal { .. }) {
            self.points.clear();
        }
        Ok(stop)
    }
}

pub(super) fn parse_thread(reply: &[u8]) -> Option<String> {
    let (_, rest) = str::from_utf8(reply).ok()?.split_once("thread:")?;
    rest.split(';').next().map(str::to_owned)
}

pub(super) fn parse_stop(reply: &[u8]) -> Option<StopReply> {
    let text = str::from_utf8(reply).ok()?;
    let number =
        u8::from_str_radix(text.get(1..3).or(text.get(1..2))?.trim_end_matches(';'), 16).ok()?;
    let watch = text
        .split_once("watch:")
        .and_then(|(_, rest)| u64::from_str_radix(rest.split(';').next()?, 16).ok());
    match reply[0] {
        b'S' | b'T' => Some(StopReply::Signal { number, watch }),
        b'W' => Some(StopReply::Exited(number)),
        b'X' => Some(StopReply::Killed(number)),
        _ => None,
    }
}
