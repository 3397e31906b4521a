//! The remote protocol's client, against a stub that says what the input says.

use crate::{accepted, briefly};
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixListener;
use strata_gdb::{Address, Client, TargetError};

/// Each line is a reply, and gets its frame and checksum here.
pub fn framed(input: &[u8]) -> Vec<u8> {
    let frame = |line: &[u8]| {
        let sum = line.iter().fold(0u8, |sum, byte| sum.wrapping_add(*byte));
        [b"+$", line, format!("#{sum:02x}").as_bytes()].concat()
    };
    input.split(|&byte| byte == b'\n').flat_map(frame).collect()
}

fn converse(address: &Address) -> Result<(), TargetError> {
    let mut client = Client::connect(address)?;
    accepted(client.memory_map());
    accepted(client.general_registers());
    accepted(client.register(32));
    accepted(client.read_memory(0x1000, 8));
    accepted(client.step(None, &briefly()));
    accepted(client.monitor("help"));
    client.detach()
}

pub fn dialogue(input: &[u8]) -> bool {
    accepted(strata_gdb::read_packets(input));
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("stub");
    let listener = UnixListener::bind(&path).expect("the socket is ours");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (mut stream, _) = listener.accept()?;
            stream.write_all(&framed(input))?;
            stream.shutdown(Shutdown::Write)?;
            std::io::copy(&mut stream, &mut std::io::sink())
        });
        accepted(converse(&Address::Unix(path))).is_some()
    })
}
