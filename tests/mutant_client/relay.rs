//! The devp2p port in front of geth's own. It passes bytes on, and can cut a connection.

use anyhow::Result;
use std::{net::Ipv4Addr, sync::Arc};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    fault::{Fault, Faults},
    front::listen,
};

pub async fn serve(geth_port: u16, faults: Arc<Faults>) -> Result<()> {
    let listener = listen("WIREX_P2P_PORT", faults.has(Fault::OpensPeerPortLate)).await?;
    loop {
        let (peer, _) = listener.accept().await?;
        let geth = TcpStream::connect((Ipv4Addr::LOCALHOST, geth_port)).await?;
        tokio::spawn(relay(peer, geth, faults.clone()));
        if faults.has(Fault::RefusesRedials) {
            drop(listener);
            return std::future::pending().await;
        }
    }
}

async fn relay(mut peer: TcpStream, mut geth: TcpStream, faults: Arc<Faults>) -> Result<()> {
    peer.set_nodelay(true)?;
    geth.set_nodelay(true)?;
    let ((mut from_peer, mut to_peer), (mut from_geth, mut to_geth)) = (peer.split(), geth.split());
    let requests = async {
        let mut buffer = [0; 4096];
        loop {
            let length = from_geth.read(&mut buffer).await?;
            if length == 0 || faults.drops_peer_now() {
                return Ok(());
            }
            to_peer.write_all(&buffer[..length]).await?;
        }
    };
    tokio::select! {
        ended = requests => ended,
        () = faults.drops_idle_peer.notified() => Ok(()),
        ended = tokio::io::copy(&mut from_peer, &mut to_geth) => Ok(ended.map(drop)?),
    }
}
