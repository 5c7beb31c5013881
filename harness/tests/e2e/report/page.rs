//! The report in a real browser.

use serde_json::{Value, json};

use super::browser::Browser;
use super::invented::{HOSTILE, History};
use crate::project::{Outcome, Project, checkout};

const OVERFLOW: &str =
    "document.documentElement.scrollWidth > document.documentElement.clientWidth";

/// For a copy of this repository that lacks the recorded commits: the same records, on new ones.
fn replay(project: &Project) {
    project.copy(&["harness.toml"]);
    let pattern =
        format!("{}/baselines/*/*.json", glob::Pattern::escape(checkout().to_str().unwrap()));
    let read = |file| serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let mut records: Vec<Value> = glob::glob(&pattern).unwrap().flatten().map(read).collect();
    records.sort_by_key(|record| record["commit"]["time"].to_string());
    for (index, mut record) in records.into_iter().enumerate() {
        record["commit"]["id"] =
            json!(project.commit(record["commit"]["subject"].as_str().unwrap()));
        project.write(&format!("baselines/replayed/{index}.json"), record.to_string());
    }
}

#[test]
fn this_repositorys_own_history_opens_offline_and_filters() {
    let project = Project::empty();
    let page = project.outside.path().join("own.html");
    let report = |folder| {
        Outcome::of(project.command("report --since 2001-01-01 -o").arg(&page).current_dir(folder))
    };
    let mut outcome = report(checkout());
    if ["--unshallow", "No records on", "git init", "no commit yet"]
        .iter()
        .any(|s| outcome.text.contains(s))
    {
        replay(&project);
        outcome = report(&project.root);
    }
    outcome.exits(0);
    let Some(mut browser) = Browser::open(&page, 1280) else { return };
    let kernels = browser.shown("kernel");
    assert!(kernels.as_array().unwrap().len() > 1, "{kernels}");
    browser.choose("kernel", "cpu-t2");
    browser.choose("shape", "6912x2560");
    assert_eq!(
        (browser.shown("kernel"), browser.shown("shape")),
        (json!(["cpu-t2"]), json!(["6912x2560"]))
    );
    browser.choose("kernel", "");
    browser.choose("shape", "");
    assert_eq!(browser.shown("kernel"), kernels);
    browser.resize(360);
    assert_eq!(browser.evaluate(OVERFLOW), false);
    browser.assert_quiet();
}

#[test]
fn users_text_stays_text_and_hover_filters_and_themes_work() {
    let mut history = History::paired(&[HOSTILE, "plain"]);
    history.quiet(6);
    history.machine = "second";
    history.record();
    (history.machine, history.linux) = ("box", HOSTILE);
    let culprit = history.edit(0, 2.0, HOSTILE);
    history.record_with(|record| record["notes"] = json!([HOSTILE]));
    let page = history.report("").1;
    assert_eq!(page.matches("<script").count(), 1);
    assert!(!page.contains("gemv<4") && page.contains("{{ 7*7 }}"));

    let Some(mut browser) = Browser::open(&history.project.outside.path().join("report.html"), 360)
    else {
        return;
    };
    assert_eq!(browser.evaluate("document.querySelector('.change h3').textContent"), HOSTILE);
    assert_eq!(browser.evaluate(OVERFLOW), false);
    browser.choose("kernel", HOSTILE);
    browser.choose("machine", "second");
    assert_eq!(
        (browser.shown("kernel"), browser.shown("machine")),
        (json!([HOSTILE]), json!(["second"]))
    );
    browser.choose("machine", "");

    let tip = browser.evaluate(
        "{ const svg = document.querySelector('.case svg'), box = svg.getBoundingClientRect();
           svg.dispatchEvent(new PointerEvent('pointermove', {bubbles: true, clientX: box.right - 10}));
           const tip = document.getElementById('tip'); tip.hidden ? '' : tip.textContent }",
    );
    let tip = tip.as_str().unwrap();
    let micros: f64 = tip.split_once(" us\n").unwrap().0.parse().unwrap();
    assert!(
        (197.0..203.0).contains(&micros) && tip.contains(&culprit[..9]) && tip.contains(HOSTILE),
        "{tip}"
    );

    let mut ink = |media: &str, scheme: &str| {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.call("Emulation.setEmulatedMedia", json!({"media": media, "features": features}));
        browser.evaluate("getComputedStyle(document.querySelector('svg text')).fill")
    };
    assert_ne!(ink("screen", "light"), ink("screen", "dark"));
    assert_eq!(ink("screen", "light"), ink("print", "dark"));
    browser.assert_quiet();
}
