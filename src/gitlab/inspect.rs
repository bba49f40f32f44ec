//! What GitLab says of the runner behind a token, for `doctor`.

use super::http::Client;
use crate::base::secrets::Redacted;
use crate::model::in_gitlab::InGitLab;

impl Client {
    pub(crate) fn inspect(&self, token: &Redacted) -> InGitLab {
        let verified = match self.verify(token) {
            Ok(Some(verified)) => verified,
            Ok(None) => return InGitLab::Rejected,
            Err(error) => return InGitLab::Unknown(error.to_string()),
        };
        let filter = match self.runner(verified.id) {
            Ok(Some(runner)) => Ok(runner.settings.filter),
            Ok(None) => Err("the access token's user may not see this runner".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        InGitLab::Accepted { id: verified.id, expires_at: verified.expires_at, filter }
    }
}
