//! A conversation as the text that the model was trained on, by way of its own chat template.

use std::sync::LazyLock;

use anyhow::{Context, bail};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, ErrorKind};
use regex::Regex;
use serde_json::{Value, json};

use super::vocabulary::Vocabulary;
use super::weights::Weights;
use crate::{ChatRequest, Function, FunctionCall, Message};

const TEMPLATE: &str = "chat";
/// For a GGUF file that has ChatML's tokens and no template.
const CHATML: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n\
    {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

/// A tag that tells a trainer which text is the model's own. It becomes a comment, which trims white space as it did.
static TRAINING_MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{%(-?)\s*(?:end)?generation\s*(-?)%\}").unwrap());

/// The text around a tool call's name and arguments.
#[derive(Debug, PartialEq)]
pub struct CallForm {
    pub opening: String,
    middle: String,
    pub closing: String,
}

impl CallForm {
    /// SmolLM2's form, which also serves any other model whose template knows no tools.
    fn tagged() -> Self {
        Self {
            opening: r#"<tool_call>[{"name": ""#.to_owned(),
            middle: r#"", "arguments": "#.to_owned(),
            closing: "}]</tool_call>".to_owned(),
        }
    }

    /// All that comes before the arguments.
    pub fn head(&self, tool: &str) -> String {
        format!("{}{tool}{}", self.opening, self.middle)
    }

    fn write(&self, tool: &str, arguments: &str) -> String {
        format!("{}{arguments}{}", self.head(tool), self.closing)
    }

    /// The tool's name and arguments, if `text` is a whole call.
    pub fn read(&self, text: &str, tools: &[Function]) -> Option<FunctionCall> {
        tools.iter().find_map(|tool| {
            let arguments = text.strip_prefix(&self.head(&tool.name))?.strip_suffix(&self.closing)?;
            let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into());
            Some(FunctionCall { name: tool.name.clone(), arguments })
        })
    }
}

pub struct ChatTemplate {
    templates: Environment<'static>,
    pub form: CallForm,
    /// Whether the template itself writes tools, calls and results.
    knows_tools: bool,
}

impl ChatTemplate {
    pub fn load(weights: &Weights, vocabulary: &Vocabulary) -> anyhow::Result<Self> {
        let template = match weights.text("tokenizer.chat_template") {
            Some(template) => template,
            None if vocabulary.id("<|im_start|>").is_some() => CHATML,
            None => bail!("it has no chat template; choose an instruction-tuned model"),
        };
        let spelling = |role| weights.token(role).and_then(|token| vocabulary.spelling(token)).unwrap_or_default();
        Self::new(template, &spelling("bos"), &spelling("eos")).context("its chat template cannot be used")
    }

    fn new(template: &str, begin: &str, end: &str) -> anyhow::Result<Self> {
        let mut templates = Environment::new();
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        templates.add_global("bos_token", begin.to_owned());
        templates.add_global("eos_token", end.to_owned());
        // The built-in filter escapes for HTML, which no model was trained on.
        templates.add_filter("tojson", |value: minijinja::Value, options: Kwargs| match options.get("indent") {
            Ok(Some(width)) => indented_json(&value, width),
            _ => spaced_json(&value),
        });
        // Templates are written for Python, and call its methods.
        templates.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        templates.add_function("raise_exception", |message: String| {
            Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        templates.add_template_owned(TEMPLATE, TRAINING_MARK.replace_all(template, "{#$1 $2#}").into_owned())?;

        let mut chat = Self { templates, form: CallForm::tagged(), knows_tools: false };
        chat.render(&json!([message("user", "Hello")]), &Value::Null, true)?;
        if let Some(form) = chat.own_call_form(end) {
            (chat.form, chat.knows_tools) = (form, true);
        }
        Ok(chat)
    }

    /// Learns how the template writes a call by having it write one.
    fn own_call_form(&self, end: &str) -> Option<CallForm> {
        let (name, arguments) = ("sample_tool", json!({ "sample": 1 }));
        let tools = functions(&[Function { name: name.into(), description: name.into(), parameters: json!({}) }]);
        let question = message("user", "Hello");
        let before = self.render(&json!([question]), &tools, true).ok()?;
        let call = calling("", &[FunctionCall { name: name.into(), arguments: arguments.clone() }]);
        let after = self.render(&json!([question, call]), &tools, false).ok()?;
        let (opening, rest) = after.strip_prefix(&before)?.split_once(name)?;
        let (middle, rest) = rest.split_once(&spaced_json(&arguments))?;
        let (closing, _) = rest.split_once(end)?;
        let form = CallForm { opening: opening.into(), middle: middle.into(), closing: closing.into() };
        (!opening.is_empty()).then_some(form)
    }

    pub fn prompt(&self, request: &ChatRequest, vocabulary: &Vocabulary) -> anyhow::Result<String> {
        let system = self.system(request);
        let mut messages = if system.is_empty() { Vec::new() } else { vec![message("system", &system)] };
        for turn in &request.messages {
            match turn {
                Message::User(text) => messages.push(message("user", text)),
                Message::Assistant { text, calls } => messages.push(self.assistant(text, calls)),
                Message::Results(results) => messages.extend(self.results(results)),
            }
        }
        let has_tools = self.knows_tools && !request.tools.is_empty();
        let tools = if has_tools { functions(&request.tools) } else { Value::Null };
        let prompt = self.render(&defused(messages.into(), vocabulary), &defused(tools, vocabulary), true)?;
        anyhow::ensure!(!prompt.is_empty(), "the conversation is empty");
        Ok(prompt)
    }

    /// The system prompt. Tools come first, because every arm has the same ones and so shares their prefill.
    fn system(&self, request: &ChatRequest) -> String {
        if self.knows_tools || request.tools.is_empty() {
            return request.system.clone();
        }
        format!(
            "You have access to the following tools:\n<tools>{}</tools>\n\n\
            To do anything, call a tool, in this format and with no other text:\n{}\n\n{}",
            spaced_json(&functions(&request.tools)),
            self.examples(&request.tools),
            request.system,
        )
    }

    /// A shell tool gets whole commands as examples, or a small model shortens `./deploy.sh staging` to `staging`.
    fn examples(&self, tools: &[Function]) -> String {
        let Some(shell) = tools.iter().find(|tool| tool.parameters["required"] == json!(["command"])) else {
            return self.form.write("tool_name", r#"{"argument": "value"}"#);
        };
        let example = |command| {
            let call = self.form.write(&shell.name, &spaced_json(&json!({ "command": command })));
            format!("To run `{command}`, write {call}")
        };
        ["./build.sh", "./test.sh all"].map(example).join("\n")
    }

    fn assistant(&self, text: &str, calls: &[FunctionCall]) -> Value {
        if self.knows_tools && !calls.is_empty() {
            return calling(text, calls);
        }
        let calls = calls.iter().map(|call| self.form.write(&call.name, &spaced_json(&call.arguments)));
        message("assistant", &(text.to_owned() + &calls.collect::<String>()))
    }

    fn results(&self, results: &[String]) -> Vec<Value> {
        if self.knows_tools {
            return results.iter().map(|result| message("tool", result)).collect();
        }
        // The results end in a request, because a model that was never trained on them would repeat its call for ever.
        let outputs: String =
            results.iter().map(|result| format!("The tool returned:\n{}\n\n", result.trim_end())).collect();
        vec![message("user", &(outputs + "If more must be done, do it. Otherwise, say in a few words what happened."))]
    }

    fn render(&self, messages: &Value, tools: &Value, add_generation_prompt: bool) -> anyhow::Result<String> {
        let context = json!({ "messages": messages, "tools": tools, "add_generation_prompt": add_generation_prompt });
        Ok(self.templates.get_template(TEMPLATE)?.render(Serde(context))?)
    }
}

/// JSON on one line as Python writes it, which is how it appears in a model's training data.
fn spaced_json(value: &impl serde::Serialize) -> String {
    let pretty = serde_json::to_string_pretty(value).unwrap_or_default();
    pretty.replace(",\n", ", \n").lines().map(str::trim_start).collect()
}

fn indented_json(value: &impl serde::Serialize, width: usize) -> String {
    let pretty = serde_json::to_string_pretty(value).unwrap_or_default();
    let indented = |line: &str| " ".repeat((line.len() - line.trim_start().len()) / 2 * width) + line.trim_start();
    pretty.lines().map(indented).collect::<Vec<_>>().join("\n")
}

fn message(role: &str, content: &str) -> Value {
    json!({ "role": role, "content": content })
}

fn calling(content: &str, calls: &[FunctionCall]) -> Value {
    json!({ "role": "assistant", "content": content, "tool_calls": functions(calls) })
}

/// Tools or calls in the Chat Completions shape, which templates expect.
fn functions(functions: &[impl serde::Serialize]) -> Value {
    functions.iter().map(|function| json!({ "type": "function", "function": function })).collect()
}

fn defused(value: Value, vocabulary: &Vocabulary) -> Value {
    match value {
        Value::String(text) => vocabulary.defuse(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| defused(item, vocabulary)).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, member)| (vocabulary.defuse(&key), defused(member, vocabulary))).collect()
        }
        plain => plain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_has_a_space_after_each_separator() {
        let value = json!({ "a": [{ "b": "c,d", "e": [] }, 1] });
        assert_eq!(spaced_json(&value), r#"{"a": [{"b": "c,d", "e": []}, 1]}"#);
    }

    #[test]
    fn a_template_may_be_written_for_python() {
        let template = "{% generation %}{{ messages[0].content.split('l')[0].strip() }} {%- endgeneration %}{{ [1] | tojson(indent=4) }}";
        let chat = ChatTemplate::new(template, "", "").unwrap();
        assert_eq!(chat.render(&json!([message("user", " Hello")]), &Value::Null, true).unwrap(), "He[\n    1\n]");
    }

    #[test]
    fn a_template_without_tools_gets_the_tagged_form() {
        let chat = ChatTemplate::new(CHATML, "", "<|im_end|>").unwrap();
        assert!(!chat.knows_tools);
        assert_eq!(chat.form, CallForm::tagged());
    }

    #[test]
    fn a_template_with_tools_teaches_its_own_form() {
        let template = "{% for message in messages %}[{{ message.role }}]{{ message.content }}\
            {% for call in message.tool_calls %}<run {{ call.function.name }}>{{ call.function.arguments | tojson }}</run>\
            {% endfor %}{{ eos_token }}{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}";
        let chat = ChatTemplate::new(template, "", "<end>").unwrap();
        assert!(chat.knows_tools);
        assert_eq!(chat.form.write("bash", "{}"), "<run bash>{}</run>");
    }
}
