//! Saved joint models and predicted distributions: determinism, round trips and corrupted files.

use crate::base::rng::{Rng, StreamKey};
use crate::distribution::{Distribution, Query};
use crate::joint::{JointDistribution, JointRegressor, Target};
use crate::partition::{Center, PartitionParams};
use crate::persist::Saved;
use crate::{Column, Result, RowInfo, Run, Table};

/// Fits an amount, a class and a count that share a latent cause.
fn fit_model(center: Center, thread_count: usize) -> JointRegressor {
    let (rows, mut rng) = (0..200, Rng::new(1, StreamKey::Test, 0));
    let [x, cause, noise]: [Vec<f64>; 3] =
        std::array::from_fn(|_| rows.clone().map(|_| rng.next_uniform()).collect());
    let amount: Vec<f64> = rows.clone().map(|row| x[row] + cause[row]).collect();
    let class: Vec<u32> = rows.clone().map(|row| u32::from(cause[row] > noise[row])).collect();
    let count: Vec<f64> = rows.map(|row| (30.0 * cause[row] + 5.0 * noise[row]).floor()).collect();
    let targets = [
        Target::numeric("amount", &amount),
        Target::categorical("class", &class, vec!["no".into(), "yes".into()]),
        Target::numeric("count", &count),
    ];
    let params = PartitionParams { n_estimators: Some(4), center, ..PartitionParams::default() };
    let table = Table::new(vec![Column::floats("x", &x)]).unwrap();
    let run = Run::with_threads(thread_count);
    params.fit_joint(&table, &targets, RowInfo::default(), &run).unwrap()
}

fn predict_two_rows(model: &JointRegressor) -> Result<JointDistribution> {
    let table = Table::new(vec![Column::floats("x", &[0.2, 0.9])])?;
    model.predict_distribution(&table, &Run::with_threads(1))
}

#[test]
fn saved_bytes_do_not_depend_on_the_thread_count() {
    for center in [Center::Auto, Center::No] {
        let [serial, parallel] = [1, 3].map(|count| fit_model(center, count).to_bytes().unwrap());
        assert!(serial == parallel);
    }
}

#[test]
fn round_trips_preserve_results() {
    let (model, run) = (fit_model(Center::Auto, 1), &Run::with_threads(1));
    let expected = predict_two_rows(&model).unwrap();
    let loaded_model = JointRegressor::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let bytes = predict_two_rows(&loaded_model).unwrap().to_bytes().unwrap();
    let actual = JointDistribution::from_bytes(&bytes).unwrap();
    assert_eq!(actual.cov(run).unwrap(), expected.cov(run).unwrap());

    let marginal = expected.marginal("amount", run).unwrap();
    let bytes = marginal.select_rows(&[0, 1, 0, 1]).unwrap().to_bytes().unwrap();
    let query = Query::MeanAndQuantiles(&[0.1, 0.9]);
    let actual = Distribution::from_bytes(&bytes).unwrap().query(query, run).unwrap();
    assert_eq!(actual, marginal.query(query, run).unwrap().repeat(2));
}

#[test]
fn model_with_a_flipped_bit_is_rejected_or_safe_to_query() {
    let (mut rng, run) = (Rng::new(2, StreamKey::Test, 0), &Run::with_threads(1));
    let point: [(&str, &[f64]); 3] = [("amount", &[1.0]), ("class", &[1.0]), ("count", &[9.0])];
    let mut accepted_count = 0;
    for center in [Center::Auto, Center::No] {
        let original = fit_model(center, 1).to_bytes().unwrap();
        for _ in 0..1500 {
            let mut bytes = original.clone();
            bytes[rng.next_index(original.len())] ^= 1 << rng.next_index(8);
            let (contents, checksum) = bytes.split_last_chunk_mut().unwrap();
            *checksum = crc32fast::hash(contents).to_le_bytes();
            let Ok(model) = JointRegressor::from_bytes(&bytes) else { continue };
            let Ok(joint) = predict_two_rows(&model) else { continue };
            drop((joint.logpdf(&point, run), joint.cov(run), joint.sample(3, 0, run)));
            drop(joint.marginal("count", run).map(|marginal| marginal.hdr(0.5, run)));
            accepted_count += 1;
        }
    }
    assert!(accepted_count > 100, "only {accepted_count} models reached prediction");
}
