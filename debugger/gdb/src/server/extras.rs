//! The requests that gdbstub does not know: thread storage, quiet signals and breakpoint conditions.

use super::stub::Stub;

/// What these add to the reply to `qSupported`.
pub(super) const FEATURES: &str = ";QPassSignals+;ConditionalBreakpoints+";

fn number(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

/// Looks at a request before gdbstub does. Gives the reply, unless gdbstub is to make it.
pub(super) fn answer(request: &str, stub: &mut Stub) -> Option<String> {
    if let Some(list) = request.strip_prefix("QPassSignals:") {
        let signals = list.split(';').filter_map(|digits| u8::from_str_radix(digits, 16).ok());
        stub.interests.quiet_signals = signals.collect();
        return Some("OK".to_owned());
    }
    // gdbstub drops a signal that is given to no one thread.
    let signalled =
        request.strip_prefix("vCont;C").filter(|rest| !rest.contains(':') || rest.ends_with("-1"));
    stub.signal_for_any = signalled.and_then(|rest| u8::from_str_radix(rest.get(..2)?, 16).ok());
    // With no one thread named, a step back is of the one that stopped last.
    if request.starts_with("Hc")
        && ["c-1", ".-1", "c0", ".0"].iter().any(|it| request.ends_with(it))
    {
        return Some("OK".to_owned());
    }
    if let Some(fields) = request.strip_prefix("qGetTLSAddr:") {
        let address = thread_local(fields, stub);
        return Some(address.map_or("E01".to_owned(), |address| format!("{address:x}")));
    }
    if let Some(("Z0" | "Z1" | "z0" | "z1", fields)) = request.split_once(',') {
        let (address, rest) = fields.split_once(',')?;
        match conditions(rest) {
            Some(conditions) => stub.interests.conditions.insert(number(address)?, conditions),
            None => stub.interests.conditions.remove(&number(address)?),
        };
    }
    None
}

/// `THREAD,OFFSET,LINK_MAP`.
fn thread_local(fields: &str, stub: &mut Stub) -> Option<u64> {
    let [thread, offset, link_map] = fields.split(',').collect::<Vec<_>>()[..] else { return None };
    stub.debuggee.show_thread(number(thread.rsplit('.').next()?)? as u32);
    Some(stub.debuggee.thread_storage(number(link_map)?)?.wrapping_add(number(offset)?))
}

/// `KIND;XLENGTH,BYTECODEXLENGTH,BYTECODE...`. A breakpoint with none that can be read always stops.
fn conditions(fields: &str) -> Option<Vec<Vec<u8>>> {
    let list = fields.split_once(";X")?.1.split(";cmds").next()?;
    let read = |entry: &str| hex::decode(entry.split_once(',')?.1.trim_end_matches(';')).ok();
    list.split('X').map(read).collect()
}

#[test]
fn a_breakpoint_may_have_several_conditions() {
    assert_eq!(conditions("2;X3,220127X1,27"), Some(vec![vec![0x22, 1, 0x27], vec![0x27]]));
    assert_eq!([conditions("2"), conditions("2;X3,zz")], [None, None]);
}
