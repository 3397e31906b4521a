//! The core file of a process that a signal ends, laid out as Linux does it, for GDB.

use crate::host::sys;
use crate::linux::errno::Outcome;
use crate::linux::kernel::{Kernel, pack};
use crate::linux::signals::float_status_of;
use crate::linux::tables::{Pid, Process};
use goblin::elf::{header, program_header};
use libc::{O_CLOEXEC, O_CREAT, O_EXCL, O_WRONLY};
use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use strata_isa::SlotKind;
use strata_machine::wire::Register;
use strata_machine::{HartId, Memory, PAGE_SIZE, Region, SpaceId};

const STATUS_NOTE: u64 = 1;
const FLOATS_NOTE: u64 = 2;
const PROCESS_NOTE: u64 = 3;
const AUXILIARY_NOTE: u64 = 6;
/// What a header can count, besides the notes.
const MOST_SEGMENTS: usize = 0xfffd;

struct Segment {
    addresses: Range<u64>,
    /// As a program header has them.
    rights: u64,
    /// The pages to write. The others are zeros.
    pages: Vec<u64>,
}

impl Segment {
    fn stored_bytes(&self) -> u64 {
        self.pages.last().map_or(0, |last| last + PAGE_SIZE - self.addresses.start)
    }
}

/// A page of a mapped file is left out unless it may have been written, since the file has it.
fn segments_of(region: &Region, memory: &Memory, written: &BTreeSet<u64>) -> Vec<Segment> {
    let (all, may) = (region.start..region.last().saturating_add(1), region.permissions);
    let rights = u64::from(may.execute) | u64::from(may.write) << 1 | u64::from(may.read) << 2;
    let mut pages: BTreeSet<u64> = written.range(all.clone()).copied().collect();
    let Some(view) = region.view() else {
        return vec![Segment { addresses: all, rights, pages: pages.into_iter().collect() }];
    };
    let first = view.offset(all.start);
    let present = memory.present_pages(view.object, first).map(|at| at - first + all.start);
    pages.extend(present.take_while(|page| may.write && *page < all.end));
    let pages: Vec<u64> = pages.into_iter().collect();
    let segment = |run: &[u64]| Segment {
        addresses: run[0]..run[run.len() - 1] + PAGE_SIZE,
        rights,
        pages: run.to_vec(),
    };
    pages.chunk_by(|page, next| page + PAGE_SIZE == *next).map(segment).collect()
}

fn note(kind: u64, mut contents: Vec<u8>) -> Vec<u8> {
    let head = pack([(5, 4), (contents.len() as u64, 4), (kind, 4)]);
    contents.resize(contents.len().next_multiple_of(4), 0);
    [&head, &b"CORE\0\0\0\0"[..], &contents].concat()
}

/// Writes no byte beyond the `limit`.
fn write_core(file: &File, word: u64, notes: &[u8], memory: &Memory, limit: u64) -> io::Result<()> {
    let written = memory.pages().map(|(address, _)| address).collect();
    let segments = memory.regions().flat_map(|region| segments_of(region, memory, &written));
    let segments: Vec<_> = segments.take(MOST_SEGMENTS).collect();
    let (header_bytes, entry_bytes, count) = (28 + 3 * word + 12, 8 + 6 * word, segments.len() + 1);
    let entry = |kind: u32, rights: u64, [offset, address, stored, size, alignment]: [u64; 5]| {
        let places = [offset, address, 0, stored, size].map(|field| (field, word));
        let mut fields = [&[(kind.into(), 4)], &places[..], &[(alignment, word)]].concat();
        fields.insert(if word == 8 { 1 } else { 6 }, (rights, 4));
        pack(fields)
    };
    let mut head = header::ELFMAG.to_vec();
    head.extend(pack([(word / 4, 1), (1, 1), (1, 10), (header::ET_CORE.into(), 2)]));
    head.extend(pack([(header::EM_RISCV.into(), 2), (1, 4), (0, word), (header_bytes, word)]));
    head.extend(pack([(0, word + 4), (header_bytes, 2), (entry_bytes, 2), (count as u64, 8)]));
    let notes_at = header_bytes + count as u64 * entry_bytes;
    head.extend(entry(program_header::PT_NOTE, 0, [notes_at, 0, notes.len() as u64, 0, 4]));
    let write = |bytes: &[u8], at: u64| {
        file.write_all_at(&bytes[..bytes.len().min(limit.saturating_sub(at) as usize)], at)
    };
    let mut offset = (notes_at + notes.len() as u64).next_multiple_of(PAGE_SIZE);
    for segment in &segments {
        let (Range { start, end }, stored) = (&segment.addresses, segment.stored_bytes());
        let place = [offset, *start, stored, end - start, PAGE_SIZE];
        head.extend(entry(program_header::PT_LOAD, segment.rights, place));
        for page in &segment.pages {
            let mut bytes = [0; PAGE_SIZE as usize];
            memory.peek(*page, &mut bytes).map_err(io::Error::other)?;
            write(&bytes, offset + (page - start))?;
        }
        offset += stored;
    }
    write(&[&head, notes].concat(), 0)
}

impl Kernel<'_, '_> {
    /// Writes `core.PID` in the process's working folder, if the signal and its limit call for that.
    /// Says whether it did. A branch writes nothing, but says the same.
    pub(super) fn dump_core(&mut self, pid: Pid, signal: u8) -> Outcome<bool> {
        use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGQUIT, SIGSEGV, SIGSYS, SIGTRAP};
        let dumping = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGQUIT, SIGSEGV, SIGSYS, SIGTRAP];
        let dumps = dumping
            .iter()
            .chain(&[libc::SIGXCPU, libc::SIGXFSZ])
            .any(|&it| it == i32::from(signal));
        let process = self.tables.processes.get(pid).ok_or(libc::ESRCH)?.clone();
        let limit = process.limits.get(&(libc::RLIMIT_CORE as u8)).map_or(u64::MAX, |it| it[0]);
        let has_declined = process.settings.get(&(libc::PR_SET_DUMPABLE as u32)) == Some(&0);
        if !dumps || has_declined || limit < PAGE_SIZE {
            return Ok(false);
        } else if self.branch.is_some() {
            return Ok(true);
        }
        self.catch_up()?;
        let name = CString::new(format!("core.{pid}")).expect("it has no zero byte");
        let (folder, machine) = (self.handle(process.folder)?, &self.guest.machine);
        let space = machine.spaces().find(|(id, _)| *id == SpaceId(process.space));
        let memory = space.ok_or(libc::ESRCH)?.1;
        let notes = self.core_notes(pid, &process, memory, signal).ok_or(libc::ESRCH)?;
        // As in Linux, an earlier core is replaced, and a link is not followed.
        sys::unlinkat(Some(&folder), &name, 0).ok();
        let file =
            sys::openat(Some(&folder), &name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600);
        Ok(file.and_then(|file| write_core(&file, self.word(), &notes, memory, limit)).is_ok())
    }

    /// GDB takes the first thread as the one that had the signal.
    fn core_notes(
        &self,
        pid: Pid,
        process: &Process,
        memory: &Memory,
        signal: u8,
    ) -> Option<Vec<u8>> {
        let (word, image, system) =
            (self.word(), self.tables.images.get(process.space)?, self.system());
        let family = [process.parent, process.group, process.session].map(|id| (id.into(), 4));
        let mut harts = self.harts_of(pid);
        let name = &self.tables.threads.get(*harts.first()?)?.name;
        harts.sort_by_key(|&hart| hart != self.hart());
        let mut command = vec![0; (image.arguments.1 - image.arguments.0).min(79) as usize];
        memory.peek(image.arguments.0, &mut command).ok();
        command.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b' ');
        let owner =
            [(0, 2 * word), (system.user.into(), 4), (system.group.into(), 4), (pid.into(), 4)];
        let mut about = pack(owner.into_iter().chain(family));
        for (text, room) in [(name.as_bytes(), 16), (command.trim_ascii_end(), 80)] {
            about.extend(text.iter().take(room - 1).chain(std::iter::repeat(&0)).take(room));
        }
        let mut notes = note(PROCESS_NOTE, about);
        notes.extend(note(AUXILIARY_NOTE, image.auxiliary.0.clone()));
        for id in harts {
            let (model, hart) = (self.guest.model, self.guest.machine.hart_of(HartId(id))?);
            let value = |register: Register| register.slot(model).map_or(0, |slot| hart.get(slot));
            let (number, thread) = (u64::from(signal), self.tables.threads.get(id)?.id);
            let head = [(number, 12), (number, 4), (0, 2 * word), (thread.into(), 4)];
            let integers = [Register::Pc].into_iter().chain((1..32).map(Register::Integer));
            let integers = integers.map(|register| (value(register), word));
            let status = head.into_iter().chain(family).chain([(0, 8 * word)]).chain(integers);
            notes.extend(note(STATUS_NOTE, pack(status.chain([(1, word)]))));
            let float = |number| model.slot_of_kind(SlotKind::Float(number));
            let floats = (0..32).map(|number| float(number).map_or(0, |slot| hart.get(slot)));
            let floats = floats.chain([float_status_of(model, hart).unwrap_or(0)]);
            notes.extend(note(FLOATS_NOTE, pack(floats.map(|value| (value, 8)))));
        }
        Some(notes)
    }
}
