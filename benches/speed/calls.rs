//! Times one estimator's fit and main prediction without Python, for `calls.py`.
//!
//! `cargo bench --bench calls -- ESTIMATOR DIRECTORY COLUMN_COUNT THREAD_COUNT`
//!
//! `DIRECTORY` holds files of little-endian `f64`, with tables in column-major order. The output is
//! a JSON list of seconds: the fit, then each batch. For `interfaces.py`, `ESTIMATOR` is a case of
//! [`feature_calls`], and the list has the seconds of that one call.

mod feature_calls;

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use densewood::boosting::{BoostingParams, EarlyStopping};
use densewood::distribution::Query;
use densewood::honest::{HonestForestParams, HonestTreeParams};
use densewood::joint::Target;
use densewood::partition::PartitionParams;
use densewood::{Column, RowInfo, Run, Table};

// These equal the constants of `harness/timing.py`.
const MIN_REPEATS: usize = 3;
const MIN_TOTAL_SECONDS: f64 = 0.1;
const MAX_REPEATED_SECONDS: f64 = 3.0;

/// Returns the median seconds of repeated calls, and the last call's result.
fn time_call<T>(call: impl Fn() -> densewood::Result<T>) -> densewood::Result<(f64, T)> {
    let mut durations = vec![];
    let first_start = Instant::now();
    loop {
        let start = Instant::now();
        let result = black_box(call()?);
        durations.push(start.elapsed().as_secs_f64());
        let has_enough_repeats = durations.len() >= MIN_REPEATS
            && first_start.elapsed().as_secs_f64() >= MIN_TOTAL_SECONDS;
        if has_enough_repeats || durations[0] >= MAX_REPEATED_SECONDS {
            durations.sort_by(f64::total_cmp);
            return Ok((durations[durations.len() / 2], result));
        }
    }
}

/// Returns the seconds of `fit`, followed by those of `predict` on each of `batches`.
fn time_model<Model, Prediction>(
    batches: &[Table],
    fit: impl Fn() -> densewood::Result<Model>,
    predict: impl Fn(&Model, &Table) -> densewood::Result<Prediction>,
) -> densewood::Result<Vec<f64>> {
    let (fit_seconds, model) = time_call(fit)?;
    let mut durations = vec![fit_seconds];
    for batch in batches {
        durations.push(time_call(|| predict(&model, batch))?.0);
    }
    Ok(durations)
}

/// Returns a table of the first `row_count` rows of the column-major `values`.
fn build_table<'a>(
    values: &'a [f64],
    column_count: usize,
    row_count: usize,
    categorical_indices: &[usize],
) -> densewood::Result<Table<'a>> {
    let mut columns = vec![];
    for (index, column_values) in values.chunks(values.len() / column_count).enumerate() {
        let column = Column::floats(format!("x{index}"), &column_values[..row_count]);
        let is_categorical = categorical_indices.contains(&index);
        columns.push(if is_categorical { column.categorical() } else { column });
    }
    Table::new(columns)
}

fn read_floats(path: &Path) -> std::io::Result<Vec<f64>> {
    let bytes = std::fs::read(path)?;
    Ok(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect())
}

fn read_integers(path: &Path) -> std::io::Result<Vec<usize>> {
    Ok(read_floats(path)?.into_iter().map(|value| value as usize).collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [estimator, directory, column_count, thread_count] = &arguments[..] else {
        return Err("run this through `python -m benches.speed.calls interfaces`".into());
    };
    let directory = Path::new(directory);
    let column_count: usize = column_count.parse()?;
    let run = &Run::with_threads(thread_count.parse()?);
    if let Some(seconds) = feature_calls::time_case(estimator, directory, run)? {
        println!("[{seconds}]");
        return Ok(());
    }

    let x_train = read_floats(&directory.join("x_train"))?;
    let x_test = read_floats(&directory.join("x_test"))?;
    let y = read_floats(&directory.join("y_train"))?;
    let weights = read_floats(&directory.join("weights"))?;
    let levels = read_floats(&directory.join("levels"))?;
    let categorical_indices = read_integers(&directory.join("categorical"))?;

    let row_count = x_train.len() / column_count;
    let train = &build_table(&x_train, column_count, row_count, &categorical_indices)?;
    let batches = &read_integers(&directory.join("batch_sizes"))?
        .into_iter()
        .map(|batch_size| build_table(&x_test, column_count, batch_size, &[]))
        .collect::<Result<Vec<_>, _>>()?;
    let row_info =
        RowInfo { weights: (!weights.is_empty()).then_some(&weights), ..RowInfo::default() };
    let class_indices: Vec<u32> = y.iter().map(|&class| class as u32).collect();
    let class_count = class_indices.iter().max().map_or(0, |&index| index as usize + 1);

    let partition = if estimator.ends_with("tree") {
        PartitionParams::tree()
    } else {
        PartitionParams::default()
    };
    let boosting = BoostingParams {
        n_estimators: 100,
        early_stopping: EarlyStopping::No,
        min_samples_leaf: Some(20.0),
        ..BoostingParams::default()
    };
    let durations = match estimator.as_str() {
        "forest" | "tree" => time_model(
            batches,
            || partition.fit(train, &y, row_info, run),
            |model, table| model.predict(table, Query::Quantiles(&levels), run),
        ),
        "joint" => {
            let (first, second) = y.split_at(row_count);
            let targets = [Target::numeric("a", first), Target::numeric("b", second)];
            time_model(
                batches,
                || partition.fit_joint(train, &targets, row_info, run),
                |model, table| model.predict_mean(table, run),
            )
        }
        "class-forest" | "class-tree" => time_model(
            batches,
            || partition.fit_classes(train, &class_indices, class_count, row_info, run),
            |model, table| model.predict_proba(table, run),
        ),
        "honest-forest" => {
            let params = HonestForestParams { n_estimators: 100, ..Default::default() };
            time_model(
                batches,
                || params.fit(train, &y, row_info, run),
                |model, table| model.estimate(table, run),
            )
        }
        "honest-tree" => time_model(
            batches,
            || HonestTreeParams::default().fit(train, &y, row_info, run),
            |model, table| model.estimate(table, run),
        ),
        "boosting" => time_model(
            batches,
            || boosting.fit_regressor(train, &y, row_info, None, run),
            |model, table| model.predict(table, run),
        ),
        "class-boosting" => time_model(
            batches,
            || boosting.fit_classifier(train, (&class_indices, class_count), row_info, None, run),
            |model, table| model.predict_proba(table, run),
        ),
        _ => return Err(format!("unknown estimator {estimator:?}").into()),
    }?;
    println!("{durations:?}");
    Ok(())
}
