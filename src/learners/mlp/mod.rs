//! A multilayer perceptron (MLP) on binned features: two hidden layers, trained by Adam.

mod adam;
mod encoder;
mod layers;
mod monotonic;
mod network;

pub(crate) use adam::{AdamTrainer, MlpTarget, MlpTrainingData};
pub(crate) use encoder::{InputEncoder, SparseInput};
pub(crate) use layers::{LAYER_WIDTH, LayerVector};
pub(crate) use monotonic::WeightBounds;
pub(crate) use network::{BATCH_SIZE, Mlp};
