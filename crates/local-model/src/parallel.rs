//! Parallel loops on candle's own threads. A second pool would compete with them, since they spin between jobs.

use std::sync::{Mutex, PoisonError};

/// `work` must not start a parallel loop itself.
pub fn for_each<T>(items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    let items = Mutex::new(items);
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    candle_core::utils::barrier_pool().execute(|_| std::iter::from_fn(next).for_each(&work));
}

pub fn map<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let mut results: Vec<_> = (0..count).map(|_| None).collect();
    for_each(results.iter_mut().enumerate(), |(index, result)| *result = Some(work(index)));
    results.into_iter().flatten().collect()
}
