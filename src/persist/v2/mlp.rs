//! Messages for multilayer perceptrons and the encoding of their inputs.

use prost::Message;

use super::convert::{ProtoConvert, decode_arrays, decode_u16, require_constant, validate_length};
use crate::Result;
use crate::learners::mlp::{InputEncoder, LAYER_WIDTH, Mlp, SparseInput};
use crate::location::MlpEnsemble;

/// Networks whose outputs are averaged.
#[derive(Message)]
pub(crate) struct MlpEnsembleProto {
    #[prost(message, optional, tag = 1)]
    pub encoder: Option<InputEncoderProto>,
    #[prost(message, repeated, tag = 2)]
    pub networks: Vec<MlpProto>,
}

#[derive(Message)]
pub(crate) struct InputEncoderProto {
    #[prost(message, repeated, tag = 1)]
    pub features: Vec<FeatureEncodingProto>,
    #[prost(uint32, tag = 2)]
    pub input_count: u32,
}

/// For each bin of `feature`, the one input that it sets, and the value.
#[derive(Message)]
pub(crate) struct FeatureEncodingProto {
    #[prost(uint32, tag = 1)]
    pub feature: u32,
    #[prost(uint32, repeated, tag = 2)]
    pub input_indices: Vec<u32>,
    #[prost(float, repeated, tag = 3)]
    pub input_values: Vec<f32>,
}

/// Two hidden layers and a linear shortcut. Matrices have one row for each of their inputs.
///
/// ```text
/// z = inputs · first_weights + first_bias
/// output = relu(relu(z) · second_weights + second_bias) · output_weights + z · shortcut_weights
/// ```
#[derive(Message)]
pub(crate) struct MlpProto {
    #[prost(uint32, optional, tag = 1)]
    pub layer_width: Option<u32>,
    #[prost(float, repeated, tag = 2)]
    pub first_weights: Vec<f32>,
    #[prost(float, repeated, tag = 3)]
    pub first_bias: Vec<f32>,
    #[prost(float, repeated, tag = 4)]
    pub second_weights: Vec<f32>,
    #[prost(float, repeated, tag = 5)]
    pub second_bias: Vec<f32>,
    #[prost(float, repeated, tag = 6)]
    pub output_weights: Vec<f32>,
    #[prost(float, repeated, tag = 7)]
    pub shortcut_weights: Vec<f32>,
    /// Whether `z · (1 + z / √(1 + z²)) / 2` replaces `relu(z)`.
    #[prost(bool, tag = 8)]
    pub is_smooth: bool,
}

impl ProtoConvert for MlpEnsemble {
    type Proto = MlpEnsembleProto;

    fn to_proto(&self) -> MlpEnsembleProto {
        MlpEnsembleProto {
            encoder: Some(self.encoder.to_proto()),
            networks: self.networks.iter().map(Mlp::to_proto).collect(),
        }
    }

    fn from_proto(proto: MlpEnsembleProto) -> Result<Self> {
        Ok(Self {
            encoder: InputEncoder::from_required(proto.encoder, "MlpEnsemble.encoder")?,
            networks: Mlp::from_repeated(proto.networks)?,
        })
    }
}

impl ProtoConvert for InputEncoder {
    type Proto = InputEncoderProto;

    fn to_proto(&self) -> InputEncoderProto {
        let encode_feature = |(feature, inputs): &(usize, Vec<SparseInput>)| FeatureEncodingProto {
            feature: *feature as u32,
            input_indices: inputs.iter().map(|input| input.index.into()).collect(),
            input_values: inputs.iter().map(|input| input.value).collect(),
        };
        InputEncoderProto {
            features: self.features.iter().map(encode_feature).collect(),
            input_count: self.input_count as u32,
        }
    }

    fn from_proto(proto: InputEncoderProto) -> Result<Self> {
        Ok(Self {
            features: proto.features.into_iter().map(decode_feature).collect::<Result<_>>()?,
            input_count: proto.input_count as usize,
        })
    }
}

fn decode_feature(proto: FeatureEncodingProto) -> Result<(usize, Vec<SparseInput>)> {
    let FeatureEncodingProto { feature, input_indices, input_values } = proto;
    validate_length(&input_values, "FeatureEncoding.input_values", input_indices.len())?;
    let inputs = std::iter::zip(input_indices, input_values).map(|(index, value)| {
        Ok(SparseInput { index: decode_u16(index, "FeatureEncoding.input_indices")?, value })
    });
    Ok((feature as usize, inputs.collect::<Result<_>>()?))
}

impl ProtoConvert for Mlp {
    type Proto = MlpProto;

    fn to_proto(&self) -> MlpProto {
        let (second_weights, rest) = self.weights.split_at(LAYER_WIDTH);
        let (vectors, first_weights) = rest.split_at(4);
        MlpProto {
            layer_width: Some(LAYER_WIDTH as u32),
            first_weights: first_weights.as_flattened().to_vec(),
            first_bias: vectors[0].to_vec(),
            second_weights: second_weights.as_flattened().to_vec(),
            second_bias: vectors[1].to_vec(),
            output_weights: vectors[2].to_vec(),
            shortcut_weights: vectors[3].to_vec(),
            is_smooth: self.is_smooth,
        }
    }

    fn from_proto(proto: MlpProto) -> Result<Self> {
        require_constant(proto.layer_width, "Mlp.layer_width", LAYER_WIDTH as u32)?;
        let fixed_blocks = [
            (proto.second_weights, "Mlp.second_weights", LAYER_WIDTH),
            (proto.first_bias, "Mlp.first_bias", 1),
            (proto.second_bias, "Mlp.second_bias", 1),
            (proto.output_weights, "Mlp.output_weights", 1),
            (proto.shortcut_weights, "Mlp.shortcut_weights", 1),
        ];
        let mut rows = vec![];
        for (block, name, row_count) in fixed_blocks {
            validate_length(&block, name, row_count * LAYER_WIDTH)?;
            rows.extend(block.as_chunks::<LAYER_WIDTH>().0);
        }
        rows.extend(decode_arrays(&proto.first_weights, "Mlp.first_weights")?);
        Ok(Self { weights: rows, is_smooth: proto.is_smooth })
    }
}
