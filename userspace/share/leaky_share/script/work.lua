-- SPDX-License-Identifier: MIT
-- The work that hosts have under way: leases, reserved output, and turns that await a reply.
--
-- Credit may become such work at any moment, so it counts as that from its grant. Work counts
-- until its host reports less, or until the host's "leases_until", when its kernel revokes it.

local limiter = require 'limiter'
local work = {}

-- As on a host, a turn awaits its reply for at most this long.
local LONGEST_REPLY = 60 * SECOND

-- Sets one of a part's two amounts, and keeps the limiter's total. An amount of nothing is nil.
local function set(self, part, field, amount)
  local total = sum(sum(self[field], part[field], -1), amount)

  self[field] = max(unpack(total)) > 0 and total or nil
  part[field] = amount and max(unpack(amount)) > 0 and amount or nil
end

-- Adds to a part's work those of the leases and the output in "amount" that some meter counts.
function work.add(self, part, meters, amount)
  local counted = sum()

  for _, meter in ipairs(meters) do
    if meter.unit >= OUTPUT then counted[meter.unit] = amount and amount[meter.unit] or 0 end
  end
  set(self, part, 'work', sum(part.work, counted))
end

-- Replaces a part's work with that in a report.
function work.take(self, part, meters, report)
  -- The turns in a part's first report have not been counted, and a server may yet do so.
  for _, meter in ipairs(meters) do
    if meter.family == 'allowance' and report.awaited and not part.reported then
      meter:add(report.awaited[meter.unit])
    end
  end
  set(self, part, 'awaited', report.awaited)
  part.awaited_until = part.awaited and now + LONGEST_REPLY
  set(self, part, 'work', nil)
  work.add(self, part, meters, report.work)
end

-- A turn, a charge or the end of a lease came at this time, so each gap starts again.
function work.note_end(self, time)
  for _, meter in pairs(self.meters) do
    if meter.note_end then meter:note_end(time) end
  end
end

-- Stops counting what cannot still be under way. The "host" is nil if its bucket is gone.
-- Returns whether the part has changed.
function work.age(self, part, host)
  local lapsed = part.awaited and (not host or now - host.seen > AWAY or now >= part.awaited_until)
  local ended = part.work and (not host or now >= host.leases_until)

  if lapsed then set(self, part, 'awaited', nil) end
  if ended then
    local time = host and host.leases_until or now

    limiter.charge(self, { 0, 0, part.work[OUTPUT] }, nil, time)
    work.note_end(self, time)
    set(self, part, 'work', nil)
  end
  return lapsed or ended
end

return work
