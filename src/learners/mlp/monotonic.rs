//! Bounds on an MLP's weights that make its output monotonic in the constrained features.
//!
//! Each hidden unit has a sign: it increases along every constraint (1), decreases (−1), or does not
//! depend on the constrained features (0). A weight between signed units has the product of their
//! signs. ReLU units of both signs give both convex and concave effects.

use super::network::{FIRST_LAYER, OUTPUT_LAYER, SKIP_CONNECTION};
use super::{InputEncoder, LAYER_WIDTH, LayerVector};
use crate::data::Feature;
use crate::simd::multiversion;

/// The lower and the upper bound of each weight.
pub(crate) struct WeightBounds([Vec<LayerVector>; 2]);

impl WeightBounds {
    /// Returns `None` if `encoder` reads no constrained feature of `schema`.
    pub fn new(encoder: &InputEncoder, schema: &[Feature]) -> Option<Self> {
        let constrained: Vec<_> = encoder
            .features
            .iter()
            .filter(|(feature, _)| schema[*feature].is_constrained())
            .collect();
        constrained.first()?;
        let free_fraction = 1.0 - constrained.len() as f64 / encoder.feature_count() as f64;
        let free_count = (free_fraction.min(0.5) * LAYER_WIDTH as f64) as usize;
        let signs: [i8; LAYER_WIDTH] =
            std::array::from_fn(|unit| if unit < free_count { 0 } else { [1, -1][unit % 2] });

        // For each vector of weights, the signs of the source and the target of each weight.
        let mut edges = vec![[[0, 0]; LAYER_WIDTH]; FIRST_LAYER + encoder.input_count];
        for (unit, &source) in signs.iter().enumerate() {
            edges[unit] = signs.map(|target| [source, target]);
        }
        edges[OUTPUT_LAYER] = signs.map(|source| [source, 1]);
        edges[SKIP_CONNECTION] = edges[OUTPUT_LAYER];
        for (feature, inputs) in constrained {
            // Every bin but that of the missing values has the same input index.
            let index = FIRST_LAYER + usize::from(inputs.last()?.index);
            edges[index] = signs.map(|target| [schema[*feature].direction, target]);
        }
        Some(Self([-1, 1].map(|side: i8| {
            let get_bound = |[source, target]: [i8; 2]| match source == 0 || source * target == side
            {
                true => f32::from(side) * f32::INFINITY,
                false => 0.0,
            };
            edges.iter().map(|vector| vector.map(get_bound)).collect()
        })))
    }

    /// Negates each of the initial `weights` that has the wrong sign, so that few start at 0.
    pub(super) fn reflect_weights(&self, weights: &mut [LayerVector]) {
        let [lower, upper] = self.0.each_ref().map(|bounds| bounds.as_flattened());
        for (weight, (&lower, &upper)) in
            weights.as_flattened_mut().iter_mut().zip(lower.iter().zip(upper))
        {
            if !(lower..=upper).contains(weight) {
                *weight = (-*weight).clamp(lower, upper);
            }
        }
    }

    pub(super) fn clamp_weights(&self, weights: &mut [LayerVector]) {
        clamp_values(
            weights.as_flattened_mut(),
            self.0[0].as_flattened(),
            self.0[1].as_flattened(),
        );
    }
}

multiversion!(
    fn clamp_values(values: &mut [f32], lower: &[f32], upper: &[f32]) {
        for (value, (&lower, &upper)) in values.iter_mut().zip(lower.iter().zip(upper)) {
            *value = if *value < lower {
                lower
            } else if *value > upper {
                upper
            } else {
                *value
            };
        }
    }
);
