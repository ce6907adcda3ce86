//! What became of a fact in the notes.
