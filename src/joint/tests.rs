//! Tests of the outcome layout, and of identities that a fitted joint distribution must satisfy.

use std::sync::Arc;

use super::{Event, JointDistribution, OutcomeLayout, OutcomeVariable, Target};
use crate::base::rng::{Rng, StreamKey};
use crate::distribution::Query;
use crate::partition::{Center, PartitionParams};
use crate::{Column, Error, RowInfo, Run, Table};

/// Builds a layout with an outcome for each of `class_counts`, where 0 is numeric.
fn build_layout(class_counts: &[usize]) -> OutcomeLayout {
    let variables = class_counts.iter().enumerate().map(|(index, &count)| OutcomeVariable {
        name: format!("y{index}"),
        labels: (0..count).map(|class| class.to_string()).collect(),
    });
    OutcomeLayout::new(variables.collect(), true).unwrap()
}

/// Fits an amount, a class and a count that share a latent cause, and predicts two rows.
fn fit_and_predict(center: Center) -> JointDistribution {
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
    let (table, run) = (Table::new(vec![Column::floats("x", &x)]).unwrap(), Run::with_threads(1));
    let model = params.fit_joint(&table, &targets, RowInfo::default(), &run).unwrap();
    model.validate().unwrap();
    let table = Table::new(vec![Column::floats("x", &[0.2, 0.9])]).unwrap();
    model.predict_distribution(&table, &run).unwrap()
}

#[test]
fn outcomes_with_the_fewest_classes_become_conditioning_outcomes() {
    assert_eq!(build_layout(&[0, 5, 3, 2]).conditioning_outcomes, [3, 2]);
    assert_eq!(build_layout(&[64, 0]).conditioning_outcomes, [0]);
    assert!(build_layout(&[65, 0]).conditioning_outcomes.is_empty());
    assert_eq!(build_layout(&[2, 2]).list_copula_outcomes(), [1]);
}

#[test]
fn encoding_a_class_combination_inverts_decoding() {
    let layout = build_layout(&[0, 4, 3]);
    for combination in 0..12 {
        let get_class = |parent| layout.decode_class(combination, parent);
        assert_eq!(layout.encode_parent_classes(0, get_class), combination);
    }
}

#[test]
fn layout_validation_checks_structure_instead_of_the_selection_rule() {
    let validate = |class_counts: &[usize], conditioning: &[usize]| {
        let conditioning_outcomes = conditioning.to_vec();
        OutcomeLayout { conditioning_outcomes, ..build_layout(class_counts) }.validate()
    };
    validate(&[0, 5, 20], &[2, 1]).unwrap();
    for conditioning in [&[0][..], &[5], &[1, 1], &[2, 3], &[1, 2, 3, 0]] {
        let result = validate(&[0, 5, 20, 20], conditioning);
        assert!(matches!(result, Err(Error::Format(_))), "{conditioning:?}");
    }
}

#[test]
fn marginals_agree_with_joint_means_and_probabilities() {
    let run = &Run::with_threads(1);
    for center in [Center::Auto, Center::No] {
        let joint = fit_and_predict(center);
        joint.validate().unwrap();
        let query_marginal = |name, query| joint.marginal(name, run)?.query(query, run);
        let (means, covariances) = (joint.mean(run).unwrap(), joint.cov(run).unwrap());
        let probabilities = joint.probability(&[("class", Event::Among(&[1]))], run).unwrap();
        for row in 0..2 {
            for (name, query, expected) in [
                ("amount", Query::Mean, means[2 * row]),
                ("count", Query::Mean, means[2 * row + 1]),
                ("amount", Query::Var, covariances[4 * row]),
                ("class", Query::Pmf(&[1.0]), probabilities[row]),
            ] {
                let actual = query_marginal(name, query).unwrap()[row];
                assert!((actual - expected).abs() < 1e-9, "{name} {query:?}: {actual}, {expected}");
            }
        }
    }
}

#[test]
fn unseen_class_has_the_stored_probability() {
    let (mut joint, run) = (fit_and_predict(Center::Auto), Run::with_threads(1));
    let point: [(&str, &[f64]); 3] = [("amount", &[1.0]), ("class", &[7.0]), ("count", &[9.0])];
    let log_density = joint.logpdf(&point, &run).unwrap()[0];
    Arc::make_mut(&mut joint.layout).unseen_class_probability *= 2.0;
    let difference = joint.logpdf(&point, &run).unwrap()[0] - log_density;
    assert!((difference - std::f64::consts::LN_2).abs() < 1e-12, "{difference}");
}
