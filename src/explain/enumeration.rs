//! The Shapley values of a game that lists the worth of every set of its players.

/// Adds each player's Shapley value to `values[player]`. `worths[mask]` is the worth of the set
/// with `players[i]` for each bit i of `mask`.
///
/// Among n players, joining a set of size s has the weight s!·(n − 1 − s)! / n!.
pub(super) fn add_shapley_values(worths: &[f64], players: &[usize], values: &mut [f64]) {
    let player_count = players.len();
    let mut weights = vec![1.0 / player_count as f64];
    for size in 1..player_count {
        weights.push(weights[size - 1] * size as f64 / (player_count - size) as f64);
    }
    for (index, &player) in players.iter().enumerate() {
        let bit = 1usize << index;
        let masks = (0..worths.len()).step_by(2 * bit).flat_map(|start| start..start + bit);
        let gains = masks
            .map(|mask| weights[mask.count_ones() as usize] * (worths[mask | bit] - worths[mask]));
        values[player] += gains.sum::<f64>();
    }
}
