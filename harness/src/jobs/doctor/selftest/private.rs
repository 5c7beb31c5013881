//! Takes out of a selftest what would tell who ran it, or where.

use regex::{Captures, Regex};

use crate::os::read::system_file;
use crate::schema::diagnosis::SelfTest;

/// A path under one of these is the same on any machine.
const SYSTEM_FOLDERS: [&str; 6] = ["/opt/", "/usr/", "/dev/", "/sys/", "/proc/", "/lib/"];

pub fn remove_from(selftest: &mut SelfTest) {
    let private = Private::of_this_process();
    let machine = &mut selftest.diagnosis.machine;
    let of_machine = machine.software.values_mut().chain([&mut machine.name]);
    let of_checks = selftest.diagnosis.checks.iter_mut().map(|check| &mut check.detail);
    let of_parts = selftest.selftest.iter_mut().map(|part| &mut part.outcome.detail);
    for text in of_machine.chain(of_checks).chain(of_parts) {
        *text = private.without(text);
    }
}

struct Private {
    /// Longest first. They are looked for as they are, since a pattern would end at a space.
    folders: Vec<String>,
    /// Names of the host and the user, and the user's own compiler flags.
    words: Vec<String>,
}

impl Private {
    fn of_this_process() -> Self {
        let variable = |name: &str| std::env::var(name).unwrap_or_default();
        let values = std::env::vars_os()
            .flat_map(|(_, value)| Vec::from_iter(std::env::split_paths(&value)));
        let paths = values.chain(std::env::current_dir()).chain(std::env::home_dir());
        let host = system_file("/proc/sys/kernel/hostname").unwrap_or_default();
        let short_host = host.split('.').next().unwrap_or_default().to_owned();
        let names = [host, short_host, variable("USER"), variable("LOGNAME"), variable("CXXFLAGS")];
        Self::new(
            paths.map(|path| path.to_string_lossy().into_owned()).collect(),
            names.iter().flat_map(|text| text.split_whitespace()).map(str::to_owned).collect(),
        )
    }

    fn new(mut folders: Vec<String>, words: Vec<String>) -> Self {
        folders
            .retain(|folder| folder.starts_with('/') && folder.contains(' ') && !is_system(folder));
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
        Self { folders, words }
    }

    /// A private path keeps only its last part.
    fn without(&self, text: &str) -> String {
        let text =
            self.folders.iter().fold(text.to_owned(), |text, folder| text.replace(folder, "/..."));
        let path = Regex::new(r#"(^|[\s'"`(=:,]|-[IL])(/[^\s'"`),;:]+)"#).expect("it is a regex");
        let text = path.replace_all(&text, |found: &Captures| match is_system(&found[2]) {
            true => found[0].to_owned(),
            false => {
                format!("{}.../{}", &found[1], found[2].rsplit('/').next().unwrap_or_default())
            }
        });
        self.words.iter().fold(text.into_owned(), |text, word| {
            let whole = format!(r"(^|[^[:alnum:]]){}([^[:alnum:]]|$)", regex::escape(word));
            Regex::new(&whole)
                .map_or(String::new(), |whole| whole.replace_all(&text, "${1}...${2}").into_owned())
        })
    }
}

fn is_system(path: &str) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_private_paths_go_and_the_rest_stays() {
        let words = ["ann", "halo7", "-DKEY=1"].map(str::to_owned);
        let private = Private::new(vec!["/home/ann/my rocm".into()], words.into());
        for (text, left) in [
            ("7.1, /home/ann/my rocm/lib/libamdhip64.so", "7.1, .../libamdhip64.so"),
            (
                "-I/srv/secret/include: cannot open '/dev/kfd'",
                "-I.../include: cannot open '/dev/kfd'",
            ),
            ("6.18.4-halo7 by ann, g++ -DKEY=1", "6.18.4-... by ..., g++ ..."),
            (
                "example/2560x2560/t1 at 9 GB/s in /opt/rocm",
                "example/2560x2560/t1 at 9 GB/s in /opt/rocm",
            ),
        ] {
            assert_eq!(private.without(text), left);
        }
    }
}
