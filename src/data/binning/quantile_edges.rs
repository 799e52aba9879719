//! Groups sorted distinct values into bins of about equal weight.

/// Divides the values with these `weights` into at most `max_bins` consecutive bins of about equal
/// weight. Returns the index of the first value of each bin but the first.
///
/// A value that outweighs a bin gets a bin of its own.
pub(crate) fn find_quantile_edges(weights: &[f64], max_bins: usize) -> Vec<usize> {
    if weights.len() <= max_bins {
        return (1..weights.len()).collect();
    }
    let bin_weight = find_target_bin_weight(weights, max_bins);
    let capped_weights = weights.iter().map(|weight| weight.min(bin_weight));
    // The weight of the current bin and all later ones.
    let mut remaining_weight: f64 = capped_weights.clone().sum();
    let (mut edges, mut current_weight) = (Vec::with_capacity(max_bins), 0.0);
    for (index, weight) in capped_weights.enumerate() {
        let remaining_bins = max_bins - edges.len();
        let overfills_bin =
            current_weight + weight / 2.0 > remaining_weight / remaining_bins as f64;
        if index > 0 && remaining_bins > 1 && overfills_bin {
            edges.push(index);
            remaining_weight -= current_weight;
            current_weight = 0.0;
        }
        current_weight += weight;
    }
    edges
}

/// Returns the weight of a bin when each value with at least that weight takes one bin, and the
/// other values divide the other bins equally.
fn find_target_bin_weight(weights: &[f64], max_bins: usize) -> f64 {
    let (mut dedicated_bins, mut bin_weight) = (0, f64::INFINITY);
    loop {
        let shared_weight: f64 = weights.iter().filter(|&&weight| weight < bin_weight).sum();
        bin_weight = bin_weight.min(shared_weight / (max_bins - dedicated_bins) as f64);
        let required_bins = weights.iter().filter(|&&weight| weight >= bin_weight).count();
        if required_bins == dedicated_bins || required_bins >= max_bins {
            return bin_weight;
        }
        dedicated_bins = required_bins;
    }
}

#[cfg(test)]
mod tests {
    use super::find_quantile_edges;

    #[test]
    fn equal_weights_give_equal_bins() {
        assert_eq!(find_quantile_edges(&[1.0; 12], 4), [3, 6, 9]);
    }

    #[test]
    fn a_dominant_value_takes_a_single_bin() {
        assert_eq!(find_quantile_edges(&[1.0, 1.0, 100.0, 1.0, 1.0, 1.0, 1.0], 4), [2, 3, 5]);
    }
}
