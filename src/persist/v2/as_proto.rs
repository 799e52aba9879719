//! `#[serde(with = "as_proto")]` serializes a part of a model as its format 2 message, for the
//! messages of a distributed fit. The part is not validated.

use std::borrow::Cow;

use prost::Message;
use serde::{Deserializer, Serializer, de};

use super::{ProtoConvert, decode_message};

pub(crate) fn serialize<T: ProtoConvert, S: Serializer>(
    value: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(&value.to_proto().encode_to_vec())
}

pub(crate) fn deserialize<'de, T: ProtoConvert, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let bytes: Cow<[u8]> = serde_bytes::deserialize(deserializer)?;
    decode_message(&bytes).and_then(T::from_proto).map_err(de::Error::custom)
}
