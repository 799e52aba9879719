//! The facade through which `joint` uses this module. [`MarginalModel`] gives the regressor and
//! the classifier one interface, in which a class is its index and a prediction a [`Distribution`].

pub(crate) use super::blocks::plan_prediction_blocks;
use super::classifier::{ClassPredictor, ClassifierFit};
pub(crate) use super::honesty::HonestFit;
use super::in_bag::InBagState;
use super::novelty_fit::NoveltyHost;
use super::regressor::{RegressorFit, RowTransformer};
pub(crate) use super::report::list_tree_nodes;
pub(crate) use super::tuning::{compute_max_smoothing, draw_tuning_rows, search_smoothing};
use super::{
    ForestSummary, Importances, NodeReport, PartitionClassifier, PartitionParams,
    PartitionRegressor,
};
use crate::data::{RowSelection, Sample, Table};
use crate::density::LeafUpdate;
use crate::dependence::Dependence;
use crate::distribution::{Distribution, Support};
use crate::location::{ScoredRows, TransformedRows};
use crate::{Result, Run};

/// The model of one outcome given the features.
#[derive(Clone, Debug)]
pub(crate) enum MarginalModel {
    Regressor(Box<PartitionRegressor>),
    Classifier(Box<PartitionClassifier>),
}

/// One outcome's values in the rows of `sample`.
#[derive(Clone, Copy)]
pub(crate) struct MarginalTarget<'a> {
    pub name: &'a str,
    /// 0 for a numeric outcome.
    pub class_count: usize,
    pub y: &'a [f64],
    pub sample: &'a Sample,
}

/// The [`InBagState`] of either type of model.
pub(crate) enum MarginalInBagState {
    Regressor(InBagState<TransformedRows>),
    Classifier(InBagState<ScoredRows>),
}

/// A model bound to a validated table, of which it can predict any rows.
pub(crate) enum MarginalPredictor<'a> {
    Regressor(&'a PartitionRegressor, RowTransformer<'a>),
    Classifier(&'a PartitionClassifier, ClassPredictor<'a>),
}

impl MarginalTarget<'_> {
    pub fn is_categorical(&self) -> bool {
        self.class_count > 0
    }

    pub fn to_class_indices(self) -> Vec<u16> {
        self.y.iter().map(|&class| class as u16).collect()
    }
}

impl MarginalModel {
    pub fn equalizes_weight_tiers(&self) -> bool {
        match self {
            Self::Regressor(model) => model.equalizes_weight_tiers(),
            Self::Classifier(model) => model.equalizes_weight_tiers(),
        }
    }

    /// Fits `target` given `table`, on all rows of the sample: the caller applies honesty.
    pub fn fit(
        params: &PartitionParams,
        table: &Table,
        target: MarginalTarget,
        run: &Run,
    ) -> Result<(Self, MarginalInBagState)> {
        let MarginalTarget { name, class_count, y, sample } = target;
        if target.is_categorical() {
            let class_indices = &target.to_class_indices();
            let fit = ClassifierFit { params, table, class_indices, class_count, run };
            let (model, state) = fit.fit_partition(None, sample)?;
            Ok((Self::Classifier(model.into()), MarginalInBagState::Classifier(state)))
        } else {
            let fit = RegressorFit { params, table, name, y, recorded: None, analysis: None, run };
            let (model, state) = fit.fit_partition(None, sample)?;
            Ok((Self::Regressor(model.into()), MarginalInBagState::Regressor(state)))
        }
    }

    /// Keeps the trees, and estimates their leaves from the rows of `target`.
    pub fn reestimate(
        &mut self,
        table: &Table,
        target: MarginalTarget,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<()> {
        let MarginalTarget { name, y, sample, .. } = target;
        match self {
            Self::Regressor(model) => model.reestimate_sample(table, name, y, sample, update, run),
            Self::Classifier(model) => {
                model.reestimate_sample(table, target.to_class_indices(), sample, update, run)
            }
        }
    }

    /// Predicts `training_rows`, each from the trees for which it is out of bag. `state` must come
    /// from this model's fit.
    pub fn predict_out_of_bag(
        &self,
        state: &MarginalInBagState,
        training_rows: &[u32],
    ) -> Distribution {
        match (self, state) {
            (Self::Regressor(model), MarginalInBagState::Regressor(state)) => {
                model.predict_training_rows(state, training_rows)
            }
            (Self::Classifier(model), MarginalInBagState::Classifier(state)) => {
                model.predict_training_rows(state, training_rows)
            }
            _ => unreachable!("the in-bag state belongs to another type of model"),
        }
    }

    pub fn build_predictor<'a>(&'a self, table: &'a Table) -> Result<MarginalPredictor<'a>> {
        Ok(match self {
            Self::Regressor(model) => {
                MarginalPredictor::Regressor(model, model.build_transformer(table)?)
            }
            Self::Classifier(model) => {
                MarginalPredictor::Classifier(model, model.build_predictor(table)?)
            }
        })
    }

    pub fn score_novelty(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        match self {
            Self::Regressor(model) => model.score_novelty(table, run),
            Self::Classifier(model) => model.score_novelty(table, run),
        }
    }

    pub fn dependences(&self) -> &[Dependence] {
        match self {
            Self::Regressor(model) => model.dependences(),
            Self::Classifier(model) => model.dependences(),
        }
    }

    /// `None` for a categorical outcome.
    pub fn support(&self) -> Option<&Support> {
        match self {
            Self::Regressor(model) => Some(model.support()),
            Self::Classifier(_) => None,
        }
    }

    /// 0 for a numeric outcome.
    pub fn class_count(&self) -> usize {
        match self {
            Self::Regressor(_) => 0,
            Self::Classifier(model) => model.class_count(),
        }
    }

    /// The number of masses in one row's prediction.
    pub fn outcome_bin_count(&self) -> usize {
        match self {
            Self::Regressor(model) => model.outcome_bin_count(),
            Self::Classifier(model) => model.class_count(),
        }
    }

    pub fn importances(&self) -> &Importances {
        match self {
            Self::Regressor(model) => model.importances(),
            Self::Classifier(model) => model.importances(),
        }
    }

    pub fn summarize_forests(&self) -> Vec<ForestSummary> {
        match self {
            Self::Regressor(model) => model.summarize_forests(),
            Self::Classifier(model) => model.summarize_forests(),
        }
    }

    /// Returns the nodes of a single tree in preorder, each with its lowest and highest outcome.
    pub fn list_nodes(&self) -> Result<Vec<(NodeReport, [f64; 2])>> {
        let add_class_range = |node: NodeReport| {
            let classes = &node.outcome_bins[0];
            let range = [classes.first(), classes.last()]
                .map(|class| class.map_or(0.0, |&class| class as f64));
            (node, range)
        };
        Ok(match self {
            Self::Regressor(model) => model
                .list_nodes()?
                .into_iter()
                .map(|report| (report.node, [report.low, report.high]))
                .collect(),
            Self::Classifier(model) => {
                model.list_nodes()?.into_iter().map(add_class_range).collect()
            }
        })
    }

    pub fn center_round_count(&self) -> Option<usize> {
        match self {
            Self::Regressor(model) => model.center_round_count(),
            Self::Classifier(model) => model.center_round_count(),
        }
    }

    pub fn validate(&self) -> Result<()> {
        match self {
            Self::Regressor(model) => model.validate(),
            Self::Classifier(model) => model.validate(),
        }
    }
}

impl MarginalPredictor<'_> {
    /// Predicts `rows` of the table, on the calling thread.
    pub fn predict_rows(&self, rows: RowSelection) -> Result<Distribution> {
        match self {
            Self::Regressor(_, transformer) => transformer.predict_rows(rows),
            Self::Classifier(model, predictor) => Ok(Distribution::from_class_probabilities(
                predictor.predict_rows(rows)?,
                model.class_count(),
            )),
        }
    }

    /// Predicts `rows` of the table from the trees for which the corresponding `training_rows` are
    /// out of bag. The table's features may differ from those of the fit.
    pub fn predict_rows_out_of_bag(
        &self,
        rows: RowSelection,
        state: &MarginalInBagState,
        training_rows: &[u32],
    ) -> Result<Distribution> {
        Ok(match (self, state) {
            (Self::Regressor(model, transformer), MarginalInBagState::Regressor(state)) => model
                .build_distribution(
                    &transformer.transform_rows(rows)?,
                    state.build_oob_filter(training_rows),
                ),
            (Self::Classifier(model, predictor), MarginalInBagState::Classifier(state)) => model
                .build_distribution(
                    &predictor.score_rows(rows)?,
                    state.build_oob_filter(training_rows),
                ),
            _ => unreachable!("the in-bag state belongs to another type of model"),
        })
    }
}
