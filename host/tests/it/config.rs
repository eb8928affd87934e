//! The config file: reading, reloading and changing it.

use std::fs;

use crate::support::*;

fn show(home: &Home) -> Value {
    home.json(&["config", "show"])
}

#[test]
fn no_file_is_needed_and_none_is_written() {
    let home = Home::new();
    fs::remove_file(home.config_path()).unwrap();
    assert_eq!(show(&home)["presence_enabled"], true);
    assert_eq!(
        home.ok(&["config", "path"]).trim(),
        home.config_path().to_str().unwrap()
    );
    assert_eq!(files_below(&home.path).len(), 0);
}

#[test]
fn files_as_people_save_them_give_the_same_settings() {
    let home = Home::new();
    let text = "{\r\n  // für alle\r\n  \"display\": {\"large_text\": \" Café \",}, /* id */ \"discord_client_id\": 1234567890123456789,\r\n}";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(order)
            .collect::<Vec<_>>()
    };
    for bytes in [
        text.into(),
        format!("\u{feff}{text}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        write(home.config_path(), bytes);
        assert_eq!(
            [
                &show(&home)["display"]["large_text"],
                &show(&home)["discord_client_id"]
            ],
            ["Café", "1234567890123456789"]
        );
    }
    for empty in ["", " \n", "\u{feff}", "// nothing yet\n"] {
        write(home.config_path(), empty);
        assert_eq!(
            home.run(&["config", "get", "display.large_text"]).out,
            "Codex\n"
        );
        home.ok(&["pause"]);
        assert_eq!(show(&home)["presence_enabled"], false);
    }
}

#[test]
fn a_bad_file_is_an_error_that_names_the_cause() {
    let home = Home::new();
    for (content, cause) in [
        (
            b"{\n  \"privacy\": {\"enabled\": tru}\n}".to_vec(),
            "line 2 column",
        ),
        (
            br#"{"discord": {"idle": "off"}}"#.to_vec(),
            "discord.idle: unknown variant: found `off`, expected `card` or `clear`",
        ),
        (
            br#"{"presence_enabled": "no"}"#.to_vec(),
            "presence_enabled: invalid type: found string \"no\", expected true or false",
        ),
        (
            br#"{"display": {"state_template": "{path}"}}"#.to_vec(),
            "display.state_template: unknown field {path}",
        ),
        (
            br#"{"plugins": {"discord-cli": {"relay": 1}}}"#.to_vec(),
            "plugins.discord-cli.relay",
        ),
        (
            br#"{"discord": {"buttons": [{"label": "x", "url": "javascript:1"}]}}"#.to_vec(),
            "discord.buttons.0.url",
        ),
        (
            b"{\"privacy\": {\"enabled\": true},\n\"privacy\": {}}".to_vec(),
            "\"privacy\" on line 2 appears twice",
        ),
        (
            b"{\"display\": {\"large_text\": \"Caf\xe9\"}}".to_vec(),
            "save it as UTF-8",
        ),
        (b"[]".to_vec(), "expected an object"),
        (vec![b' '; (1 << 20) + 1], "larger than 1 MiB"),
        (vec![b'['; 100_000], "line 1"),
    ] {
        write(home.config_path(), &content);
        for arguments in [&["status"][..], &[], &["pause"]] {
            let output = home.run(arguments);
            let repaired = arguments == ["pause"] && cause.starts_with("presence_enabled");
            assert!(
                repaired
                    || output.code == 1
                        && output.err.contains(cause)
                        && output.err.contains("discord-presence-config.json"),
                "{cause}: {output:?}"
            );
            assert!(repaired || fs::read(home.config_path()).unwrap() == content);
        }
    }
}

#[test]
fn the_originals_schemas_8_to_13_keep_their_meaning() {
    let home = Home::new();
    Rollout::with(&home.codex, 0, json!({"originator": "Codex Desktop"}))
        .respond()
        .limits(json!({"credits": {"has_credits": true, "balance": "9"}}));
    let mut cards = Vec::new();
    for schema in 8..=13 {
        let own = read_json(fixtures(&format!("config/schema-{schema}.json")));
        home.configure(own.clone());
        let card = home.get("/card");
        cards.push(format!(
            "{schema}: {} | {} | {} | {}",
            card["name"], card["details"], card["state"], card["small_image"]["key"]
        ));
        assert_eq!(
            show(&home)["pricing"]["aliases"],
            json!({"mine": "gpt-5.5"})
        );
        home.ok(&["config", "set", "schema_version", &schema.to_string()]);
        assert_eq!(read_json(home.config_path()), home.config(own));
    }
    let expected = [
        r#"8: null | "Thinking - shop" | "GPT-6.3-Astra (High) | Plus ($20/month) • 21.2K tok • Ctx 96% • 5h 88% • 7d 66%" | "brain""#,
        r#"9: null | "Thinking - shop" | "GPT-6.3-Astra (High) | Pro 20x ($200/month) • 21.2K tok • Ctx 96% • 5h 88% • 7d 66%" | "brain""#,
        r#"10: "ChatGPT App" | "Thinking - shop" | "GPT-6.3-Astra (High) | Pro 5x ($100/month) • 21.2K tok • Ctx 96% • 5h 88% • 7d 66%" | "brain""#,
        r#"11: null | "Thinking - shop" | "GPT-6.3-Astra (High) | Pro ($200/month) • 21.2K tok • 5h 88% • 7d 66%" | null"#,
        "12: null | null | null | null",
        r#"13: null | "shop - 21.2K tokens" | "Thinking • 9 credits • GPT-6.3-Astra (High) | Pro ($200/month) • Context 96% left" | "brain""#,
    ];
    assert_eq!(cards, expected);
}

#[test]
fn a_write_keeps_comments_and_unknown_keys_and_refuses_what_is_wrong() {
    let home = Home::new();
    write(
        home.config_path(),
        "{\n  // mine\n  \"future\": [1],\n  \"privacy\": {\n    \"show_cost\": true // why not\n  }\n}\n",
    );
    home.ok(&["config", "set", "privacy.show_cost", "false"]);
    let expected = "{\n  // mine\n  \"future\": [1],\n  \"privacy\": {\n    \"show_cost\": false // why not\n  }\n}\n";
    for (key, value, cause) in [
        ("privacy.show_cost", "maybe", "true or false"),
        ("privacy.show_costs", "false", "not a setting"),
        ("openai_plan.tier", "max", "`plus`"),
        ("plugins.discord-cli.interval_seconds", "2", "4 to 20"),
    ] {
        let output = home.run(&["config", "set", key, value]);
        assert!(output.code == 1 && output.err.contains(cause), "{output:?}");
    }
    assert_eq!(fs::read_to_string(home.config_path()).unwrap(), expected);
    for (key, value, pointer, stored) in [
        (
            "discord_client_id",
            "123",
            "/discord_client_id",
            json!("123"),
        ),
        (
            "display.state_template",
            "{model}",
            "/display/state_template",
            json!("{model}"),
        ),
        (
            "discord.providers",
            "codex,claude",
            "/discord/providers",
            json!(["codex", "claude"]),
        ),
        (
            "discord.providers",
            "pi",
            "/discord/providers",
            json!(["pi"]),
        ),
        (
            "pricing.overrides.gpt-5.5.input_per_million",
            "2.5",
            "/pricing/overrides/gpt-5.5/input_per_million",
            json!(2.5),
        ),
        (
            "remote.hosts",
            r#"[{"host": "a"}]"#,
            "/remote/hosts/0/host",
            json!("a"),
        ),
        (
            "plugins.metrics-json.enabled",
            "false",
            "/plugins/metrics-json/enabled",
            json!(false),
        ),
    ] {
        home.ok(&["config", "set", key, value]);
        assert_eq!(show(&home).pointer(pointer), Some(&stored));
    }
}

#[test]
fn writers_side_by_side_lose_nothing() {
    let home = Home::new();
    let writers: Vec<_> = (0..12)
        .map(|n| {
            home.spawn(&[
                "config",
                "set",
                &format!("pricing.aliases.model-{n}"),
                "gpt-5",
            ])
        })
        .collect();
    assert!(
        writers
            .into_iter()
            .all(|mut writer| writer.exit_code() == Some(0)),
        "{}",
        home.log()
    );
    assert_eq!(
        show(&home)["pricing"]["aliases"].as_object().unwrap().len(),
        12
    );
}

#[test]
fn a_reload_keeps_the_last_good_settings_while_the_file_is_broken_empty_or_missing() {
    let home = Home::new();
    Rollout::new(&home, "shop");
    let _running = home.start(&[]);
    for (damage, said) in [
        (Some("{\"privacy\": "), "line 1"),
        (Some(""), "empty or missing"),
        (None, "empty or missing"),
    ] {
        home.configure(json!({"privacy": {"enabled": true}}));
        eventually(
            || home.status(),
            |status| status["private"] == true && status["problems"] == json!([]),
        );
        damage.map_or_else(
            || fs::remove_file(home.config_path()).unwrap(),
            |text| write(home.config_path(), text),
        );
        let status = eventually(
            || home.status(),
            |status| {
                status["problems"][0]["message"]
                    .as_str()
                    .is_some_and(|message| message.contains(said))
            },
        );
        assert_eq!(status["card"]["details"], "Using Codex");
    }
}

#[cfg(unix)]
#[test]
fn a_config_that_is_a_symlink_stays_one_and_is_watched() {
    let home = Home::new();
    let target = home.path.join("dotfiles/presence.json");
    write(&target, fs::read(home.config_path()).unwrap());
    fs::remove_file(home.config_path()).unwrap();
    std::os::unix::fs::symlink(&target, home.config_path()).unwrap();
    let _running = home.start(&[]);
    home.ok(&["pause"]);
    assert!(home.config_path().is_symlink() && read_json(&target)["presence_enabled"] == false);
    write(&target, home.config(json!({})).to_string());
    home.await_status("/paused", false);
    fs::remove_file(&target).unwrap();
    assert!(
        home.run(&["config", "show"])
            .err
            .contains("a link to a file that is missing")
    );
}

#[test]
fn one_setting_can_be_read_and_taken_out() {
    let home = Home::with(json!({"privacy": {"show_cost": false}, "privcy": 1}));
    home.ok(&["config", "unset", "privcy"]);
    let get = |key| home.json(&["config", "get", key]);
    assert_eq!(
        [
            get("privacy.show_cost"),
            get("plugins.discord-cli.interval_seconds")
        ],
        [json!(false), json!(4)]
    );
    home.ok(&["config", "unset", "privacy.show_cost"]);
    assert_eq!(get("privacy.show_cost"), true);
    for command in ["get", "unset"] {
        assert!(
            home.run(&["config", command, "privcy"])
                .err
                .contains("not a setting")
        );
    }
}
