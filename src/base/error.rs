//! The crate's error type, and macros that return it. A message names the parameter or column, its
//! value and, where there is one, the fix.

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data has an invalid value or shape.
    #[error("{0}")]
    Input(String),
    /// A parameter is out of range.
    #[error("{0}")]
    Parameter(String),
    /// The request exceeds one of the [`limits`](crate::limits).
    #[error("{0}")]
    TooLarge(String),
    /// This many more bytes were not available. See [`ReserveAllocator`](crate::ReserveAllocator).
    #[error(
        "the call does not fit in memory: {} MiB more are not available; use fewer rows at a time, a smaller model or fewer threads",
        .0.div_ceil(1 << 20)
    )]
    OutOfMemory(usize),
    /// A saved model is corrupt, or has an unsupported format version.
    #[error("{0}")]
    Format(String),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The progress callback of a [`Run`](crate::Run) cancelled the call.
    #[error("the call was cancelled")]
    Cancelled,
    /// User-supplied code, such as a custom loss, failed.
    #[error(transparent)]
    Callback(Box<dyn std::error::Error + Send + Sync>),
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// `bail!(Variant, "format", ...)` returns that error from the enclosing function.
macro_rules! bail {
    ($variant:ident, $($message:tt)+) => {
        return Err($crate::Error::$variant(format!($($message)+)))
    };
}
pub(crate) use bail;

/// `ensure!(condition, Variant, "format", ...)` returns that error unless `condition` is true.
/// A comparison with NaN is false, so `ensure!(x > 0.0, ...)` rejects NaN too.
macro_rules! ensure {
    ($condition:expr, $variant:ident, $($message:tt)+) => {{
        let is_valid: bool = $condition;
        if !is_valid {
            $crate::base::error::bail!($variant, $($message)+);
        }
    }};
}
pub(crate) use ensure;
