-- SPDX-License-Identifier: MIT
-- Keeping two masters from both granting. This follows record.lua.
--
-- A master cannot tell a replica that has died from one that was promoted. So while it lacks
-- a replica, it grants only if every host that it had then still calls. A promoted server,
-- for its part, waits until one of those hosts has been with it for long enough to be missed.

-- A replica reports each second. One whose "lag" in seconds is higher is out of touch.
local MOST_LAG = 2

local function replicas_in_touch(server)
  local count = 0

  for lag in string.gmatch(server.replication, 'state=online,offset=[1-9]%d*,lag=(%d+)') do
    if tonumber(lag) <= MOST_LAG then count = count + 1 end
  end
  return count
end

-- Notes whether a replica is lacking. An agent that names a number has WAIT to enforce it.
local function watch_replicas(record, server, request)
  local count = replicas_in_touch(server)
  local earlier = record.recovering and request.history and request.history.master

  record.replicas = math.max(record.replicas or 0, count)
  -- A master that has restarted or lost the record learns from the hosts what it had.
  if earlier and (earlier.run == server.run or not server.promoted) then
    record.replicas = math.max(record.replicas, earlier.replicas)
  end
  record.isolated = count < (request.replicas or record.replicas) or nil
  if not record.isolated then record.in_touch_at = record.now end
end

-- Returns the hosts that may have gone to another master. The record's time can fall behind
-- the store's clock, and that clock can be set, so a silence by either counts.
local function strayed_hosts(record)
  local names = {}

  for name, host in pairs(record.isolated and record.hosts or {}) do
    local silence = math.max(record.now - host.seen,
                             math.abs(record.unix - (host.called or record.unix)))

    if is_watched(record, host) and silence > ALL_CALLED then names[name] = true end
  end
  return names
end

-- Returns the epoch of the other record that the caller was with, as far as it knows.
local function other_epoch(record, request)
  local told = request.history and request.history.epoch

  return told ~= record.epoch and told or request.epoch
end

-- A record that is made because a host came from a rival has the rival's name after its own
-- in its epoch. Hosts keep that on disk, and so take the news to the rival.
local function was_replaced(record, request)
  return string.sub(other_epoch(record, request), EPOCH_SIZE + 1) ==
         string.sub(record.epoch, 1, EPOCH_SIZE)
end

-- Whether a host of this record has been with another one since, which may have granted too.
local function was_elsewhere(record, host, request)
  if not host or not host.joined then return false end

  local order = host.instance == request.instance and 'serial' or 'generation'

  if request[order] <= host[order] then return false end
  if request.history and request.history.epoch ~= record.epoch then return true end
  if request.epoch == record.epoch then return request.roster < 0 end
  return host.came_from and host.came_from ~= request.epoch
end

-- Makes the record that follows a lost one, of which there may be a "copy" by some "writer".
local function succeed(server, unix, copy, writer, rival)
  local record = new_record(server.id, unix)

  record.epoch = record.epoch .. string.sub(rival or '', 1, EPOCH_SIZE)
  if copy and same_run(server, writer) then record.replicas = copy.replicas end
  if not server.promoted then return record end

  record.earlier_until = ALL_CALLED / SLOW + LIFE
  if copy and (copy.replicas or 0) > 0 and writer ~= server.id then
    -- The former master goes on for as long as all of these call it.
    for name, host in pairs(copy.hosts) do
      if host.joined and copy.now - host.seen <= ALL_CALLED then
        record.missing[name], record.earlier_until = true, NEVER
        record.witnesses = record.witnesses or {}
        record.witnesses[name] = true
      end
    end
  end
  return record
end

-- The former master stops once it misses this host, if it was watching it.
local function note_arrival(record, name)
  if record.witnesses and record.witnesses[name] then
    record.earlier_until, record.witnesses = record.now + ALL_CALLED / SLOW + LIFE, nil
  end
end
