-- SPDX-License-Identifier: MIT
-- Telling when a record is lost or has a rival, and making the one that follows it.
--
-- A master cannot tell a replica that has died from one that was promoted. So while it lacks
-- a replica, it grants only if every host that it had then still calls. A promoted server,
-- for its part, waits until one of those hosts has been with it for long enough to be missed.

local stored = require 'record'
local masters, server = {}, stored.server

local EPOCH_SIZE = 16
-- A server keeps the id that it had as a replica, until an hour after it has none.
local promoted = server.replication:find('master_replid2:0*[1-9a-f]') ~= nil
local same_run = server.writer and server.writer:sub(1, #server.run) == server.run

-- A master also takes a new id for its first replica, and an hour after its last. Had it
-- been a replica itself since so recent a call, it would still count as promoted.
function masters.was_renamed()
  return same_run and not promoted and math.abs(unix - record.unix) < AWAY
end

-- A master that has restarted or lost the record learns from the hosts what replicas it had.
function masters.earlier_replicas()
  local earlier = record.recovering and request.history.master

  return earlier and (earlier.run == server.run or not promoted) and earlier.replicas or 0
end

-- Returns the epoch of the other record that the caller was with, as far as it knows.
local function other_epoch()
  local told = request.history and request.history.epoch

  return told ~= record.epoch and told or request.epoch
end

-- Whether a host of this record has been with another one since, which may have granted too.
local function was_elsewhere(host)
  if not host or not host.joined then return false end

  local order = host.instance == request.instance and 'serial' or 'generation'

  if request[order] <= host[order] then return false end
  if request.history and request.history.epoch ~= record.epoch then return true end
  if request.epoch == record.epoch then return request.roster < 0 end
  return host.came_from and host.came_from ~= request.epoch
end

-- Returns the epoch of a rival that the caller has come from, if any. A record that is made for
-- that reason has the rival's name after its own in its epoch. Hosts keep that on disk, and so
-- take the news to the rival.
function masters.rival(host)
  local other = other_epoch()

  return (was_elsewhere(host) or other:sub(EPOCH_SIZE + 1) == record.epoch:sub(1, EPOCH_SIZE)) and
         other
end

local function new_record()
  return {
    -- This names the record until it is lost.
    epoch = redis.sha1hex(server.id .. ARGV[1] .. string.format('%.0f', unix)):sub(1, EPOCH_SIZE),
    now = 0,          -- The record's own time, which begins at zero.
    unix = unix,      -- The store's clock at the last call.
    era = 0,          -- How often that clock was seen to have been set back.
    meters = {},
    held_until = 0,
    credit = {},      -- These three are described in queue.lua.
    places = {},
    queued = sum(),
    roster = 0,       -- This rises when a name joins or leaves the roster.
    known = 0,        -- The highest of those that a member has on its disk.
    member_seen = -NEVER,
    swept = 0,        -- The last sweep of the hosts, and when the next is due.
    sweep_at = 0,
    recovering = true,
    grants_from = ALL_CALLED,
    resets = 0,
    replicas = 0,     -- The most that this server has had in touch at once.
    -- A record may also have these:
    --   missing         the roster has missing hosts
    --   memory          for how long a host's leases and its keys' use can matter, as in report.lua
    --   isolated        the server lacks a replica now, and has since after in_touch_at
    --   watch           the oldest call of the hosts that it had then, by each of the two clocks
    --   earlier_until   when the last credit of a former master expires
    --   keys            what keys.lua keeps for all of them
  }
end

-- Returns the hosts for which the former master goes on, for as long as all of them call it.
local function find_witnesses()
  local witnesses = {}

  for name, joined in pairs(stored.get('roster').hosts) do
    if joined and record.now - stored.get('h:' .. name).seen <= ALL_CALLED then
      witnesses[name] = true
    end
  end
  return next(witnesses) and witnesses
end

-- Replaces a lost record, of which "record" may be a copy.
function masters.succeed(rival)
  local copy = record
  local witnesses = promoted and copy and copy.replicas > 0 and server.writer ~= server.id and
                    find_witnesses() or nil
  local roster = { hosts = {}, missing = {}, witnesses = witnesses }

  stored.wipe()
  stored.put('roster', roster)
  record, now = new_record(), 0
  record.epoch = record.epoch .. (rival or ''):sub(1, EPOCH_SIZE)
  if copy and same_run then record.replicas = copy.replicas end
  if promoted then record.earlier_until = witnesses and NEVER or ALL_CALLED / SLOW + LIFE end
  for name in pairs(witnesses or {}) do roster.missing[name], record.missing = true, true end
end

return masters
