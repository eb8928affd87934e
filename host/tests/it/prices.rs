//! `prices`, and `prices update` against a server of the test's own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use crate::support::*;

fn entry(provider: &str, input: f64, output: f64) -> Value {
    json!({
        "litellm_provider": provider, "mode": "chat", "max_input_tokens": 500_000,
        "input_cost_per_token": input / 1e6, "output_cost_per_token": output / 1e6,
    })
}

/// A catalog in LiteLLM's format, in which `gpt-5.5` costs 7 and not 5.
fn published() -> Value {
    let mut catalog = json!({
        "sample_spec": {"input_cost_per_token": "what a token costs"},
        "gpt-5.5": entry("openai", 7.0, 30.0),
        "gpt-9-nova": entry("openai", 3.0, 9.0),
        "gpt-5.3-codex-spark": entry("openai", 1.0, 1.0),
        "claude-opus-4-6": entry("anthropic", 5.0, 25.0),
        "claude-sonnet-5": entry("anthropic", 2.0, 10.0),
        "gemini/gemini-3.8-flash": entry("gemini", 1.5, 7.5),
    });
    for number in 0..120 {
        catalog[format!("xai/grok-{number}-test")] = entry("xai", 1.0, 2.0);
    }
    catalog
}

fn reply(body: impl ToString) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// Runs `prices update` against a server that sends `reply` and hangs up.
fn update(home: &Home, reply: String) -> Output {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "http://{}/prices.json?token=hush",
        server.local_addr().unwrap()
    );
    home.configure(json!({"pricing": {"catalog_url": url}}));
    std::thread::spawn(move || {
        let (mut client, _) = server.accept().unwrap();
        let lines = BufReader::new(&client).lines().map(Result::unwrap);
        lines.take_while(|line| !line.is_empty()).for_each(drop);
        // The client hangs up on a reply that is too large.
        client.write_all(reply.as_bytes()).ok();
    });
    home.run(&["prices", "update"])
}

fn update_to(home: &Home, catalog: &Value) -> String {
    let output = update(home, reply(catalog));
    assert_eq!(output.code, 0, "{}", output.err);
    output.out
}

fn stored(home: &Home) -> PathBuf {
    home.codex.join("discord-presence/prices.tsv")
}

fn listing(home: &Home, id: &str) -> Value {
    home.json(&["prices", id, "--json"])["models"][0].take()
}

fn input_rate(home: &Home, id: &str) -> Value {
    listing(home, id)["rates"]["input"].take()
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn rates_are_shown_with_their_source_and_date() {
    let home = Home::new();
    let all = words(&home.ok(&["prices"]));
    assert!(all.contains("gpt-5.5 5 0.5 - 30"), "{all}");
    assert!(all.contains("built in, from LiteLLM"), "{all}");
    let one = words(&home.ok(&["prices", "azure/gpt-5.5-2026-04-23"]));
    assert!(
        one.contains("standard, input over 272000 10 1 - 45"),
        "{one}"
    );
    assert!(
        home.ok(&["prices", "codex-auto-review"])
            .contains("no known price")
    );

    let unknown = home.run(&["prices", "gpt-5-acme"]);
    assert_eq!(unknown.code, 1);
    assert!(unknown.err.contains("no model `gpt-5-acme` is known"));
}

#[test]
fn overrides_and_aliases_apply_under_a_providers_spelling() {
    let home = Home::with(json!({"pricing": {
        "overrides": {"claude-opus-4-6": {"input_per_million": 1}, "azure/gpt-5": {"input_per_million": 9}},
        "aliases": {"mine": "openai/gpt-5.5", "gpt-5.4": "us.anthropic.claude-opus-4-6-v1"},
    }}));
    for (id, source, rate) in [
        ("us.anthropic.claude-opus-4-6-v1", "override", 1.0),
        ("anthropic/claude-opus-4.6", "override", 1.0),
        ("azure/gpt-5", "override", 9.0),
        ("gpt-5", "catalog", 1.25),
        ("proxy/Mine", "alias", 5.0),
        ("gpt-5.4-2026-03-05", "override", 1.0),
    ] {
        let listing = listing(&home, id);
        assert_eq!(listing["source"], source, "{id}");
        assert_eq!(listing["rates"]["input"], rate, "{id}");
    }
    assert!(words(&home.ok(&["prices"])).contains("mine 5 0.5 - 30 your alias of gpt-5.5"));
    Rollout::new(&home, "shop").record("anthropic/claude-opus-4.6", 100_000, 0);
    assert_eq!(home.get("/sessions/0/cost_usd"), 0.1);
}

#[test]
fn an_update_keeps_corrections_dropped_models_and_past_prices() {
    let home = Home::new();
    assert!(update_to(&home, &published()).contains("121 new"));
    let report = home.json(&["prices", "--json"]);
    assert_eq!(report["source"], "127.0.0.1");
    assert_eq!(report["built_in"], false);
    assert_eq!(input_rate(&home, "gpt-5.5"), 7.0);
    assert_eq!(listing(&home, "gpt-9-nova")["name"], "GPT-9-Nova");

    assert_eq!(input_rate(&home, "gpt-5.3-codex-spark"), Value::Null);
    assert_eq!(listing(&home, "claude-opus-4-6")["default_window"], 200_000);
    assert_eq!(input_rate(&home, "gpt-5.4"), 2.5);
    // The second update starts from the stored table.
    update_to(&home, &published());
    let flash = words(&home.ok(&["prices", "gemini-3.8-flash"]));
    assert!(
        flash.contains("standard 0.75 0.075 - 3.75 before 2027-01-01"),
        "{flash}"
    );
    assert!(
        flash.contains("standard 1.5 - - 7.5 from 2027-01-01"),
        "{flash}"
    );
}

#[test]
fn a_bad_download_changes_nothing_and_says_why() {
    let home = Home::new();
    update_to(&home, &published());
    let before = fs::read(stored(&home)).unwrap();
    let with = |id: &str, entry: Value| {
        let mut catalog = published();
        catalog[id] = entry;
        reply(catalog)
    };
    let whole = reply(published());
    for (reply, reason) in [
        (
            "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".into(),
            "404",
        ),
        (whole[..whole.len() / 2].into(), "cut short"),
        (reply(" ".repeat((32 << 20) + 1)), "larger than 32 MiB"),
        (reply("<html>Sign in</html>"), "not a whole JSON object"),
        (
            reply(json!({"gpt-5.5": entry("openai", 1.0, 1.0)})),
            "only 1 models",
        ),
        (
            with("gpt-5.5", entry("openai", -1.0, 1.0)),
            "gpt-5.5 cannot be right",
        ),
        (with("gpt-5.5", entry("openai", 5e6, 1.0)), "absurdly high"),
        (
            with("claude-opus-4-6", Value::Null),
            "no claude-opus-* model",
        ),
    ] {
        let Output { code, err, .. } = update(&home, reply);
        assert_eq!(code, 1, "{reason}");
        assert!(
            err.contains("prices are unchanged") && err.contains(reason),
            "{err}"
        );
        assert!(!err.contains("hush"), "{err}");
        assert_eq!(fs::read(stored(&home)).unwrap(), before, "{reason}");
    }
    home.configure(json!({"pricing": {"catalog_url": "prices.json"}}));
    assert!(
        home.run(&["prices", "update"])
            .err
            .contains("pricing.catalog_url")
    );
}

#[test]
fn a_damaged_file_gives_way_to_the_built_in_prices_and_is_named() {
    let home = Home::new();
    update_to(&home, &published());
    let whole = fs::read_to_string(stored(&home)).unwrap();
    let without_last_line = &whole[..=whole.trim_end().rfind('\n').unwrap()];
    for damaged in [
        "",
        without_last_line,
        &whole.replacen("models 1", "models 2", 1),
        &whole.replace("standard 0 7/", "standard 0 x/"),
    ] {
        write(stored(&home), damaged);
        let Output { out, err, .. } = home.run(&["prices"]);
        assert!(words(&out).contains("gpt-5.5 5 0.5 - 30"), "{out}");
        assert!(err.contains("prices.tsv is ignored"), "{err}");
    }
    let doctor = home.run(&["doctor"]).out;
    assert!(doctor.contains("prices.tsv is ignored"), "{doctor}");
    update_to(&home, &published());
    assert_eq!(input_rate(&home, "gpt-5.5"), 7.0);
}

#[test]
fn a_file_older_than_the_built_in_prices_is_not_used() {
    let home = Home::new();
    update_to(&home, &published());
    let date = home.json(&["prices", "--json"])["date"].take();
    let text = fs::read_to_string(stored(&home)).unwrap();
    write(
        stored(&home),
        text.replacen(date.as_str().unwrap(), "2026-01-01", 1),
    );
    assert_eq!(input_rate(&home, "gpt-5.5"), 5.0);
    assert_eq!(home.run(&["prices"]).err, "");
}

#[test]
fn a_running_instance_takes_up_new_prices() {
    let home = Home::new();
    Rollout::new(&home, "shop").record("gpt-5.5", 100_000, 0);
    let _running = home.start(&[]);
    home.await_status("/sessions/0/cost_usd", 0.5);
    update_to(&home, &published());
    home.await_status("/sessions/0/cost_usd", 0.7);
}
