//! A reply's JSON Schema, within what each provider can enforce.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Map, Value, json};

use super::items;

const ANTHROPIC_KEYWORDS: &[&str] = &[
    "$defs",
    "$ref",
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "description",
    "enum",
    "items",
    "properties",
    "required",
    "title",
    "type",
];

/// Anthropic refuses open objects and bounds such as `maxLength`, so a bound becomes a description.
pub fn for_anthropic(schema: &Value) -> Value {
    each_part(schema, |part| {
        part.shift_remove("$schema");
        if let Some(variants) = part.shift_remove("oneOf") {
            part.insert("anyOf".into(), variants);
        }
        if part.contains_key("properties") {
            part.insert("additionalProperties".into(), false.into());
        }
        let (known, bounds): (Map<_, _>, Map<_, _>) =
            std::mem::take(part).into_iter().partition(|(keyword, _)| ANTHROPIC_KEYWORDS.contains(&keyword.as_str()));
        *part = known;
        if !bounds.is_empty() {
            let description = part.get("description").and_then(Value::as_str).unwrap_or_default();
            part.insert("description".into(), format!("{description} {}", Value::from(bounds)).trim().into());
        }
    })
}

/// OpenAI enforces a schema only if its objects are closed and need every property, and refuses to try otherwise.
pub fn for_openai(schema: &Value) -> Value {
    let mut strict = true;
    let schema = each_part(schema, |part| {
        strict &= !part.contains_key("oneOf") && !part.contains_key("allOf");
        if let Some(properties) = part.get("properties").and_then(Value::as_object) {
            strict &= part.get("required").map_or(0, |required| items(required).len()) == properties.len();
            strict &= *part.entry("additionalProperties").or_insert(false.into()) == false;
        }
    });
    json!({ "name": "reply", "strict": strict, "schema": schema })
}

fn each_part(schema: &Value, mut edit: impl FnMut(&mut Map<String, Value>)) -> Value {
    let mut schema = schema.clone();
    if let Ok(root) = <&mut Schema>::try_from(&mut schema) {
        RecursiveTransform(|part: &mut Schema| part.as_object_mut().into_iter().for_each(&mut edit)).transform(root);
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(required: &[&str]) -> Value {
        let note = json!({ "type": "object", "properties": { "maxLength": { "type": "string", "maxLength": 9 } }, "required": required });
        json!({ "type": "object", "properties": { "notes": { "type": "array", "items": note } }, "required": ["notes"] })
    }

    #[test]
    fn anthropic_is_told_of_bounds_in_words() {
        let note = &for_anthropic(&schema(&[]))["properties"]["notes"]["items"];
        assert_eq!(note["properties"]["maxLength"], json!({ "type": "string", "description": "{\"maxLength\":9}" }));
        assert_eq!(note["additionalProperties"], false);
    }

    #[test]
    fn openai_is_strict_only_where_it_can_be() {
        assert_eq!(for_openai(&schema(&["maxLength"]))["strict"], true);
        assert_eq!(for_openai(&schema(&[]))["strict"], false);
    }
}
