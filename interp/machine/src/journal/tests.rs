use super::*;
use crate::wire::Bytes;

fn with_one_entry() -> Journal {
    let mut journal = Journal::new();
    assert_eq!(journal.exchange(Tick(5), 63, |_| 7u8), Ok(7));
    journal.seek(0);
    journal
}

#[test]
fn replay_does_not_ask_the_host_again() {
    assert_eq!(with_one_entry().exchange(Tick(5), 63, |_| 8u8), Ok(7));
}

#[test]
fn a_replay_that_strays_is_noticed() {
    for (tick, request) in [(6, 63), (5, 64)] {
        let answer = with_one_entry().exchange(Tick(tick), request, |_| 8u8);
        assert!(matches!(answer, Err(JournalError::Departed { .. })));
    }
}

#[test]
fn a_sealed_journal_replays_and_then_refuses() {
    let mut journal = with_one_entry();
    journal.set_access(HostAccess::Sealed);
    assert_eq!(journal.exchange(Tick(5), 63, |_| 8u8), Ok(7));
    let refused = journal.exchange(Tick(9), 63, |_| 8u8);
    assert_eq!(refused, Err(JournalError::Sealed { tick: Tick(9) }));
}

#[test]
fn a_long_journal_can_be_cut_at_any_entry() {
    let sizes = [0, CHUNK_BYTES / 3, CHUNK_BYTES, MOST_HELD_BYTES / 2];
    let answer = |tick: u64| Bytes(vec![tick as u8; sizes[tick as usize % 4]]);
    let mut journal = Journal::new();
    let record = |tick| {
        let position = journal.position();
        journal.exchange(Tick(tick), 0, |_| answer(tick)).map(|_| position).unwrap()
    };
    let positions: Vec<_> = (0..10).map(record).collect();
    assert!(journal.bytes() > journal.held_bytes(), "some of it is on disk");
    for (cut, &position) in (0..).zip(&positions) {
        let mut branch = journal.clone();
        branch.seek(position);
        branch.truncate(Tick(0));
        branch.seek(0);
        for tick in 0..10 {
            let expected = if tick < cut { answer(tick) } else { Bytes(vec![99]) };
            assert!(branch.exchange(Tick(tick), 0, |_| Bytes(vec![99])) == Ok(expected));
        }
    }
}

#[test]
fn a_branch_leaves_its_parent_alone() {
    let mut parent = with_one_entry();
    let mut branch = parent.clone();
    branch.truncate(Tick(0));
    assert_eq!(branch.exchange(Tick(5), 63, |_| 8u8), Ok(8));
    assert_eq!(parent.exchange(Tick(5), 63, |_| 9u8), Ok(7));
}
