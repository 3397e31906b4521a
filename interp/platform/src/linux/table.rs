//! A table of the kernel, which knows the rows that have changed and can take the changes back.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;
use std::sync::Arc;
use strata_machine::wire::{Bytes, Effect};

/// Clones share their rows.
#[derive(Clone)]
pub(super) struct Table<Row> {
    rows: Arc<BTreeMap<u64, Row>>,
    /// What each changed row was, in the order of the changes.
    earlier: Vec<(u64, Option<Row>)>,
    /// The start and end of the longest known run of keys that all have rows.
    dense: Cell<(u64, u64)>,
    index: Option<Index<Row>>,
}

/// Finds rows by something that `get_mut` must leave as it is. A row may have none.
#[derive(Clone)]
struct Index<Row> {
    field: fn(&Row) -> Option<u32>,
    /// Each row's field and key.
    entries: Arc<BTreeSet<(u32, u64)>>,
}

impl<Row> Default for Table<Row> {
    fn default() -> Self {
        Self { rows: Arc::default(), earlier: Vec::new(), dense: Cell::default(), index: None }
    }
}

impl<Row: Clone> Table<Row> {
    pub fn with_index(self, field: fn(&Row) -> Option<u32>) -> Self {
        Self { index: Some(Index { field, entries: Arc::default() }), ..self }
    }

    /// The keys of the rows whose indexed field has this value.
    pub fn keys_with(&self, value: u32) -> impl Iterator<Item = u64> {
        let index = self.index.as_ref().expect("the table has an index");
        index.entries.range((value, 0)..=(value, u64::MAX)).map(|(_, key)| *key)
    }

    /// Sets or removes a row, and gives what was there.
    fn replace(&mut self, key: u64, row: Option<Row>) -> Option<Row> {
        let (rows, (start, end)) = (Arc::make_mut(&mut self.rows), self.dense.get());
        if let Some(Index { field, entries }) = &mut self.index {
            let entries = Arc::make_mut(entries);
            rows.get(&key).and_then(*field).map(|old| entries.remove(&(old, key)));
            entries.extend(row.as_ref().and_then(*field).map(|new| (new, key)));
        }
        match row {
            Some(row) => rows.insert(key, row),
            None => {
                self.dense.set((start, if (start..end).contains(&key) { key } else { end }));
                rows.remove(&key)
            }
        }
    }

    pub fn get(&self, key: impl Into<u64>) -> Option<&Row> {
        self.rows.get(&key.into())
    }

    pub fn get_mut(&mut self, key: impl Into<u64>) -> Option<&mut Row> {
        let key = key.into();
        let row = Arc::make_mut(&mut self.rows).get_mut(&key)?;
        if self.earlier.last().is_none_or(|last| last.0 != key) {
            self.earlier.push((key, Some(row.clone())));
        }
        Some(row)
    }

    pub fn insert(&mut self, key: impl Into<u64>, row: Row) {
        let key = key.into();
        let old = self.replace(key, Some(row));
        self.earlier.push((key, old));
    }

    pub fn remove(&mut self, key: impl Into<u64>) -> Option<Row> {
        let key = key.into();
        self.rows.get(&key)?;
        let row = self.replace(key, None);
        self.earlier.push((key, row.clone()));
        row
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u64, &Row)> {
        self.range(..)
    }

    pub fn range(
        &self,
        keys: impl RangeBounds<u64>,
    ) -> impl DoubleEndedIterator<Item = (u64, &Row)> {
        self.rows.range(keys).map(|(key, row)| (*key, row))
    }

    /// The rows whose keys are made by [`pair`] from `owner`, each with the other half of its key.
    pub fn of(&self, owner: u32) -> impl DoubleEndedIterator<Item = (u32, &Row)> {
        self.range(pair(owner, 0)..=pair(owner, u32::MAX)).map(|(key, row)| (key as u32, row))
    }

    /// Copies of those rows, for a caller that goes on to change the table.
    pub fn copies_of(&self, owner: u32) -> Vec<(u32, Row)> {
        self.of(owner).map(|(number, row)| (number, row.clone())).collect()
    }

    pub fn remove_all_of(&mut self, owner: u32) {
        self.copies_of(owner).iter().for_each(|(number, _)| _ = self.remove(pair(owner, *number)));
    }

    /// The lowest key from this one on that has no row.
    pub fn first_gap(&self, from: u64) -> u64 {
        let (start, known) = Some(self.dense.get())
            .filter(|it| (it.0..=it.1).contains(&from))
            .unwrap_or((from, from));
        let taken = self.range(known..).zip(known..).take_while(|((key, _), next)| key == next);
        let gap = known + taken.count() as u64;
        let (first, end) = self.dense.get();
        if gap - start >= end - first {
            self.dense.set((start, gap));
        }
        gap
    }

    pub fn keys_where(&self, wanted: impl Fn(&Row) -> bool) -> Vec<u64> {
        self.iter().filter(|(_, row)| wanted(row)).map(|(key, _)| key).collect()
    }

    pub fn has_changed(&self) -> bool {
        !self.earlier.is_empty()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

/// The key of a row that belongs to a row of another table.
pub(super) fn pair(owner: u32, number: u32) -> u64 {
    u64::from(owner) << 32 | u64::from(number)
}

/// What every table can do, whatever its rows.
pub(super) trait Noted {
    /// Makes the changes final, and adds a note of each to `notes`, if they are wanted.
    fn commit(&mut self, table: u8, notes: Option<&mut Vec<Effect>>);

    fn roll_back(&mut self);

    /// Adds a note of every row.
    fn describe(&self, table: u8, notes: &mut Vec<Effect>);

    /// `None` if the row cannot be read.
    fn take_note(&mut self, key: u64, row: Option<&Bytes>) -> Option<()>;
}

fn note<Row: Serialize>(table: u8, key: u64, row: Option<&Row>) -> Effect {
    let encode = |row| Bytes(postcard::to_stdvec(row).expect("a row is plain data"));
    Effect::Note { table, key, row: row.map(encode) }
}

impl<Row: Clone + PartialEq + Serialize + DeserializeOwned> Noted for Table<Row> {
    #[inline]
    fn commit(&mut self, table: u8, notes: Option<&mut Vec<Effect>>) {
        if let Some(notes) = notes.filter(|_| !self.earlier.is_empty()) {
            self.earlier.sort_by_key(|(key, _)| *key);
            self.earlier.dedup_by_key(|(key, _)| *key);
            let changed = self.earlier.iter().filter(|(key, row)| self.get(*key) != row.as_ref());
            notes.extend(changed.map(|(key, _)| note(table, *key, self.get(*key))));
        }
        self.earlier.clear();
    }

    fn roll_back(&mut self) {
        while let Some((key, row)) = self.earlier.pop() {
            self.replace(key, row);
        }
    }

    fn describe(&self, table: u8, notes: &mut Vec<Effect>) {
        notes.extend(self.iter().map(|(key, row)| note(table, key, Some(row))));
    }

    fn take_note(&mut self, key: u64, row: Option<&Bytes>) -> Option<()> {
        self.replace(key, row.map(|row| postcard::from_bytes(&row.0)).transpose().ok()?);
        Some(())
    }
}
