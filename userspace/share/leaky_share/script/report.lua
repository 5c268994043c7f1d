-- SPDX-License-Identifier: MIT
-- Counting what a host has done since its last call. A host is its part of the bucket's
-- limiter, with these fields:
--
--   instance, generation, serial   these put its calls in order
--   term                  this changes whenever the leases that it has reported may be gone
--   seen, called, skew    its last call by the record's time and by the store's clock, and how
--                         far that clock was ahead of its own
--   limits, own           the texts of its limits, and what it has used of each by itself
--   used, holds           its running totals, so that no use is lost with a call
--   recent                its use in about the last minute
--   told_at, after        when all of its history had come, or the last key so far
--   joined, member        the roster that it joined, and whether it may have credit
--   came_from             the epoch of the record that it last had on its disk
--   leases_until          when its kernel revokes its leases, if some were ever "counted"
--   place, expires        these are described in queue.lua
--   refunded, keys        what has been counted of a refund and of keys' use, which may come again

local limiter, queue = require 'limiter', require 'queue'
local report = {}

-- A host's recent use falls to about a third in this time.
local RECENT = 60 * SECOND

function report.recent_use(host)
  return sum(nil, host.recent, math.exp((host.seen - now) / RECENT))
end

-- The record keeps the longest "memory" of any host, until it has not been stated for that long.
function report.note_memory(span)
  if not record.memory or span >= record.memory or now > record.memory_until then
    record.memory, record.memory_until = span, now + span + AWAY
  end
end

-- Returns the meters that grants must obey.
function report.take(host)
  local use, same = { 0, 0, 0 }, #host.limits == #request.limits
  local new_bucket = host.instance ~= request.instance

  if host.term ~= request.term then require('reboot').end_term(host, new_bucket) end
  if host.credit then queue.take_back(host, true) end
  for unit = COST, OUTPUT do use[unit] = (request.used[unit] - host.used[unit]) % NEVER end
  limiter.charge(record, use, request.max_stall)
  if new_bucket then require('reboot').take_debts() end

  local total = request.refund

  -- A refund comes again until it is answered, as the running total of a batch.
  if total and host.joined and total.epoch == record.epoch then
    local before = host.refunded and host.refunded.batch == total.batch and host.refunded.amount

    limiter.refund(record, sum(total.amount, before, -1), total.since)
    host.refunded = { batch = total.batch, amount = total.amount }
  end

  -- A hold that has been reported before may have been lifted since.
  local hold = request.holds > host.holds and request.hold

  for i, text in ipairs(request.limits) do same = same and host.limits[i] == text end
  if not same then record.sweep_at = min(record.sweep_at, record.swept + SECOND) end
  if request.memory or record.memory then report.note_memory(request.memory or 0) end

  host.recent = sum(report.recent_use(host), use)
  host.seen, host.called, host.skew = now, unix, record.skew
  host.instance, host.generation, host.serial = request.instance, request.generation, request.serial
  host.used, host.holds = request.used, request.holds
  host.limits, host.own = request.limits, request.own
  host.leases_until = now + request.lease_life + LIFE
  return (limiter.take_underway(record, host, request, hold))
end

return report
