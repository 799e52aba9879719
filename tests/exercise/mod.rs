//! Loads a model of any type and calls its methods. The fuzzer and the tests share this.

use densewood::boosting::{BoostingClassifier, BoostingRegressor};
use densewood::causal::{CausalForest, CausalTree, Study};
use densewood::data::{IntegerType, Strided, Values};
use densewood::distribution::{Distribution, Operation, Query};
use densewood::honest::{HonestForest, HonestTree};
use densewood::joint::{Event, JointDistribution, JointRegressor};
use densewood::partition::{PartitionClassifier, PartitionRegressor};
use densewood::persist::{Envelope, Saved};
use densewood::{Column, Error, Result, RowInfo, Run, Table};

pub const HEADER_LENGTH: usize = 20;
pub const CHECKSUM_LENGTH: usize = 4;
/// The header's field for the length of the body.
const LENGTH_FIELD: std::ops::Range<usize> = 12..HEADER_LENGTH;

const BATCH_ROW_COUNT: usize = 70;
/// Of the models in `tests/saved`.
const TRAINING_ROW_COUNT: u32 = 400;
const Y: [f64; 5] = [0.0, 1.0, 2.0, 7.0, 1e6];
const LEVELS: [f64; 5] = [0.0, 1e-9, 0.3, 0.99, 1.0];

/// Returns `bytes` with a correct length and checksum, so that the reader reaches the payload.
pub fn repair_container(bytes: &[u8]) -> Vec<u8> {
    let Some(body_length) = bytes.len().checked_sub(HEADER_LENGTH + CHECKSUM_LENGTH) else {
        return bytes.to_vec();
    };
    let mut repaired = bytes[..HEADER_LENGTH + body_length].to_vec();
    repaired[LENGTH_FIELD].copy_from_slice(&(body_length as u64).to_le_bytes());
    repaired.extend(crc32fast::hash(&repaired).to_le_bytes());
    repaired
}

/// Loads the model in `bytes` and calls its methods, up to the first error.
pub fn load_and_exercise(bytes: &[u8]) -> Result<()> {
    let (envelope, run) = (Envelope::open(bytes)?, &Run::with_threads(1));
    match envelope.kind {
        PartitionRegressor::KIND => exercise_partition_regressor(envelope.model()?, run),
        PartitionClassifier::KIND => {
            let model: PartitionClassifier = envelope.model()?;
            let _ = (model.list_nodes(), model.summarize_forests(), model.center_round_count());
            let _ = model.score_novelty(&build_table(Y.len())?, run);
            assert_output_length(model.class_count(), |table| model.predict_proba(table, run))
        }
        JointRegressor::KIND => exercise_joint_regressor(&envelope.model()?, run),
        HonestTree::KIND => {
            let (model, table): (HonestTree, _) = (envelope.model()?, &build_table(Y.len())?);
            let _ = (model.leaves(), model.apply(table, run), model.estimate(table, run));
            model.reestimate(table, &Y, RowInfo::default(), run)?.predict(table, run).map(drop)
        }
        HonestForest::KIND => {
            let (model, table): (HonestForest, _) = (envelope.model()?, &build_table(Y.len())?);
            let _ = (model.apply(table, run), model.estimate(table, run));
            model.reestimate(table, &Y, RowInfo::default(), run)?.predict(table, run).map(drop)
        }
        CausalTree::KIND => {
            let (model, table): (CausalTree, _) = (envelope.model()?, &build_table(Y.len())?);
            let _ = (model.leaves(0.9), model.apply(table, run), model.estimate(table, run));
            exercise_study(model.study());
            assert_output_length(1, |table| model.predict(table, run))
        }
        CausalForest::KIND => {
            let model: CausalForest = envelope.model()?;
            let _ = model.estimate(&build_table(Y.len())?, run);
            exercise_study(model.study());
            assert_output_length(1, |table| model.predict(table, run))
        }
        BoostingRegressor::KIND => {
            let model: BoostingRegressor = envelope.model()?;
            assert_output_length(1, |table| model.predict(table, run))
        }
        BoostingClassifier::KIND => {
            let model: BoostingClassifier = envelope.model()?;
            assert_output_length(model.class_count(), |table| model.predict_proba(table, run))
        }
        JointDistribution::KIND => exercise_joint_distribution(&envelope.model()?, run),
        _ => exercise_distribution(&envelope.model()?, run),
    }
}

/// Calls `predict` on one row and on a batch, which use different tree traversals.
fn assert_output_length(
    column_count: usize,
    predict: impl Fn(&Table) -> Result<Vec<f64>>,
) -> Result<()> {
    for row_count in [1, BATCH_ROW_COUNT] {
        assert_eq!(predict(&build_table(row_count)?)?.len(), row_count * column_count);
    }
    Ok(())
}

fn exercise_study(study: &Study) {
    let keys: Vec<u32> = (0..TRAINING_ROW_COUNT).map(|row| row % 3).collect();
    let _ = (study.test_heterogeneity(), study.estimate_average_effect(None, 0.9));
    let _ = study.estimate_average_effect(Some(&keys), 0.9);
}

fn exercise_partition_regressor(mut model: PartitionRegressor, run: &Run) -> Result<()> {
    let table = &build_table(Y.len())?;
    let _ = (model.list_nodes(), model.summarize_forests(), model.center_round_count());
    let _ = (model.score_novelty(table, run), model.check_input(table, run));
    for row_count in [1, BATCH_ROW_COUNT] {
        let _ = model.predict_interval(&build_table(row_count)?, 0.5, run);
    }
    exercise_distribution(&model.predict_distribution(table, run)?, run)?;
    match model.reestimate(table, &Y, RowInfo::default(), run) {
        // `Y` can lie outside a declared support.
        Err(Error::Input(_)) if model.support().declared => {}
        result => result?,
    }
    model.predict(table, Query::Mean, run).map(drop)
}

fn exercise_joint_regressor(model: &JointRegressor, run: &Run) -> Result<()> {
    let table = &build_table(Y.len())?;
    let _ = (model.list_nodes(), model.summarize_forests(), model.center_round_count());
    let _ = (model.supports(), model.predict_mean(table, run));
    exercise_joint_distribution(&model.predict_distribution(table, run)?, run)
}

fn exercise_distribution(distribution: &Distribution, run: &Run) -> Result<()> {
    exercise_queries(distribution, run)?;
    let clip = Operation::Clip { lower: (-1.5).into(), upper: 2.5.into() };
    let negated = distribution.apply(Operation::Multiply((-0.5).into()), run)?;
    exercise_queries(&negated.apply(clip, run)?.apply(Operation::Exp, run)?, run)
}

fn exercise_queries(distribution: &Distribution, run: &Run) -> Result<()> {
    use Query::*;
    let y = &Y.into_iter().cycle().take(distribution.len()).collect::<Vec<_>>();
    let summaries = [Mean, Var, Mode, Quantiles(&LEVELS), Sample(2, 0), ExpectedShortfall(&LEVELS)];
    let at_points = [LogPdf(y), Cdf(y), Sf(y), Crps(y), Pit(y, 0), ExpectedExcess(y)];
    for query in summaries.into_iter().chain(at_points) {
        assert_eq!(distribution.query(query, run)?.len(), distribution.len() * query.width());
    }
    distribution.hdr(0.9, run)?;
    distribution.list_segments(run).map(drop)
}

fn exercise_joint_distribution(joint: &JointDistribution, run: &Run) -> Result<()> {
    let variables = joint.variables();
    let point: Vec<_> = variables.iter().map(|variable| (&variable.name[..], &Y[1..2])).collect();
    let _ = (joint.logpdf(&point, run), joint.mean(run), joint.cov(run), joint.sample(2, 0, run));
    for (variable, &(name, value)) in variables.iter().zip(&point) {
        let event =
            if variable.is_categorical() { Event::Among(&[0]) } else { Event::Between(&[0.0], &Y) };
        let _ = joint.probability(&[(name, event)], run);
        let _ = joint.given(&[(name, value)], run).and_then(|rest| rest.sample(1, 0, run));
        exercise_distribution(&joint.marginal(name, run)?, run)?;
    }
    Ok(())
}

/// Returns a table with the columns of the models in `tests/saved`. They are matched by position,
/// so that a model with corrupted column names still predicts.
fn build_table(row_count: usize) -> Result<Table<'static>> {
    const fn repeat_values<T: Copy>(values: [T; 5]) -> [[T; 5]; BATCH_ROW_COUNT / 5] {
        [values; BATCH_ROW_COUNT / 5]
    }
    macro_rules! cycle_values {
        ($values:expr) => {
            &const { &repeat_values($values) }.as_flattened()[..row_count]
        };
    }
    let days = Values::Integer {
        values: Strided::new(cycle_values!([19_723, 19_754, 0, 19_814, -25_567]), 1),
        validity: Some(cycle_values!([true, true, false, true, true])),
        integer_type: IntegerType::LocalTime,
        nanoseconds_per_unit: 86_400_000_000_000,
    };
    let towns = [Some("a"), Some("b"), Some("c"), Some("unseen"), None];
    Table::positional(vec![
        Column::floats("size", cycle_values!([-1.5, 0.0, 0.7, f64::NAN, 1e9])),
        Column::integers("rooms", cycle_values!([1, 2, 3, 4, 5])),
        Column::labels("town", towns.into_iter().cycle().take(row_count)),
        Column::new("day", days),
    ])
}
