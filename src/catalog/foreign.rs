//! Other projects' resources that we read: runner claims, and the operator's `Runner` and `MultiRunner`.

use super::Shape::{self, Any, Bool, Checked, Choice, Int, Keys, Kubernetes, List, Map, Table, Text};
use super::runner_set::{DATA_KEY, DIRECTORY, HEAD, IMAGE_PULL_POLICY, METADATA, OBJECT_NAME};
use super::{Field, keys};
use crate::base::units;

pub const CLAIM_API_VERSION: &str = "gitlab-pipelines.svcs.puzl.cloud/v1";
pub const CLAIM_KIND: &str = "GitLabRunnerClaim";
/// Names the profiles that a claim chooses, with commas between them.
pub const USE_ANNOTATION: &str = "runnermux/use";
pub const OPERATOR_GROUP: &str = "gitlab.k8s.alekc.dev";

const fn field(name: &'static str, shape: Shape) -> Field {
    Field::new(name, shape, "")
}

const RUNNER_TYPE: Shape = Choice(&["project_type", "group_type", "instance_type"]);
const ACCESS_LEVEL: Shape = Choice(&["not_protected", "ref_protected"]);
const STATUS: Field = field("status", Any);

const CLAIM_SPEC: Shape = Table(&[&[
    field(
        "gitlab",
        Table(&[&[
            field("token", Text),
            field("runnerType", RUNNER_TYPE),
            field("groupId", Int(1)),
            field("projectId", Int(1)),
            field("tags", List(&Text)),
            field("protected", Bool),
            field("runUntaggedJobs", Bool),
        ]]),
    )
    .required(),
    field(
        "pipelines",
        Table(&[&[
            field("ultimateJobTimeout", Int(1)),
            field("delayOnStartForJobsWithServices", Int(0)),
            field("enableInteractiveWebTerminal", Bool),
            field("resources", Table(&[&[field("dropContainerResourceLimits", Bool)]])),
            field("sharedMountPoints", List(&DIRECTORY)),
            field("sharedPersistentMountPoints", List(&DIRECTORY)),
        ]]),
    ),
    field("runner", Any),
]]);

pub const CLAIM_NAME: Shape =
    Checked(units::is_dns_label, "a claim's name: up to 63 lower-case letters, digits and inner `-`");
pub const CLAIM: Shape = Table(&[HEAD, &[METADATA.required(), field("spec", CLAIM_SPEC).required(), STATUS]]);

const KEY_REFERENCE: &[Field] = &[field("name", OBJECT_NAME).required(), field("key", DATA_KEY)];
const TOKEN: Shape = Table(&[&[
    field("value", Text),
    field("secret_key_ref", Table(&[KEY_REFERENCE, &[field("optional", Bool)]])),
]]);

const SERVER_SETTINGS: &[Field] = &[
    field("description", Text),
    field("paused", Bool),
    field("locked", Bool),
    field("run_untagged", Bool),
    field("tag_list", List(&Text)),
    field("maximum_timeout", Int(0)),
    field("maintenance_note", Text),
];

const CREATE_OPTIONS: Shape = Table(&[
    SERVER_SETTINGS,
    &[
        field("runner_type", RUNNER_TYPE).required(),
        field("group_id", Int(1)),
        field("project_id", Int(1)),
        field("access_level", ACCESS_LEVEL),
    ],
]);

const REGISTRATION_CONFIG: Shape = Table(&[
    SERVER_SETTINGS,
    &[
        field("token", Text),
        field("token_secret", OBJECT_NAME),
        field("info", Map(&Any)),
        field("active", Bool),
        field("accessLevel", ACCESS_LEVEL),
    ],
]);

/// The operator's later releases put these on a runner or on a whole `MultiRunner`.
const CAPS: &[Field] = &[field("limit", Int(0)), field("request_concurrency", Int(0))];

const ENTRY: &[Field] = &[
    field(
        "authentication",
        Table(&[&[
            field("token", TOKEN),
            field("access_token", TOKEN),
            field("create_options", CREATE_OPTIONS),
        ]]),
    ),
    field("registration_config", REGISTRATION_CONFIG),
    field("executor_config", Keys(keys::kubernetes)),
    field("environment", List(&Text)),
];

const MANAGER: &[Field] = &[
    field("gitlab_instance_url", Text),
    field("concurrent", Int(1)),
    field("check_interval", Int(3)),
    field("log_level", Choice(&["panic", "fatal", "error", "warning", "info", "debug"])),
    field("log_format", Choice(&["runner", "text", "json"])),
    field("runner_image", Text),
    field("runner_image_pull_policy", IMAGE_PULL_POLICY),
    field("runner_resources", Kubernetes("ResourceRequirements")),
    field("runner_security_context", Kubernetes("SecurityContext")),
    field("runner_termination_grace_period_seconds", Int(0)),
    field(
        "caCertificate",
        Table(&[&[
            field("value", Text),
            field("secretKeyRef", Table(&[KEY_REFERENCE])),
            field("configMapKeyRef", Table(&[KEY_REFERENCE])),
        ]]),
    ),
];

const ENTRIES: &[Field] = &[
    field("sentry_dsn", Text),
    field("entries", List(&Table(&[&[field("name", Text).required()], ENTRY, CAPS]))).required(),
];

pub const RUNNER: Shape =
    Table(&[HEAD, &[METADATA.required(), field("spec", Table(&[MANAGER, ENTRY, CAPS])).required(), STATUS]]);
pub const MULTI_RUNNER: Shape =
    Table(&[HEAD, &[METADATA, field("spec", Table(&[MANAGER, ENTRIES, CAPS])).required(), STATUS]]);
