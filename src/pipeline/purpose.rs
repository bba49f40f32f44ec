//! How whole and how sound a command needs its input to be.

use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::check::missing_input;
use crate::input::loader::Loader;
use crate::input::{Input, Read, Request};
use crate::model::Fleet;
use crate::resolve::left_out;

/// What a command does with the fleets.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    /// Only to look at them. A faulty claim is left out.
    #[default]
    Report,
    /// To find every mistake. A faulty claim is an error.
    Check,
    /// To show what a deploy would do. It fails on a faulty claim where the deploy would.
    Plan,
    Deploy,
    /// To change GitLab. A faulty claim holds up only its own tenant.
    Sync,
}

impl Purpose {
    pub(super) fn leaves_out_faulty_claims(self, read: &Read, environment: Option<&str>) -> bool {
        match self {
            Self::Check => false,
            Self::Plan | Self::Deploy => left_out::is_chosen(&read.sets, &read.managers, environment),
            Self::Report | Self::Sync => true,
        }
    }

    pub(super) fn refuse_partial_input(
        self,
        fleet: &Fleet,
        input: &Input,
        request: &Request,
        loader: &Loader<'_>,
        report: &mut Report,
    ) {
        let changes_something = matches!(self, Self::Deploy | Self::Sync);
        if changes_something {
            missing_input::environment(fleet, input, report);
            missing_input::lines_of_config(fleet, report);
        }
        if !request.claims.is_empty() {
            missing_input::directories_of_tenants(fleet, loader, report);
        } else if changes_something || (self == Self::Check && request.has_manifests()) {
            missing_input::claims(fleet, input, report);
        }
        let Some(claim) = fleet.left_out.first() else { return };
        if fleet.is_stock {
            report.push(Diagnostic::general(Id::NoRunners, "every claim is left out", "correct one of them"));
        } else if matches!(self, Self::Deploy | Self::Plan) && !fleet.leaves_out_faulty_claims() {
            // It was another manager of this run that chose to leave claims out.
            let help = "correct it, or set `faultyClaims: leaveOut` for this manager too";
            report.push(
                Diagnostic::general(Id::ClaimLeftOut, format!("{} has a faulty claim", claim.file), help)
                    .into_error(),
            );
        }
    }
}
