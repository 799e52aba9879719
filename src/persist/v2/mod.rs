//! Format 2: Protocol Buffers messages, and their conversions from and to the in-memory models.
//! Each model family has one file.
//!
//! # Changing the schema
//!
//! - Every field can affect predictions, so [`decode_message`] rejects a payload with a field or a
//!   `oneof` variant that it does not know. Data that a reader may ignore belongs in the notes.
//! - A new field takes an unused tag, and its absence means the behavior from before it existed.
//!   Leave it absent when the model does not use the feature, so that older releases read the file.
//! - A tag's type and meaning never change once released. Anything else needs a new version.
//! - A single `double` is `optional`: an implicit field would drop -0.0, which equals its default.
//! - Anything stored per node, leaf or row is a packed column, not a repeated message. For the
//!   largest columns, see [`packed`].
//! - Every constant that prediction reads is a field. `migrate` supplies it for older versions.
//! - `from_proto` rejects what it cannot represent, and allocates in proportion to the bytes read.
//!   All other checks belong to the model's `validate`.

pub(crate) mod as_proto;
mod boosting;
mod causal;
mod convert;
mod data;
mod density;
mod dependence;
mod derivation;
mod distribution;
mod gaussian_process;
mod honest_forest;
mod honest_tree;
mod joint;
mod joint_distribution;
mod learner;
mod linear;
mod location;
mod mean;
mod mlp;
mod novelty;
mod nuisance;
mod packed;
mod partition;
mod spline;
#[cfg(test)]
mod tests;
mod text;
mod trajectories;
mod transform;
mod tree;

pub(crate) use self::convert::ProtoConvert;
pub(super) use self::convert::decode_message;
pub(super) use self::packed::{push_double, push_varint};
pub(super) use self::{
    boosting::*, data::*, density::*, dependence::*, distribution::*, gaussian_process::*,
    honest_forest::*, honest_tree::*, joint::*, joint_distribution::*, learner::*, linear::*,
    location::*, mean::*, mlp::*, nuisance::*, partition::*, text::*, trajectories::*,
    transform::*, tree::*,
};
