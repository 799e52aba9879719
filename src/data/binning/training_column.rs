//! Decides how a fit reads a column: as categories, as its own values, or as the values that its
//! strings denote.

use crate::data::text::{OrderedValues, ParsedValues, TextFormat, infer_text_format};
use crate::data::{Column, Sample, Values};
use crate::{Result, limits};

pub(in crate::data) struct TrainingColumn<'a> {
    pub column: &'a Column<'a>,
    pub is_categorical: bool,
    pub text_format: Option<TextFormat>,
    /// Parsed if there is a `text_format`.
    pub values: OrderedValues<'a>,
}

impl<'a> TrainingColumn<'a> {
    /// Fails if `column` holds numbers or times as strings that have no single reading.
    pub fn new(column: &'a Column<'a>, sample: &Sample) -> Result<Self> {
        let text_format = match (&column.level_order, &column.values) {
            // The schema stores every declared level, so identifiers are pooled as categories.
            (Some(levels), _) => (levels.len() <= limits::MAX_LEVELS)
                .then(|| TextFormat::Ordinal(levels.clone().into())),
            (None, Values::Labels { codes, levels }) if !column.is_categorical => {
                infer_text_format(column.name(), codes, levels, sample)?
            }
            _ => None,
        };
        let Some(format) = &text_format else {
            let is_categorical = column.is_categorical
                || column.level_order.is_some()
                || matches!(column.values, Values::Labels { .. });
            let values = OrderedValues::Borrowed(&column.values);
            return Ok(Self { column, is_categorical, text_format, values });
        };
        let parsed = ParsedValues::from_fitted_format(column.name(), column, format)?;
        let values = OrderedValues::Parsed(Box::new(parsed));
        Ok(Self { column, is_categorical: false, text_format, values })
    }
}
