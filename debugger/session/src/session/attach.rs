//! Starting a session on a target, or on the recording of one, and making such a recording.

use super::Session;
use crate::modes::Remote;
use crate::placement::{self, Placement};
use strata_base::Control;
use strata_gdb::Address;
use strata_history::Tap;
use strata_isa::Environment;
use strata_machine::wire::target::TargetRun;
use strata_platform::{CallLayout, RegionKind};
use strata_protocol::Error;
use strata_remote::{Area, AreaKind, Follower, GdbTarget, Trace};
use strata_subject::recorded::{TRACE, damaged};
use strata_subject::{
    Contents, OpenOptions, PlatformKind, RecordingError, Sections, Subject, platform_options,
};

/// The areas of `--memory`.
fn given_areas(options: &OpenOptions) -> Result<Vec<Area>, Error> {
    let area = |region: &strata_platform::Region| {
        let kind = match region.kind {
            RegionKind::Ram => AreaKind::Ram,
            RegionKind::Rom => AreaKind::Rom,
            RegionKind::Device => AreaKind::Device,
        };
        Area { kind, start: region.base, size: region.size }
    };
    Ok(platform_options(options)?.regions.iter().map(area).collect())
}

pub(super) fn check_width(subject: &Subject, xlen: u32) -> Result<(), Error> {
    let (name, own) = (&subject.program.name, subject.program.xlen);
    if !subject.model.is_riscv() {
        Err(Error::refused(format!(
            "the model {} is not RISC-V, so it cannot follow a target",
            subject.model.name()
        )))
    } else if own != xlen {
        Err(Error::refused(format!("{name} is for RV{own}, but the target is RV{xlen}")))
    } else if subject.model.xlen() != xlen {
        Err(Error::refused(format!("the target is RV{xlen} and the model is not; check --isa")))
    } else {
        Ok(())
    }
}

/// The subject on the built-in model with a target's VLEN, unless the user has chosen another.
fn with_vlen(subject: Subject, vlen: Option<u32>) -> Result<Subject, Error> {
    let (mut options, own) = (subject.options.clone(), subject.model.vlen());
    match vlen.zip(own).filter(|(theirs, ours)| theirs != ours) {
        Some((theirs, ours)) if options.model.isa.is_some() => Err(Error::refused(format!(
            "the target's vector registers have {theirs} bits, and the model's {ours}; check --isa"
        ))),
        Some((theirs @ 128..=1024, _)) if options.model.spec.is_none() => {
            options.model.isa = Some(format!("{}_zvl{theirs}b", subject.model.isa()));
            Subject::of(subject.contents(), &options)
        }
        _ => Ok(subject),
    }
}

impl Session {
    /// Connects to the GDB stub at `HOST:PORT`, `:PORT` or the path of a Unix socket. The file of
    /// the options, which may be empty, gives names and source. Nothing is written to the target.
    pub fn attach(target: &str, options: &OpenOptions, control: &Control) -> Result<Self, Error> {
        control.report("loading", 0, None);
        let has_file = !options.file.as_os_str().is_empty();
        Self::attach_with(
            target,
            has_file.then(|| Subject::load(options)).transpose()?,
            options,
            control,
        )
    }

    /// The file has been read first, since a process runs on when its debugger leaves.
    pub(super) fn attach_with(
        target: &str,
        subject: Option<Subject>,
        options: &OpenOptions,
        control: &Control,
    ) -> Result<Self, Error> {
        let (address, given) = (
            target.parse::<Address>().map_err(|it| Error::refused(it.to_string()))?,
            given_areas(options)?,
        );
        control.report("connecting", 0, None);
        let mut connection = GdbTarget::open(&address).map_err(Error::part)?;
        let vlen = connection.vlen();
        let board = &mut connection.board;
        board.is_process =
            options.platform.map_or(board.is_process, |platform| platform == PlatformKind::Linux);
        let (platform, environment, kind) = if board.is_process {
            (PlatformKind::Linux, Environment::User, "a Linux process")
        } else {
            (PlatformKind::Bare, Environment::Bare, "a bare machine")
        };
        let options = OpenOptions { platform: Some(platform), ..options.clone() };
        let subject = match subject {
            Some(subject) if subject.model.environment() == environment => Subject {
                options: OpenOptions { platform: Some(platform), ..subject.options.clone() },
                ..subject
            },
            Some(subject) if subject.recording.is_some() => {
                return Err(Error::refused(format!(
                    "the target is {kind}, and the recording is not of one"
                )));
            }
            Some(_) => Subject::load(&options)?,
            None => Subject::of(
                Contents::Nothing { xlen: board.xlen },
                &OpenOptions { file: target.into(), ..options },
            )?,
        };
        check_width(&subject, board.xlen)?;
        let subject = with_vlen(subject, vlen)?;
        let ram = Placement::choose_ram(board, &given);
        let placement = Placement { entry: connection.process_entry().map_err(Error::part)?, ram };
        let (subject, call) = placement.apply(Subject { recording: None, ..subject })?;
        let board = &mut connection.board;
        board.areas.extend(given);
        board.set_program(placement::areas(&subject.program, call.as_ref()));
        board.set_tohost(subject.program.symbols.address_of("tohost"));
        let follower = Follower::attach(subject.model.clone(), connection)?;
        Self::following(subject, call, follower, placement)
    }

    pub(super) fn open_trace(subject: Subject, sections: &Sections) -> Result<Self, Error> {
        let options = subject.options.clone();
        let damaged = &damaged(&options);
        let TargetRun { entry, ram, trace } = sections.get(TRACE).map_err(damaged)?;
        let placement = Placement { entry, ram: ram.map(|(start, end)| start..end) };
        let trace = Trace::from(trace);
        trace.check().map_err(|why| damaged(RecordingError::Malformed(TRACE, why.to_string())))?;
        check_width(&subject, trace.board.xlen)?;
        let (subject, call) = placement.apply(subject)?;
        let follower = Follower::replay(subject.model.clone(), trace)?;
        let mut session = Self::following(subject, call, follower, placement)?;
        session.adopt_files()?;
        Ok(session)
    }

    fn following(
        subject: Subject,
        call: Option<CallLayout>,
        follower: Follower,
        placement: Placement,
    ) -> Result<Self, Error> {
        let remote = Remote {
            is_active: true,
            follower,
            placement,
            return_address: call.as_ref().map(|call| call.return_address),
            hardware: Vec::new(),
            origin: None,
            difference: None,
            has_ended_unseen: false,
            tap: Tap::default(),
            console: Default::default(),
        };
        remote.relay_console();
        let timeline = remote.simulation(&subject, call.as_ref())?;
        let mut session = Self { call, ..Self::new(subject, timeline) };
        session.modes.remote = Some(remote);
        Ok(session)
    }

    /// What a recording holds of the target's present segment.
    pub(super) fn trace_section(&mut self) -> Result<TargetRun, Error> {
        let remote = self.target()?;
        let Placement { entry, ram } = remote.placement.clone();
        let ram = ram.map(|ram| (ram.start, ram.end));
        Ok(TargetRun { entry, ram, trace: remote.follower.trace().into() })
    }
}
