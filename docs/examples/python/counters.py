"""Page-view counters and a rate limit."""

from urllib.parse import quote

from store import client, commit, execute, query


def allow(user: str, per_minute: int) -> bool:
    counter = f"/#rate:{quote(user)}"
    # The time to live applies only when this creates the counter, which starts the minute.
    commit("site", write=[{"incr": counter, "ttl": 60}])
    return int(client.get(f"@@site{counter}", 0)) <= per_minute


execute("site", "CREATE NAMESPACE IF NOT EXISTS site")

for page in ["home", "about us", "home"]:
    client.incr(f"@@site/#views:{quote(page)}", 1)
for row in query("site", "SHOW COUNTERS LIKE 'views:%'")["rows"]:
    print(row["value"]["name"], row["value"]["total"])

for _ in range(3):
    print("allowed" if allow("ada", per_minute=2) else "refused")
