//! The tool calls in a message whose `content` is either text or a list of blocks.

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::ToolInput;

const MOST_CALLS: usize = 64;

#[derive(Default)]
pub struct ToolBlocks(pub Vec<Block>);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block {
    r#type: Option<String>,
    pub id: Option<String>,
    pub name: Option<String>,
    #[serde(alias = "arguments")]
    pub input: Option<ToolInput>,
}

impl<'de> Deserialize<'de> for ToolBlocks {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(BlocksVisitor)
    }
}

struct BlocksVisitor;

impl<'de> Visitor<'de> for BlocksVisitor {
    type Value = ToolBlocks;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("text or a list of blocks")
    }

    fn visit_str<E>(self, _: &str) -> Result<ToolBlocks, E> {
        Ok(ToolBlocks::default())
    }

    fn visit_unit<E>(self) -> Result<ToolBlocks, E> {
        Ok(ToolBlocks::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut blocks: A) -> Result<ToolBlocks, A::Error> {
        let mut calls = Vec::new();
        while let Some(block) = blocks.next_element::<Block>()? {
            if matches!(block.r#type.as_deref(), Some("tool_use" | "toolCall"))
                && calls.len() < MOST_CALLS
            {
                calls.push(block);
            }
        }
        Ok(ToolBlocks(calls))
    }
}
