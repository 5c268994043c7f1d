-- SPDX-License-Identifier: MIT
-- A sliding quota's meter keeps slots, each with a time and the use up to then. They are in
-- order in one string, so that a call touches only those at the two ends.

local sliding = { family = 'quota' }

local SLOT, SIZE = '<dd', 16
-- A quota's room comes back late by at most its window divided by this.
local GRAINS = 100
-- A finer grain would make the numbers of slots too large to count in doubles.
local FINEST_GRAIN = 100

function sliding:start()
  self.slots, self.total = '', 0
end

function sliding:advance()
  while #self.slots > 0 do
    local time, units = struct.unpack(SLOT, self.slots)

    if time > now - self.window then break end
    self.slots, self.total = self.slots:sub(SIZE + 1), self.total - units
  end
end

function sliding:used()
  return self.total
end

function sliding:add(units, time)
  local grain = max(self.window / GRAINS, FINEST_GRAIN)
  local slots, earlier = self.slots, #self.slots

  time = math.ceil(min(time or now, now) / grain) * grain
  if time <= now - self.window then return end
  while earlier > 0 and struct.unpack(SLOT, slots, earlier - SIZE + 1) > time do
    earlier = earlier - SIZE
  end

  local later = slots:sub(earlier + 1)

  self.total = self.total + units
  if earlier > 0 then
    local last_time, last_units = struct.unpack(SLOT, slots, earlier - SIZE + 1)

    if last_time == time then earlier, units = earlier - SIZE, units + last_units end
  end
  self.slots = slots:sub(1, earlier) .. struct.pack(SLOT, time, units) .. later
end

-- Calls visit(units, time) for each slot from the oldest, until that returns something.
function sliding:each(visit)
  for offset = 1, #self.slots, SIZE do
    local time, units = struct.unpack(SLOT, self.slots, offset)
    local result = visit(units, time)

    if result then return result end
  end
end

function sliding:wait(units)
  local excess = self.total + units - self.amount

  if excess <= 0 then return 0 end
  return self:each(function(freed, time)
    excess = excess - freed
    return excess <= 0 and max(1, time + self.window - now)
  end) or self.window
end

-- Use from before the returned time no longer counts.
function sliding:counts_from()
  return now - self.window
end

-- The turns were counted at "since" or later. Taking from the oldest slots that they can
-- be in never lets room come back before it would have.
function sliding:refund(refund, since)
  local slots = {}

  self:each(function(units, time)
    local part = time >= since and min(refund, units) or 0

    refund, self.total = refund - part, self.total - part
    if part < units then slots[#slots + 1] = struct.pack(SLOT, time, units - part) end
  end)
  self.slots = table.concat(slots)
end

function sliding:span()
  return self.window
end

function sliding:rested()
  if self.total == 0 then return 0 end
  return struct.unpack(SLOT, self.slots, #self.slots - SIZE + 1) + self.window
end

return sliding
