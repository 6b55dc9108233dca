use std::fs;

use charcloth_network::*;
use charcloth_storage_core::StorageLevel;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;

use crate::support::*;

/// A new authority, and a certificate of its signing.
fn issue(folder: &TempDir) -> Tls {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let (key, params) =
        (KeyPair::generate().unwrap(), CertificateParams::new(["127.0.0.1".into()]));
    let write = |name, pem| {
        let path = folder.path().join(name);
        fs::write(&path, pem).unwrap();
        path
    };
    Tls {
        certificate: write("node.pem", params.unwrap().signed_by(&key, &authority).unwrap().pem()),
        key: write("node.key", key.serialize_pem()),
        authority: write("authority.pem", authority.pem()),
    }
}

#[test]
fn calls_and_blocks_travel_over_tls() {
    let folder = TempDir::new().unwrap();
    let (cluster, [a, b]) = Cluster::with(|settings| settings.tls = Some(issue(&folder)));
    assert_eq!(cluster.call(&a, "sealed").unwrap(), "sealed");
    store(&a, "rdd_0_0", StorageLevel::MEMORY_ONLY, &content(&[100_000]));
    assert!(read(&b, "rdd_0_0") == Some(content(&[100_000])));
}

#[test]
fn both_sides_need_a_certificate_from_the_authority() {
    let folders = [(); 2].map(|()| TempDir::new().unwrap());
    let [ours, theirs] = folders.each_ref().map(issue);
    let (cluster, []) = Cluster::with(|settings| settings.tls = Some(ours.clone()));
    let connect = |tls| {
        let settings = NetworkSettings { tls, ..cluster.settings.clone() };
        block_on(Executor::connect(&cluster.driver.address(), settings))
    };
    let untrusted = Tls { authority: ours.authority.clone(), ..theirs.clone() };
    let distrustful = Tls { authority: theirs.authority, ..ours.clone() };
    for tls in [None, Some(untrusted), Some(distrustful)] {
        assert!(matches!(connect(tls), Err(NetworkError::Connection(_))));
    }
    let missing = Tls { key: folders[0].path().join("missing.key"), ..ours.clone() };
    assert!(connect(Some(missing)).unwrap_err().to_string().contains("missing.key"));
    connect(Some(ours)).unwrap();
}
