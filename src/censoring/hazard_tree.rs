//! A tree whose leaves multiply a piecewise constant hazard, with one factor for each cell.
//!
//! With D events and an expected count E in a cell, the log likelihood of a log factor has the slope
//! D − E. A split is scored on bands of cells, and a leaf takes a smoothed Newton step in every cell.

use std::array::from_fn;
use std::ops::Add;

use crate::base::rng::Rng;
use crate::data::{BinnedTable, gather_rows, with_matrix};
use crate::math::exp;
use crate::tree::grow::{
    BinSum, FeatureSampler, OccupiedBin, SparseHistogram, SplitCriterion,
    compute_cardinality_penalty, find_best_prefix,
};
use crate::tree::{Condition, SplitRule, TreeStructure};

const BAND_COUNT: usize = 7;
const CELLS_PER_BAND: usize = 5;
pub(super) const CELL_COUNT: usize = BAND_COUNT * CELLS_PER_BAND;
/// Added to the curvature of a band, in events.
const BAND_PENALTY: f32 = 3.0;
/// The penalties on a leaf's step in each cell, and on the difference of two neighbors' steps.
const CELL_PENALTY: f64 = 0.5;
const DIFFERENCE_PENALTY: f64 = 10.0;
const LEARNING_RATE: f64 = 0.3;
/// A tree has the depth that gives it about one leaf for so many rows, within these limits.
const ROWS_PER_LEAF: usize = 100;
const MIN_LEAVES: usize = 2;
const MAX_LEAVES: usize = 16;
const MIN_LEAF_WEIGHT: f64 = 20.0;
/// A node of a wide table tries this many features, or a quarter of them.
const MIN_FEATURES_PER_SPLIT: usize = 16;

pub(super) type CellValues = [f32; CELL_COUNT];

/// One row's weighted derivatives with respect to the log hazard of each cell.
#[derive(Clone)]
pub(super) struct CellDerivatives {
    pub slopes: CellValues,
    pub curvatures: CellValues,
    pub weight: f32,
}

/// The derivatives of each band, summed over rows. The last curvature is their weight.
#[derive(Clone, Copy, Default)]
struct BandSums {
    slopes: [f32; BAND_COUNT + 1],
    curvatures: [f32; BAND_COUNT + 1],
}

impl BandSums {
    fn new(row: &CellDerivatives) -> Self {
        let sum_bands = |values: &CellValues, last: f32| {
            let bands = values.as_chunks::<CELLS_PER_BAND>().0;
            from_fn(|band| bands.get(band).map_or(last, |cells| cells.iter().sum()))
        };
        Self {
            slopes: sum_bands(&row.slopes, 0.0),
            curvatures: sum_bands(&row.curvatures, row.weight),
        }
    }

    /// Returns twice the gain of a Newton step in each band.
    #[inline]
    fn compute_scores(self) -> [f32; BAND_COUNT + 1] {
        from_fn(|band| self.slopes[band].powi(2) / (self.curvatures[band].max(0.0) + BAND_PENALTY))
    }

    #[inline]
    fn compute_score(self) -> f64 {
        self.compute_scores().iter().sum::<f32>().into()
    }
}

impl Add for BandSums {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            slopes: from_fn(|band| self.slopes[band] + other.slopes[band]),
            curvatures: from_fn(|band| self.curvatures[band] + other.curvatures[band]),
        }
    }
}

impl BinSum for BandSums {
    const MAX_DENSE_BINS_PER_ROW: usize = 2;

    fn weight(self) -> f64 {
        self.curvatures[BAND_COUNT].into()
    }

    fn is_empty(self) -> bool {
        self.weight() == 0.0
    }
}

/// The sums of a node, which score its splits.
impl SplitCriterion for BandSums {
    type Sum = Self;

    fn tolerance(&self) -> f64 {
        1e-4
    }

    #[inline]
    fn score_split(&self, left: Self, cutoff: f64) -> Option<f64> {
        let right = Self {
            slopes: from_fn(|band| self.slopes[band] - left.slopes[band]),
            curvatures: from_fn(|band| self.curvatures[band] - left.curvatures[band]),
        };
        let score = left.compute_score() + right.compute_score();
        (score > cutoff && left.weight().min(right.weight()) >= MIN_LEAF_WEIGHT).then_some(score)
    }
}

/// What a grower needs to know of a feature.
#[derive(Clone, Copy)]
pub(super) struct FeatureShape {
    pub bin_count: usize,
    pub is_categorical: bool,
}

pub(super) struct HazardTree {
    structure: TreeStructure,
    /// For each node, the factors of its cells; only those of a leaf are set.
    factors: Vec<CellValues>,
}

impl HazardTree {
    /// Returns the factors of the leaf that `row` of `features` reaches.
    #[inline]
    pub fn get_factors(&self, features: &BinnedTable, row: usize) -> &CellValues {
        // A node is split after its parent, and the split of index i has the children 2i + 1 and 2i + 2.
        let mut node = 0;
        for (index, split) in self.structure.splits().iter().enumerate() {
            if split.node as usize == node {
                let bin = features.get_bin(row, split.rule.feature as usize);
                node = 2 * index + 2 - usize::from(split.rule.condition.goes_left(bin));
            }
        }
        &self.factors[node]
    }
}

pub(super) struct HazardTreeGrower<'a> {
    features: &'a BinnedTable,
    shapes: &'a [FeatureShape],
    sampler: FeatureSampler,
    histogram: SparseHistogram<BandSums>,
    rng: Rng,
}

impl<'a> HazardTreeGrower<'a> {
    pub fn new(features: &'a BinnedTable, shapes: &'a [FeatureShape], rng: Rng) -> Self {
        let splittable = (0..shapes.len()).filter(|&feature| shapes[feature].bin_count > 1);
        let max_bin_count = shapes.iter().map(|shape| shape.bin_count).max().unwrap_or(0);
        let (sampler, histogram) =
            (FeatureSampler::new(splittable.collect()), SparseHistogram::new(max_bin_count));
        Self { features, shapes, sampler, histogram, rng }
    }

    /// Grows a tree on `rows`. `derivatives` has an element for each row of the features.
    pub fn grow_tree(&mut self, rows: &[u32], derivatives: &[CellDerivatives]) -> HazardTree {
        let band_sums: Vec<BandSums> = derivatives.iter().map(BandSums::new).collect();
        let (mut structure, mut factors) = (TreeStructure::default(), vec![]);
        let mut pending = vec![(0, 0, rows.to_vec())];
        let max_depth = (rows.len() / ROWS_PER_LEAF).clamp(MIN_LEAVES, MAX_LEAVES).ilog2();
        while let Some((node, depth, rows)) = pending.pop() {
            match (depth < max_depth).then(|| self.find_split(&rows, &band_sums)).flatten() {
                Some(rule) => {
                    let (left, right) = rows.iter().partition(|&&row| {
                        let bin = self.features.get_bin(row as usize, rule.feature as usize);
                        rule.condition.goes_left(bin)
                    });
                    let children = structure.split_leaf(node, rule);
                    pending
                        .extend([(children[0], depth + 1, left), (children[1], depth + 1, right)]);
                }
                None => {
                    factors.resize(structure.node_count(), [1.0; CELL_COUNT]);
                    factors[node as usize] = compute_leaf_factors(&rows, derivatives);
                }
            }
        }
        HazardTree { structure, factors }
    }

    fn find_split(&mut self, rows: &[u32], band_sums: &[BandSums]) -> Option<SplitRule> {
        let row_sums = gather_rows(band_sums, rows);
        let total = row_sums.iter().fold(BandSums::default(), |sum, &row| sum + row);
        let (mut best_score, mut best_rule) = (total.compute_score(), None);
        let feature_count = self.sampler.features().len();
        for drawn_count in 0..(feature_count / 4).max(MIN_FEATURES_PER_SPLIT).min(feature_count) {
            let feature = self.sampler.draw_feature(drawn_count, &mut self.rng);
            let FeatureShape { bin_count, is_categorical } = self.shapes[feature];
            let bins = with_matrix!(self.features, matrix => {
                self.histogram.accumulate_rows(matrix.get_column(feature), bin_count, rows, &row_sums)
            });
            let mut penalty = 0.0;
            if is_categorical {
                sort_levels(bins);
                penalty = compute_cardinality_penalty(std::f64::consts::FRAC_2_PI, bins.len());
            }
            let Some(split) =
                find_best_prefix(&total, bins, BandSums::default(), best_score + penalty)
            else {
                continue;
            };
            let condition = match is_categorical {
                true => split.build_category_condition(bins, total, bin_count),
                false => Condition::Threshold {
                    threshold_bin: bins[split.len - 1].bin,
                    missing_left: true,
                },
            };
            (best_score, best_rule) =
                (split.score - penalty, Some(SplitRule { feature: feature as u32, condition }));
        }
        best_rule
    }
}

/// Sorts `levels` by their Newton step in the band in which those gain most.
fn sort_levels(levels: &mut [OccupiedBin<BandSums>]) {
    let scores: [f32; BAND_COUNT] =
        from_fn(|band| levels.iter().map(|level| level.sum.compute_scores()[band]).sum());
    let band = (0..BAND_COUNT).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);
    let compute_step = |sum: BandSums| sum.slopes[band] / (sum.curvatures[band] + BAND_PENALTY);
    levels.sort_by(|left, right| compute_step(left.sum).total_cmp(&compute_step(right.sum)));
}

/// Returns the exponential of a damped Newton step for `rows`. The penalty on the differences of
/// neighboring cells makes the system tridiagonal, and continues the step into cells that no row reaches.
fn compute_leaf_factors(rows: &[u32], derivatives: &[CellDerivatives]) -> CellValues {
    let (mut slopes, mut curvatures) = ([0.0; CELL_COUNT], [0.0; CELL_COUNT]);
    for row in rows.iter().map(|&row| &derivatives[row as usize]) {
        slopes = from_fn(|cell| slopes[cell] + row.slopes[cell]);
        curvatures = from_fn(|cell| curvatures[cell] + row.curvatures[cell]);
    }
    let mut steps = slopes.map(f64::from);
    let mut diagonal: [f64; CELL_COUNT] = from_fn(|cell| {
        let neighbor_count = if cell == 0 || cell == CELL_COUNT - 1 { 1.0 } else { 2.0 };
        f64::from(curvatures[cell]) + CELL_PENALTY + neighbor_count * DIFFERENCE_PENALTY
    });
    for cell in 1..CELL_COUNT {
        let ratio = DIFFERENCE_PENALTY / diagonal[cell - 1];
        diagonal[cell] -= ratio * DIFFERENCE_PENALTY;
        steps[cell] += ratio * steps[cell - 1];
    }
    for cell in (0..CELL_COUNT).rev() {
        steps[cell] = (steps[cell] + DIFFERENCE_PENALTY * steps.get(cell + 1).unwrap_or(&0.0))
            / diagonal[cell];
    }
    steps.map(|step| exp(LEARNING_RATE * step) as f32)
}
