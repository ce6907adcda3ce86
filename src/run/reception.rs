//! How much of its memory reached the agent.
