//! The types that can be saved: each one's tag, and its path through the format versions.

use prost::Message;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::ByteBuf;

use super::container::build_damage_error;
use super::migrate::Migrate;
use super::v2::ProtoConvert;
use super::{Saved, v1, v2};
use crate::base::memory::MemoryReserve;
use crate::boosting::{BoostingClassifier, BoostingRegressor};
use crate::causal::{CausalForest, CausalTree};
use crate::distribution::Distribution;
use crate::honest::{HonestForest, HonestTree};
use crate::joint::{JointDistribution, JointRegressor};
use crate::partition::{PartitionClassifier, PartitionRegressor};

/// Converts between a model and the payload of its file. Other crates cannot name this trait,
/// which seals [`Saved`].
pub trait PayloadCodec: Sized {
    /// Appends the model to `buffer`, in the current format version.
    #[doc(hidden)]
    fn encode_payload(&self, buffer: &mut Vec<u8>) -> crate::Result<()>;

    /// Decodes a `payload` of format `version`. [`Saved::check`] must pass before any other use.
    #[doc(hidden)]
    fn decode_payload(version: u32, payload: &[u8]) -> crate::Result<Self>;
}

/// Appends `model` to `buffer`, which then has room for the checksum too.
fn encode_model<M: ProtoConvert>(model: &M, buffer: &mut Vec<u8>) -> crate::Result<()> {
    let proto =
        MemoryReserve::new(1, model.estimate_proto_bytes()).map(|_reserve| model.to_proto())?;
    let length = proto.encoded_len() + size_of::<u32>();
    buffer.try_reserve_exact(length).map_err(|_| crate::Error::OutOfMemory(length))?;
    proto.encode(buffer).expect("a Vec has no capacity limit");
    Ok(())
}

/// Decodes a `payload` of format `version`, and migrates it to the current version.
fn decode_model<M, V1>(version: u32, payload: &[u8]) -> crate::Result<M>
where
    M: ProtoConvert,
    V1: de::DeserializeOwned + Migrate<Proto = M::Proto>,
{
    let proto = match version {
        1 => v1::decode_payload::<V1>(payload)
            .and_then(Migrate::migrate)
            .map_err(build_damage_error)?,
        _ => v2::decode_message(payload)?,
    };
    M::from_proto(proto)
}

/// Decodes the `payload` of a model that format 1 did not have.
fn decode_new_model<M: ProtoConvert>(version: u32, payload: &[u8]) -> crate::Result<M> {
    match version {
        1 => Err(build_damage_error("format 1 has no model of this type")),
        _ => M::from_proto(v2::decode_message(payload)?),
    }
}

/// Implements [`Saved`] and serde's traits for a model, given its tag and any format 1 type.
macro_rules! impl_saved {
    ($model:ty, $kind:literal) => {
        impl_saved!($model, $kind, decode = decode_new_model);
    };
    ($model:ty, $kind:literal, decode = $decode:expr) => {
        impl Saved for $model {
            const KIND: &'static str = $kind;

            fn check(&self) -> crate::Result<()> {
                self.validate()
            }
        }

        impl PayloadCodec for $model {
            fn encode_payload(&self, buffer: &mut Vec<u8>) -> crate::Result<()> {
                encode_model(self, buffer)
            }

            fn decode_payload(version: u32, payload: &[u8]) -> crate::Result<Self> {
                $decode(version, payload)
            }
        }

        impl Serialize for $model {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_bytes(&self.to_bytes().map_err(ser::Error::custom)?)
            }
        }

        impl<'de> Deserialize<'de> for $model {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::from_bytes(&ByteBuf::deserialize(deserializer)?).map_err(de::Error::custom)
            }
        }
    };
    ($model:ty, $kind:literal, $v1_type:ty) => {
        impl_saved!($model, $kind, decode = decode_model::<Self, $v1_type>);
    };
}

// The tags are in users' files, so they never change.
impl_saved!(BoostingClassifier, "boosting classifier", v1::BoostingClassifierV1);
impl_saved!(BoostingRegressor, "boosting regressor", v1::BoostingRegressorV1);
impl_saved!(CausalForest, "causal forest");
impl_saved!(CausalTree, "causal tree");
impl_saved!(Distribution, "distribution", v1::DistributionV1);
impl_saved!(HonestForest, "honest forest", v1::HonestForestV1);
impl_saved!(HonestTree, "honest tree", v1::HonestTreeV1);
impl_saved!(JointDistribution, "joint distribution", v1::JointDistributionV1);
impl_saved!(JointRegressor, "joint regressor", v1::JointRegressorV1);
impl_saved!(PartitionClassifier, "partition classifier", v1::PartitionClassifierV1);
impl_saved!(PartitionRegressor, "partition regressor", v1::PartitionRegressorV1);
