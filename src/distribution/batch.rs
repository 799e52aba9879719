//! [`Distribution`]: the predicted distributions of a batch of rows. Evaluates queries in
//! parallel, and selects and concatenates rows.

use std::sync::Arc;

use super::copy_on_write::CopyOnWrite;
use super::derived::DerivedRow;
use super::{
    AxisEnd, DensityAxis, Derivation, MixtureComponent, OutcomeGrid, QuantileReweighting, Query,
    RowDistribution, RowInterval, RowStatistics, Support,
};
use crate::base::blocks::RowBlocks;
use crate::base::error::ensure;
use crate::{Result, Run, limits};

pub(super) const MAX_BLOCK_ROWS: usize = 1024;
const MAX_BLOCK_VALUES: usize = 1 << 18;

/// Predicted distributions, one for each row. Queries are exact: they use no Monte Carlo estimates.
/// Clones share their rows.
#[derive(Clone, Debug)]
pub struct Distribution {
    /// The support of `components`, before any `derivation`.
    pub(crate) support: Arc<Support>,
    /// Not empty, unless `derivation` stores the rows.
    pub(crate) components: CopyOnWrite<Vec<MixtureComponent>>,
    /// Empty, or a partition of `components` into consecutive groups.
    pub(crate) reweightings: CopyOnWrite<Vec<QuantileReweighting>>,
    /// `None` for a model's own prediction.
    pub(crate) derivation: Option<Derivation>,
}

impl Distribution {
    pub(crate) fn new(support: Arc<Support>, components: Vec<MixtureComponent>) -> Self {
        Self {
            support,
            components: components.into(),
            reweightings: vec![].into(),
            derivation: None,
        }
    }

    /// Builds distributions over the class indices from row-major class `probabilities`.
    pub(crate) fn from_class_probabilities(probabilities: Vec<f64>, class_count: usize) -> Self {
        let edges: Vec<f64> = (0..=class_count).map(|class| class as f64 - 0.5).collect();
        let means: Vec<f64> = (0..class_count).map(|class| class as f64).collect();
        let axis = DensityAxis::new(&edges, &means, [AxisEnd::Closed; 2]);
        let support = Support {
            integer: true,
            lower: Some(0.0),
            upper: Some((class_count - 1) as f64),
            tails: false,
            declared: true,
            ..Support::new(0.0, 1.0)
        };
        let grid = Arc::new(OutcomeGrid { axis, lower_atom_count: 0, bin_count: class_count });
        let component = MixtureComponent { grid, masses: probabilities, location_scale: vec![] };
        Self::new(Arc::new(support), vec![component])
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match self.get_stored_rows() {
            Some(rows) => rows.len(),
            None => self.components[0].masses.len() / self.components[0].grid.bin_count,
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values that the outcome can take. If operations gave the rows different supports, this
    /// is one that contains them all.
    pub fn support(&self) -> &Support {
        self.derivation.as_ref().map_or(&self.support, |derivation| derivation.get_support(self))
    }

    /// The number of masses stored for each row, over all components.
    pub(crate) fn bin_count(&self) -> usize {
        self.components.iter().map(|component| component.grid.bin_count).sum()
    }

    /// Evaluates `query` for each row. Returns [`Query::width`] values per row, row-major.
    pub fn query(&self, query: Query, run: &Run) -> Result<Vec<f64>> {
        query.validate(self.len())?;
        let block_size = (MAX_BLOCK_VALUES / query.width().max(1)).clamp(1, MAX_BLOCK_ROWS);
        RowBlocks::new(self.len(), block_size).fill_matrix(query.width(), run, |rows, output| {
            self.evaluate_query(query, rows.start, 0, output);
            Ok(())
        })
    }

    /// Fills `output` with the results for the rows from `first_row` on. Row 0 of this batch is
    /// row `row_offset` for the query's row-wise arguments and random draws.
    pub(crate) fn evaluate_query(
        &self,
        query: Query,
        first_row: usize,
        row_offset: usize,
        output: &mut [f64],
    ) {
        let outputs = (first_row..).zip(output.chunks_exact_mut(query.width()));
        if self.derivation.is_some() {
            let mut distribution = DerivedRow::new(self);
            for (row, output) in outputs {
                distribution.load(row);
                query.evaluate_row(&mut distribution, row_offset + row, output);
            }
        } else {
            let mut distribution = RowDistribution::new(&self.support);
            for (row, output) in outputs {
                self.load_unrounded_row(row, &mut distribution);
                query.evaluate_row(&mut distribution, row_offset + row, output);
            }
        }
    }

    /// Returns each row's highest-density region, the shortest set with probability `coverage`,
    /// as sorted intervals.
    pub fn hdr(&self, coverage: f64, run: &Run) -> Result<Vec<RowInterval>> {
        ensure!(
            coverage > 0.0 && coverage < 1.0,
            Input,
            "coverage must be in (0, 1), not {coverage}"
        );
        self.flat_map_rows(run, |distribution, row| distribution.find_hdr(row, coverage))
    }

    /// Returns each row's entire distribution as sorted intervals of constant density. An atom is
    /// an interval of width 0.
    pub fn list_segments(&self, run: &Run) -> Result<Vec<RowInterval>> {
        // About two segments per bin, of five values each.
        let _reserve = limits::reserve_result(self.len(), 10 * self.bin_count())?;
        self.flat_map_rows(run, |distribution, row| distribution.list_intervals(row))
    }

    /// Returns `evaluate(row, distribution)` for each row.
    pub(crate) fn map_rows(
        &self,
        run: &Run,
        evaluate: impl Fn(usize, &dyn RowStatistics) -> f64 + Sync,
    ) -> Result<Vec<f64>> {
        self.flat_map_rows(run, |distribution, row| [evaluate(row, distribution)])
    }

    fn flat_map_rows<Items: IntoIterator<Item: Clone + Send>>(
        &self,
        run: &Run,
        list_items: impl Fn(&DerivedRow, usize) -> Items + Sync,
    ) -> Result<Vec<Items::Item>> {
        let blocks = RowBlocks::new(self.len(), MAX_BLOCK_ROWS).map(run, |rows| {
            let (mut distribution, mut items) = (DerivedRow::new(self), vec![]);
            for row in rows {
                distribution.load(row);
                distribution.round_if_integer();
                items.extend(list_items(&distribution, row));
            }
            Ok(items)
        })?;
        Ok(blocks.concat())
    }

    /// Returns the distributions of `rows`, in that order. Indices may repeat.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Self> {
        let row_count = self.len();
        for &row in rows {
            ensure!(row < row_count, Input, "row {row} is out of range for {row_count} rows");
        }
        let _reserve = limits::reserve_result(rows.len(), self.bin_count())?;
        let components = self.components.iter().map(|component| MixtureComponent {
            grid: component.grid.clone(),
            masses: gather_matrix_rows(&component.masses, component.grid.bin_count, rows),
            location_scale: gather_matrix_rows(&component.location_scale, 1, rows),
        });
        let reweightings = self.reweightings.iter().map(|reweighting| QuantileReweighting {
            component_count: reweighting.component_count,
            knots: reweighting.knots.clone(),
            masses: gather_matrix_rows(&reweighting.masses, reweighting.bin_count(), rows),
        });
        Ok(Self {
            support: self.support.clone(),
            components: Vec::from_iter(components).into(),
            reweightings: Vec::from_iter(reweightings).into(),
            derivation: self.derivation.as_ref().map(|derivation| derivation.select_rows(rows)),
        })
    }

    /// Concatenates the rows of one or more `batches` that the same model predicted.
    pub(crate) fn concat(mut batches: Vec<Self>) -> Self {
        let mut combined = batches.remove(0);
        let added_rows: usize = batches.iter().map(Self::len).sum();
        for component in combined.components.iter_mut() {
            component.masses.reserve_exact(added_rows * component.grid.bin_count);
        }
        for batch in batches {
            for (component, added) in combined.components.iter_mut().zip(batch.components.iter()) {
                component.masses.extend_from_slice(&added.masses);
                component.location_scale.extend_from_slice(&added.location_scale);
            }
            for (reweighting, added) in
                combined.reweightings.iter_mut().zip(batch.reweightings.iter())
            {
                reweighting.masses.extend_from_slice(&added.masses);
            }
        }
        combined
    }

    /// Loads `row` of a model's own prediction into `distribution`, which then supports every query.
    pub(crate) fn load_row(&self, row: usize, distribution: &mut RowDistribution) {
        debug_assert!(self.derivation.is_none());
        self.load_unrounded_row(row, distribution);
        distribution.round_if_integer();
    }

    fn load_unrounded_row(&self, row: usize, distribution: &mut RowDistribution) {
        self.load_segments(row, distribution);
        distribution.update_cumulative_masses();
    }

    /// Loads the mixture of `row`. Does not update the cumulative masses.
    pub(super) fn load_segments(&self, row: usize, distribution: &mut RowDistribution) {
        if self.reweightings.is_empty() {
            distribution.load_components(&self.components, row);
        } else {
            distribution.load_reweighted_components(&self.components, &self.reweightings, row);
        }
    }
}

/// Returns `rows` of the row-major matrix `values`, or nothing if `values` is empty.
pub(super) fn gather_matrix_rows<T: Clone>(
    values: &[T],
    column_count: usize,
    rows: &[usize],
) -> Vec<T> {
    if values.is_empty() {
        return vec![];
    }
    let mut gathered = Vec::with_capacity(rows.len() * column_count);
    for &row in rows {
        gathered.extend_from_slice(&values[row * column_count..][..column_count]);
    }
    gathered
}
