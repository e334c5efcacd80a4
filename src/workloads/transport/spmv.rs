//! The CPU SpMV with `A(t)`, which interpolates each entry between two months as it is read.

use super::Tracers;
use super::calendar::ModelTime;
use super::packed::{PackedMatrices, QUAD};
use crate::runtime::cpu::memory::Array;
use crate::runtime::cpu::prefetch::Prefetch;
use crate::runtime::cpu::storage_scalar::StorageScalar;

/// `V` is the value type and `I` the column index type. Each pair holds the earlier and the later month.
pub struct InterpolatedSpmv<'a, V, I> {
    row_offsets: *const u32,
    columns: *const [I; QUAD],
    values: [*const [V; QUAD]; 2],
    diagonals: [*const f64; 2],
    weights: [f64; 2],
    x: &'a [Tracers],
    prefetch: Prefetch,
}

#[allow(unsafe_op_in_unsafe_fn)]
impl<'a, V: StorageScalar, I: Copy + Into<u32>> InterpolatedSpmv<'a, V, I> {
    #[inline(always)]
    pub fn new(matrix: &'a PackedMatrices<Array<u8>>, time: &ModelTime, x: &'a [Tracers], prefetch: Prefetch) -> Self {
        Self {
            row_offsets: matrix.row_offsets.as_ptr().cast(),
            columns: matrix.columns.as_ptr().cast(),
            values: time.months.map(|month| matrix.values[month].as_ptr().cast_const().cast()),
            diagonals: time.months.map(|month| matrix.diagonals[month].as_ptr().cast_const().cast()),
            weights: [1.0 - time.weight, time.weight],
            x,
            prefetch,
        }
    }

    /// `results = A(t) x` or `results += A(t) x`, on the rows from `first`.
    ///
    /// # Safety
    /// The matrix was packed with these types and has as many rows as `x`, and `has_avx2` implies AVX2 support.
    #[inline(always)]
    pub unsafe fn multiply_rows(&self, first: usize, results: &mut [Tracers], accumulates: bool, has_avx2: bool) {
        for (row, result) in (first..).zip(results) {
            let diagonal_x = self.x[row];
            let quads = *self.row_offsets.add(row) as usize..*self.row_offsets.add(row + 1) as usize;
            let off_diagonal_sum = match has_avx2 {
                #[cfg(target_arch = "x86_64")]
                true => self.sum_quads_avx2(quads),
                _ => self.sum_quads(quads),
            };
            let diagonal =
                self.weights[0] * *self.diagonals[0].add(row) + self.weights[1] * *self.diagonals[1].add(row);
            let initial = if accumulates { *result } else { [0.0; 2] };
            *result = [
                diagonal * diagonal_x[0] + off_diagonal_sum[0] + initial[0],
                diagonal * diagonal_x[1] + off_diagonal_sum[1] + initial[1],
            ];
        }
    }

    #[inline(always)]
    unsafe fn gather_tracers(&self, quad: usize, lane: usize) -> &Tracers {
        self.x.get_unchecked((*self.columns.add(quad))[lane].into() as usize)
    }

    #[inline(always)]
    unsafe fn sum_quads(&self, quads: std::ops::Range<usize>) -> Tracers {
        let mut sums = [[0.0; 2]; QUAD];
        for quad in quads {
            let (earlier, later) = (*self.values[0].add(quad), *self.values[1].add(quad));
            for (lane, sum) in sums.iter_mut().enumerate() {
                let value = self.weights[0] * earlier[lane].to_f64() + self.weights[1] * later[lane].to_f64();
                let x = self.gather_tracers(quad, lane);
                *sum = [sum[0] + value * x[0], sum[1] + value * x[1]];
            }
        }
        [0, 1].map(|tracer| sums.iter().map(|sum| sum[tracer]).sum())
    }

    /// Explicit SIMD, since the compiler converts the values one by one, which is slower than loading them.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn sum_quads_avx2(&self, quads: std::ops::Range<usize>) -> Tracers {
        use std::arch::x86_64::*;

        use crate::runtime::cpu::avx2::load_four_values;

        let weights = [_mm256_set1_pd(self.weights[0]), _mm256_set1_pd(self.weights[1])];
        let (mut even, mut odd) = (_mm256_setzero_pd(), _mm256_setzero_pd());
        for quad in quads {
            let (earlier, later) = (self.values[0].add(quad), self.values[1].add(quad));
            self.prefetch.fetch_stream(earlier);
            self.prefetch.fetch_stream(later);
            self.prefetch.fetch_stream(self.columns.add(quad));
            let values = _mm256_mul_pd(weights[0], load_four_values::<V>(earlier.cast()));
            let values = _mm256_fmadd_pd(weights[1], load_four_values::<V>(later.cast()), values);
            let even_cells =
                _mm256_loadu2_m128d(self.gather_tracers(quad, 2).as_ptr(), self.gather_tracers(quad, 0).as_ptr());
            let odd_cells =
                _mm256_loadu2_m128d(self.gather_tracers(quad, 3).as_ptr(), self.gather_tracers(quad, 1).as_ptr());
            even = _mm256_fmadd_pd(_mm256_unpacklo_pd(values, values), even_cells, even);
            odd = _mm256_fmadd_pd(_mm256_unpackhi_pd(values, values), odd_cells, odd);
        }
        let sum = _mm256_add_pd(even, odd);
        bytemuck::cast(_mm_add_pd(_mm256_castpd256_pd128(sum), _mm256_extractf128_pd::<1>(sum)))
    }
}
