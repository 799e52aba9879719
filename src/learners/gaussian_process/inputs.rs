//! The inputs of the kernel: for an ordered feature, a blend of its standardized value and its rank;
//! and an indicator for each frequent level, missing value or sentinel.

use crate::data::{Bin, BinnedTable, RawRows, TrainingFeatures, with_matrix};
use crate::learners::linear::Basis;

/// A rank is interpolated between this many quantiles.
const QUANTILE_COUNT: usize = 16;
/// An input is constant from this fraction of its span beyond the training values.
const RANGE_MARGIN: f64 = 0.02;
/// A bin needs this fraction of the rows, and this many, to get an indicator.
const MIN_BIN_FRACTION: f64 = 0.02;
const MIN_BIN_ROWS: usize = 5;
/// Inputs are multiples of 1 / this, so that a feature's units do not change the fit through rounding error.
const QUANTIZATION_STEPS: f64 = (1 << 24) as f64;

#[derive(Clone, Debug)]
pub(crate) struct KernelInput {
    pub feature: usize,
    pub map: InputMap,
}

#[derive(Clone, Debug)]
pub(crate) enum InputMap {
    /// 1 in this bin, and else 0.
    Indicator { bin: usize },
    /// Interpolates `values` between increasing `knots`, and is constant beyond them. A missing value is 0.
    Curve { knots: Vec<f64>, values: Vec<f64> },
}

/// Each input as a standardized value and as a standardized rank.
pub(crate) struct InputCandidates(Vec<[KernelInput; 2]>);

impl InputCandidates {
    /// Selects at most `max_count` inputs by their features' `gains`, and standardizes them on `rows`.
    pub fn fit(features: TrainingFeatures, rows: &[u32], gains: &[f64], max_count: usize) -> Self {
        let mut ranked: Vec<_> = (0..features.schema.len()).filter(|&f| gains[f] > 0.0).collect();
        ranked.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        let mut candidates = vec![];
        for feature in ranked.into_iter().take(max_count) {
            for (fraction, maps) in list_maps(features, feature, rows) {
                let inputs = maps.map(|map| KernelInput { feature, map });
                candidates.push((fraction * gains[feature], inputs));
            }
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        Self(candidates.into_iter().take(max_count).map(|(_, inputs)| inputs).collect())
    }

    pub fn input_count(&self) -> usize {
        self.0.len()
    }

    /// Returns the inputs that lie the fractions `rank_weights` of the way from values to ranks.
    pub fn blend_inputs(&self, rank_weights: &[f64]) -> Vec<KernelInput> {
        let blend_input = |([value, rank], weight): (&[KernelInput; 2], &f64)| {
            let mut input = value.clone();
            if let (InputMap::Curve { values, .. }, InputMap::Curve { values: ranks, .. }) =
                (&mut input.map, &rank.map)
            {
                values.iter_mut().zip(ranks).for_each(|(x, rank)| *x += weight * (rank - *x));
            }
            input
        };
        self.0.iter().zip(rank_weights).map(blend_input).collect()
    }
}

/// Returns a feature's maps for values and for ranks, each with the fraction of `rows` that it describes.
fn list_maps(features: TrainingFeatures, index: usize, rows: &[u32]) -> Vec<(f64, [InputMap; 2])> {
    let feature = &features.schema[index];
    let mut counts = vec![0; feature.bin_count()];
    features
        .bins
        .gather_column(index, rows)
        .into_iter()
        .for_each(|bin| counts[usize::from(bin)] += 1);
    let min_count = MIN_BIN_ROWS.max((MIN_BIN_FRACTION * rows.len() as f64) as usize);
    let mut bins: Vec<usize> = (0..counts.len())
        .filter(|bin| feature.is_categorical() || !feature.get_measured_bins().contains(bin))
        .filter(|&bin| counts[bin].min(rows.len() - counts[bin]) >= min_count)
        .collect();
    if bins.len() == 2 && counts[bins[0]] + counts[bins[1]] == rows.len() {
        bins.truncate(1);
    }
    let build_indicator = |bin: usize| {
        (counts[bin] as f64 / rows.len() as f64, [(); 2].map(|()| InputMap::Indicator { bin }))
    };
    let mut maps: Vec<_> = bins.into_iter().map(build_indicator).collect();
    if !feature.is_categorical() {
        let values = features.raw.mask_sentinels(index, features.raw.gather_values(index, rows));
        maps.extend(fit_curves(values).map(|curves| (1.0, curves)));
    }
    maps
}

/// Returns the curves of the value and of the rank, or `None` if `values` are constant.
fn fit_curves(mut values: Vec<f64>) -> Option<[InputMap; 2]> {
    let Basis { low, high, unit, .. } = *Basis::fit(&values).first()?;
    values.retain(|value| !value.is_nan());
    values.iter_mut().for_each(|value| *value = value.clamp(low, high));
    values.sort_unstable_by(f64::total_cmp);
    let (last, margin) = (values.len() - 1, RANGE_MARGIN * unit);
    let quantiles = (0..QUANTILE_COUNT).map(|step| {
        let index = (2 * step + 1) * last / (2 * QUANTILE_COUNT);
        values[index].midpoint(values[index + 1])
    });
    let mut knots: Vec<f64> =
        [values[0] - margin].into_iter().chain(quantiles).chain([values[last] + margin]).collect();
    knots.dedup();
    let compute_rank = |&knot: &f64| {
        (values.partition_point(|&x| x < knot) + values.partition_point(|&x| x <= knot)) as f64
    };
    let curves = [
        knots.iter().map(|knot| (knot - low) / unit).collect(),
        knots.iter().map(compute_rank).collect(),
    ];
    let [value, rank] = curves.map(|curve: Vec<f64>| {
        let mapped: Vec<f64> = values.iter().map(|&x| interpolate(&knots, &curve, x)).collect();
        let mean = mapped.iter().sum::<f64>() / mapped.len() as f64;
        let variance = mapped.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / mapped.len() as f64;
        let values = curve.iter().map(|x| (x - mean) / variance.sqrt()).collect();
        (variance > 1e-12).then(|| InputMap::Curve { knots: knots.clone(), values })
    });
    Some([value?, rank?])
}

/// Requires at least two knots.
fn interpolate(knots: &[f64], values: &[f64], x: f64) -> f64 {
    let index = knots[1..knots.len() - 1].partition_point(|&knot| knot <= x);
    let fraction = ((x - knots[index]) / (knots[index + 1] - knots[index])).clamp(0.0, 1.0);
    values[index] + fraction * (values[index + 1] - values[index])
}

/// Returns the inputs of the rows that `bins` and `raw` both hold, row-major.
pub(crate) fn encode_inputs(inputs: &[KernelInput], bins: &BinnedTable, raw: RawRows) -> Vec<f64> {
    let mut encoded = vec![0.0; bins.row_count() * inputs.len()];
    for (position, KernelInput { feature, map }) in inputs.iter().enumerate() {
        let column = encoded.iter_mut().skip(position).step_by(inputs.len());
        match map {
            InputMap::Indicator { bin } => with_matrix!(bins, matrix => {
                for (input, row_bin) in column.zip(matrix.get_column(*feature)) {
                    *input = f64::from(row_bin.index() == *bin);
                }
            }),
            InputMap::Curve { knots, values } => {
                let raw_values = raw.mask_sentinels(*feature, raw.read_values(*feature));
                for (input, x) in column.zip(raw_values).filter(|(_, x)| !x.is_nan()) {
                    let steps = interpolate(knots, values, x) * QUANTIZATION_STEPS;
                    *input = crate::math::round_to_i64(steps) as f64 / QUANTIZATION_STEPS;
                }
            }
        }
    }
    encoded
}
