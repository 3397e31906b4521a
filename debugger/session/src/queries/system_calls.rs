//! A system call and its result in words, much as strace has them.

use crate::stops::system_call_name;
use strata_history::Execution;
use strata_platform::SystemCall;
use strata_program::sign_extend;
use strata_subject::CodeMap;
use syscalls::Errno;

/// `a0`, by its DWARF number.
const FIRST_ARGUMENT: u16 = 10;
/// How much of a buffer, and of a path, is shown.
const LONGEST_BUFFER: u64 = 32;
const LONGEST_PATH: u64 = 256;
/// A larger number is taken for an address, unless its parameter says otherwise.
const SMALL: i64 = 1 << 16;
const AT_FDCWD: i32 = -100;

/// How an argument is shown.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A small number, or else an address.
    Plain,
    Amount,
    Bits,
    Permissions,
    Folder,
    Path,
    /// Its bytes are shown once the result says how many there are.
    Buffer,
    /// A register that only RV32 needs.
    Overflow,
}

/// The platform's table gives parameters the names of their manual pages.
fn kinds(parameters: &[&str]) -> Vec<Kind> {
    let is_folder = |name: Option<&&str>| matches!(name, Some(&("at" | "old_at" | "new_at")));
    let kind = |(index, name): (usize, &&str)| match *name {
        _ if is_folder(Some(name)) => Kind::Folder,
        _ if is_folder(parameters[..index].last()) => Kind::Path,
        "target" if is_folder(parameters.get(index + 1)) => Kind::Path,
        "path" | "name" => Kind::Path,
        "buffer" => Kind::Buffer,
        "mode" => Kind::Permissions,
        "flags" | "protection" | "request" | "mask" => Kind::Bits,
        "count" | "length" | "size" | "old_length" | "new_length" => Kind::Amount,
        "high" | "result" | "rv32_whence" | "rv32_length" | "rv32_status" => Kind::Overflow,
        _ => Kind::Plain,
    };
    parameters.iter().enumerate().map(kind).collect()
}

fn argument(index: usize, code: &CodeMap, execution: &mut dyn Execution) -> Option<u64> {
    let slot = code.registers.by_dwarf_number(FIRST_ARGUMENT + index as u16)?;
    execution.hart().term(slot).as_u64()
}

/// None if it cannot be read. A string has no length, and ends at a zero.
fn quoted(address: u64, length: Option<u64>, execution: &mut dyn Execution) -> Option<String> {
    let (mut bytes, most) = (Vec::new(), length.map_or(LONGEST_PATH, |it| it.min(LONGEST_BUFFER)));
    for offset in 0..most {
        match execution.machine().load(address.wrapping_add(offset), 1).ok()?.known()? {
            0 if length.is_none() => return Some(format!("\"{}\"", bytes.escape_ascii())),
            byte => bytes.push(byte as u8),
        }
    }
    Some(format!("\"{}\"{}", bytes.escape_ascii(), if length == Some(most) { "" } else { "..." }))
}

/// A system call that the program has made.
pub(super) struct Made {
    number: u64,
    /// Each with its value, and its text as the call began.
    arguments: Vec<(Kind, u64, String)>,
}

impl Made {
    /// The machine must be about to make the call.
    pub fn new(number: u64, code: &CodeMap, execution: &mut dyn Execution) -> Self {
        let parameters = SystemCall::numbered(number).and_then(|call| call.parameters);
        let (xlen, mut arguments) = (code.program().xlen, Vec::new());
        for (index, kind) in parameters.map_or(vec![Kind::Plain; 6], kinds).into_iter().enumerate()
        {
            let value = argument(index, code, execution).unwrap_or_default();
            let signed = sign_extend(value, xlen);
            let text = match kind {
                Kind::Overflow if xlen == 64 => continue,
                Kind::Folder if value as i32 == AT_FDCWD => Some("AT_FDCWD".to_owned()),
                Kind::Folder => Some((value as i32).to_string()),
                Kind::Path if value != 0 => quoted(value, None, execution),
                Kind::Permissions if value != 0 => Some(format!("0{value:o}")),
                Kind::Bits if value != 0 => None,
                Kind::Amount => Some(signed.to_string()),
                _ => (-SMALL..SMALL).contains(&signed).then(|| signed.to_string()),
            };
            arguments.push((kind, value, text.unwrap_or_else(|| format!("{value:#x}"))));
        }
        Self { number, arguments }
    }

    /// Gives the result, and takes note of what was read or written. The machine must be just after the call.
    pub fn finish(&mut self, code: &CodeMap, execution: &mut dyn Execution) -> Option<String> {
        let value = argument(0, code, execution)?;
        let result = sign_extend(value, code.program().xlen);
        if (-4095..0).contains(&result) {
            return Some(format!("{result} {}", Errno::new(-result as i32).name().unwrap_or("")));
        }
        for (kind, address, text) in &mut self.arguments {
            if *kind == Kind::Buffer
                && let Some(bytes) = quoted(*address, Some(value), execution)
            {
                *text = bytes;
            }
        }
        // The calls that give an address are those that take one first, and no descriptor.
        let parameters = SystemCall::numbered(self.number).and_then(|call| call.parameters);
        let is_address =
            matches!(parameters, Some(["address" | "end", ..] | [_, "address", "flags"]));
        Some(if is_address && !(0..SMALL).contains(&result) {
            format!("{value:#x}")
        } else {
            result.to_string()
        })
    }
}

impl std::fmt::Display for Made {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let arguments: Vec<_> = self.arguments.iter().map(|(.., text)| text.as_str()).collect();
        write!(out, "{}({})", system_call_name(self.number), arguments.join(", "))
    }
}
