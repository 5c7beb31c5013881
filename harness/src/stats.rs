//! The few statistics that verdicts rest on.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Taken from each end, so that seven samples survive one wild one and fourteen survive two.
const TRIM: f64 = 0.15;
/// No two processes are taken to agree better than this.
pub const MIN_STD_DEV: f64 = 0.001;
const NEIGHBOURS: usize = 3;
const LEAST_PAIRS_TO_PLACE: usize = 8;

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

pub fn median(values: &[f64]) -> Option<f64> {
    let (values, last) = (sorted(values), values.len().checked_sub(1)?);
    Some(f64::midpoint(values[last / 2], values[last.div_ceil(2)]))
}

/// The median of `ln(new / base)` over calls made side by side.
///
/// Interrupts only ever add time, and they strike about half of all calls of 0.4 ms, which leaves
/// that median of a few dozen pairs loose. So it is placed by the fastest of each few neighbouring
/// calls, but only within its own 95% interval: a slowdown of most calls cannot hide behind the rest.
pub fn paired_log_ratio(base: &[f64], new: &[f64]) -> Option<f64> {
    let ratios = |neighbours: usize| -> Vec<f64> {
        let fastest = |calls: &[f64]| calls.iter().copied().fold(f64::INFINITY, f64::min);
        let pairs = base.windows(neighbours).zip(new.windows(neighbours));
        pairs.map(|(base, new)| (fastest(new) / fastest(base)).ln()).collect()
    };
    let plain = sorted(&ratios(1));
    let count = plain.len();
    if count < LEAST_PAIRS_TO_PLACE {
        return median(&plain);
    }
    let outside = (count as f64 / 2.0 - (count as f64).sqrt()) as usize;
    Some(median(&ratios(NEIGHBOURS))?.max(plain[outside]).min(plain[count - 1 - outside]))
}

/// The sum of squared distances from the mean.
pub fn sum_of_squares(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// The value that Student's t exceeds with probability `alpha`.
pub fn t_quantile(df: usize, alpha: f64) -> f64 {
    StudentsT::new(0.0, 1.0, df as f64).map_or(f64::INFINITY, |t| -t.inverse_cdf(alpha))
}

/// The value that a standard normal variable exceeds with probability `alpha`.
pub fn normal_quantile(alpha: f64) -> f64 {
    -Normal::standard().inverse_cdf(alpha)
}

/// A trimmed mean, with its standard error from the winsorised spread (Tukey and McLaughlin).
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub mean: f64,
    pub std_error: f64,
    pub df: usize,
}

impl Estimate {
    /// Needs two samples. `min_std_dev` keeps a few that agree by luck from looking certain.
    pub fn of(samples: &[f64], min_std_dev: f64) -> Option<Self> {
        let values = sorted(samples);
        let cut = (values.len() as f64 * TRIM) as usize;
        let kept = &values[cut..values.len() - cut];
        let [lowest, .., highest] = *kept else { return None };
        let winsorised: Vec<f64> =
            values.iter().map(|value| value.clamp(lowest, highest)).collect();
        let count = kept.len() as f64;
        let variance = (sum_of_squares(&winsorised) / (count - 1.0)).max(min_std_dev.powi(2));
        Some(Self {
            mean: kept.iter().sum::<f64>() / count,
            std_error: (variance / count).sqrt(),
            df: kept.len() - 1,
        })
    }

    /// How far one sample typically lies from the centre.
    pub fn std_dev(&self) -> f64 {
        self.std_error * ((self.df + 1) as f64).sqrt()
    }

    /// The distance that the truth lies beyond, on one given side, with probability `alpha`.
    pub fn half_width(&self, alpha: f64) -> f64 {
        self.std_error * t_quantile(self.df, alpha)
    }
}

/// The time of one side over the other's, from one paired sample for each process.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    /// Of the logarithm, with its standard error.
    pub log: Estimate,
    pub processes: usize,
}

impl Ratio {
    pub fn of(log_ratios: &[f64]) -> Option<Self> {
        Some(Self { log: Estimate::of(log_ratios, MIN_STD_DEV)?, processes: log_ratios.len() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn medians_and_quantiles_match_the_tables() {
        assert_eq!(median(&[3.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(&[4.0, 1.0, 2.0, 3.0]), Some(2.5));
        assert_eq!(median(&[]), None);
        assert!((t_quantile(3, 0.025) - 3.182).abs() < 1e-3);
        assert!((t_quantile(10, 0.0005) - 4.587).abs() < 1e-3);
    }

    #[test]
    fn interrupts_do_not_blur_a_ratio_and_clean_calls_do_not_hide_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut calls = |count: usize, time: f64, struck: f64| -> Vec<f64> {
            let call = |_| time + if rng.f64() < struck { 25.0 + 40.0 * rng.f64() } else { 0.0 };
            (0..count).map(call).collect()
        };
        let ratios =
            (0..100).map(|_| paired_log_ratio(&calls(35, 400.0, 0.5), &calls(35, 412.0, 0.5)));
        assert!(ratios.filter(|ratio| (ratio.unwrap().exp() - 1.03).abs() < 1e-9).count() >= 95);
        let mostly_slow = paired_log_ratio(&calls(200, 400.0, 0.0), &calls(200, 400.0, 0.7));
        assert!(mostly_slow.unwrap() > 0.06);
        assert_eq!(paired_log_ratio(&[], &[]), None);
    }

    #[test]
    fn one_wild_sample_in_seven_moves_nothing() {
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 1e9], 0.0).unwrap();
        assert_eq!((estimate.mean, estimate.df), (4.0, 4));
        assert!((estimate.std_error - (18.0f64 / 20.0).sqrt()).abs() < 1e-12);
        assert!(Estimate::of(&[1.0], 0.0).is_none());
    }
}
