//! Finds a time column along which the outcome drifts, or whose values have effects of their own.

use super::additive::{AdditiveFit, MIN_ENTITY_COUNT};
use super::keys::{RepeatedColumn, measure_value_effects};
use super::probe::{RowGroups, compute_autocorrelation, compute_variance};
use super::structure::is_correlated;
use super::{Blocking, Dependence, DependenceType, NoveltyScore, Probe, TimeCoverage};
use crate::data::{count_distinct_floats, gather_rows};

/// A time's trend and own effects must be this fraction of the residual variance.
const MIN_TIME_EFFECT_FRACTION: f64 = 0.03;
/// A numeric column counts steps in time if this fraction of the rows has the value that follows
/// the previous row's.
const MIN_STEP_FRACTION: f64 = 0.6;
/// A column that repeats with one of these periods is a position in the calendar, and not a time.
const CALENDAR_PERIODS: [usize; 9] = [12, 24, 31, 48, 52, 53, 60, 365, 366];
/// In a shuffled numeric column, a trend this many times the values' own effects shows a time.
const MIN_TREND_RATIO: f64 = 2.0;
/// Effects are transient if this fraction of their variance is each time's own.
const MIN_TRANSIENT_FRACTION: f64 = 0.5;
/// Trees carry the last times' noise into every forecast, so the blocked model reads the time only if
/// its trend is this fraction of the residual variance. A smaller one costs a few points of coverage.
const MIN_TREND_FRACTION: f64 = 0.15;
const BLOCK_COUNT: usize = 24;
/// A key changes with time if this fraction of the variance of time is between its values.
const MIN_KEY_CORRELATION: f64 = 0.2;
/// A gap of this many median gaps separates two periods.
const MIN_GAP_RATIO: f64 = 16.0;
/// The drift is measured over these fractions of the training period.
const LAG_FRACTIONS: [f64; 4] = [1.0 / 256.0, 1.0 / 16.0, 0.2, 0.45];
const MAX_SHIFTED_ROWS: usize = 256;

pub(super) struct TimeColumn {
    pub feature: usize,
    /// The probe's positions in order of time, with ties in row order.
    order: Vec<u32>,
    /// Whether the table is sorted by this column, in either direction.
    pub is_sorted: bool,
    /// Whether rows of one time share an effect.
    has_value_effects: bool,
    /// Whether those effects do not carry over from one time to the next.
    is_transient: bool,
    /// Whether the trend is large enough, relative to the noise, to read the time as a feature.
    has_trend: bool,
    strength: f64,
}

/// Training rows with the time set back by `lag`.
pub(crate) struct TimeShift {
    pub feature: usize,
    /// The first and last training time.
    pub period: [f64; 2],
    pub lag: f64,
    pub rows: Vec<u32>,
    /// Each feature that changes, with its new bins.
    pub columns: Vec<(usize, Vec<u16>)>,
}

impl TimeColumn {
    /// Returns the column with the strongest dependence, preferring one whose type is a time.
    pub fn find(probe: &Probe, fit: &AdditiveFit, columns: &[RepeatedColumn]) -> Option<Self> {
        let schema = probe.data.features.schema;
        let candidates = probe
            .iter_usable_features()
            .filter(|&feature| {
                !probe.is_categorical(feature) && schema[feature].bin_count() > MIN_ENTITY_COUNT
            })
            .filter_map(|feature| {
                Self::test_feature(
                    probe,
                    fit,
                    feature,
                    columns.iter().find(|column| column.feature == feature),
                )
            });
        let get_rank =
            |time: &Self| (schema[time.feature].is_timestamp(), time.is_sorted, time.strength);
        candidates.reduce(|best, time| if get_rank(&time) > get_rank(&best) { time } else { best })
    }

    fn test_feature(
        probe: &Probe,
        fit: &AdditiveFit,
        feature: usize,
        column: Option<&RepeatedColumn>,
    ) -> Option<Self> {
        let bins = &probe.bins[feature];
        let is_timestamp = probe.data.features.schema[feature].is_timestamp();
        let is_sorted = bins.is_sorted() || bins.iter().rev().is_sorted();
        let code_column = column.filter(|column| {
            column.is_code && !CALENDAR_PERIODS.contains(&column.groups.group_count)
        });
        let is_counter = code_column.is_some_and(|column| counts_steps(&column.groups));
        let variance = compute_variance(&fit.residuals).max(1e-12);
        let trend = fit.term_variances[feature].max(0.0) / variance;
        let has_rough_trend = code_column.is_some_and(|column| {
            column.effect_fraction > 0.0 && trend > MIN_TREND_RATIO * column.effect_fraction
        });
        if !(is_timestamp || is_sorted || is_counter || has_rough_trend) {
            return None;
        }

        let values = probe.read_values(feature);
        let mut order: Vec<u32> = (0..values.len() as u32)
            .filter(|&position| values[position as usize].is_finite())
            .collect();
        order.sort_by(|&left, &right| values[left as usize].total_cmp(&values[right as usize]));
        let value_effects = column.map_or(0.0, |column| {
            measure_value_effects(probe, &column.groups, &fit.residuals, true)
        });
        let mut autocorrelation = compute_autocorrelation(&fit.residuals, &order);
        if is_counter || (is_timestamp && column.is_some_and(|column| counts_steps(&column.groups)))
        {
            let row_order: Vec<u32> = (0..values.len() as u32).collect();
            autocorrelation =
                autocorrelation.max(compute_autocorrelation(&fit.residuals, &row_order));
        }
        let is_transient = column.is_some_and(|RepeatedColumn { groups, .. }| {
            let all_effects = trend + groups.compute_intraclass_correlation(&fit.residuals);
            groups.group_count >= BLOCK_COUNT
                && value_effects > (MIN_TRANSIENT_FRACTION * all_effects).max(0.0)
        });
        // Any feature can have a smooth effect and be sorted, so there a trend is no evidence.
        let strength = value_effects
            + if is_timestamp || is_counter { trend } else { 0.0 }
            + if is_correlated(autocorrelation, order.len()) { autocorrelation } else { 0.0 };
        // Every forecast has a new date, so there any significant effect counts.
        let is_found =
            strength >= MIN_TIME_EFFECT_FRACTION || (is_timestamp && value_effects > 0.0);
        (is_found && order.len() > MIN_ENTITY_COUNT).then_some(Self {
            feature,
            order,
            is_sorted,
            has_value_effects: value_effects > 0.0,
            is_transient,
            has_trend: trend >= MIN_TREND_FRACTION && !is_transient,
            strength,
        })
    }

    /// Whether `groups` differ in when they occur.
    pub fn separates_groups(&self, groups: &RowGroups, probe: &Probe) -> bool {
        groups.compute_intraclass_correlation(&probe.compute_row_ranks(self.feature))
            > MIN_KEY_CORRELATION
    }

    /// Divides all training rows into consecutive periods.
    pub fn build_blocking(&self, probe: &Probe) -> Blocking {
        let times = probe.data.features.raw.read_values(self.feature);
        let mut distinct = count_distinct_floats(&times, None).0;
        distinct.retain(|time| time.is_finite());
        let block_count = if self.is_transient { distinct.len() } else { BLOCK_COUNT };
        let get_block = |time: &f64| {
            (distinct.partition_point(|other| other < time) * block_count / distinct.len()) as u32
        };
        let (dependence_type, features) = (DependenceType::Time, vec![self.feature]);
        let periods = list_periods(&distinct, self.has_value_effects);
        Blocking {
            dependence: Dependence { dependence_type, features, group_count: distinct.len() },
            groups: times.iter().map(get_block).collect(),
            is_incidental: false,
            ignored_feature: (!self.has_trend).then_some(self.feature),
            held_out_scores: vec![],
            novelty: NoveltyScore::Time(TimeCoverage { feature: self.feature, periods }),
            time_shifts: self.build_shifts(probe, [distinct[0], distinct[distinct.len() - 1]]),
        }
    }

    /// Sets back the time of rows from the second half of the period, in every feature that rises
    /// or falls with it.
    fn build_shifts(&self, probe: &Probe, period: [f64; 2]) -> Vec<TimeShift> {
        let values = probe.read_values(self.feature);
        let times: Vec<f64> =
            self.order.iter().map(|&position| values[position as usize]).collect();
        let is_monotonic = |&feature: &usize| {
            let bins = self.order.iter().map(|&position| probe.bins[feature][position as usize]);
            bins.clone().is_sorted() || bins.rev().is_sorted()
        };
        let features: Vec<usize> = probe.iter_usable_features().filter(is_monotonic).collect();
        let span = times[times.len() - 1] - times[0];
        let first = times.partition_point(|&time| time < times[0] + span / 2.0);
        let stride = (times.len() - first).div_ceil(MAX_SHIFTED_ROWS).max(1);
        let indices: Vec<usize> = (first..times.len()).step_by(stride).collect();
        let rows: Vec<u32> =
            indices.iter().map(|&index| probe.rows[self.order[index] as usize]).collect();
        // Inside the period a model's effect of time draws on both sides, and at its end on one, so
        // it lags there by about half a block.
        let delay = span / (2 * BLOCK_COUNT) as f64;
        let build_shift = |fraction: &f64| {
            let (mut donors, mut total_lag) = (vec![], 0.0);
            for &index in &indices {
                let donor = times
                    .partition_point(|&time| time <= times[index] - fraction * span - delay)
                    .max(1)
                    - 1;
                total_lag += times[index] - times[donor];
                donors.push(self.order[donor]);
            }
            let columns = features
                .iter()
                .map(|&feature| (feature, gather_rows(&probe.bins[feature], &donors)));
            TimeShift {
                feature: self.feature,
                period,
                lag: (total_lag / rows.len() as f64 - delay).max(fraction * span),
                rows: rows.clone(),
                columns: columns.collect(),
            }
        };
        let mut shifts: Vec<TimeShift> = LAG_FRACTIONS.iter().map(build_shift).collect();
        shifts.retain(|shift| shift.lag.is_normal());
        shifts.dedup_by(|next, previous| next.lag <= previous.lag);
        shifts
    }
}

fn counts_steps(groups: &RowGroups) -> bool {
    let step_count = groups.indices.windows(2).filter(|pair| pair[1] == pair[0] + 1).count();
    step_count as f64 >= MIN_STEP_FRACTION * groups.indices.len() as f64
}

/// Joins the increasing `times` into periods. If each has its own effect, it is a period by itself.
fn list_periods(times: &[f64], has_value_effects: bool) -> Vec<[f64; 2]> {
    let mut gaps: Vec<f64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_by(f64::total_cmp);
    let max_gap = match gaps.get(gaps.len() / 2) {
        Some(median) if !has_value_effects => MIN_GAP_RATIO * median,
        _ => 0.0,
    };
    let periods = times.chunk_by(|earlier, later| later - earlier <= max_gap);
    periods.map(|period| [period[0], period[period.len() - 1]]).collect()
}
