use super::*;
use std::sync::Mutex;

fn ram(size: u64) -> Memory {
    let mut memory = Memory::new();
    memory.map(Region::ram(0, size, Permissions::RW, "ram"));
    memory
}

#[test]
fn a_terabyte_is_free_until_touched_and_touching_is_capped() {
    let mut memory = ram(1 << 40);
    memory.set_limit(2 * PAGE_SIZE);
    assert_eq!((memory.peek_value(1 << 39, 8), memory.resident_bytes()), (Ok(0), 0));
    memory.poke_value((1 << 39) - 4, 8, 7).unwrap();
    assert!(matches!(memory.write(0, &[1]), Err(MemoryError::Exhausted { .. })));
    memory.unmap(0, 1 << 40);
    assert_eq!(memory.resident_bytes(), 0);
}

#[test]
fn history_is_charged_for_what_only_snapshots_hold() {
    let mut memory = ram(1 << 20);
    memory.write(0, &[1; 10 * PAGE_BYTES]).unwrap();
    let snapshot = memory.clone();
    assert_eq!(memory.history_bytes(), 0);
    memory.write(0, &[2; 3 * PAGE_BYTES]).unwrap();
    assert_eq!(memory.history_bytes() / PAGE_SIZE, 3);
    assert_eq!(snapshot.peek_value(0, 1), Ok(1));
    drop(snapshot);
    assert_eq!(memory.history_bytes(), 0);
}

#[test]
fn the_top_of_the_address_space_does_not_wrap() {
    let mut memory = ram(PAGE_SIZE);
    memory.map(Region::ram(u64::MAX - 3, 100, Permissions::RW, "top"));
    assert_eq!(memory.poke_value(u64::MAX - 3, 4, 9), Ok(()));
    assert!(memory.peek_value(u64::MAX - 3, 8).is_err());
}

#[test]
fn free_space_is_found_from_the_top() {
    let mut memory = ram(0x2000);
    memory.map(Region::ram(0x5000, 0x2800, Permissions::R, "high"));
    assert_eq!(memory.find_free(0x1000, 0..0x9000), Some(0x8000));
    assert_eq!(memory.find_free(0x2000, 0..0x9000), Some(0x3000));
    assert_eq!(memory.find_free(0x4000, 0..0x9000), None);
}

#[test]
fn random_operations_agree_with_a_flat_array() {
    const SIZE: usize = 5 * PAGE_BYTES;
    let mut random = fastrand::Rng::with_seed(1);
    let mut memory = Memory::new();
    let mut flat: Vec<Option<(u8, bool)>> = vec![None; SIZE];
    let mut saved = (memory.clone(), flat.clone());
    for _ in 0..3000 {
        let start = random.usize(..SIZE);
        let longest = if random.bool() { 9 } else { SIZE };
        let length = random.usize(1..=longest.min(SIZE - start));
        let (address, size, write) = (start as u64, length as u64, random.bool());
        let permissions = Permissions { write, ..Permissions::R };
        let part = &mut flat[start..start + length];
        match random.u8(..9) {
            0 | 1 => {
                memory.map(Region::ram(address, size, permissions, "ram"));
                part.fill(Some((0, write)));
            }
            2 if length < 9 => {
                memory.unmap(address, size);
                part.fill(None);
            }
            3 => {
                let mapped = part.iter().all(Option::is_some);
                assert_eq!(memory.protect(address, size, permissions).is_ok(), mapped);
                part.iter_mut().flatten().filter(|_| mapped).for_each(|byte| byte.1 = write);
            }
            4 | 5 => {
                let (allowed, new) = (part.iter().all(|b| b.is_some_and(|b| b.1)), random.u8(..));
                assert_eq!(memory.write(address, &vec![new; length]).is_ok(), allowed);
                part.iter_mut().flatten().filter(|_| allowed).for_each(|byte| byte.0 = new);
            }
            6 if write => saved = (Memory::from_image(&memory.image()).unwrap(), flat.clone()),
            6 => (memory, flat) = saved.clone(),
            _ => {
                let mut bytes = vec![0; length];
                let read = memory.read(address, &mut bytes).ok().map(|()| bytes);
                assert_eq!(read, part.iter().map(|byte| byte.map(|b| b.0)).collect());
            }
        }
    }
}

/// Each byte holds its address. The target moves on after two requests.
struct Counting(Arc<Mutex<Vec<(u64, usize)>>>);

impl Pager for Counting {
    fn fetch(&mut self, address: u64, length: usize) -> Option<(u64, Vec<u8>)> {
        self.0.lock().ok().filter(|asked| asked.len() < 2)?.push((address, length));
        Some((address, (address..).take(length).map(|address| address as u8).collect()))
    }
}

#[test]
fn a_target_is_asked_once_and_what_it_never_gave_is_unavailable() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let target = TargetMemory::new(Box::new(Counting(asked.clone())));
    let mut memory = Memory::new();
    memory.map(Region::target(0, 1 << 32, Permissions::RWX, "target"));
    memory.set_target(target);
    let earlier = memory.clone();
    memory.write(0x11, &[0xff]).unwrap();
    assert_eq!(memory.peek_value(0x10, 4), Ok(0x1312_ff10));
    assert_eq!(*asked.lock().unwrap(), [(0x10, 1), (0x12, 2)]);
    assert_eq!(earlier.peek_value(0x12, 2), Ok(0x1312));
    assert_eq!(earlier.peek_value(0x10, 2), Err(MemoryError::Unavailable { address: 0x11 }));
    assert_eq!(memory.differences(&earlier), [(0x11, vec![0xff])]);
    let reopened = Memory::from_image(&memory.image()).unwrap();
    assert_eq!(reopened.peek_value(0x10, 4), Ok(0x1312_ff10));
    assert_eq!(reopened.peek_value(0x14, 1), Err(MemoryError::Unavailable { address: 0x14 }));
}
