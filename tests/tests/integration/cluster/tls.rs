//! The settings that encrypt a cluster.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use super::{SCRATCH, Tables, three};

#[tokio::test]
async fn a_cluster_shuffles_over_tls_and_refuses_a_certificate_for_another_host() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let folder = TempDir::new_in(SCRATCH).unwrap();
    let for_host = |host: &str| {
        let key = KeyPair::generate().unwrap();
        let names = CertificateParams::new([host.to_owned()]).unwrap();
        let certificate = names.signed_by(&key, &authority).unwrap();
        let files = [
            ("certificate", certificate.pem()),
            ("key", key.serialize_pem()),
            ("authority", authority.pem()),
        ];
        files.into_iter().fold(three(), |builder, (name, pem)| {
            let path = folder.path().join(name);
            fs::write(&path, pem).unwrap();
            builder.set(format!("charcloth.tls.{name}"), path.display().to_string())
        })
    };

    let tables = Tables::new(for_host("127.0.0.1")).await;
    tables.run("CACHE TABLE t").await;
    tables.check("SELECT s, scattered, count(*) FROM t GROUP BY 1, 2").await;

    let refused = for_host("127.0.0.2").build().await.unwrap_err().to_string();
    assert!(refused.contains("ended before it had joined"), "{refused}");
}
