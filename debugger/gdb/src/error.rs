//! What can go wrong between strata and a stub.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: String },
    #[error(
        "the target did not answer `{request}` within {seconds} s; is it a GDB stub, and is no other debugger attached?"
    )]
    Silent { request: String, seconds: u64 },
    #[error("the target closed the connection{}", if *.mid_packet { " in the middle of a packet" } else { "" })]
    Closed { mid_packet: bool },
    #[error("the target does not speak the GDB remote protocol: it sent {sample:?}")]
    Garbage { sample: String },
    #[error("the link is too noisy: `{request}` or its reply was damaged {tries} times")]
    Noisy { request: String, tries: u32 },
    #[error("the target answered `{request}` with {reply:?}, which makes no sense there")]
    Unexpected { request: String, reply: String },
    #[error("the target refused to {action} ({code})")]
    Refused { action: String, code: String },
    #[error("the target cannot {action}")]
    Unsupported { action: String },
    #[error("the target is {found}, not RISC-V")]
    Architecture { found: String },
    #[error("the target's {document} is malformed: {cause}")]
    Document { document: String, cause: String },
    #[error(
        "the target keeps running and ignores the request to stop; qemu-user stops if its process gets SIGINT"
    )]
    Unstoppable,
    /// A simulated target that cannot go on.
    #[error("{cause}")]
    Stuck { cause: String },
}

impl TargetError {
    /// Whether the link is still of use.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::Unsupported { .. })
    }
}

/// The start of some bytes, for a message.
pub(crate) fn sample(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(40)]).into_owned()
}
