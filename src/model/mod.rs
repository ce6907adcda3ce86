//! Models, wherever they run, and what they cost.

mod bill;
mod billing;
mod client;
mod clock;
mod conversation;
mod endpoint;
mod error;
mod fault;
mod gateway;
mod ledger;
#[cfg(feature = "local")]
mod local;
mod meter;
mod notice;
mod overflow;
mod prefixes;
mod price_table;
mod prices;
mod reasoning;
mod spec;
mod spend;
mod stand_in;
mod throttle;
mod truncation;
mod upstream;
mod vetting;
mod wire;

pub use bill::{Account, Charge, Prompts, Receipt};
pub use client::{Model, Readiness};
pub use clock::Clock;
pub use conversation::{Call, Conversation, Finish, Reply, Reuse, Tool, ToolResult, Turn};
pub use error::ModelError;
pub use gateway::{Gateway, Traffic};
pub use ledger::{Budget, BudgetUse, Ledger, RequestId};
pub use meter::{Meter, MeterEvent};
pub use notice::{Notice, OnNotice};
pub use prices::Prices;
pub use reasoning::without_reasoning;
pub use spec::{ModelName, ModelSpec, Provider};
pub use spend::Spend;
pub use stand_in::StandIn;

/// For estimates, where nothing has counted the tokens.
pub const BYTES_PER_TOKEN: usize = 4;
