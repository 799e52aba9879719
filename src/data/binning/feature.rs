//! What a model stores about one column: its name, its type and its bins.
//!
//! Bin 0 holds missing values. An ordered value is in bin 1 + the number of thresholds below it.

use std::ops::Range;

use super::levels::fit_category_mapper;
use super::profile::ValueSummary;
use super::thresholds::fit_ordered_mapper;
use super::training_column::TrainingColumn;
use super::{CategoryBins, FeatureProfile};
use crate::base::error::ensure;
use crate::data::text::TextFormat;
use crate::data::{IntegerType, Sample};
use crate::{Result, limits};
use chrono::{DateTime, TimeDelta};

/// Maps the values of one column to bin indices.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum BinMapper {
    /// Every training value was missing, so every value is treated as missing.
    Empty,
    /// Increasing thresholds.
    Float(Vec<f64>),
    /// Increasing thresholds for times, in nanoseconds, and for integers too large for `f64`.
    Integer {
        integer_type: IntegerType,
        thresholds: Vec<i128>,
    },
    Categorical(CategoryBins),
    /// Every training row had the same value, of this type (`None` for strings), or the model does
    /// not use the feature. Every value is in bin 0, so the model is the same as without the
    /// column.
    Constant(Option<IntegerType>),
}

impl BinMapper {
    /// Returns the type of value that the mapper expects, unless that is a category or any type.
    pub(super) fn get_ordered_type(&self) -> Option<IntegerType> {
        match *self {
            Self::Empty | Self::Categorical(_) => None,
            Self::Float(_) => Some(IntegerType::Number),
            Self::Integer { integer_type, .. } => Some(integer_type),
            Self::Constant(integer_type) => integer_type,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Feature {
    pub name: String,
    /// Whether missing values were frequent enough in training for a report to mention them.
    pub had_missing: bool,
    pub mapper: BinMapper,
    /// The number of bins at each end of an ordered feature that hold remote codes, such as -99999.
    pub sentinel_bin_counts: [usize; 2],
    /// How strings denote the values of an ordered feature, if the training column held strings.
    pub text_format: Option<TextFormat>,
    /// `None` for a derived feature, and in a format 1 model.
    pub profile: Option<FeatureProfile>,
    /// The [monotonic constraint](super::monotonic) of a partition model: 1, −1, or 0 for none.
    pub direction: i8,
}

impl Feature {
    /// Chooses the bins of a `training` column, which has this `summary`, from the rows of `sample`.
    pub(super) fn fit(
        training: &TrainingColumn,
        summary: &ValueSummary,
        sample: &Sample,
        max_bins: usize,
    ) -> Self {
        let values = training.values.as_values();
        let (mapper, sentinel_bin_counts) = match training.is_categorical {
            true => (fit_category_mapper(training.column, sample, max_bins), [0, 0]),
            false => {
                fit_ordered_mapper(&values, summary.list_repeated_extremes(), sample, max_bins)
            }
        };
        let mut feature = Self {
            name: training.column.name().to_owned(),
            had_missing: values.has_frequent_missing(sample.rows()),
            mapper,
            sentinel_bin_counts,
            direction: 0,
            text_format: training.text_format.clone(),
            profile: Some(FeatureProfile::new(summary, &values, sample.get_fit_rows().len())),
        };
        if feature.bin_count() == 2 && !values.has_missing(sample.rows()) {
            feature.discard_bins(values.get_integer_type());
        }
        feature
    }

    /// Maps every value to bin 0. The profile keeps the levels of a categorical feature.
    pub(super) fn discard_bins(&mut self, integer_type: Option<IntegerType>) {
        self.sentinel_bin_counts = [0, 0];
        let mapper = std::mem::replace(&mut self.mapper, BinMapper::Constant(integer_type));
        if let (BinMapper::Categorical(bins), Some(profile)) = (mapper, &mut self.profile) {
            profile.unused_categories = Some(bins);
        }
    }

    /// Returns the levels of a feature that was categorical in the fit, even if no tree uses it.
    pub(super) fn get_categories(&self) -> Option<&CategoryBins> {
        match &self.mapper {
            BinMapper::Categorical(bins) => Some(bins),
            _ => self.profile.as_ref()?.unused_categories.as_ref(),
        }
    }

    /// The number of bins, including the bin for missing values.
    pub fn bin_count(&self) -> usize {
        match &self.mapper {
            BinMapper::Empty | BinMapper::Constant(_) => 1,
            BinMapper::Float(thresholds) => thresholds.len() + 2,
            BinMapper::Integer { thresholds, .. } => thresholds.len() + 2,
            BinMapper::Categorical(bins) => bins.labels.len() + usize::from(bins.has_rare_bin) + 1,
        }
    }

    /// Returns the bins of an ordered feature that hold neither missing values nor remote sentinels.
    pub fn get_measured_bins(&self) -> Range<usize> {
        let [low_count, high_count] = self.sentinel_bin_counts;
        1 + low_count..self.bin_count() - high_count
    }

    pub fn is_categorical(&self) -> bool {
        matches!(self.mapper, BinMapper::Categorical(_))
    }

    /// Returns what the thresholds of an ordered feature represent.
    #[cfg(feature = "python")]
    pub fn get_integer_type(&self) -> IntegerType {
        match self.mapper {
            BinMapper::Integer { integer_type, .. } => integer_type,
            _ => IntegerType::Number,
        }
    }

    /// Returns the largest value in `bin` of an ordered feature, with times in nanoseconds: −∞ for
    /// bin 0, and ∞ for the last bin.
    pub fn get_upper_edge(&self, bin: usize) -> f64 {
        let Some(index) = bin.checked_sub(1) else { return f64::NEG_INFINITY };
        let threshold = match &self.mapper {
            BinMapper::Float(thresholds) => thresholds.get(index).copied(),
            BinMapper::Integer { thresholds, .. } => thresholds.get(index).map(|&edge| edge as f64),
            BinMapper::Empty | BinMapper::Constant(_) | BinMapper::Categorical(_) => None,
        };
        threshold.unwrap_or(f64::INFINITY)
    }

    /// Returns the bin of a number or a time in an ordered feature.
    pub fn find_bin(&self, value: f64) -> usize {
        match &self.mapper {
            BinMapper::Float(thresholds) => 1 + thresholds.partition_point(|&edge| edge < value),
            BinMapper::Integer { thresholds, .. } => {
                1 + thresholds.partition_point(|&edge| (edge as f64) < value)
            }
            _ => 0,
        }
    }

    /// Whether the feature holds dates or datetimes.
    pub fn is_timestamp(&self) -> bool {
        use IntegerType::{Instant, LocalTime};
        matches!(self.mapper, BinMapper::Integer { integer_type: Instant | LocalTime, .. })
    }

    /// Formats [`get_upper_edge`](Self::get_upper_edge) for display, as a number, a time or a level.
    pub fn format_upper_edge(&self, bin: usize) -> String {
        if let Some(label) = self.get_ordered_levels().get(self.get_upper_edge(bin) as usize) {
            return format!("{label:?}");
        }
        if let BinMapper::Integer { integer_type, thresholds } = &self.mapper
            && (1..=thresholds.len()).contains(&bin)
        {
            let edge = thresholds[bin - 1];
            return format_time(*integer_type, edge).unwrap_or_else(|| edge.to_string());
        }
        // Fifteen significant digits hide the rounding of a midpoint, as in 0.15000000000000002.
        let rounded = format!("{:.14e}", self.get_upper_edge(bin)).parse::<f64>();
        rounded.map_or_else(|_| String::new(), |edge| format!("{edge:?}"))
    }

    /// Returns the levels of an ordered categorical, whose values are their indices; else none.
    pub fn get_ordered_levels(&self) -> &[String] {
        match &self.text_format {
            Some(TextFormat::Ordinal(levels)) => levels,
            _ => &[],
        }
    }

    /// Returns the label of `bin` of a categorical feature; `None` for the bins of missing values
    /// and of rare labels.
    pub fn get_label(&self, bin: usize) -> Option<&str> {
        let BinMapper::Categorical(bins) = &self.mapper else { return None };
        bins.labels.get(bin.checked_sub(1)?).map(String::as_str)
    }

    /// Validates a loaded feature.
    pub(super) fn validate(&self) -> Result<()> {
        let is_increasing = match &self.mapper {
            BinMapper::Empty | BinMapper::Constant(_) => true,
            BinMapper::Float(thresholds) => is_strictly_increasing(thresholds),
            BinMapper::Integer { thresholds, .. } => is_strictly_increasing(thresholds),
            BinMapper::Categorical(bins) => is_strictly_increasing(&bins.labels),
        };
        ensure!(
            is_increasing,
            Format,
            "the thresholds or labels of feature {:?} must be strictly increasing",
            self.name
        );
        if let Some(format) = &self.text_format {
            ensure!(
                self.mapper
                    .get_ordered_type()
                    .map_or(self.mapper == BinMapper::Empty, |integer_type| {
                        integer_type == format.get_integer_type()
                    }),
                Format,
                "the text format of feature {:?} must have the type of its bins",
                self.name
            );
        }
        let [low_count, high_count] = self.sentinel_bin_counts;
        ensure!(
            low_count.saturating_add(high_count) < self.bin_count(),
            Format,
            "feature {:?} must have fewer sentinel bins than bins, got {low_count} and {high_count}",
            self.name
        );
        self.profile.iter().try_for_each(|profile| profile.validate(&self.name))?;
        self.validate_bin_count(limits::MAX_BINS + 1)
    }

    pub(super) fn validate_bin_count(&self, max_count: usize) -> Result<()> {
        let (name, bin_count) = (&self.name, self.bin_count());
        ensure!(
            bin_count <= max_count,
            Format,
            "feature {name:?} must have at most {max_count} bins, got {bin_count}"
        );
        Ok(())
    }
}

pub(super) fn is_strictly_increasing<T: PartialOrd>(values: &[T]) -> bool {
    values.is_sorted_by(|previous, next| previous < next)
}

/// Returns `None` for [`IntegerType::Number`], and for a time out of the calendar's range.
fn format_time(integer_type: IntegerType, nanoseconds: i128) -> Option<String> {
    let seconds = i64::try_from(nanoseconds.div_euclid(1_000_000_000)).ok()?;
    let subsecond_nanoseconds = nanoseconds.rem_euclid(1_000_000_000) as u32;
    let instant = DateTime::from_timestamp(seconds, subsecond_nanoseconds);
    Some(match integer_type {
        IntegerType::Number => return None,
        IntegerType::LocalTime => instant?.naive_utc().to_string(),
        IntegerType::Instant => instant?.to_string(),
        IntegerType::TimeOfDay => instant?.time().to_string(),
        IntegerType::Duration => TimeDelta::new(seconds, subsecond_nanoseconds)?.to_string(),
    })
}
