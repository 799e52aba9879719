//! Checks one column against its feature, and converts its values to bin indices.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::kernels::{ThresholdGrid, bin_column_by_steps, bin_floats};
use super::plan::BinStep;
use super::{AlignedColumn, Bin, BinMapper, Feature};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory::MemoryReserve;
use crate::data::table::describe_column_type;
use crate::data::text::{OrderedValues, ParsedValues, TextFormat};
use crate::data::{Column, IntegerType, MISSING_CODE, RowSelection, Values};

/// With more steps, a search among all thresholds is faster for a block of rows.
const MAX_BLOCK_STEPS: usize = 8;

/// The values of a column, in the form that its feature's mapper reads.
enum ColumnSource<'e> {
    /// Numbers or times, which are ordered values or else categories.
    Numbers(Values<'e>),
    Parsed(Box<ParsedValues>),
    Levels {
        codes: Cow<'e, [u32]>,
        bin_by_code: Vec<u16>,
    },
}

impl<'e> ColumnSource<'e> {
    /// Like [`new`](Self::new), with a result that outlives the `column` of a matrix.
    fn from_numbers(feature: &Feature, column: &Column<'e>) -> Result<Option<Self>> {
        Ok(ColumnSource::new(feature, column)?.map(|source| match source {
            ColumnSource::Numbers(_) => Self::Numbers(column.values.clone()),
            ColumnSource::Parsed(parsed) => Self::Parsed(parsed),
            ColumnSource::Levels { codes, bin_by_code } => {
                Self::Levels { codes: codes.into_owned().into(), bin_by_code }
            }
        }))
    }

    /// Returns `None` if every row is in bin 0.
    fn new(feature: &Feature, column: &'e Column) -> Result<Option<Self>> {
        let integer_type = column.values.get_integer_type();
        if let BinMapper::Categorical(bins) = &feature.mapper
            && bins.from_numbers
            && integer_type.is_some()
        {
            return Ok(Some(Self::Numbers(column.values.clone())));
        }
        // Other categories and strings are read by way of a code for each row and a value for each level.
        let _reserve = match &column.values {
            Values::Labels { levels, .. } => Some(MemoryReserve::new(levels.len(), 32)?),
            _ if feature.is_categorical() => Some(MemoryReserve::new(column.len(), 32)?),
            _ => None,
        };
        if let BinMapper::Categorical(bins) = &feature.mapper {
            if !bins.accepts_type(integer_type) {
                return feature.reject_type(column, None).map(|()| None);
            }
            let (codes, matches) = bins.match_levels(&feature.name, column)?;
            let bin_by_code = matches.into_iter().map(|level| bins.get_bin(level)).collect();
            return Ok(Some(Self::Levels { codes, bin_by_code }));
        }
        let values = feature.read_ordered_values(column)?.filter(|_| feature.bin_count() > 1);
        Ok(values.map(|values| match values {
            OrderedValues::Borrowed(values) => Self::Numbers(values.clone()),
            OrderedValues::Parsed(parsed) => Self::Parsed(parsed),
        }))
    }

    fn get_values(&self) -> Values<'_> {
        match self {
            Self::Numbers(values) => values.clone(),
            Self::Parsed(parsed) => parsed.as_values(),
            Self::Levels { codes, .. } => Values::Missing(codes.len()),
        }
    }
}

/// One column's values, and what maps them to bins.
pub(super) struct ColumnEncoder<'e> {
    pub feature_index: usize,
    /// If there are any, their sum may stand for the exact bin.
    pub steps: &'e [BinStep],
    mapper: &'e BinMapper,
    source: ColumnSource<'e>,
    grid: OnceLock<Option<Box<ThresholdGrid>>>,
}

impl<'e> ColumnEncoder<'e> {
    /// Returns `None` if every row is in bin 0. Fails if `column` has another type than `feature`.
    #[inline]
    pub fn new(
        index: usize,
        feature: &'e Feature,
        column: AlignedColumn<'e>,
    ) -> Result<Option<Self>> {
        let source = match (&feature.mapper, &*column.get_values(), &feature.text_format) {
            // The commonest case skips the general checks, which dominate one row of many columns.
            (BinMapper::Float(_), values @ (Values::F64(_) | Values::F32(_)), None) => {
                Some(ColumnSource::Numbers(values.clone()))
            }
            (
                BinMapper::Constant(Some(IntegerType::Number)),
                Values::F64(_) | Values::F32(_),
                None,
            ) => None,
            _ => match column.to_column() {
                Cow::Borrowed(column) => ColumnSource::new(feature, column)?,
                Cow::Owned(column) => ColumnSource::from_numbers(feature, &column)?,
            },
        };
        let mapper = &feature.mapper;
        Ok(source.map(|source| Self {
            feature_index: index,
            steps: &[],
            mapper,
            source,
            grid: OnceLock::new(),
        }))
    }

    /// Returns the thresholds of a column that is compared as floats.
    pub fn get_float_thresholds(&self) -> Option<&'e [f64]> {
        match self.mapper {
            BinMapper::Float(thresholds) => Some(thresholds),
            _ => None,
        }
    }

    /// Writes the unbinned values of `rows` to `output`. A categorical feature leaves it unchanged.
    #[inline]
    pub fn read_floats(&self, rows: RowSelection, output: &mut [f64]) {
        let values = self.source.get_values();
        match self.mapper {
            BinMapper::Float(_) => values.read_floats(rows, output),
            BinMapper::Integer { .. } => rows.map_into(output, |row| {
                values.get_integer(row).map_or(f64::NAN, |value| value as f64)
            }),
            _ => {}
        }
    }

    pub fn has_label(&self, row: usize) -> bool {
        match (&self.source, self.mapper) {
            (ColumnSource::Levels { codes, .. }, _) => codes[row] != MISSING_CODE,
            (ColumnSource::Numbers(values), BinMapper::Categorical(_)) => !values.is_missing(row),
            _ => false,
        }
    }

    /// Writes the bins of `rows` to `output`. `scratch` is at least as long. `uses_grid` allows a
    /// [`ThresholdGrid`], which is built on first use.
    pub fn write_bins<B: Bin>(
        &self,
        rows: RowSelection,
        uses_grid: bool,
        scratch: &mut [f64],
        output: &mut [B],
    ) {
        let (values, numbers) = (self.source.get_values(), &mut scratch[..output.len()]);
        match (&self.source, self.mapper) {
            (ColumnSource::Levels { codes, bin_by_code }, _) => rows.map_into(output, |row| {
                B::new(bin_by_code.get(codes[row] as usize).map_or(0, |&bin| bin.into()))
            }),
            (_, BinMapper::Float(thresholds)) => {
                values.read_floats(rows, numbers);
                if (1..=MAX_BLOCK_STEPS).contains(&self.steps.len()) {
                    bin_column_by_steps(numbers, self.steps, output);
                } else if uses_grid
                    && let Some(grid) = self.grid.get_or_init(|| ThresholdGrid::new(thresholds))
                {
                    grid.bin_floats(numbers, output);
                } else {
                    bin_floats(numbers, thresholds, output);
                }
            }
            (_, BinMapper::Integer { thresholds, .. }) => {
                let find_bin = |value| 1 + thresholds.partition_point(|&edge| edge < value);
                rows.map_into(output, |row| B::new(values.get_integer(row).map_or(0, find_bin)));
            }
            (_, BinMapper::Categorical(bins)) => bins.bin_numbers(&values, rows, numbers, output),
            (_, BinMapper::Empty | BinMapper::Constant(_)) => {}
        }
    }
}

impl Feature {
    /// Returns the values of `column` as the fit read them, or `None` if the feature has no order or
    /// the column no values. Fails if they have another type than in the fit.
    pub(super) fn read_ordered_values<'c>(
        &self,
        column: &'c Column,
    ) -> Result<Option<OrderedValues<'c>>> {
        let actual_type = column.values.get_integer_type();
        let Some(expected_type) = self.mapper.get_ordered_type() else {
            let is_accepted = actual_type.is_none()
                || matches!(self.mapper, BinMapper::Empty)
                || self.get_categories().is_some_and(|bins| bins.accepts_type(actual_type));
            return if is_accepted {
                Ok(None)
            } else {
                self.reject_type(column, None).map(|()| None)
            };
        };
        let parsed = match (&self.text_format, actual_type) {
            (Some(format), None) => ParsedValues::from_fitted_format(&self.name, column, format)?,
            (Some(format @ TextFormat::Ordinal(levels)), Some(actual_type)) => {
                if actual_type != IntegerType::Number || !levels.has_numbers() {
                    return self.reject_type(column, None).map(|()| None);
                }
                ParsedValues::from_fitted_format(&self.name, column, format)?
            }
            (None, None) => ParsedValues::from_type(&self.name, column, expected_type)?,
            _ if actual_type == Some(expected_type) => {
                return Ok(Some(OrderedValues::Borrowed(&column.values)));
            }
            _ => return self.reject_type(column, Some(expected_type)).map(|()| None),
        };
        Ok(Some(OrderedValues::Parsed(Box::new(parsed))))
    }

    /// Fails unless `column`, which is not of `expected_type`, has no values and so no real type.
    fn reject_type(&self, column: &Column, expected_type: Option<IntegerType>) -> Result<()> {
        ensure!(
            column.is_all_missing(),
            Input,
            "column {:?} held {} in the fit and holds {} now; convert it to its original type",
            self.name,
            describe_column_type(expected_type),
            describe_column_type(column.values.get_integer_type())
        );
        Ok(())
    }
}
