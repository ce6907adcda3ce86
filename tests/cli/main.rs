//! End-to-end tests, a module for each area.

pub mod support;

mod gateway_protocol;
mod local;
mod reviews;
mod show_file;

mod stores;
