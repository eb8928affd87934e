//! The registered plugins, in a fixed order.

use plugins_api::{Info, SinkPlugin, SourcePlugin, Subcommand};

fn sorted<T: inventory::Collect>(name: fn(&T) -> &'static str) -> Vec<&'static T> {
    let mut all: Vec<_> = inventory::iter::<T>.into_iter().collect();
    all.sort_by_key(|item| name(item));
    all
}

pub fn sources() -> Vec<&'static SourcePlugin> {
    sorted(|plugin| plugin.info.name)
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
