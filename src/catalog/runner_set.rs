//! The `RunnerSet` document, `runnermux/v1`.

use super::Shape::{self, Any, Bool, Checked, Choice, Either, Int, Keys, Kubernetes, List, Map, Table, Text};
use super::{Field, keys};
use crate::base::node::{Node, table};
use crate::base::units;

pub const API_VERSION: &str = "runnermux/v1";
pub const KIND: &str = "RunnerSet";

/// For the chart's `extraObjects`. No cluster knows its kind, so Helm stops unless runnermux takes it
/// out, and Helm's error quotes its name.
pub fn placeholder() -> Node {
    let metadata = table! { "name" => "deploy-this-release-with-runnermux" };
    table! { "apiVersion" => API_VERSION, "kind" => KIND, "metadata" => metadata, "spec" => Node::map() }
}

pub fn is_placeholder(object: &Node) -> bool {
    object.str_at("apiVersion") == Some(API_VERSION)
        && object.str_at("kind") == Some(KIND)
        && object.entries().all(|(field, value)| match &**field {
            "apiVersion" | "kind" | "metadata" => true,
            "spec" => value.is_empty(),
            _ => false,
        })
}

pub(super) const OBJECT_NAME: Shape =
    Checked(units::is_dns_name, "the name of an object: lower-case letters, digits, `-` and `.`");
pub(super) const DATA_KEY: Shape =
    Checked(units::is_data_key, "a key of a Secret: letters, digits, `-`, `_` and `.`");
pub(super) const DIRECTORY: Shape =
    Checked(|path| path.starts_with('/') && units::clean_path(path) != "/", "an absolute path below `/`");
pub(super) const IMAGE_PULL_POLICY: Shape = Choice(&["Always", "IfNotPresent", "Never"]);
pub(super) const SCOPE: Shape =
    Either(&Int(1), &Checked(is_gitlab_path, "an id, or a path such as `acme/web`"));
const NAMESPACE: Shape =
    Checked(units::is_dns_label, "a namespace: up to 63 lower-case letters, digits and `-`");
/// No step may be `..`, or a path could lead out of the group that it begins with.
fn is_gitlab_path(path: &str) -> bool {
    path.split('/').all(units::is_data_key)
}

const PATCH_TYPE: Field = Field::new(
    "type",
    Choice(&["strategic", "merge", "json"]),
    "Strategic merge (the default), JSON merge, or RFC 6902.",
);
const PATCH: Field = Field::new("patch", Any, "The patch, as data or as YAML text.");

const SECRET_REFERENCE: &[Field] = &[
    Field::new("secret", OBJECT_NAME, "The name of a Secret in the manager's namespace."),
    Field::new("key", DATA_KEY, "The key in it."),
];
const LITERAL: &[Field] =
    &[Field::new("value", Text, "The value itself. It is moved into a generated Secret.")];
const STORED: Shape = Table(&[SECRET_REFERENCE, LITERAL]);

pub const GITLAB: Shape = Table(&[&[
    Field::new("group", Either(&Int(1), &Text), "Manage the runner in this group: an id or a path."),
    Field::new("project", Either(&Int(1), &Text), "Manage the runner in this project: an id or a path."),
    Field::new("instance", Bool, "Manage the runner for the whole instance."),
    Field::new("tags", List(&Text), "The tags of the jobs that the runner takes."),
    Field::new("runUntagged", Bool, "Also take jobs that have no tags."),
    Field::new("protected", Bool, "Take only jobs of protected branches and tags."),
    Field::new("locked", Bool, "Keep other projects from enabling the runner."),
    Field::new("paused", Bool, "Take no jobs."),
    Field::new("maximumTimeout", Int(0), "The longest that a job may run, in seconds; 600 or more."),
    Field::new("description", Text, "The runner's description in GitLab."),
    Field::new("note", Text, "The runner's maintenance note in GitLab."),
]]);

pub const JOBS: Shape = Table(&[&[
    Field::new("timeout", Int(1), "Seconds after which a job's pod is ended, whatever the pipeline says."),
    Field::new("serviceDelay", Int(0), "Seconds that a job with services waits before its script."),
    Field::new(
        "dropLimits",
        Bool,
        "Remove the CPU and memory limits of a job's containers, unless they are enforced.",
    ),
    Field::new("sharedDirs", List(&DIRECTORY), "Directories that one job's containers share."),
    Field::new(
        "persistentDirs",
        List(&DIRECTORY),
        "Directories kept across jobs, on the volume of `spec.storage`.",
    ),
    Field::new("webTerminal", Bool, "Require the chart's session server, which web terminals need."),
]]);

const POD_PATCH: Shape = Table(&[&[
    Field::new("name", Text, "A stronger layer's patch of the same name replaces this one.").required(),
    PATCH_TYPE,
    PATCH,
    Field::new("$patch", Choice(&["delete"]), "Remove a weaker layer's patch of this name."),
]]);

pub const SHARE: Shape = Table(&[&[
    Field::new("weight", Int(1), "Its part of a full budget, beside the others' weights. By default 1."),
    Field::new("reserve", Int(0), "Slots of the budget that nobody else may take."),
]]);

const RUNNER_FIELDS: &[Field] = &[
    Field::new("enabled", Bool, "`false` leaves the runner out."),
    Field::new("paused", Bool, "`true` takes no new jobs, and keeps the runner in GitLab."),
    Field::new("use", List(&Text), "Profiles that lie just under this layer, later ones stronger."),
    Field::new("config", Keys(keys::runner), "The `[[runners]]` table, under gitlab-runner's own key names."),
    Field::new("template", Text, "The same as TOML text, with `%(key)s` and `%(key)d` filled from `params`."),
    Field::new("templateFile", Text, "A file that holds the template, relative to this one."),
    Field::new("params", Map(&Any), "Values for the placeholders of templates and profiles."),
    Field::new("token", STORED, "The authentication token. By default the key is the runner's slug."),
    Field::new(
        "registrationToken",
        STORED,
        "Register with a legacy registration token; `{}` is the chart's.",
    ),
    Field::new("secrets", Map(&STORED), "Settings read from Secrets, by config key or `environment.NAME`."),
    Field::new(
        "ca",
        Table(&[
            SECRET_REFERENCE,
            LITERAL,
            &[Field::new("configMap", OBJECT_NAME, "The name of a ConfigMap in the manager's namespace.")],
        ]),
        "The certificate of GitLab's CA. By default the key is `ca.crt`.",
    ),
    Field::new(
        "arch",
        Checked(units::is_label_value, "a node label's value, such as `arm64`"),
        "The nodes' architecture, which also chooses the helper image.",
    ),
    Field::new(
        "os",
        Choice(&["linux", "windows"]),
        "The nodes' operating system, which also chooses the helper image.",
    ),
    Field::new("pod", Kubernetes("Pod"), "The `metadata` and `spec` of a job's pod."),
    Field::new("podPatches", List(&POD_PATCH), "Patches on the `spec` of a job's pod."),
    Field::new("gitlab", GITLAB, "Settings that live in GitLab. With a scope, `sync` manages the runner."),
    Field::new("jobs", JOBS, "Ready-made behaviour for the runner's jobs."),
    Field::new("share", SHARE, "What it gets of `spec.budget`."),
];

/// The fields that any layer may hold.
pub const LAYER: Shape = Table(&[RUNNER_FIELDS]);
const NAME: Field =
    Field::new("name", Text, "The name that the manager shows. Its slug names files and Secret keys.");
/// `[runners.runnermux]` in a TOML section.
pub const SECTION_FIELDS: Shape = Table(&[&[NAME], RUNNER_FIELDS]);
const CLAIM: Field =
    Field::new("claim", Bool, "`true` says that this entry configures the claim of its name.");
const MATRIX: &[Field] = &[
    Field::new(
        "matrix",
        Map(&List(&Any)),
        "Makes one runner for each combination of these axes, which fill `%(axis)s` in every string.",
    ),
    Field::new(
        "exclude",
        List(&Map(&Any)),
        "Combinations to leave out. Each may name only some of the axes.",
    ),
];
pub const RUNNER: Shape = Table(&[&[NAME.required(), CLAIM], MATRIX, RUNNER_FIELDS]);

const MANAGER: Shape = Table(&[&[
    Field::new("image", Text, "The image of gitlab-runner."),
    Field::new("imagePullPolicy", IMAGE_PULL_POLICY, "When the kubelet pulls it."),
    Field::new("resources", Kubernetes("ResourceRequirements"), "Merged into the container's resources."),
    Field::new(
        "securityContext",
        Kubernetes("SecurityContext"),
        "Merged into the container's security context.",
    ),
    Field::new(
        "terminationGracePeriodSeconds",
        Int(0),
        "How long a stopping manager waits for its jobs. By default it covers the longest timeout.",
    ),
]]);

pub const REGISTRATION: Shape = Table(&[&[
    Field::new(
        "parallel",
        Int(1),
        "How many runners register at a time. By default 4, or fewer under a small memory limit.",
    ),
    Field::new("timeout", Int(1), "Seconds for one registration. By default 30."),
    Field::new("startupWait", Int(0), "Seconds that the manager waits for first tries. By default 20."),
    Field::new(
        "minReady",
        Either(&Int(0), &Choice(&["all"])),
        "How many runners make the pod ready. By default 1.",
    ),
]]);

pub const STORAGE: Shape = Table(&[&[
    Field::new(
        "claimName",
        Checked(units::is_dns_label, "the name of a claim: up to 63 lower-case letters, digits and `-`"),
        "A PersistentVolumeClaim that exists in each job namespace.",
    ),
    Field::new(
        "size",
        Checked(|size| units::quantity(size).is_some(), "a quantity such as `50Gi`"),
        "Generate a ReadWriteMany claim of this size in each job namespace.",
    ),
    Field::new("storageClass", OBJECT_NAME, "The storage class of the generated PersistentVolumeClaim."),
]]);

pub const MANIFEST_PATCH: Shape = Table(&[&[
    Field::new(
        "target",
        Table(&[&[
            Field::new("kind", Text, "The objects' kind.").required(),
            Field::new("name", Text, "Only the object of this name."),
            Field::new("namespace", Text, "Only objects in this namespace."),
        ]]),
        "The objects to patch.",
    ),
    PATCH_TYPE,
    PATCH,
    Field::new("jsonnet", Text, "A file that holds `function(objects)`, relative to this one."),
]]);

const TENANT_NAMESPACE: Shape = Table(&[&[
    Field::new("name", NAMESPACE, "The namespace's name."),
    Field::new(
        "create",
        Bool,
        "Generate it, with a service account for jobs that has no rights and no token.",
    ),
    Field::new(
        "podSecurity",
        Choice(&["privileged", "baseline", "restricted"]),
        "The Pod Security level that the generated namespace enforces.",
    ),
    Field::new(
        "quota",
        Map(&Either(
            &Int(0),
            &Checked(|amount| units::quantity(amount).is_some(), "a quantity such as `80Gi`"),
        )),
        "A ResourceQuota's `hard`. A job that does not fit waits.",
    ),
    Field::new(
        "isolate",
        Bool,
        "Generate a NetworkPolicy that lets no other namespace in but the manager's.",
    ),
]]);

pub const TENANT: Shape = Table(&[&[
    Field::new(
        "groups",
        List(&SCOPE),
        "The groups in which it may claim runners. A path covers all below it.",
    ),
    Field::new("projects", List(&SCOPE), "The projects in which it may claim runners, by id or by path."),
    Field::new("instance", Bool, "Let it claim runners for the whole instance."),
    Field::new("tags", List(&Text), "The tags that its claims may name. `*` stands for any text."),
    Field::new("profiles", List(&Text), "The profiles that a claim may choose."),
    Field::new("use", List(&Text), "The profiles that each of its claims gets."),
    Field::new(
        "maxJobs",
        Int(1),
        "The most jobs of all its runners. Without a budget it is split among them.",
    ),
    Field::new("share", SHARE, "What it gets of `spec.budget`."),
    Field::new("maxTimeout", Int(1), "The longest that one of its jobs may run, in seconds."),
    Field::new("dropLimits", Bool, "Let its claims drop the CPU and memory limits of their jobs."),
    Field::new("namespace", TENANT_NAMESPACE, "Where its jobs run."),
]]);

const BUDGET: Shape = Table(&[&[
    Field::new(
        "jobs",
        Int(1),
        "The most jobs that run at once, in all pods together. `concurrent` follows from it.",
    ),
    Field::new("image", Text, "runnermux's own image, from which the pod takes the broker."),
    Field::new("imagePullPolicy", IMAGE_PULL_POLICY, "When that image is pulled."),
]]);

pub const SPEC_FIELDS: &[Field] = &[
    Field::new(
        "target",
        Table(&[&[
            Field::new("name", OBJECT_NAME, "The Deployment's name."),
            Field::new("namespace", NAMESPACE, "The Deployment's namespace."),
        ]]),
        "The manager's Deployment. Needed when the stream holds several.",
    ),
    Field::new("global", Keys(keys::root), "Top-level keys of config.toml. They beat the chart's."),
    Field::new("budget", BUDGET, "An exact cap on jobs, which a broker in the manager's pod keeps."),
    Field::new(
        "allowedNamespaces",
        List(&NAMESPACE),
        "If present, jobs may run only here and in the manager's namespace.",
    ),
    Field::new("defaults", LAYER, "Runner fields that a runner may override."),
    Field::new("enforced", LAYER, "Runner fields that no runner may override."),
    Field::new("profiles", Map(&LAYER), "Named sets of runner fields, which a layer chooses with `use`.")
        .with_placeholders(),
    Field::new("runners", List(&RUNNER), "The runners."),
    Field::new(
        "tenants",
        Map(&TENANT),
        "The teams that may claim runners, each by its directory under `--claims`.",
    ),
    Field::new(
        "faultyClaims",
        Choice(&["fail", "leaveOut"]),
        "`leaveOut` deploys the other runners when a tenant's claim is faulty. By default nothing is deployed.",
    ),
    Field::new("manager", MANAGER, "Settings of the manager's own container and pod."),
    Field::new(
        "rollout",
        Choice(&["live", "restart"]),
        "By default the running manager takes up changes of runners. With `restart` each change replaces the pod.",
    ),
    Field::new("registration", REGISTRATION, "How the pod registers its runners."),
    Field::new("storage", STORAGE, "The volume behind `jobs.persistentDirs`."),
    Field::new(
        "rbac",
        Table(&[&[Field::new(
            "keep",
            Bool,
            "`false` lets Helm, Argo CD and Flux delete a generated Role with its last runner.",
        )]]),
        "The Roles that are generated in job namespaces.",
    ),
    Field::new(
        "patches",
        List(&MANIFEST_PATCH),
        "Patches on the rendered objects, applied last and in order.",
    ),
    Field::new(
        "notSecret",
        List(&Text),
        "Variables and keys whose values only look like credentials. They are neither moved nor masked.",
    ),
    Field::new("allow", List(&Text), "The ids of errors that refuse something which you really want."),
    Field::new("ignore", List(&Text), "The ids of warnings and notes to silence."),
    Field::new(
        "managed",
        Table(&[&[
            Field::new(
                "secret",
                OBJECT_NAME,
                "The Secret that holds managed tokens. By default `runnermux-managed-tokens`.",
            ),
            Field::new("owner", Text, "Marks this fleet's runners in GitLab. `sync` needs it."),
        ]]),
        "Runners that `sync` manages.",
    ),
];

const ENVIRONMENTS: Field = Field::new(
    "environments",
    Map(&Table(&[SPEC_FIELDS])),
    "Overlays chosen by `--env`. Runners are matched by name.",
);

pub(super) const HEAD: &[Field] = &[
    Field::new("apiVersion", Text, "The version of the format.").required(),
    Field::new("kind", Text, "The kind of document.").required(),
];
pub(super) const METADATA: Field =
    Field::new("metadata", Map(&Any), "A name, and anything that a host needs.");

pub const DOCUMENT: Shape = Table(&[
    HEAD,
    &[
        METADATA,
        Field::new("spec", Table(&[SPEC_FIELDS, &[ENVIRONMENTS]]), "The fleet."),
        Field::new("argsOneLiner", Text, "Further flags, for Kustomize's legacy form of plugin."),
    ],
]);

/// The fields that say where a runner's token comes from. A layer may give only one of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenField {
    Token,
    RegistrationToken,
    Group,
    Project,
    Instance,
}

impl TokenField {
    pub const ALL: [Self; 5] =
        [Self::Token, Self::RegistrationToken, Self::Group, Self::Project, Self::Instance];

    pub fn path(self) -> &'static str {
        match self {
            Self::Token => "token",
            Self::RegistrationToken => "registrationToken",
            Self::Group => "gitlab.group",
            Self::Project => "gitlab.project",
            Self::Instance => "gitlab.instance",
        }
    }

    /// The one that a layer gives, with its value. `instance: false` gives none.
    pub fn given_in(layer: &Node) -> Option<(Self, &Node)> {
        let mut given = Self::ALL.into_iter().filter_map(|field| Some((field, layer.at(field.path())?)));
        given.find(|(_, value)| value.as_bool() != Some(false))
    }
}

/// The runner fields that name a key of a Secret or a ConfigMap, as each entry of `secrets` does.
pub const REFERENCE_FIELDS: [&str; 3] = ["token", "registrationToken", "ca"];
