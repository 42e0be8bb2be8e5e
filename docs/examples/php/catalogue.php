<?php
// A product catalogue with filters and paging.
declare(strict_types=1);
require __DIR__ . '/store.php';

const PRODUCTS = [
    1 => ['name' => 'Kettle', 'tags' => ['kitchen', "mum's picks"], 'price' => 35],
    2 => ['name' => 'Lamp', 'tags' => ["mum's picks"], 'price' => 20],
    3 => ['name' => 'Mug', 'tags' => ['kitchen', "mum's picks"], 'price' => 8],
    4 => ['name' => 'Pan', 'tags' => ['kitchen'], 'price' => 25],
    5 => ['name' => 'Sofa', 'tags' => ["mum's picks"], 'price' => 900],
];

$shop = new Store('shop');
$shop->execute('CREATE NAMESPACE IF NOT EXISTS shop');
$shop->execute('CREATE INDEX IF NOT EXISTS ON Product (tags, price)');
$shop->execute('CREATE QUERY IF NOT EXISTS browse AS
    SELECT * FROM Product WHERE tags = @tag AND price <= @most
    ORDER BY price LIMIT 2 OFFSET @after');
foreach (PRODUCTS as $number => $product) {
    $shop->put("/Product:$number", $product);
}

$cursor = null;
do {
    $page = $shop->query('RUN browse', tag: "mum's picks", most: 50, after: $cursor);
    echo 'page: ', implode(', ', array_map(fn ($row) => $row->value->name, $page->rows)), "\n";
    $cursor = $page->cursor;
} while ($page->more);
