-- SPDX-License-Identifier: MIT
-- A host that calls with a new bucket, as after a reboot or a reload.

local limiter, queue, work = require 'limiter', require 'queue', require 'work'
local reboot = {}

-- Returns what the host's earlier bucket used and never reported. The new one has its usage,
-- so that is by how much a quota has grown there, less all that is counted in other ways.
local function left_unreported(host)
  local use, before = sum(), {}
  local counted = sum(request.used, host.credit)

  if host.work then counted[OUTPUT] = request.used[OUTPUT] + host.work[OUTPUT] end
  for i, text in ipairs(host.limits) do before[text] = host.own[i] end
  for i, text in ipairs(request.limits) do
    local meter = record.meters[text]

    if before[text] and meter.family == 'quota' then
      local grown = (request.own_after or request.own)[i] - before[text]

      use[meter.unit] = max(use[meter.unit], grown - counted[meter.unit])
    end
  end
  return use
end

-- Ends the work that the host had under way, and with a new bucket its credit and totals too.
function reboot.end_term(host, new_bucket)
  if new_bucket then
    limiter.charge(record, left_unreported(host), request.max_stall)
    if host.credit then queue.take_back(host, false) end
    -- A new bucket lists its keys in another order, so a history begins again.
    host.used, host.holds, host.keys, host.after = sum(), 0, nil, nil
  end
  work.age(record, host, nil)
  host.term, host.counted = request.term, nil
end

-- The fleet owes a rate no less than any one of its hosts does. A bucket rounds that up.
function reboot.take_debts()
  for i, text in ipairs(request.limits) do
    local meter = record.meters[text]

    if meter.family == 'rate' then meter:add(max(0, request.own[i] - 1 - meter:used())) end
  end
end

return reboot
