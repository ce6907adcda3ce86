//! A quantised matrix, with its bias, on the fastest kernel that this processor has.

use anyhow::ensure;
use candle_core::quantized::QTensor;
use candle_core::{Device, Tensor};

#[cfg(target_arch = "x86_64")]
use super::vnni;
use super::weights::Weights;

pub struct Linear {
    matrix: Kernel,
    bias: Option<Vec<f32>>,
}

enum Kernel {
    Candle(QTensor),
    #[cfg(target_arch = "x86_64")]
    Vnni(vnni::Matrix),
}

impl Linear {
    pub fn load(weights: &Weights, name: &str, outputs: usize, inputs: usize) -> anyhow::Result<Self> {
        let matrix = format!("{name}.weight");
        ensure!(weights.shape(&matrix)? == (outputs, inputs), "its tensor {matrix} does not fit the others");
        let bias = weights.optional_vector(&format!("{name}.bias"), outputs)?;
        #[cfg(target_arch = "x86_64")]
        if vnni::Matrix::suits(weights.info(&matrix)?.ggml_dtype, outputs) {
            return Ok(Self { matrix: Kernel::Vnni(vnni::Matrix::pack(&weights.bytes(&matrix)?, inputs)), bias });
        }
        Ok(Self { matrix: Kernel::Candle(weights.tensor(&matrix)?), bias })
    }

    /// Maps each row of `rows` to a row of the result.
    pub fn apply(&self, rows: &[f32]) -> anyhow::Result<Vec<f32>> {
        let mut result = match &self.matrix {
            Kernel::Candle(matrix) => {
                let inputs = matrix.shape().dim(1)?;
                let rows = Tensor::from_slice(rows, (rows.len() / inputs, inputs), &Device::Cpu)?;
                rows.apply_op1_no_bwd(matrix)?.flatten_all()?.to_vec1()?
            }
            #[cfg(target_arch = "x86_64")]
            Kernel::Vnni(matrix) => matrix.apply(rows),
        };
        if let Some(bias) = &self.bias {
            result.chunks_exact_mut(bias.len()).for_each(|row| add(row, bias));
        }
        Ok(result)
    }
}

pub fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}
