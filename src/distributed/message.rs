//! The encoding of the values that the processes of one fit exchange.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::ensure;
use crate::{Error, Result};

/// Messages have no stable layout, so each starts with the release that wrote it.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Encodes `value` for [`decode_message`] in another process of the same release.
pub fn encode_message(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(&(RELEASE, value))
        .map_err(|cause| Error::Format(format!("the message cannot be encoded: {cause}")))
}

/// Decodes `bytes` from [`encode_message`], and fails if another release wrote them.
pub fn decode_message<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let hint = "every process of a fit must run the same release of densewood";
    let build_error =
        |cause| Error::Format(format!("the message cannot be decoded: {cause}; {hint}"));
    let (release, value): (&str, _) = postcard::take_from_bytes(bytes).map_err(build_error)?;
    ensure!(release == RELEASE, Format, "release {RELEASE} got a message from {release}; {hint}");
    postcard::from_bytes(value).map_err(build_error)
}
