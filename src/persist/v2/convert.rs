//! The trait that pairs an in-memory type with its message, and the checks that conversions share.
//! Each `name` parameter is a field's name for error messages, as `Message.field`.

use std::fmt::{Debug, Display};

use prost::Message;

use crate::persist::container::build_damage_error;
use crate::{Error, Result};

/// An in-memory type that is saved as the message [`Proto`](Self::Proto).
pub(crate) trait ProtoConvert: Sized {
    type Proto: Message + Default + Debug;

    fn to_proto(&self) -> Self::Proto;

    /// Returns the memory that [`to_proto`](Self::to_proto) needs, if it grows with a number of rows.
    fn estimate_proto_bytes(&self) -> usize {
        0
    }

    /// Converts a message from an untrusted source. The result is not yet validated.
    fn from_proto(proto: Self::Proto) -> Result<Self>;

    fn from_required(field: Option<Self::Proto>, name: &str) -> Result<Self> {
        Self::from_proto(require_field(field, name)?)
    }

    fn from_optional(field: Option<Self::Proto>) -> Result<Option<Self>> {
        field.map(Self::from_proto).transpose()
    }

    fn from_repeated(field: Vec<Self::Proto>) -> Result<Vec<Self>> {
        field.into_iter().map(Self::from_proto).collect()
    }
}

/// Decodes the whole of `bytes`, which must hold no field that this release does not know.
pub(crate) fn decode_message<P: Message + Default>(bytes: &[u8]) -> Result<P> {
    let message = P::decode(bytes).map_err(build_damage_error)?;
    // prost skips unknown fields at every depth, and encodes all others as they were written.
    if message.encoded_len() != bytes.len() {
        return Err(build_unsupported_error("a field"));
    }
    Ok(message)
}

/// Returns the error for a `feature` of a file that only a newer release can have written.
pub(super) fn build_unsupported_error(feature: impl Display) -> Error {
    Error::Format(format!(
        "the saved model has {feature} that this release does not support; upgrade densewood"
    ))
}

pub(super) fn require_field<T>(field: Option<T>, name: &str) -> Result<T> {
    field.ok_or_else(|| build_damage_error(format!("the required field {name} is missing")))
}

/// Fails unless `field` holds `supported`, the only value that this release implements.
pub(super) fn require_constant<T>(field: Option<T>, name: &str, supported: T) -> Result<()>
where
    T: PartialEq + Display,
{
    match require_field(field, name)? {
        value if value == supported => Ok(()),
        value => Err(build_unsupported_error(format!("a value of {name} ({value})"))),
    }
}

/// Returns the variant numbered `number`. prost's getters would substitute the default variant.
pub(super) fn decode_enum<E: TryFrom<i32>>(number: i32, name: &str) -> Result<E> {
    E::try_from(number)
        .map_err(|_| build_unsupported_error(format!("a value of {name} ({number})")))
}

/// Narrows `value` to `u16`, a type that Protocol Buffers lacks.
#[inline]
pub(super) fn decode_u16(value: u32, name: &str) -> Result<u16> {
    u16::try_from(value)
        .map_err(|_| build_damage_error(format!("{name} must be at most 65535, got {value}")))
}

pub(super) fn encode_indices(indices: &[usize]) -> Vec<u32> {
    indices.iter().map(|&index| index as u32).collect()
}

pub(super) fn decode_indices(indices: &[u32]) -> Vec<usize> {
    indices.iter().map(|&index| index as usize).collect()
}

pub(super) fn validate_length<T>(column: &[T], name: &str, expected: usize) -> Result<()> {
    match column.len() {
        actual if actual == expected => Ok(()),
        actual => Err(build_damage_error(format!("{name} has {actual} values, not {expected}"))),
    }
}

/// Splits `column` into consecutive slices of the given `lengths`, which must cover it exactly.
pub(super) fn split_column<'a, T>(
    column: &'a [T],
    name: &str,
    lengths: impl Iterator<Item = usize> + Clone,
) -> Result<Vec<&'a [T]>> {
    validate_length(column, name, lengths.clone().fold(0, usize::saturating_add))?;
    let mut rest = column;
    Ok(lengths.map_while(|length| rest.split_off(..length)).collect())
}

/// Regroups a flattened `column` into arrays of `N` values.
pub(super) fn decode_arrays<const N: usize, T: Copy>(
    column: &[T],
    name: &str,
) -> Result<Vec<[T; N]>> {
    validate_length(column, name, column.len().next_multiple_of(N))?;
    Ok(column.as_chunks().0.to_vec())
}
