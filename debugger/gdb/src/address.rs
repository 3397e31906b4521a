//! Where a stub listens.

use std::{fmt, path::PathBuf, str::FromStr};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("`{0}` is not a port from 0 to 65535")]
    Port(String),
    #[error("write :{0} for that port, or ./{0} for a socket of that name")]
    BareNumber(u16),
    #[error("give HOST:PORT, :PORT or the path of a Unix socket")]
    Empty,
}

impl FromStr for Address {
    type Err = AddressError;

    /// `HOST:PORT`, `:PORT` for loopback, or else the path of a Unix socket.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        match text.trim().rsplit_once(':').filter(|_| !text.contains('/')) {
            Some((host, port)) => {
                let port = port.parse().map_err(|_| AddressError::Port(port.to_owned()))?;
                let host =
                    if host.is_empty() { "127.0.0.1" } else { host.trim_matches(['[', ']']) };
                Ok(Self::Tcp { host: host.into(), port })
            }
            None if let Ok(port) = text.parse() => Err(AddressError::BareNumber(port)),
            None if text.is_empty() => Err(AddressError::Empty),
            None => Ok(Self::Unix(text.into())),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } => write!(out, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(out),
        }
    }
}

#[test]
fn a_bare_port_is_on_loopback() {
    assert_eq!(":1234".parse(), Ok(Address::Tcp { host: "127.0.0.1".into(), port: 1234 }));
    assert_eq!("./a:b".parse(), Ok(Address::Unix("./a:b".into())));
    assert_eq!("1234".parse::<Address>(), Err(AddressError::BareNumber(1234)));
    assert!("localhost:gdb".parse::<Address>().is_err());
}
