//! The Agent Trajectory Interchange Format, which Harbor writes.

use serde_json::Value;

use super::fields::{self, arguments, items, text};
use super::injected::user_text;
use super::messages::{self, Voice};
use super::rows::{Object, Rows};
use super::{TranscriptFormat, feed};
use crate::transcript::Parsed;
use crate::transcript::builder::{Builder, CallResult};

pub fn read(document: &Object<'_>, header: &Value) -> Option<Parsed> {
    header["schema_version"].as_str()?.strip_prefix("ATIF-v")?;
    let mut out = Builder::default();
    out.parsed.format = TranscriptFormat::Atif;
    out.set_id(fields::first(header, &["trajectory_id", "session_id"]).as_str());
    out.set_model(header["agent"]["model_name"].as_str());
    feed(&mut step_or_trajectory, &mut out, &Rows::under(document, "steps")?);
    if let Some(subagents) = Rows::under(document, "subagent_trajectories") {
        out.in_subagent = true;
        feed(&mut step_or_trajectory, &mut out, &subagents);
    }
    if let Some(total) = fields::usage(&header["final_metrics"]) {
        out.parsed.transcript.usage = Some(total);
    }
    if let Some(next) = header["continued_trajectory_ref"].as_str() {
        out.parsed.warnings.push(format!("the session goes on in {next:?}, which is a session of its own"));
    }
    Some(out.finish())
}

/// A row is a step, or a subagent's whole trajectory.
fn step_or_trajectory(out: &mut Builder, row: &Value) -> bool {
    let Some(steps) = row["steps"].as_array() else { return step(out, row) };
    let rows = steps.iter().chain(items(&row["subagent_trajectories"]));
    rows.filter(|row| !step_or_trajectory(out, row)).count() == 0
}

fn step(out: &mut Builder, step: &Value) -> bool {
    let voice: Voice = match step["source"].as_str() {
        Some("user") => user_text,
        Some("agent") => Builder::assistant,
        Some("system") => Builder::context,
        _ => return false,
    };
    if step["is_copied_context"] == true {
        return true;
    }
    out.set_time(fields::time(&step["timestamp"]));
    out.set_model(step["model_name"].as_str());
    out.add_usage(fields::usage(&step["metrics"]));
    let understood = messages::content(out, voice, &step["message"]);
    out.end_batch();
    let calls = items(&step["tool_calls"]);
    for call in calls {
        let name = call["function_name"].as_str().unwrap_or("unknown");
        out.call(call["tool_call_id"].as_str(), name, arguments(&call["arguments"]));
    }
    for (place, result) in items(&step["observation"]["results"]).iter().enumerate() {
        let id = result["source_call_id"].as_str();
        let output = text(fields::first(result, &["content", "subagent_trajectory_ref"]));
        // An observation that answers none of the step's calls is context: something that the environment did.
        if id.is_none() && place >= calls.len() {
            out.context(&output);
        } else {
            out.result(CallResult { id, output, ..CallResult::default() });
        }
    }
    understood
}
