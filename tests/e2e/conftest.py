import pytest
from harness import Server


@pytest.fixture(params=["uring", "epoll"])
def backend(request):
    """Runs a test once on each --io back end. `auto` takes io_uring wherever it is allowed."""
    return ("--io", "auto" if request.param == "uring" else "epoll")


@pytest.fixture
def start_server(tmp_path):
    """Starts servers with the given flags. Each must still be able to stop cleanly at the end."""
    servers = []

    def start(*flags):
        servers.append(Server(tmp_path / f"server{len(servers)}", *flags))
        return servers[-1].start()

    yield start
    for server in servers:
        if server.process:
            server.stop()


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def client(server):
    with server.connect() as connected:
        yield connected
