//! What a process learns about the machine that it runs on.

use super::descriptors::MAX_DESCRIPTORS;
use super::errno::{EAGAIN, EINVAL, ENOSYS, ETIMEDOUT, Outcome, require};
use super::kernel::{Kernel, pack};
use strata_machine::wire::Bytes;
use strata_machine::{PAGE_SIZE, Use};

const STACK_BYTES: u64 = 8 << 20;
const MAX_RANDOM_BYTES: u64 = 1 << 25;
const MEMORY_PAGES: u64 = (4 << 30) / PAGE_SIZE;

impl Kernel<'_, '_> {
    pub fn random_bytes(&mut self, address: u64, length: u64) -> Outcome {
        let length = length.min(MAX_RANDOM_BYTES);
        self.guest.machine.memory.check(address, length, Use::Write)?;
        let random = self.answer::<Bytes>()?;
        self.write_bytes(address, &random.0).map(|()| length)
    }

    pub fn system_name(&mut self, address: u64) -> Outcome {
        let fields = ["Linux", "strata", "6.1.0", "#1", &format!("riscv{}", self.xlen()), "(none)"];
        self.write_bytes(address, fields.map(|text| format!("{text:\0<65}")).concat().as_bytes())
            .map(|()| 0)
    }

    pub fn system_information(&mut self, address: u64) -> Outcome {
        let word = self.word();
        let (uptime_and_load, shared_and_swap, high_memory) =
            ((0, 4 * word), (0, 4 * word), (0, 2 * word));
        let fields = [
            uptime_and_load,
            (MEMORY_PAGES, word),
            (MEMORY_PAGES, word),
            shared_and_swap,
            (1, word),
            high_memory,
            (PAGE_SIZE, 4),
        ];
        self.write_bytes(address, &pack(fields)).map(|()| 0)
    }

    /// Limits can be read. Setting one succeeds, and changes nothing.
    pub fn resource_limit(&mut self, resource: u64, address: u64) -> Outcome {
        const RLIMIT_STACK: u64 = 3;
        const RLIMIT_NOFILE: u64 = 7;
        const RESOURCES: u64 = 16;
        let limit = match resource {
            RLIMIT_STACK => STACK_BYTES,
            RLIMIT_NOFILE => MAX_DESCRIPTORS as u64,
            RESOURCES.. => return Err(EINVAL.into()),
            _ => u64::MAX,
        };
        if address != 0 {
            self.write_fields(address, 8, &[limit, limit])?;
        }
        Ok(0)
    }

    pub fn affinity(&mut self, size: u64, address: u64) -> Outcome {
        require(size >= self.word(), EINVAL)?;
        self.write_fields(address, self.word(), &[1]).map(|()| self.word())
    }

    /// With one thread there is nobody to wake, and nobody to be woken by.
    pub fn futex(&mut self, address: u64, operation: u64, expected: u64, timeout: u64) -> Outcome {
        const WAIT: u64 = 0;
        const WAKE: u64 = 1;
        const WAIT_BITSET: u64 = 9;
        const WAKE_BITSET: u64 = 10;
        const REAL_TIME: u64 = 256;
        match operation & 0x7f {
            WAKE | WAKE_BITSET => Ok(0),
            kind @ (WAIT | WAIT_BITSET) => {
                require(self.read_fields(address, 4)? == [expected & 0xffff_ffff], EAGAIN)?;
                if timeout == 0 {
                    return Err(self.wait_for_signal("waits for a lock or another thread"));
                }
                let clock = if operation & REAL_TIME != 0 { 0 } else { super::time::MONOTONIC };
                self.sleep(clock, (kind == WAIT_BITSET).into(), timeout, 0)
                    .and(Err(ETIMEDOUT.into()))
            }
            _ => Err(ENOSYS.into()),
        }
    }
}
