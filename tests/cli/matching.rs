//! How words are found in an answer, a file or a command.
