//! The keys and values of tokens that the network has read, in pages that sequences share.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use half::f16;

pub const PAGE_TOKENS: usize = 64;

/// Every layer's keys and values for `PAGE_TOKENS` positions. `attention` decides the layout.
pub type Page = Vec<f16>;

/// What has been computed for a run of tokens. A clone shares its pages until one side writes to them.
#[derive(Clone, Default)]
pub struct Memory {
    tokens: Vec<u32>,
    pages: Vec<Arc<Page>>,
}

impl Memory {
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Makes room for `tokens`, whose keys and values the caller then writes.
    pub fn extend(&mut self, tokens: &[u32], page_size: usize) {
        self.tokens.extend(tokens);
        self.pages.resize_with(self.len().div_ceil(PAGE_TOKENS), || Arc::new(vec![f16::ZERO; page_size]));
    }

    pub fn pages(&self) -> &[Arc<Page>] {
        &self.pages
    }

    pub fn page_mut(&mut self, position: usize) -> &mut Page {
        Arc::make_mut(&mut self.pages[position / PAGE_TOKENS])
    }

    /// How many of `tokens` this already covers.
    pub fn covers(&self, tokens: &[u32]) -> usize {
        common_prefix(&self.tokens, tokens)
    }

    /// The part that covers `tokens`.
    pub fn part_for(&self, tokens: &[u32]) -> Self {
        let length = self.covers(tokens);
        Self { tokens: tokens[..length].to_vec(), pages: self.pages[..length.div_ceil(PAGE_TOKENS)].to_vec() }
    }
}

pub fn common_prefix(left: &[u32], right: &[u32]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

/// The memories of finished requests, newest first, kept for later turns and rounds.
#[derive(Default)]
pub struct Shelf(VecDeque<Memory>);

impl Shelf {
    pub fn iter(&self) -> impl Iterator<Item = &Memory> {
        self.0.iter()
    }

    pub fn put(&mut self, memory: Memory) {
        self.0.retain(|older| older.covers(&memory.tokens) < older.len());
        self.0.push_front(memory);
    }

    /// Drops the oldest until these and the memories `in_use` hold no more than `limit` pages between them.
    pub fn trim<'a>(&mut self, in_use: impl Iterator<Item = &'a Memory>, limit: usize) {
        let mut held: HashSet<_> = in_use.flat_map(Memory::pages).map(Arc::as_ptr).collect();
        let fits = |memory: &&Memory| {
            held.extend(memory.pages.iter().map(Arc::as_ptr));
            held.len() <= limit
        };
        self.0.truncate(self.0.iter().take_while(fits).count());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn continued(memory: &Memory, token: u32) -> Memory {
        let mut memory = memory.clone();
        memory.extend(&[token; PAGE_TOKENS], 1);
        memory
    }

    #[test]
    fn writing_to_a_shared_page_leaves_the_original_alone() {
        let original = continued(&Memory::default(), 1);
        let mut fork = original.part_for(&[1, 1, 2]);
        assert_eq!(fork.len(), 2);
        fork.page_mut(2)[0] = f16::ONE;
        assert_eq!(original.pages()[0][0], f16::ZERO);
    }

    #[test]
    fn the_shelf_counts_a_shared_page_once_and_drops_the_oldest() {
        let stem = continued(&Memory::default(), 1);
        let mut shelf = Shelf::default();
        shelf.put(stem.clone());
        (2..=4).for_each(|token| shelf.put(continued(&stem, token)));
        shelf.trim([&stem].into_iter(), 3);
        let kept: Vec<_> = shelf.iter().map(|memory| memory.tokens[PAGE_TOKENS]).collect();
        assert_eq!(kept, [4, 3]);
    }
}
