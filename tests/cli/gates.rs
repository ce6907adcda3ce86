//! What a gate, a baseline and a merge of shards take as evidence.
