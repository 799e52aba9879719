//! A fitted partition classifier and its predictions.

use std::sync::OnceLock;

use super::ScoreBlend;
use crate::base::error::{bail, ensure};
use crate::data::monotonic::has_constraints;
use crate::data::{BinnedTable, Binning, EncodingPlan, Feature, RawRows, Sample, Table};
use crate::density::{
    DensityForest, FeatureInfo, LeafDensityTable, SortedMassTable, includes_all_trees,
};
use crate::dependence::Dependence;
use crate::distribution::Distribution;
use crate::location::{ClassScoreModel, MAX_SCORE_COUNT, ScoredRows};
use crate::partition::blocks::plan_prediction_blocks;
use crate::partition::in_bag::InBagState;
use crate::partition::novelty_fit::NoveltyHost;
use crate::partition::report::list_tree_nodes;
use crate::partition::validation::validate_forest;
use crate::partition::{ForestSummary, Importances, LeafCounts, NodeReport, NoveltyModel};
use crate::{Result, Run, limits};

/// The conditional probabilities of classes `0..class_count`, fitted by
/// [`PartitionParams::fit_classes`](crate::partition::PartitionParams::fit_classes).
#[derive(Clone, Debug)]
pub struct PartitionClassifier {
    pub(crate) binning: Binning,
    pub(crate) class_scores: Option<ClassScoreModel>,
    pub(crate) forest: DensityForest,
    pub(crate) smoothing: f64,
    /// `None` predicts with the forest alone.
    pub(crate) blend: Option<ScoreBlend>,
    pub(crate) importances: Importances,
    pub(crate) novelty: NoveltyModel<Self>,
    pub(crate) density_table: OnceLock<LeafDensityTable>,
    /// Only a model with monotonic constraints uses this.
    pub(crate) sorted_table: OnceLock<SortedMassTable>,
    pub(crate) encoding_plan: OnceLock<EncodingPlan>,
}

impl NoveltyHost for PartitionClassifier {
    type Rows = ScoredRows;

    fn predict_training_rows(
        &self,
        state: &InBagState<ScoredRows>,
        training_rows: &[u32],
    ) -> Distribution {
        let rows = state.rows.select_rows(training_rows, self.class_count());
        self.build_distribution(&rows, state.build_oob_filter(training_rows))
    }

    fn get_binning(&self) -> &Binning {
        &self.binning
    }

    fn get_novelty(&self) -> &NoveltyModel<Self> {
        &self.novelty
    }

    fn get_novelty_mut(&mut self) -> &mut NoveltyModel<Self> {
        &mut self.novelty
    }

    fn get_importances(&self) -> &[f64] {
        &self.importances.overall
    }
}

/// Validates `codes`, one for each row of the table, and returns those of the sample's rows.
pub(crate) fn gather_class_indices(
    codes: &[u32],
    class_count: usize,
    sample: &Sample,
) -> Result<Vec<u16>> {
    limits::validate_count("classes", class_count, limits::MAX_CLASSES)?;
    sample.validate_length("y", codes.len())?;
    // A fit holds a few matrices of scores or probabilities, with a column for each class.
    sample
        .reserve_memory((sample.len() * class_count).min(MAX_SCORE_COUNT), 3 * size_of::<f64>())?;
    let codes = sample.gather_values(codes);
    if let Some(index) = codes.iter().position(|&code| code as usize >= class_count) {
        let (row, code) = (sample.rows().get(index), codes[index]);
        bail!(Input, "y is class {code} at row {row}, but there are {class_count} classes");
    }
    Ok(codes.iter().map(|&code| code as u16).collect())
}

crate::data::impl_check_input!(PartitionClassifier, binning);

impl PartitionClassifier {
    /// Returns the distributions of `rows` under the main model, from the trees where
    /// `include_tree(0, tree, row)`.
    pub(crate) fn build_distribution(
        &self,
        rows: &ScoredRows,
        include_tree: impl Fn(usize, usize, u32) -> bool,
    ) -> Distribution {
        let probabilities =
            self.compute_probabilities(rows, |tree, row| include_tree(0, tree, row));
        Distribution::from_class_probabilities(probabilities, self.class_count())
    }

    /// Returns each row's probability of each class, row-major.
    pub fn predict_proba(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        let (predictor, class_count) =
            (self.build_probability_predictor(table)?, self.class_count());
        let blocks = plan_prediction_blocks(table.row_count(), class_count, run);
        blocks.fill_matrix(class_count, run, |rows, output| {
            output.copy_from_slice(&predictor.predict_rows(rows.into())?);
            Ok(())
        })
    }

    /// Returns, for each row, how far it is treated as unlike the training rows, from 0 to 1.
    pub fn score_novelty(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        self.novelty.score_table(&self.binning, table, run)
    }

    /// The dependence that the fit found among the training rows.
    pub fn dependences(&self) -> &[Dependence] {
        &self.novelty.dependences
    }

    /// The number of classes.
    pub fn class_count(&self) -> usize {
        self.forest.space.axes[0].bin_count()
    }

    /// The names of the features, in training order.
    pub fn feature_names(&self) -> Vec<&str> {
        self.binning.features().iter().map(|feature| feature.name.as_str()).collect()
    }

    /// The feature importances.
    pub fn importances(&self) -> &Importances {
        &self.importances
    }

    /// Describes the forest. Its weight is the exponent of its probabilities in the blend.
    pub fn summarize_forests(&self) -> Vec<ForestSummary> {
        vec![ForestSummary {
            centered: self.class_scores.is_some(),
            weight: self.blend.as_ref().map_or(1.0, |blend| blend.forest_weight),
            smoothing: self.smoothing,
            tree_count: self.forest.trees.len(),
            leaf_count: self.forest.leaf_count(),
        }]
    }

    /// The number of boosting rounds in the score model; `None` if there is none.
    pub fn center_round_count(&self) -> Option<usize> {
        self.class_scores.as_ref().map(ClassScoreModel::round_count)
    }

    /// Returns the nodes of a single tree, internal ones included, in preorder. An outcome bin is
    /// a class.
    pub fn list_nodes(&self) -> Result<Vec<NodeReport>> {
        let schema: Vec<_> =
            iter_schema(&self.binning, self.class_scores.as_ref()).cloned().collect();
        list_tree_nodes(&self.forest, &schema, self.smoothing)
    }

    /// Applies the score model to binned rows.
    pub(crate) fn score_rows(&self, mut features: BinnedTable, raw: RawRows) -> ScoredRows {
        let scores = self
            .class_scores
            .as_ref()
            .map_or(vec![], |model| model.transform_rows(&mut features, raw));
        ScoredRows { features, scores }
    }

    /// Bins and scores the sample's rows, on which the score model was not trained.
    pub(crate) fn transform_rows(
        &self,
        table: &Table,
        sample: &Sample,
        run: &Run,
    ) -> Result<ScoredRows> {
        let (encoder, rows) = (self.binning.build_encoder(table)?, sample.rows());
        let blocks =
            plan_prediction_blocks(rows.len(), self.class_count(), run).map(run, |block| {
                let rows = rows.slice_rows(block.start, block.len());
                Ok(self.score_rows(encoder.encode_rows(rows, run)?, RawRows::new(&encoder, rows)))
            })?;
        let scores = blocks.iter().flat_map(|block| &block.scores).copied().collect();
        let features = blocks.into_iter().map(|block| block.features).collect();
        Ok(ScoredRows { features: BinnedTable::concat_rows(features), scores })
    }

    /// Returns the probabilities of `rows`, from the trees where `include_tree(tree, row)`.
    pub(crate) fn compute_probabilities(
        &self,
        rows: &ScoredRows,
        include_tree: impl Fn(usize, u32) -> bool,
    ) -> Vec<f64> {
        if let Some(blend) = self.blend.as_ref().filter(|blend| blend.ignores_forest()) {
            return blend.convert_scores(&rows.scores, self.class_count());
        }
        let table =
            self.density_table.get_or_init(|| LeafDensityTable::new(&self.forest, self.smoothing));
        let (forest, features) = (&self.forest, &rows.features);
        let is_monotonic = self
            .class_scores
            .as_ref()
            .is_some_and(|model| has_constraints(&model.derived_features));
        let mut probabilities = if is_monotonic
            && includes_all_trees(forest.trees.len(), features.row_count(), &include_tree)
        {
            let predict =
                |features: &BinnedTable| table.predict_masses(forest, features, |_, _| true);
            // The derived feature is the probability of class 0.
            let build_table = || {
                SortedMassTable::new(&forest.space, self.binning.features().len(), &[1, 0], predict)
            };
            self.sorted_table.get_or_init(build_table).predict_masses(features)
        } else {
            table.predict_masses(forest, features, include_tree)
        };
        if let Some(blend) = &self.blend {
            blend.apply(&mut probabilities, &rows.scores, self.class_count());
        }
        probabilities
    }

    pub(crate) fn set_leaf_counts(&mut self, counts: LeafCounts) {
        counts.into_iter().for_each(|forest_counts| self.forest.set_leaf_counts(forest_counts));
        (self.blend, self.density_table, self.sorted_table) =
            (None, OnceLock::new(), OnceLock::new());
        self.encoding_plan = OnceLock::new();
    }

    /// Fails unless a loaded model is safe to predict with.
    pub(crate) fn validate(&self) -> Result<()> {
        self.binning.validate()?;
        let features = build_feature_infos(&self.binning, self.class_scores.as_ref());
        validate_forest(&self.forest, &features, self.smoothing)?;
        let is_ordered = self.forest.space.axes[0].is_ordered;
        ensure!(!is_ordered, Format, "a classifier's outcome axis must be unordered");
        if let Some(model) = &self.class_scores {
            model.validate(&self.binning, self.class_count())?;
        }
        if let Some(blend) = &self.blend {
            ensure!(self.class_scores.is_some(), Format, "a blend requires a score model");
            blend.validate(self.class_count())?;
        }
        self.novelty.validate(&self.binning, |model| {
            model.validate()?;
            let (actual, expected) = (model.class_count(), self.class_count());
            ensure!(
                actual == expected,
                Format,
                "a blocked model has {actual} classes, not {expected}"
            );
            Ok((&model.binning, &model.novelty))
        })?;
        self.importances.validate(self.binning.features().len())
    }
}

/// Yields the features that the forest splits on: the table's, then the derived ones.
fn iter_schema<'a>(
    binning: &'a Binning,
    class_scores: Option<&'a ClassScoreModel>,
) -> impl Iterator<Item = &'a Feature> {
    binning
        .features()
        .iter()
        .chain(class_scores.into_iter().flat_map(|model| &model.derived_features))
}

pub(super) fn build_feature_infos(
    binning: &Binning,
    class_scores: Option<&ClassScoreModel>,
) -> Vec<FeatureInfo> {
    iter_schema(binning, class_scores).map(FeatureInfo::from_feature).collect()
}
