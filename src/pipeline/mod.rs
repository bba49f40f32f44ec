//! From paths to checked fleets, and from those to manifests. Every command but `setup` starts here.

mod loaded;
mod purpose;

use crate::base::context::Context;
use crate::base::diagnostic::{Diagnostic, Id};
use crate::discover::{self, Survey};
use crate::input::{self, Input, Read, Request};
use crate::model::{self, Fleet};
use crate::resolve::{self, Options, left_out};
use crate::{check, render};
pub use loaded::{Loaded, Outside};
pub use purpose::Purpose;

/// Finds the releases in a repository, and reads them with the stream and our own files.
pub fn read(request: &Request, outside: &mut Outside<'_>, context: &mut Context) -> Read {
    for path in &request.claims {
        outside.loader.mark_as_claims(path);
    }
    let survey = match request.has_manifests() {
        true => Survey::default(),
        false => discover::survey(&request.files, request.searches, &mut outside.loader, context),
    };
    let mut read = input::read(request, &survey.searched, &mut outside.loader, &*outside.jsonnet, context);
    read.managers.extend(survey.named);
    read.found.extend(survey.found);
    read
}

/// Reads, resolves and checks. What is wrong is in the report, and the fleets hold what could be made out.
pub fn load<'a>(
    request: &Request,
    options: &Options,
    purpose: Purpose,
    mut outside: Outside<'a>,
    context: &mut Context,
) -> Loaded<'a> {
    let read = read(request, &mut outside, context);
    resolve_and_check(read, request, options, purpose, outside, context)
}

/// The steps of [`load`] that come after reading.
pub fn resolve_and_check<'a>(
    mut read: Read,
    request: &Request,
    options: &Options,
    purpose: Purpose,
    outside: Outside<'a>,
    context: &mut Context,
) -> Loaded<'a> {
    let environment = options.environment.as_deref();
    let leaves_out = purpose.leaves_out_faulty_claims(&read, environment);
    let mut unreadable_claims = Vec::new();
    if leaves_out {
        unreadable_claims =
            left_out::after_reading(&mut read.sets, &read.managers, environment, &outside.loader, context);
    }
    // Otherwise a file that could not be read may be the one that seems to be missing.
    let is_all_read = context.report.errors() == 0;

    let Read { stream, managers, found, sets, placeholders, empty_directories, reach } = read;
    let inputs = resolve::assign(managers, found, sets, environment, context);
    let (mut fleets, mut files) = (Vec::new(), Vec::new());
    for (mut input, index) in inputs.into_iter().zip(0..) {
        context.report.manager = Some(index);
        input.left_out = left_out::of_its_tenants(&unreadable_claims, &input, environment);
        let fleet = checked_fleet(&mut input, options, leaves_out, context);
        purpose.refuse_partial_input(&fleet, &input, request, &outside.loader, &mut context.report);
        fleets.push(fleet);
        files.push(resolve::without_release(input));
    }
    context.report.manager = None;

    check::across_managers(&fleets, &mut context.report);
    if is_all_read {
        check::missing_input::runners(&fleets, &placeholders, &mut context.report);
    }
    if fleets.is_empty() && context.report.errors() == 0 && empty_directories.is_empty() {
        let help = "name it with `-f`, or the rendered chart with `--manifests`";
        context.report.push(Diagnostic::general(Id::NoRunners, "no configuration was given", help));
    }
    model::silence(&fleets, &mut context.report);
    context.secrets.set_not_secret(&model::not_secret_in_all(&fleets));
    Loaded { stream, fleets, empty_directories, files, options: options.clone(), reach, outside }
}

/// Resolves and checks one manager's fleet, and again each time that faulty claims are left out.
fn checked_fleet(input: &mut Input, options: &Options, leaves_out: bool, context: &mut Context) -> Fleet {
    loop {
        let (fleet, mut report) = resolve::fleet(input, options, context);
        check::run(&fleet, input, &context.sources, &mut report);
        if fleet.leaves_out_faulty_claims() {
            render::refuse_claims_that_do_not_fit(&fleet, &mut report);
        }
        if !leaves_out || !left_out::after_checking(input, &fleet, &report, context) {
            context.report.extend(report);
            return fleet;
        }
    }
}
