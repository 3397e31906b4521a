//! What `stat`, `statfs` and `getdents64` say about files.

use super::descriptors::Source;
use super::errno::{EINVAL, ENOTDIR, Outcome, require};
use super::kernel::{Kernel, pack};
use super::paths::{AT_FDCWD, path_of};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use strata_machine::wire::Bytes;

const AT_EMPTY_PATH: u64 = 0x1000;
const FILE_TYPE: u64 = 0o170000;
const REGULAR: u64 = 0o100000;
const FIFO: u64 = 0o010000;
const STATX_BASIC_STATS: u64 = 0x7ff;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Status {
    device: u64,
    inode: u64,
    mode: u64,
    links: u64,
    owner: (u64, u64),
    represented_device: u64,
    pub size: u64,
    block_size: u64,
    blocks: u64,
    /// Of access, modification and change, in seconds and nanoseconds.
    times: [(i64, i64); 3],
}

impl Status {
    fn made(mode: u64, size: usize) -> Self {
        Self { mode, links: 1, size: size as u64, block_size: 4096, ..Self::default() }
    }

    pub fn is_regular(&self) -> bool {
        self.mode & FILE_TYPE == REGULAR
    }
}

impl Kernel<'_, '_> {
    pub fn status_of_descriptor(&mut self, fd: i32) -> Outcome<Status> {
        match self.process.files.get(fd)?.source.clone() {
            Source::Stream(_) | Source::Host(_) => self.answer(),
            Source::Text(text) => Ok(Status::made(REGULAR | 0o444, text.0.len())),
            Source::Pipe(_) => Ok(Status::made(FIFO | 0o600, 0)),
        }
    }

    pub fn status_at(&mut self, fd: i32, address: u64, flags: u64) -> Outcome<Status> {
        let means_descriptor = flags & AT_EMPTY_PATH != 0
            && (address == 0 || self.read_path(address)?.as_os_str().is_empty());
        let path = match (means_descriptor, fd) {
            (true, AT_FDCWD) => path_of(&self.process.files.directory).to_owned(),
            (true, _) => return self.status_of_descriptor(fd),
            (false, _) => self.resolve((fd, address))?,
        };
        if let Some(fd) = self.named_descriptor(&path) {
            return self.status_of_descriptor(fd);
        }
        self.answer::<Status>()
    }

    pub fn write_stat(&mut self, address: u64, file: &Status) -> Outcome {
        let identity = [
            (file.device, 8),
            (file.inode, 8),
            (file.mode, 4),
            (file.links, 4),
            (file.owner.0, 4),
            (file.owner.1, 4),
        ];
        let sizes =
            [(file.represented_device, 16), (file.size, 8), (file.block_size, 8), (file.blocks, 8)];
        let times = file
            .times
            .into_iter()
            .flat_map(|(seconds, nanoseconds)| [(seconds as u64, 8), (nanoseconds as u64, 8)]);
        self.write_bytes(
            address,
            &pack(identity.into_iter().chain(sizes).chain(times).chain([(0, 8)])),
        )
        .map(|()| 0)
    }

    pub fn write_statx(&mut self, address: u64, file: &Status) -> Outcome {
        let identity = [
            (STATX_BASIC_STATS, 4),
            (file.block_size, 12),
            (file.links, 4),
            (file.owner.0, 4),
            (file.owner.1, 4),
            (file.mode, 4),
        ];
        let sizes = [(file.inode, 8), (file.size, 8), (file.blocks, 16)];
        let [accessed, modified, changed] = file.times;
        let times = [accessed, (0, 0), changed, modified]
            .into_iter()
            .flat_map(|(seconds, nanoseconds)| [(seconds as u64, 8), (nanoseconds as u64, 8)]);
        let major_and_minor = |device: u64| {
            [
                (device >> 8 & 0xfff | device >> 32 & !0xfff, 4),
                (device & 0xff | device >> 12 & 0xffff_ff00, 4),
            ]
        };
        let devices = [file.represented_device, file.device].into_iter().flat_map(major_and_minor);
        self.write_bytes(
            address,
            &pack(identity.into_iter().chain(sizes).chain(times).chain(devices).chain([(0, 112)])),
        )
        .map(|()| 0)
    }

    pub fn file_system_at(&mut self, path: u64, address: u64) -> Outcome {
        self.resolve((AT_FDCWD, path))?;
        let fields = self.answer::<[u64; 15]>()?;
        self.write_fields(address, 8, &fields).map(|()| 0)
    }

    pub fn file_system_of_descriptor(&mut self, fd: i32, address: u64) -> Outcome {
        let Source::Host(_) = self.process.files.get(fd)?.source else {
            return Err(EINVAL.into());
        };
        let fields = self.answer::<[u64; 15]>()?;
        self.write_fields(address, 8, &fields).map(|()| 0)
    }

    pub fn list_directory(&mut self, fd: i32, buffer: u64, size: u64) -> Outcome {
        let file = self.process.files.get(fd)?.clone();
        let listing = match (file.listing, &file.source) {
            (Some(listing), _) => listing,
            (None, Source::Host(handle)) if handle.is_directory => {
                Arc::new(self.answer::<Vec<Bytes>>()?)
            }
            _ => return Err(ENOTDIR.into()),
        };
        let (mut bytes, mut next) = (Vec::new(), file.offset as usize);
        while let Some(entry) =
            listing.get(next).filter(|entry| (bytes.len() + entry.0.len()) as u64 <= size)
        {
            bytes.extend(&entry.0);
            next += 1;
        }
        require(!bytes.is_empty() || next >= listing.len(), EINVAL)?;
        self.write_bytes(buffer, &bytes)?;
        let file = self.files().get_mut(fd)?;
        (file.offset, file.listing) = (next as u64, Some(listing));
        Ok(bytes.len() as u64)
    }
}
