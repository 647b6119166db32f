//! TLS trust in a hub whose certificate is at hand.
//!
//! The hub's certificate is often self-signed, and seldom names the loopback address that the CLI
//! dials. So the peer is trusted if it proves that it holds exactly that certificate.

use std::{path::PathBuf, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use somahub_kit::net;

/// Trusts the first certificate of a PEM file, and no other.
pub(crate) fn only(certificate: PathBuf) -> Result<ClientConfig, Error> {
    let provider = Arc::new(net::crypto());
    let pin = Pin { certificate, algorithms: provider.signature_verification_algorithms };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(pin));
    Ok(builder.with_no_client_auth())
}

#[derive(Debug)]
struct Pin {
    certificate: PathBuf,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let file = &self.certificate;
        // Read at each handshake, so that a long-lived bridge follows a renewal.
        let expected = CertificateDer::from_pem_file(file)
            .map_err(|error| Error::General(format!("{}: {error}", file.display())))?;
        if expected != *presented {
            return Err(Error::General(format!("its certificate is not {}", file.display())));
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
