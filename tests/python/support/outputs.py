"""Collects the numeric outputs of a model or distribution by name, through the public API only.

Outputs that pass through a transcendental function of NumPy are platform-dependent, and omitted.
The frozen files in `tests/saved` depend on these queries: add outputs, but change no existing one.
"""

import hashlib

import numpy as np
import polars as pl

import densewood as dw

LEVELS = [0.0, 1e-12, 1e-4, 0.05, 0.5, 0.9, 1 - 1e-4, 1 - 1e-12, 1.0]
POINTS = [-1e6, -9.0, -0.5, 0.0, 0.25, 1.0, 3.0, 21.0, 400.0, 1e6]
FITTED_ATTRIBUTES = [
    "center_rounds_",
    "feature_importances_",
    "location_importances_",
    "n_iter_",
    "oob_decision_function_",
    "shape_importances_",
    "train_loss_",
    "validation_loss_",
]


def to_floats(output):
    """`output` as a float64 array with one NaN bit pattern. A frame keeps its numeric columns."""
    if isinstance(output, pl.DataFrame):
        columns = [c for c in output if c.dtype.is_numeric() or c.dtype == pl.Boolean]
        output = np.column_stack([column.cast(pl.Float64).to_numpy() for column in columns])
    values = np.asarray(output, "<f8")
    return np.where(np.isnan(values), np.nan, values)


def hash_output(output):
    values = to_floats(output)
    return hashlib.sha256(str(values.shape).encode() + values.tobytes()).hexdigest()[:16]


def add_prefix(prefix, outputs):
    return {f"{prefix}/{name}": output for name, output in outputs.items()}


def collect_attributes(model):
    """The numeric fitted attributes, and a single tree's leaves."""
    outputs = {name: getattr(model, name, None) for name in FITTED_ATTRIBUTES}
    if hasattr(model, "choices_"):
        outputs["choices_"] = model.choices_.select("centred", "weight", "smoothing")
    if hasattr(model, "estimate_average_effect"):
        outputs["average_effect"] = model.estimate_average_effect()
        outputs["heterogeneity"] = list(model.test_heterogeneity())
    if hasattr(model, "leaves"):
        outputs["leaves"] = model.leaves()
    return {name: output for name, output in outputs.items() if output is not None}


def collect_predictions(model, X, y):
    """The outputs of every prediction method on `X`. Densities and scores are evaluated at `y`."""
    if hasattr(model, "predict_proba"):
        outputs = {"predict_proba": model.predict_proba(X)}
        if hasattr(model, "decision_function"):
            outputs["decision_function"] = model.decision_function(X)
            outputs["staged_predict_proba"] = list(model.staged_predict_proba(X))
        return outputs
    if hasattr(model, "staged_predict"):
        return {"predict": model.predict(X), "staged_predict": list(model.staged_predict(X))}
    if hasattr(model, "confidence_interval"):
        outputs = {
            "predict": model.predict(X),
            "std_error": model.predict(X, return_std=True)[1],
            "confidence_interval": model.confidence_interval(X, 0.9),
        }
        return outputs | ({"apply": model.apply(X)} if hasattr(model, "apply") else {})
    outputs = {"predict_frame": model.predict_frame(X, quantiles=[0.1, 0.9])}
    if model.n_outputs_ == 1:
        outputs["predict"] = model.predict(X)
        outputs["predict_quantiles"] = model.predict(X, quantiles=[0.05, 0.5])
        outputs["predict_interval"] = model.predict_interval(X, 0.8)
    # Queries are slow and row-wise, so a large batch is queried on every eighth row.
    rows = slice(None, None, 8 if len(X) > 100 else 1)
    return outputs | collect_queries(model.predict_distribution(X)[rows], y[rows])


def collect_queries(distribution, y):
    """The result of every query of a `Distribution` or `JointDistribution`."""
    if isinstance(distribution, dw.JointDistribution):
        return _collect_joint_queries(distribution, y)
    y = np.asarray(y, float)
    at_y = ["pdf", "logpdf", "pmf", "cdf", "sf", "crps", "expected_excess"]
    summaries = ["mean", "var", "std", "median", "mode", "interval", "hdr", "to_frame"]
    return {
        **{name: getattr(distribution, name)(y) for name in at_y},
        **{name: getattr(distribution, name)() for name in summaries},
        "ppf": distribution.ppf(0.3),
        "pit": distribution.pit(y, random_state=1),
        "expected_shortfall": distribution.expected_shortfall(0.95),
        "quantile": distribution.quantile(LEVELS),
        "pdf_grid": distribution.pdf_grid(POINTS),
        "cdf_grid": distribution.cdf_grid(POINTS),
        "sample": distribution.sample(3, random_state=2),
    }


def _collect_joint_queries(joint, y):
    samples = joint.sample(3, random_state=2)
    outputs = {"logpdf": joint.logpdf(y), "sample": samples}
    if joint.numeric_names:
        outputs |= {"mean": joint.mean(), "cov": joint.cov()}
    box = {}
    for name in joint.names:
        is_numeric = name in joint.numeric_names
        box[name] = (0.2, None) if is_numeric else y[name][0]
        if not is_numeric:
            outputs[f"sample/{name}"] = samples[name].to_numpy() == y[name][0]
        outputs[f"marginal/{name}"] = _summarize_distribution(joint.marginal(name), y)
        outputs[f"given/{name}"] = _summarize_distribution(joint.given({name: y[name]}), y)
    return outputs | {"probability": joint.probability(box)}


def _summarize_distribution(distribution, y):
    if isinstance(distribution, pl.DataFrame):
        return distribution
    if isinstance(distribution, dw.JointDistribution):
        return distribution.logpdf({name: y[name] for name in distribution.names})
    log_densities = distribution.logpdf(y[distribution.name])
    return np.column_stack([distribution.quantile([1e-6, 0.5, 0.99]), log_densities])
