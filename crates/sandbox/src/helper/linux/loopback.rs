//! A trial's own loopback, without a network namespace.
//!
//! Each port that a trial binds is swapped for one of a block that its worker may use, and so is each connection to
//! that port. Trials that serve on the same port then never meet each other, or the user's own servers.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::ops::Range;

use nix::errno::Errno;
use rand::seq::SliceRandom;

/// Blocks lie below the ports that the system hands out.
const BLOCKS: Range<u16> = 10_000..32_000;
const BLOCK_SIZE: u16 = 16;

pub struct Loopback {
    pub block: Range<u16>,
    _claim: Option<TcpListener>,
    /// The real port behind each that the trial knows.
    swapped: HashMap<u16, u16>,
    /// How many ports have been handed out.
    used: usize,
}

impl Default for Loopback {
    /// A block is claimed by listening on the port after it, so that no two workers on the machine share one.
    fn default() -> Self {
        let mut starts: Vec<_> = BLOCKS.step_by(BLOCK_SIZE as usize + 1).collect();
        starts.shuffle(&mut rand::rng());
        let claim = |start| {
            Some((start..start + BLOCK_SIZE, TcpListener::bind((Ipv4Addr::LOCALHOST, start + BLOCK_SIZE)).ok()?))
        };
        let (block, claim) = starts.into_iter().find_map(claim).unzip();
        Self { block: block.unwrap_or_default(), _claim: claim, swapped: HashMap::new(), used: 0 }
    }
}

impl Loopback {
    pub fn forget(&mut self) {
        self.swapped.clear();
    }

    /// Where to bind instead. Every address becomes loopback, so that nothing outside the machine reaches the server.
    pub fn bind(&mut self, asked: SocketAddr) -> io::Result<SocketAddr> {
        let port = match self.swapped.get(&asked.port()) {
            Some(&real) => real,
            None => self.free_port()?,
        };
        // The real port stands for itself too, since that is what the server is told when it asks.
        self.swapped.extend([asked.port(), port].into_iter().filter(|&known| known != 0).map(|known| (known, port)));
        Ok(SocketAddr::new(own_host(asked.ip()), port))
    }

    /// Where to connect instead. Only the gateway and the trial's own servers can be reached.
    pub fn connect(&self, asked: SocketAddr, gateways: &[u16]) -> io::Result<SocketAddr> {
        let host = asked.ip().to_canonical();
        match self.swapped.get(&asked.port()) {
            _ if !host.is_loopback() && !host.is_unspecified() => Err(Errno::EACCES.into()),
            _ if host == Ipv4Addr::LOCALHOST && gateways.contains(&asked.port()) => Ok(asked),
            Some(&real) => Ok(SocketAddr::new(own_host(asked.ip()), real)),
            None => Err(Errno::ECONNREFUSED.into()),
        }
    }

    fn free_port(&mut self) -> io::Result<u16> {
        let mut candidates =
            self.block.clone().cycle().skip(self.used % usize::from(BLOCK_SIZE)).take(self.block.len());
        let free = candidates.find(|&port| {
            self.used += 1;
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
        });
        let port = free.ok_or(Errno::EADDRINUSE)?;
        self.swapped.retain(|_, real| *real != port);
        Ok(port)
    }
}

/// The loopback address in the same family. `::` takes IPv4 connections too, so it becomes the IPv4 one.
fn own_host(asked: IpAddr) -> IpAddr {
    match asked {
        IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::LOCALHOST) => asked,
        IpAddr::V6(_) => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
    }
}

/// A `sockaddr_in` or `sockaddr_in6`.
pub fn parse(address: &[u8]) -> Option<SocketAddr> {
    let host = match i32::from(u16::from_ne_bytes(*address.first_chunk()?)) {
        // `bind` takes `AF_UNSPEC` for IPv4.
        libc::AF_INET | libc::AF_UNSPEC => IpAddr::from(*address.get(4..)?.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*address.get(8..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(host, u16::from_be_bytes([address[2], address[3]])))
}

/// Puts another address of the same family into what [`parse`] has read.
pub fn rewrite(address: &mut [u8], real: SocketAddr) {
    address[2..4].copy_from_slice(&real.port().to_be_bytes());
    match real.ip() {
        IpAddr::V4(host) => address[4..8].copy_from_slice(&host.octets()),
        IpAddr::V6(host) => address[8..24].copy_from_slice(&host.octets()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_trials_on_one_port_reach_only_their_own_server() {
        let (mut one, mut other) = (Loopback::default(), Loopback::default());
        let asked = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 8000));
        let (own, others) = (one.bind(asked).unwrap(), other.bind(asked).unwrap());
        assert!(own.ip().is_loopback() && !other.block.contains(&own.port()));
        assert_eq!([asked, own].map(|address| one.connect(address, &[]).unwrap()), [own; 2]);
        assert!(one.connect(others, &[]).is_err() && one.connect(([192, 0, 2, 1], 8000).into(), &[8000]).is_err());
        one.forget();
        assert!(one.connect(asked, &[]).is_err());
    }
}
