//! `harness plot`.

use resvg::tiny_skia::Pixmap;
use resvg::usvg::roxmltree::Document;
use serde_json::json;

use super::invented::{HOSTILE, History};
use crate::project::Project;

/// The words of a well-formed SVG file.
pub fn words(svg: &str) -> String {
    let document = Document::parse(svg).unwrap();
    assert!(document.root_element().has_tag_name(("http://www.w3.org/2000/svg", "svg")));
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    let lines: Vec<&str> = texts.filter_map(|node| node.text()).map(str::trim).collect();
    lines.join(" ")
}

/// How many pixels of these rows are dark.
pub fn ink(png: &[u8], rows: std::ops::Range<usize>) -> usize {
    let picture = Pixmap::decode_png(png).unwrap();
    let rows = picture.pixels().chunks(picture.width() as usize).take(rows.end).skip(rows.start);
    rows.flatten().filter(|pixel| pixel.red() < 100 && pixel.alpha() == 255).count()
}

#[test]
fn each_chart_stands_alone_with_its_title_units_and_machine() {
    let mut history = History::new();
    history.edit(0, 1.2, "Unroll less");
    history.record();
    let project = &history.project;
    for (chart, expected) in [
        ("history", ["Time over commits", "time, from pairs", "120 us"]),
        ("variants", ["Variants side by side", "fastest", " us"]),
        ("roofline", ["Roofline", "operations a byte", "Gop/s"]),
        ("sizes", ["Time against size", "weights", "100 us"]),
    ] {
        project.run(&format!("plot {chart} -o out/{chart}.svg")).exits(0).says("wrote out/");
        let words = words(&project.read(&format!("out/{chart}.svg")));
        for wanted in expected.into_iter().chain(["box: Invented", "my repo"]) {
            assert!(words.contains(wanted), "no {wanted:?} in {words}");
        }
    }
    project.run("plot history -k a/640x2560 -o one.svg").exits(0);
    let one = words(&project.read("one.svg"));
    assert!(one.contains("a 640x2560") && !one.contains("2560x2560") && !one.contains("b 640"));

    project.run("plot sizes -o sizes.PNG").exits(0);
    // Only the title is this high.
    assert!(ink(&std::fs::read(project.root.join("sizes.PNG")).unwrap(), 60..130) > 1000);
}

#[test]
fn users_text_stays_text_in_a_plot() {
    let name = format!("\u{1b}\u{ffff}]]>{HOSTILE}");
    let mut history = History::paired(&[&name]);
    history.commit("Start");
    history.record_with(|record| record["machine"]["cpu"] = json!(name));
    for chart in ["history", "variants", "roofline", "sizes"] {
        history.project.run(&format!("plot {chart} -o out.svg")).exits(0);
        let svg = history.project.read("out.svg");
        assert!(words(&svg).contains("<script>alert(1)</script>") && !svg.contains("<script"));
    }
}

#[test]
fn what_cannot_be_drawn_is_exit_2_with_a_remedy_and_no_file() {
    Project::new().run("plot history -o a.svg").exits(2).says("harness record");
    let mut history = History::paired(&["a", "b"]);
    history.commit("Start");
    history.record_with(|record| {
        record["cases"][0]["shape"] = json!(null);
        record["cases"][0]["ceiling_bytes_per_second"] = json!(null);
    });
    for (line, words) in [
        ("plot history -o a.pdf", "end the name in .svg or .png"),
        ("plot pie -o a.svg", "history, variants, roofline, sizes"),
        (
            "plot history -k a -k nothing -o a.svg",
            "-k nothing: no recorded case matches; kernels with times: a, b",
        ),
        ("plot history --machine other -o a.svg", "machines with records: box"),
        ("plot roofline -k a/- -o a.svg", "a measured ceiling"),
        ("plot sizes -k a/- -o a.svg", "has a shape"),
        ("plot sizes -o notes.txt/a.svg", "cannot write notes.txt/a.svg"),
        ("report -o a.svg", "harness plot history"),
    ] {
        history.project.run(line).exits(2).says(words);
    }
    assert!(!history.project.root.join("a.svg").exists());
}
