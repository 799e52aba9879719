//! One named column of a table.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{IntegerType, MISSING_CODE, Strided, Values};
use crate::Result;
use crate::base::error::{bail, ensure};
use crate::data::RowSelection;
use crate::data::text::parse_plain_number;

/// A named column.
///
/// ```
/// use densewood::Column;
/// let carat = Column::floats("carat", &[0.3, 1.1, f64::NAN]);
/// let cut = Column::labels("cut", [Some("Ideal"), None, Some("Good")]);
/// let store = Column::integers("store", &[17, 4, 17]).categorical();
/// assert_eq!((carat.len(), cut.len(), store.name()), (3, 3, "store"));
/// ```
#[derive(Clone, Debug)]
pub struct Column<'a> {
    name: Cow<'a, str>,
    pub(crate) values: Values<'a>,
    /// Whether the values are declared to be unordered categories.
    pub(crate) is_categorical: bool,
    /// The labels of an ordered categorical, in increasing order.
    pub(in crate::data) level_order: Option<Vec<String>>,
}

impl<'a> Column<'a> {
    /// A column of any type.
    pub fn new(name: impl Into<Cow<'a, str>>, values: Values<'a>) -> Self {
        Self { name: name.into(), values, is_categorical: false, level_order: None }
    }

    /// A column of floating-point numbers, in which NaN is missing.
    pub fn floats(name: impl Into<Cow<'a, str>>, values: &'a [f64]) -> Self {
        Self::new(name, Values::F64(Strided::new(values, 1)))
    }

    /// A column of integers with no missing values.
    pub fn integers(name: impl Into<Cow<'a, str>>, values: &'a [i64]) -> Self {
        let values = Values::Integer {
            values: Strided::new(values, 1),
            validity: None,
            integer_type: IntegerType::Number,
            nanoseconds_per_unit: 1,
        };
        Self::new(name, values)
    }

    /// A column of strings, from `&str` or `Option<&str>` items. `None` is missing.
    ///
    /// A fit reads them as numbers or times if that is what they denote, with markers such as `n/a`
    /// as missing values, and otherwise as categories.
    pub fn labels<'l, L: Into<Option<&'l str>>>(
        name: impl Into<Cow<'a, str>>,
        labels: impl IntoIterator<Item = L>,
    ) -> Self {
        let (mut code_by_label, mut levels) = (FxHashMap::default(), Vec::new());
        let mut encode_label = |label: &'l str| {
            *code_by_label.entry(label).or_insert_with(|| {
                levels.push(label.to_owned());
                levels.len() as u32 - 1
            })
        };
        let codes = labels
            .into_iter()
            .map(|label| label.into().map_or(MISSING_CODE, &mut encode_label))
            .collect();
        Self::new(name, Values::Labels { codes, levels: levels.into() })
    }

    /// Treats the column's values as unordered categories, even if they are or denote numbers.
    pub fn categorical(self) -> Self {
        Self { is_categorical: true, level_order: None, ..self }
    }

    /// Treats the column's values as ordered categories, whose distinct `levels` are given in
    /// increasing order. Any other value is missing. Only a fit reads the order.
    ///
    /// ```
    /// use densewood::Column;
    /// let size = Column::labels("size", ["L", "S", "M"]).with_level_order(["S", "M", "L", "XL"]);
    /// ```
    pub fn with_level_order(self, levels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let level_order = Some(levels.into_iter().map(Into::into).collect());
        Self { is_categorical: false, level_order, ..self }
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(in crate::data) fn is_all_missing(&self) -> bool {
        (0..self.len()).all(|row| self.values.is_missing(row))
    }

    /// Returns the values of `rows`, with NaN for missing ones. Fails if the column holds times, or
    /// strings that are not plain numbers; the message calls it the `role` column.
    pub(in crate::data) fn read_numbers(&self, role: &str, rows: RowSelection) -> Result<Vec<f64>> {
        let (name, integer_type) = (self.name(), self.values.get_integer_type());
        if let Values::Labels { codes, levels } = &self.values {
            let parse_row = |row: usize| {
                let Some(text) = levels.get(codes[row] as usize) else { return Ok(f64::NAN) };
                let Some(number) = parse_plain_number(text) else {
                    bail!(
                        Input,
                        "the {role} column {name:?} must hold numbers, but holds strings such as \
                         {text:?} (row {row}); convert it to numbers"
                    );
                };
                Ok(number.to_float())
            };
            return (0..rows.len()).map(|index| parse_row(rows.get(index))).collect();
        }
        ensure!(
            integer_type == Some(IntegerType::Number),
            Input,
            "the {role} column {name:?} must hold numbers, but holds {}",
            describe_column_type(integer_type)
        );
        let mut numbers = vec![0.0; rows.len()];
        self.values.read_floats(rows, &mut numbers);
        Ok(numbers)
    }

    /// Fails unless the column has `row_count` rows, and its parts are consistent.
    pub(super) fn validate(&self, row_count: usize) -> Result<()> {
        let (name, length) = (self.name(), self.len());
        ensure!(length == row_count, Input, "column {name:?} has {length} rows, not {row_count}");
        let mut ordered_levels = FxHashSet::default();
        for level in self.level_order.iter().flatten() {
            ensure!(
                ordered_levels.insert(level),
                Input,
                "the order of column {name:?} repeats {level:?}"
            );
        }
        match &self.values {
            Values::Integer { nanoseconds_per_unit: unit @ ..=0, .. } => {
                bail!(Input, "nanoseconds_per_unit of column {name:?} must be positive, got {unit}")
            }
            Values::Integer { validity: Some(validity), .. }
            | Values::Unsigned { validity: Some(validity), .. } => ensure!(
                validity.len() == row_count,
                Input,
                "the validity mask of column {name:?} has {} rows, not {row_count}",
                validity.len()
            ),
            Values::Labels { codes, levels } => {
                let level_count = levels.len();
                let is_invalid = |code: u32| code != MISSING_CODE && code as usize >= level_count;
                if let Some(code) = codes.iter().find(|&&code| is_invalid(code)) {
                    bail!(Input, "column {name:?} has the code {code}, but {level_count} levels");
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Names a result of [`Values::get_integer_type`] in an error message.
pub(in crate::data) fn describe_column_type(integer_type: Option<IntegerType>) -> &'static str {
    match integer_type {
        None => "strings",
        Some(IntegerType::Number) => "numbers",
        Some(IntegerType::LocalTime) => "dates or datetimes with no time zone",
        Some(IntegerType::Instant) => "datetimes with a time zone",
        Some(IntegerType::Duration) => "durations",
        Some(IntegerType::TimeOfDay) => "times of day",
    }
}
