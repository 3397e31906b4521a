//! Forms on disk, since tracing a long model can take longer than a short program runs.
//!
//! A form depends on the model and on this build of strata, and says what it assumes, so it is good
//! for any program. Each stays packed until its opcode is met.

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;
use strata_base::CacheFile;
use strata_isa::Value;
use strata_isa::trace::CellMap;

/// With more, the file has gathered much that served only once, and it is begun again.
const MOST_FORMS: usize = 3000;
const MOST_VALUES: usize = 300;

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    /// The values whose numbers the forms mention.
    values: Vec<Value>,
    /// By opcode: how many forms there are, and all of them packed one after another.
    forms: FxHashMap<u32, (usize, Vec<u8>)>,
}

#[derive(Default)]
pub struct Shelf {
    file: Option<CacheFile>,
    contents: Contents,
    opened: Vec<u32>,
    has_grown: bool,
}

impl Shelf {
    /// The map must have numbered no value yet.
    pub fn open(map: &mut CellMap) -> Self {
        let build = std::env::current_exe().and_then(std::fs::metadata).ok();
        let build = build.map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()));
        let file = build.and_then(|build| CacheFile::of("traces", (build, map.model().identity())));
        let bytes = file.as_ref().and_then(CacheFile::read).unwrap_or_default();
        let contents: Contents = postcard::from_bytes(&bytes).unwrap_or_default();
        contents.values.iter().for_each(|value| _ = map.number_of(value));
        Self { file, contents, ..Self::default() }
    }

    /// The forms of an opcode, the first time that they are asked for.
    pub fn take<Form: DeserializeOwned>(&mut self, opcode: u32) -> Vec<Form> {
        if self.opened.contains(&opcode) {
            return Vec::new();
        }
        self.opened.push(opcode);
        let mut rest = self.contents.forms.get(&opcode).map_or(&[][..], |forms| &forms.1);
        let next =
            || postcard::take_from_bytes(rest).ok().map(|(form, after)| (rest = after, form).1);
        std::iter::from_fn(next).collect()
    }

    pub fn put(&mut self, opcode: u32, form: &impl Serialize) {
        let (count, bytes) = self.contents.forms.entry(opcode).or_default();
        postcard::to_io(form, bytes).expect("a form is plain data");
        (*count, self.has_grown) = (*count + 1, true);
    }

    /// Of runs that end at once, the last has its way.
    pub fn save(&mut self, map: &CellMap) -> Option<()> {
        let file = self.file.as_ref().filter(|_| std::mem::take(&mut self.has_grown))?;
        let count: usize = self.contents.forms.values().map(|forms| forms.0).sum();
        self.contents.values = map.numbered_values().to_vec();
        if count > MOST_FORMS || self.contents.values.len() > MOST_VALUES {
            self.contents = Contents::default();
        }
        file.write(&postcard::to_stdvec(&self.contents).ok()?)
    }
}
