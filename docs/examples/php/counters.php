<?php
// Page-view counters and a rate limit.
declare(strict_types=1);
require __DIR__ . '/store.php';

function allow(Store $site, string $user, int $perMinute): bool
{
    $counter = '/#rate:' . rawurlencode($user);
    // The time to live applies only when this creates the counter, which starts the minute.
    $site->commit(write: [['incr' => $counter, 'ttl' => 60]]);
    return (int) $site->client->get($site->key($counter)) <= $perMinute;
}

$site = new Store('site');
$site->execute('CREATE NAMESPACE IF NOT EXISTS site');

foreach (['home', 'about us', 'home'] as $page) {
    $site->client->increment($site->key('/#views:' . rawurlencode($page)));
}
foreach ($site->query("SHOW COUNTERS LIKE 'views:%'")->rows as $row) {
    echo "{$row->value->name} {$row->value->total}\n";
}

for ($i = 0; $i < 3; $i++) {
    echo allow($site, 'ada', perMinute: 2) ? "allowed\n" : "refused\n";
}
