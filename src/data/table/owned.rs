//! Columns that own their values, for building new rows out of the rows of several tables.

use std::sync::Arc;

use bytemuck::cast_slice;
use rustc_hash::FxHashMap;

use super::{Column, IntegerType, MISSING_CODE, Strided, Values, describe_column_type};
use crate::Result;
use crate::base::error::bail;

/// What the 64 bits of each value represent.
#[derive(Clone, Debug)]
enum Encoding {
    Float,
    Integer { integer_type: IntegerType, nanoseconds_per_unit: i64 },
    Unsigned,
    Labels(Arc<[String]>),
}

#[derive(Clone, Debug)]
pub(crate) struct OwnedColumn {
    encoding: Encoding,
    /// Equal values have equal bits, and so do all missing values.
    bits: Vec<u64>,
    validity: Vec<bool>,
}

/// One value of a column, and its row.
type Cell<'c> = (&'c Values<'c>, usize);

impl OwnedColumn {
    /// Concatenates the listed rows of each column, in a type that can hold them all. Fails if the
    /// columns hold different kinds of values, such as numbers and strings.
    pub fn concat_rows(parts: &[(&Column, &[u32])]) -> Result<Self> {
        let cells: Vec<Option<Cell>> = (parts.iter())
            .flat_map(|&(column, rows)| rows.iter().map(move |&row| (&column.values, row as usize)))
            .map(|(values, row)| (!values.is_missing(row)).then_some((values, row)))
            .collect();
        let name = parts.first().map_or("", |(column, _)| column.name());
        let mut types = cells.iter().flatten().map(|(values, _)| values.get_integer_type());
        let first_type = types.next().unwrap_or(Some(IntegerType::Number));
        if let Some(other_type) = types.find(|&other_type| other_type != first_type) {
            let [first, other] = [first_type, other_type].map(describe_column_type);
            bail!(Input, "column {name:?} holds both {first} and {other}; convert it to one type");
        }
        let (encoding, bits) = match first_type {
            None => encode_labels(&cells),
            Some(integer_type) => match encode_integers(&cells, integer_type) {
                Some(encoded) => encoded,
                None if integer_type == IntegerType::Number => encode_floats(&cells),
                None => bail!(
                    Input,
                    "the times in column {name:?} overflow the finest of their units; convert the \
                     column to one time unit"
                ),
            },
        };
        Ok(Self { encoding, bits, validity: cells.iter().map(Option::is_some).collect() })
    }

    /// Whether two rows hold the same value, or are both missing.
    pub fn has_equal_values(&self, row: usize, other_row: usize) -> bool {
        (self.bits[row], self.validity[row]) == (self.bits[other_row], self.validity[other_row])
    }

    /// Returns a copy of `rows`, in that order.
    pub fn select_rows(&self, rows: &[u32]) -> Self {
        Self {
            encoding: self.encoding.clone(),
            bits: rows.iter().map(|&row| self.bits[row as usize]).collect(),
            validity: rows.iter().map(|&row| self.validity[row as usize]).collect(),
        }
    }

    pub fn as_values(&self) -> Values<'_> {
        let validity = Some(self.validity.as_slice());
        match self.encoding {
            Encoding::Float => Values::F64(Strided::new(cast_slice(&self.bits), 1)),
            Encoding::Integer { integer_type, nanoseconds_per_unit } => {
                let values = Strided::new(cast_slice(&self.bits), 1);
                Values::Integer { values, validity, integer_type, nanoseconds_per_unit }
            }
            Encoding::Unsigned => {
                Values::Unsigned { values: Strided::new(&self.bits, 1), validity }
            }
            Encoding::Labels(ref levels) => Values::Labels {
                codes: self.bits.iter().map(|&code| code as u32).collect(),
                levels: levels[..].into(),
            },
        }
    }
}

fn encode_labels(cells: &[Option<Cell>]) -> (Encoding, Vec<u64>) {
    let (mut code_by_label, mut used_levels) = (FxHashMap::default(), Vec::new());
    let mut bits = Vec::with_capacity(cells.len());
    for &cell in cells {
        bits.push(match cell {
            Some((Values::Labels { codes, levels }, row)) => {
                let label = &levels[codes[row] as usize];
                *code_by_label.entry(label).or_insert_with(|| {
                    used_levels.push(label.clone());
                    used_levels.len() as u64 - 1
                })
            }
            _ => MISSING_CODE.into(),
        });
    }
    (Encoding::Labels(used_levels.into()), bits)
}

/// Returns `None` if a value is a float, or if no 64-bit integer type holds all values.
fn encode_integers(
    cells: &[Option<Cell>],
    integer_type: IntegerType,
) -> Option<(Encoding, Vec<u64>)> {
    let mut unit = 0;
    for (values, _) in cells.iter().flatten() {
        let mut other_unit = match values {
            Values::Integer { nanoseconds_per_unit, .. } => *nanoseconds_per_unit,
            Values::Unsigned { .. } => 1,
            _ => return None,
        };
        // Euclid's algorithm finds the coarsest unit that divides every other.
        while other_unit != 0 {
            (unit, other_unit) = (other_unit, unit % other_unit);
        }
    }
    let nanoseconds_per_unit = unit.max(1);
    let integers: Vec<i128> = (cells.iter())
        .map(|cell| cell.and_then(|(values, row)| values.get_integer(row)).unwrap_or(0))
        .map(|integer| integer / i128::from(nanoseconds_per_unit))
        .collect();
    let is_unsigned = integer_type == IntegerType::Number
        && integers.iter().all(|&integer| u64::try_from(integer).is_ok());
    let encoding = match integers.iter().all(|&integer| i64::try_from(integer).is_ok()) {
        true => Encoding::Integer { integer_type, nanoseconds_per_unit },
        false => is_unsigned.then_some(Encoding::Unsigned)?,
    };
    Some((encoding, integers.iter().map(|&integer| integer as u64).collect()))
}

fn encode_floats(cells: &[Option<Cell>]) -> (Encoding, Vec<u64>) {
    let encode_cell = |cell: &Option<Cell>| {
        let mut number = [f64::NAN];
        if let &Some((values, row)) = cell {
            values.read_floats((row..row + 1).into(), &mut number);
        }
        number[0].to_bits()
    };
    (Encoding::Float, cells.iter().map(encode_cell).collect())
}
