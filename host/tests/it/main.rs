//! Tests of the real binary, each in a scratch home with its own fake Discord.

#[cfg(target_os = "linux")]
mod agent_suite;
#[cfg(target_os = "linux")]
mod agents;
mod alerts;
mod attention;
#[cfg(unix)]
mod claude_install;
#[cfg(target_os = "linux")]
mod claude_limits;
#[cfg(target_os = "linux")]
mod claude_requests;
mod config;
#[cfg(target_os = "linux")]
mod copilot;
#[cfg(unix)]
mod daemon;
#[cfg(unix)]
mod dashboard;
mod discord;
mod docs;
#[cfg(unix)]
mod doctor;
#[cfg(target_os = "linux")]
mod gemini;
mod hooks;
mod instances;
mod liveness;
#[cfg(target_os = "linux")]
mod opencode;
mod outputs;
#[cfg(unix)]
mod pause;
mod plugins;
mod polling;
mod prices;
mod privacy;
mod recordings;
mod rollouts;
#[cfg(unix)]
mod rules;
#[cfg(unix)]
mod ssh;
mod strain;
mod support;
#[cfg(target_os = "linux")]
mod uninstall;
mod usage;
mod usage_model;
#[cfg(unix)]
mod views;
#[cfg(windows)]
mod windows;
#[cfg(unix)]
mod wrapper;
#[cfg(unix)]
mod wsl;
