//! The KV cache, in pages that sequences share, and the prefix cache.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use half::f16;

pub const PAGE_TOKENS: usize = 64;

/// Every layer's keys and values for `PAGE_TOKENS` positions. `attention` decides the layout.
pub type KvPage = Vec<f16>;

/// The keys and values of a run of tokens. A clone shares its pages until one side writes to them.
#[derive(Clone, Default)]
pub struct KvCache {
    tokens: Vec<u32>,
    pages: Vec<Arc<KvPage>>,
}

impl KvCache {
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Makes room for `tokens`, whose keys and values the caller then writes.
    pub fn extend(&mut self, tokens: &[u32], page_size: usize) {
        self.tokens.extend(tokens);
        self.pages.resize_with(self.len().div_ceil(PAGE_TOKENS), || Arc::new(vec![f16::ZERO; page_size]));
    }

    pub fn pages(&self) -> &[Arc<KvPage>] {
        &self.pages
    }

    pub fn page_mut(&mut self, position: usize) -> &mut KvPage {
        Arc::make_mut(&mut self.pages[position / PAGE_TOKENS])
    }

    /// How many of `tokens` this already covers.
    pub fn covers(&self, tokens: &[u32]) -> usize {
        common_prefix(&self.tokens, tokens)
    }

    /// The cache of the prefix that this shares with `tokens`.
    pub fn part_for(&self, tokens: &[u32]) -> Self {
        let length = self.covers(tokens);
        Self { tokens: tokens[..length].to_vec(), pages: self.pages[..length.div_ceil(PAGE_TOKENS)].to_vec() }
    }
}

pub fn common_prefix(left: &[u32], right: &[u32]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

/// The KV caches of finished requests, newest first, kept for later turns and rounds.
#[derive(Default)]
pub struct PrefixCache(VecDeque<KvCache>);

impl PrefixCache {
    pub fn iter(&self) -> impl Iterator<Item = &KvCache> {
        self.0.iter()
    }

    pub fn put(&mut self, kv_cache: KvCache) {
        self.0.retain(|older| older.covers(&kv_cache.tokens) < older.len());
        self.0.push_front(kv_cache);
    }

    /// Drops the oldest until these and the caches `in_use` hold no more than `limit` pages between them.
    pub fn trim<'a>(&mut self, in_use: impl Iterator<Item = &'a KvCache>, limit: usize) {
        let mut held: HashSet<_> = in_use.flat_map(KvCache::pages).map(Arc::as_ptr).collect();
        let fits = |kv_cache: &&KvCache| {
            held.extend(kv_cache.pages.iter().map(Arc::as_ptr));
            held.len() <= limit
        };
        self.0.truncate(self.0.iter().take_while(fits).count());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn continued(kv_cache: &KvCache, token: u32) -> KvCache {
        let mut kv_cache = kv_cache.clone();
        kv_cache.extend(&[token; PAGE_TOKENS], 1);
        kv_cache
    }

    #[test]
    fn writing_to_a_shared_page_leaves_the_original_alone() {
        let original = continued(&KvCache::default(), 1);
        let mut fork = original.part_for(&[1, 1, 2]);
        assert_eq!(fork.len(), 2);
        fork.page_mut(2)[0] = f16::ONE;
        assert_eq!(original.pages()[0][0], f16::ZERO);
    }

    #[test]
    fn the_prefix_cache_counts_a_shared_page_once_and_drops_the_oldest() {
        let stem = continued(&KvCache::default(), 1);
        let mut prefix_cache = PrefixCache::default();
        prefix_cache.put(stem.clone());
        (2..=4).for_each(|token| prefix_cache.put(continued(&stem, token)));
        prefix_cache.trim([&stem].into_iter(), 3);
        let kept: Vec<_> = prefix_cache.iter().map(|kv_cache| kv_cache.tokens[PAGE_TOKENS]).collect();
        assert_eq!(kept, [4, 3]);
    }
}
