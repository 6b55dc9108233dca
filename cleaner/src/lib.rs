//! The ContextCleaner of Charcloth.
