"""The command line, and how the process starts."""

import ctypes
import errno
import os
import pwd
import re
import resource
import shutil
import signal
import socket
import stat
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, TIMEOUT, Client, Server, accepts, free_port, wait_until

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change users")


def run(command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT, **options)


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def listening(client):
    conns = client.stats("conns")
    fds = [key.split(":")[0] for key, value in conns.items() if value == "conn_listening"]
    return {conns[f"{fd}:addr"] for fd in fds}


@pytest.fixture
def unstarted(tmp_path):
    server = Server(tmp_path)
    yield server
    if server.process:
        server.stop()


@pytest.fixture
def open_directory():
    """A short path that any user can reach, unlike tmp_path."""
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o755)
        yield Path(path)


def test_help_and_the_manual_list_the_same_options():
    assert re.fullmatch(r"kindling \d+\.\d+\.\d+\n", run([BUILD / "kindling", "-V"]).stdout)
    shown = run([BUILD / "kindling", "--help"])
    assert shown.returncode == 0
    names = re.findall(r"^ +(?:-\w, )?([\w-]+)", shown.stdout, re.MULTILINE)
    assert {"--port", "--durability", "ssl_key"} <= set(names)
    manual = (ROOT / "docs/operations.md").read_text()
    assert [name for name in names if f"`{name}" not in manual] == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-U 11211", "UDP"),
        ("-S", "SASL"),
        ("-B binary", "binary protocol"),
        ("-o ext_path=/tmp/x:1G", "extstore"),
        ("-o no_such_thing", "no_such_thing"),
        ("-o idle_timeout", "needs a value"),
        ("--no-such-thing", "no-such-thing"),
        ("stray", "stray"),
        ("-p 65536", "0 to 65535"),
        ("-p 0", "nothing to listen on"),
        ("-t 0", "--threads"),
        ("-m lots", "'lots'"),
        ("-I 2g", "1k to 1024m"),
        ("-I 100", "1k to 1024m"),
        ("-I 200m", "half of -m"),
        ("-a 9", "octal"),
        ("-l 127.0.0.1:http", "host:port"),
        ("-l [::1", "host:port"),
        ("--http localhost", "[HOST:]PORT"),
        ("--durability maybe", "sync|write|off"),
        ("--check --salvage", "only one"),
        ("--restore /nonexistent/backup", "/nonexistent/backup"),
        ("--dir /dev/null/data", "/dev/null/data"),
        ("-Y /nonexistent/passwords", "No such file"),
        ("-Y /dev/null", "no user"),
        ("-Z", "ssl_chain_cert"),
        ("-o ssl_chain_cert=x", "add -Z"),
        ("-Z -o ssl_chain_cert=/nonexistent/chain", "No such file"),
        ("-Z -o ssl_chain_cert=x,ssl_verify_mode=2", "ssl_ca_cert"),
    ],
)
def test_what_it_cannot_do_is_an_error_that_names_the_cause(unstarted, flags, cause):
    refused = run(unstarted.command(*flags.split()))
    assert refused.returncode in (1, os.EX_USAGE)
    assert cause in refused.stderr


@pytest.mark.parametrize("prefix", ["btls", "mtls"])
def test_a_console_that_asks_for_tls_never_starts_without(unstarted, prefix):
    assert "add -Z" in run(unstarted.command("--http", f"{prefix}:{free_port()}")).stderr


def test_tuning_options_are_accepted_with_one_line(start_server):
    tuning = "-f 1.1 -n 64 -L -R 40 -U 0 -B ascii -o modern,hashpower=20,no_lru_crawler"
    server = start_server(*tuning.split())
    (line,) = (line for line in server.log().splitlines() if "no effect" in line)
    assert line.endswith("-f -n -L -R -o modern -o hashpower -o no_lru_crawler")


def test_long_forms_reach_the_settings(start_server):
    flags = "--memory-limit=64 --conn-limit 99 --threads=3 --max-item-size=2m -vv"
    flags += " --disable-evictions --disable-flush-all --disable-dumping --durability write"
    server = start_server(*flags.split())
    with server.connect() as client:
        expected = {"maxbytes": str(64 << 20), "maxconns": "99", "num_threads": "3"}
        expected |= {"item_size_max": str(2 << 20), "verbosity": "2", "evictions": "off"}
        expected |= {"dump_enabled": "no", "durability": "write", "tcpport": str(server.port)}
        assert expected.items() <= client.stats("settings").items()
        assert client.store("k", b"v" * 1_500_000) == "STORED"
        assert client.call("flush_all") == "CLIENT_ERROR flush_all not allowed"


def test_offline_tools_exit_and_a_restore_goes_on_to_serve(server, unstarted, tmp_path):
    with server.connect() as client:
        assert client.store("k", "v") == "STORED"
        client.send("backup\r\n")
        blocks = [client.block(int(line.split()[1])) for line in iter(client.line, "END")]
    (tmp_path / "backup").write_bytes(b"".join(blocks))
    server.stop()
    assert run(server.command("--check")).returncode == 0
    assert run(server.command("--salvage")).returncode == 0
    assert run(server.command("--restore", tmp_path / "backup")).returncode == 1

    with unstarted.start("--restore", tmp_path / "backup").connect() as client:
        assert client.get("k") == b"v"


def test_shutdown_is_a_clean_stop(start_server):
    server = start_server("-A")
    with server.connect() as client:
        client.send("shutdown\r\n")
        assert server.process.wait(TIMEOUT) == 0


def test_it_listens_on_loopback_only_by_default(server, client):
    expected = {f"tcp:127.0.0.1:{server.port}"}
    if has_ipv6():
        expected.add(f"tcp6:[::1]:{server.port}")
    assert listening(client) == expected


def test_listen_lists_add_up(start_server):
    second, third = free_port(), free_port()
    flags = ["-l", f"127.0.0.1,127.0.0.1:{second}", "-l", "127.0.0.1"]
    expected = {f"tcp:127.0.0.1:{second}"}
    if has_ipv6():
        flags += ["-l", f"[::1]:{third}"]
        expected.add(f"tcp6:[::1]:{third}")
    server = start_server(*flags)
    wait_until(lambda: accepts(second), "the second port")
    with Client.to_port(second) as client:
        assert listening(client) == expected | {f"tcp:127.0.0.1:{server.port}"}


def test_a_port_in_use_is_an_error_before_the_data_is_touched(server, unstarted):
    refused = run(unstarted.command("-p", server.port))
    assert refused.returncode == 1
    assert f"{server.port}: Address already in use" in refused.stderr
    assert not unstarted.directory.exists()


def test_a_unix_socket_replaces_tcp_and_its_own_leftover(unstarted, open_directory, backend):
    path = open_directory / "socket"
    with socket.socket(socket.AF_UNIX) as leftover:
        leftover.bind(str(path))
    unstarted.process = subprocess.Popen(unstarted.command("-s", path, "-a", "660", *backend))
    connected = socket.socket(socket.AF_UNIX)
    wait_until(lambda: connected.connect_ex(str(path)) == 0, "the socket")
    with Client(connected) as client:
        assert client.store("k", "v") == "STORED"
        assert listening(client) == {f"unix:{path}"}
    assert stat.S_IMODE(path.stat().st_mode) == 0o660

    rival = run(unstarted.command("-s", path, "--durability", "off", "--dir", open_directory / "x"))
    assert "Address already in use" in rival.stderr
    assert path.exists()
    unstarted.stop()
    assert not path.exists()


def test_a_daemon_is_ready_when_its_parent_exits(unstarted, tmp_path):
    pid_path = tmp_path / "pid"
    assert run(unstarted.command("-d", "-P", pid_path)).returncode == 0
    pid = int(pid_path.read_text())
    try:
        with unstarted.connect() as client:
            assert client.stats()["pid"] == str(pid)
        second = run(unstarted.command("-d", "-P", pid_path, "-p", free_port()))
        assert second.returncode == 1
        assert str(unstarted.directory) in second.stderr
        assert int(pid_path.read_text()) == pid
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not pid_path.exists(), "the pid file to go")


def test_systemd_hears_when_it_is_ready_and_when_it_stops(unstarted, open_directory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.settimeout(TIMEOUT)
        systemd.bind(str(open_directory / "notify"))
        environment = os.environ | {"NOTIFY_SOCKET": systemd.getsockname()}
        unstarted.process = subprocess.Popen(unstarted.command(), env=environment)
        assert systemd.recv(100) == b"READY=1"
        assert accepts(unstarted.port)
        unstarted.stop()
        assert systemd.recv(100) == b"STOPPING=1"


def deny_io_uring():
    """What a container's default seccomp profile does."""
    load_number, jump_if_equal, answer, io_uring_setup = 0x20, 0x15, 0x06, 425
    program = ctypes.create_string_buffer(
        struct.pack("HBBI", load_number, 0, 0, 0)
        + struct.pack("HBBI", jump_if_equal, 0, 1, io_uring_setup)
        + struct.pack("HBBI", answer, 0, 0, 0x50000 | errno.EPERM)
        + struct.pack("HBBI", answer, 0, 0, 0x7FFF0000)
    )
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    set_no_new_privs, set_seccomp, filter_mode = 38, 22, 2
    assert prctl(set_no_new_privs, word(1), word(0), word(0), word(0)) == 0
    described = struct.pack("HP", 4, ctypes.addressof(program))
    assert prctl(set_seccomp, word(filter_mode), described) == 0


def test_it_falls_back_to_epoll_where_io_uring_is_denied(unstarted):
    refused = run(unstarted.command("--io", "uring"), preexec_fn=deny_io_uring)
    assert "try --io epoll" in refused.stderr
    with unstarted.start(preexec_fn=deny_io_uring).connect() as client:
        assert client.store("k", "v") == "STORED"
        assert client.stats()["io_backend"] == "epoll"
    assert "Operation not permitted" in unstarted.log()


def test_clients_cannot_take_the_last_descriptors(unstarted):
    unstarted.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    crowd = [unstarted.connect() for _ in range(120)]
    assert crowd[-1].line() == "ERROR Too many open connections"
    assert crowd[0].store("k", "v") == "STORED"
    assert crowd[0].call("snapshot") == "OK"
    for client in crowd:
        client.close()


def start_bare(server, *flags, program=BUILD / "kindling", environment=None, **options):
    """With no --dir, -t or -m, and none of the variables that could name a directory."""
    unset = ("HOME", "XDG_DATA_HOME", "STATE_DIRECTORY")
    env = {k: v for k, v in os.environ.items() if k not in unset} | (environment or {})
    command = [str(word) for word in (program, "-p", server.port, *flags)]
    server.process = subprocess.Popen(command, env=env, **options)
    wait_until(lambda: server.process.poll() is not None or accepts(server.port), "the port")


@pytest.mark.parametrize(
    ("variable", "below"),
    [("STATE_DIRECTORY", ""), ("XDG_DATA_HOME", "kindling"), ("HOME", ".local/share/kindling")],
)
def test_defaults_follow_the_environment(unstarted, tmp_path, variable, below):
    one_cpu = {min(os.sched_getaffinity(0))}
    start_bare(
        unstarted,
        environment={variable: str(tmp_path)},
        preexec_fn=lambda: os.sched_setaffinity(0, one_cpu),
    )
    with unstarted.connect() as client:
        settings = client.stats("settings")
    assert settings["dir"] == str(tmp_path / below)
    assert settings["num_threads"] == "1"
    assert 0 < int(settings["maxbytes"]) <= os.sysconf("SC_PHYS_PAGES") * resource.getpagesize() / 4


@as_root
def test_a_user_without_a_home_is_told_what_to_do(unstarted, open_directory):
    homeless = {"program": shutil.copy(BUILD / "kindling", open_directory), "user": 54321}
    start_bare(unstarted, stderr=subprocess.PIPE, **homeless)
    assert b"give --dir" in unstarted.process.communicate()[1]
    start_bare(unstarted, "--durability", "off", **homeless)
    assert accepts(unstarted.port)


@as_root
def test_root_hands_the_process_and_a_new_directory_to_the_user(unstarted, open_directory):
    assert "no user named" in run(unstarted.command("-u", "no-such-user")).stderr
    nobody, directory = pwd.getpwnam("nobody").pw_uid, open_directory / "data"
    with unstarted.start("-u", "nobody", "--dir", directory).connect() as client:
        assert client.store("k", "v") == "STORED"
    assert {path.stat().st_uid for path in (directory, *directory.iterdir())} == {nobody}
    for thread in Path(f"/proc/{unstarted.process.pid}/task").iterdir():
        assert re.search(rf"Uid:(\t{nobody}){{4}}", (thread / "status").read_text())


def directory_of(user, tmp_path):
    """--check names the directory, and changes nothing in it."""
    roots = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    checked = run([BUILD / "kindling", "-u", user, "--check"], env=roots)
    return checked.stdout + checked.stderr


@as_root
def test_the_default_directory_is_that_of_the_user_and_not_of_root(tmp_path):
    assert "/var/lib/kindling" in directory_of("nobody", tmp_path)
    for user in pwd.getpwall():
        home = Path(user.pw_dir)
        if user.pw_uid and home.exists() and home.stat().st_uid == user.pw_uid:
            assert f"{home}/.local/share/kindling" in directory_of(user.pw_name, tmp_path)


def test_passwords_guard_everything(start_server, tmp_path, backend):
    (tmp_path / "passwords").write_text("ann:secret\n")
    server = start_server("-Y", tmp_path / "passwords", *backend)
    with server.connect() as client:
        assert client.call("get k") == "CLIENT_ERROR unauthenticated"
        assert client.store("login", "ann wrong") == "CLIENT_ERROR authentication failure"
        assert client.store("login", "ann secret") == "STORED"
        assert client.get("k") is None

    with server.connect() as deaf, pytest.raises(ConnectionError):
        for _ in range(10_000):
            deaf.send(b"get k\r\n" * 1000)
