<?php
// What the examples share: a stock client of the memcached extension, and kindling's special keys.
declare(strict_types=1);

final class Store
{
    public readonly Memcached $client;

    public function __construct(private readonly string $namespace)
    {
        $this->client = new Memcached();
        $this->client->addServer('127.0.0.1', (int) (getenv('KINDLING_PORT') ?: 11211));
        // By default long values are compressed, and the server could not read them as JSON.
        $this->client->setOption(Memcached::OPT_COMPRESSION, false);
    }

    /** The whole key for a path such as /Person:13. */
    public function key(string $path): string
    {
        return "@@{$this->namespace}{$path}";
    }

    /** Runs a statement that changes something. */
    public function execute(string $statement): void
    {
        $this->client->set($this->key('/?'), $statement) || $this->fail();
    }

    /** Runs a statement that reads. Bound values are never read as GQL. */
    public function query(string $statement, mixed ...$bindings): stdClass
    {
        $using = json_encode((object) $bindings, JSON_THROW_ON_ERROR);
        $key = $this->key('/?' . urlencode("$statement USING $using"));
        $result = json_decode($this->client->get($key) ?: $this->fail());
        if (isset($result->error)) {
            throw new RuntimeException("{$result->error->code}: {$result->error->message}");
        }
        return $result;
    }

    /** Stores an entity. Given an array, the extension would send PHP's own serialization. */
    public function put(string $path, array $entity): void
    {
        $json = json_encode((object) $entity, JSON_THROW_ON_ERROR);
        $this->client->set($this->key($path), $json) || $this->fail();
    }

    /** Applies a batch whole, or returns false because an expectation failed. */
    public function commit(array ...$batch): bool
    {
        if ($this->client->set($this->key('/!'), json_encode($batch, JSON_THROW_ON_ERROR))) {
            return true;
        }
        return $this->client->getResultCode() === Memcached::RES_NOTSTORED ? false : $this->fail();
    }

    /** The extension returns false rather than throwing. */
    public function fail(): never
    {
        throw new RuntimeException($this->client->getLastErrorMessage());
    }
}
