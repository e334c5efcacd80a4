//! Run-time selection of the instruction set.

#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, simd::Isa};

/// The widest instruction set that the kernels use on this processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionSet {
    has_avx2: bool,
}

impl InstructionSet {
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self { has_avx2: Avx2::is_available() };
        #[cfg(not(target_arch = "x86_64"))]
        Self { has_avx2: false }
    }

    pub fn has_avx2(self) -> bool {
        self.has_avx2
    }

    pub fn name(self) -> &'static str {
        if self.has_avx2 { "AVX2" } else { std::env::consts::ARCH }
    }

    /// Runs `kernel`, which must be inlined, with the instructions enabled. Its argument, `has_avx2`, is then constant.
    #[inline(always)]
    pub fn run_kernel(self, kernel: impl FnOnce(bool)) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: only `detect` sets `has_avx2`.
            return unsafe {
                Avx2::run_kernel(
                    #[inline(always)]
                    || kernel(true),
                )
            };
        }
        kernel(false)
    }
}
