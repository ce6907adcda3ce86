//! The messages of the model APIs: Chat Completions, Anthropic's Messages and Responses. Most logs embed one of them.

use serde_json::Value;

use super::fields::{arguments, first, items, joined_text, part_text, text};
use super::injected::{is_injected, split_refusal, user_text};
use crate::transcript::builder::{Builder, CallResult};

/// Records a message or a Responses item, and says whether it was one.
pub fn item(out: &mut Builder, item: &Value) -> bool {
    let kind = item["type"].as_str().unwrap_or_default();
    let id = first(item, &["call_id", "id"]).as_str();
    if kind.ends_with("_output") {
        out.result(item_result(id, first(item, &["output", "tools"])));
    } else if let Some(tool) = kind.strip_suffix("_call") {
        let name = item["name"].as_str().unwrap_or(tool);
        out.call(id, name, arguments(first(item, &["arguments", "input", "action", "operation", "revised_prompt"])));
        // A tool that the provider runs has its result in the same item, since no output item follows.
        if item["call_id"].is_null() && !matches!(tool, "function" | "custom_tool") {
            let failed = Some(item["status"] == "failed" || !item["error"].is_null());
            out.result(CallResult { id, name: Some(name), output: text(first(item, &["output", "error"])), failed });
        }
    } else if let Some(role) = item["role"].as_str() {
        return message(out, role, item);
    } else {
        return matches!(kind, "reasoning" | "item_reference" | "compaction");
    }
    true
}

/// The result in an output item. The Responses `shell` tool gives a list, with an entry for each command.
fn item_result<'a>(id: Option<&'a str>, output: &Value) -> CallResult<'a> {
    if !output[0]["outcome"].is_object() {
        return CallResult { id, output: text(output), ..CallResult::default() };
    }
    let streams = items(output).iter().flat_map(|run| [&run["stdout"], &run["stderr"]]).filter_map(Value::as_str);
    let failed = items(output).iter().any(|run| run["outcome"]["exit_code"] != 0);
    CallResult { id, name: None, output: streams.collect(), failed: Some(failed) }
}

/// Records a message's text under the right speaker.
pub type Voice = fn(&mut Builder, &str);

pub fn message(out: &mut Builder, role: &str, message: &Value) -> bool {
    let voice: Voice = match role.to_ascii_lowercase().as_str() {
        "user" | "human" => user_text,
        "assistant" | "ai" | "model" | "agent" => Builder::assistant,
        "tool" | "function" | "toolresult" | "ipython" | "observation" => {
            tool_message(out, message);
            return true;
        }
        _ => Builder::context,
    };
    let said = first(message, &["content", "refusal", "text", "parts", "summary", "output"]);
    // Hermes keeps content parts, and calls, as JSON inside a string.
    let parts: Option<Value> = said.as_str().and_then(|said| serde_json::from_str(said.strip_prefix("\0json:")?).ok());
    let understood = content(out, voice, parts.as_ref().unwrap_or(said));
    let calls = first(message, &["tool_calls", "function_call"]);
    let decoded: Option<Value> = calls.as_str().and_then(|json| serde_json::from_str(json).ok());
    let calls = items(decoded.as_ref().unwrap_or(calls));
    calls.iter().for_each(|call| tool_call(out, call));
    understood
        && (message.get("content").is_some() || !said.is_null() || !calls.is_empty() || message["tools"].is_array())
}

/// Records a string or a list of blocks, and says whether it was either.
pub fn content(out: &mut Builder, voice: Voice, content: &Value) -> bool {
    let mut understood = true;
    for run in items(content).chunk_by(continues) {
        match joined_text(run) {
            Some(text) => voice(out, &text),
            None => understood &= block(out, &run[0]),
        }
    }
    understood
}

/// Whether two blocks are one passage. An injected block stands alone.
fn continues(left: &Value, right: &Value) -> bool {
    [left, right].iter().all(|part| part_text(part).is_some_and(|text| !is_injected(text)))
}

fn block(out: &mut Builder, block: &Value) -> bool {
    let Some(kind) = block["type"].as_str() else { return false };
    if kind.ends_with("tool_use") || kind == "toolCall" {
        tool_call(out, block);
    } else if kind.ends_with("tool_result") {
        let (id, failed) = (block["tool_use_id"].as_str(), Some(block["is_error"] == true));
        let output = text(&block["content"]);
        match split_refusal(&output).filter(|_| failed == Some(true)) {
            Some((refusal, reason)) => {
                out.result(CallResult { id, name: None, output: refusal.to_owned(), failed });
                user_text(out, reason);
            }
            None => out.result(CallResult { id, name: None, output, failed }),
        }
    }
    // A text block is unreadable here, since one that had its text would have been recorded as speech.
    !matches!(kind, "text" | "input_text" | "output_text")
}

fn tool_call(out: &mut Builder, call: &Value) {
    let function = [&call["function"], &call["custom"]].into_iter().find(|inner| inner.is_object()).unwrap_or(call);
    let name = first(function, &["name", "function"]).as_str().unwrap_or("unknown");
    let input = arguments(first(function, &["arguments", "input", "args"]));
    let Some(result) = call.get("result") else { return out.call(call["id"].as_str(), name, input) };
    out.finished_call(input, CallResult { name: Some(name), output: text(result), ..CallResult::default() });
}

fn tool_message(out: &mut Builder, message: &Value) {
    out.result(CallResult {
        id: items(first(message, &["tool_call_id", "toolCallId", "tool_call_ids"])).first().and_then(Value::as_str),
        name: first(message, &["name", "tool_name", "toolName"]).as_str(),
        output: text(&message["content"]),
        failed: first(message, &["is_error", "isError"]).as_bool(),
    });
}
