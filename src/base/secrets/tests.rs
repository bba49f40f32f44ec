use serde_json::json;

use super::*;
use crate::base::node::Node;
use crate::base::source::{Sources, Span};

fn knowing(document: serde_json::Value) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.learn(&document.into());
    secrets
}

#[test]
fn a_credential_that_was_read_is_masked_wherever_it_turns_up() {
    let secrets =
        knowing(json!({"token": "s3cr3t-value", "environment": ["DB_PASSWORD=a b! c", "LEVEL=debug-1"]}));
    assert_eq!(
        secrets.mask("got `s3cr3t-value`, xa b! cx and debug-1"),
        "got `********`, x********x and debug-1"
    );
}

#[test]
fn a_phrase_that_is_learnt_late_is_masked_too() {
    let mut secrets = knowing(json!({"password": "one two!"}));
    assert_eq!(secrets.mask("one two! six ten!"), "******** six ten!");
    secrets.add(&"six ten!".into());
    assert_eq!(secrets.mask("one two! six ten!"), "******** ********");
}

#[test]
fn a_gitlab_token_is_masked_unseen_and_a_common_word_never() {
    let secrets = knowing(json!({"password": "postgres"}));
    assert_eq!(secrets.mask("acme-glrt-abc for postgres"), "******** for postgres");
}

#[test]
fn a_tree_keeps_references_and_loses_values() {
    let tree = json!({
        "token": {"secret": "tokens", "key": "a", "value": "x"},
        "env": [{"name": "API_TOKEN", "value": "abc"}, {"name": "MODE", "value": "abc"}],
        "environment": ["NPM_TOKEN=abc", "NPM_TOKEN_FILE=/a", "OTHER_TOKEN=$NPM_TOKEN"],
    });
    let expected = json!({
        "token": {"secret": "tokens", "key": "a", "value": MASK},
        "env": [{"name": "API_TOKEN", "value": MASK}, {"name": "MODE", "value": "abc"}],
        "environment": ["NPM_TOKEN=********", "NPM_TOKEN_FILE=/a", "OTHER_TOKEN=$NPM_TOKEN"],
    });
    assert_eq!(mask_tree(&tree.into(), "", &[]).to_json(), expected);
}

#[test]
fn all_data_of_a_secret_is_masked() {
    let masked =
        |kind: &str| mask_tree(&Node::from(json!({"kind": kind, "data": {"a": "b"}})), "", &[]).to_json();
    assert_eq!([&masked("Secret")["data"]["a"], &masked("ConfigMap")["data"]["a"]], [MASK, "b"]);
}

#[test]
fn a_document_loses_only_its_credentials() {
    let text = "limit = 1\nSecretKey = \"\"\"\nabc\n\"\"\"\nurl = \"https://me:pw@host\"\n";
    assert_eq!(
        mask_document(text),
        "limit = 1\nSecretKey = \"\"\"********\"\"\"\nurl = \"https://me:********@host\"\n"
    );
}

#[test]
fn a_doubtful_line_shows_only_known_words_and_the_parsed_place() {
    let mut sources = Sources::default();
    let span = Span::new(sources.add("file", "tokn = \"žabc\" # limit".to_owned()), 0..4);
    let excerpt = |is_place_parsed: bool| {
        let is_known_word = |word: &str| word == "limit";
        let caution = Caution {
            is_doubtful: true,
            has_unknown_field: false,
            is_place_parsed,
            is_program: false,
            is_known_word,
        };
        Secrets::default().excerpt(&sources.line(span).unwrap(), span, caution).text
    };
    assert_eq!([excerpt(true), excerpt(false)], ["tokn = \"****\" # limit", "**** = \"****\" # limit"]);
}

#[test]
fn a_quote_hides_what_was_sent_and_what_looks_like_a_token() {
    let token = Redacted::token(" s3cr3t\n").unwrap();
    let text = "sent s3cr3t (czNjcjN0),\n\u{1b}\"acme-glrt-a_b.01.c\" and glpat-x";
    assert_eq!(quote(text, &[&token]), "sent [hidden] ([hidden]), \"[hidden]\" and [hidden]");
    assert_eq!(format!("{token:?}"), MASK);
}

#[test]
fn a_token_at_the_end_of_a_long_quote_leaves_no_part_behind() {
    let line =
        quote(&format!("{} qqqqqqqqqqqq and more", "é".repeat(394)), &[&Redacted::new("qqqqqqqqqqqq")]);
    assert!(line.ends_with("...") && !line.contains('q'), "{line}");
}

#[test]
fn any_text_can_be_searched() {
    let pieces = "token password Bearer name value login curl echo mysql -p -u --password-stdin = : > < \" ' \"\"\" \\ \
        :// @ @tcp( $ ( { | ; & é glrt- ghp_ Zq8xW3vK9pLm2RtY7uNb -----BEGIN PRIVATE KEY----- -----END";
    let pieces: Vec<&str> = pieces.split(' ').chain([" ", " ", " ", "\n", "\u{a0}"]).collect();
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..5000 {
        let text: String = (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let places = scan::credentials(&text, &["token".into()]);
        assert!(places.iter().all(|place| text.get(place.clone()).is_some()), "{text:?}");
        assert!(places.windows(2).all(|pair| pair[0].end < pair[1].start), "{text:?}");
    }
}
