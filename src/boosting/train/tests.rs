//! Checks that the choices made for speed do not change a tree or a model.

use super::BoosterConfig;
use super::bundles::FeatureBundles;
use super::grid::FeatureGrid;
use super::grower::{BoostedTreeGrower, BoostingContext};
use super::quantization::{Precision, Quantization, RowGradients};
use super::subsample::draw_in_bag_mask;
use crate::base::rng::{Rng, StreamKey};
use crate::boosting::{BoostingParams, EarlyStopping};
use crate::data::{Binning, Sample};
use crate::loss::{Derivatives, HessianType, Loss};
use crate::simd::assert_matches_scalar;
use crate::tree::RowStorage;
use crate::{RowInfo, Run, Table};

const FEATURE_COUNT: usize = 3;

/// Returns row-major features and outcomes.
fn generate_data(row_count: usize) -> (Vec<f64>, Vec<f64>) {
    let rng = &mut Rng::new(0, StreamKey::Test, 0);
    let x: Vec<f64> = (0..FEATURE_COUNT * row_count).map(|_| rng.next_uniform()).collect();
    let y = x.chunks(FEATURE_COUNT).map(|row| row[0] * row[1] + rng.next_uniform()).collect();
    (x, y)
}

#[test]
fn both_row_storages_grow_the_same_tree_on_every_isa() {
    // Enough rows for two shards, and not a multiple of 64.
    let row_count = 54_001;
    let (x, y) = generate_data(row_count);
    let (table, run) = (&Table::from_rows(&x, FEATURE_COUNT).unwrap(), &Run::with_threads(1));
    let sample = &Sample::new(row_count, RowInfo::default()).unwrap();
    let binning = Binning::fit(table, sample, 255, run).unwrap();
    let binned = &binning.encode_sample(table, sample, run).unwrap();
    let grids =
        &Vec::from_iter(binning.features().iter().map(|feature| FeatureGrid::new(feature, None)));
    let bundles = &FeatureBundles::new(binned, grids.clone(), run).unwrap();
    let in_bag_mask = &draw_in_bag_mask(sample, 0.8, &mut Rng::new(1, StreamKey::Test, 0));
    let gradients = RowGradients {
        derivatives: &Derivatives { gradients: y, ..Derivatives::default() },
        hessian_type: HessianType::Constant,
        weights: None,
        has_integer_weights: true,
        total_weight: row_count as f64,
    };
    let config = &BoosterConfig {
        loss: Loss::Squared,
        output_count: 1,
        learning_rate: 1.0,
        max_leaves: Some(20),
        max_depth: None,
        min_samples_leaf: 40.0,
        l2_regularization: 0.0,
        subsample: 0.8,
        features_per_split: 2,
        max_cells: None,
        monotonic_constraints: vec![],
        seed: 0,
    };

    let grow_tree = |precision, row_storage| {
        let context = BoostingContext {
            gradients,
            quantization: Quantization { precision, ..gradients.select_quantization(run).unwrap() },
            bundles,
            in_bag_mask,
            row_storage,
            rng: Rng::new(2, StreamKey::Test, 0),
            config,
            min_split_gain: 0.0,
            thread_count: 2,
            run,
        };
        let mut grower = BoostedTreeGrower::new(grids);
        let skeleton = grower.grow_tree(binned, context).unwrap();
        assert_eq!(skeleton.structure.leaf_count(), 20);
        let rows_by_leaf: Vec<Vec<u32>> = (0..20).map(&skeleton.list_leaf_rows).collect();
        (skeleton.structure, skeleton.split_gains, skeleton.leaf_ids, rows_by_leaf)
    };
    for precision in [Precision::PackedI64, Precision::PackedI128, Precision::FloatPair] {
        let from_row_lists = assert_matches_scalar(|| grow_tree(precision, RowStorage::RowLists));
        let from_leaf_ids = assert_matches_scalar(|| grow_tree(precision, RowStorage::LeafIds));
        assert!(from_row_lists == from_leaf_ids, "the trees differ for {precision:?}");
    }
}

#[test]
fn predictions_do_not_depend_on_the_isa_or_on_an_unreached_leaf_limit() {
    let (x, y) = generate_data(2000);
    let (table, run) = (&Table::from_rows(&x, FEATURE_COUNT).unwrap(), &Run::with_threads(1));
    for loss in [Loss::Squared, Loss::Absolute, Loss::Poisson] {
        let fit_and_predict = |max_leaves| {
            let params = BoostingParams {
                loss: Some(loss.into()),
                n_estimators: 5,
                max_leaves: Some(max_leaves),
                min_samples_leaf: Some(40.0),
                subsample: 0.8,
                early_stopping: EarlyStopping::No,
                ..BoostingParams::default()
            };
            let model = params.fit_regressor(table, &y, RowInfo::default(), None, run).unwrap();
            model.predict(table, run).unwrap()
        };
        // With AVX-512, these two limits select different row storages.
        let expected = assert_matches_scalar(|| fit_and_predict(256));
        assert_eq!(assert_matches_scalar(|| fit_and_predict(257)), expected);
    }
}
