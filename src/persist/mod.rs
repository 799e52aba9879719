//! The saved format, which Python and Rust both read and write. Loading runs no code.
//!
//! A file is a checksummed container around one model. This release writes the model in format 2
//! (Protocol Buffers) and reads formats 1 and 2:
//!
//! ```text
//! bytes -> container -> v1 -> migrate -> v2 -> model -> validate
//!                    \-------------------^
//! ```
//!
//! A file that uses a field or a variant that this release does not know is an error, so a model
//! is never loaded without one of its parts.

mod atomic_write;
mod container;
#[cfg(test)]
mod joint_tests;
mod migrate;
mod models;
mod v1;
mod v2;

use std::fs;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use atomic_write::write_atomically;
pub use container::{Envelope, VERSION};
pub(crate) use v2::{ProtoConvert, as_proto};

use crate::Result;

/// A model that can be saved and loaded. Only this crate's types implement it.
///
/// With serde, a model is the byte string of [`to_bytes`](Self::to_bytes), and is validated when
/// it is deserialized.
pub trait Saved: Serialize + DeserializeOwned + models::PayloadCodec {
    /// The tag that identifies this model type in a file.
    const KIND: &'static str;

    /// Validates the model. One that passes is safe to predict with, whatever bytes it came from.
    fn check(&self) -> Result<()>;

    /// Returns the contents of the model's file.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_bytes_with_notes("")
    }

    /// Returns the contents of the model's file, with `notes` for [`Envelope::notes`].
    fn to_bytes_with_notes(&self, notes: &str) -> Result<Vec<u8>> {
        container::encode_file(Self::KIND, notes, |buffer| self.encode_payload(buffer))
    }

    /// Decodes and validates the model in `bytes`. Use an [`Envelope`] to read the notes too.
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Envelope::open(bytes)?.model()
    }

    /// Writes the model to `path`. On failure, an existing file is left intact.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &self.to_bytes()?)
    }

    /// Reads and validates the model at `path`.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&fs::read(path)?)
    }
}
