//! The days that a report covers.

use std::str::FromStr;

use anyhow::{Result, ensure};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

const USUAL_DAYS: i64 = 30;
const FORMS: &str = "expected a date (2027-01-04), a week (2027-W01), a month (2027-01), today, yesterday, or a span such as 7d, 4w or 6m";

/// What `--since` and `--until` take.
#[derive(Clone, Copy, Debug)]
pub enum When {
    Day(Date),
    /// By its Monday.
    Week(Date),
    Month(Date),
    DaysAgo(i64),
    /// So long a time that ends with today.
    Last(Span),
}

impl FromStr for When {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let is_shaped = |length| text.len() == length && text.as_bytes()[4] == b'-';
        let when = match text.as_str() {
            "today" => Some(Self::DaysAgo(0)),
            "yesterday" => Some(Self::DaysAgo(1)),
            _ if is_shaped(10) => text.parse().ok().map(Self::Day),
            _ if is_shaped(8) => Date::strptime("%G-w%V %u", format!("{text} 1"))
                .ok()
                .map(Self::Week),
            _ if is_shaped(7) => format!("{text}-01").parse().ok().map(Self::Month),
            _ => span(&text).map(Self::Last),
        };
        when.ok_or(FORMS)
    }
}

fn span(text: &str) -> Option<Span> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let number = number.parse::<i64>().ok().filter(|&number| number > 0)?;
    match unit {
        "d" => Span::new().try_days(number).ok(),
        "w" => Span::new().try_weeks(number).ok(),
        "m" => Span::new().try_months(number).ok(),
        "y" => Span::new().try_years(number).ok(),
        _ => None,
    }
}

impl When {
    fn first_day(self, today: Date) -> Result<Date> {
        Ok(match self {
            Self::Day(day) | Self::Week(day) | Self::Month(day) => day,
            Self::DaysAgo(days) => today.checked_sub(Span::new().days(days))?,
            Self::Last(span) => today.checked_sub(span)?.tomorrow()?,
        })
    }

    fn last_day(self, today: Date) -> Result<Date> {
        match self {
            Self::Week(monday) => Ok(monday.checked_add(Span::new().days(6))?),
            Self::Month(first) => Ok(first.last_of_month()),
            other => other.first_day(today),
        }
    }
}

/// Both ends count.
#[derive(Clone, Debug)]
pub struct Period {
    pub first: Date,
    pub last: Date,
    pub zone: TimeZone,
}

impl Period {
    /// Without `since`, the 30 days that end with `until`.
    pub fn new(
        since: Option<When>,
        until: Option<When>,
        now: Timestamp,
        zone: TimeZone,
    ) -> Result<Self> {
        let today = zone.to_datetime(now).date();
        let last = until.map_or(Ok(today), |until| until.last_day(today))?;
        let first = match since {
            Some(since) => since.first_day(today)?,
            None => When::Last(Span::new().days(USUAL_DAYS)).first_day(last)?,
        };
        ensure!(
            first <= last,
            "the first day, {first}, is after the last, {last}"
        );
        Ok(Self { first, last, zone })
    }

    pub fn today(now: Timestamp, zone: TimeZone) -> Self {
        let today = zone.to_datetime(now).date();
        Self {
            first: today,
            last: today,
            zone,
        }
    }

    pub fn start(&self) -> Timestamp {
        self.first
            .to_zoned_datetime(self.zone.clone())
            .map_or(Timestamp::MIN, |start| start.timestamp())
    }

    /// The first moment after it.
    pub fn end(&self) -> Timestamp {
        let next = self
            .last
            .tomorrow()
            .and_then(|next| next.to_zoned_datetime(self.zone.clone()));
        next.map_or(Timestamp::MAX, |end| end.timestamp())
    }
}
