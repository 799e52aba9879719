use super::*;
use crate::base::rng::{Rng, StreamKey};
use crate::data::RawRows;
use crate::data::{Binning, Sample};
use crate::outcome::OutcomeSpec;
use crate::{RowInfo, Run, Table};

const ROW_COUNT: usize = 2000;

/// Returns the mean absolute residual of the training rows, and that of as many new rows.
fn compute_mean_residuals(signal: f64) -> [f64; 2] {
    let (mut rng, run) = (Rng::new(5, StreamKey::Test, 0), Run::with_threads(1));
    let [(x, y), (new_x, new_y)] = [(); 2].map(|()| {
        let x: Vec<f64> = (0..4 * ROW_COUNT).map(|_| rng.next_uniform()).collect();
        let draw_outcome =
            |row: &[f64]| signal * (9.0 * row[0] * row[1]).sin() + rng.next_uniform() - 0.5;
        let y: Vec<f64> = x.chunks(4).map(draw_outcome).collect();
        (x, y)
    });
    let [table, new_table] = [&x, &new_x].map(|x| Table::from_rows(x, 4).unwrap());
    let sample = &Sample::new(ROW_COUNT, RowInfo::default()).unwrap();
    let binning = Binning::fit(&table, sample, 255, &run).unwrap();
    let encoders = [&table, &new_table].map(|table| binning.build_encoder(table).unwrap());
    let [raw, new_raw] = encoders.each_ref().map(|encoder| RawRows::new(encoder, sample.rows()));
    let [bins, new_bins] =
        [raw, new_raw].map(|raw| raw.encoder.encode_rows(raw.rows, &run).unwrap());
    let (support, known) =
        (&OutcomeSpec::Auto.fit_support("y", &y, sample).unwrap(), &KnownTerms::default());
    let features = TrainingFeatures { bins: &bins, raw, schema: binning.features() };
    let targets = NumericTargets { y: &y, known, support, sample };
    let fit = LocationScaleModel::fit(
        features,
        targets,
        true,
        super::FoldPlan::new(super::Preset::Default, 0),
        &run,
    )
    .unwrap()
    .unwrap();
    let new_rows = fit.model.transform_rows(new_bins, new_raw, known);
    [(y, fit.rows.location_scale), (new_y, new_rows.location_scale)].map(|(y, location_scale)| {
        let residuals = y.iter().zip(location_scale).map(|(y, [shift, _])| (y - shift).abs());
        residuals.sum::<f64>() / ROW_COUNT as f64
    })
}

#[test]
fn training_residuals_are_no_smaller_than_those_of_new_rows() {
    for signal in [0.0, 1.0, 20.0] {
        let [training, new] = compute_mean_residuals(signal);
        // Two standard errors of the ratio are about 4%.
        assert!(training > 0.96 * new, "signal {signal}: {training} against {new}");
    }
}

#[test]
fn the_location_is_close_to_the_true_mean() {
    // The mean absolute value of the uniform noise is 0.25.
    assert!(compute_mean_residuals(1.0)[1] < 0.27);
}
