//! Work on every core, with no pool left over to disturb a timing.

use std::sync::Mutex;

use super::cpuinfo;

/// `job` on each item, with the results in the items' order. The calling thread works too, so the
/// work gets done even where no thread can be started.
pub fn map<T, R: Send>(
    items: impl IntoIterator<Item = T, IntoIter: Send + ExactSizeIterator>,
    job: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items = items.into_iter();
    let threads = cpuinfo::usable_cores().min(items.len());
    let queue = Mutex::new(items.enumerate());
    let work = || -> Vec<(usize, R)> {
        let taken = std::iter::from_fn(|| queue.lock().ok()?.next());
        taken.map(|(index, item)| (index, job(item))).collect()
    };
    let mut results = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads)
            .flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, work))
            .collect();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
