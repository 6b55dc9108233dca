//! Drivers and executors over real loopback sockets.

mod blocks;
mod calls;
mod decommission;
mod files;
mod guards;
mod membership;
mod processes;
mod relay;
mod support;
mod tls;
