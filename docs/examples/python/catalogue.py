"""A product catalogue with filters and paging."""

import json

from store import client, execute, query

PRODUCTS = [
    {"name": "Kettle", "tags": ["kitchen", "mum's picks"], "price": 35},
    {"name": "Lamp", "tags": ["mum's picks"], "price": 20},
    {"name": "Mug", "tags": ["kitchen", "mum's picks"], "price": 8},
    {"name": "Pan", "tags": ["kitchen"], "price": 25},
    {"name": "Sofa", "tags": ["mum's picks"], "price": 900},
]

execute("shop", "CREATE NAMESPACE IF NOT EXISTS shop")
execute("shop", "CREATE INDEX IF NOT EXISTS ON Product (tags, price)")
execute(
    "shop",
    """CREATE QUERY IF NOT EXISTS browse AS
       SELECT * FROM Product WHERE tags = @tag AND price <= @most
       ORDER BY price LIMIT 2 OFFSET @after""",
)
for number, product in enumerate(PRODUCTS, 1):
    client.set(f"@@shop/Product:{number}", json.dumps(product))

cursor = None
while True:
    page = query("shop", "RUN browse", tag="mum's picks", most=50, after=cursor)
    print("page:", ", ".join(row["value"]["name"] for row in page["rows"]))
    if not page["more"]:
        break
    cursor = page["cursor"]
