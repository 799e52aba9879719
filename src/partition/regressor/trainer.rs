//! Grows and tunes a regressor's forests. A mixture starts with pilot trees on the outcome and on
//! the standardized residual; the remaining trees follow the weights that those earn out of bag.

use std::ops::Range;

use super::{ForestComponent, OutcomeEncoding, RegressionData};
use crate::base::bitset::BitSet;
use crate::data::{Censored, Feature, Sample};
use crate::density::{DensityForest, FeatureInfo, GrownForest, JointSpace, OutcomeAxis};
use crate::outcome::OutcomeBins;
use crate::partition::PartitionParams;
use crate::partition::tuning::{
    TuningSet, compute_auto_min_gains, compute_max_smoothing, draw_tuning_rows,
};
use crate::{Result, Run};

const MAX_TUNING_ROWS: usize = 3000;
const MAX_MIXTURE_ROWS: usize = 2000;
const MIN_CONDITIONAL_ROWS: usize = 200;
const PILOT_SMOOTHING: f64 = 3.0;

/// A component, with what only the fit needs.
pub(super) struct FittedComponent {
    pub component: ForestComponent,
    pub in_bag_masks: Vec<BitSet>,
    /// Each feature's gain in nats per row, summed over the trees.
    pub feature_gains: Vec<f64>,
}

pub(super) struct ForestTrainer<'a> {
    pub params: &'a PartitionParams,
    pub encoding: &'a OutcomeEncoding,
    pub features: Vec<FeatureInfo>,
    /// The table's features, then the derived ones.
    pub schema: &'a [Feature],
    pub priority_features: Vec<usize>,
    pub data: RegressionData<'a>,
    /// For a censored outcome, what was recorded of each row of the table.
    pub recorded: Option<&'a [Censored]>,
    /// The sample with extreme weights capped, for tuning.
    pub winsorized: &'a Sample,
    /// That of the location model, if there is one.
    pub overfit_ratio: Option<f64>,
    pub run: &'a Run,
}

impl ForestTrainer<'_> {
    pub fn fit_single_forest(&self, centered: bool) -> Result<Vec<FittedComponent>> {
        let mut components = vec![self.start_component(centered, 0..self.params.tree_count())?];
        self.tune_smoothing(&mut components)?;
        Ok(components)
    }

    /// Returns those of the uncentered and the centered forest that earn a positive weight.
    pub fn fit_mixture(&self) -> Result<Vec<FittedComponent>> {
        let tree_count = self.params.tree_count();
        let pilot_count = (tree_count / 4).max(1);
        let mut components = self.run.map([0, 1], |index| {
            self.start_component(index == 1, index * pilot_count..(index + 1) * pilot_count)
        })?;
        let pilots = [0, 1].map(|index| {
            let fitted = &components[index];
            (&fitted.component, &fitted.in_bag_masks[..])
        });
        let pilot_set = self.build_oob_set(&pilots.map(|(_, masks)| masks), MAX_MIXTURE_ROWS);
        let centered_weight =
            pilot_set.map_or(Ok(1.0), |set| set.tune_mixture_weight(pilots, self.run))?;
        components[0].component.weight = 1.0 - centered_weight;
        components[1].component.weight = centered_weight;
        components.retain(|fitted| fitted.component.weight > 0.0);

        let mut next_index = 2 * pilot_count;
        let tasks = components.iter_mut().map(|fitted| {
            let target_count = (fitted.component.weight * tree_count as f64).round() as usize;
            let tree_indices = next_index..next_index + target_count.saturating_sub(pilot_count);
            next_index = tree_indices.end;
            (fitted, tree_indices)
        });
        self.run.for_each(tasks, |(fitted, tree_indices)| self.add_trees(fitted, tree_indices))?;
        self.tune_smoothing(&mut components)?;
        Ok(components)
    }

    fn tune_smoothing(&self, components: &mut [FittedComponent]) -> Result<()> {
        let &Self { params, encoding, data, run, .. } = self;
        if params.smoothing.is_some() {
            return Ok(());
        }
        let tuning_set = &self.build_tuning_set();
        let max_smoothing = compute_max_smoothing(self.overfit_ratio, self.winsorized);
        run.for_each(&mut *components, |FittedComponent { component, in_bag_masks, .. }| {
            if params.has_out_of_bag_rows(data.sample) {
                let mut max_smoothing = max_smoothing;
                if let Some(conditional_set) = self.build_conditional_set(tuning_set) {
                    conditional_set.tune_smoothing(component, in_bag_masks, max_smoothing, run)?;
                    max_smoothing = component.smoothing;
                }
                tuning_set.tune_smoothing(component, in_bag_masks, max_smoothing, run)?;
            } else {
                component.smoothing = component.with_training_data(encoding, data, |data| {
                    params.cross_validate_smoothing(&component.forest.space, data, run)
                })?;
            }
            self.fit_corrections(component, in_bag_masks, &tuning_set.rows)
        })?;
        self.fit_sharpening(components)
    }

    /// Bins the outcome or the standardized residual, and grows the first trees on it.
    fn start_component(
        &self,
        centered: bool,
        tree_indices: Range<usize>,
    ) -> Result<FittedComponent> {
        let (params, RegressionData { rows, y, sample }) = (self.params, self.data);
        let standardized_y = self.encoding.standardize_outcomes(rows, y, centered);
        let (outcome_bins, volumes) = OutcomeBins::fit_with_features(
            &self.encoding.support,
            y,
            standardized_y.as_deref(),
            sample.weights(),
            params.build_binning_rule(),
            Some(&rows.features),
        );
        let space = JointSpace {
            excluded_features: vec![],
            significant_deviance: match centered {
                true => f64::INFINITY,
                false => params.compute_significant_deviance(self.winsorized),
            },
            features: self.features.clone(),
            priority_features: self.priority_features.clone(),
            axes: vec![OutcomeAxis::new(&volumes, true).with_measure(params.measure)],
        };
        let forest = DensityForest::new(match self.encoding.monotonic_location {
            Some(location) if !centered => space.exclude_features(|feature| feature != location),
            _ => space.exclude_features(|feature| self.schema[feature].is_constrained()),
        });
        let smoothing = params.smoothing.unwrap_or(PILOT_SMOOTHING);
        let mut component = ForestComponent::new(centered, outcome_bins, forest, smoothing, 1.0);
        component.auto_min_gains = compute_auto_min_gains(self.overfit_ratio, self.winsorized)
            .map(|gain| gain * params.get_min_gain_factor());
        let feature_gains = vec![0.0; self.features.len()];
        let mut fitted = FittedComponent { component, in_bag_masks: vec![], feature_gains };
        self.add_trees(&mut fitted, tree_indices)?;
        Ok(fitted)
    }

    fn add_trees(&self, fitted: &mut FittedComponent, tree_indices: Range<usize>) -> Result<()> {
        let &Self { params, encoding, data, run, .. } = self;
        let GrownForest { forest, in_bag_masks, feature_gains } =
            fitted.component.grow_trees(encoding, data, params, tree_indices, run)?;
        fitted.component.forest_mut().append_trees(forest);
        fitted.in_bag_masks.extend(in_bag_masks);
        fitted.feature_gains.iter_mut().zip(feature_gains).for_each(|(sum, gain)| *sum += gain);
        Ok(())
    }

    fn build_tuning_set(&self) -> TuningSet {
        let rows = draw_tuning_rows(self.data.sample, MAX_TUNING_ROWS, self.params.seed);
        TuningSet::new(self.encoding, RegressionData { sample: self.winsorized, ..self.data }, rows)
            .with_ranges(self.recorded, self.data.sample)
    }

    /// Returns a set of at most `max_count` rows, each out of bag for some tree of every forest, if there
    /// are any. Any other row would be predicted by the base measure, whatever the forest has learned.
    pub(super) fn build_oob_set(
        &self,
        forest_masks: &[&[BitSet]],
        max_count: usize,
    ) -> Option<TuningSet> {
        let mut rows = draw_tuning_rows(self.data.sample, 2 * max_count, self.params.seed);
        let is_oob =
            |masks: &[BitSet], row: u32| masks.iter().any(|mask| !mask.contains(row as usize));
        rows.retain(|&row| forest_masks.iter().all(|masks| is_oob(masks, row)));
        rows.truncate(max_count);
        let data = RegressionData { sample: self.winsorized, ..self.data };
        (!rows.is_empty()).then(|| {
            TuningSet::new(self.encoding, data, rows).with_ranges(self.recorded, data.sample)
        })
    }

    /// Returns the set of other rows, if one atom has most of `tuning_set` and there is no hurdle. That
    /// atom would otherwise choose a smoothing that flattens the distribution of the other values.
    fn build_conditional_set(&self, tuning_set: &TuningSet) -> Option<TuningSet> {
        let data = RegressionData { sample: self.winsorized, ..self.data };
        let is_dominant = |atom: &f64| {
            2 * tuning_set.y.iter().filter(|&y| y == atom).count() > tuning_set.y.len()
        };
        let atoms = &self.encoding.support.atoms;
        let atom_index =
            atoms.iter().position(is_dominant).filter(|_| self.overfit_ratio.is_none())?;
        let rows = self.draw_rows_where(|y| y != atoms[atom_index], MAX_TUNING_ROWS);
        (rows.len() >= MIN_CONDITIONAL_ROWS).then(|| TuningSet {
            excluded_atom_index: Some(atom_index),
            ..TuningSet::new(self.encoding, data, rows).with_ranges(self.recorded, data.sample)
        })
    }

    /// Draws at most `max_count` of the rows whose outcome `is_included`, in increasing order.
    pub(super) fn draw_rows_where(
        &self,
        is_included: impl Fn(f64) -> bool,
        max_count: usize,
    ) -> Vec<u32> {
        let RegressionData { y, sample, .. } = self.data;
        let mut rows = draw_tuning_rows(sample, y.len(), self.params.seed);
        rows.retain(|&row| is_included(y[row as usize]));
        rows.truncate(max_count);
        rows.sort_unstable();
        rows
    }
}
