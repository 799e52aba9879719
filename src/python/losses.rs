//! Converts Python's built-in and custom losses, and binds the functions that evaluate a loss.

use numpy::{IntoPyArray, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{FloatArray, OutputVector, borrow_optional};
use super::censoring::{OutcomeArray, OutcomeSlice};
use crate::Result;
use crate::loss::{self, Aft, AftDistribution, CustomLoss, Link, Loss, Objective};

/// The variants of [`Loss`], without their parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[pyclass(frozen, eq, hash, from_py_object, module = "densewood._core")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
enum LossType {
    SquaredError,
    AbsoluteError,
    Quantile,
    Huber,
    Poisson,
    Gamma,
    Tweedie,
    Logistic,
    AftNormal,
    AftLogistic,
    AftExtreme,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[pyclass(frozen, eq, hash, from_py_object, module = "densewood._core", name = "Link")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
enum PyLink {
    Identity,
    Log,
    Logit,
}

/// Python's `losses._LossSpec`.
#[derive(FromPyObject)]
pub(super) enum PyLoss {
    BuiltIn(PyBuiltInLoss),
    Custom(PyCustomLoss),
}

impl PyLoss {
    pub fn into_objective(self) -> PyResult<Objective> {
        match self {
            Self::BuiltIn(loss) => loss.into_objective(),
            Self::Custom(loss) => Ok(Objective::custom(loss)),
        }
    }
}

/// Python's `losses._BuiltInLossSpec`.
#[derive(FromPyObject)]
pub(super) struct PyBuiltInLoss {
    loss_type: LossType,
    parameter: Option<f64>,
}

impl PyBuiltInLoss {
    fn into_objective(self) -> PyResult<Objective> {
        let require_parameter = |name: &str| {
            let message = || format!("the {name} of the loss must be a number, got None");
            self.parameter.ok_or_else(|| PyValueError::new_err(message()))
        };
        let build_aft = |distribution| match self.parameter {
            Some(scale) => Loss::Aft(Aft { distribution, scale }).into(),
            None => Objective::ScaledAft(distribution),
        };
        let loss = match self.loss_type {
            LossType::AftNormal => return Ok(build_aft(AftDistribution::Normal)),
            LossType::AftLogistic => return Ok(build_aft(AftDistribution::Logistic)),
            LossType::AftExtreme => return Ok(build_aft(AftDistribution::Extreme)),
            LossType::SquaredError => Loss::Squared,
            LossType::AbsoluteError => Loss::Absolute,
            LossType::Quantile => Loss::Quantile(require_parameter("level")?),
            LossType::Huber => match self.parameter {
                Some(threshold) => Loss::Huber(threshold),
                None => return Ok(Objective::ScaledHuber),
            },
            LossType::Poisson => Loss::Poisson,
            LossType::Gamma => Loss::Gamma,
            LossType::Tweedie => Loss::Tweedie(require_parameter("power")?),
            LossType::Logistic => Loss::Logistic,
        };
        Ok(loss.into())
    }
}

/// Python's `losses._CustomLossSpec`. Each function maps (y, scores) to a `float64` vector.
#[derive(Debug, FromPyObject)]
pub(super) struct PyCustomLoss {
    link: PyLink,
    compute_losses: Py<PyAny>,
    compute_gradients: Py<PyAny>,
}

impl CustomLoss for PyCustomLoss {
    fn losses(&self, y: &[f64], scores: &[f64]) -> Result<Vec<f64>> {
        call_row_function(&self.compute_losses, y, scores)
    }

    fn gradients(&self, y: &[f64], scores: &[f64]) -> Result<Vec<f64>> {
        call_row_function(&self.compute_gradients, y, scores)
    }

    fn link(&self) -> Link {
        match self.link {
            PyLink::Identity => Link::Identity,
            PyLink::Log => Link::Log,
            PyLink::Logit => Link::Logit,
        }
    }
}

fn call_row_function(function: &Py<PyAny>, y: &[f64], scores: &[f64]) -> Result<Vec<f64>> {
    Ok(Python::attach(|py| -> PyResult<_> {
        let result = function.bind(py).call1((y.to_pyarray(py), scores.to_pyarray(py)))?;
        Ok(result.extract::<FloatArray>()?.as_slice()?.to_vec())
    })?)
}

#[pyfunction]
fn compute_leaf_update(
    py: Python<'_>,
    loss: PyLoss,
    y: OutcomeArray,
    scores: FloatArray,
    weights: Option<FloatArray>,
    l2: f64,
) -> PyResult<f64> {
    let objective = loss.into_objective()?;
    let (y, scores) = (y.as_slice()?, scores.as_slice()?);
    let weights = borrow_optional(&weights)?;
    Ok(py.detach(|| match y {
        OutcomeSlice::Exact(y) => loss::leaf_update(&objective, y, scores, weights, l2),
        OutcomeSlice::Censored(y) => loss::censored_leaf_update(&objective, y, scores, weights, l2),
    })?)
}

#[pyfunction]
fn compute_losses_and_gradients<'py>(
    py: Python<'py>,
    loss: PyBuiltInLoss,
    y: OutcomeArray,
    scores: FloatArray,
) -> PyResult<(OutputVector<'py>, OutputVector<'py>)> {
    let (objective, scores) = (loss.into_objective()?, scores.as_slice()?);
    let (losses, gradients) = match (y.as_slice()?, objective.get_aft().map(Loss::Aft), &objective)
    {
        (OutcomeSlice::Censored(y), ..) => {
            objective.compute_censored_losses_and_gradients(y, scores)?
        }
        (OutcomeSlice::Exact(y), Some(loss), _)
        | (OutcomeSlice::Exact(y), _, &Objective::BuiltIn(loss)) => {
            loss.compute_losses_and_gradients(y, scores)?
        }
        _ => {
            return Err(PyValueError::new_err(
                "evaluating a Huber loss requires a threshold, got None",
            ));
        }
    };
    Ok((losses.into_pyarray(py), gradients.into_pyarray(py)))
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(compute_leaf_update, module)?)?;
    module.add_function(wrap_pyfunction!(compute_losses_and_gradients, module)?)?;
    module.add_class::<LossType>()?;
    module.add_class::<PyLink>()
}
