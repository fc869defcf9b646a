//! The session's certificate authority, which lives in memory, and trust in upstream servers.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use paddock_policy::Host;
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::client::{WantsClientCert, WebPkiServerVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, ServerConfig};
use time::{Duration, OffsetDateTime};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::trust::Verifier;

const MAX_ADDED: usize = 2000;
const MAX_CACHED: usize = 256;
pub const H2: &[u8] = b"h2";
pub const H1: &[u8] = b"http/1.1";

/// Whose authorities vouch for an upstream server.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Trust {
    /// The system's, and those that the user's settings name.
    Users,
    /// Also those that a client in the session has loaded.
    AlsoClients,
}

/// How one account reaches its server, as a kubeconfig says it. It has no `Debug`.
#[derive(Default, PartialEq, Eq)]
pub struct ServerTls {
    /// In PEM form. Without any, the usual roots count.
    pub authorities: Vec<u8>,
    /// The client's certificate and its key, in PEM form.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    /// The name in the server's certificate, if that is not its host.
    pub server_name: Option<String>,
    /// The user has switched off the check of that certificate.
    pub is_unchecked: bool,
}

pub struct Tls {
    extra_roots: Vec<PathBuf>,
    /// Those that were added since the start.
    added: Mutex<Vec<(Trust, CertificateDer<'static>)>>,
    authority: OnceLock<Result<CertifiedIssuer<'static, KeyPair>, rcgen::Error>>,
    servers: Mutex<HashMap<Host, Arc<ServerConfig>>>,
    /// For HTTP/1.1 alone, and for either version.
    clients: Mutex<HashMap<Trust, [Arc<ClientConfig>; 2]>>,
}

impl Tls {
    pub fn new(extra_roots: Vec<PathBuf>) -> Self {
        Self {
            extra_roots,
            authority: OnceLock::new(),
            servers: Mutex::default(),
            added: Mutex::default(),
            clients: Mutex::default(),
        }
    }

    pub fn authority_pem(&self) -> io::Result<String> {
        // A client checks a passthrough host's certificate itself.
        let extra = self.extra().map(|root| {
            let lines = data_encoding::BASE64_MIME.encode(&root).replace('\r', "");
            format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
        });
        Ok(std::iter::once(self.authority()?.pem()).chain(extra).collect())
    }

    /// What the gateway shows a client that asked for `host`.
    pub fn server_for(&self, host: &Host) -> io::Result<Arc<ServerConfig>> {
        if let Some(known) = self.servers.lock().get(host) {
            return Ok(Arc::clone(known));
        }
        let mut params = dated(
            CertificateParams::new([bare(host)]).map_err(io::Error::other)?,
            "Paddock gateway",
        );
        params.use_authority_key_identifier_extension = true;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = new_key().map_err(io::Error::other)?;
        let certificate = params.signed_by(&key, self.authority()?).map_err(io::Error::other)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?;
        let config = config.with_no_client_auth().with_single_cert(
            vec![certificate.der().clone(), self.authority()?.der().clone()],
            key,
        );
        let mut config = config.map_err(io::Error::other)?;
        config.alpn_protocols = vec![H2.into(), H1.into(), b"http/1.0".into()];

        let config = Arc::new(config);
        let mut servers = self.servers.lock();
        if servers.len() >= MAX_CACHED {
            servers.clear();
        }
        servers.insert(host.clone(), Arc::clone(&config));
        Ok(config)
    }

    /// Opens TLS to the real `host`, and checks its certificate.
    pub async fn connect(
        &self,
        stream: TcpStream,
        host: &Host,
        may_be_h2: bool,
        trust: Trust,
    ) -> io::Result<TlsStream<TcpStream>> {
        let clients = self.clients(trust).map_err(io::Error::other)?;
        let name = ServerName::try_from(bare(host)).map_err(io::Error::other)?;
        TlsConnector::from(Arc::clone(&clients[usize::from(may_be_h2)])).connect(name, stream).await
    }

    /// The same in the way of one account.
    pub async fn connect_with(
        &self,
        stream: TcpStream,
        host: &Host,
        may_be_h2: bool,
        special: &ServerTls,
    ) -> io::Result<TlsStream<TcpStream>> {
        let named: Vec<_> =
            CertificateDer::pem_slice_iter(&special.authorities).flatten().collect();
        let usual = if special.authorities.is_empty() { self.roots() } else { Vec::new() };
        let config = client_config(usual, named, special.is_unchecked).map_err(io::Error::other)?;
        let mut config = match &special.identity {
            Some((certificate, key)) => {
                let chain = CertificateDer::pem_slice_iter(certificate).flatten().collect();
                let key = PrivateKeyDer::from_pem_slice(key)
                    .map_err(|_| io::Error::other("the client's key is not in PEM form"))?;
                config.with_client_auth_cert(chain, key).map_err(io::Error::other)?
            }
            None => config.with_no_client_auth(),
        };
        config.alpn_protocols =
            may_be_h2.then(|| H2.into()).into_iter().chain([H1.into()]).collect();
        let name = special.server_name.clone().unwrap_or_else(|| bare(host));
        let name = ServerName::try_from(name).map_err(io::Error::other)?;
        TlsConnector::from(Arc::new(config)).connect(name, stream).await
    }

    /// Has the authorities in `pem` vouch for upstream servers from now on.
    pub fn trust(&self, pem: &[u8], trust: Trust) {
        let mut clients = self.clients.lock();
        let mut added = self.added.lock();
        for root in CertificateDer::pem_slice_iter(pem).flatten().map(|root| (trust, root)) {
            if added.len() < MAX_ADDED && !added.contains(&root) {
                added.push(root);
                clients.clear();
            }
        }
    }

    /// The hash by which Chromium can be told to accept the session's authority.
    pub fn authority_pin(&self) -> io::Result<String> {
        let key = rcgen::PublicKeyData::subject_public_key_info(self.authority()?.key());
        Ok(data_encoding::BASE64.encode(ring::digest::digest(&ring::digest::SHA256, &key).as_ref()))
    }

    fn clients(&self, trust: Trust) -> Result<[Arc<ClientConfig>; 2], rustls::Error> {
        let mut clients = self.clients.lock();
        let added = self.added.lock();
        let has_clients = added.iter().any(|(whose, _)| *whose == Trust::AlsoClients);
        let trust = if has_clients { trust } else { Trust::Users };
        if let Some(known) = clients.get(&trust) {
            return Ok(known.clone());
        }
        let added = added.iter().filter(|(whose, _)| [Trust::Users, trust].contains(whose));
        let named: Vec<_> = added.map(|(_, root)| root.clone()).chain(self.extra()).collect();
        let config = client_config(self.roots(), named, false)?.with_no_client_auth();
        let both = [vec![H1.into()], vec![H2.into(), H1.into()]].map(|protocols| {
            let mut config = config.clone();
            config.alpn_protocols = protocols;
            Arc::new(config)
        });
        Ok(clients.entry(trust).or_insert(both).clone())
    }

    /// A store in the JKS format, which every Java reads.
    pub fn java_key_store(&self) -> io::Result<Vec<u8>> {
        const MAGIC: u32 = 0xfeed_feed;
        const VERSION: u32 = 2;
        const TRUSTED_CERTIFICATE: u32 = 2;
        let mut certificates = self.roots();
        certificates.push(self.authority()?.der().clone());
        let text = |text: &str| [&(text.len() as u16).to_be_bytes()[..], text.as_bytes()].concat();
        let mut store = [MAGIC, VERSION, certificates.len() as u32].map(u32::to_be_bytes).concat();
        for (number, certificate) in certificates.iter().enumerate() {
            let alias = text(&format!("root-{number}"));
            let created = [0; 8];
            let length = certificate.len() as u32;
            store.extend(
                [
                    &TRUSTED_CERTIFICATE.to_be_bytes()[..],
                    &alias,
                    &created,
                    &text("X.509"),
                    &length.to_be_bytes(),
                    certificate,
                ]
                .concat(),
            );
        }
        // The format's checksum, under the password that all such stores have.
        let password: Vec<u8> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
        let digest = ring::digest::digest(
            &ring::digest::SHA1_FOR_LEGACY_USE_ONLY,
            &[&password[..], b"Mighty Aphrodite", &store].concat(),
        );
        Ok([&store[..], digest.as_ref()].concat())
    }

    fn roots(&self) -> Vec<CertificateDer<'static>> {
        rustls_native_certs::load_native_certs().certs.into_iter().chain(self.extra()).collect()
    }

    fn extra(&self) -> impl Iterator<Item = CertificateDer<'static>> {
        let files = self.extra_roots.iter().map(CertificateDer::pem_file_iter);
        files.flatten().flatten().flatten()
    }

    fn authority(&self) -> io::Result<&CertifiedIssuer<'static, KeyPair>> {
        let make = || {
            let mut params = dated(CertificateParams::default(), "Paddock session authority");
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            CertifiedIssuer::self_signed(params, new_key()?)
        };
        self.authority
            .get_or_init(make)
            .as_ref()
            .map_err(|error| io::Error::other(error.to_string()))
    }
}

/// `named` are authorities too, or else servers' own certificates.
fn client_config(
    usual: Vec<CertificateDer<'static>>,
    named: Vec<CertificateDer<'static>>,
    is_unchecked: bool,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(usual.into_iter().chain(named.clone()));
    let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build();
    let usual = usual.map_err(|error| rustls::Error::General(error.to_string()))?;
    let verifier = Arc::new(Verifier { usual, named, is_unchecked });
    let config =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(config.dangerous().with_custom_certificate_verifier(verifier))
}

/// Signs `message` with an RSA key in PEM form, as a JWT's `RS256` does.
pub fn sign_rs256(key: &str, message: &[u8]) -> Option<Vec<u8>> {
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()?;
    let key = provider().key_provider.load_private_key(key).ok()?;
    key.choose_scheme(&[rustls::SignatureScheme::RSA_PKCS1_SHA256])?.sign(message).ok()
}

/// Fails unless `path` holds a certificate, since a root that is left out shows only much later.
pub fn check_roots(path: &Path) -> io::Result<()> {
    let first = CertificateDer::from_pem_slice(&std::fs::read(path)?);
    first.map(drop).map_err(|_| io::Error::other("it holds no certificate in PEM form"))
}

#[allow(deprecated, reason = "its successor takes minutes to build, for post-quantum key exchange")]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// On P-256, which signs twenty times faster than the library's default curve.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn dated(mut params: CertificateParams, name: &str) -> CertificateParams {
    let now = OffsetDateTime::from(std::time::SystemTime::now());
    (params.not_before, params.not_after) = (now - Duration::days(1), now + Duration::days(365));
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn bare(host: &Host) -> String {
    host.to_string().trim_matches(['[', ']']).to_owned()
}
