//! Strings through the public interface, without Python.

use super::{DateOrder, NumberStyle, TextFormat};
use crate::data::IntegerType;
use crate::honest::{HonestTree, HonestTreeParams};
use crate::persist::Saved;
use crate::{Column, RowInfo, Run, Table};

fn fit_tree(column: Column, y: &[f64]) -> HonestTree {
    let table = Table::new(vec![column]).unwrap();
    let tree = HonestTreeParams::default().fit(&table, y, RowInfo::default(), &Run::default());
    HonestTree::from_bytes(&tree.unwrap().to_bytes().unwrap()).unwrap()
}

fn predict_means(tree: &HonestTree, column: Column) -> Vec<f64> {
    tree.predict(&Table::new(vec![column]).unwrap(), &Run::default()).unwrap()
}

#[test]
fn saved_model_reads_strings_in_the_fitted_format() {
    let y: Vec<f64> = (0..200).map(|row| f64::from(row) + 0.5).collect();
    let strings: Vec<String> = (0..200).map(|row| format!("{row},5 €")).collect();
    let tree = fit_tree(Column::labels("x", strings.iter().map(String::as_str)), &y);
    let expected = predict_means(
        &fit_tree(Column::floats("x", &y), &y),
        Column::floats("x", &[1250.0, 1.25, f64::NAN]),
    );

    let column = Column::labels("x", ["1.250 €", "1,250", "n/a"]);
    assert_eq!(predict_means(&tree, column.clone()), expected);
    let checks = tree.check_input(&Table::new(vec![column]).unwrap(), &Run::default()).unwrap();
    assert_eq!((checks[0].missing, checks[0].out_of_range), (1.0 / 3.0, Some(1.0 / 3.0)));
}

#[test]
fn level_without_rows_is_predicted_like_a_neighbor() {
    let labels = ["low", "high"].repeat(50);
    let column = Column::labels("x", labels).with_level_order(["low", "high", "highest"]);
    let tree = fit_tree(column, &[0.0, 1.0].repeat(50));
    assert_eq!(predict_means(&tree, Column::labels("x", ["Low ", "highest"])), [0.0, 1.0]);
}

#[test]
fn no_combination_of_fragments_panics() {
    let fragments = [
        "",
        "1",
        "2024",
        "-",
        "+",
        ".",
        ",",
        ":",
        "/",
        " ",
        "(",
        ")",
        "€",
        "é",
        "１",
        "Q",
        "-W",
        "T",
        "Jan",
        "12:30",
        " days ",
        "2024-01-31",
        "4294967295",
        "-2147483648",
        "e999",
    ];
    let mut formats =
        vec![TextFormat::Number { style: NumberStyle::DecimalComma, unit: "€".into() }];
    for integer_type in [IntegerType::LocalTime, IntegerType::Instant, IntegerType::Duration] {
        formats.push(TextFormat::Time { integer_type, date_order: Some(DateOrder::DayFirst) });
    }
    for first in fragments {
        for text in fragments
            .iter()
            .flat_map(|second| fragments.map(|third| [first, second, third].concat()))
        {
            super::times::resembles_time(&text);
            formats.iter().for_each(|format| _ = format.parse_text(&text));
        }
    }
}
