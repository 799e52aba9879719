//! The reports of a fitted partition model, as structs that convert to dicts.

use pyo3::prelude::*;

use crate::partition::{ForestSummary, Importances, NodeReport, RegressorNode};

#[derive(IntoPyObject)]
pub(in crate::python) struct PyImportances {
    overall: Vec<f64>,
    location: Vec<f64>,
    shape: Vec<f64>,
}

impl From<&Importances> for PyImportances {
    fn from(importances: &Importances) -> Self {
        let Importances { overall, location, shape } = importances.clone();
        Self { overall, location, shape }
    }
}

/// The field names are the public columns of `choices_`.
#[derive(IntoPyObject)]
pub(in crate::python) struct PyForestSummary {
    centred: bool,
    weight: f64,
    smoothing: f64,
    trees: usize,
    leaves: usize,
}

impl From<ForestSummary> for PyForestSummary {
    fn from(summary: ForestSummary) -> Self {
        Self {
            centred: summary.centered,
            weight: summary.weight,
            smoothing: summary.smoothing,
            trees: summary.tree_count,
            leaves: summary.leaf_count,
        }
    }
}

/// The fields of Python's `TreeNode`, except its `region`.
#[derive(IntoPyObject)]
pub(in crate::python) struct PyNodeReport {
    depth: usize,
    is_leaf: bool,
    rule: String,
    last_condition: Option<String>,
    last_feature: Option<(usize, Vec<String>)>,
    bounds: Vec<Option<(f64, f64)>>,
    outcome_bins: Vec<Vec<usize>>,
    n_xy: f64,
    n_x: f64,
    mass: f64,
}

impl From<NodeReport> for PyNodeReport {
    fn from(node: NodeReport) -> Self {
        Self {
            depth: node.depth,
            is_leaf: node.is_leaf,
            rule: node.rule,
            last_condition: node.last_condition,
            last_feature: node.last_feature,
            bounds: node.bounds,
            outcome_bins: node.outcome_bins,
            n_xy: node.n_xy,
            n_x: node.n_x,
            mass: node.mass,
        }
    }
}

/// A node of a regression tree, with its outcome's bounds and each atom's value and mass.
#[derive(IntoPyObject)]
pub(super) struct PyRegressorNode {
    node: PyNodeReport,
    low: f64,
    high: f64,
    atoms: Vec<(f64, f64)>,
}

impl From<RegressorNode> for PyRegressorNode {
    fn from(report: RegressorNode) -> Self {
        Self { node: report.node.into(), low: report.low, high: report.high, atoms: report.atoms }
    }
}
