use proptest::prelude::*;

use super::*;

fn figures(readings: Result<Vec<Reading>>) -> Vec<(String, f64)> {
    let figure = |outcome: NamedResult| match outcome.statement {
        Statement::Figure(figure) => Some((outcome.name.unwrap_or_default(), figure.time.get())),
        _ => None,
    };
    by_name(&readings.unwrap()).unwrap().into_iter().filter_map(figure).collect()
}

fn named(items: &[(&str, f64)]) -> Vec<(String, f64)> {
    items.iter().map(|&(name, time)| (name.to_owned(), time)).collect()
}

fn pattern() -> Pattern {
    let regex = regex::Regex::new(r"(?<name>\w+): (?<time>\S+) (?<unit>\S+)").unwrap();
    Pattern::new(regex, None).unwrap()
}

#[test]
fn a_unit_gives_scale_and_direction() {
    for (number, unit, nanos, rate_unit) in [
        ("2", "ns", 2.0, None),
        ("2", "us,", 2e3, None),
        ("2", "µs", 2e3, None),
        ("2", "μs", 2e3, None),
        ("2", "ms/token", 2e6, None),
        ("2", "ms per token", 2e6, None),
        ("1.5e-3", "s", 1.5e6, None),
        ("1,234.5", "ns/iter", 1234.5, None),
        ("1,5", "us", 1500.0, None),
        ("0,125", "us", 125.0, None),
        ("50", "tok/s", 2e7, Some("tok/s")),
        ("50", "t/s", 2e7, Some("tok/s")),
        ("50", "T/s", 2e7, Some("tok/s")),
        ("50", "tokens per second)", 2e7, Some("tok/s")),
        ("500", "MB/s", 2.0, Some("B/s")),
        ("0.5", "GB/s", 2.0, Some("B/s")),
        ("1", "GiB/s", 1e9 / 1073741824.0, Some("B/s")),
        ("2", "GFLOPS", 0.5, Some("FLOP/s")),
        ("2", "TOPS", 0.0005, Some("op/s")),
        ("4", "frames/ms", 250e3, Some("frames/s")),
    ] {
        let figure = unit::figure(number, unit).unwrap();
        assert!((figure.time.get() / nanos - 1.0).abs() < 1e-12, "{number} {unit}: {figure:?}");
        assert_eq!(figure.rate_unit.as_deref(), rate_unit, "{unit}");
    }
}

#[test]
fn what_is_no_measurement_is_refused() {
    for (line, cause) in [
        ("a: 0.000 s", "more digits"),
        ("a: 0 tok/s", "no measurement"),
        ("a: -3 us", "no measurement"),
        ("a: nan us", "no measurement"),
        ("a: inf tok/s", "no measurement"),
        ("a: 1.2.3 us", "not a number"),
        ("a: 3 MB", "neither a time"),
        ("a: 3 ops", "neither a time"),
        ("a: 3 us\na: 3 tok/s", "two kinds of unit"),
    ] {
        let error = pattern().read(line).and_then(|readings| by_name(&readings)).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{line}: {error:#}");
    }
}

#[test]
fn repeats_give_their_median_through_colour_and_crlf() {
    let output = plain("\x1b[32ma\x1b[0m: 9 us\r\nb: 1 ms\r\na: 1 us\ra: 2 µs\r\n");
    assert_eq!(figures(pattern().read(&output)), named(&[("a", 2e3), ("b", 1e6)]));
}

const GOOGLE: &str = r#"starting {1}
{"context": {"executable": "inf NaN"}, "benchmarks": [
{"name": "a/inf", "run_name": "a/inf", "run_type": "iteration", "real_time": 1, "time_unit": "us", "c": NaN},
{"name": "a/inf", "run_name": "a/inf", "run_type": "iteration", "real_time": 3, "time_unit": "us", "c": -Infinity},
{"name": "a/inf_median", "run_name": "a/inf", "run_type": "aggregate", "aggregate_name": "median", "real_time": 99},
{"name": "b_median", "run_name": "b", "run_type": "aggregate", "aggregate_name": "median", "real_time": 7},
{"name": "b_stddev", "run_name": "b", "run_type": "aggregate", "aggregate_name": "stddev", "real_time": 0},
{"name": "c", "run_type": "iteration", "error_occurred": true, "error_message": "wrong", "real_time": 0}]}
done"#;

#[test]
fn google_benchmark_gives_iterations_and_errors() {
    assert_eq!(figures(google::read(GOOGLE)), named(&[("a/inf", 2e3), ("b", 7.0)]));
    assert_eq!(google::read(GOOGLE).unwrap()[3].statement, Statement::Failed("wrong".into()));
    assert!(google::read(&GOOGLE[..300]).is_err());
    let table = "Benchmark   Time   CPU   Iterations\n---\nf<a, b>/8   12.5 us   12.4 us   560 B=1\n\
                 f<a, b>/8_mean   99 us   99 us   3\n";
    assert!(google::recognises(table));
    assert_eq!(figures(google::read(table)), named(&[("f<a, b>/8", 12.5e3)]));
}

const LLAMA: &str = r#"ggml_cuda_init: found {1} device
[ { "gpu_info": "A", "n_threads": 4, "n_prompt": 0, "n_gen": 10, "avg_ts": 1, "avg_ns": 1, "samples_ns": [100, 300, 900] },
  { "n_threads": 8, "n_prompt": 5, "n_gen": 5, "n_depth": 64, "avg_ts": 50, "avg_ns": 2 } ]"#;

#[test]
fn llama_bench_rows_are_named_by_test_and_what_differs() {
    let expected = named(&[("tg10,n_threads=4", 30.0), ("pp5+tg5@d64,n_threads=8", 2e7)]);
    assert_eq!(figures(llama::read(LLAMA)), expected);
    assert!(format!("{}", llama::read(&LLAMA[..220]).unwrap_err()).contains("line 3"));
    let table = "| model | size | test | t/s |\n| --- | --: | --: | --: |\n\
                 | m | 1 GiB | tg128 @ d512 | 50.00 ± 0.10 |\n\nbuild: 1c14 (1)\n";
    assert_eq!(figures(llama::read(table)), named(&[("tg128@d512", 2e7)]));
    assert!(llama::read(&table[..table.find("0.00").unwrap()]).is_err());
}

const CRITERION: &str = "\
Benchmarking short: Analyzing
short                   time:   [1.0000 µs 2.0000 µs 3.0000 µs]
                        thrpt:  [1.0000 GiB/s 2.0000 GiB/s 3.0000 GiB/s]
                 change:
                        time:   [−1.0000% +0.5000% +2.0000%] (p = 0.50 > 0.05)
a group/with a very long name
                        time:   [990.00 ps 1.5000 ns 1.6000 ns]
test old ... bench:       1,250 ns/iter (+/- 10)
";

#[test]
fn criterion_gives_its_estimate_and_not_its_change() {
    let expected =
        named(&[("short", 2e3), ("a group/with a very long name", 1.5), ("old", 1250.0)]);
    assert_eq!(figures(criterion::read(CRITERION)), expected);
    let samples = r#"{"iters": [1, 2, 4], "times": [10, 40, 400]}"#;
    let read = criterion::read_samples(samples, r#"{"full_id": "g/f"}"#);
    assert_eq!(figures(read), named(&[("g/f", 20.0)]));
}

proptest! {
    #![proptest_config(crate::properties::seeded(256))]

    #[test]
    fn damaged_output_never_panics_or_gives_a_false_figure(
        text in prop::sample::select(vec![GOOGLE, LLAMA, CRITERION, "a: 1 us", "| test | t/s |\n| a | 1 |"]),
        cut in any::<[prop::sample::Index; 2]>(),
        patch in "[-0-9.,e|{}\":µ \n]{0,6}",
    ) {
        let mut chars: Vec<char> = text.chars().collect();
        let start = cut[0].index(chars.len());
        let end = start + cut[1].index(chars.len() - start).min(8);
        chars.splice(start..end, patch.chars());
        let text = String::from_iter(chars);
        let all = [google::read(&text), llama::read(&text), criterion::read(&text), pattern().read(&text)];
        for outcome in all.into_iter().flatten().flat_map(|readings| by_name(&readings)).flatten() {
            prop_assert!(outcome.samples_ns.iter().all(|time| time.is_finite() && *time > 0.0));
        }
    }
}
