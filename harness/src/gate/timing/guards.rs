//! The typical ratio, and the three guards that can convict or object but never clear: the mean,
//! each side alone, and a GPU launcher's time on the host.

use super::mean::Mean;
use super::ratio::{Rule, Side, Test};
use super::sample::{Launch, Sample};
use crate::schema::{Change, Fraction, Statistic};
use crate::stats::{Estimate, Ratio, median, normal_quantile};

/// One isolated process is too few, since a noisy spell can hide what it would show.
pub const MIN_ISOLATED: usize = 2;
/// The chance that the two kinds of process seem to differ, in one direction, when they do not.
const DISAGREEMENT_ALPHA: f64 = 0.005;
/// A surplus of slow calls this large is a reason to object.
const SUSPECT_Z_SCORE: f64 = 2.0;
/// A launch's time on the host moves by this much with the state of the driver's queue.
const LAUNCH_NOISE: f64 = 0.25;
const MIN_LAUNCH_NOISE_NANOS: f64 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Quiet,
    Objects,
    Convicts,
}

#[derive(Clone, Copy, Debug)]
pub struct Tests {
    pub rule: Rule,
    pub typical: Test,
    /// The typical ratio is of isolated processes, since the sides cannot share one or it misleads.
    pub is_isolated: bool,
    /// The typical ratios of the shared and of the isolated processes, where there are two or more.
    pub shared: Option<Test>,
    pub isolated: Option<Test>,
    pub mean: Mean,
    pub launch: Option<LaunchTest>,
}

/// The new side's time on the host, over the cost of the base's call.
#[derive(Clone, Copy, Debug)]
pub struct LaunchTest {
    pub test: Test,
    /// The suite's limit, or the noise of a launch where that is more.
    pub limit: Fraction,
    /// The typical nanoseconds on the host, for the base and then the new side.
    pub host: [f64; 2],
    /// The log ratio of the two sides' costs of a call.
    pub cost: Estimate,
}

impl Tests {
    /// `may_share` is false once the sides are known not to work in one process. It takes two
    /// processes of one kind to have tests at all.
    pub fn run(rule: Rule, samples: &[Sample], may_share: bool) -> Option<Self> {
        let (alone, together): (Vec<Sample>, Vec<Sample>) =
            samples.iter().partition(|sample| sample.is_isolated);
        let test = |rule: Rule, samples: &[Sample]| {
            rule.test(&Vec::from_iter(samples.iter().map(|sample| sample.log_ratio)))
        };
        let shared = test(rule, &together).filter(|_| may_share);
        let isolated = test(if shared.is_some() { rule.for_guard() } else { rule }, &alone);
        let is_isolated = match (shared, isolated) {
            (Some(shared), Some(isolated)) => sharing_misleads(rule, shared, isolated),
            (shared, _) => shared.is_none(),
        };
        let (typical, relevant) =
            if is_isolated { (isolated?, &alone[..]) } else { (shared?, samples) };
        let mean = Mean::new(relevant, typical.ratio.log.mean);
        let launch = LaunchTest::run(rule.for_guard(), relevant);
        Some(Self { rule, typical, is_isolated, shared, isolated, mean, launch })
    }

    /// The two kinds of process must show about the same. For a pass, the worse of them must also
    /// be under the limit by the isolated ones' standard error, so that each of two is under it.
    pub fn isolated_guard(&self) -> Guard {
        let Some(isolated) = self.isolated.map(|test| test.ratio.log) else {
            return Guard::Objects;
        };
        let (typical, limit) = (self.typical.ratio.log, self.rule.log_limit());
        let gap = Gap::between(self.rule, typical, isolated);
        let could_hide = self.typical.side != Side::Slower
            && typical.mean.max(isolated.mean) + isolated.std_error >= limit;
        let objects = !self.is_isolated && (could_hide || gap.is_wide_beyond(1.0));
        if objects { Guard::Objects } else { Guard::Quiet }
    }

    /// A mean that is over the limit convicts where the surplus of slow calls is sure. It objects
    /// where that is likely, or where too few pairs were timed to say.
    pub fn mean_guard(&self) -> Guard {
        let (mean, typical, limit) =
            (self.mean, self.typical.ratio.log.mean, self.rule.log_limit());
        // Where the typical call is over the limit already, the mean matters only for what it adds.
        if mean.log_ratio <= limit + if typical > limit { typical } else { 0.0 } {
            Guard::Quiet
        } else if mean.robust_z_score > self.sure_z_score() && mean.change().low > 0.0 {
            Guard::Convicts
        } else if mean.z_score > SUSPECT_Z_SCORE
            || (typical <= limit && !mean.coverage.excludes_stalls())
        {
            Guard::Objects
        } else {
            Guard::Quiet
        }
    }

    /// Whether the mean has surely moved by more than the limit from the typical ratio, either way.
    pub fn mean_departs(&self) -> bool {
        let gap = self.mean.log_ratio - self.typical.ratio.log.mean;
        gap.abs() > self.rule.log_limit().max(self.mean.std_error)
            && self.mean.robust_z_score * gap.signum() > self.sure_z_score()
    }

    pub fn launch_guard(&self) -> Guard {
        match self.launch {
            Some(launch) if launch.test.side == Side::Slower => Guard::Convicts,
            Some(launch) if launch.test.change.estimate > launch.limit.0 => Guard::Objects,
            _ => Guard::Quiet,
        }
    }

    /// The changes that the typical ratio and each guard that is not quiet have seen.
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        let guards = [
            (self.mean_guard(), Some(self.mean.change())),
            (self.launch_guard(), self.launch.map(|launch| launch.test.change)),
            (self.isolated_guard(), self.isolated.map(|test| test.change)),
        ];
        let raised = guards.into_iter().filter(|(guard, _)| *guard != Guard::Quiet);
        raised.filter_map(|(_, change)| change).chain([self.typical.change])
    }

    /// Each statistic that tells its own story, with the log ratio and its standard error.
    pub fn ratios_to_record(&self) -> Vec<(Statistic, f64, f64)> {
        let typical = self.typical.ratio.log;
        let mut ratios = vec![(Statistic::Median, typical.mean, typical.std_error)];
        if self.mean_departs() {
            let std_error = self.mean.std_error.hypot(typical.std_error);
            ratios.push((Statistic::Mean, self.mean.log_ratio, std_error));
        }
        if let Some(LaunchTest { cost, limit, .. }) = self.launch
            && (cost.mean - typical.mean).abs() > limit.0.ln_1p()
        {
            ratios.push((Statistic::Launch, cost.mean, cost.std_error));
        }
        ratios
    }

    fn sure_z_score(&self) -> f64 {
        normal_quantile(self.rule.for_guard().alpha(self.typical.ratio.processes))
    }
}

/// The distance between the typical log ratios of the shared and the isolated processes.
struct Gap {
    size: f64,
    std_error: f64,
    /// A gap matters when it is over the limit, or over half of a change that is.
    tolerance: f64,
}

impl Gap {
    fn between(rule: Rule, shared: Estimate, isolated: Estimate) -> Self {
        let (change, limit) = (shared.mean.abs(), rule.log_limit());
        Self {
            size: (shared.mean - isolated.mean).abs(),
            std_error: shared.std_error.hypot(isolated.std_error),
            tolerance: if change > limit { change / 2.0 } else { limit },
        }
    }

    fn is_wide_beyond(&self, std_errors: f64) -> bool {
        self.size - std_errors * self.std_error > self.tolerance
    }
}

fn sharing_misleads(rule: Rule, shared: Test, isolated: Test) -> bool {
    let gap = Gap::between(rule, shared.ratio.log, isolated.ratio.log);
    let difference = Estimate { std_error: gap.std_error, ..isolated.ratio.log };
    (gap.is_wide_beyond(0.0) && gap.size > difference.half_width(DISAGREEMENT_ALPHA))
        || (isolated.side == Side::Slower && shared.side != Side::Slower)
}

impl LaunchTest {
    fn run(rule: Rule, samples: &[Sample]) -> Option<Self> {
        let launches = Vec::from_iter(samples.iter().filter_map(|sample| sample.launches));
        let typical =
            |figure: fn(&[Launch; 2]) -> f64| median(&Vec::from_iter(launches.iter().map(figure)));
        let host = [typical(|[base, _]| base.host)?, typical(|[_, new]| new.host)?];
        let noise = (LAUNCH_NOISE * host[0]).max(MIN_LAUNCH_NOISE_NANOS);
        let limit = Fraction(rule.limit.0.max(noise / typical(|[base, _]| base.cost())?));
        let ratios = launches.iter().map(|[base, new]| (new.host / base.cost()).ln());
        let costs = launches.iter().map(|[base, new]| (new.cost() / base.cost()).ln());
        let cost = Ratio::of(&Vec::from_iter(costs))?.log;
        Some(Self {
            test: Rule { limit, ..rule }.test(&Vec::from_iter(ratios))?,
            limit,
            host,
            cost,
        })
    }
}
