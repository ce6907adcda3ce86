//! Replies that would spoil a comparison if they were scored like any other.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

use regex::Regex;
use serde_json::Value;

use super::billing::Order;
use super::endpoint::Endpoint;
use super::wire::{Wire, items, messages};
use super::{Meter, ModelError};
use crate::text::excerpt;

#[derive(Default)]
pub struct Vetting {
    /// For each model name that was asked for, the version that its first reply named.
    versions: Mutex<HashMap<String, String>>,
    /// The same for the host behind a router.
    hosts: Mutex<HashMap<String, String>>,
    has_seen_a_call: AtomicBool,
}

impl Vetting {
    pub fn vet(&self, order: Order<'_>, reply: &Value, endpoint: &Endpoint, meter: &Meter) -> Result<(), ModelError> {
        self.ensure_same_model(order.model, reply, meter)?;
        self.ensure_calls_are_parsed(order, reply, endpoint)?;
        if let (Some(messages), Some(tokens)) =
            (order.request["messages"].as_array(), reply["usage"]["prompt_tokens"].as_u64())
            && meter.prompts().was_cut(messages, tokens)
        {
            return Err(ModelError::Outage(format!(
                "{endpoint} cut the prompt short: it read only {tokens} tokens; give the server a larger context window \
                 (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            )));
        }
        Ok(())
    }

    pub fn version(&self, name: &str) -> Option<String> {
        self.versions.lock().unwrap().get(name).cloned()
    }

    /// Pins the version unless one is pinned already, and returns the pinned one.
    pub fn pin_version(&self, name: &str, version: &str) -> String {
        first(&self.versions, name, version)
    }

    pub fn host(&self, name: &str) -> Option<String> {
        self.hosts.lock().unwrap().get(name).cloned()
    }

    /// A fallback is the agent's own choice, and so is only told of.
    fn ensure_same_model(&self, name: &str, reply: &Value, meter: &Meter) -> Result<(), ModelError> {
        if let Some(fallback) = messages::fallback(&reply["usage"]) {
            meter.warn(format!("{name} refused, and the fallback {} answered in its place", excerpt(fallback, 100)));
            return Ok(());
        }
        if let Some(host) = reply["provider"].as_str()
            && let usual = first(&self.hosts, name, host)
            && usual != host
        {
            meter.warn(format!("{name} was served by {}, and earlier by {usual}", excerpt(host, 100)));
        }
        if let Some(version) = reply["model"].as_str().filter(|version| !version.is_empty())
            && let first = self.pin_version(name, version)
            && first != version
        {
            return Err(ModelError::Fatal(format!(
                "{name} answered as {first} and now as {version}, so its trials cannot be compared; \
                 name one exact version and start a new run"
            )));
        }
        Ok(())
    }

    /// A call in plain text is the server's fault until it has parsed one. After that it is the model's, and is scored.
    fn ensure_calls_are_parsed(&self, order: Order<'_>, reply: &Value, endpoint: &Endpoint) -> Result<(), ModelError> {
        let Order { wire, request, .. } = order;
        let offered = if request["tool_choice"] == "none" { &[] } else { items(&request["tools"]) };
        // A reply that was held to a schema is text whatever it says.
        if offered.is_empty() || !request["format"].is_null() || self.has_seen_a_call.load(Ordering::Relaxed) {
            return Ok(());
        }
        let Some(reply) = wire.reply(reply) else { return Ok(()) };
        self.has_seen_a_call.fetch_or(!reply.calls.is_empty(), Ordering::Relaxed);
        let mut tools = offered.iter().filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str());
        if !reply.calls.is_empty() || !tools.any(|tool| spells_out_a_call(&reply.text, tool)) {
            return Ok(());
        }
        let advice = match wire {
            Wire::Ollama { .. } => "use a model whose template has tools",
            _ => {
                "give the server a chat template or parser for this model's calls (llama-server: --jinja and \
                  --chat-template-file; vLLM: --tool-call-parser), or use another model"
            }
        };
        Err(ModelError::Fatal(format!(
            "{endpoint} returns tool calls as plain text, so no tool can run; {advice}. It sent: {}",
            excerpt(&reply.text, 200)
        )))
    }
}

fn first(firsts: &Mutex<HashMap<String, String>>, name: &str, value: &str) -> String {
    firsts.lock().unwrap().entry(name.to_owned()).or_insert_with(|| value.to_owned()).clone()
}

/// Whether the text calls the tool: after one of the marks that models are trained on, or in a call's own form.
fn spells_out_a_call(text: &str, tool: &str) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(?:^|[^`])(?:<[|｜:\w]{0,12}(?:tool.?call|tool_use|function=|function_call|python_tag|invoke )|\[TOOL_)|to=functions\.")
            .unwrap()
    });
    let after_mark = MARK.find(text).is_some_and(|mark| text[mark.end()..].contains(tool));
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:tool_)?name":\s*"([\w.-]+)",\s*"(?:arguments|parameters)":|(?m:^)\[?(\w+)\(\w+="#).unwrap()
    });
    after_mark || CALL.captures_iter(text).any(|call| call.extract::<1>().1 == [tool])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_told_from_talk_of_one() {
        for text in [
            "<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n</tool_call>",
            "I will look. <function=bash><parameter=command>ls</parameter></function>",
            "[TOOL_CALLS]bash[ARGS]{\"command\": \"ls\"}",
            "<|python_tag|>{\"name\": \"bash\"}",
            "<｜tool▁calls▁begin｜>function<｜tool▁sep｜>bash",
            "[bash(command=\"ls\")]",
            "I will look.\n<tools>{\"name\": \"bash\", \"arguments\": {}}</tools>",
            "<|channel|>commentary to=functions.bash",
            "```json\n[{\"name\": \"bash\", \"parameters\": {}}]\n```",
        ] {
            assert!(spells_out_a_call(text, "bash"), "{text}");
        }
        for text in [
            "Run it in bash.",
            "Give <function_name> in bash.",
            "Write `<tool_call>` to use bash.",
            "```bash\nls\n```",
            "{\"name\": \"bash\"}",
        ] {
            assert!(!spells_out_a_call(text, "bash"), "{text}");
        }
    }
}
