//! The fields that we decode of `.claude.json`: the plan, and what `/usage` last showed.

use jiff::Timestamp;
use kit::text;
use plugins_api::{Credits, ExtraUsage, Limits, PlanSignal, Scope, Window};
use serde::Deserialize;

use super::figures::{self, FIVE_HOURS, SEVEN_DAYS};

const MOST_MODELS: usize = 8;

#[derive(Default)]
pub struct Login {
    pub plan: Option<PlanSignal>,
    pub limits: Option<Limits>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    pub oauth_account: Option<Account>,
    pub cached_usage_utilization: Option<UsageCache>,
}

impl Fields {
    pub fn login(self, modified_at: Timestamp) -> Login {
        let Some(account) = self.oauth_account else {
            return Login::default();
        };
        // The cache outlives a change of login.
        let cache = self
            .cached_usage_utilization
            .filter(|cache| cache.account_uuid == account.account_uuid);
        Login {
            plan: account.plan_id().map(|id| PlanSignal {
                id,
                scope: Scope::Global,
                observed_at: modified_at,
            }),
            limits: cache.and_then(UsageCache::limits),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    account_uuid: Option<String>,
    organization_type: Option<String>,
    organization_rate_limit_tier: Option<String>,
}

impl Account {
    /// `claude_pro`, `claude_max_20x`. It always has the prefix, which keeps it apart from Codex's plans.
    fn plan_id(&self) -> Option<String> {
        let kind = text::name(self.organization_type.as_deref()?);
        let kind = kind.strip_prefix("claude_").unwrap_or(&kind);
        let tier = self.organization_rate_limit_tier.as_deref();
        match tier.and_then(|tier| tier.strip_prefix("default_claude_max_")) {
            _ if kind.is_empty() => None,
            Some(size) if kind == "max" => Some(format!("claude_max_{}", text::name(size))),
            _ => Some(format!("claude_{kind}")),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageCache {
    fetched_at_ms: Option<i64>,
    account_uuid: Option<String>,
    utilization: Option<Utilization>,
}

impl UsageCache {
    fn limits(self) -> Option<Limits> {
        let at = Timestamp::from_millisecond(self.fetched_at_ms?).ok()?;
        let utilization = self.utilization?;
        let extra_usage = utilization.extra_usage.as_ref();
        Some(Limits {
            credits: extra_usage.and_then(|extra| extra.credits(at)),
            ..figures::limits("/usage", at, utilization.windows())
        })
    }
}

#[derive(Deserialize)]
struct Utilization {
    five_hour: Option<Used>,
    seven_day: Option<Used>,
    seven_day_opus: Option<Used>,
    seven_day_sonnet: Option<Used>,
    limits: Option<Vec<ListedLimit>>,
    extra_usage: Option<Extra>,
}

impl Utilization {
    /// A model's window may be here twice. The host keeps one.
    fn windows(&self) -> Vec<Window> {
        let window = |used: Option<Used>, minutes, model: Option<&str>| {
            Some(Window {
                model: model.map(text::name),
                ..Window::used(minutes, used?.utilization?, used?.resets_at)
            })
        };
        let named = [
            window(self.five_hour, FIVE_HOURS, None),
            window(self.seven_day, SEVEN_DAYS, None),
            window(self.seven_day_opus, SEVEN_DAYS, Some("Opus")),
            window(self.seven_day_sonnet, SEVEN_DAYS, Some("Sonnet")),
        ];
        let listed = self.limits.iter().flatten();
        let of_models = listed.filter_map(ListedLimit::model_window);
        let named = named.into_iter().flatten();
        named.chain(of_models.take(MOST_MODELS)).collect()
    }
}

#[derive(Clone, Copy, Deserialize)]
struct Used {
    utilization: Option<f64>,
    resets_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ListedLimit {
    kind: Option<String>,
    percent: Option<f64>,
    resets_at: Option<Timestamp>,
    scope: Option<LimitScope>,
}

#[derive(Deserialize)]
struct LimitScope {
    model: Option<Model>,
}

#[derive(Deserialize)]
struct Model {
    display_name: Option<String>,
}

impl ListedLimit {
    fn model_window(&self) -> Option<Window> {
        if self.kind.as_deref() != Some("weekly_scoped") {
            return None;
        }
        let model = self.scope.as_ref()?.model.as_ref()?;
        Some(Window {
            model: Some(text::name(model.display_name.as_deref()?)),
            ..Window::used(SEVEN_DAYS, self.percent?, self.resets_at)
        })
    }
}

/// The amounts are in cents.
#[derive(Deserialize)]
struct Extra {
    is_enabled: Option<bool>,
    used_credits: Option<f64>,
    monthly_limit: Option<f64>,
    currency: Option<String>,
}

impl Extra {
    fn credits(&self, observed_at: Timestamp) -> Option<Credits> {
        let is_in_dollars = self.currency.as_deref().is_none_or(|code| code == "USD");
        let usd = |cents: Option<f64>| Some(cents.filter(|_| is_in_dollars)? / 100.0);
        (self.is_enabled == Some(true)).then(|| Credits {
            extra_usage: Some(ExtraUsage {
                used_usd: usd(self.used_credits),
                monthly_limit_usd: usd(self.monthly_limit),
                observed_at,
            }),
            ..Credits::default()
        })
    }
}
