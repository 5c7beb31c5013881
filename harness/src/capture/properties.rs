//! No damage to any format makes the reader panic or invent a figure.

use std::path::Path;

use proptest::prelude::*;

use crate::{gate, render};

/// Every fixture's bytes, with the SQL one as the database that it makes.
fn fixtures() -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/captures");
    let mut files = super::list(&folder).unwrap();
    let database = tempfile::NamedTempFile::new().unwrap();
    let script = std::fs::read_to_string(folder.join("rocpd.sql")).unwrap();
    let script = format!("PRAGMA page_size = 512; BEGIN; {script} COMMIT;");
    rusqlite::Connection::open(database.path()).unwrap().execute_batch(&script).unwrap();
    files.push(database.path().to_owned());
    files.iter().map(|file| std::fs::read(file).unwrap()).collect()
}

fn read(bytes: &[u8]) -> Option<super::Capture> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    super::read(&[file.path().to_owned()]).ok()
}

fn insertion() -> impl Strategy<Value = Vec<u8>> {
    let awkward = vec![
        "",
        "\"",
        ",",
        ";",
        "\t",
        "\n",
        "\r",
        "é",
        "\u{a0}",
        "-",
        "e99",
        "e308",
        "e-9",
        ".",
        "0",
        "[",
        "18446744073709551615",
        "nan",
        "\0",
        "\u{1b}[31m",
    ];
    prop_oneof![
        4 => prop::sample::select(awkward).prop_map(|text| text.as_bytes().to_vec()),
        1 => prop::collection::vec(any::<u8>(), 0..6),
    ]
}

proptest! {
    #![proptest_config(crate::properties::seeded(2000))]

    #[test]
    fn damage_never_panics(
        mut bytes in prop::sample::select(fixtures()),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12_usize, insertion()), 1..4),
    ) {
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            let removed = if bytes.starts_with(b"SQLite") { inserted.len() } else { removed };
            bytes.splice(start..bytes.len().min(start + removed), inserted);
        }
        if let Some(capture) = read(&bytes) {
            prop_assert!(!render::capture::summary(&capture).contains(['\0', '\r']));
            prop_assert!(capture.kernels.iter().all(|k| k.bytes_read_total.is_none_or(|b| b.0 > 0)));
            let diff = gate::capture::compare(&capture, &capture);
            prop_assert!(!render::capture::diff(&diff).contains("regressed"));
        }
    }
}

/// A cut at a line's end cannot be seen. Any other is refused, or changes no figure of that line.
#[test]
fn a_cut_never_changes_a_dispatch() {
    let figures = |capture: super::Capture| serde_json::to_string(&capture.kernels).unwrap();
    for whole in fixtures().iter().filter(|bytes| bytes.windows(9).any(|text| text == b"Timestamp"))
    {
        for cut in 1..whole.len() {
            let Some(capture) = read(&whole[..cut]) else { continue };
            let line_end =
                cut - 1 + whole[cut - 1..].iter().position(|&byte| byte == b'\n').unwrap();
            assert_eq!(
                figures(capture),
                figures(read(&whole[..=line_end]).unwrap()),
                "cut at {cut}"
            );
        }
    }
}
