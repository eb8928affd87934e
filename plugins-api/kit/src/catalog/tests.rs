use jiff::Timestamp;
use plugins_api::{Bucket, Response, SIZE_STEPS, Tier, Tokens};

use super::{BUILT_IN, Table, corrections, model};

const TODAY: &str = "2027-01-04T12:00:00Z";

/// A response with 1,000 tokens of output.
fn response(input: u64) -> Response {
    Response {
        tokens: Tokens::new(input, 0, 0, 1000, 0),
        ..Response::default()
    }
}

fn usd(id: &str, at: &str, sum: Response) -> Option<f64> {
    let bucket = Bucket {
        model: None,
        input_over: sum.size_step(),
        at: at.parse::<Timestamp>().unwrap(),
        sum,
    };
    Some(model(id).unwrap().cost(&bucket)?.total())
}

#[test]
fn a_model_is_known_under_any_prefix_or_date() {
    let arn =
        "arn:aws:bedrock:us-east-1::foundation-model/anthropic.claude-3-5-sonnet-20241022-v2:0";
    for (id, name) in [
        (
            "us.anthropic.claude-opus-4-5-20251101-v1:0",
            "Claude Opus 4.5",
        ),
        ("global.anthropic.claude-opus-4-6-v1[1m]", "Claude Opus 4.6"),
        (arn, "Claude 3.5 Sonnet"),
        ("claude-3-5-sonnet-v2@20241022", "Claude 3.5 Sonnet"),
        ("anthropic/claude-sonnet-4.6:nitro", "Claude Sonnet 4.6"),
        ("azure/GPT-5-2025-08-07 ", "GPT-5"),
        ("openai.gpt-6.3-astra", "GPT-6.3-Astra"),
        ("models/gemini-2.5-pro", "Gemini 2.5 Pro"),
        ("deepseek/deepseek-v3", "DeepSeek V3"),
        ("MiniMax-M2.5", "MiniMax M2.5"),
    ] {
        assert_eq!(model(id).map(|model| model.name), Some(name), "{id}");
    }
}

#[test]
fn a_model_is_never_known_by_a_part_of_its_id() {
    for id in [
        "",
        "gpt",
        "gpt-5-acme",
        "my-gpt-5",
        "deepseek-coder-v2",
        "z-ai/glm-4.6:free",
        "é",
    ] {
        assert!(model(id).is_none(), "{id}");
    }
}

#[test]
fn the_built_in_table_is_whole_and_every_model_is_found() {
    Table::checked(include_str!("../../data/models.tsv")).unwrap();
    for listed in BUILT_IN.models() {
        assert_eq!(model(listed.id).map(|found| found.id), Some(listed.id));
        let mut sizes = listed.prices().map(|price| price.input_over);
        assert!(sizes.all(|size| size == 0 || SIZE_STEPS.contains(&size)));
    }
}

#[test]
fn the_built_in_table_holds_every_correction() {
    for (id, correction) in corrections::by_id() {
        let row = super::model::Row::from(BUILT_IN.get(&id).expect(&id));
        let mut corrected = row.clone();
        correction.apply(&mut corrected);
        assert_eq!(row, corrected, "run scripts/catalog.sh");
    }
}

#[test]
fn some_claude_models_have_a_smaller_window_by_default() {
    for (id, default) in [
        ("claude-opus-4-6", 200_000),
        ("claude-sonnet-4-5-20250929", 200_000),
        ("claude-opus-5-6", 1_000_000),
    ] {
        let model = model(id).unwrap();
        assert_eq!(model.window, Some(1_000_000), "{id}");
        assert_eq!(model.default_window(), Some(default), "{id}");
    }
}

#[test]
fn a_gpt_model_has_the_window_that_agents_keep_it_to() {
    for (id, window) in [("gpt-5.5", 272_000), ("gpt-5.5-pro", 1_050_000)] {
        let model = model(id).unwrap();
        assert_eq!((model.window, model.codex_window), (Some(window), None));
    }
}

#[test]
fn surcharges_come_to_what_claude_code_reports() {
    let plain = response(100_000);
    for (response, expected) in [
        (plain, 0.42),
        (
            Response {
                tier: Tier::Fast,
                ..plain
            },
            0.84,
        ),
        (
            Response {
                web_searches: 5,
                ..plain
            },
            0.47,
        ),
        (
            Response {
                is_regional: true,
                ..plain
            },
            0.462,
        ),
    ] {
        assert_eq!(usd("claude-opus-5-6", TODAY, response), Some(expected));
    }
}

#[test]
fn a_price_applies_from_its_start_date() {
    let on = |at| usd("gemini-3.8-flash", at, response(100_000));
    assert_eq!(on("2026-12-31T23:59:59Z"), Some(0.07875));
    assert_eq!(on("2027-01-01T00:00:00Z"), Some(0.1575));
}

#[test]
fn the_size_of_a_request_picks_its_rates_or_leaves_it_unpriced() {
    for (id, input, expected) in [
        ("gpt-5.5", 272_000, Some(1.39)),
        ("gpt-5.5", 300_000, Some(3.045)),
        ("qwen3-coder-plus", 100_000, Some(0.189)),
        // Its rates change at 512,000 tokens, which is past the last step.
        ("minimax-m3", 200_000, Some(0.0612)),
        ("minimax-m3", 600_000, None),
        ("gpt-5.3-codex-spark", 1000, None),
    ] {
        assert_eq!(usd(id, TODAY, response(input)), expected, "{id} {input}");
    }
}
