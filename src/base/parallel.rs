//! Threads, cancellation and progress for one call. All parallel work goes through [`Run`].

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::error::{Error, Result};
use super::memory::restore_reserve;
use super::thread_pools::PoolGuard;

const CALLBACK_INTERVAL: Duration = Duration::from_millis(100);
const MAX_THREADS: usize = 512;

/// The progress of a fit, in arbitrary units of work: only the ratio is meaningful.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Units of work completed.
    pub completed: u64,
    /// Units of work scheduled so far. It can grow during a fit.
    pub total: u64,
}

struct ProgressCallback {
    should_continue: Box<dyn Fn(Progress) -> bool + Send + Sync>,
    /// The only thread on which the callback runs.
    thread_id: ThreadId,
    start_time: Instant,
    /// The number of intervals between `start_time` and the last poll.
    last_interval: AtomicU64,
}

impl ProgressCallback {
    /// Returns `true` at most once in each [`CALLBACK_INTERVAL`].
    fn poll_timer(&self) -> bool {
        let interval = self.start_time.elapsed().div_duration_f64(CALLBACK_INTERVAL) as u64;
        self.last_interval.swap(interval, Relaxed) < interval
    }
}

/// The threads that a call may use, and an optional progress callback. Results never depend on
/// either.
///
/// ```
/// use densewood::Run;
/// let all_cores = Run::default();
/// let limited = Run::with_threads(2).with_callback(|progress| progress.completed < 1_000);
/// assert_eq!(limited.thread_count(), 2);
/// assert!(all_cores.thread_count() >= 1);
/// ```
#[derive(Default)]
pub struct Run {
    thread_count: OnceLock<usize>,
    /// `None` if no threads could be started, so that all work runs on the calling thread.
    pool: OnceLock<Option<PoolGuard>>,
    callback: Option<ProgressCallback>,
    is_cancelled: AtomicBool,
    completed_work: AtomicU64,
    total_work: AtomicU64,
}

impl Run {
    /// A run on `thread_count` threads, clamped to `1..=512`. The default is every core that the
    /// process may use, capped by `OMP_NUM_THREADS`.
    pub fn with_threads(thread_count: usize) -> Self {
        Self { thread_count: thread_count.clamp(1, MAX_THREADS).into(), ..Self::default() }
    }

    /// Calls `should_continue` on the current thread about ten times a second. If it returns
    /// `false`, the call fails with [`Error::Cancelled`].
    pub fn with_callback(
        self,
        should_continue: impl Fn(Progress) -> bool + Send + Sync + 'static,
    ) -> Self {
        let callback = ProgressCallback {
            should_continue: Box::new(should_continue),
            thread_id: thread::current().id(),
            start_time: Instant::now(),
            last_interval: AtomicU64::new(0),
        };
        Self { callback: Some(callback), ..self }
    }

    /// The number of threads in use.
    pub fn thread_count(&self) -> usize {
        *self.thread_count.get_or_init(|| {
            let core_count = thread::available_parallelism().map_or(1, usize::from);
            core_count.min(read_omp_thread_limit().unwrap_or(MAX_THREADS))
        })
    }

    /// Adds `work` units to [`Progress::total`].
    pub(crate) fn add_progress_total(&self, work: u64) {
        self.total_work.fetch_add(work, Relaxed);
    }

    /// Adds `work` units to [`Progress::completed`].
    pub(crate) fn advance_progress(&self, work: u64) {
        self.completed_work.fetch_add(work, Relaxed);
    }

    /// Calls the progress callback if it is due, and fails if the run is cancelled or memory is
    /// exhausted. Long loops call this at least a few times a second.
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if let Some(callback) = &self.callback
            && callback.thread_id == thread::current().id()
            && !self.is_cancelled.load(Relaxed)
            && callback.poll_timer()
        {
            let progress = Progress {
                completed: self.completed_work.load(Relaxed),
                total: self.total_work.load(Relaxed),
            };
            self.is_cancelled.store(!(callback.should_continue)(progress), Relaxed);
        }
        if self.is_cancelled.load(Relaxed) { Err(Error::Cancelled) } else { restore_reserve() }
    }

    /// Runs `task` in the thread pool, while the calling thread serves the progress callback.
    /// Wrapping many small parallel steps in one such call saves a thread handoff for each.
    pub(crate) fn run_in_pool<T: Send>(
        &self,
        task: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let (mut task, mut result) = (Some(task), None);
        self.run_erased_task(&mut || result = task.take().map(|task| task()))?;
        result.unwrap_or(Err(Error::Cancelled))
    }

    // Rayon and the channel are used only in functions that are not generic. Instantiating them for
    // each caller's closure would nearly double the crate's code size and compile time.
    fn run_erased_task(&self, task: &mut (dyn FnMut() + Send)) -> Result<()> {
        let Some(pool) = self.acquire_pool() else {
            task();
            return Ok(());
        };
        if self.callback.is_none() || pool.current_thread_index().is_some() {
            pool.install(task);
            return Ok(());
        }
        pool.in_place_scope(|scope| {
            let (sender, receiver) = channel::<()>();
            scope.spawn(move |_| {
                task();
                drop(sender);
            });
            // If the task panics, it drops the sender too, and the scope propagates the panic.
            while receiver.recv_timeout(CALLBACK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                drop(self.check_cancelled());
            }
        });
        self.check_cancelled()
    }

    fn acquire_pool(&self) -> Option<&PoolGuard> {
        self.pool.get_or_init(|| PoolGuard::acquire(self.thread_count())).as_ref()
    }

    /// Calls `task` on each of `items` in parallel. Returns the results in the order of the items,
    /// or the error of the first item that failed. A single item runs on the calling thread.
    pub(crate) fn map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.run_indexed_tasks(slots.len(), &|index| {
            let (item, result) = &mut *slots[index].lock().unwrap_or_else(PoisonError::into_inner);
            *result = item.take().map(&task).transpose()?;
            Ok(())
        })?;
        let mut results = Vec::with_capacity(slots.len());
        for slot in slots {
            results.extend(slot.into_inner().unwrap_or_else(PoisonError::into_inner).1);
        }
        Ok(results)
    }

    /// Calls `task` on each of `0..task_count`, and returns the error of the lowest index that
    /// fails. Tasks above an index that has failed are skipped.
    fn run_indexed_tasks(
        &self,
        task_count: usize,
        task: &(dyn Fn(usize) -> Result<()> + Sync),
    ) -> Result<()> {
        let run_task = |index| self.check_cancelled().and_then(|()| task(index));
        if task_count <= 1 || self.acquire_pool().is_none() {
            return (0..task_count).try_for_each(run_task);
        }
        let failed_index = AtomicUsize::new(usize::MAX);
        let find_error = |index| {
            let error = (index < failed_index.load(Relaxed)).then(|| run_task(index))?.err()?;
            failed_index.fetch_min(index, Relaxed);
            Some(error)
        };
        self.run_in_pool(|| {
            let errors = (0..task_count).into_par_iter().with_max_len(1).filter_map(find_error);
            errors.reduce_with(|first, _| first).map_or(Ok(()), Err)
        })
    }

    /// [`map`](Self::map) with no results.
    pub(crate) fn for_each<I: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> Result<()> + Sync,
    ) -> Result<()> {
        self.map(items, task).map(drop)
    }

    /// Runs two tasks in parallel. On one thread, `first` runs before `second`.
    pub(crate) fn join<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> Result<A> + Send,
        second: impl FnOnce() -> Result<B> + Send,
    ) -> Result<(A, B)> {
        let (mut first_result, mut second_result) = (None, None);
        let tasks: [Box<dyn FnOnce() -> Result<()> + Send>; 2] = [
            Box::new(|| first().map(|result| first_result = Some(result))),
            Box::new(|| second().map(|result| second_result = Some(result))),
        ];
        self.for_each(tasks, |task| task())?;
        first_result.zip(second_result).ok_or(Error::Cancelled)
    }

    /// Calls `run_step(item, step)` for each of `items`, with the steps `0..step_count` in order.
    /// Items share the threads in time slices, so that five items keep two threads busy to the end.
    pub(crate) fn run_round_robin<I: Send>(
        &self,
        items: &mut [I],
        step_count: usize,
        run_step: impl Fn(&mut I, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let worker_count = self.thread_count().min(items.len());
        let slices_per_item = if items.len().is_multiple_of(worker_count) { 1 } else { 4 };
        let steps_per_slice = step_count.div_ceil(slices_per_item);
        let queue = Mutex::new(items.iter_mut().map(|item| (item, 0)).collect::<VecDeque<_>>());
        let lock_queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        self.for_each(0..worker_count, |_| {
            loop {
                let Some((item, first_step)) = lock_queue().pop_front() else { return Ok(()) };
                let end_step = step_count.min(first_step + steps_per_slice);
                for step in first_step..end_step {
                    self.check_cancelled()?;
                    run_step(item, step)?;
                }
                if end_step < step_count {
                    lock_queue().push_back((item, end_step));
                }
            }
        })
    }
}

/// Returns the first entry of `OMP_NUM_THREADS`, if that is a positive integer.
fn read_omp_thread_limit() -> Option<usize> {
    let entries = std::env::var("OMP_NUM_THREADS").ok()?;
    entries.split(',').next()?.trim().parse().ok().filter(|&limit| limit > 0)
}
