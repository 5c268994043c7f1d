-- SPDX-License-Identifier: MIT
-- An allowance is a meter that a server's reply has set. Its amount is the server's whole
-- limit, or zero if that is not known. It has these fields:
--
--   left      the room that the fleet had at the time "heard"
--   spent     what the fleet has used since then, or since the end once it has "ended"
--   ends      when it ends
--   steady    the time in which all of its room comes back evenly, or zero

local allowance = { family = 'allowance' }

-- An allowance that has ended bounds the turns that await a reply for this long.
local AFTERMATH = 600 * SECOND
-- A bucket or a key keeps this many. Hosts may each have been told of different ones.
local MOST = 8

function allowance:advance()
  if now >= self.ends and not self.ended then self.ended, self.spent = true, 0 end
end

function allowance:add(units)
  self.spent = self.spent + units
end

-- After the end the whole limit may await a reply, and one more for each that has had one.
function allowance:room(limiter)
  if self.ended then
    local awaited = limiter.awaited and limiter.awaited[self.unit] or 0

    return max(self.amount, 1) + max(0, self.spent - awaited) - awaited
  end

  local part = self.steady > 0 and min(1, (now - self.heard) / self.steady) or 0

  return self.left + math.floor(part * self.missing) - self.spent
end

function allowance:used(_, limiter)
  return self.amount - self:room(limiter)
end

function allowance:wait(units, limiter, out)
  local needed = self.spent + max(units, 1) - self.left

  if max(units, 1) <= self:room(limiter) then return 0 end
  if self.ended then
    -- One turn of any size may always await its reply.
    local others = (limiter.awaited and limiter.awaited[REQUESTS] or 0) + out[REQUESTS]

    return others > 0 and REPORT or 0
  end
  if self.steady == 0 or needed > self.missing then return self.ends - now end
  return max(1, min(self.heard + self.steady * needed / self.missing, self.ends) - now)
end

function allowance.span()
  return 0
end

function allowance:rested()
  return self.ends + AFTERMATH
end

-- Returns in JSON how it would stand if all the credit that is "out" were spent.
function allowance:describe(text, limiter, out)
  local left = max(0, self:room(limiter) - out[self.unit])
  local steady = self.missing > 0 and self.steady * (self.amount - left) / self.missing or 0

  return ('[%s,%.0f,%.0f,%.0f]'):format(
    cjson.encode(text), left, math.ceil((self.ends - now) / SLOW),
    min(max(0, math.floor(steady)), NEVER))
end

-- A reply to a turn that began after the old one was heard is surely later. Other replies
-- cannot be put in order, so they may only lower it. One that ends sooner is for a past window.
local function replaces(limiter, new, old, age)
  if old.ended or now - age > old.heard then return true end
  if new:room(limiter) > old:room(limiter) or (age < NEVER and new.ends < old.ends - SECOND) then
    return false
  end
  new.ends = max(new.ends, old.ends)
  return true
end

local function drop_loosest(limiter)
  local count, loosest, most = 0, nil, -NEVER

  for text, meter in pairs(limiter.meters) do
    if meter.family == 'allowance' then
      local room = meter.ended and NEVER or meter:room(limiter)

      count = count + 1
      if room > most then loosest, most = text, room end
    end
  end
  if count > MOST then limiter.meters[loosest] = nil end
end

-- Takes the allowances in a host's report, and returns until when they matter. The host has
-- taken its own turns off them. The server may not have counted those that other hosts await.
function allowance.take(limiter, part, allowances)
  local others, last = sum(limiter.awaited, part.awaited, -1), 0

  for _, given in ipairs(allowances) do
    local new, old = require('limiter').meter(given.text), limiter.meters[given.text]

    -- The host's reserved output has come off it too, and will come off again as work.
    new.left = given.left - others[new.unit] + (part.work and part.work[new.unit] or 0)
    new.missing, new.steady = max(0, new.amount - given.left), given.steady
    new.spent, new.heard, new.ends = 0, now, now + given.ends
    if given.ends > 0 and (not old or replaces(limiter, new, old, given.age)) then
      new.stated = new:rested()
      limiter.meters[given.text], last = new, max(last, new.stated)
    end
    drop_loosest(limiter)
  end
  return last
end

return allowance
