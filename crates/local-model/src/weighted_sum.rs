//! The inner loop of attention: a weighted sum of half-precision rows.

use half::f16;
use half::slice::HalfFloatSliceExt;

/// Adds each row, times its weight, to `sums`. Rows beyond the last weight are ignored.
pub fn add_rows(weights: &[f32], rows: &[f16], sums: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if sums.len().is_multiple_of(x86::STRIP) && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c") {
        // SAFETY: the processor has the instructions.
        return unsafe { x86::add_rows(weights, rows, sums) };
    }
    add_rows_portably(weights, rows, sums);
}

fn add_rows_portably(weights: &[f32], rows: &[f16], sums: &mut [f32]) {
    for (weight, row) in weights.iter().zip(rows.to_f32_vec().chunks_exact(sums.len())) {
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use half::f16;

    const VECTORS: usize = 8;
    /// The sums that stay in registers while the rows go by.
    pub const STRIP: usize = VECTORS * 8;

    #[target_feature(enable = "fma,f16c")]
    pub fn add_rows(weights: &[f32], rows: &[f16], sums: &mut [f32]) {
        let (rows, strips) = (rows.as_chunks::<STRIP>().0, sums.as_chunks_mut::<STRIP>().0);
        let stride = strips.len();
        for (index, strip) in strips.iter_mut().enumerate() {
            // SAFETY: each of these three conversions is between plain numbers of the same total size.
            unsafe {
                let mut totals = transmute::<[f32; STRIP], [__m256; VECTORS]>(*strip);
                for (row, &weight) in weights.iter().enumerate() {
                    let values = transmute::<[f16; STRIP], [__m128i; VECTORS]>(rows[row * stride + index]);
                    let weight = _mm256_set1_ps(weight);
                    for vector in 0..VECTORS {
                        totals[vector] = _mm256_fmadd_ps(weight, _mm256_cvtph_ps(values[vector]), totals[vector]);
                    }
                }
                *strip = transmute::<[__m256; VECTORS], [f32; STRIP]>(totals);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_gives_the_weighted_sum() {
        let kernels = [add_rows, add_rows_portably];
        for (width, add) in itertools::iproduct!([64, 80, 128], kernels) {
            let rows: Vec<_> = (0..3 * width).map(|value| f16::from_f32(value as f32)).collect();
            let mut sums = vec![1.0; width];
            add(&[2.0, 0.5], &rows, &mut sums);
            let expected = (0..width).map(|column| 1.0 + 2.0 * column as f32 + 0.5 * (width + column) as f32);
            assert_eq!(sums, expected.collect::<Vec<_>>());
        }
    }
}
