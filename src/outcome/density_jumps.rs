//! Adds bin edges where the density of the values jumps, as where a segment with a small scale ends.
//! A bin across such a jump would spread that segment's mass over the sparse side.

/// A jump has a two-piece uniform density that gains this many nats over one piece...
const MIN_GAIN: f64 = 8.0;
/// ...and whose dense piece has this many values, at this multiple of the other piece's density.
const MIN_DENSE_COUNT: usize = 3;
const MIN_DENSITY_RATIO: f64 = 5.0;
const MAX_CANDIDATES: usize = 64;
const MAX_DEPTH: usize = 2;
const NEIGHBOR_BIN_COUNT: usize = 3;
const GRADING_RATIO: f64 = 2.5;
const MAX_GRADED_EDGES: usize = 12;

/// Returns the sorted `edges` with one more at each jump between them. `values` are sorted and
/// distinct, so that ties are no jump.
pub(super) fn add_jump_edges(values: &[f64], mut edges: Vec<f64>) -> Vec<f64> {
    for _ in 0..MAX_DEPTH {
        let find_jump_in_bin = |bin: &[f64]| {
            let [start, end] =
                [bin[0], bin[1]].map(|edge| values.partition_point(|&value| value <= edge));
            find_jump(&values[start..end], [bin[0], bin[1]])
        };
        let jumps: Vec<f64> = edges.windows(2).filter_map(find_jump_in_bin).collect();
        edges.extend(jumps);
        edges.sort_by(f64::total_cmp);
    }
    add_graded_edges(edges)
}

/// Divides each bin that is much wider than the few on one side of it, with widths that grow
/// geometrically from that side. A segment's last few values then share no bin with distant ones.
fn add_graded_edges(mut edges: Vec<f64>) -> Vec<f64> {
    let mut added = vec![];
    for window in edges.windows(NEIGHBOR_BIN_COUNT + 2) {
        let last = window.len() - 1;
        for (edge, far_edge, neighbors) in [
            (window[last - 1], window[last], &window[..last]),
            (window[1], window[0], &window[1..]),
        ] {
            let width = neighbors.windows(2).map(|bin| bin[1] - bin[0]).fold(0.0, f64::max);
            let max_distance = (far_edge - edge).abs() / GRADING_RATIO;
            if max_distance > width * GRADING_RATIO {
                let distances =
                    std::iter::successors(Some(width), |distance| Some(distance * GRADING_RATIO));
                let distances = distances
                    .take(MAX_GRADED_EDGES)
                    .take_while(|&distance| distance < max_distance);
                added.extend(distances.map(|distance| edge + distance.copysign(far_edge - edge)));
            }
        }
    }
    edges.extend(added);
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    edges
}

/// Returns the edge of the best jump among the `values` of the bin `[low, high]`, if there is one.
fn find_jump(values: &[f64], [low, high]: [f64; 2]) -> Option<f64> {
    let count = values.len();
    let (mut best, mut best_gain) = (None, MIN_GAIN);
    for dense_count in (MIN_DENSE_COUNT..=count).rev().step_by(count / MAX_CANDIDATES + 1) {
        for (end, last, next) in [
            (low, values[dense_count - 1], values.get(dense_count).unwrap_or(&high)),
            (
                high,
                values[count - dense_count],
                values.get((count - dense_count).wrapping_sub(1)).unwrap_or(&low),
            ),
        ] {
            // The dense piece ends one mean spacing past its last value, or midway to the next.
            let margin = ((last - end).abs() / dense_count as f64).min((next - last).abs() / 2.0);
            let edge = last + margin.copysign(next - end);
            let (width, mass) =
                ((edge - end).abs() / (high - low), dense_count as f64 / (count + 1) as f64);
            let [dense, sparse] = [mass / width, (1.0 - mass) / (1.0 - width)];
            let gain = dense_count as f64 * libm::log(dense)
                + (count - dense_count) as f64 * libm::log(sparse);
            if gain > best_gain
                && dense > MIN_DENSITY_RATIO * sparse
                && width > 1e-6
                && low < edge
                && edge < high
            {
                (best, best_gain) = (Some(edge), gain);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::add_jump_edges;

    #[test]
    fn an_edge_is_added_where_dense_values_end_and_not_among_even_ones() {
        let even: Vec<f64> = (1..100).map(f64::from).collect();
        assert_eq!(add_jump_edges(&even, vec![0.0, 100.0]), [0.0, 100.0]);
        let dense = (1..=20).map(|index| f64::from(index) / 20.0);
        let values: Vec<f64> = dense.chain([20.0, 45.0, 60.0, 85.0]).collect();
        assert_eq!(add_jump_edges(&values, vec![0.0, 100.0]), [0.0, 1.05, 100.0]);
        let mirrored: Vec<f64> = values.iter().rev().map(|value| -value).collect();
        assert_eq!(add_jump_edges(&mirrored, vec![-100.0, 0.0]), [-100.0, -1.05, 0.0]);
    }
}
