//! What a debugger asks of a stub.

use crate::error::{TargetError, sample};
use crate::link::{Heard, Link, PATIENCE};
use crate::packet::{LONGEST_PACKET, escape, unescape};
use crate::{Address, Description, Range, RangeKind, Register, memory_map};
use std::time::Duration;
use strata_base::Control;

type Result<T> = std::result::Result<T, TargetError>;

/// For a stub that does not say, as in GDB.
const DEFAULT_PACKET_SIZE: usize = 400;
/// Room for a request's name, address and length.
const HEADER_SIZE: usize = 40;
const LONGEST_DOCUMENT: usize = 4 << 20;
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

/// A stopped target. Dropping the client removes its breakpoints.
pub struct Client {
    link: Link,
    packet_size: usize,
    features: Vec<String>,
    description: Description,
    is_qemu: bool,
    has_binary_writes: bool,
    has_vcont: bool,
    /// What was asked for, and the kind that the stub took.
    points: Vec<(Point, PointKind)>,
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
        let (description, points) = Default::default();
        let mut client = Self {
            link,
            packet_size,
            features,
            description,
            is_qemu: false,
            has_binary_writes: true,
            has_vcont: false,
            points,
        };
        client.negotiate()?;
        Ok(client)
    }

    fn negotiate(&mut self) -> Result<()> {
        if self.offers("QStartNoAckMode") && self.link.request(b"QStartNoAckMode")? == b"OK" {
            self.link.acknowledges = false;
        }
        self.link.request(b"?")?;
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

    /// What the target has printed since the last call.
    pub fn take_console(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.link.console)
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

    /// The registers that `g` gives, by position in the description. One may be unavailable.
    pub fn general_registers(&mut self) -> Result<Vec<Option<u64>>> {
        let reply = self.ask(b"g", || "read its registers".into())?;
        let mut rest = &reply[..];
        let values =
            self.description.registers.iter().map_while(|register| {
                rest.split_off(..register.bits as usize / 4).map(register_value)
            });
        let values: Vec<_> = values.collect();
        if values.iter().all(Option::is_none) { Err(unexpected(b"g", &reply)) } else { Ok(values) }
    }

    /// `None` if the target cannot read it now.
    pub fn register(&mut self, number: u32) -> Result<Option<u64>> {
        match self.ask(format!("p{number:x}").as_bytes(), String::new) {
            Err(error) if error.is_refusal() => Ok(None),
            reply => Ok(register_value(&reply?)),
        }
    }

    pub fn set_register(&mut self, register: &Register, value: u64) -> Result<()> {
        let mut bytes = value.to_le_bytes().to_vec();
        bytes.resize(register.bits.div_ceil(8).min(64) as usize, 0);
        let (digits, action) =
            (hex::encode(bytes), || format!("write the register {}", register.name));
        match self.order(format!("P{:x}={digits}", register.number).as_bytes(), action) {
            Err(TargetError::Unsupported { .. }) => {
                let earlier = self
                    .description
                    .registers
                    .iter()
                    .take_while(|other| other.number != register.number);
                let start: usize = earlier.map(|other| other.bits as usize / 4).sum();
                let mut all = self.ask(b"g", action)?;
                let place = all
                    .get_mut(start..start + digits.len())
                    .ok_or_else(|| TargetError::Unsupported { action: action() })?;
                place.copy_from_slice(digits.as_bytes());
                self.order(&[b"G", &all[..]].concat(), action)
            }
            done => done,
        }
    }

    /// All of the bytes, and no others.
    pub fn read_memory(&mut self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let (at, wanted) = (
                address.wrapping_add(bytes.len() as u64),
                (length - bytes.len()).min(self.transfer_size()),
            );
            let request = format!("m{at:x},{wanted:x}");
            let reply =
                self.ask(request.as_bytes(), || format!("read {wanted} bytes at {at:#x}"))?;
            let part = hex::decode(&reply).ok().filter(|part| part.len() <= wanted);
            bytes.extend(part.ok_or_else(|| unexpected(request.as_bytes(), &reply))?);
        }
        Ok(bytes)
    }

    /// Each piece with its address, small enough for a packet even if every byte takes two.
    fn pieces<'a>(
        &self,
        address: u64,
        bytes: &'a [u8],
    ) -> impl Iterator<Item = (u64, &'a [u8])> + use<'a> {
        let size = (self.packet_size - HEADER_SIZE) / 2;
        bytes
            .chunks(size)
            .enumerate()
            .map(move |(index, piece)| (address.wrapping_add((index * size) as u64), piece))
    }

    pub fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        for (at, piece) in self.pieces(address, bytes) {
            let action = || format!("write {} bytes at {at:#x}", piece.len());
            if self.has_binary_writes {
                let mut request = format!("X{at:x},{:x}:", piece.len()).into_bytes();
                escape(piece, &mut request);
                match self.order(&request, action) {
                    Err(TargetError::Unsupported { .. }) => self.has_binary_writes = false,
                    written => written?,
                }
            }
            if !self.has_binary_writes {
                self.order(
                    format!("M{at:x},{:x}:{}", piece.len(), hex::encode(piece)).as_bytes(),
                    action,
                )?;
            }
        }
        Ok(())
    }

    /// Writes a program's parts. Those in flash have their blocks erased first, all at once.
    pub fn load(&mut self, map: &[Range], parts: &[(u64, &[u8])]) -> Result<()> {
        let block_size = |address| {
            map.iter().find_map(|range| match range.kind {
                RangeKind::Flash { block } if range.contains(address) => Some(block),
                _ => None,
            })
        };
        let (mut flashed, mut blocks) = (Vec::new(), std::collections::BTreeSet::new());
        for &(address, bytes) in parts {
            let Some(block) = block_size(address) else {
                self.write_memory(address, bytes)?;
                continue;
            };
            blocks.extend(
                (address / block..address.saturating_add(bytes.len() as u64).div_ceil(block))
                    .map(|index| (index * block, block)),
            );
            flashed.extend(self.pieces(address, bytes));
        }
        for (start, size) in blocks {
            self.order(format!("vFlashErase:{start:x},{size:x}").as_bytes(), || {
                format!("erase flash at {start:#x}")
            })?;
        }
        flashed.sort();
        for (at, piece) in &flashed {
            let mut request = format!("vFlashWrite:{at:x}:").into_bytes();
            escape(piece, &mut request);
            self.order(&request, || format!("write flash at {at:#x}"))?;
        }
        if flashed.is_empty() {
            Ok(())
        } else {
            self.order(b"vFlashDone", || "finish writing flash".into())
        }
    }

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
        self.proceed('s', signal, control)
    }

    /// Runs until the target stops, or until `control` ends and the target has been interrupted.
    pub fn resume(&mut self, signal: Option<u8>, control: &Control) -> Result<StopReply> {
        self.proceed('c', signal, control)
    }

    fn proceed(
        &mut self,
        action: char,
        signal: Option<u8>,
        control: &Control,
    ) -> Result<StopReply> {
        let action = signal
            .map_or(action.into(), |signal| format!("{}{signal:02x}", action.to_ascii_uppercase()));
        let request = if self.has_vcont { format!("vCont;{action}") } else { action };
        self.link.send(request.as_bytes())?;
        let mut since_interrupt: Option<Control> = None;
        loop {
            match (self.link.receive(POLL)?, &since_interrupt) {
                (Heard::Reply(reply), _) => return self.stopped(&request, &reply),
                (_, Some(patience)) if patience.check().is_err() => {
                    return Err(self.link.fail(TargetError::Unstoppable));
                }
                (_, None) if control.check().is_err() => {
                    self.link.interrupt()?;
                    since_interrupt = Some(Control::default().with_timeout(PATIENCE));
                }
                _ => {}
            }
        }
    }

    fn stopped(&mut self, request: &str, reply: &[u8]) -> Result<StopReply> {
        let stop = parse_stop(reply).ok_or_else(|| unexpected(request.as_bytes(), reply))?;
        if !matches!(stop, StopReply::Signal { .. }) {
            self.points.clear();
        }
        Ok(stop)
    }

    /// Gives what the command printed.
    pub fn monitor(&mut self, command: &str) -> Result<String> {
        let earlier = self.take_console();
        let request = format!("qRcmd,{}", hex::encode(command));
        if request.len() + 4 > self.packet_size {
            return Err(TargetError::Unsupported {
                action: format!("take a command of {} bytes", command.len()),
            });
        }
        let reply = self.ask(request.as_bytes(), || format!("run the monitor command `{command}`"));
        let mut output = std::mem::replace(&mut self.link.console, earlier);
        output.extend(hex::decode(reply?).unwrap_or_default());
        Ok(String::from_utf8_lossy(&output).replace("\r\n", "\n"))
    }

    /// Resets the machine and leaves it stopped.
    pub fn reset(&mut self) -> Result<String> {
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

/// The low 64 bits of little-endian hex. An unavailable register is spelt with `x`.
fn register_value(digits: &[u8]) -> Option<u64> {
    let (digits, mut bytes) = (&digits[..digits.len().min(16)], [0; 8]);
    hex::decode_to_slice(digits, &mut bytes[..digits.len() / 2]).ok()?;
    Some(u64::from_le_bytes(bytes))
}

fn parse_stop(reply: &[u8]) -> Option<StopReply> {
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
