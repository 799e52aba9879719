//! A smooth additive model of the probe's targets, fitted by backfitting. It has too few parameters
//! to memorize an entity or a date, so their effects stay in its residuals.

use super::Probe;
use super::probe::compute_variance;

const PASS_COUNT: usize = 2;
/// An ordered feature's term is linear in its rank, on one segment for this many occupied bins.
const BINS_PER_SEGMENT: usize = 32;
const MIN_ROWS_PER_SEGMENT: usize = 16;
/// A categorical feature with this many levels may name entities.
pub(super) const MIN_ENTITY_COUNT: usize = 8;

pub(super) struct AdditiveFit {
    /// The residuals without the terms of categorical features that may name entities.
    pub entity_residuals: Vec<f64>,
    /// The residuals with every term.
    pub residuals: Vec<f64>,
    /// The variance of each feature's term, less twice what noise would give it.
    pub term_variances: Vec<f64>,
}

struct AdditiveTerm<'p> {
    feature: usize,
    bins: &'p [u16],
    counts: Vec<f64>,
    ranks: Vec<f64>,
    /// The segment of each bin. Each level of a categorical feature has its own.
    segments: Vec<usize>,
    effects: Vec<f64>,
}

impl AdditiveFit {
    pub fn new(probe: &Probe) -> Self {
        let mut features: Vec<usize> =
            (0..probe.bins.len()).filter(|&feature| !probe.bins[feature].is_empty()).collect();
        // A date goes last, so that its term holds only what the other features do not explain.
        features.sort_by_key(|&feature| probe.data.features.schema[feature].is_timestamp());
        let max_segments = probe.rows.len() / (MIN_ROWS_PER_SEGMENT * features.len().max(1));
        let (mut entity_terms, mut terms): (Vec<_>, Vec<_>) = features
            .into_iter()
            .map(|feature| AdditiveTerm::new(probe, feature, max_segments))
            .partition(|term| {
                probe.is_categorical(term.feature) && term.counts.len() > MIN_ENTITY_COUNT
            });

        let mut residuals = probe.targets.clone();
        let run_passes = |terms: &mut [AdditiveTerm], residuals: &mut [f64]| {
            for _ in 0..PASS_COUNT {
                terms.iter_mut().for_each(|term| term.update(residuals));
            }
        };
        run_passes(&mut terms, &mut residuals);
        let entity_residuals = residuals.clone();
        if !entity_terms.is_empty() {
            entity_terms.append(&mut terms);
            terms = entity_terms;
            run_passes(&mut terms, &mut residuals);
        }

        let noise_variance = compute_variance(&residuals) / residuals.len() as f64;
        let mut term_variances = vec![0.0; probe.bins.len()];
        for term in terms.iter().filter(|term| !probe.is_categorical(term.feature)) {
            let values: Vec<f64> =
                term.bins.iter().map(|&bin| term.effects[usize::from(bin)]).collect();
            let parameter_count = 2.0 * term.segments[term.segments.len() - 1] as f64;
            term_variances[term.feature] =
                compute_variance(&values) - 2.0 * (parameter_count + 4.0) * noise_variance;
        }
        Self { entity_residuals, residuals, term_variances }
    }
}

impl<'p> AdditiveTerm<'p> {
    fn new(probe: &'p Probe, feature: usize, max_segments: usize) -> Self {
        let (counts, ranks) = (probe.count_bin_rows(feature), probe.compute_bin_ranks(feature));
        let occupied_count = counts.iter().filter(|&&count| count > 0.0).count();
        let segment_count = (occupied_count / BINS_PER_SEGMENT).min(max_segments).max(1) as f64;
        let get_segment = |bin: usize| match probe.is_categorical(feature) || bin == 0 {
            true => bin,
            false => 1 + (ranks[bin].min(0.999_999) * segment_count) as usize,
        };
        let (segments, effects) =
            ((0..counts.len()).map(get_segment).collect(), vec![0.0; counts.len()]);
        Self { feature, bins: &probe.bins[feature], counts, ranks, segments, effects }
    }

    /// Fits a line to `residuals` on each segment, adds it to the term and subtracts it from them.
    fn update(&mut self, residuals: &mut [f64]) {
        let mut bin_sums = vec![0.0; self.counts.len()];
        for (&bin, residual) in self.bins.iter().zip(&*residuals) {
            bin_sums[usize::from(bin)] += residual;
        }
        let (mut steps, mut start) = (Vec::with_capacity(bin_sums.len()), 0);
        for segment in self.segments.chunk_by(usize::eq) {
            let bins = start..start + segment.len();
            let sum_bins = |term: &dyn Fn(usize) -> f64| bins.clone().map(term).sum::<f64>();
            let count = sum_bins(&|bin| self.counts[bin]).max(1.0);
            let center = sum_bins(&|bin| self.counts[bin] * self.ranks[bin]) / count;
            let spread = sum_bins(&|bin| self.counts[bin] * (self.ranks[bin] - center).powi(2));
            let slope =
                sum_bins(&|bin| bin_sums[bin] * (self.ranks[bin] - center)) / (spread + 1e-9);
            let mean = sum_bins(&|bin| bin_sums[bin]) / count;
            steps.extend(bins.clone().map(|bin| mean + slope * (self.ranks[bin] - center)));
            start = bins.end;
        }
        for (&bin, residual) in self.bins.iter().zip(residuals) {
            *residual -= steps[usize::from(bin)];
        }
        self.effects.iter_mut().zip(steps).for_each(|(effect, step)| *effect += step);
    }
}
