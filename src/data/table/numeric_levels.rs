//! Converts numbers that denote categories to labels, and finds them among a feature's labels.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Column, IntegerType, MISSING_CODE, Values};

/// Integers from 0 up to this bound are looked up in an array, without hashing.
const MAX_DIRECT_LOOKUP: usize = 4096;
const BLOCK_ROWS: usize = 256;

/// A number that denotes a category. Equal numbers have the same key, whatever their type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::data) enum NumericLevel {
    Integer(i128),
    FloatBits(u64),
}

impl NumericLevel {
    /// Returns `None` if `row` is missing.
    pub fn from_row(values: &Values, row: usize) -> Option<Self> {
        match *values {
            Values::F64(values) => Self::from_float(values.get(row)),
            Values::F32(values) => Self::from_float(values.get(row).into()),
            _ => values.get_integer(row).map(Self::Integer),
        }
    }

    pub fn from_float(value: f64) -> Option<Self> {
        // Converting to 64 bits is much faster.
        let integer = if value.abs() < 1e18 { (value as i64).into() } else { value as i128 };
        if integer as f64 == value {
            Some(Self::Integer(integer))
        } else {
            (!value.is_nan()).then_some(Self::FloatBits(value.to_bits()))
        }
    }

    pub fn format_label(self) -> String {
        match self {
            Self::Integer(integer) => integer.to_string(),
            Self::FloatBits(bits) => format!("{:?}", f64::from_bits(bits)),
        }
    }
}

/// The index of each label that [`NumericLevel::format_label`] can return, by its number.
#[derive(Clone, Debug)]
pub(in crate::data) struct NumericIndex {
    index_by_level: FxHashMap<NumericLevel, u32>,
    /// [`MISSING_CODE`] for an integer that has no label.
    index_by_small_integer: Vec<u32>,
}

impl NumericIndex {
    pub fn new(labels: &[String]) -> Self {
        let (mut index_by_level, mut index_by_small_integer) = (FxHashMap::default(), vec![]);
        for (index, label) in (0..).zip(labels) {
            let parse_float = || NumericLevel::from_float(label.parse().ok()?);
            let level = label.parse().ok().map(NumericLevel::Integer).or_else(parse_float);
            let Some(level) = level.filter(|level| level.format_label() == *label) else {
                continue;
            };
            index_by_level.insert(level, index);
            if let Ok(integer @ ..MAX_DIRECT_LOOKUP) = label.parse::<usize>() {
                let length = index_by_small_integer.len().max(integer + 1);
                index_by_small_integer.resize(length, MISSING_CODE);
                index_by_small_integer[integer] = index;
            }
        }
        Self { index_by_level, index_by_small_integer }
    }

    /// A shortcut for [`find_level`](Self::find_level), which must be tried if this returns `None`.
    #[inline]
    pub fn find_small_integer(&self, number: f64) -> Option<usize> {
        let integer = number as u32;
        let index = *self.index_by_small_integer.get(integer as usize)?;
        (f64::from(integer) == number && index != MISSING_CODE).then_some(index as usize)
    }

    pub fn find_level(&self, level: NumericLevel) -> Option<usize> {
        self.index_by_level.get(&level).map(|&index| index as usize)
    }
}

/// Returns the `(codes, levels)` of `column` as in [`Values::Labels`], whatever its type.
pub(in crate::data) fn encode_as_labels<'c>(
    column: &'c Column,
) -> (Cow<'c, [u32]>, Cow<'c, [String]>) {
    let values = &column.values;
    if let Values::Labels { codes, levels } = values {
        return (Cow::Borrowed(codes), Cow::Borrowed(levels));
    }
    let (mut code_by_level, mut levels) = (FxHashMap::default(), Vec::new());
    let mut encode_by_hash = |row: usize| {
        NumericLevel::from_row(values, row).map_or(MISSING_CODE, |level| {
            *code_by_level.entry(level).or_insert_with(|| {
                levels.push(level.format_label());
                levels.len() as u32 - 1
            })
        })
    };
    let holds_numbers = values.get_integer_type() == Some(IntegerType::Number);
    let mut cached_codes = vec![MISSING_CODE; column.len().min(MAX_DIRECT_LOOKUP)];
    let (mut codes, mut numbers) = (vec![MISSING_CODE; column.len()], [0.0; BLOCK_ROWS]);
    for (start, block) in (0..).step_by(BLOCK_ROWS).zip(codes.chunks_mut(BLOCK_ROWS)) {
        values.read_floats((start..start + block.len()).into(), &mut numbers[..block.len()]);
        for ((code, &number), row) in block.iter_mut().zip(&numbers).zip(start..) {
            let is_index = holds_numbers && f64::from(number as u32) == number;
            *code = match cached_codes.get_mut(number as u32 as usize).filter(|_| is_index) {
                Some(cached_code) => {
                    if *cached_code == MISSING_CODE {
                        *cached_code = encode_by_hash(row);
                    }
                    *cached_code
                }
                None => encode_by_hash(row),
            };
        }
    }
    (codes.into(), levels.into())
}
