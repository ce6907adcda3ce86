//! End-to-end tests, a module for each area.

pub mod support;

mod against;
mod agent_clis;
mod budget;
mod check;
mod cost;
#[cfg(target_os = "linux")]
mod faults;
mod formats;
mod gateway;
mod gateway_protocol;
mod html;
mod init;
mod keys;
mod library;
mod local;
mod measures;
mod providers;
mod quirks;
mod real_projects;
mod release;
mod reviews;
#[cfg(target_os = "linux")]
mod sandbox;
mod schema;
mod shipped_suites;
mod show_file;
mod show_run;

mod databases;
mod decisions;
mod experiment;
mod facts;
mod gates;
mod guides;
mod harness;
mod matching;
mod nights;
mod observation;
mod outcomes;
mod predicates;
mod rehearsal;
mod resume;
mod runs;
mod stores;
mod studies;
mod suites;
