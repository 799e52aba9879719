//! Fits a forest to synthetic prices, checks its intervals, and predicts for two apartments.
//!
//! `cargo run --release --example train_and_predict`

use densewood::distribution::Query;
use densewood::partition::PartitionParams;
use densewood::{Column, RowInfo, Run, Table};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

struct Apartments {
    area: Vec<f64>,
    town: Vec<&'static str>,
    price: Vec<f64>,
}

impl Apartments {
    /// Prices rise with the area, and so does their variance.
    fn generate(row_count: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut next_uniform = || f64::from(rng.next_u32()) / f64::from(u32::MAX);
        let mut apartments = Self { area: vec![], town: vec![], price: vec![] };
        for _ in 0..row_count {
            let area = 30.0 + 90.0 * next_uniform();
            let (town, rate) = if next_uniform() < 0.5 { ("coast", 5.0) } else { ("inland", 3.0) };
            apartments.area.push(area);
            apartments.town.push(town);
            apartments.price.push(area * (rate + next_uniform() - next_uniform()));
        }
        apartments
    }

    fn to_table(&self) -> densewood::Result<Table<'_>> {
        let towns = self.town.iter().copied();
        Table::new(vec![Column::floats("area", &self.area), Column::labels("town", towns)])
    }
}

fn main() -> densewood::Result<()> {
    let train = Apartments::generate(2_000, 1);
    let test = Apartments::generate(1_000, 2);
    let run = Run::default();
    let params = PartitionParams { n_estimators: Some(50), ..PartitionParams::default() };
    let model = params.fit(&train.to_table()?, &train.price, RowInfo::default(), &run)?;

    let intervals = model.predict(&test.to_table()?, Query::Quantiles(&[0.05, 0.95]), &run)?;
    let covered_count = intervals
        .chunks(2)
        .zip(&test.price)
        .filter(|(interval, price)| (interval[0]..=interval[1]).contains(price))
        .count();
    println!("90% intervals hold {covered_count} of {} new prices", test.price.len());

    let new = Apartments { area: vec![50.0, 100.0], town: vec!["inland", "coast"], price: vec![] };
    let distribution = model.predict_distribution(&new.to_table()?, &run)?;
    let means = distribution.query(Query::Mean, &run)?;
    let probabilities = distribution.query(Query::Sf(&[520.0]), &run)?;
    for (row, (mean, probability)) in means.iter().zip(probabilities).enumerate() {
        let (area, town) = (new.area[row], new.town[row]);
        println!("{area} m², {town}: mean {mean:.0}, P(price > 520) = {probability:.2}");
    }
    Ok(())
}
