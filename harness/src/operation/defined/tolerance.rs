//! Whether a buffer's elements are close enough to the right ones.

use half::{bf16, f16};

use crate::operation::contract::POISON;
use crate::suite::operation::{Element, SizedBuffer};

/// Stretches that are equal to the byte are passed over. It is a multiple of every element's size.
const STRETCH: usize = 4096;

/// The right contents of one buffer.
pub struct Expected {
    pub bytes: Vec<u8>,
    root_mean_square: f64,
}

#[derive(Clone, Copy)]
struct Miss {
    index: usize,
    actual: f64,
    expected: f64,
    allowed: f64,
}

impl Miss {
    /// A NaN is worse than any number.
    fn error(self) -> f64 {
        let error = (self.actual - self.expected).abs();
        if error.is_nan() { f64::INFINITY } else { error }
    }
}

impl Expected {
    pub fn new(element: Element, bytes: Vec<u8>) -> Self {
        let finite = values(element, &bytes).filter(|value| value.is_finite());
        let (squares, count) =
            finite.fold((0.0, 0.0), |(sum, n), value| (sum + value * value, n + 1.0));
        Self { root_mean_square: (squares / f64::max(count, 1.0)).sqrt(), bytes }
    }

    /// `whose` follows the expected value, to say where that came from.
    pub fn mistake(&self, buffer: &SizedBuffer, actual: &[u8], whose: &str) -> Option<String> {
        let (name, element) = (&buffer.name, buffer.config.element);
        let mut misses = self.misses(buffer, actual);
        let first = misses.next()?;
        let (count, worst) = misses.fold((1, first), |(count, worst), miss| {
            (count + 1, if miss.error() > worst.error() { miss } else { worst })
        });
        let show = |value: f64| {
            if element.is_float() { format!("{:?}", value as f32) } else { value.to_string() }
        };
        let found = match is_poison(element, actual, first.index) {
            true if element.is_float() => "was never written".to_owned(),
            true => format!("is {} or was never written", show(first.actual)),
            false => format!("is {}", show(first.actual)),
        };
        let size = match worst.error() {
            f64::INFINITY => "is not a number like the one expected".to_owned(),
            error => format!("is off by {} where {:.3e} is allowed", show(error), worst.allowed),
        };
        Some(format!(
            "{name}[{}] {found}, expected {}{whose} ({count} of {} wrong; the worst, {name}[{}], {size})",
            first.index,
            show(first.expected),
            actual.len() / element.size(),
            worst.index,
        ))
    }

    fn misses(&self, buffer: &SizedBuffer, actual: &[u8]) -> impl Iterator<Item = Miss> {
        let (element, share) = (buffer.config.element, buffer.config.relative_tolerance());
        let least = buffer.config.absolute_tolerance.unwrap_or(0.0);
        let stretches = actual.chunks(STRETCH).zip(self.bytes.chunks(STRETCH)).enumerate();
        let unequal = stretches.filter(|(_, (actual, expected))| actual != expected);
        let pairs = unequal.flat_map(move |(stretch, (actual, expected))| {
            let start = stretch * STRETCH / element.size();
            (start..).zip(values(element, actual).zip(values(element, expected)))
        });
        pairs.filter_map(move |(index, (actual, expected))| {
            let scale =
                if expected.is_finite() { expected.abs().max(self.root_mean_square) } else { 0.0 };
            let miss = Miss { index, actual, expected, allowed: least.max(share * scale) };
            (actual != expected && miss.error() > miss.allowed).then_some(miss)
        })
    }
}

/// No answer could be held to such an element.
pub fn first_nan(buffer: &SizedBuffer, bytes: &[u8]) -> Option<String> {
    let element = buffer.config.element;
    let index = values(element, bytes).position(f64::is_nan)?;
    let found = if is_poison(element, bytes, index) { "was never written" } else { "is NaN" };
    Some(format!("{}[{index}] {found}", buffer.name))
}

fn is_poison(element: Element, bytes: &[u8], index: usize) -> bool {
    bytes[index * element.size()..][..element.size()].iter().all(|&byte| byte == POISON)
}

fn values(element: Element, bytes: &[u8]) -> impl Iterator<Item = f64> {
    bytes.chunks_exact(element.size()).map(move |bytes| {
        let (two, four) = (|| bytes.as_chunks().0[0], || bytes.as_chunks().0[0]);
        match element {
            Element::F32 => f32::from_ne_bytes(four()).into(),
            Element::F16 => f16::from_ne_bytes(two()).to_f64(),
            Element::Bf16 => bf16::from_ne_bytes(two()).to_f64(),
            Element::I8 | Element::Ternary => (bytes[0] as i8).into(),
            Element::U8 => bytes[0].into(),
            Element::I32 => i32::from_ne_bytes(four()).into(),
            Element::U32 => u32::from_ne_bytes(four()).into(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mistake(keys: &str, expected: &[f32], actual: &[f32]) -> Option<String> {
        let config = toml::from_str(&format!("type = 'f32'\ncount = 1\n{keys}")).unwrap();
        let buffer = SizedBuffer { name: "y".into(), config, bytes: 0, range: 0.0..=0.0 };
        let bytes = |values: &[f32]| Vec::from_iter(values.iter().flat_map(|v| v.to_ne_bytes()));
        Expected::new(Element::F32, bytes(expected)).mistake(&buffer, &bytes(actual), "")
    }

    #[test]
    fn a_small_element_is_held_to_the_root_mean_square_and_a_large_one_to_itself() {
        let expected = [0.0, 0.0, 0.0, 20.0];
        assert_eq!(mistake("tolerance = 0.1", &expected, &[0.99, 0.0, 0.0, 21.9]), None);
        assert_eq!(
            mistake("tolerance = 0.1", &expected, &[0.0, 1.5, 0.0, 23.0]).unwrap(),
            "y[1] is 1.5, expected 0.0 (2 of 4 wrong; the worst, y[3], is off by 3.0 where 2.000e0 is allowed)"
        );
        assert_eq!(mistake("absolute_tolerance = 3", &expected, &[0.0, 1.5, 0.0, 23.0]), None);
    }

    #[test]
    fn only_the_same_infinity_is_right_and_a_nan_never() {
        let expected = [f32::NEG_INFINITY, 1.0];
        assert_eq!(mistake("", &expected, &[f32::NEG_INFINITY, 1.00001]), None);
        for actual in [[f32::MIN, 1.0], [f32::INFINITY, 1.0], [f32::NEG_INFINITY, f32::NAN]] {
            assert!(mistake("tolerance = 1e9", &expected, &actual).is_some(), "{actual:?}");
        }
    }

    #[test]
    fn an_index_counts_from_the_start_of_the_buffer() {
        let (expected, mut actual) = ([1.0; 5000], [1.0; 5000]);
        actual[4321] = f32::from_bits(u32::MAX);
        assert!(mistake("", &expected, &actual).unwrap().starts_with("y[4321] was never written"));
    }
}
