//! Predicts the rows of one table: bins them, applies the location and scale model and the forests,
//! and mixes in the blocked models by each row's novelty.

use super::bounded_widening::reshape_near_bound;
use super::counts::get_count_grid;
use super::mean_matching::match_means;
use super::monotonic::fix_constrained_features;
use super::monotonic_counts::get_monotonic_count_grid;
use super::{ForestComponent, PartitionRegressor};
use crate::base::memory::MemoryReserve;
use crate::data::{
    BinEncoder, BinnedTable, Feature, RawRows, RowSelection, Table, TermReader, TrainingFeatures,
};
use crate::dependence::{ImputedRows, SUBSTITUTE_COUNT};
use crate::distribution::{Distribution, MixtureComponent};
use crate::location::{KnownTerms, LocationScaleModel, Standardization, TransformedRows};
use crate::partition::novelty::{average_row_chunks, list_weighted_rows};
use crate::partition::used_features::skip_unused_features;
use crate::{Result, Run};

/// A table that has been checked against a model's schema, ready to transform any of its rows.
pub(crate) struct RowTransformer<'a> {
    model: &'a PartitionRegressor,
    encoder: BinEncoder<'a>,
    terms: TermReader<'a>,
    /// One for each blocked model.
    blocked: Vec<Self>,
    /// For a blocked model, the variance that it adds to every row's location.
    location_variance: f64,
    _reserves: Vec<MemoryReserve>,
}

impl RowTransformer<'_> {
    /// Returns a transformer with the same predictions, which may leave unused features unbinned.
    pub(super) fn skip_unused_features(mut self) -> Self {
        if let (None, [component]) = (&self.model.location_scale, &self.model.components[..]) {
            skip_unused_features(&mut self.encoder, &component.forest, &self.model.novelty);
        }
        self
    }

    pub fn bind_rows<'r>(&'r self, rows: RowSelection<'r>) -> RawRows<'r> {
        RawRows::new(&self.encoder, rows)
    }

    pub fn read_known_terms(&self, rows: RowSelection) -> Result<KnownTerms> {
        KnownTerms::read(self.terms, rows)
    }

    pub(super) fn encode_rows(&self, rows: RowSelection) -> Result<BinnedTable> {
        self.encoder.encode_rows(rows, &Run::with_threads(1))
    }

    /// Bins `rows` and applies the location and scale model.
    pub fn transform_rows(&self, rows: RowSelection) -> Result<TransformedRows> {
        self.transform_bins(self.encode_rows(rows)?, self.bind_rows(rows))
    }

    pub(super) fn transform_bins(
        &self,
        bins: BinnedTable,
        raw: RawRows,
    ) -> Result<TransformedRows> {
        let known = self.read_known_terms(raw.rows)?;
        Ok(match &self.model.location_scale {
            Some(model) => model.transform_rows(bins, raw, &known),
            None => TransformedRows::new(bins),
        })
    }

    /// Returns the distributions of `rows`, computed on the calling thread.
    pub fn predict_rows(&self, rows: RowSelection) -> Result<Distribution> {
        let (bins, support) = (self.encode_rows(rows)?, self.model.support.clone());
        if self.blocked.is_empty() {
            return Ok(Distribution::new(support, self.predict_components(bins, rows)?));
        }
        let (raw, schema) = (self.bind_rows(rows), self.model.binning.features());
        let all_weights =
            self.model.novelty.compute_weights(TrainingFeatures { bins: &bins, raw, schema });
        let (mut components, mut own_bins) = (vec![], Some(bins));
        for (transformer, weights) in std::iter::once(self).chain(&self.blocked).zip(all_weights) {
            let own_bins = own_bins.take();
            if let Some(bins) = own_bins.filter(|_| weights.iter().all(|&weight| weight == 1.0)) {
                components.extend(transformer.predict_components(bins, rows)?);
                continue;
            }
            let mut scattered = transformer.model.build_empty_components(rows.len());
            let indices = list_weighted_rows(&weights);
            if !indices.is_empty() {
                let table_rows = rows.gather_rows(&indices);
                let table_rows = RowSelection::Indices(&table_rows);
                let predicted = transformer
                    .predict_components(transformer.encode_rows(table_rows)?, table_rows)?;
                scatter_rows(predicted, &indices, |row| weights[row], &mut scattered);
            }
            components.extend(scattered);
        }
        Ok(Distribution::new(support, components))
    }

    /// Returns the components of this model alone.
    fn predict_components(
        &self,
        bins: BinnedTable,
        rows: RowSelection,
    ) -> Result<Vec<MixtureComponent>> {
        let (model, raw) = (self.model, self.bind_rows(rows));
        let features = TrainingFeatures { bins: &bins, raw, schema: model.binning.features() };
        let imputed = model.novelty.imputer.substitute_rows(features);
        let mut transformed = self.transform_bins(bins, raw)?;
        if let (Some(location_scale), Some(variances)) =
            (&model.location_scale, self.compute_added_variances(raw))
        {
            location_scale.widen_rows(&mut transformed, variances);
        }
        let components = model.predict_forests(&transformed, |_, _, _| true);
        let mut components = model.constrain_means(components, &transformed.means);
        if let Some(imputed) = imputed {
            let indices = imputed.rows.clone();
            scatter_rows(
                self.predict_imputed_rows(imputed, rows)?,
                &indices,
                |_| 1.0,
                &mut components,
            );
        }
        Ok(components)
    }

    /// Returns what a blocked model adds to the variance of each row's location, if anything.
    fn compute_added_variances(&self, raw: RawRows) -> Option<Vec<f64>> {
        match &self.model.drift {
            Some(drift) => Some(drift.compute_variances(raw)),
            None => {
                (self.location_variance > 0.0).then(|| vec![self.location_variance; raw.rows.len()])
            }
        }
    }

    /// Pools each row's predictions over its substitutes.
    fn predict_imputed_rows(
        &self,
        imputed: ImputedRows,
        rows: RowSelection,
    ) -> Result<Vec<MixtureComponent>> {
        let (model, table_rows) = (self.model, rows.gather_rows(&imputed.repeated_rows));
        let raw = RawRows {
            substitutes: &imputed.columns,
            ..self.bind_rows(RowSelection::Indices(&table_rows))
        };
        let mut transformed = self.transform_bins(imputed.bins.clone(), raw)?;
        let mut shift_variances = vec![];
        if let Some(location_scale) = &model.location_scale {
            let mut variances = match location_scale.is_monotonic() {
                true => {
                    self.pool_monotonic_rows(location_scale, &mut transformed, imputed.bins, raw)?
                }
                false => location_scale.pool_rows(&mut transformed, SUBSTITUTE_COUNT),
            };
            let added_variances = self.compute_added_variances(raw).unwrap_or_default();
            for (row, variance) in variances.iter_mut().enumerate() {
                *variance *= imputed.variance_factors[row / SUBSTITUTE_COUNT];
                *variance += added_variances.get(row).unwrap_or(&0.0);
            }
            // A shape that depended on the location would break a monotonic constraint.
            let is_shifted =
                matches!(location_scale.standardization, Standardization::LocationScale);
            if is_shifted && !location_scale.is_monotonic() {
                shift_variances.extend(variances.iter().step_by(SUBSTITUTE_COUNT));
            }
            location_scale.widen_rows(&mut transformed, variances);
        }
        let masks = model.assign_substitutes();
        let include_tree = |component: usize, tree: usize, row: u32| {
            masks[component][tree] >> (row as usize % SUBSTITUTE_COUNT) & 1 == 1
        };
        let mut components = model.predict_forests(&transformed, include_tree);
        for MixtureComponent { grid, masses, location_scale } in &mut components {
            *masses = average_row_chunks(masses, grid.bin_count, SUBSTITUTE_COUNT);
            *location_scale = location_scale.iter().copied().step_by(SUBSTITUTE_COUNT).collect();
        }
        if let Some(bound) = model.support.lower {
            components
                .iter_mut()
                .for_each(|rows| reshape_near_bound(rows, &shift_variances, bound));
        }
        Ok(model.constrain_means(
            components,
            &average_row_chunks(&transformed.means, 1, SUBSTITUTE_COUNT),
        ))
    }

    /// Pools `transformed`, the rows of `bins` and `raw`. Returns the variances of the pooled locations
    /// at fixed values of the constrained features, on which a distribution's width must not depend.
    fn pool_monotonic_rows(
        &self,
        model: &LocationScaleModel,
        transformed: &mut TransformedRows,
        mut bins: BinnedTable,
        raw: RawRows,
    ) -> Result<Vec<f64>> {
        model.pool_rows_monotonically(transformed, SUBSTITUTE_COUNT, self.model.offset.is_some());
        let substitutes = &fix_constrained_features(&mut bins, self.model.binning.features(), raw);
        let mut reference = self.transform_bins(bins, RawRows { substitutes, ..raw })?;
        Ok(model.pool_rows(&mut reference, SUBSTITUTE_COUNT))
    }
}

/// Writes the rows of `source` to the rows `indices` of `target`, with masses times `get_weight(index)`.
fn scatter_rows(
    source: Vec<MixtureComponent>,
    indices: &[u32],
    get_weight: impl Fn(usize) -> f64,
    target: &mut [MixtureComponent],
) {
    for (source, target) in source.into_iter().zip(target) {
        let bin_count = source.grid.bin_count;
        for (masses, &index) in source.masses.chunks_exact(bin_count).zip(indices) {
            let (slots, weight) =
                (&mut target.masses[index as usize * bin_count..], get_weight(index as usize));
            slots.iter_mut().zip(masses).for_each(|(slot, mass)| *slot = weight * mass);
        }
        for (location_scale, &index) in source.location_scale.into_iter().zip(indices) {
            target.location_scale[index as usize] = location_scale;
        }
    }
}

impl PartitionRegressor {
    pub(crate) fn build_transformer<'a>(&'a self, table: &'a Table) -> Result<RowTransformer<'a>> {
        let blocked = self.novelty.blocked.iter().map(|blocked| {
            let transformer = blocked.model.build_transformer(table)?;
            Ok(RowTransformer { location_variance: blocked.location_variance, ..transformer })
        });
        Ok(RowTransformer {
            model: self,
            terms: self.get_term_columns().build_reader(&self.binning, table)?,
            encoder: self.binning.build_encoder(table)?,
            blocked: blocked.collect::<Result<_>>()?,
            location_variance: 0.0,
            _reserves: self
                .components
                .iter()
                .map(|component| component.forest.reserve_layout_memory(table.row_count()))
                .collect::<Result<_>>()?,
        })
    }

    /// Returns the distributions of `rows` under the main model, from the trees where
    /// `include_tree(component, tree, row)`.
    pub(crate) fn build_distribution(
        &self,
        rows: &TransformedRows,
        include_tree: impl Fn(usize, usize, u32) -> bool,
    ) -> Distribution {
        let mut components =
            self.constrain_means(self.predict_forests(rows, include_tree), &rows.means);
        // All batches of one model have the same components, so that they can be concatenated.
        for blocked in &self.novelty.blocked {
            components.extend(blocked.model.build_empty_components(rows.features.row_count()));
        }
        Distribution::new(self.support.clone(), components)
    }

    fn predict_forests(
        &self,
        rows: &TransformedRows,
        include_tree: impl Fn(usize, usize, u32) -> bool,
    ) -> Vec<MixtureComponent> {
        let encoding = self.build_outcome_encoding();
        let predict_component = |(index, component): (usize, &ForestComponent)| {
            component.predict_component(&encoding, rows, |tree, row| include_tree(index, tree, row))
        };
        self.components.iter().enumerate().map(predict_component).collect()
    }

    /// Returns, for each component and tree, a bit for each substitute that the tree predicts. The
    /// substitutes share the trees, unless the pooled quantiles must be monotonic.
    fn assign_substitutes(&self) -> Vec<Vec<u32>> {
        let is_monotonic = self.binning.features().iter().any(Feature::is_constrained);
        let assign_trees = |component: &ForestComponent| {
            let tree_count = component.forest.trees.len();
            let stride = if is_monotonic { 1 } else { tree_count.min(SUBSTITUTE_COUNT) };
            let build_mask = |tree: usize| {
                (tree % stride..SUBSTITUTE_COUNT).step_by(stride).map(|draw| 1 << draw).sum()
            };
            (0..tree_count).map(build_mask).collect()
        };
        self.components.iter().map(assign_trees).collect()
    }

    /// Gives each row its entry of `means`, if an exposure or offset determines it.
    fn constrain_means(
        &self,
        components: Vec<MixtureComponent>,
        means: &[f64],
    ) -> Vec<MixtureComponent> {
        let method = self.location_scale.as_ref().and_then(|model| model.select_mean_adjustment());
        let Some(method) = method.filter(|_| !self.build_outcome_encoding().is_count) else {
            return components;
        };
        let mut distribution = Distribution::new(self.support.clone(), components);
        match_means(&mut distribution, means, method);
        distribution.components.into_inner()
    }

    /// Returns this model's components with no mass, for `row_count` rows.
    fn build_empty_components(&self, row_count: usize) -> Vec<MixtureComponent> {
        let encoding = self.build_outcome_encoding();
        let build_component = |component: &ForestComponent| {
            let grid = match (encoding.is_count, encoding.monotonic_location) {
                (false, _) => component.outcome_bins.grid.clone(),
                (true, None) => get_count_grid(),
                (true, Some(_)) => get_monotonic_count_grid(),
            };
            let location_scale = vec![[0.0, 1.0]; if component.centered { row_count } else { 0 }];
            MixtureComponent { masses: vec![0.0; row_count * grid.bin_count], grid, location_scale }
        };
        self.components.iter().map(build_component).collect()
    }
}
