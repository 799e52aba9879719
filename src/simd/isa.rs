//! Selects the instruction set that the kernels use: the best that the processor supports, unless
//! the environment variable `DENSEWOOD_ISA` names a lower one. The selection is made once.

use std::fmt;
use std::sync::LazyLock;

use crate::base::error::{Error, Result};

const OVERRIDE_VARIABLE: &str = "DENSEWOOD_ISA";

/// An instruction set architecture. Results are bitwise identical on all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isa {
    /// Only what the compilation target guarantees.
    Scalar,
    /// The x86-64-v3 level, which adds BMI2, FMA and LZCNT: Haswell, Zen and later.
    Avx2,
    /// AVX-512 with VBMI2: Ice Lake, Zen 4 and later. Older AVX-512 processors lower their clock
    /// frequency for 512-bit instructions, and run `Avx2`.
    Avx512,
    /// The AArch64 targets guarantee Neon, so auto-vectorized code is the same as for `Scalar`.
    Neon,
}

impl Isa {
    /// In increasing order of preference.
    const ALL: [Self; 4] = [Self::Scalar, Self::Avx2, Self::Avx512, Self::Neon];

    fn is_supported(self) -> bool {
        match self {
            Self::Scalar => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => fearless_simd::Level::new().as_avx2().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => fearless_simd::Level::new().as_avx512().is_some(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => std::arch::is_aarch64_feature_detected!("neon"),
            _ => false,
        }
    }
}

/// Writes the name that `DENSEWOOD_ISA` takes.
impl fmt::Display for Isa {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Scalar => "scalar",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
        })
    }
}

/// What the dispatch macros read. They rely on the processor supporting `isa`.
struct Selection {
    isa: Isa,
    /// Why `DENSEWOOD_ISA` is invalid, if it is. `isa` is then `Scalar`.
    override_error: Option<String>,
}

static SELECTION: LazyLock<Selection> = LazyLock::new(|| {
    let requested = std::env::var_os(OVERRIDE_VARIABLE).unwrap_or_default();
    let selected = select_isa(&requested.to_string_lossy(), &list_supported_isas());
    Selection {
        isa: *selected.as_ref().unwrap_or(&Isa::Scalar),
        override_error: selected.err().map(|error| error.to_string()),
    }
});

/// Returns the member of `supported` whose name is `requested`, or the last if that is empty.
fn select_isa(requested: &str, supported: &[Isa]) -> Result<Isa> {
    let is_requested =
        |isa: &Isa| requested.is_empty() || requested.eq_ignore_ascii_case(&isa.to_string());
    supported.iter().copied().rfind(is_requested).ok_or_else(|| {
        let names: Vec<String> = supported.iter().map(Isa::to_string).collect();
        Error::Parameter(format!(
            "the environment variable {OVERRIDE_VARIABLE} must name an instruction set that this \
             processor supports ({}), got {requested:?}",
            names.join(", ")
        ))
    })
}

/// Returns the instruction sets that this processor supports, from `Scalar` to the best.
pub(crate) fn list_supported_isas() -> Vec<Isa> {
    Isa::ALL.into_iter().filter(|isa| isa.is_supported()).collect()
}

/// Returns the instruction set in use, which the processor always supports.
#[inline]
pub(crate) fn get_active_isa() -> Isa {
    #[cfg(test)]
    if let Some(isa) = super::testing::get_thread_override() {
        return isa;
    }
    SELECTION.isa
}

/// Whether the kernels written with AVX-512 intrinsics are in use.
#[inline]
pub(crate) fn has_avx512_kernels() -> bool {
    get_active_isa() == Isa::Avx512
}

/// Fails if `DENSEWOOD_ISA` names an unknown or unsupported instruction set. A kernel cannot return
/// an error, so every fit and prediction calls this before it bins a table.
pub(crate) fn validate_isa_override() -> Result<()> {
    SELECTION.override_error.clone().map_or(Ok(()), |message| Err(Error::Parameter(message)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUPPORTED: [Isa; 2] = [Isa::Scalar, Isa::Avx2];

    #[test]
    fn the_default_is_the_best_supported_isa() {
        assert_eq!(select_isa("", &SUPPORTED).unwrap(), Isa::Avx2);
    }

    #[test]
    fn an_override_selects_a_supported_isa() {
        assert_eq!(select_isa("scalar", &SUPPORTED).unwrap(), Isa::Scalar);
        assert_eq!(select_isa("AVX2", &SUPPORTED).unwrap(), Isa::Avx2);
    }

    #[test]
    fn an_unknown_or_unsupported_override_is_an_error() {
        for requested in ["avx512", "neon", "sse2"] {
            let message = select_isa(requested, &SUPPORTED).unwrap_err().to_string();
            assert!(message.contains(&format!("(scalar, avx2), got {requested:?}")), "{message}");
        }
    }
}
