//! Plugins that panic or block for ever. Each runs only if the config has a section for it.

use anyhow::Result;
use async_trait::async_trait;
use plugins_api::{Context, Local, Report, Sink, SinkPlugin, Source, SourcePlugin};

inventory::submit! {
    SourcePlugin::new("panicking-source", "Panics", |_| Ok(Box::new(Faulty::Panics))).when(|context| asked_for(context, "panicking-source"))
}
inventory::submit! {
    SourcePlugin::new("hanging-source", "Hangs", |_| Ok(Box::new(Faulty::Hangs))).when(|context| asked_for(context, "hanging-source"))
}
inventory::submit! {
    SinkPlugin::local("panicking-sink", "Panics", |context| Ok(Box::new(if asked_for(context, "panicking-sink") { Faulty::Panics } else { Faulty::Behaves })))
}
inventory::submit! {
    SinkPlugin::local("hanging-sink", "Hangs", |context| Ok(Box::new(if asked_for(context, "hanging-sink") { Faulty::Hangs } else { Faulty::Behaves })))
}
inventory::submit! {
    SourcePlugin::new("panicking-settings", "Panics when its settings are read", |_| Ok(Box::new(Faulty::Behaves))).settings::<Unreadable>().when(|_| false)
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Unreadable {
    #[serde(default, rename = "panics", deserialize_with = "panic_on_purpose")]
    _panics: bool,
}

fn panic_on_purpose<'de, D: serde::Deserializer<'de>>(_: D) -> Result<bool, D::Error> {
    panic!("on purpose")
}

fn asked_for(context: &Context, name: &str) -> bool {
    context.config().plugins.contains_key(name)
}

enum Faulty {
    Behaves,
    Panics,
    Hangs,
}

impl Faulty {
    fn misbehave(&self) {
        match self {
            Self::Behaves => {}
            Self::Panics => panic!("on purpose"),
            Self::Hangs => std::thread::sleep(std::time::Duration::MAX),
        }
    }
}

#[async_trait(?Send)]
impl Source for Faulty {
    async fn read(&mut self) -> Result<Report> {
        self.misbehave();
        Ok(Report::default())
    }

    async fn changed(&mut self) -> Result<()> {
        std::future::pending().await
    }
}

#[async_trait(?Send)]
impl Sink<Local> for Faulty {
    async fn run(&mut self, _: Local) -> Result<()> {
        self.misbehave();
        Ok(())
    }
}
