//! The distribution of the sum of some of a group's rows, and the convolution of two of them.

use rustc_hash::FxHashMap;

use super::bin::{MomentBin, UniformMass, compute_outer_masses};
use super::histogram::Histogram;
use super::summary::MIN_SEGMENT_MASS;
use super::tolerance::{GroupSettings, MAX_BIN_MASS, Tolerance};
use crate::distribution::derived::is_within_rounding;

/// The number of times that the bins of one convolution may be filled.
const MAX_PASS_COUNT: usize = 6;
const MAX_PARTS_PER_BIN: f64 = 16.0;
/// The number of initial edges for the atoms that become part of the bins.
const BINNED_ATOM_EDGE_COUNT: usize = 64;
/// A bin's mean moves by at most this fraction of its distance from the nearer edge.
const MAX_SHIFT_FRACTION: f64 = 0.01;
/// Adding this changes nothing.
const ZERO: [UniformMass; 1] = [UniformMass::from_atom(0.0, 1.0)];

/// Both lists are sorted, and their masses together sum to 1.
#[derive(Debug)]
pub(super) struct PartialSum {
    pub atoms: Vec<UniformMass>,
    pub bins: Vec<MomentBin>,
    pub row_count: usize,
}

/// Two lists of masses, of which each pair is summed.
type Term<'t> = [&'t [UniformMass]; 2];

impl PartialSum {
    /// Returns the shift that this adds to most of another distribution: an atom that dominates
    /// it, or else the median of its bins.
    fn find_typical_value(&self) -> f64 {
        let mut remaining_mass = self.bins.iter().map(|bin| bin.mass).sum::<f64>() / 2.0;
        let heaviest = self.atoms.iter().max_by(|a, b| a.mass.total_cmp(&b.mass));
        if let Some(atom) = heaviest.filter(|atom| atom.mass >= remaining_mass / 2.0) {
            return atom.center;
        }
        let median = self.bins.iter().find(|bin| {
            remaining_mass -= bin.mass;
            remaining_mass <= 0.0
        });
        median.map_or(0.0, |bin| bin.mean)
    }

    /// Returns the distribution of the sum of this and the independent `other`.
    pub fn convolve(&self, other: &Self, settings: &GroupSettings) -> Self {
        let row_count = self.row_count + other.row_count;
        let tolerance = settings.get_tolerance(row_count);
        let atoms = convolve_atoms(&self.atoms, &other.atoms);
        let threshold =
            tolerance.find_atom_threshold(atoms.iter().map(|atom| [atom.mass, 1.0]).collect());
        let (atoms, binned_atoms): (Vec<_>, Vec<_>) =
            atoms.into_iter().partition(|atom| atom.mass > threshold);

        // Bins smooth each other, but an atom passes on every detail of the other operand.
        let pairs = [[self, other], [other, self]];
        let coarse_bins = pairs.map(|[sum, smoother]| {
            let tolerance = settings.get_tolerance(sum.row_count);
            tolerance.with_smoothing_by(&smoother.bins).coarsen_bins(&sum.bins)
        });
        let [own, others, own_coarse, others_coarse]: [Vec<_>; 4] =
            [&self.bins, &other.bins, &coarse_bins[0], &coarse_bins[1]]
                .map(|bins| bins.iter().map(|bin| bin.to_uniform()).collect());
        let terms: [Term; 4] = [
            [&own_coarse, &others_coarse],
            [&self.atoms, &others],
            [&other.atoms, &own],
            [&ZERO, &binned_atoms],
        ];
        // One large deviation leaves the other operand at a typical value, so each operand's edges,
        // shifted by that, resolve the tails of the sum.
        let mut edges = vec![];
        for ([sum, shifter], coarse) in pairs.into_iter().zip(&coarse_bins) {
            let has_atom = shifter.atoms.iter().any(|atom| atom.mass > MAX_BIN_MASS);
            let (bins, shift) =
                (if has_atom { &sum.bins } else { coarse }, shifter.find_typical_value());
            edges.extend(bins.iter().map(|bin| bin.low + shift));
            edges.extend(bins.last().map(|bin| bin.high + shift));
        }
        let stride = binned_atoms.len() / BINNED_ATOM_EDGE_COUNT + 1;
        edges.extend(binned_atoms.iter().step_by(stride).map(|atom| atom.center));
        let mut bins = fill_adaptive_bins(&terms, edges, &tolerance);
        if !tolerance.is_lattice {
            restore_mean(&mut bins, &terms);
        }
        Self { atoms, bins: tolerance.coarsen_bins(&bins), row_count }
    }
}

/// Returns the sorted atoms of the sum. Values that differ only by rounding are one atom.
fn convolve_atoms(left: &[UniformMass], right: &[UniformMass]) -> Vec<UniformMass> {
    let mut masses: FxHashMap<u64, f64> = FxHashMap::default();
    for a in left {
        for b in right {
            // The low bits of a small integer are all 0, so they are made the high ones.
            let key = (a.center + b.center + 0.0).to_bits().swap_bytes();
            *masses.entry(key).or_insert(0.0) += a.mass * b.mass;
        }
    }
    let to_atom =
        |(key, mass): (u64, f64)| UniformMass::from_atom(f64::from_bits(key.swap_bytes()), mass);
    let mut atoms: Vec<_> = masses.into_iter().map(to_atom).collect();
    atoms.sort_unstable_by(|a, b| a.center.total_cmp(&b.center));
    atoms.dedup_by(|next, kept| {
        let is_same = is_within_rounding(next.center, kept.center);
        if is_same {
            let center = if next.mass > kept.mass { next.center } else { kept.center };
            *kept = UniformMass::from_atom(center, kept.mass + next.mass);
        }
        is_same
    });
    atoms
}

/// Returns the lowest and the highest value of `masses`, which are reversed infinities if it is empty.
fn find_range(masses: &[UniformMass]) -> [f64; 2] {
    masses.iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], part| {
        [low.min(part.center - part.radius), high.max(part.center + part.radius)]
    })
}

/// Sums `terms` into bins that start with `edges`, and splits those that are out of `tolerance`.
fn fill_adaptive_bins(
    terms: &[Term],
    mut edges: Vec<f64>,
    tolerance: &Tolerance,
) -> Vec<MomentBin> {
    for [[low, high], [other_low, other_high]] in terms.iter().map(|term| term.map(find_range)) {
        let end = high + other_high;
        edges.extend([
            low + other_low,
            if tolerance.is_lattice { end + 1.0 } else { end.next_up() },
        ]);
    }
    let (mut bins, mut pending): (Vec<MomentBin>, _) =
        (vec![], vec![[f64::NEG_INFINITY, f64::INFINITY]]);
    let mut edge_count = 1;
    for _ in 0..MAX_PASS_COUNT {
        edges.retain(|edge| edge.abs() < f64::MAX);
        if tolerance.is_lattice {
            edges.iter_mut().for_each(|edge| *edge = edge.ceil() - 0.5);
        }
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        if edges.len() <= edge_count {
            break;
        }
        edge_count = edges.len();
        let is_pending = |low: f64| {
            let index = pending.partition_point(|&[_, high]| high <= low);
            pending.get(index).is_some_and(|&[start, _]| start <= low)
        };
        let mut histogram = Histogram::new(&edges, is_pending);
        terms.iter().for_each(|[outer, inner]| histogram.add_convolution(outer, inner));
        bins.retain(|bin| !is_pending(bin.low));
        bins.extend(histogram.list_bins(MIN_SEGMENT_MASS).filter(|bin| is_pending(bin.low)));
        bins.sort_by(|a, b| a.low.total_cmp(&b.low));
        pending.clear();
        for (bin, outer_masses) in bins.iter().zip(compute_outer_masses(&bins)) {
            let ratio = tolerance.compute_error_ratio(bin, outer_masses);
            if ratio > tolerance.max_unsplit_ratio {
                let part_count = (2.0 * ratio.sqrt()).min(MAX_PARTS_PER_BIN).ceil();
                push_inner_edges(&mut edges, bin, part_count);
                pending.push([bin.low, bin.high]);
            }
        }
    }
    bins
}

/// Gives `bins` the exact mean of `terms`. A rare pair may go to different bins in two passes, which
/// changes the mean of a heavy tail.
fn restore_mean(bins: &mut [MomentBin], terms: &[Term]) {
    let sum_moments = |parts: &[UniformMass]| {
        parts
            .iter()
            .fold([0.0; 2], |[mass, sum], part| [mass + part.mass, sum + part.mass * part.center])
    };
    let (mut mass, mut sum) = (0.0, 0.0);
    for [[outer_mass, outer_sum], [inner_mass, inner_sum]] in
        terms.iter().map(|term| term.map(sum_moments))
    {
        mass += outer_mass * inner_mass;
        sum += outer_sum * inner_mass + outer_mass * inner_sum;
    }
    let [binned_mass, binned_sum] =
        sum_moments(&Vec::from_iter(bins.iter().map(|bin| bin.to_uniform())));
    let shift = sum / mass - binned_sum / binned_mass;
    for bin in bins {
        // A much narrower bin would become skewed, so it keeps its mean.
        if shift.abs() < MAX_SHIFT_FRACTION * (bin.mean - bin.low).min(bin.high - bin.mean) {
            bin.mean += shift;
        }
    }
}

/// Appends edges that split the part of `bin` which holds nearly all its mass into `part_count`.
fn push_inner_edges(edges: &mut Vec<f64>, bin: &MomentBin, part_count: f64) {
    let reach = 4.0 * bin.variance.sqrt() + (bin.high - bin.low) * 1e-6;
    let (start, end) = (bin.low.max(bin.mean - reach), bin.high.min(bin.mean + reach));
    let fractions = (0..=part_count as usize).map(|index| index as f64 / part_count);
    let candidates = fractions.map(|fraction| start * (1.0 - fraction) + end * fraction);
    edges.extend(candidates.filter(|&edge| bin.low < edge && edge < bin.high));
}
