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

pub const GITHUB: &[(&str, &str)] = with_scripts![
    (".github/workflows/harness-gate.yml", include_str!("../../assets/ci/github/gate.yml")),
    (".github/workflows/harness-record.yml", include_str!("../../assets/ci/github/record.yml")),
    (".github/workflows/harness-weekly.yml", include_str!("../../assets/ci/github/weekly.yml")),
];

pub const GITLAB: &[(&str, &str)] = with_scripts![
    ("ci/gitlab.yml", include_str!("../../assets/ci/gitlab.yml")),
    (".gitlab-ci.yml", "include:\n  - local: ci/gitlab.yml\n"),
];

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
        let files: BTreeMap<_, _> = (glob::glob(&pattern).unwrap().flatten())
            .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
            .collect();
        assert!(files == templates, "ci/ is stale: cp -r harness/assets/ci .");
    }
}
