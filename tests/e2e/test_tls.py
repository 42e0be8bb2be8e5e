import random
import shutil
import signal
import socket
import ssl
import subprocess

import pytest
from harness import SEED, TIMEOUT, Client, accepts, free_port, wait_until
from pymemcache.client.base import Client as Pymemcache

REFUSED = (ssl.SSLError, ConnectionError)


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Self-signed certificates, NAME.pem with NAME.key."""
    directory = tmp_path_factory.mktemp("keys")
    for name in "server", "renewed", "client", "stranger":
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        command += f" -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        command += f" -keyout {name}.key -out {name}.pem"
        subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return directory


def tls_flags(keys):
    return "-Z", "-o", f"ssl_chain_cert={keys}/server.pem,ssl_key={keys}/server.key"


def context_for(keys, identity=None, trusts="server", version=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile=keys / f"{trusts}.pem")
    context.maximum_version = version
    if identity:
        context.load_cert_chain(keys / f"{identity}.pem", keys / f"{identity}.key")
    return context


def connect(port, context, **options):
    plain = socket.create_connection(("127.0.0.1", port), timeout=TIMEOUT)
    return Client(context.wrap_socket(plain, server_hostname="127.0.0.1", **options))


def is_served(port, context, **options):
    try:
        with connect(port, context, **options) as client:
            return client.call("mn") == "MN"
    except REFUSED:
        return False


@pytest.fixture
def server(start_server, keys, backend):
    return start_server(*tls_flags(keys), *backend)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_values_of_every_size_and_a_long_pipeline(server, keys, version):
    rng = random.Random(SEED)
    with connect(server.port, context_for(keys, version=version)) as client:
        for size in 0, 1, 1023, 16383, 16384, 16385, 70_000, 1_000_000:
            value = rng.randbytes(size)
            assert client.store("k", value) == "STORED"
            assert client.get("k") == value
        client.send("mg k v\r\n" * 30 + "quit\r\n")
        assert client.reader.read() == b"VA 1000000\r\n%s\r\n" % value * 30


def test_records_may_be_split_at_any_byte(server, keys):
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context_for(keys).wrap_bio(incoming, outgoing, server_hostname="127.0.0.1")
    with server.connect() as raw:

        def finish(step):
            while True:
                try:
                    return step()
                except ssl.SSLWantReadError:
                    for byte in outgoing.read():
                        raw.send(bytes([byte]))
                    incoming.write(raw.socket.recv(65536) or pytest.fail("closed"))

        finish(tls.do_handshake)
        tls.write(b"m")
        tls.write(b"n\r\n")
        assert finish(tls.read) == b"MN\r\n"
        finish(tls.unwrap)  # Ends once the server has answered the closing notice with its own.


def test_a_stock_client(server, keys):
    client = Pymemcache(("127.0.0.1", server.port), tls_context=context_for(keys))
    client.set("k", "v")
    assert client.get("k") == b"v"
    client.close()


def test_plain_text_on_a_tls_port_is_closed_and_logged(server, keys):
    with server.connect() as plain:
        plain.send("version\r\n")
        assert b"VERSION" not in plain.reader.read()
    assert "TLS failed" in server.log()
    with connect(server.port, context_for(keys)) as client:
        assert client.stats()["ssl_handshake_errors"] == "1"


@pytest.mark.parametrize(
    ("mode", "served"),
    [(0, [None, "client", "stranger"]), (1, [None, "client"]), (2, ["client"]), (3, ["client"])],
)
def test_client_certificates(start_server, keys, mode, served):
    verify = f"ssl_verify_mode={mode},ssl_ca_cert={keys}/client.pem"
    server = start_server(*tls_flags(keys), "-o", verify)
    identities = [None, "client", "stranger"]
    assert [who for who in identities if is_served(server.port, context_for(keys, who))] == served


def test_each_listener_has_its_own_demands(start_server, keys):
    plain, mutual = free_port(), free_port()
    addresses = f"127.0.0.1,notls:127.0.0.1:{plain},mtls:127.0.0.1:{mutual}"
    server = start_server(*tls_flags(keys), "-o", f"ssl_ca_cert={keys}/client.pem", "-l", addresses)
    wait_until(lambda: accepts(mutual), "the last port")
    with Client.to_port(plain) as client:
        assert client.call("mn") == "MN"
    assert is_served(mutual, context_for(keys, "client"))

    anonymous = context_for(keys)
    with connect(server.port, anonymous) as client:
        assert client.call("mn") == "MN"
        session = client.socket.session
    with connect(server.port, anonymous, session=session) as client:
        assert client.socket.session_reused
    assert not is_served(mutual, anonymous)
    assert not is_served(mutual, anonymous, session=session)


def test_old_versions_can_be_refused(start_server, keys):
    server = start_server(*tls_flags(keys), "-o", "ssl_min_version=3")
    assert is_served(server.port, context_for(keys))
    assert not is_served(server.port, context_for(keys, version=ssl.TLSVersion.TLSv1_2))


def test_sighup_loads_new_certificates_and_survives_bad_ones(start_server, keys, tmp_path):
    live = shutil.copytree(keys, tmp_path / "live")
    server = start_server(*tls_flags(live))
    with connect(server.port, context_for(keys)) as earlier:
        shutil.copy(keys / "renewed.pem", live / "server.pem")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "as the TLS key" in server.log(), "the mismatch to be reported")
        assert is_served(server.port, context_for(keys))

        shutil.copy(keys / "renewed.key", live / "server.key")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reloaded" in server.log(), "the new certificate")
        assert is_served(server.port, context_for(keys, trusts="renewed"))
        assert earlier.call("mn") == "MN"
