//! How the Debug Adapter Protocol sends a message: after a header that gives its length.

use std::io::{self, BufRead, Read};

const MOST_HEADER_BYTES: u64 = 1 << 10;
const MOST_BODY_BYTES: usize = 16 << 20;

pub fn framed(body: &str) -> String {
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

/// The next message's body, or nothing at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    loop {
        let mut line = String::new();
        if input.take(MOST_HEADER_BYTES).read_line(&mut line)? == 0 {
            return Ok(None);
        }
        let line = line.trim_start_matches('\u{feff}').trim();
        match (line.split_once(':'), length) {
            (Some((name, value)), _) if name.eq_ignore_ascii_case("Content-Length") => {
                let fitting = value.trim().parse().ok().filter(|&length| length <= MOST_BODY_BYTES);
                let too_long =
                    || io::Error::other(format!("`{line}` gives no length of at most 16 MiB"));
                length = Some(fitting.ok_or_else(too_long)?);
            }
            (Some((name, _)), _) if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => {
            }
            _ if !line.is_empty() => {
                return Err(io::Error::other(format!(
                    "expected `Content-Length: N`, but found `{line}`"
                )));
            }
            (_, Some(length)) => {
                let mut body = vec![0; length];
                let cut_short = |_| io::Error::other("the input ends inside a message");
                return input.read_exact(&mut body).map(|()| Some(body)).map_err(cut_short);
            }
            (_, None) => {}
        }
    }
}
