"""The descriptions of the partition estimators' parameters and attributes."""

from densewood._estimators.constraints import CONSTRAINT_FORMATS
from densewood._estimators.docstrings import Entry

PARAMETER_DOCS = {
    "preset": Entry(
        "{'fast', 'default', 'accurate'}",
        "What the fit may spend. 'fast' takes about the time of one boosted point model. "
        "'accurate' takes up to 20 times as long as 'default', and its model may store the "
        "features of training rows. Other parameters override it.",
    ),
    "n_estimators": Entry(
        "int or 'auto'",
        "The number of trees. 'auto' depends on `preset`, and is higher with `center=False`.",
    ),
    "max_samples": Entry(
        "int, float, 'auto' or None",
        "The number or fraction of rows (or groups) drawn for each tree; None is all. 'auto' is a "
        "fraction that decreases on large tables.",
    ),
    "max_features": Entry(
        "int, float, 'auto' or None",
        "The number or fraction of features drawn for each split; None is all. 'auto' is 0.7 of "
        "them; on a wide table, 0.7 of those most important to the location model and an equal "
        "number of others. Outcomes are always candidates.",
    ),
    "bootstrap": Entry("bool", "Whether rows are drawn with replacement."),
    "oob_score": Entry(
        "bool", "Whether to predict each training row from the trees that were not trained on it."
    ),
    "center": Entry(
        "bool or 'auto'",
        "Whether a boosted location model is fitted first. With True, the trees are trained on "
        "its residuals. With 'auto', held-out rows determine the weight of the trees that are.",
    ),
    "outcome": Entry(
        "'auto', Continuous, Integer, Categorical or dict",
        "The outcome type, or a dict of types by column name. 'auto' infers lattices, atoms and "
        "bounds.",
    ),
    "exposure": Entry(
        "str, int or None",
        "A column of X, such as years insured, to which the mean is proportional. It is not a "
        "feature.",
    ),
    "offset": Entry(
        "str, int or None",
        "A column of X, such as an existing forecast, that is added to the mean, per unit of any "
        "exposure. It is not a feature.",
    ),
    "monotonic_cst": Entry(
        "dict, list or None",
        "1 where the mean and every quantile (for two classes, the second one's probability) must "
        f"be non-decreasing in a column, {CONSTRAINT_FORMATS} It needs one outcome, and `center` "
        "other than False.",
    ),
    "smoothing": Entry(
        "float or 'auto'",
        "The weight, in rows, with which a node's density is shrunk toward its parent's. 'auto' "
        "is tuned on held-out rows.",
    ),
    "honest": Entry("bool", "Whether separate rows choose the splits and estimate the leaves."),
    "honest_fraction": Entry(
        "float", "The fraction of rows in the estimation sample of an honest fit."
    ),
    "max_leaves": Entry(
        "int or None", "The maximum number of leaves in a tree, which is grown best split first."
    ),
    "max_depth": Entry("int or None", "The maximum number of splits between the root and a leaf."),
    "min_samples_split": Entry("float", "The minimum number of rows in a node that is split."),
    "min_samples_xy": Entry(
        "float", "The minimum number of rows whose features and outcome both lie in each child."
    ),
    "min_samples_x": Entry("float", "The minimum number of rows whose features lie in each child."),
    "min_samples_y": Entry("float", "The minimum number of rows whose outcome lies in each child."),
    "min_gain": Entry(
        "float or 'auto'",
        "The minimum gain of a split, in log likelihood per row. 'auto' is one nat in total over "
        "all rows, and up to a few in a regressor with a location model.",
    ),
    "min_volume_fraction": Entry(
        "float", "The minimum volume of each child, as a fraction of the root's."
    ),
    "boundaries_expansion_factor": Entry(
        "float",
        "How far the root extends past the outcome's range, as a fraction of that range. It "
        "applies if the outcome has no tails, or if `measure` is 'length'.",
    ),
    "max_outcome_bins": Entry(
        "int or None",
        "The maximum number of bins of an outcome. With None, it increases with the row count.",
    ),
    "measure": Entry(
        "{'marginal', 'length'}",
        "The volume of a node: the fraction of the training outcomes that it covers, or its "
        "length, which makes the density constant within a leaf.",
    ),
}

TREE_REGRESSOR_ATTRIBUTE_DOCS = {
    "outcome_names_": Entry("list of str", "The names of y's columns.")
}
FOREST_REGRESSOR_ATTRIBUTE_DOCS = {
    **TREE_REGRESSOR_ATTRIBUTE_DOCS,
    "oob_distribution_": Entry(
        "Distribution",
        "With `oob_score=True`, each training row's out-of-bag distribution. `save` omits it.",
    ),
    "oob_score_": Entry("float", "With `oob_score=True`, the R² of the out-of-bag means."),
}
TREE_CLASSIFIER_ATTRIBUTE_DOCS = {
    **TREE_REGRESSOR_ATTRIBUTE_DOCS,
    "classes_": Entry("ndarray", "The sorted class labels."),
}
FOREST_CLASSIFIER_ATTRIBUTE_DOCS = {
    **TREE_CLASSIFIER_ATTRIBUTE_DOCS,
    "oob_decision_function_": Entry(
        "ndarray of shape (rows, classes)",
        "With `oob_score=True`, each training row's out-of-bag probabilities. `save` omits them.",
    ),
    "oob_score_": Entry("float", "With `oob_score=True`, the out-of-bag accuracy."),
}
