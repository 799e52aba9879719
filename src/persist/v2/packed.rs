//! Reads and writes packed repeated fields directly, for the columns that dominate a file.
//!
//! Such a field is declared as `bytes`, which has the same encoding. prost would decode it into a
//! growing intermediate `Vec`, and traverse that for every `encoded_len`: twice the time in all.

use super::convert::{split_column, validate_length};
use crate::persist::container::build_damage_error;
use crate::{Error, Result};

/// Appends `value` to a packed `uint32` or `uint64` column.
#[inline]
pub(crate) fn push_varint(column: &mut Vec<u8>, value: impl Into<u64>) {
    let mut value = value.into();
    while value >= 0x80 {
        column.push(value as u8 | 0x80);
        value >>= 7;
    }
    column.push(value as u8);
}

/// Appends `value` to a packed `double` column.
#[inline]
pub(crate) fn push_double(column: &mut Vec<u8>, value: f64) {
    column.extend_from_slice(&value.to_le_bytes());
}

/// Splits a packed `double` column into consecutive lists of the given `lengths`.
pub(super) fn split_doubles<'a>(
    column: &'a [u8],
    name: &str,
    lengths: impl Iterator<Item = usize> + Clone,
) -> Result<Vec<impl ExactSizeIterator<Item = f64> + 'a>> {
    validate_length(column, name, column.len().next_multiple_of(size_of::<f64>()))?;
    let lists = split_column(column.as_chunks().0, name, lengths)?;
    Ok(lists.into_iter().map(|list| list.iter().copied().map(f64::from_le_bytes)).collect())
}

/// The unread part of a packed `uint32` or `uint64` column.
pub(super) struct VarintReader<'a> {
    rest: &'a [u8],
    name: &'static str,
}

impl<'a> VarintReader<'a> {
    pub fn new(column: &'a [u8], name: &'static str) -> Self {
        Self { rest: column, name }
    }

    #[inline(always)]
    pub fn read_value<T: TryFrom<u64>>(&mut self) -> Result<T> {
        // Lengths of one and two bytes alternate unpredictably, so they share a path without a branch.
        if let &[first, second, ..] = self.rest
            && first & second < 0x80
        {
            let has_second = first >> 7;
            self.rest = &self.rest[1 + usize::from(has_second)..];
            let value = u64::from(first & 0x7f) | (u64::from(second * has_second) << 7);
            return T::try_from(value).map_err(|_| build_column_error(self.name, TOO_LARGE));
        }
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let Some(&byte) = self.rest.split_off_first() else {
                return Err(build_column_error(self.name, "too few values"));
            };
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return T::try_from(value).map_err(|_| build_column_error(self.name, TOO_LARGE));
            }
        }
        Err(build_column_error(self.name, TOO_LARGE))
    }

    pub fn validate_exhausted(self) -> Result<()> {
        match self.rest {
            [] => Ok(()),
            _ => Err(build_column_error(self.name, "too many values")),
        }
    }
}

const TOO_LARGE: &str = "a value that is too large";

#[cold]
fn build_column_error(name: &str, problem: &str) -> Error {
    build_damage_error(format!("{name} has {problem}"))
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[derive(Message)]
    struct RepeatedFields {
        #[prost(uint64, repeated, tag = 1)]
        integers: Vec<u64>,
        #[prost(double, repeated, tag = 2)]
        doubles: Vec<f64>,
    }

    #[derive(Message)]
    struct ByteFields {
        #[prost(bytes = "vec", tag = 1)]
        integers: Vec<u8>,
        #[prost(bytes = "vec", tag = 2)]
        doubles: Vec<u8>,
    }

    #[test]
    fn columns_match_prosts_packed_fields() {
        let integers = vec![0, 127, 128, 16_383, 16_384, u32::MAX.into(), u64::MAX];
        let expected = RepeatedFields { integers, doubles: vec![1.5, -0.0, f64::INFINITY] };
        let mut actual = ByteFields::default();
        expected.integers.iter().for_each(|&value| push_varint(&mut actual.integers, value));
        expected.doubles.iter().for_each(|&value| push_double(&mut actual.doubles, value));
        assert_eq!(actual.encode_to_vec(), expected.encode_to_vec());

        let mut reader = VarintReader::new(&actual.integers, "integers");
        for value in expected.integers {
            assert_eq!(reader.read_value::<u64>().unwrap(), value);
        }
        reader.validate_exhausted().unwrap();
        let lists = split_doubles(&actual.doubles, "doubles", [1, 2].into_iter()).unwrap();
        assert_eq!(lists.into_iter().flatten().collect::<Vec<_>>(), expected.doubles);
    }

    #[test]
    fn malformed_columns_are_rejected() {
        for column in [&[][..], &[0x80], &[0x80, 0x80, 0x04], &[0xff; 11]] {
            assert!(VarintReader::new(column, "column").read_value::<u16>().is_err(), "{column:?}");
        }
        assert!(split_doubles(&[0; 9], "column", [1].into_iter()).is_err());
    }
}
