//! From paths to checked fleets, and from those to manifests. Every command but `setup` starts here.

use std::path::{Path, PathBuf};

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id, Report};
use crate::base::files;
use crate::base::node::Text;
use crate::input::loader::Loader;
use crate::input::manifest::Stream;
use crate::input::{self, Input, Read, Request};
use crate::model::{self, Fleet, Sourced};
use crate::resolve::left_out::{self, Faults};
use crate::resolve::{self, Options};
use crate::syntax::jsonnet::{Evaluator, Reach};
use crate::{check, render};

/// How the pipeline reaches the world outside.
pub struct Outside<'a> {
    pub loader: Loader<'a>,
    pub jsonnet: Box<dyn Evaluator>,
}

/// What a command does with the fleets. It decides how whole and how sound their input must be.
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

pub struct Loaded<'a> {
    pub stream: Option<Stream>,
    /// One for each manager.
    pub fleets: Vec<Fleet>,
    /// The directories of `--claims` that held no claim.
    pub empty_directories: Vec<PathBuf>,
    /// For each fleet, its input without the chart.
    files: Vec<Input>,
    options: Options,
    reach: Reach,
    outside: Outside<'a>,
}

/// Reads, resolves and checks. What is wrong is in the report, and the fleets hold what could be made out.
pub fn load<'a>(
    request: &Request,
    options: &Options,
    purpose: Purpose,
    mut outside: Outside<'a>,
    context: &mut Context,
) -> Loaded<'a> {
    let Read { stream, managers, found, mut sets, placeholders, empty_directories, reach } =
        input::read(request, &mut outside.loader, &*outside.jsonnet, context);
    refuse_config_override(&managers, &mut context.report);
    let environment = options.environment.as_deref();
    let leaves_out = match purpose {
        Purpose::Check => false,
        Purpose::Plan | Purpose::Deploy => left_out::is_chosen(&sets, &managers, environment),
        Purpose::Report | Purpose::Sync => true,
    };
    let mut faults = leaves_out
        .then(|| left_out::after_reading(&mut sets, &managers, environment, &outside.loader, context));
    // Then a file that could not be read may be the one that seems to be missing.
    let is_all_read = context.report.errors() == 0;

    let (mut fleets, mut files) = (Vec::new(), Vec::new());
    if !managers.is_empty() || !found.is_empty() || !sets.is_empty() {
        for (mut input, index) in
            resolve::assign(managers, found, sets, options, context).into_iter().zip(0..)
        {
            context.report.manager = Some(index);
            let fleet = checked_fleet(&mut input, options, faults.as_mut(), context);
            refuse_partial_input(&fleet, &input, request, purpose, &outside.loader, &mut context.report);
            fleets.push(fleet);
            files.push(resolve::without_release(input));
        }
        context.report.manager = None;
        check::across_managers(&fleets, &mut context.report);
        if is_all_read {
            check::missing_input::runners(&fleets, &placeholders, &mut context.report);
        }
    } else if context.report.errors() == 0 && empty_directories.is_empty() {
        let help = "name it with `-f`, or the rendered chart with `--manifests`";
        context.report.push(Diagnostic::general(Id::NoRunners, "no configuration was given", help));
    }
    model::silence(&fleets, &mut context.report);
    context.secrets.set_not_secret(&model::not_secret_in_all(&fleets));
    Loaded { stream, fleets, empty_directories, files, options: options.clone(), reach, outside }
}

/// Resolves and checks one manager's fleet, and again without them if some of the tenants' claims are faulty.
/// `faults` is `None` if no claim is to be left out.
fn checked_fleet(
    input: &mut Input,
    options: &Options,
    faults: Option<&mut Faults>,
    context: &mut Context,
) -> Fleet {
    let resolve_and_check = |input: &Input, context: &mut Context| {
        let fleet = resolve::fleet(input, options, context);
        check::run(&fleet, input, &context.sources, &mut context.report);
        if fleet.leaves_out_faulty_claims() {
            render::refuse_claims_that_do_not_fit(&fleet, &mut context.report);
        }
        fleet
    };
    let mut fleet = resolve_and_check(input, context);
    let Some(faults) = faults else { return fleet };
    while left_out::after_checking(input, &fleet, faults, context) {
        fleet = resolve_and_check(input, context);
    }
    for tenant in &mut fleet.tenants {
        tenant.left_out = faults.remove(&tenant.name.value).unwrap_or_default();
    }
    if fleet.is_stock && fleet.tenants.iter().any(|tenant| !tenant.left_out.is_empty()) {
        context.report.push(Diagnostic::general(
            Id::NoRunners,
            "every claim is left out",
            "correct one of them",
        ));
    }
    fleet
}

fn refuse_partial_input(
    fleet: &Fleet,
    input: &Input,
    request: &Request,
    purpose: Purpose,
    loader: &Loader<'_>,
    report: &mut Report,
) {
    let changes_something = matches!(purpose, Purpose::Deploy | Purpose::Sync);
    if changes_something {
        check::missing_input::environment(fleet, input, report);
    }
    if !request.claims.is_empty() {
        check::missing_input::directories_of_tenants(fleet, loader, report);
    } else if changes_something || (purpose == Purpose::Check && request.manifests.is_some()) {
        check::missing_input::claims(fleet, input, report);
    }
    // Another manager of this run has chosen to leave claims out.
    if matches!(purpose, Purpose::Deploy | Purpose::Plan) && !fleet.leaves_out_faulty_claims() {
        for tenant in fleet.tenants.iter().filter(|tenant| !tenant.left_out.is_empty()) {
            let help = "correct it, or set `faultyClaims: leaveOut` for this manager too";
            report.push(
                Diagnostic::new(Id::ClaimLeftOut, tenant.name.span, "the tenant has a faulty claim", help)
                    .into_error(),
            );
        }
    }
}

fn refuse_config_override(managers: &[Input], report: &mut Report) {
    for release in managers.iter().filter_map(|manager| manager.release.as_ref()) {
        if release.objects.is_some() && release.config_override.is_some() {
            let help = "move its `[[runners]]` to `runners.config` or a RunnerSet, which `runnermux import` writes for you, and unset it";
            report.add(Id::ConfigOverride, release.span, "the release uses `runners.configOverride`", help);
        }
    }
}

impl Loaded<'_> {
    /// Warns of each fleet that has no rendered chart and will outgrow its ConfigMap.
    pub fn estimate_sizes(&self, report: &mut Report) {
        if report.errors() > 0 {
            return;
        }
        for (fleet, index) in self.fleets.iter().zip(0..) {
            if !fleet.is_standalone && fleet.release().is_none_or(|release| release.objects.is_none()) {
                report.manager = Some(index);
                render::estimate_size(fleet, report);
            }
        }
        report.manager = None;
        model::silence(&self.fleets, report);
    }

    /// Renders into the stream, if there is one and nothing is wrong so far.
    pub fn render(&mut self, context: &mut Context) -> Option<&Stream> {
        self.render_without_digests(context)?;
        for (index, fleet) in self.fleets.iter().enumerate() {
            if let Some(digest) = self.files_digest(index, context) {
                render::files_digest::annotate(fleet, &digest, self.stream.as_mut()?, context);
            }
        }
        self.stream.as_ref()
    }

    /// This is enough to find every fault, and spares resolving each fleet a second time.
    pub fn render_without_digests(&mut self, context: &mut Context) -> Option<&Stream> {
        if context.report.errors() > 0 {
            return None;
        }
        let Self { stream, fleets, outside, reach, .. } = self;
        let stream = stream.as_mut()?;
        let mut evaluate = |file: &Sourced<Text>, objects: serde_json::Value, context: &mut Context| {
            let path = Path::new(&*file.value);
            outside.loader.check_trusted(path, file.span)?;
            // Read here too, so that a missing file is reported at the line that names it.
            files::read_configuration(outside.loader.files, &files::never_stdin(path), file.span)?;
            outside.jsonnet.run(path, reach, Some(objects), context)
        };
        render::render(fleets, stream, &mut evaluate, context);
        Some(stream)
    }

    /// The digest of what the files say about a fleet, if they say anything. It is the same with the
    /// chart and without.
    pub fn files_digest(&self, index: usize, context: &mut Context) -> Option<String> {
        let files = self.files.get(index).filter(|files| !files.sets.is_empty())?;
        // What is wrong with the files has been said, and what they cost has been counted.
        let kept = (std::mem::take(&mut context.report), std::mem::take(&mut context.budget));
        let fleet = resolve::fleet(files, &self.options, context);
        (context.report, context.budget) = kept;
        Some(render::files_digest::of(&fleet))
    }
}
