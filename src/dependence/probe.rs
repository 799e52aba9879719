//! The rows on which dependence is tested, and statistics of values within groups of them.

use crate::data::{
    BinEncoder, BinnedTable, Binning, RawRows, Sample, TrainingFeatures, count_distinct_floats,
    gather_rows,
};

const MAX_PROBE_ROWS: usize = 8192;
/// A larger table is probed in chunks of this many consecutive rows, which preserves runs.
const CHUNK_ROWS: usize = 256;

/// The training rows of one outcome.
#[derive(Clone, Copy)]
pub(crate) struct DependenceData<'a> {
    pub features: TrainingFeatures<'a>,
    /// Numbers, or class indices if `is_categorical`.
    pub y: &'a [f64],
    pub is_categorical: bool,
}

impl<'a> DependenceData<'a> {
    /// The rows of `sample`, which have these `bins` and the numeric outcomes `y`.
    pub fn new(
        binning: &'a Binning,
        encoder: &'a BinEncoder,
        bins: &'a BinnedTable,
        sample: &'a Sample,
        y: &'a [f64],
    ) -> Self {
        let features = TrainingFeatures {
            bins,
            raw: RawRows::new(encoder, sample.rows()),
            schema: binning.features(),
        };
        Self { features, y, is_categorical: false }
    }

    /// Reads the outcomes as class indices.
    pub fn with_classes(self) -> Self {
        Self { is_categorical: true, ..self }
    }
}

pub(crate) struct Probe<'a> {
    pub(super) data: DependenceData<'a>,
    /// Increasing indices of training rows.
    pub(super) rows: Vec<u32>,
    /// Each feature's bins in `rows`; empty for a constant feature.
    pub(super) bins: Vec<Vec<u16>>,
    /// The outcomes of `rows` as ranks in [0, 1], or for classes as an indicator of half of them.
    pub(super) targets: Vec<f64>,
}

impl<'a> Probe<'a> {
    pub fn new(data: DependenceData<'a>) -> Self {
        let row_count = data.y.len();
        let rows: Vec<u32> = match row_count <= MAX_PROBE_ROWS {
            true => (0..row_count as u32).collect(),
            false => {
                let chunk_count = MAX_PROBE_ROWS / CHUNK_ROWS;
                let get_start = |chunk: usize| chunk * (row_count - CHUNK_ROWS) / (chunk_count - 1);
                let starts = (0..chunk_count).map(get_start);
                starts.flat_map(|start| start as u32..(start + CHUNK_ROWS) as u32).collect()
            }
        };
        let gather_bins = |feature: usize| match data.features.schema[feature].bin_count() {
            1 => vec![],
            _ => data.features.bins.gather_column(feature, &rows),
        };
        let bins = (0..data.features.schema.len()).map(gather_bins).collect();
        let targets = encode_targets(&gather_rows(data.y, &rows), data.is_categorical);
        Self { data, rows, bins, targets }
    }

    pub(super) fn has_all_rows(&self) -> bool {
        self.rows.len() == self.data.y.len()
    }

    /// Yields the features that are not constant, and that a novelty score may read: one that
    /// read a constrained feature would break its monotonicity.
    pub(super) fn iter_usable_features(&self) -> impl Iterator<Item = usize> {
        (0..self.bins.len()).filter(|feature| {
            !self.bins[*feature].is_empty() && !self.data.features.schema[*feature].is_constrained()
        })
    }

    pub(super) fn is_categorical(&self, feature: usize) -> bool {
        self.data.features.schema[feature].is_categorical()
    }

    pub(super) fn count_bin_rows(&self, feature: usize) -> Vec<f64> {
        let mut counts = vec![0.0; self.data.features.schema[feature].bin_count()];
        self.bins[feature].iter().for_each(|&bin| counts[usize::from(bin)] += 1.0);
        counts
    }

    /// Returns the midrank in [0, 1] of each bin of `feature`.
    pub(super) fn compute_bin_ranks(&self, feature: usize) -> Vec<f64> {
        compute_midranks(&self.count_bin_rows(feature))
    }

    pub(super) fn compute_row_ranks(&self, feature: usize) -> Vec<f64> {
        let ranks = self.compute_bin_ranks(feature);
        self.bins[feature].iter().map(|&bin| ranks[usize::from(bin)]).collect()
    }

    /// Returns the unbinned values of an ordered feature, or the bins of a categorical one.
    pub(super) fn read_values(&self, feature: usize) -> Vec<f64> {
        match self.is_categorical(feature) {
            true => self.bins[feature].iter().copied().map(f64::from).collect(),
            false => self.data.features.raw.gather_values(feature, &self.rows),
        }
    }
}

fn compute_midranks(counts: &[f64]) -> Vec<f64> {
    let (total, mut cumulative) = (counts.iter().sum::<f64>(), 0.0);
    let compute_rank = |count: &f64| {
        cumulative += count;
        (cumulative - count / 2.0) / total
    };
    counts.iter().map(compute_rank).collect()
}

fn encode_targets(y: &[f64], is_categorical: bool) -> Vec<f64> {
    let (values, counts) = count_distinct_floats(y, None);
    let mut codes = compute_midranks(&counts);
    if is_categorical {
        // The most frequent classes go first, each to the side with fewer rows.
        let mut classes: Vec<usize> = (0..counts.len()).collect();
        classes.sort_by(|&left, &right| counts[right].total_cmp(&counts[left]));
        let mut side_counts = [0.0; 2];
        for class in classes {
            let side = usize::from(side_counts[1] < side_counts[0]);
            side_counts[side] += counts[class];
            codes[class] = side as f64;
        }
    }
    y.iter().map(|y| codes[values.partition_point(|value| value < y)]).collect()
}

/// Returns the number of points from the first to the last of the increasing `values`, in steps of
/// their smallest gap.
pub(super) fn count_lattice_points(values: &[f64]) -> f64 {
    let finite: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    let min_gap = finite.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min);
    min_gap.map_or(1.0, |gap| (finite[finite.len() - 1] - finite[0]) / gap + 1.0)
}

pub(super) fn compute_variance(values: &[f64]) -> f64 {
    let mut moments = Moments::default();
    values.iter().for_each(|&value| moments.add_value(value));
    moments.compute_squared_error() / moments.count.max(1.0)
}

/// Returns the correlation of consecutive `values` in this `order`.
pub(super) fn compute_autocorrelation(values: &[f64], order: &[u32]) -> f64 {
    let differences =
        order.windows(2).map(|pair| values[pair[0] as usize] - values[pair[1] as usize]);
    let mean_square =
        differences.map(|difference| difference * difference).sum::<f64>() / order.len() as f64;
    let variance = compute_variance(values);
    if variance > 1e-12 { 1.0 - mean_square / (2.0 * variance) } else { 0.0 }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    pub count: f64,
    sum: f64,
    sum_of_squares: f64,
}

impl Moments {
    pub fn add_value(&mut self, value: f64) {
        self.count += 1.0;
        self.sum += value;
        self.sum_of_squares += value * value;
    }

    pub fn compute_mean(&self) -> f64 {
        self.sum / self.count.max(1.0)
    }

    /// Returns the sum of squared deviations from the mean.
    pub fn compute_squared_error(&self) -> f64 {
        (self.sum_of_squares - self.sum * self.compute_mean()).max(0.0)
    }
}

/// A partition of the probe's rows.
#[derive(Clone)]
pub(super) struct RowGroups {
    pub indices: Vec<u32>,
    pub group_count: usize,
}

impl RowGroups {
    /// Groups equal `values`, in increasing order and with NaN last. Also returns the distinct
    /// values other than NaN.
    pub fn from_values(values: &[f64]) -> (Self, Vec<f64>) {
        let distinct = count_distinct_floats(values, None).0;
        let find_index = |value: &f64| match value.is_nan() {
            true => distinct.len() as u32,
            false => distinct.partition_point(|other| other < value) as u32,
        };
        let indices: Vec<u32> = values.iter().map(find_index).collect();
        let group_count = indices.iter().max().map_or(0, |&last| last as usize + 1);
        (Self { indices, group_count }, distinct)
    }

    pub fn compute_moments(&self, values: &[f64]) -> Vec<Moments> {
        let mut moments = vec![Moments::default(); self.group_count];
        for (&index, &value) in self.indices.iter().zip(values) {
            moments[index as usize].add_value(value);
        }
        moments
    }

    /// Returns the fraction of the variance of `values` that rows of one group share.
    pub fn compute_intraclass_correlation(&self, values: &[f64]) -> f64 {
        let variance = compute_variance(values);
        let within = compute_pooled_variance(&self.compute_moments(values));
        within.filter(|_| variance > 1e-12).map_or(0.0, |within| 1.0 - within / variance)
    }

    pub fn subtract_means(&self, values: &[f64]) -> Vec<f64> {
        let moments = self.compute_moments(values);
        let subtract =
            |(&index, value): (&u32, &f64)| value - moments[index as usize].compute_mean();
        self.indices.iter().zip(values).map(subtract).collect()
    }
}

/// Returns the variance within groups; `None` if none has two rows.
pub(super) fn compute_pooled_variance(groups: &[Moments]) -> Option<f64> {
    let degrees_of_freedom: f64 = groups.iter().map(|group| (group.count - 1.0).max(0.0)).sum();
    let squared_error: f64 = groups.iter().map(Moments::compute_squared_error).sum();
    (degrees_of_freedom > 0.0).then(|| squared_error / degrees_of_freedom)
}
