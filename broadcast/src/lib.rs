//! Torrent broadcast variables of Charcloth.
