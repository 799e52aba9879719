//! One outcome dimension of the joint space: the volume of each of its bins, and the subsets of
//! those bins that nodes cover.

use crate::base::error::ensure;
use crate::outcome::{EMPTY_BIN_WEIGHT, Measure};
use crate::tree::Condition;
use crate::{Result, limits};

/// The minimum fraction of an axis that one bin covers, which bounds the density ratios.
const MIN_BIN_VOLUME: f64 = 1e-10;

/// The bins of one outcome, with their volumes under the base measure.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OutcomeAxis {
    /// The volume below each bin, and then the total, which is 1.
    pub cumulative_volumes: Vec<f64>,
    pub is_ordered: bool,
    /// Whether the volumes are fractions of the rows, to be re-estimated along with the leaves.
    pub is_empirical: bool,
}

impl OutcomeAxis {
    /// Creates an axis whose bins have volumes proportional to `volumes`.
    pub fn new(volumes: &[f64], is_ordered: bool) -> Self {
        let min_volume = MIN_BIN_VOLUME * volumes.iter().sum::<f64>();
        let (mut cumulative_volumes, mut total) = (vec![0.0], 0.0);
        for volume in volumes {
            total += volume.max(min_volume);
            cumulative_volumes.push(total);
        }
        cumulative_volumes.iter_mut().for_each(|volume| *volume /= total);
        Self { cumulative_volumes, is_ordered, is_empirical: false }
    }

    /// Records that the volumes come from `measure`.
    pub fn with_measure(self, measure: Measure) -> Self {
        Self { is_empirical: measure == Measure::Marginal, ..self }
    }

    /// Makes the volumes proportional to `bin_weights`, the total row weight in each bin.
    pub fn set_volumes_from_counts(&mut self, bin_weights: impl Iterator<Item = f64>) {
        let volumes: Vec<f64> = bin_weights.map(|weight| weight.max(EMPTY_BIN_WEIGHT)).collect();
        self.cumulative_volumes = Self::new(&volumes, self.is_ordered).cumulative_volumes;
    }

    pub fn bin_count(&self) -> usize {
        self.cumulative_volumes.len() - 1
    }

    pub fn cumulative_volumes(&self) -> &[f64] {
        &self.cumulative_volumes
    }

    #[inline]
    pub fn get_bin_volume(&self, bin: usize) -> f64 {
        self.get_range_volume(bin, bin + 1)
    }

    /// Returns the volume of the bins `start..end`.
    #[inline]
    pub fn get_range_volume(&self, start: usize, end: usize) -> f64 {
        self.cumulative_volumes[end] - self.cumulative_volumes[start]
    }

    pub fn compute_volume(&self, selection: &BinSelection) -> f64 {
        match selection {
            BinSelection::Range(start, end) => self.get_range_volume(*start, *end),
            BinSelection::Set(bins) => bins.iter().map(|&bin| self.get_bin_volume(bin)).sum(),
        }
    }

    pub(super) fn select_all_bins(&self) -> BinSelection {
        match self.is_ordered {
            true => BinSelection::Range(0, self.bin_count()),
            false => BinSelection::Set((0..self.bin_count()).collect()),
        }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let volumes = &self.cumulative_volumes;
        let bin_count = volumes.len().saturating_sub(1);
        let max_bins = if self.is_ordered { limits::MAX_BINS } else { limits::MAX_CLASSES };
        ensure!(
            (1..=max_bins).contains(&bin_count),
            Format,
            "an outcome axis must have 1 to {max_bins} bins, got {bin_count}"
        );
        let (first, last) = (volumes[0], volumes[bin_count]);
        ensure!(
            (first, last) == (0.0, 1.0),
            Format,
            "cumulative_volumes must run from 0 to 1, got {first} to {last}"
        );
        // Lower than the floor in `new`, to allow for normalization and rounding.
        let min_volume = MIN_BIN_VOLUME / 4.0;
        for bin in 0..bin_count {
            let volume = self.get_bin_volume(bin);
            ensure!(
                volume > min_volume,
                Format,
                "the volume of outcome bin {bin} must exceed {min_volume:e}, got {volume}"
            );
        }
        Ok(())
    }
}

/// The bins of one axis that a node covers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum BinSelection {
    /// The bins `start..end` of an ordered axis.
    Range(usize, usize),
    /// Sorted bins of an unordered axis.
    Set(Vec<usize>),
}

impl BinSelection {
    pub fn len(&self) -> usize {
        match self {
            Self::Range(start, end) => end - start,
            Self::Set(bins) => bins.len(),
        }
    }

    #[inline]
    pub fn contains(&self, bin: usize) -> bool {
        match self {
            Self::Range(start, end) => (*start..*end).contains(&bin),
            Self::Set(bins) => bins.binary_search(&bin).is_ok(),
        }
    }

    pub fn list_bins(&self) -> Vec<usize> {
        match self {
            Self::Range(start, end) => (*start..*end).collect(),
            Self::Set(bins) => bins.clone(),
        }
    }

    /// Returns the bins that `condition` sends left, and those that it sends right.
    pub(super) fn split_bins(&self, condition: &Condition) -> [Self; 2] {
        match (self, condition) {
            (&Self::Range(start, end), &Condition::Threshold { threshold_bin, .. }) => {
                let middle = (usize::from(threshold_bin) + 1).clamp(start, end);
                [Self::Range(start, middle), Self::Range(middle, end)]
            }
            _ => {
                let (left, right) =
                    self.list_bins().into_iter().partition(|&bin| condition.goes_left(bin));
                [Self::Set(left), Self::Set(right)]
            }
        }
    }
}
