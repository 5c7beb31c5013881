//! The CI jobs that `init --ci` writes: each file's path from the top of a repository, and its text.

macro_rules! with_scripts {
    ($($file:expr),* $(,)?) => {
        &[
            ("ci/common.sh", include_str!("../../assets/ci/common.sh")),
            ("ci/gate.sh", include_str!("../../assets/ci/gate.sh")),
            ("ci/merge.sh", include_str!("../../assets/ci/merge.sh")),
            ("ci/record.sh", include_str!("../../assets/ci/record.sh")),
            ("ci/weekly.sh", include_str!("../../assets/ci/weekly.sh")),
            ("ci/publish.sh", include_str!("../../assets/ci/publish.sh")),
            $($file),*
        ]
    };
}

pub const SETTINGS_FILE: &str = "ci/settings.sh";
const SETTINGS: &str = include_str!("../../assets/ci/settings.sh");
/// Only a suite with HIP kernels gets this one.
pub const INSTALL_HIP: (&str, &str) =
    ("ci/install-hip.sh", include_str!("../../assets/ci/install-hip.sh"));
const USUAL_BRANCHES: &str = "branches: [main, master]";

pub const GITHUB: &[(&str, &str)] = with_scripts![
    ("ci/comment.sh", include_str!("../../assets/ci/comment.sh")),
    (".github/workflows/harness-gate.yml", include_str!("../../assets/ci/github/gate.yml")),
    (".github/workflows/harness-record.yml", include_str!("../../assets/ci/github/record.yml")),
    (".github/workflows/harness-weekly.yml", include_str!("../../assets/ci/github/weekly.yml")),
];

pub const GITLAB: &[(&str, &str)] = with_scripts![
    ("ci/gitlab.yml", include_str!("../../assets/ci/gitlab.yml")),
    (".gitlab-ci.yml", "include:\n  - local: ci/gitlab.yml\n"),
];

/// The text of [`SETTINGS_FILE`], with these values for its variables.
pub fn settings(values: &[(&str, String)]) -> String {
    values.iter().fold(SETTINGS.to_owned(), |text, (name, value)| {
        let quoted = value.replace('\'', r"'\''");
        text.replace(&format!("{name}:-''"), &format!("{name}:-'{quoted}'"))
    })
}

/// A job's text, for a repository whose main branch is `branch`.
pub fn for_branch(text: &str, branch: &str) -> String {
    match branch {
        "main" | "master" => text.to_owned(),
        _ => text.replace(USUAL_BRANCHES, &format!("branches: {}", serde_json::json!([branch]))),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::path::Path;

    #[test]
    fn this_repositorys_ci_folder_is_the_templates() {
        let top = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let templates: BTreeMap<_, _> = (super::GITHUB.iter().chain(super::GITLAB))
            .map(|(path, text)| {
                (
                    top.join(path.replace(".github/workflows/harness-", "ci/github/")),
                    text.to_string(),
                )
            })
            .filter(|(path, _)| path.starts_with(top.join("ci")))
            .collect();
        let pattern = format!("{}/ci/**/*.*", glob::Pattern::escape(top.to_str().unwrap()));
        let mut files: BTreeMap<_, _> = (glob::glob(&pattern).unwrap().flatten())
            .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
            .collect();
        let settings = files.remove(&top.join(super::SETTINGS_FILE)).unwrap();
        assert!(settings.starts_with(super::SETTINGS), "ci/settings.sh is stale");
        assert!(files == templates, "ci/ is stale: copy harness/assets/ci, but for settings.sh");
    }
}
