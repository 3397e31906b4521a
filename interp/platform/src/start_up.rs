//! Runs what comes before any function of a program: the choosers of IFUNCs, the C library's
//! start-up, and constructors. They run on the built-in model, print nothing and write no file.

use crate::call::{Linked, MappedFile, ProcessImage, libraries, link};
use crate::image::page_ceiling;
use crate::launch::launch_with;
use crate::{Call, CallLayout, LaunchError, Options, PlatformKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use strata_base::Control;
use strata_concrete::{ConcreteMachine, Engine};
use strata_isa::{Model, ModelRequest};
use strata_machine::{
    Breakpoint, Halt, HostAccess, Journal, Memory, PAGE_SIZE, Stop, Tick, Triggers,
};
use strata_program::{Format, Function, Program, Segment, Signature, SymbolKind};

const MOST_INSTRUCTIONS: u64 = 100_000_000;
/// For a constructor that sleeps or waits.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const MOST_CONSTRUCTORS: usize = 1 << 16;
/// Every replay of a counterexample needs the image again.
const IMAGES_KEPT: usize = 4;
/// Where glibc keeps a thread's locale and character tables.
const LOCALE_VARIABLE_PREFIX: &str = "__libc_tsd_";

impl CallLayout {
    /// The layout for any arguments.
    pub fn new(
        program: &Program,
        function: &Function,
        sysroot: Option<&Path>,
    ) -> Result<Self, LaunchError> {
        Self::lay_out(program, &*remembered(program, sysroot)?, function)
    }

    /// The layout for given arguments, with their buffers in the image.
    pub fn for_call(
        program: &Program,
        call: &Call,
        sysroot: Option<&Path>,
    ) -> Result<Self, LaunchError> {
        Self::with_arguments(program, &*remembered(program, sysroot)?, call)
    }
}

fn remembered(program: &Program, sysroot: Option<&Path>) -> Result<Arc<ProcessImage>, LaunchError> {
    type Entry = (Program, Option<PathBuf>, Arc<ProcessImage>);
    static KEPT: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    if program.format != Format::Elf {
        return Ok(Arc::new(link(program, &[])?.image));
    }
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let is_same = |entry: &&Entry| is_same_load(&entry.0, program) && entry.1.as_deref() == sysroot;
    if let Some((_, _, image)) = kept.iter().find(is_same) {
        return Ok(image.clone());
    }
    let image = Arc::new(start(program, sysroot)?);
    kept.insert(0, (program.clone(), sysroot.map(Path::to_owned), image.clone()));
    kept.truncate(IMAGES_KEPT);
    Ok(image)
}

/// Whether two programs share their segments' bytes, and bind their imports alike.
fn is_same_load(first: &Program, second: &Program) -> bool {
    let segment = |it: &Segment| (it.address, it.size, it.data.as_ptr_range());
    let (ours, theirs) = (&first.dynamic.relocations, &second.dynamic.relocations);
    first.segments.iter().map(segment).eq(second.segments.iter().map(segment))
        && ours.iter().map(|it| it.weak).eq(theirs.iter().map(|it| it.weak))
}

fn start(program: &Program, sysroot: Option<&Path>) -> Result<ProcessImage, LaunchError> {
    let libraries = libraries(program, sysroot)?;
    let mut linked = link(program, &libraries)?;
    if let Some(main) = static_main(program) {
        match run_to_main(program, main, &linked.image)? {
            Ok(image) => return Ok(image),
            Err(why) => linked.image.skipped.push(format!("start-up did not reach main: {why}")),
        }
    }
    let runs_constructors = program.interpreter.is_some()
        || (program.bias != 0 && program.entry == program.bias)
        || !libraries.is_empty()
        || program.symbols.named("__libc_init_array").is_some();
    // A library's constructors come before those of the files that need it.
    let files = libraries.iter().rev().chain([program]).filter(|_| runs_constructors);
    let tables: Vec<_> = files.flat_map(|file| file.dynamic.constructor_tables.clone()).collect();
    let is_idle = linked.choices.is_empty()
        && program.dynamic.indirect_functions.is_empty()
        && tables.is_empty();
    if is_idle || Options::default().kind(program) == PlatformKind::Bare {
        return Ok(linked.image);
    }
    run_in_steps(program, &libraries, linked, &tables)
}

/// The `main` of a static executable whose C library has start-up code.
fn static_main(program: &Program) -> Option<u64> {
    let is_static =
        program.interpreter.is_none() && program.dynamic.libraries.is_empty() && !program.is_object;
    program.symbols.named("__libc_start_main").filter(|_| is_static)?;
    program.symbols.address_of("main")
}

/// Starts a static executable as Linux does. The inner error says why `main` was not reached.
fn run_to_main(
    program: &Program,
    main: u64,
    linked: &ProcessImage,
) -> Result<Result<ProcessImage, Unfinished>, LaunchError> {
    let mut process = Process::new(program, None)?;
    let stack_start = process.register("sp");
    let triggers = Triggers { breakpoints: vec![Breakpoint::at(main)], ..Triggers::default() };
    match process.run(&triggers) {
        Stop::Breakpoint { .. } => {}
        other => return Ok(Err(other.into())),
    }
    let thread_pointer = process.register("tp");
    let mut image = ProcessImage {
        files: linked.files[..1].to_vec(),
        outside: Vec::new(),
        settled: program.dynamic.settled.clone(),
        thread_pointer,
        thread_variables: thread_pointer..thread_pointer + program.tls.map_or(0, |it| it.size),
        ..linked.clone()
    };
    let locale = program.symbols.iter().filter(|symbol| {
        symbol.kind == SymbolKind::ThreadLocal && symbol.name.starts_with(LOCALE_VARIABLE_PREFIX)
    });
    image.settled.extend(locale.map(|symbol| {
        let start = thread_pointer.wrapping_add(symbol.address);
        start..start.saturating_add(symbol.size)
    }));
    let stack = process.machine.memory().region_at(stack_start).map(|it| it.last() + 1);
    image.stack = stack.map(|end| Segment::data(stack_start, process.read(stack_start..end)));
    for function in &program.dynamic.indirect_functions {
        process.choose(function.address, &mut image);
    }
    process.copy_memory_into(&mut image);
    Ok(Ok(image))
}

/// Does the loader's part, by one call after another. A call that fails is undone.
fn run_in_steps(
    program: &Program,
    libraries: &[Program],
    linked: Linked,
    constructor_tables: &[Range<u64>],
) -> Result<ProcessImage, LaunchError> {
    let Linked { mut image, choices } = linked;
    let signature = Signature::undeclared(program.xlen);
    let function = Function { name: String::new(), address: program.entry, size: 0, signature };
    let layout = CallLayout::lay_out(program, &image, &function)?;
    let mut process = Process::new(program, Some(layout))?;
    let word = program.xlen / 8;

    for choice in &choices {
        if let Some(function) = process.choose(choice.chooser, &mut image) {
            let value = function.wrapping_add_signed(choice.addend);
            process.machine.memory_mut().poke_value(choice.address, word, value)?;
        }
    }
    for function in &program.dynamic.indirect_functions {
        process.choose(function.address, &mut image);
    }

    // glibc's loader calls this before any constructor. It sets up the locale and character tables.
    let exports = libraries.iter().chain([program]).flat_map(|file| &file.dynamic.exports);
    if let Some(early) = exports.into_iter().find(|symbol| symbol.name == "__libc_early_init") {
        let before = process.machine.memory().clone();
        if let Err(why) = process.call(early.address, [1, 0, 0]) {
            image.skipped.push(format!("the C library did not start: {why}"));
        }
        for (address, bytes) in process.machine.memory().differences(&before) {
            if image.thread_variables.contains(&address) {
                let end = address + bytes.len() as u64;
                let word = u64::from(word);
                image.settled.push(address - address % word..end.next_multiple_of(word));
            }
        }
    }

    // The start of the thread's control block holds zeros: an empty `argv` and `envp`.
    let empty_list = image.thread_pointer - PAGE_SIZE;
    let entries = constructor_tables.iter().flat_map(|table| table.clone().step_by(word as usize));
    for entry in entries.take(MOST_CONSTRUCTORS) {
        let constructor = process.machine.memory().peek_value(entry, word).unwrap_or(0);
        if constructor != 0
            && let Err(why) = process.call(constructor, [0, empty_list, empty_list])
        {
            let owner = libraries.iter().find(|file| file.contains(constructor)).unwrap_or(program);
            let name = owner.symbols.describe(constructor).unwrap_or(format!("{constructor:#x}"));
            image.skipped.push(format!("the constructor {name} in {} failed: {why}", owner.name));
        }
    }
    process.copy_memory_into(&mut image);
    Ok(image)
}

/// Why a part of the start-up did not reach its end.
#[derive(Debug, thiserror::Error)]
enum Unfinished {
    #[error("{0}")]
    Halted(Halt),
    #[error("it ran for too long")]
    TooLong,
}

impl From<Stop> for Unfinished {
    fn from(stop: Stop) -> Self {
        if let Stop::Halted(halt) = stop { Self::Halted(halt) } else { Self::TooLong }
    }
}

struct Process {
    model: Arc<Model>,
    machine: ConcreteMachine,
    control: Control,
    /// Where a call returns to.
    return_address: u64,
    /// The memory before anything ran.
    launched: Memory,
}

impl Process {
    fn new(program: &Program, call: Option<CallLayout>) -> Result<Self, LaunchError> {
        let model = Model::load(&ModelRequest { xlen: Some(program.xlen), ..Default::default() })?;
        let options = Options {
            platform: Some(PlatformKind::Linux),
            console: Some(Arc::new(|_, _, _| {})),
            no_stdin: true,
            ..Options::default()
        };
        // A whole process never runs its entry point again.
        let return_address = call.as_ref().map_or(program.entry, |layout| layout.return_address);
        let launch = launch_with(program, &model, &options, call)?;
        let mut journal = Journal::default();
        journal.set_access(HostAccess::ReadOnly);
        let launched = launch.memory.clone();
        let machine = ConcreteMachine::new(
            model.clone(),
            launch.hart,
            launch.memory,
            launch.platform,
            journal,
            Engine::Jit,
        );
        let control = Control::default().with_timeout(LONGEST_WAIT);
        Ok(Self { model, machine, control, return_address, launched })
    }

    fn register(&self, name: &str) -> u64 {
        self.model.slot(name).map_or(0, |slot| self.machine.hart().get(slot))
    }

    fn run(&mut self, triggers: &Triggers) -> Stop {
        self.machine.run_to(Tick(MOST_INSTRUCTIONS), triggers, &self.control)
    }

    fn read(&self, range: Range<u64>) -> Vec<u8> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        _ = self.machine.memory().peek(range.start, &mut bytes);
        bytes
    }

    /// The function's result, or why it did not return.
    fn call(&mut self, function: u64, [a0, a1, a2]: [u64; 3]) -> Result<u64, Unfinished> {
        let before = self.machine.snapshot();
        let registers =
            [("pc", function), ("ra", self.return_address), ("a0", a0), ("a1", a1), ("a2", a2)];
        for (name, value) in registers {
            self.model.slot(name).into_iter().for_each(|it| self.machine.hart_mut().set(it, value));
        }
        let breakpoints = vec![Breakpoint::at(self.return_address)];
        match self.run(&Triggers { breakpoints, ..Triggers::default() }) {
            Stop::Breakpoint { .. } | Stop::Halted(Halt::Returned) => Ok(self.register("a0")),
            other => {
                self.machine.restore(&before);
                self.machine.journal_mut().truncate(Tick(0));
                Err(other.into())
            }
        }
    }

    /// Asks an IFUNC's chooser, once. It is told of the extensions I, M, A, F, D and C.
    fn choose(&mut self, chooser: u64, image: &mut ProcessImage) -> Option<u64> {
        if let std::collections::btree_map::Entry::Vacant(chosen) = image.chosen.entry(chooser) {
            let capabilities = b"imafdc".iter().map(|letter| 1 << (letter - b'a')).sum();
            match self.call(chooser, [capabilities, 0, 0]) {
                Ok(function) => _ = chosen.insert(function),
                Err(why) => image.skipped.push(format!("the IFUNC at {chooser:#x} failed: {why}")),
            }
        }
        image.chosen.get(&chooser).copied()
    }

    /// Updates the image's files, and adds the heap and any other memory that has been mapped.
    fn copy_memory_into(&self, image: &mut ProcessImage) {
        let memory = self.machine.memory();
        let changes = memory.differences(&self.launched);
        let pages: Vec<u64> = memory.pages().map(|(address, _)| address).collect();
        let copy = |segment: &Segment| {
            // Zeros take no memory at the end of a segment, so each run of pages starts a new one.
            let mut starts = vec![segment.address];
            let mut ends = vec![segment.address];
            for &page in pages.iter().filter(|&&page| page < segment.end()) {
                let end = page.saturating_add(PAGE_SIZE).min(segment.end());
                if page > ends[ends.len() - 1] {
                    starts.push(page);
                    ends.push(end);
                } else if let Some(last) = ends.last_mut() {
                    *last = end.max(*last);
                }
            }
            starts.push(segment.end());
            let part = |(bounds, data_end): (&[u64], u64)| Segment {
                address: bounds[0],
                physical: segment.physical.wrapping_add(bounds[0] - segment.address),
                size: bounds[1] - bounds[0],
                data: self.read(bounds[0]..data_end).into(),
                ..segment.clone()
            };
            starts.windows(2).zip(ends).map(part).collect::<Vec<_>>()
        };
        for file in &mut image.files {
            let updated = file.segments.iter().flat_map(|segment| {
                let is_changed = changes.iter().any(|(address, _)| segment.contains(*address));
                if is_changed { copy(segment) } else { vec![segment.clone()] }
            });
            file.segments = updated.collect();
        }
        for region in memory.regions().filter(|it| self.launched.region_at(it.start).is_none()) {
            let whole = Segment {
                size: region.size,
                readable: region.permissions.allow(strata_machine::Use::Read),
                writable: region.permissions.write,
                executable: region.permissions.execute,
                ..Segment::data(region.start, Vec::new())
            };
            if whole.contains(image.heap_start) {
                image.heap_start = page_ceiling(whole.end());
            }
            image.files.push(MappedFile { name: region.name.to_string(), segments: copy(&whole) });
        }
    }
}
