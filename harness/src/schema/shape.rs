use std::fmt;
use std::num::IntErrorKind;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Above any real layer: a 128256x8192 output head has 1.05 billion weights.
const MAX_WEIGHTS: u64 = 2_000_000_000;
const MAX_ROWS: u64 = 1 << 20;
/// Keeps every sum within 2^24, where f32 still holds each integer.
const MAX_COLS: u64 = 1 << 17;

/// A weight matrix's size: outputs by inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shape {
    pub rows: u32,
    pub cols: u32,
}

impl Shape {
    /// For a command that takes no shape. Nobody can write it.
    pub const NONE: Self = Self { rows: 0, cols: 0 };

    pub fn new(rows: u64, cols: u64) -> Result<Self, String> {
        if rows == 0 || cols == 0 {
            return Err(format!("shape {rows}x{cols} is empty; rows and cols start at 1"));
        }
        if rows > MAX_ROWS || cols > MAX_COLS || rows * cols > MAX_WEIGHTS {
            return Err(format!(
                "shape {rows}x{cols} is over the limit of {MAX_ROWS} rows, {MAX_COLS} cols and \
                 {MAX_WEIGHTS} weights"
            ));
        }
        Ok(Self { rows: rows as u32, cols: cols as u32 })
    }

    pub fn weights(self) -> usize {
        self.rows as usize * self.cols as usize
    }
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| match part.trim().parse::<u64>() {
            Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(u64::MAX),
            parsed => parsed.ok(),
        };
        let (rows, cols) = text
            .split_once(['x', 'X', '×'])
            .and_then(|(rows, cols)| number(rows).zip(number(cols)))
            .ok_or_else(|| format!("{text:?} is not a shape; write ROWSxCOLS, as in 6912x2560"))?;
        Self::new(rows, cols)
    }
}

impl TryFrom<String> for Shape {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shape> for String {
    fn from(shape: Shape) -> Self {
        shape.to_string()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NONE => f.write_str("-"),
            Self { rows, cols } => write!(f, "{rows}x{cols}"),
        }
    }
}

/// Stores [`Shape::NONE`] as null.
pub(super) mod or_null {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Shape;

    pub fn serialize<S: Serializer>(shape: &Shape, out: S) -> Result<S::Ok, S::Error> {
        (*shape != Shape::NONE).then_some(shape).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Shape, D::Error> {
        Ok(Option::deserialize(input)?.unwrap_or(Shape::NONE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_shapes_as_people_type_them() {
        for text in ["6912x2560", "6912X2560", " 6912 x 2560 ", "6912×2560"] {
            assert_eq!(text.parse(), Ok(Shape { rows: 6912, cols: 2560 }));
        }
    }

    #[test]
    fn refuses_what_is_not_a_shape_or_is_too_large() {
        for (text, cause) in [
            ("6912", "not a shape"),
            ("-1x4", "not a shape"),
            ("2x3x4", "not a shape"),
            ("0x4", "empty"),
            ("1000000x100000", "over the limit"),
            ("18446744073709551615x2", "over the limit"),
        ] {
            assert!(text.parse::<Shape>().unwrap_err().contains(cause), "{text}");
        }
    }
}
