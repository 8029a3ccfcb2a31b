"""A self-signed TLS certificate, for clients that are given it to trust."""

import ipaddress
import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from oncegate.domain.errors import Invalid
from oncegate.domain.secret import Secret

_NAME = re.compile(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_SLOW_CLOCKS = timedelta(hours=1)


def self_signed(hosts: Iterable[str], now: datetime, lifetime: timedelta) -> tuple[str, Secret]:
    """The certificate and its key, in PEM form."""
    names = list(dict.fromkeys(map(_alternative_name, hosts)))
    key = ec.generate_private_key(ec.SECP256R1())
    public, serial = key.public_key(), x509.random_serial_number()
    # A trust store finds certificates by subject, so two of them must not share one.
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"Oncegate {serial:x}")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(public)
        .serial_number(serial)
        .not_valid_before(now - _SLOW_CLOCKS)
        .not_valid_after(now + lifetime)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        # It is not a CA, so a client that trusts it accepts no other certificate from this key.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return certificate.public_bytes(pem).decode(), Secret(private.decode())


def _alternative_name(host: str) -> x509.GeneralName:
    host = host.strip()
    try:
        return x509.IPAddress(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        name = host.lower().removesuffix(".")
    if len(name) > 253 or not _NAME.fullmatch(name):
        raise Invalid(
            f"{host!r:.100} is neither an IP address nor an ASCII host name without scheme or port."
        )
    return x509.DNSName(name)
