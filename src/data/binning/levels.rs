//! Chooses the bins of a categorical column, and finds the bin of each level of a later table.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Bin, BinMapper};
use crate::data::table::{NumericLevel, encode_as_labels};
use crate::data::text::{LabelSet, build_text_error, format_number_label, is_missing_marker};
use crate::data::{Column, IntegerType, RowSelection, Sample, Values};
use crate::{Result, limits};

/// In a high-cardinality column, a level with less weight goes in the bin of rare levels: so few
/// rows say more about their own noise than about the level.
const MIN_LEVEL_WEIGHT: f64 = 4.0;

/// The bins of a categorical feature.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CategoryBins {
    /// Sorted. Label `i` is in bin `i + 1`.
    pub labels: LabelSet,
    /// Whether a last bin holds rare and unseen labels. If not, unseen labels are missing.
    pub has_rare_bin: bool,
    /// Whether the training column held numbers or times, and not strings.
    pub from_numbers: bool,
    /// Whether an unseen label is matched apart from case, spaces and Unicode form, and an unseen
    /// missing marker is missing. Format 1 models match exactly.
    pub matches_variants: bool,
}

/// What one level of a table is to a categorical feature.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LevelMatch {
    Label(usize),
    Missing,
    Unseen,
}

impl CategoryBins {
    /// Whether the labels can be matched to values of `integer_type`, which is `None` for strings.
    pub(super) fn accepts_type(&self, integer_type: Option<IntegerType>) -> bool {
        match integer_type {
            None => true,
            Some(IntegerType::Number) => self.from_numbers || self.labels.accepts_numbers(),
            Some(_) => self.from_numbers,
        }
    }

    /// Returns the codes of the column `name`, and the match of each code. Fails at a string that
    /// is not a number, if the categories are numbers.
    pub(super) fn match_levels<'c>(
        &self,
        name: &str,
        column: &'c Column,
    ) -> Result<(Cow<'c, [u32]>, Vec<LevelMatch>)> {
        let (codes, levels) = encode_as_labels(column);
        let holds_strings = matches!(column.values, Values::Labels { .. });
        let find_exact = |label: &String| self.labels.binary_search(label).ok();
        let to_match = |index: Option<usize>| index.map_or(LevelMatch::Unseen, LevelMatch::Label);
        let match_level = |level: &String| match (self.from_numbers, holds_strings) {
            (true, false) => to_match(find_exact(level)),
            (false, false) => to_match(self.labels.find_number(level)),
            (true, true) if is_missing_marker(level) => LevelMatch::Missing,
            (true, true) => to_match(format_number_label(level).as_ref().and_then(find_exact)),
            (false, true) if !self.matches_variants => to_match(find_exact(level)),
            (false, true) => match find_exact(level).or_else(|| self.labels.find_variant(level)) {
                None if is_missing_marker(level) => LevelMatch::Missing,
                index => to_match(index),
            },
        };
        let matches: Vec<LevelMatch> = levels.iter().map(match_level).collect();
        if self.from_numbers && holds_strings {
            for (row, &code) in codes.iter().enumerate() {
                if matches.get(code as usize) == Some(&LevelMatch::Unseen)
                    && format_number_label(&levels[code as usize]).is_none()
                {
                    let text = &levels[code as usize];
                    return Err(build_text_error(name, IntegerType::Number, text, row));
                }
            }
        }
        Ok((codes, matches))
    }

    /// Writes the bins of `rows` of `values`, which are numbers or times like the training column's.
    /// `scratch` is as long as `output`.
    pub(super) fn bin_numbers<B: Bin>(
        &self,
        values: &Values,
        rows: RowSelection,
        scratch: &mut [f64],
        output: &mut [B],
    ) {
        let index = self.labels.get_numeric_index();
        let holds_numbers = values.get_integer_type() == Some(IntegerType::Number);
        values.read_floats(rows, scratch);
        for (position, (bin, &number)) in output.iter_mut().zip(&*scratch).enumerate() {
            let level_match = match index.find_small_integer(number).filter(|_| holds_numbers) {
                Some(label) => LevelMatch::Label(label),
                None => match NumericLevel::from_row(values, rows.get(position)) {
                    Some(level) => {
                        index.find_level(level).map_or(LevelMatch::Unseen, LevelMatch::Label)
                    }
                    None => LevelMatch::Missing,
                },
            };
            *bin = B::new(self.get_bin(level_match).into());
        }
    }

    pub(super) fn get_bin(&self, level_match: LevelMatch) -> u16 {
        match level_match {
            LevelMatch::Label(index) => index as u16 + 1,
            LevelMatch::Unseen if self.has_rare_bin => self.labels.len() as u16 + 1,
            LevelMatch::Unseen | LevelMatch::Missing => 0,
        }
    }
}

/// Gives each level that occurs in `sample` its own bin. If there are more than `max_bins` levels,
/// or the column looks like an identifier, the rare levels share one bin.
pub(super) fn fit_category_mapper(column: &Column, sample: &Sample, max_bins: usize) -> BinMapper {
    let (codes, levels) = encode_as_labels(column);
    let from_numbers = !matches!(column.values, Values::Labels { .. });
    let mut weight_by_label = sum_label_weights(&codes, &levels, sample);
    remove_rare_variants(&mut weight_by_label);
    let level_count = weight_by_label.len();
    if level_count == 0 {
        return BinMapper::Empty;
    }
    // In a column of identifiers most rows have a level of their own, however few rows there are.
    let singleton_count = weight_by_label.values().filter(|&&weight| weight < 2.0).count();
    let is_identifier = singleton_count > 32 && 2 * singleton_count > sample.len();
    let is_high_cardinality = level_count > max_bins || is_identifier;

    let mut frequent_levels: Vec<(&str, f64)> = weight_by_label
        .into_iter()
        .filter(|&(_, weight)| !is_high_cardinality || weight >= MIN_LEVEL_WEIGHT)
        .collect();
    frequent_levels.sort_unstable_by(|(label, weight), (other_label, other_weight)| {
        other_weight.total_cmp(weight).then(label.cmp(other_label))
    });
    frequent_levels.truncate(limits::MAX_LEVELS);
    let mut labels: Vec<String> =
        frequent_levels.into_iter().map(|(label, _)| label.to_owned()).collect();
    labels.sort_unstable();
    let has_rare_bin = labels.len() < level_count;
    BinMapper::Categorical(CategoryBins {
        labels: labels.into(),
        has_rare_bin,
        from_numbers,
        matches_variants: !from_numbers,
    })
}

/// Removes each rare label that is another spelling of one frequent label, and so shares its bin.
fn remove_rare_variants(weight_by_label: &mut FxHashMap<&str, f64>) {
    let frequent_labels = weight_by_label.iter().filter(|&(_, &weight)| weight >= MIN_LEVEL_WEIGHT);
    let frequent_labels: Vec<String> = frequent_labels.map(|(&label, _)| label.into()).collect();
    let frequent_labels = LabelSet::from(frequent_labels);
    weight_by_label.retain(|label, weight| {
        *weight >= MIN_LEVEL_WEIGHT || frequent_labels.find_variant(label).is_none()
    });
}

/// Returns the total weight of each label that occurs in `sample`. `levels` may repeat a label.
fn sum_label_weights<'l>(
    codes: &[u32],
    levels: &'l [String],
    sample: &Sample,
) -> FxHashMap<&'l str, f64> {
    let weight_by_code = sample.sum_weights_by_code(codes, levels.len());
    let mut weight_by_label = FxHashMap::default();
    for (label, weight) in levels.iter().zip(weight_by_code).filter(|&(_, weight)| weight > 0.0) {
        *weight_by_label.entry(label.as_str()).or_default() += weight;
    }
    weight_by_label
}
