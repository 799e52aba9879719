//! Lets the shape of the noise depend on the features, as it does in a mixture whose weights vary.
//!
//! The noise is mapped to its cumulative hazard, a *time* at
//! which the hazard is 1. Boosted trees multiply that hazard in each cell of the time, if they
//! raise the out-of-fold censored likelihood. Often they do not, and the hazard stays 1.

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::LazyLock;

use super::hazard_tree::{
    CELL_COUNT, CellDerivatives, CellValues, FeatureShape, HazardTree, HazardTreeGrower,
};
use super::learners::FoldLearners;
use crate::base::rng::{Rng, StreamKey};
use crate::data::{BinnedTable, Censored};
use crate::{Result, Run};

/// The trees are fitted and validated on at most this many rows.
const MAX_ROWS: usize = 30_000;
/// Covers a row's times, its hazards in each fold and its derivatives.
const ROW_RESERVE_BYTES: usize = 2048;
const TREES_PER_STEP: usize = 3;
const MAX_TREES: usize = 75;
/// A step must gain one nat, and this many for each row.
const MIN_GAIN: f64 = 2e-4;
/// The validated number of trees is multiplied by 1 + gain / this, with the gain in nats per row.
const GAIN_PER_FACTOR: f64 = 0.005;
const MAX_TREE_FACTOR: f64 = 10.0;
const MIN_HAZARD: f32 = 1e-3;
const MAX_HAZARD: f32 = 1e3;
/// The last cell is unbounded, so a lower hazard there would give arbitrarily distant draws.
const MIN_LAST_HAZARD: f32 = 0.25;
/// A range of a lower cumulative hazard is an exact value.
const MIN_RANGE_HAZARD: f32 = 1e-6;
/// Keeps a draw finite.
const MIN_LEVEL: f64 = 1e-12;

/// The times at the edges of the cells, which are less probable in the tails.
static EDGES: LazyLock<[f64; CELL_COUNT + 1]> = LazyLock::new(|| {
    from_fn(|edge| {
        let fraction = edge as f64 / CELL_COUNT as f64;
        -libm::log1p(-fraction.midpoint((1.0 - libm::cos(PI * fraction)) / 2.0))
    })
});

/// Returns the time that each cell has between `start` and `end`.
fn compute_overlaps(start: f64, end: f64) -> [f64; CELL_COUNT] {
    let edges = &*EDGES;
    from_fn(|cell| (end.min(edges[cell + 1]) - start.max(edges[cell])).max(0.0))
}

fn find_cell(time: f64) -> usize {
    EDGES[1..CELL_COUNT].partition_point(|&edge| edge <= time)
}

/// A row of the likelihood, as its time in each cell.
struct HazardRow {
    /// From its entry to its lower end.
    survived: CellValues,
    /// From its lower to its upper end, which is finite; otherwise 0.
    range: CellValues,
    weight: f32,
}

impl HazardRow {
    fn new(Censored { lower, upper, entry }: Censored, weight: f64) -> Self {
        let mut range = [0.0; CELL_COUNT];
        if upper.is_finite() {
            range = compute_overlaps(lower, upper).map(|time| time as f32);
            range[find_cell(lower)] += MIN_RANGE_HAZARD;
        }
        let survived = compute_overlaps(entry, lower).map(|time| time as f32);
        Self { survived, range, weight: (weight as f32).max(f32::MIN_POSITIVE) }
    }

    /// Returns the weighted negative log likelihood under `hazards`.
    fn compute_loss(&self, hazards: &CellValues) -> f64 {
        let [survived, range] = [&self.survived, &self.range]
            .map(|times| (0..CELL_COUNT).map(|cell| times[cell] * hazards[cell]).sum::<f32>());
        let log_probability =
            if range > 0.0 { libm::log(-libm::expm1(-f64::from(range))) } else { 0.0 };
        f64::from(self.weight) * (f64::from(survived) - log_probability)
    }

    /// Spreads the event over the row's range. A curvature is the mean of the events and of their
    /// expected count, which bounds a Newton step by 2.
    #[inline]
    fn compute_derivatives(&self, hazards: &CellValues) -> CellDerivatives {
        let range: CellValues = from_fn(|cell| self.range[cell] * hazards[cell]);
        let total: f32 = range.iter().sum();
        let event_factor = if total > 0.0 { 1.0 / total } else { 0.0 };
        // The derivative of log(1 − exp(−total)).
        let slope_factor = if total > 1e-2 { 1.0 / libm::expm1f(total) } else { event_factor };
        let slopes: CellValues =
            from_fn(|cell| slope_factor * range[cell] - self.survived[cell] * hazards[cell]);
        CellDerivatives {
            slopes: slopes.map(|slope| self.weight * slope),
            curvatures: from_fn(|cell| {
                self.weight * (event_factor * range[cell] - slopes[cell] / 2.0)
            }),
            weight: self.weight,
        }
    }
}

#[inline]
fn multiply_hazards(hazards: &mut CellValues, factors: &CellValues) {
    *hazards = from_fn(|cell| (hazards[cell] * factors[cell]).clamp(MIN_HAZARD, MAX_HAZARD));
}

/// Boosted trees, with the hazards that they give each of `rows`.
struct HazardBooster<'a> {
    rows: &'a [HazardRow],
    features: &'a BinnedTable,
    grower: HazardTreeGrower<'a>,
    training_rows: Vec<u32>,
    held_out_rows: Vec<u32>,
    hazards: Vec<CellValues>,
    trees: Vec<HazardTree>,
}

impl HazardBooster<'_> {
    fn add_trees(&mut self, tree_count: usize, run: &Run) -> Result<()> {
        for _ in 0..tree_count {
            run.check_cancelled()?;
            let pairs = self.rows.iter().zip(&self.hazards);
            let derivatives: Vec<CellDerivatives> =
                pairs.map(|(row, hazards)| row.compute_derivatives(hazards)).collect();
            let tree = self.grower.grow_tree(&self.training_rows, &derivatives);
            for (row, hazards) in self.hazards.iter_mut().enumerate() {
                multiply_hazards(hazards, tree.get_factors(self.features, row));
            }
            self.trees.push(tree);
        }
        Ok(())
    }

    fn compute_held_out_loss(&self) -> f64 {
        let rows = self.held_out_rows.iter().map(|&row| row as usize);
        rows.map(|row| self.rows[row].compute_loss(&self.hazards[row])).sum()
    }
}

/// Returns the number of trees to fit, from the `boosters` of the folds of `row_count` rows.
///
/// That is more than the number of the best likelihood. Noise in the hazards averages out over the draws,
/// but shrinkage blurs every draw in the same way, and the more so the more the trees gain.
fn select_tree_count(mut boosters: Vec<HazardBooster>, row_count: f64, run: &Run) -> Result<usize> {
    let initial_loss: f64 = boosters.iter().map(HazardBooster::compute_held_out_loss).sum();
    let (mut loss, mut tree_count) = (initial_loss, 0);
    while tree_count < MAX_TREES {
        let fold_losses = run.map(&mut boosters, |booster| {
            booster.add_trees(TREES_PER_STEP, run)?;
            Ok(booster.compute_held_out_loss())
        })?;
        let trial_loss: f64 = fold_losses.iter().sum();
        if trial_loss.is_nan() || trial_loss > loss - 1.0 - MIN_GAIN * row_count {
            break;
        }
        (loss, tree_count) = (trial_loss, tree_count + TREES_PER_STEP);
    }
    let factor = (1.0 + (initial_loss - loss) / row_count / GAIN_PER_FACTOR).min(MAX_TREE_FACTOR);
    Ok(((factor * tree_count as f64) as usize).min(MAX_TREES))
}

/// Each training row's distribution of the time.
pub(super) struct NoiseHazard {
    trees: Vec<HazardTree>,
    features: BinnedTable,
}

impl NoiseHazard {
    /// Fits `times`, whose `weights` have mean 1. The trees also split on each row's `locations`.
    /// Returns `None` if they gain nothing.
    pub fn fit(
        times: &[Censored],
        weights: &[f64],
        locations: &[f64],
        learners: &FoldLearners,
        run: &Run,
    ) -> Result<Option<Self>> {
        let ((features, shapes), folds) = (append_locations(learners, locations), &learners.folds);
        let indices = folds.subsample_rows((0..times.len() as u32).collect(), MAX_ROWS, 0);
        learners.sample.reserve_memory(indices.len(), ROW_RESERVE_BYTES)?;
        let build_row = |&row: &u32| HazardRow::new(times[row as usize], weights[row as usize]);
        let (rows, bins): (Vec<_>, _) =
            (indices.iter().map(build_row).collect(), features.select_rows(&indices));
        let create_booster = |fold: u8| {
            let (held_out_rows, training_rows) = (0..rows.len() as u32).partition(|&row| {
                folds.get_fold(indices[row as usize] as usize) == usize::from(fold)
            });
            let rng = Rng::new(folds.seed, StreamKey::CensoringHazard, fold.into());
            let (grower, hazards) =
                (HazardTreeGrower::new(&bins, &shapes, rng), vec![[1.0; CELL_COUNT]; rows.len()]);
            let (rows, features) = (&rows[..], &bins);
            HazardBooster {
                rows,
                features,
                grower,
                training_rows,
                held_out_rows,
                hazards,
                trees: vec![],
            }
        };
        let boosters = (0..folds.fold_count).map(create_booster).collect();
        let tree_count = select_tree_count(boosters, rows.len() as f64, run)?;
        // No row is in this fold, so the booster is trained on all.
        let mut booster = create_booster(folds.fold_count);
        booster.add_trees(tree_count, run)?;
        Ok((tree_count > 0).then_some(Self { trees: booster.trees, features }))
    }

    /// Returns the distribution of `row`.
    pub fn predict_row(&self, row: usize) -> RowHazard {
        let mut hazards = [1.0; CELL_COUNT];
        for tree in &self.trees {
            multiply_hazards(&mut hazards, tree.get_factors(&self.features, row));
        }
        hazards[CELL_COUNT - 1] = hazards[CELL_COUNT - 1].max(MIN_LAST_HAZARD);
        RowHazard(hazards)
    }
}

/// Returns the learners' features and the bins of `locations`, with their shapes.
fn append_locations(
    learners: &FoldLearners,
    locations: &[f64],
) -> (BinnedTable, Vec<FeatureShape>) {
    const BIN_COUNT: usize = 32;
    let mut sorted = locations.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let edges: Vec<f64> =
        (1..BIN_COUNT).map(|bin| sorted[bin * sorted.len() / BIN_COUNT]).collect();
    let find_bin = |location: &f64| edges.partition_point(|edge| edge < location) as u8;
    let mut features = learners.features.bins.clone();
    features.push_feature(&locations.iter().map(find_bin).collect::<Vec<_>>());
    let shapes = learners.features.schema.iter().map(|feature| FeatureShape {
        bin_count: feature.bin_count(),
        is_categorical: feature.is_categorical(),
    });
    (
        features,
        shapes.chain([FeatureShape { bin_count: BIN_COUNT, is_categorical: false }]).collect(),
    )
}

/// One row's distribution of the time, as the hazard of each cell.
pub(super) struct RowHazard(CellValues);

impl RowHazard {
    pub const UNIT: Self = Self([1.0; CELL_COUNT]);

    /// Returns the cumulative hazard of each cell between two times.
    fn integrate_cells(&self, start: f64, end: f64) -> [f64; CELL_COUNT] {
        let overlaps = compute_overlaps(start, end);
        from_fn(|cell| overlaps[cell] * f64::from(self.0[cell]))
    }

    /// Returns the probability that the time is at most `end`.
    pub fn compute_level(&self, end: f64) -> f64 {
        let cells = self.integrate_cells(0.0, end);
        -libm::expm1(-cells.iter().sum::<f64>())
    }

    /// Returns the quantile at `level` of the time, given that it lies in the range `times`.
    pub fn compute_quantile(&self, times: Censored, level: f64) -> f64 {
        let cells = self.integrate_cells(times.lower, times.upper);
        let level = level.clamp(MIN_LEVEL, 1.0 - MIN_LEVEL);
        let mut remaining = -libm::log1p(level * libm::expm1(-cells.iter().sum::<f64>()));
        let mut cell = find_cell(times.lower);
        while cell < CELL_COUNT - 1 && remaining > cells[cell] {
            (cell, remaining) = (cell + 1, remaining - cells[cell]);
        }
        (times.lower.max(EDGES[cell]) + remaining / f64::from(self.0[cell])).min(times.upper)
    }
}
