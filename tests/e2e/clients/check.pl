# Uses Cache::Memcached on the given loopback port, and prints what it saw as JSON.
use strict;
use warnings;
use Cache::Memcached;
use JSON::PP;

my $client = Cache::Memcached->new(
    {servers => ["127.0.0.1:$ARGV[0]"], connect_timeout => 60, select_timeout => 60});
my %seen;

$client->set('item', {a => 1});
$client->set('n', 5);
$client->set('large', 'x' x 100000);
$seen{item} = $client->get('item');
$seen{large} = length $client->get_multi('large', 'missing')->{large};
$seen{incr} = 0 + $client->incr('n', 2);
$seen{items} = 0 + $client->stats(['misc'])->{total}{curr_items};

$client->set('@@/?', 'CREATE NAMESPACE acme');
$client->set('@@acme/Person:13', encode_json({age => 19}));
$seen{bad_json} = $client->set('@@acme/Person:14', '{') ? JSON::PP::true : JSON::PP::false;
$seen{counter} = [0 + $client->incr('@@acme/#views', 2), 0 + $client->decr('@@acme/#views', 5)];
my $result = $client->get('@@acme/?SELECT+*+FROM+Person+WHERE+age+%3E+18');
$seen{query} = decode_json($result)->{rows}[0]{key};
print encode_json(\%seen);
