//! Turns a failed allocation, which would abort the process, into [`Error::OutOfMemory`].
//!
//! A call keeps a reserve of mapped but untouched memory. When an allocation fails,
//! [`ReserveAllocator`] unmaps part of the reserve and retries. The next `Run::check_cancelled`
//! cannot restore the reserve, and fails. So the reserve must cover what is allocated between two
//! checks: a stage whose buffers grow with its input declares them with a [`MemoryReserve`], or
//! allocates them with [`allocate_zeros`].

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use bytemuck::Zeroable;
use memmap2::MmapMut;

use super::error::{Error, Result};

const CHUNK_BYTES: usize = 8 << 20;
/// The chunks that cover small allocations. They stay mapped between calls.
const BASE_CHUNK_COUNT: usize = 4;
/// More than any address space in use, and small enough that a sum of reserves cannot overflow.
const MAX_RESERVE_BYTES: usize = usize::MAX >> 16;
/// The number of times that a failed allocation waits 1 ms for the lock on [`CHUNKS`].
const MAX_LOCK_ATTEMPTS: usize = 1000;

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
/// The sum over all live [`MemoryReserve`]s.
static RESERVED_BYTES: AtomicUsize = AtomicUsize::new(0);
/// No thread waits indefinitely for this lock, which a fork may have copied while it was held.
static CHUNKS: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());
/// The length of [`CHUNKS`].
static CHUNK_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The system allocator, with a reserve that lets a call fail with [`Error::OutOfMemory`] where
/// it would abort. Without it, only results and the largest buffers are allocated fallibly.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: densewood::ReserveAllocator = densewood::ReserveAllocator;
/// # fn main() {}
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct ReserveAllocator;

// SAFETY: each method forwards its arguments to `System`, and repeats a call only if it failed and
// so had no effect. Nothing here unwinds.
unsafe impl GlobalAlloc for ReserveAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !IS_INSTALLED.load(Relaxed) {
            IS_INSTALLED.store(true, Relaxed);
        }
        allocate_or_retry(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        allocate_or_retry(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        allocate_or_retry(|| unsafe { System.realloc(pointer, layout, new_size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[inline]
fn allocate_or_retry(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let pointer = allocate();
    if pointer.is_null() { retry_from_reserve(&allocate) } else { pointer }
}

/// Unmaps one chunk after another, until `allocate` succeeds or none remains.
#[cold]
#[inline(never)]
fn retry_from_reserve(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    let mut chunks = wait_for_chunks();
    loop {
        let pointer = allocate();
        let Some(chunks) = chunks.as_mut().filter(|chunks| pointer.is_null() && !chunks.is_empty())
        else {
            return pointer;
        };
        chunks.pop();
        CHUNK_COUNT.store(chunks.len(), Relaxed);
    }
}

fn wait_for_chunks() -> Option<MutexGuard<'static, Vec<MmapMut>>> {
    let sleep = |_: &_| std::thread::sleep(Duration::from_millis(1));
    (0..MAX_LOCK_ATTEMPTS).find_map(|_| CHUNKS.try_lock().inspect_err(sleep).ok())
}

/// Enlarges the reserve until it is dropped. The reserves of nested and concurrent stages add up.
#[must_use = "the memory is reserved only until this is dropped"]
#[derive(Debug, Default)]
pub(crate) struct MemoryReserve {
    byte_count: AtomicUsize,
}

impl MemoryReserve {
    /// Reserves `item_count * item_bytes` bytes. Fails if they are not available.
    pub fn new(item_count: usize, item_bytes: usize) -> Result<Self> {
        let reserve = Self::default();
        reserve.grow_to(item_count.saturating_mul(item_bytes)).map(|()| reserve)
    }

    /// Raises the size to `byte_count`, if it is less. Fails if the memory is not available.
    pub fn grow_to(&self, byte_count: usize) -> Result<()> {
        let byte_count = byte_count.min(MAX_RESERVE_BYTES);
        let previous_count = self.byte_count.fetch_max(byte_count, Relaxed);
        RESERVED_BYTES.fetch_add(byte_count.saturating_sub(previous_count), Relaxed);
        restore_reserve()
    }
}

impl Drop for MemoryReserve {
    fn drop(&mut self) {
        RESERVED_BYTES.fetch_sub(*self.byte_count.get_mut(), Relaxed);
        if CHUNK_COUNT.load(Relaxed) > compute_target_count()
            && let Ok(mut chunks) = CHUNKS.try_lock()
        {
            chunks.truncate(compute_target_count());
            CHUNK_COUNT.store(chunks.len(), Relaxed);
        }
    }
}

fn compute_target_count() -> usize {
    BASE_CHUNK_COUNT + RESERVED_BYTES.load(Relaxed) / CHUNK_BYTES
}

/// Maps the chunks that the reserve lacks. Fails, and maps none, if they are not all available.
pub(crate) fn restore_reserve() -> Result<()> {
    if CHUNK_COUNT.load(Relaxed) >= compute_target_count() || !IS_INSTALLED.load(Relaxed) {
        return Ok(());
    }
    let Some(mut chunks) = wait_for_chunks() else {
        // The lock's owner does not exist in this process, which continues without a reserve.
        CHUNK_COUNT.store(usize::MAX, Relaxed);
        return Ok(());
    };
    let (initial_count, target_count) = (chunks.len(), compute_target_count());
    while chunks.len() < target_count {
        match MmapMut::map_anon(CHUNK_BYTES) {
            Ok(chunk) if chunks.try_reserve(1).is_ok() => chunks.push(chunk),
            _ => {
                chunks.truncate(initial_count);
                return Err(Error::OutOfMemory((target_count - initial_count) * CHUNK_BYTES));
            }
        }
    }
    CHUNK_COUNT.store(chunks.len(), Relaxed);
    Ok(())
}

/// Returns `length` zeros. Fails if they do not fit in memory, with or without a reserve.
pub(crate) fn allocate_zeros<T: Zeroable>(length: usize) -> Result<Vec<T>> {
    let zeros = bytemuck::try_zeroed_vec(length)
        .map_err(|()| Error::OutOfMemory(length.saturating_mul(size_of::<T>())))?;
    restore_reserve().map(|()| zeros)
}
