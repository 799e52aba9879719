//! Format 1, frozen and read-only: the model structs of release 0.1.0, in postcard.
//!
//! postcard stores no names or tags, so the order and the type of every field and variant here
//! define the format and must never change. A `usize` of that release is a `u32` here, which has
//! the same varint encoding. The meaning of each field is documented at its counterpart in `v2`.

mod boosting;
mod data;
mod density;
mod distribution;
mod honest;
mod joint;
mod location;
mod partition;
mod tree;

use serde::de::DeserializeOwned;

pub(super) use self::{
    boosting::*, data::*, density::*, distribution::*, honest::*, joint::*, location::*,
    partition::*, tree::*,
};
use crate::base::error::ensure;
use crate::{Error, Result};

/// Decodes the whole of `payload` as a `T`.
pub(super) fn decode_payload<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    let (model, rest) =
        postcard::take_from_bytes(payload).map_err(|cause| Error::Format(cause.to_string()))?;
    ensure!(rest.is_empty(), Format, "{} bytes follow the model", rest.len());
    Ok(model)
}
