<?php
// Uses PHP's memcached extension on the given loopback port, and prints what it saw as JSON.
$client = new Memcached();
$client->addServer('127.0.0.1', (int) $argv[1]);
$seen = [];

$client->set('item', ['a' => 1]);
$client->setMulti(['n' => 5, 'large' => str_repeat('x', 100000)]);
$seen['item'] = $client->get('item');
$seen['large'] = strlen($client->getMulti(['large', 'missing'])['large']);
$seen['incr'] = $client->increment('n', 2);
$cas = $client->get('n', null, Memcached::GET_EXTENDED)['cas'];
$seen['cas'] = [$client->cas($cas, 'n', 8), $client->cas($cas, 'n', 9)];
$seen['keys'] = $client->getAllKeys();
sort($seen['keys']);
$seen['items'] = (int) current($client->getStats())['curr_items'];

$client->set('@@/?', 'CREATE NAMESPACE acme');
$client->set('@@acme/Person:13', json_encode(['age' => 19]));
$seen['bad_json'] = $client->set('@@acme/Person:14', '{');
$seen['counter'] = [$client->increment('@@acme/#views', 2), $client->decrement('@@acme/#views', 5)];
$result = $client->get('@@acme/?' . urlencode('SELECT * FROM Person WHERE age > 18'));
$seen['query'] = json_decode($result)->rows[0]->key;
echo json_encode($seen);
