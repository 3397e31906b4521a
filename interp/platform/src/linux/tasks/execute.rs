//! `execve`. A RISC-V program stays under strata, and any other runs on the host.

use crate::host::sys;
use crate::image::{page_ceiling, page_floor};
use crate::linux::errno::{Failure, Outcome, fail, quietly, require};
use crate::linux::files::{At, Intent};
use crate::linux::kernel::Kernel;
use crate::linux::memory::rights_of;
use crate::linux::stack::{FirstStack, Loaded, MOST_ARGUMENT_BYTES, loader_address};
use crate::linux::table::pair;
use crate::linux::tables::{Action, Awaited, Descriptor, FileId, Kind, Signal};
use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{EM_RISCV, ET_DYN, ET_EXEC};
use goblin::elf::program_header::{PT_GNU_STACK, PT_INTERP, PT_LOAD};
use goblin::elf::{Elf, Header, ProgramHeader};
use libc::{AT_FDCWD, E2BIG, EACCES, ENOEXEC};
use std::ffi::{CStr, CString};
use std::os::unix::fs::FileExt;
use strata_machine::PAGE_SIZE;
use strata_machine::wire::{Contents, Effect, Mapping, Register};

/// Headers and the name of the loader lie within this much of the start of a program.
const HEAD_BYTES: usize = 1 << 14;
const LONGEST_SCRIPT_LINE: usize = 255;
const MOST_INTERPRETERS: u32 = 5;
const CWD: u64 = AT_FDCWD as u64;

/// A RISC-V program or loader that is open.
struct Executable {
    file: FileId,
    header: Header,
    segments: Vec<ProgramHeader>,
    loader: Option<CString>,
}

enum Format {
    Guest(Executable),
    /// The interpreter, and its one argument if it has any.
    Script(Vec<CString>),
    Host,
}

/// What a thread is called when it starts a program.
pub(in crate::linux) fn name_of_program(path: &[u8]) -> String {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    String::from_utf8_lossy(&name[..name.len().min(15)]).into_owned()
}

fn interpreter_of(head: &[u8]) -> Option<Vec<CString>> {
    let line =
        head[..head.len().min(LONGEST_SCRIPT_LINE)].split(|byte| b"\n\0".contains(byte)).next()?;
    let is_blank = |byte: &u8| b" \t".contains(byte);
    let trimmed = |text: &[u8]| {
        let first = text.iter().position(|byte| !is_blank(byte))?;
        Some(text[first..=text.iter().rposition(|byte| !is_blank(byte))?].to_vec())
    };
    let words = trimmed(&line[2..])?;
    words.splitn(2, is_blank).filter_map(trimmed).map(|word| CString::new(word).ok()).collect()
}

impl Kernel<'_, '_> {
    pub fn execute(
        &mut self,
        (at, path): At,
        arguments: u64,
        environment: u64,
        flags: u64,
    ) -> Outcome {
        if self.process().on_host.is_some() {
            return Err(self.block_firmly(Awaited::HostProgram, None, 0));
        }
        let (mut path, mut room) = (self.read_path(path)?, MOST_ARGUMENT_BYTES);
        if at as i32 != AT_FDCWD && !path.as_bytes().starts_with(b"/") {
            require(!path.is_empty() || flags & libc::AT_EMPTY_PATH as u64 != 0, libc::ENOENT)?;
            let separator = if path.is_empty() { "" } else { "/" };
            path = CString::new(
                [format!("/dev/fd/{}{separator}", at as i32).as_bytes(), path.as_bytes()].concat(),
            )
            .unwrap_or_default();
        }
        let (mut arguments, environment) =
            (self.read_list(arguments, &mut room)?, self.read_list(environment, &mut room)?);
        if arguments.is_empty() {
            arguments.push(CString::default());
        }
        let mut opened = Vec::new();
        let outcome = self.run_program(&path, arguments, &environment, &mut opened);
        opened.into_iter().for_each(|file| self.release_if_unused(file));
        outcome
    }

    fn run_program(
        &mut self,
        name: &CStr,
        mut arguments: Vec<CString>,
        environment: &[CString],
        opened: &mut Vec<FileId>,
    ) -> Outcome {
        let mut path = name.to_owned();
        for _ in 0..MOST_INTERPRETERS {
            match self.open_program(&path, opened)? {
                Format::Script(interpreter) => {
                    arguments.splice(..1, interpreter.into_iter().chain([path]));
                    path = arguments[0].clone();
                }
                Format::Host => {
                    let place = self.locate_path(CWD, &path, true, Intent::Look)?;
                    return self.start_host_program(&place.path, [&arguments, environment]);
                }
                Format::Guest(program) => {
                    let loader = match program
                        .loader
                        .as_ref()
                        .map(|it| self.open_program(it, opened))
                        .transpose()?
                    {
                        Some(Format::Guest(loader)) => Some(loader),
                        Some(_) => return fail(libc::ELIBBAD),
                        None => None,
                    };
                    return self.replace_program(
                        name,
                        &program,
                        loader.as_ref(),
                        [&arguments, environment],
                    );
                }
            }
        }
        fail(libc::ELOOP)
    }

    fn read_list(&mut self, address: u64, room: &mut usize) -> Outcome<Vec<CString>> {
        let (word, mut texts) = (self.word(), Vec::new());
        while address != 0
            && let [pointer @ 1..=u64::MAX] =
                self.read_fields(address + texts.len() as u64 * word, word)?
        {
            let text = self.read_text(pointer, *room, E2BIG)?;
            *room = room.checked_sub(text.count_bytes() + 1 + word as usize).ok_or(E2BIG)?;
            texts.push(text);
        }
        Ok(texts)
    }

    fn open_program(&mut self, path: &CStr, opened: &mut Vec<FileId>) -> Outcome<Format> {
        let place = self.locate_path(CWD, path, true, Intent::Look)?;
        // A cross compiler's loader is not always marked as a program.
        if opened.is_empty() || !path.to_bytes().starts_with(b"/lib/ld-") {
            sys::faccessat2(place.at(), &place.path, libc::X_OK as u64, 0)?;
        }
        let file = self.open_on_host(CWD, path, libc::O_RDONLY | libc::O_NONBLOCK, 0)?;
        opened.push(file);
        require(self.open_file(file)?.kind == Kind::Regular, EACCES)?;
        let mut head = vec![0; HEAD_BYTES];
        let length = self.handle(file)?.read_at(&mut head, 0)?;
        head.truncate(length);
        if head.starts_with(b"#!") {
            return Ok(Format::Script(interpreter_of(&head).ok_or(ENOEXEC)?));
        }
        let header = Elf::parse_header(&head).map_err(|_| ENOEXEC)?;
        if header.e_machine != EM_RISCV {
            return Ok(Format::Host);
        }
        let container = if self.xlen() == 32 { Container::Little } else { Container::Big };
        require(
            header.container().is_ok_and(|own| own == container)
                && matches!(header.e_type, ET_EXEC | ET_DYN),
            ENOEXEC,
        )?;
        let context = Ctx::new(container, Endian::Little);
        let segments =
            ProgramHeader::parse(&head, header.e_phoff as usize, header.e_phnum.into(), context)
                .map_err(|_| ENOEXEC)?;
        let is_sound = |it: &ProgramHeader| {
            it.p_filesz <= it.p_memsz
                && it.p_offset % PAGE_SIZE == it.p_vaddr % PAGE_SIZE
                && it.p_vaddr.saturating_add(it.p_memsz) < loader_address(self.xlen()) / 2
        };
        require(segments.iter().filter(|it| it.p_type == PT_LOAD).all(is_sound), ENOEXEC)?;
        let mut loader = None;
        if let Some(segment) = segments.iter().find(|segment| segment.p_type == PT_INTERP) {
            let mut name = vec![0; (segment.p_filesz as usize).min(HEAD_BYTES)];
            self.handle(file)?.read_exact_at(&mut name, segment.p_offset).map_err(|_| ENOEXEC)?;
            loader = Some(CStr::from_bytes_until_nul(&name).map_err(|_| ENOEXEC)?.to_owned());
        }
        Ok(Format::Guest(Executable { file, header, segments, loader }))
    }

    /// Drops what no new program inherits: other threads, handlers, and the descriptors that `closes`.
    pub(super) fn leave_program(&mut self, closes: impl Fn(Descriptor) -> bool) -> Outcome<()> {
        let (pid, own) = (self.pid(), self.hart());
        self.harts_of(pid)
            .into_iter()
            .filter(|&hart| hart != own)
            .try_for_each(|hart| self.end_thread(hart))?;
        for (fd, _) in self.tables.descriptors.copies_of(pid).into_iter().filter(|it| closes(it.1))
        {
            quietly(self.close_for(pid, fd))?;
        }
        for (number, action) in self.tables.actions.copies_of(pid) {
            self.tables.actions.remove(pair(pid, number));
            if action.handler == libc::SIG_IGN as u64 {
                self.tables.actions.insert(
                    pair(pid, number),
                    Action { handler: action.handler, ..Action::default() },
                );
            }
        }
        self.delete_posix_timers();
        self.release_vfork_parent(pid);
        let thread = self.thread_mut();
        (thread.id, thread.alternate_stack, thread.clear_at_exit, thread.robust_list) =
            (pid, None, 0, 0);
        Ok(())
    }

    fn replace_program(
        &mut self,
        name: &CStr,
        program: &Executable,
        loader: Option<&Executable>,
        lists: [&[CString]; 2],
    ) -> Outcome {
        self.leave_program(|descriptor| descriptor.closes_on_exec)?;
        let space = self.new_space()?;
        self.apply(Effect::Enter { space })?;
        self.process_mut().space = space;
        self.thread_mut().name = name_of_program(name.to_bytes());
        match self.load_program(name, program, loader, lists) {
            // The old program is gone, so there is nobody to tell.
            Err(Failure::Errno(_)) => {
                let signal =
                    Signal::new(libc::SIGSEGV, 0, Vec::new(), "its new program cannot be loaded");
                self.end_by_signal(self.pid(), signal)?;
            }
            loaded => loaded?,
        }
        self.forget_unused_spaces().and(Err(Failure::NoResult))
    }

    fn load_program(
        &mut self,
        name: &CStr,
        program: &Executable,
        loader: Option<&Executable>,
        lists: [&[CString]; 2],
    ) -> Outcome<()> {
        let xlen = self.xlen();
        let movable_at =
            |it: &Executable, address| if it.header.e_type == ET_DYN { address } else { 0 };
        let bias = movable_at(program, if xlen == 32 { 0x4000_0000 } else { 0x2a_aaaa_a000 });
        let heap_start = self.map_segments(program, bias)?;
        let (entry, mut pc, mut loader_bias) = (program.header.e_entry.wrapping_add(bias), None, 0);
        if let Some(loader) = loader {
            loader_bias = movable_at(loader, loader_address(xlen));
            self.map_segments(loader, loader_bias)?;
            pc = Some(loader.header.e_entry.wrapping_add(loader_bias));
        }
        let Header { e_phoff, e_phentsize, e_phnum, .. } = program.header;
        let holder = program
            .segments
            .iter()
            .find(|it| it.p_type == PT_LOAD && e_phoff.wrapping_sub(it.p_offset) < it.p_filesz);
        let loaded = Loaded {
            entry,
            loader_bias,
            headers: [
                holder.map_or(0, |it| bias + it.p_vaddr + e_phoff - it.p_offset),
                e_phentsize.into(),
                e_phnum.into(),
            ],
            has_executable_stack: program
                .segments
                .iter()
                .any(|it| it.p_type == PT_GNU_STACK && it.is_executable()),
        };
        let lists = lists.map(|list| list.iter().map(|text| text.as_bytes()).collect::<Vec<_>>());
        let (guest, system) = (&*self.guest, self.system());
        let stack = FirstStack::new(
            guest.model,
            &guest.machine.hart,
            system,
            &loaded,
            name.to_bytes(),
            [&lists[0], &lists[1]],
        );
        let FirstStack { effects, mut image } = stack;
        effects.into_iter().try_for_each(|effect| self.apply(effect))?;
        for number in 0..32 {
            self.restore_register(
                Register::Integer(number),
                if number == crate::linux::kernel::SP { image.stack_start } else { 0 },
            );
            self.restore_register(Register::Float(number), 0);
        }
        self.set_float_status(0);
        self.clear_vectors();
        self.mask_pointers(0);
        self.set_pc(pc.unwrap_or(entry));
        (image.executable, image.heap_start) =
            (self.open_file(program.file)?.path.clone(), heap_start);
        self.tables.images.insert(self.space(), image);
        Ok(())
    }

    /// Gives the address of the page after the last.
    fn map_segments(&mut self, program: &Executable, bias: u64) -> Outcome {
        let mut end = 0;
        for segment in program.segments.iter().filter(|it| it.p_type == PT_LOAD && it.p_memsz > 0) {
            let protection = [segment.is_read(), segment.is_write(), segment.is_executable()];
            let rights =
                rights_of(protection.iter().rev().fold(0, |bits, &has| bits << 1 | u64::from(has)));
            let (address, mapping) = (bias + segment.p_vaddr, |start, end| Mapping {
                start,
                size: end - start,
                rights,
                contents: Contents::Zeros,
                name: String::new(),
            });
            let (start, file_end) = (page_floor(address), address + segment.p_filesz);
            end = page_ceiling(address + segment.p_memsz);
            self.apply(Effect::Map(mapping(start, end)))?;
            if segment.p_filesz > 0 {
                self.map_file(
                    mapping(start, page_ceiling(file_end)),
                    program.file,
                    page_floor(segment.p_offset),
                    false,
                )?;
            }
            if segment.p_memsz > segment.p_filesz && segment.is_write() {
                self.write_bytes(file_end, vec![0; (page_ceiling(file_end) - file_end) as usize])?;
            }
        }
        Ok(end)
    }
}
