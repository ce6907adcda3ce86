//! Why a model gave no reply. The kind decides who is blamed.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// A bad key, an unknown model, a spent quota: no later request can do better, so the run stops.
    #[error("{0}")]
    Fatal(String),
    /// The service stayed down through every retry, or its reply cannot be trusted. The trial is an error.
    #[error("{0}")]
    Outage(String),
    /// The conversation outgrew the context window, or the model wrote what its server could not parse. Notes can cause
    /// both, so the trial fails.
    #[error("{0}")]
    Overflow(String),
    #[error("the budget is spent")]
    Budget,
}
