<?php
// Tenants in namespaces: the same keys and queries, with nothing in common.
declare(strict_types=1);
require __DIR__ . '/store.php';

function signUp(string $tenant, string $owner): Store
{
    // A namespace's name cannot be bound, so check it before it goes into a key or statement.
    if (!preg_match('/\A[A-Za-z0-9._-]{1,100}\z/', $tenant)) {
        throw new InvalidArgumentException('not a name for a tenant');
    }
    $store = new Store($tenant);
    $store->execute("CREATE NAMESPACE IF NOT EXISTS `$tenant`");
    $id = $store->client->increment($store->key('/User')) ?: $store->fail();
    $store->put("/User:$id", ['name' => $owner]);
    return $store;
}

$stores = ['acme' => signUp('acme', "Zoë O'Neil"), 'globex-eu' => signUp('globex-eu', 'Bob')];

foreach ($stores as $tenant => $store) {
    $found = $store->query('SELECT __key__ FROM User WHERE name = @name', name: "Zoë O'Neil");
    echo "$tenant: ", implode(', ', array_column($found->rows, 'key')) ?: 'nobody', "\n";
}

$stores['acme']->execute('DROP NAMESPACE acme');
try {
    $stores['acme']->query('SELECT * FROM User');
} catch (RuntimeException $error) {
    echo $error->getMessage(), "\n";
}
