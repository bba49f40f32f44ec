//! What the files do not tell of a release. No finding may rest on that.

use indexmap::IndexSet;

use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::model::Fleet;
use crate::model::release::Release;

/// The values that give the manager variables, which can set any key of a runner.
const VARIABLES: [&str; 3] = ["envVars", "extraEnv", "extraEnvFrom"];

/// The findings that say that a setting is missing, each with the keys of `runners.config` that would be it.
const OF_MISSING_KEYS: [(Id, &[&str]); 12] = [
    (Id::BrokenDind, &["privileged", "environment", "services_privileged"]),
    (Id::HelperArch, &["helper_image", "helper_image_autoset_arch_and_os"]),
    (Id::IdleSlots, &["limit"]),
    (Id::InertPodSpec, &["environment", "FF_USE_ADVANCED_POD_SPEC_CONFIGURATION"]),
    (Id::ManagerNamespace, &["namespace"]),
    (Id::MissingKey, &["url", "token", "executor", "image"]),
    (Id::RbacGap, &["environment", "namespace", "host"]),
    (Id::NoRbac, &["executor", "host"]),
    (Id::SingleRequest, &["request_concurrency"]),
    (Id::Starvation, &["limit", "request_concurrency"]),
    (Id::TooFewWorkers, &["limit", "request_concurrency"]),
    (Id::UnusableCache, &["Type", "BucketName", "AccessKey", "SecretKey"]),
];

/// Takes back the findings that an unknown value could prove wrong, and says what is unknown.
pub fn fleet(fleet: &Fleet, report: &mut Report) {
    let Some(release) = fleet.release() else { return };
    let Some(first) = release.unknown().first() else { return };
    report.retract(|finding| is_in_doubt(finding, release));

    let parts: IndexSet<&str> = release.unknown().iter().map(|unknown| unknown.what.as_str()).collect();
    let message =
        format!("the files do not tell all of this release's values: {}", Vec::from_iter(parts).join("; "));
    let help = "to check those too, read what is deployed with `--cluster`, or pass the rendered chart with `--manifests`";
    report.push(Diagnostic::new(Id::UnknownValue, first.span, message, help).masked());
}

fn is_in_doubt(finding: &Diagnostic, release: &Release) -> bool {
    let is_about_one = finding.id != Id::UnreadChartValue
        && release
            .unknown()
            .iter()
            .any(|unknown| finding.places().any(|place| place == unknown.span && !place.is_none()));
    let may_be_given = |keys: &[&str]| {
        release.may_lack(&VARIABLES)
            || keys.iter().any(|key| release.may_lack(&[&format!("runners.config.{key}")]))
    };
    is_about_one || OF_MISSING_KEYS.iter().any(|(id, keys)| *id == finding.id && may_be_given(keys))
}
