//! Finds entities that no column names, from the order of the rows: consecutive rows have similar
//! features and correlated residuals. The features then identify the entity to a model.

use std::ops::Range;

use super::trajectory_fit::fit_trajectories;
use super::{Blocking, Dependence, DependenceType, NoveltyScore, Probe, RankMap};
use crate::data::{count_distinct_floats, gather_rows};

/// A feature persists if it changes between consecutive rows by less than this fraction of its
/// change between any two.
const MAX_CHANGE_RATIO: f64 = 0.7;
const MAX_PERSISTENT_FEATURES: usize = 16;
/// Added to a feature's mean change in rank, whose inverse is its weight.
const RANK_RESOLUTION: f64 = 1.0 / 255.0;
/// A position, such as the year, rises in this fraction of the steps and restarts with each run.
const MIN_RISE_FRACTION: f64 = 0.7;
const MIN_RESTART_COUNT: usize = 5;
const KNOT_COUNT: usize = 17;
const BLOCK_COUNT_RANGE: [f64; 2] = [20.0, 200.0];

/// Runs and blocks, as indices in an order of the training rows.
pub(super) struct Runs {
    pub ranges: Vec<Range<usize>>,
    pub blocks: Vec<u32>,
}

/// How a feature changes along the order.
struct FeatureChanges {
    feature: usize,
    /// The mean absolute change in rank between consecutive rows, and between any two.
    step_change: f64,
    random_change: f64,
    rise_fraction: f64,
    fall_count: usize,
}

/// Returns the blocks of consecutive rows, if the features separate known and new runs. `order`
/// lists all training rows, and `probe_order` the positions of the probe's in the same order.
pub(super) fn build_run_blocking(
    probe: &Probe,
    order: &[u32],
    probe_order: &[u32],
    min_separation: f64,
) -> Option<Blocking> {
    let mut features: Vec<_> = probe
        .iter_usable_features()
        .map(|feature| FeatureChanges::new(probe, feature, probe_order))
        .collect();
    let position_feature = select_position(probe, &features);
    let get_ratio =
        |changes: &FeatureChanges| (changes.step_change + RANK_RESOLUTION) / changes.random_change;
    features.retain(|changes| {
        Some(changes.feature) != position_feature
            && (0.0..MAX_CHANGE_RATIO).contains(&get_ratio(changes))
    });
    features.sort_by(|left, right| get_ratio(left).total_cmp(&get_ratio(right)));
    features.truncate(MAX_PERSISTENT_FEATURES);
    features.first()?;

    let read_column = |feature: usize| {
        let map = fit_rank_map(probe, feature);
        let ranks = gather_rows(&map.read_ranks(probe.data.features), order);
        (map, ranks)
    };
    let columns: Vec<_> = features.iter().map(|changes| read_column(changes.feature)).collect();
    let (position, positions) = position_feature.map(read_column).unzip();
    let runs = match &positions {
        Some(positions) => Runs::new(order.len(), |row| positions[row] < positions[row - 1]),
        None => split_at_jumps(&features, &columns),
    };
    let (score, held_out) = fit_trajectories(
        &runs,
        columns,
        position,
        &positions.unwrap_or(vec![0.0; order.len()]),
        min_separation,
    )?;

    let mut groups = vec![0; order.len()];
    order.iter().zip(runs.blocks).for_each(|(&row, block)| groups[row as usize] = block);
    let features = score.coordinates.iter().map(|coordinate| coordinate.ranks.feature).collect();
    Some(Blocking {
        dependence: Dependence {
            dependence_type: DependenceType::Runs,
            features,
            group_count: runs.ranges.len(),
        },
        groups,
        is_incidental: true,
        held_out_scores: held_out.into_iter().map(|(index, score)| (order[index], score)).collect(),
        novelty: NoveltyScore::Trajectories(score),
        ignored_feature: None,
        time_shifts: vec![],
    })
}

impl FeatureChanges {
    fn new(probe: &Probe, feature: usize, probe_order: &[u32]) -> Self {
        let (ranks, counts) = (probe.compute_bin_ranks(feature), probe.count_bin_rows(feature));
        let get_rank = |position: u32| ranks[usize::from(probe.bins[feature][position as usize])];
        let steps = probe_order.windows(2).map(|pair| get_rank(pair[1]) - get_rank(pair[0]));
        // Gini's mean difference, from the midranks.
        let terms =
            ranks.iter().zip(counts).map(|(rank, count)| count * 2.0 * rank * (2.0 * rank - 1.0));
        let row_count = probe_order.len() as f64;
        Self {
            feature,
            step_change: steps.clone().map(f64::abs).sum::<f64>() / row_count,
            random_change: terms.sum::<f64>() / row_count,
            rise_fraction: steps.clone().filter(|&step| step > 0.0).count() as f64 / row_count,
            fall_count: steps.filter(|&step| step < 0.0).count(),
        }
    }
}

/// Returns the feature that best counts the rows of each run. An age also rises, but need not
/// restart, so among the steadiest the one with the fewest values wins.
fn select_position(probe: &Probe, features: &[FeatureChanges]) -> Option<usize> {
    let candidates = features.iter().filter(|changes| changes.fall_count >= MIN_RESTART_COUNT);
    let highest = candidates.clone().map(|changes| changes.rise_fraction).fold(0.0, f64::max);
    let steadiest =
        candidates.filter(|changes| changes.rise_fraction >= MIN_RISE_FRACTION.max(0.85 * highest));
    steadiest
        .map(|changes| changes.feature)
        .min_by_key(|&feature| probe.data.features.schema[feature].bin_count())
}

/// Few knots keep a smooth trajectory smooth. A feature with no more values has a knot at each.
fn fit_rank_map(probe: &Probe, feature: usize) -> RankMap {
    let mut values = probe.read_values(feature);
    values.retain(|value| value.is_finite());
    let mut knots = count_distinct_floats(&values, None).0;
    if knots.len() > KNOT_COUNT {
        knots = (0..KNOT_COUNT)
            .map(|index| knots[index * (knots.len() - 1) / (KNOT_COUNT - 1)])
            .collect();
    } else if knots.len() < 2 {
        knots = vec![0.0, 1.0];
    }
    RankMap { feature, knots }
}

/// Starts a run where the features jump by more than the geometric mean of the median jump and the
/// distance between any two rows.
fn split_at_jumps(features: &[FeatureChanges], columns: &[(RankMap, Vec<f32>)]) -> Runs {
    let row_count = columns[0].1.len();
    let (mut jumps, mut random_distance) = (vec![0.0; row_count - 1], 0.0);
    for (changes, (_, ranks)) in features.iter().zip(columns) {
        let weight = 1.0 / (changes.step_change + RANK_RESOLUTION);
        random_distance += weight * changes.random_change;
        for (jump, pair) in jumps.iter_mut().zip(ranks.windows(2)) {
            *jump += weight * f64::from((pair[0] - pair[1]).abs());
        }
    }
    let median = *jumps.clone().select_nth_unstable_by(jumps.len() / 2, f64::total_cmp).1;
    let threshold = (median * random_distance).sqrt();
    Runs::new(row_count, |row| jumps[row - 1] > threshold)
}

impl Runs {
    /// Blocks hold whole runs, except that a run of much of the table is divided.
    fn new(row_count: usize, starts_run: impl Fn(usize) -> bool) -> Self {
        let ends = (1..row_count).filter(|&row| starts_run(row)).chain([row_count]);
        let mut start = 0;
        let ranges: Vec<_> = ends.map(|end| std::mem::replace(&mut start, end)..end).collect();
        let [min_count, max_count] = BLOCK_COUNT_RANGE;
        let block_rows = (row_count as f64 / (row_count as f64).sqrt().clamp(min_count, max_count))
            .ceil() as usize;
        let get_blocks = |run: &Range<usize>| {
            let (start, is_long) = (run.start, run.len() > row_count / 4);
            run.clone().map(move |row| (if is_long { row } else { start } / block_rows) as u32)
        };
        Self { blocks: ranges.iter().flat_map(get_blocks).collect(), ranges }
    }
}
