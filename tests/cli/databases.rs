//! Stores that are more than text: databases, scripts and file names.
