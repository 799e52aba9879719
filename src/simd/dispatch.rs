//! The macros through which all SIMD code is called. Each branches on the active instruction set.

/// Compiles each function once for each instruction set, and calls the version for the active one.
/// The compiler vectorizes the body, so its hot callees must be `#[inline(always)]`.
///
/// A parameter must be a plain name, and a generic parameter must be a type with one bound. Invoke
/// the macro with parentheses, so that rustfmt formats the functions.
///
/// ```text
/// multiversion!(
///     /// Adds `source` to `target`, element by element.
///     fn add_slices<T: Number>(target: &mut [T], source: &[T]) { .. }
/// );
/// ```
macro_rules! multiversion {
    (@avx512_features $avx512_features:tt $(
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident $(<$($generic:ident: $bound:path),+>)?
            ($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
    )*) => {$(
        $(#[$attribute])*
        #[inline]
        $visibility fn $name $(<$($generic: $bound),+>)? ($($parameter: $type),*) $(-> $result)? {
            // A function of its own keeps each version simple enough to vectorize.
            #[inline(never)]
            fn scalar $(<$($generic: $bound),+>)? ($($parameter: $type),*) $(-> $result)? $body

            #[cfg(target_arch = "x86_64")]
            #[inline(never)]
            #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
            fn avx2 $(<$($generic: $bound),+>)? ($($parameter: $type),*) $(-> $result)? $body

            #[cfg(target_arch = "x86_64")]
            #[inline(never)]
            #[target_feature(enable = $avx512_features)]
            fn avx512 $(<$($generic: $bound),+>)? ($($parameter: $type),*) $(-> $result)? $body

            match $crate::simd::get_active_isa() {
                // SAFETY: the processor supports the active instruction set.
                #[cfg(target_arch = "x86_64")]
                $crate::simd::Isa::Avx512 => unsafe { avx512 $(::<$($generic),+>)? ($($parameter),*) },
                // SAFETY: as above.
                #[cfg(target_arch = "x86_64")]
                $crate::simd::Isa::Avx2 => unsafe { avx2 $(::<$($generic),+>)? ($($parameter),*) },
                _ => scalar $(::<$($generic),+>)? ($($parameter),*),
            }
        }
    )*};
    (@avx512_features $($unsupported:tt)*) => {
        compile_error!("multiversion! takes plain parameter names, and type parameters with one bound");
    };
    ($($functions:tt)*) => {
        $crate::simd::multiversion!(
            @avx512_features "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vbmi2,bmi1,bmi2,lzcnt,popcnt"
            $($functions)*
        );
    };
}
pub(crate) use multiversion;

/// [`multiversion`] for functions that gain nothing from AVX-512: its processors run AVX2 code.
macro_rules! multiversion_avx2 {
    ($($functions:tt)*) => {
        $crate::simd::multiversion!(@avx512_features "avx2,bmi1,bmi2,lzcnt,popcnt" $($functions)*);
    };
}
pub(crate) use multiversion_avx2;

/// Evaluates `$body` with `$simd` bound to the `fearless_simd` token of the active instruction set.
/// The functions that take the token must be `#[inline(always)]`, and must not use vectors in a
/// closure: code that is not inlined is compiled without the instruction set.
macro_rules! with_simd {
    (@vectorize $token:expr, $simd:ident => $body:expr) => {{
        let $simd = $token;
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
    }};
    ($simd:ident => $body:expr) => {
        match $crate::simd::get_active_isa() {
            // SAFETY: the processor supports the active instruction set.
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx512 => $crate::simd::with_simd!(
                @vectorize unsafe { fearless_simd::Avx512::assume_supported() }, $simd => $body
            ),
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx2 => $crate::simd::with_simd!(
                @vectorize unsafe { fearless_simd::Avx2::assume_supported() }, $simd => $body
            ),
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Isa::Neon => $crate::simd::with_simd!(
                @vectorize unsafe { fearless_simd::Neon::assume_supported() }, $simd => $body
            ),
            // SAFETY: every x86-64 processor has SSE2.
            #[cfg(target_arch = "x86_64")]
            _ => $crate::simd::with_simd!(
                @vectorize unsafe { fearless_simd::Sse2::assume_supported() }, $simd => $body
            ),
            #[cfg(not(target_arch = "x86_64"))]
            _ => $crate::simd::with_simd!(
                @vectorize fearless_simd::Fallback::new(), $simd => $body
            ),
        }
    };
}
pub(crate) use with_simd;

/// Returns the result of `$call` from the enclosing function if the AVX-512 kernels are in use.
/// `$call` must be a call of a safe function defined in `avx512::kernels!`.
macro_rules! return_if_avx512 {
    ($call:expr) => {
        #[cfg(target_arch = "x86_64")]
        if $crate::simd::has_avx512_kernels() {
            // SAFETY: the processor has the features that the kernel was compiled for.
            return unsafe { $call };
        }
    };
}
pub(crate) use return_if_avx512;

#[cfg(test)]
mod tests {
    use crate::simd::assert_matches_scalar;

    multiversion!(
        fn sum_squares<T: Into<u64>>(values: Vec<T>) -> u64 {
            values.into_iter().map(|value| value.into().pow(2)).sum()
        }
    );

    multiversion_avx2!(
        fn double_all(values: &mut [u8]) {
            values.iter_mut().for_each(|value| *value *= 2);
        }
    );

    #[test]
    fn every_version_computes_the_function() {
        let total = assert_matches_scalar(|| {
            let mut values: Vec<u8> = (1..=100).collect();
            double_all(&mut values);
            sum_squares(values)
        });
        assert_eq!(total, 4 * 338_350);
    }
}
