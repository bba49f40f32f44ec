//! Several calls at a time, behind a progress bar.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use indicatif::ProgressBar;

pub struct Workers {
    pub count: usize,
    /// Makes the bar for a stage with this label and this many items.
    pub progress: fn(&'static str, u64) -> ProgressBar,
}

impl Workers {
    /// The results in the order of the items.
    pub fn map<T: Sync, R: Send>(
        &self,
        label: &'static str,
        items: &[T],
        work: impl Fn(&T) -> R + Sync,
    ) -> Vec<R> {
        let mut results = Vec::new();
        self.stream(label, items, work, |batch| results.extend(batch));
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Hands `consume` the results as they come, each with its item's index. Whatever arrives while
    /// it is busy forms the next batch.
    pub fn stream<T: Sync, R: Send>(
        &self,
        label: &'static str,
        items: &[T],
        work: impl Fn(&T) -> R + Sync,
        mut consume: impl FnMut(Vec<(usize, R)>),
    ) {
        if items.is_empty() {
            return;
        }
        let bar = (self.progress)(label, items.len() as u64);
        let next = AtomicUsize::new(0);
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            for sender in vec![sender; self.count.clamp(1, items.len())] {
                let (next, work, bar) = (&next, &work, &bar);
                scope.spawn(move || {
                    loop {
                        let index = next.fetch_add(1, Ordering::Relaxed);
                        let Some(item) = items.get(index) else { return };
                        drop(sender.send((index, work(item))));
                        bar.inc(1);
                    }
                });
            }
            while let Ok(first) = receiver.recv() {
                consume([first].into_iter().chain(receiver.try_iter()).collect());
            }
        });
        bar.finish_and_clear();
    }
}
