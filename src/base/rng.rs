//! Random number generators keyed by seed, [`StreamKey`] and index, so that no draw depends on the
//! thread that makes it or on any other generator's draws.

use rand_xoshiro::rand_core::{Rng as _, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

/// The purpose of a random stream. Streams with different keys are independent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StreamKey {
    /// The rows from which a feature's thresholds are estimated.
    BinningSample,
    /// The split into construction and estimation rows.
    HonestSplit,

    /// The uniform variate of a randomized probability integral transform.
    RandomizedPit,
    /// Samples from a row's distribution.
    DistributionSample,

    /// The rows held out for early stopping.
    BoostingValidationRows,
    /// The rows on which the scale of the accelerated failure time loss is estimated.
    AftPilotRows,
    /// The row subsample of one boosting round.
    BoostingRowSample,
    /// The random choices made while one boosted tree grows.
    BoostingTree,

    /// The initial weights and the batches of one multilayer perceptron.
    MlpTraining,
    /// The batches on which one Gaussian process kernel is trained.
    KernelTraining,
    /// The seed of the location model's booster for one fold.
    LocationBooster,
    /// The cross-fitting folds of the location model.
    LocationFolds,
    /// The subsample of a fold's rows that the location model uses.
    LocationRowSample,

    /// The cross-fitting folds of the model of a censored outcome, and their training rows.
    CensoringFolds,
    /// The seed of one booster of that model.
    CensoringBooster,
    /// The features that a fold's trees on the hazard of that model try.
    CensoringHazard,
    /// The values that are imputed for censored and truncated rows.
    CensoringDraws,

    /// The rows and the random choices of one density tree.
    DensityTree,

    /// The half-sample that a group of honest trees shares.
    HonestHalfSample,
    /// The construction and estimation rows of one tree of an honest forest.
    HonestRowAssignment,
    /// The rows at which an honest forest's variance prior is estimated.
    HonestProbeRows,
    /// The random choices made while one honest tree grows.
    HonestTreeGrowth,
    /// The folds of the test for heterogeneous treatment effects.
    HeterogeneityFolds,

    /// The rows on which a partition model's hyperparameters are tuned.
    TuningRows,
    /// The folds in which `smoothing` is cross-validated.
    SmoothingFolds,
    /// A hash of a row's values, which keys that row's folds.
    RowHash,
    /// The folds of the estimation rows, for out-of-bag predictions.
    EstimationFolds,

    /// The rows on which a copula is fitted.
    CopulaRows,
    /// The seed of one factor of a copula.
    CopulaFactor,
    /// The folds in which a Gaussian copula's correlations are cross-validated.
    CorrelationFolds,
    /// The resampling of a Gaussian copula's particles.
    CopulaResampling,
    /// The seed of one outcome's randomized quantile levels.
    QuantileLevels,
    /// One row's randomized quantile level.
    QuantileLevelRow,
    /// The folds in which quantile levels are computed when a joint model is re-estimated.
    QuantileLevelFolds,
    /// Samples from a row's joint distribution.
    JointSample,

    /// The candidate orders of the features in a sampled explanation.
    ShapleyDesign,
    /// The relabeling of those orders for one background row.
    ShapleyLabels,

    /// The hash that assigns the rows of a distributed fit to buckets.
    DistributedBucket,
    /// The hash that subsamples the rows of a distributed fit.
    DistributedThinning,

    /// Data that a test generates.
    #[cfg(test)]
    Test,
}

impl StreamKey {
    /// The string that [`derive_seed`] hashes. Never change one: that changes the model fitted for
    /// a given seed, and the results of saved models.
    #[inline]
    fn as_str(self) -> &'static str {
        match self {
            Self::BinningSample => "bins",
            Self::HonestSplit => "honest split",
            Self::RandomizedPit => "pit",
            Self::DistributionSample => "sample",
            Self::BoostingValidationRows => "validation rows",
            Self::AftPilotRows => "aft pilot rows",
            Self::BoostingRowSample => "boosting rows",
            Self::BoostingTree => "boosted tree",
            Self::MlpTraining => "network",
            Self::KernelTraining => "kernel",
            Self::LocationBooster => "centre",
            Self::LocationFolds => "centre folds",
            Self::LocationRowSample => "centre rows",
            Self::CensoringFolds => "censoring folds",
            Self::CensoringBooster => "censoring booster",
            Self::CensoringHazard => "censoring hazard",
            Self::CensoringDraws => "censoring draws",
            Self::DensityTree => "partition tree",
            Self::HonestHalfSample => "honest half",
            Self::HonestRowAssignment => "honest role",
            Self::HonestProbeRows => "honest probes",
            Self::HonestTreeGrowth => "honest cuts",
            Self::HeterogeneityFolds => "heterogeneity folds",
            Self::TuningRows => "judges",
            Self::SmoothingFolds => "rehearsal",
            Self::RowHash => "",
            Self::EstimationFolds => "estimation folds",
            Self::CopulaRows => "evidence",
            Self::CopulaFactor => "copula",
            Self::CorrelationFolds => "correlation folds",
            Self::CopulaResampling => "copula resampling",
            Self::QuantileLevels => "levels",
            Self::QuantileLevelRow => "row",
            Self::QuantileLevelFolds => "level folds",
            Self::JointSample => "joint sample",
            Self::ShapleyDesign => "shapley design",
            Self::ShapleyLabels => "shapley labels",
            Self::DistributedBucket => "bucket",
            Self::DistributedThinning => "thin",
            #[cfg(test)]
            Self::Test => "test",
        }
    }
}

/// Returns the seed of stream number `index` of `key`, independent of every other key and index.
pub(crate) fn derive_seed(seed: u64, key: StreamKey, index: u64) -> u64 {
    let hash = |value: u64| SplitMix64::seed_from_u64(value).next_u64();
    let inputs = key.as_str().bytes().map(u64::from).chain([index]);
    inputs.fold(hash(seed), |state, input| hash(state ^ input))
}

/// The finalizer of SplitMix64: the high bits of the result depend on every bit of `value`.
#[inline]
pub(crate) fn mix_bits(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb)
}

/// A xoshiro256++ generator.
#[derive(Clone)]
pub(crate) struct Rng(Xoshiro256PlusPlus);

impl Rng {
    /// The generator of stream number `index` of `key`.
    pub fn new(seed: u64, key: StreamKey, index: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(derive_seed(seed, key, index)))
    }

    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Returns an integer that is uniform on `0..bound`.
    #[inline]
    pub fn next_index(&mut self, bound: usize) -> usize {
        ((u128::from(self.next_u64()) * bound as u128) >> 64) as usize
    }

    /// Returns a number that is uniform on the open interval (0, 1).
    #[inline]
    pub fn next_uniform(&mut self) -> f64 {
        ((self.next_u64() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// Moves a uniform sample of `count` items, in random order, to the front of `items`.
    pub fn partial_shuffle<T>(&mut self, items: &mut [T], count: usize) {
        for index in 0..count.min(items.len()) {
            items.swap(index, index + self.next_index(items.len() - index));
        }
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        self.partial_shuffle(items, items.len());
    }
}
