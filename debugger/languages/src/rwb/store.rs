//! The composite states that a search has seen, each in as few bits as its graphs allow.

use super::graph::{Graphs, NodeId};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// States are numbered in the order of their discovery.
pub(super) type StateId = u32;

/// Where one thread's node is kept.
#[derive(Clone, Copy)]
struct Field {
    word: usize,
    shift: u32,
    mask: u64,
}

pub(super) struct Store {
    fields: Vec<Field>,
    /// The words of one state.
    width: usize,
    words: Vec<u64>,
    pub parents: Vec<StateId>,
    index: HashTable<StateId>,
}

impl Store {
    pub fn new(graphs: &Graphs) -> Self {
        let (mut fields, mut word, mut shift) = (Vec::new(), 0, 0);
        for graph in &graphs.of {
            let bits = if graph.is_whole {
                graph.locals.len().next_power_of_two().ilog2()
            } else {
                NodeId::BITS
            };
            if shift + bits > u64::BITS {
                (word, shift) = (word + 1, 0);
            }
            fields.push(Field { word, shift: shift % u64::BITS, mask: (1 << bits) - 1 });
            shift += bits;
        }
        Self {
            fields,
            width: word + 1,
            words: Vec::new(),
            parents: Vec::new(),
            index: HashTable::new(),
        }
    }

    pub fn len(&self) -> StateId {
        self.parents.len() as StateId
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..]) + size_of_val(&self.parents[..]) + self.index.allocation_size()
    }

    pub fn packed(&self, id: StateId) -> &[u64] {
        &self.words[id as usize * self.width..][..self.width]
    }

    pub fn pack(&self, state: &[NodeId]) -> Vec<u64> {
        let mut packed = vec![0; self.width];
        state.iter().enumerate().for_each(|(thread, &id)| self.set(&mut packed, thread, id));
        packed
    }

    pub fn set(&self, packed: &mut [u64], thread: usize, id: NodeId) {
        let Field { word, shift, mask } = self.fields[thread];
        packed[word] = packed[word] & !(mask << shift) | u64::from(id) << shift;
    }

    pub fn unpack(&self, id: StateId, state: &mut [NodeId]) {
        let packed = self.packed(id);
        for (node, field) in state.iter_mut().zip(&self.fields) {
            *node = (packed[field.word] >> field.shift & field.mask) as NodeId;
        }
    }

    /// Gives the state's number if it is new.
    pub fn insert(&mut self, packed: &[u64], parent: StateId) -> Option<StateId> {
        let (id, hash) = (self.len(), FxBuildHasher.hash_one(packed));
        let words_of = |&id: &StateId| &self.words[id as usize * self.width..][..self.width];
        if self.index.find(hash, |id| words_of(id) == packed).is_some() {
            return None;
        }
        self.index.insert_unique(hash, id, |id| FxBuildHasher.hash_one(words_of(id)));
        self.words.extend_from_slice(packed);
        self.parents.push(parent);
        Some(id)
    }
}
