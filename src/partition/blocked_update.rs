//! Divides the rows of `reestimate` between a model and its blocked models, which predict novel rows
//! such as future dates.

use super::NoveltyModel;
use super::blocks::plan_prediction_blocks;
use super::novelty_fit::NoveltyHost;
use crate::data::{Binning, RawRows, Sample, Table, TrainingFeatures, gather_rows};
use crate::density::LeafUpdate;
use crate::{Result, Run};

/// Calls `update_leaves(model, y, sample)` on `model` and on each of its blocked models, with the
/// rows that `update` gives to each. On an error, `model` is unchanged if `update_leaves` leaves it so.
pub(super) fn update_all_leaves<Model: NoveltyHost, Outcome: Copy>(
    model: &mut Model,
    (table, y, sample): (&Table, &[Outcome], &Sample),
    update: LeafUpdate,
    update_leaves: impl Fn(&mut Model, &[Outcome], &Sample) -> Result<()>,
    run: &Run,
) -> Result<()> {
    let (binning, novelty) = (model.get_binning(), model.get_novelty());
    binning.reserve_copy_memory(sample, run)?;
    let (mut blocked, all_rows) = (novelty.blocked.clone(), || (0..sample.len() as u32).collect());
    let rows_by_model: Vec<Vec<u32>> = match update {
        LeafUpdate::Shrink if !blocked.is_empty() => {
            novelty.assign_rows(binning, table, sample, run)?
        }
        LeafUpdate::Replace => vec![all_rows(); 1 + blocked.len()],
        _ => vec![all_rows()],
    };
    let update_rows = |model: &mut Model, rows: &[u32]| match rows.len() {
        row_count if row_count == sample.len() => update_leaves(model, y, sample),
        0 => Ok(()),
        _ => update_leaves(model, &gather_rows(y, rows), &sample.select_rows(rows)),
    };
    for (blocked, rows) in blocked.iter_mut().zip(&rows_by_model[1..]) {
        update_rows(&mut blocked.model, rows)?;
    }
    update_rows(model, &rows_by_model[0])?;
    model.get_novelty_mut().blocked = blocked;
    Ok(())
}

impl<Model: Sync> NoveltyModel<Model> {
    /// Returns the rows of `sample` for which each model, the main one first, has the highest weight.
    fn assign_rows(
        &self,
        binning: &Binning,
        table: &Table,
        sample: &Sample,
        run: &Run,
    ) -> Result<Vec<Vec<u32>>> {
        let (encoder, schema) = (&binning.build_encoder(table)?, binning.features());
        let blocks = plan_prediction_blocks(sample.len(), schema.len(), run).map(run, |block| {
            let rows = sample.rows().slice_rows(block.start, block.len());
            let (bins, raw) = (&encoder.encode_rows(rows, run)?, RawRows::new(encoder, rows));
            Ok((block, self.compute_weights(TrainingFeatures { bins, raw, schema })))
        })?;
        let mut rows_by_model = vec![vec![]; 1 + self.blocked.len()];
        for (block, weights) in blocks {
            for (index, row) in block.enumerate() {
                let compare =
                    |&a: &usize, &b: &usize| weights[a][index].total_cmp(&weights[b][index]);
                rows_by_model[(0..weights.len()).max_by(compare).unwrap_or(0)].push(row as u32);
            }
        }
        Ok(rows_by_model)
    }
}
