"""The guards of --http, /api, /metrics and /health."""

import base64
import http.client
import re
import ssl
from contextlib import closing

import pytest
from harness import TIMEOUT, accepts, free_port, wait_until
from test_tls import context_for, keys, tls_flags  # noqa: F401 (a fixture)

SET = "set k 0 0 1\r\nv\r\n"


@pytest.fixture
def start_http(start_server):
    def start(*flags):
        port = free_port()
        server = start_server("--http", port, *flags)
        wait_until(lambda: accepts(port), "the console")

        def request(path, body=None, tls=None, **headers):
            kind = http.client.HTTPSConnection if tls else http.client.HTTPConnection
            connection = kind(
                "127.0.0.1", port, timeout=TIMEOUT, **({"context": tls} if tls else {})
            )
            try:
                connection.request("POST" if body else "GET", path, body, headers)
                response = connection.getresponse()
                response.text = response.read().decode()
                return response
            finally:
                connection.close()

        request.port = port
        return server, request

    return start


def test_the_api_speaks_the_protocol(start_http, backend):
    _, request = start_http(*backend)
    value = "x" * 900_000
    assert request("/api", f"set k 0 0 {len(value)}\r\n{value}\r\n").text == "STORED\r\n"
    assert request("/api", "mg k v\r\n" * 3).text == f"VA {len(value)}\r\n{value}\r\n" * 3
    assert request("/api").status == 405
    assert request("/../etc/passwd").status == 404
    assert "default-src 'none'" in request("/").headers["Content-Security-Policy"]


def test_other_sites_are_kept_out(start_http):
    server, request = start_http()
    ours = f"127.0.0.1:{request.port}"
    for headers in [
        {"Host": f"other.example:{request.port}"},
        {"Host": "localhost.example"},
        {"Origin": "http://other.example"},
        {"Origin": f"http://{ours}1"},
        {"Origin": "null"},
    ]:
        assert request("/api", SET, **headers).status == 403
        assert request("/metrics", **headers).status == 403
    with server.connect() as client:
        assert client.get("k") is None
    assert request("/api", SET, Origin=f"http://{ours}").text == "STORED\r\n"
    assert request("/", Host=f"[::1]:{request.port}").status == 200


def test_passwords_guard_all_but_health(start_http, tmp_path):
    (tmp_path / "passwords").write_text("ada:secret\n")
    _, request = start_http("-Y", tmp_path / "passwords")

    def login(text):
        return {"Authorization": f"Basic {base64.b64encode(text.encode()).decode()}"}

    for headers in {}, login("ada:wrong"), login("ada:x\r\nget k"):
        for path, body in ("/", None), ("/metrics", None), ("/api", SET):
            assert request(path, body, **headers).status == 401
    assert request("/api", "get k\r\n" + SET, **login("ada:secret")).text == "END\r\nSTORED\r\n"
    assert request("/health").text == "ok\n"


def test_tls_and_client_certificates(start_http, keys):  # noqa: F811
    verify = f"ssl_verify_mode=2,ssl_ca_cert={keys}/client.pem"
    _, request = start_http(*tls_flags(keys), "-o", verify)
    assert request("/api", SET, tls=context_for(keys, "client")).text == "STORED\r\n"
    for identity in None, "stranger":
        assert request("/api", SET, tls=context_for(keys, identity)).status == 403
    with pytest.raises((http.client.HTTPException, ConnectionError, ssl.SSLError)):
        request("/")


def test_the_console_can_stay_plain_beside_tls(start_server, keys):  # noqa: F811
    port = free_port()
    start_server(*tls_flags(keys), "--http", f"notls:127.0.0.1:{port}")
    wait_until(lambda: accepts(port), "the console")
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)) as connection:
        connection.request("GET", "/metrics")
        assert b"kindling_uptime" in connection.getresponse().read()


def test_metrics_are_true_and_well_formed(start_http):
    _, request = start_http()
    request("/api", SET + "get k\r\nget k\r\nget absent\r\n")
    types, samples = {}, {}
    for line in request("/metrics").text.splitlines():
        if declared := re.fullmatch(r"# TYPE (\w+) (counter|gauge|histogram)", line):
            assert declared[1] not in types
            types[declared[1]] = declared[2]
        else:
            name, value = re.fullmatch(r'(\w+(?:\{\w+="[^"]*"\})?) ([\d.]+)', line).groups()
            samples[name] = float(value)
    assert (samples["kindling_get_hits_total"], samples["kindling_get_misses_total"]) == (2, 1)
    assert (samples["kindling_curr_items"], types["kindling_curr_items"]) == (1, "gauge")
    assert types["kindling_get_expired_total"] == "counter"
    assert samples['kindling_durability_info{value="sync"}'] == 1

    latency = "kindling_request_duration_seconds"
    buckets = [count for name, count in samples.items() if name.startswith(f"{latency}_bucket")]
    assert types[latency] == "histogram"
    assert buckets == sorted(buckets) and buckets[-1] == samples[f"{latency}_count"] >= 4
