//! Text to tokens and back. Only the chat template can write a control token.

use std::collections::HashMap;

use anyhow::{Context, anyhow, bail};
use candle_core::quantized::gguf_file::{Content, Value, VersionedMagic};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use itertools::Itertools;
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use regex::{Captures, Regex};
use tokenizers::Tokenizer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;

use super::weights::Weights;

/// No token reaches across this mark. It is a Unicode noncharacter, which is set aside for such use.
const SEAM: char = '\u{fdd0}';

pub struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    /// Matches the spelling of any control token.
    controls: Regex,
}

impl Vocabulary {
    pub fn load(weights: &Weights) -> anyhow::Result<Self> {
        let mut tokenizer = match weights.text("tokenizer.huggingface.json") {
            Some(json) => serde_json::from_str(json)?,
            None => listed_tokenizer(&weights.content.metadata).context(
                "name its safetensors repository if it is a Llama or Qwen2, or else serve it and use ollama/",
            )?,
        };
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| anyhow!(error))?;

        let mut spellings = llguidance::token_bytes_from_tokenizer_json(&serde_json::to_value(&tokenizer)?)?;
        spellings.resize(weights.shape("token_embd.weight")?.0, Vec::new());
        let ends: Vec<_> = ["eos", "eot"].into_iter().filter_map(|role| weights.token(role)).collect();
        let end = *ends.first().context("it names no token that ends a reply")?;
        let trie = TokTrie::from(&TokRxInfo::new(spellings.len() as u32, end), &spellings).with_eos_tokens(&ends);

        let controls = spellings.iter().filter_map(|bytes| bytes.strip_prefix(&[TokTrie::SPECIAL_TOKEN_MARKER]));
        let escaped = |bytes| regex::escape(&String::from_utf8_lossy(bytes));
        let controls = controls.filter(|bytes| !bytes.is_empty()).map(escaped).join("|");
        anyhow::ensure!(!controls.is_empty(), "its tokenizer has no control tokens to mark turns with");
        Ok(Self { tokenizer, trie, controls: Regex::new(&controls)? })
    }

    pub fn id(&self, spelling: &str) -> Option<u32> {
        self.tokenizer.token_to_id(spelling)
    }

    pub fn spelling(&self, token: u32) -> Option<String> {
        self.tokenizer.id_to_token(token)
    }

    /// Makes whatever is spelled like a control token in `text` encode as ordinary characters.
    pub fn defuse(&self, text: &str) -> String {
        let split = |control: &Captures| {
            let (first, rest) = control[0].split_at(control[0].ceil_char_boundary(1));
            format!("{first}{SEAM}{rest}")
        };
        self.controls.replace_all(text, split).into_owned()
    }

    /// Cuts `text` into runs of ordinary text, each with the control token that follows it.
    pub fn runs<'a>(&self, text: &'a str) -> impl Iterator<Item = (&'a str, Option<u32>)> {
        let controls = self.controls.find_iter(text).map(|control| self.id(control.as_str()));
        self.controls.split(text).zip(controls.chain([None]))
    }

    /// `None` if the text takes more than `limit` tokens.
    pub fn encode_within(&self, text: &str, limit: usize) -> anyhow::Result<Option<Vec<u32>>> {
        if text.len() > limit * self.trie.max_token_len() {
            return Ok(None);
        }
        Ok(Some(self.encode(text)?).filter(|tokens| tokens.len() <= limit))
    }

    fn encode(&self, text: &str) -> anyhow::Result<Vec<u32>> {
        let mut tokens = Vec::new();
        for part in text.split(SEAM) {
            tokens.extend(self.tokenizer.encode_fast(part, false).map_err(|error| anyhow!(error))?.get_ids());
        }
        Ok(tokens)
    }

    /// The text of a reply, without the token that ended it.
    pub fn decode(&self, tokens: &[u32]) -> String {
        let spoken = tokens.iter().filter(|token| !self.trie.eos_tokens().contains(token));
        let bytes =
            spoken.flat_map(|&token| self.trie.token(token)).filter(|&&byte| byte != TokTrie::SPECIAL_TOKEN_MARKER);
        String::from_utf8_lossy(&bytes.copied().collect::<Vec<_>>()).into_owned()
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    /// Greedy tokens are used if the usual ones do not spell `bytes`, since some tokenizers add a space or drop bytes.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let usual = str::from_utf8(bytes).ok().and_then(|text| self.encode(&self.defuse(text)).ok());
        usual.filter(|tokens| self.trie.decode_raw(tokens) == bytes).unwrap_or_else(|| self.trie.greedy_tokenize(bytes))
    }
}

/// The tokenizer that a GGUF file gives as lists of tokens and merges.
///
/// An unknown pre-tokenizer is refused, because candle would silently put a space after each control token.
fn listed_tokenizer(metadata: &HashMap<String, Value>) -> anyhow::Result<Tokenizer> {
    const SPLITTING: &str = "tokenizer.ggml.pre";
    let words = ByteLevel::new(false, true, true);
    let mut metadata = metadata.clone();
    let splitting = metadata.get(SPLITTING).context("it does not say how words are split")?.to_string()?.clone();
    let steps = match splitting.as_str() {
        "qwen2" | "llama3" | "smaug-bpe" => None,
        "llama-bpe" => {
            metadata.insert(SPLITTING.to_owned(), Value::String("llama3".to_owned()));
            None
        }
        "gpt-2" => Some(vec![words.into()]),
        "smollm" => Some(vec![Digits::new(true).into(), words.into()]),
        _ => bail!("local/ does not know its tokenizer, {splitting:?}"),
    };
    let content =
        Content { magic: VersionedMagic::GgufV3, metadata, tensor_infos: HashMap::new(), tensor_data_offset: 0 };
    let mut tokenizer = Tokenizer::from_gguf(&content)?;
    if let Some(steps) = steps {
        tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
    }
    Ok(tokenizer)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokenizer(splitting: &str) -> anyhow::Result<Tokenizer> {
        let text = |text: &str| Value::String(text.to_owned());
        let entries = [
            ("model", text("gpt2")),
            ("pre", text(splitting)),
            ("tokens", Value::Array(["a", "Ġ", "Ġa"].map(text).into())),
            ("merges", Value::Array(vec![text("Ġ a")])),
        ];
        listed_tokenizer(&entries.map(|(key, value)| (format!("tokenizer.ggml.{key}"), value)).into())
    }

    #[test]
    fn a_listed_tokenizer_adds_no_space_or_is_refused() {
        for splitting in ["smollm", "gpt-2", "llama-bpe", "qwen2"] {
            assert_eq!(tokenizer(splitting).unwrap().encode("a a", false).unwrap().get_ids(), [0, 2], "{splitting}");
        }
        assert!(tokenizer("default").is_err());
    }
}
