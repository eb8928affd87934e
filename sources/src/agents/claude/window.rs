//! Which context window a transcript proves. Some models have a larger one only if `[1m]` was asked for.

use kit::catalog;
use plugins_api::Event;

#[derive(Default)]
pub struct WindowEvidence {
    model: String,
    /// The model's usual window and its largest.
    choices: Option<Choices>,
    /// The name that was asked for. Older releases do not record it.
    requested: Option<String>,
    largest_context: u64,
    /// The context at which it last compacted by itself.
    compacted_at: Option<u64>,
}

#[derive(Clone, Copy)]
struct Choices {
    usual: u64,
    largest: u64,
    /// A provider's or a dated name is the one that was asked for; the plain one says nothing.
    is_plain_name: bool,
}

impl WindowEvidence {
    pub fn request(&mut self, name: &str) {
        if self.requested.as_deref() != Some(name) {
            *self = Self {
                requested: Some(name.into()),
                ..Self::default()
            };
        }
    }

    pub fn compacted_at(&mut self, context: Option<u64>) {
        self.compacted_at = context.or(self.compacted_at);
    }

    /// The window as of a reply of `model` that had this much context.
    pub fn after_reply(&mut self, model: &str, context: u64) -> Event<'static> {
        if self.model != model {
            self.change_model(model);
        }
        self.largest_context = self.largest_context.max(context);
        let Some(Choices {
            usual,
            largest,
            is_plain_name,
        }) = self.choices
        else {
            return Event::ContextWindowUnknown;
        };
        let asked_for_largest = self
            .requested
            .as_ref()
            .is_some_and(|name| name.to_lowercase().ends_with("[1m]"));
        if usual == largest || asked_for_largest || self.largest_context > usual {
            Event::ContextWindow(largest)
        } else if self.requested.is_some()
            || self.compacted_at.is_some_and(|at| at <= usual)
            || !is_plain_name
        {
            Event::ContextWindow(usual)
        } else {
            Event::ContextWindowUnknown
        }
    }

    fn change_model(&mut self, model: &str) {
        let known = catalog::model(model);
        // A request for another model says nothing of this one.
        let is_for_another = |name: &mut String| {
            catalog::model(name).is_some_and(|asked| known.is_none_or(|known| asked.id != known.id))
        };
        self.requested.take_if(is_for_another);
        if !self.model.is_empty() {
            self.largest_context = 0;
            self.compacted_at = None;
        }
        self.model = model.into();
        self.choices = known.and_then(|known| {
            Some(Choices {
                usual: known.default_window()?,
                largest: known.window?,
                is_plain_name: known.id == model,
            })
        });
    }
}
