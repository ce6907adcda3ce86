//! The parts of a request that it can do without, for a server that refuses them. A refusal costs nothing.

use serde_json::Value;

use crate::model::fault::{Cause, Fault};

/// Messages must have an output limit, so it is lowered to this unless the refusal names the most that is allowed.
const LOW_OUTPUT_LIMIT: u64 = 2048;

/// A part: where each format has it, and the words by which a refusal names it.
type Part = (&'static [&'static str], &'static [&'static str]);

const PARTS: [Part; 4] = [
    (&["/include"], &["include", "encrypted"]),
    (&["/prompt_cache_options"], &["prompt_cache"]),
    // The prompts describe the reply too, so a model can follow them with no schema.
    (
        &["/response_format", "/output_config/format", "/text/format", "/format", "/provider/require_parameters"],
        &["schema", "format", "structured", "grammar", "json", "guided", "requested parameters"],
    ),
    // Some servers count the limit as part of the prompt.
    (
        &["/max_tokens", "/max_output_tokens"],
        &["max_tokens", "max_output", "max_completion", "output tokens", "in the output", "in the completion"],
    ),
];

/// Takes out the part that a refusal names, and says whether there was one.
pub fn drop_refused(request: &mut Value, fault: &Fault, needs_a_limit: bool) -> bool {
    if matches!(fault.cause, Cause::Busy | Cause::Stall | Cause::Key | Cause::Quota | Cause::Budget)
        || fault.may_be_billed
    {
        return false;
    }
    let Some(said) = fault.response.as_ref().map(|(_, body)| body.to_lowercase()) else { return false };
    let named = PARTS.iter().filter(|(_, words)| words.iter().any(|word| said.contains(word)));
    named.map(|(places, _)| places).any(|places| {
        let dropped = places.iter().filter(|&&place| match place {
            "/max_tokens" if needs_a_limit => lower(&mut request["max_tokens"], fault),
            _ => remove(request, place),
        });
        dropped.count() > 0
    })
}

fn lower(limit: &mut Value, fault: &Fault) -> bool {
    let Some(asked) = limit.as_u64().filter(|&asked| asked > LOW_OUTPUT_LIMIT) else { return false };
    let numbers = fault.message.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    let allowed = numbers.filter(|number| (LOW_OUTPUT_LIMIT..asked).contains(number) && fault.cause != Cause::Overflow);
    *limit = allowed.max().unwrap_or(LOW_OUTPUT_LIMIT).into();
    true
}

fn remove(request: &mut Value, place: &str) -> bool {
    let (parent, field) = place.rsplit_once('/').unwrap_or_default();
    request.pointer_mut(parent).and_then(Value::as_object_mut).and_then(|parent| parent.shift_remove(field)).is_some()
}
