//! The labels of a feature's levels, and how another spelling of a label finds its level.

use std::ops::Deref;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::markers::trim_text;
use super::{Scalar, is_missing_marker, parse_plain_number};
use crate::data::table::{NumericIndex, NumericLevel};

/// The indices of the labels that share each key.
type IndicesByKey = FxHashMap<String, Vec<usize>>;

/// Distinct labels. Their lookup tables are built on first use.
#[derive(Clone, Debug, Default)]
pub(crate) struct LabelSet {
    labels: Vec<String>,
    indices_by_folded_label: OnceLock<IndicesByKey>,
    indices_by_number: OnceLock<IndicesByKey>,
    numeric_index: OnceLock<Box<NumericIndex>>,
}

impl LabelSet {
    /// Returns the index of `label`, or else of the only label that equals it apart from letter
    /// case, surrounding spaces and Unicode form.
    pub fn find_variant(&self, label: &str) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        let indices_by_key = self
            .indices_by_folded_label
            .get_or_init(|| self.group_by(|label| Some(fold_label(label))));
        match indices_by_key.get(&fold_label(label))?.as_slice() {
            &[index] => Some(index),
            indices => indices.iter().copied().find(|&index| self[index] == label),
        }
    }

    /// Returns the index of the only label that denotes `number`, which [`NumericLevel`] formatted.
    pub fn find_number(&self, number: &str) -> Option<usize> {
        match self.get_indices_by_number().get(number)?.as_slice() {
            &[index] => Some(index),
            _ => None,
        }
    }

    /// Returns the lookup table for labels that were formatted from numbers.
    pub(in crate::data) fn get_numeric_index(&self) -> &NumericIndex {
        self.numeric_index.get_or_init(|| NumericIndex::new(self).into())
    }

    pub fn has_numbers(&self) -> bool {
        !self.get_indices_by_number().is_empty()
    }

    /// Whether a CSV reader could return numbers for other rows of the column that had these labels:
    /// it returned strings only because of labels such as `3+` or `n/a`.
    pub fn accepts_numbers(&self) -> bool {
        let is_digits = |label: &String| label.parse::<u128>().is_ok();
        match self.has_numbers() {
            true => !self.iter().all(is_digits),
            false => self.iter().all(|label| is_missing_marker(label)),
        }
    }

    fn get_indices_by_number(&self) -> &IndicesByKey {
        self.indices_by_number.get_or_init(|| self.group_by(format_number_label))
    }

    fn group_by(&self, get_key: impl Fn(&str) -> Option<String>) -> IndicesByKey {
        let mut indices_by_key = IndicesByKey::default();
        for (index, label) in self.iter().enumerate() {
            if let Some(key) = get_key(label) {
                indices_by_key.entry(key).or_default().push(index);
            }
        }
        indices_by_key
    }
}

impl From<Vec<String>> for LabelSet {
    fn from(labels: Vec<String>) -> Self {
        Self { labels, ..Self::default() }
    }
}

impl Deref for LabelSet {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.labels
    }
}

impl PartialEq for LabelSet {
    fn eq(&self, other: &Self) -> bool {
        self.labels == other.labels
    }
}

/// Returns the label that the number in `text` has as a category, if `text` is a number.
pub(in crate::data) fn format_number_label(text: &str) -> Option<String> {
    let level = match parse_plain_number(text)? {
        Scalar::Integer(value) => NumericLevel::Integer(value),
        scalar => NumericLevel::from_float(scalar.to_float())?,
    };
    Some(level.format_label())
}

/// Returns the form that a label shares with its variants.
fn fold_label(label: &str) -> String {
    let label = trim_text(label);
    if label.is_ascii() {
        return label.to_ascii_lowercase();
    }
    // Upper case first, so that ß equals SS and both forms of sigma are equal.
    let uppercase = label.nfkd().flat_map(char::to_uppercase);
    uppercase.flat_map(char::to_lowercase).nfkd().collect()
}
