//! A stand-in for the network between an executor and its driver, which tests can break.

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

#[derive(Clone, Copy, PartialEq)]
pub enum Line {
    Open,
    /// Connections stay open, but nothing passes.
    Silent,
    /// Connections are closed, and new ones wait for the line to open.
    Cut,
}

/// Dropping it closes its port and every connection, as the death of a process does.
pub struct Relay {
    pub address: String,
    line: watch::Sender<Line>,
    _runtime: Runtime,
}

impl Relay {
    pub fn to(target: String) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (line, state) = watch::channel(Line::Open);
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(relay(socket, target.clone(), state.clone()));
            }
        });
        Self { address, line, _runtime: runtime }
    }

    pub fn set(&self, line: Line) {
        self.line.send_replace(line);
    }
}

async fn relay(mut near: TcpStream, target: String, mut line: watch::Receiver<Line>) -> Option<()> {
    line.wait_for(|line| *line == Line::Open).await.ok()?;
    let mut far = TcpStream::connect(target).await.ok()?;
    tokio::select! {
        biased;
        _ = line.wait_for(|line| *line != Line::Open) => {}
        _ = copy_bidirectional(&mut near, &mut far) => return None,
    }
    line.wait_for(|line| *line != Line::Silent).await.ok().map(drop)
}
