//! Runs test code under each instruction set that the processor supports.
//!
//! The override is thread-local, so that concurrent tests do not affect each other. Code under test
//! must therefore stay on the calling thread: pass it `Run::with_threads(1)`.

use std::cell::Cell;
use std::fmt::Debug;

use super::{Isa, list_supported_isas};

thread_local! {
    static OVERRIDE: Cell<Option<Isa>> = const { Cell::new(None) };
}

pub(super) fn get_thread_override() -> Option<Isa> {
    OVERRIDE.get()
}

/// Calls `test` once for each supported instruction set, starting with `Scalar`, while that one is
/// active on this thread.
pub(crate) fn for_each_isa(mut test: impl FnMut(Isa)) {
    let previous = OVERRIDE.get();
    for isa in list_supported_isas() {
        OVERRIDE.set(Some(isa));
        test(isa);
    }
    OVERRIDE.set(previous);
}

/// Asserts that `compute` returns the same value under every supported instruction set as under
/// `Scalar`, and returns that value.
///
/// It compares `Debug` output, which is exact for floats: −0 differs from 0, and NaN equals NaN.
#[track_caller]
pub(crate) fn assert_matches_scalar<T: Debug>(mut compute: impl FnMut() -> T) -> T {
    let mut results = Vec::new();
    for_each_isa(|isa| results.push((isa, compute())));
    let (_, expected) = results.remove(0);
    for (isa, actual) in results {
        assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "{isa} differs from scalar");
    }
    expected
}

mod tests {
    use super::*;
    use crate::simd::{get_active_isa, has_avx512_kernels};

    #[test]
    fn the_override_applies_to_the_calling_thread_alone() {
        let default_isa = get_active_isa();
        for_each_isa(|isa| {
            assert_eq!(get_active_isa(), isa);
            assert_eq!(has_avx512_kernels(), isa == Isa::Avx512);
            assert_eq!(std::thread::spawn(get_active_isa).join().unwrap(), default_isa);
        });
        assert_eq!(get_active_isa(), default_isa);
    }

    #[test]
    fn a_result_that_depends_on_the_isa_fails_the_comparison() {
        let comparison = std::panic::catch_unwind(|| assert_matches_scalar(get_active_isa));
        assert_eq!(comparison.is_err(), list_supported_isas().len() > 1);
    }
}
