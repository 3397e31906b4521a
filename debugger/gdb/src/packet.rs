//! Packets as bytes: framing, checksums, escapes and run lengths.

use crate::error::{TargetError, sample};

/// The longest packet accepted, before and after run lengths are expanded.
pub(crate) const LONGEST_PACKET: usize = 1 << 20;
/// How much is read from a stub at once.
pub(crate) const READ_SIZE: usize = 8192;
/// More bytes than this outside any packet are not line noise.
const MOST_STRAY_BYTES: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Item {
    Acknowledged,
    Resend,
    Packet(Vec<u8>),
    Damaged,
    /// Such as OpenOCD's keep-alive.
    Notification,
}

fn checksum(payload: &[u8]) -> u8 {
    payload.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

pub(crate) fn frame(payload: &[u8]) -> Vec<u8> {
    [b"$", payload, format!("#{:02x}", checksum(payload)).as_bytes()].concat()
}

pub(crate) fn escape(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        if b"#$}*".contains(&byte) { out.extend([b'}', byte ^ 0x20]) } else { out.push(byte) }
    }
}

pub(crate) fn unescape(bytes: &[u8]) -> Vec<u8> {
    let mut rest = bytes.iter();
    std::iter::from_fn(|| match rest.next()? {
        b'}' => rest.next().map(|byte| byte ^ 0x20),
        byte => Some(*byte),
    })
    .collect()
}

fn expand_runs(payload: &[u8]) -> Option<Vec<u8>> {
    if !payload.contains(&b'*') {
        return Some(payload.into());
    }
    let (mut expanded, mut rest) = (Vec::with_capacity(payload.len()), payload.iter());
    while let Some(&byte) = rest.next() {
        let (repeated, count) = if byte == b'*' {
            (*expanded.last()?, rest.next()?.checked_sub(29)?)
        } else {
            (byte, 1)
        };
        expanded.extend(std::iter::repeat_n(repeated, count.into()));
        if expanded.len() > LONGEST_PACKET {
            return None;
        }
    }
    Some(expanded)
}

/// Splits what arrives into items.
#[derive(Default)]
pub(crate) struct Decoder {
    pending: Vec<u8>,
    stray: Vec<u8>,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }

    pub fn is_mid_packet(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Set if something other than the protocol has come since the last packet.
    pub fn garbage(&self) -> Option<TargetError> {
        (!self.stray.is_empty()).then(|| TargetError::Garbage { sample: sample(&self.stray) })
    }

    /// `None` until more bytes come.
    pub fn next(&mut self) -> Result<Option<Item>, TargetError> {
        let start = self
            .pending
            .iter()
            .position(|byte| b"+-$%".contains(byte))
            .unwrap_or(self.pending.len());
        self.stray.extend(self.pending.drain(..start));
        let end = self
            .pending
            .iter()
            .position(|&byte| byte == b'#')
            .filter(|end| end + 2 < self.pending.len());
        let (item, length) = match (self.pending.first(), end) {
            _ if self.stray.len() > MOST_STRAY_BYTES => {
                return Err(TargetError::Garbage { sample: sample(&self.stray) });
            }
            (Some(b'+'), _) => (Item::Acknowledged, 1),
            (Some(b'-'), _) => (Item::Resend, 1),
            (Some(b'%'), Some(end)) => (Item::Notification, end + 3),
            (_, Some(end)) => (self.packet(end)?, end + 3),
            _ if self.pending.len() > LONGEST_PACKET => {
                return Err(TargetError::Garbage { sample: sample(&self.pending) });
            }
            _ => return Ok(None),
        };
        self.pending.drain(..length);
        Ok(Some(item))
    }

    fn packet(&mut self, end: usize) -> Result<Item, TargetError> {
        let payload = &self.pending[1..end];
        if hex::decode(&self.pending[end + 1..end + 3]).ok() != Some(vec![checksum(payload)]) {
            return Ok(Item::Damaged);
        }
        self.stray.clear();
        expand_runs(payload)
            .map(Item::Packet)
            .ok_or_else(|| TargetError::Garbage { sample: sample(payload) })
    }
}

/// The payloads of the sound packets in a stream from a stub.
pub fn read_packets(stream: &[u8]) -> Result<Vec<Vec<u8>>, TargetError> {
    let (mut decoder, mut payloads) = (Decoder::default(), Vec::new());
    for part in stream.chunks(READ_SIZE) {
        decoder.feed(part);
        while let Some(item) = decoder.next()? {
            if let Item::Packet(payload) = item {
                payloads.push(payload);
            }
        }
    }
    Ok(payloads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_may_arrive_a_byte_at_a_time() {
        let stream = [b"+%oocd_keepalive:01#55".as_slice(), &frame(b"0* 1"), b"$OK#00-"].concat();
        let (mut decoder, mut items) = (Decoder::default(), Vec::new());
        for byte in stream {
            decoder.feed(&[byte]);
            items.extend(decoder.next().unwrap());
        }
        assert_eq!(
            items,
            [
                Item::Acknowledged,
                Item::Notification,
                Item::Packet(b"00001".into()),
                Item::Damaged,
                Item::Resend
            ]
        );
    }

    #[test]
    fn every_byte_survives_escaping() {
        let (bytes, mut escaped) = (Vec::from_iter(0..=255), Vec::new());
        escape(&bytes, &mut escaped);
        assert!(!escaped.iter().any(|byte| b"#$*".contains(byte)));
        assert_eq!(unescape(&escaped), bytes);
    }

    #[test]
    fn random_bytes_give_items_of_bounded_size_or_an_error() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let noise: Vec<u8> = (0..random.usize(..30))
                .map(|_| *random.choice(b"$#%*}+-0a~\x00\xff").unwrap())
                .collect();
            let mut decoder = Decoder::default();
            decoder.feed(&if random.bool() { frame(&noise) } else { noise });
            while let Ok(Some(item)) = decoder.next() {
                assert!(!matches!(item, Item::Packet(payload) if payload.len() > 30 * 226));
            }
        }
    }
}
