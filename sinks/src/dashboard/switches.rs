//! The settings that the Discord tab turns on and off.

use plugins_api::config::{Config, Edit, Idle};
use plugins_api::{AgentPlugin, Snapshot};
use serde_json::json;

pub struct Switch {
    pub name: String,
    pub about: &'static str,
    pub is_on: bool,
    /// The edit that turns it the other way.
    pub flip: Edit,
}

fn switch(name: &str, about: &'static str, key: &str, is_on: bool) -> Switch {
    Switch {
        name: name.into(),
        about,
        is_on,
        flip: Edit::set(key, !is_on),
    }
}

pub fn publishing(snapshot: &Snapshot) -> Switch {
    let about = "on Discord";
    switch("Publish", about, "presence_enabled", !snapshot.paused)
}

pub fn privacy_mode(snapshot: &Snapshot) -> Switch {
    let about = "show no details";
    switch("Privacy mode", about, "privacy.enabled", snapshot.private)
}

pub fn all(snapshot: &Snapshot, config: &Config) -> Vec<Switch> {
    let mut all = vec![
        publishing(snapshot),
        privacy_mode(snapshot),
        idle_card(config),
    ];
    all.extend(fields(config));
    all.extend(
        AgentPlugin::all()
            .iter()
            .map(|plugin| agent(plugin, config)),
    );
    all
}

fn idle_card(config: &Config) -> Switch {
    let is_on = config.discord.idle == Idle::Card;
    Switch {
        name: "Card when idle".into(),
        about: "with no session",
        is_on,
        flip: Edit::set("discord.idle", if is_on { "clear" } else { "card" }),
    }
}

fn fields(config: &Config) -> impl Iterator<Item = Switch> {
    const FIELDS: [[&str; 3]; 11] = [
        ["show_project_name", "Show project", "its name"],
        ["show_git_branch", "Show branch", "the git branch"],
        ["show_activity", "Show activity", "what it does"],
        ["show_activity_target", "Show file", "or the command"],
        ["show_model", "Show model", "effort and plan"],
        ["show_tokens", "Show tokens", "of the session"],
        ["show_cost", "Show cost", "at API prices"],
        ["show_context", "Show context", "what is left"],
        ["show_limits", "Show limits", "what is left"],
        ["show_credits", "Show credits", "the balance"],
        ["show_systems", "Show icon", "the small one"],
    ];
    let values = json!(config.privacy);
    FIELDS.into_iter().map(move |[key, name, about]| {
        switch(name, about, &format!("privacy.{key}"), values[key] == true)
    })
}

fn agent(plugin: &AgentPlugin, config: &Config) -> Switch {
    let mut agents = config.discord.providers.clone();
    let is_on = agents.contains(&plugin.id);
    if is_on {
        agents.retain(|agent| *agent != plugin.id);
    } else {
        agents.push(plugin.id.clone());
    }
    Switch {
        name: format!("Show {}", plugin.title),
        about: "its sessions",
        is_on,
        flip: Edit::set("discord.providers", json!(agents)),
    }
}
