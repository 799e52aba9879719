//! Recovers the order by entity of a panel that is sorted by period, or shuffled.

use super::Probe;
use super::additive::MIN_ENTITY_COUNT;
use super::probe::RowGroups;

/// A period column has this many values, and the median one has this fraction of the largest's rows.
const PERIOD_COUNTS: std::ops::RangeInclusive<usize> = 4..=100;
const MIN_BALANCE: f64 = 0.7;
const MAX_PERIOD_ROWS: usize = 1000;
const MAX_CANDIDATES: usize = 2;
const MAX_COORDINATES: usize = 12;
const QUERY_COUNT: usize = 128;
const WEIGHT_ITERATIONS: usize = 3;
/// Added to a coordinate's mean change in rank, whose inverse is its weight.
const RANK_RESOLUTION: f32 = 0.004;
/// Among independent rows, the median distance to the nearest row of the previous period is at
/// least half that to the second nearest. Below this ratio, the nearest is the same entity.
const MAX_DISTANCE_RATIO: f32 = 0.4;
/// A row starts a new entity if every known one is more than this many median distances away.
const MAX_LINK_RATIO: f32 = 6.0;

type Point = [f32; MAX_COORDINATES];

/// If a feature divides the rows into consecutive periods of equal size, returns the rows in order of
/// their position within the period.
pub(super) fn order_by_position(probe: &Probe) -> Option<Vec<u32>> {
    let row_count = probe.rows.len();
    let find_period_rows = |bins: &Vec<u16>| {
        let size =
            bins.iter().position(|bin| *bin != bins[0]).filter(|&size| size >= MIN_ENTITY_COUNT)?;
        bins.chunk_by(u16::eq).all(|period| period.len() == size).then_some(size)
    };
    let size =
        probe.bins.iter().filter(|_| probe.has_all_rows()).filter_map(find_period_rows).min()?;
    Some((0..size as u32).flat_map(|first| (first..row_count as u32).step_by(size)).collect())
}

/// If each row of a period has a close match in the previous one, returns the rows chain by chain.
pub(super) fn order_by_tracking(probe: &Probe) -> Option<Vec<u32>> {
    let list_periods = |feature: usize| {
        if !probe.has_all_rows()
            || probe.data.features.schema[feature].bin_count() > PERIOD_COUNTS.end() + 1
        {
            return None;
        }
        let mut periods = vec![vec![]; probe.data.features.schema[feature].bin_count()];
        (0..).zip(&probe.bins[feature]).for_each(|(row, &bin)| periods[usize::from(bin)].push(row));
        periods.retain(|rows: &Vec<u32>| !rows.is_empty());
        let mut sizes: Vec<usize> = periods.iter().map(Vec::len).collect();
        sizes.sort_unstable();
        let [median, largest] = [sizes[sizes.len() / 2], sizes[sizes.len() - 1]];
        let is_balanced = median as f64 >= MIN_BALANCE * largest as f64
            && (MIN_ENTITY_COUNT..=MAX_PERIOD_ROWS).contains(&median);
        (is_balanced && PERIOD_COUNTS.contains(&periods.len())).then_some((feature, periods))
    };
    let mut candidates: Vec<_> = probe.iter_usable_features().filter_map(list_periods).collect();
    candidates.sort_by_key(|(_, periods)| std::cmp::Reverse(periods.len()));
    candidates.into_iter().take(MAX_CANDIDATES).find_map(|(feature, periods)| {
        let mut points = build_points(probe, feature);
        let median_distance = weight_points(&mut points, &periods)?;
        Some(link_rows(&points, &periods, MAX_LINK_RATIO * median_distance))
    })
}

/// Returns each row's ranks in the features with the most bins, less their means in its period.
fn build_points(probe: &Probe, period_feature: usize) -> Vec<Point> {
    let periods = RowGroups::from_values(&probe.read_values(period_feature)).0;
    let mut features: Vec<usize> =
        probe.iter_usable_features().filter(|&feature| feature != period_feature).collect();
    features
        .sort_by_key(|&feature| std::cmp::Reverse(probe.data.features.schema[feature].bin_count()));
    let mut points = vec![Point::default(); probe.rows.len()];
    for (coordinate, &feature) in features.iter().take(MAX_COORDINATES).enumerate() {
        let deviations = periods.subtract_means(&probe.compute_row_ranks(feature));
        points
            .iter_mut()
            .zip(deviations)
            .for_each(|(point, deviation)| point[coordinate] = deviation as f32);
    }
    points
}

fn compute_distance(left: &Point, right: &Point) -> f32 {
    left.iter().zip(right).map(|(left, right)| (left - right).abs()).sum()
}

/// Scales the coordinates by how little they change between matches. Returns the median distance of a
/// match, if matches are far closer than the next candidates.
fn weight_points(points: &mut Vec<Point>, periods: &[Vec<u32>]) -> Option<f32> {
    let (ranks, mut pairs) = (points.clone(), vec![]);
    let queries =
        periods.windows(2).flat_map(|pair| pair[1].iter().map(|&row| (row as usize, &pair[0])));
    let stride = queries.clone().count().div_ceil(QUERY_COUNT);
    for iteration in 0..=WEIGHT_ITERATIONS {
        let mut changes = Point::default();
        pairs.clear();
        // Each iteration takes other rows where there are enough, so that the weights cannot overfit.
        for (row, previous_rows) in queries.clone().skip(iteration % stride).step_by(stride) {
            let (mut nearest, mut distances) = (row, [f32::MAX; 2]);
            for &other in previous_rows {
                let distance =
                    compute_distance(&points[row], &points[other as usize]) + RANK_RESOLUTION;
                if distance < distances[0] {
                    (nearest, distances) = (other as usize, [distance, distances[0]]);
                } else {
                    distances[1] = distances[1].min(distance);
                }
            }
            (0..MAX_COORDINATES).for_each(|index| {
                changes[index] += (ranks[row][index] - ranks[nearest][index]).abs()
            });
            pairs.push(distances);
        }
        if iteration < WEIGHT_ITERATIONS {
            let weights = changes.map(|sum| 1.0 / (sum / pairs.len() as f32 + RANK_RESOLUTION));
            *points = ranks
                .iter()
                .map(|point| std::array::from_fn(|index| weights[index] * point[index]))
                .collect();
        }
    }
    let compute_median = |term: fn(&[f32; 2]) -> f32| {
        *pairs
            .iter()
            .map(term)
            .collect::<Vec<_>>()
            .select_nth_unstable_by(pairs.len() / 2, f32::total_cmp)
            .1
    };
    let is_panel = compute_median(|[first, second]| first / second) < MAX_DISTANCE_RATIO;
    is_panel.then(|| compute_median(|[first, _]| *first).max(1.0))
}

/// Extends the chains period by period, the closest matches first, and concatenates them.
fn link_rows(points: &[Point], periods: &[Vec<u32>], max_distance: f32) -> Vec<u32> {
    let mut chains: Vec<Vec<u32>> = vec![];
    for rows in periods {
        let mut links = vec![];
        for (chain_index, chain) in chains.iter().enumerate() {
            let end = &points[chain[chain.len() - 1] as usize];
            let distances =
                rows.iter().map(|&row| compute_distance(end, &points[row as usize])).enumerate();
            links.extend(
                distances
                    .filter(|&(_, distance)| distance <= max_distance)
                    .map(|(index, distance)| (distance, chain_index, index)),
            );
        }
        links.sort_by(|left, right| left.0.total_cmp(&right.0));
        let (mut is_extended, mut is_linked) = (vec![false; chains.len()], vec![false; rows.len()]);
        for (_, chain_index, index) in links {
            if !is_extended[chain_index] && !is_linked[index] {
                (is_extended[chain_index], is_linked[index]) = (true, true);
                chains[chain_index].push(rows[index]);
            }
        }
        chains.extend(
            rows.iter()
                .zip(is_linked)
                .filter(|(_, is_linked)| !is_linked)
                .map(|(&row, _)| vec![row]),
        );
    }
    chains.concat()
}
