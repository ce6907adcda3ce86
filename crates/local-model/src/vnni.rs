//! Q8_0 matrix products for processors with AVX-512 VNNI.
//!
//! Prefill is nearly all of a run's work, and this is nearly all of prefill. Unlike candle's kernel, it keeps a
//! whole tile of sums in registers and holds the weights once. Every output is summed in one fixed order, so a row's
//! result does not depend on the rows beside it.

use std::arch::x86_64::*;
use std::array;

use candle_core::quantized::GgmlDType;
use half::f16;

use super::parallel;

/// Inputs that share one scale.
const BLOCK: usize = 32;
/// A Q8_0 block on disk: a half-precision scale, then the values.
const BLOCK_BYTES: usize = 2 + BLOCK;
const LANES: usize = 16;
/// A tile is this many vectors of outputs by `TILE_ROWS` rows. Its integer and float sums fill 24 of 32 registers.
const VECTORS: usize = 2;
const TILE_ROWS: usize = 6;
const PANEL: usize = VECTORS * LANES;

/// One block of inputs for a panel of outputs.
#[repr(C, align(64))]
struct WeightBlock {
    /// Four neighbouring inputs to a lane, raised by 128 because the instruction wants one side unsigned.
    values: [[[[u8; 4]; LANES]; VECTORS]; BLOCK / 4],
    scales: [[f16; LANES]; VECTORS],
}

#[derive(Clone, Copy, Default)]
struct InputBlock {
    /// Four signed bytes each.
    values: [i32; BLOCK / 4],
    /// Cancels the 128 that was added to every weight.
    offset: i32,
    scale: f32,
}

pub struct Matrix {
    /// Panel by panel, each from its first input to its last.
    blocks: Vec<WeightBlock>,
    blocks_per_row: usize,
}

impl Matrix {
    pub fn suits(kind: GgmlDType, outputs: usize) -> bool {
        kind == GgmlDType::Q8_0 && outputs.is_multiple_of(PANEL) && is_available()
    }

    pub fn pack(q8_0: &[u8], inputs: usize) -> Self {
        assert!(is_available(), "this processor has no AVX-512 VNNI");
        let blocks_per_row = inputs / BLOCK;
        let stored = q8_0.as_chunks::<BLOCK_BYTES>().0;
        let mut blocks = Vec::with_capacity(stored.len() / PANEL);
        for panel in stored.chunks_exact(PANEL * blocks_per_row) {
            let pack = |block| WeightBlock::pack(array::from_fn(|output| &panel[output * blocks_per_row + block]));
            blocks.extend((0..blocks_per_row).map(pack));
        }
        Self { blocks, blocks_per_row }
    }

    pub fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let width = self.blocks_per_row;
        let mut inputs = vec![InputBlock::default(); rows.len() / BLOCK];
        let tiles = inputs.chunks_mut(width * TILE_ROWS).zip(rows.chunks(width * TILE_ROWS * BLOCK));
        // SAFETY: a `Matrix` exists only where the instructions do.
        parallel::for_each(tiles, |(blocks, values)| unsafe { quantise(values, blocks, width) });

        let (row_count, panels) = (inputs.len() / width, self.blocks.len() / width);
        let mut result = vec![[0.0; PANEL]; row_count * panels];
        // Each panel's thread gets that panel's piece of every row.
        let mut columns: Vec<_> = (0..panels).map(|_| Vec::with_capacity(row_count)).collect();
        for row in result.chunks_exact_mut(panels) {
            columns.iter_mut().zip(row).for_each(|(column, chunk)| column.push(chunk));
        }
        parallel::for_each(self.blocks.chunks_exact(width).zip(&mut columns), |(panel, column)| {
            for (inputs, sums) in inputs.chunks(width * TILE_ROWS).zip(column.chunks_mut(TILE_ROWS)) {
                let kernels = [tile::<1>, tile::<2>, tile::<3>, tile::<4>, tile::<5>, tile::<TILE_ROWS>];
                // SAFETY: as above.
                unsafe { kernels[sums.len() - 1](panel, inputs, sums) }
            }
        });
        result.into_flattened()
    }
}

impl WeightBlock {
    fn pack(outputs: [&[u8; BLOCK_BYTES]; PANEL]) -> Self {
        let mut block = Self { values: [[[[0; 4]; LANES]; VECTORS]; BLOCK / 4], scales: [[f16::ZERO; LANES]; VECTORS] };
        for (output, [low, high, values @ ..]) in outputs.into_iter().enumerate() {
            let (vector, lane) = (output / LANES, output % LANES);
            block.scales[vector][lane] = f16::from_le_bytes([*low, *high]);
            for (packed, four) in block.values.iter_mut().zip(values.as_chunks().0) {
                packed[vector][lane] = (u32::from_le_bytes(*four) ^ 0x8080_8080).to_le_bytes();
            }
        }
        block
    }
}

fn is_available() -> bool {
    is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni")
}

/// Quantises a tile's rows and interleaves them block by block, the order in which [`tile`] reads them.
#[target_feature(enable = "avx512f")]
fn quantise(values: &[f32], blocks: &mut [InputBlock], width: usize) {
    let rows = blocks.len() / width;
    for (row, values) in values.as_chunks::<BLOCK>().0.chunks_exact(width).enumerate() {
        for (index, values) in values.iter().enumerate() {
            // SAFETY: a block is two vectors long.
            let (low, high) = unsafe { (_mm512_loadu_ps(values.as_ptr()), _mm512_loadu_ps(values[LANES..].as_ptr())) };
            let scale = _mm512_reduce_max_ps(_mm512_max_ps(_mm512_abs_ps(low), _mm512_abs_ps(high))) / 127.0;
            let factor = _mm512_set1_ps(if scale.is_normal() { scale.recip() } else { 0.0 });
            let low = _mm512_cvtps_epi32(_mm512_mul_ps(low, factor));
            let high = _mm512_cvtps_epi32(_mm512_mul_ps(high, factor));
            let bytes = [_mm512_cvtsepi32_epi8(low), _mm512_cvtsepi32_epi8(high)];
            blocks[index * rows + row] = InputBlock {
                // SAFETY: both types are 32 plain bytes.
                values: unsafe { std::mem::transmute::<[__m128i; 2], [i32; 8]>(bytes) },
                offset: -128 * _mm512_reduce_add_epi32(_mm512_add_epi32(low, high)),
                scale,
            };
        }
    }
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn tile<const ROWS: usize>(panel: &[WeightBlock], inputs: &[InputBlock], result: &mut [&mut [f32; PANEL]]) {
    let mut sums = [[_mm512_setzero_ps(); VECTORS]; ROWS];
    for (weights, inputs) in panel.iter().zip(inputs.as_chunks::<ROWS>().0) {
        let mut dots = [[_mm512_setzero_si512(); VECTORS]; ROWS];
        for row in 0..ROWS {
            dots[row] = [_mm512_set1_epi32(inputs[row].offset); VECTORS];
        }
        for (group, values) in weights.values.iter().enumerate() {
            for vector in 0..VECTORS {
                // SAFETY: the array is one vector long.
                let values = unsafe { _mm512_loadu_si512(values[vector].as_ptr().cast()) };
                for row in 0..ROWS {
                    let four = _mm512_set1_epi32(inputs[row].values[group]);
                    dots[row][vector] = _mm512_dpbusd_epi32(dots[row][vector], values, four);
                }
            }
        }
        for vector in 0..VECTORS {
            // SAFETY: the array is half a vector long.
            let scales = _mm512_cvtph_ps(unsafe { _mm256_loadu_si256(weights.scales[vector].as_ptr().cast()) });
            for row in 0..ROWS {
                let scales = _mm512_mul_ps(scales, _mm512_set1_ps(inputs[row].scale));
                sums[row][vector] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(dots[row][vector]), scales, sums[row][vector]);
            }
        }
    }
    for (chunk, sums) in result.iter_mut().zip(sums) {
        // SAFETY: both types are `PANEL` floats.
        **chunk = unsafe { std::mem::transmute::<[__m512; VECTORS], [f32; PANEL]>(sums) };
    }
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::QTensor;
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    #[ignore = "needs a processor with AVX-512 VNNI"]
    fn matches_exact_arithmetic_and_treats_rows_alike() -> anyhow::Result<()> {
        let (rows, inputs, outputs) = (11, 96, 64);
        let wave = |rows, step: f64| {
            (Tensor::arange(0.0, (rows * inputs) as f32, &Device::Cpu)? * step)?.sqr()?.sin()?.reshape((rows, inputs))
        };
        let (weights, batch) = (QTensor::quantize(&wave(outputs, 0.37)?, GgmlDType::Q8_0)?, wave(rows, 0.71)?);
        let expected: Vec<f32> = batch.matmul(&weights.dequantize(&Device::Cpu)?.t()?)?.flatten_all()?.to_vec1()?;
        let (matrix, batch) = (Matrix::pack(&weights.data()?, inputs), batch.flatten_all()?.to_vec1()?);

        let together = matrix.apply(&batch);
        assert_eq!(together.len(), expected.len());
        assert!(together.iter().zip(&expected).all(|(got, expected)| (got - expected).abs() < 0.08));
        for size in 1..=TILE_ROWS {
            let apart: Vec<_> = batch.chunks(size * inputs).flat_map(|rows| matrix.apply(rows)).collect();
            assert_eq!(apart, together);
        }
        Ok(())
    }
}
