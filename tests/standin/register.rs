//! `register`: flags beat variables, and the template fills only what is still zero.

use serde_json::json;
use toml::{Table, Value};

use crate::api::Api;
use crate::config::{self, text};
use crate::keys::{KEYS, Kind};
use crate::{Flags, fatal, log, time};

pub fn register(flags: &Flags) {
    let mut runner = from_variables(flags);
    let server = server_settings(flags);
    if !["", "not_protected", "ref_protected"].contains(&server["access_level"].as_str().unwrap()) {
        fatal("PANIC", "Given access-level is not valid.");
    }
    if let Some(path) = flags.get("template-config", "TEMPLATE_CONFIG_FILE") {
        match template(&path) {
            Ok(template) => fill(&mut runner, template),
            Err(error) => fatal(
                "FATAL",
                &format!("Could not handle configuration merging from template file error={error:?}"),
            ),
        }
    }
    let mut config = flags.load();
    if text(&runner, "url").is_empty() {
        fatal("PANIC", "The url needs to be entered");
    }

    let registration_token = flags.get("registration-token", "REGISTRATION_TOKEN").unwrap_or_default();
    let mut api = Api::of(&runner, &config);
    let known_to_gitlab = api.token.is_empty() || api.is_glrt();
    let answer = if known_to_gitlab {
        if api.token.is_empty() {
            registration_token.trim().clone_into(&mut api.token);
        }
        obtain(&mut api, server, &registration_token, text(&runner, "name").trim())
    } else {
        if api.verify().is_none() {
            fatal("PANIC", "Failed to verify the runner. You may be having network problems.");
        }
        json!({"id": 0})
    };
    runner.insert("id".into(), answer["id"].as_i64().unwrap().into());
    runner.insert("token".into(), api.token.as_str().into());
    runner.insert(
        "token_obtained_at".into(),
        if known_to_gitlab { time::today() } else { time::date(time::NEVER) },
    );
    runner.insert(
        "token_expires_at".into(),
        time::date(answer["token_expires_at"].as_str().unwrap_or(time::NEVER)),
    );

    // Only now, after GitLab has done its part.
    if let Err(problem) = check_executor(&mut runner) {
        if known_to_gitlab && !switch(flags, "leave-runner", "REGISTER_LEAVE_RUNNER", false) {
            api.unregister();
        }
        fatal("PANIC", problem);
    }
    config.runners.push(runner);
    config.save();
    log("", "Runner registered successfully.");
}

fn obtain(
    api: &mut Api,
    mut server: serde_json::Value,
    registration_token: &str,
    name: &str,
) -> serde_json::Value {
    if api.token.is_empty() {
        fatal("PANIC", "The registration-token needs to be entered");
    }
    if api.is_glrt() {
        let untouched = json!({
            "tag_list": "", "locked": true, "run_untagged": false, "access_level": "", "paused": false,
            "maximum_timeout": null, "maintenance_note": "",
        });
        if server != untouched && registration_token != api.token {
            fatal("FATAL", "Runner configuration other than name and executor configuration is reserved");
        }
        let answer = api.verify().filter(|answer| answer["id"].is_u64());
        return answer.unwrap_or_else(|| fatal("PANIC", "Failed to verify the runner."));
    }
    server["description"] = json!(name);
    if server["tag_list"] == "" {
        server["run_untagged"] = json!(true);
    }
    let reply = api.call("POST", "runners", server);
    if reply.code != 201 {
        let verdict = if reply.code == 403 { "forbidden (check registration token)" } else { "failed" };
        api.report("ERROR", &format!("Registering runner... {verdict}"), &reply);
        fatal("PANIC", "Failed to register the runner.");
    }
    api.report("", "Registering runner... succeeded", &reply);
    reply.body["token"].as_str().unwrap().clone_into(&mut api.token);
    reply.body
}

fn check_executor(runner: &mut Table) -> Result<(), &'static str> {
    let executor = text(runner, "executor");
    if !["kubernetes", "docker", "shell", "custom", "instance", "ssh"].contains(&executor.as_str()) {
        return Err("Invalid executor specified");
    }
    for table in ["kubernetes", "docker", "custom", "ssh", "machine", "parallels", "virtualbox", "referees"] {
        if table != executor {
            runner.remove(table);
        }
    }
    let image = runner.get("docker").and_then(|docker| docker.get("image"));
    if executor == "docker" && image.is_none_or(is_zero) {
        return Err("The docker-image needs to be entered");
    }
    Ok(())
}

fn server_settings(flags: &Flags) -> serde_json::Value {
    let string = |flag, variable| flags.get(flag, variable).unwrap_or_default();
    let timeout = flags.get("maximum-timeout", "REGISTER_MAXIMUM_TIMEOUT");
    json!({
        "tag_list": string("tag-list", "RUNNER_TAG_LIST"),
        "locked": switch(flags, "locked", "REGISTER_LOCKED", true),
        "run_untagged": switch(flags, "run-untagged", "REGISTER_RUN_UNTAGGED", false),
        "access_level": string("access-level", "REGISTER_ACCESS_LEVEL"),
        "paused": switch(flags, "paused", "REGISTER_PAUSED", false),
        "maximum_timeout": timeout.map(|value| number("maximum-timeout", &value)).filter(|&value| value != 0),
        "maintenance_note": string("maintenance-note", "REGISTER_MAINTENANCE_NOTE"),
    })
}

fn switch(flags: &Flags, flag: &str, variable: &str, default: bool) -> bool {
    flags.get(flag, variable).map_or(default, |value| boolean(flag, &value))
}

/// Empty is true.
fn boolean(flag: &str, value: &str) -> bool {
    value.is_empty() || value.parse().unwrap_or_else(|_| usage_error(flag, value))
}

fn number(flag: &str, value: &str) -> i64 {
    value.parse().unwrap_or_else(|_| usage_error(flag, value))
}

/// The help shows each variable's value as its flag's default.
fn usage_error(flag: &str, value: &str) -> ! {
    let options: String =
        std::env::vars().map(|(name, value)| format!("   (default: {value:?}) [${name}]\n")).collect();
    crate::print(&format!("Incorrect Usage.\n\nOPTIONS:\n{options}"));
    fatal("FATAL", &format!("could not parse {value} as value for flag {flag}: invalid syntax"))
}

fn from_variables(flags: &Flags) -> Table {
    let hostname = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let mut runner = Table::new();
    runner.insert("name".into(), flags.get("name", "RUNNER_NAME").unwrap_or(hostname).trim().into());
    runner.insert("url".into(), flags.get("url", "CI_SERVER_URL").unwrap_or_default().into());
    runner.insert("token".into(), flags.get("token", "CI_SERVER_TOKEN").unwrap_or_default().into());
    for (variable, value) in std::env::vars() {
        let Some(key) = KEYS.iter().find(|key| key.variable == variable) else { continue };
        let Some(path) = key.path.strip_prefix("runners.") else { continue };
        let flag = path.replace(['.', '_'], "-");
        let value = match key.kind {
            Kind::Integer => number(&flag, &value).into(),
            Kind::Boolean => boolean(&flag, &value).into(),
            // Even an empty variable makes a list, which hides the template's.
            Kind::List => vec![value].into(),
            Kind::Map => {
                let pairs = value.split(',').filter_map(|pair| pair.split_once([':', '=']));
                Value::Table(pairs.map(|(key, value)| (key.to_owned(), value.into())).collect())
            }
            Kind::Text => value.into(),
        };
        let nested =
            path.rsplit('.').fold(value, |inner, name| Table::from_iter([(name.to_owned(), inner)]).into());
        fill(&mut runner, nested.as_table().unwrap().clone());
    }
    runner
}

fn template(path: &str) -> Result<Table, String> {
    let (_, runners) = config::decode(&std::fs::read_to_string(path).unwrap_or_default())?;
    let [mut runner] = <[Table; 1]>::try_from(runners)
        .map_err(|_| "configuration template must contain exactly one [[runners]] entry")?;
    runner.remove("token");
    Ok(runner)
}

fn fill(table: &mut Table, weaker: Table) {
    for (key, value) in weaker {
        match (table.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(weaker)) => fill(inner, weaker),
            (Some(present), _) if !is_zero(present) => {}
            (_, value) => drop(table.insert(key, value)),
        }
    }
}

fn is_zero(value: &Value) -> bool {
    value.as_str() == Some("") || value.as_integer() == Some(0) || value.as_bool() == Some(false)
}
