//! A connection to a stub: sending, acknowledging and waiting, always for a bounded time.
//!
//! The interpreters are synchronous, so each call blocks on a tokio runtime of its own.

use crate::Address;
use crate::error::{TargetError, sample};
use crate::packet::{Decoder, Item, READ_SIZE, frame};
use std::io::{self, ErrorKind};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::runtime::Runtime;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How long a stub may say nothing at all.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// How long keep-alives and console output may put off a reply.
const LONGEST_REQUEST: Duration = Duration::from_secs(120);
const MOST_TRIES: u32 = 5;
/// How long a stub that has only just been started may take to listen.
const START_UP: Duration = Duration::from_secs(1);
const BETWEEN_CONNECTS: Duration = Duration::from_millis(20);
/// A monitor command's output is cut off after this.
const MOST_CAPTURED_BYTES: usize = 16 << 20;

/// Is given what a target prints.
pub type Listener = Box<dyn FnMut(&[u8]) + Send>;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

async fn open(address: &Address) -> io::Result<Box<dyn Stream>> {
    Ok(match address {
        Address::Unix(path) => Box::new(UnixStream::connect(path).await?),
        Address::Tcp { host, port } => {
            let stream = TcpStream::connect((host.as_str(), *port)).await?;
            stream.set_nodelay(true)?;
            Box::new(stream)
        }
    })
}

async fn open_when_ready(address: &Address) -> io::Result<Box<dyn Stream>> {
    let started = Instant::now();
    loop {
        match open(address).await {
            Err(error)
                if matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound)
                    && started.elapsed() < START_UP =>
            {
                sleep(BETWEEN_CONNECTS).await
            }
            opened => return opened,
        }
    }
}

pub(crate) struct Link {
    stream: Box<dyn Stream>,
    runtime: Runtime,
    decoder: Decoder,
    pub acknowledges: bool,
    /// Whether an acknowledgement may wait for the next request, which halves the writes of a step.
    /// The stub must be one that never sends a reply again unasked.
    pub acknowledges_late: bool,
    owes_acknowledgement: bool,
    last_sent: Vec<u8>,
    tries: u32,
    /// When the last request was sent, until the stub shows that it has come.
    unconfirmed_since: Option<Instant>,
    pub listener: Option<Listener>,
    /// While this is set, it takes what the target prints instead of the listener.
    pub captured: Option<Vec<u8>>,
    /// The error that made the link useless.
    pub broken: Option<TargetError>,
}

impl Link {
    pub fn connect(address: &Address) -> Result<Self, TargetError> {
        let failure = |cause: String| TargetError::Connect { address: address.to_string(), cause };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| failure(error.to_string()))?;
        let opened = runtime
            .block_on(async { timeout(PATIENCE, open_when_ready(address)).await })
            .map_err(|_| failure("no answer".into()))?;
        let stream = opened.map_err(|error| failure(error.to_string()))?;
        let (decoder, last_sent) = Default::default();
        Ok(Self {
            stream,
            runtime,
            decoder,
            acknowledges: true,
            acknowledges_late: false,
            owes_acknowledgement: false,
            last_sent,
            tries: 0,
            unconfirmed_since: None,
            listener: None,
            captured: None,
            broken: None,
        })
    }

    pub fn request(&mut self, payload: &[u8]) -> Result<Vec<u8>, TargetError> {
        self.send(payload)?;
        let started = Instant::now();
        loop {
            match self.receive(PATIENCE)? {
                Heard::Reply(reply) => return Ok(reply),
                Heard::SignOfLife if started.elapsed() < LONGEST_REQUEST => {}
                _ => return Err(self.silent(started)),
            }
        }
    }

    fn silent(&mut self, since: Instant) -> TargetError {
        let (request, seconds) = (sample(&self.last_sent), since.elapsed().as_secs());
        self.fail(self.decoder.garbage().unwrap_or(TargetError::Silent { request, seconds }))
    }

    /// A run may take any time, but its request is acknowledged at once.
    pub fn check_confirmed(&mut self) -> Result<(), TargetError> {
        match self.unconfirmed_since {
            Some(since) if since.elapsed() > PATIENCE => Err(self.silent(since)),
            _ => Ok(()),
        }
    }

    pub fn send(&mut self, payload: &[u8]) -> Result<(), TargetError> {
        self.unconfirmed_since = self.acknowledges.then(Instant::now);
        (self.last_sent, self.tries) = (payload.into(), 0);
        let owed: &[u8] = if std::mem::take(&mut self.owes_acknowledgement) { b"+" } else { b"" };
        self.write(&[owed, &frame(payload)].concat())
    }

    pub fn interrupt(&mut self) -> Result<(), TargetError> {
        self.write(b"\x03")
    }

    pub fn fail(&mut self, error: TargetError) -> TargetError {
        self.broken.get_or_insert(error).clone()
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), TargetError> {
        self.broken.clone().map_or(Ok(()), Err)?;
        match self.runtime.block_on(async { timeout(PATIENCE, self.stream.write_all(bytes)).await })
        {
            Ok(Ok(())) => Ok(()),
            _ => Err(self.closed()),
        }
    }

    fn closed(&mut self) -> TargetError {
        self.fail(
            self.decoder
                .garbage()
                .unwrap_or(TargetError::Closed { mid_packet: self.decoder.is_mid_packet() }),
        )
    }

    /// Waits for the next packet, or for `limit`.
    pub fn receive(&mut self, limit: Duration) -> Result<Heard, TargetError> {
        self.broken.clone().map_or(Ok(()), Err)?;
        let deadline = Instant::now() + limit;
        loop {
            match self.decoder.next().map_err(|error| self.fail(error))? {
                Some(Item::Packet(payload)) => return Ok(self.accept(payload)),
                Some(Item::Notification) => return Ok(Heard::SignOfLife),
                Some(Item::Acknowledged) => self.unconfirmed_since = None,
                Some(Item::Resend) => self.retry(&frame(&self.last_sent))?,
                Some(Item::Damaged) => self.retry(b"-")?,
                None if self.fill(deadline)? => {}
                None => return Ok(Heard::Nothing),
            }
        }
    }

    fn accept(&mut self, payload: Vec<u8>) -> Heard {
        self.unconfirmed_since = None;
        // A stub may close the link straight after its last packet, which still counts.
        let may_be_last = matches!(payload.first(), Some(b'O' | b'W' | b'X'));
        if self.acknowledges && self.acknowledges_late && !may_be_last {
            self.owes_acknowledgement = true;
        } else if self.acknowledges {
            self.write(b"+").ok();
        }
        match payload.strip_prefix(b"O").map(hex::decode) {
            Some(Ok(text)) => {
                match (&mut self.captured, &mut self.listener) {
                    (Some(captured), _) if captured.len() < MOST_CAPTURED_BYTES => {
                        captured.extend(text)
                    }
                    (None, Some(listener)) if !text.is_empty() => listener(&text),
                    _ => {}
                }
                Heard::SignOfLife
            }
            _ => Heard::Reply(payload),
        }
    }

    fn retry(&mut self, bytes: &[u8]) -> Result<(), TargetError> {
        self.tries += 1;
        if self.tries >= MOST_TRIES || !self.acknowledges {
            let noisy = TargetError::Noisy { request: sample(&self.last_sent), tries: self.tries };
            return Err(self.fail(self.decoder.garbage().unwrap_or(noisy)));
        }
        self.write(bytes)
    }

    /// Whether any bytes came in time.
    fn fill(&mut self, deadline: Instant) -> Result<bool, TargetError> {
        let mut buffer = [0; READ_SIZE];
        if Instant::now() > deadline {
            return Ok(false);
        }
        match self
            .runtime
            .block_on(async { timeout_at(deadline, self.stream.read(&mut buffer)).await })
        {
            Err(_elapsed) => Ok(false),
            Ok(Ok(0) | Err(_)) => Err(self.closed()),
            Ok(Ok(length)) => {
                self.decoder.feed(&buffer[..length]);
                Ok(true)
            }
        }
    }
}

pub(crate) enum Heard {
    Reply(Vec<u8>),
    /// A keep-alive or console output.
    SignOfLife,
    Nothing,
}
