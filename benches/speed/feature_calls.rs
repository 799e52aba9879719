//! The Rust side of `harness/feature_cases.py`: the same calls, on the model that Python saved.

use std::error::Error;
use std::path::Path;

use densewood::boosting::BoostingRegressor;
use densewood::causal::CausalForest;
use densewood::censoring::{compute_concordance, compute_integrated_brier_score};
use densewood::distribution::{Operation, Query};
use densewood::partition::PartitionRegressor;
use densewood::persist::Saved;
use densewood::{Censored, Column, Run, Table};

use super::{read_floats, time_call};

// These equal the constants of `harness/feature_cases.py`.
const BACKGROUND_ROW_COUNT: usize = 20;
const BRIER_TIMES: [f64; 3] = [0.5, 1.0, 2.0];

/// Returns a table of the first `row_count` of `total_rows` rows. Both inputs are column-major, and
/// the columns of `texts` come first.
fn build_table<'a>(
    texts: &[&str],
    numbers: &'a [f64],
    total_rows: usize,
    row_count: usize,
) -> densewood::Result<Table<'a>> {
    let text_columns = texts
        .chunks(total_rows)
        .map(|texts| Column::labels("", texts[..row_count].iter().copied()));
    let number_columns =
        numbers.chunks(total_rows).map(|numbers| Column::floats("", &numbers[..row_count]));
    Table::positional(text_columns.chain(number_columns).collect())
}

/// Returns the seconds of the case `name`, or `None` if there is no such case. As in Python, they
/// include building the table.
pub fn time_case(name: &str, directory: &Path, run: &Run) -> Result<Option<f64>, Box<dyn Error>> {
    let Ok(texts) = std::fs::read_to_string(directory.join("texts")) else { return Ok(None) };
    let (texts, model_path) = (texts.lines().collect::<Vec<_>>(), directory.join("model"));
    let numbers = read_floats(&directory.join("numbers"))?;
    let times = read_floats(&directory.join("times"))?;
    let upper_times = read_floats(&directory.join("upper_times"))?;
    let read_rows =
        |count: usize| build_table(&texts, &numbers, times.len(), count.min(times.len()));
    let read_table = || read_rows(usize::MAX);
    let build_outcomes = || -> Vec<Censored> {
        times.iter().zip(&upper_times).map(|(&low, &high)| Censored::between(low, high)).collect()
    };
    Ok(Some(match name {
        "score_novelty" => {
            let model = PartitionRegressor::load(model_path)?;
            time_call(|| model.score_novelty(&read_table()?, run))?.0
        }
        "check_input" => {
            let model = BoostingRegressor::load(model_path)?;
            time_call(|| model.check_input(&read_table()?, run))?.0
        }
        "explain" => {
            let model = BoostingRegressor::load(model_path)?;
            time_call(|| model.explain(&read_table()?, &read_rows(BACKGROUND_ROW_COUNT)?, run))?.0
        }
        "operations" => {
            let model = PartitionRegressor::load(model_path)?;
            let apply_operations = || {
                (model.predict_distribution(&read_table()?, run)?)
                    .apply(Operation::Multiply(times[..].into()), run)?
                    .apply(Operation::Clip { lower: 0.5.into(), upper: 3.0.into() }, run)?
                    .query(Query::Mean, run)
            };
            time_call(apply_operations)?.0
        }
        "causal" => {
            let model = CausalForest::load(model_path)?;
            time_call(|| model.predict(&read_table()?, run))?.0
        }
        "terms" | "text" => {
            let model = BoostingRegressor::load(model_path)?;
            time_call(|| model.predict(&read_table()?, run))?.0
        }
        "concordance" => time_call(|| compute_concordance(&build_outcomes(), &times, None))?.0,
        "brier" => {
            let model = PartitionRegressor::load(model_path)?;
            let compute_score = || {
                let rows = model.predict_distribution(&read_table()?, run)?;
                compute_integrated_brier_score(&build_outcomes(), &rows, &BRIER_TIMES, None, run)
            };
            time_call(compute_score)?.0
        }
        _ => return Ok(None),
    }))
}
