-- SPDX-License-Identifier: MIT
-- A limiter is all that can delay the fleet's turns, for the bucket or for one key:
--
--   meters       what the whole fleet has used of each limit, by the text of that limit
--   held_until   the end of its hold
--   work         the leases that are counted and the output that is reserved, or nil for none
--   awaited      the turns that await a reply, or nil for none
--
-- Each host has a part in it, with its own "work" and "awaited", and its "credit".
--
-- A meter stores only its state, "started", and "stated": when a host last had the limit. It
-- gets the rest from its limit, and that gets its methods from the module of its kind.
-- Each kind has at least these:
--
--   used()        the units that count now
--   wait(units)   the time until there is room for so many more
--   span()        for how long a turn can matter
--   rested()      when it will be as good as new

local limiter = {}

local UNITS = { cost = COST, requests = REQUESTS, output = OUTPUT, leases = LEASES }
local limits = {}

-- Returns the stored "state" as a meter of the limit with this text, or else a blank meter.
function limiter.meter(text, state)
  local limit = limits[text]

  if not limit then
    local kind, unit, amount, window_ns, burst, name =
      text:match('^(%a+) (%a+) (%d+) (%d+) (%d+) (.*)')
    local methods = require(kind)

    limit = { unit = UNITS[unit], amount = tonumber(amount), window = window_ns / 1000,
              burst = tonumber(burst), name = name, __index = false }
    limit.__index, methods.__index = limit, methods
    limits[text] = setmetatable(limit, methods)
  end
  return setmetatable(state or {}, limit)
end

-- Makes a limiter that was stored ready for use.
function limiter.open(self)
  for text, state in pairs(self.meters) do
    local meter = limiter.meter(text, state)

    if meter.advance then meter:advance() end
  end
end

-- Notes that the caller has the limits with these texts.
function limiter.state(self, texts)
  for _, text in ipairs(texts) do
    if not self.meters[text] then require('change').add_meter(self, text, texts) end
    self.meters[text].stated = now
  end
end

-- Returns the meters that grants must obey: those of every host that is not away. The others
-- stay while their use may matter, in case such a host comes back.
function limiter.choose(self)
  local enforced = {}

  for text, meter in pairs(self.meters) do
    if now - meter.stated <= AWAY then
      enforced[#enforced + 1] = meter
    elseif now - meter.stated > AWAY + meter:span() then
      self.meters[text] = nil
    end
  end
  return enforced
end

-- Counts use that was made at "time", or else now. A quota takes all of it. A rate is blocked
-- for at most max_stall, if that is given.
function limiter.charge(self, use, max_stall, time)
  for _, meter in pairs(self.meters) do
    if (use[meter.unit] or 0) > 0 then
      local owed = max_stall and meter.bound and meter:used()

      meter:add(use[meter.unit], time)
      if owed then meter:bound(max_stall, owed) end
    end
  end
end

-- Gives back use that was counted at "since" or later, to the quotas that surely still count it.
function limiter.refund(self, use, since)
  for _, meter in pairs(self.meters) do
    if meter.refund and (use[meter.unit] or 0) > 0 and since >= meter.started and
       since > meter:counts_from() then
      meter:refund(use[meter.unit], since)
    end
  end
end

-- Takes a new hold, if any, and what a report says of allowances and of work under way.
-- Returns the meters to obey, and until when the new allowances matter.
function limiter.take_underway(self, part, report, hold)
  local meters, ends = limiter.choose(self), 0

  if hold then self.held_until = max(self.held_until, now + hold) end
  if report.work or report.awaited or part.work or part.awaited then
    require('work').take(self, part, meters, report)
  end
  if report.allowances then
    ends = require('allowance').take(self, part, report.allowances)
    meters = limiter.choose(self)
  end
  part.reported = true
  return meters, ends
end

return limiter
