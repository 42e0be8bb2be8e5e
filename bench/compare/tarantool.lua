-- The counterpart of kindling's Person entities: the same six properties, each indexed.
-- bench/load/tarantool.c names the space and its indexes by number.
local address, memory = arg[1], tonumber(arg[2])

box.cfg{
    wal_mode = 'none',
    memtx_memory = memory,
    checkpoint_interval = 0,
    net_msg_max = 8192, -- The default is fewer than the requests in flight.
    feedback_enabled = false,
}

if not box.space.person then
    local person = box.schema.space.create('person', {id = 512})
    local columns = {
        {'id', 'unsigned'}, {'name', 'string'}, {'city', 'string'}, {'team', 'string'},
        {'age', 'unsigned'}, {'level', 'unsigned'}, {'score', 'unsigned'},
    }
    for field, column in ipairs(columns) do
        person:create_index(column[1], {unique = field == 1, parts = {field, column[2]}})
    end
    box.schema.user.grant('guest', 'read,write', 'space', 'person')
    for _, name in ipairs{'count_from', 'snapshot'} do
        box.schema.func.create(name)
        box.schema.user.grant('guest', 'execute', 'function', name)
    end
end

function count_from(score)
    return box.space.person.index.score:count(score, {iterator = 'GE'})
end

function snapshot()
    return box.snapshot()
end

-- Last, so that an open port means that recovery is over.
box.cfg{listen = address}
