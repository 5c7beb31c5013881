use std::fmt;
use std::num::IntErrorKind;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Above any real layer: a 128256x8192 output head has 1.05 billion weights.
const MAX_WEIGHTS: u64 = 2_000_000_000;
const MAX_ROWS: u64 = 1 << 20;
/// Keeps every sum within 2^24, where f32 still holds each integer.
const MAX_COLS: u64 = 1 << 17;

/// A length along each axis. A ternary GEMV has two: outputs by inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shape([u32; Self::MAX_AXES]);

impl Shape {
    pub const MAX_AXES: usize = 6;
    /// For a kernel that takes no shape. Nobody can write it.
    pub const NONE: Self = Self([0; Self::MAX_AXES]);

    pub const fn of(rows: u32, cols: u32) -> Self {
        Self([rows, cols, 0, 0, 0, 0])
    }

    /// A weight matrix that a ternary GEMV can take.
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
        Ok(Self::of(rows as u32, cols as u32))
    }

    pub fn parse_matrix(text: &str) -> Result<Self, String> {
        match lengths(text).as_deref() {
            Some(&[rows, cols]) => Self::new(rows, cols),
            _ => Err(format!("{text:?} is not a shape; write ROWSxCOLS, as in 6912x2560")),
        }
    }

    pub fn axes(&self) -> &[u32] {
        &self.0[..self.0.iter().take_while(|&&length| length > 0).count()]
    }

    pub fn rows(self) -> u32 {
        self.0[0]
    }

    pub fn cols(self) -> u32 {
        self.0[1]
    }

    /// Of a matrix.
    pub fn weights(self) -> usize {
        self.rows() as usize * self.cols() as usize
    }

    /// The product of its axes, by which sizes are ordered and drawn.
    pub fn volume(self) -> f64 {
        self.axes().iter().copied().map(f64::from).product()
    }
}

fn lengths(text: &str) -> Option<Vec<u64>> {
    let number = |part: &str| match part.trim().parse::<u64>() {
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(u64::MAX),
        parsed => parsed.ok(),
    };
    text.split(['x', 'X', '×']).map(number).collect()
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lengths = lengths(text).ok_or_else(|| {
            format!("{text:?} is not a shape; write a number for each axis, as in 6912x2560")
        })?;
        if lengths.len() > Self::MAX_AXES {
            return Err(format!("shape {text} is over the limit of {} axes", Self::MAX_AXES));
        }
        let mut shape = Self::NONE;
        for (axis, length) in shape.0.iter_mut().zip(lengths) {
            *axis = match u32::try_from(length) {
                Ok(0) => return Err(format!("shape {text} is empty; each axis starts at 1")),
                Ok(length) => length,
                Err(_) => {
                    return Err(format!("shape {text} is over the limit of {} an axis", u32::MAX));
                }
            };
        }
        Ok(shape)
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
        let Some((first, others)) = self.axes().split_first() else { return f.write_str("-") };
        write!(f, "{first}")?;
        others.iter().try_for_each(|length| write!(f, "x{length}"))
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
            assert_eq!(Shape::parse_matrix(text), Ok(Shape::of(6912, 2560)));
        }
        for text in ["7", "1x2x3x4x5x4294967295"] {
            assert_eq!(text.parse::<Shape>().unwrap().to_string(), text);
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
            assert!(Shape::parse_matrix(text).unwrap_err().contains(cause), "{text}");
        }
        for (text, cause) in
            [("1x0", "empty"), ("1x1x1x1x1x1x1", "6 axes"), ("4294967296", "an axis")]
        {
            assert!(text.parse::<Shape>().unwrap_err().contains(cause), "{text}");
        }
    }
}
