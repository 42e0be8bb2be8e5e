// A product catalogue with filters and paging.
import { client, execute, put, query } from "./store.js";

const products = [
  { name: "Kettle", tags: ["kitchen", "mum's picks"], price: 35 },
  { name: "Lamp", tags: ["mum's picks"], price: 20 },
  { name: "Mug", tags: ["kitchen", "mum's picks"], price: 8 },
  { name: "Pan", tags: ["kitchen"], price: 25 },
  { name: "Sofa", tags: ["mum's picks"], price: 900 },
];

await execute("shop", "CREATE NAMESPACE IF NOT EXISTS shop");
await execute("shop", "CREATE INDEX IF NOT EXISTS ON Product (tags, price)");
await execute(
  "shop",
  `CREATE QUERY IF NOT EXISTS browse AS
   SELECT * FROM Product WHERE tags = @tag AND price <= @most
   ORDER BY price LIMIT 2 OFFSET @after`,
);
await Promise.all(products.map((product, i) => put(`@@shop/Product:${i + 1}`, product)));

let page;
do {
  page = await query("shop", "RUN browse", { tag: "mum's picks", most: 50, after: page?.cursor ?? null });
  console.log("page:", page.rows.map((row) => row.value.name).join(", "));
} while (page.more);
client.shutdown();
