//! The unit in which times are compared between machines.

use anyhow::Result;
use futures_util::future::try_join;
use reqwest::Method;
use serde::de::IgnoredAny;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wirex::client::{
    hive::{
        api::{self, Api},
        suite::Suite,
    },
    launch::{
        Launcher,
        hive::{HiveLauncher, offered},
    },
    rpc::client::Endpoint,
    setup::Setup,
};
use wirex::corpus::fixture::genesis::Genesis;
use wirex::eth::{fork::Fork, header::Header};

const STARTS_PER_LOOP: u32 = 15;

/// One boot: the wall time per client of two loops that only start a client through Hive with a
/// small genesis, ask `admin_nodeInfo` and stop it.
pub fn seconds(hive: &str) -> Result<f64> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let api = Api::new(hive)?;
        let clients = offered(&api).await?;
        let suite = Arc::new(Suite::open(api, "Measures one boot.").await?);
        let owner = suite.owner().await?;
        let launcher = HiveLauncher::new(suite.clone(), clients.clone());
        let header = Header {
            gas_limit: 30_000_000.into(),
            ..Header::genesis(Fork::Paris, Default::default())
        };
        let setup = Setup {
            genesis: Arc::new(Genesis::new("Prague".parse()?, header, Default::default())),
            sync_loop_interval_ms: 0,
        };
        let boots = async || {
            for _ in 0..STARTS_PER_LOOP {
                let client = launcher.start(&clients[0].name, &setup).await?;
                let address = (client.address().ip, client.address().rpc_port).into();
                Endpoint::new(address, None, Duration::from_secs(10))
                    .call::<IgnoredAny>("admin_nodeInfo", b"[]")
                    .await?;
                // Not the launcher's stop, which would first wait for another start.
                api::send::<IgnoredAny>(suite.request(
                    Method::DELETE,
                    owner,
                    &[&"node", &client.id()],
                ))
                .await?;
            }
            anyhow::Ok(())
        };
        let began = Instant::now();
        try_join(boots(), boots()).await?;
        let boot = began.elapsed().as_secs_f64() / f64::from(2 * STARTS_PER_LOOP);
        launcher.shutdown().await?;
        suite.close().await.map(|()| boot)
    })
}
