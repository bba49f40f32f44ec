//! No secret leaves a Secret.

use base64::Engine;

use crate::support::fleet::*;
use crate::support::{Output, Sandbox};

/// It has no prefix that would give it away.
const SECRET: &str = "Zq8xW3vK9pLm2RtY7uNb";
const COMMANDS: [&[&str]; 9] = [
    &["check"],
    &["check", "--format=json"],
    &["check", "--format=gitlab"],
    &["explain"],
    &["explain", "--pod"],
    &["diff"],
    &["import"],
    &["export"],
    &["export", "--format=flux"],
];

fn encoded() -> String {
    base64::engine::general_purpose::STANDARD.encode(SECRET)
}

#[track_caller]
fn assert_silent(text: &str) {
    assert!(!text.contains(&SECRET[4..12]) && !text.contains(&encoded()[4..16]), "{text}");
}

/// Runs every command that prints, and returns what `render` did.
#[track_caller]
fn run_all(name: &str, content: &str, chart: &str) -> Output {
    let sandbox = Sandbox::new();
    sandbox.write(name, content.replace("@", SECRET));
    let run = |command: &[&str]| {
        sandbox.runnermux(&[command, &["-f", name, "--manifests=-"]].concat(), chart.replace("@", SECRET))
    };
    COMMANDS.map(run).iter().for_each(|output| assert_silent(&format!("{}{}", output.stdout, output.stderr)));
    let rendered = run(&["render"]);
    assert_silent(&rendered.stderr);
    rendered
}

#[track_caller]
fn assert_moved(output: Output) -> Rendered {
    let rendered = Rendered::of(output);
    rendered
        .objects
        .iter()
        .filter(|object| object["kind"] != "Secret")
        .for_each(|object| assert_silent(&object.to_string()));
    let secret = rendered.all("Secret")[0];
    assert_eq!(secret["metadata"]["name"], "runner-gitlab-runner-runnermux");
    assert!(secret["data"].as_object().unwrap().values().any(|value| *value == encoded()), "{secret}");
    assert!(rendered.stderr.contains("warning[literal-secret]"));
    rendered
}

#[test]
fn a_literal_in_a_runner_set_is_moved_into_a_secret() {
    let fields = [
        ("token: {value: @}", "token /runnermux/secrets/runner-gitlab-runner-runnermux/a.token"),
        ("config: {token: @}", "token /"),
        ("registrationToken: {value: @}", "registration-token /"),
        ("config: {cache: {s3: {secretkey: @}}}", "key SecretKey /"),
        ("config: {cache: {azure: {AccountKey: @}}}", "key AccountKey /"),
        ("config: {environment: [A=1, NPM_TOKEN=@]}", "expanded-variable NPM_TOKEN /"),
        ("config: {environment: [DB_PASS=@]}", "expanded-variable DB_PASS /"),
        ("config: {environment: [SSH_KEY=@]}", "expanded-variable SSH_KEY /"),
        ("secrets: {environment.ANY: {value: @}}", "variable ANY /"),
        ("params: {p: @}, template: 'cache.s3.SecretKey = \"%(p)s\"'", "key SecretKey /"),
    ];
    for (field, line) in fields {
        let rendered =
            assert_moved(run_all("set.yaml", &set(&format!("runners: [{{name: a, {field}}}]")), &chart()));
        let lines = [rendered.settings("a"), rendered.secrets("a")].concat();
        assert!(lines.iter().any(|setting| setting.starts_with(line)), "{field}: {lines:?}");
    }
}

#[test]
fn a_literal_in_the_charts_output_is_moved_into_a_secret() {
    let empty = set("{}");
    let sections = "[[runners]]\nname = \"a\"\ntoken = \"@\"\n# token = \"@\"\n[[runners]]\nname = \"b\"\ncache.gcs.PrivateKey = '''\n@\n@'''\n";
    assert_moved(run_all("set.yaml", &empty, &chart_with_config(sections)));
    let stock = assert_moved(run_all(
        "set.yaml",
        &empty,
        &chart_with_config("[[runners]]\ncache.s3.SecretKey = \"@\"\n"),
    ));
    assert!(
        stock.secrets("default").iter().any(|line| line.starts_with("key SecretKey "))
            && stock.unset("default").is_empty()
    );
    let variable =
        assert_moved(run_all("set.yaml", &empty, &with_variables(&chart(), &[("CACHE_S3_SECRET_KEY", "@")])));
    assert_eq!(
        variable.pod()["spec"]["containers"][0]["env"][2]["valueFrom"]["secretKeyRef"]["key"],
        "variable.CACHE_S3_SECRET_KEY"
    );
    let by_variable =
        chart_with_config("[[runners]]\nname = \"a\"\ntoken = \"$A_TOKEN\"\n[[runners]]\nname = \"b\"\n");
    assert_moved(run_all("set.yaml", &empty, &with_variables(&by_variable, &[("A_TOKEN", "@")])));
    assert_moved(run_all(
        "set.yaml",
        &empty,
        &(chart() + "---\n" + &set("runners: [{name: a, token: {value: @}}]")),
    ));
}

#[test]
fn a_misspelt_or_misplaced_credential_reaches_no_output() {
    for line in [
        "cache.s3.SecretKy = \"@\"",
        "cache.SecretKey = \"@\"",
        "tokn = \"@\"",
        "environments = [\"API_TOKEN=@\"]",
        "cahce.s3.secret_key = \"@\"",
    ] {
        let in_a_fleet = run_all("config.toml", &format!("[[runners]]\nname = \"a\"\n{line}\n"), &chart());
        assert_silent(&in_a_fleet.refused());
        assert_silent(
            &run_all("set.yaml", &set("{}"), &chart_with_config(&format!("[[runners]]\n{line}\n"))).ok(),
        );
    }
}

#[test]
fn a_broken_line_does_not_show_its_secret() {
    let toml = [
        "token = \"@",
        "token = @",
        "token \"@\"",
        "\"@\"",
        "@=",
        "SecretKey = '''\nx\n@\\q\u{1}",
        "token = \"@\"\ntoken = \"@\"",
        "x = { token = \"@\", y }",
    ];
    for lines in toml {
        let config = format!("[[runners]]\n{lines}\n");
        run_all("config.toml", &config, &chart()).refused();
        run_all("set.yaml", &set("{}"), &chart_with_config(&config)).refused();
    }
    let yaml = [
        "token: {value: \"@}",
        "token: @",
        "token:\n    @",
        "token: {valeu: @}",
        "token: {value: [@]}",
        "tokn: @",
        "token:\n    value: @: x",
        "token: {value: *@}",
        "token: {@}",
        "token: {value:@}",
        "config: {cache: {s3: {SecretKey:@}}}",
        "token: {key: glrt-@}",
        "token: {secret: @}",
    ];
    for lines in yaml {
        run_all("set.yaml", &set(&format!("runners:\n- name: a\n  {lines}")), &chart()).refused();
    }
    run_all("fleet.jsonnet", "{ token: { value: '@' } oops }", &chart()).refused();
    run_all("fleet.jsonnet", "local a = '@'; { b: a.c }", &chart()).refused();
}

#[test]
fn a_mistake_beside_a_secret_does_not_show_it() {
    let message =
        run_all("set.yaml", &set("runners: [{name: a, token: {value: @}, config: {limit: many}}]"), &chart())
            .refused();
    assert!(message.contains("limit: many"), "{message}");
}

#[test]
fn diff_masks_every_value_of_a_secret() {
    let stream = format!(
        "{}---\napiVersion: v1\nkind: Secret\nmetadata: {{name: other}}\ndata: {{a: {}, b: eA==}}\n",
        chart(),
        encoded()
    );
    let diff =
        with_spec(&["diff"], "patches: [{target: {kind: Secret}, patch: {data: {b: eQ==}}}]", &stream).ok();
    assert_silent(&diff);
    assert!(
        diff.contains("+  b: \"******** (changed)\"")
            && diff.contains("+++ b/Deployment/ci/runner-gitlab-runner"),
        "{diff}"
    );
}

#[test]
fn a_literal_certificate_is_stored_once_and_mounted() {
    let rendered = render("defaults: {ca: {value: CERTIFICATE}}\nrunners: [{name: a}, {name: b}]");
    let path = "/runnermux/secrets/runner-gitlab-runner-runnermux/a.ca.crt";
    assert!(["a", "b"].iter().all(|slug| rendered.secrets(slug) == [format!("file tls-ca-file {path}")]));
    assert_eq!(rendered.all("Secret")[0]["data"], serde_json::json!({"a.ca.crt": "Q0VSVElGSUNBVEU="}));
    assert_eq!(rendered.stderr, "");
}

#[test]
fn a_credential_that_cannot_be_moved_is_reported_and_shown_by_no_command() {
    let fields = [
        "config: {pre_build_script: 'export API_TOKEN=@'}",
        "config: {environment: ['api-token=@']}",
        "pod: {spec: {containers: [{name: build, env: [{name: DB_PASSWORD, value: @}]}]}}",
    ];
    for field in fields {
        let rendered = run_all("set.yaml", &set(&format!("runners: [{{name: a, {field}}}]")), &chart());
        assert!(rendered.refused().contains("error[unmovable-secret]"), "{field}");
    }
    let stock = chart_with_config("[[runners]]\npre_build_script = \"export API_TOKEN=@\"\n");
    assert!(run_all("set.yaml", &set("{}"), &stock).stderr.contains("warning[unmovable-secret]"));
    let unused = "defaults: {template: 'cache.s3.SecretKey = \"%(k)s\"', params: {k: ''}}\nenvironments: {prod: {defaults: {params: {k: @}}}}";
    assert!(run_all("set.yaml", &set(unused), &chart()).refused().contains("missing-environment"));
}

#[test]
fn a_password_with_punctuation_is_masked_and_a_common_word_garbles_nothing() {
    let config =
        "[[runners]]\n[runners.runnermux.secrets]\n\"environment.DB\" = { value = \"p@ss!w0rd#42\" }\n";
    assert!(!with_spec(&["diff"], "{}", &chart_with_config(config)).ok().contains("w0rd"));
    let explained = with_spec(
        &["explain"],
        "runners: [{name: postgres, config: {environment: [POSTGRES_PASSWORD=postgres]}}]",
        &chart(),
    )
    .ok();
    assert!(explained.contains("runner postgres\n") && !explained.contains("=postgres"), "{explained}");
    let references = "runners: [{name: a, config: {environment: ['NPM_TOKEN=Bearer ${CI_JOB_TOKEN}', VAULT_TOKEN=$A$B, CACHE_KEY=main, TOKEN_FILE=x]}}]";
    assert_eq!(render(references).stderr, "");
}
