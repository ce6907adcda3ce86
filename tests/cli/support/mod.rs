pub mod project;
pub mod server;
