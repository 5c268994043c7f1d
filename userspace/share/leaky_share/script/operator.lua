-- SPDX-License-Identifier: MIT
-- The calls of "leaky-share status", "resume" and "reset". With no record, each answers false.

local limiter, stored = require 'limiter', require 'record'
local calls = {}

-- Lifts the fleet's hold and its allowances, and stops waiting for missing hosts and replicas.
local function resume()
  -- The next call counts the replicas that are left.
  record.held_until, record.replicas, record.isolated, record.watch = 0, 0, nil, nil
  for text, meter in pairs(record.meters) do
    if meter.family == 'allowance' then record.meters[text] = nil end
  end
  if record.missing then require('recovery').finish() end
end

function calls.resume()
  resume()
  stored.save()
  return 'true'
end

-- Resumes, and forgets all use, that of keys too. Each agent then resets its bucket.
function calls.reset()
  resume()
  for _, meter in pairs(record.meters) do
    meter:start()
    meter.started = now
  end
  record.resets, record.keys = record.resets + 1, record.keys and { cursor = '0', all_until = 0 }
  stored.save()
  return 'true'
end

local function whole(number)
  return string.format('%.0f', math.ceil(number))
end

-- Describes the record as of its last call, in JSON, and changes nothing.
function calls.status()
  local roster, idle = stored.get('roster'), max(0, unix - record.unix)
  local status = { hold = max(0, record.held_until - now - idle), limits = {}, allowances = {},
                   hosts = {}, missing = roster.missing, isolated = record.isolated or false,
                   starting = now < record.grants_from }

  for text, meter in pairs(record.meters) do
    if meter.family == 'cap' then
      status.limits[text] = whole(sum(record.work)[LEASES])
    elseif meter.family ~= 'allowance' then
      status.limits[text] = whole(meter:used())
    elseif meter.ends > now + idle then
      status.allowances[text] = { left = whole(max(0, meter:room(record))),
                                  ends = meter.ends - now - idle }
    end
  end
  for name in pairs(roster.hosts) do
    local host = stored.get('h:' .. name)
    local silence = max(now - host.seen, math.abs(record.unix - host.called))

    if silence > ALL_CALLED and require('hosts').is_watched(host) then
      status.missing[name] = true
    end
    status.hosts[name] = { silence = now - host.seen + idle, limits = host.limits,
                           member = host.member or false,
                           waiting = host.place and now < host.place.expires or false,
                           credit = sum(host.credit and now < host.expires and host.credit),
                           recent = require('report').recent_use(host) }
  end
  return cjson.encode(status)
end

return function()
  if not stored.load() then return false end
  limiter.open(record)
  return calls[request.call]()
end
