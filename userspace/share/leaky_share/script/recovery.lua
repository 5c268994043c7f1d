-- SPDX-License-Identifier: MIT
-- Building a record from the history of each host that is new to it.

local change, limiter, stored = require 'change', require 'limiter', require 'record'
local recovery = {}

-- Returns when the lost record's last credit expires.
local function earlier_until()
  return record.earlier_until or LIFE
end

local function add_time(meter, time)
  meter:add(time * meter.amount / meter.window)
end

-- Adds a lost record's debt, which is paid at this time. Several hosts may tell of the same one.
function recovery.add_debt(meter, paid_at)
  local known = max(meter.recovered_until or 0, now)

  if paid_at > known then
    meter.recovered_until = paid_at
    add_time(meter, paid_at - known)
  end
end

-- Returns the time to assume for the last use of a burst.
local function last_use()
  return min(earlier_until(), now + LIFE)
end

local function assume_bursts_used()
  for _, meter in pairs(record.meters) do
    if meter.family == 'rate' then
      recovery.add_debt(meter, last_use() + meter:time_for(meter.burst))
    end
  end
end

-- Adds what one host has on record and owes. "fleet_owes" is what it knew of the fleet's debts.
function recovery.take_uses(self, history, fleet_owes)
  local quotas = {}

  for text, uses in pairs(history.quotas) do quotas[text] = limiter.meter(text, { uses = uses }) end
  for text, meter in pairs(self.meters) do
    if meter.family == 'rate' then
      local owed, debt = meter:used(), fleet_owes[text] or 0

      recovery.add_debt(meter, now + debt)
      add_time(meter, history.owes[text] or 0)
      meter:bound(max(request.max_stall, debt), owed)
    elseif meter.family == 'cap' and history.owes[text] then
      meter:note_end(now + history.owes[text] - meter.window)
    elseif meter.family == 'quota' then
      for _, use in ipairs((change.closest(meter, quotas) or { uses = {} }).uses) do
        meter:add(use.amount, now - use.age * SLOW)
      end
      if meter.fill_if_forgotten and request.history.member then meter:fill_if_forgotten() end
    end
  end
end

local function join(host, history)
  local roster = stored.get('roster')

  recovery.take_uses(record, history, history.fleet_owes)
  if history.fleet_unknown then assume_bursts_used() end
  if history.allowances then require('allowance').take(record, host, history.allowances) end
  record.held_until = max(record.held_until, now + history.hold)

  record.roster = record.roster + 1
  host.joined, roster.hosts[request.host], roster.missing[request.host] = record.roster, true, nil
  if record.recovering then
    for _, other in ipairs(history.hosts) do
      if not roster.hosts[other] then roster.missing[other] = true end
    end
    if history.memory > 0 then require('report').note_memory(history.memory) end
    host.member, record.informed = history.member, record.informed or history.member
    -- A member that called recently knows each host that could have credit, or one that knows it.
    if history.member and history.silence < AWAY then record.grants_from = LIFE end
  end
  -- The former master stops once it misses this host, if it was watching it.
  if roster.witnesses and roster.witnesses[request.host] then
    record.earlier_until, roster.witnesses = now + ALL_CALLED / SLOW + LIFE, nil
  end
  record.missing = next(roster.missing) and true
  stored.put('roster', roster)
end

-- Takes one page of the caller's keys, and after the last page the bucket's own history. A host
-- from a record of format 1 has joined already, and only its keys are new.
function recovery.take_history(host, history)
  if history.keys then
    if history.after ~= host.after then return end

    local keys = require 'keys'

    if not host.joined and history.member and #history.hosts > 1 then
      keys.assume_bursts_used(last_use(), false)
    end
    keys.take_history(host, history.keys)
  end

  host.after = history.next
  if host.after then return end
  host.told_at = now
  if not host.joined then join(host, history) end
end

function recovery.finish()
  local roster = stored.get('roster')

  if record.missing then
    assume_bursts_used()
    require('keys').assume_bursts_used(last_use(), true)
    record.roster = record.roster + 1
  end
  roster.missing, roster.witnesses, record.missing, record.recovering = {}, nil, nil, nil
  stored.put('roster', roster)
end

-- A record that no member has reported to grants as if the fleet were new. It stays in
-- recovery meanwhile, so that it stops again if a member turns up and names others.
function recovery.check()
  if now < record.grants_from then return end
  if (record.informed and not record.missing) or
     (now >= max(ALL_CALLED, earlier_until()) and not record.isolated and
      not require('hosts').still_counts(earlier_until())) then
    recovery.finish()
  end
end

return recovery
