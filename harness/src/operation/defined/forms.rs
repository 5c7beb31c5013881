//! The hard forms of one buffer. Each stays inside a `range` or `values` that the operation states.

use fastrand::Rng;

use crate::operation::hard::Form;
use crate::suite::operation::{Role, SizedBuffer};

/// Squares of these overflow fp16, and their exponentials overflow f32.
const LARGE: f64 = 400.0;
/// The activations of a model with 135 million weights reach this, beside a median of `USUAL`.
const OUTLIER: f64 = 24_000.0;
const USUAL: f64 = 2.0;
const ELEMENTS_AN_OUTLIER: usize = 1024;
const ELEMENTS_A_CHANNEL: usize = 64;
/// Weights and cached keys that meet an outlier are seldom larger than this.
const COLD_OUTLIER: f64 = 64.0;
/// Squares of these are as small as a norm's epsilon.
const TINY: f64 = 1e-3;
const CONSTANT: f64 = 64.0;
const CONSTANT_SPREAD: f64 = 1e-3;
const LONGEST_RUN_OF_ZEROS: usize = 128;
/// An integer input with no more elements than this holds positions, lengths or the like.
const MOST_PARAMETERS: usize = 16;

/// The forms that differ from its ordinary values.
pub fn of(buffer: &SizedBuffer) -> Vec<Form> {
    let (config, low, high) = (&buffer.config, *buffer.range.start(), *buffer.range.end());
    let (is_open, is_several) = (config.range.is_none(), buffer.count() > 1);
    let has_zero = match &config.values {
        Some(values) => values.contains(&0.0),
        None => buffer.range.contains(&0.0),
    };
    let (reach, has_both_signs) = (low.abs().max(high.abs()), low < 0.0 && high > 0.0);
    let is_input = config.role == Role::Input;
    let forms = match config.element.is_float() {
        _ if low == high => Vec::new(),
        // Listed floats are masks and the like, and a row that is all masked has no one answer.
        true if config.values.is_some() => Vec::new(),
        true => vec![
            (Form::Zeros, has_zero),
            (Form::Sparse, has_zero && is_several),
            (Form::Positive, has_both_signs),
            (Form::Negative, has_both_signs),
            (Form::Tiny, has_zero && reach > 10.0 * TINY),
            (Form::Constant, is_input && is_several),
            (Form::First, is_several),
            (Form::Last, is_several),
            (Form::Large, is_open),
            (Form::Outliers, is_input && has_zero && (is_open || reach > LARGE)),
            (Form::Channel, has_channel(buffer)),
        ],
        false if buffer.count() <= MOST_PARAMETERS => {
            let edges = edges(buffer).into_iter().map(|edge| (Form::Exactly(edge), true));
            edges.chain([(Form::Ends, is_several)]).collect()
        }
        false => vec![
            (Form::Zeros, has_zero),
            (Form::Sparse, has_zero),
            (Form::Lowest, low != 0.0),
            (Form::Highest, high != 0.0),
            (Form::Ends, true),
        ],
    };
    forms.into_iter().filter(|(_, applies)| *applies).map(|(form, _)| form).collect()
}

pub fn has_channel(buffer: &SizedBuffer) -> bool {
    let config = &buffer.config;
    config.element.is_float()
        && config.range.is_none()
        && config.values.is_none()
        && buffer.count() >= ELEMENTS_A_CHANNEL
}

/// The ends of its range, each remainder by four, and both sides of each power of two.
fn edges(buffer: &SizedBuffer) -> Vec<i64> {
    let (low, high) = (*buffer.range.start() as i64, *buffer.range.end() as i64);
    let mut edges: Vec<i64> = match &buffer.config.values {
        Some(values) => values.iter().take(4 * MOST_PARAMETERS).map(|&v| v as i64).collect(),
        None => {
            let powers = (3..32).flat_map(|bit| [-1, 0, 1].map(|side| (1 << bit) + side));
            (low..low + 4).chain([-1, 0, 1, high - 1, high]).chain(powers).collect()
        }
    };
    edges.retain(|edge| (low..=high).contains(edge));
    edges.sort_unstable();
    edges.dedup();
    edges
}

/// Whether a `range` could rule the form out.
pub fn depends_on_range(form: Form, buffer: &SizedBuffer) -> bool {
    match form {
        Form::Large
        | Form::Outliers
        | Form::Channel
        | Form::Negative
        | Form::Constant
        | Form::Exactly(_) => buffer.config.range.is_none() && buffer.config.values.is_none(),
        _ => false,
    }
}

/// Turns the ordinary values in `bytes` into those of `form`.
pub fn apply(form: Form, buffer: &SizedBuffer, bytes: &mut [u8], seed: u64) {
    let (low, high) = (*buffer.range.start(), *buffer.range.end());
    let (element, count) = (buffer.config.element, buffer.count());
    let (furthest, nearest) = (if -low > high { low } else { high }, 0f64.clamp(low, high));
    let open_or =
        |open: f64, stated: f64| if buffer.config.range.is_none() { open } else { stated };
    let mut rng = Rng::with_seed(!seed);
    let (sure_outlier, mut zeros_until, mut values_until) = (rng.usize(..count), 0, 0);
    element.update(bytes, |index, value| match form {
        Form::Zeros => 0.0,
        Form::Sparse => {
            if index >= values_until {
                zeros_until = index + rng.usize(1..=LONGEST_RUN_OF_ZEROS.min(count.div_ceil(2)));
                values_until = zeros_until + rng.usize(1..=LONGEST_RUN_OF_ZEROS / 8);
            }
            if index < zeros_until { 0.0 } else { value }
        }
        Form::Positive => high * rng.f64(),
        Form::Negative => open_or(-LARGE, low) * (0.3 + 0.7 * rng.f64()),
        Form::Tiny => value * TINY / furthest.abs(),
        Form::Constant => {
            let middle = open_or(CONSTANT, furthest);
            let value = middle * (1.0 - 2.0 * CONSTANT_SPREAD * rng.f64());
            open_or(value, value.clamp(low, high))
        }
        Form::First if index == 0 => furthest,
        Form::Last if index == count - 1 => furthest,
        Form::First | Form::Last => nearest,
        Form::Large => value * LARGE,
        Form::Outliers if index == sure_outlier => open_or(OUTLIER, furthest),
        Form::Outliers if rng.usize(..ELEMENTS_AN_OUTLIER) == 0 => {
            value * open_or(OUTLIER, 1.0) * 0.9
        }
        Form::Outliers => value * USUAL / furthest.abs(),
        Form::Channel | Form::Channels if index % ELEMENTS_A_CHANNEL != 1 => value,
        Form::Channels if buffer.config.role == Role::Cold => {
            COLD_OUTLIER * (0.5 + 0.5 * rng.f64())
        }
        Form::Channel | Form::Channels => OUTLIER * (0.5 + 0.5 * rng.f64()),
        Form::Extreme => furthest,
        Form::Lowest => low,
        Form::Highest => high,
        Form::Ends => [low, high][usize::from(rng.bool())],
        Form::Exactly(edge) => edge as f64,
        Form::Rounding | Form::Varied | Form::Real(_) => value,
    });
}

#[cfg(test)]
mod tests {
    use super::super::seeding::Seeder;
    use super::*;

    fn all_forms(keys: &str) -> Vec<(Form, Vec<f64>)> {
        let buffer = SizedBuffer::of(keys);
        let made = |form| {
            let mut bytes = vec![0; buffer.bytes];
            Seeder::new(&buffer).fill(&mut bytes, 1);
            apply(form, &buffer, &mut bytes, 1);
            (form, buffer.config.element.values(&bytes).collect())
        };
        of(&buffer).into_iter().map(made).collect()
    }

    #[test]
    fn every_form_stays_inside_a_stated_range() {
        for element in ["f32", "f16", "i32"] {
            for [low, high] in [[-4, 4], [1, 2], [-8, -2], [0, 2048], [-2048, 16]] {
                for count in [1, 3, 5000] {
                    let keys =
                        format!("type = '{element}'\ncount = {count}\nrange = [{low}, {high}]");
                    for (form, values) in all_forms(&keys) {
                        let range = f64::from(low)..=f64::from(high);
                        assert!(values.iter().all(|v| range.contains(v)), "{form:?} of {keys}");
                    }
                }
            }
        }
    }

    #[test]
    fn with_no_range_floats_reach_a_real_models_outliers() {
        let forms = all_forms("type = 'f16'\ncount = 2560");
        let (_, values) = forms.iter().find(|(form, _)| *form == Form::Outliers).unwrap();
        assert!(values.contains(&24_000.0));
        assert!(values.iter().filter(|value| value.abs() > 2.0).count() < 12);
    }

    #[test]
    fn a_position_is_tried_at_both_ends_and_beside_each_power_of_two() {
        let edges = edges(&SizedBuffer::of("type = 'i32'\ncount = 1\nrange = [0, 20]"));
        assert_eq!(edges, [0, 1, 2, 3, 7, 8, 9, 15, 16, 17, 19, 20]);
    }
}
