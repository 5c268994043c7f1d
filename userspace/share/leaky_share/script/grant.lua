-- SPDX-License-Identifier: MIT
-- How much credit a limiter gives.
--
-- A host may spend its credit at any moment until it reports or the credit expires. So
-- credit is granted only if it fits beside all that is used and all that is out.

local grant = {}

-- One credit is at most a burst or a cap divided by the first, and a quota by the second, so
-- that several hosts can have some. A quota's room can come back all at once, and small parts
-- spread that more evenly.
local BURST_PARTS, QUOTA_PARTS = 4, 20

-- Works out what a host asks of a limiter, from what it wants and what its next turn needs:
--
--   least     that turn
--   portion   what it gets if there is room, which is no less
--   room      what other hosts leave free for it. A cost above a burst needs the whole burst.
--
-- Returns nil if another host's lower quota can never fit it. It must then block nobody.
function grant.ask(meters, want, need)
  local least = { max(need[COST], 1), 1, need[OUTPUT], 1 }
  local portion = { want[COST], want[REQUESTS], want[OUTPUT], want[REQUESTS] }
  local room = { NEVER, NEVER, NEVER, NEVER }

  for _, meter in ipairs(meters) do
    local unit, family = meter.unit, meter.family
    local largest = family == 'rate' and meter.burst / BURST_PARTS or
                    family == 'cap' and meter.amount / BURST_PARTS or
                    max(meter.amount, meter.left or 0) / QUOTA_PARTS

    if family == 'quota' and least[unit] > meter.amount then return nil end
    portion[unit] = min(portion[unit], math.floor(largest))
    if family == 'rate' then
      room[unit] = min(room[unit], meter.burst)
      -- Only a single turn may cost more than a burst.
      if least[unit] > meter.burst then portion[REQUESTS] = 1 end
    end
  end
  portion[REQUESTS] = min(portion[REQUESTS], portion[LEASES])
  portion[LEASES] = portion[REQUESTS]
  for unit = COST, LEASES do
    portion[unit] = max(portion[unit], least[unit])
    room[unit] = min(room[unit], portion[unit])
  end
  return { least = least, portion = portion, room = room }
end

-- Returns how long an ask must wait, and the credit that it gets if that is zero. "out" is the
-- credit that hosts have, and "ahead" the room to leave for those that asked first.
function grant.try(limiter, meters, ask, out, ahead)
  local credit, wait = sum(ask.portion), 0

  for _, meter in ipairs(meters) do
    local unit, is_rate = meter.unit, meter.family == 'rate'
    local taken = unit < OUTPUT and out[unit] or limiter.work and limiter.work[unit] or 0
    -- At a rate it waits for its whole portion, or else each turn would take a call.
    local units = ahead[unit] + (is_rate and min(ask.portion[unit], meter.burst) or ask.least[unit])

    -- Credit that is out may come back unspent with the next report.
    wait = max(wait, meter:wait(units, limiter, out),
               taken > 0 and min(REPORT, meter:wait(units + taken, limiter, out)) or 0)
    if not is_rate then
      local free = meter.amount - meter:used(now, limiter) - taken - ahead[unit]

      credit[unit] = max(min(credit[unit], free), ask.least[unit])
    end
  end
  credit[REQUESTS] = min(credit[REQUESTS], credit[LEASES])
  credit[LEASES] = credit[REQUESTS]
  return wait, credit
end

-- Counts the leases and the output of a part's new credit as work, if any meter counts them.
function grant.count_work(limiter, part, meters)
  for _, meter in ipairs(meters) do
    if meter.unit >= OUTPUT then return require('work').add(limiter, part, meters, part.credit) end
  end
end

-- Returns the amount to tell a host of. Output is bounded only if some meter counts it.
function grant.spendable(meters, credit)
  if not credit then return { 0, 0, 0 } end
  for _, meter in ipairs(meters) do
    if meter.unit == OUTPUT then return { credit[COST], credit[REQUESTS], credit[OUTPUT] } end
  end
  return { credit[COST], credit[REQUESTS], NEVER }
end

return grant
