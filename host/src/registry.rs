//! The registered plugins, in a fixed order.

use plugins_api::{Context, Info, Reach, SinkPlugin, SourcePlugin, Subcommand};

fn sorted<T: inventory::Collect>(name: fn(&T) -> &'static str) -> Vec<&'static T> {
    let mut all: Vec<_> = inventory::iter::<T>.into_iter().collect();
    all.sort_by_key(|item| name(item));
    all
}

pub fn sources() -> Vec<&'static SourcePlugin> {
    sorted(|plugin| plugin.info.name)
}

/// Those of one reach that apply here and are not turned off.
pub fn sources_on(context: &Context, reach: Reach) -> Vec<&'static SourcePlugin> {
    let mut sources = sources();
    sources.retain(|plugin| plugin.reach == reach && is_on(plugin, context));
    sources
}

pub fn is_on(plugin: &SourcePlugin, context: &Context) -> bool {
    context.config().enables(plugin.info.name) && (plugin.wanted)(context)
}

pub fn sinks() -> Vec<&'static SinkPlugin> {
    sorted(|plugin| plugin.info.name)
}

pub fn subcommands() -> Vec<&'static Subcommand> {
    sorted(|command| command.name)
}

pub fn plugins() -> impl Iterator<Item = &'static Info> {
    sources()
        .into_iter()
        .map(|plugin| &plugin.info)
        .chain(sinks().into_iter().map(|plugin| &plugin.info))
}
