//! Quantities that own their formatting and are finite by construction.

use std::fmt;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

macro_rules! positive_quantity {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
        #[serde(try_from = "f64")]
        pub struct $name(f64);

        impl $name {
            /// `None` unless the value is finite and above zero: zero is never a measurement.
            pub fn new(value: f64) -> Option<Self> {
                (value.is_finite() && value > 0.0).then_some(Self(value))
            }

            pub fn get(self) -> f64 {
                self.0
            }
        }

        impl TryFrom<f64> for $name {
            type Error = String;

            fn try_from(value: f64) -> Result<Self, String> {
                Self::new(value).ok_or_else(|| format!("{} must be above zero, not {value}", $what))
            }
        }
    };
}

positive_quantity!(
    /// A duration in nanoseconds.
    Nanos,
    "a time"
);
positive_quantity!(BytesPerSecond, "a throughput");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bytes(pub u64);

impl Nanos {
    pub fn median(times: &[Self]) -> Option<Self> {
        crate::stats::median(&Vec::from_iter(times.iter().map(|time| time.0))).map(Self)
    }
}

impl Bytes {
    pub fn per(self, time: Nanos) -> Option<BytesPerSecond> {
        BytesPerSecond::new(self.0 as f64 * 1e9 / time.get())
    }
}

/// A share above zero. People write it `"2%"` or `0.02`; it is stored as the number.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
pub struct Fraction(pub f64);

impl Fraction {
    fn new(value: f64) -> Result<Self, String> {
        if value.is_finite() && value > 0.0 {
            Ok(Self(value))
        } else {
            Err(format!("a share must be above zero, not {value}"))
        }
    }

    /// For what people type, where a bare 2 far more often means 2% than 200%.
    pub fn from_typed_number(value: f64) -> Result<Self, String> {
        if value >= 1.0 {
            return Err(format!("{value} is ambiguous; write \"{value}%\" for {value} percent"));
        }
        Self::new(value)
    }

    pub fn deserialize_typed<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Option<Self>, D::Error> {
        match Written::deserialize(input)? {
            Written::Number(value) => Self::from_typed_number(value),
            Written::Text(text) => text.parse(),
        }
        .map(Some)
        .map_err(D::Error::custom)
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a share, such as \"2%\"")]
enum Written {
    Number(f64),
    Text(String),
}

impl<'de> Deserialize<'de> for Fraction {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::new(f64::deserialize(input)?).map_err(D::Error::custom)
    }
}

impl FromStr for Fraction {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |digits: &str| {
            digits.trim().parse::<f64>().map_err(|_| format!("{text:?} is not a share, like 2.5%"))
        };
        match text.trim().strip_suffix('%') {
            Some(percent) => Self::new(number(percent)? / 100.0),
            None => Self::from_typed_number(number(text)?),
        }
    }
}

impl fmt::Display for Fraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", (self.0 * 1e4).round() / 100.0)
    }
}

/// A change, where 0.05 is 5% more. Nobody can read thousands of percent, so those are a factor.
pub fn signed_percent(share: f64) -> String {
    match share {
        999.0.. => ">1000x".to_owned(),
        9.0.. => format!("{:.0}x", 1.0 + share),
        0.9995.. => format!("{:+.0}%", 100.0 * share),
        _ => format!("{:+.1}%", (1000.0 * share).round() / 10.0 + 0.0),
    }
}

/// Three significant digits, in the largest of `units` (each 1000 times the last) that fits.
pub(super) fn write_scaled(
    f: &mut fmt::Formatter<'_>,
    mut value: f64,
    units: &[&str],
) -> fmt::Result {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let whole = value >= 99.95 || (unit == 0 && value.fract() == 0.0);
    let decimals = if whole { 0 } else { 1 + usize::from(value < 9.995) };
    f.pad(&format!("{value:.decimals$} {}", units[unit]))
}

impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_scaled(f, self.0, &["ns", "us", "ms", "s"])
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_scaled(f, self.0 as f64, &["B", "kB", "MB", "GB", "TB"])
    }
}

impl fmt::Display for BytesPerSecond {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_scaled(f, self.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_print_three_digits() {
        assert_eq!(Nanos(204_400.0).to_string(), "204 us");
        assert_eq!(Nanos(999_700.0).to_string(), "1.00 ms");
        assert_eq!(Bytes(512).to_string(), "512 B");
        assert_eq!(Bytes(4_423_680).to_string(), "4.42 MB");
        assert_eq!(Bytes(2350).per(Nanos(100.0)).unwrap().to_string(), "23.5 GB/s");
    }

    #[test]
    fn a_time_is_never_zero_negative_or_nan() {
        for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(Nanos::new(bad), None);
        }
        assert!(serde_json::from_str::<Nanos>("0").is_err());
        assert!(serde_json::from_str::<Nanos>("null").is_err());
    }
}
