//! Finds which customers a discount helps, in a simulated randomized experiment.
//!
//! `cargo run --release --example treatment_effects`

use densewood::causal::{CausalForestParams, CausalTreeParams, Propensity, Treatment};
use densewood::{Column, RowInfo, Run, Table};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

const ROW_COUNT: usize = 4_000;

fn main() -> densewood::Result<()> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut next_uniform = || f64::from(rng.next_u32()) / f64::from(u32::MAX);
    let (mut ages, mut plans, mut discounts, mut spend) = (vec![], vec![], vec![], vec![]);
    for _ in 0..ROW_COUNT {
        let age = (18.0 + 60.0 * next_uniform()).round();
        let (plan, effect) = if next_uniform() < 0.5 { ("basic", 6.0) } else { ("gold", 0.0) };
        let discount = f64::from(next_uniform() < 0.5);
        ages.push(age);
        plans.push(plan);
        discounts.push(discount);
        spend.push(age / 2.0 + effect * discount + 20.0 * next_uniform());
    }
    let table = Table::new(vec![Column::floats("age", &ages), Column::labels("plan", plans)])?;
    let treatment =
        Treatment { name: "discount", values: &discounts, propensity: Propensity::Constant(0.5) };
    let (info, run) = (RowInfo::default(), Run::default());

    let forest = CausalForestParams::default().fit(&table, &spend, treatment, info, &run)?;
    let average = &forest.study().estimate_average_effect(None, 0.95)?[0];
    println!("average effect {:.2} ({:.2} to {:.2})", average.estimate, average.low, average.high);
    println!("heterogeneity: p = {:.1e}", forest.study().test_heterogeneity().p_value);

    let customers =
        vec![Column::floats("age", &[30.0, 30.0]), Column::labels("plan", ["basic", "gold"])];
    let estimates = forest.estimate(&Table::new(customers)?, &run)?;
    println!("effects {:.1?}, standard errors {:.1?}", estimates.mean, estimates.std_error);

    let mut params = CausalTreeParams::default();
    params.tree.max_leaves = Some(2);
    for leaf in params.fit(&table, &spend, treatment, info, &run)?.leaves(0.95)? {
        println!("{}: {:.2} ({:.2} to {:.2})", leaf.rule, leaf.effect, leaf.low, leaf.high);
    }
    Ok(())
}
