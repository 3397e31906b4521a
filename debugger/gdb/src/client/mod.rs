//! What a debugger asks of a stub.

mod file_io;
mod run;
mod state;

pub use run::{Point, PointKind, StopReply};

use crate::error::{TargetError, sample};
use crate::link::{Heard, Link, Listener, PATIENCE};
use crate::packet::{LONGEST_PACKET, escape, unescape};
use crate::{Address, Description, Range, memory_map};
use run::{parse_stop, parse_thread};

type Result<T> = std::result::Result<T, TargetError>;

/// For a stub that does not say, as in GDB.
const DEFAULT_PACKET_SIZE: usize = 400;
/// Room for a request's name, address and length.
const HEADER_SIZE: usize = 40;
const MOST_THREADS: usize = 4096;
const LONGEST_DOCUMENT: usize = 4 << 20;

/// A stopped target. Dropping the client removes its breakpoints.
pub struct Client {
    link: Link,
    packet_size: usize,
    features: Vec<String>,
    description: Description,
    is_qemu: bool,
    has_binary_writes: bool,
    has_vcont: bool,
    /// The one whose registers the stub gives: that which stopped last, unless another was selected.
    thread: Option<String>,
    /// What was asked for, and the kind that the stub took.
    points: Vec<(Point, PointKind)>,
    files: file_io::Files,
    /// The folder whose files the target may use through File-I/O.
    pub shared_folder: Option<std::path::PathBuf>,
}

impl Client {
    pub fn connect(address: &Address) -> Result<Self> {
        let mut link = Link::connect(address)?;
        let mut offer = link.request(b"qSupported:swbreak+;hwbreak+;vContSupported+")?;
        // A QEMU that was running announces that the connection has stopped it.
        if parse_stop(&offer).is_some()
            && let Heard::Reply(answer) = link.receive(PATIENCE)?
        {
            offer = answer;
        }
        let features: Vec<String> =
            String::from_utf8_lossy(&offer).split(';').map(str::to_owned).collect();
        let size = features.iter().find_map(|feature| {
            usize::from_str_radix(feature.strip_prefix("PacketSize=")?, 16).ok()
        });
        let packet_size =
            size.unwrap_or(DEFAULT_PACKET_SIZE).clamp(HEADER_SIZE + 16, LONGEST_PACKET);
        let (description, points, files) = Default::default();
        let mut client = Self {
            link,
            packet_size,
            features,
            description,
            is_qemu: false,
            has_binary_writes: true,
            has_vcont: false,
            thread: None,
            points,
            files,
            shared_folder: None,
        };
        client.negotiate()?;
        Ok(client)
    }

    fn negotiate(&mut self) -> Result<()> {
        if self.offers("QStartNoAckMode") && self.link.request(b"QStartNoAckMode")? == b"OK" {
            self.link.acknowledges = false;
        }
        self.thread = parse_thread(&self.link.request(b"?")?);
        let described = self.offers("qXfer:features:read");
        let description = Description::read(&mut |name| {
            if described { self.document("features", name) } else { Ok(None) }
        })?;
        self.description = match description {
            Some(description) if description.register("pc").is_some() => description,
            _ => match self.link.request(b"g")?.len() {
                length @ (264 | 528) => Description::plain(length as u32 / 33 * 4),
                length => {
                    return Err(TargetError::Architecture {
                        found: format!(
                            "something with no description and {} bytes of registers",
                            length / 2
                        ),
                    });
                }
            },
        };
        let actions = self.link.request(b"vCont?")?;
        self.has_vcont = [b";s", b";c"]
            .iter()
            .all(|action| actions.windows(2).any(|offered| offered == *action));
        self.is_qemu = self.link.request(b"qqemu.sstepbits")?.starts_with(b"ENABLE");
        self.link.acknowledges_late = self.is_qemu;
        // By default OpenOCD answers a failed read with zeros, which would pass for values.
        if self.offers("qXfer:threads:read")
            && self.monitor("version").is_ok_and(|text| text.contains("Open On-Chip Debugger"))
        {
            for setting in
                ["gdb_report_data_abort enable", "gdb_report_register_access_error enable"]
            {
                self.monitor(setting).ok();
            }
        }
        Ok(())
    }

    fn offers(&self, feature: &str) -> bool {
        self.features.iter().any(|offered| offered.strip_suffix('+') == Some(feature))
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    pub fn is_qemu(&self) -> bool {
        self.is_qemu
    }

    /// Whether the target is a process under an operating system, rather than a whole machine.
    pub fn is_process(&self) -> bool {
        self.offers("qXfer:auxv:read") || self.description.is_hosted
    }

    /// The most bytes that one request reads or writes.
    pub fn transfer_size(&self) -> usize {
        // A reply to a read has no header, but a frame, which QEMU does not count.
        if self.is_qemu { self.packet_size / 2 } else { (self.packet_size - 4) / 2 }
    }

    /// Has `listener` told of what the target prints through the stub, as it comes.
    pub fn on_output(&mut self, listener: Listener) {
        self.link.listener = Some(listener);
    }

    /// A reply that is neither empty nor an error.
    fn ask(&mut self, request: &[u8], action: impl FnOnce() -> String) -> Result<Vec<u8>> {
        let reply = self.link.request(request)?;
        match &*reply {
            [] => Err(TargetError::Unsupported { action: action() }),
            [b'E', _, _] | [b'E', b'.', ..] => {
                Err(TargetError::Refused { action: action(), code: sample(&reply) })
            }
            _ => Ok(reply),
        }
    }

    fn order(&mut self, request: &[u8], action: impl FnOnce() -> String) -> Result<()> {
        let reply = self.ask(request, action)?;
        if reply == b"OK" { Ok(()) } else { Err(unexpected(request, &reply)) }
    }

    fn transfer(&mut self, object: &str, annex: &str) -> Result<Option<Vec<u8>>> {
        let mut contents = Vec::new();
        loop {
            let mut request = format!("qXfer:{object}:read:").into_bytes();
            escape(
                format!("{annex}:{:x},{:x}", contents.len(), self.transfer_size()).as_bytes(),
                &mut request,
            );
            let reply = self.link.request(&request)?;
            match reply.split_first() {
                Some((b'l', last)) => return Ok(Some([contents, unescape(last)].concat())),
                Some((b'm', part)) if !part.is_empty() && contents.len() < LONGEST_DOCUMENT => {
                    contents.extend(unescape(part))
                }
                None | Some((b'E', _)) => return Ok(None),
                _ => return Err(unexpected(&request, &reply)),
            }
        }
    }

    fn document(&mut self, object: &str, annex: &str) -> Result<Option<String>> {
        Ok(self.transfer(object, annex)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// A process's auxiliary vector.
    pub fn auxiliary_vector(&mut self) -> Result<Vec<u8>> {
        Ok(if self.offers("qXfer:auxv:read") {
            self.transfer("auxv", "")?.unwrap_or_default()
        } else {
            Vec::new()
        })
    }

    /// Empty if the target does not say.
    pub fn memory_map(&mut self) -> Result<Vec<Range>> {
        if self.offers("qXfer:memory-map:read")
            && let Some(text) = self.document("memory-map", "")?
        {
            memory_map::from_xml(&text)
        } else if self.is_qemu && !self.is_process() {
            Ok(memory_map::from_qemu_tree(&self.monitor("info mtree -f")?))
        } else {
            Ok(Vec::new())
        }
    }

    /// The stub's names for its harts or threads, and the position of the selected one among them.
    pub fn threads(&mut self) -> Result<(Vec<String>, usize)> {
        let (mut threads, mut reply) = (Vec::new(), self.link.request(b"qfThreadInfo")?);
        while let Some(list) = reply.strip_prefix(b"m").filter(|_| threads.len() < MOST_THREADS) {
            threads.extend(String::from_utf8_lossy(list).split(',').map(str::to_owned));
            reply = self.link.request(b"qsThreadInfo")?;
        }
        // A stub may pad a number with zeros in one place and not in another.
        let number = |name: &String| u64::from_str_radix(name.rsplit('.').next()?, 16).ok();
        let selected =
            threads.iter().position(|it| number(it) == self.thread.as_ref().and_then(number));
        Ok((threads, selected.unwrap_or(0)))
    }

    /// Registers, memory and steps are this thread's from now on.
    pub fn select_thread(&mut self, name: &str) -> Result<()> {
        self.order(format!("Hg{name}").as_bytes(), || format!("select the thread {name}"))?;
        self.thread = Some(name.to_owned());
        Ok(())
    }

    /// Makes memory requests take physical addresses, if the stub can.
    pub fn use_physical_addresses(&mut self, physical: bool) -> Result<bool> {
        Ok(self.is_qemu
            && !self.is_process()
            && self.link.request(format!("Qqemu.PhyMemMode:{}", u8::from(physical)).as_bytes())?
                == b"OK")
    }

    /// Lets interrupts and timers act during single steps, on a stub that can choose.
    pub fn step_with_interrupts(&mut self, allowed: bool) -> Result<()> {
        if self.is_qemu && !self.is_process() {
            self.link.request(if allowed { b"Qqemu.sstep=1" } else { b"Qqemu.sstep=7" })?;
        }
        Ok(())
    }

    /// Gives what the command printed.
    pub fn monitor(&mut self, command: &str) -> Result<String> {
        let request = format!("qRcmd,{}", hex::encode(command));
        if request.len() + 4 > self.packet_size {
            return Err(TargetError::Unsupported {
                action: format!("take a command of {} bytes", command.len()),
            });
        }
        self.link.captured = Some(Vec::new());
        let reply = self.ask(request.as_bytes(), || format!("run the monitor command `{command}`"));
        let mut output = self.link.captured.take().unwrap_or_default();
        output.extend(hex::decode(reply?).unwrap_or_default());
        Ok(String::from_utf8_lossy(&output).replace("\r\n", "\n"))
    }

    /// Resets the machine and leaves it stopped.
    pub fn reset(&mut self) -> Result<String> {
        if self.is_process() {
            return Err(TargetError::Unsupported {
                action: "be reset, since it is a process".into(),
            });
        }
        self.monitor(if self.is_qemu { "system_reset" } else { "reset halt" })
    }

    /// Removes every breakpoint and lets the target run on.
    pub fn detach(&mut self) -> Result<()> {
        self.tidy()?;
        let detached = self.order(b"D", || "detach".into());
        self.link.fail(TargetError::Closed { mid_packet: false });
        detached.or_else(|error| {
            if matches!(error, TargetError::Closed { .. }) { Ok(()) } else { Err(error) }
        })
    }

    /// Undoes what would puzzle the next debugger.
    fn tidy(&mut self) -> Result<()> {
        self.set_points(&[])?;
        self.step_with_interrupts(false)?;
        self.use_physical_addresses(false).map(drop)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // If the link is broken there is nobody to tell.
        self.tidy().ok();
    }
}

fn unexpected(request: &[u8], reply: &[u8]) -> TargetError {
    TargetError::Unexpected { request: sample(request), reply: sample(reply) }
}
