-- SPDX-License-Identifier: MIT
-- A calendar quota resets when the store's clock and the caller's have both passed its
-- moment. While only one has, use may belong to either period, and so counts in both.

local calendar = { family = 'quota' }

-- No period of a calendar is longer than its window times this, daylight saving included.
local LONGEST_PERIOD = 1.05

-- Returns the next moment by the caller's clock, if the caller has this calendar.
local function callers_moment(meter)
  return request.resets and request.resets[meter.name]
end

function calendar:start()
  self.total, self.carried, self.latest = 0, 0, now
  self.moment = self.moment or callers_moment(self)
end

function calendar:advance()
  local next_moment = callers_moment(self)

  if not next_moment then return end
  if next_moment > self.moment and unix >= self.moment then
    if now >= (self.same_period_until or 0) then
      self.total, self.carried, self.reset_at = self.carried, 0, now
    end
    -- This caller may be whole periods behind, and then the next one only catches up.
    self.same_period_until = next_moment <= unix and self.reset_at + self.window / 2 or nil
    self.passed, self.moment = self.moment, next_moment
  elseif next_moment < self.moment and next_moment > max(unix, self.passed or 0) then
    -- The moment may have come from a host whose clock is ahead. Or else this request was
    -- delayed and the store's clock is behind, so the use so far counts in both periods.
    self.moment, self.carried = next_moment, self.total
  end
end

function calendar:used()
  return self.total
end

function calendar:add(units)
  self.total, self.latest = self.total + units, now
  if unix >= self.moment or (callers_moment(self) or 0) > self.moment then
    self.carried = self.carried + units
  end
end

-- A host whose clock is ahead may have reset its quota early and forgotten its use. The
-- quota then counts as used up.
function calendar:fill_if_forgotten()
  if (callers_moment(self) or 0) > min(self.moment, unix + self:span()) then
    self.total, self.latest = max(self.total, self.amount), now
  end
end

function calendar:each(visit)
  visit(self.total, self.latest)
end

function calendar:wait(units)
  if self.total + units <= self.amount then return 0 end
  return self.moment > unix and self.moment - unix or NEVER
end

function calendar:counts_from()
  return self.reset_at or -NEVER
end

function calendar:refund(units)
  self.total = max(0, self.total - units)
  self.carried = min(self.carried, self.total)
end

function calendar:span()
  return self.window * LONGEST_PERIOD
end

function calendar:rested()
  local periods = (self.total > 0 and 1 or 0) + (self.carried > 0 and 1 or 0)

  return self.latest + periods * self:span()
end

return calendar
