//! Loads a partition regressor that Python saved, and prints quantiles for the rows of a CSV file.
//!
//! `cargo run --release --example load_and_predict MODEL ROWS.csv [STRING_COLUMN]...`
//!
//! Columns are matched by name. The listed columns hold strings, and the rest numbers; an empty
//! field is missing. Each printed number parses to exactly the value that Python predicts.

use std::error::Error;

use densewood::distribution::Query;
use densewood::partition::PartitionRegressor;
use densewood::persist::Saved;
use densewood::{Column, Run, Table};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model_path, csv_path, string_columns @ ..] = &arguments[..] else {
        return Err("usage: load_and_predict MODEL ROWS.csv [STRING_COLUMN]...".into());
    };
    let model = PartitionRegressor::load(model_path)?;
    let mut reader = csv::Reader::from_path(csv_path)?;
    let header = reader.headers()?.clone();
    let records: Vec<_> = reader.records().collect::<Result<_, _>>()?;

    let (mut columns, mut numeric_columns) = (vec![], vec![]);
    for name in model.feature_names() {
        let Some(index) = header.iter().position(|title| title == name) else {
            return Err(format!("{csv_path} has no column {name}").into());
        };
        let fields =
            records.iter().map(|record| record.get(index).filter(|field| !field.is_empty()));
        if string_columns.iter().any(|column| column == name) {
            columns.push(Column::labels(name, fields));
        } else {
            let parsed: Result<Vec<f64>, _> =
                fields.map(|field| field.map_or(Ok(f64::NAN), str::parse)).collect();
            numeric_columns
                .push((name, parsed.map_err(|cause| format!("column {name}: {cause}"))?));
        }
    }
    columns.extend(numeric_columns.iter().map(|(name, values)| Column::floats(*name, values)));

    let query = Query::MeanAndQuantiles(&[0.1, 0.5, 0.9]);
    let predictions = model.predict(&Table::new(columns)?, query, &Run::default())?;
    println!("mean,q0.1,q0.5,q0.9");
    for row in predictions.chunks(query.width()) {
        println!("{:?},{:?},{:?},{:?}", row[0], row[1], row[2], row[3]);
    }
    Ok(())
}
