<?php
// A money transfer: both accounts change, or neither does.
declare(strict_types=1);
require __DIR__ . '/store.php';

function transfer(Store $bank, string $payer, string $payee, int $amount): bool
{
    if ($amount <= 0 || $payer === $payee) {
        throw new InvalidArgumentException('a transfer takes a positive amount and two accounts');
    }
    do {
        $expect = $write = [];
        foreach ([$payer => -$amount, $payee => $amount] as $key => $change) {
            $found = $bank->client->get($bank->key($key), null, Memcached::GET_EXTENDED)
                ?: throw new RuntimeException("cannot read account $key");
            $account = json_decode($found['value']);
            $account->balance += $change;
            if ($account->balance < 0) {
                return false;
            }
            $expect[$key] = (int) $found['cas'];
            $write[] = ['set' => $key, 'value' => $account];
        }
        // If someone changed an account after it was read, read both again.
    } while (!$bank->commit(expect: $expect, write: $write));
    return true;
}

$bank = new Store('bank');
$bank->execute('CREATE NAMESPACE IF NOT EXISTS bank');
$bank->put('/Account:ada', ['balance' => 100]);
$bank->put('/Account:bob', ['balance' => 0]);

for ($i = 0; $i < 2; $i++) {
    echo transfer($bank, '/Account:ada', '/Account:bob', 70) ? "paid\n" : "not enough money\n";
}
foreach ($bank->query('SELECT * FROM Account')->rows as $row) {
    echo "{$row->key} {$row->value->balance}\n";
}
