//! One forest of a regressor's mixture, trained on the outcome or on its standardized residual.

use std::ops::Range;
use std::sync::OnceLock;

use super::counts::convert_levels_to_counts;
use super::deviation_limit::DeviationScale;
use super::diffusion::{BinDiffusion, MAX_DIFFUSION};
use super::mean_tilt::{MAX_EXPONENT, TiltAxis};
use super::monotonic_counts::convert_levels_monotonically;
use super::scale_mixture::mix_over_scales;
use super::sharpening::{MAX_SHARPENING, RowLevels};
use super::{LinearSpline, OutcomeEncoding, RegressionData};
use crate::base::error::ensure;
use crate::data::BinnedTable;
use crate::density::{
    DensityForest, FeatureInfo, GrownForest, LeafDensityTable, SortedMassTable, TrainingData,
    includes_all_trees,
};
use crate::distribution::{MixtureComponent, Support};
use crate::location::TransformedRows;
use crate::outcome::OutcomeBins;
use crate::partition::validation::validate_forest;
use crate::partition::{ForestSummary, PartitionParams};
use crate::{Result, Run};

#[derive(Clone, Debug)]
pub(crate) struct ForestComponent {
    /// Whether the forest is trained on the standardized residual.
    pub centered: bool,
    pub outcome_bins: OutcomeBins,
    pub forest: DensityForest,
    pub smoothing: f64,
    /// The weight in the mixture.
    pub weight: f64,
    /// The minimum gain of a feature split and of an outcome split, unless `min_gain` is set.
    pub auto_min_gains: [f64; 2],
    /// The deviation past which an uncentered forest's masses are damped.
    pub deviation_limit: Option<f64>,
    /// The exponent of the mean tilt. Only a model without a location model has this.
    pub mean_tilt: Option<LinearSpline>,
    /// The time for which a centered forest's masses are diffused.
    pub diffusion: Option<f64>,
    /// The strength with which the masses are then sharpened.
    pub sharpening: Option<LinearSpline>,
    density_table: OnceLock<LeafDensityTable>,
    /// Only an uncentered forest under monotonic constraints uses this.
    sorted_table: OnceLock<SortedMassTable>,
}

impl ForestComponent {
    pub fn new(
        centered: bool,
        outcome_bins: OutcomeBins,
        forest: DensityForest,
        smoothing: f64,
        weight: f64,
    ) -> Self {
        let (auto_min_gains, density_table) = ([1.0; 2], OnceLock::new());
        Self {
            centered,
            outcome_bins,
            forest,
            smoothing,
            weight,
            auto_min_gains,
            deviation_limit: None,
            mean_tilt: None,
            diffusion: None,
            sharpening: None,
            density_table,
            sorted_table: OnceLock::new(),
        }
    }

    /// Returns the forest, and drops the cache that is derived from it.
    pub fn forest_mut(&mut self) -> &mut DensityForest {
        (self.density_table, self.sorted_table) = (OnceLock::new(), OnceLock::new());
        &mut self.forest
    }

    /// `density_table` must have been built from this forest with this `smoothing`.
    pub fn set_smoothing(&mut self, smoothing: f64, density_table: LeafDensityTable) {
        (self.smoothing, self.density_table) = (smoothing, density_table.into());
        self.sorted_table = OnceLock::new();
    }

    /// Returns each row's bin on the forest's one outcome axis.
    pub fn assign_outcome_bins(
        &self,
        encoding: &OutcomeEncoding,
        rows: &TransformedRows,
        y: &[f64],
    ) -> [Vec<u16>; 1] {
        let standardized_y = encoding.standardize_outcomes(rows, y, self.centered);
        [self.outcome_bins.assign_bins(&encoding.support, y, standardized_y.as_deref())]
    }

    /// Calls `work` with `data` in the form that the forest is trained on.
    pub fn with_training_data<T>(
        &self,
        encoding: &OutcomeEncoding,
        data: RegressionData,
        work: impl FnOnce(TrainingData) -> T,
    ) -> T {
        encoding.with_forest_rows(data, |data, _| {
            let outcome_bins = &self.assign_outcome_bins(encoding, data.rows, data.y);
            work(TrainingData { features: &data.rows.features, outcome_bins, sample: data.sample })
        })
    }

    /// Grows more trees in this component's space. Each index keys a tree's random stream.
    pub fn grow_trees(
        &self,
        encoding: &OutcomeEncoding,
        data: RegressionData,
        params: &PartitionParams,
        tree_indices: Range<usize>,
        run: &Run,
    ) -> Result<GrownForest> {
        let space = &self.forest.space;
        let mut limits = params.build_split_limits(space.splittable_count(), 1);
        limits.auto_min_gains = self.auto_min_gains;
        self.with_training_data(encoding, data, |data| {
            let bagging = params.build_bagging(data.sample, tree_indices);
            DensityForest::grow_trees(space, data, &limits, &bagging, run)
        })
    }

    /// Returns the unit of this forest's outcome in one of `rows`.
    pub(super) fn get_scale(&self, rows: &TransformedRows, row: usize) -> f64 {
        if self.centered { rows.location_scale[row][1] } else { 1.0 }
    }

    pub(super) fn diffuse_masses(&self, masses: &mut [f64], time: f64) {
        BinDiffusion::new(&self.outcome_bins.grid, &self.forest.space.axes[0], time)
            .diffuse_masses(masses);
    }

    /// Returns each row's masses over the bins, from the trees where `include_tree(tree, row)`, with
    /// every correction but the sharpening, which needs the rows' scales.
    pub(super) fn predict_masses(
        &self,
        features: &BinnedTable,
        include_tree: impl Fn(usize, u32) -> bool,
    ) -> Vec<f64> {
        let table =
            self.density_table.get_or_init(|| LeafDensityTable::new(&self.forest, self.smoothing));
        let mut masses = table.predict_masses(&self.forest, features, include_tree);
        if let Some(limit) = self.deviation_limit {
            DeviationScale::new(&self.outcome_bins.grid).apply_limit(&mut masses, limit);
        }
        if let Some(tilt) = &self.mean_tilt {
            TiltAxis::new(&self.outcome_bins.grid).apply_tilt(&mut masses, tilt);
        }
        if let Some(time) = self.diffusion {
            self.diffuse_masses(&mut masses, time);
        }
        masses
    }

    /// Returns this component of each row's mixture, from the trees where `include_tree(tree, row)`.
    pub fn predict_component(
        &self,
        encoding: &OutcomeEncoding,
        rows: &TransformedRows,
        include_tree: impl Fn(usize, u32) -> bool,
    ) -> MixtureComponent {
        let (tree_count, row_count) = (self.forest.trees.len(), rows.features.row_count());
        let mut masses = match encoding.monotonic_location.filter(|_| !self.centered) {
            Some(location) if includes_all_trees(tree_count, row_count, &include_tree) => {
                let predict = |features: &BinnedTable| self.predict_masses(features, |_, _| true);
                let build_table = || self.build_sorted_table(encoding, location, predict);
                self.sorted_table.get_or_init(build_table).predict_masses(&rows.features)
            }
            _ => self.predict_masses(&rows.features, include_tree),
        };
        if let Some(sharpening) = &self.sharpening {
            RowLevels::new(&self.outcome_bins.grid).apply_sharpening(
                &mut masses,
                |row| self.get_scale(rows, row),
                sharpening,
            );
        }
        if self.centered {
            mix_over_scales(&self.outcome_bins.grid, &mut masses, &rows.log_scale_variances);
        }
        let mut component = self.build_component(masses, self.weight, rows);
        encoding.apply_hurdle(&mut component, self.weight, rows);
        match (encoding.is_count, encoding.monotonic_location) {
            (false, _) => component,
            (true, None) => convert_levels_to_counts(&component),
            (true, Some(_)) => convert_levels_monotonically(&component),
        }
    }

    /// Builds a mixture component from `masses`, which sum to 1 in each row.
    pub fn build_component(
        &self,
        mut masses: Vec<f64>,
        weight: f64,
        rows: &TransformedRows,
    ) -> MixtureComponent {
        masses.iter_mut().for_each(|mass| *mass *= weight);
        let location_scale = if self.centered { rows.location_scale.clone() } else { vec![] };
        MixtureComponent { grid: self.outcome_bins.grid.clone(), masses, location_scale }
    }

    pub fn summarize(&self) -> ForestSummary {
        ForestSummary {
            centered: self.centered,
            weight: self.weight,
            smoothing: self.smoothing,
            tree_count: self.forest.trees.len(),
            leaf_count: self.forest.leaf_count(),
        }
    }

    pub fn validate(&self, support: &Support, features: &[FeatureInfo]) -> Result<()> {
        let Self { outcome_bins, forest, smoothing, weight, .. } = self;
        outcome_bins.validate(support)?;
        validate_forest(forest, features, *smoothing)?;
        let (axis, bin_count) = (&forest.space.axes[0], outcome_bins.grid.bin_count);
        ensure!(
            axis.is_ordered && axis.bin_count() == bin_count,
            Format,
            "a regressor's forest must have an ordered outcome axis of {bin_count} bins"
        );
        let limit = self.deviation_limit.unwrap_or(1.0);
        ensure!(limit >= 1.0, Format, "deviation_limit must be at least 1, got {limit}");
        self.mean_tilt.iter().try_for_each(|tilt| tilt.validate("mean_tilt", MAX_EXPONENT))?;
        self.sharpening
            .iter()
            .try_for_each(|spline| spline.validate("sharpening", MAX_SHARPENING))?;
        let time = self.diffusion.unwrap_or(0.0);
        let is_valid = (0.0..=MAX_DIFFUSION).contains(&time);
        ensure!(is_valid, Format, "diffusion must be in [0, {MAX_DIFFUSION}], got {time}");
        ensure!(*weight > 0.0, Format, "a mixture weight must be positive, got {weight}");
        Ok(())
    }
}
