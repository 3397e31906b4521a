//! Stubs that behave as OpenOCD and probe-rs do, scripted in front of QEMU, and links that fail.

use std::collections::BTreeSet;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use strata_tests::target::{Qemu, Wire, for_virt, kernel};
use strata_tests::{Outcome, Scratch, Screen, strata};

const FLASH: std::ops::Range<u64> = 0x8000_0000..0x8000_1000;

/// A stub on a thread, which gives the requests that it was sent.
struct Stub {
    socket: PathBuf,
    thread: JoinHandle<Vec<String>>,
    _folder: Scratch,
}

impl Stub {
    fn start(serve: impl FnOnce(Wire) -> Vec<String> + Send + 'static) -> Self {
        let folder = Scratch::new();
        let socket = folder.path("stub");
        let listener = UnixListener::bind(&socket).unwrap();
        let thread = thread::spawn(move || serve(Wire::new(listener.accept().unwrap().0)));
        Self { socket, thread, _folder: folder }
    }

    fn requests(self) -> Vec<String> {
        self.thread.join().unwrap()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    OpenOcd,
    /// Over a noisy link, with small packets.
    ProbeRs,
    /// As probe-rs, and it stops half way through its reply to the fourth step.
    Cut,
}

struct Probe {
    kind: Kind,
    client: Wire,
    hart: Wire,
    reports_aborts: bool,
    points: BTreeSet<String>,
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn number(text: &str) -> u64 {
    u64::from_str_radix(text.split([',', ':', '=']).next().unwrap(), 16).unwrap()
}

fn unescaped(data: &[u8]) -> Vec<u8> {
    let mut bytes = data.iter();
    std::iter::from_fn(|| {
        bytes.next().map(|&byte| if byte == b'}' { bytes.next().unwrap() ^ 0x20 } else { byte })
    })
    .collect()
}

fn run_length_encoded(text: &str) -> Vec<u8> {
    let runs = text.as_bytes().chunk_by(|a, b| a == b).flat_map(|run| run.chunks(90));
    runs.flat_map(|run| {
        if run.len() > 8 { vec![run[0], b'*', run.len() as u8 + 28] } else { run.to_vec() }
    })
    .collect()
}

impl Probe {
    fn start(kind: Kind, qemu: &Qemu) -> Stub {
        let mut hart = Wire::connect(&qemu.socket);
        hart.request("qXfer:features:read:target.xml:0,400");
        Stub::start(move |client| {
            Self { kind, client, hart, reports_aborts: false, points: BTreeSet::new() }.serve()
        })
    }

    fn serve(mut self) -> Vec<String> {
        let mut requests = Vec::new();
        while let Some(packet) = self.client.read() {
            let is_noisy = self.kind == Kind::ProbeRs && requests.len() % 7 == 3;
            if is_noisy {
                self.client.write(b"-");
                assert_eq!(self.client.read().as_ref(), Some(&packet));
            }
            if self.client.acknowledges {
                self.client.write(b"+");
            }
            assert!(
                self.kind == Kind::OpenOcd || packet.len() <= 0x100,
                "a packet is over the limit"
            );
            requests.push(String::from_utf8_lossy(&packet).into_owned());
            let Some(reply) = self.answer(&packet) else { break };
            let reply = Wire::frame(&if self.kind == Kind::OpenOcd {
                reply.into()
            } else {
                run_length_encoded(&reply)
            });
            if self.kind == Kind::Cut
                && requests.iter().filter(|request| request.starts_with("vCont;s")).count() == 4
            {
                self.client.write(&reply[..3]);
                return requests;
            } else if is_noisy {
                self.client.write(b"$damaged#00");
                assert_eq!(self.client.byte(), Some(b'-'));
            }
            self.client.write(&reply);
        }
        assert_eq!(self.points, BTreeSet::new(), "breakpoints were left behind");
        requests
    }

    fn description(&self) -> String {
        let general = (0..32).map(|number| format!("x{number}")).chain(["pc".into()]);
        let registers: String = if self.kind == Kind::OpenOcd {
            let floats = (0..32).map(|number| (format!("f{number}"), 33 + number));
            let csrs = [
                ("fcsr", 3),
                ("mstatus", 0x300),
                ("mtvec", 0x305),
                ("mscratch", 0x340),
                ("satp", 0x180),
                ("pmpcfg0", 0x3a0),
                ("pmpaddr0", 0x3b0),
            ];
            let others = csrs.map(|(name, number)| (name.into(), 65 + number));
            let all = general.zip(0..).chain(floats).chain(others).chain([("priv".into(), 4161)]);
            all.map(|(name, number)| {
                format!(r#"<reg name="{name}" bitsize="64" regnum="{number}"/>"#)
            })
            .collect()
        } else {
            general
                .chain(["pc".into()])
                .map(|name| format!("<reg name='{name}' bitsize='64'/>"))
                .collect()
        };
        format!(
            "<target><architecture>riscv:rv64</architecture><feature name='org.gnu.gdb.riscv.cpu'>{registers}</feature></target>"
        )
    }

    fn memory_map(&self) -> String {
        let ranges = if self.kind == Kind::OpenOcd {
            "<memory type='ram' start='0x0' length='0x80000000'/>\
             <memory type='flash' start='0x80000000' length='0x1000'><property name='blocksize'>0x400</property></memory>\
             <memory type='ram' start='0x80001000' length='0xffffffff7ffff000'/>"
        } else {
            "<memory type='ram' start='0x0' length='0xffffffffffffffff'/>"
        };
        format!("<memory-map>{ranges}</memory-map>")
    }

    fn print(&mut self, text: &str) {
        self.client.write(&Wire::frame(format!("O{}", hex(text.as_bytes())).as_bytes()));
    }

    fn answer(&mut self, packet: &[u8]) -> Option<String> {
        let (text, is_openocd) = (String::from_utf8_lossy(packet), self.kind == Kind::OpenOcd);
        let part = |document: String| {
            let (offset, length) = text.rsplit(':').next().unwrap().split_once(',').unwrap();
            let rest = &document[number(offset) as usize..];
            let (sent, more) = rest.split_at(rest.len().min(number(length) as usize));
            format!("{}{sent}", if more.is_empty() { 'l' } else { 'm' })
        };
        let data = |fields| unescaped(packet.splitn(fields, |&byte| byte == b':').last().unwrap());
        let write = |address, bytes: Vec<u8>| -> Vec<_> {
            let pieces = (address..).step_by(512).zip(bytes.chunks(512));
            pieces
                .map(|(at, piece): (u64, _)| format!("M{at:x},{:x}:{}", piece.len(), hex(piece)))
                .collect()
        };
        let (name, rest) = text.split_at(1);
        Some(match (name, rest) {
            ("q", _) if rest.starts_with("Supported") => {
                let own =
                    if is_openocd { "4000;QStartNoAckMode+;qXfer:threads:read+" } else { "100" };
                format!(
                    "PacketSize={own};qXfer:features:read+;qXfer:memory-map:read+;vContSupported+"
                )
            }
            ("Q", "StartNoAckMode") => {
                self.client.acknowledges = false;
                "OK".into()
            }
            ("q", _) if rest.starts_with("Xfer:features") => part(self.description()),
            ("q", _) if rest.starts_with("Xfer:memory-map") => part(self.memory_map()),
            ("q", _) if is_openocd && let Some(command) = rest.strip_prefix("Rcmd,") => {
                self.reports_aborts |= command == hex(b"gdb_report_data_abort enable");
                if command == hex(b"version") {
                    self.print("Open On-Chip Debugger 0.12.0\n");
                } else if command == hex(b"reset halt") {
                    self.hart.request(&format!("qRcmd,{}", hex(b"system_reset")));
                }
                "OK".into()
            }
            ("v", "Cont;c") if is_openocd => {
                self.print("");
                self.print("hart 0 resumed\n");
                self.hart.request(&text)?
            }
            ("v", _) if rest.starts_with("FlashErase") || rest == "FlashDone" => "OK".into(),
            ("X", _) if is_openocd && FLASH.contains(&number(rest)) => "E0e".into(),
            ("X" | "v", _) if name == "X" || rest.starts_with("FlashWrite") => {
                let writes = write(
                    number(rest.trim_start_matches("FlashWrite:")),
                    data(if name == "X" { 2 } else { 3 }),
                );
                writes.iter().map(|request| self.hart.request(request)).last()??
            }
            ("m", _) => {
                if is_openocd {
                    self.client.write(b"%oocd_keepalive:01#55");
                }
                let (address, length) = (number(rest), number(rest.split_once(',')?.1));
                assert!(is_openocd || length <= 0x80, "a reply would be over the limit");
                match self.hart.request(&format!("m{address:x},{:x}", length.min(0x800)))? {
                    reply if reply.starts_with('E') && is_openocd && !self.reports_aborts => {
                        "00".repeat(length as usize)
                    }
                    reply => reply,
                }
            }
            ("p" | "P", _) => {
                let on_qemu = match number(rest) {
                    4161 => 65,
                    csr @ 65.. => csr + 1,
                    other => other,
                };
                self.hart.request(&format!(
                    "{name}{on_qemu:x}{}",
                    rest.find('=').map_or("", |at| &rest[at..])
                ))?
            }
            ("Z", _) if rest.starts_with('0') && is_openocd => "E0e".into(),
            ("Z", _) if !rest.starts_with('1') => String::new(),
            ("Z" | "z", _) => {
                assert!(if name == "Z" {
                    self.points.insert(rest.into())
                } else {
                    self.points.remove(rest)
                });
                self.hart.request(&text)?
            }
            ("?" | "g" | "D" | "v", _) => self.hart.request(&text)?,
            _ => String::new(),
        })
    }
}

fn reads(requests: &[String]) -> Vec<&str> {
    requests.iter().filter_map(|request| request.strip_prefix('m')).collect()
}

#[test]
fn openocd_flashes_a_program_and_runs_it_to_a_breakpoint() {
    let (qemu, elf) = (Qemu::system(64, &[]), kernel(64));
    let stub = Probe::start(Kind::OpenOcd, &qemu);
    let script = "load; set $mscratch = 0x1234; p/x $mscratch; break work; continue; p rounds; reset; monitor version; detach";
    let outcome = strata!["attach", stub.socket, elf].batch(script).run().success();
    let outcome =
        outcome.prints("$mscratch = 0x1234").prints("hart 0 resumed").prints("rounds = 100");
    outcome.prints("] 0x1000").prints("Open On-Chip Debugger");
    let requests = stub.requests();
    assert!(requests.iter().any(|request| request.starts_with("vFlashErase:80000000,400")));
    assert!(
        requests.iter().any(|request| request.starts_with("P381=3412")),
        "mscratch is 65 + 0x340"
    );
    assert_eq!(requests.last().unwrap(), "D");
}

#[test]
fn a_read_that_fails_on_openocd_is_not_taken_for_zeros() {
    let qemu = Qemu::system(64, &[]);
    let stub = Probe::start(Kind::OpenOcd, &qemu);
    let outcome = strata!["attach", stub.socket].batch("x/1xw 0x90000000").run().exits(1);
    assert!(outcome.stderr.contains("0x90000000"), "{outcome}");
}

#[test]
fn probe_rs_is_followed_over_a_noisy_link() {
    let (qemu, elf) = (Qemu::system(64, &[]), kernel(64));
    let stub = Probe::start(Kind::ProbeRs, &qemu);
    let script = "load; break *boot; continue; lockstep 10; x/2xw 0x87000000; detach";
    strata!["attach", stub.socket, elf]
        .batch(script)
        .run()
        .success()
        .prints("agreed for 10 instructions");
    let requests = stub.requests();
    assert!(requests.iter().any(|request| request.starts_with("Z1,")));
    let outside: Vec<_> =
        reads(&requests).into_iter().filter(|read| read.starts_with("87")).collect();
    assert_eq!(outside, ["87000000,4", "87000004,4"]);
}

#[test]
fn drawing_the_screen_takes_few_requests_and_reads_no_device() {
    let elf = kernel(64);
    let qemu = Qemu::system(64, &[&"-kernel", &elf]);
    let stub = Probe::start(Kind::OpenOcd, &qemu);
    let script = ["-e", "hbreak *boot", "-e", "continue", "-e", "set $sp = 0x10000000"];
    let screen = Screen::start(&strata!["attach", stub.socket, elf].args(script), 120, 40);
    screen.wait_for("remote");
    screen.wait_for("0x10000000");
    drop(screen);
    let requests = stub.requests();
    let run = requests.iter().rposition(|request| request == "vCont;c").unwrap();
    let reads = reads(&requests[run..]);
    assert!(reads.len() < 10 && !reads.iter().any(|read| number(read) >> 28 == 1), "{reads:?}");
}

#[test]
fn a_link_cut_in_a_packet_keeps_the_history() {
    let qemu = Qemu::system(64, &[]);
    let stub = Probe::start(Kind::Cut, &qemu);
    let script = "stepi 9; when; reverse-stepi 2";
    let replies = strata!["attach", stub.socket, "--json"].batch(script).run().exits(1).replies();
    assert!(
        replies[0]["error"].as_str().unwrap().contains("in the middle of a packet"),
        "{replies:?}"
    );
    assert_eq!([&replies[1]["tick"], &replies[2]["tick"]], [3, 1]);
}

#[test]
fn lockstep_over_a_cut_link_still_records() {
    let (elf, scratch) = (kernel(64), Scratch::new());
    let (qemu, recording) = (Qemu::system(64, &[&"-kernel", &elf]), scratch.path("cut"));
    let stub = Probe::start(Kind::Cut, &qemu);
    let rom = "rom:0x1000:0x100";
    let outcome =
        strata!["lockstep", elf, "--target", stub.socket, "--memory", rom, "--record", recording]
            .run();
    outcome.exits(2).complains("in the middle of a packet").prints("agreed for 3 instructions");
    strata!["lockstep", recording].run().success().prints("agreed for 3 instructions");
}

fn attach_to(serve: impl FnOnce(Wire) + Send + 'static) -> Outcome {
    let stub = Stub::start(|client| {
        serve(client);
        Vec::new()
    });
    strata!["attach", stub.socket].batch("when").run().exits(2)
}

#[test]
fn a_refused_connection_is_named() {
    let scratch = Scratch::new();
    drop(UnixListener::bind(scratch.path("closed")));
    strata!["attach", scratch.path("closed")].batch("when").run().exits(2).complains("refused");
    strata!["attach", "localhost:port"].batch("when").run().exits(2).complains("not a port");
}

#[test]
fn a_silent_target_is_given_up_on() {
    attach_to(|mut client| while client.byte().is_some() {}).complains("did not answer");
}

#[test]
fn garbage_is_shown_safely() {
    let outcome = attach_to(|mut client| {
        client.read();
        client.write(b"HTTP/1.1 400 \x1b[31mBad Request\r\n\r\n");
    });
    assert!(!outcome.complains("does not speak the GDB remote protocol").stderr.contains('\x1b'));
}

#[test]
fn another_architecture_is_named() {
    let outcome = attach_to(|mut client| {
        while let Some(request) = client.receive() {
            client.write(&Wire::frame(match &request[..] {
                [b'q', b'S', ..] => b"qXfer:features:read+",
                [b'q', b'X', ..] => b"l<target><architecture>aarch64</architecture></target>",
                _ => b"S05",
            }));
        }
    });
    outcome.complains("the target is aarch64, not RISC-V");
}

#[test]
fn a_hart_with_paging_on_is_stepped_through_a_stub_that_translates_addresses() {
    let elf = for_virt("paged.S", 64);
    let qemu = Qemu::system(64, &[&"-kernel", &elf]);
    let stub = Probe::start(Kind::OpenOcd, &qemu);
    let script = "break *paged; continue; stepi 6; print $a0; print $satp >> 60 & 15; detach";
    strata!["attach", stub.socket, elf]
        .batch(script)
        .run()
        .success()
        .prints("$a0 = 4321")
        .prints("= 8");
}
