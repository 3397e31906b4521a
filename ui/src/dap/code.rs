//! Source text, machine code and memory.

use base64::Engine;
use serde::Deserialize;
use serde_json::{Value, json};
use strata_protocol::view::InstructionRow;

use super::debuggee::Debuggee;
use super::wire::Answer;

const MOST_INSTRUCTIONS: usize = 20_000;
const MOST_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceRequest {
    source_reference: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stretch {
    memory_reference: String,
    #[serde(default)]
    offset: i64,
    #[serde(default)]
    instruction_offset: isize,
    #[serde(alias = "instructionCount")]
    count: usize,
}

pub fn address(reference: &str, offset: i64) -> Answer<u64> {
    Ok(crate::options::parse_number(reference)?.wrapping_add_signed(offset))
}

pub fn source(debuggee: &mut Debuggee, asked: SourceRequest) -> Answer {
    let text = debuggee
        .file_of(asked.source_reference)
        .and_then(|file| debuggee.session.source_text(&file));
    Ok(json!({ "content": text.ok_or("the text of this file cannot be found")?.join("\n") + "\n" }))
}

/// The protocol wants as many rows as were asked for, so filler stands where there is no code.
pub fn disassemble(debuggee: &mut Debuggee, asked: Stretch) -> Answer {
    let (start, offset, count) =
        (address(&asked.memory_reference, asked.offset)?, asked.instruction_offset, asked.count);
    if count.max(offset.unsigned_abs()) > MOST_INSTRUCTIONS {
        return Err(format!("at most {MOST_INSTRUCTIONS} instructions are listed at once").into());
    }
    let end = offset + count as isize;
    let [before, after] =
        debuggee.session.instructions_around(start, (-offset).max(0) as usize, end.max(0) as usize);
    let (lowest, highest) = (
        before.first().map_or(start, |row| row.address),
        after.last().map_or(start, |row| row.address),
    );
    let row = |index: isize| {
        let (found, filler) = match usize::try_from(index) {
            Ok(index) => (
                after.get(index),
                highest.wrapping_add(4 * (index + 1).saturating_sub(after.len()) as u64),
            ),
            Err(_) => {
                let position = before.len().checked_add_signed(index);
                (
                    position.map(|it| &before[it]),
                    lowest.wrapping_sub(index.unsigned_abs().saturating_sub(before.len()) as u64),
                )
            }
        };
        let invalid = || json!({ "address": format!("{filler:#x}"), "instruction": "??", "presentationHint": "invalid" });
        found.map_or_else(invalid, |row| instruction(debuggee, row))
    };
    Ok(json!({ "instructions": (offset..end).map(row).collect::<Vec<_>>() }))
}

fn instruction(debuggee: &mut Debuggee, row: &InstructionRow) -> Value {
    let place = debuggee.session.line_at(row.address);
    json!({
        "address": format!("{:#x}", row.address),
        "instruction": row.text(),
        "instructionBytes": row.encoding,
        "symbol": row.label,
        "location": place.as_ref().map(|place| debuggee.source(&place.file)),
        "line": place.map(|place| debuggee.line_to_editor(place.line)),
    })
}

pub fn read_memory(debuggee: &mut Debuggee, asked: Stretch) -> Answer {
    if asked.count > MOST_BYTES {
        return Err("at most 1 MiB of memory is read at once".into());
    }
    let memory =
        debuggee.session.memory(address(&asked.memory_reference, asked.offset)?, asked.count);
    let known: Vec<u8> = memory.bytes.iter().map_while(|byte| *byte).collect();
    Ok(json!({
        "address": format!("{:#x}", memory.start),
        "data": base64::engine::general_purpose::STANDARD.encode(&known),
        "unreadableBytes": memory.bytes[known.len()..].iter().take_while(|byte| byte.is_none()).count(),
    }))
}
