-- SPDX-License-Identifier: MIT
-- A rate's meter keeps the units that were owed at the time "updated". Counting use later than
-- it happened can only leave more owed.

local rate = { family = 'rate' }

function rate:start()
  self.owed, self.updated = 0, 0
end

function rate:time_for(units)
  return units * self.window / self.amount
end

function rate:used(time)
  return max(0, self.owed - ((time or now) - self.updated) * self.amount / self.window)
end

function rate:add(units, time)
  time = max(time or now, self.updated)
  self.owed, self.updated = self:used(time) + units, time
end

function rate:wait(units)
  return self:time_for(max(0, self:used() + units - self.burst))
end

-- As on a host, use blocks the rate for at most this time, or for one period if that is
-- longer. What was owed before the use is not cut.
function rate:bound(time, owed_before)
  local most = max(self.burst - 1 + max(1, time * self.amount / self.window), owed_before)

  if self:used() > most then self.owed, self.updated = most, now end
end

function rate:span()
  return self:time_for(self.burst)
end

function rate:rested()
  return self.updated + self:time_for(self.owed)
end

return rate
