//! `wirex isolate PORTS COMMAND...` runs a client that has no flag to keep it on loopback. The
//! client gets a network of its own, which leads nowhere. `PORTS`, joined by commas, are passed
//! on to it from the machine's loopback address.
//!
//! This is a process of its own, because only a process with one thread can enter a user namespace.

use anyhow::{Context, Result, bail};
use std::{
    ffi::OsString,
    io,
    net::Ipv4Addr,
    os::unix::process::ExitStatusExt,
    process::{ExitCode, ExitStatus},
    time::Duration,
};
use tokio::net::{TcpListener, TcpStream};

use crate::util::console::print_error;

/// The first argument that selects this command.
pub const COMMAND: &str = "isolate";
const PORT_PAUSE: Duration = Duration::from_millis(10);

/// The words to put before a command, so that it runs isolated.
pub(super) fn prefix(wirex: &str, ports: &[u16]) -> Vec<String> {
    let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
    vec![wirex.into(), COMMAND.into(), ports.join(",")]
}

/// Runs the command on the arguments that follow its name, and ends as the client did.
pub fn main(arguments: &[OsString]) -> ExitCode {
    match run(arguments) {
        Ok(status) => {
            // A shell reports a signal in the same way.
            let signal = status.signal().map(|signal| 128 + signal);
            if signal.is_some() {
                print_error(&format!("wirex {COMMAND}: the client ended with {status}"));
            }
            ExitCode::from(signal.or(status.code()).unwrap_or(1) as u8)
        }
        Err(why) => {
            print_error(&format!("wirex {COMMAND}: {why:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[OsString]) -> Result<ExitStatus> {
    let [ports, program, arguments @ ..] = arguments else { bail!("expected PORTS COMMAND...") };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        // A socket stays in the network in which it was made.
        for port in ports.to_string_lossy().split_terminator(',') {
            let port = port.parse().with_context(|| format!("{port:?} is not a port"))?;
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
            let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
            // It first runs at the wait below, inside the new network.
            tokio::spawn(forward(listener, port));
        }
        enter_new_network().context("cannot create a network namespace")?;
        let ended = tokio::process::Command::new(program).args(arguments).status().await;
        ended.with_context(|| format!("cannot run {}", program.display()))
    })
}

/// Passes each connection on to the client's port of the same number.
async fn forward(listener: TcpListener, port: u16) -> io::Result<()> {
    let connect = || TcpStream::connect((Ipv4Addr::LOCALHOST, port));
    let mut has_opened = false;
    loop {
        let (outer, _) = listener.accept().await?;
        let mut inner = connect().await;
        // The outer port opens long before the client's, so the first caller is kept waiting.
        while inner.is_err() && !has_opened {
            tokio::time::sleep(PORT_PAUSE).await;
            inner = connect().await;
        }
        has_opened = true;
        tokio::spawn(async move { relay(outer, inner?).await });
    }
}

async fn relay(mut outer: TcpStream, mut inner: TcpStream) -> io::Result<()> {
    outer.set_nodelay(true)?;
    inner.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut outer, &mut inner).await.map(drop)
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn enter_new_network() -> io::Result<()> {
    use std::{fs, net::UdpSocket, os::fd::AsRawFd};

    let checked = |result| if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    // SAFETY: these calls take and return only numbers.
    let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
    let unshare = |namespaces| checked(unsafe { libc::unshare(namespaces) });
    // Without root, only the owner of a new user namespace may create a network.
    if unshare(libc::CLONE_NEWNET).is_err() {
        unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // The loopback interface of a new network is down.
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    // SAFETY: zero bytes are a valid `ifreq`, and the call reads only that struct.
    checked(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as _));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn enter_new_network() -> io::Result<()> {
    Err(io::Error::other("WireX can do that only on Linux with glibc"))
}
