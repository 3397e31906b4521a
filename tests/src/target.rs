//! QEMU as a target, and a bare client of the GDB remote protocol that shares no code with strata's.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use crate::{Background, Guest, Invocation, Outcome, Scratch, tool, wait_until};

/// A QEMU that stands at its first instruction and waits on a Unix socket.
pub struct Qemu {
    pub socket: PathBuf,
    process: Background,
    _folder: Scratch,
}

/// The file exists a moment before QEMU listens, and a trial connection would use it up.
pub fn wait_for_listener(socket: &Path) {
    let is_listening =
        |line: &str| line.contains(" 00010000 ") && line.ends_with(&*socket.to_string_lossy());
    wait_until("QEMU listens", || {
        std::fs::read_to_string("/proc/net/unix").is_ok_and(|all| all.lines().any(is_listening))
    });
}

impl Qemu {
    /// `words` are QEMU's options, then the program and its arguments. The environment is empty.
    pub fn user(words: &[&dyn AsRef<Path>]) -> Self {
        Self::start(|socket| {
            tool!["env", "-i", "qemu-riscv64", "-g", socket]
                .args(words.iter().map(|word| word.as_ref()))
        })
    }

    /// The `virt` board with no firmware, and its UART on standard output.
    pub fn system(xlen: u32, options: &[&dyn AsRef<Path>]) -> Self {
        Self::start(|socket| {
            let listen = format!("unix:{},server=on,wait=off", socket.display());
            let fixed = "-M virt -bios none -display none -monitor none -serial stdio -S -gdb";
            let options = options.iter().map(|word| word.as_ref());
            tool![format!("qemu-system-riscv{xlen}")]
                .args(fixed.split(' '))
                .arg(listen)
                .args(options)
        })
    }

    fn start(command: impl FnOnce(&Path) -> Invocation) -> Self {
        let folder = Scratch::new();
        let socket = folder.path("gdb");
        let process = command(&socket).spawn();
        wait_for_listener(&socket);
        Self { socket, process, _folder: folder }
    }

    /// Waits for QEMU to exit.
    pub fn wait(self) -> Outcome {
        self.process.wait()
    }
}

/// One end of a connection that carries packets.
pub struct Wire {
    reader: BufReader<UnixStream>,
    pub acknowledges: bool,
}

impl Wire {
    pub fn new(stream: UnixStream) -> Self {
        Self { reader: BufReader::new(stream), acknowledges: true }
    }

    pub fn connect(socket: &Path) -> Self {
        Self::new(UnixStream::connect(socket).expect("the stub listens"))
    }

    pub fn frame(payload: &[u8]) -> Vec<u8> {
        let sum = payload.iter().fold(0u8, |sum, byte| sum.wrapping_add(*byte));
        [b"$", payload, format!("#{sum:02x}").as_bytes()].concat()
    }

    /// A peer that has left is noticed by the next read.
    pub fn write(&mut self, bytes: &[u8]) {
        self.reader.get_mut().write_all(bytes).ok();
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.reader.by_ref().bytes().next()?.ok()
    }

    /// The next packet, not yet acknowledged. `None` if the peer has left.
    pub fn read(&mut self) -> Option<Vec<u8>> {
        let mut payload = Vec::new();
        self.reader.skip_until(b'$').ok()?;
        self.reader.read_until(b'#', &mut payload).ok()?;
        self.reader.read_exact(&mut [0; 2]).ok()?;
        payload.pop().map(|_| payload)
    }

    pub fn receive(&mut self) -> Option<Vec<u8>> {
        let payload = self.read()?;
        if self.acknowledges {
            self.write(b"+");
        }
        Some(payload)
    }

    pub fn request(&mut self, payload: &str) -> Option<String> {
        self.write(&Self::frame(payload.as_bytes()));
        self.receive().map(|reply| String::from_utf8_lossy(&reply).into_owned())
    }
}

/// Exits with 7, after instructions whose ticks its comments give.
pub fn suspects() -> PathBuf {
    Guest::linux("tests/programs/targets/suspects.S").flags("-march=rv64gc_zba").build()
}

/// Prints `10 10.0` and exits with 10. An argument makes it spin that many times first.
pub fn counter() -> PathBuf {
    Guest::linux("tests/programs/targets/counter.c").flags("-O1").build()
}

/// Prints `kernel ok` on the `virt` board, and switches it off.
pub fn kernel(xlen: u32) -> PathBuf {
    for_virt("kernel.c", xlen)
}

/// A program of tests/programs/targets for the `virt` board.
pub fn for_virt(source: &str, xlen: u32) -> PathBuf {
    let flags =
        format!("-O1 -march=rv{xlen}gc -mabi={} -T", if xlen == 64 { "lp64d" } else { "ilp32d" });
    Guest::bare(format!("tests/programs/targets/{source}"))
        .flags(&flags)
        .arg("tests/programs/targets/kernel.ld")
        .build()
}
