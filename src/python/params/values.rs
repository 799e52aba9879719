//! The types that a parameter can have, each with its conversions from and to Python.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::Amount;

pub(in crate::python) trait ParamValue: Sized {
    /// Describes the accepted values, to follow "must be" in an error message.
    fn describe() -> String;
    /// Returns `None` if `value` is not one of the accepted values.
    fn from_python(value: &Bound<'_, PyAny>) -> Option<Self>;
    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>>;
}

macro_rules! impl_number_param {
    ($($type:ty: $description:expr),+) => {$(
        impl ParamValue for $type {
            fn describe() -> String {
                $description.into()
            }

            fn from_python(value: &Bound<'_, PyAny>) -> Option<Self> {
                // Python converts `True` to 1, but a boolean is almost certainly a mistake here.
                value.extract().ok().filter(|_| bool::from_python(value).is_none())
            }

            fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
                self.into_bound_py_any(py)
            }
        }
    )+};
}
impl_number_param!(
    usize: format!("a non-negative integer below 2**{}", usize::BITS),
    u32: "a non-negative integer below 2**32",
    u64: "a non-negative integer below 2**64",
    i8: "an integer from -128 to 127",
    f64: "a number"
);

impl ParamValue for bool {
    fn describe() -> String {
        "True or False".into()
    }

    fn from_python(value: &Bound<'_, PyAny>) -> Option<Self> {
        value.extract().ok()
    }

    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        self.into_bound_py_any(py)
    }
}

/// As in scikit-learn, an int is a count, a float is a fraction and `None` is all.
impl ParamValue for Amount {
    fn describe() -> String {
        "a count (an int), a fraction (a float) or None".into()
    }

    fn from_python(value: &Bound<'_, PyAny>) -> Option<Self> {
        if value.is_none() {
            return Some(Self::ALL);
        }
        let count = usize::from_python(value).map(Self::Count);
        count.or_else(|| f64::from_python(value).map(Self::Fraction))
    }

    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        match self {
            Self::Count(count) => count.into_python(py),
            Self::Fraction(fraction) => fraction.into_python(py),
        }
    }
}

impl<T: ParamValue> ParamValue for Option<T> {
    fn describe() -> String {
        format!("None or {}", T::describe())
    }

    fn from_python(value: &Bound<'_, PyAny>) -> Option<Self> {
        if value.is_none() { Some(None) } else { T::from_python(value).map(Some) }
    }

    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        self.map(|value| value.into_python(py)).transpose()?.into_bound_py_any(py)
    }
}

impl<T: ParamValue> ParamValue for Vec<T> {
    fn describe() -> String {
        format!("a list in which each item is {}", T::describe())
    }

    fn from_python(value: &Bound<'_, PyAny>) -> Option<Self> {
        value.extract::<Vec<Bound<'_, PyAny>>>().ok()?.iter().map(T::from_python).collect()
    }

    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let items = self.into_iter().map(|item| item.into_python(py));
        items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
    }
}

/// A value, or `None` for Python's `"auto"`.
pub(in crate::python) struct AutoOr<T>(pub Option<T>);

impl<T: ParamValue> ParamValue for AutoOr<T> {
    fn describe() -> String {
        format!("'auto' or {}", T::describe())
    }

    fn from_python(value: &Bound<'_, PyAny>) -> Option<Self> {
        if value.extract::<PyBackedStr>().is_ok_and(|string| &*string == "auto") {
            return Some(Self(None));
        }
        T::from_python(value).map(|value| Self(Some(value)))
    }

    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        self.0.map_or_else(|| "auto".into_bound_py_any(py), |value| value.into_python(py))
    }
}

/// Implements [`ParamValue`] for an enum of `Auto`, `Yes` and `No`: Python's `"auto"` or a boolean.
macro_rules! impl_auto_or_bool_param {
    ($type:ty) => {
        impl $crate::python::params::ParamValue for $type {
            fn describe() -> String {
                $crate::python::params::AutoOr::<bool>::describe()
            }

            fn from_python(value: &Bound<'_, PyAny>) -> Option<Self> {
                Some(match $crate::python::params::AutoOr::from_python(value)?.0 {
                    None => Self::Auto,
                    Some(true) => Self::Yes,
                    Some(false) => Self::No,
                })
            }

            fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
                let flag = (self != Self::Auto).then_some(self == Self::Yes);
                $crate::python::params::AutoOr(flag).into_python(py)
            }
        }
    };
}
pub(in crate::python) use impl_auto_or_bool_param;

/// Implements [`ParamValue`] for an enum whose variants users specify by string.
macro_rules! impl_string_param {
    ($type:ty { $($name:literal => $variant:ident),+ $(,)? }) => {
        impl $crate::python::params::ParamValue for $type {
            fn describe() -> String {
                format!("one of '{}'", [$($name),+].join("', '"))
            }

            fn from_python(value: &Bound<'_, PyAny>) -> Option<Self> {
                match value.extract::<String>().ok()?.as_str() {
                    $($name => Some(Self::$variant),)+
                    _ => None,
                }
            }

            fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
                let name = match self {
                    $(Self::$variant => $name,)+
                };
                pyo3::IntoPyObjectExt::into_bound_py_any(name, py)
            }
        }
    };
}
pub(in crate::python) use impl_string_param;
