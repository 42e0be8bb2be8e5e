"""The meta commands: what memcached 1.6.18 cannot vouch for, and the @@ keys."""

import base64
import json


def ms(client, key, value, flags=""):
    return client.call(f"ms {key} {len(value)} {flags}\r\n{value}")


def value_of(client, request):
    line = client.call(request)
    assert line.startswith("VA "), line
    return client.block(int(line.split()[1])).decode()


def test_one_reader_wins_the_refresh(client):
    assert client.call("mg k s N1000") == "HD s0 W"
    assert client.call("mg k s N1000") == "HD s0 Z"
    assert ms(client, "k", "old", "T1000") == "HD"
    assert client.call("mg k R500") == "HD"
    assert client.call("md k I") == "HD"
    assert client.get("k") == b"old"
    assert client.call("mg k") == "HD X W"
    assert client.call("mg k") == "HD Z X"
    assert ms(client, "k", "new", "T1000") == "HD"
    assert client.call("mg k T9000 R2000") == "HD"
    assert client.call("mg k R10000 T20000") == "HD W"


def test_flags_act_from_left_to_right(client):
    assert client.call("mg k t N50") == "HD t-1 W"
    assert client.call("mg k T70 t") == "HD t70 Z"
    assert client.call("mg a N50 T70 t") == "HD t70 W"
    assert client.call("mg b T70 N50 t") == "HD t50 W"
    assert client.call("mg b T-1 t") == "HD t0 Z"
    assert client.call("mg b k Ox") == "EN kb Ox"
    assert client.call("ma n N50 t T70 J9") == "HD t50"
    assert client.call("ma n T90 t") == "HD t90"


def test_append_may_create_and_tells_the_new_size(client):
    assert ms(client, "k", "ab", "MA") == "NS"
    assert ms(client, "k", "ab", "MA N1000 F3 s") == "HD s2"
    assert ms(client, "k", "c", "MP N5 s") == "HD s3"
    assert client.gets("k")[:2] == (b"cab", 3)
    assert 900 < int(client.call("mg k t").removeprefix("HD t")) <= 1000


def test_the_client_may_choose_cas_values(client):
    assert ms(client, "k", "1", "E70 c") == "HD c70"
    assert client.call("ma k C70 E71 c") == "HD c71"
    assert client.call("md k I E72") == "HD"
    assert client.call("mg k c") == "HD c72 X W"
    assert client.call("mg new N0 E73 c") == "HD c73 W"


def test_a_read_may_skip_a_value_that_the_client_has(client):
    ms(client, "k", "abc", "E70")
    assert client.call("mg k v c C70") == "HD c70"
    assert value_of(client, "mg k v C69") == "abc"


def test_a_delete_may_keep_the_key(client):
    ms(client, "k", "abc", "F5 T1000")
    assert client.call("md k x") == "HD"
    assert client.call("mg k s f t") == "HD s0 f0 t-1"


def test_quiet_hides_only_the_usual_outcome(client):
    client.send("ma n N0 q v\r\nmg x q\r\nms k 1 q\r\nx\r\nmd x q Oa\r\nma k q\r\nmd k q\r\nmn\r\n")
    assert list(iter(client.line, "MN")) == [
        "NF Oa",
        "CLIENT_ERROR cannot increment or decrement non-numeric value",
    ]


def test_me_leaves_no_trace(client):
    ms(client, "YSBi", "abc", "b E9")
    for _ in range(2):
        head, key, *fields = client.call("me YSBi b").split()
        assert (head, key) == ("ME", "YSBi")
        assert {"exp=-1", "cas=9", "fetch=no", "cls=1", "size=65"} < set(fields)
    assert client.call("me missing") == "EN"


def test_entities(client):
    version = ms(client, "@@/K:1", '{"n":1}', "F4 T1000 c").removeprefix("HD c")
    assert client.call("mg @@/K:1 c f s k") == f"HD c{version} f4 s7 k@@/K:1"
    assert client.call("mg @@/K:1 T5000 t") == "HD t5000"
    assert ms(client, "@@/K:1", "{}", "ME") == "NS"
    assert client.call(f"md @@/K:1 C{int(version) + 99}") == "EX"
    assert client.call("md @@/K:1 I").startswith("CLIENT_ERROR unsupported: ")
    assert client.call("md @@/K:1") == "HD"
    assert ms(client, "@@/K:1", "{", "q").startswith("CLIENT_ERROR bad_json: ")


def test_a_base64_key_may_name_an_entity(client):
    key = base64.b64encode("@@/City:Zürich".encode()).decode()
    assert ms(client, key, "{}", "b k") == f"HD k{key} b"
    assert client.get("@@/City:Zürich") == b"{}"


def test_counters_keep_their_sign(client):
    assert value_of(client, "ma @@/#c MD D5 v") == "-5"
    assert client.call("ma @@/#c T1000 t") == "HD t1000"
    assert value_of(client, "mg @@/#c v") == "-4"


def test_statements(client):
    assert ms(client, "@@/?", "CREATE NAMESPACE acme") == "HD"
    ms(client, "@@acme/K:1", "{}")
    assert len(json.loads(value_of(client, "mg @@acme/?SELECT+*+FROM+K v f k q s"))["rows"]) == 1
    assert json.loads(value_of(client, "mg @@acme/?oops v"))["error"]["code"] == "bad_gql"
