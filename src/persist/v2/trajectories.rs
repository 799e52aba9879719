//! Messages for the novelty score of runs of rows.

use prost::Message;

use super::convert::{ProtoConvert, decode_arrays, require_field};
use crate::Result;
use crate::dependence::{RankMap, TrajectoryCoordinate, TrajectoryScore};

#[derive(Message)]
pub(crate) struct TrajectoryScoreProto {
    /// Absent if every position is 0.
    #[prost(message, optional, tag = 1)]
    pub position: Option<RankMapProto>,
    /// Each segment's lowest and highest position.
    #[prost(float, repeated, tag = 2)]
    pub position_ranges: Vec<f32>,
    #[prost(message, repeated, tag = 3)]
    pub coordinates: Vec<TrajectoryCoordinateProto>,
    /// The values of log(½ + distance) at which the score is 0 and 1.
    #[prost(double, optional, tag = 4)]
    pub ramp_start: Option<f64>,
    #[prost(double, optional, tag = 5)]
    pub ramp_end: Option<f64>,
}

/// A missing value has the rank −¼.
#[derive(Message)]
pub(crate) struct RankMapProto {
    #[prost(uint32, tag = 1)]
    pub feature: u32,
    #[prost(double, repeated, tag = 2)]
    pub knots: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct TrajectoryCoordinateProto {
    #[prost(message, optional, tag = 1)]
    pub ranks: Option<RankMapProto>,
    #[prost(float, optional, tag = 2)]
    pub weight: Option<f32>,
    #[prost(float, repeated, tag = 3)]
    pub intercepts: Vec<f32>,
    #[prost(float, repeated, tag = 4)]
    pub slopes: Vec<f32>,
}

impl ProtoConvert for TrajectoryScore {
    type Proto = TrajectoryScoreProto;

    fn to_proto(&self) -> TrajectoryScoreProto {
        let [ramp_start, ramp_end] = self.ramp.map(Some);
        TrajectoryScoreProto {
            position: self.position.as_ref().map(RankMap::to_proto),
            position_ranges: self.position_ranges.concat(),
            coordinates: self.coordinates.iter().map(TrajectoryCoordinate::to_proto).collect(),
            ramp_start,
            ramp_end,
        }
    }

    fn from_proto(proto: TrajectoryScoreProto) -> Result<Self> {
        Ok(Self {
            position: RankMap::from_optional(proto.position)?,
            position_ranges: decode_arrays(
                &proto.position_ranges,
                "TrajectoryScore.position_ranges",
            )?,
            coordinates: TrajectoryCoordinate::from_repeated(proto.coordinates)?,
            ramp: [
                require_field(proto.ramp_start, "TrajectoryScore.ramp_start")?,
                require_field(proto.ramp_end, "TrajectoryScore.ramp_end")?,
            ],
        })
    }
}

impl ProtoConvert for RankMap {
    type Proto = RankMapProto;

    fn to_proto(&self) -> RankMapProto {
        RankMapProto { feature: self.feature as u32, knots: self.knots.clone() }
    }

    fn from_proto(proto: RankMapProto) -> Result<Self> {
        Ok(Self { feature: proto.feature as usize, knots: proto.knots })
    }
}

impl ProtoConvert for TrajectoryCoordinate {
    type Proto = TrajectoryCoordinateProto;

    fn to_proto(&self) -> TrajectoryCoordinateProto {
        let Self { ranks, weight, intercepts, slopes } = self.clone();
        TrajectoryCoordinateProto {
            ranks: Some(ranks.to_proto()),
            weight: Some(weight),
            intercepts,
            slopes,
        }
    }

    fn from_proto(proto: TrajectoryCoordinateProto) -> Result<Self> {
        Ok(Self {
            ranks: RankMap::from_required(proto.ranks, "TrajectoryCoordinate.ranks")?,
            weight: require_field(proto.weight, "TrajectoryCoordinate.weight")?,
            intercepts: proto.intercepts,
            slopes: proto.slopes,
        })
    }
}
