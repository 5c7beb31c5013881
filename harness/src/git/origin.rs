//! Where a repository came from.

use super::Repo;

impl Repo {
    pub fn origin_url(&self) -> Option<String> {
        self.git.config().ok()?.get_string("remote.origin.url").ok()
    }

    /// The branch that `origin/HEAD` names, which a clone sets.
    pub fn default_branch(&self) -> Option<String> {
        let head = self.git.find_reference("refs/remotes/origin/HEAD").ok()?;
        let target = str::from_utf8(head.symbolic_target_bytes()?).ok()?;
        target.strip_prefix("refs/remotes/origin/").map(str::to_owned)
    }
}
