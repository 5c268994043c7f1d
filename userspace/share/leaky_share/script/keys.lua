-- SPDX-License-Identifier: MIT
-- The keys of a bucket. Each is a limiter in a field of its own, with these fields too:
--
--   parts    by their names, those of the hosts that have credit or work. Each has its host's
--            "term", and when its credit "expires". Credit that has expired is "spent".
--   claim    the oldest request that waits: its host, "since" when, its "room", and an expiry
--   held_at  when the record last heard of a hold
--   resets   the record's count of resets, as of which the key is valid
--
-- Keys are read straight from the hash. A call that makes a new record never comes here, since
-- it has no history for that record yet.
--
-- record.keys has what concerns all of them:
--
--   cursor               where pruning goes on
--   all_until            until then some key may be held or have an allowance, so that hosts
--                        must ask even for keys with no limits
--   used_at, unknown     these are described at assume_bursts_used()

local grant, limiter = require 'grant', require 'limiter'
local stored, work = require 'record', require 'work'
local keys = {}

-- A blocked key is asked for again after at most this long.
local LONGEST_POLL = 60 * SECOND
-- Pruning looks at this many fields at a time, and goes on for so many rounds if most are dead.
local PRUNED, ROUNDS = 16, 32
local opened, added = {}, 0

record.keys = record.keys or { cursor = '0', all_until = 0 }

-- After a loss nobody knows what the fleet owed to a key's rate. With a burst of one it is what
-- some host owes, unless hosts are "unknown". Any other burst counts as used at this time.
function keys.assume_bursts_used(time, unknown)
  record.keys.used_at = max(record.keys.used_at or time, time)
  record.keys.unknown = record.keys.unknown or unknown
end

local function age_part(key, name, part)
  if part.credit and not part.spent and now >= part.expires then
    limiter.charge(key, { part.credit[COST], part.credit[REQUESTS] }, nil, part.expires)
    part.spent = true
  end
  if part.work or part.awaited then
    local host = stored.get('h:' .. name)

    work.age(key, part, host and host.term == part.term and host or nil)
  end
end

-- Returns the key in a field, as of now. "text" is what that field has.
local function open(field, text)
  local key = text and select(2, cmsgpack.unpack(text)) or { parts = {} }
  local reset = key.resets ~= record.resets

  -- A reset keeps the leases, which are out until their hosts have been reset too.
  if reset then key.meters, key.held_until, key.resets = {}, 0, record.resets end
  limiter.open(key)
  for name, part in pairs(key.parts) do
    age_part(key, name, part)
    if reset and part.spent then part.credit, part.expires, part.spent = nil, nil, nil end
  end
  opened[field] = true
  return key
end

-- Stores the key, or deletes it if it is as good as new. Returns whether it is stored.
local function close(field, key, existed)
  local rested = max(key.held_until, key.claim and key.claim.expires or 0)

  for _, meter in pairs(key.meters) do rested = max(rested, meter:rested()) end
  for name, part in pairs(key.parts) do
    if part.work or part.awaited then
      rested = max(rested, now + LONGEST_POLL)
    elseif part.credit then
      rested = max(rested, part.expires)
    else
      key.parts[name] = nil
    end
  end
  if rested > now or existed then stored.put(field, rested > now and cmsgpack.pack(rested, key)) end
  return rested > now
end

local function state_limits(key, texts)
  local new = not next(key.meters)

  limiter.state(key, texts)
  for _, meter in pairs(key.meters) do
    -- A refund's time errs on the early side, and must still reach a key's first turn.
    if new then meter.started = now - LIFE end
    if record.keys.used_at and meter.family == 'rate' and
       (meter.burst > 1 or record.keys.unknown) then
      local paid_at = record.keys.used_at + meter:time_for(meter.burst)

      if paid_at > now then require('recovery').add_debt(meter, paid_at) end
    end
  end
end

-- Calls visit(key, part, meters, entry) for each entry of a list from the caller, once what
-- count(key, part, entry) adds and what the entry has under way are in the key.
local function each_entry(host, list, count, visit)
  local fields = {}

  for i, entry in ipairs(list.entries) do fields[i] = 'k:' .. entry.name end
  for i, text in ipairs(#fields > 0 and redis.call('HMGET', KEYS[1], unpack(fields)) or {}) do
    local entry, key = list.entries[i], open(fields[i], text)
    local part = key.parts[request.host] or {}

    -- What became of an earlier bucket's credit will never be reported.
    if part.term ~= host.term then
      if part.credit and not part.spent then
        limiter.charge(key, { part.credit[COST], part.credit[REQUESTS] })
      end
      part = { term = host.term }
    end
    key.parts[request.host] = part
    state_limits(key, list.limits[entry.limits])
    count(key, part, entry)

    local meters, allowed_until = limiter.take_underway(key, part, entry, entry.hold)

    if entry.hold then key.held_at = now end
    record.keys.all_until = max(record.keys.all_until, key.held_until, allowed_until)
    if visit then visit(key, part, meters, entry) end
    host.counted = host.counted or part.work and true
    if close(fields[i], key, text) and not text then added = added + 1 end
  end
end

function keys.take_history(host, list)
  each_entry(host, list, function(key, _, entry) require('recovery').take_uses(key, entry, {}) end)
end

-- Lifts the hold and the allowances that the record knew of at that time.
local function resume(key, time)
  if key.held_at and key.held_at <= time then key.held_until, key.held_at = 0, nil end
  for text, meter in pairs(key.meters) do
    if meter.family == 'allowance' and meter.heard <= time then key.meters[text] = nil end
  end
end

-- An entry's use comes again until it is answered. "before" is what has been counted of it.
local function take_report(host, key, part, entry, before)
  local time = entry.idle and now - entry.idle * SLOW

  if part.spent then
    limiter.refund(key, { part.credit[COST], part.credit[REQUESTS] }, part.expires)
  end
  part.credit, part.expires, part.spent = nil, nil, nil
  if entry.used then
    before = before and before.first == entry.first and before.used
    limiter.charge(key, sum(entry.used, before, -1), request.max_stall, time)
  end
  if time then work.note_end(key, time) end

  local refund = entry.refund

  -- The history had the true costs of earlier turns.
  if refund and refund.epoch == record.epoch and refund.since >= host.told_at then
    limiter.refund(key, refund.amount, refund.since)
  end
  if entry.resumed then resume(key, now - entry.resumed * SLOW) end
end

-- Returns how long the entry must wait, or zero once the part has credit. Hosts take turns at a
-- key by the age of their requests: a younger one leaves room for the one that has the claim.
local function ask_for(key, part, meters, entry)
  local ask = grant.ask(meters, entry.want, entry.need)
  local since, claim, out = entry.waited and now - entry.waited or NEVER, key.claim, sum()

  if claim and (claim.host == request.host or now >= claim.expires) then
    claim, key.claim = nil, nil
  end
  if now < key.held_until then return key.held_until - now end
  if not ask then return POLL end
  for _, other in pairs(key.parts) do
    if other.credit and not other.spent then out = sum(out, other.credit) end
  end

  local behind = claim and claim.since <= since
  local wait, credit = grant.try(key, meters, ask, out, behind and claim.room or sum())

  -- Nobody can tell how long a clock that is behind will keep a calendar from resetting.
  if wait == NEVER then wait = POLL end
  if wait == 0 then
    part.credit, part.expires = credit, now + LIFE
    grant.count_work(key, part, meters)
  elseif entry.waited and not behind then
    key.claim = { host = request.host, since = since, room = ask.room,
                  expires = now + min(wait, LONGEST_POLL) + LIFE }
  end
  return wait
end

-- Takes the caller's reports of keys, and gives them credit for as many turns as the bucket's
-- allows. Returns in JSON a name, an amount and a wait for each key that it asked for in that way.
function keys.sync(host, list)
  local turns, asking = host.credit and host.credit[REQUESTS] or 0, 0
  local told, answers = host.keys or {}, {}

  for _, entry in ipairs(list.entries) do asking = asking + (entry.want and 1 or 0) end

  local share = math.ceil(turns / max(asking, 1))

  host.keys = nil
  each_entry(host, list, function(key, part, entry)
    take_report(host, key, part, entry, told[entry.name])
    if entry.used then
      host.keys = host.keys or {}
      host.keys[entry.name] = { first = entry.first, used = entry.used }
    end
  end, function(key, part, meters, entry)
    if not entry.want or turns == 0 then return end
    local count = min(entry.want[REQUESTS], share, turns)

    for unit, amount in ipairs(sum(nil, entry.want, count / entry.want[REQUESTS])) do
      entry.want[unit] = math.floor(amount + 0.5)
    end

    local wait, credit = ask_for(key, part, meters, entry), grant.spendable(meters, part.credit)

    -- A refund or a resume may end a long wait, so the host asks again before that.
    wait = min(wait / SLOW, POLL + wait / 16, LONGEST_POLL)
    answers[#answers + 1] = ('[%s,[%.0f,%.0f,%.0f],%.0f]'):format(
      cjson.encode(entry.name), credit[COST], credit[REQUESTS], credit[OUTPUT], math.ceil(wait))
    turns = turns - credit[REQUESTS]
  end)
  return table.concat(answers, ',')
end

-- Deletes keys that no longer matter. It looks at more than the call has added, so it keeps up.
-- After a sweep of the hosts it looks even if none was added.
function keys.prune(swept)
  for _ = 1, (swept or added > 0) and ROUNDS or 0 do
    local cursor, found = unpack(redis.call('HSCAN', KEYS[1], record.keys.cursor, 'MATCH', 'k:*',
                                            'COUNT', swept and PRUNED + 2 * added or 2 * added))
    local dead = 0

    for i = 1, #found, 2 do
      local field, text = found[i], found[i + 1]

      if not opened[field] and select(2, cmsgpack.unpack_one(text)) <= now and
         not close(field, open(field, text), true) then
        dead = dead + 1
      end
    end
    record.keys.cursor = cursor
    if not swept or cursor == '0' or 4 * dead <= #found then break end
  end
end

return keys
