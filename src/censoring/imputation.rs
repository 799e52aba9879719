//! Turns censored and truncated rows into a sample of the outcome itself.
//!
//! A censored row gets a draw from its out-of-fold distribution, given its range. A truncated row stands
//! for a population of which a fraction P(Y ≤ entry) was never seen, so with that probability it gets a
//! draw from below its entry. Both kinds of draw are stratified, which removes most of their noise.

use super::learners::FoldLearners;
use super::sampler::Sampler;
use crate::base::rng::{Rng, StreamKey};
use crate::data::{
    Binning, Censored, RawRows, Sample, Table, TrainingFeatures, count_distinct_floats, gather_rows,
};
use crate::location::FoldPlan;
use crate::outcome::{CensoredSupport, OutcomeSpec};
use crate::{Result, Run};

const CANCELLATION_CHECK_ROWS: usize = 1 << 16;
/// Covers a row's scores in each fold, for the models that are compared.
const ROW_RESERVE_BYTES: usize = 256;
const FEATURE_BIN_COUNT: usize = 255;
/// Its multiples are spread evenly over [0, 1) in every run of consecutive ones.
const GOLDEN_RATIO_FRACTION: f64 = 0.618_033_988_749_894_9;
/// An exact value of this fraction of the rows is an atom.
const MIN_ATOM_FRACTION: f64 = 0.05;
/// One draw cannot stand for more than this fraction of the total weight.
const MAX_DRAW_FRACTION: f64 = 0.005;
/// A heavier row is divided into rows of about this fraction.
const SPLIT_ROW_FRACTION: f64 = 0.001;

/// The arguments of an imputation that do not depend on its rows.
#[derive(Clone, Copy)]
pub(crate) struct Imputation<'a> {
    pub table: &'a Table<'a>,
    pub outcome: &'a OutcomeSpec,
    /// The outcome's name, for error messages.
    pub name: &'a str,
    pub plan: FoldPlan,
    /// Whether the draws only train a location and a scale, which do not need the noise's exact shape.
    pub is_provisional: bool,
    pub run: &'a Run,
}

impl Imputation<'_> {
    /// Returns a value for each of `y`, which are the outcomes of `sample`. It reads no other row.
    /// `typical_values` are a prediction for each row by a model that was not trained on it.
    pub fn impute_outcomes(
        self,
        y: &[Censored],
        typical_values: Option<&[f64]>,
        sample: &Sample,
    ) -> Result<Vec<f64>> {
        sample.require_informative_rows(self.name, y)?;
        let support = CensoredSupport::fit(self.outcome, self.name, y, sample)?;
        let mut rows: Vec<Censored> =
            y.iter().map(|&value| support.convert_to_coordinates(value)).collect();
        remove_uninformative_entries(&mut rows);
        let mut values: Vec<f64> = y.iter().map(|value| value.lower).collect();
        if y.iter().zip(&rows).all(|(value, row)| value.is_exact() && !row.is_truncated()) {
            return Ok(values);
        }
        if let Some(indices) =
            list_rows_outside_atoms(y).filter(|_| !rows.iter().any(Censored::is_truncated))
        {
            let (y, rows) = (gather_rows(y, &indices), gather_rows(&rows, &indices));
            let typical_values = typical_values.map(|values| gather_rows(values, &indices));
            let drawn = self.draw_outcomes(
                &y,
                rows,
                typical_values.as_deref(),
                &support,
                &sample.select_rows(&indices),
            )?;
            indices.iter().zip(drawn).for_each(|(&row, value)| values[row as usize] = value);
            return Ok(values);
        }
        self.draw_outcomes(y, rows, typical_values, &support, sample)
    }

    /// Returns a value for each of `y`, which has the coordinates `rows`.
    fn draw_outcomes(
        self,
        y: &[Censored],
        mut rows: Vec<Censored>,
        typical_values: Option<&[f64]>,
        support: &CensoredSupport,
        sample: &Sample,
    ) -> Result<Vec<f64>> {
        let min_coordinate = remove_uninformative_entries(&mut rows);
        let mut values: Vec<f64> = y.iter().map(|value| value.lower).collect();
        let mean_weight = sample.compute_total_weight() / y.len() as f64;
        let weights: Vec<f64> =
            (0..y.len()).map(|row| sample.get_weight(row) / mean_weight).collect();
        let sampler = self.fit_sampler(
            &rows,
            &weights,
            support.get_coordinate_bounds(),
            typical_values,
            sample,
        )?;

        let rng = &mut Rng::new(self.plan.seed, StreamKey::CensoringDraws, 0);
        let mut is_incomplete: Vec<bool> = y.iter().map(|value| !value.is_exact()).collect();
        for row in select_unseen_rows(&sampler, &rows, &weights, rng) {
            (rows[row], is_incomplete[row]) =
                (Censored::between(min_coordinate, rows[row].entry), true);
        }
        let mut draws: Vec<(usize, Censored)> = (0..y.len())
            .filter(|&row| is_incomplete[row])
            .map(|row| (row, sampler.convert_to_times(row, rows[row])))
            .collect();
        rng.shuffle(&mut draws);
        draws.sort_by(|(_, a), (_, b)| {
            a.lower.total_cmp(&b.lower).then(a.upper.total_cmp(&b.upper))
        });
        let mut level = rng.next_uniform();
        for (index, (row, _)) in draws.into_iter().enumerate() {
            if index.is_multiple_of(CANCELLATION_CHECK_ROWS) {
                self.run.check_cancelled()?;
            }
            level = (level + GOLDEN_RATIO_FRACTION).fract();
            let coordinate = sampler.draw_coordinate(row, rows[row], level, rng);
            values[row] = support.convert_to_value(coordinate, rows[row]);
        }
        Ok(values)
    }

    /// The model reads every column, an exposure and an offset too, and has no constraints.
    fn fit_sampler(
        self,
        rows: &[Censored],
        weights: &[f64],
        bounds: [f64; 2],
        typical_values: Option<&[f64]>,
        sample: &Sample,
    ) -> Result<Sampler> {
        let binning = Binning::fit(self.table, sample, FEATURE_BIN_COUNT, self.run)?;
        binning.reserve_copy_memory(sample, self.run)?;
        sample.reserve_memory(rows.len(), ROW_RESERVE_BYTES)?;
        let encoder = &binning.build_encoder(self.table)?;
        let (bins, raw) =
            (&encoder.encode_rows(sample.rows(), self.run)?, RawRows::new(encoder, sample.rows()));
        let (features, sample) = (
            TrainingFeatures { bins, raw, schema: binning.features() },
            sample.standardize_weights(),
        );
        let learners =
            FoldLearners::new(features, &sample, self.plan, self.is_provisional, self.run);
        let mut sampler =
            Sampler::fit(rows, weights, bounds, typical_values, learners.as_ref(), self.run)?;
        if let Some(learners) = learners.filter(|_| !self.is_provisional) {
            sampler.fit_hazard(rows, weights, &learners, self.run)?;
        }
        Ok(sampler)
    }
}

/// Returns the rows of `y` without the frequent values that no incomplete row can have, such as the zeros
/// among capped claims; `None` if there is no such value. The draws depend only on the distribution of the
/// other rows, and an atom's probability, which can depend on other features, would distort its model.
fn list_rows_outside_atoms(y: &[Censored]) -> Option<Vec<u32>> {
    let exact_values: Vec<f64> =
        y.iter().map(|value| if value.is_exact() { value.lower } else { f64::NAN }).collect();
    let (distinct, row_counts) = count_distinct_floats(&exact_values, None);
    let can_be_drawn = |atom: f64| {
        let is_in_range = |value: &Censored| (value.lower..=value.upper).contains(&atom);
        y.iter().any(|value| !value.is_exact() && is_in_range(value))
    };
    let min_count = (MIN_ATOM_FRACTION * y.len() as f64).max(2.0);
    let atoms = distinct.into_iter().zip(row_counts).filter(|&(_, count)| count >= min_count);
    let atoms: Vec<f64> = atoms.map(|(atom, _)| atom).filter(|&atom| !can_be_drawn(atom)).collect();
    let rows: Vec<u32> =
        (0..y.len() as u32).filter(|&row| !atoms.contains(&exact_values[row as usize])).collect();
    let has_upper_end = rows.iter().any(|&row| y[row as usize].upper.is_finite());
    let has_lower_end = rows.iter().any(|&row| y[row as usize].lower.is_finite());
    (rows.len() < y.len() && has_upper_end && has_lower_end).then_some(rows)
}

/// Returns the lowest lower end, and removes each entry below it. No row says how much mass lies there,
/// so the estimate has none: it is conditional on exceeding the lowest entry.
fn remove_uninformative_entries(rows: &mut [Censored]) -> f64 {
    let bounded_rows = rows.iter().filter(|row| row.lower.is_finite() || row.upper.is_finite());
    let min_lower = bounded_rows.map(|row| row.lower).fold(f64::INFINITY, f64::min);
    let has_mass_at_minimum =
        rows.iter().any(|row| row.upper == min_lower && row.entry < min_lower);
    for row in rows {
        row.lower = row.lower.max(min_lower);
        if row.entry < min_lower || (row.entry == min_lower && !has_mass_at_minimum) {
            row.entry = f64::NEG_INFINITY;
        }
    }
    min_lower
}

/// Selects each truncated row with probability P(Y ≤ entry), by systematic sampling along y.
fn select_unseen_rows(
    sampler: &Sampler,
    rows: &[Censored],
    weights: &[f64],
    rng: &mut Rng,
) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..rows.len()).filter(|&row| rows[row].is_truncated()).collect();
    rng.shuffle(&mut indices);
    indices.sort_by(|&a, &b| {
        rows[a].upper.total_cmp(&rows[b].upper).then(rows[a].lower.total_cmp(&rows[b].lower))
    });
    let mut pending_weight = rng.next_uniform() - 0.5;
    indices.retain(|&row| {
        pending_weight += sampler.compute_entry_level(row, rows[row]) * weights[row];
        let is_selected = pending_weight > weights[row] / 2.0;
        pending_weight -= if is_selected { weights[row] } else { 0.0 };
        is_selected
    });
    indices
}

/// Returns `sample` with each heavy row divided into several, since a row gets only one draw; or `None`
/// unless one is an incomplete row with a frequency weight. `y` has the outcomes of `sample`.
pub(crate) fn split_heavy_rows(y: &[Censored], sample: &Sample) -> Option<Sample> {
    let total_weight = sample.compute_total_weight();
    let is_heavy =
        |row: usize| sample.get_weight(row) > (MAX_DRAW_FRACTION * total_weight).max(1.0);
    let is_incomplete = |row: usize| !y[row].is_exact() || y[row].is_truncated();
    let part_weight = (SPLIT_ROW_FRACTION * total_weight).ceil();
    let count_parts = |row| {
        if is_heavy(row) { (sample.get_weight(row) / part_weight).ceil() as usize } else { 1 }
    };
    (sample.has_frequency_weights() && (0..y.len()).any(|row| is_heavy(row) && is_incomplete(row)))
        .then(|| sample.split_rows(&(0..y.len()).map(count_parts).collect::<Vec<_>>()))
}
