-- SPDX-License-Identifier: MIT
-- Storing a record. It is the hash at KEYS[1], so an eviction or a crash loses all of it or
-- nothing. A call reads and writes only the fields that it needs:
--
--   format    this format's number
--   server    the run and replication ids of the server that wrote it
--   state     the bucket's limiter, with the fields that masters.lua gives a new record
--   roster    "hosts" has every host's name, with whether it has joined. "missing" has the
--             names that others knew and that have yet to report.
--   h:NAME    a host, as in report.lua
--   k:NAME    when to look at a key again, followed by that key, as in keys.lua
--
-- All but the first two are in MessagePack.

local stored = {}

local FORMAT = 2
-- Lua can pass only so many arguments.
local MOST_ARGUMENTS = 2000
local values, changed, wiped = {}, {}, false

-- Some services keep INFO from scripts, or leave parts of it out.
local function info(section, label)
  local text = redis.pcall('INFO', section)
  local _, start = string.find(type(text) == 'string' and text or '', label, 1, true)

  return start and text:match('^%x+', start + 1) or error({ err = 'LEAKYINFO' }), text
end

-- Returns the field's value, or false. A change to it is saved only after put().
function stored.get(field)
  if values[field] == nil then
    local text = not wiped and redis.call('HMGET', KEYS[1], field)[1]

    values[field] = text and cmsgpack.unpack(text)
  end
  return values[field]
end

-- The value is a table, a string that is packed already, or false to delete the field.
function stored.put(field, value)
  values[field], changed[field] = value, true
end

function stored.wipe()
  values, changed, wiped = {}, {}, true
end

-- Sets "record" to whatever is stored. Returns whether that can be trusted, since another run or
-- another master may have an old copy.
function stored.load()
  local host = 'h:' .. (request.host or '')
  local format, writer, state, packed =
    unpack(redis.call('HMGET', KEYS[1], 'format', 'server', 'state', host))
  local replication_id, replication = info('replication', 'master_replid:')
  -- A restart changes the replication id too, so the run's is seldom needed.
  local run = writer and writer:sub(-#replication_id) == replication_id and
              writer:sub(1, -#replication_id - 1) or info('server', 'run_id:')

  stored.server = { run = run, id = run .. replication_id, replication = replication,
                    writer = writer }
  if format and format ~= '1' and tonumber(format) ~= FORMAT then
    error({ err = 'LEAKYFORMAT ' .. format })
  end
  if not state then return false end

  record, values[host] = cmsgpack.unpack(state), packed and cmsgpack.unpack(packed)
  if format == '1' then require('format_1').migrate() end
  now = record.now
  return writer == stored.server.id or require('masters').was_renamed()
end

local function send(command, arguments)
  for first = 1, #arguments, MOST_ARGUMENTS do
    local last = min(first + MOST_ARGUMENTS - 1, #arguments)

    redis.call(command, KEYS[1], unpack(arguments, first, last))
  end
end

function stored.save()
  local set = { 'format', FORMAT, 'server', stored.server.id, 'state', cmsgpack.pack(record) }
  local deleted = {}

  for field in pairs(changed) do
    local value = values[field]

    if value then
      set[#set + 1] = field
      set[#set + 1] = type(value) == 'string' and value or cmsgpack.pack(value)
    else
      deleted[#deleted + 1] = field
    end
  end
  if wiped then redis.call('UNLINK', KEYS[1]) end
  send('HDEL', deleted)
  send('HSET', set)
end

return stored
