//! `check` starting the agent and the review against a stand-in.
