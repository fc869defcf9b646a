//! How much and when a service may be used.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// The most weight that calls may add up to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// In a minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_minute: Option<u64>,
    /// In an hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_hour: Option<u64>,
    /// In a day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_day: Option<u64>,
    /// Weights by action pattern. The heaviest match counts; other calls weigh 1.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub weights: BTreeMap<String, u64>,
}

/// The hours in which a service is open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Schedule {
    /// The days on which the hours begin; every day when missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub days: Option<Vec<Day>>,
    /// The first open minute, as `HH:MM`; midnight when missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The first closed minute. One before `from` lies in the next day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// An IANA time zone; the system's when missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
}

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

impl Schedule {
    /// Whether `now` is within the hours, or what is wrong with them.
    pub(crate) fn includes(&self, now: Timestamp) -> Result<bool, String> {
        let from = minutes(self.from.as_deref().unwrap_or("00:00"))?;
        let to = minutes(self.to.as_deref().unwrap_or("24:00"))?;
        if from == to || self.days.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                "it is never open; leave out `days` for every day, or `from` and `to` for all day"
                    .into(),
            );
        }
        let zone = match &self.zone {
            Some(name) => TimeZone::get(name).map_err(|_| {
                format!(
                    "unknown zone `{name}`; use a name such as `Europe/Berlin`, and install tzdata"
                )
            })?,
            None => TimeZone::system(),
        };
        let local = zone.to_datetime(now);
        let minute =
            u16::from(local.hour().unsigned_abs()) * 60 + u16::from(local.minute().unsigned_abs());
        let began = |days_ago: i8| {
            let weekday = local.weekday().wrapping_sub(days_ago).to_monday_zero_offset();
            self.days.as_ref().is_none_or(|days| days.iter().any(|day| *day as i8 == weekday))
        };
        Ok(if from < to {
            began(0) && (from..to).contains(&minute)
        } else {
            (began(0) && minute >= from) || (began(1) && minute < to)
        })
    }
}

fn minutes(time: &str) -> Result<u16, String> {
    let number = |digits: &str| digits.parse::<u8>().ok().map(u16::from);
    match time.split_once(':').map(|(hour, minute)| (number(hour), number(minute))) {
        Some((Some(hour @ 0..24), Some(minute @ 0..60))) => Ok(hour * 60 + minute),
        Some((Some(24), Some(0))) => Ok(24 * 60),
        _ => Err(format!("`{time}` is not a time; write it like `09:00` or `18:30`")),
    }
}
