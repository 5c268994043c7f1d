-- SPDX-License-Identifier: MIT
-- The bucket's credit that is out, and the hosts that wait for some in turn.
--
-- A call reads no other host. So the record keeps two pools, "credit" and "places", which have
-- the hosts' amounts added up by when they expire. A host that calls takes its own out again.

local grant, limiter = require 'grant', require 'limiter'
local queue = {}

-- An amount leaves its pool late by at most this.
local GRAIN = 0.2 * SECOND

-- Adds an amount to a pool, or takes it out if "times" is -1.
function queue.put(pool, expires, amount, times)
  local slot = math.ceil(expires / GRAIN)
  local total = sum(pool[slot], amount, times)

  pool[slot] = total[REQUESTS] > 0 and total or nil
end

local function has_expired(time)
  return math.ceil(time / GRAIN) * GRAIN <= now
end

local function total_of(pool)
  local total = { 0, 0, 0, 0 }

  for _, amount in pairs(pool) do
    for unit = COST, LEASES do total[unit] = total[unit] + amount[unit] end
  end
  return total
end

-- Counts expired credit as spent. Its output stays in its host's work.
function queue.expire()
  for slot, credit in pairs(record.credit) do
    if slot * GRAIN <= now then
      limiter.charge(record, { credit[COST], credit[REQUESTS] })
      record.credit[slot] = nil
    end
  end
  for slot in pairs(record.places) do
    if slot * GRAIN <= now then record.places[slot] = nil end
  end
end

-- Takes back a host's credit. It counts as spent unless the host has "reported" on it.
function queue.take_back(host, reported)
  local spent = { host.credit[COST], host.credit[REQUESTS] }

  if not has_expired(host.expires) then
    queue.put(record.credit, host.expires, host.credit, -1)
    if not reported then limiter.charge(record, spent) end
  elseif reported then
    limiter.refund(record, spent, host.expires)
  end
  host.credit, host.expires = nil, nil
end

-- Takes a host's place out of the pool, and returns it unless it had expired.
function queue.leave(host)
  local place = host.place

  host.place = nil
  if not place or has_expired(place.expires) then return nil end
  queue.put(record.places, place.expires, place.room, -1)
  return place
end

-- Sets the host's credit or its place, and returns the time until it should call again. A
-- host with no request waiting asks only in advance, so it comes last and keeps no place.
--
-- record.queued is the room of all the places that there have been. A place keeps that total as
-- it was after it, so the room ahead of it is the pool's, less what has been queued since.
function queue.ask(host, meters, place)
  local ask, waits = grant.ask(meters, request.want, request.need), request.need[COST] > 0

  if not ask then return POLL end

  local ahead = total_of(record.places)

  place = waits and place
  if place then
    for unit = COST, LEASES do
      ahead[unit] = max(0, ahead[unit] - (record.queued[unit] - place.queued[unit]))
    end
  end

  local wait, credit = grant.try(record, meters, ask, total_of(record.credit), ahead)

  if wait == 0 then
    host.credit, host.expires = credit, now + LIFE
    queue.put(record.credit, host.expires, credit)
    grant.count_work(record, host, meters)
    return REPORT
  end

  wait = min(wait / SLOW, POLL)
  if not waits then return max(wait, REPORT) end
  if not place then
    record.queued = sum(next(record.places) and record.queued, ask.room)
    place = { queued = record.queued }
  end
  host.place = { queued = place.queued, room = ask.room, expires = now + wait + LIFE }
  queue.put(record.places, host.place.expires, ask.room)
  return wait
end

-- Returns how long even the cheapest request will have to wait. Then returns, in JSON, what
-- hosts must know if the record is lost: for each rate the time after which all that has been
-- granted is paid for, and what is left of each allowance.
function queue.forecast(meters)
  local out, wait = total_of(record.credit), max(0, record.held_until - now)
  local owed, allowed = {}, {}

  for _, meter in ipairs(meters) do
    -- A lease may end and a reply may come at any moment, and a request may have no output.
    if meter.unit < OUTPUT and meter.family ~= 'allowance' then
      local time = meter:wait(1)

      if time < NEVER then wait = max(wait, time) end
    end
  end
  for text, meter in pairs(record.meters) do
    if meter.family == 'rate' then
      local time = meter:time_for(meter:used() + out[meter.unit])

      owed[#owed + 1] = ('"%s":%.0f'):format(
        text, min(math.ceil((time + LIFE) / SLOW), NEVER))
    elseif meter.family == 'allowance' and not meter.ended then
      allowed[#allowed + 1] = meter:describe(text, record, out)
    end
  end
  return min(math.floor(wait), NEVER), table.concat(owed, ','), table.concat(allowed, ',')
end

return queue
