//! The `share` of a runner or a tenant.

use super::Sourced;
use super::record::record;
use super::turn::Terms;

record! {
    pub struct ShareSettings {
        "weight" => weight: Option<Sourced<i64>>,
        "reserve" => reserve: Option<Sourced<i64>>,
    }
}

pub(super) fn count(number: i64) -> usize {
    u32::try_from(number.max(0)).unwrap_or(u32::MAX) as usize
}

impl ShareSettings {
    pub(super) fn terms(&self, limit: Option<i64>) -> Terms {
        Terms {
            weight: self.weight.as_deref().map_or(1, |weight| count(*weight)),
            reserve: self.reserve.as_deref().map_or(0, |reserve| count(*reserve)),
            limit: limit.map(count),
        }
    }
}
