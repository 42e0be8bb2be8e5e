kindling:
  listen: 127.0.0.1:22121
  # Hashes "@acme" of @@acme/Person:13, so that a namespace lives whole on one node.
  hash_tag: "@/"
  # The default hash puts names that differ only at the end on the same node.
  hash: md5
  distribution: ketama
  # An ejected node's keys would go to another, which would serve them empty.
  auto_eject_hosts: false
  # Milliseconds. Without it a hung node holds its clients for ever.
  timeout: 30000
  # Keys follow the names, so a node may change its address.
  servers:
    - 127.0.0.1:11211:1 node1
    - 127.0.0.1:11212:1 node2
    - 127.0.0.1:11213:1 node3
