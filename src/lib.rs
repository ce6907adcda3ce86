//! Measures whether reviewing an agent's memory improves its next decisions, and what that costs.

pub mod agent;

pub mod digest;

pub mod either;

pub mod model;

pub mod notes;

pub mod pattern;

pub mod predicate;

pub mod review;

pub mod stats;

pub mod sandbox;

pub mod text;

pub mod transcript;
