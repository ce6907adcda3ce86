//! Models, wherever they run, and what they cost.

mod clock;
mod conversation;
mod error;
mod ledger;
#[cfg(feature = "local")]
pub mod local;
mod spend;

pub use clock::Clock;
pub use conversation::{Call, Conversation, Finish, Reply, Tool, ToolResult, Turn};
pub use error::ModelError;
pub use ledger::{Budget, Ledger, Meter, Spent};
pub use spend::Spend;
