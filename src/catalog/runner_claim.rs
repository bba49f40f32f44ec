//! The `RunnerClaim` document, in which a team asks for one runner.

use super::foreign::CLAIM_NAME;
use super::runner_set::{DIRECTORY, HEAD, SCOPE};
use super::shape::Shape::{Any, Bool, Int, List, Map, Table, Text};
use super::shape::{Field, Shape};

pub const KIND: &str = "RunnerClaim";

const METADATA: Shape = Table(&[&[
    Field::new("name", CLAIM_NAME, "The runner's name. A tenant's name is put before it.").required(),
    Field::new("labels", Map(&Any), "For your own tools."),
    Field::new("annotations", Map(&Any), "For your own tools."),
]]);

const SPEC: Shape = Table(&[&[
    Field::new("group", SCOPE, "The group in which the runner is created: an id or a path."),
    Field::new("project", SCOPE, "The project in which the runner is created: an id or a path."),
    Field::new("instance", Bool, "Create the runner for the whole instance."),
    Field::new("tags", List(&Text), "The tags of the jobs that it takes."),
    Field::new("runUntagged", Bool, "Also take jobs that have no tags."),
    Field::new("protected", Bool, "Take only jobs of protected branches and tags."),
    Field::new("use", List(&Text), "Profiles, from those that the platform offers the tenant."),
    Field::new("limit", Int(1), "The most jobs that it runs at once."),
    Field::new("timeout", Int(1), "Seconds after which a job is ended, whatever its pipeline says."),
    Field::new("serviceDelay", Int(0), "Seconds that a job with services waits. By default 30."),
    Field::new("dropLimits", Bool, "Remove the CPU and memory limits of a job's containers."),
    Field::new("sharedDirs", List(&DIRECTORY), "Directories that one job's containers share."),
    Field::new("persistentDirs", List(&DIRECTORY), "Directories that are kept across jobs."),
    Field::new("webTerminal", Bool, "Require the chart's session server."),
]]);

pub const DOCUMENT: Shape = Table(&[
    HEAD,
    &[
        Field::new("metadata", METADATA, "Its name.").required(),
        Field::new("spec", SPEC, "The runner that is asked for.").required(),
    ],
]);
