//! A cache of thread pools. Each serves one call at a time, so that no call waits for another's
//! work. Pools are keyed by process ID, because a pool (Rayon's global one too) has no threads in a
//! forked child.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::memory::MemoryReserve;

/// Maximum number of cached pools of one size. Further pools are dropped when their calls end.
const MAX_CACHED_POOLS: usize = 8;

/// Covers a thread's stack when it starts, and the buffers of one task when it works.
const THREAD_RESERVE_BYTES: usize = 8 << 20;

struct CachedPool {
    process_id: u32,
    /// The pool is idle while this is the only reference to it.
    pool: Arc<ThreadPool>,
}

/// Pools inherited from a parent process are never removed: dropping one would wake threads that do
/// not exist in this process.
static CACHE: Mutex<Vec<CachedPool>> = Mutex::new(Vec::new());

/// Exclusive use of a thread pool, until the guard is dropped.
pub(super) struct PoolGuard {
    pool: Arc<ThreadPool>,
    _reserve: MemoryReserve,
}

impl PoolGuard {
    /// Returns a pool of `thread_count` threads, or of fewer if a limit on memory or on processes
    /// requires that. Returns `None` in place of a pool of one thread.
    pub fn acquire(thread_count: usize) -> Option<Self> {
        let counts = std::iter::successors(Some(thread_count), |count| Some(count / 2));
        counts.take_while(|&count| count > 1).find_map(|count| {
            let _reserve = MemoryReserve::new(count, THREAD_RESERVE_BYTES).ok()?;
            Some(Self { pool: find_or_build_pool(count)?, _reserve })
        })
    }
}

impl Deref for PoolGuard {
    type Target = ThreadPool;

    fn deref(&self) -> &ThreadPool {
        &self.pool
    }
}

/// Takes an idle pool of `thread_count` threads from the cache, or builds one.
fn find_or_build_pool(thread_count: usize) -> Option<Arc<ThreadPool>> {
    // Never wait for the lock, which a fork may have copied while it was held.
    let Ok(mut cache) = CACHE.try_lock() else { return build_pool(thread_count) };
    let process_id = std::process::id();
    let candidates = cache.iter().filter(|cached| {
        cached.process_id == process_id && cached.pool.current_num_threads() == thread_count
    });
    if let Some(idle) = candidates.clone().find(|cached| Arc::strong_count(&cached.pool) == 1) {
        return Some(Arc::clone(&idle.pool));
    }
    let pool = build_pool(thread_count)?;
    if candidates.count() < MAX_CACHED_POOLS {
        cache.push(CachedPool { process_id, pool: Arc::clone(&pool) });
    }
    Some(pool)
}

fn build_pool(thread_count: usize) -> Option<Arc<ThreadPool>> {
    // The C library aborts if it cannot allocate a new thread's local storage, and the reserve does
    // not cover its allocations. So the threads start while that memory is known to be free.
    drop(MemoryReserve::new(thread_count, THREAD_RESERVE_BYTES).ok()?);
    let pool = ThreadPoolBuilder::new().num_threads(thread_count).build().ok()?;
    pool.broadcast(|_| ());
    Some(Arc::new(pool))
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};
    use std::time::Duration;

    use crate::Run;

    #[test]
    fn a_call_completes_while_another_blocks_all_of_its_threads() {
        let (started, released) = (Barrier::new(3), Barrier::new(3));
        let (sender, receiver) = mpsc::channel();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                Run::with_threads(2).map(0..2, |_| Ok([started.wait(), released.wait()]))
            });
            started.wait();
            scope.spawn(move || sender.send(Run::with_threads(2).map(0..2, Ok).unwrap()));
            let result = receiver.recv_timeout(Duration::from_secs(30));
            released.wait();
            assert_eq!(result, Ok(vec![0, 1]));
        });
    }
}
