//! What a process learns about its hart's extensions, and the controls that it has over them.

use super::errno::{Outcome, fail, require};
use super::kernel::Kernel;
use super::stack::capabilities;
use libc::EINVAL;
use strata_machine::wire::{Effect, Register};

const MOST_PROBES: u64 = 1 << 16;
const CACHE_BLOCK_BYTES: u64 = 64;
/// The bits of `riscv_hwprobe`'s set of extensions, from bit 3.
#[rustfmt::skip]
const PROBED: [&str; 56] = [
    "zba", "zbb", "zbs", "zicboz", "zbc", "zbkb", "zbkc", "zbkx", "zknd", "zkne", "zknh", "zksed",
    "zksh", "zkt", "zvbb", "zvbc", "zvkb", "zvkg", "zvkned", "zvknha", "zvknhb", "zvksed",
    "zvksh", "zvkt", "zfh", "zfhmin", "zihintntl", "zvfh", "zvfhmin", "zfa", "ztso", "zacas",
    "zicond", "zihintpause", "zve32x", "zve32f", "zve64x", "zve64f", "zve64d", "zimop", "zca",
    "zcb", "zcd", "zcf", "zcmop", "zawrs", "supm", "zicntr", "zihpm", "zfbfmin", "zvfbfmin",
    "zvfbfwma", "zicbom", "zaamo", "zalrsc", "zabha",
];

const PR_SET_TAGGED_ADDR_CTRL: i32 = 55;
const PR_GET_TAGGED_ADDR_CTRL: i32 = 56;
const PR_RISCV_V_SET_CONTROL: i32 = 69;
const PR_RISCV_V_GET_CONTROL: i32 = 70;
const VECTORS_ON: u64 = 2;
const SENVCFG: u16 = 0x10a;
/// For each value of `senvcfg.PMM`, the bits at the top of an address that are a tag.
const TAG_BITS: [u64; 4] = [0, 0, 7, 16];

impl Kernel<'_, '_> {
    /// Whether `AT_HWCAP` has each of these.
    fn has_letters(&self, letters: &str) -> bool {
        let present = capabilities(self.guest.model, &self.guest.machine.hart);
        letters.bytes().all(|letter| present >> (letter - b'a') & 1 == 1)
    }

    fn has_extension(&self, name: &str) -> bool {
        let is_on = |name| self.guest.model.extensions().iter().any(|it| it == name);
        match name {
            "supm" => is_on("ssnpm"),
            "zaamo" | "zalrsc" => is_on(name) || is_on("a"),
            "zvkb" => is_on(name) || is_on("zvbb"),
            "zve32x" | "zve32f" | "zve64x" | "zve64f" | "zve64d" => self.has_letters("v"),
            _ => is_on(name),
        }
    }

    /// As `/proc/cpuinfo` spells it.
    pub fn isa(&self) -> String {
        let letters = "imafdcv".chars().filter(|letter| self.has_letters(&letter.to_string()));
        let names = ["zicsr", "zifencei", "zicbop"].into_iter().chain(PROBED);
        let names = names.filter(|name| self.has_extension(name));
        names.fold(format!("rv{}{}", self.xlen(), String::from_iter(letters)), |isa, name| {
            format!("{isa}_{name}")
        })
    }

    /// `riscv_hwprobe`.
    pub fn probe_hardware(&mut self, address: u64, count: u64, flags: u64) -> Outcome {
        const FAST: u64 = 3;
        const UNSUPPORTED: u64 = 4;
        require(flags == 0 && count <= MOST_PROBES, EINVAL)?;
        let extensions = ["fd", "c", "v"].map(|letters| self.has_letters(letters)).into_iter();
        let extensions = extensions.chain(PROBED.map(|name| self.has_extension(name)));
        let extensions = extensions.rev().fold(0, |set, has| set << 1 | u64::from(has));
        let [zeroed, flushed] =
            ["zicboz", "zicbom"].map(|it| u64::from(self.has_extension(it)) * CACHE_BLOCK_BYTES);
        for pair in (0..count).map(|index| address.wrapping_add(16 * index)) {
            let answer = match self.read_fields(pair, 8)? {
                // The vendor and the like, the base, and the extensions.
                [key @ 0..=2] => [key, 0],
                [3] => [3, self.has_letters("ima").into()],
                [4] => [4, extensions],
                // The speed of misaligned accesses: two keys for scalars, and one for vectors.
                [key @ (5 | 9)] => [key, FAST],
                [10] => [10, if self.has_letters("v") { FAST } else { UNSUPPORTED }],
                [6] => [6, zeroed],
                [12] => [12, flushed],
                _ => [u64::MAX, 0],
            };
            self.write_fields(pair, 8, &answer)?;
        }
        Ok(0)
    }

    /// The options of `prctl` for vectors and pointer masking. Vectors cannot be turned off, and a
    /// system call takes no tagged address.
    pub(super) fn control_hardware(&mut self, option: i32, argument: u64) -> Outcome {
        let (has_vectors, has_tags) = (self.has_letters("v"), self.has_extension("supm"));
        match option {
            PR_RISCV_V_GET_CONTROL if has_vectors => Ok(VECTORS_ON),
            PR_RISCV_V_SET_CONTROL if has_vectors && argument < 0x20 => {
                require(argument & 3 != 1 && argument >> 2 & 3 != 1, libc::EPERM).map(|()| 0)
            }
            PR_GET_TAGGED_ADDR_CTRL if has_tags => {
                Ok(TAG_BITS[self.csr(SENVCFG) as usize >> 32 & 3] << 24)
            }
            PR_SET_TAGGED_ADDR_CTRL if has_tags && argument & 0xff_ffff == 0 => {
                let enough = TAG_BITS.iter().position(|&bits| bits >= argument >> 24);
                let Some(mode) = enough else { return fail(EINVAL) };
                self.mask_pointers(mode as u64);
                Ok(0)
            }
            _ => fail(EINVAL),
        }
    }

    /// Sets `senvcfg.PMM`.
    pub fn mask_pointers(&mut self, mode: u64) {
        if self.has_extension("supm") {
            self.restore_csr(SENVCFG, self.csr(SENVCFG) & !(3 << 32) | mode << 32);
        }
    }

    pub fn csr(&self, number: u16) -> u64 {
        let value = self.guest.model.read_csr(&self.guest.machine.hart, number);
        value.ok().and_then(|value| value.as_u64()).unwrap_or(0)
    }

    /// Sets a CSR that the model has, if it holds something else.
    pub fn restore_csr(&mut self, number: u16, value: u64) {
        if self.csr(number) != value {
            self.defer(Effect::Register(Register::Csr(number), value));
        }
    }
}
