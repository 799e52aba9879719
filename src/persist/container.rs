//! The header and the checksum around a saved model, which are the same in every format version.
//!
//! A file is the magic bytes, the version (`u32`), the body's length (`u64`), the body, and a
//! CRC-32 of all that precedes it; these numbers are little-endian. The body is the model's type
//! tag and the notes, each as a varint length and UTF-8, and then the payload: the encoded model.

use std::fmt::Display;

use super::Saved;
use crate::base::error::{bail, ensure};
use crate::base::memory::MemoryReserve;
use crate::{Error, Result};

/// The format version that this release writes, and the newest that it reads.
pub const VERSION: u32 = 2;

const MAGIC: &[u8; 8] = b"\x89DENSEWD";
const LENGTH_OFFSET: usize = MAGIC.len() + size_of::<u32>();
const BODY_OFFSET: usize = LENGTH_OFFSET + size_of::<u64>();
/// Bounds the memory that decoding needs.
const MODEL_BYTES_PER_SAVED_BYTE: usize = 10;

/// A saved model whose header and checksum are valid, and whose payload is not yet decoded.
#[derive(Clone, Copy, Debug)]
pub struct Envelope<'a> {
    /// The file's format version, from 1 to [`VERSION`].
    pub version: u32,
    /// The [`Saved::KIND`] of the model.
    pub kind: &'a str,
    /// Metadata saved beside the model. Python stores JSON here: parameters and class labels.
    pub notes: &'a str,
    payload: &'a [u8],
}

impl<'a> Envelope<'a> {
    /// Validates the header and the checksum of the file contents `bytes`.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let has_magic = bytes.iter().zip(MAGIC).all(|(actual, expected)| actual == expected);
        ensure!(has_magic, Format, "this is not a densewood model: it starts with other bytes");
        let truncated =
            || Error::Format(format!("the saved model is truncated, at {} bytes", bytes.len()));

        let rest = bytes.get(MAGIC.len()..).ok_or_else(truncated)?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(truncated)?;
        let version = u32::from_le_bytes(*version);
        validate_version(version)?;

        let (length, rest) = rest.split_first_chunk().ok_or_else(truncated)?;
        let length = usize::try_from(u64::from_le_bytes(*length)).map_err(|_| truncated())?;
        let (body, rest) = rest.split_at_checked(length).ok_or_else(truncated)?;
        let (checksum, rest) = rest.split_first_chunk().ok_or_else(truncated)?;
        if u32::from_le_bytes(*checksum) != crc32fast::hash(&bytes[..BODY_OFFSET + length]) {
            return Err(build_damage_error("its checksum does not match"));
        }
        if !rest.is_empty() {
            return Err(build_damage_error(format!("{} bytes follow its checksum", rest.len())));
        }

        let (kind, body) = split_string(body)?;
        let (notes, payload) = split_string(body)?;
        Ok(Self { version, kind, notes, payload })
    }

    /// Decodes and validates the model, which must be of type `M`.
    pub fn model<M: Saved>(&self) -> Result<M> {
        let (actual, expected) = (self.kind, M::KIND);
        ensure!(actual == expected, Format, "the saved model is a {actual:?}, not a {expected:?}");
        let _reserve = MemoryReserve::new(self.payload.len(), MODEL_BYTES_PER_SAVED_BYTE)?;
        let model = M::decode_payload(self.version, self.payload)?;
        model.check().map_err(build_damage_error)?;
        Ok(model)
    }
}

/// Returns the contents of a file in the current version. `append_payload` encodes the model.
pub(super) fn encode_file(
    kind: &str,
    notes: &str,
    append_payload: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &0u64.to_le_bytes()].concat();
    append_string(&mut bytes, kind);
    append_string(&mut bytes, notes);
    append_payload(&mut bytes)?;
    let length = (bytes.len() - BODY_OFFSET) as u64;
    bytes[LENGTH_OFFSET..BODY_OFFSET].copy_from_slice(&length.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

/// Returns the error for a file that no release can have written.
pub(super) fn build_damage_error(cause: impl Display) -> Error {
    Error::Format(format!("the saved model is damaged: {cause}"))
}

fn validate_version(version: u32) -> Result<()> {
    match version {
        0 => Err(build_damage_error("its format version is 0, and the first version is 1")),
        1..=VERSION => Ok(()),
        _ => bail!(
            Format,
            "the model is in a newer format (version {version}) than this release reads \
             (version {VERSION}); upgrade densewood"
        ),
    }
}

fn append_string(bytes: &mut Vec<u8>, string: &str) {
    prost::encode_length_delimiter(string.len(), bytes).expect("a Vec has no capacity limit");
    bytes.extend(string.as_bytes());
}

/// Returns the length-prefixed string at the start of `bytes`, and the bytes after it.
fn split_string(mut bytes: &[u8]) -> Result<(&str, &[u8])> {
    let length = prost::decode_length_delimiter(&mut bytes).map_err(build_damage_error)?;
    let (string, rest) = bytes.split_at_checked(length).ok_or_else(|| {
        build_damage_error(format!("a string of {length} bytes runs past the end of the body"))
    })?;
    Ok((str::from_utf8(string).map_err(build_damage_error)?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode_example() -> Vec<u8> {
        encode_file("tag", &"é".repeat(100), |buffer| {
            Ok(std::io::Write::write_all(buffer, &[1, 2, 3])?)
        })
        .unwrap()
    }

    fn get_error(bytes: &[u8]) -> String {
        Envelope::open(bytes).unwrap_err().to_string()
    }

    #[test]
    fn header_fields_and_payload_round_trip() {
        let bytes = encode_example();
        let Envelope { version, kind, notes, payload } = Envelope::open(&bytes).unwrap();
        assert_eq!((version, kind, payload), (VERSION, "tag", &[1, 2, 3][..]));
        assert_eq!(notes, "é".repeat(100));
    }

    #[test]
    fn every_proper_prefix_is_reported_as_truncated() {
        let bytes = encode_example();
        for length in 0..bytes.len() {
            assert!(get_error(&bytes[..length]).contains("truncated"), "length {length}");
        }
    }

    #[test]
    fn unknown_versions_are_rejected() {
        for (version, expected) in [(0, "version is 0"), (VERSION + 1, "upgrade densewood")] {
            let mut bytes = encode_example();
            bytes[MAGIC.len()..LENGTH_OFFSET].copy_from_slice(&version.to_le_bytes());
            assert!(get_error(&bytes).contains(expected), "version {version}");
        }
    }
}
