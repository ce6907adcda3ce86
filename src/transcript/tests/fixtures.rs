//! The same short session in every format.

use serde_json::json;

use super::jsonl;
use crate::transcript::TranscriptFormat;

pub const PROMPT: &str = "Deploy to Zürich 東京";
pub const ANSWER: &str = "It failed.";
pub const COMMAND: &str = "./deploy.sh east";
pub const STARTED: &str = "2026-03-09T10:00:00Z";

/// Each has the prompt, one failed command that printed `output`, and the answer.
pub fn sessions(output: &str) -> Vec<(TranscriptFormat, String)> {
    vec![
        (TranscriptFormat::ClaudeCode, claude_code(output)),
        (TranscriptFormat::Codex, codex(output)),
        (TranscriptFormat::Atif, atif(output)),
        (TranscriptFormat::Messages, messages(output)),
        (TranscriptFormat::OpenClaw, openclaw(output)),
        (TranscriptFormat::LettaCode, letta_code(output)),
        (TranscriptFormat::Cookbook, cookbook(output)),
    ]
}

pub fn claude_code(output: &str) -> String {
    let call = json!({"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": COMMAND}});
    let result = json!({"type": "tool_result", "tool_use_id": "c", "content": output, "is_error": true});
    jsonl(&[
        json!({"type": "user", "sessionId": "s", "uuid": "1", "parentUuid": "0", "timestamp": STARTED, "message": {"content": PROMPT}}),
        json!({"type": "assistant", "message": {"id": "m", "content": [call], "usage": {"input_tokens": 9}}}),
        json!({"type": "user", "message": {"content": [result]}}),
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": ANSWER}]}}),
    ])
}

fn codex(output: &str) -> String {
    let item = |payload| json!({"type": "response_item", "payload": payload});
    let script = format!("text(await tools.exec_command({{cmd: '{COMMAND}'}}))");
    let printed = format!("Script completed\nOutput:\n{}", json!({"exit_code": 1, "output": output}));
    jsonl(&[
        json!({"type": "session_meta", "payload": {"id": "s", "forked_from_id": "r", "timestamp": STARTED}}),
        item(json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": PROMPT}]})),
        item(json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": script})),
        item(json!({"type": "custom_tool_call_output", "call_id": "c", "output": printed})),
        json!({"type": "event_msg", "payload": {"type": "agent_message", "message": ANSWER}}),
        item(json!({"role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]})),
        json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 0}}),
    ])
}

pub fn codex_events() -> String {
    let command = json!({"id": "1", "type": "command_execution", "command": "/bin/bash -lc 'sleep 9'"});
    jsonl(&[
        json!({"type": "thread.started", "thread_id": "s"}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": ANSWER}}),
        json!({"type": "item.started", "item": command}),
    ])
}

fn atif(output: &str) -> String {
    let call = json!({"tool_call_id": "c", "function_name": "shell", "arguments": {"command": COMMAND}});
    let observation = json!({"results": [{"content": format!("Exit code 1\n{output}")}]});
    let steps = json!([
        {"source": "user", "timestamp": STARTED, "message": PROMPT},
        {"source": "agent", "message": "", "tool_calls": [call], "observation": observation},
        {"source": "agent", "message": ANSWER},
    ]);
    format!("{:#}", json!({"schema_version": "ATIF-v1.8", "steps": steps}))
}

fn messages(output: &str) -> String {
    let function = json!({"name": "bash", "arguments": json!({"command": COMMAND}).to_string()});
    let list = json!([
        {"role": "user", "content": PROMPT, "timestamp": 1_773_050_400},
        {"role": "assistant", "content": null, "tool_calls": [{"id": "c", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": format!("Exit code: 1\n{output}")},
        {"role": "assistant", "content": ANSWER},
    ]);
    format!("{list:#}")
}

fn openclaw(output: &str) -> String {
    let row = |message| json!({"type": "message", "message": message});
    let call = json!({"type": "toolCall", "id": "c", "name": "exec", "arguments": {"command": COMMAND}});
    jsonl(&[
        json!({"type": "session", "id": "s", "timestamp": STARTED}),
        row(json!({"role": "user", "content": PROMPT})),
        row(json!({"role": "assistant", "content": [call]})),
        row(json!({"role": "toolResult", "toolCallId": "c", "content": output, "isError": true})),
        row(json!({"role": "assistant", "content": ANSWER})),
    ])
}

fn letta_code(output: &str) -> String {
    let arguments = json!({"command": COMMAND}).to_string();
    jsonl(&[
        json!({"kind": "user", "text": PROMPT, "captured_at": STARTED}),
        json!({"kind": "tool_call", "name": "Bash", "argsText": arguments, "resultText": output, "resultOk": false}),
        json!({"kind": "assistant", "text": ANSWER, "captured_at": STARTED}),
    ])
}

fn cookbook(output: &str) -> String {
    let events = json!([
        {"type": "user.message", "content": [{"type": "text", "text": PROMPT}]},
        {"type": "agent.tool_use", "id": "c", "name": "bash", "input": {"command": COMMAND}},
        {"type": "agent.tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": output}], "is_error": true},
        {"type": "agent.message", "content": [{"type": "text", "text": ANSWER}]},
    ]);
    let threads = json!([{"parent_thread_id": null, "events": events}]);
    json!({"log_format": "managed_agents_export", "session": {"created_at": STARTED}, "threads": threads}).to_string()
}

pub fn cookbook_text() -> String {
    format!(
        "SESSION sesn_7: Deploy (agent clerk; created {STARTED})\n\n=== primary thread sthr_7: clerk ===\n\n\
         USER:\n{PROMPT}\n\nTOOL CALL bash:\ncommand: {COMMAND}\n\nTOOL RESULT (bash) [error]:\ndenied\n\nAGENT:\n{ANSWER}\n"
    )
}
