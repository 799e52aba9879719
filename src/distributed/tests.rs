use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::*;
use crate::base::rng::{Rng, StreamKey};
use crate::data::gather_rows;
use crate::distribution::Query;
use crate::honest::HonestForestParams;
use crate::partition::PartitionParams;
use crate::persist::Saved;
use crate::{Column, Error, RowInfo, Run, Table};

const ROW_COUNT: usize = 3_000;
const SAMPLE_ROWS: f64 = 1_000.0;
const ROLES: [RowRole; 4] = [RowRole::Pilot, RowRole::Tuning, RowRole::Growth, RowRole::Estimation];

fn build_partition_params(honest: bool) -> PartitionParams {
    PartitionParams { n_estimators: Some(6), honest, ..Default::default() }
}

fn build_honest_params() -> DistributedParams {
    DistributedParams::HonestForest(HonestForestParams { n_estimators: 16, ..Default::default() })
}

fn build_table(x: &[f64]) -> Table<'_> {
    Table::new(vec![Column::floats("x", x)]).unwrap()
}

fn summarize_rows(row_count: u64) -> DatasetSummary {
    DatasetSummary { row_count, unit_count: row_count, bucket_row_counts: None }
}

/// Returns `value` as another process receives it.
fn transmit<T: Serialize + DeserializeOwned>(value: &T) -> T {
    decode_message(&encode_message(value).unwrap()).unwrap()
}

/// A fit up to its shared state, of an outcome that is 1 with probability x and otherwise 0.
struct TestFit {
    x: Vec<f64>,
    y: Vec<f64>,
    sampler: RowSampler,
    state: DistributedState,
    run: Run,
}

impl TestFit {
    fn new(params: &DistributedParams) -> Self {
        let (mut rng, run) = (Rng::new(1, StreamKey::Test, 0), Run::with_threads(1));
        let x: Vec<f64> = (0..ROW_COUNT).map(|_| rng.next_uniform()).collect();
        let y: Vec<f64> = x.iter().map(|&x| f64::from(rng.next_uniform() < x)).collect();
        let sampler = RowSampler::new(params, &summarize_rows(ROW_COUNT as u64), SAMPLE_ROWS);
        let sampler = transmit(&sampler.unwrap());
        let keys = RowKeys { first_row: 0, row_count: ROW_COUNT, group_hashes: None };
        let rows = sampler.select_rows(RowRole::Pilot, keys);
        let (pilot_x, pilot_y) = (gather_rows(&x, &rows), gather_rows(&y, &rows));
        let (table, info) = (&build_table(&pilot_x), RowInfo::default());
        let pilot = PilotData { table, y: &pilot_y, info, outcome_range: [0.0, 1.0] };
        let state = transmit(&DistributedState::fit(params, pilot, &sampler, &run).unwrap());
        Self { x, y, sampler, state, run }
    }

    fn bin_shard(&self, role: RowRole, shard: Range<usize>) -> BinnedShard {
        let keys =
            RowKeys { first_row: shard.start as u64, row_count: shard.len(), group_hashes: None };
        let table = &build_table(&self.x[shard.clone()]);
        let data = ShardData { table, y: &self.y[shard], weights: None, keys };
        let rows = self.sampler.select_rows(role, keys);
        transmit(&self.state.bin_rows(data, &rows, &self.run).unwrap())
    }

    fn bin_shards(&self, role: RowRole, shard_size: usize) -> Vec<BinnedShard> {
        let starts = (0..ROW_COUNT).step_by(shard_size);
        starts.map(|start| self.bin_shard(role, start..start + shard_size)).collect()
    }

    /// Runs the remaining steps, on shards of `shard_size` rows and batches of `batch_size` trees.
    fn finish(&self, shard_size: usize, batch_size: usize) -> FittedForest {
        let [growth_rows, tuning_rows] = [RowRole::Growth, RowRole::Tuning].map(|role| {
            let shards = self.bin_shards(role, shard_size);
            BinnedShard::concat(&shards.iter().collect::<Vec<_>>()).unwrap()
        });
        let (mut state, tree_count) = (self.state.clone(), self.state.tree_count());
        for start in (0..tree_count).step_by(batch_size) {
            let indices = start..tree_count.min(start + batch_size);
            let batch = self.state.grow_trees(&growth_rows, indices, &self.run).unwrap();
            state.append_trees(transmit(&batch)).unwrap();
        }
        let state = transmit(&state);
        assert!(self.sampler.needs_estimation_pass());
        let counts = (self.bin_shards(RowRole::Estimation, shard_size).iter())
            .map(|rows| state.count_rows(rows, &self.run).unwrap())
            .reduce(|total, counts| total.iter().zip(counts).map(|(a, b)| a + b).collect());
        state.finish(counts.as_deref(), &tuning_rows, &self.run).unwrap()
    }
}

fn predict_means(forest: &FittedForest, x: &[f64]) -> Vec<f64> {
    let (table, run) = (&build_table(x), &Run::with_threads(1));
    match forest {
        FittedForest::Regressor(model) => model.predict(table, Query::Mean, run).unwrap(),
        FittedForest::Classifier(model) => {
            model.predict_proba(table, run).unwrap().into_iter().skip(1).step_by(2).collect()
        }
        FittedForest::HonestForest(model) => model.predict(table, run).unwrap(),
    }
}

fn encode_forest(forest: &FittedForest) -> Vec<u8> {
    match forest {
        FittedForest::Regressor(model) => model.to_bytes().unwrap(),
        FittedForest::Classifier(model) => model.to_bytes().unwrap(),
        FittedForest::HonestForest(model) => model.to_bytes().unwrap(),
    }
}

#[test]
fn fit_recovers_the_true_mean_and_does_not_depend_on_shard_or_batch_size() {
    let x: Vec<f64> = (0..100).map(|step| f64::from(step) / 100.0).collect();
    for params in [
        DistributedParams::Regressor(build_partition_params(false)),
        DistributedParams::Regressor(build_partition_params(true)),
        DistributedParams::Classifier(build_partition_params(false)),
        build_honest_params(),
    ] {
        let fit = TestFit::new(&params);
        let forest = fit.finish(ROW_COUNT, 100);
        let means = predict_means(&forest, &x);
        let error = means.iter().zip(&x).map(|(mean, x)| (mean - x).abs()).sum::<f64>() / 100.0;
        // Predicting the overall mean has an error of 0.25.
        assert!(error < 0.1, "mean absolute error {error} with {params:?}");
        // All counts are integers, so their sums are exact in any order.
        assert!(encode_forest(&fit.finish(1_000, 4)) == encode_forest(&forest), "{params:?}");
    }
}

#[test]
fn roles_have_bounded_sizes_and_disjoint_groups() {
    const LARGE_ROW_COUNT: u64 = 200_000;
    for (group_size, honest) in [(1, false), (1, true), (400, false), (400, true)] {
        let params = DistributedParams::Regressor(PartitionParams {
            seed: 42,
            ..build_partition_params(honest)
        });
        let groups: Vec<u64> = (0..LARGE_ROW_COUNT).map(|row| row / group_size).collect();
        let group_hashes = (group_size > 1).then_some(&groups[..]);
        let summary = DatasetSummary {
            row_count: LARGE_ROW_COUNT,
            unit_count: LARGE_ROW_COUNT / group_size,
            bucket_row_counts: group_hashes.map(|hashes| count_bucket_rows(42, hashes)),
        };
        let sampler = RowSampler::new(&params, &summary, 20_000.0).unwrap();
        let keys = RowKeys { first_row: 0, row_count: groups.len(), group_hashes };
        let rows = ROLES.map(|role| sampler.select_rows(role, keys));

        for (rows, expected) in rows.iter().zip([5_000.0, 4_000.0, 20_000.0]) {
            assert!((rows.len() as f64 / expected - 1.0).abs() < 0.05, "{} rows", rows.len());
        }
        let min_fraction = if honest && group_size > 1 { 0.45 } else { 0.65 };
        assert!(rows[3].len() as f64 > min_fraction * LARGE_ROW_COUNT as f64);
        let [pilot, tuning, growth, estimation] =
            rows.map(|rows| HashSet::<u64>::from_iter(gather_rows(&groups, &rows)));
        assert!([&tuning, &growth, &estimation].iter().all(|other| pilot.is_disjoint(other)));
        assert!(tuning.is_disjoint(&growth) && tuning.is_disjoint(&estimation));
        assert!(if honest {
            growth.is_disjoint(&estimation)
        } else {
            growth.is_subset(&estimation)
        });
    }
}

#[track_caller]
fn assert_error_contains<T>(result: Result<T, Error>, expected: &str) {
    let message = result.err().expect("the call succeeded").to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn too_small_datasets_are_rejected() {
    let params = DistributedParams::Regressor(build_partition_params(false));
    assert_error_contains(RowSampler::new(&params, &summarize_rows(0), 1e3), "at least 1 row");
    let bucket_row_counts = Some(count_bucket_rows(params.get_seed(), &[1, 2, 3, 3]));
    let summary = DatasetSummary { row_count: 4, unit_count: 3, bucket_row_counts };
    assert_error_contains(RowSampler::new(&params, &summary, 1e3), "at least 4 groups, got 3");
}

#[test]
fn steps_out_of_order_are_rejected() {
    let fit = TestFit::new(&build_honest_params());
    let (rows, run) = (&fit.bin_shard(RowRole::Growth, 0..ROW_COUNT), &fit.run);
    let mut state = fit.state.clone();
    assert_error_contains(state.grow_trees(rows, 0..17, run), "within 0..16");
    assert_error_contains(state.count_rows(rows, run), "all 16 trees must be appended, got 0");
    let late_batch = state.grow_trees(rows, 1..2, run).unwrap();
    assert_error_contains(state.append_trees(late_batch), "start at tree 0, got 1");
    state.append_trees(state.grow_trees(rows, 0..16, run).unwrap()).unwrap();
    assert_error_contains(state.finish(Some(&[1.0]), rows, run), "counts must have");
}

#[test]
fn invalid_shards_are_rejected() {
    let fit = TestFit::new(&DistributedParams::Classifier(build_partition_params(false)));
    let table = &build_table(&[0.1, 0.2]);
    let keys = RowKeys { first_row: 0, row_count: 2, group_hashes: None };
    let bin_rows = |y: &[f64], rows: &[u32]| {
        fit.state.bin_rows(ShardData { table, y, weights: None, keys }, rows, &fit.run)
    };
    assert_error_contains(bin_rows(&[0.0], &[0]), "y has 1 rows");
    assert_error_contains(bin_rows(&[0.0, 1.0], &[]), "must not be empty");
    assert_error_contains(bin_rows(&[0.0, 1.0], &[2]), "below 2, got 2");
    assert_error_contains(bin_rows(&[0.0, 2.0], &[1]), "class indices below 2");
}

#[test]
fn message_from_another_release_is_rejected() {
    let bytes = postcard::to_stdvec(&("0.0.1", 7u8)).unwrap();
    assert_error_contains(decode_message::<u8>(&bytes), "message from 0.0.1");
}
