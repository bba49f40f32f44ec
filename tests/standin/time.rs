//! Dates as GitLab and config.toml write them, in UTC.

use std::time::SystemTime;

use toml::Value;

pub const NEVER: &str = "0001-01-01T00:00:00Z";

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// Every month from 1970 on, with its length in seconds.
fn months() -> impl Iterator<Item = (u64, u64, u64)> {
    (1970..).flat_map(|year| {
        let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let days = [31, 28 + u64::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        (1..).zip(days).map(move |(month, days)| (year, month, days * 86400))
    })
}

pub fn date(text: &str) -> Value {
    Value::Datetime(format!("{}Z", &text[..19]).parse().unwrap())
}

pub fn today() -> Value {
    let mut rest = now();
    for (year, month, length) in months() {
        if rest < length {
            let (day, hour, minute) = (rest / 86400 + 1, rest / 3600 % 24, rest / 60 % 60);
            return date(&format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{:02}", rest % 60));
        }
        rest -= length;
    }
    unreachable!()
}

/// `None` for the year 1, which means never.
pub fn seconds(value: &Value) -> Option<u64> {
    let text = value.as_datetime()?.to_string();
    let fields: Vec<u64> = text[..19].split(['-', 'T', ':']).map(|field| field.parse().unwrap()).collect();
    let earlier = months().take_while(|&(year, month, _)| (year, month) < (fields[0], fields[1]));
    let month_start: u64 = earlier.map(|(_, _, length)| length).sum();
    (fields[0] >= 1970)
        .then(|| month_start + (fields[2] - 1) * 86400 + fields[3] * 3600 + fields[4] * 60 + fields[5])
}
