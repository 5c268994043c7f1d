-- SPDX-License-Identifier: MIT
-- Migrating a record of format 1, whose "state" has its hosts too. Its amounts have fields named
-- "cost" and "requests", and each meter repeats its limit.

local limiter, queue, stored = require 'limiter', require 'queue', require 'record'
local format_1 = {}

local function amount(old)
  return { old.cost, old.requests, 0, 0 }
end

local function migrate_meter(text, old)
  local meter, slots = limiter.meter(text, old), old.slots

  meter.kind, meter.unit, meter.amount, meter.window, meter.burst, meter.calendar = nil
  meter.stated = -NEVER
  if slots then
    meter:start()
    -- Slot n has the use up to n hundredths of the window. Its middle rounds up to that.
    for n, units in pairs(slots) do meter:add(units, (n - 0.5) * max(meter.window / 100, 100)) end
  end
end

local function migrate_host(host)
  host.used, host.recent, host.called = amount(host.used), amount(host.recent), record.unix
  host.own, host.place, host.leases_until = {}, nil, host.seen
  if host.credit then
    host.credit = amount(host.credit)
    queue.put(record.credit, host.expires, host.credit)
  elseif host.unreported then
    -- This was charged when it expired, and is refunded when the host reports.
    host.credit, host.expires = amount(host.unreported), host.unreported_at - LIFE
  end
  host.unreported, host.unreported_at = nil, nil

  if host.member then record.member_seen = max(record.member_seen, host.seen) end
  for _, text in ipairs(host.limits) do
    local meter = record.meters[text]

    if meter then meter.stated = max(meter.stated, host.seen) end
  end
end

function format_1.migrate()
  local hosts, roster = record.hosts, { hosts = {}, missing = record.missing }

  now = record.now
  record.hosts, record.tickets, record.missing = nil, nil, next(record.missing) and true
  record.credit, record.places, record.queued = {}, {}, sum()
  record.known, record.member_seen, record.swept, record.sweep_at = 0, -NEVER, 0, 0
  record.replicas = 0
  for text, meter in pairs(record.meters) do migrate_meter(text, meter) end

  stored.wipe()
  stored.put('roster', roster)
  for name, host in pairs(hosts) do
    migrate_host(host)
    roster.hosts[name] = host.joined ~= nil
    stored.put('h:' .. name, host)
  end
end

return format_1
