//! The GDB server, with a client that says what the input says.

use crate::accepted;
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use strata_session::Server;

/// Each line is a request. `monitor` is left out, since it can write files.
pub fn requests(input: &[u8]) -> bool {
    let lines = input.split(|&byte| byte == b'\n' || byte == b'$' || byte == b'#');
    let requests =
        lines.filter(|line| !line.starts_with(b"qRcmd")).collect::<Vec<_>>().join(&b'\n');
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("server");
    let server = Server::bind(&path.to_string_lossy()).expect("the socket is ours");
    let mut stream = UnixStream::connect(&path).expect("the server listens");
    std::thread::scope(|scope| {
        scope.spawn(move || {
            stream.write_all(&crate::packets::framed(&requests))?;
            stream.shutdown(Shutdown::Write)?;
            std::io::copy(&mut stream, &mut std::io::sink())
        });
        accepted(server.serve(&mut crate::debugger::session(), &|_| {})).is_some()
    })
}
