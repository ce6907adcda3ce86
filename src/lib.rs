//! Measures whether reviewing an agent's memory improves its next decisions, and what that costs.

pub mod agent;

pub mod cli;

pub mod digest;

pub mod either;

pub mod model;

pub mod notes;

pub mod pattern;

pub mod predicate;

pub mod review;

pub mod record;

pub mod report;

pub mod run;

pub mod stats;

pub mod sandbox;

pub mod study;

pub mod suite;

pub mod text;

pub mod transcript;
