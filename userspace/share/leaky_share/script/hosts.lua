-- SPDX-License-Identifier: MIT
-- What takes a look at every host. Each of them calls more often than this runs, so it adds
-- little to a call however many there are.

local stored, work = require 'record', require 'work'
local hosts = {}

-- Whether some quota would still count use that was made at this time, or a lease from then.
function hosts.still_counts(time)
  for _, meter in pairs(record.meters) do
    if meter.counts_from and time >= meter:counts_from() and now < time + meter:span() then
      return true
    end
  end
  return now < time + (record.memory or -NEVER)
end

-- Whether the host was there when the server last had all its replicas, and it now lacks one.
function hosts.is_watched(host)
  return record.isolated and host.joined and host.seen > (record.in_touch_at or 0) - AWAY
end

-- Returns the names that a host keeps on its disk, in JSON.
function hosts.names()
  local roster, names = stored.get('roster'), {}

  for name, joined in pairs(roster.hosts) do
    if joined then names[#names + 1] = name end
  end
  for name in pairs(roster.missing) do names[#names + 1] = name end
  return cjson.encode(names)
end

-- Ends the work of silent hosts, and forgets hosts whose use no longer counts and limits that
-- no host has.
function hosts.sweep()
  local roster, stated = stored.get('roster'), {}
  local due, watch = now + ALL_CALLED, { seen = now, called = unix }

  for name in pairs(roster.hosts) do
    local host = stored.get('h:' .. name)

    if work.age(record, host, host) then stored.put('h:' .. name, host) end
    if host.work then due = min(due, host.leases_until) end

    if hosts.is_watched(host) then
      watch.seen = min(watch.seen, host.seen)
      if math.abs(unix - host.called) > math.abs(unix - watch.called) then
        watch.called = host.called
      end
    elseif now - host.seen > AWAY and not host.work and
           not hosts.still_counts(host.seen + LIFE) then
      roster.hosts[name], record.roster = nil, record.roster + 1
      stored.put('roster', roster)
      stored.put('h:' .. name, false)
      host.limits = {}
    end
    for _, text in ipairs(host.limits) do stated[text] = true end
  end

  for text, meter in pairs(record.meters) do
    if not stated[text] and meter.family ~= 'allowance' then record.meters[text] = nil end
  end
  record.watch = record.isolated and watch
  record.swept, record.sweep_at = now, max(due, now + SECOND)
end

return hosts
