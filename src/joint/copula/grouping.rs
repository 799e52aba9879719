//! Partitions the copula outcomes into groups that appear mutually independent, by pairwise tests.
//!
//! One forest would need the product of the numbers of leaves that the groups need, whereas one
//! forest for each group needs their sum.

use super::{BinnedLevels, CopulaTrainingData};
use crate::data::{Bin, with_matrix};
use crate::partition::marginal::draw_tuning_rows;
use crate::{Result, Run};

/// With fewer outcomes than this, they form one group.
const MIN_OUTCOMES_TO_GROUP: usize = 4;
const MAX_TEST_ROWS: usize = 8000;
/// Each feature's bins are merged into this many strata.
const STRATUM_COUNT: usize = 4;
/// Critical values of χ² at a significance level of about 1e-4, for 1 and 4 degrees of freedom.
const OVERALL_CRITICAL_VALUE: f64 = 15.0;
const STRATIFIED_CRITICAL_VALUE: f64 = 23.5;

/// One outcome's scores in the test rows, centered and multiplied by the square root of the weight.
#[derive(Default)]
struct LevelScores {
    /// From the quantile level u.
    location: Vec<f64>,
    /// From |u − ½|.
    scale: Vec<f64>,
}

impl CopulaTrainingData<'_> {
    /// Returns the connected components of the graph of pairwise dependence. Isolated outcomes form
    /// one more group, since three outcomes can be dependent although no two of them are.
    pub(super) fn group_outcomes(&self, seed: u64, run: &Run) -> Result<Vec<Vec<usize>>> {
        let outcomes: Vec<usize> =
            (0..self.levels.len()).filter(|&outcome| self.levels[outcome].is_some()).collect();
        if outcomes.len() < MIN_OUTCOMES_TO_GROUP {
            return Ok(vec![outcomes]);
        }
        let rows = draw_tuning_rows(self.sample, MAX_TEST_ROWS, seed);
        let scores: Vec<LevelScores> = self
            .levels
            .iter()
            .map(|levels| levels.as_ref().map(|levels| self.compute_scores(levels, &rows)))
            .map(Option::unwrap_or_default)
            .collect();
        let strata = self.assign_strata(&rows);

        let mut groups: Vec<Vec<usize>> = vec![];
        for outcome in outcomes {
            let is_dependent =
                |&other: &usize| test_dependence(&scores[outcome], &scores[other], &strata);
            let links = run.map(&groups, |group| Ok(group.iter().any(is_dependent)))?;
            let mut merged_group = vec![];
            for (group, is_linked) in std::mem::take(&mut groups).into_iter().zip(links) {
                if is_linked {
                    merged_group.extend(group);
                } else {
                    groups.push(group);
                }
            }
            merged_group.push(outcome);
            groups.push(merged_group);
        }
        let (isolated, mut groups): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|group| group.len() == 1);
        if !isolated.is_empty() {
            groups.push(isolated.concat());
        }
        groups.iter_mut().for_each(|group| group.sort_unstable());
        Ok(groups)
    }

    fn compute_scores(&self, levels: &BinnedLevels, rows: &[u32]) -> LevelScores {
        let weights: Vec<f64> =
            rows.iter().map(|&row| self.sample.get_weight(row as usize)).collect();
        let center_and_weight = |values: &[f64]| {
            let pairs = values.iter().zip(&weights);
            let sum: f64 = pairs.clone().map(|(value, weight)| value * weight).sum();
            let mean = sum / weights.iter().sum::<f64>();
            pairs.map(|(value, weight)| (value - mean) * weight.sqrt()).collect()
        };
        let edges = levels.axis.cumulative_volumes();
        let bins = rows.iter().map(|&row| usize::from(levels.bins[row as usize]));
        let offsets: Vec<f64> = bins.map(|bin| edges[bin].midpoint(edges[bin + 1]) - 0.5).collect();
        let distances: Vec<f64> = offsets.iter().map(|offset| offset.abs()).collect();
        LevelScores { location: center_and_weight(&offsets), scale: center_and_weight(&distances) }
    }

    /// Returns each row's stratum, for each feature that has more than one stratum in `rows`.
    fn assign_strata(&self, rows: &[u32]) -> Vec<Vec<u8>> {
        let strata = self.feature_infos.iter().enumerate().map(|(feature, info)| {
            let find_stratum = |bin: usize| match info.is_ordered {
                true => (bin * STRATUM_COUNT / info.bin_count) as u8,
                false => (bin % STRATUM_COUNT) as u8,
            };
            with_matrix!(&self.features, matrix => {
                let column = matrix.get_column(feature);
                rows.iter().map(|&row| find_stratum(column[row as usize].index())).collect()
            })
        });
        strata.filter(|strata: &Vec<u8>| strata.iter().any(|&other| other != strata[0])).collect()
    }
}

/// Returns whether two outcomes' scores are correlated: any two of them overall, or their location
/// scores within the strata of some feature.
fn test_dependence(a: &LevelScores, b: &LevelScores, feature_strata: &[Vec<u8>]) -> bool {
    let multiply = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>();
    for a_scores in [&a.location, &a.scale] {
        for b_scores in [&b.location, &b.scale] {
            let products = multiply(a_scores, b_scores);
            if compute_chi_square(&products, std::iter::repeat(0)) > OVERALL_CRITICAL_VALUE {
                return true;
            }
        }
    }
    // The second term approximates a Bonferroni correction for the number of features.
    let critical_value = STRATIFIED_CRITICAL_VALUE + 2.0 * libm::log(feature_strata.len() as f64);
    let products = multiply(&a.location, &b.location);
    feature_strata
        .iter()
        .any(|strata| compute_chi_square(&products, strata.iter().copied()) > critical_value)
}

/// Σ over strata of (Σ p)² / Σ p², for `products` p that have mean 0 under independence.
fn compute_chi_square(products: &[f64], strata: impl Iterator<Item = u8>) -> f64 {
    let mut sums = [[0.0; 2]; STRATUM_COUNT];
    for (product, stratum) in products.iter().zip(strata) {
        let [sum, sum_of_squares] = &mut sums[usize::from(stratum)];
        *sum += product;
        *sum_of_squares += product * product;
    }
    let occupied_strata = sums.iter().filter(|[_, sum_of_squares]| *sum_of_squares > 0.0);
    occupied_strata.map(|[sum, sum_of_squares]| sum * sum / sum_of_squares).sum()
}
